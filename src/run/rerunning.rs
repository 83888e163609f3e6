//! Which failed units run again, in what company, and what their passing then excuses.

use std::collections::HashSet;

use clap::ValueEnum;

use super::budget_tracker::Spent;
use super::deciding::Next;
use super::module_run::ModuleRun;
use super::round_run::RoundRun;
use super::state::RunState;
use crate::adapters::Round;
use crate::domain::notice::Notice;
use crate::domain::unit::UnitId;
use crate::flaky::Suspicions;
use crate::run::events::Purpose;

/// A unit that has flaked so often without once passing outright may be failing for what runs before it.
const TOO_REGULAR: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum RerunPolicy {
    /// Those whose failing tests are predicted or known to be flaky
    Predicted,
    /// Every one
    All,
    None,
}

#[derive(Clone, Copy, Debug)]
pub struct Reruns {
    pub policy: RerunPolicy,
    /// For each unit.
    pub limit: u32,
    pub flaky_fails: bool,
}

impl RunState {
    pub(super) fn rerun(&mut self, index: usize, spent: Spent) -> Option<Next> {
        let (run, Reruns { policy, limit, .. }) = (&self.modules[index], self.policy.reruns);
        let round = run.rounds.get(run.settled).filter(|round| round.has_failure())?;
        // A tool that reruns by itself has done so.
        if policy == RerunPolicy::None || run.module.reruns {
            return None;
        }
        let suspicions =
            self.predictor.suspicions(&self.forecast.history, |unit| self.forecast.seconds(unit));
        let (mut targets, mut units, mut spared, mut notices) =
            (Vec::new(), HashSet::new(), Vec::new(), Vec::new());
        let failed = || round.started.iter().filter(|unit| round.attempts[*unit].has_failed());
        // A failure that the quick JIT may have caused is for the order check to judge.
        for unit in
            failed().filter(|unit| run.turns(unit) < limit && !round.attempts[*unit].may_be_the_jits_fault())
        {
            let (attempt, record) = (&round.attempts[unit], &self.history().units[unit]);
            let cases = attempt.failing.keys().map(|case| suspicions.against(unit, record, case));
            let why = cases.collect::<Option<Vec<String>>>().and_then(|whys| whys.into_iter().next());
            if why.is_none() && policy == RerunPolicy::Predicted {
                spared.extend(
                    (run.module.control.cannot_rerun.is_none() && !attempt.crashed).then(|| unit.clone()),
                );
                continue;
            }
            let with_it = &units | &self.company(run, round, unit, &suspicions);
            let obstacle = (run.module.control.cannot_rerun)
                .or(attempt.crashed.then_some("its process ended, and other tests' results with it"))
                .or_else(|| {
                    (!self.affords(with_it.iter().copied(), spent))
                        .then_some("the budget cannot pay for that")
                });
            if let Some(cause) = obstacle {
                notices.push(Notice::NoRerun { unit: unit.clone(), cause });
            } else {
                notices.push(Notice::Rerunning { unit: unit.clone(), why });
                targets.push(unit.clone());
                units = with_it;
            }
        }
        if self.policy.bail && targets.len() < failed().count() {
            targets.clear();
            notices.retain(|notice| !matches!(notice, Notice::Rerunning { .. }));
        }
        let units: Vec<UnitId> =
            round.round.units.iter().filter(|unit| units.contains(unit)).cloned().collect();
        let round = Round {
            trimmed: units.len() < run.module.units.len(),
            reordered: round.round.reordered,
            jit: round.round.jit,
            pinned: units.len(),
            units,
            ..Round::default()
        };
        self.notices.append(&mut notices);
        self.modules[index].spared.extend(spared);
        (!targets.is_empty() && !round.units.is_empty()).then_some(Next {
            round,
            purpose: Purpose::Rerun,
            targets,
        })
    }

    /// A unit, and those that may have made it fail. Without them it would pass, and be no flake for that.
    fn company<'a>(
        &'a self,
        run: &ModuleRun,
        round: &'a RoundRun,
        unit: &'a UnitId,
        suspicions: &Suspicions,
    ) -> HashSet<&'a UnitId> {
        let (attempt, control) = (&round.attempts[unit], &run.module.control);
        let is_too_regular = self.history().units[unit].failure_history.flakes_in_a_row >= TOO_REGULAR;
        let earlier = round.started.iter().take_while(|other| control.overlaps || *other != unit);
        let may_be_cause = |other: &&UnitId| {
            let its = &round.attempts[*other];
            let has_left_something = attempt.inherits.contains(other)
                || its.fixtures.iter().any(|fixture| attempt.fixtures.contains(fixture))
                || suspicions.changes_global_state(other);
            is_too_regular
                || (has_left_something && its.process == attempt.process && !control.process_per_unit)
        };
        earlier.filter(may_be_cause).chain(self.history().with_needs(unit)).collect()
    }
}

impl ModuleRun {
    /// Lets the round that has just ended excuse the failures of its targets in the rounds that are not settled.
    pub(super) fn excuse(&mut self) {
        let Some((last, earlier)) = self.rounds[self.settled..].split_last_mut() else { return };
        for round in earlier.iter_mut().filter(|round| round.counts() && round.has_failure()) {
            for unit in last.targets.iter().filter(|_| !last.failed_unexplained()) {
                // A unit whose cases take turns at failing has not passed. A hunt goes on until it does.
                if let (Some(attempt), Some(later)) = (round.attempts.get_mut(unit), last.attempts.get(unit))
                    && (last.counts() || !later.has_failed())
                {
                    attempt.excuse(later);
                }
            }
            round.is_excused = !round.has_failure();
        }
    }
}
