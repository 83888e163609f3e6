//! A class data archive (CDS) of the jars on an execution's class path. A test JVM maps it into memory, and so
//! need not parse and verify those classes again.
//!
//! One test JVM lists its jars and the classes that it loads. The archive is made from those lists after a later
//! build has run the same execution's tests. `ArchiveLauncher.java` describes how a JVM is started with it.
//!
//! The JVM prefers an archived class to any other of the same name, whereas Maven puts the project's class
//! folders first. So the archive is not used while a package has classes both in a folder and in a jar.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use zip::ZipArchive;

use super::execution::Execution;
use super::{Maven, tuning};
use crate::domain::unit::Fingerprint;
use crate::inputs::{Stamp, stamp};
use crate::jvm::Jars;
use crate::jvm::bytecode::ClassPath;
use crate::jvm::facts::{JvmFacts, JvmQuery};
use crate::platform::{cache_file, process};

/// The oldest JDK whose class loader `ArchiveLauncher.java` knows.
const OLDEST_JDK: u32 = 17;

const RECORD: &str = "record.json";
const JAR_LIST: &str = "jars.txt";
const CLASS_LIST: &str = "classes.txt";
/// An argument file with the class path, which may be too long for a command line.
const ARGUMENTS: &str = "arguments.txt";
const ARCHIVE: &str = "classes.jsa";

#[derive(Serialize, Deserialize)]
struct Record {
    /// Covers the JVM, its options and the class path.
    key: Fingerprint,
    state: State,
}

#[derive(Serialize, Deserialize)]
enum State {
    /// A test JVM has been asked to write the lists.
    Listed,
    Made {
        stamps: Vec<(PathBuf, Stamp)>,
        packages: BTreeSet<String>,
    },
    /// The archive could not be made, or the JVM did not start with it.
    Unusable,
}

/// What the execution's next test JVM does about the archive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ArchiveUse {
    WritesLists,
    /// It runs without, and the archive is made afterwards.
    Awaits,
    Maps,
    Nothing,
}

#[derive(Clone)]
pub struct ClassArchive {
    folder: PathBuf,
    key: Fingerprint,
    jvm: JvmQuery,
}

impl ClassArchive {
    /// `None` if the execution cannot have an archive, or would gain nothing from one.
    pub fn of(maven: &Maven, execution: &Execution, jvm: JvmQuery, facts: &JvmFacts) -> Option<Self> {
        let info = &execution.info;
        let release: u32 = facts.property("java.specification.version")?.parse().ok()?;
        // A build that packages a module gives it a new jar each time.
        let has_own_jar =
            info.class_path.iter().any(|entry| entry.is_file() && entry.starts_with(&maven.root));
        let is_suitable = release >= OLDEST_JDK
            && facts.property("java.vm.name")?.ends_with("Server VM")
            && execution.has_one_fork()
            && !(execution.is_fork_per_class() || has_own_jar)
            && !tuning::has_chosen_class_loading(&info.configuration);
        let parts =
            [facts.fingerprint().to_string(), Jars::version().to_string(), info.plugin_version.clone()];
        let class_path = info.class_path.iter().map(|entry| entry.to_string_lossy().into_owned());
        let key = Fingerprint::of_all(parts.into_iter().chain(class_path));
        let name = Fingerprint::of(execution.id.as_str().as_bytes()).to_string();
        is_suitable.then(|| Self { folder: maven.checkout.join("archives").join(name), key, jvm })
    }

    /// Decides what the next test JVM does. `classes` are those in the project's class folders.
    pub fn next_use(&self, classes: &ClassPath) -> ArchiveUse {
        let record = cache_file::read::<Record>(&self.folder.join(RECORD)).filter(|it| it.key == self.key);
        match record.map(|record| record.state) {
            Some(State::Unusable) => ArchiveUse::Nothing,
            Some(State::Listed) => ArchiveUse::Awaits,
            Some(State::Made { stamps, packages }) if stamps.iter().all(has_stamp) => {
                let is_split = |class: &str| packages.contains(package_of(class));
                if classes.starting_with("").iter().any(|class| is_split(class)) {
                    ArchiveUse::Nothing
                } else {
                    ArchiveUse::Maps
                }
            }
            _ => {
                let _ = fs::remove_dir_all(&self.folder);
                if fs::create_dir_all(&self.folder).is_err() {
                    return ArchiveUse::Nothing;
                }
                self.save(State::Listed);
                ArchiveUse::WritesLists
            }
        }
    }

