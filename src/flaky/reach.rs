//! The tests of an [`Outline`], each with the signs in all that it reaches: itself, its set-up and its helpers.
//!
//! Names are matched without types, so a call is taken to reach every helper that it could mean.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use super::lexer::Language;
use super::outline::{Call, Member, Name, Outline, Receiver, Role};
use crate::flaky::model::signs::Signs;
use crate::flaky::model::text::Text;

pub struct Found {
    /// That of the class which runs it, not of the one that it is inherited from.
    pub file: PathBuf,
    pub language: Language,
    pub class: String,
    /// Empty if the class stands for all its tests.
    pub method: String,
    pub text: Text,
    pub signs: Signs,
}

impl Found {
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
    /// By class and name.
    members: HashMap<(usize, Name), Vec<usize>>,
    /// Kotlin's functions outside any class, which need no mention of their file.
    loose: HashMap<Name, Vec<usize>>,
}

pub fn tests(outline: &Outline) -> Vec<Found> {
    let index = Index::new(outline);
    let lineages: Vec<Vec<usize>> = (0..outline.classes.len()).map(|class| index.lineage(class)).collect();
    let signs = index.spread(&lineages);
    let inherited: HashSet<usize> = lineages.iter().flat_map(|lineage| &lineage[1..]).copied().collect();
    let mut found = Vec::new();
    for (place, class) in outline.classes.iter().enumerate() {
        let lineage = &lineages[place];
        // An inherited test may call what the heir has put in the place of a helper.
        let overrides = |member: &Member| {
            lineage[1..]
                .iter()
                .any(|&base| base != member.class && !index.named(base, member.name).is_empty())
        };
        let is_set_up = |&member: &usize| match &outline.members[member] {
            Member { role: Role::Test { .. }, .. } => false,
            member => {
                matches!(member.role, Role::SetUp) || (lineage.contains(&member.class) && overrides(member))
            }
        };
        let around = index.surroundings(place, &lineages);
        let set_up =
            index.members_of(&around).filter(is_set_up).fold(Signs::default(), |all, it| all | signs[it]);
        let (file, mut named) = (&outline.files[class.file], HashSet::new());
        for member in index.members_of(lineage).filter(|_| !(class.is_abstract && inherited.contains(&place)))
        {
            if let Role::Test { title, text } = &outline.members[member].role
                && named.insert(title)
            {
                found.push(Found {
                    file: file.path.clone(),
                    language: file.language,
                    class: class.title.clone(),
                    method: title.clone(),
                    text: text.clone(),
                    signs: signs[member] | set_up,
                });
            }
        }
    }
    found
}

