//! Bills every moment of a run to a unit, a fixture or a phase of the overhead.
//!
//! The meter measures spans of time, and reports a span's usage some time after the span has ended. An
//! [`Entry`] adds up the spans of one subject, and is complete once the meter has reported them all.

use std::collections::HashMap;
use std::time::Instant;

use meters::{Joules, Recorder, Recording, Span, Usage};

use super::context::Spent;
use crate::adapters::Start;
use crate::domain::cost::Cost;
use crate::domain::history::Subject;
use crate::domain::unit::{FixtureId, UnitId};

/// The energy and time that one subject (a unit, a fixture or a phase of overhead) used in one round. It may be
/// made of several spans.
#[derive(Clone, Debug)]
pub struct Entry {
    pub number: u32,
    pub subject: Subject,
    /// The unit that was running. `None` if the entry is for overhead.
    pub payer: Option<UnitId>,
    /// The entry includes one-off work, such as warming up a JVM.
    pub cold: bool,
    /// How many times the subject occurred, such as one launch for each unit. The sample is the usage divided
    /// by this count. 0 means that the entry is not typical, so no sample is stored for it.
    pub occurrences: usize,
    pub usage: Option<Usage>,
    /// Spans that have ended, and whose usage the meter has not reported yet.
    pending_spans: usize,
    is_closed: bool,
}

impl Entry {
    /// An entry that Ctrl-C or a crash cut short is never complete.
    pub fn is_complete(&self) -> bool {
        self.is_closed && self.pending_spans == 0
    }
}

/// A running unit's span, and the entry that it is billed to: the unit's own entry, or the entry of a fixture that
/// the unit is loading.
struct ActiveSpan {
    span: Span,
    entry: usize,
    process: Option<u32>,
}

pub struct EnergyAccounts {
    recorder: Recorder,
    start: Instant,
    ledger: Ledger,
    /// The entries that this round's spans are added to.
    current_entries: HashMap<Subject, usize>,
    active: HashMap<UnitId, ActiveSpan>,
    /// The open span of overhead. The subject to bill it to is known only when the span ends.
    overhead_span: Option<Span>,
    /// The id of a process that goes on building while units run. Its energy must not be billed to the units.
    pub builder: Option<u32>,
}

#[derive(Default)]
struct Ledger {
    entries: Vec<Entry>,
    spans: HashMap<Span, usize>,
    /// Entries that may have become complete.
    maybe_complete: Vec<usize>,
    /// The energy billed so far to units and their fixtures.
    tests: Joules,
}

impl Ledger {
    /// Adds the usage that the meter has reported, and returns the entries that have become complete.
    fn add_usages(&mut self, spans: Vec<(Span, Usage)>) -> Vec<Entry> {
        for (span, usage) in spans {
            let Some(index) = self.spans.remove(&span) else { continue };
            let entry = &mut self.entries[index];
            entry.usage = Some(entry.usage.map_or(usage, |earlier| earlier.and(usage)));
            entry.pending_spans -= 1;
            self.tests += usage.joules.filter(|_| entry.payer.is_some()).unwrap_or_default();
            self.maybe_complete.push(index);
        }
        self.maybe_complete.sort_unstable();
        self.maybe_complete.dedup();
        self.maybe_complete
            .drain(..)
            .map(|index| &self.entries[index])
            .filter(|entry| entry.is_complete())
            .cloned()
            .collect()
    }
}

/// The accounts at the end of a run.
pub struct FinalAccounts {
    /// The entries that became complete at the very end.
    pub last: Vec<Entry>,
    pub all: Vec<Entry>,
    pub recording: Recording,
}

impl EnergyAccounts {
    pub fn open(recorder: Recorder) -> Self {
        let overhead_span = Some(recorder.begin(None));
        Self {
            recorder,
            start: Instant::now(),
            ledger: Ledger::default(),
            current_entries: HashMap::new(),
            active: HashMap::new(),
            overhead_span,
            builder: None,
        }
    }

    pub fn spent(&self) -> Spent {
        Spent {
            total: Cost { joules: self.recorder.spent(), time: self.start.elapsed() },
            tests: self.ledger.tests,
        }
    }

    /// Makes the meter also count a resident process that an earlier run started.
    pub fn adopt(&self, process: u32) {
        self.recorder.adopt(process);
    }

    /// Marks the open spans as disturbed, after Ctrl-Z, so that they do not become samples.
    pub fn disturb(&self) {
        self.recorder.disturb();
    }

