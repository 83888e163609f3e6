//! Tests the decisions of [`RunState`] against a fake project, in which every cost is known exactly.

use std::collections::HashSet;
use std::time::Duration;

use meters::{Joules, Kind};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::context::Spent;
use super::sources::Source;
use super::*;
use crate::adapters::{Case, Control, FixtureStep, Module, Round, Start, Status, Step, ToolResult, Unit};
use crate::domain::cost::Cost;
use crate::domain::exit::Exit;
use crate::domain::history::{History, RunId, Sample, Subject};
use crate::domain::input::InputKind;
use crate::domain::summary::{Action, Summary};
use crate::domain::unit::{Fingerprint, ModuleId, Outcome, UnitId};
use crate::flaky::Predictor;
use crate::plan::order::Strategy;
use crate::plan::predict::Forecast;
use crate::select::{Change, Selection, Selections};

const BUILD: f64 = 10.0;
const LAUNCH: f64 = 2.0;
const CONTEXT: f64 = 20.0;

/// Modules of units named `module.index`, with their joules.
#[derive(Default)]
struct FakeProject {
    modules: Vec<Vec<f64>>,
    control: Control,
    /// Units that use one costly context.
    context_users: Vec<&'static str>,
    /// The first passes only after the second.
    needs: Option<(&'static str, &'static str)>,
    /// The first fails only after the second.
    broken_by: Option<(&'static str, &'static str)>,
    /// The first of `broken_by` is seen to use the second's state.
    shows_shared_state: bool,
    /// A unit whose cost doubles in every other round.
    noisy: Option<&'static str>,
    selections: Vec<(&'static str, Selection)>,
    sources: &'static [(&'static str, &'static str)],
    history: History,
    runs: i64,
    spent: Spent,
    samples: u32,
    rounds: usize,
}

fn policy(budget: Option<Budget>) -> Policy {
    let order = Order { strategy: Strategy::Auto, seed: 0, kappa: 30, rho: 1 };
    Policy {
        suite_part: crate::domain::shard::SuitePart::Whole,
        only_failed: false,
        unaffected: Unaffected::Run,
        order,
        budget,
        bail: false,
        require_complete: false,
        isolate: false,
        packages: false,
        reruns: Reruns { policy: RerunPolicy::Predicted, limit: 2, flaky_fails: false },
        hunt: None,
        request_key: crate::domain::unit::Fingerprint::default(),
        measurement: None,
    }
}

fn within(joules: f64) -> Policy {
    policy(Some(Budget::Energy(Joules(joules))))
}

fn ids(summary: &Summary, outcome: Outcome) -> Vec<&str> {
    summary.with(outcome).map(|unit| unit.id.as_str()).collect()
}

impl FakeProject {
    fn new(modules: &[&[f64]]) -> Self {
        Self { modules: modules.iter().map(|units| units.to_vec()).collect(), ..Self::default() }
    }

    fn pay(&mut self, state: &mut RunState, subject: Subject, joules: f64) {
        let cost = Cost { joules: Joules(joules), time: Duration::from_secs_f64(joules / 10.0) };
        self.spent.total += cost;
        if matches!(subject, Subject::Unit(_) | Subject::Fixture(_)) {
            self.spent.tests += cost.joules;
        }
        self.samples += 1;
        let source = Fingerprint(matches!(subject, Subject::Unit(_)).into());
        state.add_sample(
            subject,
            Sample { id: (RunId(self.runs), self.samples), cost, source, ..Sample::default() },
        );
    }

