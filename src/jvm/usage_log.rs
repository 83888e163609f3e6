//! Receives the events of `UsageLog.java`, and works out which units of a test JVM depend on each thing that
//! was used.
//!
//! A use is *charged* to every unit that is running and every scope that is open. A *scope* is work or state
//! that units reuse, such as a static initialiser or a Spring context. If no unit is running and no scope is
//! open, it counts for all units. What a library reads also counts for all later units, since the library may
//! have cached it.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::bytecode::{ClassPath, Reach, scan};
use super::class_file::top_level;
use super::coverage::{Coverage, CoveredClass};
use super::file_uses::{FileUse, FileUses};
use super::protocol::scope::{self, LIBRARY, SPRING};
use super::protocol::{FileAccess, UsageEvent};
use super::suites::Suites;
use super::uses::{Node, ROOT_STORE, UNIT, Use, UseGraph};
use crate::domain::input::{Input, InputKind};
use crate::inputs::{CodeIndex, InputState};

/// The scope of all that is done while no unit runs.
const BETWEEN: &str = "between";

pub struct UsageLog {
    input_state: Rc<InputState>,
    classes: Rc<ClassPath>,
    uses: UseGraph,
    files: FileUses,
    /// The JDK that answered when greentest asked about this JVM.
    java_home: String,
    /// What a hit means, by probe number. `None` for the probes of a class that is not the project's.
    probes: Vec<Option<Use>>,
    probe_nodes: HashMap<usize, Node>,
    running: Vec<Node>,
    open: Vec<Node>,
    for_all: HashSet<Node>,
    suites: Suites,
    /// The classes that were inspected, or whose static fields an entered method can read or write, since the
    /// last `take_statics`.
    statics: BTreeSet<Arc<str>>,
    ended: HashMap<String, Vec<Node>>,
    /// Whether the agent has reported any of `JaCoCo`'s hits.
    has_coverage: bool,
    /// Reasons why the log is incomplete. The caller removes each one when it tells the user.
    pub gaps: Vec<String>,
}

impl UsageLog {
    pub fn new(
        input_state: Rc<InputState>,
        classes: Rc<ClassPath>,
        files: FileUses,
        java_home: String,
        suites: Suites,
    ) -> Self {
        Self {
            input_state,
            uses: UseGraph::new(classes.clone()),
            classes,
            files,
            java_home,
            probes: Vec::new(),
            probe_nodes: HashMap::new(),
            running: Vec::new(),
            open: Vec::new(),
            for_all: HashSet::new(),
            suites,
            statics: BTreeSet::new(),
            ended: HashMap::new(),
            has_coverage: false,
            gaps: Vec::new(),
        }
    }

    pub fn starts(&mut self, class: &str) {
        let unit = self.unit(class);
        self.running.push(unit);
    }

    /// Stops charging uses to a class, as to a suite while one of its members runs.
    pub fn pauses(&mut self, class: &str) {
        let unit = self.unit(class);
        if let Some(place) = self.running.iter().position(|&running| running == unit) {
            self.running.remove(place);
        }
    }

    pub fn ends(&mut self, class: &str) {
        self.pauses(class);
        let (unit, library) = (self.unit(class), self.uses.scope(LIBRARY));
        let mut reached = self.uses.reach([unit, library]);
        reached.extend(self.suite_uses(class));
        self.ended.insert(class.to_owned(), reached);
    }

    /// What a member's suite has used so far outside its members, as in its set-up. The members' declarations are
    /// left out, or a new test method in one member would run them all.
    fn suite_uses(&mut self, member: &str) -> Vec<Node> {
        let Some(suite) = self.suites.suite_of(member).map(str::to_owned) else { return Vec::new() };
        let suite = self.unit(&suite);
        let is_member = |node: Node| match self.uses.get(node) {
            Use::Input(Input { kind: InputKind::Class, name }) => {
                self.suites.suite_of(top_level(&name.replace('/', "."))).is_some()
            }
            _ => false,
        };
        self.uses.reach([suite]).into_iter().filter(|&node| node != suite && !is_member(node)).collect()
    }

