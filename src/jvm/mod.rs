//! Support for tests that run on a JVM: the protocol with the Java code, and what a test class depends on.
//!
//! This file builds the Java code that is embedded in the binary. It is compiled on first use with the user's
//! own JDK, and the jars are cached.

pub mod built_jar;
pub mod bytecode;
pub mod channel;
pub mod class_file;
pub mod coverage;
pub mod facts;
pub mod file_uses;
pub mod graph;
pub mod lab;
pub mod protocol;
pub mod stack_trace;
pub mod suites;
pub mod usage_log;
mod uses;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use self::bytecode::STATELESS_PACKAGES;
use crate::domain::unit::Fingerprint;

/// The agent's one dependency, which Maven fetches for us.
pub const ASM: &str = "org.ow2.asm:asm:9.9";

/// Limits the JIT to C1. `TieredStopAtLevel=1` also shrinks the code cache to a fifth of its size, which a large
/// suite would fill, so the second option sets the size.
pub const QUICK_JIT: &str = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=240m";

macro_rules! sources {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../java/", $name, ".java")))),*]
    };
}

type Sources = &'static [(&'static str, &'static str)];

/// Compiled into both the extension and the agent.
const PROTOCOL: Sources = sources![
    "shared/greentest/protocol/Channel",
    "shared/greentest/protocol/KeyedMessage",
    "shared/greentest/protocol/Message",
    "shared/greentest/protocol/Reply",
    "shared/greentest/protocol/Scope",
    "shared/greentest/protocol/UsageEvent",
];

const EXTENSION: Sources = sources![
    "maven-extension/greentest/extension/Build",
    "maven-extension/greentest/extension/BuildListener",
    "maven-extension/greentest/extension/BuildResult",
    "maven-extension/greentest/extension/Configuration",
    "maven-extension/greentest/extension/Extension",
    "maven-extension/greentest/extension/FailsafeSummary",
    "maven-extension/greentest/extension/JvmFacts",
    "maven-extension/greentest/extension/LaterSteps",
    "maven-extension/greentest/extension/Marks",
    "maven-extension/greentest/extension/Plugins",
    "maven-extension/greentest/extension/ProjectState",
    "maven-extension/greentest/extension/Reflector",
    "maven-extension/greentest/extension/Replay",
    "maven-extension/greentest/extension/Resident",
    "maven-extension/greentest/extension/ResolvedFiles",
    "maven-extension/greentest/extension/Step",
    "maven-extension/greentest/extension/Surefire",
    "maven-extension/greentest/extension/WakeSignal",
];

const AGENT: Sources = sources![
    "shared/greentest/shared/ClassPattern",
    "agent/greentest/agent/Agent",
    "agent/greentest/agent/ArchiveLauncher",
    "agent/greentest/agent/Fork",
    "agent/greentest/agent/HookPoint",
    "agent/greentest/agent/Hooks",
    "agent/greentest/agent/JUnit3Tests",
    "agent/greentest/agent/OutputTail",
    "agent/greentest/agent/Reflect",
    "agent/greentest/agent/TestName",
    "agent/greentest/agent/UsageReporter",
    "agent/greentest/agent/Watchdog",
    "agent/greentest/usage/Callers",
    "agent/greentest/usage/Contexts",
    "agent/greentest/usage/Coverage",
    "agent/greentest/usage/Environment",
    "agent/greentest/usage/FileUse",
    "agent/greentest/usage/Heap",
    "agent/greentest/usage/JvmState",
    "agent/greentest/usage/Libraries",
    "agent/greentest/usage/Outside",
    "agent/greentest/usage/Probes",
    "agent/greentest/usage/Scans",
    "agent/greentest/usage/Statics",
    "agent/greentest/usage/Tap",
    "agent/greentest/usage/Taps",
    "agent/greentest/usage/ThreadState",
    "agent/greentest/usage/UsageLog",
    "agent/greentest/weaver/Advice",
    "agent/greentest/weaver/InitialiserAdvice",
    "agent/greentest/weaver/LibraryClass",
    "agent/greentest/weaver/ProbeInserter",
    "agent/greentest/weaver/ProbeTransformer",
    "agent/greentest/weaver/ProbedClass",
    "agent/greentest/weaver/TapTransformer",
    "agent/greentest/weaver/Weaver",
];

