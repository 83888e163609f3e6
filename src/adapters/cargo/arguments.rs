//! Reads the arguments of `cargo test`, and the arguments that Cargo passes on to libtest.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::Path;

use crate::adapters::Request;
use crate::domain::unit::UnitKind;

/// Cargo's options whose value may be the next word.
const WITH_VALUE: [&str; 22] = [
    "-p",
    "--package",
    "--exclude",
    "--bin",
    "--example",
    "--test",
    "--bench",
    "-F",
    "--features",
    "-j",
    "--jobs",
    "--profile",
    "--target",
    "--target-dir",
    "-m",
    "--manifest-path",
    "--color",
    "--lockfile-path",
    "--message-format",
    "--config",
    "-Z",
    "-C",
];

/// Cargo's options that are part of the mode, because they change what a test costs.
const MODE_OPTIONS: [&str; 8] = [
    "-r",
    "--release",
    "--profile",
    "--target",
    "-F",
    "--features",
    "--all-features",
    "--no-default-features",
];

/// An option with its value, a flag, or a filter on test names. A filter has an empty `name`.
#[derive(Clone, Debug)]
struct Argument {
    name: String,
    value: OsString,
    words: Vec<OsString>,
}

fn parse(words: &[OsString], with_value: &[&str]) -> Vec<Argument> {
    let mut words = words.iter();
    let mut arguments = Vec::new();
    while let Some(word) = words.next() {
        let text = word.to_string_lossy();
        let attached = with_value.iter().find_map(|&short| {
            Some((short, text.strip_prefix(short).filter(|rest| short.len() == 2 && !rest.is_empty())?))
        });
        let (name, value) = match attached.or(text.split_once('=')) {
            _ if !text.starts_with('-') => ("", word.clone()),
            Some((name, value)) => (name, value.into()),
            None => (text.as_ref(), OsString::new()),
        };
        let next = with_value.contains(&text.as_ref()).then(|| words.next()).flatten();
        let words = [word].into_iter().chain(next).cloned().collect();
        arguments.push(Argument { name: name.to_owned(), value: next.cloned().unwrap_or(value), words });
    }
    arguments
}

#[derive(Clone, Debug)]
pub struct Arguments {
    /// The rustup toolchain, such as `+nightly`, which must come before the subcommand.
    pub toolchain: Option<OsString>,
    /// The arguments that follow `cargo test`.
    pub words: Vec<OsString>,
    cargo: Vec<Argument>,
    libtest: LibtestArguments,
}

impl Arguments {
    pub fn new(words: &[OsString]) -> Self {
        let mut words = words.iter().cloned().peekable();
        let toolchain = words.next_if(|word| word.as_encoded_bytes().starts_with(b"+"));
        words.next_if(|word| word == "test");
        let words: Vec<OsString> = words.collect();
        let mut sides = words.splitn(2, |word| word == "--");
        let cargo = parse(sides.next().unwrap_or_default(), &WITH_VALUE);
        Self { toolchain, cargo, libtest: LibtestArguments::new(sides.next().unwrap_or_default()), words }
    }

    pub fn values(&self, name: &str) -> impl Iterator<Item = &OsStr> {
        self.cargo
            .iter()
            .filter(move |argument| argument.name == name)
            .map(|argument| argument.value.as_os_str())
    }

    pub fn has(&self, name: &str) -> bool {
        self.values(name).next().is_some()
    }

    /// The manifest that the arguments name, if they do.
    pub fn manifest(&self) -> Option<&OsStr> {
        self.values("--manifest-path").chain(self.values("-m")).next()
    }

    /// The arguments that say what Cargo builds, without those that say how much it prints.
    pub fn for_building(&self) -> impl Iterator<Item = &OsString> {
        let is_kept = |argument: &&Argument| {
            let name = argument.name.as_str();
            !matches!(name, "--quiet" | "--verbose" | "--color" | "--doc" | "--no-fail-fast")
                && !name.strip_prefix('-').is_some_and(|flags| flags.chars().all(|it| it == 'q' || it == 'v'))
        };
        self.cargo.iter().filter(is_kept).flat_map(|argument| &argument.words)
    }

    /// Whether the user has given a filter on test names, to Cargo or to libtest.
    pub fn names_tests(&self) -> bool {
        self.has("") || self.libtest.has(&[""])
    }

    pub fn request(&self) -> Request {
        let of_cargo = self
            .cargo
            .iter()
            .filter(|argument| argument.name.is_empty() || MODE_OPTIONS.contains(&argument.name.as_str()));
        let of_libtest = self.libtest.0.iter().filter(|argument| {
            ["--ignored", "--include-ignored"].iter().chain(&FILTERS).any(|&name| name == argument.name)
        });
        let to_text =
            |argument: &Argument| format!("{} {}", argument.name, argument.value.display()).trim().to_owned();
        let is_filter = |argument: &&Argument| FILTERS.contains(&argument.name.as_str());
        Request {
            arguments: self.toolchain.iter().chain(&self.words).cloned().collect(),
            unit_kind: UnitKind::RustModule,
            filters: self.cargo.iter().chain(&self.libtest.0).filter(is_filter).map(to_text).collect(),
            mode: of_cargo.chain(of_libtest).map(to_text).collect::<Vec<_>>().join(" "),
            shows_build: self.libtest.has(&["--nocapture", "--no-capture", "--show-output"]),
            starts_by_compiling: true,
            ..Request::default()
        }
    }

