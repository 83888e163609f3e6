//! Attribution on exact numbers, with 10 W of idle power and 20 W for each busy CPU.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::Watts;
use crate::units::{assert_joules, ms};

/// An `Attributor` whose clock is counted in milliseconds from its start.
struct Bench {
    attributor: Attributor,
    start: Instant,
    reported: Instant,
}

impl Bench {
    fn new() -> Self {
        Self::with(MeterScope::Package, Model::fitted(Watts(10.0), Watts(20.0)))
    }

    fn with(scope: MeterScope, model: Model) -> Self {
        let start = Instant::now();
        Self { attributor: Attributor::new(start, scope, model), start, reported: start }
    }

    fn interval(&self, wall: u64, work: &[(&[u32], u64)]) -> Interval {
        let work = work
            .iter()
            .map(|&(ancestry, cpu)| CpuUse { ancestry: ancestry.to_vec(), cpu: ms(cpu) })
            .collect();
        Interval {
            until: self.attributor.now + ms(wall),
            work,
            other_cpu: Duration::ZERO,
            waiting: Duration::ZERO,
            process_energy: None,
            disturbed: false,
        }
    }

    fn run(&mut self, wall: u64, cpu: u64) {
        self.run_beside(wall, cpu, 0);
    }

    fn run_beside(&mut self, wall: u64, cpu: u64, other_cpu: u64) {
        self.attributor.record(&Interval { other_cpu: ms(other_cpu), ..self.interval(wall, &[(&[1], cpu)]) });
    }

    fn span(&mut self, wall: u64, cpu: u64) {
        let span = self.attributor.begin(None);
        self.run(wall, cpu);
        self.attributor.end(span);
    }

    /// Reports the energy up to now, from a meter that resolves anything.
    fn report(&mut self, joules: f64) {
        self.publish(self.attributor.now, joules, Duration::ZERO);
    }

    fn publish(&mut self, until: Instant, joules: f64, period: Duration) {
        self.attributor.report(Report { from: self.reported, until, energy: Joules(joules), period });
        self.reported = until;
    }

    fn settled<const N: usize>(&mut self) -> [Usage; N] {
        self.attributor.settled().into_iter().map(|(_, usage)| usage).collect::<Vec<_>>().try_into().unwrap()
    }
}

#[test]
fn the_systems_own_figure_beats_cpu_time_and_waiting_costs_us_no_idle_power() {
    let mut bench = Bench::new();
    let span = bench.attributor.begin(None);
    // We use a fast core for half a second, at 15 J. Others use two efficient cores throughout, at 4 J.
    let (other_cpu, waiting, process_energy) = (ms(2000), ms(400), Some(Joules(15.0)));
    bench.attributor.record(&Interval {
        other_cpu,
        waiting,
        process_energy,
        ..bench.interval(1000, &[(&[1], 500)])
    });
    bench.attributor.end(span);
    bench.report(10.0 + 15.0 + 4.0);
    let [usage] = bench.settled();
    assert_joules(usage.joules, 6.0 + 15.0);
    assert_joules(usage.meter_joules, 29.0);
    assert_joules(usage.process_joules, 15.0);
}

#[test]
fn a_span_gets_every_report_in_its_window_and_is_handed_out_once() {
    let mut bench = Bench::new();
    let span = bench.attributor.begin(None);
    for joules in [0.1, 30.0, 45.0] {
        bench.run(1000, 500);
        bench.report(joules);
    }
    bench.attributor.end(span);
    bench.attributor.end(span);

    let [usage] = bench.settled();
    assert_joules(usage.joules, 75.1);
    assert_eq!(usage.joules, usage.meter_joules);
    assert_eq!((usage.wall, usage.cpu, usage.apportioned), (ms(3000), ms(1500), false));
    assert_eq!(bench.settled(), []);
}

