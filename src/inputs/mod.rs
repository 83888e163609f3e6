//! The state of every input, as a module's tests find it: files, variables and compiled classes.

mod digests;
pub mod environment;
mod files;
mod globs;
pub mod snapshot;
pub mod trace;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;
use std::{env, fmt};

use serde::{Deserialize, Serialize};

pub use digests::Digests;
pub use files::{Stamp, changed_since, is_tool_cache, last_change, listing, stamp, unignored};
pub use globs::Globs;

use crate::domain::input::{Input, InputKind};
use crate::domain::unit::Fingerprint;
use crate::platform::project;

/// Names the rules for what counts as an input. Raise it when passes stored so far can no longer be trusted.
const EVIDENCE_RULES: &str = "2";

/// Gives the state of compiled code, for a language whose classes and methods are inputs of their own.
pub trait CodeIndex {
    fn state(&self, input: &Input) -> Fingerprint;
    /// The file that holds the class of this name.
    fn file(&self, name: &str) -> Option<PathBuf>;
    /// The folders that it was read from.
    fn folders(&self) -> Vec<PathBuf>;
}

pub struct InputState {
    root: PathBuf,
    /// The top of the git checkout, or else the root.
    repository: PathBuf,
    /// When the module was ready. What changes later may not be what its tests saw.
    since: SystemTime,
    /// When the first process that reports its own reads started, if that is known.
    first_reader: Cell<Option<SystemTime>>,
    code: Option<Rc<dyn CodeIndex>>,
    digests: Digests,
    given: RefCell<BTreeMap<Input, Fingerprint>>,
    /// Each path's state when it was first asked for.
    paths: RefCell<HashMap<Input, Fingerprint>>,
    /// The paths that a trace has shown to be in that state while they were used.
    confirmed: RefCell<HashSet<Input>>,
}

/// What it takes to have a world again without a build. It holds for as long as the build would do the same.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedInputState {
    root: PathBuf,
    code_folders: Vec<PathBuf>,
    given: Vec<(String, String, Fingerprint)>,
}

impl SavedInputState {
    /// `read_code` is given the project's root and the folders of its code.
    pub fn input_state(
        &self,
        digests: Digests,
        read_code: impl Fn(&Path, Vec<PathBuf>) -> Rc<dyn CodeIndex>,
    ) -> InputState {
        let input_state =
            InputState::new(&self.root, digests).with_code(read_code(&self.root, self.code_folders.clone()));
        let given = self
            .given
            .iter()
            .filter_map(|(kind, name, state)| Some((InputKind::named(kind)?.of(&**name), *state)));
        input_state.given.borrow_mut().extend(given);
        input_state
    }
}

impl InputState {
    pub fn new(root: &Path, digests: Digests) -> Self {
        let input_state = Self {
            root: root.to_owned(),
            repository: project::repository_top(root).to_owned(),
            since: SystemTime::now(),
            first_reader: Cell::default(),
            code: None,
            digests,
            given: RefCell::default(),
            paths: RefCell::default(),
            confirmed: RefCell::default(),
        };
        let basics = [env!("CARGO_PKG_VERSION"), EVIDENCE_RULES, env::consts::OS, env::consts::ARCH];
        input_state.give(Self::basics(), Fingerprint::of_all(basics));
        input_state
    }

    pub fn with_code(self, code: Rc<dyn CodeIndex>) -> Self {
        Self { code: Some(code), ..self }
    }

    pub fn saved_state(&self) -> SavedInputState {
        let given = self.given.borrow();
        SavedInputState {
            root: self.root.clone(),
            code_folders: self.code.iter().flat_map(|code| code.folders()).collect(),
            given: given
                .iter()
                .map(|(it, &state)| (it.kind.name().into(), it.name.to_string(), state))
                .collect(),
        }
    }

    /// What was in place by this time is what the tests saw. Surefire fetches its provider only once the
    /// module is ready.
    pub fn reader_starts(&self, time: SystemTime) {
        self.first_reader.set(Some(self.first_reader.get().map_or(time, |earlier| earlier.min(time))));
    }

    /// Gives a state to an input that only the adapter can judge.
    pub fn give(&self, input: Input, state: Fingerprint) -> Input {
        self.given.borrow_mut().insert(input.clone(), state);
        input
    }

    /// A setting made of these words. The project's own path is left out, so that checkouts agree.
    pub fn setting<S: AsRef<str>>(&self, name: &str, words: impl IntoIterator<Item = S>) -> Input {
        let root = self.root.to_string_lossy();
        let words = words.into_iter().map(|word| word.as_ref().replace(&*root, "\0"));
        self.give(InputKind::Setting.of(name), Fingerprint::of_all(words))
    }

    /// What every pass depends on.
    pub fn basics() -> Input {
        InputKind::Setting.of("greentest or the platform")
    }

