//! Finds the addresses that a function's machine code may refer to.
//!
//! The code is not fully decoded. Whatever looks like a reference counts as one, so the result may hold addresses
//! that the function never uses, but lacks none that rustc's code does use.

use object::Architecture;

/// Gives the references in `code`, which is loaded at the address `start`.
pub type Scanner = fn(code: &[u8], start: u64) -> Vec<u64>;

pub fn scanner(architecture: Architecture) -> Option<Scanner> {
    match architecture {
        Architecture::X86_64 => Some(scan_x86_64),
        Architecture::Aarch64 => Some(scan_arm64),
        _ => None,
    }
}

/// Position-independent code reaches other functions and data by a 32-bit offset from the end of an instruction.
/// Instructions vary in length, so every byte is tried as the start of such an offset.
fn scan_x86_64(code: &[u8], start: u64) -> Vec<u64> {
    let mut references = Vec::new();
    for (index, offset) in code.array_windows::<4>().enumerate() {
        // An instruction may end with a constant operand, which follows the offset.
        let constant_length = match code[..index] {
            // `call`, `jmp` and the conditional jumps.
            [.., 0xE8 | 0xE9] | [.., 0x0F, 0x80..=0x8F] => 0,
            // The byte before the offset says that a memory operand is relative to the instruction pointer.
            [.., operand] if operand & 0b1100_0111 != 0b0000_0101 => continue,
            [.., 0x66, 0x69 | 0x81 | 0xC7, _] => 2,
            [.., 0x69 | 0x81 | 0xC7, _] | [.., 0xF7, 0x05] => 4,
            [.., 0x6B | 0x80 | 0x83 | 0xC0 | 0xC1 | 0xC6, _] | [.., 0xF6, 0x05] => 1,
            [.., _] => 0,
            [] => continue,
        };
        let end = start + index as u64 + 4 + constant_length;
        references.push(end.wrapping_add_signed(i32::from_le_bytes(*offset).into()));
    }
    references
}

#[derive(Clone, Copy)]
struct Arm64(u32);

impl Arm64 {
    const FRAME_POINTER: u32 = 29;
    const STACK_POINTER: u32 = 31;

    fn bits(self, lowest: u32, count: u32) -> u32 {
        (self.0 >> lowest) & ((1 << count) - 1)
    }

    fn signed_bits(self, lowest: u32, count: u32) -> i64 {
        ((self.bits(lowest, count) << (32 - count)).cast_signed() >> (32 - count)).into()
    }

    fn destination(self) -> u32 {
        self.bits(0, 5)
    }

    fn base(self) -> u32 {
        self.bits(5, 5)
    }

    /// The operand of `adr` and `adrp`.
    fn address_operand(self) -> i64 {
        self.signed_bits(5, 19) * 4 + i64::from(self.bits(29, 2))
    }

    /// For `b`, `bl`, `adr` and a load of a literal: how far the target is from the instruction.
    fn distance(self) -> Option<i64> {
        match self.0 {
            it if it & 0x7C00_0000 == 0x1400_0000 => Some(self.signed_bits(0, 26) * 4),
            it if it & 0x9F00_0000 == 0x1000_0000 => Some(self.address_operand()),
            it if it & 0x3B00_0000 == 0x1800_0000 => Some(self.signed_bits(5, 19) * 4),
            _ => None,
        }
    }

    /// For an `adrp` at `address`: the page that it loads.
    fn page(self, address: u64) -> Option<u64> {
        (self.0 & 0x9F00_0000 == 0x9000_0000)
            .then(|| (address & !0xFFF).wrapping_add_signed(self.address_operand() << 12))
    }

