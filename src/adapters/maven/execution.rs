//! One Surefire execution as the extension describes it, and how far its configuration lets greentest order,
//! stop, leave out and rerun classes.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::jacoco::JacocoAgent;
use super::plugins::{self, Role};
use super::reports::ListedClasses;
use super::tuning;
use crate::adapters::{Control, Module, Unit};
use crate::domain::unit::{ModuleId, UnitId};
use crate::jvm::bytecode::ClassPath;
use crate::jvm::class_file::{ClassFacts, top_level};
use crate::jvm::protocol::ModuleInfo;
use crate::jvm::suites::Suites;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Forks {
    /// The tests run inside Maven's JVM.
    None,
    One,
    Several,
}

pub struct Execution {
    pub info: ModuleInfo,
    pub id: ModuleId,
    /// The suite classes whose members are units of their own.
    pub suites: Suites,
    /// greentest adds the coverage of unaffected units to `JaCoCo`'s file.
    pub reuses_coverage: bool,
    project: String,
    /// What follows the ids of the module and its units, such as `@my-execution`. Empty for the default
    /// execution.
    suffix: String,
}

impl Execution {
    pub fn new(info: ModuleInfo) -> Self {
        let suffix = match (info.goal.as_str(), info.execution_id.as_str()) {
            ("test", "default-test" | "default-cli") => String::new(),
            ("test", execution) => format!("@{execution}"),
            (goal, "default" | "default-cli") => format!("@{goal}"),
            (_, execution) => format!("@{execution}"),
        };
        let project = info.project.clone();
        Self {
            id: ModuleId::new(format!("{project}{suffix}")),
            project,
            suffix,
            info,
            suites: Suites::default(),
            reuses_coverage: false,
        }
    }

    /// Makes a unit of each member of a suite class. This needs the agent, and one JVM that runs one class at a
    /// time.
    pub fn split_suites(&mut self, classes: &ClassPath) {
        if self.has_one_fork() && !(self.is_fork_per_class() || self.is_parallel() || self.info.has_test_ng) {
            self.suites = Suites::find(classes, &self.info.classes);
        }
    }

    /// The classes that Surefire has to launch in order to run `units`. A member needs its suite. A suite may be
    /// costly to set up, so it is not launched for the sake of units that are `presumed_empty`.
    pub fn classes_to_launch(&self, units: &[UnitId], presumed_empty: &[UnitId]) -> Vec<String> {
        let mut seen = HashSet::new();
        let launches = units.iter().filter_map(|unit| {
            let class = self.class(unit);
            let launched = self.suites.suite_of(class).unwrap_or(class);
            (!(self.suites.has_members(launched) && presumed_empty.contains(unit))).then_some(launched)
        });
        launches.filter(|class| seen.insert(*class)).map(str::to_owned).collect()
    }

    pub fn reports(&self) -> &Path {
        &self.info.reports_directory
    }

    /// The module's own class folders: that of its tests, and that of its main code.
    pub fn class_folders(&self) -> Vec<PathBuf> {
        self.info.class_path.iter().take(2).cloned().collect()
    }

    pub fn listed(&self) -> ListedClasses {
        let classes = self.info.classes.iter().map(|class| top_level(class));
        ListedClasses {
            names: classes.chain(self.suites.all_members()).map(str::to_owned).collect(),
            reports: self.reports().to_owned(),
        }
    }

    pub fn has_classes(&self) -> bool {
        !self.info.classes.is_empty() || self.runs_suite_file()
    }

    /// Whether Surefire's scan has found this class, or another with the same top-level class.
    pub fn lists(&self, class: &str) -> bool {
        self.info.classes.iter().any(|listed| top_level(listed) == top_level(class))
    }

    /// The unit that a class, or a class nested in it, belongs to.
    pub fn unit(&self, class: &str) -> UnitId {
        UnitId::new(format!("{}/{}{}", self.project, top_level(class), self.suffix))
    }

