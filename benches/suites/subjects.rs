//! The suites, and how each is laid out as a project.

use std::fmt::Write;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, ensure};
use zip::ZipArchive;

use crate::{REPEATS, faults};

const MAVEN: &str = "org.apache.maven:apache-maven:3.9.16";

const FEATURES: [&str; 10] =
    ["Book", "Lamp", "Chair", "Plant", "Ticket", "Voucher", "Parcel", "Invoice", "Recipe", "Course"];

pub enum Origin {
    /// A library that publishes its pom, its sources and its tests' sources.
    Jars(&'static str),
    SourceArchive(&'static str),
    /// A zip of the sources, as Apache's parent pom publishes it.
    SourceRelease(&'static str),
    Crate(&'static str, &'static str),
    /// Crates, each with its version, as the members of one workspace.
    Workspace(&'static [(&'static str, &'static str)]),
    Fixture(&'static str),
    /// A fixture in which Lombok gives every class a logger and a `toString`.
    WithLombok(&'static str),
    /// `fixtures/service`, with a copy of its one feature for each of [`FEATURES`].
    Service,
    /// A project of the user's own.
    Folder(&'static Path),
}

pub struct Subject {
    pub name: &'static str,
    pub origin: Origin,
    pub arguments: &'static [&'static str],
    pub pairs: u32,
    pub takes_budgets: bool,
    /// Faults are seeded until tests have caught this many.
    pub faults: usize,
    /// The seconds after which a full run with a fault counts as hung.
    pub patience: u32,
    pub meets_rivals: bool,
    pub takes_cycle: bool,
}

pub const RAT: &[&str] = &["-Drat.skip=true"];

pub const SUBJECTS: [Subject; 9] = [
    Subject {
        arguments: RAT,
        takes_budgets: true,
        takes_cycle: true,
        faults: 55,
        ..Subject::new("validator", Origin::Jars("commons-validator:commons-validator:1.10.0"))
    },
    Subject {
        arguments: RAT,
        takes_budgets: true,
        faults: 20,
        patience: 90,
        meets_rivals: true,
        takes_cycle: true,
        ..Subject::new("codec", Origin::Jars("commons-codec:commons-codec:1.14"))
    },
    Subject {
        arguments: RAT,
        // Most of its cost is the JIT's, which varies too much for five to settle.
        pairs: 11,
        faults: 15,
        patience: 90,
        ..Subject::new("collections", Origin::Jars("org.apache.commons:commons-collections4:4.5.0"))
    },
    Subject {
        arguments: RAT,
        takes_budgets: true,
        takes_cycle: true,
        ..Subject::new("maven", Origin::SourceArchive("org.apache.maven:apache-maven:3.9.9"))
    },
    Subject { pairs: 0, faults: 20, ..Subject::new("spring", Origin::Fixture("spring")) },
    Subject { pairs: 0, takes_cycle: true, ..Subject::new("lombok", Origin::WithLombok("spring")) },
    Subject { takes_budgets: true, ..Subject::new("itertools", Origin::Crate("itertools", "0.14.0")) },
    Subject { faults: 20, ..Subject::new("semver", Origin::Crate("semver", "1.0.26")) },
    Subject { arguments: &["--workspace"], ..Subject::new("workspace", Origin::Fixture("workspace")) },
];

impl Subject {
    pub const fn new(name: &'static str, origin: Origin) -> Self {
        let (takes_budgets, meets_rivals) = (false, false);
        Self {
            name,
            origin,
            arguments: &[],
            pairs: REPEATS,
            takes_budgets,
            faults: 0,
            patience: 40,
            meets_rivals,
            takes_cycle: false,
        }
    }

    pub fn is_maven(&self) -> bool {
        match self.origin {
            Origin::Crate(..) | Origin::Workspace(_) | Origin::Fixture("workspace") => false,
            Origin::Folder(folder) => folder.join("pom.xml").exists(),
            _ => true,
        }
    }

    pub fn lay_out(&self, work: &Path) -> Result<()> {
        let folder = work.join(self.name);
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        match self.origin {
            Origin::Jars(artifact) => {
                unpack_jar(&fetch(work, artifact, "jar:sources")?, &folder.join("src/main"))?;
                unpack_jar(&fetch(work, artifact, "jar:test-sources")?, &folder.join("src/test"))?;
                fs::copy(fetch(work, artifact, "pom")?, folder.join("pom.xml"))?;
                ignore_heap_hog(&folder)?;
            }
            Origin::SourceArchive(artifact) => untar(&fetch(work, artifact, "tar.gz:src")?, &folder)?,
            Origin::SourceRelease(artifact) => {
                ZipArchive::new(File::open(fetch(work, artifact, "zip:source-release")?)?)?
                    .extract_unwrapped_root_dir(&folder, zip::read::root_dir_common_filter)?;
            }
            Origin::Crate(name, version) => copy_tree(&fetch_crate(work, name, version)?, &folder)?,
            Origin::Workspace(members) => lay_out_workspace(work, members, &folder)?,
            Origin::Fixture(name) | Origin::WithLombok(name) => copy_tree(&fixture(name), &folder)?,
            Origin::Service => lay_out_service(&folder)?,
            Origin::Folder(original) => copy_tree(original, &folder)?,
        }
        if matches!(self.origin, Origin::WithLombok(_)) {
            add_lombok(&folder)?;
        }
        if self.is_maven() && !maven_bin(work).exists() {
            untar(&fetch(work, MAVEN, "tar.gz:bin")?, &work.join("tool"))?;
        }
        Ok(())
    }
}

/// All suites run on one Maven release, whichever is installed.
pub fn maven_bin(work: &Path) -> PathBuf {
    work.join("tool/bin")
}

pub fn succeed(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output()?;
    ensure!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
    );
    Ok(output.stdout)
}

fn fetch(work: &Path, artifact: &str, kind: &str) -> Result<PathBuf> {
    let folder = work.join("downloads").join(format!("{artifact}:{kind}").replace(':', "_"));
    if !folder.exists() {
        let options =
            [format!("-Dartifact={artifact}:{kind}"), format!("-DoutputDirectory={}", folder.display())];
        succeed(
            Command::new("mvn")
                .args(["-B", "-q", "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"])
                .args(options)
                .current_dir(work),
        )?;
    }
    Ok(fs::read_dir(&folder)?.next().context("Maven fetched nothing")??.path())
}

fn fetch_crate(work: &Path, name: &str, version: &str) -> Result<PathBuf> {
    let manifest = work.join("downloads").join(name).join("Cargo.toml");
    fs::create_dir_all(manifest.with_file_name(""))?;
    fs::write(
        &manifest,
        format!("[package]\nname = 'user'\n[lib]\npath = 'lib.rs'\n[dependencies]\n{name} = '={version}'\n"),
    )?;
    succeed(
        Command::new("cargo").args(["metadata", "--format-version=1", "--manifest-path"]).arg(&manifest),
    )?;
    // Cargo unpacks a crate that has no library, but leaves it out of the metadata.
    let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
    let registries = fs::read_dir(home.context("no home")?.join("registry/src"))?.flatten();
    let mut folders = registries.map(|registry| registry.path().join(format!("{name}-{version}")));
    folders.find(|folder| folder.exists()).context("no such crate")
}

fn lay_out_workspace(work: &Path, members: &[(&str, &str)], folder: &Path) -> Result<()> {
    let mut manifest = "[workspace]\nmembers = ['crates/*']\nresolver = '2'\n[patch.crates-io]\n".to_owned();
    for (name, version) in members {
        copy_tree(&fetch_crate(work, name, version)?, &folder.join("crates").join(name))?;
        writeln!(manifest, "{name}.path = 'crates/{name}'")?;
    }
    Ok(fs::write(folder.join("Cargo.toml"), manifest)?)
}

fn untar(archive: &Path, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    succeed(Command::new("tar").arg("-xzf").arg(archive).args(["--strip-components=1", "-C"]).arg(folder))
        .map(drop)
}

fn unpack_jar(jar: &Path, folder: &Path) -> Result<()> {
    let mut archive = ZipArchive::new(File::open(jar)?)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        // The rest of `META-INF` was made by the build that published the jar.
        let is_source =
            |name: &PathBuf| !name.starts_with("META-INF") || name.starts_with("META-INF/services");
        let Some(name) = entry.enclosed_name().filter(|name| entry.is_file() && is_source(name)) else {
            continue;
        };
        let path = folder
            .join(if name.extension().is_some_and(|it| it == "java") { "java" } else { "resources" })
            .join(name);
        fs::create_dir_all(path.with_file_name(""))?;
        io::copy(&mut entry, &mut File::create(path)?)?;
    }
    Ok(())
}

/// Codec's `testCodec265` wants a gigabyte or two of heap, and fails at random for want of it.
fn ignore_heap_hog(folder: &Path) -> Result<()> {
    let path = folder.join("src/test/java/org/apache/commons/codec/binary/Base64Test.java");
    if path.exists() {
        let method = "public void testCodec265(";
        fs::write(&path, fs::read_to_string(&path)?.replace(method, &format!("@org.junit.Ignore {method}")))?;
    }
    Ok(())
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

fn lay_out_service(folder: &Path) -> Result<()> {
    let template = fixture("service");
    for entry in ignore::Walk::new(&template) {
        let file = entry?.into_path();
        // A file that is not part of the feature comes out the same each time.
        for feature in FEATURES.iter().filter(|_| file.is_file()) {
            let renamed =
                |text: &str| text.replace("Thing", feature).replace("thing", &feature.to_lowercase());
            let copy = folder.join(renamed(&file.strip_prefix(&template)?.to_string_lossy()));
            fs::create_dir_all(copy.with_file_name(""))?;
            fs::write(copy, renamed(&fs::read_to_string(&file)?))?;
        }
    }
    Ok(fs::write(folder.join(".gitignore"), "target\n")?)
}

fn add_lombok(folder: &Path) -> Result<()> {
    let edit = |path: PathBuf, from: &str, to: &str| {
        fs::write(&path, fs::read_to_string(&path)?.replacen(from, to, 1))
    };
    let lombok = "<dependencies><dependency><groupId>org.projectlombok</groupId><artifactId>lombok</artifactId></dependency>";
    edit(folder.join("pom.xml"), "<dependencies>", lombok)?;
    for file in faults::sources(folder).iter().filter(|file| faults::is_main_code(file)) {
        edit(
            folder.join(file),
            "\npublic class ",
            "\n@lombok.extern.slf4j.Slf4j\n@lombok.ToString\npublic class ",
        )?;
    }
    Ok(())
}

/// Leaves out the build's own folders. Fixtures keep their manifests under another name, since `cargo package` drops a folder that has one.
pub fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = to.join(entry.file_name().to_string_lossy().replace("Cargo.fixture.toml", "Cargo.toml"));
        if entry.file_name() == "target"
            && ["pom.xml", "Cargo.toml", "Cargo.fixture.toml"].iter().any(|it| from.join(it).exists())
        {
            continue;
        }
        if entry.file_type()?.is_dir() {
            copy_tree(&entry.path(), &target)?;
        } else {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
