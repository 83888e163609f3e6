//! Whole runs under simulated counters.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::command::scripts;
use crate::support::{Run, Sandbox};

/// A simulated RAPL package, which says that its counter wraps every 60 J.
struct Package {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Package {
    /// Draws a steady 20 W.
    fn under(project: &mut Sandbox) -> Self {
        Self::counting(project, |time| (55_000_000 + time.as_micros() * 20) % 60_000_000)
    }

    /// `microjoules` gives the counter's value at each time.
    fn counting(project: &mut Sandbox, microjoules: fn(Duration) -> u128) -> Self {
        project
            .write("../powercap/intel-rapl:0/name", "package-0\n")
            .write("../powercap/intel-rapl:0/max_energy_range_uj", "60000000\n");
        project.write("../powercap/intel-rapl:0/energy_uj", format!("{}\n", microjoules(Duration::ZERO)));
        project.set("GREENTEST_POWERCAP", project.beside("powercap"));
        project.set("GREENTEST_METER", "auto");
        let (stop, start) = (Arc::new(AtomicBool::new(false)), Instant::now());
        let (stopped, counter) = (Arc::clone(&stop), project.beside("powercap/intel-rapl:0/energy_uj"));
        let thread = thread::spawn(move || {
            while !stopped.load(Ordering::Relaxed) {
                let next = counter.with_extension("next");
                std::fs::write(&next, format!("{}\n", microjoules(start.elapsed()))).unwrap();
                std::fs::rename(next, &counter).unwrap();
                thread::sleep(Duration::from_millis(1));
            }
        });
        Self { stop, thread: Some(thread) }
    }
}

impl Drop for Package {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        self.thread.take().map(JoinHandle::join);
    }
}

fn watts(run: &Run, unit: &str) -> f64 {
    run.unit(unit)["meter_joules"].as_f64().unwrap() / run.unit(unit)["seconds"].as_f64().unwrap()
}

#[test]
fn a_counter_is_read_across_its_wrap_and_its_profile_serves_the_model_but_no_other_meter() {
    let mut project = scripts(&[("unit", "sleep 3.2")]);
    let _package = Package::under(&mut project);
    let run = project.run("run").passes().says("measured by powercap").never_says("modelled");
    assert_eq!(run.json["meter"], serde_json::json!({"name": "powercap", "measured": true}));
    assert!((watts(&run, "unit") - 20.0).abs() < 2.0);
    assert!(run.joules("unit") <= run.unit("unit")["meter_joules"].as_f64().unwrap());
    assert_eq!(project.run("doctor").exits(0).json["meter"]["name"], "powercap");

    project.run("run --meter model").passes();
    assert_eq!(project.run("plan").passes().unit("unit")["samples"], 1);
    assert_eq!(project.run("plan --meter model").passes().says("modelled").unit("unit")["samples"], 2);
}

#[test]
fn a_counter_that_vanishes_gives_no_figure_and_the_tests_go_on() {
    let mut project = scripts(&[("thief", "rm ../link; sleep 0.3"), ("after", "sleep 0.1")]);
    let package = Package::under(&mut project);
    // The counter goes on in a folder that the link no longer leads to.
    std::os::unix::fs::symlink(project.beside("powercap"), project.beside("link")).unwrap();
    project.set("GREENTEST_POWERCAP", project.beside("link"));
    let run = project.run("run").passes().says("went unmeasured");
    drop(package);
    assert!(run.unit("after")["joules"].is_null() && run.json["joules"]["total"].is_null());
    assert_eq!(run.unit("after")["samples"], 0);
}

