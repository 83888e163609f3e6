//! `schedule` and `--when-green`, against files and loopback stand-ins for the providers.

use jiff::{SignedDuration, Timestamp};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::command::scripts;
use crate::support::Sandbox;
use crate::support::server::Server;

const FROM: &str = "--from 2027-01-01T00:10Z";

fn served_by(server: &Server, provider: &str) -> Sandbox {
    let mut project = scripts(&[("a", "")]);
    project.set("NO_PROXY", "127.0.0.1");
    project.set("GREENTEST_CARBON_URL", &server.url);
    project.set("GREENTEST_CARBON_PROVIDER", provider);
    project.set("GREENTEST_ELECTRICITY_MAPS_TOKEN", "s3cret\n");
    project.set("GREENTEST_WATTTIME_USER", "user");
    project.set("GREENTEST_WATTTIME_PASSWORD", "s3cret");
    project
}

/// Hourly points, the second of which is `lowest`.
fn points(lowest: f64, point: impl Fn(String, f64) -> Value) -> Vec<Value> {
    [400.0, lowest, 300.0]
        .into_iter()
        .zip(0..)
        .map(|(it, hour)| point(format!("2027-01-01T0{hour}:00Z"), it))
        .collect()
}

#[test]
fn neso_is_asked_for_the_nation_a_region_or_a_postcode() {
    let server = Server::new(|head| {
        let data = |lowest| points(lowest, |time, it| json!({"from": time, "intensity": {"forecast": it}}));
        let reply = if head.contains("regional") {
            json!({"data": {"data": data(90.0)}})
        } else {
            json!({"data": data(120.0)})
        };
        Some((200, reply.to_string()))
    });
    let json =
        served_by(&server, "neso").run(&format!("schedule {FROM} --regions 'GB, 13,rg10 9NY'")).exits(0).json;
    assert_eq!([&json["start"], &json["region"]], ["2027-01-01T01:00:00Z", "13"]);
    assert_eq!(
        [&json["wait_seconds"], &json["grams_per_kwh"], &json["now_grams_per_kwh"]],
        [3000.0, 90.0, 400.0]
    );
    let paths: Vec<String> =
        server.requests().iter().map(|head| head.split(' ').nth(1).unwrap().to_owned()).collect();
    let forecast = "/intensity/2027-01-01T00:10Z/fw48h";
    assert_eq!(
        paths,
        [
            forecast,
            &format!("/regional{forecast}/regionid/13"),
            &format!("/regional{forecast}/postcode/RG10")
        ]
    );
}

#[test]
fn electricity_maps_gets_its_token_and_one_failing_zone_does_not_spoil_the_others() {
    let server = Server::new(|head| {
        let forecast = points(50.0, |time, it| json!({"datetime": time, "carbonIntensity": it}));
        let is_allowed = head.contains("auth-token: s3cret")
            && head.contains("/v3/carbon-intensity/forecast?zone=FR&horizonHours=48 ");
        Some(if is_allowed {
            (200, json!({"forecast": forecast}).to_string())
        } else {
            (401, head.to_owned())
        })
    });
    let project = served_by(&server, "electricity-maps");
    project.run("run").passes();
    let run = project
        .run(&format!("schedule {FROM} --regions DE,FR --within 30h"))
        .exits(0)
        .says("for DE: access was refused (401)")
        .says("the forecast for FR ends at 2027-01-01T03:00:00Z");
    assert_eq!(run.json["region"], "FR");
    let [grams, joules] = ["grams", "joules"].map(|name| run.json[name].as_f64().unwrap());
    assert!((grams / (joules / 3.6e6) - 50.0).abs() < 1e-6);
    assert!(!run.stdout.contains("s3cret") && !run.stderr.contains("s3cret"));
}

