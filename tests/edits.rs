//! Speed never changes a verdict: after each of a random series of edits, the verdicts and the class files
//! are those of a clean build.

mod support;

use std::collections::BTreeMap;
use std::fs::{self, File};

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use support::java::{MavenProject, POM, Pom, dependency};

const CART: &str = "core/src/main/java/t/Cart.java";

/// So that a failure in one module does not keep the other from being compiled.
const ARGUMENTS: &str = "-Dmaven.test.failure.ignore";

#[derive(Clone, Copy, Debug)]
enum Edit {
    Body,
    TestBody,
    Signature,
    Constant,
    NewFile,
    DeletedFile,
    Resource,
    Pom,
    CompileError,
    Repair,
    MavenClean,
    IdeCompiles,
    BranchSwitch,
    SameSecond,
}

/// The project's code. A test fails while a number that it sees is a multiple of 3.
#[derive(Clone, Default)]
struct Code {
    total: u32,
    count: u32,
    most: u32,
    price: u32,
    rate: u32,
    is_long: bool,
    is_broken: bool,
    extras: Vec<u32>,
}

impl Code {
    fn cart(&self) -> String {
        let Self { total, most, .. } = self;
        let (kind, end) = (if self.is_long { "long" } else { "int" }, if self.is_broken { "" } else { ";" });
        format!(
            "package t; public class Cart {{ public static final int MOST = {most}; enum Size {{ S, L }}
             public {kind} total() {{ return new Object() {{ int it() {{ return {total}; }} }}.it(){end} }}
             public int count(int line) {{ java.util.function.IntSupplier it = () -> line;
               switch (Size.S) {{ case S: return Lines.of(it.getAsInt()); default: return 0; }} }} }}
             class Lines {{ static int of(int line) {{ return line; }} }}"
        )
    }

    fn files(&self) -> BTreeMap<String, String> {
        let test = |module: &str, name: &str, number: &str| {
            let body = format!(
                "@org.junit.jupiter.api.Test void it() {{ if (({number}) % 3 == 0) throw new AssertionError(); }}"
            );
            (format!("{module}/src/test/java/t/{name}.java"), format!("package t; class {name} {{ {body} }}"))
        };
        let till = "package t; class Till { long due() { return new Cart().total(); } int most() { return Cart.MOST; } }";
        let mut files = BTreeMap::from([
            (CART.to_owned(), self.cart()),
            ("core/src/main/resources/price".to_owned(), self.price.to_string()),
            ("shop/src/main/java/t/Till.java".to_owned(), till.to_owned()),
            test("core", "TotalTest", "new Cart().total()"),
            test("core", "CountTest", &format!("new Cart().count({})", self.count)),
            test("shop", "DueTest", "new Till().due()"),
            test("shop", "MostTest", "new Till().most()"),
            test(
                "shop",
                "PriceTest",
                r#"new java.util.Scanner(Cart.class.getResourceAsStream("/price")).nextInt()"#,
            ),
            test("shop", "RateTest", r#"Integer.getInteger("rate")"#),
        ]);
        files.extend(
            self.extras.iter().map(|extra| test("core", &format!("Extra{extra}Test"), &extra.to_string())),
        );
        files
    }

    /// Writes only what differs, as an editor or git does.
    fn write(&self, before: &Self, project: &MavenProject) {
        let files = self.files();
        for (path, text) in files.iter().filter(|(path, text)| project.read(path) != **text) {
            project.write(path, text);
        }
        for path in before.files().keys().filter(|path| !files.contains_key(*path)) {
            fs::remove_file(project.root().join(path)).unwrap();
        }
        if self.rate != before.rate {
            project.edit("pom.xml", &format!("<rate>{}<", before.rate), &format!("<rate>{}<", self.rate));
        }
    }
}

fn project() -> MavenProject {
    let configuration = "<systemPropertyVariables><rate>0</rate></systemPropertyVariables>";
    let mut project = MavenProject::new(Pom { modules: &["core", "shop"], configuration, ..POM });
    let needs_core = dependency("t:core:1").replace(">test<", ">compile<");
    project.edit(
        "shop/pom.xml",
        "</project>",
        &format!("<dependencies>{needs_core}</dependencies></project>"),
    );
    project.selecting();
    project
}

