//! The client of `Runner.java`: a JVM that runs test classes against one variant after another.

use std::time::Duration;

use anyhow::{Context, Result};

use super::compiler::CompiledClasses;
use super::lab_process::{DEFAULT_TIMEOUT, LabProcess, NoReply};
use super::protocol::{RecordedCall, Reply, Request};
use super::{Lab, TestJvm, path_strings, quick_jit_options};

/// Limits the heap, so that a variant that keeps allocating fails soon. The project's own JVM options come later
/// on the command line, and so override this limit.
const HEAP_LIMIT: &str = "-Xmx1g";

const COMPARE_TIMEOUT: Duration = Duration::from_secs(20);

/// How a runner's JVM differs from the project's own test JVM.
#[derive(Clone, Copy)]
pub struct RunnerOptions {
    /// Limit the heap, and load the jars once rather than for each variant. A library that looks up the
    /// project's classes through its own class loader then fails.
    pub is_lightweight: bool,
    /// Turn off the optimising JIT compiler, whose background work would be charged to a later variant.
    pub uses_quick_jit: bool,
}

pub struct Runner {
    process: LabProcess,
    /// A thread that ran a variant is still running. That thread would add to later measurements, so the caller
    /// should drop this runner.
    pub has_stray_thread: bool,
}

/// The result of making the same calls on the original method and on a variant.
#[derive(Clone, Copy)]
pub struct CallComparison {
    pub differs: bool,
    /// How many calls were compared before the first difference, if there was one.
    pub matching_calls: usize,
}

impl Runner {
    pub fn start(lab: &Lab, jvm: &TestJvm, options: RunnerOptions) -> Result<Self> {
        let mut jvm_options = Vec::new();
        if options.is_lightweight {
            jvm_options.push(HEAP_LIMIT.to_owned());
        }
        if options.uses_quick_jit {
            jvm_options.extend(quick_jit_options());
        }
        jvm_options.extend(jvm.options.iter().cloned());
        let mut command = lab.command(&jvm.java, &jvm_options, "Runner");
        let mut process = LabProcess::start(command.current_dir(&jvm.folder).envs(jvm.variables.clone()))?;
        let (shared, reloaded): (Vec<_>, Vec<_>) =
            jvm.class_path.iter().partition(|entry| options.is_lightweight && entry.is_file());
        let request =
            Request::StartRunner { reloaded_path: path_strings(reloaded), shared_path: path_strings(shared) };
        let started = process.request(&request, DEFAULT_TIMEOUT).and_then(|reply| expect_done(&reply));
        started.with_context(|| format!("cannot start a test JVM with the options {:?}", jvm.options))?;
        Ok(Self { process, has_stray_thread: false })
    }

    /// Makes `classes` the variant that later tests run against.
    pub fn load(&mut self, classes: &CompiledClasses) -> Result<(), NoReply> {
        expect_done(&self.process.request(&Request::LoadVariant { classes: &classes.0 }, DEFAULT_TIMEOUT)?)
    }

    /// Runs a test class against the loaded variant, and returns whether it passed.
    pub fn run_test_class(&mut self, name: &str, timeout: Duration) -> Result<bool, NoReply> {
        let reply = self.process.request(&Request::RunTestClass { name }, timeout)?;
        // Treat any other reply as if the JVM had exited. An error that escapes the test framework, such as a full
        // heap, may have left the JVM in any state.
        let Reply::TestResult { passed, has_stray_thread } = reply else { return Err(NoReply::Exited) };
        self.has_stray_thread |= has_stray_thread;
        Ok(passed)
    }

    /// Returns the statements of the instrumented method that ran, and some of the calls to that method. Call this
    /// after running the tests.
    pub fn coverage(&mut self) -> Result<(Vec<usize>, Vec<RecordedCall>), NoReply> {
        match self.process.request(&Request::GetCoverage, DEFAULT_TIMEOUT)? {
            Reply::Coverage { executed_statements, calls } => Ok((executed_statements, calls)),
            _ => Err(NoReply::Exited),
        }
    }

    /// Replays `calls`, and mutations of their arguments, on both versions of `method`.
    pub fn compare(
        &mut self,
        method: &str,
        original: &CompiledClasses,
        variant: &CompiledClasses,
        calls: &[RecordedCall],
    ) -> Result<CallComparison, NoReply> {
        let request = Request::CompareCalls { method, original: &original.0, variant: &variant.0, calls };
        let reply = self.process.request(&request, COMPARE_TIMEOUT)?;
        let Reply::Compared { differs, matching_calls, has_stray_thread } = reply else {
            return Err(NoReply::Exited);
        };
        self.has_stray_thread |= has_stray_thread;
        Ok(CallComparison { differs, matching_calls })
    }
}

/// Treats an error as if the JVM had exited. After a failed load, the tests would run against the previous variant.
fn expect_done(reply: &Reply) -> Result<(), NoReply> {
    if matches!(reply, Reply::Done) { Ok(()) } else { Err(NoReply::Exited) }
}
