//! `greentest improve`: samples the tests in a copy of the project, picks one method or several, and searches
//! for patches that make them cheaper.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::hotspots::{failure, gauge, maven};
use crate::adapters::{Maven, ToolResult};
use crate::cli::ImproveOptions;
use crate::cli::settings::Settings;
use crate::domain::cost::{Cost, Time};
use crate::domain::exit::{Exit, bail_usage};
use crate::domain::unit::Fingerprint;
use crate::improve::sampling::{Ranking, Sampling};
use crate::improve::{
    Campaign, CampaignReport, CampaignResult, Improvement, ImprovementReport, Improver, ProjectCopy,
    SearchOptions, Target,
};
use crate::inputs;
use crate::inputs::trace::Tracing;
use crate::jvm::Jars;
use crate::jvm::lab::Lab;
use crate::platform::gauge::Gauge;
use crate::platform::interrupt;
use crate::platform::output_file;
use crate::platform::project::{self, Project};
use crate::report::{self, Console};

/// How many rounds are sampled to choose a method. One round is not enough, since the first round runs with
/// probes, which inflate the cost of small methods.
const ROUNDS_TO_CHOOSE: u32 = 2;

struct Job<'a> {
    settings: &'a Settings,
    options: &'a ImproveOptions,
    tool_args: &'a [OsString],
    console: Console,
    project: Project,
    gauge: Gauge,
}

pub fn improve(settings: &Settings, options: &ImproveOptions, tool_args: &[OsString]) -> Result<Exit> {
    let (project, _) = maven(settings, tool_args)?;
    if let Some(wanted) = options.method.as_ref().filter(|it| !it.contains('#') && !it.contains("::")) {
        bail_usage!("--method takes pkg.Class#name, and `{wanted}` has no #; in a shell, put it in quotes");
    }
    interrupt::listen()?;
    let console = Console::new(settings.general.json);
    let job = Job { settings, options, tool_args, console, gauge: gauge(settings, &project), project };
    let result = match options.top {
        Some(size) => job.campaign(size as usize),
        None => job.single_search(),
    };
    if let Some(signal) = interrupt::signal() {
        return Ok(Exit::signalled(signal));
    }
    let results = result?;
    if let Some(first) = &options.patch {
        for (number, diff) in (1..).zip(results.iter().flat_map(|result| &result.diffs)) {
            let file =
                if number == 1 { first.clone() } else { first.with_added_extension(number.to_string()) };
            output_file::write(&file, |to| Ok(to.write_all(diff)?))?;
        }
    }
    Ok(Exit::SUCCESS)
}

