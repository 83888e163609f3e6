//! Samples test JVMs with Flight Recorder, and reads the files that they leave in the lab's folder.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::protocol::{
    RECORDING_EXTENSION, SamplingOptions, SpringContext, StackSample, context_list_file, jar_list_file,
};
use super::{Lab, quick_jit_options};
use crate::platform::process;

pub const SAMPLING_PERIOD: Duration = Duration::from_millis(5);

/// The options for Surefire's `argLine` that make a test JVM sample itself into `folder`.
///
/// Without `DebugNonSafepoints`, the samples of an inlined method are attributed to the code around it.
pub fn sampling_options(jar: &Path, folder: &Path) -> String {
    let options = SamplingOptions { period: SAMPLING_PERIOD, folder };
    let agent = format!("\"-javaagent:{}={options}\"", jar.display());
    format!(
        "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints -XX:FlightRecorderOptions=stackdepth=256 {agent}"
    )
}

impl Lab {
    /// Calls `visit` with each stack sample and sleep of every recording.
    pub fn for_each_sample(&self, java: &Path, mut visit: impl FnMut(StackSample)) -> Result<()> {
        let mut command = self.command(java, &quick_jit_options(), "StackPrinter");
        let mut child =
            process::spawn(command.args(self.recordings()).stdin(Stdio::null()).stdout(Stdio::piped()))?;
        for line in BufReader::new(child.stdout.take().context("no pipe")?).lines() {
            if let Some(sample) = StackSample::decode(&line?) {
                visit(sample);
            }
        }
        ensure!(child.wait()?.success(), "Flight Recorder's files cannot be read");
        Ok(())
    }

    /// The JUnit jars that these test JVMs loaded. Surefire adds some that are not on Maven's class path.
    pub fn junit_jars(&self, processes: &BTreeSet<u32>) -> Vec<PathBuf> {
        let lists = processes.iter().flat_map(|&id| fs::read_to_string(jar_list_file(&self.folder, id)));
        let jars: BTreeSet<PathBuf> =
            lists.flat_map(|list| list.lines().map(PathBuf::from).collect::<Vec<_>>()).collect();
        jars.into_iter().collect()
    }

    /// The contexts in Spring's cache when this test JVM ended.
    pub fn spring_contexts(&self, process: u32) -> Vec<SpringContext> {
        let list = fs::read_to_string(context_list_file(&self.folder, process)).unwrap_or_default();
        list.lines().filter_map(SpringContext::decode).collect()
    }

    /// The recording files, except empty ones, which a JVM leaves when it is halted.
    fn recordings(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let non_empty =
            entries.filter(|entry| entry.metadata().is_ok_and(|it| it.len() > 0)).map(|entry| entry.path());
        non_empty.filter(|path| path.extension().is_some_and(|it| it == RECORDING_EXTENSION)).collect()
    }
}
