//! What a unit's result depends on. A *fact* is an input with its state, and a *pass* lists the facts that held
//! when a unit passed. `inputs` computes the states, and `select` compares them.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::domain::unit::Fingerprint;

/// The order of the variants matters. If several of a unit's inputs have changed, the input whose kind is listed
/// first is given as the reason for running the unit. So the most informative kinds come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum InputKind {
    /// Part of the set-up, such as the JDK. The adapter gives its state.
    Setting,
    /// Something that the build made, such as a test binary. The adapter gives its state.
    Product,
    /// All of a Rust file but the bodies of its functions, and its code under `#[cfg(test)]`.
    Declarations,
    /// The same, for the code under `#[cfg(test)]`.
    TestDeclarations,
    /// A Rust function, as `Cart::total() in src/cart.rs`.
    Function,
    /// A test that has no pass, in a unit whose other tests have. It serves only as a reason, and is never stored.
    NewCase,
    /// A method's body, as `com/acme/Cart.total(I)J`.
    Method,
    /// A class's location, hierarchy, members and annotations; or that there is no such class.
    Class,
    /// Only a class's kind and its supertypes.
    Hierarchy,
    /// All of a class but its debug data.
    Code,
    /// Which classes the project has in a package.
    Package,
    /// Which classes in and below a package Spring's standard scans could match.
    Scan,
    /// A file's content and permissions, or that it is missing. A path in the project is relative to its root.
    File,
    /// Whether a path is a file, of what size, or a folder, or missing.
    Presence,
    /// The names in a folder.
    Listing,
    /// Where a path leads, if it is a symbolic link.
    Link,
    Variable,
    /// Which variables have a name that ends in this suffix.
    VariableNames,
    /// A system property of the test JVM.
    Property,
    /// The variables and system properties that Spring Boot would bind to a property with this prefix, such as
    /// `spring.datasource`.
    BoundProperties,
    /// Every environment variable, except those that only describe the terminal.
    Environment,
    /// What a unit has covered of one class. The name is the class, a space, and the coverage tool's data. The state
    /// is that of the class file, since the data is valid for those very bytes only. These inputs count only in a
    /// build that needs the coverage of the units that it leaves out.
    Coverage,
    /// Something that greentest cannot observe. The input's name says what the unit does, such as "may connect to
    /// a server". The unit always runs, unless `extra-inputs` names the unit's inputs.
    Outside,
    /// Like `Outside`, but caused by an earlier unit in the same process.
    Exposure,
    /// Marks a pass that cannot justify a skip. The input's name is the reason, such as "its trace is incomplete".
    Doubt,
}

impl InputKind {
    /// The store holds these names, so they must not change. The entries are in the order of the variants.
    const NAMES: [(Self, &str); 25] = [
        (Self::Setting, "setting"),
        (Self::Product, "product"),
        (Self::Declarations, "declarations"),
        (Self::TestDeclarations, "test-declarations"),
        (Self::Function, "function"),
        (Self::NewCase, "new-case"),
        (Self::Method, "method"),
        (Self::Class, "class"),
        (Self::Hierarchy, "hierarchy"),
        (Self::Code, "code"),
        (Self::Package, "package"),
        (Self::Scan, "scan"),
        (Self::File, "file"),
        (Self::Presence, "presence"),
        (Self::Listing, "listing"),
        (Self::Link, "link"),
        (Self::Variable, "variable"),
        (Self::VariableNames, "variable-names"),
        (Self::Property, "property"),
        (Self::BoundProperties, "bound-properties"),
        (Self::Environment, "environment"),
        (Self::Coverage, "coverage"),
        (Self::Outside, "outside"),
        (Self::Exposure, "exposure"),
        (Self::Doubt, "doubt"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(_, known)| *known == name).map(|&(kind, _)| kind)
    }

