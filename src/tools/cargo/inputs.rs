//! What a test binary depends on: its own code, and what it may use at run time.
//!
//! Nothing watches it run, so the rest is judged from its sources, and errs towards running.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use object::read::elf::{ElfFile64, SectionHeader};
use object::{Endianness, Object, ReadCache, elf};

use super::artifact::Artifact;
use super::capture::Launch;
use super::packages::Packages;
use crate::input::{Input, Kind};
use crate::unit::Fingerprint;
use crate::world::{self, Digests, World};

/// Signs in the sources of what a test does.
const STARTS_PROGRAMS: &[&str] = &[
    "Command",
    "CARGO_BIN_EXE",
    "cargo_bin",
    "assert_cmd",
    "trycmd",
    "snapbox",
    "cmd!",
    "libloading",
    "dlopen",
];
const READS_SOURCES: &[&str] = &[
    "trybuild",
    "compiletest",
    "ui_test",
    "escargot",
    "macrotest",
    "\"cargo\"",
    "\"rustc\"",
    "\"CARGO\"",
    "\"RUSTC\"",
    ".rs\"",
    "\"rs\"",
    "\"src",
    "/src\"",
    "file!()",
];
const LEAVES_ITS_PACKAGE: &[&str] =
    &["../", "\"..\"", ".parent()", ".ancestors()", ".pop()", "workspace", "WORKSPACE"];

pub struct Inputs<'a> {
    pub world: Rc<World>,
    artifacts: &'a [Artifact],
    packages: Packages,
    /// When the build began. A source that is newer may not be what was compiled.
    built_from: SystemTime,
    /// The workspace's files that no local crate is compiled from.
    data: Vec<PathBuf>,
    sources: HashMap<&'a Path, Sources>,
    /// Each with its package's folder.
    programs: Vec<(&'a Path, Input)>,
}

#[derive(Clone, Default)]
struct Sources {
    files: BTreeSet<PathBuf>,
    signs: BTreeSet<&'static str>,
    variables: BTreeSet<String>,
    /// Cargo has left no list of them.
    is_incomplete: bool,
}

impl<'a> Inputs<'a> {
    pub fn new(root: &Path, artifacts: &'a [Artifact], packages: Packages, built_from: SystemTime) -> Self {
        let world = Rc::new(World::new(root, Vec::new(), Digests::default()));
        let local = artifacts.iter().filter(|artifact| artifact.is_local());
        let sources: HashMap<&Path, Sources> =
            local.clone().map(|artifact| (artifact.file(), Sources::of(artifact, root))).collect();
        let compiled: BTreeSet<&PathBuf> = sources.values().flat_map(|sources| &sources.files).collect();
        let target = packages.target_directory.clone();
        let mut data =
            world::unignored(root, move |path| path == target || path.join("CACHEDIR.TAG").exists());
        data.extend(packages.members().map(|member| member.join(".env")));
        // Their effect is in the binaries. But a file that is included may be read as well.
        data.retain(|file| !(is_manifest(file) || (is_rust(file) && compiled.contains(file))));
        let programs =
            local.flat_map(|artifact| artifact.programs().map(|program| (artifact.folder(), program)));
        let programs = programs.map(|(folder, program)| {
            let name = format!("the program {}", program.file_name().unwrap_or_default().display());
            (folder, product(&world, &name, program))
        });
        Self { programs: programs.collect(), world, artifacts, packages, built_from, data, sources }
    }

    /// `name` is the binary's, and `artifact` is missing for doctests.
    pub fn of(&self, name: &str, launch: &Launch, artifact: Option<&Artifact>) -> Vec<Input> {
        let world = &self.world;
        let package = launch.variable("CARGO_MANIFEST_DIR").map_or(launch.folder(), Path::new);
        let folders = self.packages.with_dependencies(package);
        let is_linked = |other: &&Artifact| {
            let folder = other.folder();
            other.is_library()
                && (folders.contains(folder) || !self.packages.members().any(|member| member == folder))
        };
        let linked = self.artifacts.iter().filter(is_linked).chain(artifact);
        let mut sources = Sources::default();
        linked.filter_map(|it| self.sources.get(it.file())).for_each(|more| sources.extend(more));
        let shows =
            |signs: &[&str]| sources.is_incomplete || signs.iter().any(|sign| sources.signs.contains(sign));

        let mut inputs = vec![world.setting(&format!("how Cargo starts {name}"), launch.words())];
        inputs.extend(
            World::environment().chain(sources.variables.iter().map(|name| Kind::Variable.of(name.as_str()))),
        );
        inputs
            .extend(artifact.map(|artifact| product(world, &format!("the binary {name}"), artifact.file())));
        let starts_programs = shows(STARTS_PROGRAMS);
        // Cargo builds a package's programs for its integration tests, which may start them through any crate.
        let is_integration = artifact.is_some_and(|it| !matches!(it.kind(), "lib" | "bin"));
        let programs = self
            .programs
            .iter()
            .filter(|(folder, _)| starts_programs || (is_integration && *folder == package));
        let names: BTreeSet<&str> = programs.clone().map(|(_, program)| &*program.name).collect();
        inputs.push(world.setting(&format!("the list of programs that {name} may start"), names));
        inputs.extend(programs.map(|(_, program)| program.clone()));

        let is_nearby =
            |file: &&PathBuf| self.packages.owner_of(file).is_none_or(|owner| folders.contains(owner));
        let is_everywhere = starts_programs || shows(LEAVES_ITS_PACKAGE);
        let mut files: Vec<PathBuf> =
            self.data.iter().filter(|file| is_everywhere || is_nearby(file)).cloned().collect();
        files.extend(launch.runner().filter(|runner| runner.is_file()));
        if artifact.is_none() || shows(READS_SOURCES) {
            let all = self.sources.values().flat_map(|sources| &sources.files);
            let read: Vec<&PathBuf> = if shows(READS_SOURCES) {
                all.filter(|file| is_everywhere || is_nearby(file)).chain(&sources.files).collect()
            } else {
                sources.files.iter().collect()
            };
            let edited = read.iter().find(|file| {
                !file.starts_with(&self.packages.target_directory)
                    && world::changed_since(file, self.built_from)
            });
            inputs.extend(edited.map(|file| {
                Kind::Doubt.of(format!("{} changed during the build", world.path(Kind::File, file)))
            }));
            files.extend(read.into_iter().cloned().chain(self.packages.manifests()));
        }
        if artifact.is_none() && sources.is_incomplete {
            inputs.push(Kind::Doubt.of("Cargo did not list the crate's sources"));
        }
        inputs.extend(world.files(&format!("the list of files that {name} may read"), &files));
        inputs
    }
}