    /// For an `add`, a load or a store: the constant that it adds to a register which could hold a page.
    fn offset(self) -> Option<u64> {
        let is_128_bits = self.0 & 0x0480_0000 == 0x0480_0000;
        let shift = match self.0 {
            _ if matches!(self.base(), Self::FRAME_POINTER | Self::STACK_POINTER) => return None,
            it if it & 0xFFC0_0000 == 0x9100_0000 => 0,
            it if it & 0x3B00_0000 == 0x3900_0000 && is_128_bits => 4,
            it if it & 0x3B00_0000 == 0x3900_0000 => self.bits(30, 2),
            _ => return None,
        };
        Some(u64::from(self.bits(10, 12)) << shift)
    }

    /// Whether this is an `add` or a 64-bit load that reads `register` and overwrites it.
    fn consumes(self, register: u32) -> bool {
        matches!(self.0 & 0xFFC0_0000, 0x9100_0000 | 0xF940_0000)
            && self.base() == register
            && self.destination() == register
    }
}

/// A distant address takes two instructions: `adrp` loads its page, and a later one adds the offset in that page.
/// Usually the second follows at once and overwrites the page. Any other page may be saved and used anywhere in
/// the function, so it is combined with every offset.
fn scan_arm64(code: &[u8], start: u64) -> Vec<u64> {
    let code: Vec<Arm64> = code.as_chunks().0.iter().map(|&bytes| Arm64(u32::from_le_bytes(bytes))).collect();
    let (mut references, mut unpaired_pages, mut unpaired_offsets) = (Vec::new(), Vec::new(), Vec::new());
    let mut instructions = code.iter().zip((start..).step_by(4)).peekable();
    while let Some((instruction, address)) = instructions.next() {
        references.extend(instruction.distance().map(|distance| address.wrapping_add_signed(distance)));
        unpaired_offsets.extend(instruction.offset());
        if let Some(page) = instruction.page(address) {
            let next = instructions.next_if(|(next, _)| next.consumes(instruction.destination()));
            match next.and_then(|(next, _)| next.offset()) {
                Some(offset) => references.push(page + offset),
                None => unpaired_pages.push(page),
            }
        }
    }
    for list in [&mut unpaired_pages, &mut unpaired_offsets] {
        list.sort_unstable();
        list.dedup();
    }
    let combinations = unpaired_pages
        .iter()
        .flat_map(|page| unpaired_offsets.iter().map(|offset| page.wrapping_add(*offset)));
    references.into_iter().chain(combinations).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_x86_64_offset_counts_from_the_end_of_its_instruction() {
        let table: [(&[u8], u64); 5] = [
            (&[0xE8, 0x10, 0, 0, 0], 0x1015),                         // call
            (&[0x48, 0x8D, 0x3D, 0xF0, 0xFF, 0xFF, 0xFF], 0x0FF7),    // lea rdi, [rip - 16]
            (&[0xC6, 0x05, 0x10, 0, 0, 0, 1], 0x1017),                // mov byte [rip + 16], 1
            (&[0x66, 0xC7, 0x05, 0x10, 0, 0, 0, 1, 0], 0x1019),       // mov word [rip + 16], 1
            (&[0x48, 0xC7, 0x05, 0x10, 0, 0, 0, 1, 0, 0, 0], 0x101B), // mov qword [rip + 16], 1
        ];
        for (code, target) in table {
            assert_eq!(scan_x86_64(code, 0x1000), [target]);
        }
    }

    #[test]
    fn an_arm64_page_is_combined_with_every_offset_unless_it_is_used_at_once() {
        let scan = |code: &[u32]| {
            scan_arm64(&code.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>(), 0x1000)
        };
        let (adrp_x8, add_x8_x8_16, ldr_x0_x9_24) = (0xB000_0008, 0x9100_4108, 0xF940_0D20);
        let (store_x8_on_stack, load_x9_from_stack, call_back) = (0xF900_07E8, 0xF940_07E9, 0x97FF_FFFF);
        assert_eq!(scan(&[call_back, adrp_x8, add_x8_x8_16, ldr_x0_x9_24]), [0x0FFC, 0x2010]);
        assert_eq!(scan(&[adrp_x8, store_x8_on_stack, load_x9_from_stack, ldr_x0_x9_24]), [0x2018]);
    }
}