    /// The reason, if there is one, to leave a run with these arguments to plain `cargo test`.
    pub fn obstacle(&self, dir: &Path) -> Option<String> {
        let of_cargo =
            ["--no-run", "--message-format", "--unit-graph"].into_iter().find(|name| self.has(name));
        let asks_for_other_output = |argument: &&Argument| match argument.name.as_str() {
            "--format" => argument.value != "pretty" && argument.value != "terse",
            name => matches!(name, "--list" | "--help" | "-h" | "--logfile" | "--bench"),
        };
        if let Some(name) = of_cargo.or(self
            .libtest
            .0
            .iter()
            .find(asks_for_other_output)
            .map(|argument| argument.name.as_str()))
        {
            return Some(format!("`{name}` asks for Cargo's own output, not for an ordinary test run"));
        }
        // Refuse a `--config` that may set a runner or rustdoc, since `--config` takes precedence over the
        // variables that point Cargo to greentest's shims (see `capture`).
        let overrides_shims = |setting: &OsStr| {
            let text = fs::read_to_string(dir.join(setting))
                .unwrap_or_else(|_| setting.to_string_lossy().into_owned());
            text.contains("runner") || text.contains("rustdoc")
        };
        self.values("--config").any(overrides_shims).then(|| {
            "`--config` sets a runner or rustdoc; set it in .cargo/config.toml or a variable".to_owned()
        })
    }
}

/// libtest's arguments that choose tests by name. The empty name stands for a plain filter.
const FILTERS: [&str; 3] = ["", "--skip", "--exact"];

/// libtest's options for the output format. They are dropped, since terse output does not name the tests.
const FORMATS: [&str; 3] = ["-q", "--quiet", "--format"];

/// The arguments of one test binary.
#[derive(Clone, Debug)]
pub struct LibtestArguments(Vec<Argument>);

impl LibtestArguments {
    pub fn new(words: &[OsString]) -> Self {
        Self(parse(
            words,
            &["--skip", "--test-threads", "--color", "--format", "--logfile", "--shuffle-seed", "-Z"],
        ))
    }

    fn has(&self, names: &[&str]) -> bool {
        self.0.iter().any(|argument| names.contains(&argument.name.as_str()))
    }

    fn without<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = OsString> {
        self.0
            .iter()
            .filter(|argument| !names.contains(&argument.name.as_str()))
            .flat_map(|argument| argument.words.clone())
    }

    /// Whether greentest knows what every argument means, and so may split the tests over several processes.
    pub fn are_understood(&self) -> bool {
        let harmless = [
            "--ignored",
            "--include-ignored",
            "--nocapture",
            "--no-capture",
            "--show-output",
            "--test",
            "--test-threads",
            "--color",
        ];
        self.without(&[&harmless[..], &FILTERS, &FORMATS].concat()).next().is_none()
    }

    pub fn threads(&self) -> Option<&OsStr> {
        self.0
            .iter()
            .find(|argument| argument.name == "--test-threads")
            .map(|argument| argument.value.as_os_str())
    }

    pub fn with_one_thread(&self) -> Self {
        Self::new(&self.without(&["--test-threads"]).chain(["--test-threads=1".into()]).collect::<Vec<_>>())
    }

    pub fn for_all(&self) -> Vec<OsString> {
        self.without(&FORMATS).collect()
    }

    pub fn for_listing(&self) -> Vec<OsString> {
        ["--list", "--format", "terse"]
            .map(OsString::from)
            .into_iter()
            .chain(self.without(&FORMATS))
            .collect()
    }

    /// The arguments that run exactly these tests. The user's filters are dropped, since they were already applied
    /// when the tests were listed.
    pub fn for_only<'a>(&self, tests: impl Iterator<Item = &'a str>) -> Vec<OsString> {
        self.without(&[FILTERS, FORMATS].concat())
            .chain(["--exact".into()])
            .chain(tests.map(OsString::from))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split_whitespace().map(Into::into).collect()
    }

    #[test]
    fn a_leading_test_is_dropped_and_a_later_one_is_a_filter() {
        assert!(
            !Arguments::new(&words("+stable test -p core --test api -Fserde -- --skip slow")).names_tests()
        );
        assert!(Arguments::new(&words("--workspace test")).names_tests());
        assert!(Arguments::new(&words("-- --test-threads 2 cart")).names_tests());
    }

    #[test]
    fn only_what_changes_a_unit_makes_another_mode() {
        let mode = |line| Arguments::new(&words(line)).request().mode;
        assert_eq!(mode("--workspace -q --offline -- --nocapture --test-threads=1"), "");
        assert_eq!(mode("--release --features=a cart -- --ignored"), "--release --features a cart --ignored");
    }

    #[test]
    fn a_part_of_a_binary_keeps_every_argument_but_the_filters() {
        let arguments = LibtestArguments::new(&words("cart --skip slow --ignored --quiet --test-threads 2"));
        assert_eq!(
            arguments.for_only(["cart::adds"].into_iter()),
            words("--ignored --test-threads 2 --exact cart::adds")
        );
        assert!(arguments.are_understood() && !LibtestArguments::new(&words("--shuffle")).are_understood());
    }
}
