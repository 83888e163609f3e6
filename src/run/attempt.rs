//! The record of one unit's test cases in one round. `verdict` says what the record means.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::adapters::{Case, Status};
use crate::domain::build_kind::JitTier;
use crate::domain::summary::TimedCase;
use crate::domain::unit::{Fingerprint, FixtureId, UnitId};

#[derive(Clone, Debug, Default)]
pub struct Attempt {
    /// Up to this unit's start, the round ran as the plain command would have.
    pub is_like_plain_run: bool,
    /// The adapter reported the unit's start, so the unit can be measured.
    pub is_timed: bool,
    /// The unit's framework gives the gate no way to stop it.
    pub unstoppable: bool,
    pub crashed: bool,
    pub jit: JitTier,
    pub process: Option<u32>,
    /// The units that left state in the process, where this unit was seen to use that state.
    pub used_state_of: Vec<UnitId>,
    pub fixtures: Vec<FixtureId>,
    pub passed: usize,
    pub skipped: usize,
    /// The cases that were left out, because they have passed with the same inputs.
    pub unaffected: HashSet<String>,
    pub timed: Vec<TimedCase>,
    /// Each failing case, with the first line of its failure message.
    pub failing: BTreeMap<String, String>,
    /// The cases that failed, and have passed since.
    pub flaked: BTreeSet<String>,
    /// The names of the cases that passed. They are kept only if the unit is the target of a rerun or a hunt,
    /// since a case that passes there can show that its earlier failure was flaky.
    pub passing: Option<HashSet<String>>,
}

impl Attempt {
    pub fn record(&mut self, case: &Case) {
        // The tool may be unable to leave a case out.
        self.unaffected.remove(&case.name);
        self.timed
            .extend(case.time.map(|time| TimedCase { name: case.name.clone(), seconds: time.as_secs_f64() }));
        match case.status {
            Status::Skipped => self.skipped += 1,
            Status::Failed => {
                self.failing.insert(case.name.clone(), case.trace.lines().take(1).collect());
                self.crashed |= case.is_crash;
            }
            Status::Passed => {
                self.passed += 1;
                if let Some(names) = &mut self.passing {
                    names.insert(case.name.clone());
                }
            }
        }
    }

    pub fn has_failed(&self) -> bool {
        !self.failing.is_empty()
    }

    /// Whether the attempt failed under the quick JIT, in a way that slower code or larger stack frames could
    /// cause.
    pub fn may_have_failed_from_jit(&self) -> bool {
        let signs = ["timeout", "timed out", "time-out", "stackoverflowerror", "outofmemoryerror"];
        let shows_sign = |message: &String| signs.iter().any(|sign| message.to_lowercase().contains(sign));
        self.jit == JitTier::Quick && self.failing.values().any(shows_sign)
    }

    /// Equal for two attempts in which the same cases failed with the same messages. `None` if none failed.
    pub fn failure_fingerprint(&self) -> Option<Fingerprint> {
        let text: String =
            self.failing.iter().flat_map(|(name, message)| [name, "\n", message, "\n"]).collect();
        self.has_failed().then(|| Fingerprint::of(text.as_bytes()))
    }
}
