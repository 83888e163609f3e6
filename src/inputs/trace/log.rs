//! The file through which the tracer reports: one event a line, as JSON.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, io};

use super::TRACER;
use super::event::{Disturbance, Event};
use super::slowdown::{self, CALLS_PER_EVENT};
use crate::inputs::environment;

pub struct Log(PathBuf);

impl Log {
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    /// Starts the log anew, and returns a command that runs `program` in `folder` under the tracer.
    ///
    /// If `program` cannot be found, the command does not use the tracer, so that it fails to start in the usual
    /// way.
    pub fn command(&self, program: &OsStr, folder: &Path) -> io::Result<Command> {
        // Delete the old file rather than empty it, since the tracer of a run that was killed may still be writing
        // to it.
        let _ = fs::remove_file(&self.0);
        File::create(&self.0)?;
        let mut command = Command::new(program);
        if environment::find_program(program, folder).is_some() {
            command = Command::new(env::current_exe()?);
            command.arg0(TRACER).arg(&self.0).arg(program);
        }
        command.current_dir(folder);
        Ok(command)
    }

    /// Like [`command`](Self::command) if there is a `log`. Otherwise returns a command that is not traced.
    pub fn command_if(log: Option<&Self>, program: &OsStr, folder: &Path) -> io::Result<Command> {
        let mut command =
            log.map_or_else(|| Ok(Command::new(program)), |log| log.command(program, folder))?;
        command.current_dir(folder);
        Ok(command)
    }

    /// Drops the events so far, while the tracer goes on writing.
    pub fn clear(&self) -> io::Result<()> {
        File::options().write(true).open(&self.0)?.set_len(0)
    }

    /// The events up to the first that cannot be read. The tracer writes nothing more once a write has failed, so
    /// a trace may end early but never has a gap.
    pub fn read(&self) -> Trace {
        let bytes = fs::read(&self.0).unwrap_or_default();
        Trace {
            events: serde_json::Deserializer::from_slice(&bytes).into_iter().map_while(Result::ok).collect(),
        }
    }
}

pub struct Trace {
    pub events: Vec<Event>,
}

impl Trace {
    /// Whether the trace goes on to the end of the process.
    pub fn is_complete(&self) -> bool {
        self.events.last() == Some(&Event::End)
    }

    /// The trace without the events at or below these paths.
    pub fn without(mut self, paths: &[PathBuf]) -> Self {
        self.events.retain(|event| match event {
            Event::Look { path, .. } | Event::Replace { path, .. } | Event::Modify { path, .. } => {
                !paths.iter().any(|it| path.starts_with(it))
            }
            _ => true,
        });
        self
    }

    /// Which of these files was used first.
    pub fn first_use_of(&self, files: &[PathBuf]) -> Option<&Path> {
        self.events.iter().find_map(|event| match event {
            Event::Look { path, .. } if files.contains(path) => Some(path.as_path()),
            _ => None,
        })
    }

    /// The reason, if there is one, not to trust the process's result. A failure is in doubt after any disturbance,
    /// and a success only after one that [is certain](Disturbance::is_certain).
    pub fn disturbance(&self, has_failed: bool) -> Option<Disturbance> {
        let all = self.events.iter().filter_map(|event| match event {
            Event::Disturb(disturbance) => Some(disturbance),
            _ => None,
        });
        all.filter(|it| has_failed || it.is_certain()).max_by_key(|it| it.is_certain()).cloned()
    }

    /// Whether tracing took a large share of this `period`. The tracer itself judges only a program's whole life,
    /// once it has ended, which says nothing of one test in a resident Maven.
    pub fn was_slowed_during(&self, period: &Range<SystemTime>) -> bool {
        let series =
            self.events.iter().filter(|it| matches!(it, Event::Calls(time) if period.contains(time)));
        let calls = series.map(|_| CALLS_PER_EVENT).sum();
        slowdown::is_significant(calls, period.end.duration_since(period.start).unwrap_or_default())
    }
}
