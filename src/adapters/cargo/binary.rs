//! A test binary, or a crate's doctests, and its units. The tests of one Rust module form a unit.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::io::{Read, Seek};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::thread;

use anyhow::{Context, Result};

use super::arguments::LibtestArguments;
use super::artifact::Artifact;
use super::capture::Launch;
use super::inputs::Inputs;
use crate::adapters::Unit;
use crate::domain::input::Input;
use crate::domain::unit::UnitId;
use crate::platform::process;

/// A binary whose list of tests is longer than this runs as one unit, since the names might not fit on a command
/// line.
const MAX_LISTING_BYTES: usize = 200_000;

/// A test's name, and the index of its unit in the binary.
pub type Test<'a> = &'a (String, usize);

#[derive(Debug)]
pub enum Contents {
    /// libtest's tests, in libtest's order, each with the index of its unit in `Binary::units`.
    Listed(Vec<(String, usize)>),
    /// libtest's tests or doctests, run as one unit.
    Unlisted,
    /// `harness = false`: one unit, whose result is the exit code.
    CustomHarness,
}

pub struct Binary {
    pub name: String,
    pub launch: Launch,
    pub contents: Contents,
    pub units: Vec<Unit>,
    /// What each of its units depends on, besides what a trace shows.
    pub inputs: Vec<Input>,
}

impl Binary {
    /// Lists the binary's tests and groups them into units. `used_names` holds the names given to the binaries
    /// inspected so far. Several binaries can have the same name, as when a test is built for two target triples,
    /// and then `@2` is appended to the second one's name.
    pub fn inspect(
        launch: Launch,
        artifacts: &[Artifact],
        inputs: &Inputs<'_>,
        used_names: &mut HashSet<String>,
    ) -> Result<Self> {
        let package =
            launch.variable("CARGO_PKG_NAME").map(|name| name.to_string_lossy()).unwrap_or_default();
        let artifact = artifacts.iter().find(|artifact| artifact.file() == launch.binary());
        let (name, root, contents) = if launch.is_doctests {
            let name = launch
                .arguments
                .iter()
                .skip_while(|word| *word != "--crate-name")
                .nth(1)
                .cloned()
                .unwrap_or_default();
            let root = launch
                .arguments
                .iter()
                .map(|word| launch.folder().join(word))
                .find(|path| path.extension().is_some_and(|it| it == "rs"));
            (format!("{package}/doc:{}", name.display()), root, Contents::Unlisted)
        } else {
            let artifact = artifact.with_context(|| {
                format!("Cargo runs {} without saying what it is", launch.binary().display())
            })?;
            let contents = if artifact.has_harness()? {
                list_tests(&launch)?.map_or(Contents::Unlisted, Contents::Listed)
            } else {
                Contents::CustomHarness
            };
            (
                format!("{package}/{}:{}", artifact.kind(), artifact.target().name),
                Some(artifact.target().src_path.clone().into()),
                contents,
            )
        };
        let name = (1..=usize::MAX)
            .map(|copy| if copy == 1 { name.clone() } else { format!("{name}@{copy}") })
            .find(|name| used_names.insert(name.clone()))
            .unwrap_or(name);
        let unit = |module: &str| Unit {
            id: UnitId::new(if module.is_empty() { name.clone() } else { format!("{name}/{module}") }),
            source: root.as_ref().map(|root| source_of(root, module)),
            may_hold_tests: true,
        };
        let inputs = inputs.of(&name, &launch)?;
        let mut binary = Self { name: name.clone(), launch, contents, units: Vec::new(), inputs };
        let Contents::Listed(tests) = &mut binary.contents else {
            return Ok(Self { units: vec![unit("")], ..binary });
        };
        let mut unit_indices = HashMap::new();
        for (test, unit_index) in tests {
            let module = test.rsplit_once("::").map_or("", |(module, _)| module);
            *unit_index = *unit_indices.entry(module).or_insert_with(|| {
                binary.units.push(unit(module));
                binary.units.len() - 1
            });
        }
        Ok(binary)
    }

    pub fn tests(&self) -> &[(String, usize)] {
        if let Contents::Listed(tests) = &self.contents { tests } else { &[] }
    }

    /// The number of test threads, if the user has set one.
    pub fn thread_limit(&self) -> Option<usize> {
        let arguments = LibtestArguments::new(&self.launch.arguments);
        arguments
            .threads()
            .or(self.launch.variable("RUST_TEST_THREADS").map(OsString::as_os_str))?
            .to_str()?
            .parse()
            .ok()
    }

    pub fn threads(&self) -> usize {
        self.thread_limit().unwrap_or_else(|| thread::available_parallelism().map_or(1, NonZero::get))
    }

    /// The arguments that run these tests, and no others. A binary with no list of tests runs whole.
    pub fn arguments(&self, tests: &[Test<'_>]) -> Vec<OsString> {
        let arguments = LibtestArguments::new(&self.launch.arguments);
        match &self.contents {
            Contents::Listed(all) if tests.len() == all.len() => arguments.for_all(),
            Contents::Listed(_) => arguments.for_only(tests.iter().map(|(name, _)| name.as_str())),
            Contents::Unlisted | Contents::CustomHarness => self.launch.arguments.clone(),
        }
    }
}

/// Asks the binary for its tests; the caller fills in their unit indices. Returns `None` if the listing cannot be
/// trusted, as when the user's runner prints something of its own.
fn list_tests(launch: &Launch) -> Result<Option<Vec<(String, usize)>>> {
    let arguments = LibtestArguments::new(&launch.arguments);
    if !arguments.are_understood() {
        return Ok(None);
    }
    let mut listing = tempfile::tempfile()?;
    let mut command = launch.command(&arguments.for_listing(), None)?;
    command.stdin(Stdio::null()).stdout(listing.try_clone()?).stderr(Stdio::null());
    let mut text = String::new();
    let is_listed = process::run(&mut command, || {}).is_ok_and(crate::domain::exit::Exit::is_success)
        && listing.rewind().and_then(|()| listing.read_to_string(&mut text)).is_ok();
    let name =
        |line: &str| Some((line.strip_suffix(": test").or(line.strip_suffix(": benchmark"))?.to_owned(), 0));
    let tests: Option<Vec<(String, usize)>> = text.lines().map(name).collect();
    Ok(tests.filter(|_| is_listed && text.len() <= MAX_LISTING_BYTES).map(|mut tests| {
        // Sort by name, which is the order in which libtest runs the tests.
        tests.sort();
        tests
    }))
}

/// The source file of a Rust module. For an inline module, this is the file of the nearest enclosing module that
/// has a file. `root` is the crate's root file.
fn source_of(root: &Path, module: &str) -> PathBuf {
    let mut folder = root.with_file_name("");
    let mut source = root.to_owned();
    for name in module.split("::").map(|name| name.trim_start_matches("r#")).filter(|name| !name.is_empty()) {
        let files = [folder.join(format!("{name}.rs")), folder.join(name).join("mod.rs")];
        source = files.into_iter().find(|file| file.is_file()).unwrap_or(source);
        folder.push(name);
    }
    source
}
