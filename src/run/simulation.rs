//! `greentest plan`: takes the real [`RunState`] through a run in which everything costs what it is
//! predicted to, so that the plan cannot differ from what `run` would decide.

use std::collections::HashSet;

use meters::Kind;

use super::budget_tracker::Spent;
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
    mut machine: RunState,
    mut sources: Sources,
    selector: &Selector,
    dry_run: DryRun,
    result: ToolResult,
    meter: Kind,
    mut notices: Vec<Notice>,
) -> (Summary, Vec<Notice>) {
    machine.build = dry_run.build;
    machine.expect(&dry_run.projects, true, &mut |unit, path| sources.read(unit, path));
    let mut fixed = machine.forecast.overhead(&Subject::Startup).unwrap_or_default();
    let mut price = Price::default();
    for (module, input_state) in dry_run.modules {
        let id = module.id.clone();
        let (selections, _) = selector.select(&module, input_state);
        machine.module_ready(module, selections, &mut |unit, path| sources.read(unit, path));
        machine.estimate(&mut sources);
        let costs = machine.forecast.module(&id);
        fixed += costs.build;
        let spent = |price: Price| Spent { total: fixed + price.total(), tests: price.tests.joules };
        while let Step::Round(round) = machine.next_step(&id, spent(price)) {
            let mut tab = CostEstimator::default();
            tab.open(&id);
            let is_shared = !machine.history().modules[&id].process_per_unit;
            let [launch, close] =
                [costs.launch, costs.close].map(|cost| if is_shared { cost } else { Cost::default() });
            price.overhead += launch;
            for unit in &round.units {
                if !machine.history().units[unit].has_no_tests && machine.may_start(unit, spent(price)) {
                    machine.unit_starts(unit, Start::default());
                    price += tab.charge(&machine.forecast, [unit]);
                    machine.billed(unit);
                }
            }
            price.overhead += close;
            machine.round_ends(&id, true);
            // No test ran, so no result needs a second opinion.
            for run in &mut machine.modules {
                run.settled = run.rounds.len();
            }
        }
    }
    let mut summary = machine.sum_up(Action::Plan, meter, result, &HashSet::new());
    machine.add_profiles(&mut summary, Some(price));
    machine.add_saving(&mut summary);
    for notice in dry_run.notices.into_iter().chain(machine.notices) {
        if !notices.contains(&notice) {
            notices.push(notice);
        }
    }
    summary.record(&notices);
    (summary, notices)
}
