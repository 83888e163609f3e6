//! The workspace's source files that one binary is compiled from, as inputs. Also tells which of their functions a
//! symbol in the binary stands for.
//!
//! Symbols are matched by name, so no debug data is needed. Where a name could mean several functions, it counts
//! for all of them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::outline::{Outline, Owner};
use super::source_index::SourceIndex;
use crate::domain::input::{Input, InputKind};
use crate::domain::unit::Fingerprint;
use crate::inputs::InputState;

/// A crate of the workspace, as it was compiled.
pub struct Crate {
    pub name: String,
    /// The file of its top module.
    pub root: PathBuf,
    pub files: Vec<PathBuf>,
    /// It was compiled with `cfg(test)`.
    pub is_test: bool,
}

struct SourceFunction {
    input: Input,
    owner: Owner,
    /// The name of the module that its file holds.
    module: Rc<str>,
    affects_callers: bool,
    uses_positions: bool,
}

#[derive(Default)]
pub struct Sources {
    /// What every test depends on: all but the bodies of functions.
    pub declarations: Vec<Input>,
    /// Each file with its whole text.
    files: Vec<Input>,
    pub doc_comments: Fingerprint,
    crate_names: HashSet<String>,
    functions: Vec<SourceFunction>,
    /// The indices of the functions, by the last part of their paths.
    by_name: HashMap<String, Vec<usize>>,
}

impl Sources {
    pub fn new(crates: &[&Crate], index: &SourceIndex, input_state: &InputState) -> Self {
        let mut sources = Self::default();
        let mut outlines: HashMap<Input, (Rc<str>, Rc<Outline>)> = HashMap::new();
        for krate in crates {
            sources.crate_names.insert(krate.name.clone());
            for (path, file, outline) in outlines_of(krate, index, input_state) {
                sources.files.push(file.clone());
                let Some(outline) = outline else {
                    sources.declarations.push(file);
                    continue;
                };
                sources.declarations.push(InputKind::Declarations.of(file.name.clone()));
                sources
                    .declarations
                    .extend(krate.is_test.then(|| InputKind::TestDeclarations.of(file.name.clone())));
                sources.doc_comments = Fingerprint::of_ids([sources.doc_comments, outline.doc_comments]);
                outlines.insert(file, (module_name(path).into(), outline));
            }
        }
        let global_macros: HashSet<&String> =
            outlines.values().flat_map(|(_, it)| &it.global_macros).collect();
        for (file, (module, outline)) in &outlines {
            for (path, function) in &outline.functions {
                let input = SourceIndex::function_input(&file.name, path);
                if function.macros.iter().any(|name| global_macros.contains(name)) {
                    sources.declarations.push(input.clone());
                }
                let name = path.rsplit("::").next().unwrap_or(path);
                sources.by_name.entry(name.to_owned()).or_default().push(sources.functions.len());
                sources.functions.push(SourceFunction {
                    input,
                    owner: function.owner.clone(),
                    module: module.clone(),
                    affects_callers: function.affects_callers,
                    uses_positions: function.uses_positions,
                });
            }
        }
        sources
    }

    pub fn all_functions(&self) -> impl Iterator<Item = usize> + use<> {
        0..self.functions.len()
    }

    /// The functions whose bodies can keep code from compiling that never runs them.
    pub fn functions_that_affect_callers(&self) -> impl Iterator<Item = usize> {
        self.all_functions().filter(|&index| self.functions[index].affects_callers)
    }

    /// The inputs of code that can run these functions. If one of them asks for a line number, the whole text of
    /// every file counts, since any edit can move a line.
    pub fn inputs(&self, functions: &[usize]) -> Vec<Input> {
        let functions = || functions.iter().map(|&index| &self.functions[index]);
        let files = if functions().any(|function| function.uses_positions) { &self.files[..] } else { &[] };
        functions().map(|function| &function.input).chain(files).cloned().collect()
    }

    /// Whether a demangled symbol mentions one of these crates. That of each function which they define does.
    pub fn defines(&self, symbol: &str) -> bool {
        words(symbol).any(|(word, rest)| rest.starts_with("::") && self.crate_names.contains(word))
    }

    /// The indices of the functions that a demangled symbol may stand for. A closure stands for the function that
    /// it is in.
    pub fn functions_of(&self, symbol: &str) -> Vec<usize> {
        if !self.defines(symbol) {
            return Vec::new();
        }
        let words: Vec<(&str, &str)> = words(symbol).collect();
        let mut functions = Vec::new();
        for [(parent, _), (name, rest)] in words.array_windows() {
            // The function's name ends the path, apart from type arguments and closures.
            if !(rest.is_empty()
                || rest.starts_with("::<")
                || rest.starts_with("::{")
                || rest.starts_with('{'))
            {
                continue;
            }
            let fits = |&&index: &&usize| match &self.functions[index].owner {
                Owner::File => {
                    *parent == &*self.functions[index].module || self.crate_names.contains(*parent)
                }
                Owner::Parent(owner) => words.iter().any(|(word, _)| word == owner),
                Owner::Impl(owners) => owners.iter().all(|owner| words.iter().any(|(word, _)| word == owner)),
            };
            functions.extend(self.by_name.get(*name).into_iter().flatten().filter(fits));
        }
        functions
    }
}

/// Each file of a crate, with its input and its outline. A file has no outline unless it is certain to be compiled
/// as the module that it is named after, and to be used in no other way.
fn outlines_of<'a>(
    krate: &'a Crate,
    index: &SourceIndex,
    input_state: &InputState,
) -> Vec<(&'a Path, Input, Option<Rc<Outline>>)> {
    let read = |path: &'a PathBuf| {
        let file = input_state.path(InputKind::File, path);
        let is_rust = file.kind == InputKind::File && path.extension().is_some_and(|it| it == "rs");
        let outline = is_rust.then(|| index.outline(&file.name)).flatten();
        (path.as_path(), file, outline)
    };
    let mut files: Vec<_> = krate.files.iter().map(read).collect();
    let outlines: Vec<Rc<Outline>> = files.iter().filter_map(|(_, _, outline)| outline.clone()).collect();
    let modules: HashSet<&str> = outlines.iter().flat_map(|it| &it.modules).map(String::as_str).collect();
    let named_files = outlines.iter().flat_map(|it| &it.named_files);
    let named_files: Vec<&str> = named_files.filter_map(|name| name.rsplit('/').next()).collect();
    for (path, file, outline) in &mut files {
        let is_module = *path == krate.root || modules.contains(module_name(path));
        outline.take_if(|_| !is_module || named_files.iter().any(|name| file.name.ends_with(name)));
    }
    files
}

/// `tax` for both `src/tax.rs` and `src/tax/mod.rs`.
fn module_name(file: &Path) -> &str {
    let named_after = if file.ends_with("mod.rs") { file.parent().unwrap_or(file) } else { file };
    named_after.file_stem().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The identifiers in a symbol, each with the text that follows it.
fn words(symbol: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_in_word = |it: char| it.is_alphanumeric() || it == '_';
    let mut rest = symbol;
    std::iter::from_fn(move || {
        let start = &rest[rest.find(is_in_word)?..];
        let word;
        (word, rest) = start.split_at(start.find(|it| !is_in_word(it)).unwrap_or(start.len()));
        Some((word, rest))
    })
}
