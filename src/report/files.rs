//! The files that a run writes for other programs. They are finished however the run ends.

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

#[derive(Clone, Default)]
pub struct Files(Rc<RefCell<Open>>);

#[derive(Default)]
struct Open {
    junit: Option<(PathBuf, File, Junit)>,
    events: Option<(PathBuf, EventLog)>,
    faults: Vec<UsageError>,
}

impl Files {
    /// Empties them now, so that no earlier run's results can be taken for this one's.
    pub fn create(junit: Option<&Path>, events: Option<&Path>, flaky_fails: bool) -> Result<Self> {
        let mut open = Open::default();
        if let Some(path) = junit {
            open.junit = Some((path.to_owned(), create(path)?, Junit::new(flaky_fails)));
        }
        if let Some(path) = events {
            let log = EventLog::start(create(path)?).map_err(|error| cannot_write(path, &error))?;
            open.events = Some((path.to_owned(), log));
        }
        Ok(Self(Rc::new(RefCell::new(open))))
    }

    /// Returns what could not be written, which does not change the verdict.
    pub fn finish(self, summary: &Summary) -> impl Iterator<Item = Notice> {
        let Open { junit, events, mut faults } = self.0.take();
        if let Some((path, file, junit)) = junit {
            faults.extend(
                junit.write(BufWriter::new(file), summary).err().map(|error| cannot_write(&path, &error)),
            );
        }
        if let Some((path, mut log)) = events {
            faults.extend(log.finish(summary).err().map(|error| cannot_write(&path, &error)));
        }
        faults.into_iter().map(|fault| Notice::OutputFailed(fault.0))
    }
}

impl Listener for Files {
    fn handle(&mut self, event: Event<'_>) -> Result<()> {
        let Open { junit, events, faults } = &mut *self.0.borrow_mut();
        if let Some((_, _, junit)) = junit {
            junit.handle(event);
        }
        if let Some(fault) =
            events.as_mut().and_then(|(path, log)| Some(cannot_write(path, &log.handle(event).err()?)))
        {
            faults.push(fault);
            *events = None;
        }
        Ok(())
    }
}
