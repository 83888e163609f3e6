//! What a test binary, or a crate's doctests, are compiled from. A single test's pass rests on this, in place of
//! the binary's own fingerprint, so that an edit to one function leaves the other tests' passes valid.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;
use std::{fs, iter};

use cargo_metadata::BuildScript;
use serde::Deserialize;

use super::artifact::{self, Artifact};
use super::build::BuildResult;
use super::configuration::Configuration;
use crate::domain::input::{Input, InputKind};
use crate::domain::unit::Fingerprint;
use crate::inputs::{self, InputState, snapshot};
use crate::platform::own_paths::OwnPaths;
use crate::rust::dep_info::DepInfo;
use crate::rust::source_index::SourceIndex;
use crate::rust::sources::{Crate, Sources};

/// Procedural macros that read no file. Any other may read one without telling rustc.
const HARMLESS_MACROS: [&str; 11] = [
    "async-trait",
    "clap_derive",
    "displaydoc",
    "futures-macro",
    "paste",
    "pin-project-internal",
    "serde_derive",
    "thiserror-impl",
    "tokio-macros",
    "tracing-attributes",
    "zerocopy-derive",
];

pub struct Compilation<'a> {
    workspace: &'a Workspace<'a>,
    /// The binary's own crate comes first. The others are the workspace's libraries that it may link.
    crates: Vec<&'a CompiledCrate>,
    /// The inputs other than sources: the compiler, its options, the dependencies and what build scripts made.
    pub set_up: Vec<Input>,
    /// No function is inlined, so the binary's symbols show which functions it can reach.
    pub is_unoptimised: bool,
    sources: OnceCell<Sources>,
}

impl Compilation<'_> {
    pub fn sources(&self) -> &Sources {
        let crates: Vec<&Crate> = self.crates.iter().map(|it| &it.sources).collect();
        self.sources.get_or_init(|| Sources::new(&crates, self.workspace.index, &self.workspace.input_state))
    }

    pub fn own_crate(&self) -> &Crate {
        &self.crates[0].sources
    }

    /// The Rust files of all the crates in the binary's package.
    pub fn package_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.workspace.rust_files(|package| package == self.crates[0].package)
    }

    pub fn library_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.crates[1..].iter().flat_map(|it| &it.sources.files)
    }
}

struct CompiledCrate {
    package: String,
    sources: Crate,
    variables: Vec<String>,
    compiled_at: SystemTime,
}

/// What the compilations of one build have in common.
pub struct Workspace<'a> {
    root: &'a Path,
    own_paths: &'a OwnPaths,
    built: &'a BuildResult,
    index: &'a SourceIndex,
    input_state: Rc<InputState>,
    /// The compiler's version and Cargo's configuration.
    toolchain: Vec<String>,
    may_optimise: bool,
    /// The workspace's libraries and test binaries, by their files. One whose sources are unknown is missing.
    crates: HashMap<&'a Path, CompiledCrate>,
    /// The names of each package's dependencies, from the lock file.
    dependencies: Option<HashMap<String, Vec<String>>>,
    /// The result of `other_files`, once a compilation has needed it.
    other_files: OnceCell<Vec<(Input, SystemTime)>>,
}

impl<'a> Workspace<'a> {
    pub fn new(
        root: &'a Path,
        own_paths: &'a OwnPaths,
        built: &'a BuildResult,
        index: &'a SourceIndex,
        input_state: Rc<InputState>,
        compiler_version: String,
        configuration: &Configuration,
    ) -> Self {
        let compiled = built.local_artifacts().filter(|artifact| artifact.is_test() || artifact.is_library());
        Self {
            root,
            own_paths,
            built,
            index,
            input_state,
            toolchain: iter::once(compiler_version).chain(configuration.texts.clone()).collect(),
            may_optimise: configuration.may_optimise(),
            crates: compiled.filter_map(|it| Some((it.file(), compiled_crate(it, root, built)?))).collect(),
            dependencies: read_lock_file(&root.join("Cargo.lock")),
            other_files: OnceCell::new(),
        }
    }

