//! Writes small Maven projects. Their own order is by name, backwards; `--order cheapest` with no
//! profile is by name, forwards.

use std::fs::{self, File};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::{Sandbox, files_in};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framework {
    JUnit3,
    JUnit4(&'static str),
    Jupiter(&'static str),
    TestNg(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub struct Pom<'a> {
    pub framework: Framework,
    pub surefire: &'a str,
    /// For Surefire.
    pub configuration: &'a str,
    pub executions: &'a str,
    pub dependencies: &'a str,
    pub plugins: &'a str,
    pub modules: &'a [&'a str],
    pub release: u32,
}

pub const POM: Pom<'static> = Pom {
    framework: Framework::Jupiter("5.14.1"),
    surefire: "3.5.6",
    configuration: "",
    executions: "",
    dependencies: "",
    plugins: "",
    modules: &[],
    release: 8,
};

pub fn dependency(coordinates: &str) -> String {
    let [group, artifact, version] = coordinates.split(':').collect::<Vec<_>>()[..] else {
        panic!("{coordinates}")
    };
    format!(
        "<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version><scope>test</scope></dependency>"
    )
}

/// A plugin with one execution of one goal.
pub fn plugin(coordinates: &str, phase: &str, goal: &str, configuration: &str) -> String {
    let [group, artifact, version] = coordinates.split(':').collect::<Vec<_>>()[..] else {
        panic!("{coordinates}")
    };
    format!(
        "<plugin><groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version>
         <executions><execution><phase>{phase}</phase><goals><goal>{goal}</goal></goals></execution></executions>
         <configuration>{configuration}</configuration></plugin>"
    )
}

impl Pom<'_> {
    fn text(&self) -> String {
        let Self { surefire, configuration, executions, dependencies, plugins, release, .. } = self;
        let framework = dependency(&match self.framework {
            Framework::JUnit3 => "junit:junit:3.8.2".to_owned(),
            Framework::JUnit4(version) => format!("junit:junit:{version}"),
            Framework::Jupiter(version) => format!("org.junit.jupiter:junit-jupiter:{version}"),
            Framework::TestNg(version) => format!("org.testng:testng:{version}"),
        });
        let modules =
            self.modules.iter().map(|name| ["<module>", name, "</module>"].concat()).collect::<String>();
        let packaging = if modules.is_empty() { "jar" } else { "pom" };
        format!(
            "<project><modelVersion>4.0.0</modelVersion>
               <groupId>t</groupId><artifactId>app</artifactId><version>1</version><packaging>{packaging}</packaging>
               <modules>{modules}</modules>
               <properties>
                 <maven.compiler.source>{release}</maven.compiler.source><maven.compiler.target>{release}</maven.compiler.target>
                 <maven.compiler.parameters>true</maven.compiler.parameters>
                 <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding><argLine>-XX:TieredStopAtLevel=1</argLine>
               </properties>
               <dependencies>{framework}{dependencies}</dependencies>
               <build><plugins>
                 <plugin><artifactId>maven-compiler-plugin</artifactId><version>3.14.1</version></plugin>
                 <plugin><artifactId>maven-surefire-plugin</artifactId><version>{surefire}</version>
                   <configuration><runOrder>reversealphabetical</runOrder>{configuration}</configuration>
                   <executions>{executions}</executions></plugin>
                 {plugins}
               </plugins></build>
             </project>"
        )
    }
}

/// Helpers for the generated tests, in plain Java so that they suit every framework.
const PROBE: &str = r#"package t;
import java.nio.file.*;
public class Probe {
    public static void ran(String name) throws Exception {
        Files.write(Paths.get(System.getenv("RAN")), (name + "\n").getBytes(), StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    }
    public static int times(String name) throws Exception {
        return java.util.Collections.frequency(Files.readAllLines(Paths.get(System.getenv("RAN"))), name);
    }
    public static void check(boolean condition) {
        if (!condition) throw new AssertionError("check failed");
    }
}"#;

pub struct MavenProject {
    sandbox: Sandbox,
    framework: Framework,
    first_time: Option<(File, [PathBuf; 2])>,
}

impl MavenProject {
    pub fn new(pom: Pom<'_>) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("pom.xml", pom.text());
        for name in pom.modules {
            let parent =
                "<parent><groupId>t</groupId><artifactId>app</artifactId><version>1</version></parent>";
            let text = format!(
                "<project><modelVersion>4.0.0</modelVersion>{parent}<artifactId>{name}</artifactId></project>"
            );
            sandbox.write(&format!("{name}/pom.xml"), text);
        }
        Self::of(sandbox, pom.framework)
    }

    pub fn fixture(name: &str) -> Self {
        Self::of(Sandbox::fixture(name), POM.framework)
    }

    /// A copy elsewhere, which downloads under this one's turn.
    pub fn twin(&self) -> Self {
        let sandbox = Sandbox::new();
        for file in files_in(&self.root()) {
            sandbox.write(&file, self.read(&file));
        }
        Self { sandbox, framework: self.framework, first_time: None }
    }