    fn run(&mut self, policy: Policy) -> Summary {
        (self.runs, self.spent, self.rounds) = (self.runs + 1, Spent::default(), 0);
        let mut state = RunState::new(
            policy,
            Forecast::new(std::mem::take(&mut self.history), false),
            Predictor::of(self.sources),
            RunId(self.runs),
        );
        let mut read = |_: &UnitId, _: Option<&std::path::Path>| Source {
            fingerprint: Fingerprint(1),
            ..Source::default()
        };
        let names: Vec<String> = (0..self.modules.len()).map(|module| module.to_string()).collect();
        state.add_projects(&names, false, &mut read);
        self.pay(&mut state, Subject::Startup, 0.0);
        let mut exit = Exit::SUCCESS;
        for (name, costs) in names.iter().zip(self.modules.clone()) {
            let id = ModuleId::new(name);
            let unit = |index| Unit {
                id: UnitId::new(format!("{name}.{index}")),
                source: None,
                may_hold_tests: true,
            };
            let units = (0..costs.len()).map(unit).collect();
            let control = self.control.clone();
            state.module_ready(
                Module {
                    id: id.clone(),
                    project: name.clone(),
                    units,
                    control,
                    is_named_or_debugged: false,
                    reruns: false,
                    has_coverage: false,
                },
                Selections {
                    units: self.selections.iter().map(|(unit, it)| (UnitId::new(unit), it.clone())).collect(),
                    ..Selections::default()
                },
                &mut read,
            );
            self.pay(&mut state, Subject::Build(id.clone()), BUILD);
            let mut passed = Vec::new();
            let verdict = loop {
                match state.next_step(&id, self.spent) {
                    Step::Round(round) => passed.push(self.round(&mut state, &id, &round, &costs)),
                    Step::Done { verdict } => break verdict,
                }
            };
            exit = if verdict.is_some_and(|round| !passed[round]) { Exit::FAILURE } else { exit };
        }
        let summary = state.summarizer().summarize(
            Action::Run,
            Kind::Model,
            ToolResult { exit, failure_output: String::new(), log: None, skipped_checks: Vec::new() },
            &HashSet::new(),
        );
        self.history = state.history().clone();
        summary
    }