    /// The Rust files of all the crates in the packages whose names `are_wanted`.
    pub fn rust_files(&self, are_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = &PathBuf> {
        let files =
            self.crates.values().filter(move |it| are_wanted(&it.package)).flat_map(|it| &it.sources.files);
        files.filter(|file| file.extension().is_some_and(|it| it == "rs"))
    }

    /// How `own` was compiled. It is a test binary or, for doctests, their library. `name` is the name that the
    /// user sees. Returns `None` if the sources of one of the crates are unknown.
    pub fn compilation(&'a self, name: &str, own: &'a Artifact) -> Option<Compilation<'a>> {
        let packages = self.packages_used_by(own.package_name());
        let is_used = |name: &str| packages.as_ref().is_none_or(|packages| packages.contains(name));
        let dependencies = self.built.artifacts.iter().filter(|artifact| {
            (artifact.is_library() || artifact.is_procedural_macro())
                && is_used(artifact.package_name())
                && artifact.file() != own.file()
        });
        let mut artifacts: Vec<&Artifact> = dependencies.collect();
        // Cargo reports artifacts in the order in which they happen to finish.
        artifacts.sort_by_key(|artifact| artifact.file().file_name());
        artifacts.insert(0, own);
        let linked = || artifacts.iter().filter(|it| it.is_local() && (it.is_library() || it.is_test()));
        let crates = linked().map(|it| self.crates.get(it.file())).collect::<Option<Vec<_>>>()?;

        let scripts =
            self.built.build_scripts.iter().filter(|it| is_used(artifact::package_name(&it.package_id)));
        let mut words: Vec<String> = artifacts.iter().map(|artifact| self.describe(artifact)).collect();
        words.extend(scripts.map(|script| self.describe_output(script)));
        words.extend(crates.iter().flat_map(|it| it.variables.clone()));
        words.sort();
        words.extend([self.content(&self.root.join("Cargo.toml"))].into_iter().chain(self.toolchain.clone()));
        let mut set_up = vec![self.input_state.setting(&format!("how {name} is compiled"), words)];
        if artifacts
            .iter()
            .any(|it| it.is_procedural_macro() && !HARMLESS_MACROS.contains(&it.package_name()))
        {
            set_up.push(self.files_that_macros_may_read(name, &crates));
        }
        let is_unoptimised = !self.may_optimise && linked().all(|artifact| artifact.is_unoptimised());
        (own.is_local() && (own.is_library() || own.is_test())).then(|| Compilation {
            workspace: self,
            crates,
            set_up,
            is_unoptimised,
            sources: OnceCell::new(),
        })
    }

    /// The names of a package and of all that it depends on. `None` if the lock file does not say.
    fn packages_used_by(&self, package: &str) -> Option<HashSet<&str>> {
        let dependencies = self.dependencies.as_ref()?;
        let (mut used, mut waiting) = (HashSet::new(), vec![package]);
        while let Some(package) = waiting.pop() {
            let (name, its_dependencies) = dependencies.get_key_value(package)?;
            if used.insert(name.as_str()) {
                waiting.extend(its_dependencies.iter().map(String::as_str));
            }
        }
        Some(used)
    }

    fn content(&self, file: &Path) -> String {
        self.input_state.state(&self.input_state.path(InputKind::File, file)).to_string()
    }

    /// A package from a registry or from git is known by its id, since its sources cannot change. The name of an
    /// artifact's file holds Cargo's hash of the compiler and its options.
    fn describe(&self, artifact: &Artifact) -> String {
        let mut words = vec![artifact.description()];
        if artifact.is_local() {
            words.extend(artifact.file().file_name().map(|name| name.display().to_string()));
            words.push(self.content(artifact.manifest()));
            words.extend(artifact.is_procedural_macro().then(|| self.content(artifact.file())));
        }
        words.join(" ")
    }

