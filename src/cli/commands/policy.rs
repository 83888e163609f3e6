//! Turns the settings into the `Policy` of one run, and rejects settings that are unsafe when the build publishes
//! code, as `mvn deploy` does.

use std::borrow::Cow;

use anyhow::Result;

use crate::adapters::Request;
use crate::cli::settings::Settings;
use crate::domain::exit::bail_usage;
use crate::domain::shard::SuitePart;
use crate::domain::summary::Action;
use crate::domain::unit::Fingerprint;
use crate::plan::order::Strategy;
use crate::platform::project::Project;
use crate::run::{Measurement, Policy, RerunPolicy, Reruns, Unaffected};
use crate::select::Select;

const HUNTING_ROUNDS: u32 = 10;

/// The tools' words that make no difference to how much work they do.
const IRRELEVANT_WORDS: [&str; 8] =
    ["test", "-o", "--offline", "-q", "--quiet", "-B", "--batch-mode", "--locked"];

/// What must be the same in two runs for their energy to be compared: the folder, the tool's arguments and the shard.
pub fn request_key(project: &Project, request: &Request, suite_part: &SuitePart) -> Fingerprint {
    let folder = project.dir.strip_prefix(&project.root).unwrap_or(&project.dir).to_string_lossy();
    let words = request.arguments.iter().map(|word| word.to_string_lossy());
    let words =
        words.filter(|word| !IRRELEVANT_WORDS.contains(&&**word) && !word.starts_with("-Dmaven.repo.local="));
    let shard = suite_part.shard().map(|shard| shard.key().into());
    Fingerprint::of_all([folder].into_iter().chain(words).chain(shard).map(Cow::into_owned))
}

pub fn policy(
    action: Action,
    settings: &Settings,
    project: &Project,
    request: &Request,
    suite_part: SuitePart,
) -> Result<Policy> {
    let Settings { selection, measure, .. } = settings;
    let is_measuring = action == Action::Measure;
    let budget = selection.budget.0.filter(|_| !is_measuring);
    let hunt = (action == Action::Hunt).then(|| measure.runs.unwrap_or(HUNTING_ROUNDS));
    let unaffected = match (selection.select, budget) {
        _ if is_measuring || hunt.is_some() || request.releases => Unaffected::Run,
        (select, _) if request.publishes.is_some() && select != Some(Select::Affected) => Unaffected::Run,
        (Some(Select::All), _) => Unaffected::Run,
        (None, Some(_)) => Unaffected::RunLast,
        _ => Unaffected::LeftOut,
    };
    let mut policy = Policy {
        only_failed: false,
        unaffected,
        order: settings.order(),
        budget,
        bail: selection.bail && !is_measuring && hunt.is_none(),
        require_complete: selection.require_complete,
        isolate: request.isolated,
        packages: request.publishes.is_some(),
        reruns: Reruns {
            policy: if is_measuring { RerunPolicy::None } else { selection.rerun_policy },
            limit: selection.reruns,
            flaky_fails: selection.flaky_fails,
        },
        hunt,
        request_key: request_key(project, request, &suite_part),
        suite_part,
        measurement: is_measuring.then(|| Measurement { rounds: measure.runs, resumed_runs: Vec::new() }),
    };
    if selection.failed && policy.suite_part.shard().is_some() {
        bail_usage!(
            "--failed goes by this machine's history, on which shards may disagree; give `--shard none`"
        );
    }
    if let Some(goal) = &request.publishes {
        if selection.failed {
            bail_usage!(
                "`{goal}` may ship code, so every test must run; drop --failed, or give `--failed=false`"
            );
        }
        if policy.budget.is_some() {
            bail_usage!(
                "`{goal}` may ship code, so every test must run and a budget is refused; drop it, or give `--budget none`"
            );
        }
        if !policy.suite_part.is_whole() {
            bail_usage!(
                "`{goal}` may ship code, so every test must run in this one build; give `--shard none`"
            );
        }
        if action != Action::Run || policy.isolate {
            bail_usage!(
                "`plan`, `measure`, `--hunt` and `--isolate` would carry out `{goal}` with tests left out or repeated; give only `clean` and `test`"
            );
        }
        (policy.order.strategy, policy.bail) = (Strategy::Original, false);
    }
    Ok(policy)
}