#[test]
fn powermetrics_is_read_from_a_stand_in_and_sudo_is_never_left_to_ask() {
    let mut project = scripts(&[("long", "sleep 1"), ("short", "")]);
    let sample = "<plist version=\"1.0\"><dict><key>elapsed_ns</key><integer>100000000</integer>\
        <key>processor</key><dict><key>cpu_energy</key><integer>500</integer></dict></dict></plist>";
    project.script(
        "../bin/powermetrics",
        &format!("while sleep 0.1; do printf '%s\\n\\0' '{sample}' || exit; done"),
    );
    project.script("../bin/sudo", "[ \"$1\" = -n ] || exit 1; shift; [ \"$1\" != -k ] || shift; exec \"$@\"");
    project.use_stand_ins();
    let run = project.run("run --meter powermetrics").passes();
    assert_eq!(run.json["meter"], serde_json::json!({"name": "powermetrics", "measured": true}));
    assert!(
        run.unit("long")["meter_joules"].as_f64().unwrap()
            > run.unit("short")["meter_joules"].as_f64().unwrap()
    );
    assert_eq!((&run.unit("short")["apportioned"], &run.unit("short")["samples"]), (&true.into(), &1.into()));
}

#[test]
fn a_meter_that_is_asked_for_and_missing_gives_way_to_the_labelled_model() {
    let mut project = scripts(&[("unit", "")]);
    project.set("GREENTEST_POWERCAP", project.beside("nothing here"));
    let run = project
        .run("run --meter powercap")
        .passes()
        .says("the powercap meter cannot be used")
        .says("modelled");
    assert_eq!(run.json["meter"], serde_json::json!({"name": "model", "measured": false}));
    let doctor = project.run("doctor --meter auto").exits(0).says("nothing here");
    assert_eq!(doctor.json["meters"][0]["works"], false);
}

#[test]
fn a_recording_gives_its_joules_or_exit_2() {
    let project = Sandbox::new();
    project.write("with", "*** Sampled system activity (Mon) (2000.00ms elapsed) ***\r\nCPU Power: 1500 mW\r\nGPU Power: 9 mW\r\n");
    project.write("without", "*** Sampled system activity (Mon) (2000.00ms elapsed) ***\nGPU Power: 9 mW\n");
    assert_eq!(project.run("doctor --recording with").exits(0).json["joules"], 3.0);
    project.run("doctor --recording without").exits(2).says("no CPU energy");
    project.run("doctor --recording missing").exits(2).says("cannot read missing");
}

#[test]
fn the_self_test_catches_counters_that_are_stuck_doubled_coarse_or_wrap_early() {
    let finds = |words: &str, microjoules: fn(Duration) -> u128| {
        let mut project = Sandbox::new();
        let _package = Package::counting(&mut project, microjoules);
        for (file, text) in [
            ("max_energy_range_uj", "262143328850"),
            ("enabled", "1"),
            ("constraint_0_power_limit_uw", "25000000"),
        ] {
            project.write(&format!("../powercap/intel-rapl:0/{file}"), text);
        }
        let run = project.run("doctor --self-test --meter powercap").exits(1).says(words);
        let replay =
            project.run(&format!("doctor --recording '{}'", run.json["recording"].as_str().unwrap()));
        assert_eq!(replay.exits(1).says(words).json["result"]["trusted"], false);
    };
    // It starts fine, because a counter that stands still for the first 300 ms is not opened at all.
    let coarse = |time: Duration| {
        if time.as_secs() < 6 { time.as_micros() * 20 } else { time.as_millis() / 500 * 10_000_000 }
    };
    thread::scope(|scope| {
        scope.spawn(|| finds("readings were lost", |time| time.as_micros().min(8_000_000) * 20));
        scope.spawn(|| finds("limited to 25 W", |time| time.as_micros() * 40));
        scope.spawn(|| finds("it is coarse", coarse));
        scope.spawn(|| finds("wraps before the range", |time| time.as_micros() * 20 % 60_000_000));
    });
}

#[test]
fn the_self_test_says_so_if_there_is_no_meter() {
    let mut project = Sandbox::new();
    project.set("GREENTEST_POWERCAP", project.beside("nothing"));
    project.run("doctor --self-test").says("Not tested, powercap");
}
