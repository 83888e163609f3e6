//! Public projects that greentest was not developed on. Each gets a [`Trial`].
//!
//! They were listed before greentest had run on any of them. None of the tests that run contacts another host.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::Bench;
use crate::report::{median, most, show};
use crate::subjects::{Origin, RAT, Subject};
use crate::trial::{self, Trial};

/// The variable that names a folder of the user's own projects, which are then tried too.
const MORE_PROJECTS: &str = "MORE_PROJECTS";

const fn jars(name: &'static str, artifact: &'static str) -> Subject {
    Subject { arguments: RAT, ..Subject::new(name, Origin::Jars(artifact)) }
}

const fn release(name: &'static str, artifact: &'static str) -> Subject {
    Subject::new(name, Origin::SourceRelease(artifact))
}

const fn package(name: &'static str, version: &'static str) -> Subject {
    Subject::new(name, Origin::Crate(name, version))
}

const PROJECTS: [Subject; 21] = [
    jars("commons-beanutils", "commons-beanutils:commons-beanutils:1.10.1"),
    jars("commons-csv", "org.apache.commons:commons-csv:1.12.0"),
    jars("commons-dbutils", "commons-dbutils:commons-dbutils:1.8.1"),
    release("felix-converter", "org.apache.felix:org.apache.felix.converter:1.0.18"),
    release("file-management", "org.apache.maven.shared:file-management:3.1.0"),
    release("maven-dependency-analyzer", "org.apache.maven.shared:maven-dependency-analyzer:1.15.1"),
    release("maven-enforcer", "org.apache.maven.enforcer:enforcer:3.5.0"),
    release("maven-install-plugin", "org.apache.maven.plugins:maven-install-plugin:3.1.3"),
    Subject {
        // Some of its other modules' tests use the network.
        arguments: &["-pl=:maven-resolver-impl,:maven-resolver-connector-basic", "-am"],
        ..release("maven-resolver", "org.apache.maven.resolver:maven-resolver:1.9.22")
    },
    release("plexus-archiver", "org.codehaus.plexus:plexus-archiver:4.10.0"),
    release("sling-models", "org.apache.sling:org.apache.sling.models.impl:1.7.8"),
    package("async-channel", "2.3.1"),
    package("async-trait", "0.1.88"),
    package("derive-new", "0.7.0"),
    package("fd-find", "10.2.0"),
    package("hexyl", "0.16.0"),
    package("httparse", "1.10.1"),
    package("indexmap", "2.9.0"),
    package("mini-redis", "0.4.1"),
    package("pulldown-cmark", "0.13.0"),
    package("serde_json", "1.0.140"),
];

/// No change to greentest has followed from a trial of these, so they show whether the others' results are tuning.
const HELD_OUT: [Subject; 5] = [
    release("felix-cm-json", "org.apache.felix:org.apache.felix.cm.json:2.0.6"),
    release("maven-resources-plugin", "org.apache.maven.plugins:maven-resources-plugin:3.3.1"),
    release("sling-mime", "org.apache.sling:org.apache.sling.commons.mime:2.3.0"),
    package("base64", "0.22.1"),
    package("displaydoc", "0.2.5"),
];

/// The [`PROJECTS`], and one for each folder in [`MORE_PROJECTS`].
fn projects() -> Result<Vec<Subject>> {
    let mut projects = Vec::from(PROJECTS);
    if let Some(more) = env::var_os(MORE_PROJECTS) {
        for entry in fs::read_dir(&more).with_context(|| format!("cannot list {MORE_PROJECTS}"))? {
            let folder: &Path = entry?.path().leak();
            let name = folder.file_name().and_then(|name| name.to_str()).context("a name is not UTF-8")?;
            projects.push(Subject::new(name, Origin::Folder(folder)));
        }
    }
    Ok(projects)
}

fn step_name(project: &Subject) -> String {
    format!("{} trial", project.name)
}

pub fn take(bench: &Bench) -> Result<()> {
    for project in projects()?.iter().chain(&HELD_OUT) {
        let (step, build) = (step_name(project), format!("{} build", step_name(project)));
        if bench.is_due(&build) || bench.is_due(&step) {
            bench.keep(&build, || trial::build(bench, project))?;
        }
        if bench.is_due(&step) {
            bench.keep(&step, || Trial::run(bench, project))?;
        }
    }
    Ok(())
}

/// The median ratio of greentest's CPU time to the plain command's, over the steps of one kind.
fn ratio(steps: &[Value], kind: &str) -> Option<f64> {
    median(steps, |step| {
        Some(step["ours"]["cpu"].as_f64()? / step["plain"]["cpu"].as_f64()?).filter(|_| step["kind"] == kind)
    })
}

pub fn print(bench: &Bench) -> Result<()> {
    print_table(bench, &projects()?);
    print_table(bench, &HELD_OUT);
    Ok(())
}

fn print_table(bench: &Bench, projects: &[Subject]) {
    const KINDS: [&str; 7] =
        ["first-run", "no-change", "harmless-edit", "breaking-edit", "repair", "failing-test", "budget"];
    println!("\n| Project | Units | Plain CPU s | Same verdicts | {} |", KINDS.join(" | "));
    println!("|---|---|---|---|{}", "---|".repeat(KINDS.len()));
    let (mut maven_edits, mut cargo_edits) = (Vec::new(), Vec::new());
    for project in projects {
        let Some(Value::Array(steps)) = bench.result(&step_name(project)) else { continue };
        let plain =
            median(&steps, |it| it["plain"]["cpu"].as_f64().filter(|_| it["kind"] == "harmless-edit"));
        println!(
            "| {} | {} | {} | {} of {} | {} |",
            project.name,
            steps[0]["ours"]["units"],
            show(plain, 1),
            steps.iter().filter(|step| step["same"] == true).count(),
            steps.len(),
            KINDS.map(|kind| show(ratio(&steps, kind), 3)).join(" | "),
        );
        let edits = if project.is_maven() { &mut maven_edits } else { &mut cargo_edits };
        edits.extend(ratio(&steps, "harmless-edit").map(Value::from));
    }
    for (tool, edits) in [("Maven", maven_edits), ("Cargo", cargo_edits)] {
        let worst = most(&edits, Value::as_f64);
        let (median, count) = (median(&edits, Value::as_f64), edits.len());
        println!("{tool}, {count} projects: median edit {}, worst {}", show(median, 3), show(worst, 3));
    }
}
