//! Recordings from real machines, each with the value that a reader must get from it.
//! `SAMPLES` names their folder.

mod support;

use std::path::PathBuf;

use support::{Sandbox, files_in};

fn samples(kind: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("SAMPLES").expect("SAMPLES must name the folder of recordings")).join(kind)
}

#[test]
fn every_powermetrics_recording_gives_its_value() {
    let expected = [
        ("binsquare-sample.log", Some(4.79095)),
        ("gpu-only-stream.xml", None),
        ("monterey-m2.txt", Some(0.010_028)),
        ("pumas-m1-2.xml", Some(0.054)),
        ("pumas-m1.xml", Some(0.089)),
        ("sonoma-intel.txt", Some(8.5503)),
        ("sonoma-m1max.txt", Some(0.213_547)),
        ("tahoe-m4-summary.txt", Some(4.39242)),
    ];
    let files = files_in(&samples("powermetrics"));
    for (file, joules) in expected {
        assert!(files.iter().any(|found| found == file), "{file} is missing");
        let run = Sandbox::new()
            .run(&format!("doctor --recording '{}'", samples("powermetrics").join(file).display()));
        match joules {
            Some(joules) => {
                assert!((run.exits(0).json["joules"].as_f64().unwrap() / joules - 1.0).abs() < 1e-5, "{file}")
            }
            None => drop(run.exits(2).says("holds no CPU energy")),
        }
    }
}

#[test]
fn a_two_socket_tree_has_two_zones_and_is_refused_for_standing_still() {
    let mut sandbox = Sandbox::new();
    sandbox.set("GREENTEST_POWERCAP", samples("powercap/two-sockets"));
    let run = sandbox.run("doctor --meter powercap").exits(0).says("package-0 + package-10");
    assert_eq!(run.json["meter"]["name"], "model");
}

#[test]
fn every_carbon_sample_gives_its_value() {
    for (file, from, start, grams) in [
        ("neso-national.json", "2017-10-01T11:30Z", "2017-10-02T05:00:00Z", 97.0),
        ("neso-regional.json", "2020-05-19T20:00Z", "2020-05-20T14:00:00Z", 161.0),
    ] {
        let file = samples("carbon").join(file);
        let line = format!("schedule --within 2d --from {from} --carbon-forecast '{}'", file.display());
        let json = Sandbox::new().run(&line).exits(0).json;
        assert_eq!((json["start"].as_str(), json["grams_per_kwh"].as_f64()), (Some(start), Some(grams)));
    }
    let ember: serde_json::Value = serde_json::from_slice(
        &std::fs::read(samples("carbon").join("ember-average-intensities.json")).unwrap(),
    )
    .unwrap();
    let project = Sandbox::new();
    project
        .write("greentest.toml", "[command]\nlist = ['echo', 'a']\nrun = ['true', '{}']")
        .run("run")
        .passes();
    for (key, row) in ember.as_object().unwrap() {
        let report = project.run(&format!("report --carbon-country \"{key}\"")).exits(0);
        assert_eq!(
            report.json["carbon"]["grams_per_kwh"].as_f64(),
            row["emissions_intensity_gco2_per_kwh"].as_f64(),
            "{key}"
        );
    }
}
