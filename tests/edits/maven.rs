//! The series under Maven, where the class files must be those of a clean build too.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use crate::edit::{Edit, FAILING, State};
use crate::series::{COMPILE_ERROR, Outcome, Series, Tool};
use crate::support::java::{MavenProject, POM, Pom, dependency};
use crate::support::{Run, Sandbox};
use crate::tree::Tree;

/// A class that starts a program always runs, and so forces a build. It is there for only a few steps.
const NEW_FILE: &str = "test class";

/// Surefire hands these properties to the tests. Each is set in the place that it is named after.
const PROPERTIES: [&str; 6] =
    ["Pom", "MavenConfig", "JvmConfig", "MavenOpts", "OutsideProperties", "LinkedProperties"];

const SHOP_BUILD: &str = "<build>
    <filters><filter>../../outside/filter.properties</filter></filters>
    <testResources><testResource><directory>src/test/filtered</directory><filtering>true</filtering></testResource></testResources>
    <plugins><plugin><groupId>org.codehaus.mojo</groupId><artifactId>properties-maven-plugin</artifactId><version>1.2.1</version>
      <executions><execution><phase>initialize</phase><goals><goal>read-project-properties</goal></goals>
        <configuration><files><file>${basedir}/../../outside/team.properties</file>
          <file>${basedir}/settings/shop.properties</file></files></configuration>
      </execution></executions></plugin></plugins>
  </build>";

const READ: &str = "package t; import java.io.*; class Read {
    static int stream(InputStream in) throws IOException { try (InputStream it = in) { return it.read() - '0'; } }
    static int file(String path) throws IOException { return stream(new FileInputStream(path)); }
    static int resource(String name) throws IOException { return stream(Read.class.getResourceAsStream(name)); }
    static int output(String... words) throws Exception {
      Process process = new ProcessBuilder(words).start(); process.waitFor(); return stream(process.getInputStream()); } }";

struct Maven {
    ours: MavenProject,
    twin: MavenProject,
    /// The poms and `MAVEN_OPTS` as the other tests have them.
    pom: String,
    shop_pom: String,
    quick_start: String,
}

impl Maven {
    fn new() -> Self {
        let mut ours = MavenProject::new(Pom { modules: &["core", "shop"], ..POM });
        ours.selecting();
        let mvn = ours.command("mvn", "");
        let options = mvn.get_envs().find_map(|(name, value)| value.filter(|_| name == "MAVEN_OPTS"));
        let quick_start = options.unwrap().to_str().unwrap().to_owned();
        Self {
            twin: ours.twin(),
            pom: ours.read("pom.xml"),
            shop_pom: ours.read("shop/pom.xml"),
            quick_start,
            ours,
        }
    }

    fn set_up(&self, state: &State, tree: &mut Tree) {
        let number = |name| state.number(name);
        let pom = self.pom.replace("<properties>", &format!("<properties><Pom>{}</Pom>", number("Pom")));
        tree.file(
            "pom.xml",
            pom.replace("parameters>true<", &format!("parameters>{}<", !state.fails("Parameters"))),
        );
        let needs_core = dependency("t:core:1").replace(">test<", ">compile<");
        let properties = PROPERTIES.map(|name| format!("<seen.{name}>${{{name}}}</seen.{name}>")).concat();
        let surefire = format!(
            "<plugins><plugin><artifactId>maven-surefire-plugin</artifactId><configuration>
               <systemPropertyVariables>{properties}</systemPropertyVariables></configuration></plugin>"
        );
        let build = SHOP_BUILD.replace("<plugins>", &surefire);
        let end = format!("<dependencies>{needs_core}</dependencies>{build}</project>");
        tree.file("shop/pom.xml", self.shop_pom.replace("</project>", &end));

        tree.file(".mvn/maven.config", format!("-DMavenConfig={}\n", number("MavenConfig")));
        tree.file(".mvn/jvm.config", format!("-DJvmConfig={}\n", number("JvmConfig")));
        tree.variables
            .insert("MAVEN_OPTS", format!("{} -DMavenOpts={}", self.quick_start, number("MavenOpts")));
        if number("Variable") != 1 {
            tree.variables.insert("SHOP_VARIABLE", number("Variable").to_string());
        }
    }
}

