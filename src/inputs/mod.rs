//! Gives the current state of each input of a module's tests: files, variables, settings and compiled code. A state
//! is a fingerprint. `select` stores the states in a pass, and compares them with the states in a later run.

mod digests;
pub mod environment;
mod files;
mod globs;
mod saved_inputs;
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
pub use saved_inputs::SavedInputs;

use crate::domain::input::{Input, InputKind};
use crate::domain::unit::Fingerprint;
use crate::platform::project;

/// The version of the rules for what counts as an input. Raise it when the passes stored so far can no longer be
/// trusted.
pub const EVIDENCE_RULES: &str = "2";

/// Gives the state of the project's code, for a language whose classes or functions are inputs of their own.
pub trait CodeIndex {
    fn state(&self, input: &Input) -> Fingerprint;
    /// The file that holds the class of this name.
    fn file(&self, name: &str) -> Option<PathBuf>;
    /// The folders that the code was read from.
    fn folders(&self) -> Vec<PathBuf>;
}

/// The states of one module's inputs during one run.
pub struct InputState {
    root: PathBuf,
    /// The top of the git checkout, or else the root.
    repository: PathBuf,
    /// When the module was ready. If a file changes after this time, its new content may not be what the module's
    /// tests saw.
    ready_at: SystemTime,
    /// When the first test process that records its own reads started, if that is known.
    first_reader_start: Cell<Option<SystemTime>>,
    code: Option<Rc<dyn CodeIndex>>,
    digests: Digests,
    /// The states that were set with [`set_state`](Self::set_state).
    given: RefCell<BTreeMap<Input, Fingerprint>>,
    /// Each path's state when it was first asked for.
    paths: RefCell<HashMap<Input, Fingerprint>>,
    /// The paths for which a trace has shown that they had the state in `paths` while they were used.
    confirmed: RefCell<HashSet<Input>>,
}

/// What is needed to restore an [`InputState`] without a build. It is valid for as long as a build would produce
/// the same output.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedInputState {
    root: PathBuf,
    code_folders: Vec<PathBuf>,
    given: Vec<(String, String, Fingerprint)>,
}