/// The Java side of [`lab`], which `hotspots` and `improve` run. It is the only jar that needs JDK 11.
const LAB: Sources = sources![
    "lab/greentest/edits/AvoidBoxing",
    "lab/greentest/edits/Call",
    "lab/greentest/edits/CheapOperandFirst",
    "lab/greentest/edits/Flow",
    "lab/greentest/edits/HoistConstant",
    "lab/greentest/edits/HoistInvariant",
    "lab/greentest/edits/IterateOverEntries",
    "lab/greentest/edits/LeaveLoopEarly",
    "lab/greentest/edits/LookUpOnce",
    "lab/greentest/edits/MethodBody",
    "lab/greentest/edits/Operator",
    "lab/greentest/edits/Rewrite",
    "lab/greentest/edits/SizeCollection",
    "lab/greentest/edits/StatementRules",
    "lab/greentest/edits/UseStringBuilder",
    "lab/greentest/lab/ArgumentMutator",
    "lab/greentest/lab/Compiler",
    "lab/greentest/lab/DifferentialTest",
    "lab/greentest/lab/Json",
    "lab/greentest/lab/MethodOutliner",
    "lab/greentest/lab/MethodRecorder",
    "lab/greentest/lab/ObjectDump",
    "lab/greentest/lab/Protocol",
    "lab/greentest/lab/RequestLoop",
    "lab/greentest/lab/Runner",
    "lab/greentest/lab/SamplingAgent",
    "lab/greentest/lab/SpringContexts",
    "lab/greentest/lab/StackPrinter",
    "lab/greentest/lab/TestFrameworks",
    "lab/greentest/lab/VariantClassLoader",
];

const LAB_MANIFEST: &str = "Manifest-Version: 1.0\nPremain-Class: greentest.lab.SamplingAgent\n";

const AGENT_MANIFEST: &str =
    "Manifest-Version: 1.0\nPremain-Class: greentest.agent.Agent\nCan-Retransform-Classes: true\n";

/// The compiler and the Maven installation that are needed to compile the extension.
pub struct Toolchain {
    pub javac: PathBuf,
    pub maven_home: PathBuf,
}

/// The cache of compiled jars. They target Java 8, so one copy serves every JDK and Maven.
pub struct Jars {
    folder: PathBuf,
}

impl Jars {
    pub fn new(home: &Path) -> Self {
        Self { folder: home.join("jvm").join(Self::version().to_string()) }
    }

    pub fn version() -> Fingerprint {
        static VERSION: LazyLock<Fingerprint> = LazyLock::new(|| {
            Fingerprint::of_all(
                PROTOCOL
                    .iter()
                    .chain(EXTENSION)
                    .chain(AGENT)
                    .map(|(_, text)| *text)
                    .chain([ASM, STATELESS_PACKAGES]),
            )
        });
        *VERSION
    }

    pub fn extension(&self) -> PathBuf {
        self.folder.join("extension.jar")
    }

    pub fn agent(&self) -> PathBuf {
        self.folder.join("agent.jar")
    }

    /// Puts the agent's classes on the boot class path, where every class loader finds them. The manifest could do
    /// that too, but would add the jar once for each copy of the agent, and a class data archive needs the same
    /// boot class path every time.
    pub fn boot_class_path_option(&self) -> String {
        format!("-Xbootclasspath/a:{}", self.agent().display())
    }

    /// Whether a path is the agent's jar, under any `GREENTEST_HOME`. Every search of the class path opens
    /// that jar.
    pub fn is_agent(path: &Path) -> bool {
        path.ends_with("agent.jar")
            && path.parent().is_some_and(|it| it.ends_with(Self::version().to_string()))
    }

    /// The folder in which the agent finds `weaver.jar` and `stateless-packages.txt`.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The path of the lab's jar. Its name has a separate fingerprint of the lab's sources, so that a change to
    /// them does not change [`Self::version`], which every pass depends on.
    pub fn lab(&self) -> PathBuf {
        self.folder.join(format!("lab-{}.jar", Fingerprint::of_all(LAB.iter().map(|(_, text)| *text))))
    }

    pub fn build_lab(&self, javac: &Path) -> Result<()> {
        let classes = self.compile(javac, "11", LAB, ".".into());
        let classes = classes.context("this needs Maven to run on JDK 11 or later; set JAVA_HOME")?;
        self.pack(
            &self.lab(),
            [("META-INF/MANIFEST.MF".to_owned(), LAB_MANIFEST.into())].into_iter().chain(classes),
        )
    }

