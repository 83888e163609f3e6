//! Bills every moment of a run to a unit, a fixture or a phase of the overhead.

use std::collections::HashMap;
use std::time::Instant;

use meters::{Joules, Recorder, Recording, Span, Usage};

use super::budget_tracker::Spent;
use crate::adapters::Start;
use crate::domain::cost::Cost;
use crate::domain::history::Subject;
use crate::domain::unit::{FixtureId, UnitId};

/// What one subject used in one round. It may be made of several spans.
#[derive(Clone, Debug)]
pub struct Entry {
    pub number: u32,
    pub subject: Subject,
    /// The unit that was running, unless this is overhead.
    pub payer: Option<UnitId>,
    pub cold: bool,
    /// How many times over the subject occurred; 0 if this says nothing about the next run.
    pub times: usize,
    pub usage: Option<Usage>,
    unsettled: usize,
    is_closed: bool,
}

impl Entry {
    /// An entry that Ctrl-C or a crash cut short is never complete.
    pub fn is_complete(&self) -> bool {
        self.is_closed && self.unsettled == 0
    }
}

/// A running unit, and whom its span is billed to: itself, or a fixture that it is loading.
struct Window {
    span: Span,
    entry: usize,
    process: Option<u32>,
}

pub struct EnergyAccounts {
    recorder: Recorder,
    start: Instant,
    ledger: Ledger,
    /// The entries that this round's spans are added to.
    current: HashMap<Subject, usize>,
    windows: HashMap<UnitId, Window>,
    /// Overhead, whose subject is known only when it ends.
    gap: Option<Span>,
    /// A process that goes on building while units run, and must not be billed to them.
    pub builder: Option<u32>,
}

#[derive(Default)]
struct Ledger {
    entries: Vec<Entry>,
    spans: HashMap<Span, usize>,
    /// Entries that may have become complete.
    touched: Vec<usize>,
    tests: Joules,
}

impl Ledger {
    fn settle(&mut self, spans: Vec<(Span, Usage)>) -> Vec<Entry> {
        for (span, usage) in spans {
            let Some(index) = self.spans.remove(&span) else { continue };
            let entry = &mut self.entries[index];
            entry.usage = Some(entry.usage.map_or(usage, |earlier| earlier.and(usage)));
            entry.unsettled -= 1;
            self.tests += usage.joules.filter(|_| entry.payer.is_some()).unwrap_or_default();
            self.touched.push(index);
        }
        self.touched.sort_unstable();
        self.touched.dedup();
        self.touched
            .drain(..)
            .map(|index| &self.entries[index])
            .filter(|entry| entry.is_complete())
            .cloned()
            .collect()
    }
}

/// The books, closed.
pub struct Accounts {
    /// The entries that became complete at the very end.
    pub last: Vec<Entry>,
    pub all: Vec<Entry>,
    pub recording: Recording,
}

impl EnergyAccounts {
    pub fn open(recorder: Recorder) -> Self {
        let gap = Some(recorder.begin(None));
        let (ledger, current, windows) = Default::default();
        Self { recorder, start: Instant::now(), ledger, current, windows, gap, builder: None }
    }

    pub fn spent(&self) -> Spent {
        Spent {
            total: Cost { joules: self.recorder.spent(), time: self.start.elapsed() },
            tests: self.ledger.tests,
        }
    }

    /// Counts a process that an earlier run left.
    pub fn adopt(&self, process: u32) {
        self.recorder.adopt(process);
    }

    /// Voids what is being measured now, after Ctrl-Z.
    pub fn disturb(&self) {
        self.recorder.disturb();
    }

    fn entry(&mut self, subject: Subject, payer: Option<&UnitId>, cold: bool) -> usize {
        let entries = &mut self.ledger.entries;
        let index = *self.current.entry(subject.clone()).or_insert_with(|| {
            let number = entries.last().map_or(0, |last| last.number + 1);
            entries.push(Entry {
                number,
                subject,
                payer: payer.cloned(),
                cold,
                times: 1,
                usage: None,
                unsettled: 0,
                is_closed: false,
            });
            entries.len() - 1
        });
        entries[index].is_closed = false;
        index
    }

    fn end_span(&mut self, span: Span, entry: usize) {
        self.recorder.end(span);
        self.ledger.spans.insert(span, entry);
        self.ledger.entries[entry].unsettled += 1;
    }

