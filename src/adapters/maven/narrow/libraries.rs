//! Finds the project's classes that the jars on a class path refer to.
//!
//! A test library may be built on an earlier release of the project. A source can then depend on one of the
//! project's classes through the library's, where a search of the sources does not see it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use zip::ZipArchive;

use super::source;
use crate::inputs::{Stamp, stamp};
use crate::platform::cache_file;

/// What each jar was found to refer to. It is cached, since reading all the classes of a large class path is slow.
#[derive(Default, Serialize, Deserialize)]
pub struct Libraries {
    packages: BTreeSet<String>,
    jars: BTreeMap<PathBuf, (Stamp, BTreeSet<String>)>,
}

impl Libraries {
    const FILE: &str = "libraries.json";

    /// The words in the names that `jars` refer to in these `packages` or below them. A package is given as in
    /// `com/acme/`.
    pub fn words(
        jars: &[&PathBuf],
        packages: &BTreeSet<String>,
        checkout: &Path,
    ) -> Result<BTreeSet<String>> {
        let file = checkout.join(Self::FILE);
        let mut cache: Self = cache_file::read(&file).unwrap_or_default();
        if !packages.iter().all(|package| cache.packages.iter().any(|known| package.starts_with(known))) {
            cache.packages.extend(packages.iter().cloned());
            cache.jars.clear();
        }
        let (search, mut words, mut is_saved) = (AhoCorasick::new(&cache.packages)?, BTreeSet::new(), true);
        for &jar in jars {
            let now = stamp(&fs::metadata(jar)?);
            if cache.jars.get(jar).is_none_or(|(then, _)| *then != now) {
                cache.jars.insert(jar.clone(), (now, words_in_jar(jar, &search)?));
                is_saved = false;
            }
            words.extend(cache.jars[jar].1.iter().cloned());
        }
        if !is_saved {
            cache_file::write(&file, &cache);
        }
        Ok(words)
    }
}

fn words_in_jar(jar: &Path, packages: &AhoCorasick) -> Result<BTreeSet<String>> {
    let (mut archive, mut words) = (ZipArchive::new(BufReader::new(File::open(jar)?))?, BTreeSet::new());
    for index in 0..archive.len() {
        let (mut entry, mut bytes) = (archive.by_index(index)?, Vec::new());
        if Path::new(&*entry.name()?).extension().is_some_and(|it| it == "class") {
            entry.read_to_end(&mut bytes)?;
            words.extend(words_in_class(&bytes, packages));
        }
    }
    Ok(words)
}

fn words_in_class(bytes: &[u8], packages: &AhoCorasick) -> Vec<String> {
    // A class's name follows either the `L` of a descriptor or its own length, which takes two bytes.
    let starts_name = |at: usize| matches!(bytes[..at], [.., b'L'] | [.., 0 | 1, _]);
    let mut words = Vec::new();
    for found in packages.find_overlapping_iter(bytes).filter(|found| starts_name(found.start())) {
        let name = bytes[found.end()..].split(|&byte| byte < b' ' || b";<".contains(&byte)).next();
        let name = String::from_utf8_lossy(name.unwrap_or_default());
        words.extend(source::words(name.rsplit('/').next().unwrap_or_default()).map(str::to_owned));
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_only_from_the_start_of_its_package() {
        let class = b"\x01\x00\x06t/Cart\x01\x00\x20(Lt/deep/Till$Line<Ljunit/Test;>;)V\x01\x00\x09api/t/Not";
        let words = words_in_class(class, &AhoCorasick::new(["t/"]).unwrap());
        assert_eq!(words, ["Cart", "Till", "Line"]);
    }
}
