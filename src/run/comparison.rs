//! Works out how a finished run compares with the plain command, and so what it has saved.

use std::collections::HashSet;

use meters::Joules;

use super::module_run::ModuleRun;
use super::summary::Summarizer;
use crate::domain::history::RunId;
use crate::domain::saving::{Basis, ComparedRun, Comparison};
use crate::domain::shard::{Shard, SuitePart};
use crate::domain::summary::{Action, Saving, Summary, UnitSummary, Verdict};
use crate::domain::unit::{Fingerprint, ModuleId, Outcome, UnitId};

impl Summarizer<'_> {
    /// If every unit ran once, marks the summary as a full run. If unaffected units were left out, adds the
    /// difference from the last full run of the same modules, which only the JSON shows.
    pub fn compare_with_last_full_run(&self, summary: &mut Summary) {
        let mut modules: Vec<&str> = self.modules.reached_ids().map(ModuleId::as_str).collect();
        modules.sort_unstable();
        let shard = self.policy.suite_part.shard().map(Shard::key);
        let full_run_key = Fingerprint::of_all(modules.into_iter().chain(shard.as_deref()));
        // A run that missed units is neither a full run nor comparable with one.
        let is_partial = summary.verdict == Verdict::BuildFailed
            || summary.tests.iter().any(UnitSummary::is_missed)
            || self.is_narrowed_by_user();
        if has_left_out_nothing(summary) {
            let is_full = summary.command == Action::Measure || has_run_each_once(summary);
            summary.full_run_key = (is_full && !is_partial).then_some(full_run_key);
        } else if let (Some(&full), Some(total), false) =
            (self.forecast.history.full_runs.get(&full_run_key), summary.joules.total, is_partial)
        {
            summary.saving = Some(Saving { joules: full - total, full_run_joules: full });
        }
    }

    fn is_narrowed_by_user(&self) -> bool {
        matches!(self.policy.suite_part, SuitePart::Only(_))
            || self.modules.reached().iter().any(|run| run.module().is_named_or_debugged)
    }

    /// Sets the summary's `comparison` and `net_saving`. `compiling` is as in [`Comparison`], and `is_quiet` says that
    /// other programs hardly used the machine.
    pub fn compare_with_plain_command(
        &self,
        summary: &mut Summary,
        id: RunId,
        compiling: Joules,
        is_quiet: bool,
    ) {
        let Some(spent) = summary.spent_joules.or(summary.joules.total) else { return };
        let is_testing = matches!(summary.command, Action::Run | Action::Plan);
        let repeated = |unit: &UnitSummary| {
            Some(unit.joules? * (unit.attempts.checked_sub(1)? as f64 / unit.attempts as f64))
        };
        let is_reference = summary.command == Action::Run
            && summary.verdict == Verdict::Passed
            && is_quiet
            && has_run_each_once(summary)
            && has_left_out_nothing(summary);
        let share = self.share_of_plain_command(summary).filter(|_| is_testing);
        let comparison = Comparison {
            key: self.policy.request_key,
            units: summary.tests.len(),
            share,
            compiling,
            extra: if is_testing { summary.tests.iter().filter_map(repeated).sum() } else { spent },
            reference: (is_reference && share.is_some()).then_some((Basis::FullRuns, spent - compiling)),
        };
        let references = ComparedRun::references(&self.forecast.history.references);
        let machine = references.first().map(|it| it.machine.clone()).unwrap_or_default();
        let saving = ComparedRun { id, machine, spent, comparison }.saving(&references);
        // That a full run differs from other full runs is only noise.
        summary.net_saving =
            saving.filter(|it| it.basis == Basis::Baseline || !has_left_out_nothing(summary));
        summary.comparison = Some(comparison);
    }

    /// See [`Comparison::share`]. The plain command does not go on to the next module or test process after a failure.
    fn share_of_plain_command(&self, summary: &Summary) -> Option<f64> {
        let is_same_job = summary.with(Outcome::Deferred).next().is_none() && !self.is_narrowed_by_user();
        match summary.verdict {
            Verdict::Passed if is_same_job && !summary.tests.is_empty() => return Some(1.0),
            Verdict::Failed if is_same_job => {}
            _ => return None,
        }
        let failed: HashSet<&UnitId> = summary.with(Outcome::Failed).map(|unit| &unit.id).collect();
        let mut reached: HashSet<&UnitId> = HashSet::new();
        for module in self.modules.reached().iter().map(ModuleRun::module) {
            reached.extend(module.units.iter().map(|unit| &unit.id));
            let mut processes = module.control.processes.iter();
            if processes.any(|units| units.iter().any(|unit| failed.contains(unit))) {
                processes.flatten().for_each(|unit| _ = reached.remove(unit));
            }
        }
        let joules = |only_reached: bool| -> f64 {
            let units = summary.tests.iter().filter(|unit| !only_reached || reached.contains(&unit.id));
            units.filter_map(|unit| Some(unit.profile_joules?.0)).sum()
        };
        Some(joules(true) / joules(false)).filter(|share| share.is_finite())
    }
}

fn has_left_out_nothing(summary: &Summary) -> bool {
    summary.tests.iter().all(|unit| unit.outcome != Outcome::Unaffected && unit.cases.unaffected == 0)
}

fn has_run_each_once(summary: &Summary) -> bool {
    summary.tests.iter().all(|unit| unit.attempts == 1 || unit.belongs_to_other_run)
}
