//! Validates a finalist before it is proposed: removes needless edits, measures it in fresh JVMs, and runs
//! the whole suite under Maven.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use meters::Joules;

use super::diff::diff;
use super::edit::Patch;
use super::evaluator::{Evaluation, Evaluator, MIN_GAIN};
use super::gain::gain;
use super::outcome::Proposal;
use super::target::Target;
use crate::domain::cost::Cost;
use crate::jvm::lab::CompiledClasses;
use crate::platform::interrupt;

/// The reported gain comes from this many pairs of runs, one of the original and one of the variant, in fresh
/// JVMs.
pub const MEASUREMENT_PAIRS: usize = 8;

/// If those pairs leave a gain uncertain, and the original takes less than `CHEAP_RUN`, this many are taken in all.
const MAX_MEASUREMENT_PAIRS: usize = 24;
const CHEAP_RUN: Duration = Duration::from_secs(1);

/// Runs the whole suite under Maven with the given bytes as the content of a source file. The inner error says
/// what failed.
pub type RunSuite<'a> = &'a dyn Fn(&Path, &[u8]) -> Result<Result<(), String>>;

/// Removes each edit in turn, and puts it back only if the patch is measurably worse without it. An edit that saves
/// nothing may still break what no test checks. The rewrites of one operator go or stay together, since each alone may
/// save too little to be measured.
pub fn minimise(evaluator: &mut Evaluator<'_>, mut finalist: Evaluation) -> Result<Evaluation> {
    let statement_edits =
        finalist.patch.iter().rev().filter(|edit| !edit.is_rewrite()).map(|&edit| vec![edit]);
    let parts: Vec<Patch> = statement_edits.chain(evaluator.rewrite_groups.clone()).collect();
    for part in parts {
        let shorter: Patch = finalist.patch.iter().copied().filter(|edit| !part.contains(edit)).collect();
        if shorter.is_empty() || shorter == finalist.patch {
            continue;
        }
        let (mut evaluation, _) = evaluator.evaluate(&shorter)?;
        if !evaluation.ratio.is_finite() {
            continue;
        }
        let compile = |patch| evaluator.compile(patch)?.context("a variant no longer compiles");
        let (longer_classes, classes) = (compile(&finalist.patch)?, compile(&shorter)?);
        if !evaluator.is_cheaper(&longer_classes, &classes)?
            && evaluator.behaves_like_original(&classes, &mut evaluation)?
        {
            finalist = evaluation;
        }
    }
    Ok(finalist)
}

/// Measures a finalist afresh, and then has Maven test it. A proposal comes with its diff in the source's own
/// encoding. The inner error says why it was rejected.
///
/// The search's own figures are not used, since the best of many noisy measurements always looks good.
pub fn validate_finalist(
    evaluator: &mut Evaluator<'_>,
    finalist: &Evaluation,
    classes: &CompiledClasses,
    validate: RunSuite<'_>,
) -> Result<Result<(Proposal, Vec<u8>), String>> {
    let (fitness, original) = (evaluator.fitness, evaluator.original.clone());
    let (mut log_ratios, mut saved) = (Vec::new(), Joules::default());
    for pair in 0..MAX_MEASUREMENT_PAIRS {
        let mut costs = [Cost::default(); 2];
        for side in [pair % 2, 1 - pair % 2] {
            let run = evaluator.variant_runner.run_in_fresh_jvms([&original, classes][side])?;
            ensure!(interrupt::signal().is_none(), "interrupted");
            let (None, Some(cost)) = (run.failure, run.cost) else {
                return Ok(Err("in a fresh JVM, a unit failed or the meter gave no figure".to_owned()));
            };
            costs[side] = cost;
        }
        log_ratios.push((fitness.of(costs[1]) / fitness.of(costs[0])).ln());
        saved += costs[0].joules - costs[1].joules;
        // Stop early if a few pairs are done and they show hardly any gain. An early stop always
        // rejects the finalist, so it cannot make a gain look more certain than it is.
        if log_ratios.len() >= MEASUREMENT_PAIRS / 2 && gain(&log_ratios).0 < MIN_GAIN {
            break;
        }
        // A gain is accepted at only two points, since each further look at the figures would be another chance for luck.
        if log_ratios.len() == MEASUREMENT_PAIRS
            && (gain(&log_ratios).1[0] >= MIN_GAIN || costs[0].time >= CHEAP_RUN)
        {
            break;
        }
    }
    let (gain, interval) = gain(&log_ratios);
    // With a lower limit, one of the many finalists that save nothing gets through by chance now and then.
    if interval[0] < MIN_GAIN {
        let [low, high] = interval.map(|share| 100.0 * share);
        return Ok(Err(format!("measured afresh, it saves between {low:.0}% and {high:.0}%")));
    }
    let Target { file, method_source, .. } = &evaluator.target;
    let patched = method_source.patched(&finalist.patch);
    if let Err(why) = validate(file, &patched)? {
        return Ok(Err(why));
    }
    let diff = diff(file, &method_source.source, &patched)?;
    let compared_inputs = finalist.compared_inputs;
    let proposal = Proposal {
        diff: String::from_utf8_lossy(&diff).into_owned(),
        edits: method_source.describe(&finalist.patch),
        gain,
        interval,
        saved_joules: saved / log_ratios.len() as f64,
        break_even_runs: None,
        compared_inputs,
    };
    Ok(Ok((proposal, diff)))
}
