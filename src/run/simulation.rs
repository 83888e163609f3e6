//! `greentest plan`: takes the real [`RunState`] through a run in which everything costs what it is
//! predicted to, so that the plan cannot differ from what `run` would decide.

use std::collections::HashSet;

use meters::{Joules, Kind};

use super::context::Spent;
use super::sources::Sources;
use super::state::RunState;
use crate::adapters::{DryRun, Start, Step, ToolResult};
use crate::domain::cost::Cost;
use crate::domain::history::Subject;
use crate::domain::notice::Notice;
use crate::domain::summary::{Action, Summary};
use crate::plan::predict::{CostEstimator, Price};
use crate::select::Selector;

pub fn simulate(
    mut state: RunState,
    mut sources: Sources,
    selector: &Selector,
    dry_run: DryRun,
    result: ToolResult,
    meter: Kind,
    mut notices: Vec<Notice>,
) -> (Summary, Vec<Notice>) {
    state.set_build(dry_run.build);
    state.add_projects(&dry_run.projects, false, &mut |unit, path| sources.read(unit, path));
    let mut fixed_cost = state.forecast().overhead(&Subject::Startup).unwrap_or_default();
    let mut price = Price::default();
    for (module, input_state) in dry_run.modules {
        let id = module.id.clone();
        let (selections, _) = selector.select(&module, &input_state);
        state.module_ready(module, selections, &mut |unit, path| sources.read(unit, path));
        state.estimate_new_units(&mut sources);
        let costs = state.forecast().module(&id);
        fixed_cost += costs.build;
        let spent = |price: Price| Spent { total: fixed_cost + price.total(), tests: price.tests.joules };
        while let Step::Round(round) = state.next_step(&id, spent(price)) {
            let mut estimator = CostEstimator::default();
            estimator.process_starts(&id);
            let is_shared = !state.history().modules[&id].process_per_unit;
            let [launch, close] =
                [costs.launch, costs.close].map(|cost| if is_shared { cost } else { Cost::default() });
            price.overhead += launch;
            for unit in &round.units {
                if !state.history().units[unit].has_no_tests && state.may_start(unit, spent(price)) {
                    state.unit_starts(unit, Start::default());
                    price += estimator.charge(state.forecast(), [unit]);
                    state.unit_billed(unit);
                }
            }
            price.overhead += close;
            state.round_ends(&id, true);
            state.finalize_simulated_rounds();
        }
    }
    let summarizer = state.summarizer();
    let mut summary = summarizer.summarize(Action::Plan, meter, result, &HashSet::new());
    summarizer.add_profiles(&mut summary, Some(price));
    summarizer.compare_with_last_full_run(&mut summary);
    summarizer.compare_with_plain_command(&mut summary, state.id(), Joules::default(), false);
    for notice in dry_run.notices.into_iter().chain(state.take_notices()) {
        if !notices.contains(&notice) {
            notices.push(notice);
        }
    }
    summary.record(&notices);
    (summary, notices)
}