    fn open_entry(&mut self, subject: Subject, payer: Option<&UnitId>, cold: bool) -> usize {
        let entries = &mut self.ledger.entries;
        let index = *self.current_entries.entry(subject.clone()).or_insert_with(|| {
            let number = entries.last().map_or(0, |last| last.number + 1);
            entries.push(Entry {
                number,
                subject,
                payer: payer.cloned(),
                cold,
                occurrences: 1,
                usage: None,
                pending_spans: 0,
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
        self.ledger.entries[entry].pending_spans += 1;
    }

    fn close_entry(&mut self, index: usize) {
        self.ledger.entries[index].is_closed = true;
        self.ledger.maybe_complete.push(index);
    }

    fn end_overhead_span(&mut self, subject: Option<Subject>) {
        match (self.overhead_span.take(), subject) {
            (Some(span), Some(subject)) => {
                let entry = self.open_entry(subject, None, false);
                self.end_span(span, entry);
            }
            (Some(span), None) => self.recorder.end(span),
            (None, _) => {}
        }
    }

    fn begin_overhead_span(&mut self) {
        if self.overhead_span.is_none() && (self.active.is_empty() || self.builder.is_some()) {
            self.overhead_span = Some(self.recorder.begin(self.builder));
        }
    }

    /// Bills the open span of overhead to `subject`, and begins the next span. If `subject` is `None`, the span is
    /// billed to nothing, but still counts in the run's total.
    pub fn bill_overhead(&mut self, subject: Option<Subject>) {
        self.end_overhead_span(subject);
        self.begin_overhead_span();
    }

    /// Ends a subject's entry, so that its next span begins a new one.
    pub fn close(&mut self, subject: &Subject, cold: bool, occurrences: usize) {
        if let Some(index) = self.current_entries.remove(subject) {
            let entry = &mut self.ledger.entries[index];
            (entry.cold, entry.occurrences) = (cold, occurrences);
            self.close_entry(index);
        }
    }

    /// `overhead` is the subject that the time before the unit is billed to.
    pub fn unit_starts(&mut self, unit: &UnitId, start: Start, overhead: Subject) {
        if !self.active.contains_key(unit) {
            self.end_overhead_span(Some(overhead));
            let entry = self.open_entry(Subject::Unit(unit.clone()), Some(unit), start.cold);
            self.begin_unit_span(unit, entry, start.process);
            self.begin_overhead_span();
        }
    }

    fn begin_unit_span(&mut self, unit: &UnitId, entry: usize, process: Option<u32>) {
        self.active.insert(unit.clone(), ActiveSpan { span: self.recorder.begin(process), entry, process });
    }

    fn end_unit_span(&mut self, unit: &UnitId) -> Option<ActiveSpan> {
        let active = self.active.remove(unit)?;
        self.end_span(active.span, active.entry);
        Some(active)
    }

    fn billed_to(&self, unit: &UnitId) -> Option<&Subject> {
        self.active.get(unit).map(|active| &self.ledger.entries[active.entry].subject)
    }

    /// Bills the unit's time to a fixture while the fixture loads. `cold` says that this is the first fixture
    /// in the process. If so, the unit's entry is marked cold too: some of the framework's start-up happens
    /// outside the fixture's load, and is billed to the unit.
    pub fn fixture_starts(&mut self, unit: &UnitId, fixture: FixtureId, cold: bool) {
        if matches!(self.billed_to(unit), Some(Subject::Unit(_)))
            && let Some(active) = self.end_unit_span(unit)
        {
            self.ledger.entries[active.entry].cold |= cold;
            let entry = self.open_entry(Subject::Fixture(fixture), Some(unit), cold);
            self.begin_unit_span(unit, entry, active.process);
        }
    }

    pub fn fixture_ends(&mut self, unit: &UnitId, fixture: FixtureId) {
        let subject = Subject::Fixture(fixture);
        if self.billed_to(unit) == Some(&subject)
            && let Some(active) = self.end_unit_span(unit)
        {
            self.current_entries.remove(&subject);
            self.close_entry(active.entry);
            let entry = self.open_entry(Subject::Unit(unit.clone()), Some(unit), false);
            self.begin_unit_span(unit, entry, active.process);
        }
    }

    pub fn unit_pauses(&mut self, unit: &UnitId) {
        self.end_unit_span(unit);
        self.begin_overhead_span();
    }

    pub fn unit_ends(&mut self, unit: &UnitId) {
        self.unit_pauses(unit);
        if let Some(&entry) = self.current_entries.get(&Subject::Unit(unit.clone())) {
            self.close_entry(entry);
        }
    }

    /// Ends the units' spans. When one of these units starts again, it gets a new entry, and so a new sample.
    pub fn round_ends(&mut self, units: &[UnitId]) {
        for unit in units {
            self.end_unit_span(unit);
            self.current_entries.remove(&Subject::Unit(unit.clone()));
        }
        self.begin_overhead_span();
    }

    /// The entries that have become complete. If a unit ends and starts again in the same round, its entry is
    /// returned again with the new total.
    pub fn take_completed(&mut self) -> Vec<Entry> {
        self.ledger.add_usages(self.recorder.settled())
    }

    pub fn finish(mut self) -> FinalAccounts {
        for unit in self.active.keys().cloned().collect::<Vec<_>>() {
            self.end_unit_span(&unit);
        }
        let mut recording = self.recorder.finish();
        let last = self.ledger.add_usages(std::mem::take(&mut recording.spans));
        FinalAccounts { last, all: self.ledger.entries, recording }
    }
}
