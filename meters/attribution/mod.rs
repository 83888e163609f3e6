//! Attributes time and energy to spans. It reads no clock and no meter, so it is tested on exact numbers.
//!
//! Two streams come in. *Intervals* cover the recording without gaps, and say who used the CPU; the same
//! spans are open throughout an interval. *Reports* say how much energy was used, on the meter's own
//! schedule. An interval's time is added to its spans at once. The interval then waits, as a *slice*, until a
//! report covers it and gives it its energy.

mod power_estimator;
mod split;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use self::power_estimator::PowerEstimator;
use self::split::{Energy, Times};
use crate::cpu_tracker::CpuUse;
use crate::source::{METER_TIMEOUT, Report};
use crate::units::fraction;
use crate::{Calibration, Joules, Model, Recording, Span, Usage};

/// The span that stands for the whole recording. Its share of every interval is 1, and that does not reduce
/// the shares of the other spans.
const TOTAL: Span = Span(0);

/// Whose energy a meter reports.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MeterScope {
    Package,
    OurProcesses,
}

/// What happened between two readings of the processes.
pub(crate) struct Interval {
    pub until: Instant,
    pub work: Vec<CpuUse>,
    pub other_cpu: Duration,
    /// See [`Usage::waiting`].
    pub waiting: Duration,
    /// See [`Usage::process_joules`].
    pub process_energy: Option<Joules>,
    pub disturbed: bool,
}

/// An interval, or part of one, that no report has covered yet.
struct Slice {
    times: Times,
    shares: Vec<(Span, f64)>,
    disturbed: bool,
}

pub(crate) struct Attributor {
    scope: MeterScope,
    power_estimator: PowerEstimator,
    /// Where the last interval ended.
    now: Instant,
    /// Energy has been attributed up to here. `slices` cover the time from here to `now`.
    covered: Instant,
    slices: VecDeque<Slice>,
    /// Reports that end after `now`.
    reports: VecDeque<Report>,
    next_span: u64,
    /// The open spans, each with the process that was given when it began.
    open: BTreeMap<Span, Option<u32>>,
    /// The ended spans that `settled` has not yet returned, in the order of their ends.
    ended: VecDeque<(Span, Instant)>,
    span_totals: BTreeMap<Span, SpanTotals>,
    stopped: bool,
    /// The energy of our processes up to `covered`, including an estimate for any time that the meter missed.
    spent: Joules,
    fault: Option<String>,
}

impl Attributor {
    pub fn new(start: Instant, scope: MeterScope, model: Model) -> Self {
        Self {
            scope,
            power_estimator: PowerEstimator::new(model),
            now: start,
            covered: start,
            slices: VecDeque::new(),
            reports: VecDeque::new(),
            next_span: 1,
            open: BTreeMap::new(),
            ended: VecDeque::new(),
            span_totals: BTreeMap::from([(TOTAL, SpanTotals::default())]),
            stopped: false,
            spent: Joules(0.0),
            fault: None,
        }
    }

    /// Opens a span where the last interval ended.
    pub fn begin(&mut self, process: Option<u32>) -> Span {
        let span = Span(self.next_span);
        self.next_span += 1;
        self.open.insert(span, process);
        self.span_totals.insert(span, SpanTotals::default());
        span
    }

    /// Closes a span, if it is open, where the last interval ended.
    pub fn end(&mut self, span: Span) {
        if self.open.remove(&span).is_some() {
            self.ended.push_back((span, self.now));
        }
    }

    /// Ends every span, including `TOTAL`. Intervals recorded after this count for no span. They are needed
    /// only to divide a report that runs past the stop.
    pub fn stop(&mut self) {
        if !std::mem::replace(&mut self.stopped, true) {
            let spans = std::mem::take(&mut self.open).into_keys().chain([TOTAL]);
            self.ended.extend(spans.map(|span| (span, self.now)));
        }
    }

    /// Whether no interval has been recorded since `span` began.
    pub fn is_empty(&self, span: Span) -> bool {
        self.span_totals.get(&span).is_some_and(|totals| totals.usage.wall.is_zero())
    }

    pub fn record(&mut self, interval: &Interval) {
        let Interval { until, ref work, other_cpu, waiting, process_energy, disturbed } = *interval;
        let wall = until - std::mem::replace(&mut self.now, until);
        let ours = work.iter().map(|work| work.cpu).sum();
        let span_processes: Vec<_> = self.open.values().copied().collect();
        let total = (!self.stopped).then_some((TOTAL, 1.0));
        let shares: Vec<_> =
            self.open.keys().copied().zip(split::shares(&span_processes, work)).chain(total).collect();
        self.update_totals(&shares, |totals, share| {
            totals.usage.wall += wall;
            totals.usage.cpu += Duration::mul_f64(ours, share);
            totals.usage.other_cpu += other_cpu.mul_f64(share);
            totals.usage.waiting += waiting.mul_f64(share);
            if let Some(energy) = process_energy {
                *totals.usage.process_joules.get_or_insert_default() += energy * share;
            }
            totals.usage.apportioned |= span_processes.len() > 1;
        });
        let process_energy = process_energy.unwrap_or_default();
        let times = match self.scope {
            MeterScope::Package => Times { wall, ours, theirs: other_cpu, waiting, process_energy },
            // Such a meter has left out other programs already.
            MeterScope::OurProcesses => Times { wall, ours, ..Times::default() },
        };
        self.slices.push_back(Slice { times, shares, disturbed });
        self.apply_reports();

        let waiting = self.slices.iter().filter(|slice| !slice.disturbed).map(|slice| slice.times.wall);
        if self.now - self.covered > METER_TIMEOUT && waiting.sum::<Duration>() > METER_TIMEOUT {
            self.abandon_waiting_slices();
        }
    }

