//! Works out from a trace what a process depended on: what it read or looked for, except what it created
//! itself.
//!
//! The tests of one process share their memory, so whatever one of them read counts for all of them.

use std::collections::{HashMap, HashSet};
use std::env;
use std::path::{Path, PathBuf};

use super::event::{Event, Found};
use super::harmless;
use super::log::Trace;
use crate::domain::input::{Input, InputKind};
use crate::domain::unit::Fingerprint;
use crate::inputs::snapshot::without_parent_steps;
use crate::inputs::{self, Digests, InputState, Locations};

/// Something that a traced process used.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Use {
    Path {
        kind: InputKind,
        path: PathBuf,
        is_opened: bool,
    },
    /// Something whose state cannot be compared, such as a server. The text says what the process does, such as
    /// "connects to 127.0.0.1:5432".
    Outside(String),
    /// A device, named pipe or socket file was opened. What was read from it cannot be compared.
    Stream(PathBuf),
}

pub struct Attribution {
    locations: Locations,
    /// The system's temporary folders, both as they are named and with symbolic links resolved.
    temporary: Vec<PathBuf>,
    /// Each use, with the index of its event in the trace.
    uses: Vec<(usize, Use)>,
    /// What was at each path when the process first came to it.
    found: HashMap<PathBuf, Found>,
    listings: HashMap<PathBuf, Fingerprint>,
    /// The content of the files that the process read and later wrote.
    contents: HashMap<PathBuf, Fingerprint>,
    /// The paths that the process has created, emptied or deleted.
    replaced: HashSet<PathBuf>,
    /// The folders that the `replaced` paths are in.
    written_folders: HashSet<PathBuf>,
    is_complete: bool,
}

impl Attribution {
    /// `root` is the project's folder.
    pub fn new(trace: &Trace, root: &Path) -> Self {
        let temporary = [env::temp_dir(), "/tmp".into()];
        let resolved: Vec<PathBuf> = temporary.iter().flat_map(|folder| folder.canonicalize()).collect();
        let mut attribution = Self {
            locations: Locations::new(root),
            temporary: [temporary.to_vec(), resolved].concat(),
            uses: Vec::new(),
            found: HashMap::new(),
            listings: HashMap::new(),
            contents: HashMap::new(),
            replaced: HashSet::new(),
            written_folders: HashSet::new(),
            is_complete: trace.is_complete(),
        };
        for (number, event) in trace.events.iter().enumerate() {
            let uses = attribution.add_event(event);
            attribution.uses.extend(uses.into_iter().map(|used| (number, used)));
        }
        attribution
    }

    fn add_event(&mut self, event: &Event) -> Vec<Use> {
        match event {
            Event::Look { path, found, is_opened } if self.is_input(path) => {
                self.found.entry(path.clone()).or_insert(*found);
                return uses_of(path, *found, *is_opened);
            }
            Event::List { path, names } if self.is_input(path) => {
                self.listings.entry(path.clone()).or_insert(*names);
                return vec![Use::Path { kind: InputKind::Listing, path: path.clone(), is_opened: false }];
            }
            Event::Modify { path, found, before } if self.is_input(path) => {
                self.found.entry(path.clone()).or_insert(*found);
                self.keep_content(path, *before);
            }
            Event::Replace { path, before } if self.is_input(path) => {
                self.keep_content(path, *before);
                let path = without_parent_steps(path);
                let folder = path.parent().unwrap_or(&path).to_owned();
                self.written_folders.insert(folder.clone());
                self.replaced.insert(path);
                // The process depends on the folder, since creating a file fails if its folder is missing.
                return vec![Use::Path { kind: InputKind::Presence, path: folder, is_opened: false }];
            }
            // The files in the folder would look like the process's own under their new names, so their use cannot
            // be followed.
            Event::MoveFolder(path) if self.is_input(path) && !self.is_temporary(path) => {
                return vec![Use::Outside(format!("moves the folder {}", path.display()))];
            }
            Event::Connect(server) => return vec![Use::Outside(format!("connects to {server}"))],
            Event::Hide(how) => return vec![Use::Outside(how.clone())],
            _ => {}
        }
        Vec::new()
    }

