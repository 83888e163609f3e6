//! `JaCoCo`'s execution data: for each class, which of its probes were hit. A pass keeps this data as `Coverage`
//! inputs, so that a report can include the units that are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::domain::input::{Input, InputKind};

/// The start of a file, from `JaCoCo`'s `ExecutionDataWriter`: a block type, a magic number and the format's version.
/// It may also come in the middle of a file, as it does when a JVM appends to one.
const HEADER: [u8; 5] = [0x01, 0xc0, 0xc0, 0x10, 0x07];
const EXECUTION_DATA_BLOCK: u8 = 0x11;

/// One version of a class, as `JaCoCo` knows it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CoveredClass {
    /// With slashes, such as `com/acme/Cart`.
    pub name: String,
    /// A checksum of the class file.
    pub id: i64,
    pub probe_count: u32,
}

/// The probes that were hit in each class.
#[derive(Default, Debug, PartialEq, Eq)]
pub struct Coverage(BTreeMap<CoveredClass, BTreeSet<u32>>);

impl Coverage {
    pub fn add(&mut self, class: &CoveredClass, probes: impl IntoIterator<Item = u32>) {
        let probes = probes.into_iter().filter(|&probe| probe < class.probe_count);
        self.0.entry(class.clone()).or_default().extend(probes);
    }

    /// Adds the data of an input that [`inputs`](Self::inputs) has made.
    pub fn add_input(&mut self, input: &Input) {
        let parse = || {
            let (name, data) = input.name.rsplit_once(' ')?;
            let [id, count, bits] = data.split(',').collect::<Vec<_>>()[..] else { return None };
            let class = CoveredClass {
                name: name.to_owned(),
                id: id.parse().ok()?,
                probe_count: count.parse().ok()?,
            };
            Some((class, STANDARD_NO_PAD.decode(bits).ok()?))
        };
        if let Some((class, bits)) = parse() {
            let is_hit =
                |&probe: &u32| bits.get(probe as usize / 8).is_some_and(|it| it >> (probe % 8) & 1 == 1);
            self.add(&class, (0..class.probe_count).filter(is_hit));
        }
    }

    pub fn inputs(&self) -> impl Iterator<Item = Input> {
        self.0.iter().map(|(class @ CoveredClass { name, id, probe_count }, probes)| {
            let bits = STANDARD_NO_PAD.encode(packed(class, probes));
            InputKind::Coverage.of(format!("{name} {id},{probe_count},{bits}"))
        })
    }

    /// Writes the data in the format of a `jacoco.exec` file.
    pub fn write(&self, mut to: impl Write) -> io::Result<()> {
        let mut bytes = HEADER.to_vec();
        for (class, probes) in &self.0 {
            let name = cesu8::to_java_cesu8(&class.name);
            bytes.push(EXECUTION_DATA_BLOCK);
            bytes.extend(class.id.to_be_bytes());
            bytes.extend(u16::try_from(name.len()).map_err(io::Error::other)?.to_be_bytes());
            bytes.extend(&*name);
            // The count takes seven bits a byte, the lowest first. A set top bit says that another byte follows.
            let mut count = class.probe_count;
            while count > 0x7f {
                bytes.push(0x80 | count.to_le_bytes()[0]);
                count >>= 7;
            }
            bytes.push(count.to_le_bytes()[0]);
            bytes.extend(packed(class, probes));
        }
        to.write_all(&bytes)
    }
}

/// One bit for each probe, starting with the lowest bit of the first byte.
fn packed(class: &CoveredClass, probes: &BTreeSet<u32>) -> Vec<u8> {
    let mut bits = vec![0; class.probe_count.div_ceil(8) as usize];
    for probe in probes {
        bits[*probe as usize / 8] |= 1 << (probe % 8);
    }
    bits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_data_survives_as_inputs_and_is_written_in_jacocos_format() {
        let (mut coverage, mut copy, mut file) = (Coverage::default(), Coverage::default(), Vec::new());
        coverage.add(&CoveredClass { name: "a b".into(), id: -2, probe_count: 130 }, [0, 9, 129, 130]);
        coverage.inputs().for_each(|input| copy.add_input(&input));
        assert_eq!(copy, coverage);
        coverage.write(&mut file).unwrap();
        let block =
            [&[0x11][..], &[0xff; 7], &[0xfe, 0, 3], b"a b", &[0x82, 1, 1, 2], &[0; 14], &[2]].concat();
        assert_eq!(file, [&HEADER[..], &block].concat());
    }
}
