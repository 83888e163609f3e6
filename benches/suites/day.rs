//! A scripted day of test-first work on a Spring service. `mvn test` has a copy of the service, greentest has the two
//! that `savings` describes, and all three are tested after every step.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use self::Action::{Edit, Git, Write};
use crate::cycle::Cycle;
use crate::report::show;
use crate::savings::{self, LOADED, QUIET};
use crate::subjects::{self, Origin, Subject};
use crate::{Bench, steps};

const SERVICE: Subject = Subject::new("service", Origin::Service);
const STEP: &str = "service day";

/// Paths are relative to the service's `src` folder.
enum Action {
    Write { path: &'static str, text: &'static str },
    Edit { path: &'static str, from: &'static str, to: &'static str },
    Git(&'static str),
}

const DISCOUNT: &str = "main/java/shop/book/Discount.java";
const DISCOUNT_TEST: &str = "test/java/shop/book/DiscountTest.java";
const BOOK_SERVICE: &str = "main/java/shop/book/BookService.java";
const BOOK_SERVICE_TEST: &str = "test/java/shop/book/BookServiceTest.java";
const LAMP_CONTROLLER: &str = "main/java/shop/lamp/LampController.java";
const CHAIR_SCHEMA: &str = "main/resources/schema/chair.sql";

const COMMIT: [Action; 2] = [Git("add --all"), Git("commit --message work")];

const DAY: [(&str, &[Action]); 18] = [
    ("the first run", &[Git("init --initial-branch main"), Git("add --all"), Git("commit --message start")]),
    (
        "a new test, which does not compile",
        &[Write {
            path: DISCOUNT_TEST,
            text: "package shop.book;\nclass DiscountTest {\n@org.junit.jupiter.api.Test void isATenth() {\n\
                org.assertj.core.api.Assertions.assertThat(Discount.on(200)).isEqualTo(20);\n}\n}\n",
        }],
    ),
    (
        "a new class: red",
        &[Write {
            path: DISCOUNT,
            text: "package shop.book;\nclass Discount {\nstatic int on(int cents) { return 0; }\n}\n",
        }],
    ),
    ("green", &[Edit { path: DISCOUNT, from: "return 0", to: "return cents / 10" }]),
    (
        "a new test method: red",
        &[Edit {
            path: BOOK_SERVICE_TEST,
            from: "    @Test\n",
            to: "    @Test\n    void refusesAFreeBook() {\n        assertThatIllegalArgumentException()\n\
                .isThrownBy(() -> service.add(new BookDto(\"first\", 0)));\n    }\n\n    @Test\n",
        }],
    ),
    ("green again", &[Edit { path: BOOK_SERVICE, from: "cents() < 0", to: "cents() <= 0" }]),
    ("a commit", &COMMIT),
    (
        "a signature",
        &[
            Edit {
                path: DISCOUNT,
                from: "int cents) { return cents / 10",
                to: "int cents, int percent) { return cents * percent / 100",
            },
            Edit { path: DISCOUNT_TEST, from: "on(200)", to: "on(200, 10)" },
        ],
    ),
    (
        "a compile error",
        &[Edit { path: BOOK_SERVICE, from: "Than(cents)", to: "Than(cents + Discount.on(cents))" }],
    ),
    ("the error mended", &[Edit { path: BOOK_SERVICE, from: "on(cents)", to: "on(cents, 0)" }]),
    ("a comment", &[Edit { path: BOOK_SERVICE, from: "@Service", to: "/** Sells books. */\n@Service" }]),
    ("another commit", &COMMIT),
    (
        "a branch, and a controller's body: red",
        &[
            Git("switch --create trial"),
            Edit { path: LAMP_CONTROLLER, from: "Than(below)", to: "Than(below + 1)" },
        ],
    ),
    (
        "the controller's test: green",
        &[Edit { path: "test/java/shop/lamp/LampControllerTest.java", from: "below=100", to: "below=99" }],
    ),
    ("SQL: red", &[Edit { path: CHAIR_SCHEMA, from: "VARCHAR(80)", to: "VARCHAR(8)" }]),
    ("SQL: green", &[Edit { path: CHAIR_SCHEMA, from: "VARCHAR(8)", to: "VARCHAR(40)" }]),
    ("a commit on the branch", &COMMIT),
    ("back to the main branch", &[Git("switch main")]),
];

impl Action {
    fn apply(&self, project: &Path) -> Result<()> {
        let file = |path: &str| project.join("src").join(path);
        match *self {
            Write { path, text } => fs::write(file(path), text)?,
            Edit { path, from, to } => {
                let text = fs::read_to_string(file(path))?;
                ensure!(text.contains(from), "{path} does not hold {from}");
                fs::write(file(path), text.replacen(from, to, 1))?;
            }
            Git(words) => {
                let mut git = Command::new("git");
                git.args(["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com"]);
                let output = git.args(words.split(' ')).current_dir(project).output()?;
                ensure!(output.status.success(), "git {words}: {}", String::from_utf8_lossy(&output.stderr));
            }
        }
        Ok(())
    }
}

pub fn take(bench: &Bench) -> Result<()> {
    if !bench.is_due(STEP) {
        return Ok(());
    }
    bench.keep("service prepare", || steps::prepare(bench, &SERVICE))?;
    let [quiet, loaded] = [QUIET, LOADED].map(|copy| Cycle { bench, subject: &SERVICE, copy });
    quiet.make_copies()?;
    subjects::copy_tree(&bench.folder(&SERVICE), &loaded.folder(LOADED))?;
    let take_step = |(number, (name, actions)): (usize, &(&str, &[Action]))| {
        for copy in ["mvn", QUIET, LOADED] {
            actions.iter().try_for_each(|action| action.apply(&quiet.folder(copy)))?;
        }
        let result = json!({
            "name": name,
            "plain": quiet.run_rival("mvn", &["--offline"])?,
            QUIET: quiet.run_ours(&["run"])?,
            LOADED: savings::with_load(number < DAY.len() / 2, || loaded.run_ours(&["run"]))?,
        });
        eprintln!("  {}", row(&result));
        Ok(result)
    };
    let report = |cycle: &Cycle<'_>| -> Result<Value> {
        let measure = || cycle.run_ours(&["measure", "--baseline"]);
        let baseline = savings::with_load(cycle.copy == LOADED, measure)?;
        let report: Value = serde_json::from_str(&cycle.greentest(&["report", "--json"])?.stdout)?;
        Ok(json!({"baseline": baseline, "report": report}))
    };
    let day = || {
        let steps = DAY.iter().enumerate().map(take_step).collect::<Result<Value>>()?;
        Ok(json!({"steps": steps, QUIET: report(&quiet)?, LOADED: report(&loaded)?}))
    };
    bench.keep(STEP, day).and(quiet.stop()).and(loaded.stop())
}

fn cpu(step: &Value, tool: &str) -> f64 {
    step[tool]["cpu"].as_f64().unwrap_or(f64::NAN)
}

fn row(step: &Value) -> String {
    let (mvn, ours) = (&step["plain"], &step[QUIET]);
    format!(
        "| {} | {} | {} | {} | {} | {:.1} | {:.1} | {:.3} | {} |",
        step["name"].as_str().unwrap_or_default(),
        mvn["exit"],
        ours["exit"],
        ours["build"].as_str().unwrap_or_default(),
        ours["ran"],
        cpu(step, "plain"),
        cpu(step, QUIET),
        cpu(step, QUIET) / cpu(step, "plain"),
        show(ours["resident_megabytes"].as_f64(), 0),
    )
}

pub fn print(bench: &Bench) {
    let day = bench.result(STEP).unwrap_or_default();
    let Some(steps) = day["steps"].as_array() else { return };
    println!(
        "\n| Step | Maven's exit | Ours | Build | Classes run | `mvn test`, CPU s | greentest, CPU s | Ratio | Resident, MB |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    for step in steps {
        println!("{}", row(step));
    }
    let total = |tool: &str| steps.iter().map(|step| cpu(step, tool)).sum::<f64>();
    let differs = |step: &&Value| [QUIET, LOADED].iter().any(|&it| step[it]["exit"] != step["plain"]["exit"]);
    let differing = steps.iter().filter(differs).count();
    println!(
        "\nThe whole day: {:.3} of `mvn test`; {differing} verdicts differ.",
        total(QUIET) / total("plain")
    );
    savings::print(STEP, &day);
}