impl Sources {
    fn of(artifact: &Artifact, root: &Path) -> Self {
        let Some(files) = artifact.sources(root) else {
            return Self { is_incomplete: true, ..Self::default() };
        };
        let mut sources = Self::default();
        // What a build script or a macro does happens before the tests run.
        let runs_with_tests = artifact.runs_with_tests();
        for text in files.iter().filter(|file| runs_with_tests && is_rust(file)).flat_map(fs::read) {
            sources.scan(&String::from_utf8_lossy(&text));
        }
        Self { files, ..sources }
    }

    fn scan(&mut self, text: &str) {
        // Doc comments stay, since they hold doctests.
        for line in text.lines().filter(|line| !line.trim_start().starts_with("// ")) {
            let line = without_included_paths(line);
            let signs = [STARTS_PROGRAMS, READS_SOURCES, LEAVES_ITS_PACKAGE].into_iter().flatten();
            self.signs.extend(signs.filter(|sign| line.contains(**sign)));
            let named = ["var(\"", "var_os(\""].into_iter().flat_map(|call| line.split(call).skip(1));
            self.variables.extend(named.filter_map(|rest| Some(rest.split_once('"')?.0.to_owned())));
        }
    }

    fn extend(&mut self, more: &Self) {
        self.files.extend(more.files.iter().cloned());
        self.signs.extend(&more.signs);
        self.variables.extend(more.variables.iter().cloned());
        self.is_incomplete |= more.is_incomplete;
    }
}

/// The compiler reads these, so they say nothing of what a test does.
fn without_included_paths(line: &str) -> Cow<'_, str> {
    let mut line = Cow::from(line);
    for (start, end) in
        [("include!(", ')'), ("include_str!(", ')'), ("include_bytes!(", ')'), ("#[path", ']')]
    {
        while let Some((before, rest)) = line.split_once(start) {
            line = [before, rest.split_once(end).map_or("", |(_, after)| after)].concat().into();
        }
    }
    line
}

fn is_rust(file: &Path) -> bool {
    file.extension() == Some(OsStr::new("rs"))
}

fn is_manifest(file: &Path) -> bool {
    ["Cargo.toml", "Cargo.lock", "greentest.toml"].iter().any(|name| file.ends_with(name))
}

fn product(world: &World, name: &str, file: &Path) -> Input {
    let state = loaded_parts(file).unwrap_or_else(|| Digests::default().content(file));
    world.give(Kind::Product.of(name), state)
}

/// What the kernel loads of an ELF file. The rest is debug data, which any moved line changes.
fn loaded_parts(path: &Path) -> Option<Fingerprint> {
    let cache = ReadCache::new(File::open(path).ok()?);
    let binary = ElfFile64::<Endianness, _>::parse(&cache).ok()?;
    let (endian, mut file, mut hasher) = (binary.endian(), File::open(path).ok()?, blake3::Hasher::new());
    hasher.update(&binary.entry().to_le_bytes());
    let sections = binary.elf_section_table().iter();
    // A note holds the build id, which is a hash of the debug data too.
    let loaded = sections
        .filter(|it| it.sh_flags(endian).contains(elf::SHF_ALLOC) && it.sh_type(endian) != elf::SHT_NOTE);
    let mut count = 0;
    for section in loaded {
        hasher
            .update([section.sh_addr(endian), section.sh_size(endian)].map(u64::to_le_bytes).as_flattened());
        if let Some((start, length)) = section.file_range(endian) {
            file.seek(SeekFrom::Start(start)).ok()?;
            hasher.update_reader(file.by_ref().take(length)).ok()?;
        }
        count += 1;
    }
    (count > 0).then(|| hasher.finalize().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_path_of_an_included_file_is_passed_over() {
        let mut sources = Sources::default();
        sources.scan(r#"#[path = "../a.rs"] mod a; Command::new(include_str!("../name")).arg(var("X")); include!("b.rs");"#);
        assert_eq!(
            (Vec::from_iter(sources.signs), Vec::from_iter(sources.variables)),
            (vec!["Command"], vec!["X".to_owned()])
        );
    }
}
