//! The kinds of edit, and the state from which a project's files are written.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use crate::support::Sandbox;

/// A number is 1, 2 or this. With so few values, states recur and stored passes are used again. All have
/// one digit, so a file's size never gives an edit away.
pub const FAILING: u32 = 3;

pub type Name = &'static str;

#[derive(Clone, Default)]
pub struct State {
    /// Each has a test of the same name, which fails while it is [`FAILING`].
    numbers: BTreeMap<Name, u32>,
    /// What each failing number was before.
    passing: BTreeMap<Name, u32>,
    flags: BTreeSet<Name>,
}

#[derive(Clone, Copy)]
pub enum Edit {
    /// Gives a number another value.
    Number(Name),
    /// Gives a number another value with which its test passes.
    Harmless(Name),
    /// Changes a setting that has only a passing and a failing value.
    Switch(Name),
    /// Changes a number, and the file keeps its time.
    SameTime(Name),
    /// Changes a number, and the file gets an earlier time.
    EarlierTime(Name),
    /// Changes a number, and then another program works on greentest's copy of the project.
    Beside(Name, &'static str, fn(&Sandbox, &State)),
    On(Name),
    Off(Name),
    Toggle(Name),
    /// Gives some files the present time, with no edit.
    Touch,
    /// Gives some files an earlier time, with no edit.
    SetBack,
    /// Returns to an earlier state.
    BranchSwitch,
    /// Gives every failing number its last passing value.
    Undo,
}

impl State {
    pub fn number(&self, name: &str) -> u32 {
        self.numbers.get(name).copied().unwrap_or(1)
    }

    pub fn fails(&self, name: &str) -> bool {
        self.number(name) == FAILING
    }

    pub fn all_pass(&self) -> bool {
        self.passing.is_empty()
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.contains(flag)
    }

    pub fn set(&mut self, name: Name, value: u32) {
        if value == FAILING {
            self.passing.insert(name, self.number(name));
        } else {
            self.passing.remove(name);
        }
        self.numbers.insert(name, value);
    }
}

impl Edit {
    /// The number that it changes.
    pub fn name(self) -> Option<Name> {
        match self {
            Self::Number(name)
            | Self::Harmless(name)
            | Self::Switch(name)
            | Self::SameTime(name)
            | Self::EarlierTime(name)
            | Self::Beside(name, ..) => Some(name),
            _ => None,
        }
    }

    /// `chance` is that of making a test fail, where the edit leaves that open.
    pub fn apply(self, state: &mut State, earlier: &[State], chance: f64, random: &mut ChaCha8Rng) {
        let chance = if matches!(self, Self::Harmless(_)) { 0.0 } else { chance };
        match (self, self.name()) {
            (Self::Switch(name), _) => state.set(name, if state.fails(name) { 1 } else { FAILING }),
            (_, Some(name)) if state.fails(name) => state.set(name, random.random_range(1..FAILING)),
            (_, Some(name)) if random.random_bool(chance) => state.set(name, FAILING),
            (_, Some(name)) => state.set(name, if state.number(name) == 1 { 2 } else { 1 }),
            (Self::Toggle(flag), _) if state.has(flag) => drop(state.flags.remove(flag)),
            (Self::On(flag) | Self::Toggle(flag), _) => drop(state.flags.insert(flag)),
            (Self::Off(flag), _) => drop(state.flags.remove(flag)),
            (Self::BranchSwitch, _) => state.clone_from(earlier.choose(random).unwrap()),
            (Self::Undo, _) => state.numbers.append(&mut state.passing),
            _ => {}
        }
    }
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(name) | Self::Switch(name) | Self::Toggle(name) => write!(f, "{name}"),
            Self::Harmless(name) => write!(f, "{name}, harmlessly"),
            Self::SameTime(name) => write!(f, "{name}, keeping its time"),
            Self::EarlierTime(name) => write!(f, "{name}, with an earlier time"),
            Self::Beside(name, what, _) => write!(f, "{name}, and {what}"),
            Self::On(flag) => write!(f, "{flag} added"),
            Self::Off(flag) => write!(f, "{flag} removed"),
            Self::Touch => write!(f, "touch"),
            Self::SetBack => write!(f, "times set back"),
            Self::BranchSwitch => write!(f, "branch switch"),
            Self::Undo => write!(f, "undo"),
        }
    }
}
