//! The rounds of `greentest flaky --hunt`: the suspects alone, over and over, until each has flaked or had its turns.

use super::attempt::Attempt;
use super::budget_tracker::Spent;
use super::deciding::Next;
use super::lineup;
use super::module_run::ModuleRun;
use super::round_run::RoundRun;
use super::state::RunState;
use crate::domain::unit::UnitId;
use crate::run::events::Purpose;

/// After so many failures in a row, a unit is taken to be broken.
const BROKEN: usize = 4;

impl RunState {
    pub(super) fn hunting_round(&mut self, index: usize, rounds: u32, spent: Spent) -> Option<Next> {
        let (run, history) = (&self.modules[index], &self.forecast.history);
        if run.settled > 0 || run.rounds.last().is_some_and(RoundRun::failed_unexplained) {
            return None;
        }
        let (module, number) = (run.module.id.clone(), run.rounds.iter().map(|_| 1).sum::<u32>() + 1);
        let suspicions =
            self.predictor.suspicions(&self.forecast.history, |unit| self.forecast.seconds(unit));
        let worst = |unit: &UnitId| suspicions.worst(unit, &history.units[unit]);
        let score = |unit: &UnitId| worst(unit).or(run.module.asked_for.then_some(1.0));
        let (mut prey, spared): (Vec<&UnitId>, Vec<&UnitId>) =
            history.tests_of(&module).partition(|unit| score(unit).is_some());
        prey.retain(|unit| run.is_in_play(unit, rounds));
        prey.sort_by(|a, b| score(b).unwrap_or(0.0).total_cmp(&score(a).unwrap_or(0.0)));
        let (mut targets, spared): (Vec<UnitId>, Vec<UnitId>) =
            (prey.into_iter().cloned().collect(), spared.into_iter().cloned().collect());
        // The suspects of later modules get one turn before any here gets a second.
        let later = self.ahead.iter().flat_map(|next| history.tests_of(&next.module));
        let later: Vec<UnitId> = later.filter(|unit| number > 1 && worst(unit).is_some()).cloned().collect();
        if let Some(promised) = self.allot(&later.iter().chain(&targets).collect::<Vec<_>>(), spent) {
            targets.retain(|unit| promised.contains(unit));
        }

        let run = &mut self.modules[index];
        let round = if run.module.control.cannot_trim.is_some() {
            lineup::whole(&self.forecast.history, &module)
        } else {
            run.spared.extend(spared);
            lineup::round(&self.forecast.history, &module, &[&targets.iter().collect::<Vec<_>>()], false)
        };
        (!targets.is_empty()).then_some(Next {
            round,
            purpose: Purpose::Hunting { number, of: rounds },
            targets,
        })
    }
}

impl ModuleRun {
    /// A failure in the last round gets more, since only a later pass shows it to be a flake.
    fn is_in_play(&self, unit: &UnitId, rounds: u32) -> bool {
        let attempts: Vec<&Attempt> = self.attempts(unit).collect();
        let turns = self.turns(unit);
        match attempts.iter().rev().take_while(|attempt| attempt.has_failed()).count() {
            0 => turns < rounds && self.flakes(unit).is_empty(),
            failures => failures < BROKEN && (turns as usize) < rounds as usize + BROKEN,
        }
    }
}
