//! Reads the meter and the processes, whenever a span begins or ends and at regular intervals, and passes the
//! readings to `attribution`.

use std::fmt;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::attribution::{Attributor, Interval, MeterScope};
use crate::background_load::BackgroundLoad;
use crate::cpu_tracker::CpuTracker;
use crate::meter::Backend;
use crate::os::{self, ProcessTree, SystemCpu};
use crate::source::{METER_TIMEOUT, Report};
use crate::waiting::Waiting;
use crate::{Joules, Meter, Recording, Span, Usage, rusage};

/// The time between background readings. It is far shorter than the minute in which a RAPL counter can wrap
/// around, so no wrap is missed, yet long enough to cost almost nothing.
const TICK: Duration = Duration::from_millis(250);
/// Calls this close together share one reading, so that consecutive spans leave no gap.
const SAME_MOMENT: Duration = Duration::from_micros(100);
/// A suspend is assumed if the clock that runs during sleep advances this much more than the clock that
/// stops. The delay between reading the two clocks is far shorter, so it is not mistaken for a suspend.
const SHORTEST_SUSPEND: Duration = Duration::from_millis(500);

/// Records the time and energy of spans while a meter runs.
///
/// While only one span is open, it gets all the energy that is used. While spans overlap, they split it. So
/// the spans and the time between them always add up to the total.
pub struct Recorder {
    state: Arc<Mutex<State>>,
    poller: Poller,
}

impl Recorder {
    /// Starts recording, with a thread that keeps reading the meter in the background.
    #[must_use]
    pub fn start(meter: Meter) -> Self {
        let state = Arc::new(Mutex::new(State::new(meter)));
        Self { poller: Poller::spawn(Arc::clone(&state)), state }
    }

    /// Begins a span now.
    ///
    /// While spans overlap, each one's share follows the CPU time of its `process` and that process's
    /// descendants. A span with no `process` gets the CPU time that no other span claims.
    #[must_use]
    pub fn begin(&self, process: Option<u32>) -> Span {
        let mut state = lock(&self.state);
        let is_untracked = process.is_some_and(|id| !state.cpu_tracker.contains(id));
        state.advance_to_now(is_untracked);
        state.attributor.begin(process)
    }

    /// Ends a span now. Ending it again does nothing.
    pub fn end(&self, span: Span) {
        let mut state = lock(&self.state);
        let is_span_empty = state.attributor.is_empty(span);
        state.advance_to_now(is_span_empty);
        state.attributor.end(span);
    }

    /// Also counts `process` and its descendants, though the calling process did not start it. An example is
    /// a daemon that works for the caller.
    ///
    /// What they used until now does not count.
    pub fn adopt(&self, process: u32) {
        let mut state = lock(&self.state);
        state.take_reading(false);
        if !state.cpu_tracker.contains(process) {
            state.process_tree.adopt(process);
            let mut newcomers = state.process_tree.read();
            newcomers.retain(|process| !state.cpu_tracker.contains(process.id));
            state.cpu_tracker.adopt(&newcomers);
            if let Some(process_energy) = &mut state.meter.process_energy {
                process_energy.adopt(&newcomers);
            }
        }
    }

    /// Says that the time since the last reading is not to be trusted, as after `SIGCONT`.
    ///
    /// The energy of the open spans and of the total becomes unknown. [`spent`](Self::spent) keeps counting,
    /// with an estimate for that time.
    pub fn disturb(&self) {
        lock(&self.state).take_reading(true);
    }

    /// The ended spans whose energy is now known, or known to be lost. Each is returned once.
    ///
    /// It does not wait. If the meter publishes slowly, a span's energy may not be known until one update
    /// period after the span ends.
    #[must_use]
    pub fn settled(&self) -> Vec<(Span, Usage)> {
        let mut state = lock(&self.state);
        if state.attributor.is_waiting() {
            state.catch_up();
        }
        state.attributor.settled()
    }

    /// The best estimate of [`Usage::joules`] from the start until now, for keeping to a budget.
    ///
    /// Energy that the meter has lost or not yet published is estimated by the model, so this is not a
    /// measurement.
    #[must_use]
    pub fn spent(&self) -> Joules {
        let mut state = lock(&self.state);
        state.advance_to_now(false);
        state.attributor.spent()
    }

    /// Ends the open spans, waits up to five seconds for the meter to report their energy, and stops the
    /// meter.
    #[must_use]
    pub fn finish(self) -> Recording {
        drop(self.poller);
        let mut state = lock(&self.state);
        state.take_reading(false);
        state.attributor.stop();
        let deadline = Instant::now() + METER_TIMEOUT;
        while state.attributor.is_waiting() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
            state.catch_up();
        }
        state.attributor.finish()
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").field("meter", &lock(&self.state).meter).finish_non_exhaustive()
    }
}

/// Locks `state`, even if the mutex is poisoned. A panic on another thread can at worst have lost a reading,
/// which is no reason to stop the measured program.
fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

