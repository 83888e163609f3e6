//! `report`, but for how its page behaves in a browser.

use crate::command::scripts;
use crate::support::Sandbox;

const ODD: [&str; 3] = ["=SUM(1,2)", "<img src=x onerror=alert(1)> | `a` *b* @all", "-é,\"q\""];

fn near(a: &serde_json::Value, b: f64) -> bool {
    (a.as_f64().unwrap() / b - 1.0).abs() < 1e-6
}

#[test]
fn the_costliest_and_the_flaky_are_told_and_the_json_keeps_the_savings_against_the_last_full_run() {
    let flaky = "test -e ../flaked || { touch ../flaked; exit 1; }";
    let mut project = scripts(&[("quick", ""), ("slow", "sleep 0.5"), ("odd", flaky)]);
    project.write("greentest.toml", project.read("greentest.toml") + "inputs = ['units']\n");
    project.say("report").exits(2).says("run `greentest`");
    project.run("run --rerun-policy all").passes();
    project.run("measure --runs 3").passes();
    project.say("report").exits(0).says("Savings are unknown");
    project.selecting();
    let saved = project.run("run").passes().json["saving"]["joules"].as_f64().unwrap();

    let report = project.run("report --carbon-country fr").exits(0);
    let report = report.says("modelled").says("France").says("Ember");
    assert_eq!(report.units()[0]["id"], "slow");
    assert!(report.unit("slow")["interval_joules"].is_array() && report.unit("odd")["flaky_runs"] == 1);
    assert!(
        near(&report.json["savings"]["joules"], saved) && report.json["runs"].as_array().unwrap().len() == 3
    );
    assert!(near(&report.json["joules"]["total"], report.energy("tests") + report.energy("overhead")));
    let own = project.run("report --carbon-intensity 360").says("Flaky units").never_says("Ember");
    assert!(near(&own.json["savings"]["grams"], saved / 1e4));
}

#[test]
fn names_stay_text_in_every_format() {
    let project = scripts(&ODD.map(|name| (name, "")));
    project.run("measure --runs 2").passes();
    project.say("report --html out/r.html --markdown out/r.md --csv out/r.csv").exits(0);
    project.say("report --csv out/samples.csv --samples").exits(0);
    assert!(!project.read("out/r.html").contains("<img") && project.read("out/r.html").contains("&lt;img"));
    let markdown = project.read("out/r.md");
    assert!(
        markdown.contains("`=SUM(1,2)`") && markdown.contains("<code>&#60;img") && !markdown.contains("@all")
    );

    let column = |file: &str, place: usize| {
        let mut sheet = csv::Reader::from_path(project.root().join(file)).unwrap();
        let mut cells: Vec<String> = sheet.records().map(|row| row.unwrap()[place].to_owned()).collect();
        cells.sort();
        cells
    };
    assert_eq!(column("out/r.csv", 0), ["'-é,\"q\"", "'=SUM(1,2)", ODD[1]]);
    assert_eq!(column("out/samples.csv", 2).iter().filter(|name| *name == "'=SUM(1,2)").count(), 2);
    project.say("report --html units/r.html").exits(2).says("cannot write units/r.html");
}

/// Sets the samples of a unit's latest run, which no real run would repeat exactly.
fn measured_as(project: &Sandbox, unit: &str, joules: &[f64]) {
    let store = rusqlite::Connection::open(project.store()).unwrap();
    let mut numbers = store
        .prepare("SELECT number FROM sample JOIN profile ON id = profile WHERE name = ? AND run = (SELECT max(id) FROM run)")
        .unwrap();
    let numbers: Vec<u32> = numbers.query_map([unit], |row| row.get(0)).unwrap().flatten().collect();
    assert_eq!(numbers.len(), joules.len());
    for (number, joules) in numbers.iter().zip(joules) {
        let update = "UPDATE sample SET joules = ? WHERE number = ? AND run = (SELECT max(id) FROM run)";
        store.execute(update, (joules, number)).unwrap();
    }
}

#[test]
fn only_a_rise_beyond_both_the_limit_and_the_noise_is_exit_4() {
    let units = ["risen", "noisy", "slight"];
    let project = scripts(&units.map(|name| (name, "")));
    project.run("measure --runs 3").passes();
    for unit in units {
        measured_as(&project, unit, &[9.9, 10.0, 10.1]);
    }
    project.write("../base.json", project.run("report").stdout).say("export ../base").exits(0);
    project
        .say("report --against ../base")
        .exits(0)
        .says("Of 3 units compared with the earlier profiles, none");

    project.run("measure --runs 3").passes();
    measured_as(&project, "risen", &[12.9, 13.0, 13.1]);
    measured_as(&project, "noisy", &[8.0, 14.0, 20.0]);
    measured_as(&project, "slight", &[11.4, 11.5, 11.6]);
    for base in ["../base", "../base.json"] {
        let run =
            project.run(&format!("report --against {base} --max-increase 20% --markdown ../r.md")).exits(4);
        let ids = |list: &str| {
            run.json["against"][list]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["id"].clone())
                .collect::<Vec<_>>()
        };
        assert_eq!([ids("increases"), ids("doubtful")], [["risen"], ["noisy"]]);
        assert!(project.read("../r.md").contains("+30% | `risen`"));
        project.say(&format!("report --against {base} --max-increase 35%")).exits(0);
    }
    project.edit("../base.json", "\"model\"", "\"powercap\"");
    project.say("report --against ../base.json").exits(2).says("meters never mix");
}