impl Job<'_> {
    fn single_search(self) -> Result<Vec<Improvement>> {
        let wanted = self.options.method.as_deref();
        let rounds = if wanted.is_some() { 1 } else { ROUNDS_TO_CHOOSE };
        let mut result = self.with_improver(rounds, Cost::default(), |improver, ranking| {
            let target = Target::choose(improver.sampling, ranking, wanted, improver.lab, improver.root)?;
            self.console.line(format_args!("Improving {}.", target.method));
            improver.improve(target)
        })?;
        result.seconds = self.gauge.spent().time.as_secs_f64();
        result.spent_joules = self.gauge.finish();
        result.set_break_even(result.spent_joules);
        self.console.line(ImprovementReport(&result));
        if self.settings.general.json {
            report::print_json(&result)?;
        }
        Ok(vec![result])
    }

    fn campaign(self, size: usize) -> Result<Vec<Improvement>> {
        project::create_private(&self.project.checkout)?;
        let (file, key) = (Campaign::file(&self.project.checkout), self.campaign_key()?);
        let saved = Campaign::saved(&file, key);
        let spent_earlier = saved.as_ref().map(|campaign| campaign.spent).unwrap_or_default();
        if saved.is_some() {
            self.console
                .line(format_args!("Resuming the campaign, which has run for {}.", Time(spent_earlier.time)));
        }
        let rounds = if saved.is_some() { 1 } else { ROUNDS_TO_CHOOSE };
        let methods = self.with_improver(rounds, spent_earlier, |improver, ranking| {
            saved.map_or_else(|| Campaign::new(key, size, ranking, improver), Ok)?.run(improver, &file)
        })?;
        let (meter, time) = (self.gauge.meter.into(), spent_earlier.time + self.gauge.spent().time);
        let joules = self.gauge.finish().map(|joules| joules + spent_earlier.joules);
        let result = CampaignResult::new(methods, meter, joules, time.as_secs_f64());
        self.console.line(CampaignReport(&result));
        if self.settings.general.json {
            report::print_json(&result)?;
        }
        Ok(result.methods)
    }

    /// Stands for all that a campaign's results depend on. The budget is not part of it, so it can be raised.
    fn campaign_key(&self) -> Result<Fingerprint> {
        let options = SearchOptions { budget: None, ..self.search_options() };
        // The jar's path has a fingerprint of its sources, which decide how the saved edits are numbered.
        let program = (env!("CARGO_PKG_VERSION"), Jars::new(&self.project.home).lab());
        let request = (program, options, self.options.top, self.gauge.meter.name(), self.tool_args);
        let files =
            inputs::unignored(&self.project.root, &self.project.own_paths, ProjectCopy::is_build_output);
        let contents = files.map(|file| {
            Fingerprint::of_all([file.as_os_str().as_encoded_bytes(), &fs::read(&file).unwrap_or_default()])
        });
        Ok(Fingerprint::of_ids(contents.chain([Fingerprint::of(&serde_json::to_vec(&request)?)])))
    }

    fn search_options(&self) -> SearchOptions {
        let ImproveOptions { search, population, generations, select, fitness, goal, seed, budget, .. } =
            *self.options;
        SearchOptions { search, population, generations, seed, select, fitness, goal, budget }
    }

    /// Samples the tests for `rounds` in a copy of the project, and calls `search` while the copy exists.
    fn with_improver<T>(
        &self,
        rounds: u32,
        spent_earlier: Cost,
        search: impl FnOnce(&Improver<'_>, &Ranking) -> Result<T>,
    ) -> Result<T> {
        let copy = ProjectCopy::of(&self.project.root, &self.project.home)?;
        let lab = Lab::new(&self.project.home, &copy.lab_dir);
        self.console.line("Building a copy of the project, and sampling its tests.");
        let (sampling, result) = self.build(&copy, Some(&lab), rounds)?;
        let build = self.gauge.spent() * f64::from(rounds).recip();
        if !result.exit.is_success() || !sampling.failed.is_empty() {
            return Err(
                failure(&sampling, &result).context("a suite that already fails cannot judge a patch")
            );
        }
        sampling.notices.iter().for_each(|notice| self.console.notice(notice));
        let ranking = sampling.rank(&sampling.measured_runs(&self.gauge, &lab)?, self.gauge.meter);
        let improver = Improver {
            options: self.search_options(),
            gauge: &self.gauge,
            lab: &lab,
            sampling: &sampling,
            root: &copy.root,
            build,
            suite_joules: ranking.hotspots.joules,
            spent_earlier,
            validate: &|file, source| self.validate(file, source, &sampling),
            print_progress: &|line| self.console.line(line),
        };
        search(&improver, &ranking)
    }

    /// Checks a patched source with a real Maven build, in a fresh copy of the project. The inner error says why
    /// the patch is rejected.
    fn validate(&self, file: &Path, source: &[u8], before: &Sampling) -> Result<Result<(), String>> {
        let copy = ProjectCopy::of(&self.project.root, &self.project.home)?;
        let file = copy.root.join(file);
        // Remove the file first, since the copy of a read-only file is read-only too.
        let written = fs::remove_file(&file).and_then(|()| fs::write(&file, source));
        written.with_context(|| format!("cannot write {}", file.display()))?;
        let (after, result) = self.build(&copy, None, 1)?;
        let broken: Vec<_> = before.passed.difference(&after.passed).cloned().collect();
        Ok(match (result.exit.is_success() && broken.is_empty(), after.failed.first().or(broken.first())) {
            (true, _) => Ok(()),
            (false, Some(unit)) if !after.passed.is_empty() || !after.failed.is_empty() => {
                Err(format!("under Maven, {unit} does not pass"))
            }
            (false, _) => Err("under Maven, the build fails".to_owned()),
        })
    }

    fn build(&self, copy: &ProjectCopy, lab: Option<&Lab>, rounds: u32) -> Result<(Sampling, ToolResult)> {
        let (root, settings) = (&self.project.root, self.settings.relocated(&self.project.root, &copy.root));
        // The arguments may name the pom by a path that leads to the original project, so point the arguments at
        // the copy's pom.
        let pom: PathBuf = Maven::pom(&self.project.dir, self.tool_args).context("the pom has gone")?;
        let pom = copy.root.join(pom.strip_prefix(root)?);
        let tool_args = Maven::with_pom(self.tool_args, &pom);
        let (mut project, _) = maven(&settings, &tool_args)?;
        project.checkout.clone_from(&copy.lab_dir);
        let mut tool = Maven::new(
            &project,
            &tool_args,
            settings.build.show_build,
            settings.general.json,
            false,
            None,
            Tracing::new(&project.checkout, !settings.build.no_trace),
        );
        Sampling::take(&mut tool, &self.gauge, lab, rounds)
    }
}
