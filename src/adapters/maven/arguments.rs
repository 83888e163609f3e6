//! Parses a Maven command line, as far as is needed to know its goals, profiles and properties, and to add or
//! remove arguments.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::adapters::Request;
use crate::domain::unit::UnitKind;

pub const EXTENSION_PATH: &str = "maven.ext.class.path";

/// Properties that only say which tests run. A resident is given their values afresh for each build.
const FILTERS: [&str; 5] =
    ["test", "groups", "excludedGroups", "failIfNoTests", "surefire.failIfNoSpecifiedTests"];

/// The phases that leave what they build on this machine.
const LOCAL_GOALS: [&str; 5] = ["clean", "test", "package", "verify", "install"];

/// Options whose value is the next word, each as its short name and its long name.
const WITH_VALUE: [(&str, &str); 17] = [
    ("-D", "--define"),
    ("-P", "--activate-profiles"),
    ("-T", "--threads"),
    ("-f", "--file"),
    ("-pl", "--projects"),
    ("-rf", "--resume-from"),
    ("-s", "--settings"),
    ("-gs", "--global-settings"),
    ("-ps", "--project-settings"),
    ("-is", "--install-settings"),
    ("-t", "--toolchains"),
    ("-gt", "--global-toolchains"),
    ("-it", "--install-toolchains"),
    ("-l", "--log-file"),
    ("-b", "--builder"),
    ("-fos", "--fail-on-severity"),
    ("-af", "--at-file"),
];

/// One option with its value, a flag, or a goal.
#[derive(Clone, Debug)]
struct Argument {
    /// The short name of an option that has a value; "" for a flag or a goal.
    option: &'static str,
    value: String,
    words: Vec<OsString>,
}

impl Argument {
    fn is_goal(&self) -> bool {
        self.option.is_empty() && !self.value.starts_with('-')
    }

    fn property(&self, name: &str) -> Option<&str> {
        let (key, value) = self.value.split_once('=').unwrap_or((&self.value, "true"));
        (self.option == "-D" && key == name).then_some(value)
    }
}

#[derive(Clone, Debug)]
pub struct Arguments {
    typed: Vec<Argument>,
    /// The arguments that Maven adds from its files and the environment, lowest precedence first.
    implicit: Vec<Argument>,
}

impl Arguments {
    pub fn new(words: &[OsString]) -> Self {
        Self { typed: parse(words), implicit: Vec::new() }
    }

    /// Adds the arguments from `.mvn/` in `base`, from `MAVEN_OPTS` and from `MAVEN_ARGS`.
    pub fn with_implicit(mut self, base: &Path) -> Self {
        let file = |name: &str| fs::read_to_string(base.join(".mvn").join(name)).unwrap_or_default();
        let variable = |name: &str| env::var(name).unwrap_or_default();
        let words = |text: String| -> Vec<OsString> {
            text.lines()
                .filter(|line| !line.starts_with('#'))
                .flat_map(str::split_whitespace)
                .map(Into::into)
                .collect()
        };
        let for_jvm = [file("jvm.config"), variable("MAVEN_OPTS")].map(words).concat();
        self.implicit = parse(&for_jvm).into_iter().filter(|argument| argument.option == "-D").collect();
        for argument in parse(&words(file("maven.config"))) {
            // Join a word that looks like a goal to the argument before it. Since Maven 3.9, each line of
            // `maven.config` is one argument, even with spaces, and no release allows a goal in that file.
            match self.implicit.last_mut().filter(|_| argument.is_goal()) {
                Some(last) => last.value = format!("{} {}", last.value, argument.value),
                None => self.implicit.push(argument),
            }
        }
        self.implicit.extend(parse(&words(variable("MAVEN_ARGS"))));
        self
    }

    fn all(&self) -> impl DoubleEndedIterator<Item = &Argument> {
        self.implicit.iter().chain(&self.typed)
    }

    fn values(&self, option: &str) -> impl Iterator<Item = &str> {
        self.all().filter(move |argument| argument.option == option).map(|argument| argument.value.as_str())
    }

    fn goals(&self) -> impl Iterator<Item = &str> {
        self.all().filter(|argument| argument.is_goal()).map(|argument| argument.value.as_str())
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.all().rev().find_map(|argument| argument.property(name))
    }

    pub fn has(&self, option: &str) -> bool {
        self.values(option).next().is_some()
    }

    /// The pom, or its folder, that `-f` names.
    pub fn file(&self) -> Option<PathBuf> {
        self.values("-f").next().map(PathBuf::from)
    }

    fn is_debugging(&self) -> bool {
        ["maven.surefire.debug", "maven.failsafe.debug"]
            .iter()
            .any(|name| self.property(name).is_some_and(|on| on != "false"))
            || self.property("argLine").is_some_and(|line| line.contains("jdwp"))
    }

    pub fn request(&self) -> Request {
        let mut mode: Vec<String> =
            self.values("-P").flat_map(|list| list.split(',')).map(|name| format!("-P{name}")).collect();
        mode.sort();
        let methods = self.property("test").filter(|test| test.contains('#')).map(|test| ("test", test));
        let groups =
            ["groups", "excludedGroups"].into_iter().filter_map(|name| Some((name, self.property(name)?)));
        mode.extend(groups.chain(methods).map(|(name, value)| format!("-D{name}={value}")));
        mode.extend(self.is_debugging().then(|| "debug".to_owned()));
        let publishes = self.goals().find(|goal| !matches!(*goal, "clean" | "test")).map(str::to_owned);
        let is_verbose =
            |argument: &Argument| matches!(argument.value.as_str(), "-X" | "--debug" | "-v" | "-version");
        Request {
            // In these cases the user wants to see Maven's output, not only a verdict.
            shows_build: publishes.is_some() || self.is_debugging() || self.all().any(is_verbose),
            arguments: self.typed.iter().flat_map(|argument| argument.words.clone()).collect(),
            unit_kind: UnitKind::JavaClass,
            filters: ["test", "groups", "excludedGroups"]
                .iter()
                .filter_map(|name| Some(format!("-D{name}={}", self.property(name)?)))
                .collect(),
            mode: mode.join(" "),
            publishes,
            releases: self.goals().any(|goal| !LOCAL_GOALS.contains(&goal))
                || self.property("performRelease").is_some_and(|value| value != "false"),
            cleans: self.goals().any(|goal| goal == "clean"),
            ..Request::default()
        }
    }

