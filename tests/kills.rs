//! `kill -9` at random moments. `MOMENTS` says how many kills must land, and `SEED` gives others.

mod support;

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::time::Instant;
use std::{env, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgid};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use support::java::{CART, MavenProject, POM};
use support::{Sandbox, wait_until};

const CLASSES: [&str; 3] = ["ATest", "BTest", "CTest"];
const MAVEN: &str = "classworlds.launcher.Launcher";
const TEST_JVM: &str = "surefirebooter";

/// The living processes that name this sandbox, each with its command line.
fn processes(project: &Sandbox) -> Vec<(Pid, String)> {
    let folder = project.beside("").display().to_string();
    let listing =
        std::process::Command::new("ps").args(["-Aww", "-o", "pid=,args="]).output().unwrap().stdout;
    let listing = String::from_utf8_lossy(&listing);
    let lines =
        listing.lines().filter(|line| line.contains(&folder)).filter_map(|line| line.trim().split_once(' '));
    lines.map(|(id, words)| (Pid::from_raw(id.parse().unwrap()), words.to_owned())).collect()
}

fn find(project: &Sandbox, sign: &str) -> Option<Pid> {
    let is_it = |(_, words): &(Pid, String)| words.contains(sign) && !words.starts_with("/bin/sh");
    processes(project).into_iter().find(is_it).map(|(id, _)| id)
}

/// The units of which the latest run has left a sample.
fn sampled(store: &rusqlite::Connection) -> Vec<String> {
    let query = "SELECT name FROM sample JOIN profile ON profile = id WHERE run = (SELECT max(id) FROM run)";
    store.prepare(query).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[test]
fn nothing_finished_is_lost_nothing_is_wrongly_skipped_and_no_process_stays() {
    let number = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let mut random = ChaCha8Rng::seed_from_u64(number("SEED", 1));
    let mut project = MavenProject::new(POM);
    project.selecting();
    project.set("GREENTEST_RERUN_POLICY", "none");
    let cart = |total: String| {
        project.write(CART, format!("package t; class Cart {{ int total() {{ return {total}; }} }}"))
    };
    for class in CLASSES {
        let body =
            format!(r#"Thread.sleep(100); int total = new Cart().total(); Probe.ran("{class} " + total);"#);
        project.test(class, &(body + "Probe.check(total > 0);"));
    }
    cart("1".to_owned());
    project.run("run").passes();
    let store = rusqlite::Connection::open(project.store()).unwrap();
    // How long a run takes, with a new Maven and with a resident.
    let lengths = [("2", "run --no-resident"), ("3", "run")].map(|(total, line)| {
        let start = Instant::now();
        cart(total.to_owned()).run(line).passes();
        start.elapsed()
    });

    let (wanted, mut landed) = (number("MOMENTS", 9), 0);
    // A run may end before its moment comes. That victim then gets another.
    for moment in 0..4 * wanted {
        if landed == wanted {
            break;
        }
        let (is_broken, is_cold) = (random.random_bool(0.5), random.random_bool(0.4));
        let total = format!("{}{}", if is_broken { "-" } else { "" }, moment + 10);
        if is_cold {
            project.say("stop");
        }
        let log = File::create(project.beside("log")).unwrap();
        let mut command = cart(total.clone()).greentest("run");
        let mut child =
            command.process_group(0).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let victim = [None, Some(MAVEN), Some(TEST_JVM)][usize::try_from(landed % 3).unwrap()];
        if victim == Some(TEST_JVM) {
            wait_until(|| find(&project, TEST_JVM).is_some() || child.try_wait().unwrap().is_some());
        }
        let length = lengths[usize::from(!is_cold || victim == Some(TEST_JVM))];
        thread::sleep(length.mul_f64(random.random_range(0.0..0.9)));
        let is_running = child.try_wait().unwrap().is_none();
        let id = victim.map_or(Some(Pid::from_raw(child.id().cast_signed())), |sign| find(&project, sign));
        let is_hit = is_running && id.is_some_and(|id| kill(id, Signal::SIGKILL).is_ok());
        landed += u64::from(is_hit);
        wait_until(|| child.try_wait().unwrap().is_some());

        let said = project.read("../log");
        eprintln!("=== moment {moment}: {victim:?}, hit: {is_hit}, cold: {is_cold}, total: {total}\n{said}");
        assert!(!(is_broken && child.wait().unwrap().success()));
        let finished = said.lines().filter(|line| line.starts_with("  passed") && line.contains("Wh"));
        assert!(finished.into_iter().all(|line| sampled(&store).iter().any(|unit| line.ends_with(unit))));
        // Only the resident may stay, with its tracer, which leads its process group.
        wait_until(|| {
            processes(&project).iter().all(|(id, _)| getpgid(Some(*id)).ok() == project.resident())
        });

        let (code, verdict) = if is_broken { (1, "failed") } else { (0, "passed") };
        assert_eq!(project.run("run").ends(code, verdict).json["fallback"], false);
        let ran = project.ran();
        assert!(CLASSES.iter().all(|class| ran.contains(&format!("{class} {total}"))), "{ran:?}");
    }
    assert_eq!(landed, wanted, "too few kills found their process running");
}