fn cart(state: &State) -> String {
    let [total, most] = ["Body", "Constant"].map(|name| state.number(name));
    let kind = if state.has("Signature") { "long" } else { "int" };
    let end = if state.has(COMPILE_ERROR) { "" } else { ";" };
    format!(
        "package t; public class Cart {{ public static final int MOST = {most}; enum Size {{ S, L }}
         public {kind} total() {{ return new Object() {{ int it() {{ return {total}; }} }}.it(){end} }}
         public int count(int line) {{ java.util.function.IntSupplier it = () -> line;
           switch (Size.S) {{ case S: return Lines.of(it.getAsInt()); default: return 0; }} }} }}
         class Lines {{ static int of(int line) {{ return line; }} }}"
    )
}

fn code(state: &State, tree: &mut Tree) {
    let till = "package t; class Till { long due() { return new Cart().total(); } int most() { return Cart.MOST; } }";
    tree.file("core/src/main/java/t/Cart.java", cart(state));
    tree.file("shop/src/main/java/t/Till.java", till);
    tree.file("shop/src/test/java/t/Read.java", READ);

    let mut test = |module: &str, name: &str, number: &str| {
        let body = format!("if (({number}) == {FAILING}) throw new AssertionError();");
        let method = format!("@org.junit.jupiter.api.Test void it() throws Exception {{ {body} }}");
        let path = format!("{module}/src/test/java/t/{name}Test.java");
        tree.file(&path, format!("package t; class {name}Test {{ {method} }}"));
    };
    let failing_if = |condition: &str| format!("{condition} ? {FAILING} : 1");
    let has_no_name = r#"!Cart.class.getMethod("count", int.class).getParameters()[0].isNamePresent()"#;
    test("core", "Body", "new Cart().total()");
    test("core", "TestBody", &format!("new Cart().count({})", state.number("TestBody")));
    test("core", "Parameters", &failing_if(has_no_name));
    test("shop", "BodyDownstream", "new Till().due()");
    test("shop", "Constant", "new Till().most()");
    test("shop", "Resource", r#"Read.resource("/price")"#);
    test("shop", "OutsideFilter", r#"Read.resource("/filtered")"#);
    test("shop", "OutsideFile", r#"Read.file("../../outside/number")"#);
    test("shop", "NewOutsideFile", &failing_if(r#"new java.io.File("../../outside/new").exists()"#));
    test("shop", "FileLink", r#"Read.file("file-link")"#);
    test("shop", "FolderLink", r#"Read.file("folder-link/number")"#);
    test("shop", "Variable", r#"Integer.parseInt(System.getenv().getOrDefault("SHOP_VARIABLE", "1"))"#);
    for name in PROPERTIES {
        test("shop", name, &format!(r#"Integer.getInteger("seen.{name}")"#));
    }
    if state.has(NEW_FILE) {
        test("shop", "ProgramInput", r#"Read.output("cat", "../../outside/input")"#);
    }
}

fn data(state: &State, tree: &mut Tree) {
    let number = |name| state.number(name);
    tree.file("core/src/main/resources/price", number("Resource"));
    tree.file("shop/src/test/filtered/filtered", "${filtered}");
    tree.file("../outside/filter.properties", format!("filtered={}", number("OutsideFilter")));
    tree.file("../outside/team.properties", format!("OutsideProperties={}", number("OutsideProperties")));
    tree.file("../outside/number", number("OutsideFile"));
    tree.file("../outside/input", number("ProgramInput"));
    if state.fails("NewOutsideFile") {
        tree.file("../outside/new", "");
    }
    tree.link_targets("data");
    tree.link_targets("../outside");
    for value in 1..=FAILING {
        tree.file(&format!("../outside/{value}/shop.properties"), format!("LinkedProperties={value}"));
    }
    tree.link("shop/file-link", format!("../data/{}/number", number("FileLink")));
    tree.link("shop/folder-link", format!("../../outside/{}", number("FolderLink")));
    tree.link("shop/settings", format!("../../outside/{}", number("LinkedProperties")));
}

fn maven_cleans(project: &Sandbox, _: &State) {
    project.plain("mvn", "-B clean").exits(0);
}

/// The text in the editor gives the opposite verdict to the saved one.
fn ide_compiles(project: &Sandbox, saved: &State) {
    let mut unsaved = saved.clone();
    unsaved.set("Body", if saved.fails("Body") { 1 } else { FAILING });
    project.write("../unsaved/Cart.java", cart(&unsaved));
    project.plain("javac", "-J-XX:TieredStopAtLevel=1 -d core/target/classes ../unsaved/Cart.java").exits(0);
}

impl Tool for Maven {
    /// So that a failure in one module does not keep the other from being compiled.
    const ARGUMENTS: &str = "-Dmaven.test.failure.ignore";

    fn edits(random: &mut ChaCha8Rng) -> Vec<Vec<Edit>> {
        let numbers =
            "Body TestBody Constant Resource OutsideFile OutsideFilter FileLink FolderLink Variable";
        let others = [
            Edit::Toggle("Signature"),
            Edit::Switch("Parameters"),
            Edit::Switch("NewOutsideFile"),
            Edit::Beside("Body", "mvn clean", maven_cleans),
            Edit::Beside("Body", "an IDE compiles", ide_compiles),
            Edit::SameTime("Body"),
            Edit::EarlierTime("OutsideFile"),
            Edit::Touch,
            Edit::SetBack,
            Edit::BranchSwitch,
        ];
        let single = numbers.split(' ').chain(PROPERTIES).map(Edit::Number).chain(others);
        let mut groups: Vec<Vec<Edit>> = single.map(|edit| vec![edit]).collect();
        groups.push(vec![Edit::On(NEW_FILE), Edit::Number("ProgramInput"), Edit::Off(NEW_FILE)]);
        groups.push(vec![Edit::On(COMPILE_ERROR), Edit::Off(COMPILE_ERROR)]);
        // A narrow compile builds on whatever the edit before it has left.
        for group in &mut groups {
            group.extend(random.random_bool(0.15).then_some(Edit::Harmless("Body")));
        }
        groups
    }

    fn tree(&self, state: &State) -> Tree {
        let mut tree = Tree::default();
        self.set_up(state, &mut tree);
        code(state, &mut tree);
        data(state, &mut tree);
        tree
    }

    fn projects(&self) -> [&Sandbox; 2] {
        [&self.ours, &self.twin]
    }

    fn outcome(&self, run: &Run) -> Outcome {
        let failing = run.sorted("failed").into_iter().map(str::to_owned).collect();
        Outcome {
            code: run.code,
            is_built: true,
            tests: run.units().len(),
            failing,
            classes: self.ours.classes(),
        }
    }

    fn clean_build(&self, tree: &Tree) -> Outcome {
        let run = tree.run(self.twin.command("mvn", &format!("-B clean test {}", Self::ARGUMENTS)));
        let reports = self.twin.take_reports();
        if run.stdout.contains("COMPILATION ERROR") {
            return Outcome { code: run.code, ..Outcome::default() };
        }
        let failing = reports.iter().filter(|case| case.ends_with("failure") || case.ends_with("error"));
        let mut failing: Vec<String> = failing
            .map(|case| case.split(['.', '-']).find(|part| part.ends_with("Test")).unwrap().to_owned())
            .collect();
        failing.sort_unstable();
        Outcome {
            code: run.code,
            is_built: true,
            tests: reports.len(),
            failing,
            classes: self.twin.classes(),
        }
    }
}

#[test]
fn one_series() {
    let Series { narrow_builds, rounds, .. } = Series::take(Maven::new());
    assert!(narrow_builds >= 4 * rounds, "only {narrow_builds} edits were compiled narrowly");
}