    fn keep_content(&mut self, path: &Path, before: Option<Fingerprint>) {
        if let Some(before) = before {
            self.contents.entry(path.to_owned()).or_insert(before);
        }
    }

    /// Whether what is at a path has come from somewhere other than the process itself.
    fn is_input(&self, path: &Path) -> bool {
        let path = without_parent_steps(path);
        !harmless::path(&path) && !path.ancestors().any(|above| self.replaced.contains(above))
    }

    /// Whether a path is in the system's temporary folder. A project may itself lie there, as `/tmp/work/shop`, and
    /// then nothing in `/tmp/work` counts as temporary.
    fn is_temporary(&self, path: &Path) -> bool {
        self.temporary.iter().any(|folder| {
            let top = |path: &Path| Some(path.strip_prefix(folder).ok()?.iter().next().map(PathBuf::from));
            top(path).is_some() && top(path) != top(self.locations.root())
        })
    }

    /// Whether the process only looked at a path in order to write there.
    fn is_output(&self, kind: InputKind, path: &Path, is_opened: bool) -> bool {
        let is_replaced = self.replaced.contains(path);
        match kind {
            // What other programs have left in the temporary folder is a matter of chance, and no input.
            InputKind::Listing => {
                self.is_temporary(path)
                    && (self.written_folders.contains(path) || self.temporary.iter().any(|it| it == path))
            }
            InputKind::File if is_opened => false,
            // A program that cleans up the temporary folder asks about each entry that it has listed there.
            _ if self.is_temporary(path) => {
                is_replaced
                    || self
                        .temporary
                        .iter()
                        .any(|it| path.parent() == Some(it) && self.listings.contains_key(it))
            }
            // Outside the temporary folder, only a created folder counts as output, and a created file stays an
            // input. A test that writes its expected result to a file when that is missing will read the file
            // next time.
            _ => is_replaced && path.is_dir(),
        }
    }

    /// Whether the trace goes on to the end of the process.
    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// The uses that count, each with the index of the event that it comes from.
    pub fn uses(&self) -> impl Iterator<Item = (usize, &Use)> {
        self.uses.iter().map(|(number, used)| (*number, used)).filter(|(_, used)| match used {
            // The project's folder and those above it always exist, wherever the project is. So do the user's home
            // and the like. A link among those counts through the files that are reached by it.
            Use::Path { kind: InputKind::Presence | InputKind::Link, path, .. }
                if self.locations.is_above_a_folder(path) =>
            {
                false
            }
            Use::Path { kind, path, is_opened } => !self.is_output(*kind, path, *is_opened),
            Use::Outside(_) | Use::Stream(_) => true,
        })
    }

    /// Whether a path is still as the process found it.
    pub fn is_unchanged(&self, kind: InputKind, path: &Path) -> bool {
        if kind == InputKind::Listing {
            return self.listings.get(path) == Some(&inputs::listing(path));
        }
        self.found.get(path).is_none_or(|&found| found == Found::at(path))
            || self.contents.get(path).is_some_and(|&before| before == Digests::default().content(path))
    }

