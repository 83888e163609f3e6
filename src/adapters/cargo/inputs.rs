//! What a test binary depends on: its own code, how Cargo starts it, and what it uses at run time.
//!
//! A trace shows what the binary uses at run time. Without a trace, the binary depends on all that it could
//! plausibly have read (see `Inputs::untraced_inputs`).

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;

use super::BuildResult;
use super::artifact::Artifact;
use super::capture::Launch;
use super::queries::CargoQueries;
use crate::domain::input::{Input, InputKind};
use crate::inputs::trace::{Attribution, Trace, Tracing};
use crate::inputs::{self, Digests, InputState, snapshot};
use crate::platform::own_paths::OwnPaths;
use crate::platform::project;
use crate::rust::binary::{self, Fingerprinter};

pub struct Inputs<'a> {
    pub input_state: Rc<InputState>,
    pub tracing: &'a Tracing,
    root: &'a Path,
    own_paths: &'a OwnPaths,
    built: &'a BuildResult,
    queries: CargoQueries<'a>,
    fingerprinter: Fingerprinter,
    /// For each program and library that the workspace has built, the inputs that represent it (see
    /// `product_inputs`).
    products: HashMap<&'a Path, Vec<Input>>,
    /// The binaries that were excluded from tracing when the run began. An exclusion made during this run applies
    /// from the next run.
    untraced: Vec<String>,
    /// The result of `repository_files`, once a binary has needed it.
    repository: OnceCell<Vec<Input>>,
}

impl<'a> Inputs<'a> {
    pub fn new(
        root: &'a Path,
        own_paths: &'a OwnPaths,
        built: &'a BuildResult,
        queries: CargoQueries<'a>,
        tracing: &'a Tracing,
        digests: Digests,
    ) -> Self {
        let mut inputs = Self {
            input_state: Rc::new(InputState::new(root, digests)),
            tracing,
            root,
            own_paths,
            built,
            queries,
            fingerprinter: Fingerprinter::new(),
            products: HashMap::new(),
            untraced: tracing.untraced(),
            repository: OnceCell::new(),
        };
        let has_doctests = built.launches.iter().any(|launch| launch.is_doctests);
        for artifact in built.artifacts.iter().filter(|artifact| artifact.is_local()) {
            let programs = artifact.programs().map(|file| ("program", file));
            let libraries = artifact.libraries().filter(|_| has_doctests).map(|file| ("library", file));
            for (kind, file) in programs.chain(libraries) {
                // Name the input after the file's path, since a binary and an example may have the same name.
                let product = inputs.product_inputs(
                    &format!("the {kind} {}", inputs.input_state.path(InputKind::File, file)),
                    file,
                );
                inputs.products.insert(file, product);
            }
        }
        inputs
    }

    pub fn is_traced(&self, name: &str) -> bool {
        self.tracing.obstacle().is_none() && !self.untraced.iter().any(|other| other == name)
    }

    /// The two inputs that represent a built file: its code, and the values of the terminal and CI variables whose
    /// names occur in the file.
    fn product_inputs(&self, name: &str, file: &Path) -> Vec<Input> {
        let fingerprints = self.fingerprinter.fingerprint(file);
        vec![
            self.input_state.set_state(InputKind::Product.of(name), fingerprints.code),
            self.input_state.set_state(
                InputKind::Product.of(format!("a variable that {name} names")),
                fingerprints.variables,
            ),
        ]
    }

    /// The inputs of the binary `name`, as far as they are known before it runs.
    pub fn of(&self, name: &str, launch: &Launch) -> Result<Vec<Input>> {
        let mut inputs =
            vec![self.input_state.setting(&format!("how Cargo starts {name}"), launch.description())];
        inputs.extend(InputState::environment());
        if !launch.is_doctests {
            inputs.extend(self.product_inputs(&format!("the binary {name}"), &launch.binary()));
        }
        if !self.is_traced(name) {
            inputs.extend(self.untraced_inputs(launch)?);
        }
        Ok(inputs)
    }

    /// The inputs that `trace` shows for a test process that has just ended.
    pub fn traced(&self, trace: &Trace) -> Vec<Input> {
        let binaries: Vec<PathBuf> =
            self.built.launches.iter().filter(|launch| !launch.is_doctests).map(Launch::binary).collect();
        // The first test binary in the trace is the one that this process runs. Leave it out, since `Inputs::of`
        // covers it already. Any later test binary is one that a test has started.
        let own_binary = trace.first_use_of(&binaries);
        Attribution::new(trace, self.root).inputs(&self.input_state, |file| {
            if own_binary == Some(file) { Some(Vec::new()) } else { self.products.get(file).cloned() }
        })
    }

    /// The inputs of a binary that is not traced: every file of the repository, all that the workspace has built,
    /// and the shared libraries that those programs name.
    fn untraced_inputs(&self, launch: &Launch) -> Result<Vec<Input>> {
        let mut inputs = if let Some(known) = self.repository.get() {
            known.clone()
        } else {
            let files = self.repository_files()?;
            self.repository.get_or_init(|| files).clone()
        };
        inputs.extend(self.products.values().flatten().cloned());
        let programs: Vec<PathBuf> =
            launch.programs().chain(self.products.keys().map(PathBuf::from)).collect();
        let is_product = |file: &PathBuf| {
            self.products.contains_key(file.as_path()) || (!launch.is_doctests && *file == launch.binary())
        };
        let files = binary::with_libraries(programs, launch.folder(), |name| launch.variable(name).cloned())
            .into_iter()
            .filter(|file| !is_product(file));
        inputs.extend(files.map(|file| self.input_state.path(InputKind::File, &file)));
        Ok(inputs)
    }

    fn repository_files(&self) -> Result<Vec<Input>> {
        let local =
            self.built.artifacts.iter().filter(|artifact| artifact.is_local()).map(Artifact::package_folder);
        let mut tops: Vec<PathBuf> =
            local.chain([project::repository_top(self.root)]).map(Into::into).collect();
        tops.sort();
        tops.dedup_by(|folder, above| folder.starts_with(above));
        let build_folders = self.queries.build_folders(self.root)?;
        let mut files = snapshot::paths_below(&tops, &build_folders, self.own_paths);
        files.extend(project::git_log(self.root));
        // Add a doubt if a file has changed since the build began, because its content may not be what was
        // compiled. The lock file is exempt, since Cargo writes it during the build.
        let lock_file = self.root.join("Cargo.lock");
        let is_newer = |file: &&PathBuf| {
            **file != lock_file && inputs::changed_since(file, self.built.began) && file.is_file()
        };
        let edited = files.iter().find(is_newer).map(|file| self.input_state.path(InputKind::File, file));
        let doubt = edited.map(|file| InputKind::Doubt.of(format!("{file} changed during the build")));
        Ok(self
            .input_state
            .files("the list of files in the repository", &files)
            .into_iter()
            .chain(doubt)
            .collect())
    }
}