    /// Makes a class depend on all that the JVM has used. This is for a class that has reported results without
    /// being seen to start, so that it is unknown when it ran.
    pub fn ran_unseen(&mut self, class: &str) {
        self.unit(class);
        self.ended.insert(class.to_owned(), self.uses.reach(self.uses.all()));
    }

    fn unit(&mut self, class: &str) -> Node {
        let unit = self.uses.scope(format!("{UNIT}{class}"));
        for member in self.discovery_classes(class) {
            let inspection = self.uses.node(Use::Inspection(member));
            self.uses.link(unit, inspection);
        }
        unit
    }

    /// The classes that a framework looks at to find a class's tests.
    fn discovery_classes(&self, class: &str) -> HashSet<Arc<str>> {
        let classes = &self.classes;
        let mut waiting = Vec::from_iter(classes.find(&class.replace('.', "/")));
        let mut discovery_classes = HashSet::new();
        while let Some(member) = waiting.pop() {
            if let Some(compiled) = classes.get(member).filter(|_| discovery_classes.insert(member.clone())) {
                waiting.extend(compiled.supertypes.iter().chain(&compiled.nested));
                waiting.extend(
                    compiled
                        .annotations
                        .iter()
                        .filter(|name| classes.get(name).is_some_and(|it| it.is_annotation)),
                );
            }
        }
        discovery_classes
    }

    pub fn handle(&mut self, event: UsageEvent) {
        match event {
            UsageEvent::JvmStarted { java_home, temporary_folder, epoch_millis } => {
                self.input_state
                    .note_reader_start(SystemTime::UNIX_EPOCH + Duration::from_millis(epoch_millis));
                self.files.set_temporary(&temporary_folder);
                if java_home != self.java_home {
                    self.charge_all(
                        InputKind::Doubt.of(format!("it ran on another JDK than expected, {java_home}")),
                    );
                }
            }
            UsageEvent::Probes { class_name, file, methods } => self.add_probes(&class_name, &file, &methods),
            UsageEvent::Hits { probes } => probes.into_iter().for_each(|probe| self.hit(probe)),
            UsageEvent::ScopeOpened { scope } => {
                let scope = self.scope(&scope);
                self.open.push(scope);
            }
            UsageEvent::ScopeClosed { scope } => {
                let scope = self.scope(&scope);
                self.open.iter().rposition(|&open| open == scope).map(|place| self.open.remove(place));
            }
            UsageEvent::ScopeUsed { scope } => {
                let scope = self.scope(&scope);
                self.charge(scope, scope::NONE);
            }
            UsageEvent::ScopeChanged { scope } => self.scope_changed(&scope),
            UsageEvent::ClassLookup { class_name, retained_by } => {
                let class = class_name.trim_start_matches("[L").trim_end_matches(';').replace('.', "/");
                self.class_lookup(&class, &retained_by);
            }
            UsageEvent::Bundle { name } => self.bundle(&name),
            UsageEvent::Variable { name, retained_by } => {
                self.charge_input(InputKind::Variable.of(name), &retained_by);
            }
            UsageEvent::Environment { retained_by } => {
                self.charge_input(InputState::environment(), &retained_by);
            }
            UsageEvent::VariableNames { suffix } => {
                self.charge_input(InputKind::VariableNames.of(suffix), LIBRARY);
            }
            UsageEvent::Property { name, retained_by } => {
                self.charge_input(InputKind::Property.of(name), &retained_by);
            }
            UsageEvent::AllProperties { retained_by } => {
                self.charge_input(InputState::system_properties(), &retained_by);
            }
            UsageEvent::BoundProperties { prefix } => {
                self.charge_input(InputKind::BoundProperties.of(prefix), LIBRARY);
            }
            UsageEvent::Coverage { class_name: name, id, probe_count, probes } => {
                self.has_coverage = true;
                let used = self.uses.node(Use::Coverage(CoveredClass { name, id, probe_count }, probes));
                self.charge(used, scope::NONE);
            }
            UsageEvent::Outside { description } => {
                self.charge_input(InputKind::Outside.of(description), scope::NONE);
            }
            UsageEvent::Exposure { description, retained_by } => {
                self.charge_input(InputKind::Exposure.of(description), &retained_by);
            }
            UsageEvent::File { access: FileAccess::Overwrite, path, .. } => {
                let makers = self.current_units();
                self.files.record_write(&path, makers);
            }
            UsageEvent::File { access: FileAccess::Append, path, .. } => self.files.appends(&path),
            UsageEvent::File { access, path, exists, retained_by } => {
                self.file(access, &path, exists, &retained_by);
            }
            UsageEvent::Scan { package_name, is_standard, retained_by } => {
                self.scan(&package_name.replace('.', "/"), is_standard, &retained_by);
            }
            UsageEvent::Scanned { path } => self.scanned(&path),
            UsageEvent::Unprobed { class_name, cause } => {
                // No later use of the class can be seen either.
                let gap = format!("{} cannot be probed ({cause})", class_name.replace('/', "."));
                self.charge_input(InputKind::Doubt.of(gap.as_str()), LIBRARY);
                self.gaps.push(gap);
            }
            UsageEvent::Incomplete { cause } => {
                self.charge_all(InputKind::Doubt.of(cause.as_str()));
                self.gaps.push(cause);
            }
        }
    }

