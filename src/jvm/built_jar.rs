//! A jar that the build has made, such as another module's under `mvn verify`. Its bytes hold the time of the
//! build, so it counts by the names and contents of its entries.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::Result;
use zip::ZipArchive;

use crate::domain::input::{Fact, Input, InputKind};
use crate::domain::unit::Fingerprint;
use crate::inputs::InputState;

pub struct BuiltJar {
    pub path: PathBuf,
    /// The fingerprint of each entry's content, sorted by the entry's name.
    entries: Vec<(String, Fingerprint)>,
}

impl BuiltJar {
    pub fn read(path: &Path) -> Result<Self> {
        let mut archive = ZipArchive::new(BufReader::new(File::open(path)?))?;
        let mut entries = Vec::new();
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
            entries.push((name, blake3::Hasher::new().update_reader(entry)?.finalize().into()));
        }
        entries.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(Self { path: path.to_owned(), entries })
    }

    /// The names of its classes, with slashes.
    pub fn classes(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().filter_map(|(name, _)| name.strip_suffix(".class"))
    }

    /// Each resource is a part of the input, named like `target/shop.jar!/git.properties`. All the classes and
    /// folders are one more part.
    pub fn input(&self, input_state: &InputState) -> Input {
        let jar = input_state.path(InputKind::File, &self.path);
        let is_resource = |name: &str| !name.ends_with('/') && name.strip_suffix(".class").is_none();
        let (resources, code): (Vec<_>, Vec<_>) =
            self.entries.iter().partition(|(name, _)| is_resource(name));
        let fact = |(name, state): &(String, Fingerprint)| Fact {
            input: InputKind::File.of(format!("{jar}!/{name}")),
            state: *state,
        };
        let code = Fact {
            input: InputKind::Product.of(format!("a class in {jar}")),
            state: Fingerprint::of_ids(code.into_iter().map(|entry| fact(entry).id())),
        };
        input_state
            .set_parts(InputKind::Product.of(jar.name.clone()), resources.into_iter().map(fact).chain([code]))
    }
}
