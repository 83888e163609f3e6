//! What all the searches of one command share: the sampled project, the options and the budget.

use std::path::Path;

use anyhow::Result;
use meters::Joules;

use super::SearchOptions;
use super::outcome::Improvement;
use super::progress::Progress;
use super::search_run::SearchRun;
use super::target::Target;
use super::validation::RunSuite;
use crate::domain::budget::Budget;
use crate::domain::cost::Cost;
use crate::domain::summary::SCHEMA;
use crate::improve::sampling::Sampling;
use crate::jvm::lab::Lab;
use crate::platform::gauge::Gauge;

pub struct Improver<'a> {
    pub options: SearchOptions,
    pub gauge: &'a Gauge,
    pub lab: &'a Lab,
    pub sampling: &'a Sampling,
    /// The top of the project's copy.
    pub root: &'a Path,
    /// What one build with the whole suite costs.
    pub build: Cost,
    /// The tests' energy in one run of the suite.
    pub suite_joules: Joules,
    /// What a campaign had cost when it was interrupted.
    pub spent_earlier: Cost,
    pub validate: RunSuite<'a>,
    /// Prints a line of progress.
    pub print_progress: &'a dyn Fn(String),
}

impl Improver<'_> {
    /// Searches one method with the whole budget.
    pub fn improve(&self, target: Target) -> Result<Improvement> {
        let mut progress = Progress::new(&target.method, target.file.clone());
        if let Some(mut run) = SearchRun::start(self, target, &mut progress)? {
            run.search(1.0)?;
            run.check_finalists()?;
        }
        Ok(self.result(progress))
    }

    pub(super) fn spent(&self) -> Cost {
        self.spent_earlier + self.gauge.spent()
    }

    /// Zero if there is no budget.
    pub(super) fn share_of_budget(&self, cost: Cost) -> f64 {
        match self.options.budget {
            None => 0.0,
            Some(Budget::Energy(joules)) => cost.joules.0 / joules.0,
            Some(Budget::Time(time)) => cost.time.div_duration_f64(time),
            Some(Budget::Share(share)) => cost.joules.0 / (self.build.joules.0 * share),
        }
    }

    /// What validating one finalist costs: its measurements, and a build.
    pub(super) fn validation_cost(&self, progress: &Progress) -> Cost {
        progress.measurement_cost() + self.build
    }

    /// The result's cost is that of the method's turns in a campaign, and it has no `break_even_runs` yet.
    pub(super) fn result(&self, progress: Progress) -> Improvement {
        let (method, notices, (survivors, tested)) =
            (progress.method(), progress.notices(), progress.survivors());
        let (patches, diffs) = progress.accepted.into_iter().unzip();
        Improvement {
            schema: SCHEMA,
            command: "improve",
            meter: self.gauge.meter.into(),
            method: method.to_string(),
            file: progress.file,
            options: self.options,
            units: progress.units,
            suite_units: self.sampling.passed.len(),
            suite_joules: self.suite_joules,
            noise: progress.noise,
            survival: (tested > 0).then(|| survivors as f64 / tested as f64),
            patches,
            diffs,
            rejected: progress.rejected,
            notices,
            spent_joules: Some(progress.spent.joules),
            seconds: progress.spent.time.as_secs_f64(),
            variants: progress.trials.into_iter().map(|trial| trial.variant).collect(),
        }
    }
}
