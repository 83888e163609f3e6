//! Lists the tests of an [`Outline`], each with its risks. A test's risks come from its body, its set-up and the
//! helpers that it calls, directly or indirectly.
//!
//! Calls are resolved by name, without types, so a call counts as reaching every helper that it could refer to.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use super::lexer::Language;
use super::outline::{Call, Member, Name, Outline, Receiver, Role};
use crate::flaky::model::risks::Risks;
use crate::flaky::model::text::TextFeatures;

pub struct FoundTest {
    /// The file of the class that runs the test. For an inherited test, that is the subclass's file.
    pub file: PathBuf,
    pub language: Language,
    pub class: String,
    /// Empty if the tests are created at run time, as in Kotest, so that only the class can be named.
    pub method: String,
    pub text: TextFeatures,
    pub risks: Risks,
}

impl FoundTest {
    pub fn top_level(&self) -> &str {
        self.class.split('$').next().unwrap_or_default()
    }

    pub fn id(&self) -> String {
        match (self.language, self.class.as_str(), self.method.as_str()) {
            (Language::Rust, "", method) => format!("{}#{method}", self.file.display()),
            (Language::Rust, module, method) => format!("{}#{module}::{method}", self.file.display()),
            (_, class, "") => class.to_owned(),
            (_, class, method) => format!("{class}#{method}"),
        }
    }
}

struct Index<'a> {
    outline: &'a Outline,
    classes: HashMap<Name, Vec<usize>>,
    /// The indices of the members that are not tests, by class index and member name.
    members: HashMap<(usize, Name), Vec<usize>>,
    /// Kotlin's top-level functions, which can be called without naming their file.
    top_level_functions: HashMap<Name, Vec<usize>>,
}

pub fn tests(outline: &Outline) -> Vec<FoundTest> {
    let index = Index::new(outline);
    let hierarchies: Vec<Vec<usize>> =
        (0..outline.classes.len()).map(|class| index.hierarchy(class)).collect();
    let risks = index.propagate_risks(&hierarchies);
    let inherited: HashSet<usize> =
        hierarchies.iter().flat_map(|hierarchy| &hierarchy[1..]).copied().collect();
    let mut found = Vec::new();
    for (position, class) in outline.classes.iter().enumerate() {
        let hierarchy = &hierarchies[position];
        // An inherited test may call a helper that the subclass overrides, so overrides count as set-up.
        let overrides = |member: &Member| {
            hierarchy[1..]
                .iter()
                .any(|&base| base != member.class && !index.named(base, member.name).is_empty())
        };
        let is_set_up = |&member: &usize| match &outline.members[member] {
            Member { role: Role::Test { .. }, .. } => false,
            member => {
                matches!(member.role, Role::SetUp) || (hierarchy.contains(&member.class) && overrides(member))
            }
        };
        let visible = index.visible_classes(position, &hierarchies);
        let set_up =
            index.members_of(&visible).filter(is_set_up).fold(Risks::default(), |all, it| all | risks[it]);
        let (file, mut named) = (&outline.files[class.file], HashSet::new());
        for member in
            index.members_of(hierarchy).filter(|_| !(class.is_abstract && inherited.contains(&position)))
        {
            if let Role::Test { display_name, text } = &outline.members[member].role
                && named.insert(display_name)
            {
                found.push(FoundTest {
                    file: file.path.clone(),
                    language: file.language,
                    class: class.display_name.clone(),
                    method: display_name.clone(),
                    text: text.clone(),
                    risks: risks[member] | set_up,
                });
            }
        }
    }
    found
}

impl<'a> Index<'a> {
    fn new(outline: &'a Outline) -> Self {
        let mut index = Self {
            outline,
            classes: HashMap::new(),
            members: HashMap::new(),
            top_level_functions: HashMap::new(),
        };
        for (position, class) in outline.classes.iter().enumerate() {
            if class.outer.is_some() || outline.files[class.file].language == Language::Rust {
                index.classes.entry(class.name).or_default().push(position);
            }
        }
        for (position, member) in outline.members.iter().enumerate() {
            let class = &outline.classes[member.class];
            if !matches!(member.role, Role::Test { .. }) {
                index.members.entry((member.class, member.name)).or_default().push(position);
                if class.outer.is_none() && outline.files[class.file].language == Language::Kotlin {
                    index.top_level_functions.entry(member.name).or_default().push(position);
                }
            }
        }
        index
    }

    fn named(&self, class: usize, name: Name) -> &[usize] {
        self.members.get(&(class, name)).map_or(&[], Vec::as_slice)
    }

    fn members_of(&self, classes: &[usize]) -> impl Iterator<Item = usize> {
        classes.iter().flat_map(|&class| &self.outline.classes[class].members).copied()
    }

