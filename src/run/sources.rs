//! Reads units' sources, and keeps only the data that ordering and profiles need.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::domain::unit::{Fingerprint, UnitId};
use crate::flaky;
use crate::flaky::model::terms::{Terms, Vocabulary};
use crate::flaky::model::text::TextFeatures;
use crate::flaky::model::weights::{FeatureExtractor, Weights};

#[derive(Clone, Default)]
pub struct Source {
    /// Relative to the project's root.
    pub path: Option<PathBuf>,
    pub fingerprint: Fingerprint,
    pub terms: Terms,
}

pub struct Sources {
    root: PathBuf,
    vocabulary: Vocabulary,
    extractor: Option<FeatureExtractor>,
    texts: HashMap<UnitId, TextFeatures>,
    /// The last file that was read. The test modules of one Rust file are listed together, and may be thousands.
    last_file: Option<Source>,
}

impl Sources {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            vocabulary: Vocabulary::default(),
            extractor: None,
            texts: HashMap::new(),
            last_file: None,
        }
    }

    /// The unit's source file, or its name if it has no file that can be read.
    fn read_bytes(&self, unit: &UnitId, path: Option<&Path>) -> Vec<u8> {
        path.and_then(|path| fs::read(self.root.join(path)).ok()).unwrap_or_else(|| unit.as_str().into())
    }

    pub fn read(&mut self, unit: &UnitId, path: Option<&Path>) -> Source {
        let relative = path.map(|path| path.strip_prefix(&self.root).unwrap_or(path).to_owned());
        if let Some(source) = self.last_file.as_ref().filter(|source| source.path == relative) {
            return source.clone();
        }
        let bytes = self.read_bytes(unit, path);
        let terms = self.vocabulary.count(&String::from_utf8_lossy(&bytes));
        let source = Source { path: relative, fingerprint: Fingerprint::of(&bytes), terms };
        self.last_file = (bytes != unit.as_str().as_bytes()).then(|| source.clone());
        source
    }

    /// The unit's source in the form that the model for estimating costs takes.
    pub(super) fn text(&mut self, unit: &UnitId, path: Option<&Path>) -> TextFeatures {
        if !self.texts.contains_key(unit) {
            let bytes = self.read_bytes(unit, path);
            let source = String::from_utf8_lossy(&bytes);
            let extractor = self.extractor.get_or_insert_with(|| FeatureExtractor::new(&Weights::shipped()));
            self.texts.insert(unit.clone(), extractor.read(unit.as_str(), flaky::words_of(&source, path)));
        }
        self.texts[unit].clone()
    }
}