#[test]
fn concurrent_spans_split_the_meter_instead_of_each_being_charged_all_of_it() {
    let mut bench = Bench::new();
    let spans = [bench.attributor.begin(Some(2)), bench.attributor.begin(Some(3))];
    bench
        .attributor
        .record(&bench.interval(1000, &[(&[2, 1], 200), (&[4, 2, 1], 100), (&[3, 1], 900), (&[1], 400)]));
    bench.report(40.0);
    for span in spans {
        bench.attributor.end(span);
    }

    let [light, heavy] = bench.settled();
    assert_joules(light.joules, 10.0);
    assert_joules(heavy.joules, 30.0);
    assert_eq!((light.cpu, heavy.cpu, light.wall), (ms(400), ms(1200), ms(1000)));
    assert!(light.apportioned && heavy.apportioned);
}

#[test]
fn work_counts_for_the_nearest_named_ancestor_and_otherwise_equally() {
    let work = |ancestry: &[u32], cpu| CpuUse { ancestry: ancestry.to_vec(), cpu: ms(cpu) };
    let nested = [work(&[4, 3, 2, 1], 750), work(&[2, 1], 250)];
    assert_eq!(split::shares(&[Some(2), Some(3)], &nested), [0.25, 0.75]);
    assert_eq!(split::shares(&[Some(3), Some(3), Some(2)], &nested), [0.375, 0.375, 0.25]);
    assert_eq!(split::shares(&[None, Some(3)], &nested), [0.25, 0.75]);
    assert_eq!(split::shares(&[Some(8), Some(9)], &nested), [0.5, 0.5]);
}

#[test]
fn other_programs_pay_their_share_of_the_energy_above_idle() {
    let mut bench = Bench::new();
    let span = bench.attributor.begin(None);
    bench.run_beside(1000, 1000, 3000);
    bench.report(90.0);
    bench.attributor.end(span);

    let [usage] = bench.settled();
    assert_joules(usage.meter_joules, 90.0);
    assert_joules(usage.joules, 30.0);
    assert_eq!(usage.other_cpu, ms(3000));
}

#[test]
fn idle_power_is_learned_from_the_recording_when_nothing_is_calibrated() {
    let mut bench = Bench::with(MeterScope::Package, Model::default());
    for (cpu, joules) in [(0, 10.0), (1000, 30.0), (2000, 50.0)] {
        bench.run(1000, cpu);
        bench.report(joules);
    }
    bench.run_beside(1000, 1000, 3000);
    bench.report(90.0);

    let recording = bench.attributor.finish();
    assert_joules(recording.total.joules, 120.0);
    assert_joules(recording.calibration.model().energy(ms(1000), ms(2000)), 40.0);
}

#[test]
fn a_meter_of_our_own_processes_deducts_and_calibrates_nothing() {
    let mut bench = Bench::with(MeterScope::OurProcesses, Model::default());
    bench.run_beside(1000, 1000, 3000);
    bench.report(9.0);

    let recording = bench.attributor.finish();
    assert_joules(recording.total.joules, 9.0);
    assert_joules(recording.total.meter_joules, 9.0);
    assert_eq!(recording.calibration, Calibration::default());
}

#[test]
fn spans_shorter_than_the_meters_period_wait_for_it_and_are_apportioned() {
    let mut bench = Bench::new();
    bench.span(500, 0);
    bench.span(500, 1500);
    assert_eq!(bench.settled(), []);

    bench.publish(bench.start + ms(2000), 60.0, ms(2000));
    assert!(bench.attributor.is_behind());
    bench.run(2000, 1000);
    let [asleep, busy] = bench.settled();
    assert_joules(asleep.joules, 5.0);
    assert_joules(busy.joules, 35.0);
    assert!(asleep.apportioned && busy.apportioned);
}

#[test]
fn energy_from_before_the_start_or_after_the_stop_is_left_out() {
    let mut bench = Bench::new();
    bench.reported -= ms(100);
    bench.run(100, 100);
    bench.attributor.stop();
    bench.run(100, 100);
    bench.report(9.0);

    let total = bench.attributor.finish().total;
    assert_joules(total.joules, 3.0);
    assert_eq!(total.wall, ms(100));
}

