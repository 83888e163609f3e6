//! The ways in which selectors are known to miss a failure, each as a test that an edit breaks.
//!
//! A group shares one project and one run. All its edits are made at once, so each scenario also
//! names the reason that it must be selected for.

use crate::support::java::Framework::JUnit4;
use crate::support::java::{MavenProject, POM, Pom, dependency};

struct Scenario {
    name: &'static str,
    /// Paths and texts. A bare name is a main class. `«old|new»` is the edit, and an empty text is no file.
    files: &'static [(&'static str, &'static str)],
    /// What an earlier test does, which asserts nothing.
    earlier: &'static str,
    /// True before the edit and false after it; or a whole class.
    holds: &'static str,
    reason: &'static str,
}

const NONE: Scenario = Scenario { name: "", files: &[], earlier: "", holds: "", reason: "" };

const IMPORTS: &str =
    "import java.io.*; import java.nio.file.*; import java.util.*; import java.lang.annotation.*;";

/// The text before or after its edits.
fn version(text: &str, is_edited: bool) -> String {
    let side = |(place, part): (usize, &str)| match part.split_once('|').filter(|_| place % 2 == 1) {
        Some((old, new)) => if is_edited { new } else { old }.to_owned(),
        None => part.to_owned(),
    };
    text.split(['«', '»']).enumerate().map(side).collect()
}

fn lay_out(project: &MavenProject, scenarios: &[Scenario], is_edited: bool) {
    for Scenario { name, files, earlier, holds, .. } in scenarios {
        for (path, text) in *files {
            let text = version(text, is_edited);
            let is_class = !path.contains('/');
            let path = if is_class { format!("src/main/java/t/{path}.java") } else { (*path).to_owned() };
            if text.is_empty() {
                let _ = std::fs::remove_file(project.root().join(&path));
            } else {
                project.write(&path, if is_class { format!("package t; {IMPORTS} {text}") } else { text });
            }
        }
        let class = |name: &str, body: &str| {
            format!("public class {name} {{ @Test public void it() throws Exception {{ {body} }} }}")
        };
        let test = if holds.contains("class ") {
            version(holds, is_edited)
        } else {
            class(&format!("{name}Test"), &format!("Probe.check({holds});"))
        };
        project.class(&format!("{name}Test"), &format!("{IMPORTS} {test}"));
        // Maven's order here is by name, backwards.
        if !earlier.is_empty() {
            project.class(
                &format!("Z{name}Test"),
                &format!("{IMPORTS} {}", class(&format!("Z{name}Test"), earlier)),
            );
        }
    }
}

fn check(pom: Pom<'_>, scenarios: &[Scenario]) {
    let mut project = MavenProject::new(pom);
    project.selecting();
    project.write(
        "src/main/java/t/Calm.java",
        "package t; public class Calm { static int one() { return 1; } }",
    );
    // The first and the last to run.
    project.tests(&["ZZTest", "AATest"], "Probe.check(Calm.one() == 1);");
    lay_out(&project, scenarios, false);
    project.run("run").passes().never_says("warning");
    let unchanged = project.run("run").passes();
    assert_eq!(unchanged.with("unaffected").len(), unchanged.units().len());

    lay_out(&project, scenarios, true);
    std::fs::remove_dir_all(project.root().join("target")).unwrap();
    let run = project.run("run --order original").ends(1, "failed").never_says("own order");
    let mut wrong = Vec::new();
    for scenario in scenarios {
        let unit = run.unit(&format!("t.{}Test", scenario.name));
        if unit["outcome"] != "failed" || !unit["reason"].as_str().unwrap().contains(scenario.reason) {
            wrong.push(format!("{}: {}, {}", scenario.name, unit["outcome"], unit["reason"]));
        }
    }
    assert_eq!(wrong, [""; 0]);
    assert_eq!(run.sorted("unaffected"), ["AATest", "ZZTest"]);
}

