//! The parts of a 64-bit ELF or Mach-O executable that are loaded into memory, in one form for both formats.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use object::{
    Architecture, BinaryFormat, Object, ObjectKind, ObjectSection, ObjectSegment, ObjectSymbol, ReadCache,
    RelocationTarget, SectionFlags, SectionKind, elf,
};

/// The size of a pointer, in bytes.
pub const WORD: u64 = 8;

/// A pointer in a Mach-O file keeps its target in these bits. The others tell the loader how to adjust it.
const MACH_O_TARGET_BITS: u64 = (1 << 36) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Code,
    /// Constants that hold no pointer, such as strings.
    PlainConstants,
    /// Constants that may hold pointers, such as vtables.
    Constants,
    Variables,
    /// The global offset table, which has one pointer for each function or variable that code reaches through it.
    OffsetTable,
    /// Any other writable section, such as the list of constructors or the initial values of thread-locals.
    Other,
}

pub struct Section {
    pub role: Role,
    pub range: Range<u64>,
    /// Empty if the section starts out as zeros.
    pub bytes: Vec<u8>,
}

pub struct Symbol {
    /// As the linker knows it, that is, mangled.
    pub name: String,
    /// Empty in a Mach-O file, whose symbols have no size.
    pub range: Range<u64>,
}

pub struct Image {
    pub architecture: Architecture,
    /// Sorted by address.
    pub sections: Vec<Section>,
    /// For a Mach-O file, the address of its header, which a pointer may be relative to.
    mach_o_base: Option<u64>,
}

type Binary<'a> = object::File<'a, &'a ReadCache<File>>;

impl Image {
    /// Returns `None` for any other kind of file, and for an executable that is not position-independent, whose
    /// code holds addresses that cannot be told from numbers.
    pub fn read(path: &Path) -> Option<Self> {
        let cache = ReadCache::new(File::open(path).ok()?);
        let binary = Binary::parse(&cache).ok().filter(|it| it.is_64() && it.is_little_endian())?;
        let mach_o_base = match binary.format() {
            BinaryFormat::Elf if binary.kind() == ObjectKind::Dynamic => None,
            BinaryFormat::MachO => Some(binary.segments().map(|it| it.address()).find(|&it| it > 0)?),
            _ => return None,
        };
        let mut image =
            Self { architecture: binary.architecture(), sections: read_sections(&binary)?, mach_o_base };
        image.sections.sort_by_key(|section| section.range.start);
        image.apply_relocations(&binary);
        Some(image)
    }

    /// Fills in the pointers that an ELF file leaves for the loader to write.
    fn apply_relocations(&mut self, binary: &Binary<'_>) {
        for (address, relocation) in binary.dynamic_relocations().into_iter().flatten() {
            let is_own_pointer =
                relocation.target() == RelocationTarget::Absolute && !relocation.has_implicit_addend();
            let section = self.index_at(address).map(|index| &mut self.sections[index]);
            if let Some(section) = section.filter(|_| is_own_pointer)
                && let Some(word) = section.byte_range(address, WORD).map(|range| &mut section.bytes[range])
            {
                word.copy_from_slice(&relocation.addend().to_le_bytes());
            }
        }
    }

    fn index_at(&self, address: u64) -> Option<usize> {
        let index = self.sections.partition_point(|section| section.range.start <= address).checked_sub(1)?;
        self.sections[index].range.contains(&address).then_some(index)
    }

    pub fn section_at(&self, address: u64) -> Option<&Section> {
        self.index_at(address).map(|index| &self.sections[index])
    }

    pub fn role_at(&self, address: u64) -> Option<Role> {
        self.section_at(address).map(|section| section.role)
    }

    pub fn symbols_have_no_size(&self) -> bool {
        self.mach_o_base.is_some()
    }

    pub fn bytes(&self, address: u64, length: u64) -> Option<&[u8]> {
        let section = self.section_at(address)?;
        Some(&section.bytes[section.byte_range(address, length)?])
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        Some(u64::from_le_bytes(self.bytes(address, WORD)?.try_into().ok()?))
    }

    /// The address that the word at `address` points to, if it could be a pointer into this image.
    pub fn pointer(&self, address: u64) -> Option<u64> {
        let word = self.word(address)?;
        let target = match self.mach_o_base {
            Some(base) if word & MACH_O_TARGET_BITS < base => base + (word & MACH_O_TARGET_BITS),
            Some(_) => word & MACH_O_TARGET_BITS,
            None => word,
        };
        self.role_at(target).map(|_| target)
    }