    fn scope(&mut self, name: &str) -> Node {
        let scope = self.uses.scope(name);
        if scope::is_context(name) {
            let spring = self.uses.scope(SPRING);
            self.uses.link(scope, spring);
        }
        scope
    }

    /// The running units, or the scope [`BETWEEN`] if there are none.
    fn current_units(&mut self) -> Vec<Node> {
        if self.running.is_empty() { vec![self.uses.scope(BETWEEN)] } else { self.running.clone() }
    }

    /// Makes later users of a scope depend on the running units, which have left state in it.
    fn scope_changed(&mut self, scope: &str) {
        let scope = self.scope(scope);
        for worker in self.current_units() {
            self.uses.link(scope, worker);
        }
    }

    /// Records a use for the running units, the open scopes, and the scope `retained_by`.
    fn charge(&mut self, used: Node, retained_by: &str) {
        let is_context =
            |&scope: &Node| matches!(self.uses.get(scope), Use::Scope(name) if scope::is_context(name));
        let retained_by =
            if retained_by == LIBRARY && self.open.iter().any(is_context) { SPRING } else { retained_by };
        let retained_by = (retained_by != scope::NONE).then(|| self.uses.scope(retained_by));
        for user in self.current_units().into_iter().chain(self.open.iter().copied()).chain(retained_by) {
            self.uses.link(user, used);
        }
        if self.running.is_empty() && self.open.is_empty() {
            self.for_all.insert(used);
        }
    }

    fn charge_input(&mut self, input: Input, retained_by: &str) {
        let used = self.uses.node(Use::Input(input));
        self.charge(used, retained_by);
    }

    fn charge_all(&mut self, input: Input) {
        let used = self.uses.node(Use::Input(input));
        self.for_all.insert(used);
    }

    fn is_project_class(&self, class: &str, file: &Path) -> bool {
        let is_same =
            |own: std::path::PathBuf| own == file || own.canonicalize().ok() == file.canonicalize().ok();
        self.classes.file(class).is_some_and(is_same)
    }

