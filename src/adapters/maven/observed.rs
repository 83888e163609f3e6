//! Works out from a system-call trace which files each step of a whole build used. `Marks.java` marks in the
//! trace where each step starts and ends.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::class_files::is_java;
use super::plugins::{self, Role};
use super::step_uses::StepUses;
use crate::adapters::maven::build_snapshot::Footprint;
use crate::domain::input::InputKind;
use crate::inputs::snapshot;
use crate::inputs::trace::{Attribution, Event, Trace, Use};
use crate::jvm::protocol::StepInfo;

/// The mark around Maven's own downloads.
const DOWNLOAD: &str = "download";

/// The mark around a narrow compile. Uses inside it are ignored, since a whole build that follows reads its own
/// inputs again.
const NARROW_COMPILE: &str = "replay";

/// Maven's JVM reads these as it starts, to find its libraries, its user and its repositories. They change with
/// the network and with every package that is installed, and make no difference to what is built.
const SYSTEM_FILES: [&str; 4] = ["/etc/hosts", "/etc/ld.so.cache", "/etc/passwd", "/etc/resolv.conf"];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Observed {
    /// What Maven used between the steps, such as its own files and those that activate a profile.
    #[serde(skip)]
    pub set_up: Vec<PathBuf>,
    /// What the steps read or looked for, and the folders that they listed.
    pub files: BTreeSet<PathBuf>,
    pub folders: BTreeSet<PathBuf>,
    /// The Java sources that a step other than the compiler or a check has read, each mapped to the name of one
    /// such step.
    pub source_readers: BTreeMap<PathBuf, String>,
    /// The same for the steps that are known to use nothing inside a method's body.
    pub outline_readers: BTreeMap<PathBuf, String>,
    /// Something that the build did which makes its inputs unknown, as in "flyway:migrate connects to ...".
    pub why_inputs_unknown: Option<String>,
    /// `None` if the build was not traced.
    pub steps: Option<StepUses>,
}

/// The names of the marks that are open at some point of a trace.
#[derive(Default)]
pub struct OpenMarks<'a>(Vec<&'a str>);

impl<'a> OpenMarks<'a> {
    pub fn pass(&mut self, mark: &'a str) {
        match mark.split_once('/') {
            Some(("open", name)) => self.0.push(name),
            Some((_, name)) => drop(self.0.iter().position(|it| *it == name).map(|at| self.0.remove(at))),
            None => {}
        }
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains(&name)
    }
}

/// A step that is running.
#[derive(Clone)]
struct Step {
    name: String,
    role: Role,
}

impl Observed {
    /// `known` is what Maven has said of the build, and `elsewhere` the folders whose use is ignored here,
    /// since other checks cover them.
    pub fn new(
        trace: &Trace,
        steps: &[StepInfo],
        root: &Path,
        known: &Footprint,
        elsewhere: &[PathBuf],
    ) -> Self {
        let mut observed = Self::default();
        observed.check_is_complete(trace);
        let steps: HashMap<&str, Step> =
            steps.iter().map(|step| (step.mark.as_str(), Step::new(step))).collect();
        let is_elsewhere =
            |path: &Path| known.build_folders.iter().chain(elsewhere).any(|it| path.starts_with(it));
        let (mut open, mut marks) = (OpenMarks::default(), marks(trace).peekable());
        let mut existing = HashMap::new();
        let attribution = Attribution::new(trace, root);
        let uses: Vec<(usize, Use)> =
            attribution.uses().map(|(number, used)| (number, resolved(used))).collect();
        for &(number, ref used) in &uses {
            while let Some((_, mark)) = marks.next_if(|&(at, _)| at < number) {
                open.pass(mark);
            }
            if open.contains(NARROW_COMPILE) {
                continue;
            }
            let unknown = Step { name: "a step".to_owned(), role: Role::Unknown };
            let running = open
                .0
                .iter()
                .filter(|name| **name != DOWNLOAD)
                .map(|name| steps.get(name).unwrap_or(&unknown));
            let running: Vec<&Step> = running.collect();
            // The agent records what the tests use.
            if !running.is_empty() && running.iter().all(|step| step.role == Role::Tests) {
                continue;
            }
            let who = running.first().map_or("Maven", |step| &step.name);
            match used {
                Use::Path { path, .. } | Use::Stream(path) if is_elsewhere(path) => {}
                Use::Outside(_) if open.contains(DOWNLOAD) => {}
                Use::Outside(what) => observed.why_inputs_unknown = Some(format!("{who} {what}")),
                Use::Stream(path) => {
                    observed.why_inputs_unknown = Some(format!("{who} reads from {}", path.display()));
                }
                Use::Path { path, .. }
                    if running.is_empty() && SYSTEM_FILES.iter().any(|it| path == Path::new(it)) => {}
                Use::Path { kind: InputKind::Presence | InputKind::Link, path, .. } if !path.is_symlink() => {
                    observed.add(
                        InputKind::Presence,
                        first_missing(path, &mut existing),
                        false,
                        &running,
                        known,
                    );
                }
                Use::Path { kind, path, is_opened } => observed.add(*kind, path, *is_opened, &running, known),
            }
        }
        observed.set_up.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        observed.set_up.dedup_by(|a, b| a.as_os_str() == b.as_os_str());
        observed
    }

    pub fn check_is_complete(&mut self, trace: &Trace) {
        if !trace.events.contains(&Event::Mark("end".to_owned())) {
            self.why_inputs_unknown = Some("the build's trace is incomplete".to_owned());
        }
    }