struct State {
    meter: Meter,
    process_tree: ProcessTree,
    system_cpu: SystemCpu,
    cpu_tracker: CpuTracker,
    background_load: BackgroundLoad,
    waiting: Waiting,
    attributor: Attributor,
    /// The moment of the last reading, by the clock that stops in a suspend and by the one that does not.
    read_at: (Instant, Duration),
    /// When the last reading finished.
    done_at: Instant,
}

impl State {
    fn new(mut meter: Meter) -> Self {
        let (scope, excluded) = match &meter.backend {
            Backend::Package(source) => (MeterScope::Package, source.reader_process()),
            Backend::Processes | Backend::Model => (MeterScope::OurProcesses, None),
        };
        // The first reading of everything is only a baseline.
        let (mut process_tree, mut system_cpu, mut cpu_tracker) =
            (ProcessTree::without(excluded), SystemCpu::default(), CpuTracker::default());
        let processes = process_tree.read();
        cpu_tracker.advance(&processes);
        system_cpu.busy();
        let now = Instant::now();
        if let Backend::Package(source) = &mut meter.backend {
            _ = source.read(now);
        }
        if let Some(process_energy) = &mut meter.process_energy {
            process_energy.report(now, &processes, Duration::ZERO);
        }
        let attributor = Attributor::new(now, scope, meter.model);
        let background_load = BackgroundLoad::default();
        Self {
            meter,
            process_tree,
            system_cpu,
            cpu_tracker,
            background_load,
            waiting: Waiting::default(),
            attributor,
            read_at: (now, os::uptime()),
            done_at: now,
        }
    }

    /// Brings the attributor up to now. A very recent reading is reused, unless `needs_own_reading`.
    fn advance_to_now(&mut self, needs_own_reading: bool) {
        if needs_own_reading || self.done_at.elapsed() > SAME_MOMENT {
            self.take_reading(false);
        }
    }

    fn take_reading(&mut self, disturbed: bool) {
        let (until, uptime) = (Instant::now(), os::uptime());
        let (from, earlier_uptime) = std::mem::replace(&mut self.read_at, (until, uptime));
        let wall = until - from;
        let disturbed = disturbed || was_interrupted(wall, uptime.saturating_sub(earlier_uptime));
        self.read_package(until);

        let processes = self.process_tree.read();
        let work = self.cpu_tracker.advance(&processes);
        let cpu = work.iter().map(|work| work.cpu).sum();
        let other_cpu = self.background_load.cpu(wall, cpu, || self.system_cpu.busy());
        let waiting = if other_cpu.is_zero() {
            Duration::ZERO
        } else {
            self.waiting.lost(wall, cpu, || self.process_tree.scheduling())
        };
        let of_processes = self.meter.process_energy.as_mut().map(|it| it.report(until, &processes, cpu));
        let mut process_energy = None;
        let report = match &self.meter.backend {
            Backend::Package(_) => {
                process_energy = of_processes.map(|report| report.map(|it| it.energy).unwrap_or_default());
                None
            }
            Backend::Processes => of_processes.flatten(),
            Backend::Model => Some(Report {
                from,
                until,
                energy: self.meter.model.energy(cpu, wall.saturating_sub(waiting)),
                period: Duration::ZERO,
            }),
        };
        if let Some(report) = report {
            self.attributor.report(report);
        }
        self.attributor.record(&Interval { until, work, other_cpu, waiting, process_energy, disturbed });
        self.done_at = Instant::now();
    }

    fn read_package(&mut self, now: Instant) {
        let Backend::Package(source) = &mut self.meter.backend else { return };
        match source.read(now) {
            Ok(reports) => reports.into_iter().for_each(|report| self.attributor.report(report)),
            Err(error) => self.attributor.fail(now, error.to_string()),
        }
    }

    /// Looks for the report that an ended span waits for, reading the processes only if that will help.
    fn catch_up(&mut self) {
        self.read_package(Instant::now());
        if self.attributor.is_behind() || matches!(self.meter.backend, Backend::Processes) {
            self.take_reading(false);
        }
    }

    /// Takes whichever reading is due, and returns the time until the next one.
    fn poll(&mut self) -> Duration {
        let tick = if self.meter.process_energy.is_some() { rusage::POLL } else { TICK };
        if self.done_at.elapsed() >= tick {
            self.take_reading(false);
        } else {
            self.read_package(Instant::now());
        }
        let next_tick = tick.saturating_sub(self.done_at.elapsed());
        match &self.meter.backend {
            Backend::Package(source) => source.poll_within().map_or(next_tick, |soon| soon.min(next_tick)),
            Backend::Processes | Backend::Model => next_tick,
        }
    }
}

/// Whether the machine slept between two readings, or this process was stopped for long.
fn was_interrupted(awake: Duration, elapsed: Duration) -> bool {
    elapsed > awake + SHORTEST_SUSPEND || awake > METER_TIMEOUT
}