    fn add_probes(&mut self, class: &str, file: &Path, methods: &[String]) {
        if self.is_project_class(class, file) {
            let compiled = self.classes.get(class);
            // Another agent may have added a method.
            let method = |name: &str| match compiled.and_then(|compiled| compiled.method(name)) {
                Some(_) => InputKind::Method.of(format!("{class}.{name}")),
                None => InputKind::Class.of(class),
            };
            let methods = methods.iter().map(|name| Some(Use::Input(method(name))));
            self.probes.extend([Some(Use::Inspection(class.into()))].into_iter().chain(methods));
        } else {
            // A test has loaded the class from a folder of its own. Any later test that has the class loader
            // may use it.
            self.file(FileAccess::Read, file, true, LIBRARY);
            self.probes.extend(std::iter::repeat_n(None, 1 + methods.len()));
        }
    }

    fn hit(&mut self, probe: usize) {
        let Some(Some(used)) = self.probes.get(probe) else { return };
        let node = *self.probe_nodes.entry(probe).or_insert_with(|| self.uses.node(used.clone()));
        let classes = &self.classes;
        let body = match used {
            Use::Input(Input { name, .. }) => {
                name.split_once('.').and_then(|(class, method)| classes.get(class)?.method(method))
            }
            _ => None,
        };
        let fields = body.iter().flat_map(|body| body.reads.iter().chain(&body.writes));
        self.statics.extend(
            fields.filter_map(|(class, field)| classes.find(classes.owner_of(class, field)?)).cloned(),
        );
        if let Use::Inspection(class) = used {
            self.statics.insert(class.clone());
        }
        if body.is_some_and(|body| body.reaches.contains(&Reach::RootStore)) {
            self.scope_changed(ROOT_STORE);
        }
        self.charge(node, scope::NONE);
    }

    /// The static fields that the agent is to compare, to tell which ones tests have changed. All of a
    /// class's fields are given together, since several may lead to one object, as an enum's do.
    pub fn take_statics(&mut self) -> Vec<String> {
        let fields = |class: Arc<str>| {
            let own = self.classes.get(&class).into_iter().flat_map(|compiled| &compiled.statics);
            own.map(move |field| format!("{class}.{field}"))
        };
        std::mem::take(&mut self.statics).into_iter().flat_map(fields).collect()
    }

    /// A class was asked for by name. Even if the project has no such class, the name is an input: a class
    /// added later would be found, or would shadow a library's. If the project lacks the whole package, the
    /// package counts for all units, since a library's class is searched for only once.
    fn class_lookup(&mut self, class: &str, retained_by: &str) {
        let classes = &self.classes;
        let package = class.rsplit_once('/').map_or("", |(package, _)| package);
        match classes.find(class) {
            // Frameworks load every test class before the first starts.
            Some(_) if self.running.is_empty() && self.open.is_empty() => {}
            Some(own) => self.charge_input(InputKind::Class.of(own.clone()), scope::NONE),
            // Mocks and proxies are given names at random.
            None if class.contains("$$") || class.contains("$Mockito") || class.contains("$ByteBuddy") => {}
            None if !classes.has_package(package) => self.charge_all(InputKind::Package.of(package)),

            None => self.charge_input(InputKind::Class.of(class), retained_by),
        }
    }

    /// The JDK caches a resource bundle, whether it came from files or from classes, so each bundle is a
    /// scope.
    fn bundle(&mut self, name: &str) {
        let (classes, base) = (self.classes.clone(), name.replace('.', "/"));
        let is_part = |class: &&Arc<str>| class.len() == base.len() || class[base.len()..].starts_with('_');
        for class in classes.starting_with(&base).iter().filter(is_part) {
            self.charge_input(InputKind::Code.of(class.clone()), scope::NONE);
        }
        let scope = self.uses.scope(scope::bundle(name));
        self.charge(scope, scope::NONE);
    }

    fn scan(&mut self, package: &str, is_standard: bool, retained_by: &str) {
        let package = package.trim_end_matches('/');
        if is_standard {
            return self.charge_input(InputKind::Scan.of(package), retained_by);
        }
        // This scan's listings are recorded like any others. Its reads may not be, since Spring keeps the classes
        // that an earlier scan has read.
        for class in scan::classes_below(&self.classes.clone(), package) {
            self.charge_input(InputKind::Class.of(class.clone()), retained_by);
        }
    }