    pub fn report(&mut self, report: Report) {
        self.reports.push_back(report);
        self.apply_reports();
    }

    /// Records that the meter failed at `now`. Any energy that it has not reported by then is lost.
    pub fn fail(&mut self, now: Instant, reason: String) {
        self.fault.get_or_insert(reason);
        self.report(Report { from: now, until: now, energy: Joules(0.0), period: Duration::ZERO });
    }

    /// Whether an ended span still waits for its energy.
    pub fn is_waiting(&self) -> bool {
        self.ended.back().is_some_and(|&(_, end)| self.covered < end)
    }

    /// Whether a report ends after the last interval, and so cannot be applied until another is recorded.
    pub fn is_behind(&self) -> bool {
        !self.reports.is_empty()
    }

    /// Removes and returns the ended spans whose energy is known, or known to be lost.
    pub fn settled(&mut self) -> Vec<(Span, Usage)> {
        let count = self.ended.partition_point(|&(_, end)| end <= self.covered);
        let spans = self.ended.drain(..count);
        spans.filter_map(|(span, _)| Some((span, self.span_totals.remove(&span)?.close()))).collect()
    }

    pub fn spent(&self) -> Joules {
        let model = self.power_estimator.model();
        self.spent + self.slices.iter().map(|slice| slice.estimate(model)).sum()
    }

    pub fn finish(&mut self) -> Recording {
        self.stop();
        if self.is_waiting() {
            self.abandon_waiting_slices();
        }
        let total = self.span_totals.remove(&TOTAL).unwrap_or_default().close();
        Recording {
            spans: self.settled(),
            total: Usage { apportioned: false, ..total },
            calibration: match self.scope {
                MeterScope::Package => self.power_estimator.calibration(),
                MeterScope::OurProcesses => Calibration::default(),
            },
            fault: self.fault.take(),
        }
    }

    /// Stops waiting for the meter: the energy of every waiting slice becomes unknown.
    fn abandon_waiting_slices(&mut self) {
        self.fault.get_or_insert_with(|| "the meter stood still while CPU time advanced".to_owned());
        let slices = self.take_until(self.now);
        self.mark_lost(&slices);
    }

    fn apply_reports(&mut self) {
        while let Some(report) = self.reports.pop_front_if(|report| report.until <= self.now) {
            let gap = self.take_until(report.from);
            self.mark_lost(&gap);

            let slices = self.take_until(report.until);
            let length = report.until - report.from;
            // Discard a report that covers a disturbed slice, or is longer than `METER_TIMEOUT`. During such
            // a report a counter may have wrapped unnoticed, or have stood still for part of the time.
            if length > METER_TIMEOUT || slices.iter().any(|slice| slice.disturbed) {
                self.mark_lost(&slices);
                continue;
            }
            let whole = slices.iter().fold(Times::default(), |sum, slice| sum.and(slice.times));
            // A report may start before the recording began, so keep only the share that the slices cover.
            let energy = report.energy * fraction(whole.wall, length).unwrap_or(0.0);
            self.power_estimator.observe(whole, energy);
            let idle = self.power_estimator.model().idle;
            for slice in &slices {
                let energy = split::energy_of(slice.times, whole, energy, idle);
                self.spent += energy.ours;
                self.update_totals(&slice.shares, |totals, share| totals.add(energy, share, report.period));
            }
        }
    }

    /// Removes the slices before `moment`, cutting the one that straddles it.
    fn take_until(&mut self, moment: Instant) -> Vec<Slice> {
        let mut taken = Vec::new();
        while let Some(slice) = self.slices.pop_front_if(|slice| self.covered + slice.times.wall <= moment) {
            self.covered += slice.times.wall;
            taken.push(slice);
        }
        if let Some(slice) = self.slices.front_mut().filter(|_| self.covered < moment) {
            let times = slice.times.split_off(moment - self.covered);
            taken.push(Slice { times, shares: slice.shares.clone(), disturbed: slice.disturbed });
            self.covered = moment;
        }
        taken
    }

    /// Marks the energy of these slices' spans as unknown. `spent` gets an estimate, so that a budget still
    /// works.
    fn mark_lost(&mut self, slices: &[Slice]) {
        for slice in slices {
            self.spent += slice.estimate(self.power_estimator.model());
            self.update_totals(&slice.shares, |totals, _| totals.usage.disturbed = true);
        }
    }

    /// Calls `update` with each span's totals and its share.
    fn update_totals(&mut self, shares: &[(Span, f64)], update: impl Fn(&mut SpanTotals, f64)) {
        for (span, share) in shares {
            if let Some(totals) = self.span_totals.get_mut(span) {
                update(totals, *share);
            }
        }
    }
}

impl Slice {
    fn estimate(&self, model: Model) -> Joules {
        // Idle power is not charged for time in which this process was stopped or the machine slept.
        model.energy(self.times.ours, if self.disturbed { Duration::ZERO } else { self.times.wall })
    }
}

/// The running sums of one span, or of the whole recording.
#[derive(Default)]
struct SpanTotals {
    usage: Usage,
}

impl SpanTotals {
    fn add(&mut self, energy: Energy, share: f64, period: Duration) {
        *self.usage.joules.get_or_insert_default() += energy.ours * share;
        *self.usage.meter_joules.get_or_insert_default() += energy.metered * share;
        self.usage.period = self.usage.period.max(period);
    }

    fn close(&self) -> Usage {
        let usage = self.usage;
        Usage {
            joules: usage.joules.filter(|_| !usage.disturbed),
            meter_joules: usage.meter_joules.filter(|_| !usage.disturbed),
            process_joules: usage.process_joules.filter(|_| !usage.disturbed),
            apportioned: usage.apportioned || usage.wall < usage.period,
            ..usage
        }
    }
}
