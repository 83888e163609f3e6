//! What is remembered of a test binary, so that it need not be analysed again, nor be compiled after an edit to a
//! function that it has no code of.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::capture::Launch;
use super::compilation::Compilation;
use super::inputs::Inputs;
use crate::domain::input::{Input, InputKind};
use crate::domain::unit::Fingerprint;
use crate::inputs::{InputState, SavedInputs, Stamp, changed_since, stamp};
use crate::platform::cache_file;
use crate::rust::binary::Fingerprinter;
use crate::rust::reach::BinaryReach;

const KIND: &str = "binaries";

#[derive(Serialize, Deserialize)]
pub struct BinaryRecord {
    binary: PathBuf,
    stamp: Stamp,
    /// Sorted by name.
    pub tests: Vec<String>,
    /// For each test that shares state with others, a fingerprint of the names of them all.
    pub groups: HashMap<String, Fingerprint>,
    /// The state of [`Inputs::variables_of_binary`].
    pub variables: Fingerprint,
    /// How the binary was compiled and started. Only a build can tell whether that has changed.
    set_up: SavedInputs,
    /// The sources that decide whether the binary compiles, and what code it has.
    code: SavedInputs,
    own_files: Vec<PathBuf>,
    library_files: Vec<PathBuf>,
    /// A test starts a program, and the workspace builds one. Nearly any edit changes that program, and so makes the
    /// test run. Skipping the binary's build would then only lead to a second build.
    may_start_workspace_program: bool,
}

impl BinaryRecord {
    /// Returns `None` if the binary is missing.
    pub fn new(
        name: &str,
        launch: &Launch,
        tests: Vec<String>,
        compilation: &Compilation<'_>,
        reach: &BinaryReach,
        inputs: &Inputs<'_>,
    ) -> Option<Self> {
        let (input_state, mut groups) = (&inputs.input_state, HashMap::new());
        for group in reach.groups.iter().filter(|group| group.tests.len() > 1) {
            let names = || group.tests.iter().map(|&test| tests[test].clone());
            let fingerprint = Fingerprint::of_all(names());
            groups.extend(names().map(|name| (name, fingerprint)));
        }
        let sources = compilation.sources();
        let functions: Vec<usize> =
            sources.functions_that_affect_callers().chain(reach.functions.clone()).collect();
        let code =
            [sources.declarations.clone(), sources.inputs(&functions), vec![terminal_variables(input_state)]];
        Some(Self {
            binary: launch.binary(),
            stamp: stamp(&fs::metadata(launch.binary()).ok()?),
            variables: input_state.state(&Inputs::variables_of_binary(name)),
            tests,
            groups,
            set_up: SavedInputs::new(
                [vec![inputs.launch(name, launch)], compilation.set_up.clone()].concat(),
                input_state,
            ),
            code: SavedInputs::new(code.concat(), input_state),
            own_files: compilation.own_crate().files.clone(),
            library_files: compilation.library_files().cloned().collect(),
            may_start_workspace_program: reach.groups.iter().any(|group| group.effects.starts_programs)
                && inputs.built.local_artifacts().any(|artifact| artifact.programs().next().is_some()),
        })
    }

    pub fn save(&self, cache: &Cache) {
        cache_file::write(&file(cache, &self.binary), self);
    }

    /// The record of a binary that Cargo has just built or skipped, if it still describes that binary.
    pub fn load(cache: &Cache, binary: &Path, input_state: &InputState) -> Option<Self> {
        let record: Self = cache_file::read(&file(cache, binary))?;
        let has_same_code = match fs::metadata(binary) {
            Ok(metadata) => stamp(&metadata) == record.stamp,
            Err(_) => record.is_unaffected(input_state),
        };
        (has_same_code && record.set_up.are_unchanged(input_state)).then_some(record)
    }

    /// The binaries that Cargo would compile again, although the edits since they were built cannot affect them.
    /// Also deletes the records of binaries whose folders have gone.
    pub fn needless_builds(cache: &Cache, input_state: &InputState) -> Vec<PathBuf> {
        let read = |file: PathBuf| {
            let record = cache_file::read::<Self>(&file).filter(|it| it.binary.with_extension("d").exists());
            if record.is_none() {
                let _ = fs::remove_file(file);
            }
            record
        };
        let is_needless = |record: &Self| {
            !record.may_start_workspace_program
                && record.has_edit_in(&record.library_files)
                && record.is_unaffected(input_state)
        };
        cache.files(KIND).filter_map(read).filter(is_needless).map(|record| record.binary).collect()
    }

    /// After any edit to the binary's own crate it is compiled, since even code that never runs can have an error.
    fn is_unaffected(&self, input_state: &InputState) -> bool {
        terminal_variables(input_state);
        !self.has_edit_in(&self.own_files) && self.code.are_unchanged(input_state)
    }

    fn has_edit_in(&self, files: &[PathBuf]) -> bool {
        let (_, _, built_at) = self.stamp;
        files.iter().any(|file| changed_since(file, built_at))
    }
}

/// Sets and returns the input for all the terminal and CI variables. A binary that is not compiled cannot be searched
/// for their names, so its record holds only while none of them changes.
fn terminal_variables(input_state: &InputState) -> Input {
    input_state
        .set_state(InputKind::Setting.of("the terminal's variables"), Fingerprinter::new().all_variables())
}

fn file(cache: &Cache, binary: &Path) -> PathBuf {
    cache.file(KIND, binary.as_os_str().as_encoded_bytes())
}