    pub fn class<'a>(&self, unit: &'a UnitId) -> &'a str {
        &unit.as_str()[self.project.len() + 1..unit.as_str().len() - self.suffix.len()]
    }

    /// Whether a TestNG suite file decides which classes run. `-Dtest` overrules such a file.
    pub fn runs_suite_file(&self) -> bool {
        !self.info.suite_xml_files.is_empty() && self.info.test.is_empty()
    }

    /// Surefire before 3 also takes `forkMode`, which overrides `forkCount` unless it has its default value.
    fn forks(&self) -> Forks {
        match (self.info.fork_mode.as_str(), self.info.fork_count.as_str()) {
            ("never" | "none", _) | ("" | "once", "0") => Forks::None,
            ("always" | "pertest", _) | ("" | "once", "" | "1") => Forks::One,
            _ => Forks::Several,
        }
    }

    pub fn has_one_fork(&self) -> bool {
        self.forks() == Forks::One
    }

    /// Whether a failure may cut other classes short.
    pub fn stops_early(&self) -> bool {
        let limit =
            self.info.configuration.iter().find_map(|line| line.strip_prefix("skipAfterFailureCount="));
        limit.is_some_and(|failures| failures != "0")
    }

    /// Whether the tests run in a forked JVM, which can be given the agent. A `serial` round always forks.
    pub fn takes_agent(&self, serial: bool) -> bool {
        serial || self.forks() != Forks::None
    }

    /// Whether TestNG chooses its own order. From Surefire 3.6 on, TestNG runs as a JUnit Platform engine,
    /// which does not keep the order in which the classes are given.
    fn test_ng_chooses_order(&self) -> bool {
        let release: Vec<u32> =
            self.info.plugin_version.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
        self.info.has_test_ng && release[..] >= [3, 6][..]
    }

    fn is_parallel(&self) -> bool {
        !matches!(self.info.parallel.as_str(), "" | "none" | "false")
    }

    pub fn is_fork_per_class(&self) -> bool {
        matches!(self.info.fork_mode.as_str(), "always" | "pertest" | "perthread")
            || self.info.reuse_forks == Some(false)
    }

    /// Whether Surefire can be invoked once for each class without changing what the project does.
    pub fn goes_class_by_class(&self, serial: bool) -> bool {
        self.is_fork_per_class()
            && (serial || self.forks() == Forks::One)
            && self.cannot_omit_units().is_none()
    }

    fn cannot_omit_units(&self) -> Option<&'static str> {
        if self.runs_suite_file() {
            return Some("a TestNG suite file names the classes");
        }
        (!self.info.test.is_empty() && !self.info.can_negate_tests)
            .then_some("this Surefire cannot narrow -Dtest")
    }

    fn has_unknown_later_step(&self) -> bool {
        self.info.later_steps.iter().any(|step| plugins::may_judge_tests(step))
    }

    fn has_coverage_gate(&self) -> bool {
        self.info.has_later_gate
            || self.info.later_steps.iter().any(|step| Role::of_id(step) == Role::CoverageGate)
    }

    /// Why every test has to run, if a later step of the build might judge a partial run wrongly.
    pub fn needs_every_test(&self) -> Option<&'static str> {
        if self.has_unknown_later_step() {
            return Some("a plugin that runs after the tests may judge their results");
        }
        self.has_coverage_gate().then_some("a coverage gate needs the coverage of every test")
    }

    /// `JaCoCo`'s agent, if greentest should add the coverage of unaffected units to its file. That is so if a later
    /// step reads the file. It is also so if the build `publishes`, since a tool such as Sonar often follows.
    pub fn agent_that_needs_coverage(&self, publishes: bool) -> Option<JacocoAgent> {
        let is_read = publishes || self.has_coverage_gate() || self.reports_coverage();
        JacocoAgent::of(self).filter(|agent| is_read && agent.writes_file())
    }

    /// Surefire's own folders: the one through which it talks to a fork, and the one for its reports.
    pub fn own_folders(&self) -> Vec<PathBuf> {
        let temporary =
            Some(self.info.temp_dir.as_str()).filter(|name| !name.is_empty()).unwrap_or("surefire");
        vec![self.info.build_directory.join(temporary), self.reports().to_owned()]
    }

    /// Whether a class's results may arrive after the class has ended, as they do with Surefire's `parallel`.
    pub fn reports_late(&self) -> bool {
        self.is_parallel()
    }

    pub fn is_debugged(&self) -> bool {
        !matches!(self.info.debug_forked_process.as_str(), "" | "false")
            || self.info.arg_line.contains("jdwp")
    }

    /// Why Surefire cannot be invoked again for some of the classes after a failure.
    pub fn cannot_rerun(&self) -> Option<&'static str> {
        self.cannot_omit_units()
            .or(self.stops_early().then_some("skipAfterFailureCount cuts the other classes short"))
            .or(self.is_debugged().then_some("the test JVM would wait for a debugger again"))
    }

    /// Whether a coverage agent measures the tests, and a later step of this build makes its report.
    fn reports_coverage(&self) -> bool {
        let is_report = |step: &String| step.starts_with("org.jacoco:jacoco-maven-plugin:report");
        self.info.later_steps.iter().any(is_report) && JacocoAgent::of(self).is_some()
    }

    fn control(&self, has_agent: bool, serial: bool) -> Control {
        let cause = |applies: bool, cause: &'static str| applies.then_some(cause);
        let cannot_omit_units = self.cannot_omit_units();
        let cannot_gate = cannot_omit_units
            .or(cause(!self.takes_agent(serial), "forkCount=0 runs the tests inside Maven"))
            .or(cause(!has_agent, "the agent is not available"))
            .or(cause(self.is_parallel(), "Surefire runs the classes in parallel"));
        let gate_obstacle = cannot_gate.filter(|_| !self.goes_class_by_class(serial));
        Control {
            cannot_order: gate_obstacle
                .or(cause(self.forks() == Forks::Several && !serial, "several forks share the classes"))
                .or(cause(
                    self.test_ng_chooses_order() && !self.goes_class_by_class(serial),
                    "Surefire 3.6 leaves the order to TestNG",
                ))
                .or(cause(
                    self.info.classes.len() == 1 && !self.suites.is_empty(),
                    "the suite sets the order of its members",
                )),
            cannot_stop: gate_obstacle.or(cause(
                self.info.has_test_ng && !self.goes_class_by_class(serial),
                "TestNG cannot be stopped between classes",
            )),
            cannot_omit_units: cannot_omit_units.or(self.needs_every_test()),
            reuses_coverage: self.reuses_coverage,
            can_omit_unaffected: self.reuses_coverage
                && cannot_omit_units.is_none()
                && !self.has_unknown_later_step(),
            has_unlisted_units: cannot_omit_units.is_some(),
            cannot_rerun: self.cannot_rerun(),
            process_per_unit: self.is_fork_per_class(),
            runs_units_concurrently: self.forks() != Forks::One,
            can_choose_jit: has_agent
                && self.takes_agent(false)
                && !tuning::has_chosen_jit(&self.info.configuration),
            ..Control::default()
        }
    }

    pub fn module(&self, has_agent: bool, serial: bool) -> Module {
        let mut classes: Vec<&String> = self.info.classes.iter().collect();
        match self.info.run_order.to_lowercase().as_str() {
            "alphabetical" => classes.sort(),
            "reversealphabetical" => classes.sort_by(|a, b| b.cmp(a)),
            _ => {}
        }
        let mut units: Vec<Unit> = Vec::new();
        let mut unit_indexes = HashMap::new();
        // A suite comes after its members, since it ends after them.
        for class in classes.into_iter().flat_map(|it| self.suites.members_of(it).iter().chain([it])) {
            let file = self.info.test_classes_directory.join(class.replace('.', "/") + ".class");
            let facts = ClassFacts::read(&file);
            let index = *unit_indexes.entry(top_level(class)).or_insert_with(|| {
                let source =
                    facts.as_ref().and_then(|facts| self.find_source(class, facts.source_file.as_ref()?));
                let source = source.or(facts.is_some().then_some(file));
                units.push(Unit { id: self.unit(class), source, may_hold_tests: false });
                units.len() - 1
            });
            units[index].may_hold_tests |=
                facts.is_none_or(|facts| facts.may_hold_tests) && !self.runs_suite_file();
        }
        Module {
            id: self.id.clone(),
            project: self.project.clone(),
            units,
            control: self.control(has_agent, serial),
            is_named_or_debugged: !self.info.test.is_empty() || self.is_debugged(),
            reruns: !matches!(self.info.rerun_failing_tests_count.as_str(), "" | "0"),
            has_coverage: self.reports_coverage(),
        }
    }

    fn find_source(&self, class: &str, file: &str) -> Option<PathBuf> {
        let package = class.rsplit_once('.').map_or(String::new(), |(package, _)| package.replace('.', "/"));
        // Also look in the usual folders of other languages, since their plugins do not all tell Maven of
        // their folders.
        let siblings =
            ["kotlin", "groovy", "scala"].map(|name| self.info.test_source_directory.with_file_name(name));
        let roots = self.info.test_source_roots.iter().cloned().chain(siblings);
        roots.map(|root| root.join(&package).join(file)).find(|path| path.is_file())
    }

    /// A Surefire exclude that leaves out every class except the `launched` ones. It is a regular expression,
    /// because a plain pattern would match a class of the same name in any longer package too.
    pub fn exclude_all_but(&self, launched: &[String]) -> String {
        let kept: HashSet<&str> = launched.iter().map(String::as_str).collect();
        let (kept, dropped): (Vec<&str>, Vec<&str>) =
            self.info.classes.iter().map(String::as_str).partition(|class| kept.contains(top_level(class)));
        let any_of = |classes: &[&str]| {
            let names: Vec<String> =
                classes.iter().map(|class| class.replace('.', "/").replace('$', r"\$")).collect();
            format!(r"({})\.class", names.join("|"))
        };
        // Surefire compiles the pattern anew for each file, so name whichever list is shorter: the dropped
        // classes or the kept ones.
        match dropped.len() {
            0 => String::new(),
            count if count <= kept.len() => format!("%regex[{}]", any_of(&dropped)),
            // Surefire forbids `!`, so there can be no negative lookahead. Instead, the atomic group consumes
            // the whole name of a kept class, and the rest of the pattern then fails to match.
            _ => format!(r"%regex[(?>{}|).*\.class]", any_of(&kept)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn execution(id: &str, classes: &[&str]) -> Execution {
        let classes = classes.iter().map(ToString::to_string).collect();
        Execution::new(ModuleInfo {
            project: "core".into(),
            goal: "test".into(),
            execution_id: id.into(),
            classes,
            ..ModuleInfo::default()
        })
    }

    #[test]
    fn a_unit_is_the_top_level_class_in_its_execution() {
        assert_eq!(
            execution("default-test", &[]).unit("com.acme.CartTest$Empty").as_str(),
            "core/com.acme.CartTest"
        );
        let slow = execution("slow", &[]);
        assert_eq!(slow.unit("a.$Odd").as_str(), "core/a.$Odd@slow");
        assert_eq!(slow.class(&slow.unit("a.B")), "a.B");
    }

    #[test]
    fn the_exclude_names_the_shorter_list() {
        let execution = execution("default-test", &["a.A", "a.A$Inner", "a.B", "C"]);
        let exclude = |kept: &[&str]| {
            execution.exclude_all_but(&kept.iter().map(ToString::to_string).collect::<Vec<_>>())
        };
        assert_eq!(exclude(&["a.A", "a.B", "C"]), "");
        assert_eq!(exclude(&["a.B", "C"]), r"%regex[(a/A|a/A\$Inner)\.class]");
        assert_eq!(exclude(&["C"]), r"%regex[(?>(C)\.class|).*\.class]");
    }
}
