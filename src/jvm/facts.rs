//! Asks a JVM which JDK, locale, time zone and properties it has, by starting `JvmFacts.java` in it.
//!
//! None of these can be worked out from outside: `java` may be a stub or a link that picks a JDK, and macOS takes
//! the locale from its own settings. A cached answer is reused only while the environment is unchanged, and so is
//! every file that the JVM used when it was traced.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde::{Deserialize, Serialize};

use super::Jars;
use crate::domain::input::InputKind;
use crate::domain::unit::Fingerprint;
use crate::inputs::environment;
use crate::inputs::snapshot::{self, Snapshot};
use crate::inputs::trace::{Attribution, Log, Tracing, Use};
use crate::platform::cache_file;

/// How to start the JVM that is to report its facts.
#[derive(Clone, Serialize, Deserialize)]
pub struct JvmQuery {
    pub java: PathBuf,
    pub folder: PathBuf,
    pub options: Vec<String>,
    pub variables: Vec<(String, String)>,
}

/// The JVM's answer: pairs of a kind, such as "locale", and a value. A kind may repeat.
#[derive(Clone, Serialize, Deserialize)]
pub struct JvmFacts(Vec<(String, String)>);

#[derive(Serialize, Deserialize)]
struct Cached {
    environment: Fingerprint,
    files: Snapshot,
    facts: JvmFacts,
}

impl JvmFacts {
    pub fn all<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(other, _)| other == kind).map(|(_, text)| text.as_str())
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        self.all("property").find_map(|line| line.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of_all(self.0.iter().flat_map(|(kind, text)| [kind, text]))
    }
}

impl JvmQuery {
    /// Returns the cached facts if they are still valid, and otherwise starts the JVM to ask it. `None` if the JVM
    /// does not answer.
    pub fn ask(&self, jars: &Jars, tracing: &Tracing, checkout: &Path) -> Option<JvmFacts> {
        if tracing.obstacle().is_some() {
            return self.start(jars, None);
        }
        let name = Fingerprint::of_all([serde_json::to_string(self).ok()?, Jars::version().to_string()]);
        let file = checkout.join(format!("jvm-{name}.json"));
        let is_current = |cached: &Cached| {
            cached.environment == environment::inherited() && cached.files.is_unchanged_with(&[])
        };
        if let Some(cached) = cache_file::read(&file).filter(is_current) {
            return Some(cached.facts);
        }
        let log = tracing.log("jvm");
        let facts = self.start(jars, Some(&log));
        let trace = log.read();
        if trace.disturbance(facts.is_none()).is_some() {
            return self.start(jars, None);
        }
        if let Some(cached) = self.cache_entry(facts.clone()?, &Attribution::new(&trace, &self.folder)) {
            cache_file::write(&file, &cached);
        }
        facts
    }

    /// Pairs the facts with the files that the JVM used. `None` if the facts may also depend on something
    /// that cannot be compared later, such as a server.
    fn cache_entry(&self, facts: JvmFacts, attribution: &Attribution) -> Option<Cached> {
        let mut files = vec![self.java.clone()];
        for (_, used) in attribution.uses() {
            match used {
                Use::Path { kind, path, .. } if !attribution.is_unchanged(*kind, path) => return None,
                Use::Path { kind: InputKind::Listing, path, .. } => {
                    files.push(snapshot::listing_of(path));
                }
                Use::Path { path, .. } => files.push(path.clone()),
                Use::Outside(_) | Use::Stream(_) => return None,
            }
        }
        let files = Snapshot::default().retake(files);
        attribution.is_complete().then(|| Cached { environment: environment::inherited(), files, facts })
    }

    fn start(&self, jars: &Jars, log: Option<&Log>) -> Option<JvmFacts> {
        let mut command = Log::command_if(log, self.java.as_os_str(), &self.folder).ok()?;
        command.args(&self.options).arg("-cp").arg(jars.extension()).arg("greentest.extension.JvmFacts");
        let output =
            command.envs(self.variables.clone()).stdin(Stdio::null()).stderr(Stdio::null()).output().ok()?;
        let text = String::from_utf8_lossy(&output.stdout);
        let lines = text.lines().filter_map(|line| line.strip_prefix("greentest\t")?.split_once('\t'));
        let facts = JvmFacts(lines.map(|(kind, text)| (kind.to_owned(), text.to_owned())).collect());
        let is_complete = facts.all("end").count() == 1;
        is_complete.then_some(facts)
    }
}

/// Whether a JVM option loads an agent, in Java or in native code.
pub fn is_agent(option: &str) -> bool {
    ["-javaagent:", "-agentlib:", "-agentpath:", "-Xrun"].iter().any(|start| option.starts_with(start))
}
