//! Reads the programs and libraries that rustc has made, to fingerprint the parts that can change a test's result
//! and to find the shared libraries that they load.

use std::collections::{BTreeSet, HashSet};
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use object::read::archive::ArchiveFile;
use object::read::elf::{ElfFile64, SectionHeader};
use object::{Endianness, Object, ReadCache, elf};

use crate::domain::unit::Fingerprint;
use crate::inputs::{Digests, environment};

/// The variables that list folders for the dynamic loader. Cargo adds its own folders to them.
const SEARCH_PATHS: [&str; 3] = ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH"];

/// Where dynamic loaders look by default. `*` stands for the name of the processor.
const SYSTEM_FOLDERS: [&str; 8] = [
    "/usr/local/lib",
    "/usr/local/lib64",
    "/lib/*-linux-gnu",
    "/usr/lib/*-linux-gnu",
    "/lib64",
    "/usr/lib64",
    "/lib",
    "/usr/lib",
];

pub struct BinaryFingerprints {
    /// The fingerprint of an ELF file's loaded sections, of an rlib's members, or of the whole of any other file.
    pub code: Fingerprint,
    /// The values of the terminal and CI variables whose names occur in the file. Such variables are not normally
    /// inputs. A trace cannot show that a program reads one, so a name in the file is taken as the sign that it
    /// does.
    pub variables: Fingerprint,
}

pub struct Fingerprinter {
    /// The terminal and CI variables that are set, with their values. Only names with an underscore count, since a
    /// name such as `TTY` is part of too many other words.
    variables: Vec<(OsString, OsString)>,
    /// Searches for the names in `variables`. If it could not be built, every name counts as found.
    names: Option<AhoCorasick>,
}

impl Fingerprinter {
    pub fn new() -> Self {
        let mut variables = Vec::from_iter(environment::incidental());
        variables.retain(|(name, _)| name.as_bytes().contains(&b'_'));
        let names = AhoCorasick::new(variables.iter().map(|(name, _)| name.as_bytes())).ok();
        Self { variables, names }
    }

    pub fn fingerprint(&self, file: &Path) -> BinaryFingerprints {
        let mut found = BTreeSet::new();
        let mut search = |bytes: &[u8]| match &self.names {
            Some(_) if self.variables.is_empty() => {}
            Some(names) => found.extend(names.find_overlapping_iter(bytes).map(|it| it.pattern().as_usize())),
            None => found.extend(0..self.variables.len()),
        };
        let code = fingerprint_loaded_sections(file, &mut search).or_else(|| {
            let bytes = fs::read(file).ok()?;
            search(&bytes);
            fingerprint_archive_members(&bytes)
        });
        let variables = found.into_iter().map(|index| &self.variables[index]);
        BinaryFingerprints {
            code: code.unwrap_or_else(|| Digests::default().content(file)),
            variables: Fingerprint::of_all(
                variables.flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]),
            ),
        }
    }
}

/// Fingerprints the sections of an ELF file that are loaded into memory. The rest is debug data, which changes
/// whenever a line moves. Calls `search_data` with each loaded section that is not machine code.
fn fingerprint_loaded_sections(path: &Path, search_data: &mut dyn FnMut(&[u8])) -> Option<Fingerprint> {
    let cache = ReadCache::new(File::open(path).ok()?);
    let binary = ElfFile64::<Endianness, _>::parse(&cache).ok()?;
    let (endian, mut hasher) = (binary.endian(), blake3::Hasher::new());
    hasher.update(&binary.entry().to_le_bytes());
    let sections = binary.elf_section_table().iter();
    // Skip the note sections: one holds the build id, which is a hash that covers the debug data too.
    let loaded = sections
        .filter(|it| it.sh_flags(endian).contains(elf::SHF_ALLOC) && it.sh_type(endian) != elf::SHT_NOTE);
    let mut count = 0;
    for section in loaded {
        hasher
            .update([section.sh_addr(endian), section.sh_size(endian)].map(u64::to_le_bytes).as_flattened());
        let bytes = section.data(endian, &cache).ok()?;
        hasher.update(bytes);
        if !section.sh_flags(endian).contains(elf::SHF_EXECINSTR) {
            search_data(bytes);
        }
        count += 1;
    }
    (count > 0).then(|| hasher.finalize().into())
}

/// Fingerprints the members of an rlib without their names, which an incremental compile chooses at random.
fn fingerprint_archive_members(bytes: &[u8]) -> Option<Fingerprint> {
    let members = ArchiveFile::parse(bytes).ok()?.members();
    let members = members.map(|member| Some(Fingerprint::of(member.ok()?.data(bytes).ok()?)));
    Some(Fingerprint::of_ids(members.collect::<Option<Vec<_>>>()?))
}

