//! `greentest improve --top` on public projects: the two libraries of `improving`, and four of different kinds that
//! publish their tests. Those four were chosen before they were profiled.

use anyhow::Result;
use serde_json::Value;

use crate::improving::{libraries, percent, search};
use crate::report::show;
use crate::subjects::{Origin, RAT, Subject};
use crate::{Bench, steps};

const OPTIONS: &str = "--top=40\t--budget=12min";

const OTHERS: [Subject; 4] = [
    Subject { arguments: RAT, ..Subject::new("jxpath", Origin::Jars("commons-jxpath:commons-jxpath:1.4.0")) },
    Subject {
        // One of its tests expects a time zone that is an hour ahead of UTC.
        arguments: &["-pl=velocity-engine-core", "-DargLine=-Duser.timezone=Europe/Paris"],
        ..Subject::new("velocity", Origin::SourceRelease("org.apache.velocity:velocity-engine-parent:2.4.1"))
    },
    Subject {
        arguments: &["-pl=core,dom", "-Drat.skip=true"],
        ..Subject::new("mime4j", Origin::SourceRelease("org.apache.james:apache-mime4j-project:0.8.11"))
    },
    Subject::new("plexus-utils", Origin::SourceRelease("org.codehaus.plexus:plexus-utils:3.5.1")),
];

fn projects() -> impl Iterator<Item = &'static Subject> {
    libraries().chain(&OTHERS)
}

pub fn take(bench: &Bench) -> Result<()> {
    for subject in projects() {
        let step = format!("{} campaign", subject.name);
        if bench.is_due(&step) {
            bench.keep(&format!("{} prepare", subject.name), || steps::prepare(bench, subject))?;
            bench.keep(&step, || search(bench, subject, OPTIONS))?;
        }
    }
    Ok(())
}

fn list<'a>(value: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> {
    value[name].as_array().into_iter().flatten()
}

/// Prints a row for each project, and then every patch, since only reading one can tell whether it is right.
pub fn print(bench: &Bench) {
    println!("\n| Project | Minutes | Methods | Searched | Variants | Compile, % | Turned down | Gains, % |");
    println!("|---|---|---|---|---|---|---|---|");
    let mut diffs = String::new();
    for subject in projects() {
        let Some(result) = bench.result(&format!("{} campaign", subject.name)) else { continue };
        let methods = || list(&result["document"], "methods");
        let all = |name: &'static str| methods().flat_map(move |method| list(method, name));
        let (variants, broken) =
            (all("variants").count(), all("variants").filter(|it| it["fate"] == "uncompilable").count());
        println!(
            "| {} | {} | {} | {} | {variants} | {} | {} | {} |",
            subject.name,
            show(result["timed"]["wall"].as_f64().map(|wall| wall / 60.0), 1),
            methods().count(),
            methods().filter(|method| list(method, "variants").next().is_some()).count(),
            show((variants > 0).then(|| 100.0 - 100.0 * broken as f64 / variants as f64), 0),
            all("rejected").count(),
            all("patches").map(|patch| percent(&patch["gain"])).collect::<Vec<_>>().join(", "),
        );
        diffs.extend(all("patches").filter_map(|patch| patch["diff"].as_str()));
    }
    println!("\n{diffs}");
}