/// Each kind once, most of them followed by an edit that can be compiled narrowly.
fn series(random: &mut ChaCha8Rng) -> Vec<Edit> {
    use Edit::*;
    let mut groups = [
        vec![TestBody],
        vec![Signature],
        vec![Constant],
        vec![NewFile, DeletedFile],
        vec![Resource],
        vec![Pom],
        vec![CompileError, Repair],
        vec![MavenClean],
        vec![IdeCompiles],
        vec![BranchSwitch],
        vec![SameSecond],
    ];
    groups.shuffle(random);
    groups
        .into_iter()
        .flat_map(|group| group.into_iter().chain(random.random_bool(0.5).then_some(Body)))
        .collect()
}

fn edits_agree_with_a_clean_build(seed: u64) {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let ours = project();
    let mut history =
        vec![Code { total: 10, count: 1, most: 1, price: 1, rate: 1, extras: vec![3], ..Code::default() }];
    history[0].write(&Code::default(), &ours);
    let clean = ours.twin();
    ours.run(&format!("run {ARGUMENTS}")).builds("cold");
    let mut narrow = 0;
    for (edit, number) in series(&mut random).into_iter().zip(20..) {
        eprintln!("=== {edit:?}");
        let before = history.last().unwrap().clone();
        let mut code = before.clone();
        match edit {
            Edit::Body | Edit::SameSecond | Edit::MavenClean | Edit::IdeCompiles => code.total = number,
            Edit::TestBody => code.count = number,
            Edit::Signature => code.is_long ^= true,
            Edit::Constant => code.most = number,
            Edit::NewFile => code.extras.push(number),
            Edit::DeletedFile => drop(code.extras.drain(..1)),
            Edit::Resource => code.price = number,
            Edit::Pom => code.rate = number,
            Edit::CompileError | Edit::Repair => code.is_broken ^= true,
            Edit::BranchSwitch => {
                code = history
                    .iter()
                    .filter(|code| !code.is_broken)
                    .nth(random.random_range(0..history.len()) / 2)
                    .unwrap()
                    .clone()
            }
        }
        let saved = fs::metadata(ours.root().join(CART)).unwrap().modified().unwrap();
        code.write(&before, &ours);
        code.write(&before, &clean);
        match edit {
            Edit::SameSecond => File::open(ours.root().join(CART)).unwrap().set_modified(saved).unwrap(),
            Edit::MavenClean => drop(ours.plain("mvn", "-B clean").exits(0)),
            Edit::IdeCompiles => {
                ours.write("../unsaved/Cart.java", Code { total: number + 1, ..code.clone() }.cart());
                ours.plain("javac", "-J-XX:TieredStopAtLevel=1 -d core/target/classes ../unsaved/Cart.java")
                    .exits(0);
            }
            _ => {}
        }

        let run = ours.run(&format!("run {ARGUMENTS}"));
        let expected = clean.plain("mvn", &format!("-B clean test {ARGUMENTS}"));
        assert_eq!((run.code, run.json["verdict"] == "build-failed"), (expected.code, code.is_broken));
        if !code.is_broken {
            let reports = clean.take_reports();
            let failing = reports.iter().filter(|case| case.ends_with("failure") || case.ends_with("error"));
            let mut failing: Vec<&str> = failing
                .map(|case| case.split(['.', '-']).find(|part| part.ends_with("Test")).unwrap())
                .collect();
            failing.sort_unstable();
            assert_eq!((run.sorted("failed"), run.units().len()), (failing, reports.len()));
            assert_eq!(ours.classes(), clean.classes());
        }
        narrow += usize::from(run.json["build"] == "narrow");
        history.push(code);
    }
    assert!(narrow >= 4, "only {narrow} edits were compiled narrowly");
}

#[test]
fn one_series() {
    edits_agree_with_a_clean_build(std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap()));
}

#[test]
fn another_series() {
    edits_agree_with_a_clean_build(2);
}