    /// The file to which the agent writes the JVM's jars.
    pub fn jar_list(&self) -> PathBuf {
        self.folder.join(JAR_LIST)
    }

    /// The JVM option that has the loaded classes listed.
    pub fn listing_option(&self) -> String {
        self.option("-XX:DumpLoadedClassList=", CLASS_LIST)
    }

    /// The arguments that start a JVM with the archive. They end with a main class, so they have to come last.
    pub fn launch_arguments(&self) -> [String; 4] {
        [
            // A JVM that refuses an archive runs without it. Its warning would corrupt Surefire's channel.
            "-Xlog:cds*=off".to_owned(),
            self.option("-XX:SharedArchiveFile=", ARCHIVE),
            self.option("@", ARGUMENTS),
            "greentest.agent.ArchiveLauncher".to_owned(),
        ]
    }

    /// Makes the archive from the lists. If that fails, the tests simply run without one.
    pub fn make(&self, jars: &Jars) {
        self.save(self.dump(jars).unwrap_or(State::Unusable));
    }

    pub fn mark_unusable(&self) {
        self.save(State::Unusable);
    }

    fn dump(&self, jars: &Jars) -> Result<State> {
        let class_path = fs::read_to_string(self.jar_list())?;
        let mut files: Vec<PathBuf> = std::env::split_paths(&class_path).collect();
        let packages = files.iter().map(|jar| packages_in(jar)).collect::<Result<Vec<_>>>()?;
        let quoted = class_path.replace('\\', r"\\").replace('"', "\\\"");
        fs::write(self.folder.join(ARGUMENTS), format!("-cp \"{quoted}\"\n"))?;

        let mut command = Command::new(&self.jvm.java);
        command.args(&self.jvm.options).envs(self.jvm.variables.clone()).current_dir(&self.jvm.folder);
        command.args(["-Xshare:dump", &jars.boot_class_path_option(), &self.option("@", ARGUMENTS)]);
        command.arg(self.option("-XX:SharedClassListFile=", CLASS_LIST));
        command.arg(self.option("-XX:SharedArchiveFile=", ARCHIVE));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        ensure!(process::run(&mut command, || ())?.is_success(), "the JVM made no archive");

        files.extend([jars.agent(), self.folder.join(ARCHIVE)]);
        let stamps = files.into_iter().map(|file| Ok((file.clone(), stamp(&fs::metadata(file)?))));
        Ok(State::Made {
            stamps: stamps.collect::<Result<_>>()?,
            packages: packages.into_iter().flatten().collect(),
        })
    }

    fn option(&self, prefix: &str, file: &str) -> String {
        format!("{prefix}{}", self.folder.join(file).display())
    }

    fn save(&self, state: State) {
        cache_file::write(&self.folder.join(RECORD), &Record { key: self.key, state });
    }
}

fn has_stamp((file, then): &(PathBuf, Stamp)) -> bool {
    fs::metadata(file).is_ok_and(|now| stamp(&now) == *then)
}

/// The packages in which a jar has classes, for any release of Java.
fn packages_in(jar: &Path) -> Result<BTreeSet<String>> {
    let mut archive = ZipArchive::new(BufReader::new(File::open(jar)?))?;
    // The JVM would also archive classes from the jars that a manifest adds, whose packages are not known here.
    if let Ok(manifest) = archive.by_name("META-INF/MANIFEST.MF") {
        // A manifest continues a long line on the next one, after a space.
        let text = io::read_to_string(manifest)?.replace('\r', "").replace("\n ", "");
        let added = text.lines().find_map(|line| line.strip_prefix("Class-Path:")).unwrap_or_default();
        let may_exist = |address: &str| address.contains(':') || jar.with_file_name(address).exists();
        ensure!(!added.split_whitespace().any(may_exist), "{} adds to the class path", jar.display());
    }
    let mut packages = BTreeSet::new();
    for name in archive.file_names() {
        let name = name?;
        let versioned = name.strip_prefix("META-INF/versions/").and_then(|rest| rest.split_once('/'));
        let class = versioned.map_or(&*name, |(_, class)| class).strip_suffix(".class");
        packages.extend(class.filter(|&class| class != "module-info").map(|it| package_of(it).to_owned()));
    }
    Ok(packages)
}

/// The package of a class that is named with slashes.
fn package_of(class: &str) -> &str {
    class.rsplit_once('/').map_or("", |(package, _)| package)
}
