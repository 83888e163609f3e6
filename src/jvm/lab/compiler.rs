//! The client of `Compiler.java`: a JVM that compiles variants of a source file in memory.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail};

use super::lab_process::{DEFAULT_TIMEOUT, LabProcess};
use super::protocol::{ClassFiles, Outline, Reply, Request};
use super::{Lab, TestJvm, path_strings, quick_jit_options};

/// The classes that one source file compiles to. Equal values have the same bytecode. Cheap to clone.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct CompiledClasses(pub(super) Rc<ClassFiles>);

/// Compiles the variants of one file. All the compilers of a lab share a JVM, since javac is slow until it has
/// warmed up.
pub struct Compiler {
    lab: Lab,
    source_file: Rc<SourceFile>,
}

struct SourceFile {
    path: PathBuf,
    jvm: TestJvm,
}

/// The shared JVM, and the file that it is set up for.
pub(super) struct CompilerJvm(LabProcess, Rc<SourceFile>);

impl Compiler {
    pub fn new(lab: &Lab, jvm: &TestJvm, file: &Path) -> Self {
        Self {
            lab: lab.clone(),
            source_file: Rc::new(SourceFile { path: file.to_owned(), jvm: jvm.clone() }),
        }
    }

    /// The inner error is javac's message. The outer error means that the compiler's JVM is unusable.
    pub fn compile(&self, source: &[u8]) -> Result<Result<CompiledClasses, String>> {
        match self.request(&Request::Compile { source })? {
            Reply::Compiled { classes } => Ok(Ok(CompiledClasses(Rc::new(classes)))),
            Reply::Error { message } => Ok(Err(message)),
            other => bail!("cannot compile: the compiler replied {other:?}"),
        }
    }

    /// Finds the statements of a method such as `com/acme/Cart.total(I)J`. `None` if `source` does not declare
    /// the method, as when the compiler or an annotation processor generates it.
    pub fn outline(&self, source: &[u8], method: &str) -> Result<Option<Outline>> {
        match self.request(&Request::OutlineMethod { source, method })? {
            Reply::Outline(outline) => Ok(Some(outline)),
            _ => Ok(None),
        }
    }

    /// A JVM that gives no reply is not put back, so the next request starts a new one.
    fn request(&self, request: &Request<'_>) -> Result<Reply> {
        let java = &self.source_file.jvm.java;
        let mut process = match self.lab.compiler_jvm.take() {
            Some(CompilerJvm(process, file)) if Rc::ptr_eq(&file, &self.source_file) => process,
            Some(CompilerJvm(process, file)) if file.jvm.java == *java => self.set_up(process)?,
            _ => self.set_up(LabProcess::start(&mut self.lab.command(
                java,
                &quick_jit_options(),
                "Compiler",
            ))?)?,
        };
        let reply = process.request(request, DEFAULT_TIMEOUT).context("cannot compile")?;
        self.lab.compiler_jvm.set(Some(CompilerJvm(process, self.source_file.clone())));
        Ok(reply)
    }

    fn set_up(&self, mut process: LabProcess) -> Result<LabProcess> {
        let SourceFile { path, jvm } = &*self.source_file;
        // The lab's jar is on the class path because the instrumented method calls `MethodRecorder`.
        let request = Request::StartCompiler {
            file: &path.to_string_lossy(),
            encoding: &jvm.encoding,
            class_path: path_strings(jvm.class_path.iter().chain([&self.lab.jar])),
        };
        let reply = process.request(&request, DEFAULT_TIMEOUT).context("cannot start the compiler")?;
        if let Reply::Error { message } = reply {
            bail!("cannot start the compiler: {message}");
        }
        Ok(process)
    }
}
