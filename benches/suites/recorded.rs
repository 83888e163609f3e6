//! Reads the inputs that greentest has recorded for each test class from its store.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, ensure};
use rusqlite::{Connection, OpenFlags, Row};

/// The names of one pass's facts, by their kind. `src/domain/input.rs` has the kinds.
#[derive(Default)]
pub struct Facts(BTreeMap<String, BTreeSet<String>>);

impl Facts {
    pub fn names(&self, kind: &str) -> impl Iterator<Item = &str> {
        self.0.get(kind).into_iter().flatten().map(String::as_str)
    }

    /// Whether there is a fact of this name and of any of these kinds.
    pub fn has(&self, kinds: &[&str], name: &str) -> bool {
        kinds.iter().filter_map(|kind| self.0.get(*kind)).any(|names| names.contains(name))
    }

    /// Such a pass never lets its class be skipped, so it cannot have a hole.
    pub fn proves_nothing(&self) -> bool {
        ["outside", "exposure", "doubt"].iter().any(|kind| self.0.contains_key(*kind))
    }
}

fn ids(row: &Row<'_>, column: usize) -> rusqlite::Result<Vec<i64>> {
    let (ids, _) = row.get_ref(column)?.as_blob()?.as_chunks();
    Ok(ids.iter().map(|&id| i64::from_le_bytes(id)).collect())
}

/// The passes of the latest run, by the name of their class.
pub fn latest(store: &Path) -> Result<BTreeMap<String, Facts>> {
    let store = Connection::open_with_flags(store, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let mut passes = store.prepare("SELECT unit, chunks FROM pass WHERE run = (SELECT max(id) FROM run)")?;
    let mut chunk = store.prepare("SELECT facts FROM chunk WHERE id = ?")?;
    let mut fact = store.prepare("SELECT kind, name FROM fact WHERE id = ?")?;
    let mut classes = BTreeMap::new();
    for pass in passes.query_map([], |row| Ok((row.get::<_, String>(0)?, ids(row, 1)?)))? {
        let (unit, chunks) = pass?;
        let mut facts = Facts::default();
        for id in chunks {
            for id in chunk.query_one([id], |row| ids(row, 0))? {
                let (kind, name) = fact.query_one([id], |row| Ok((row.get(0)?, row.get(1)?)))?;
                facts.0.entry(kind).or_default().insert(name);
            }
        }
        let class = unit.rsplit('/').next().unwrap_or(&unit);
        ensure!(classes.insert(class.to_owned(), facts).is_none(), "two units are named {class}");
    }
    Ok(classes)
}