    /// What a build script told Cargo, the files that it wrote, and the static libraries that it pointed to.
    fn describe_output(&self, script: &BuildScript) -> String {
        let BuildScript { package_id, linked_libs, linked_paths, cfgs, env, out_dir, .. } = script;
        let searched =
            linked_paths.iter().map(|path| path.as_str().split_once('=').map_or(path.as_str(), |it| it.1));
        let libraries = searched.flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
        let mut files = snapshot::paths_below(&[out_dir.into()], &[], self.own_paths);
        files.extend(libraries.filter(|file| file.extension().is_some_and(|it| it == "a")));
        files.sort();
        let files = files.iter().map(|file| {
            format!("{} {}", file.strip_prefix(out_dir).unwrap_or(file).display(), self.content(file))
        });
        format!("{package_id} {linked_libs:?} {cfgs:?} {env:?} {}", Fingerprint::of_all(files))
    }

    /// The input that stands for all the files that a procedural macro could plausibly have read.
    ///
    /// Cargo compiles nothing when such a file changes, so a crate may have been compiled from an older content.
    /// The state therefore also says how many of the crates are older than each file.
    fn files_that_macros_may_read(&self, name: &str, crates: &[&CompiledCrate]) -> Input {
        let describe = |(file, changed): &(Input, SystemTime)| {
            let older_crates = crates.iter().filter(|it| it.compiled_at < *changed).count();
            format!("{} {} {older_crates}", file.name, self.input_state.state(file))
        };
        let state =
            Fingerprint::of_all(self.other_files.get_or_init(|| self.other_files()).iter().map(describe));
        self.input_state
            .set_state(InputKind::Product.of(format!("a file that a macro in {name} may read")), state)
    }

    /// The packages' files that git does not ignore, other than Rust and Markdown, each with its last change.
    fn other_files(&self) -> Vec<(Input, SystemTime)> {
        let mut folders: Vec<&Path> = self.built.local_artifacts().map(Artifact::package_folder).collect();
        folders.push(self.root);
        folders.sort();
        folders.dedup_by(|folder, above| folder.starts_with(above));
        let is_build_folder = |folder: &Path| folder.join("CACHEDIR.TAG").exists();
        let paths =
            folders.into_iter().flat_map(|folder| inputs::unignored(folder, self.own_paths, is_build_folder));
        let mut files: Vec<(Input, SystemTime)> = paths
            .filter(|path| path.extension().is_none_or(|it| it != "rs" && it != "md"))
            .filter_map(|path| {
                let metadata = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
                Some((self.input_state.path(InputKind::File, &path), inputs::last_change(&metadata)))
            })
            .collect();
        files.sort();
        files
    }
}

/// Returns `None` unless rustc has listed the crate's files, and they are certain to be as rustc read them. Cargo
/// would miss a file that was replaced by an older one.
fn compiled_crate(artifact: &Artifact, root: &Path, built: &BuildResult) -> Option<CompiledCrate> {
    let DepInfo { files, variables, written } = artifact.files().find_map(DepInfo::beside)?;
    // Generated files are part of a build script's output.
    let is_generated =
        |file: &PathBuf| built.build_scripts.iter().any(|script| file.starts_with(&script.out_dir));
    let files: Vec<PathBuf> =
        files.iter().map(|file| root.join(file)).filter(|it| !is_generated(it)).collect();
    let is_current =
        |file: &PathBuf| file.is_file() && !inputs::changed_since(file, written.min(built.began));
    let sources = Crate {
        name: artifact.target().name.replace('-', "_"),
        root: artifact.target().src_path.clone().into(),
        files,
        is_test: artifact.is_test(),
    };
    sources.files.iter().all(is_current).then_some(CompiledCrate {
        package: artifact.package_name().to_owned(),
        sources,
        variables,
        compiled_at: written,
    })
}

fn read_lock_file(file: &Path) -> Option<HashMap<String, Vec<String>>> {
    #[derive(Deserialize)]
    struct LockFile {
        package: Vec<Package>,
    }
    #[derive(Deserialize)]
    struct Package {
        name: String,
        /// Each is a name, followed by a version if the name is ambiguous.
        #[serde(default)]
        dependencies: Vec<String>,
    }
    let mut dependencies: HashMap<String, Vec<String>> = HashMap::new();
    for package in toml::from_str::<LockFile>(&fs::read_to_string(file).ok()?).ok()?.package {
        let names = package.dependencies.iter().filter_map(|it| it.split(' ').next()).map(str::to_owned);
        dependencies.entry(package.name).or_default().extend(names);
    }
    Some(dependencies)
}
