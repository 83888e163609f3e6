//! Runs a command and takes its CPU time, that of all its descendants included. Linux only.

use std::fs;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::prctl::set_child_subreaper;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::sys::wait::{Id, WaitPidFlag, wait, waitid, waitpid};
use nix::unistd::Pid;
use serde::Serialize;
use tempfile::NamedTempFile;

#[derive(Serialize)]
pub struct Timed {
    pub cpu: f64,
    /// Without the kernel's. In a VM, the first touch of a page may or may not wait for the host.
    pub user_cpu: f64,
    /// Without its children's.
    pub own_cpu: Option<f64>,
    pub wall: f64,
    pub exit: Option<i32>,
    /// The peak memory of the process itself.
    pub megabytes: Option<f64>,
    #[serde(skip)]
    pub stdout: String,
    #[serde(skip)]
    pub stderr: String,
}

pub fn timed(command: &mut Command) -> Result<Timed> {
    let [stdout, stderr] = [NamedTempFile::new()?, NamedTempFile::new()?];
    command.stdin(Stdio::null()).stdout(stdout.reopen()?).stderr(stderr.reopen()?);
    let (cpu_before, start) = (children_cpu()?, Instant::now());
    let mut child = command.spawn()?;
    let id = child.id();
    let watcher = thread::spawn(move || {
        let readings = std::iter::repeat_with(|| {
            thread::sleep(Duration::from_millis(20));
            megabytes(id, "VmHWM:")
        });
        readings.map_while(|reading| reading).last()
    });
    // Until it is reaped, the kernel still has its own share.
    waitid(Id::Pid(Pid::from_raw(id.cast_signed())), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT)?;
    let own_cpu = cpu(id, 2);
    let exit = child.wait()?.code();
    let (wall, cpu_after) = (start.elapsed().as_secs_f64(), children_cpu()?);
    let [user_cpu, system_cpu] = [0, 1].map(|part| cpu_after[part] - cpu_before[part]);
    let cpu = user_cpu + system_cpu;
    let text = |file| fs::read(file).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let megabytes = watcher.join().ok().flatten();
    Ok(Timed { cpu, user_cpu, own_cpu, wall, exit, megabytes, stdout: text(stdout)?, stderr: text(stderr)? })
}

/// Like [`timed`], and waits for and counts the processes that have left their parent, as a resident does.
pub fn with_orphans(command: &mut Command) -> Result<Timed> {
    // Reap the processes that `with_background` has left, so that their time is not counted here.
    while waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok_and(|status| status.pid().is_some()) {}
    // A resident that an earlier step left is not ours, and is not waited for.
    set_child_subreaper(true)?;
    let before: f64 = children_cpu()?.iter().sum();
    let timed = timed(command)?;
    while wait().is_ok() {}
    set_child_subreaper(false)?;
    Ok(Timed { cpu: children_cpu()?.iter().sum::<f64>() - before, ..timed })
}

/// Like [`timed`], and adds the CPU time of processes that outlive their parent, such as a resident. That is counted
/// until a second after the command has ended.
pub fn with_background(command: &mut Command) -> Result<Timed> {
    // They become this process's children. They are not reaped here, so their times can be read even after they exit.
    set_child_subreaper(true)?;
    let background = || -> f64 {
        let ourselves = std::process::id();
        with_descendants(ourselves)
            .into_iter()
            .filter(|&id| id != ourselves)
            .filter_map(|id| cpu(id, 4))
            .sum()
    };
    let before = background();
    let timed = timed(command)?;
    thread::sleep(Duration::from_secs(1));
    set_child_subreaper(false)?;
    Ok(Timed { cpu: timed.cpu + background() - before, ..timed })
}

pub fn with_descendants(process: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists: Vec<String> =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    let children = lists.iter().flat_map(|list| list.split_whitespace()).filter_map(|id| id.parse().ok());
    children.flat_map(with_descendants).chain([process]).collect()
}

/// The first `fields` of its own user and system time, and its children's.
fn cpu(process: u32, fields: usize) -> Option<f64> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let ticks =
        stat.rsplit_once(") ")?.1.split(' ').skip(11).take(fields).map(|ticks| ticks.parse::<f64>().ok());
    Some(ticks.sum::<Option<f64>>()? / 100.0)
}

/// User and system time.
fn children_cpu() -> Result<[f64; 2]> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok([usage.user_time(), usage.system_time()].map(|time| time.num_microseconds() as f64 / 1e6))
}

pub fn megabytes(process: u32, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes: f64 = status.split_once(field)?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024.0 / 1e6)
}