    /// Maven 3.8 does not lock its local repository, so tests that may download take turns: until this
    /// test has passed once, or another has run tests with the same pom.
    fn of(sandbox: Sandbox, framework: Framework) -> Self {
        static MAVEN: OnceLock<String> = OnceLock::new();
        let maven = MAVEN.get_or_init(|| sandbox.plain("mvn", "-B -v").exits(0).stdout);
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let markers = [std::thread::current().name().unwrap(), ""].map(|test| {
            let key = [maven, test, &sandbox.read("pom.xml")].concat();
            folder.join(format!("downloaded-{}", blake3::hash(key.as_bytes())))
        });
        let is_new = || !markers.iter().any(|marker| marker.exists());
        let lock = is_new()
            .then(|| File::create(folder.join("downloading")).unwrap())
            .inspect(|file| file.lock().unwrap());
        let first_time = lock.filter(|_| is_new()).map(|lock| (lock, markers));
        Self { sandbox, framework, first_time }
    }

    /// A class with one test, which notes its name and then does `body`. `name` may start with `module/`.
    pub fn test(&self, name: &str, body: &str) -> &Self {
        let class = name.rsplit('/').next().unwrap();
        let (parent, annotation) = match self.framework {
            Framework::JUnit3 => ("extends junit.framework.TestCase", ""),
            _ => ("", "@Test"),
        };
        let method = format!(
            "{annotation} public void testIt() throws Exception {{ Probe.ran(\"{class}\"); {body} }}"
        );
        self.class(name, &format!("public class {class} {parent} {{ {method} }}"))
    }

    /// A class that sleeps, and fails on the turn with this number since `ran` was last called.
    pub fn flaky(&self, name: &str, turn: u32) -> &Self {
        let class = name.rsplit('/').next().unwrap();
        self.test(name, &format!("Thread.sleep(1); Probe.check(Probe.times(\"{class}\") != {turn});"))
    }

    pub fn tests(&self, names: &[&str], body: &str) -> &Self {
        names.iter().fold(self, |project, name| project.test(name, body))
    }

    /// A source file in package `t`, with the framework imported.
    pub fn class(&self, name: &str, text: &str) -> &Self {
        let (module, class) = name.rsplit_once('/').unwrap_or((".", name));
        let import = match self.framework {
            Framework::JUnit3 => "junit.framework",
            Framework::JUnit4(_) => "org.junit",
            Framework::Jupiter(_) => "org.junit.jupiter.api",
            Framework::TestNg(_) => "org.testng.annotations",
        };
        let probe = format!("{module}/src/test/java/t/Probe.java");
        if self.read(&probe).is_empty() {
            self.write(&probe, PROBE);
        }
        self.write(
            &format!("{module}/src/test/java/t/{class}.java"),
            format!("package t;\nimport {import}.*;\n{text}\n"),
        );
        self
    }

    /// Every class file of the build, with a hash of its bytes.
    pub fn classes(&self) -> Vec<(String, blake3::Hash)> {
        let files = files_in(&self.root())
            .into_iter()
            .filter(|file| Path::new(file).extension().is_some_and(|it| it == "class"));
        files
            .map(|file| (blake3::hash(&fs::read(self.root().join(&file)).unwrap()), file))
            .map(|(hash, file)| (file, hash))
            .collect()
    }

    /// Every `testcase` and verdict element in Surefire's reports, which are then deleted.
    pub fn take_reports(&self) -> Vec<String> {
        let mut found = Vec::new();
        for file in files_in(&self.root()).iter().filter(|file| file.contains("surefire-reports/TEST-")) {
            for element in self.read(file).split('<') {
                let kind = element.split([' ', '/', '>']).next().unwrap();
                match kind {
                    "testcase" => found.push(format!("{file}: {}", element.split(" time=").next().unwrap())),
                    "failure" | "error" | "skipped" => *found.last_mut().unwrap() += kind,
                    _ => {}
                }
            }
            fs::remove_file(self.root().join(file)).unwrap();
        }
        found.sort();
        found
    }
}

impl Deref for MavenProject {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl DerefMut for MavenProject {
    fn deref_mut(&mut self) -> &mut Sandbox {
        &mut self.sandbox
    }
}

impl Drop for MavenProject {
    fn drop(&mut self) {
        if let Some((_, [for_test, for_pom])) = self.first_time.as_ref().filter(|_| !std::thread::panicking())
        {
            fs::write(for_test, "").unwrap();
            if self.home().join("jvm").is_symlink() && !self.read("../ran").is_empty() {
                fs::write(for_pom, "").unwrap();
            }
        }
    }
}

pub const CART: &str = "src/main/java/t/Cart.java";

/// `TotalTest` and `CountTest` each use one method of `Cart`.
pub fn shop(pom: Pom<'_>) -> MavenProject {
    let mut project = MavenProject::new(pom);
    project.selecting();
    project.write(CART, "package t;\npublic class Cart {\npublic int total() { return 10; }\npublic int count() { return 2; } }");
    project
        .test("TotalTest", "Probe.check(new Cart().total() > 0);")
        .test("CountTest", "Probe.check(new Cart().count() > 0);");
    project
}