    fn close_entry(&mut self, index: usize) {
        self.ledger.entries[index].is_closed = true;
        self.ledger.touched.push(index);
    }

    fn end_gap(&mut self, subject: Option<Subject>) {
        match (self.gap.take(), subject) {
            (Some(span), Some(subject)) => {
                let entry = self.entry(subject, None, false);
                self.end_span(span, entry);
            }
            (Some(span), None) => self.recorder.end(span),
            (None, _) => {}
        }
    }

    fn begin_gap(&mut self) {
        if self.gap.is_none() && (self.windows.is_empty() || self.builder.is_some()) {
            self.gap = Some(self.recorder.begin(self.builder));
        }
    }

    /// Bills the overhead since the last mark. With no subject it still counts in the run's total.
    pub fn bill_gap(&mut self, subject: Option<Subject>) {
        self.end_gap(subject);
        self.begin_gap();
    }

    /// Ends a subject's entry, so that its next span begins a new one.
    pub fn close(&mut self, subject: &Subject, cold: bool, times: usize) {
        if let Some(index) = self.current.remove(subject) {
            let entry = &mut self.ledger.entries[index];
            (entry.cold, entry.times) = (cold, times);
            self.close_entry(index);
        }
    }

    pub fn unit_starts(&mut self, unit: &UnitId, start: Start, gap: Subject) {
        if !self.windows.contains_key(unit) {
            self.end_gap(Some(gap));
            let entry = self.entry(Subject::Unit(unit.clone()), Some(unit), start.cold);
            self.begin_window(unit, entry, start.process);
            self.begin_gap();
        }
    }

    fn begin_window(&mut self, unit: &UnitId, entry: usize, process: Option<u32>) {
        self.windows.insert(unit.clone(), Window { span: self.recorder.begin(process), entry, process });
    }

    fn end_window(&mut self, unit: &UnitId) -> Option<Window> {
        let window = self.windows.remove(unit)?;
        self.end_span(window.span, window.entry);
        Some(window)
    }

    fn billed_to(&self, unit: &UnitId) -> Option<&Subject> {
        self.windows.get(unit).map(|window| &self.ledger.entries[window.entry].subject)
    }

    /// The first unit to load a fixture also pays for the framework's start-up around it.
    pub fn fixture_starts(&mut self, unit: &UnitId, fixture: FixtureId, cold: bool) {
        if matches!(self.billed_to(unit), Some(Subject::Unit(_)))
            && let Some(window) = self.end_window(unit)
        {
            self.ledger.entries[window.entry].cold |= cold;
            let entry = self.entry(Subject::Fixture(fixture), Some(unit), cold);
            self.begin_window(unit, entry, window.process);
        }
    }

    pub fn fixture_ends(&mut self, unit: &UnitId, fixture: FixtureId) {
        let subject = Subject::Fixture(fixture);
        if self.billed_to(unit) == Some(&subject)
            && let Some(window) = self.end_window(unit)
        {
            self.current.remove(&subject);
            self.close_entry(window.entry);
            let entry = self.entry(Subject::Unit(unit.clone()), Some(unit), false);
            self.begin_window(unit, entry, window.process);
        }
    }

    pub fn unit_pauses(&mut self, unit: &UnitId) {
        self.end_window(unit);
        self.begin_gap();
    }

    pub fn unit_ends(&mut self, unit: &UnitId) {
        self.unit_pauses(unit);
        if let Some(&entry) = self.current.get(&Subject::Unit(unit.clone())) {
            self.close_entry(entry);
        }
    }

    /// After this, a unit's next start begins a new sample.
    pub fn round_ends(&mut self, units: &[UnitId]) {
        for unit in units {
            self.end_window(unit);
            self.current.remove(&Subject::Unit(unit.clone()));
        }
        self.begin_gap();
    }

    /// The entries that have become complete. One whose unit goes on later is given again, grown.
    pub fn collect(&mut self) -> Vec<Entry> {
        self.ledger.settle(self.recorder.settled())
    }

    pub fn finish(mut self) -> Accounts {
        for unit in self.windows.keys().cloned().collect::<Vec<_>>() {
            self.end_window(&unit);
        }
        let mut recording = self.recorder.finish();
        let last = self.ledger.settle(std::mem::take(&mut recording.spans));
        Accounts { last, all: self.ledger.entries, recording }
    }
}