    /// The inputs of every test in the process, which has just ended. If the build has made a file, `built` returns
    /// the inputs that stand for that file.
    pub fn inputs(
        &self,
        input_state: &InputState,
        built: impl Fn(&Path) -> Option<Vec<Input>>,
    ) -> Vec<Input> {
        if !self.is_complete {
            return vec![InputKind::Doubt.of("its trace is incomplete")];
        }
        let distinct: HashSet<&Use> = self.uses().map(|(_, used)| used).collect();
        let input = |used: &Use| {
            let (kind, path) = match used {
                Use::Path { kind, path, .. } => (*kind, path),
                Use::Stream(path) => {
                    return vec![InputKind::Outside.of(format!("reads from {}", path.display()))];
                }
                Use::Outside(what) => return vec![InputKind::Outside.of(what.as_str())],
            };
            let product = (kind == InputKind::File).then(|| built(path)).flatten();
            let is_trustworthy = self.is_unchanged(kind, path)
                && if product.is_some() {
                    input_state.is_untouched(path)
                } else {
                    input_state.confirm(kind, path)
                };
            let input = input_state.path(kind, path);
            if is_trustworthy {
                product.unwrap_or_else(|| vec![input])
            } else {
                vec![InputKind::Doubt.of(format!("{input} changed while the tests ran"))]
            }
        };
        distinct.into_iter().flat_map(input).collect()
    }
}

