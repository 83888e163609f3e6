//! Reads the programs and libraries that rustc has made, to fingerprint the parts that can change a test's result
//! and to find the shared libraries that they load.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use object::read::archive::ArchiveFile;
use object::read::macho::{LoadCommandVariant, MachOFile64};
use object::{Endianness, Object, ObjectSection, ReadCache, ReadRef, SectionFlags, SectionKind, elf, macho};

use super::image::{Image, WORD};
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
    /// The fingerprint of what the loader reads of an executable, of an rlib's members, or of the whole of any
    /// other file.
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

    /// The fingerprint of all the variables that a file might name.
    pub fn all_variables(&self) -> Fingerprint {
        Fingerprint::of_all(
            self.variables.iter().flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]),
        )
    }

    /// Like [`fingerprint`](Self::fingerprint), but without the lines and columns that a panic would print. They
    /// change whenever code moves, as it does below a new comment.
    pub fn fingerprint_without_lines(&self, file: &Path) -> BinaryFingerprints {
        let lines: Vec<u64> =
            Image::read(file).map(|image| image.line_numbers().collect()).unwrap_or_default();
        self.fingerprint_without(file, &lines)
    }

    pub fn fingerprint(&self, file: &Path) -> BinaryFingerprints {
        self.fingerprint_without(file, &[])
    }

    /// `ignored` are the addresses of words that do not count.
    fn fingerprint_without(&self, file: &Path, ignored: &[u64]) -> BinaryFingerprints {
        let mut found = BTreeSet::new();
        let mut search = |bytes: &[u8]| match &self.names {
            Some(_) if self.variables.is_empty() => {}
            Some(names) => found.extend(names.find_overlapping_iter(bytes).map(|it| it.pattern().as_usize())),
            None => found.extend(0..self.variables.len()),
        };
        let code = fingerprint_executable(file, ignored, &mut search).or_else(|| {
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

/// Fingerprints what the loader reads of a program or a shared library. The rest is debug data, which changes
/// whenever a line moves. Calls `search_data` with each loaded section that is not machine code.
fn fingerprint_executable(
    path: &Path,
    ignored: &[u64],
    search_data: &mut dyn FnMut(&[u8]),
) -> Option<Fingerprint> {
    let cache = ReadCache::new(File::open(path).ok()?);
    let (binary, mut hasher) = (object::File::parse(&cache).ok()?, blake3::Hasher::new());
    hasher.update(&binary.entry().to_le_bytes());
    let is_loaded = |section: &object::Section<'_, '_, _>| match section.flags() {
        // Skip the note sections: one holds the build id, which is a hash that covers the debug data too.
        SectionFlags::Elf { sh_type, sh_flags } => {
            sh_flags.contains(elf::SHF_ALLOC) && sh_type != elf::SHT_NOTE
        }
        _ => true,
    };
    let mut count = 0;
    for section in binary.sections().filter(is_loaded) {
        hasher.update([section.address(), section.size()].map(u64::to_le_bytes).as_flattened());
        let mut bytes = Cow::from(section.data().ok()?);
        for offset in ignored.iter().filter_map(|address| address.checked_sub(section.address())) {
            let word = usize::try_from(offset).ok()?..usize::try_from(offset + WORD).ok()?;
            if word.end <= bytes.len() {
                bytes.to_mut()[word].fill(0);
            }
        }
        hasher.update(&bytes);
        if section.kind() != SectionKind::Text {
            search_data(&bytes);
        }
        count += 1;
    }
    if let object::File::MachO64(file) = &binary {
        loader_instructions(file)?.iter().for_each(|bytes| _ = hasher.update(bytes));
    }
    (count > 0).then(|| hasher.finalize().into())
}

/// What a Mach-O file tells the loader outside its sections: which libraries to load, and which of their symbols to
/// bind. The symbol table is left out, since it holds the debug map, with the name and time of each object file. So
/// are the UUID and the signature, which are hashes that cover the debug map.
fn loader_instructions<'a>(file: &MachOFile64<'a, Endianness, &'a ReadCache<File>>) -> Option<Vec<&'a [u8]>> {
    let (endian, mut parts) = (file.endian(), Vec::new());
    for command in file.macho_load_commands().ok()? {
        let command = command.ok()?;
        let tables = match command.variant().ok()? {
            LoadCommandVariant::DyldInfo(it) => vec![
                (it.rebase_off, it.rebase_size),
                (it.bind_off, it.bind_size),
                (it.weak_bind_off, it.weak_bind_size),
                (it.lazy_bind_off, it.lazy_bind_size),
                (it.export_off, it.export_size),
            ],
            LoadCommandVariant::LinkeditData(it) if command.cmd() != macho::LC_CODE_SIGNATURE => {
                vec![(it.dataoff, it.datasize)]
            }
            LoadCommandVariant::LinkeditData(_)
            | LoadCommandVariant::Segment64(..)
            | LoadCommandVariant::Symtab(_)
            | LoadCommandVariant::Dysymtab(_)
            | LoadCommandVariant::Uuid(_) => continue,
            _ => {
                parts.push(command.raw_data());
                continue;
            }
        };
        for (offset, size) in tables {
            parts.push(file.data().read_bytes_at(offset.get(endian).into(), size.get(endian).into()).ok()?);
        }
    }
    Some(parts)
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
                        Ok(LoadCommandVariant::Rpath(it)) => command.string(file.endian(), it.path).ok(),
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
