//! Our end of `Runner.java`.

use std::time::Duration;

use anyhow::{Context, Result};

use super::compiler::Classes;
use super::helper::{AMPLE, Helper, Silence};
use super::{Lab, TestJvm, joined, quick};

/// Before the project's own options, which beat it. A variant that hoards memory is to fail soon.
const HEAP: &str = "-Xmx1g";

const COMPARING: Duration = Duration::from_secs(20);

pub struct Runner {
    helper: Helper,
    /// A thread of a variant's is still running.
    pub is_spoilt: bool,
}

#[derive(Clone, Copy)]
pub struct Likeness {
    pub differs: bool,
    pub inputs: usize,
}

impl Runner {
    /// A frugal one has a small heap and loads the jars once, though a library that looks for the project's
    /// classes by itself then fails. A quick one has no optimising compiler, whose work would fall on a later variant.
    pub fn start(lab: &Lab, jvm: &TestJvm, is_frugal: bool, is_quick: bool) -> Result<Self> {
        let ours =
            is_frugal.then(|| HEAP.to_owned()).into_iter().chain(quick().into_iter().filter(|_| is_quick));
        let mut command =
            lab.command(&jvm.java, &ours.chain(jvm.options.clone()).collect::<Vec<_>>(), "Runner");
        let mut helper = Helper::start(command.current_dir(&jvm.folder).envs(jvm.variables.clone()))?;
        let (kept, fresh): (Vec<_>, Vec<_>) =
            jvm.class_path.iter().partition(|entry| is_frugal && entry.is_file());
        let started = helper.ask(&["path", &joined(fresh), &joined(kept)], AMPLE);
        started.with_context(|| format!("cannot start a test JVM with the options {:?}", jvm.options))?;
        Ok(Self { helper, is_spoilt: false })
    }

    pub fn load(&mut self, classes: &Classes) -> Result<(), Silence> {
        self.helper.ask(&["load", &classes.0], AMPLE).map(drop)
    }

    pub fn passes(&mut self, class: &str, patience: Duration) -> Result<bool, Silence> {
        let answer = self.helper.ask(&["run", class], patience)?;
        self.is_spoilt |= answer.last().is_some_and(|it| it == "true");
        // What a framework lets through, such as a full heap, may have left anything half done.
        if answer[0] == "error" { Err(Silence::Exited) } else { Ok(answer[0] == "passed") }
    }

    /// After a marked variant has run: the statements that it executed, and some of the calls to it.
    pub fn marks(&mut self) -> Result<(Vec<usize>, String), Silence> {
        let [_, hits, calls] = self.helper.ask(&["marks"], AMPLE)?.try_into().map_err(|_| Silence::Exited)?;
        Ok((hits.split(' ').flat_map(str::parse).collect(), calls))
    }

    pub fn compare(
        &mut self,
        method: &str,
        old: &Classes,
        new: &Classes,
        calls: &str,
    ) -> Result<Likeness, Silence> {
        let answer = self.helper.ask(&["compare", method, &old.0, &new.0, calls], COMPARING)?;
        let [verdict, inputs, hangs] = answer.try_into().map_err(|_| Silence::Exited)?;
        self.is_spoilt |= hangs == "true";
        Ok(Likeness { differs: verdict == "differs", inputs: inputs.parse().unwrap_or_default() })
    }
}