#[test]
fn watttime_is_logged_in_to_and_its_pounds_become_grams() {
    let server = Server::new(|head| {
        let reply = if head.contains("/login ") && head.contains("Basic dXNlcjpzM2NyZXQ=") {
            json!({"token": "t0ken"})
        } else if head.contains("Bearer t0ken")
            && head.contains("region=CAISO_NORTH&signal_type=co2_moer&horizon_hours=3")
        {
            json!({"data": points(100.0, |time, it| json!({"point_time": time, "value": it}))})
        } else {
            return Some((403, String::new()));
        };
        Some((200, reply.to_string()))
    });
    let run = served_by(&server, "watttime")
        .run(&format!("schedule {FROM} --within 150min --carbon-region CAISO_NORTH"));
    assert!((run.says("marginal").json["grams_per_kwh"].as_f64().unwrap() - 45.359).abs() < 1e-3);
}

#[test]
fn whatever_goes_wrong_with_a_provider_the_tests_run_now() {
    for (answer, warning) in [
        (None, "no reply came in time"),
        (Some((401, "s3cret")), "access was refused"),
        (Some((429, "")), "too many requests"),
        (Some((200, "")), "the reply is empty"),
        (Some((302, "")), "the reply is empty"),
        (Some((200, r#"{"forecast": []}"#)), "the reply holds none"),
        (
            Some((200, r#"{"forecast": [{"datetime": "2020-01-01T00:00Z", "carbonIntensity": 1}]}"#)),
            "does not cover",
        ),
    ] {
        let server = Server::new(move |_| answer.map(|(status, body)| (status, body.to_owned())));
        let project = served_by(&server, "electricity-maps");
        let patience = if answer.is_some() { "1min" } else { "0.3s" };
        let run =
            project.run(&format!("run --when-green 12h --carbon-region DE --carbon-timeout {patience}"));
        run.passes().says(warning).says("Run now").never_says("s3cret");
        assert_eq!(project.ran(), ["a"]);
    }
}

fn clean_in(project: &Sandbox, seconds: i64) -> Timestamp {
    let at = |seconds| {
        Timestamp::from_second(Timestamp::now().as_second()).unwrap() + SignedDuration::from_secs(seconds)
    };
    let clean = at(seconds);
    project.write(
        "ci/grid.csv",
        format!("time,intensity\n{},400\n{clean},100\n{},400\n", at(-600), at(seconds + 600)),
    );
    clean
}

#[test]
fn a_run_waits_for_the_clean_time_unless_it_is_interrupted() {
    let project = scripts(&[("a", "date +%s > ../when")]);
    // The file is relative to the settings, not to where greentest is started.
    project.edit(
        "greentest.toml",
        "[command]",
        "carbon-forecast = 'ci/grid.csv'\nwhen-green = '2h'\n[command]",
    );
    let clean = clean_in(&project, 3);
    let run: crate::support::Run =
        project.greentest("--json").current_dir(project.root().join("ci")).output().unwrap().into();
    run.passes();
    assert!(project.read("../when").trim().parse::<i64>().unwrap() >= clean.as_second());
    project.ran();

    clean_in(&project, 3000);
    project.interrupt("run --events ../ran", 1, Signal::SIGINT).ends(130, "incomplete");
    assert!(!project.ran().contains(&"a".to_owned()));
    project.run("run --when-green none").passes();
}

#[test]
fn a_file_names_its_regions_and_needs_no_project() {
    let nowhere = Sandbox::new();
    nowhere
        .write("f.csv", "time,region,intensity\n2027-01-01T00:00Z,north,80\n2027-01-01T00:00Z,south,300\n");
    let line = format!("schedule {FROM} --carbon-forecast f.csv");
    nowhere
        .say(&format!("{line} --regions south,North"))
        .exits(0)
        .says("Run now in North: 80 g/kWh, 73% less");
    nowhere.say(&format!("{line} --regions west")).exits(2).says("no region `west`");
    nowhere.say("schedule").exits(2).says("--carbon-provider");
}