/// These programs, and every place where the dynamic loader might look for a library that they name. The programs
/// are started in `folder`, and `variable` looks a name up in their environment.
pub fn with_libraries(
    programs: Vec<PathBuf>,
    folder: &Path,
    variable: impl Fn(&str) -> Option<OsString>,
) -> HashSet<PathBuf> {
    let listed = SEARCH_PATHS
        .iter()
        .filter_map(|name| variable(name))
        .flat_map(|list| env::split_paths(&list).collect::<Vec<_>>());
    let system = SYSTEM_FOLDERS.map(|folder| PathBuf::from(folder.replace('*', env::consts::ARCH)));
    let folders: Vec<PathBuf> = listed.map(|entry| folder.join(entry)).chain(system).collect();
    let (mut files, mut waiting) = (HashSet::new(), programs);
    while let Some(file) = waiting.pop() {
        if files.insert(file.clone()) {
            waiting.extend(library_candidates(&file, &folders).unwrap_or_default());
        }
    }
    files
}

/// Every path at which the loader might look for a library that `file` names. Returns `None` if `file` is missing,
/// or is not an ELF or Mach-O file.
fn library_candidates(file: &Path, folders: &[PathBuf]) -> Option<Vec<PathBuf>> {
    let cache = ReadCache::new(File::open(Some(file).filter(|it| it.is_file())?).ok()?);
    let binary = object::File::parse(&cache).ok()?;
    let file_folder = file.parent()?;
    let expand = |name: &[u8]| {
        let name = Path::new(OsStr::from_bytes(name));
        let relative = ["$ORIGIN", "${ORIGIN}", "@loader_path", "@executable_path"]
            .iter()
            .find_map(|start| name.strip_prefix(start).ok());
        relative.map_or_else(|| name.to_owned(), |rest| file_folder.join(rest))
    };
    let own_folders: Vec<PathBuf> = run_paths(&binary).into_iter().map(expand).collect();
    let mut candidates = Vec::new();
    for library in binary.import_libraries().ok()?.flatten() {
        let name = expand(library.name());
        let name = name.strip_prefix("@rpath").unwrap_or(&name);
        candidates.extend(own_folders.iter().chain(folders).map(|folder| folder.join(name)));
    }
    Some(candidates)
}

/// The folders in which a file itself says to look for its libraries.
fn run_paths<'a>(binary: &object::File<'a, &'a ReadCache<File>>) -> Vec<&'a [u8]> {
    let paths = || -> Option<Vec<&'a [u8]>> {
        match binary {
            object::File::Elf64(file) => {
                let table = file.elf_dynamic_table().ok()?;
                let entries = table.iter().filter(|it| it.tag == elf::DT_RUNPATH || it.tag == elf::DT_RPATH);
                Some(
                    entries
                        .flat_map(|it| table.string(it))
                        .flat_map(|it| it.split(|&byte| byte == b':'))
                        .collect(),
                )
            }
            object::File::MachO64(file) => {
                let commands = file.macho_load_commands().ok()?.flatten();
                let path =
                    |command: object::read::macho::LoadCommandData<'a, Endianness>| match command.variant() {
                        Ok(object::read::macho::LoadCommandVariant::Rpath(it)) => {
                            command.string(file.endian(), it.path).ok()
                        }
                        _ => None,
                    };
                Some(commands.filter_map(path).collect())
            }
            _ => None,
        }
    };
    paths().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A load command of a Mach-O file: its kind, `fixed` further words, and a string.
    fn load_command(kind: u32, fixed: u32, text: &str) -> Vec<u8> {
        let (start, size) = (12 + 4 * fixed, 64);
        let mut bytes = [kind, size, start].map(u32::to_le_bytes).concat();
        bytes.resize(start as usize, 0);
        bytes.extend(text.as_bytes());
        bytes.resize(size as usize, 0);
        bytes
    }

    #[test]
    fn a_mach_o_file_names_its_libraries_by_path_or_from_its_run_paths() {
        let (load_dylib, rpath) = (0xC, 0x8000_001C);
        let commands = [
            load_command(load_dylib, 3, "/opt/lib/libpq.dylib"),
            load_command(load_dylib, 3, "@rpath/libengine.dylib"),
            load_command(rpath, 0, "@loader_path/lib"),
        ];
        let header = [0xFEED_FACF, 0x0100_000C, 0, 2, 3, 3 * 64, 0, 0].map(u32::to_le_bytes).concat();
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("test"), [header, commands.concat()].concat()).unwrap();

        let found = library_candidates(&folder.path().join("test"), &[]).unwrap();
        assert_eq!(found, [PathBuf::from("/opt/lib/libpq.dylib"), folder.path().join("lib/libengine.dylib")]);
    }
}
