//! Gives the current state of each input of a module's tests: files, variables, settings and compiled code. A state
//! is a fingerprint. `select` stores the states in a pass, and compares them with the states in a later run.

mod digests;
pub mod environment;
mod files;
mod globs;
mod ignored;
mod locations;
mod saved_inputs;
pub mod snapshot;
pub mod trace;
mod walk;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;
use std::{env, fmt};

use serde::{Deserialize, Serialize};

pub use digests::Digests;
pub use files::{Stamp, changed_since, is_tool_cache, last_change, listing, stamp, unignored};
pub use globs::Globs;
pub use ignored::{Ignored, NamePatterns};
pub use locations::Locations;
pub use saved_inputs::SavedInputs;

use crate::domain::input::{Fact, Input, InputKind, Part};
use crate::domain::unit::Fingerprint;

/// The version of the rules for what counts as an input. Raise it when the passes stored so far can no longer be
/// trusted.
pub const EVIDENCE_RULES: &str = "3";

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
    locations: Locations,
    ignored: RefCell<Ignored>,
    /// When the module was ready. If a file changes after this time, its new content may not be what the module's
    /// tests saw.
    ready_at: SystemTime,
    /// When the first test process that records its own reads started, if that is known.
    first_reader_start: Cell<Option<SystemTime>>,
    code: Option<Rc<dyn CodeIndex>>,
    digests: Digests,
    /// The states that were set with [`set_state`](Self::set_state).
    given: RefCell<BTreeMap<Input, Fingerprint>>,
    /// The parts of the inputs that were set with [`set_parts`](Self::set_parts).
    given_parts: RefCell<BTreeMap<Input, Vec<Fact>>>,
    /// Each path's state when it was first asked for.
    paths: RefCell<HashMap<Input, Fingerprint>>,
    /// The paths for which a trace has shown that they had the state in `paths` while they were used.
    confirmed: RefCell<HashSet<Input>>,
}

/// What is needed to restore an [`InputState`] without a build. It is valid for as long as a build would produce
/// the same output.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedInputState {
    locations: Locations,
    code_folders: Vec<PathBuf>,
    given: Vec<(Input, Fingerprint)>,
    given_parts: Vec<(Input, Vec<Fact>)>,
}

impl SavedInputState {
    /// Restores the state. `read_code` is called with the project's root and the folders of its compiled code.
    pub fn input_state(
        &self,
        digests: Digests,
        read_code: impl Fn(&Path, Vec<PathBuf>) -> Rc<dyn CodeIndex>,
    ) -> InputState {
        let code = read_code(self.locations.root(), self.code_folders.clone());
        let input_state = InputState::at(self.locations.clone(), digests).with_code(code);
        input_state.given.borrow_mut().extend(self.given.iter().cloned());
        input_state.given_parts.borrow_mut().extend(self.given_parts.iter().cloned());
        input_state
    }
}

impl InputState {
    pub fn new(root: &Path, digests: Digests) -> Self {
        Self::at(Locations::new(root), digests)
    }

