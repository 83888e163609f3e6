//! The dependency graph of one test JVM, which `UsageLog` builds. A unit's inputs are all the inputs that can
//! be reached from its node.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use super::bytecode::{ClassPath, Reach, scan};
use super::coverage::CoveredClass;
use super::protocol::scope;
use crate::domain::input::{Input, InputKind};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Use {
    Input(Input),
    /// A class was looked at through reflection.
    Inspection(Arc<str>),
    /// Some of `JaCoCo`'s probes in a class were hit.
    Coverage(CoveredClass, Vec<u32>),
    /// Work or state that others reuse: a unit, a static initialiser, a Spring context, or the contents of a
    /// static field.
    Scope(String),
}

impl Use {
    /// If this use is a unit's scope, returns the unit's class.
    pub fn unit(&self) -> Option<&str> {
        if let Self::Scope(name) = self { name.strip_prefix(UNIT) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node(usize);

pub struct UseGraph {
    classes: Rc<ClassPath>,
    nodes: HashMap<Use, Node>,
    /// For each node: its use, and the nodes that it depends on.
    graph: Vec<(Use, HashSet<Node>)>,
}

/// The scope of what extensions keep in `JUnit`'s run-wide store.
pub const ROOT_STORE: &str = "root store";
/// The name of a unit's scope is this prefix and the unit's class.
pub const UNIT: &str = "unit ";

impl UseGraph {
    pub fn new(classes: Rc<ClassPath>) -> Self {
        Self { classes, nodes: HashMap::new(), graph: Vec::new() }
    }

    pub fn node(&mut self, used: Use) -> Node {
        if let Some(&known) = self.nodes.get(&used) {
            return known;
        }
        let node = Node(self.graph.len());
        self.nodes.insert(used.clone(), node);
        let implied = self.implied_by(&used);
        self.graph.push((used, HashSet::new()));
        self.graph[node.0].1 = implied.into_iter().map(|other| self.node(other)).collect();
        node
    }

    pub fn scope(&mut self, name: impl Into<String>) -> Node {
        self.node(Use::Scope(name.into()))
    }

    pub fn link(&mut self, from: Node, to: Node) {
        self.graph[from.0].1.insert(to);
    }

    pub fn get(&self, node: Node) -> &Use {
        &self.graph[node.0].0
    }

    pub fn all(&self) -> impl Iterator<Item = Node> {
        (0..self.graph.len()).map(Node)
    }

    /// The inputs, coverage and units that can be reached from the nodes in `from`, through the links that have been added
    /// so far.
    pub fn reach(&self, from: impl IntoIterator<Item = Node>) -> Vec<Node> {
        let mut waiting: Vec<Node> = from.into_iter().collect();
        let mut seen: HashSet<Node> = waiting.iter().copied().collect();
        while let Some(node) = waiting.pop() {
            waiting.extend(self.graph[node.0].1.iter().filter(|&&next| seen.insert(next)));
        }
        let is_kept = |used: &Use| matches!(used, Use::Input(_) | Use::Coverage(..)) || used.unit().is_some();
        seen.into_iter().filter(|&node| is_kept(self.get(node))).collect()
    }

    /// What else `used` depends on, according to the bytecode. These dependencies need no probe. For example, a
    /// method implies the classes that it names.
    fn implied_by(&self, used: &Use) -> Vec<Use> {
        let classes = &self.classes;
        let shape = |name: &Arc<str>| Use::Input(InputKind::Class.of(name.clone()));
        let field =
            |class: &str, field: &str| Some(Use::Scope(scope::field(classes.owner_of(class, field)?, field)));
        let hierarchy = |name: &Arc<str>| Use::Input(InputKind::Hierarchy.of(name.clone()));
        let (kind, name) = match used {
            Use::Input(Input { kind: InputKind::Hierarchy, name }) => {
                return classes.get(name).iter().flat_map(|it| &it.supertypes).map(hierarchy).collect();
            }
            Use::Input(Input { kind: InputKind::Scan, name }) => {
                // Add the enclosing classes too: Spring Boot leaves out a candidate that is nested in a test.
                let with_enclosing = |class: &Arc<str>| {
                    let ends = class.match_indices('$').map(|(end, _)| end).chain([class.len()]);
                    ends.filter_map(|end| classes.find(&class[..end])).map(shape).collect::<Vec<_>>()
                };
                return scan::candidates(classes, name).flat_map(with_enclosing).collect();
            }
            Use::Input(Input {
                kind: kind @ (InputKind::Method | InputKind::Class | InputKind::Code),
                name,
            }) => (Some(*kind), name),
            Use::Inspection(name) => (None, name),
            _ => return Vec::new(),
        };
        let (class, method) = name.split_once('.').unwrap_or((name, ""));
        let (Some(class), Some(compiled)) = (classes.find(class), classes.get(class)) else {
            return Vec::new();
        };
        let mut implied = vec![shape(class)];
        let reaches = compiled.method(method).map_or(&compiled.reaches, |body| &body.reaches);
        implied
            .extend(reaches.contains(&Reach::Library).then(|| Use::Scope(scope::LIBRARY_STATE.to_owned())));
        match (kind, compiled.method(method)) {
            (Some(InputKind::Method), Some(body)) => {
                implied.extend(body.classes.iter().map(shape));
                // Leave out a static initialiser's reads of its own class's fields: no test can have filled those
                // fields before the initialiser runs.
                let reads = body.reads.iter().filter(|(owner, _)| owner != class || method != "<clinit>()V");
                implied.extend(reads.filter_map(|(class, name)| field(class, name)));
                implied.extend(
                    body.reaches.contains(&Reach::RootStore).then(|| Use::Scope(ROOT_STORE.to_owned())),
                );
            }
            (Some(InputKind::Class), _) => {
                implied.extend(compiled.supertypes.iter().chain(&compiled.annotations).map(shape));
                // Add the classes that the JVM may load to verify this class. The JVM verifies a class only once,
                // so those loads would be recorded only for the first test that uses the class.
                implied.extend(compiled.verified_with().map(hierarchy));
                implied.push(Use::Scope(scope::of_class(class)));
                let untracked = [
                    (
                        compiled.reaches.contains(&Reach::Native),
                        InputKind::Outside,
                        "may call native code in",
                    ),
                    (!compiled.is_parsed, InputKind::Doubt, "greentest cannot read"),
                ];
                let untracked = untracked.into_iter().filter(|(applies, ..)| *applies);
                implied.extend(untracked.map(|(_, kind, what)| {
                    Use::Input(kind.of(format!("{what} {}", class.replace('/', "."))))
                }));
            }
            (None, _) => {
                implied.extend(compiled.signatures.iter().chain(&compiled.nested).map(shape));
                implied.extend(compiled.statics.iter().filter_map(|name| field(class, name)));
            }
            _ => {}
        }
        implied
    }
}
