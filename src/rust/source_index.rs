//! Gives the [`Outline`] of each Rust source file, and so the state of each function and declaration.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, thread};

use super::outline::Outline;
use crate::domain::input::{Input, InputKind};
use crate::domain::unit::Fingerprint;
use crate::inputs::{CodeIndex, EVIDENCE_RULES};
use crate::platform::cache_file;

/// The parser recurses, and generated code can nest very deeply.
const PARSER_STACK_BYTES: usize = 512 << 20;

/// What stands between a function's path and its file in the name of an input.
const FUNCTION_IN_FILE: &str = "() in ";

/// For each file, the fingerprint of its content and its outline.
type Outlines = HashMap<String, (Fingerprint, Option<Rc<Outline>>)>;

pub struct SourceIndex {
    root: PathBuf,
    cache_file: PathBuf,
    /// The outlines from earlier runs, once they have been read.
    cached: RefCell<Option<Outlines>>,
    /// The outlines of the files that this run has read.
    current: RefCell<Outlines>,
    needs_saving: Cell<bool>,
}

impl SourceIndex {
    /// The outlines are kept in `cache_file` between runs.
    pub fn new(root: &Path, cache_file: PathBuf) -> Self {
        Self {
            root: root.to_owned(),
            cache_file,
            cached: RefCell::default(),
            current: RefCell::default(),
            needs_saving: Cell::default(),
        }
    }

    /// The outline of a file as it was when it was first asked for. `file` is the name of the file's input.
    pub(super) fn outline(&self, file: &str) -> Option<Rc<Outline>> {
        if let Some((_, outline)) = self.current.borrow().get(file) {
            return outline.clone();
        }
        let source = fs::read_to_string(self.root.join(file)).ok()?;
        // Another release may divide the same source differently.
        let content = Fingerprint::of_all([env!("CARGO_PKG_VERSION"), EVIDENCE_RULES, &source]);
        let mut cached = self.cached.borrow_mut();
        let cached = cached.get_or_insert_with(|| cache_file::read(&self.cache_file).unwrap_or_default());
        let outline = match cached.remove(file) {
            Some((cached_content, outline)) if cached_content == content => outline,
            _ => {
                self.needs_saving.set(true);
                parse(&source).map(Rc::new)
            }
        };
        self.current.borrow_mut().insert(file.to_owned(), (content, outline.clone()));
        outline
    }

    pub(super) fn function_input(file: &str, path: &str) -> Input {
        InputKind::Function.of(format!("{path}{FUNCTION_IN_FILE}{file}"))
    }
}

fn parse(source: &str) -> Option<Outline> {
    thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(PARSER_STACK_BYTES);
        parser.spawn_scoped(scope, || Outline::of(source)).ok()?.join().ok()?
    })
}

impl CodeIndex for SourceIndex {
    fn state(&self, input: &Input) -> Fingerprint {
        let state = || match input.kind {
            InputKind::Declarations => Some(self.outline(&input.name)?.declarations),
            InputKind::TestDeclarations => Some(self.outline(&input.name)?.test_declarations),
            _ => {
                let (path, file) = input.name.split_once(FUNCTION_IN_FILE)?;
                Some(self.outline(file)?.functions.get(path)?.fingerprint)
            }
        };
        state().unwrap_or_default()
    }

    fn file(&self, _: &str) -> Option<PathBuf> {
        None
    }

    fn folders(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

impl Drop for SourceIndex {
    fn drop(&mut self) {
        if self.needs_saving.get() {
            let mut outlines = self.cached.take().unwrap_or_default();
            outlines.retain(|file, _| self.root.join(file).exists());
            outlines.extend(self.current.take());
            cache_file::write(&self.cache_file, &outlines);
        }
    }
}