    pub fn at(locations: Locations, digests: Digests) -> Self {
        let input_state = Self {
            locations,
            ignored: RefCell::default(),
            ready_at: SystemTime::now(),
            first_reader_start: Cell::default(),
            code: None,
            digests,
            given: RefCell::default(),
            given_parts: RefCell::default(),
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

    pub fn locations(&self) -> &Locations {
        &self.locations
    }

    /// Leaves these inputs out of every input that has parts, such as the environment.
    pub fn ignore(&self, ignored: Ignored) {
        self.ignored.replace(ignored);
    }

    pub fn saved_state(&self) -> SavedInputState {
        SavedInputState {
            locations: self.locations.clone(),
            code_folders: self.code.iter().flat_map(|code| code.folders()).collect(),
            given: self.given.borrow().clone().into_iter().collect(),
            given_parts: self.given_parts.borrow().clone().into_iter().collect(),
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

    /// The fingerprint of some words, which is the same on a machine where the [`Locations`] in them differ.
    pub fn fingerprint<S: AsRef<str>>(&self, words: impl IntoIterator<Item = S>) -> Fingerprint {
        Fingerprint::of_all(words.into_iter().map(|word| self.locations.portable(word.as_ref())))
    }

    /// A `Setting` input whose state is the [`fingerprint`](Self::fingerprint) of these words.
    pub fn setting<S: AsRef<str>>(&self, name: &str, words: impl IntoIterator<Item = S>) -> Input {
        self.set_state(InputKind::Setting.of(name), self.fingerprint(words))
    }

    /// Like [`set_state`](Self::set_state), for an input whose state is that of these parts, in this order. greentest
    /// can then say which part has changed, and the user can vouch for a part.
    pub fn set_parts(&self, whole: Input, parts: impl IntoIterator<Item = Fact>) -> Input {
        let parts = parts.into_iter().collect();
        self.given_parts.borrow_mut().insert(whole.clone(), parts);
        whole
    }

    /// The current parts of an input, without those that are ignored. `None` for an input that cannot have parts.
    fn part_facts(&self, whole: &Input) -> Option<Vec<Fact>> {
        let variable = |(name, value): (&OsStr, &OsStr)| Fact {
            input: InputKind::Variable.of(name.to_string_lossy()),
            state: self.variable_state(value),
        };
        let mut parts: Vec<Fact> = match whole.kind {
            InputKind::Environment => {
                environment::meaningful().iter().map(|(a, b)| variable((a, b))).collect()
            }
            InputKind::BoundProperties => {
                let mut variables = environment::without_bookkeeping();
                variables.retain(|name, _| environment::may_bind(&name.to_string_lossy(), &whole.name));
                let properties = self.properties(|name| environment::may_bind(name, &whole.name));
                variables.iter().map(|(a, b)| variable((a, b))).chain(properties).collect()
            }
            InputKind::Setting | InputKind::Product => self.given_parts.borrow().get(whole)?.clone(),
            _ => return None,
        };
        parts.retain(|part| !self.ignored.borrow().contains(&part.input));
        Some(parts)
    }

    /// The current parts of an input, each listed once. Most inputs have none.
    pub fn parts(&self, whole: &Input) -> Vec<Part> {
        let mut states: BTreeMap<Input, Vec<Fingerprint>> = BTreeMap::new();
        for Fact { input, state } in self.part_facts(whole).into_iter().flatten() {
            states.entry(input).or_default().push(state);
        }
        let part = |(input, states)| Part { input, state: Fingerprint::of_ids(states), mask: !0 };
        states.into_iter().map(part).collect()
    }

    fn properties(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Fact> {
        let given_parts = self.given_parts.borrow();
        let all = given_parts.get(&Self::system_properties()).into_iter().flatten();
        all.filter(|fact| is_wanted(&fact.input.name)).cloned().collect()
    }

    fn variable_state(&self, value: &OsStr) -> Fingerprint {
        value.to_str().map_or_else(|| Fingerprint::of(value.as_encoded_bytes()), |it| self.fingerprint([it]))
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

    pub fn environment() -> Input {
        InputKind::Environment.of("")
    }

    /// The input for all the system properties of a test JVM. The adapter sets its parts, and the state of each
    /// single `Property` comes from them.
    pub fn system_properties() -> Input {
        InputKind::Setting.of("the system properties")
    }

    /// The input for a path, under its [name](Locations::name).
    pub fn path(&self, kind: InputKind, path: &Path) -> Input {
        let name = self.locations.name(path);
        match name.to_str() {
            Some("") => kind.of("."),
            Some(name) => kind.of(name),
            None => InputKind::Doubt.of(format!("the name of {} is not UTF-8", name.display())),
        }
    }

    /// The inputs for these files, whose states are read now rather than on first use. One more input, named
    /// `list`, stands for the list of their names, so that adding a file counts as a change.
    pub fn files(&self, list: &str, paths: &[PathBuf]) -> Vec<Input> {
        // A link to a folder stands for the files below it, which a walk may have listed under another link only.
        let kind =
            |path: &Path| if path.is_symlink() && path.is_dir() { InputKind::Link } else { InputKind::File };
        let mut inputs: Vec<Input> = paths.iter().map(|path| self.path(kind(path), path)).collect();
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
        if let Some(parts) = self.part_facts(input) {
            return Fingerprint::of_ids(parts.iter().map(Fact::id));
        }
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
            InputKind::Variable => Fingerprint::of_ids(env::var_os(name).map(|it| self.variable_state(&it))),
            InputKind::VariableNames => {
                let names = environment::without_bookkeeping().into_keys().map(OsString::into_encoded_bytes);
                Fingerprint::of_all(names.filter(|it| it.ends_with(name.as_bytes())))
            }
            InputKind::Property => Fingerprint::of_ids(self.properties(|it| it == name).iter().map(Fact::id)),
            InputKind::Coverage => {
                self.class_file(input).map(|file| self.digests.content(&file)).unwrap_or_default()
            }
            // The first two have parts, and the others have no state.
            InputKind::Environment
            | InputKind::BoundProperties
            | InputKind::NewCase
            | InputKind::Outside
            | InputKind::Exposure
            | InputKind::Doubt => Fingerprint::default(),
        }
    }

    /// The file of the class that an input's name starts with.
    fn class_file(&self, input: &Input) -> Option<PathBuf> {
        let name = &*input.name;
        let is_coverage = input.kind == InputKind::Coverage;
        self.code
            .as_ref()?
            .file(name.rsplit_once(' ').filter(|_| is_coverage).map_or(name, |(class, _)| class))
    }

    fn path_state(&self, input: &Input) -> Fingerprint {
        let path = self.locations.path(&input.name);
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
            InputKind::Class | InputKind::Hierarchy | InputKind::Code | InputKind::Coverage => {
                self.class_file(input).is_none_or(|file| self.is_untouched(&file))
            }
            InputKind::File | InputKind::Presence | InputKind::Listing | InputKind::Link => {
                let path = self.locations.path(&input.name);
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
        f.debug_struct("InputState").field("root", &self.locations.root()).finish_non_exhaustive()
    }
}
