//! What a test binary depends on: its own code, how Cargo starts it, and what it uses at run time.
//!
//! A trace shows what the binary uses at run time. Without a trace, the binary depends on all that it could
//! plausibly have read (see `Inputs::untraced_inputs`).

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;

use super::Cargo;
use super::artifact::Artifact;
use super::build::BuildResult;
use super::cache::Cache;
use super::capture::Launch;
use super::compilation::{Compilation, Workspace};
use crate::domain::input::{Input, InputKind};
use crate::inputs::trace::{Attribution, Trace, Tracing};
use crate::inputs::{self, InputState, snapshot};
use crate::platform::project;
use crate::rust::binary::{self, BinaryFingerprints, Fingerprinter};

/// What the code of a single test depends on, besides the declarations of its crates.
#[derive(Clone, Default)]
pub struct CaseCode {
    pub inputs: Vec<Input>,
    /// The test can open files or start programs. So if its process has read a source file or a library, that may
    /// have been this test's doing.
    pub may_read_sources: bool,
}

pub struct Inputs<'a> {
    pub input_state: Rc<InputState>,
    pub tracing: &'a Tracing,
    pub cache: &'a Cache,
    pub built: &'a BuildResult,
    cargo: &'a Cargo,
    /// `None` if the user has named the tests, since no pass is then used or recorded.
    workspace: Option<Workspace<'a>>,
    fingerprinter: Fingerprinter,
    /// For each program and library that the workspace has built, the inputs that represent it (see
    /// `product_inputs`).
    products: HashMap<&'a Path, Vec<Input>>,
    /// See `is_compiled_code`.
    compiled_code: HashSet<Input>,
    /// The binaries that were excluded from tracing when the run began. An exclusion made during this run applies
    /// from the next run.
    untraced: Vec<String>,
    /// The result of `repository_files`, once a binary has needed it.
    repository: OnceCell<Vec<Input>>,
}

impl<'a> Inputs<'a> {
    pub fn new(
        cargo: &'a Cargo,
        built: &'a BuildResult,
        input_state: Rc<InputState>,
        workspace: Option<Workspace<'a>>,
    ) -> Self {
        let (fingerprinter, mut products, mut compiled_code) =
            (Fingerprinter::new(), HashMap::new(), HashSet::new());
        let has_doctests = built.launches.iter().any(|launch| launch.is_doctests);
        // Name each product after its file's path, since a binary and an example may have the same name.
        let name =
            |kind: &str, file: &Path| format!("the {kind} {}", input_state.path(InputKind::File, file));
        for artifact in built.local_artifacts() {
            for file in artifact.programs() {
                let fingerprints = fingerprinter.fingerprint_without_lines(file);
                products.insert(file, product_inputs(&name("program", file), &fingerprints, &input_state));
            }
            for file in artifact.libraries().filter(|_| has_doctests) {
                let name = name("library", file);
                products.insert(file, product_inputs(&name, &fingerprinter.fingerprint(file), &input_state));
                compiled_code.insert(InputKind::Product.of(name));
            }
        }
        let libraries = built.artifacts.iter().filter(|it| it.is_library() || it.is_procedural_macro());
        for file in libraries.flat_map(Artifact::files) {
            compiled_code.insert(input_state.path(InputKind::File, file));
            compiled_code.extend(file.parent().map(|folder| input_state.path(InputKind::Listing, folder)));
        }
        let sources = workspace.iter().flat_map(|workspace| workspace.rust_files(|_| true));
        compiled_code.extend(sources.map(|file| input_state.path(InputKind::File, file)));
        Self {
            input_state,
            tracing: &cargo.tracing,
            cache: &cargo.cache,
            built,
            cargo,
            workspace,
            fingerprinter,
            products,
            compiled_code,
            untraced: cargo.tracing.untraced(),
            repository: OnceCell::new(),
        }
    }

    pub fn is_traced(&self, name: &str) -> bool {
        self.tracing.obstacle().is_none() && !self.untraced.iter().any(|other| other == name)
    }

    /// See [`Workspace::compilation`].
    pub fn compilation(&'a self, name: &str, own: &'a Artifact) -> Option<Compilation<'a>> {
        self.workspace.as_ref()?.compilation(name, own)
    }

    /// Whether an input is one of the workspace's Rust files, or a library. For a single test, its
    /// [`Compilation`] covers what the compiler reads of those.
    pub fn is_compiled_code(&self, input: &Input) -> bool {
        self.compiled_code.contains(input)
    }

    /// The input that stands for all the code in the test binary `name`.
    pub fn code_of_binary(name: &str) -> Input {
        InputKind::Product.of(format!("the binary {name}"))
    }

    /// The input that stands for the terminal and CI variables whose names occur in the test binary `name`.
    pub fn variables_of_binary(name: &str) -> Input {
        variables_named_by(&Self::code_of_binary(name).name)
    }

    /// The input for how Cargo starts the binary `name`.
    pub fn launch(&self, name: &str, launch: &Launch) -> Input {
        self.input_state.setting(&format!("how Cargo starts {name}"), launch.description())
    }

    /// The inputs of the binary `name`, as far as they are known before it runs.
    pub fn of(&self, name: &str, launch: &Launch) -> Result<Vec<Input>> {
        let mut inputs = vec![self.launch(name, launch)];
        inputs.push(InputState::environment());
        if !launch.is_doctests {
            let fingerprints = self.fingerprinter.fingerprint(&launch.binary());
            inputs.extend(product_inputs(&Self::code_of_binary(name).name, &fingerprints, &self.input_state));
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
        Attribution::new(trace, &self.cargo.root).inputs(&self.input_state, |file| {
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
        let local = self.built.local_artifacts().map(Artifact::package_folder);
        let mut tops: Vec<PathBuf> =
            local.chain([project::repository_top(&self.cargo.root)]).map(Into::into).collect();
        tops.sort();
        tops.dedup_by(|folder, above| folder.starts_with(above));
        let build_folders = self.cargo.queries().build_folders(&self.cargo.root)?;
        let mut files = snapshot::paths_below(&tops, &build_folders, &self.cargo.own_paths);
        files.extend(project::git_log(&self.cargo.root));
        // Add a doubt if a file has changed since the build began, because its content may not be what was
        // compiled. The lock file is exempt, since Cargo writes it during the build.
        let lock_file = self.cargo.root.join("Cargo.lock");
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

/// The two inputs that represent a built file: its code, and the values of the terminal and CI variables whose names
/// occur in the file.
fn product_inputs(name: &str, fingerprints: &BinaryFingerprints, input_state: &InputState) -> Vec<Input> {
    vec![
        input_state.set_state(InputKind::Product.of(name), fingerprints.code),
        input_state.set_state(variables_named_by(name), fingerprints.variables),
    ]
}

fn variables_named_by(product: &str) -> Input {
    InputKind::Product.of(format!("a variable that {product} names"))
}