    /// A standard scan has used a path. The scan's own input covers the project's class folders, except for a class
    /// file that one in an earlier folder hides.
    fn scanned(&mut self, path: &Path) {
        let is_hidden = path.extension().is_some_and(|it| it == "class") && self.classes.at(path).is_none();
        if is_hidden || !self.classes.folders().iter().any(|folder| path.starts_with(folder)) {
            let access = if path.is_dir() { FileAccess::List } else { FileAccess::Read };
            self.file(access, path, path.exists(), LIBRARY);
        }
    }

    fn file(&mut self, access: FileAccess, path: &Path, exists: bool, retained_by: &str) {
        if let Some(class) = self.classes.at(path) {
            let used = if matches!(access, FileAccess::Scan | FileAccess::Check) {
                Use::Input(InputKind::Class.of(class))
            } else {
                Use::Input(InputKind::Code.of(class))
            };
            let used = self.uses.node(used);
            return self.charge(used, retained_by);
        }
        let kind = match access {
            FileAccess::Check => InputKind::Presence,
            FileAccess::List => InputKind::Listing,
            _ => InputKind::File,
        };
        match self.files.record_use(kind, path, exists, &self.input_state) {
            FileUse::Input(input) => self.charge_input(input, retained_by),
            // The scope `retained_by` is left out: a library that reads back its own file, as Mockito does,
            // keeps nothing of the unit's.
            FileUse::MadeBy(makers) => makers.into_iter().for_each(|maker| self.charge(maker, scope::NONE)),
            FileUse::Nothing => {}
        }
    }

    /// Each class that used a static field or a file that other classes had written, with those classes.
    pub fn state_dependencies(&self) -> impl Iterator<Item = (&str, Vec<&str>)> {
        let all = self.ended.iter().map(|(class, reached)| {
            let classes = reached.iter().filter_map(|&node| self.uses.get(node).unit());
            (class.as_str(), classes.filter(|other| other != class).collect::<Vec<_>>())
        });
        all.filter(|(_, others)| !others.is_empty())
    }

    /// Reports the inputs of each class that ran in this JVM or is in `has_no_tests`. `listed` is all the
    /// classes that the JVM was given.
    pub fn finish(
        mut self,
        listed: &[String],
        has_no_tests: &HashSet<String>,
        mut report: impl FnMut(&str, Vec<Input>),
    ) {
        for class in has_no_tests {
            self.ends(class);
        }
        // A framework inspects every listed class to find its tests. That must not make each class depend on
        // all the others.
        let with_members = listed.iter().map(String::as_str).chain(self.suites.all_members());
        let searched: HashSet<Arc<str>> =
            with_members.flat_map(|class| self.discovery_classes(class)).collect();
        let is_search =
            |node: &Node| matches!(self.uses.get(*node), Use::Inspection(class) if searched.contains(class));
        let for_all = self.uses.reach(self.for_all.iter().copied().filter(|node| !is_search(node)));
        let mut final_inputs: HashMap<Node, Option<Input>> = HashMap::new();
        for (class, own) in &self.ended {
            let final_input = |&node: &Node| {
                let Use::Input(input) = self.uses.get(node) else { return None };
                final_inputs.entry(node).or_insert_with(|| self.files.final_input(input)).clone()
            };
            let reached = || own.iter().chain(&for_all);
            let is_independent =
                reached().filter_map(|&node| self.uses.get(node).unit()).all(|unit| unit == class);
            let inputs =
                reached().filter_map(final_input).chain(is_independent.then(InputState::independence));
            let mut coverage = Coverage::default();
            for &node in reached() {
                if let Use::Coverage(class, probes) = self.uses.get(node) {
                    coverage.add(class, probes.iter().copied());
                }
            }
            let missing_coverage = (!self.has_coverage).then(Input::missing_coverage);
            report(class, inputs.chain(coverage.inputs()).chain(missing_coverage).collect());
        }
    }
}
