//! The files that each of Surefire's JVMs uses, as strace sees them. It shares no code with greentest.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Surefire's arguments end with a folder and the names of files in it, one of which names the test class.
/// `--status` keeps each call on one line, and `-xx` keeps quotes and commas out of the paths.
const WRAPPER: &str = r#"#!/bin/sh
trace=$(mktemp -d "$(dirname "$0")/../traces/XXXXXX")
pwd -P >"$trace/folder"
for word; do
  if [ -d "$word" ]; then
    folder=$word
  elif [ -f "$folder/$word" ]; then
    sed -n 's/^forkTestSet=.*|//p' "$folder/$word" >>"$trace/class"
  fi
done
exec strace -f --seccomp-bpf -qq -y -xx --status=successful,failed -e signal=none -e trace=%file,getdents64 \
  -o "$trace/calls" JAVA "$@"
"#;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    Reads,
    Lists,
    /// It is there, and the call only asked about it.
    Checks,
    Misses,
}

#[derive(Default)]
pub struct Trace {
    pub uses: BTreeSet<(Use, PathBuf)>,
    /// Files and folders that the JVM made before it read anything of them.
    made: BTreeSet<PathBuf>,
}

/// Writes a program for Surefire's `-Djvm`, which must be named `bin/java`.
pub fn wrapper(folder: &Path, jdk: &Path) -> Result<PathBuf> {
    let (wrapper, java) = (folder.join("bin/java"), jdk.join("bin/java"));
    fs::create_dir_all(folder.join("bin"))?;
    fs::create_dir_all(folder.join("traces"))?;
    fs::write(&wrapper, WRAPPER.replace("JAVA", &shlex::try_quote(&java.to_string_lossy())?))?;
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755))?;
    Ok(wrapper)
}

/// What the wrapper in this folder has traced, by test class.
pub fn traces(folder: &Path) -> Result<BTreeMap<String, Trace>> {
    let mut traces = BTreeMap::new();
    for entry in fs::read_dir(folder.join("traces"))? {
        let entry = entry?.path();
        let [class, folder, calls] =
            ["class", "folder", "calls"].map(|name| fs::read_to_string(entry.join(name)));
        let (class, folder) = (class?.trim_end().to_owned(), PathBuf::from(folder?.trim_end()));
        ensure!(!class.is_empty(), "Surefire did not start a JVM for each class");
        let mut trace = Trace::default();
        let calls = calls?;
        let checkers = checkers(&calls);
        for line in calls.lines().filter(|line| !checkers.contains(process(line))) {
            trace.add(line, &folder).with_context(|| format!("cannot read strace's line {line}"))?;
        }
        ensure!(traces.insert(class.clone(), trace).is_none(), "two JVMs ran {class}");
    }
    Ok(traces)
}

fn process(line: &str) -> &str {
    line.split(' ').next().unwrap_or(line)
}

/// The processes in which Surefire 2 runs `ps -o etime=`, to see whether Maven is still there.
fn checkers(calls: &str) -> BTreeSet<&str> {
    let option = "etime".bytes().map(|byte| format!("\\x{byte:02x}")).collect::<Vec<_>>().concat();
    calls.lines().filter(|line| line.contains(" execve(") && line.contains(&option)).map(process).collect()
}

impl Trace {
    pub fn has_made(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.made.contains(above))
    }

    /// Takes a line such as `12 openat(AT_FDCWD<\x2f>, "\x61", O_RDONLY) = 4<\x2f\x61>`.
    fn add(&mut self, line: &str, folder: &Path) -> Option<()> {
        let (call, rest) = line.split_once(' ')?.1.trim_start().split_once('(')?;
        let (arguments, result) = rest.rsplit_once(" = ")?;
        if call == "getdents64" {
            self.uses.insert((Use::Lists, unescape(arguments.split(['<', '>']).nth(1)?)?));
            return Some(());
        }
        let paths = paths(arguments, folder)?;
        // A call on an open file has no path, and that of `getcwd` is its result.
        let Some(first) = paths.first().filter(|_| call != "getcwd") else { return Some(()) };
        let flag = |name| arguments.contains(name);
        let opens = call.starts_with("open") && !flag("O_DIRECTORY") && !flag("O_PATH");
        let is_new = flag("O_TRUNC") || flag("O_EXCL") || self.uses.contains(&(Use::Misses, first.clone()));
        let used = if result.contains("ENOENT") || result.contains("ENOTDIR") {
            Use::Misses
        } else if result.starts_with('-') {
            Use::Checks
        } else if call.starts_with("mkdir") || (opens && flag("O_CREAT") && is_new) {
            self.make(first);
            return Some(());
        } else if ["rename", "link", "symlink"].iter().any(|name| call.starts_with(name)) {
            self.make(paths.last()?);
            if call.starts_with("symlink") {
                return Some(());
            }
            Use::Reads
        } else if call == "execve" || (opens && !flag("O_WRONLY") && !first.is_dir()) {
            Use::Reads
        } else {
            Use::Checks
        };
        self.uses.insert((used, first.clone()));
        Some(())
    }

    fn make(&mut self, path: &Path) {
        if !self.uses.contains(&(Use::Reads, path.to_owned())) {
            self.made.insert(path.to_owned());
        }
    }
}

/// A call's strings as paths. Each is relative to the descriptor before it, or else to the JVM's folder.
fn paths(arguments: &str, folder: &Path) -> Option<Vec<PathBuf>> {
    let (mut paths, mut base) = (Vec::new(), folder.to_owned());
    for argument in arguments.split(", ") {
        match (argument.strip_prefix('"'), argument.split(['<', '>']).nth(1)) {
            (Some(text), _) if text.starts_with('"') => break,
            (Some(text), _) => {
                paths.push(base.join(unescape(text.split('"').next()?)?).components().collect());
            }
            (None, Some(descriptor)) if descriptor.starts_with("\\x") => base = unescape(descriptor)?,
            (None, _) => {}
        }
    }
    Some(paths)
}

fn unescape(text: &str) -> Option<PathBuf> {
    let bytes = text.split("\\x").skip(1).map(|digits| u8::from_str_radix(digits.get(..2)?, 16).ok());
    Some(OsString::from_vec(bytes.collect::<Option<_>>()?).into())
}