impl<'a> Index<'a> {
    fn new(outline: &'a Outline) -> Self {
        let (classes, members, loose) = Default::default();
        let mut index = Self { outline, classes, members, loose };
        for (place, class) in outline.classes.iter().enumerate() {
            if class.outer.is_some() || outline.files[class.file].language == Language::Rust {
                index.classes.entry(class.name).or_default().push(place);
            }
        }
        for (place, member) in outline.members.iter().enumerate() {
            let class = &outline.classes[member.class];
            if !matches!(member.role, Role::Test { .. }) {
                index.members.entry((member.class, member.name)).or_default().push(place);
                if class.outer.is_none() && outline.files[class.file].language == Language::Kotlin {
                    index.loose.entry(member.name).or_default().push(place);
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

    /// Of the classes with this name, the one whose file is nearest.
    fn class(&self, name: Name, file: usize, but: Option<usize>) -> Option<usize> {
        let Outline { files, classes, .. } = self.outline;
        let nearness = |&class: &usize| {
            files[file].path.iter().zip(&files[classes[class].file].path).take_while(|(a, b)| a == b).count()
        };
        self.classes.get(&name)?.iter().copied().filter(|&class| Some(class) != but).max_by_key(nearness)
    }

    /// A class, then all that it inherits from.
    fn lineage(&self, class: usize) -> Vec<usize> {
        let (mut lineage, mut next) = (vec![class], 0);
        while let Some(&heir) = lineage.get(next) {
            let class = &self.outline.classes[heir];
            for &name in
                class.supertypes.iter().filter(|_| self.outline.files[class.file].language != Language::Rust)
            {
                lineage.extend(self.class(name, class.file, Some(heir)).filter(|it| !lineage.contains(it)));
            }
            next += 1;
        }
        lineage
    }

    /// The classes whose members a class can name without saying whose they are.
    fn surroundings(&self, class: usize, lineages: &[Vec<usize>]) -> Vec<usize> {
        let outwards = std::iter::successors(Some(class), |&class| self.outline.classes[class].outer);
        outwards.flat_map(|class| lineages[class].iter().copied()).collect()
    }

    /// Each member's signs, with those of all that it calls.
    fn spread(&self, lineages: &[Vec<usize>]) -> Vec<Signs> {
        let Outline { files, classes, members, .. } = self.outline;
        let mentioned = |file: usize| -> Vec<usize> {
            let named = files[file].mentions.iter().filter_map(|&name| self.class(name, file, None));
            named.flat_map(|class| lineages[class].iter().copied()).collect()
        };
        let mentioned: Vec<Vec<usize>> = (0..files.len()).map(mentioned).collect();
        let known: HashSet<Name> = self.members.keys().map(|&(_, name)| name).collect();
        let mut callers = vec![Vec::new(); members.len()];
        for (place, class) in classes.iter().enumerate() {
            let around = self.surroundings(place, lineages);
            let mut meanings: BTreeMap<Call, Vec<usize>> = BTreeMap::new();
            for &caller in &class.members {
                for &call in members[caller].calls.iter().filter(|call| known.contains(&call.name)) {
                    let meant = || self.meant_by(call, class.file, &around, &mentioned[class.file], lineages);
                    meanings
                        .entry(call)
                        .or_insert_with(meant)
                        .iter()
                        .for_each(|&it| callers[it].push(caller));
                }
            }
        }
        let mut signs: Vec<Signs> = members.iter().map(|member| member.signs).collect();
        let mut news: Vec<usize> = (0..members.len()).collect();
        while let Some(callee) = news.pop() {
            for &caller in &callers[callee] {
                let both = signs[caller] | signs[callee];
                news.extend((std::mem::replace(&mut signs[caller], both) != both).then_some(caller));
            }
        }
        signs
    }

    fn meant_by(
        &self,
        call: Call,
        file: usize,
        around: &[usize],
        mentioned: &[usize],
        lineages: &[Vec<usize>],
    ) -> Vec<usize> {
        let among = |classes: &[usize]| -> Vec<usize> {
            classes.iter().flat_map(|&class| self.named(class, call.name)).copied().collect()
        };
        let lineage = |name| self.class(name, file, None).map_or(&[][..], |class| &lineages[class]);
        let mut meant = match call.on {
            Receiver::Type(name) => among(lineage(name)),
            Receiver::Unnamed => among(around),
            Receiver::Value => Vec::new(),
        };
        if meant.is_empty() && !matches!(call.on, Receiver::Type(_)) {
            meant = among(mentioned);
            meant.extend(self.loose.get(&call.name).into_iter().flatten());
        }
        // A constructor also runs its class's initialisers.
        let is_set_up = |&member: &usize| matches!(self.outline.members[member].role, Role::SetUp);
        meant.extend(self.members_of(lineage(call.name)).filter(is_set_up));
        meant
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::flaky::model::signs::Sign;
    use crate::flaky::model::weights::Weights;

    fn found(files: &[(&str, &str)]) -> Vec<String> {
        let mut outline = Outline::new(&Weights::default());
        for (path, source) in files {
            outline.add(Path::new(path), Language::of(Path::new(path)).unwrap(), source);
        }
        let line = |test: &Found| {
            [test.id()]
                .into_iter()
                .chain(test.signs.iter().map(Sign::reason).map(Into::into))
                .collect::<Vec<_>>()
        };
        tests(&outline).iter().map(|test| line(test).join("; ")).collect()
    }

    #[test]
    fn a_test_has_the_signs_of_its_set_up_and_its_helpers_but_not_of_its_classmates() {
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
