//! Our end of `Runner.java`.

use std::time::Duration;

use anyhow::{Context, Result};

use super::compiler::Classes;
use super::helper::{AMPLE, Helper, Silence};
use super::{Lab, TestJvm, joined, quick};

/// Before the project's own options, which beat them. A variant that hoards memory is to end soon.
const OPTIONS: [&str; 2] = ["-Xmx1g", "-XX:+ExitOnOutOfMemoryError"];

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
    /// `keeps_jars` loads them once, though a library that looks for the project's classes by itself then fails.
    /// `is_quick` leaves out the optimising compiler, whose work would fall on whichever variant came next.
    pub fn start(lab: &Lab, jvm: &TestJvm, keeps_jars: bool, is_quick: bool) -> Result<Self> {
        let ours = OPTIONS.map(str::to_owned).into_iter().chain(quick().into_iter().filter(|_| is_quick));
        let mut command =
            lab.command(&jvm.java, &ours.chain(jvm.options.clone()).collect::<Vec<_>>(), "Runner");
        let mut helper = Helper::start(command.current_dir(&jvm.folder).envs(jvm.variables.clone()))?;
        let (kept, fresh): (Vec<_>, Vec<_>) =
            jvm.class_path.iter().partition(|entry| keeps_jars && entry.is_file());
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
        Ok(answer[0] == "passed")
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