/// The thread that takes readings in the background. Dropping the `Poller` ends the thread.
struct Poller {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Poller {
    fn spawn(state: Arc<Mutex<State>>) -> Self {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            loop {
                let pause = lock(&state).poll();
                if stopped.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
        });
        Self { stop, thread: Some(thread) }
    }
}

impl Drop for Poller {
    fn drop(&mut self) {
        // Ignore errors: these calls fail only if the thread has panicked, and the panic has then been
        // printed already.
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

#[cfg(test)]
mod tests {
    use std::io;
    use std::process::Command;

    use super::*;
    use crate::source::Source;
    use crate::units::{assert_joules, ms};
    use crate::{Calibration, Kind, Model, Options};

    fn modelled() -> Recorder {
        Recorder::start(Meter::open(Kind::Model, &Options::default()).unwrap())
    }

    /// A meter that says when it is read, and then fails.
    struct Failing(Sender<()>);

    impl Source for Failing {
        fn read(&mut self, _: Instant) -> io::Result<Vec<Report>> {
            self.0.send(()).unwrap();
            Err(io::Error::other("unplugged"))
        }

        fn reader_process(&self) -> Option<u32> {
            None
        }

        fn describe(&self) -> String {
            String::new()
        }
    }

    #[test]
    fn the_model_settles_a_span_at_once_from_its_own_times() {
        let recorder = modelled();
        let span = recorder.begin(None);
        Command::new("true").status().unwrap();
        recorder.end(span);

        let [(settled, usage)] = recorder.settled()[..] else { panic!("one span has ended") };
        assert_eq!((settled, usage.meter_joules), (span, usage.joules));
        assert_joules(
            usage.joules,
            Model::default().energy(usage.cpu, usage.wall.saturating_sub(usage.waiting)).0,
        );
        assert!(Some(recorder.spent()) >= usage.joules);
        let recording = recorder.finish();
        assert_eq!(
            (recording.spans, recording.calibration, recording.fault),
            (vec![], Calibration::default(), None)
        );
    }

    #[test]
    fn an_adopted_process_counts_from_then_on() {
        let folder = tempfile::tempdir().unwrap();
        // It is an orphan before the recorder looks. Each word in `go` makes it work, and then echo the word.
        let work = "i=0; while [ $i -lt 200000 ]; do i=$((i+1)); done";
        let script = format!(
            "mkfifo go done; (for round in 1 2; do read -r _ <go; {work}; echo >done; done; read -r _ <go) >/dev/null & echo $!"
        );
        let mut shell = Command::new("sh");
        let output =
            shell.args(["-c", &script]).current_dir(&folder).stderr(std::process::Stdio::null()).output();
        let id = String::from_utf8(output.unwrap().stdout).unwrap().trim().parse().unwrap();
        let go = || std::fs::write(folder.path().join("go"), "\n").unwrap();
        let make_work = || {
            go();
            std::fs::read(folder.path().join("done")).unwrap();
        };
        let cpu = |process_tree: &mut ProcessTree| {
            process_tree.read().iter().find(|it| it.id == id).map(|it| it.cpu)
        };
        make_work();

        let recorder = modelled();
        assert_eq!(cpu(&mut lock(&recorder.state).process_tree), None);
        recorder.adopt(id);
        let before = cpu(&mut lock(&recorder.state).process_tree).unwrap();
        make_work();
        let worked = cpu(&mut lock(&recorder.state).process_tree).unwrap().saturating_sub(before);
        assert!(!worked.is_zero() && recorder.finish().total.cpu >= worked);
        go();
    }

    #[test]
    fn even_the_shortest_span_has_a_figure() {
        let recorder = modelled();
        for _ in 0..50 {
            recorder.end(recorder.begin(None));
        }
        let figures =
            recorder.finish().spans.into_iter().filter(|(_, usage)| usage.joules > Some(Joules(0.0)));
        assert_eq!(figures.count(), 50);
    }

    #[test]
    fn a_disturbance_voids_the_open_spans_only() {
        let recorder = modelled();
        let stopped = recorder.begin(None);
        recorder.disturb();
        recorder.end(stopped);
        recorder.end(recorder.begin(None));
        let known: Vec<_> = recorder.settled().iter().map(|(_, usage)| usage.joules.is_some()).collect();
        assert_eq!(known, [false, true]);
    }

    #[test]
    fn the_meter_is_polled_between_marks_and_its_failure_is_reported() {
        let (sender, reads) = mpsc::channel();
        let recorder = Recorder::start(Meter::simulated(Failing(sender)));
        for _ in 0..3 {
            reads.recv_timeout(Duration::from_mins(1)).unwrap();
        }
        let recording = recorder.finish();
        assert_eq!((recording.total.joules, recording.fault.as_deref()), (None, Some("unplugged")));
    }

    #[test]
    fn a_suspend_shows_as_the_two_clocks_parting() {
        assert!(!was_interrupted(ms(250), ms(260)));
        assert!(was_interrupted(ms(250), ms(3000)));
        assert!(was_interrupted(ms(9000), ms(9000)));
    }
}