    /// The class called `name` that is nearest to `file`: the one whose path shares the longest prefix with the
    /// path of `file`. The class `except` is never returned.
    fn class(&self, name: Name, file: usize, except: Option<usize>) -> Option<usize> {
        let Outline { files, classes, .. } = self.outline;
        let nearness = |&class: &usize| {
            files[file].path.iter().zip(&files[classes[class].file].path).take_while(|(a, b)| a == b).count()
        };
        self.classes.get(&name)?.iter().copied().filter(|&class| Some(class) != except).max_by_key(nearness)
    }

    /// `class` itself, followed by every class that it inherits from, directly or indirectly.
    fn hierarchy(&self, class: usize) -> Vec<usize> {
        let (mut hierarchy, mut next) = (vec![class], 0);
        while let Some(&subclass) = hierarchy.get(next) {
            let class = &self.outline.classes[subclass];
            for &name in
                class.supertypes.iter().filter(|_| self.outline.files[class.file].language != Language::Rust)
            {
                hierarchy.extend(
                    self.class(name, class.file, Some(subclass)).filter(|it| !hierarchy.contains(it)),
                );
            }
            next += 1;
        }
        hierarchy
    }

    /// The classes whose members `class` can call without a qualifier: itself, its outer classes and their
    /// supertypes.
    fn visible_classes(&self, class: usize, hierarchies: &[Vec<usize>]) -> Vec<usize> {
        let outwards = std::iter::successors(Some(class), |&class| self.outline.classes[class].outer);
        outwards.flat_map(|class| hierarchies[class].iter().copied()).collect()
    }

    /// Each member's risks, together with those of everything that it calls, directly or not.
    fn propagate_risks(&self, hierarchies: &[Vec<usize>]) -> Vec<Risks> {
        let Outline { files, classes, members, .. } = self.outline;
        let mentioned = |file: usize| -> Vec<usize> {
            let named = files[file].mentions.iter().filter_map(|&name| self.class(name, file, None));
            named.flat_map(|class| hierarchies[class].iter().copied()).collect()
        };
        let mentioned: Vec<Vec<usize>> = (0..files.len()).map(mentioned).collect();
        let member_names: HashSet<Name> = self.members.keys().map(|&(_, name)| name).collect();
        let mut callers = vec![Vec::new(); members.len()];
        for (position, class) in classes.iter().enumerate() {
            let visible = self.visible_classes(position, hierarchies);
            let mut targets_by_call: BTreeMap<Call, Vec<usize>> = BTreeMap::new();
            for &caller in &class.members {
                for &call in members[caller].calls.iter().filter(|call| member_names.contains(&call.name)) {
                    let targets =
                        || self.resolve_call(call, class.file, &visible, &mentioned[class.file], hierarchies);
                    targets_by_call
                        .entry(call)
                        .or_insert_with(targets)
                        .iter()
                        .for_each(|&it| callers[it].push(caller));
                }
            }
        }
        let mut risks: Vec<Risks> = members.iter().map(|member| member.risks).collect();
        let mut worklist: Vec<usize> = (0..members.len()).collect();
        while let Some(callee) = worklist.pop() {
            for &caller in &callers[callee] {
                let both = risks[caller] | risks[callee];
                worklist.extend((std::mem::replace(&mut risks[caller], both) != both).then_some(caller));
            }
        }
        risks
    }

