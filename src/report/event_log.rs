//! `--events`: writes a line of JSON for each event of a run, as it happens.

use std::fs::File;
use std::io::{self, Write};
use std::time::Instant;

use serde_json::{Value, json};

use crate::adapters::Status;
use crate::domain::summary::{SCHEMA, Summary};
use crate::run::events::{Event, Purpose};

pub struct EventLog {
    file: File,
    start: Instant,
}

impl EventLog {
    pub fn start(file: File) -> io::Result<Self> {
        let mut log = Self { file, start: Instant::now() };
        log.write("started", json!({"schema": SCHEMA, "time": jiff::Timestamp::now()}))?;
        Ok(log)
    }

    pub fn handle(&mut self, event: Event<'_>) -> io::Result<()> {
        match event {
            Event::RoundStarts { module, purpose } => {
                let purpose = match purpose {
                    Purpose::Testing => "testing",
                    Purpose::RunAlone | Purpose::OrderCheck => "order-check",
                    Purpose::Rerun => "rerun",
                    Purpose::Hunting { .. } => "hunting",
                    Purpose::JitTrial | Purpose::Measuring { .. } => "measuring",
                };
                self.write("round-started", json!({"module": module, "purpose": purpose}))
            }
            Event::UnitStarts(unit) => self.write("unit-started", json!({"unit": unit})),
            Event::CaseEnded { unit, case } => {
                let mut fields = json!({"unit": unit, "name": case.name});
                fields["outcome"] = match case.status {
                    Status::Passed => "passed".into(),
                    Status::Skipped => "skipped".into(),
                    Status::Failed => {
                        (fields["trace"], fields["output"]) = (json!(case.trace), json!(case.output));
                        "failed".into()
                    }
                };
                self.write("case-finished", fields)
            }
            Event::UnitFinished { unit, outcome, usage } => {
                let (joules, seconds) =
                    (usage.and_then(|it| it.joules), usage.map(|it| it.wall.as_secs_f64()));
                self.write(
                    "unit-finished",
                    json!({"unit": unit, "outcome": outcome, "joules": joules, "seconds": seconds}),
                )
            }
            Event::Notice(notice) => {
                self.write("notice", json!({"text": notice.to_string(), "warning": notice.is_warning()}))
            }
            _ => Ok(()),
        }
    }

    pub fn finish(&mut self, summary: &Summary) -> io::Result<()> {
        self.write("finished", json!({"exit": summary.exit.0, "summary": summary}))
    }

    /// Writes the line with a single call, so that a reader never sees half of it.
    fn write(&mut self, event: &str, mut fields: Value) -> io::Result<()> {
        (fields["event"], fields["elapsed_seconds"]) =
            (event.into(), self.start.elapsed().as_secs_f64().into());
        self.file.write_all(format!("{fields}\n").as_bytes())
    }
}