    pub fn of(self, name: impl Into<Arc<str>>) -> Input {
        Input { kind: self, name: name.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Input {
    pub kind: InputKind,
    pub name: Arc<str>,
}

impl Input {
    /// Whether the input has a state that can be compared between runs.
    pub fn is_comparable(&self) -> bool {
        !matches!(self.kind, InputKind::Outside | InputKind::Exposure | InputKind::Doubt)
    }

    /// The input of a unit whose coverage was not recorded. It counts as changed wherever coverage is needed.
    pub fn missing_coverage() -> Self {
        InputKind::Coverage.of("")
    }

    /// The key of `greentest.toml` with which the user can vouch for this input.
    pub fn ignoring_key(&self) -> Option<&'static str> {
        match self.kind {
            InputKind::Variable => Some("ignore-variables"),
            InputKind::Property => Some("ignore-properties"),
            InputKind::File => Some("ignore-inputs"),
            _ => None,
        }
    }

    /// The reason shown to the user when this input makes a unit run.
    pub fn reason(&self) -> String {
        match self.kind {
            InputKind::Setting | InputKind::Product | InputKind::Property => format!("{self} changed"),
            InputKind::Declarations | InputKind::TestDeclarations => {
                format!("a declaration in {self} changed")
            }
            InputKind::NewCase => format!("{self} has no pass on record"),
            InputKind::Function
            | InputKind::Method
            | InputKind::Class
            | InputKind::Hierarchy
            | InputKind::Code => {
                format!("uses {self}, which changed")
            }
            InputKind::Package => format!("looked for a class in {self}, which changed"),
            InputKind::Scan => format!("scans {self}, where a class that may be a bean came or went"),
            InputKind::File | InputKind::Variable | InputKind::BoundProperties | InputKind::Environment => {
                format!("reads {self}, which changed")
            }
            InputKind::Coverage if self.name.is_empty() => "its coverage has not been recorded".to_owned(),
            InputKind::Coverage => format!("its coverage of {self} is out of date"),
            InputKind::Presence => format!("looks for {self}, which changed"),
            InputKind::Listing | InputKind::VariableNames => format!("lists {self}, which changed"),
            InputKind::Link => format!("follows the link {self}, which changed"),
            InputKind::Outside => format!("{self}, so it always runs unless `extra-inputs` names its inputs"),
            InputKind::Exposure => format!("{self}, so it runs until it has passed without that"),
            InputKind::Doubt => format!("its last pass proves nothing: {self}"),
        }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (class, method) = self.name.split_once(['.', ' ']).unwrap_or((&self.name, ""));
        let class = class.rsplit('/').next().unwrap_or(class).replace('$', ".");
        match (self.kind, method.split('(').next().unwrap_or(method)) {
            (InputKind::Method, "<clinit>") => write!(f, "{class}'s static initialiser"),
            (InputKind::Method, "<init>") => write!(f, "new {class}()"),
            (InputKind::Method, method) => write!(f, "{class}.{method}()"),
            (InputKind::Class | InputKind::Hierarchy | InputKind::Code | InputKind::Coverage, _) => {
                write!(f, "the class {class}")
            }
            (InputKind::Package | InputKind::Scan, _) => {
                write!(f, "the package {}", self.name.replace('/', "."))
            }
            (InputKind::Variable, _) => write!(f, "the variable {}", self.name),
            (InputKind::VariableNames, _) => write!(f, "the variables that end in {}", self.name),
            (InputKind::Property, _) => write!(f, "the system property {}", self.name),
            (InputKind::BoundProperties, _) => write!(f, "Spring's properties under `{}`", self.name),
            (InputKind::Environment, _) => write!(f, "the environment"),
            _ => write!(f, "{}", self.name),
        }
    }
}

/// An input in one state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fact {
    pub input: Input,
    pub state: Fingerprint,
}

impl Fact {
    pub fn id(&self) -> Fingerprint {
        let Input { kind, name } = &self.input;
        Fingerprint::of_all([kind.name().as_bytes(), name.as_bytes(), &self.state.0.to_le_bytes()])
    }
}

/// One part of an input that has many, such as a variable of the environment. Parts never decide whether a pass is
/// valid. They only let greentest say which of them has changed.
#[derive(Clone, Debug)]
pub struct Part {
    pub input: Input,
    pub state: Fingerprint,
    /// The bits of `state` that are known. An export keeps only a few, since a part may be a secret.
    pub mask: i64,
}

impl Part {
    /// The inputs that are in only one of the lists, or are seen to have another state in each.
    pub fn differences<'a>(before: &'a [Self], after: &'a [Self]) -> BTreeSet<&'a Input> {
        let lacking_in = |all: &'a [Self], others: &'a [Self]| {
            let others: HashMap<&Input, &Self> = others.iter().map(|part| (&part.input, part)).collect();
            all.iter().filter(move |part| {
                others
                    .get(&part.input)
                    .is_none_or(|it| (it.state.0 ^ part.state.0) & it.mask & part.mask != 0)
            })
        };
        lacking_in(before, after).chain(lacking_in(after, before)).map(|part| &part.input).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_is_found_by_its_stored_name() {
        for (kind, _) in InputKind::NAMES {
            assert_eq!(InputKind::named(kind.name()), Some(kind));
        }
    }

    #[test]
    fn a_reason_names_a_method_as_its_author_would() {
        let reason = |name: &str| InputKind::Method.of(name).reason();
        assert_eq!(reason("com/acme/Cart.total(Ljava/util/List;)J"), "uses Cart.total(), which changed");
        assert_eq!(reason("a/Cart$Line.<init>()V"), "uses new Cart.Line(), which changed");
        assert_eq!(reason("Cart.<clinit>()V"), "uses Cart's static initialiser, which changed");
    }
}
