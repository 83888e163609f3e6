//! Learns what each doctest can reach.
//!
//! rustdoc deletes a doctest's executable as soon as it has run. So rustdoc is given a shim as its runner. The shim
//! reads the executable's call graph, writes down what it finds, and then becomes the executable.

use std::collections::HashMap;
use std::convert::Infallible;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, process};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::doctest::Doctest;
use crate::platform::cache_file;
use crate::rust::call_graph::CallGraph;
use crate::rust::reach::ReachedSymbols;

pub const SHIM: &str = "greentest-doctest";

/// With the 2024 edition, rustdoc merges doctests into one executable. That starts itself for each doctest, if this
/// variable holds its path. rustdoc sets the variable only if it has no runner.
const MERGED_EXECUTABLE: &str = "RUSTDOC_DOCTEST_BIN_PATH";

/// A merged executable prints this if it did not get that variable.
pub const SHARED_PROCESS_WARNING: &str = "doctests will be run in the same process";

/// A doctest's [position](Doctest::position) if that is known, and what it can reach if that is known.
type Observation = (Option<String>, Option<ReachedSymbols>);

/// The shim for one process of rustdoc, and what it has observed.
pub struct DoctestObserver(TempDir);

impl DoctestObserver {
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("greentest-").tempdir()?;
        std::os::unix::fs::symlink(env::current_exe()?, folder.path().join(SHIM))?;
        Ok(Self(folder))
    }

    pub fn rustdoc_options(&self) -> [OsString; 2] {
        ["--test-runtool".into(), self.0.path().join(SHIM).into()]
    }

    /// The paths that only the shim uses.
    pub fn own_paths(&self) -> Vec<PathBuf> {
        [self.0.path().to_owned()].into_iter().chain(env::current_exe()).collect()
    }

    /// What has been observed, by position. The doctests that have their own `main` are all under `None`, since
    /// their executables do not say which they are.
    pub fn observations(&self) -> HashMap<Option<String>, Vec<Option<ReachedSymbols>>> {
        let mut observations: HashMap<_, Vec<_>> = HashMap::new();
        let files = fs::read_dir(self.0.path()).into_iter().flatten().flatten().map(|entry| entry.path());
        for file in files.filter(|file| !file.ends_with(SHIM)) {
            for (position, reach) in cache_file::read::<Vec<Observation>>(&file).unwrap_or(vec![(None, None)])
            {
                observations.entry(position).or_default().push(reach);
            }
        }
        observations
    }
}

/// Does the work of the shim at `link`. Its arguments are the executable and the executable's own.
pub fn run_shim(link: &Path) -> Result<Infallible> {
    let mut words = env::args_os().skip(1);
    let executable = PathBuf::from(words.next().context("rustdoc did not say which doctest to run")?);
    let (graph, merged_source) = (CallGraph::read(&executable), merged_source(&executable));
    let observations = match (&graph, &merged_source) {
        (Some(graph), Some(source)) => observe_merged(graph, source),
        (Some(graph), None) => vec![observe_single(graph)],
        (None, _) => vec![(None, None)],
    };
    // A missing observation could let a doctest take another's, so fail rather than go on without it.
    let file =
        tempfile::Builder::new().prefix(&process::id().to_string()).tempfile_in(link.with_file_name(""));
    fs::write(file?.keep()?.1, serde_json::to_vec(&observations)?)?;
    let mut command = Command::new(&executable);
    command.args(words).envs(merged_source.map(|_| (MERGED_EXECUTABLE, &executable)));
    Err(command.exec().into())
}

/// The source of a merged executable's `main`, which rustdoc writes beside the executable.
fn merged_source(executable: &Path) -> Option<String> {
    let mut files = fs::read_dir(executable.parent()?).ok()?.flatten().map(|entry| entry.path());
    files.find_map(|file| {
        let is_rust = file.extension()? == "rs";
        is_rust.then(|| fs::read_to_string(file).ok())?.filter(|source| source.contains(MERGED_EXECUTABLE))
    })
}

/// Unless the doctest has its own `main`, rustdoc puts it in a function such as `_doctest_main_src_lib_rs_12_0`.
fn observe_single(graph: &CallGraph) -> Observation {
    let position = graph.names().find_map(|name| {
        let function = name.strip_prefix("rust_out::main::_doctest_main_")?.split("::").next()?;
        Some(function.rsplit_once('_')?.0.to_owned())
    });
    (position, ReachedSymbols::from_function(graph, |name| name == "rust_out::main"))
}

/// The source has a module such as `__doctest_7` for each doctest, and in it the doctest's name.
fn observe_merged(graph: &CallGraph, source: &str) -> Vec<Observation> {
    let observe = |module: &str| {
        let (number, rest) = module.split_once(' ').filter(|(number, _)| number.parse::<usize>().is_ok())?;
        let position = Doctest::parse(rest.split('"').nth(1)?)?.position();
        let entry = format!("::__doctest_{number}::__main_fn");
        Some((Some(position), ReachedSymbols::from_function(graph, |name| name.ends_with(&entry))))
    };
    // The last observation is for any doctest that the source does not name in this way.
    source.split("\nmod __doctest_").filter_map(observe).chain([(None, None)]).collect()
}
