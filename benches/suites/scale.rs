//! Selection on a generated Maven project: greentest's own CPU time and memory in `plan` after one edit.

use std::fmt::Write;
use std::fs;

use anyhow::{Result, ensure};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::subjects::{Origin, Subject};
use crate::{Bench, REPEATS, faults};

/// Test classes; there are ten times as many others.
pub const SIZES: [usize; 2] = [200, 2000];

const POM: &str = "<project><modelVersion>4.0.0</modelVersion>
  <groupId>scale</groupId><artifactId>scale</artifactId><version>1</version>
  <properties><maven.compiler.release>17</maven.compiler.release><project.build.sourceEncoding>UTF-8</project.build.sourceEncoding></properties>
  <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency></dependencies>
</project>";

pub fn run(bench: &Bench, tests: usize) -> Result<Value> {
    let subject = &Subject::new("scale", Origin::Fixture(""));
    let project = bench.folder(subject);
    let _ = fs::remove_dir_all(&project);
    let write = |path: String, text: String| {
        fs::create_dir_all(project.join(&path).with_file_name(""))
            .and_then(|()| fs::write(project.join(path), text))
    };
    write("pom.xml".into(), POM.into())?;
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let name = |class: usize| format!("p{}.C{class}", class / 100);
    // A class has five methods. Each calls two others of any class, down to the depth that it is given.
    for class in 0..10 * tests {
        let mut text = format!("package p{}; public class C{class} {{\n", class / 100);
        for method in 0..5 {
            let [a, b] = [(); 2].map(|()| {
                format!(
                    "{}.m{}(depth - 1)",
                    name(random.random_range(0..10 * tests)),
                    random.random_range(0..5)
                )
            });
            writeln!(
                text,
                "public static int m{method}(int depth) {{ return depth == 0 ? {method} : {a} + {b}; }}"
            )?;
        }
        write(format!("src/main/java/p{}/C{class}.java", class / 100), text + "}")?;
    }
    for test in 0..tests {
        let calls: Vec<String> =
            (10 * test..10 * test + 10).map(|class| format!("{}.m0(3);", name(class))).collect();
        let text = format!(
            "package t; public class T{test}Test {{ @org.junit.Test public void it() {{ {} }} }}",
            calls.join(" ")
        );
        write(format!("src/test/java/t/T{test}Test.java"), text)?;
    }
    bench.run(subject, &bench.greentest, &["forget"])?;
    let recording = bench.run(subject, &bench.greentest, &["run"])?;
    ensure!(recording.exit == Some(0), "{}", recording.stdout);

    let edit = |text: &str| text.replacen("? 0 :", "? 7 :", 1);
    let plan = |words: &[&str]| (0..REPEATS).map(|_| bench.ours(subject, words)).collect::<Result<Vec<_>>>();
    // `--isolate` takes no shortcut to the build, so it selects without keeping a snapshot of the files.
    let (plans, alone) = faults::edited(&project, &["src/main/java/p0/C0.java".into()], edit, || {
        Ok((plan(&["plan"])?, plan(&["plan", "--isolate"])?))
    })?;
    let selected = plans[0].1["tests"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|unit| unit["outcome"] == "planned")
        .count();
    ensure!(selected > 0, "the edit selects nothing");
    let [plans, alone] =
        [plans, alone].map(|plans| plans.into_iter().map(|(timed, _)| timed).collect::<Vec<_>>());
    Ok(json!({"recording": recording, "plans": plans, "alone": alone, "selected": selected}))
}
