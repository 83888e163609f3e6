//! `greentest improve`: samples the tests in a copy of the project, picks a method, and searches for a patch that
//! makes it cheaper.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::hotspots::{failure, gauge, maven};
use crate::adapters::{Maven, ToolResult};
use crate::cli::ImproveOptions;
use crate::cli::settings::Settings;
use crate::domain::exit::{Exit, bail_usage};
use crate::improve::sampling::Sampling;
use crate::improve::{Improvement, ImprovementReport, Improver, ProjectCopy, SearchOptions, Target};
use crate::inputs::trace::Tracing;
use crate::jvm::lab::Lab;
use crate::platform::gauge::Gauge;
use crate::platform::interrupt;
use crate::platform::output_file;
use crate::platform::project::Project;
use crate::report::{self, Console};

/// How many rounds are sampled to choose a method. One round is not enough, since the first round runs with
/// probes, which inflate the cost of small methods.
const ROUNDS_TO_CHOOSE: u32 = 2;

struct Job<'a> {
    settings: &'a Settings,
    tool_args: &'a [OsString],
    project: Project,
    gauge: Gauge,
}

pub fn improve(settings: &Settings, options: &ImproveOptions, tool_args: &[OsString]) -> Result<Exit> {
    let (project, _) = maven(settings, tool_args)?;
    if let Some(wanted) = options.method.as_ref().filter(|it| !it.contains('#') && !it.contains("::")) {
        bail_usage!("--method takes pkg.Class#name, and `{wanted}` has no #; in a shell, put it in quotes");
    }
    interrupt::listen()?;
    let job = Job { settings, tool_args, gauge: gauge(settings, &project), project };
    let result = job.search(options);
    if let Some(signal) = interrupt::signal() {
        return Ok(Exit::signalled(signal));
    }
    let mut result = result?;
    result.seconds = job.gauge.spent().time.as_secs_f64();
    result.spent_joules = job.gauge.finish();
    for patch in result.patches.iter_mut().filter(|patch| patch.saved_joules.0 > 0.0) {
        patch.break_even_runs = result.spent_joules.map(|spent| (spent.0 / patch.saved_joules.0).ceil());
    }
    Console::new(settings.general.json).line(ImprovementReport(&result));
    if settings.general.json {
        report::print_json(&result)?;
    }
    if let Some(first) = &options.patch {
        for (number, patch) in (1..).zip(&result.patches) {
            let file =
                if number == 1 { first.clone() } else { first.with_added_extension(number.to_string()) };
            output_file::write(&file, |to| Ok(to.write_all(&patch.diff)?))?;
        }
    }
    Ok(Exit::SUCCESS)
}

impl Job<'_> {
    fn search(&self, options: &ImproveOptions) -> Result<Improvement> {
        let console = Console::new(self.settings.general.json);
        let copy = ProjectCopy::of(&self.project.root, &self.project.home)?;
        let lab = Lab::new(&self.project.home, &copy.lab_dir);
        let rounds = if options.method.is_some() { 1 } else { ROUNDS_TO_CHOOSE };
        console.line("Building a copy of the project, and sampling its tests.");
        let (sampling, result) = self.build(&copy, Some(&lab), rounds)?;
        let build = self.gauge.spent() * f64::from(rounds).recip();
        if !result.exit.is_success() || !sampling.failed.is_empty() {
            return Err(
                failure(&sampling, &result).context("a suite that already fails cannot judge a patch")
            );
        }
        sampling.notices.iter().for_each(|notice| console.notice(notice));
        let ranking = sampling.rank(&self.gauge, &lab)?;
        let target = Target::choose(&sampling, &ranking, options.method.as_deref(), &lab, &copy.root)?;
        console.line(format_args!("Improving {}.", target.method));

        let ImproveOptions { search, population, generations, select, fitness, goal, seed, budget, .. } =
            *options;
        let file = target.file.clone();
        let improver = Improver {
            options: SearchOptions { search, population, generations, seed, select, fitness, goal, budget },
            gauge: &self.gauge,
            lab: &lab,
            sampling: &sampling,
            build,
            validate: &|source| self.validate(&file, source, &sampling),
            print_progress: &|line| console.line(line),
        };
        improver.improve(target)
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