    fn add(&mut self, kind: InputKind, path: &Path, is_opened: bool, running: &[&Step], known: &Footprint) {
        let other_steps =
            running.iter().filter(|step| !matches!(step.role, Role::Compiler | Role::Check | Role::Tests));
        let inside_tree = known.trees.iter().find_map(|tree| path.strip_prefix(tree).ok());
        let is_clutter = inside_tree.is_some_and(|inside| inside.iter().any(snapshot::is_clutter));
        match (kind, other_steps.clone().next()) {
            (InputKind::Listing, _) if running.is_empty() => self.set_up.push(snapshot::listing_of(path)),
            _ if running.is_empty() => self.set_up.push(path.to_owned()),
            // The compiler and the checks list source folders, and so see editors' files without opening them.
            // Neither those files nor the listings are inputs.
            (InputKind::Listing, None) if inside_tree.is_some() => {}
            (_, None) if is_clutter && !is_opened => {}
            (InputKind::Listing, _) => drop(self.folders.insert(path.to_owned())),
            // The snapshot of the trees has it already.
            _ if inside_tree.is_some() && !is_clutter => {}
            _ => drop(self.files.insert(path.to_owned())),
        }
        for step in other_steps.filter(|_| is_opened && is_java(path)) {
            let reads_outline = step.role == Role::Indifferent && plugins::reads_only_outlines(&step.name);
            let readers = if reads_outline { &mut self.outline_readers } else { &mut self.source_readers };
            readers.insert(path.to_owned(), step.name.clone());
        }
    }

    /// Adds the inputs of an earlier build, since a step that finds its output up to date does not read all
    /// of its inputs.
    pub fn keep(&mut self, earlier: &Self) {
        self.files.extend(earlier.files.iter().cloned());
        self.folders.extend(earlier.folders.iter().cloned());
        self.source_readers.extend(earlier.source_readers.clone());
        self.outline_readers.extend(earlier.outline_readers.clone());
        self.steps.clone_from(&earlier.steps);
    }
}

impl Step {
    fn new(step: &StepInfo) -> Self {
        let (plugin, goal) = (&step.plugin, &step.goal);
        let role = if step.runs_tests { Role::Tests } else { Role::of(&step.group, plugin, goal) };
        Self { name: plugins::short_name(plugin, goal), role }
    }
}

/// The same use with no `..` in its path, so that `module/../contracts` is not taken to lie in `module`.
fn resolved(used: &Use) -> Use {
    match used {
        Use::Path { kind, path, is_opened } => {
            Use::Path { kind: *kind, path: snapshot::without_parent_steps(path), is_opened: *is_opened }
        }
        other => other.clone(),
    }
}

/// Class loaders look for thousands of files in folders that do not exist. None can appear unless its folder
/// does, so the folder stands for them all. `existing` remembers which folders there are.
fn first_missing<'a>(path: &'a Path, existing: &mut HashMap<&'a Path, bool>) -> &'a Path {
    let is_missing =
        |folder: &&'a Path| !*existing.entry(folder).or_insert_with(|| folder.symlink_metadata().is_ok());
    path.ancestors().skip(1).take_while(is_missing).last().unwrap_or(path)
}

/// The marks in a trace, each with the index of its event.
fn marks(trace: &Trace) -> impl Iterator<Item = (usize, &str)> {
    trace.events.iter().enumerate().filter_map(|(number, event)| match event {
        Event::Mark(mark) => Some((number, mark.as_str())),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inputs::trace::Found;

    fn observe(events: &[&str]) -> Observed {
        let event = |text: &&str| match text.split_once(' ') {
            Some(("connect", server)) => Event::Connect(server.to_owned()),
            Some((_, path)) => Event::Look {
                path: path.into(),
                found: Found::File((0, 0, std::time::UNIX_EPOCH)),
                is_opened: true,
            },
            None => Event::Mark((*text).to_owned()),
        };
        let steps = [
            StepInfo {
                mark: "1".into(),
                group: "com.acme".into(),
                plugin: "schema-maven-plugin".into(),
                goal: "generate".into(),
                ..StepInfo::default()
            },
            StepInfo { mark: "2".into(), runs_tests: true, ..StepInfo::default() },
        ];
        let known = Footprint {
            trees: vec!["/app".into()],
            build_folders: vec!["/app/target".into()],
            ..Footprint::default()
        };
        Observed::new(
            &Trace { events: events.iter().map(event).collect() },
            &steps,
            "/app".as_ref(),
            &known,
            &[],
        )
    }

    #[test]
    fn each_file_goes_to_the_step_that_was_running() {
        let observed = observe(&[
            "read /strict",
            "open/1",
            "read /app/../contracts/page.json",
            "read /app/node_modules/tool.js",
            "read /app/src/Cart.java",
            "read /app/target/old",
            "close/1",
            "open/2",
            "read /fixtures/rows",
            "connect 127.0.0.1:5432",
            "close/2",
            "end",
        ]);
        assert_eq!(observed.set_up, [Path::new("/strict")]);
        assert_eq!(
            Vec::from_iter(observed.files),
            ["/app/node_modules/tool.js", "/contracts/page.json"].map(Path::new)
        );
        assert_eq!(observed.source_readers[Path::new("/app/src/Cart.java")], "schema:generate");
        assert_eq!(observed.why_inputs_unknown, None);
    }

    #[test]
    fn a_server_other_than_a_repository_or_a_broken_trace_makes_the_inputs_unknown() {
        let download = ["open/1", "open/download", "connect 127.0.0.1:443", "close/download"];
        assert_eq!(observe(&[&download[..], &["end"]].concat()).why_inputs_unknown, None);
        let database = observe(&[&download[..], &["connect 127.0.0.1:5432", "end"]].concat());
        assert_eq!(
            database.why_inputs_unknown.as_deref(),
            Some("schema:generate connects to 127.0.0.1:5432")
        );
        assert!(observe(&download).why_inputs_unknown.is_some());
    }
}