    /// Whether a `core::panic::Location` starts at `address`: the name of a Rust file, and then a line and a column.
    pub fn is_location(&self, address: u64) -> bool {
        let is_location = || {
            let file = self.bytes(self.pointer(address)?, self.word(address + WORD)?)?;
            let position = self.word(address + 2 * WORD)?;
            Some(file.ends_with(b".rs") && position.trailing_zeros() < 32 && position >> 32 > 0)
        };
        is_location().unwrap_or(false)
    }

    /// The address of each word that holds a location's line and column.
    pub fn line_numbers(&self) -> impl Iterator<Item = u64> {
        let constants = self.sections.iter().filter(|section| section.role == Role::Constants);
        constants.flat_map(Section::words).filter(|&it| self.is_location(it)).map(|it| it + 2 * WORD)
    }
}

impl Section {
    /// The addresses of the section's aligned words.
    pub fn words(&self) -> impl Iterator<Item = u64> + use<> {
        words(self.range.start..self.range.start + self.bytes.len() as u64)
    }

    fn byte_range(&self, address: u64, length: u64) -> Option<Range<usize>> {
        let start = usize::try_from(address - self.range.start).ok()?;
        let end = start.checked_add(usize::try_from(length).ok()?)?;
        (end <= self.bytes.len()).then_some(start..end)
    }
}

/// The addresses of the aligned words that start in `range`.
pub fn words(range: Range<u64>) -> impl Iterator<Item = u64> {
    (range.start.div_ceil(WORD)..range.end.div_ceil(WORD)).map(|index| index * WORD)
}

fn read_sections(binary: &Binary<'_>) -> Option<Vec<Section>> {
    let mut sections = Vec::new();
    for section in binary.sections().filter(|section| section.size() > 0) {
        let (name, range) = (section.name().ok()?, section.address()..section.address() + section.size());
        let is_writable = match section.flags() {
            // The addresses of thread-locals that start out as zeros overlap those of the next section.
            SectionFlags::Elf { .. } if section.kind() == SectionKind::UninitializedTls => continue,
            SectionFlags::Elf { sh_flags, .. } if !sh_flags.contains(elf::SHF_ALLOC) => continue,
            SectionFlags::Elf { sh_flags, .. } => sh_flags.contains(elf::SHF_WRITE),
            _ => section.segment_name().ok()? != Some("__TEXT"),
        };
        let mut bytes = section.data().ok()?.to_vec();
        let role = match name {
            // This Mach-O section lists the constructors by 32-bit offsets. Widen them to pointers, and put
            // them after all the other sections, where there is room.
            "__init_offsets" => {
                bytes = bytes.chunks(4).flat_map(|offset| [offset, &[0; 4]].concat()).collect();
                let start =
                    binary.sections().map(|it| it.address() + it.size()).max()?.next_multiple_of(WORD);
                sections.push(Section { role: Role::Other, range: start..start + bytes.len() as u64, bytes });
                continue;
            }
            _ if section.kind() == SectionKind::Text => Role::Code,
            _ if !is_writable => Role::PlainConstants,
            ".got" | "__got" => Role::OffsetTable,
            ".data.rel.ro" | "__const" => Role::Constants,
            ".data" | ".bss" | "__data" | "__bss" | "__common" => Role::Variables,
            _ => Role::Other,
        };
        sections.push(Section { role, range, bytes });
    }
    Some(sections)
}

/// The symbols that an executable defines.
pub fn read_symbols(path: &Path) -> Option<Vec<Symbol>> {
    let cache = ReadCache::new(File::open(path).ok()?);
    let (binary, mut symbols) = (Binary::parse(&cache).ok()?, Vec::new());
    for symbol in binary.symbols().filter(ObjectSymbol::is_definition) {
        let name = String::from_utf8_lossy(symbol.name_bytes().ok()?).into_owned();
        // On Arm, `$x` and `$d` mark code and data, and may stand in the middle of a function.
        if !name.is_empty() && !name.starts_with('$') {
            symbols.push(Symbol { name, range: symbol.address()..symbol.address() + symbol.size() });
        }
    }
    Some(symbols)
}