impl SavedInputState {
    /// Restores the state. `read_code` is called with the project's root and the folders of its compiled code.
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
            ready_at: SystemTime::now(),
            first_reader_start: Cell::default(),
            code: None,
            digests,
            given: RefCell::default(),
            paths: RefCell::default(),
            confirmed: RefCell::default(),
        };
        let version_and_platform =
            [env!("CARGO_PKG_VERSION"), EVIDENCE_RULES, env::consts::OS, env::consts::ARCH];
        input_state.set_state(Self::version_and_platform(), Fingerprint::of_all(version_and_platform));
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

    /// Notes when a test process that records its own reads started. If a file was last changed before the
    /// earliest such time, the tests saw its present content. The time when the module was ready would be too
    /// early a limit, since Surefire downloads its provider after that, and the provider's files would count as
    /// changed.
    pub fn note_reader_start(&self, time: SystemTime) {
        self.first_reader_start
            .set(Some(self.first_reader_start.get().map_or(time, |earlier| earlier.min(time))));
    }

    /// Sets the state of an input that cannot be read from disk or the environment: a `Setting` or a `Product`.
    pub fn set_state(&self, input: Input, state: Fingerprint) -> Input {
        self.given.borrow_mut().insert(input.clone(), state);
        input
    }

    /// A `Setting` input whose state is the fingerprint of these words. The project's own path is left out of them,
    /// so that checkouts in different places agree.
    pub fn setting<S: AsRef<str>>(&self, name: &str, words: impl IntoIterator<Item = S>) -> Input {
        let root = self.root.to_string_lossy();
        let words = words.into_iter().map(|word| word.as_ref().replace(&*root, "\0"));
        self.set_state(InputKind::Setting.of(name), Fingerprint::of_all(words))
    }

    /// Like [`setting`](Self::setting), for a setting that has named parts. Each part is also an input by itself,
    /// so that greentest can say which one changed. `part_name` gives the name of the part that a word belongs to.
    pub fn setting_with_parts<S: AsRef<str>>(
        &self,
        name: &str,
        words: impl IntoIterator<Item = S>,
        part_name: fn(&str) -> &str,
    ) -> Vec<Input> {
        let words: Vec<S> = words.into_iter().collect();
        let mut parts: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for word in words.iter().map(S::as_ref) {
            let part = part_name(word).replace(&*self.root.to_string_lossy(), ".");
            parts.entry(format!("{part} in {name}")).or_default().push(word);
        }
        let parts = parts.into_iter().map(|(part, words)| self.setting(&part, words));
        parts.chain([self.setting(name, &words)]).collect()
    }

    /// The current parts of an input, such as the variables of the environment. Most inputs have none.
    pub fn parts(&self, whole: &Input) -> Vec<Input> {
        let inputs = match whole.kind {
            InputKind::Environment => Self::environment().collect(),
            InputKind::Setting => self.given.borrow().keys().cloned().collect(),
            _ => Vec::new(),
        };
        inputs.into_iter().filter(|input| input.is_part_of(whole)).collect()
    }

    /// The input that every pass has: greentest's version, the operating system and the kind of processor.
    pub fn version_and_platform() -> Input {
        InputKind::Setting.of("greentest or the platform")
    }

    /// The input that marks a unit as having run apart from some units that, under the plain command, would share
    /// its process. Such a run cannot reveal a clash with those units, so the pass is valid only in runs that also
    /// allow splitting processes.
    pub fn process_splitting() -> Input {
        InputKind::Setting.of("which tests share its process")
    }

    /// The input that marks a unit as seen to use no state that another unit had left in their process. Its state
    /// never changes, so it never makes a unit run.
    pub fn independence() -> Input {
        InputKind::Setting.of("independence of other units")
    }

    /// The inputs for the whole environment. Each variable is also an input by itself, so that greentest can say
    /// which one changed.
    pub fn environment() -> impl Iterator<Item = Input> {
        let names = environment::meaningful().into_keys();
        names
            .map(|name| InputKind::Variable.of(name.to_string_lossy()))
            .chain([InputKind::Environment.of("")])
    }

    /// The input for a path. A path in the repository is named relative to the project's root, so that in another
    /// worktree it means that worktree's file.
    pub fn path(&self, kind: InputKind, path: &Path) -> Input {
        let root_and_parents = self.root.ancestors().take_while(|above| above.starts_with(&self.repository));
        let relative = root_and_parents.enumerate().find_map(|(levels, above)| {
            Some(PathBuf::from("../".repeat(levels)).join(path.strip_prefix(above).ok()?))
        });
        let tidy: PathBuf = relative.as_deref().unwrap_or(path).components().collect();
        match tidy.to_str() {
            Some("") => kind.of("."),
            Some(name) => kind.of(name),
            None => InputKind::Doubt.of(format!("the name of {} is not UTF-8", tidy.display())),
        }
    }

    /// The inputs for these files, whose states are read now rather than on first use. One more input, named
    /// `list`, stands for the list of their names, so that adding a file counts as a change.
    pub fn files(&self, list: &str, paths: &[PathBuf]) -> Vec<Input> {
        let mut inputs: Vec<Input> = paths.iter().map(|path| self.path(InputKind::File, path)).collect();
        inputs.sort();
        inputs.dedup();
        for input in &inputs {
            self.state(input);
        }
        let names = Fingerprint::of_all(inputs.iter().map(|input| input.name.as_bytes()));
        inputs.push(self.set_state(InputKind::Product.of(list), names));
        inputs
    }

    pub fn state(&self, input: &Input) -> Fingerprint {
        let name = &*input.name;
        match input.kind {
            InputKind::Setting | InputKind::Product => {
                self.given.borrow().get(input).copied().unwrap_or_default()
            }
            InputKind::Function
            | InputKind::Declarations
            | InputKind::TestDeclarations
            | InputKind::Method
            | InputKind::Class
            | InputKind::Hierarchy
            | InputKind::Code
            | InputKind::Package
            | InputKind::Scan => self.code.as_ref().map(|code| code.state(input)).unwrap_or_default(),
            InputKind::File | InputKind::Presence | InputKind::Listing | InputKind::Link => {
                *self.paths.borrow_mut().entry(input.clone()).or_insert_with(|| self.path_state(input))
            }
            InputKind::Variable if environment::is_bookkeeping(name) => Fingerprint::default(),
            InputKind::Variable => Fingerprint::of_all(env::var_os(name).map(OsString::into_encoded_bytes)),
            InputKind::Environment => {
                let all = environment::meaningful();
                Fingerprint::of_all(all.iter().flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]))
            }
            InputKind::NewCase | InputKind::Outside | InputKind::Exposure | InputKind::Doubt => {
                Fingerprint::default()
            }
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

    /// Records that a traced process, which has just ended, saw this path in its present state. Returns false, and
    /// records nothing, if the path has changed since its [`state`](Self::state) was first asked for.
    pub fn confirm(&self, kind: InputKind, path: &Path) -> bool {
        let input = self.path(kind, path);
        let is_unchanged = self.state(&input) == self.path_state(&input);
        self.confirmed.borrow_mut().extend(is_unchanged.then_some(input));
        is_unchanged
    }

    /// Whether an input has had its [`state`](Self::state) ever since the module was ready.
    pub fn stayed_unchanged(&self, input: &Input) -> bool {
        match input.kind {
            InputKind::Class | InputKind::Hierarchy | InputKind::Code => self
                .code
                .as_ref()
                .and_then(|code| code.file(&input.name))
                .is_none_or(|file| self.is_untouched(&file)),
            InputKind::File | InputKind::Presence | InputKind::Listing | InputKind::Link => {
                let path = self.root.join(&*input.name);
                // Ignore the time of the last change in two cases. One is a path that is not a file, unless the
                // input is a listing: a folder's time changes with its entries, which matter only to a listing.
                // The other is a state that a trace has confirmed.
                let ignores_change_time = (input.kind != InputKind::Listing && !path.is_file())
                    || self.confirmed.borrow().contains(input);
                self.state(input) == self.path_state(input)
                    && (ignores_change_time
                        || !changed_since(&path, self.first_reader_start.get().unwrap_or(self.ready_at)))
            }
            _ => true,
        }
    }

    /// Whether a file exists and has not been written since the module was ready.
    pub fn is_untouched(&self, file: &Path) -> bool {
        file.exists() && !changed_since(file, self.ready_at)
    }
}

impl fmt::Debug for InputState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InputState").field("root", &self.root).finish_non_exhaustive()
    }
}
