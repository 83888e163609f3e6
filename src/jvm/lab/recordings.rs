//! What the test JVMs leave behind when they are sampled.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{Lab, quick};
use crate::platform::process;

pub const PERIOD: Duration = Duration::from_millis(5);

pub struct Stack<'a> {
    /// Since the Unix epoch.
    pub time: Duration,
    /// From the top, as `com/acme/Cart.total(I)J`; without the JDK's.
    pub frames: Vec<&'a str>,
}

/// For Surefire's `argLine`. Without the second, an inlined method's samples go to its neighbours.
pub fn sampling_options(jar: &Path, folder: &Path) -> String {
    let agent = format!("\"-javaagent:{}={},{}\"", jar.display(), PERIOD.as_millis(), folder.display());
    format!(
        "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints -XX:FlightRecorderOptions=stackdepth=256 {agent}"
    )
}

impl Lab {
    pub fn each_stack(&self, java: &Path, mut take: impl FnMut(Stack<'_>)) -> Result<()> {
        let mut command = self.command(java, &quick(), "Stacks");
        let mut child =
            process::spawn(command.args(self.recordings()).stdin(Stdio::null()).stdout(Stdio::piped()))?;
        for line in BufReader::new(child.stdout.take().context("no pipe")?).lines() {
            let line = line?;
            let mut fields = line.split('\t');
            if let Some(Ok(time)) = fields.next().map(str::parse) {
                take(Stack { time: Duration::from_millis(time), frames: fields.collect() });
            }
        }
        ensure!(child.wait()?.success(), "Flight Recorder's files cannot be read");
        Ok(())
    }

    /// The jars of JUnit's that these test JVMs had loaded.
    pub fn junit_jars(&self, processes: &BTreeSet<u32>) -> Vec<PathBuf> {
        let lists =
            processes.iter().flat_map(|id| fs::read_to_string(self.folder.join(format!("{id}.jars"))));
        let jars: BTreeSet<PathBuf> =
            lists.flat_map(|list| list.lines().map(PathBuf::from).collect::<Vec<_>>()).collect();
        jars.into_iter().collect()
    }

    /// A JVM that was halted leaves an empty one.
    fn recordings(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let whole =
            entries.filter(|entry| entry.metadata().is_ok_and(|it| it.len() > 0)).map(|entry| entry.path());
        whole.filter(|path| path.extension().is_some_and(|it| it == "jfr")).collect()
    }
}