    /// The arguments that the user typed, followed by `test` if they name no goal.
    pub fn words(&self) -> Vec<OsString> {
        let goal = (!self.typed.iter().any(Argument::is_goal)).then(|| "test".into());
        self.typed.iter().flat_map(|argument| argument.words.clone()).chain(goal).collect()
    }

    pub fn updates_snapshots(&self) -> bool {
        self.values("").any(|flag| matches!(flag, "-U" | "--update-snapshots"))
    }

    /// The [`FILTERS`] that a resident can change between builds. A filter is left out if it contains
    /// `${...}`, or if Maven's files or variables set it, since Maven evaluates those only as it starts.
    fn filter_names(&self) -> impl Iterator<Item = &'static str> {
        FILTERS.into_iter().filter(|name| {
            self.implicit.iter().all(|it| it.property(name).is_none())
                && self.property(name).is_none_or(|it| !it.contains("${"))
        })
    }

    /// The filters for a resident's next build, each as `name=value`, or as its name if it is not set.
    pub fn filters(&self) -> Vec<String> {
        self.filter_names()
            .map(|name| {
                self.property(name).map_or_else(|| name.to_owned(), |value| format!("{name}={value}"))
            })
            .collect()
    }

    pub fn with<const N: usize>(mut self, words: [&str; N]) -> Self {
        self.typed.splice(..0, parse(&words.map(Into::into)));
        self
    }

    pub fn without_filters(self) -> Self {
        self.filter_names().fold(self.clone(), Self::without_property)
    }

    pub fn without_property(mut self, name: &str) -> Self {
        self.typed.retain(|argument| argument.property(name).is_none());
        self
    }

    pub fn without_option(mut self, option: &str) -> Self {
        self.typed.retain(|argument| argument.option != option);
        self
    }

    pub fn without_clean(mut self) -> Self {
        self.typed.retain(|argument| !(argument.is_goal() && argument.value == "clean"));
        self
    }
}

fn parse(words: &[OsString]) -> Vec<Argument> {
    let mut arguments = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        let mut argument = Argument { option: "", value: text.to_string(), words: vec![word.clone()] };
        for (short, long) in WITH_VALUE {
            // Only -D, -P and -T can be recognised when the value follows with no space or `=`, as in `-T4`.
            let attached = text.strip_prefix(short).filter(|_| matches!(short, "-D" | "-P" | "-T"));
            let assigned = [short, long].iter().find_map(|name| text.strip_prefix(name)?.strip_prefix('='));
            if text == short || text == long {
                argument.words.extend(words.next().cloned());
                argument.value =
                    argument.words.get(1).map(|value| value.to_string_lossy().into()).unwrap_or_default();
            } else if let Some(value) = assigned.or(attached) {
                value.clone_into(&mut argument.value);
            } else {
                continue;
            }
            argument.option = short;
            break;
        }
        arguments.push(argument);
    }
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments(line: &str) -> Arguments {
        Arguments::new(&line.split_whitespace().map(Into::into).collect::<Vec<_>>())
    }

    #[test]
    fn an_options_value_is_no_goal() {
        let line = "-pl core -P fast -D a=b --threads 2 -f sub/pom.xml -fae";
        assert_eq!(arguments(line).words().join(" ".as_ref()), format!("{line} test").as_str());
        assert_eq!(arguments(line).request().publishes, None);
        assert_eq!(arguments(line).file(), Some("sub/pom.xml".into()));
    }

    #[test]
    fn any_goal_but_clean_and_test_may_publish() {
        assert_eq!(arguments("clean test").request().publishes, None);
        assert_eq!(arguments("clean deploy -o").request().publishes.as_deref(), Some("deploy"));
        for (line, releases) in [
            ("clean install", false),
            ("deploy", true),
            ("verify release:perform", true),
            ("install -DperformRelease", true),
        ] {
            assert_eq!(arguments(line).request().releases, releases, "{line}");
        }
        assert_eq!(arguments("clean").words(), ["clean"]);
    }

    #[test]
    fn only_what_changes_a_class_makes_another_mode() {
        assert_eq!(arguments("-o -Dtest=Cart* -T2").request().mode, "");
        assert_eq!(
            arguments("-Pb,a --define groups=slow -Dtest=A#b").request().mode,
            "-Pa -Pb -Dgroups=slow -Dtest=A#b"
        );
    }

    #[test]
    fn the_command_line_beats_mavens_config_file() {
        let base = tempfile::tempdir().unwrap();
        fs::create_dir(base.path().join(".mvn")).unwrap();
        fs::write(base.path().join(".mvn/maven.config"), "# deploy\r\n-T\r\n2\r\n-Da=file -Db=two words\r\n")
            .unwrap();
        let arguments = arguments("-Da=typed").with_implicit(base.path());
        assert_eq!((arguments.property("a"), arguments.property("b")), (Some("typed"), Some("two words")));
        assert!(arguments.has("-T") && arguments.request().publishes.is_none());
    }
}
