//! A test binary, or a crate's doctests, and its units. The tests of one Rust module form a unit.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result};

use super::arguments::LibtestArguments;
use super::artifact::Artifact;
use super::capture::Launch;
use super::doctest_inputs::DoctestInputs;
use super::inputs::Inputs;
use super::listing;
use super::test_inputs::TestInputs;
use crate::adapters::{SelectableCase, Unit};
use crate::domain::input::Input;
use crate::domain::unit::UnitId;

/// A test's name, and the index of its unit in the binary.
pub type Test<'a> = &'a (String, usize);

#[derive(Debug)]
pub enum Contents {
    /// libtest's tests or doctests, in libtest's order, each with the index of its unit in `Binary::units`.
    Listed(Vec<(String, usize)>),
    /// libtest's tests or doctests, run as one unit.
    Unlisted,
    /// `harness = false`: one unit, whose result is the exit code.
    CustomHarness,
}

/// What the single tests of a binary depend on. Both kinds list the tests in the order of [`Contents::Listed`].
pub enum CaseInputs<'a> {
    Tests(TestInputs<'a>),
    Doctests(DoctestInputs<'a>),
}

pub struct Binary<'a> {
    pub name: String,
    pub launch: Launch,
    pub contents: Contents,
    pub units: Vec<Unit>,
    /// What each of its units depends on, besides what a trace shows.
    pub inputs: Vec<Input>,
    /// `None` if its tests cannot be selected one by one.
    pub cases: Option<CaseInputs<'a>>,
    /// False if Cargo was kept from compiling it.
    pub is_built: bool,
}

impl<'a> Binary<'a> {
    /// Lists the binary's tests and groups them into units. `used_names` holds the names given to the binaries
    /// inspected so far. Several binaries can have the same name, as when a test is built for two target triples,
    /// and then `@2` is appended to the second one's name.
    pub fn inspect(
        launch: &Launch,
        inputs: &'a Inputs<'a>,
        used_names: &mut HashSet<String>,
    ) -> Result<Self> {
        let package =
            launch.variable("CARGO_PKG_NAME").map(|name| name.to_string_lossy()).unwrap_or_default();
        let mut unique = |name: String| {
            let mut names =
                (1..=usize::MAX).map(|copy| if copy == 1 { name.clone() } else { format!("{name}@{copy}") });
            names.find(|name| used_names.insert(name.clone())).unwrap_or_default()
        };
        let artifacts = &inputs.built.artifacts;
        if launch.is_doctests {
            let name = launch.value_of("--crate-name").cloned().unwrap_or_default();
            return Self::of_doctests(unique(format!("{package}/doc:{}", name.display())), launch, inputs);
        }
        let artifact = artifacts.iter().find(|artifact| artifact.file() == launch.binary());
        let artifact = artifact
            .with_context(|| format!("Cargo runs {} without saying what it is", launch.binary().display()))?;
        let name = unique(format!("{package}/{}:{}", artifact.kind(), artifact.target().name));
        Self::of_tests(name, launch, artifact, inputs)
    }

    /// A binary that is one unit. `root` is its crate's root file.
    fn whole(name: String, launch: &Launch, root: Option<PathBuf>, inputs: &Inputs<'_>) -> Result<Self> {
        Ok(Self {
            units: vec![Unit { id: UnitId::new(&name), source: root, may_hold_tests: true }],
            inputs: inputs.of(&name, launch)?,
            name,
            launch: launch.clone(),
            contents: Contents::Unlisted,
            cases: None,
            is_built: launch.is_doctests || launch.binary().exists(),
        })
    }

    fn of_doctests(name: String, launch: &Launch, inputs: &'a Inputs<'a>) -> Result<Self> {
        let mut paths = launch.arguments.iter().map(|word| launch.folder().join(word));
        let root = paths.find(|path| path.extension().is_some_and(|it| it == "rs"));
        let is_tested_library = |artifact: &&Artifact| {
            let is_linked = |word: &OsString| {
                word.as_encoded_bytes().ends_with(artifact.file().as_os_str().as_encoded_bytes())
            };
            root.as_deref() == Some(artifact.target().src_path.as_std_path())
                && launch.arguments.iter().any(is_linked)
        };
        // The user's own options for libtest could change which doctests run, and how.
        let library = inputs
            .built
            .artifacts
            .iter()
            .find(is_tested_library)
            .filter(|_| launch.value_of("--test-args").is_none());
        let mut binary = Self::whole(name, launch, root, inputs)?;
        if let Some(compilation) = library.and_then(|library| inputs.compilation(&binary.name, library))
            && let Some(cases) = DoctestInputs::new(&binary.name, launch, compilation, inputs)?
        {
            if !cases.doctests.is_empty() {
                binary.contents =
                    Contents::Listed(cases.doctests.iter().map(|it| (it.name.clone(), 0)).collect());
            }
            binary.cases = Some(CaseInputs::Doctests(cases));
        }
        Ok(binary)
    }

    fn of_tests(
        name: String,
        launch: &Launch,
        artifact: &'a Artifact,
        inputs: &'a Inputs<'a>,
    ) -> Result<Self> {
        let root: PathBuf = artifact.target().src_path.clone().into();
        let binary = Self::whole(name, launch, Some(root.clone()), inputs)?;
        if !artifact.has_harness()? {
            return Ok(Self { contents: Contents::CustomHarness, ..binary });
        }
        let (cases, tests) = match inputs.compilation(&binary.name, artifact) {
            Some(compilation) => {
                let cases = TestInputs::new(&binary.name, launch, compilation, inputs)?;
                let tests = cases.as_ref().map(|cases| cases.tests.clone());
                (cases.map(CaseInputs::Tests), tests)
            }
            None => (None, listing::tests(launch)?),
        };
        let Some(tests) = tests else { return Ok(binary) };
        let (mut units, mut unit_indices) = (Vec::new(), HashMap::new());
        let with_unit_index = |test: String| {
            let module = test.rsplit_once("::").map_or("", |(module, _)| module);
            let unit_index = *unit_indices.entry(module.to_owned()).or_insert_with(|| {
                let id =
                    if module.is_empty() { binary.name.clone() } else { format!("{}/{module}", binary.name) };
                units.push(Unit {
                    id: UnitId::new(id),
                    source: Some(source_of(&root, module)),
                    may_hold_tests: true,
                });
                units.len() - 1
            });
            (test, unit_index)
        };
        let contents = Contents::Listed(tests.into_iter().map(with_unit_index).collect());
        Ok(Self { contents, units, cases, ..binary })
    }

    /// The id of the test at `index` in the binary's list.
    pub fn case_id(&self, index: usize) -> UnitId {
        let (name, unit_index) = &self.tests()[index];
        let unit = &self.units[*unit_index].id;
        match &self.cases {
            Some(CaseInputs::Doctests(cases)) => unit.of_case(&cases.doctests[index].lasting_name),
            _ => unit.of_case(name),
        }
    }

    /// Each unit with its tests, if those can be selected one by one.
    pub fn selectable_cases(&self) -> impl Iterator<Item = (UnitId, Vec<SelectableCase>)> {
        let mut cases = vec![Vec::new(); self.units.len()];
        for (index, (name, unit_index)) in self.tests().iter().enumerate() {
            cases[*unit_index].push(SelectableCase { name: name.clone(), id: self.case_id(index) });
        }
        self.units.iter().map(|unit| unit.id.clone()).zip(cases).filter(|_| self.cases.is_some())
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
