//! The `--junit` and `--events` files of a run. They are completed even if the run is interrupted or falls back to
//! the plain build command.

use std::cell::RefCell;
use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;

use super::event_log::EventLog;
use super::junit::Junit;
use crate::domain::exit::UsageError;
use crate::domain::notice::Notice;
use crate::domain::summary::Summary;
use crate::platform::output_file::{cannot_write, create};
use crate::run::events::{Event, Listener};

/// A shared handle: one clone listens to the run, and another finishes the files afterwards.
#[derive(Clone, Default)]
pub struct OutputFiles(Rc<RefCell<OpenFiles>>);

#[derive(Default)]
struct OpenFiles {
    junit: Option<(PathBuf, File, Junit)>,
    events: Option<(PathBuf, EventLog)>,
    errors: Vec<UsageError>,
}

impl OutputFiles {
    /// Truncates the files at once, so that an earlier run's results cannot be mistaken for this run's.
    pub fn create(junit: Option<&Path>, events: Option<&Path>, flaky_fails: bool) -> Result<Self> {
        let mut open = OpenFiles::default();
        if let Some(path) = junit {
            open.junit = Some((path.to_owned(), create(path)?, Junit::new(flaky_fails)));
        }
        if let Some(path) = events {
            let log = EventLog::start(create(path)?).map_err(|error| cannot_write(path, &error))?;
            open.events = Some((path.to_owned(), log));
        }
        Ok(Self(Rc::new(RefCell::new(open))))
    }

    /// Completes the files, and returns a notice for each write error. Such errors do not change the verdict.
    pub fn finish(self, summary: &Summary) -> impl Iterator<Item = Notice> {
        let OpenFiles { junit, events, mut errors } = self.0.take();
        if let Some((path, file, junit)) = junit {
            errors.extend(
                junit.write(BufWriter::new(file), summary).err().map(|error| cannot_write(&path, &error)),
            );
        }
        if let Some((path, mut log)) = events {
            errors.extend(log.finish(summary).err().map(|error| cannot_write(&path, &error)));
        }
        errors.into_iter().map(|error| Notice::OutputFailed(error.0))
    }
}

impl Listener for OutputFiles {
    fn handle(&mut self, event: Event<'_>) -> Result<()> {
        let OpenFiles { junit, events, errors } = &mut *self.0.borrow_mut();
        if let Some((_, _, junit)) = junit {
            junit.handle(event);
        }
        if let Some(error) =
            events.as_mut().and_then(|(path, log)| Some(cannot_write(path, &log.handle(event).err()?)))
        {
            errors.push(error);
            *events = None;
        }
        Ok(())
    }
}
