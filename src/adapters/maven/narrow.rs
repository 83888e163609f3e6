//! The narrow compile: compiles only the edited files, and uses the result only if no class's interface has
//! changed, so that no other class needs compiling.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::lifecycle::{Compilation, Lifecycle};
use super::observed::Observed;
use crate::adapters::maven::build_snapshot::Changes;
use crate::inputs::snapshot::{Change, Snapshot};
use crate::jvm::bytecode::CompiledClass;
use crate::jvm::class_file::ClassFacts;

/// Why the whole lifecycle has to run. The text is worded to follow the word "since" in a message.
pub type Obstacle = String;

/// The edited sources of one compilation.
pub struct CompileBatch {
    pub step: usize,
    output: PathBuf,
    /// The sources' paths, each relative to its source root.
    pub sources: Vec<PathBuf>,
}

/// Plans a narrow compile, and returns its batches in the order of the build. `outputs` is what the last
/// build made.
pub fn plan(
    lifecycle: &Lifecycle,
    observed: &Observed,
    changes: &Changes,
    outputs: &Snapshot,
    root: &Path,
) -> Result<Vec<CompileBatch>, Obstacle> {
    let name = |path: &Path| path.strip_prefix(root).unwrap_or(path).display().to_string();
    let has_output_named = |file: &OsStr| outputs.paths().any(|path| path.file_name() == Some(file));
    let manifest = lifecycle.writes_manifest.as_ref().filter(|_| has_output_named("MANIFEST.MF".as_ref()));
    if let Some(goal) = lifecycle.unknown_step.as_ref().or(manifest) {
        return Err(format!("greentest cannot tell what an edit means to {goal}"));
    }
    if let Some(why_inputs_unknown) = &observed.why_inputs_unknown {
        return Err(why_inputs_unknown.clone());
    } else if lifecycle.has_coverage_gate {
        return Err("it has a coverage gate".to_owned());
    }
    let mut batches: BTreeMap<usize, (&Compilation, Vec<PathBuf>)> = BTreeMap::new();
    for (path, change) in &changes.sources {
        let owners: Vec<_> = lifecycle
            .compilations
            .iter()
            .filter_map(|it| Some((it, it.relative_source_path(path)?)))
            .collect();
        let file = path.file_name().unwrap_or_default();
        // A narrow compile cannot take `module-info.java` or `package-info.java`, which affect other classes.
        // Nor can it take a source that is also copied as a resource, since the copy has to be updated too.
        let is_plain = file != "module-info.java" && file != "package-info.java" && !has_output_named(file);
        match (change, &owners[..]) {
            (Change::Added, _) => return Err(format!("{} is new", name(path))),
            (Change::Removed, _) => return Err(format!("{} is gone", name(path))),
            _ if observed.source_readers.contains_key(path) => {
                return Err(format!("{} reads {}", observed.source_readers[path], name(path)));
            }
            (_, &[(compilation, relative_source_path)]) if is_plain => {
                batches
                    .entry(compilation.step)
                    .or_insert((compilation, Vec::new()))
                    .1
                    .push(relative_source_path.to_owned());
            }
            _ => return Err(format!("{} changed", name(path))),
        }
    }
    if let Some((path, _)) = changes.outputs.first() {
        return Err(format!("{} is not as the last build left it", name(path)));
    }
    // Give up if a compilation with edited sources, or one that depends on it, has classes that may have been
    // compiled with other build settings. Maven would compile those again under the current set-up.
    if let Some(old) =
        lifecycle.with_dependants(|it| batches.contains_key(&it.step)).iter().find(|it| !it.is_current)
    {
        return Err(format!(
            "the classes in {} may have been compiled under another set-up",
            name(&old.output)
        ));
    }
    let batch = |(compilation, sources): (&Compilation, Vec<PathBuf>)| match compilation.gathering_processor()
    {
        Some(processor) => Err(format!("the annotation processor {processor} may need every source")),
        None => Ok(CompileBatch { step: compilation.step, output: compilation.output.clone(), sources }),
    };
    batches.into_values().map(batch).collect()
}

impl CompileBatch {
    /// Replaces the sources' classes with those compiled into `scratch`, unless an interface has changed.
    pub fn install(&self, scratch: &Path) -> Result<(), Obstacle> {
        let mut classes: Vec<(PathBuf, Vec<u8>)> = Vec::new();
        for source in &self.sources {
            let changed =
                || format!("the interface of {} changed", source.file_name().unwrap_or_default().display());
            let names = classes_of(source, scratch);
            // There are no classes if the pom excludes the file, if its package does not match its folder, or
            // if javac is told to omit source names.
            if names.is_empty() || names != classes_of(source, &self.output) {
                return Err(changed());
            }
            for name in names {
                let [new, old] =
                    [scratch, &self.output].map(|folder| fs::read(folder.join(&name)).unwrap_or_default());
                if CompiledClass::interface(&new)
                    .is_none_or(|interface| Some(interface) != CompiledClass::interface(&old))
                {
                    return Err(changed());
                }
                classes.push((self.output.join(name), new));
            }
        }
        // Maven decides whether a source is stale from the class of the same name. Write that class last, so
        // that the source still looks stale if greentest is killed halfway.
        classes.sort_by_key(|(path, _)| {
            !self.sources.iter().any(|source| path.ends_with(source.with_extension("class")))
        });
        let write = |(path, bytes): &(PathBuf, Vec<u8>)| {
            fs::write(path, bytes).map_err(|error| format!("{} cannot be written ({error})", path.display()))
        };
        classes.iter().try_for_each(write)
    }
}

/// The class files in `folder` that say they are from `source`, relative to that folder.
fn classes_of(source: &Path, folder: &Path) -> BTreeSet<PathBuf> {
    let package = source.with_file_name("");
    let is_from_source = |entry: &fs::DirEntry| {
        ClassFacts::read(&entry.path()).and_then(|facts| facts.source_file).as_deref().map(OsStr::new)
            == source.file_name()
    };
    let entries = fs::read_dir(folder.join(&package)).into_iter().flatten().flatten();
    entries.filter(is_from_source).map(|entry| package.join(entry.file_name())).collect()
}