fn uses_of(path: &Path, found: Found, is_opened: bool) -> Vec<Use> {
    let of = |kind: InputKind, path: &Path| Use::Path { kind, path: path.to_owned(), is_opened };
    match found {
        Found::Special if is_opened => vec![Use::Stream(path.to_owned())],
        // A file's content counts even if only its time was asked for, since that is how `make` and Python notice
        // an edit.
        Found::File(_) if is_opened => vec![of(InputKind::File, path)],
        Found::File(_) => vec![of(InputKind::File, path), of(InputKind::Link, path)],
        Found::Nothing | Found::Special => vec![of(InputKind::Presence, path), of(InputKind::Link, path)],
        // Record the symbolic links above this folder now: later calls relative to it show only the resolved
        // path.
        Found::Folder => {
            let links = path.ancestors().skip(1).filter(|above| above.is_symlink());
            links
                .chain([path])
                .map(|link| of(InputKind::Link, link))
                .chain([of(InputKind::Presence, path)])
                .collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::TempDir;

    use super::*;

    /// A project, and the events of a process that works in it.
    struct Process {
        root: TempDir,
        events: Vec<Event>,
    }

    impl Process {
        fn with_files(names: &[&str]) -> Self {
            let root = tempfile::tempdir().unwrap();
            for name in names {
                fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
                fs::write(root.path().join(name), "old").unwrap();
            }
            Self { root, events: Vec::new() }
        }

        fn path(&self, name: &str) -> PathBuf {
            self.root.path().join(name)
        }

        fn look(&mut self, name: &str, is_opened: bool) -> &mut Self {
            let path = self.path(name);
            self.events.push(Event::Look { found: Found::at(&path), path, is_opened });
            self
        }

        fn list(&mut self, name: &str) -> &mut Self {
            let path = self.path(name);
            self.events.push(Event::List { names: inputs::listing(&path), path });
            self
        }

        /// Writes a file, or makes a folder if there is no `text`.
        fn write(&mut self, name: &str, text: Option<&str>) -> &mut Self {
            let path = self.path(name);
            let before = path.is_file().then(|| Digests::default().content(&path));
            self.events.push(Event::Replace { path: path.clone(), before });
            // A new inode, since the file's time may not have moved yet.
            let _ = fs::remove_file(&path);
            text.map_or_else(|| fs::create_dir(&path), |text| fs::write(&path, text)).unwrap();
            self
        }

        /// The inputs without the `link` ones, which accompany most other inputs.
        fn inputs(&mut self) -> Vec<String> {
            self.all_inputs().into_iter().filter(|input| !input.starts_with("link")).collect()
        }

        fn all_inputs(&mut self) -> Vec<String> {
            let trace = Trace { events: [self.events.clone(), vec![Event::End]].concat() };
            let input_state = InputState::new(self.root.path(), Digests::default());
            let inputs = Attribution::new(&trace, self.root.path()).inputs(&input_state, |_| None);
            let mut names: Vec<String> =
                inputs.iter().map(|it| format!("{} {}", it.kind.name(), it.name)).collect();
            names.sort();
            names.dedup();
            names
        }
    }

    #[test]
    fn what_is_read_asked_about_missed_or_listed_is_an_input() {
        let mut process = Process::with_files(&["read", "asked", "cases/one", "unused"]);
        process
            .look("read", true)
            .look("asked", false)
            .look("missed", true)
            .list("cases")
            .look("/dev/null", true);
        assert_eq!(process.inputs(), ["file asked", "file read", "listing cases", "presence missed"]);
    }

    #[test]
    fn what_the_process_made_is_no_input_but_the_folder_that_it_needs_is() {
        let mut process = Process::with_files(&["out/old", "data"]);
        process.write("out/old", Some("new")).look("out/old", true);
        process.look("made", false).write("made", None).write("made/file", Some("")).list("made");
        process.look("made/../data", true);
        assert_eq!(process.inputs(), ["file made/../data", "presence out"]);
    }

    #[test]
    fn a_file_that_is_read_and_then_written_is_an_input_only_if_it_stays_the_same() {
        let mut process = Process::with_files(&["same", "other"]);
        process
            .look("same", true)
            .write("same", Some("old"))
            .look("other", true)
            .write("other", Some("newer"));
        process.look("golden", false).write("golden", Some("first result"));
        let changed = |name: &str| format!("doubt {name} changed while the tests ran");
        assert_eq!(process.inputs(), [changed("golden"), changed("other"), "file same".to_owned()]);
    }

    #[test]
    fn a_log_that_is_appended_to_counts_only_if_it_is_read() {
        let mut process = Process::with_files(&["log"]);
        let path = process.path("log");
        process.events.push(Event::Modify { found: Found::at(&path), path: path.clone(), before: None });
        fs::write(path, "old and new").unwrap();
        assert_eq!(process.inputs(), [""; 0]);
        assert_eq!(process.look("log", true).inputs(), ["doubt log changed while the tests ran"]);
    }

    #[test]
    fn what_another_program_changes_meanwhile_is_in_doubt() {
        let mut process = Process::with_files(&["cases/one"]);
        process.look("cases/one", true).list("cases");
        fs::write(process.path("cases/one"), "edited").unwrap();
        fs::write(process.path("cases/two"), "").unwrap();
        assert!(matches!(&process.inputs()[..], [a, b] if a.starts_with("doubt") && b.starts_with("doubt")));
    }

    #[test]
    fn the_links_on_the_way_to_a_folder_are_inputs() {
        let mut process = Process::with_files(&["v1/cases/one"]);
        std::os::unix::fs::symlink("v1", process.path("current")).unwrap();
        assert!(process.look("current/cases", true).all_inputs().contains(&"link current".to_owned()));
    }

    #[test]
    fn leftovers_in_the_temporary_folder_count_only_if_they_are_read() {
        let (mut process, other) = (Process::with_files(&[]), Process::with_files(&["stale", "seed"]));
        let [folder, stale, seed] = ["", "stale", "seed"].map(|name| other.path(name).display().to_string());
        process.list(&folder).look(&stale, false).write(&stale, Some("new")).look(&seed, true);
        let folder = folder.trim_end_matches('/');
        assert_eq!(process.inputs(), [format!("file {seed}"), format!("presence {folder}")]);
    }

    #[test]
    fn a_server_a_moved_folder_or_a_trace_that_broke_off_leaves_no_usable_pass() {
        let mut process = Process::with_files(&["data/one"]);
        process
            .events
            .extend([Event::Connect("127.0.0.1:5432".into()), Event::MoveFolder(process.path("data"))]);
        assert!(
            matches!(&process.inputs()[..], [a, b] if a.starts_with("outside") && b.starts_with("outside"))
        );

        let input_state = InputState::new(process.root.path(), Digests::default());
        let broken_off = Attribution::new(&Trace { events: Vec::new() }, process.root.path());
        assert_eq!(
            broken_off.inputs(&input_state, |_| None),
            [InputKind::Doubt.of("its trace is incomplete")]
        );
    }
}