#[test]
fn a_window_with_a_suspend_is_discarded_and_the_next_is_sound() {
    let mut bench = Bench::new();
    let span = bench.attributor.begin(None);
    bench.attributor.record(&Interval { disturbed: true, ..bench.interval(1000, &[(&[1], 100)]) });
    bench.report(200_000.0);
    bench.attributor.end(span);
    bench.span(100, 100);
    bench.report(3.0);

    let [slept, next] = bench.settled();
    assert_eq!((slept.joules, slept.meter_joules, slept.disturbed), (None, None, true));
    assert_joules(next.joules, 3.0);
    assert_joules(bench.attributor.spent(), 5.0);
    let recording = bench.attributor.finish();
    assert_eq!((recording.total.joules, recording.fault), (None, None));
    assert_eq!(recording.calibration, Calibration::default());
}

#[test]
fn a_meter_that_stands_still_under_load_gives_no_figure_and_a_fault() {
    let mut bench = Bench::new();
    for _ in 0..6 {
        bench.span(1000, 1000);
    }
    assert!(bench.settled::<6>().iter().all(|usage| usage.joules.is_none() && usage.disturbed));
    assert_joules(bench.attributor.spent(), 180.0);

    bench.span(10, 10);
    bench.report(500.0);
    let [thawed] = bench.settled();
    assert_eq!(thawed.joules, None);
    assert!(bench.attributor.finish().fault.unwrap().contains("stood still"));
}

#[test]
fn a_failed_read_loses_only_the_time_that_it_leaves_unreported() {
    let mut bench = Bench::new();
    bench.span(100, 100);
    bench.report(3.0);
    bench.span(100, 100);
    bench.attributor.fail(bench.attributor.now, "the zone is gone".to_owned());
    bench.reported = bench.attributor.now;
    bench.span(100, 100);
    bench.report(4.0);

    assert_eq!(bench.settled().map(|usage| usage.joules), [Some(Joules(3.0)), None, Some(Joules(4.0))]);
    assert_eq!(bench.attributor.finish().fault.as_deref(), Some("the zone is gone"));
}

#[test]
fn what_is_not_yet_reported_is_estimated_for_the_budget_but_never_for_a_span() {
    let mut bench = Bench::with(MeterScope::Package, Model::default());
    bench.run(1000, 1000);
    bench.report(50.0);
    bench.span(500, 500);

    assert_joules(bench.attributor.spent(), 75.0);
    assert_eq!(bench.attributor.finish().spans[0].1.joules, None);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Each step may begin or end a span, runs for a while, and may have a report end part-way through.
    #[test]
    fn parts_add_up_to_the_meter(
        steps in prop::collection::vec(
            (0..4_u32, 1..100_u64, 0..300_u64, 0..300_u64, prop::option::of((0.0..1.0, 0.1..50.0))),
            1..40,
        ),
    ) {
        let mut bench = Bench::new();
        let mut open: [Option<Span>; 4] = [None; 4];
        let mut metered = 1.0;
        for (process, wall, cpu, other_cpu, report) in steps {
            match open[process as usize].take() {
                Some(span) => bench.attributor.end(span),
                None => open[process as usize] = Some(bench.attributor.begin(Some(process))),
            }
            // A span stands in for the remainder whenever no other is open.
            let remainder = open.iter().all(Option::is_none).then(|| bench.attributor.begin(None));
            if let Some((at, joules)) = report {
                bench.publish(bench.attributor.now + ms(wall).mul_f64(0.1 + 0.8 * at), joules, ms(wall));
                metered += joules;
            }
            let work = [(&[process, 9][..], cpu), (&[1, 9], 5)];
            bench.attributor.record(&Interval { other_cpu: ms(other_cpu), ..bench.interval(wall, &work) });
            if let Some(span) = remainder {
                bench.attributor.end(span);
            }
        }
        bench.report(1.0);

        let Recording { spans, total, .. } = bench.attributor.finish();
        let parts = spans.into_iter().map(|(_, usage)| usage).reduce(Usage::and).unwrap();
        assert_joules(total.meter_joules, metered);
        assert_joules(parts.meter_joules, metered);
        assert_joules(parts.joules, total.joules.unwrap().0);
        prop_assert!(total.joules <= total.meter_joules);
        prop_assert!(parts.cpu.abs_diff(total.cpu) < Duration::from_micros(1));
    }
}