    /// What a unit depends on if it ran without some of the units that share its process under the plain command.
    /// A clash with those cannot have shown, so a pass from a run that splits processes holds only in such runs.
    pub fn splitting() -> Input {
        InputKind::Setting.of("which tests share its process")
    }

    /// The whole environment, with each variable named too, so that a reason can say which changed.
    pub fn environment() -> impl Iterator<Item = Input> {
        let names = environment::meaningful().into_keys();
        names
            .map(|name| InputKind::Variable.of(name.to_string_lossy()))
            .chain([InputKind::Environment.of("")])
    }

    /// A path in the repository is named from the root, so that in another worktree it means that worktree's file.
    pub fn path(&self, kind: InputKind, path: &Path) -> Input {
        let within = self.root.ancestors().take_while(|above| above.starts_with(&self.repository));
        let relative = within.enumerate().find_map(|(levels, above)| {
            Some(PathBuf::from("../".repeat(levels)).join(path.strip_prefix(above).ok()?))
        });
        let tidy: PathBuf = relative.as_deref().unwrap_or(path).components().collect();
        match tidy.to_str() {
            Some("") => kind.of("."),
            Some(name) => kind.of(name),
            None => InputKind::Doubt.of(format!("the name of {} is not UTF-8", tidy.display())),
        }
    }

    /// These files, read now, and the list of them, under the name `list`.
    pub fn files(&self, list: &str, paths: &[PathBuf]) -> Vec<Input> {
        let mut inputs: Vec<Input> = paths.iter().map(|path| self.path(InputKind::File, path)).collect();
        inputs.sort();
        inputs.dedup();
        for input in &inputs {
            self.state(input);
        }
        let names = Fingerprint::of_all(inputs.iter().map(|input| input.name.as_bytes()));
        inputs.push(self.give(InputKind::Product.of(list), names));
        inputs
    }

    pub fn state(&self, input: &Input) -> Fingerprint {
        let name = &*input.name;
        match input.kind {
            InputKind::Setting | InputKind::Product => {
                self.given.borrow().get(input).copied().unwrap_or_default()
            }
            InputKind::Method
            | InputKind::Class
            | InputKind::Hierarchy
            | InputKind::Code
            | InputKind::Package => self.code.as_ref().map(|code| code.state(input)).unwrap_or_default(),
            InputKind::File | InputKind::Presence | InputKind::Listing | InputKind::Link => {
                *self.paths.borrow_mut().entry(input.clone()).or_insert_with(|| self.path_state(input))
            }
            InputKind::Variable if environment::is_bookkeeping(name) => Fingerprint::default(),
            InputKind::Variable => Fingerprint::of_all(env::var_os(name).map(OsString::into_encoded_bytes)),
            InputKind::Environment => {
                let all = environment::meaningful();
                Fingerprint::of_all(all.iter().flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]))
            }
            InputKind::Outside | InputKind::Exposure | InputKind::Doubt => Fingerprint::default(),
        }
    }

    fn path_state(&self, input: &Input) -> Fingerprint {
        let path = self.root.join(&*input.name);
        match input.kind {
            InputKind::File => self.digests.content(&path),
            InputKind::Listing => files::listing(&path),
            InputKind::Link => files::link(&path),
            _ => files::presence(&path),
        }
    }

    /// Notes that a process, which has just ended, found a path as it is now. False if that is not the path's
    /// [`state`](Self::state), since it has changed after it was first asked for.
    pub fn confirm(&self, kind: InputKind, path: &Path) -> bool {
        let input = self.path(kind, path);
        let agrees = self.state(&input) == self.path_state(&input);
        self.confirmed.borrow_mut().extend(agrees.then_some(input));
        agrees
    }

    /// Whether an input has had its [`state`](Self::state) ever since the module was ready.
    pub fn is_steady(&self, input: &Input) -> bool {
        match input.kind {
            InputKind::Class | InputKind::Hierarchy | InputKind::Code => self
                .code
                .as_ref()
                .and_then(|code| code.file(&input.name))
                .is_none_or(|file| self.is_untouched(&file)),
            InputKind::File | InputKind::Presence | InputKind::Listing | InputKind::Link => {
                let path = self.root.join(&*input.name);
                // A folder's time moves with its entries, which only a listing sees.
                let is_timeless = (input.kind != InputKind::Listing && !path.is_file())
                    || self.confirmed.borrow().contains(input);
                self.state(input) == self.path_state(input)
                    && (is_timeless || !changed_since(&path, self.first_reader.get().unwrap_or(self.since)))
            }
            _ => true,
        }
    }

    pub fn is_untouched(&self, file: &Path) -> bool {
        file.exists() && !changed_since(file, self.since)
    }
}

impl fmt::Debug for InputState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("World").field("root", &self.root).finish_non_exhaustive()
    }
}