#[rustfmt::skip]
const OF_CODE: &[Scenario] = &[
    Scenario { name: "Body", files: &[("Cart", "class Cart { int total() { return «1|2»; } }")],
        holds: "new Cart().total() == 1", reason: "uses Cart.total(), which changed", ..NONE },
    Scenario { name: "Lambda", files: &[("Sums", "class Sums { static java.util.function.IntSupplier of() { return () -> «1|2»; } }")],
        holds: "Sums.of().getAsInt() == 1", reason: "Sums.lambda$of$0()", ..NONE },
    Scenario { name: "ComputedName", files: &[("Plugin", r#"public class Plugin { public String toString() { return "«a|b»"; } }"#)],
        holds: r#"Class.forName(new StringBuilder("nigulP.t").reverse().toString()).getConstructor().newInstance().toString().equals("a")"#,
        reason: "Plugin.toString()", ..NONE },
    Scenario { name: "FieldList", files: &[("Bean", "class Bean { int a; «|int b;» }")],
        earlier: r#"Class.forName("t." + "bean".replace('b', 'B')).getDeclaredFields();"#,
        holds: r#"Class.forName("t." + "bean".replace('b', 'B')).getDeclaredFields().length == 1"#, reason: "the class Bean" },
    Scenario { name: "FieldType", files: &[("Holder", "class Holder { Held held; }"), ("Held", "«interface|class» Held {}")],
        holds: "Holder.class.getDeclaredFields()[0].getType().isInterface()", reason: "the class Held", ..NONE },
    Scenario { name: "ShapeIsKept", files: &[("Plain", "class Plain { static int n = 1; void a() {} «|void b() {}» }")],
        holds: "Plain.n + Plain.class.getDeclaredFields().length + Plain.class.getDeclaredMethods().length == 3", reason: "the class Plain", ..NONE },
    Scenario { name: "InlinedConstant",
        files: &[("Limits", "class Limits { static final int TOP = «1|2»; }"),
            ("Gate", "class Gate { static boolean opens(int n) { switch (n) { case Limits.TOP: return true; default: return false; } } }")],
        holds: "Gate.opens(1)", reason: "Gate.opens()", ..NONE },
    Scenario { name: "AnnotationValue",
        files: &[("Size", "@Retention(RetentionPolicy.RUNTIME) @interface Size { int[] value(); }"), ("Box", "@Size({«1|2»}) class Box {}")],
        holds: "Box.class.getAnnotation(Size.class).value()[0] == 1", reason: "the class Box", ..NONE },
    Scenario { name: "AnnotationDefault",
        files: &[("Hue", r#"@Retention(RetentionPolicy.RUNTIME) @interface Hue { String value() default "«red|tan»"; }"#), ("Pot", "@Hue class Pot {}")],
        holds: r#"Pot.class.getAnnotations()[0].toString().contains("red")"#, reason: "the class Hue", ..NONE },
    Scenario { name: "Retention",
        files: &[("Mark", "@Retention(RetentionPolicy.«CLASS|RUNTIME») @interface Mark {}"), ("Marked", "@Mark class Marked {}")],
        holds: "Marked.class.getAnnotations().length == 0", reason: "the class Marked", ..NONE },
    Scenario { name: "GenericSignature", files: &[("Names", "class Names { List<«String|Integer»> all; }")],
        holds: r#"Names.class.getDeclaredField("all").getGenericType().toString().contains("String")"#, reason: "the class Names", ..NONE },
    Scenario { name: "NewOverride",
        files: &[("Animal", "class Animal { int legs() { return 4; } static Animal pet() { return new Hen(); } }"),
            ("Bird", "class Bird extends Animal { «|int legs() { return 2; }» }"), ("Hen", "class Hen extends Bird {}")],
        holds: "Animal.pet().legs() == 4", reason: "the class Bird", ..NONE },
    Scenario { name: "HiddenField",
        files: &[("Above", "class Above { static int n = 1; }"), ("Below", "class Below extends Above { «|static int n;» }")],
        holds: "Below.n == 1", reason: "the class Below", ..NONE },
    Scenario { name: "DroppedInterface", files: &[("Note", "class Note «implements Serializable|» { static Object make() { return new Note(); } }")],
        holds: "Note.make() instanceof Serializable", reason: "the class Note", ..NONE },
    Scenario { name: "FieldInitialiser", files: &[("Timer", "class Timer { int limit = «1|2»; }")],
        holds: "new t.Timer().limit == 1", reason: "new Timer()", ..NONE },
    Scenario { name: "StaticData", files: &[("Table", "class Table { static final int[] ROWS = {«1|2»}; }")],
        earlier: "int n = Table.ROWS.length;", holds: "Table.ROWS[0] == 1", reason: "Table's static initialiser" },
    Scenario { name: "ParameterName", files: &[("Route", "class Route { void go(int «from|to») {} }")],
        holds: r#"Route.class.getDeclaredMethods()[0].getParameters()[0].getName().equals("from")"#, reason: "the class Route", ..NONE },
    Scenario { name: "AbsentClass", files: &[("Extra", "«|class Extra {}»")],
        holds: r#"class AbsentClassTest { @Test void it() { Assertions.assertThrows(Exception.class, () -> Class.forName("t.Extra")); } }"#,
        reason: "the class Extra", ..NONE },
    Scenario { name: "DeletedClass", files: &[("Gone", "«class Gone {}|»")], holds: r#"Class.forName("t.Gone") != null"#, reason: "the class Gone", ..NONE },
    Scenario { name: "MovedClass",
        files: &[("src/test/java/t/Mover.java", "«package t; class Mover { static int n() { return 1; } }|»"),
            ("Mover", "«|class Mover { static int n() { return 2; } }»")],
        holds: "Mover.n() == 1", reason: "Mover.n()", ..NONE },
    Scenario { name: "ShadowedClass",
        files: &[("Shade", "class Shade { static int n() { return 1; } }"),
            ("src/test/java/t/Shade.java", "«|package t; class Shade { static int n() { return 2; } }»")],
        holds: "Shade.n() == 1", reason: "Shade.n()", ..NONE },
    Scenario { name: "Nested", files: &[("Deep", "class Deep { static int n() { return «1|2»; } }")],
        holds: "class NestedTest { @Nested class Inner { @Test void it() { Probe.check(Deep.n() == 1); } } }", reason: "Deep.n()", ..NONE },
    Scenario { name: "Inherited",
        files: &[("src/test/java/t/Base.java", "package t; class Base { «|@org.junit.jupiter.api.Test void more() { Probe.check(false); }» }")],
        holds: "class InheritedTest extends Base { @Test void it() {} }", reason: "the class Base", ..NONE },
    Scenario { name: "OnceHollow",
        files: &[("src/test/java/t/Bare.java", "package t; class Bare { «|@org.junit.jupiter.api.Test void first() { Probe.check(false); }» }")],
        holds: "class OnceHollowTest extends Bare {}", reason: "the class Bare", ..NONE },
    Scenario { name: "OnceDisabled", holds: "«@Disabled|» class OnceDisabledTest { @Test void it() { Probe.check(false); } }",
        reason: "the class OnceDisabledTest", ..NONE },
    Scenario { name: "FirstMetAsAFieldsType",
        files: &[("Owner", "class Owner { static Object lock = new Object(); Part part; Part part() { return part = new Part(); } }"),
            ("Part", "class Part { int n() { return «1|2»; } }")],
        holds: "new Owner().part().n() == 1", reason: "Part.n()", ..NONE },
    Scenario { name: "OtherThread", files: &[("Work", "class Work { static Integer n() { return «1|2»; } }")],
        holds: "java.util.concurrent.CompletableFuture.supplyAsync(Work::n).get() == 1", reason: "Work.n()", ..NONE },
];

#[test]
fn edits_to_code_are_never_missed() {
    check(POM, OF_CODE);
}

#[rustfmt::skip]
const OF_SHARED_STATE: &[Scenario] = &[
    Scenario { name: "Initialiser",
        files: &[("Rates", "class Rates { static final Integer VAT = Law.vat(); }"), ("Law", "class Law { static int vat() { return «1|2»; } }")],
        earlier: "Rates.VAT.toString();", holds: "Rates.VAT == 1", reason: "Law.vat()" },
    Scenario { name: "InitialiserFile",
        files: &[("data/motto", "«a|b»"), ("Motto", r#"class Motto { static int first; static {
            try (InputStream in = new FileInputStream("data/motto")) { first = in.read(); } catch (IOException e) {} } }"#)],
        earlier: "int n = Motto.first;", holds: "Motto.first == 'a'", reason: "reads data/motto" },
    Scenario { name: "LazySingleton",
        files: &[("Lazy", "class Lazy { static Lazy one; int n = Seed.n(); static Lazy get() { return one == null ? one = new Lazy() : one; } }"),
            ("Seed", "class Seed { static int n() { return «1|2»; } }")],
        earlier: "Lazy.get();", holds: "Lazy.get().n == 1", reason: "Seed.n()" },
    Scenario { name: "LazyNumber",
        files: &[("Count", "class Count { static int n; static int get() { return n == 0 ? n = Tally.n() : n; } }"),
            ("Tally", "class Tally { static int n() { return «1|2»; } }")],
        earlier: "Count.get();", holds: "Count.get() == 1", reason: "Tally.n()" },
    Scenario { name: "CachedValue",
        files: &[("Memo", "class Memo { static final Map<String, Integer> ALL = new HashMap<>(); static int of(String key) { return ALL.computeIfAbsent(key, Slow::of); } }"),
            ("Slow", "class Slow { static Integer of(String key) { return «1|2»; } }")],
        earlier: r#"Memo.of("k");"#, holds: r#"Memo.of("k") == 1"#, reason: "Slow.of()" },
    Scenario { name: "LazyInsideSingleton",
        files: &[("Config", "enum Config { ONE; Integer n; int n() { return n == null ? n = Loader.n() : n; } }"),
            ("Loader", "class Loader { static int n() { return «1|2»; } }")],
        earlier: "Config.ONE.n();", holds: "Config.ONE.n() == 1", reason: "Loader.n()" },
    Scenario { name: "ThroughAnotherField",
        files: &[("Unit", "enum Unit { ONE; Integer n; int n() { return n == null ? n = Scale.n() : n; } }"),
            ("Scale", "class Scale { static int n() { return «1|2»; } }")],
        earlier: "Unit.ONE.n();", holds: "Unit.values()[0].n() == 1", reason: "Scale.n()" },
    Scenario { name: "PerThread",
        files: &[("Local", "class Local { static final ThreadLocal<Integer> N = ThreadLocal.withInitial(Start::n); }"),
            ("Start", "class Start { static Integer n() { return «1|2»; } }")],
        earlier: "Local.N.get();", holds: "Local.N.get() == 1", reason: "Start.n()" },
    Scenario { name: "CachedFalse",
        files: &[("Flag", "class Flag { static Boolean on; static boolean get() { return on == null ? on = Switch.on() : on; } }"),
            ("Switch", "class Switch { static boolean on() { return «false|true»; } }")],
        earlier: "Flag.get();", holds: "!Flag.get()", reason: "Switch.on()" },
    Scenario { name: "InsideAStream",
        files: &[("Page", "class Page { static final ByteArrayOutputStream OUT = new ByteArrayOutputStream(); static int first() { if (OUT.size() == 0) OUT.write(Ink.n()); return OUT.toByteArray()[0]; } }"),
            ("Ink", "class Ink { static int n() { return «1|2»; } }")],
        earlier: "Page.first();", holds: "Page.first() == 1", reason: "Ink.n()" },
    // "Aa" and "BB" have the same hash code in Java.
    Scenario { name: "SameHashCode",
        files: &[("Code", "class Code { static final char[] TEXT = {'A', 'a'}; static char get() { if (TEXT[0] == 'A') Pen.write(TEXT); return TEXT[1]; } }"),
            ("Pen", "class Pen { static void write(char[] text) { text[0] = 'B'; text[1] = '«B|C»'; } }")],
        earlier: "Code.get();", holds: "Code.get() == 'B'", reason: "Pen.write()" },
    Scenario { name: "OutsideTheHeap",
        files: &[("Slab", "class Slab { static final java.nio.ByteBuffer ALL = java.nio.ByteBuffer.allocateDirect(1); static int get() { if (ALL.get(0) == 0) ALL.put(0, Clay.n()); return ALL.get(0); } }"),
            ("Clay", "class Clay { static byte n() { return «1|2»; } }")],
        earlier: "Slab.get();", holds: "Slab.get() == 1", reason: "Clay.n()" },
    Scenario { name: "SystemProperty",
        files: &[("Port", r#"class Port { static int get() { if (System.getProperty("port") == null) System.setProperty("port", Pick.port()); return Integer.getInteger("port"); } }"#),
            ("Pick", r#"class Pick { static String port() { return "«1|2»"; } }"#)],
        earlier: "Port.get();", holds: "Port.get() == 1", reason: "Pick.port()" },
    Scenario { name: "RootStore",
        files: &[("Server", "class Server { static Integer port() { return «1|2»; } }"),
            ("src/test/java/t/Shared.java", r#"package t; import org.junit.jupiter.api.extension.*; class Shared implements ParameterResolver {
                public boolean supportsParameter(ParameterContext p, ExtensionContext c) { return true; }
                public Object resolveParameter(ParameterContext p, ExtensionContext c) {
                    return c.getRoot().getStore(ExtensionContext.Namespace.GLOBAL).getOrComputeIfAbsent("port", key -> Server.port()); } }"#),
            ("src/test/java/t/ZRootStoreTest.java", "package t; @org.junit.jupiter.api.extension.ExtendWith(Shared.class) class ZRootStoreTest { @org.junit.jupiter.api.Test void it(Integer port) {} }")],
        holds: "@org.junit.jupiter.api.extension.ExtendWith(Shared.class) class RootStoreTest { @Test void it(Integer port) { Probe.check(port == 1); } }",
        reason: "Server.port()", ..NONE },
    Scenario { name: "Bundle", files: &[("src/main/resources/words.properties", "hello=«a|b»")],
        earlier: r#"ResourceBundle.getBundle("words");"#, holds: r#"ResourceBundle.getBundle("words").getString("hello").equals("a")"#,
        reason: "words.properties" },
    Scenario { name: "ClassBundle",
        files: &[("Terms", r#"public class Terms extends ListResourceBundle { protected Object[][] getContents() { return new Object[][] {{"k", "«a|b»"}}; } }"#)],
        earlier: r#"ResourceBundle.getBundle("t.Terms").getString("k");"#, holds: r#"ResourceBundle.getBundle("t.Terms").getString("k").equals("a")"#,
        reason: "the class Terms" },
    Scenario { name: "FileOfAnother", files: &[("Export", "class Export { static byte[] bytes() { return new byte[] {«1|2»}; } }")],
        earlier: r#"Files.write(Paths.get("target/export"), Export.bytes());"#, holds: r#"Files.readAllBytes(Paths.get("target/export"))[0] == 1"#,
        reason: "Export.bytes()" },
];

#[test]
fn what_an_earlier_test_left_behind_counts_for_its_later_readers() {
    check(POM, OF_SHARED_STATE);
}

#[rustfmt::skip]
const OF_FILES: &[Scenario] = &[
    Scenario { name: "Stream", files: &[("data/stream", "«a|b»")], holds: r#"new FileReader("data/stream").read() == 'a'"#, reason: "reads data/stream", ..NONE },
    Scenario { name: "Bytes", files: &[("data/query.sql", "«a|b»")], holds: r#"Files.readAllBytes(Paths.get("data/query.sql"))[0] == 'a'"#, reason: "data/query.sql", ..NONE },
    Scenario { name: "Lines", files: &[("data/lines", "«a|b»")], holds: r#"Files.lines(Paths.get("./data/lines")).anyMatch("a"::equals)"#, reason: "reads data/lines", ..NONE },
    Scenario { name: "RandomAccess", files: &[("data/random", "«a|b»")], holds: r#"new RandomAccessFile("data/random", "r").read() == 'a'"#, reason: "data/random", ..NONE },
    Scenario { name: "Channel", files: &[("data/channel", "«a|bb»")], holds: r#"java.nio.channels.FileChannel.open(Paths.get("data/channel")).size() == 1"#, reason: "data/channel", ..NONE },
    Scenario { name: "Url", files: &[("data/url", "«a|b»")], holds: r#"new File("data/url").toURI().toURL().openStream().read() == 'a'"#, reason: "data/url", ..NONE },
    Scenario { name: "Size", files: &[("data/size", "«a|bb»")], holds: r#"new File("data/size").length() == 1"#, reason: "looks for data/size", ..NONE },
    Scenario { name: "RealPath", files: &[("data/real", "«a|»")], holds: r#"Paths.get("data/real").toRealPath() != null"#, reason: "data/real", ..NONE },
    Scenario { name: "Copied", files: &[("data/original", "«a|b»")],
        holds: r#"Files.readAllBytes(Files.copy(Paths.get("data/original"), Files.createTempDirectory("t").resolve("copy")))[0] == 'a'"#, reason: "data/original", ..NONE },
    Scenario { name: "Resource", files: &[("src/test/resources/t/fixture.json", "«a|b»")],
        holds: r#"getClass().getResourceAsStream("fixture.json").read() == 'a'"#, reason: "t/fixture.json", ..NONE },
    Scenario { name: "Csv", files: &[("src/test/resources/rows.csv", "«1|2»")],
        holds: r#"class CsvTest { @org.junit.jupiter.params.ParameterizedTest @org.junit.jupiter.params.provider.CsvFileSource(resources = "/rows.csv") void it(int n) { Probe.check(n == 1); } }"#,
        reason: "rows.csv", ..NONE },
    Scenario { name: "AbsentFile", files: &[("data/optional", "«|a»")], holds: r#"!Files.exists(Paths.get("data/optional"))"#, reason: "data/optional", ..NONE },
    Scenario { name: "AbsentResource", files: &[("src/main/resources/optional.txt", "«|a»")], holds: r#"getClass().getResource("/optional.txt") == null"#, reason: "optional.txt", ..NONE },
    Scenario { name: "Listing", files: &[("cases/one", "1"), ("cases/two", "«|2»")], holds: r#"new File("cases").list().length == 1"#, reason: "lists cases", ..NONE },
    Scenario { name: "Walk", files: &[("tree/deep/one", "1"), ("tree/deep/two", "«|2»")], holds: r#"Files.walk(Paths.get("tree")).count() == 3"#, reason: "lists tree/deep", ..NONE },
    Scenario { name: "ProviderLine",
        files: &[("Codec", "public interface Codec { class A implements Codec {} class B implements Codec {} }"),
            ("src/main/resources/META-INF/services/t.Codec", "«|t.Codec$B\n»t.Codec$A\n")],
        holds: "ServiceLoader.load(Codec.class).iterator().next() instanceof Codec.A", reason: "services/t.Codec", ..NONE },
    Scenario { name: "ProviderFile",
        files: &[("Driver", "public interface Driver { class A implements Driver {} }"), ("src/test/resources/META-INF/services/t.Driver", "«|t.Driver$A»")],
        holds: "!ServiceLoader.load(Driver.class).iterator().hasNext()", reason: "services/t.Driver", ..NONE },
    Scenario { name: "NamedLikeAReport", files: &[("src/test/resources/surefire-reports/a", "«a|b»")],
        holds: r#"getClass().getResourceAsStream("/surefire-reports/a").read() == 'a'"#, reason: "surefire-reports/a", ..NONE },
    Scenario { name: "NamedLikeAClass", files: &[("data/first.class", "«|a»")], holds: r#"!new File("data/first.class").exists()"#, reason: "data/first.class", ..NONE },
    Scenario { name: "ClassFileAsData", files: &[("Ruled", "class Ruled { void never() { «|System.gc();» } }")],
        holds: r#"!new String(Files.readAllBytes(Paths.get("target/classes/t/Ruled.class")), "ISO-8859-1").contains("System")"#, reason: "the class Ruled", ..NONE },
];

#[test]
fn files_count_whichever_way_they_are_read_missed_or_listed() {
    check(POM, OF_FILES);
}

#[rustfmt::skip]
const OF_JUNIT_4: &[Scenario] = &[
    Scenario { name: "Provider", files: &[("Rows", "class Rows { static Object[] all() { return new Object[] {«1|2»}; } }")],
        holds: "@org.junit.runner.RunWith(org.junit.runners.Parameterized.class) public class ProviderTest {
            @org.junit.runners.Parameterized.Parameters public static Object[] rows() { return Rows.all(); }
            @org.junit.runners.Parameterized.Parameter public int n; @Test public void it() { Probe.check(n == 1); } }",
        reason: "Rows.all()", ..NONE },
    Scenario { name: "Suite",
        files: &[("Part", "class Part { static int n() { return «1|2»; } }")],
        holds: "@org.junit.runner.RunWith(org.junit.runners.Suite.class) @org.junit.runners.Suite.SuiteClasses(SuiteTest.Part1.class) public class SuiteTest {
            public static class Part1 { @Test public void it() { Probe.check(Part.n() == 1); } } }",
        reason: "Part.n()", ..NONE },
];

#[test]
fn suites_and_data_providers_that_run_at_discovery_count_for_their_own_class() {
    let dependencies = dependency("org.junit.vintage:junit-vintage-engine:5.14.1");
    check(Pom { framework: JUnit4("4.13.2"), dependencies: &dependencies, ..POM }, OF_JUNIT_4);
    check(Pom { framework: JUnit4("4.13.2"), surefire: "2.22.2", ..POM }, OF_JUNIT_4);
}
