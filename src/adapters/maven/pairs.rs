//! Our end of `Pairs.java`: keys and values in turn, where keys may repeat.

use std::collections::HashMap;
use std::path::PathBuf;

#[derive(Default)]
pub struct Pairs(HashMap<String, Vec<String>>);

impl Pairs {
    /// A blank value counts as none.
    pub fn new(fields: &[String]) -> Self {
        let mut pairs: HashMap<String, Vec<String>> = HashMap::new();
        for pair in fields.chunks_exact(2).filter(|pair| !pair[1].trim().is_empty()) {
            pairs.entry(pair[0].clone()).or_default().push(pair[1].clone());
        }
        Self(pairs)
    }

    pub fn all(&self, key: &str) -> &[String] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn get(&self, key: &str) -> &str {
        self.all(key).first().map_or("", |value| value.trim())
    }

    pub fn is(&self, key: &str) -> bool {
        self.get(key) == "true"
    }

    pub fn paths(&self, key: &str) -> Vec<PathBuf> {
        self.all(key).iter().map(PathBuf::from).collect()
    }
}