    fn round(&mut self, state: &mut RunState, module: &ModuleId, round: &Round, costs: &[f64]) -> bool {
        self.rounds += 1;
        self.pay(state, Subject::Launch(module.clone()), LAUNCH);
        let (mut ran, mut passed) = (Vec::new(), true);
        for unit in &round.units {
            if self.control.cannot_stop.is_none() && !state.may_start(unit, self.spent) {
                continue;
            }
            state.unit_starts(unit, Start::default());
            if self.context_users.contains(&unit.as_str())
                && let Some((context, _)) = state.record_fixture(unit, 0, FixtureStep::Loading)
            {
                self.pay(state, Subject::Fixture(context), CONTEXT);
            }
            let fails =
                self.needs.is_some_and(|(victim, need)| victim == unit.as_str() && !ran.contains(&need))
                    || self
                        .broken_by
                        .is_some_and(|(victim, cause)| victim == unit.as_str() && ran.contains(&cause));
            state.record_case(unit, &Case::new("it", if fails { Status::Failed } else { Status::Passed }));
            if let Some((_, cause)) = self.broken_by.filter(|_| fails && self.shows_shared_state) {
                state.record_shared_state(unit, vec![UnitId::new(cause)]);
            }
            let noise =
                if self.noisy == Some(unit.as_str()) && self.rounds.is_multiple_of(2) { 2.0 } else { 1.0 };
            let index: usize = unit.as_str().split_once('.').unwrap().1.parse().unwrap();
            self.pay(state, Subject::Unit(unit.clone()), costs[index] * noise);
            state.unit_billed(unit);
            ran.push(unit.as_str());
            passed &= !fails;
        }
        state.round_ends(module, passed);
        passed
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_budget_is_kept_and_used_up_and_repeated_runs_cover_the_suite(
        modules in prop::collection::vec(prop::collection::vec(1..40_u8, 1..8), 1..4),
        extra in 0..150_u8,
        has_gate: bool,
    ) {
        let modules: Vec<Vec<f64>> = modules.iter().map(|units| units.iter().copied().map(f64::from).collect()).collect();
        let budget = BUILD * modules.len() as f64 + f64::from(extra) + 0.5;
        let control = Control { cannot_stop: (!has_gate).then_some("it is a test"), ..Control::default() };
        let mut project = FakeProject { modules, control, ..FakeProject::default() };
        let mut never_run: HashSet<UnitId> = project.run(policy(None)).tests.into_iter().map(|unit| unit.id).collect();
        for _ in 0..never_run.len() {
            let summary = project.run(within(budget));
            let rest = budget - project.spent.total.joules.0;
            prop_assert!(rest >= 0.0);
            for unit in &summary.tests {
                let Some(deferral) = unit.deferral else {
                    never_run.remove(&unit.id);
                    continue;
                };
                let alone = unit.profile_joules.unwrap().0 + LAUNCH;
                prop_assert!(alone > rest, "{} would have fitted in {rest}", unit.id);
                prop_assert_eq!(deferral.needs.is_some(), alone > f64::from(extra) + 0.5);
                never_run.retain(|id| *id != unit.id || deferral.needs.is_none());
            }
        }
        prop_assert!(never_run.is_empty(), "{never_run:?}");
    }
}

#[test]
fn an_early_module_leaves_the_budget_to_cheaper_units_in_a_later_one() {
    let mut project = FakeProject::new(&[&[9.0], &[3.0, 4.0]]);
    project.run(policy(None));
    let cheapest = Order { strategy: Strategy::Cheapest, ..policy(None).order };
    let summary = project.run(Policy { order: cheapest, ..within(2.0 * BUILD + LAUNCH + 10.0) });
    assert_eq!(
        [ids(&summary, Outcome::Passed), ids(&summary, Outcome::Deferred)],
        [vec!["1.0", "1.1"], vec!["0.0"]]
    );
}

#[test]
fn with_no_profile_units_start_while_budget_remains_even_where_there_is_no_gate() {
    for cannot_stop in [None, Some("it is a test")] {
        let mut project = FakeProject {
            control: Control { cannot_stop, ..Control::default() },
            ..FakeProject::new(&[&[10.0; 10]])
        };
        let summary = project.run(within(BUILD + 2.0 * LAUNCH + 35.0));
        assert_eq!(ids(&summary, Outcome::Passed), ["0.0", "0.1", "0.2", "0.3"]);
    }
}

#[test]
fn a_share_ignores_the_overhead_and_a_time_does_not() {
    let mut project = FakeProject::new(&[&[10.0; 10]]);
    project.run(policy(None));
    assert_eq!(ids(&project.run(policy(Some(Budget::Share(0.31)))), Outcome::Passed).len(), 3);
    assert_eq!(
        ids(&project.run(policy(Some(Budget::Time(Duration::from_secs(7))))), Outcome::Passed).len(),
        5
    );
}

#[test]
fn what_turns_out_cheaper_than_predicted_makes_room_for_more() {
    let mut project = FakeProject::new(&[&[10.0; 6]]);
    project.run(policy(None));
    project.modules[0] = vec![5.0; 6];
    assert_eq!(ids(&project.run(within(BUILD + LAUNCH + 31.0)), Outcome::Passed).len(), 5);
}

#[test]
fn a_shared_fixture_counts_once_whoever_comes_first() {
    let mut project =
        FakeProject { context_users: vec!["0.0", "0.2", "0.3"], ..FakeProject::new(&[&[1.0; 4]]) };
    project.run(policy(None));
    assert_eq!(ids(&project.run(within(BUILD + LAUNCH + CONTEXT + 4.5)), Outcome::Passed).len(), 4);
    assert_eq!(ids(&project.run(within(BUILD + LAUNCH + CONTEXT)), Outcome::Passed), ["0.1"]);
}

#[test]
fn a_failure_stands_if_the_budget_cannot_pay_for_the_check_and_a_dependent_unit_waits_for_its_needs() {
    let mut project = FakeProject { needs: Some(("0.1", "0.0")), ..FakeProject::new(&[&[50.0, 1.0, 1.0]]) };
    project.run(policy(None));
    let tight = within(BUILD + LAUNCH + 10.0);
    let summary = project.run(tight.clone());
    assert_eq!((summary.exit, &summary.unchecked), (Exit::FAILURE, &vec![UnitId::new("0.1")]));

    let original = Order { strategy: Strategy::Original, ..policy(None).order };
    assert_eq!(project.run(Policy { order: original, ..policy(None) }).exit, Exit::SUCCESS);
    let summary = project.run(tight);
    assert_eq!((summary.exit, ids(&summary, Outcome::Passed)), (Exit::SUCCESS, vec!["0.2"]));
}

#[test]
fn a_failure_known_from_the_tools_own_order_is_not_checked_again() {
    let mut project = FakeProject { needs: Some(("0.1", "nothing")), ..FakeProject::new(&[&[50.0, 1.0]]) };
    project.run(policy(None));
    let cheapest = Order { strategy: Strategy::Cheapest, ..policy(None).order };
    assert_eq!(
        (project.run(Policy { order: cheapest, ..policy(None) }).exit, project.rounds),
        (Exit::FAILURE, 1)
    );
}

#[test]
fn measuring_stops_once_the_units_that_matter_are_known_or_cannot_be() {
    for (noisy, rounds, expected) in [("0.1", None, 3), ("0.0", None, 4), ("0.1", Some(50), 50)] {
        let mut project = FakeProject { noisy: Some(noisy), ..FakeProject::new(&[&[100.0, 1.0]]) };
        project.run(Policy {
            measurement: Some(Measurement { rounds, resumed_runs: Vec::new() }),
            ..policy(None)
        });
        assert_eq!(project.rounds, expected);
    }
}

fn edited() -> Selection {
    Selection::Changed(Change::new(InputKind::Method.of("Cart.total()I"), Fingerprint(1)))
}

#[test]
fn a_budget_goes_to_the_affected_units_before_cheaper_ones() {
    let mut project = FakeProject::new(&[&[1.0, 1.0, 8.0]]);
    project.run(policy(None));
    project.selections =
        vec![("0.0", Selection::Unaffected), ("0.1", Selection::Unaffected), ("0.2", edited())];
    let order = Order { strategy: Strategy::Cheapest, ..policy(None).order };
    let budget = Policy { order, ..within(BUILD + LAUNCH + 9.5) };
    let summary = project.run(Policy { unaffected: Unaffected::RunLast, ..budget.clone() });
    assert_eq!(ids(&summary, Outcome::Passed), ["0.2", "0.0"]);
    let summary = project.run(Policy { unaffected: Unaffected::LeftOut, ..budget });
    assert_eq!(
        [ids(&summary, Outcome::Passed), ids(&summary, Outcome::Unaffected)],
        [vec!["0.2"], vec!["0.0", "0.1"]]
    );
}

#[test]
fn a_failure_that_no_edit_explains_is_checked_with_the_units_that_were_left_out() {
    let mut project = FakeProject { needs: Some(("0.1", "0.0")), ..FakeProject::new(&[&[1.0, 1.0, 1.0]]) };
    let always = Selection::AlwaysRun;
    project.selections =
        vec![("0.0", Selection::Unaffected), ("0.1", always), ("0.2", Selection::Unaffected)];
    assert_eq!(ids(&project.run(selecting()), Outcome::Passed), ["0.1", "0.0", "0.2"]);
    let next = project.run(selecting());
    assert_eq!(
        [ids(&next, Outcome::Passed), ids(&next, Outcome::Unaffected)],
        [vec!["0.0", "0.1"], vec!["0.2"]]
    );
}

fn selecting() -> Policy {
    Policy { unaffected: Unaffected::LeftOut, ..policy(None) }
}

#[test]
fn an_added_unit_that_fails_gets_no_order_check_unless_the_set_up_has_changed_too() {
    let new_set_up = Selection::Changed(Change::new(InputKind::Setting.of("a profile"), Fingerprint(1)));
    for (other, expected) in [(Selection::Unaffected, (Exit::FAILURE, 1)), (new_set_up, (Exit::SUCCESS, 2))] {
        let mut project = FakeProject { needs: Some(("0.1", "0.0")), ..FakeProject::new(&[&[1.0]]) };
        project.run(selecting());
        project.modules[0].push(1.0);
        project.selections = vec![("0.0", other), ("0.1", Selection::NoPass)];
        assert_eq!((project.run(selecting()).exit, project.rounds), expected);
        if expected.0 == Exit::FAILURE {
            assert_eq!((project.run(selecting()).exit, project.rounds), expected, "the same again");
        }
    }
}

#[test]
fn an_edit_does_not_explain_the_failure_of_a_unit_that_used_anothers_state_in_our_order() {
    let mut project = FakeProject {
        broken_by: Some(("0.0", "0.1")),
        shows_shared_state: true,
        ..FakeProject::new(&[&[2.0, 1.0, 1.0]])
    };
    project.run(selecting());
    let edit = Selection::Changed(Change::new(InputKind::Method.of("Cart.total()I"), Fingerprint(1)));
    project.selections = vec![("0.0", edit.clone()), ("0.1", edit), ("0.2", Selection::Unaffected)];
    let order = Order { strategy: Strategy::Cheapest, ..policy(None).order };
    let summary = project.run(Policy { order, ..selecting() });
    assert_eq!((summary.exit, project.rounds), (Exit::SUCCESS, 2));
    assert_eq!(ids(&summary, Outcome::Unaffected), ["0.2"]);
}

#[test]
fn a_pass_after_a_failure_is_checked_unless_an_edit_may_have_fixed_it() {
    for (may_fix_failure, expected) in [(true, (Exit::SUCCESS, 1)), (false, (Exit::FAILURE, 2))] {
        let mut project = FakeProject { broken_by: Some(("0.1", "0.0")), ..FakeProject::new(&[&[1.0, 1.0]]) };
        assert_eq!(project.run(selecting()).exit, Exit::FAILURE);
        let edit = Change::new(InputKind::Method.of("Cart.total()I"), Fingerprint::default());
        project.selections = vec![
            ("0.0", Selection::Unaffected),
            ("0.1", Selection::Changed(Change { may_fix_failure, ..edit })),
        ];
        assert_eq!((project.run(selecting()).exit, project.rounds), expected);
    }
}

#[test]
fn a_failure_after_a_change_of_set_up_is_tried_alone_if_the_unit_has_passed_independently() {
    // The order is 0.2, 0.1, 0.0. The last column counts the attempts at 0.0, which only the module's check repeats.
    for (needs, broken_by, passed_independently, expected) in [
        (Some(("0.1", "nothing")), None, true, (Exit::FAILURE, 2, 1)),
        (Some(("0.2", "nothing")), None, true, (Exit::FAILURE, 1, 1)),
        (None, Some(("0.1", "0.2")), true, (Exit::SUCCESS, 3, 2)),
        (Some(("0.1", "0.0")), None, false, (Exit::SUCCESS, 2, 2)),
    ] {
        let mut project = FakeProject::new(&[&[3.0, 2.0, 1.0]]);
        project.run(policy(None));
        let change =
            Change { passed_independently, ..Change::new(InputKind::Setting.of("the JDK"), Fingerprint(1)) };
        project.selections =
            ["0.0", "0.1", "0.2"].map(|unit| (unit, Selection::Changed(change.clone()))).into();
        (project.needs, project.broken_by) = (needs, broken_by);
        let order = Order { strategy: Strategy::Cheapest, ..policy(None).order };
        let summary = project.run(Policy { order, ..selecting() });
        let other = summary.tests.iter().find(|unit| unit.id.as_str() == "0.0").unwrap();
        assert_eq!((summary.exit, project.rounds, other.attempts), expected, "{needs:?} {broken_by:?}");
    }
}