    /// The members that `call` may refer to.
    fn resolve_call(
        &self,
        call: Call,
        file: usize,
        visible: &[usize],
        mentioned: &[usize],
        hierarchies: &[Vec<usize>],
    ) -> Vec<usize> {
        let among = |classes: &[usize]| -> Vec<usize> {
            classes.iter().flat_map(|&class| self.named(class, call.name)).copied().collect()
        };
        let hierarchy = |name| self.class(name, file, None).map_or(&[][..], |class| &hierarchies[class]);
        let mut targets = match call.on {
            Receiver::Type(name) => among(hierarchy(name)),
            Receiver::Unnamed => among(visible),
            Receiver::Value => Vec::new(),
        };
        if targets.is_empty() && !matches!(call.on, Receiver::Type(_)) {
            targets = among(mentioned);
            targets.extend(self.top_level_functions.get(&call.name).into_iter().flatten());
        }
        // If the call names a class, it is a constructor call, so add that class's set-up members, such as
        // initialisers.
        let is_set_up = |&member: &usize| matches!(self.outline.members[member].role, Role::SetUp);
        targets.extend(self.members_of(hierarchy(call.name)).filter(is_set_up));
        targets
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::flaky::model::risks::Risk;
    use crate::flaky::model::weights::Weights;

    fn found(files: &[(&str, &str)]) -> Vec<String> {
        let mut outline = Outline::new(&Weights::default());
        for (path, source) in files {
            outline.add(Path::new(path), Language::of(Path::new(path)).unwrap(), source);
        }
        let line = |test: &FoundTest| {
            [test.id()]
                .into_iter()
                .chain(test.risks.iter().map(Risk::reason).map(Into::into))
                .collect::<Vec<_>>()
        };
        tests(&outline).iter().map(|test| line(test).join("; ")).collect()
    }

    #[test]
    fn a_test_has_the_risks_of_its_set_up_and_its_helpers_but_not_of_its_classmates() {
        let cart = r#"package a.b; import java.net.Socket; import static a.Waits.settle;
            @Tag("x") class CartTest {
                int[] sizes = {1, 2}; Class<?> type = Cart.class;
                @BeforeEach void open() { Files.createTempFile("a", "b"); }
                @Test void adds() { assertEquals(1, one()); }
                @org.junit.Test public <T> void waits() throws Exception { again(); }
                @ParameterizedTest @ValueSource(ints = {1, 2}) void serves(int port) { new Server().start(); }
                int one() { return 1; }
                void again() { again(); settle(); }
                public void testIsNoTestHere() {}
                @Nested class Empty { @RepeatedTest(3) void record() { System.nanoTime(); } }
            }"#;
        let waits = "package a; class Waits { static void settle() { Thread.sleep(1); } }";
        let server =
            "class Server { ServerSocket socket; void start() { new Thread(); } void stop() { gc(); } }";
        assert_eq!(
            found(&[("CartTest.java", cart), ("Waits.java", waits), ("Server.java", server)]),
            [
                "a.b.CartTest#adds; uses files",
                "a.b.CartTest#waits; sleeps; uses files",
                "a.b.CartTest#serves; uses threads; opens a socket; uses files",
                "a.b.CartTest$Empty#record; reads the clock; uses files",
            ]
        );
    }

    #[test]
    fn an_inherited_test_belongs_to_each_class_that_runs_it() {
        let source =
            "abstract class Base extends TestCase { abstract Map make(); public void testGet() { make(); } }
            class Plain extends Base { Map make() { return null; } }
            class Slow extends Base { Map make() { sleep(1); } }
            @Test class Whole { @BeforeMethod public void open() {} public void all() {} void none() {} }";
        assert_eq!(found(&[("A.java", source)]), ["Plain#testGet", "Slow#testGet; sleeps", "Whole#all"]);
    }

    #[test]
    fn kotlin_needs_no_semicolon_or_block() {
        let source = r#"package a
            import kotlin.test.Test
            private fun settle() = Thread.sleep(1)
            class CartTest(private val size: Int = 1) : Base() {
                @get:Rule val type = Cart::class
                @Test fun `adds two`() =
                    assertEquals("${size}", "1")
                @Test
                fun waits() = runBlocking { settle() }
                companion object { fun port() = ServerSocket(0) }
                @Test fun serves() { port() }
            }
            class TaxSpec : StringSpec({ "rounds" { Instant.now() } })"#;
        assert_eq!(
            found(&[("CartTest.kt", source)]),
            [
                "a.CartTest#adds two",
                "a.CartTest#waits; sleeps",
                "a.CartTest#serves; opens a socket",
                "a.TaxSpec; reads the clock"
            ]
        );
    }

    #[test]
    fn rust_tests_are_named_by_file_and_module() {
        let source = "use std::net::TcpListener; mod common;
            pub(crate) fn slow<'a>(x: &'a str) -> impl Iterator<Item = u8> { thread::sleep(D) }
            #[test] fn top() { common::serve(); }
            #[cfg(test)] mod tests {
                #[tokio::test] async fn waits() { slow(\"\").await }
                #[test] #[should_panic] fn plain() { Vec::new(); }
                proptest! { #[test] fn draws(x in 0..1) {} }
            }
            impl<T> Cart<T> { fn new() { Instant::now(); } }";
        assert_eq!(
            found(&[("t/a.rs", source), ("t/common/mod.rs", "pub fn serve() { TcpListener::bind(A); }")]),
            [
                "t/a.rs#top; opens a socket",
                "t/a.rs#tests::waits; sleeps",
                "t/a.rs#tests::plain",
                "t/a.rs#tests::draws; draws random numbers"
            ]
        );
    }

    #[test]
    fn a_source_that_is_cut_off_anywhere_is_still_read() {
        let source = "package a; @A(b) class C extends C { @Test void d() { e(); } impl mod f { fun g( #[h";
        for (end, path) in (0..source.len()).flat_map(|end| ["A.java", "A.kt", "a.rs"].map(|it| (end, it))) {
            assert!(found(&[(path, &source[..end])]).len() <= 1);
        }
        assert_eq!(found(&[("A.java", &source[..55])]), ["a.C#d"]);
    }
}
