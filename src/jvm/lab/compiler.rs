//! Our end of `Compiler.java`.

use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::helper::{AMPLE, Helper};
use super::{Lab, TestJvm, joined, quick};

/// What one source file compiles to, in a form that only the Java reads.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Classes(pub(super) Rc<str>);

/// A method, by places in its file's bytes.
pub struct Outline {
    /// Just inside its brace.
    pub body: usize,
    /// Its receiver and parameters, as source.
    pub values: String,
    /// Outer ones first, each with whether it holds a throw, a check, a lock or a close.
    pub statements: Vec<(Range<usize>, bool)>,
}

pub struct Compiler(Helper);

impl Compiler {
    pub fn start(lab: &Lab, jvm: &TestJvm, file: &Path) -> Result<Self> {
        let mut helper =
            Helper::start(lab.command(&jvm.java, &quick(), "Compiler").arg(file).arg(&jvm.encoding))?;
        let answer = helper
            .ask(&["path", &joined(jvm.class_path.iter().chain([&lab.jar]))], AMPLE)
            .context("cannot start the compiler")?;
        if let [_, fault] = &answer[..] {
            bail!("cannot start the compiler: {fault}");
        }
        Ok(Self(helper))
    }

    /// The inner error is javac's.
    pub fn compile(&mut self, source: &[u8]) -> Result<Result<Classes, String>> {
        match &self.0.ask(&["compile", &BASE64_STANDARD.encode(source)], AMPLE).context("cannot compile")?[..]
        {
            [ok, classes] if ok == "ok" => Ok(Ok(Classes(classes.as_str().into()))),
            answer => Ok(Err(answer.last().cloned().unwrap_or_default())),
        }
    }

    /// `method` is such as `com/acme/Cart.total(I)J`. `None` if the compiler or a processor makes it.
    pub fn outline(&mut self, source: &[u8], method: &str) -> Result<Option<Outline>> {
        let answer = self
            .0
            .ask(&["outline", &BASE64_STANDARD.encode(source), method], AMPLE)
            .context("cannot compile")?;
        let [_, body, values, statements @ ..] = &answer[..] else { return Ok(None) };
        let statement = |text: &String| match text.split(' ').collect::<Vec<_>>()[..] {
            [start, end, guards] => Some((start.parse().ok()?..end.parse().ok()?, guards == "true")),
            _ => None,
        };
        let statements = statements.iter().filter_map(statement).collect();
        Ok(Some(Outline { body: body.parse()?, values: values.clone(), statements }))
    }
}
