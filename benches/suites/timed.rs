//! Runs a command and takes its CPU time, that of all its descendants included.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde::Serialize;

#[derive(Serialize)]
pub struct Timed {
    pub cpu: f64,
    pub wall: f64,
    pub exit: Option<i32>,
    /// The peak memory of the process itself, on Linux.
    pub megabytes: Option<f64>,
    #[serde(skip)]
    pub stdout: String,
    #[serde(skip)]
    pub stderr: String,
}

pub fn timed(command: &mut Command, work: &Path) -> Result<Timed> {
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| work.join(name));
    command.stdin(Stdio::null()).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
    let (cpu_before, start) = (children_cpu()?, Instant::now());
    let mut child = command.spawn()?;
    let id = child.id();
    let watcher = thread::spawn(move || {
        let readings = std::iter::repeat_with(|| {
            thread::sleep(Duration::from_millis(50));
            peak_megabytes(id)
        });
        readings.map_while(|reading| reading).last()
    });
    let exit = child.wait()?.code();
    let (wall, cpu) = (start.elapsed().as_secs_f64(), children_cpu()? - cpu_before);
    let text = |path| fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(Timed {
        cpu,
        wall,
        exit,
        megabytes: watcher.join().ok().flatten(),
        stdout: text(stdout)?,
        stderr: text(stderr)?,
    })
}

fn children_cpu() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

fn peak_megabytes(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes: f64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024.0 / 1e6)
}
