//! The client of `Compiler.java`: a JVM that compiles variants of one source file in memory.

use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail};

use super::lab_process::{DEFAULT_TIMEOUT, LabProcess};
use super::protocol::{ClassFiles, Outline, Reply, Request};
use super::{Lab, TestJvm, path_strings, quick_jit_options};

/// The classes that one source file compiles to. Equal values have the same bytecode. Cheap to clone.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct CompiledClasses(pub(super) Rc<ClassFiles>);

pub struct Compiler(LabProcess);

impl Compiler {
    pub fn start(lab: &Lab, jvm: &TestJvm, file: &Path) -> Result<Self> {
        let mut process = LabProcess::start(&mut lab.command(&jvm.java, &quick_jit_options(), "Compiler"))?;
        // The lab's jar is on the class path because the instrumented method calls `MethodRecorder`.
        let request = Request::StartCompiler {
            file: &file.to_string_lossy(),
            encoding: &jvm.encoding,
            class_path: path_strings(jvm.class_path.iter().chain([&lab.jar])),
        };
        let reply = process.request(&request, DEFAULT_TIMEOUT).context("cannot start the compiler")?;
        if let Reply::Error { message } = reply {
            bail!("cannot start the compiler: {message}");
        }
        Ok(Self(process))
    }

    /// The inner error is javac's message. The outer error means that the compiler's JVM is unusable.
    pub fn compile(&mut self, source: &[u8]) -> Result<Result<CompiledClasses, String>> {
        match self.0.request(&Request::Compile { source }, DEFAULT_TIMEOUT).context("cannot compile")? {
            Reply::Compiled { classes } => Ok(Ok(CompiledClasses(Rc::new(classes)))),
            Reply::Error { message } => Ok(Err(message)),
            other => bail!("cannot compile: the compiler replied {other:?}"),
        }
    }

    /// Finds the statements of a method such as `com/acme/Cart.total(I)J`. `None` if `source` does not declare
    /// the method, as when the compiler or an annotation processor generates it.
    pub fn outline(&mut self, source: &[u8], method: &str) -> Result<Option<Outline>> {
        let request = Request::OutlineMethod { source, method };
        match self.0.request(&request, DEFAULT_TIMEOUT).context("cannot compile")? {
            Reply::Outline(outline) => Ok(Some(outline)),
            _ => Ok(None),
        }
    }
}