    pub fn build_extension(&self, toolchain: &Toolchain) -> Result<()> {
        let class_path =
            std::env::join_paths(["lib/*", "boot/*"].map(|jars| toolchain.maven_home.join(jars)))?;
        let classes = self.compile(&toolchain.javac, "8", &[PROTOCOL, EXTENSION].concat(), class_path)?;
        let index = (
            "META-INF/sisu/javax.inject.Named".to_owned(),
            b"greentest.extension.Extension\ngreentest.extension.BuildListener\n".to_vec(),
        );
        self.pack(&self.extension(), classes.into_iter().chain([index]))
    }

    pub fn build_agent(&self, javac: &Path, asm: &Path) -> Result<()> {
        let classes = self.compile(javac, "8", &[PROTOCOL, AGENT].concat(), asm.into())?;
        let (mut weaver, agent): (Vec<_>, Vec<_>) =
            classes.into_iter().partition(|(name, _)| name.contains("/weaver/"));
        let mut library = ZipArchive::new(File::open(asm)?)?;
        for index in 0..library.len() {
            let mut entry = library.by_index(index)?;
            let name = entry.name()?.into_owned();
            if entry.is_file() && name.starts_with("org/") {
                let mut bytes = Vec::new();
                io::copy(&mut entry, &mut bytes)?;
                weaver.push((name, bytes));
            }
        }
        // Write the agent's jar last, since its presence is taken to mean that the other files exist too.
        let mut packages = tempfile::NamedTempFile::new_in(&self.folder)?;
        packages.write_all(STATELESS_PACKAGES.as_bytes())?;
        packages.persist(self.folder.join("stateless-packages.txt"))?;
        self.pack(&self.folder.join("weaver.jar"), weaver)?;
        self.pack(
            &self.agent(),
            [("META-INF/MANIFEST.MF".to_owned(), AGENT_MANIFEST.into())].into_iter().chain(agent),
        )
    }

    /// Returns each class file's name in a jar, and its bytes.
    fn compile(
        &self,
        javac: &Path,
        release: &str,
        sources: &[(&str, &str)],
        class_path: OsString,
    ) -> Result<Vec<(String, Vec<u8>)>> {
        fs::create_dir_all(&self.folder)
            .with_context(|| format!("cannot create {}", self.folder.display()))?;
        let scratch = tempfile::tempdir_in(&self.folder)?;
        let mut command = Command::new(javac);
        // Use -source and -target, because JDK 8 has no --release. CI checks that no newer API is used.
        command.args([
            "-J-XX:TieredStopAtLevel=1",
            "-source",
            release,
            "-target",
            release,
            "-proc:none",
            "-d",
            ".",
        ]);
        command
            .args(["-encoding", "UTF-8", "-cp"])
            .arg(class_path)
            .current_dir(&scratch)
            .stdin(Stdio::null());
        for (name, text) in sources {
            let file = format!("{}.java", name.rsplit('/').next().unwrap_or(name));
            fs::write(scratch.path().join(&file), text)?;
            command.arg(file);
        }
        let output = command.output().with_context(|| {
            format!("cannot start {}; run Maven on a JDK, not a JRE, by setting JAVA_HOME", javac.display())
        })?;
        if !output.status.success() {
            bail!(
                "{} cannot compile greentest's Maven support:\n{}",
                javac.display(),
                String::from_utf8_lossy(&output.stderr)
            );
        }
        let mut classes = Vec::new();
        for package in fs::read_dir(scratch.path().join("greentest"))? {
            for class in fs::read_dir(package?.path())? {
                let path = class?.path();
                classes.push((path.strip_prefix(&scratch)?.to_string_lossy().into_owned(), fs::read(&path)?));
            }
        }
        Ok(classes)
    }

    /// Writes a jar under a temporary name and then renames it, so that a concurrent run never sees a partly
    /// written jar.
    fn pack(&self, jar: &Path, entries: impl IntoIterator<Item = (String, Vec<u8>)>) -> Result<()> {
        let mut zip = ZipWriter::new(tempfile::NamedTempFile::new_in(&self.folder)?);
        for (name, bytes) in entries {
            zip.start_file(
                name,
                SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored),
            )?;
            zip.write_all(&bytes)?;
        }
        zip.finish()?.persist(jar)?;
        Ok(())
    }
}
