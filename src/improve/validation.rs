//! What a promising patch has to get through: minimising, fresh measurements, and Maven.

use anyhow::{Result, ensure};
use meters::Joules;

use super::diff::diff;
use super::gain::gain;
use super::outcome::Proposal;
use super::target::Target;
use super::trials::{Judgement, Trials};
use crate::domain::cost::Cost;
use crate::jvm::lab::Classes;
use crate::platform::interrupt;

/// Of fresh JVMs, for the reported gain.
pub const PAIRS: usize = 8;
const SMALLEST_SURE_GAIN: f64 = 0.01;

/// Runs the whole suite under Maven with this source. The inner error says what failed.
pub type Validation<'a> = &'a dyn Fn(&[u8]) -> Result<Result<(), String>>;

/// Takes out each edit in turn, and leaves it out unless the loss can be measured.
pub fn minimise(trials: &mut Trials<'_>, mut finalist: Judgement) -> Result<Judgement> {
    let threshold = trials.threshold();
    let limit = (finalist.ratio + 1.0 - threshold).min(threshold);
    for place in (0..finalist.patch.len()).rev() {
        let mut shorter = finalist.patch.clone();
        shorter.remove(place);
        let (judgement, _) = trials.judge(&shorter)?;
        if judgement.ratio < limit {
            finalist = judgement;
        }
    }
    Ok(finalist)
}

/// The search's figures are not used: the best of many noisy tries always looks good.
pub fn examine(
    trials: &mut Trials<'_>,
    finalist: &Judgement,
    classes: &Classes,
    validate: Validation<'_>,
) -> Result<Result<Proposal, String>> {
    let (fitness, original) = (trials.fitness, trials.original.clone());
    let (mut logs, mut saved) = (Vec::new(), Joules::default());
    for pair in 0..PAIRS {
        let mut costs = [Cost::default(); 2];
        for side in [pair % 2, 1 - pair % 2] {
            let lap = trials.stand.fresh_lap([&original, classes][side])?;
            ensure!(interrupt::signal().is_none(), "interrupted");
            let (None, Some(cost)) = (lap.failure, lap.cost) else {
                return Ok(Err("in a fresh JVM, a unit failed or the meter gave no figure".to_owned()));
            };
            costs[side] = cost;
        }
        logs.push((fitness.of(costs[1]) / fitness.of(costs[0])).ln());
        saved += (costs[0].joules - costs[1].joules) / PAIRS as f64;
        // Giving up early cannot make a gain look surer than it is.
        if logs.len() >= PAIRS / 2 && gain(&logs).0 < 2.0 * SMALLEST_SURE_GAIN {
            break;
        }
    }
    let (gain, interval) = gain(&logs);
    if logs.len() < PAIRS || interval[0] < SMALLEST_SURE_GAIN {
        let [low, high] = interval.map(|share| 100.0 * share);
        return Ok(Err(format!("measured afresh, it saves between {low:.0}% and {high:.0}%")));
    }
    let Target { file, subject, .. } = &trials.target;
    let patched = subject.patched(&finalist.patch);
    if let Err(why) = validate(&patched)? {
        return Ok(Err(why));
    }
    let diff = diff(file, &subject.source, &patched)?;
    let compared_inputs = finalist.compared_inputs;
    Ok(Ok(Proposal {
        diff,
        edits: Vec::new(),
        gain,
        interval,
        saved_joules: saved,
        break_even_runs: None,
        compared_inputs,
    }))
}
