//! `export` and `import`, which move a store between machines. An export is a copy of the SQLite file, so the
//! store's migrations also upgrade old exports.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, TransactionBehavior};
use serde::Serialize;
use tempfile::TempDir;

use super::{MIGRATIONS, ProfileConditions, Store, connect, passes};
use crate::platform::output_file;

const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";

/// "grnt" in ASCII. It is written to an export's SQLite header, to mark the file as greentest's.
const APPLICATION_ID: u32 = 0x6772_6e74;

/// The bits of a part's fingerprint that an export keeps. Four bits show which variable has changed in 15 of 16
/// cases. They cannot confirm a guess, since one in 16 of all wrong guesses has the same bits.
const EXPORTED_BITS: i64 = 0b1111;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct RowCounts {
    pub runs: u32,
    pub samples: u32,
    pub passes: u32,
}

impl RowCounts {
    fn of(connection: &Connection) -> Result<Self> {
        let query =
            "SELECT (SELECT count(*) FROM run), (SELECT count(*) FROM sample), (SELECT count(*) FROM pass)";
        let read = |row: &rusqlite::Row<'_>| {
            Ok(Self { runs: row.get(0)?, samples: row.get(1)?, passes: row.get(2)? })
        };
        Ok(connection.query_one(query, [], read)?)
    }
}

/// A temporary copy of an export, checked and migrated to the current schema.
pub struct Export {
    pub store: Store,
    _scratch: TempDir,
}

impl Export {
    pub fn is_sqlite_file(file: &Path) -> io::Result<bool> {
        let mut start = Vec::new();
        File::open(file)?.take(SQLITE_MAGIC.len() as u64).read_to_end(&mut start)?;
        Ok(start == SQLITE_MAGIC)
    }

    pub fn open(file: &Path) -> Result<Self> {
        const DAMAGED: &str = "it is damaged or cut short; export it again, and move it as a binary file";
        const NOT_AN_EXPORT: &str = "it is not a file that `greentest export` wrote";
        ensure!(Self::is_sqlite_file(file)?, NOT_AN_EXPORT);
        let scratch = tempfile::tempdir().context("cannot make a temporary folder; check TMPDIR")?;
        let path = scratch.path().join("export");
        io::copy(&mut File::open(file)?, &mut File::create(&path)?)?;

        let connection = Connection::open(&path)?;
        let id = connection.pragma_query_value(None, "application_id", |row| row.get::<_, i64>(0));
        ensure!(id.context(DAMAGED)? == i64::from(APPLICATION_ID), NOT_AN_EXPORT);
        let integrity = connection.pragma_query_value(None, "integrity_check", |row| row.get::<_, String>(0));
        ensure!(integrity.context(DAMAGED)? == "ok", DAMAGED);
        let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if version as usize > MIGRATIONS.len() {
            bail!("a newer greentest wrote it (schema {version}); upgrade this one");
        }
        drop(connection);

        let store =
            Store { connection: connect(&path, MIGRATIONS)?, scope: ProfileConditions::default(), path };
        // Check the rows now, since importing an unreadable row would make the receiving store unusable.
        store.check_rows().context(DAMAGED)?;
        Ok(Self { store, _scratch: scratch })
    }
}

/// Makes a copy of the store useless for testing guesses of the value of a single variable or property, unless a
/// test has asked for it by name.
fn remove_secrets(copy: &mut Connection) -> Result<()> {
    // Nothing is lost with these passes: they were recorded under earlier rules, and can never be valid again.
    copy.execute_batch(
        "DELETE FROM pass WHERE has_parts_as_facts; DELETE FROM failure WHERE has_parts_as_facts",
    )?;
    passes::delete_unused_facts(copy)?;
    copy.execute("UPDATE part SET state = state & ?1, mask = mask & ?1", [EXPORTED_BITS])?;
    // Deleted rows stay in the file until it is rebuilt.
    Ok(copy.execute_batch("VACUUM")?)
}

impl Store {
    pub fn export(&self, file: &Path) -> Result<RowCounts> {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder; check TMPDIR")?;
        let path = scratch.path().join("export");
        let copied = self.connection.execute("VACUUM INTO ?", [path.to_string_lossy()]);
        copied.map_err(|error| self.explain_error(error.into(), "cannot copy the store"))?;
        let mut copy = Connection::open(&path)?;
        remove_secrets(&mut copy)?;
        copy.pragma_update(None, "application_id", APPLICATION_ID)?;
        let counts = RowCounts::of(&copy)?;
        drop(copy);
        output_file::write(file, |to| Ok(io::copy(&mut File::open(&path)?, to).map(drop)?))?;
        Ok(counts)
    }

    /// Merges one export in a single transaction, and returns how many rows were added.
    pub fn import(&mut self, export: Export) -> Result<RowCounts> {
        let Export { store: Self { connection, path, .. }, _scratch } = export;
        drop(connection);
        let before = RowCounts::of(&self.connection)?;
        self.connection.execute("ATTACH ? AS theirs", [path.to_string_lossy()])?;
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute_batch(include_str!("merge.sql"))?;
        transaction.commit()?;
        self.connection.execute_batch("DETACH theirs")?;
        let after = RowCounts::of(&self.connection)?;
        Ok(RowCounts {
            runs: after.runs - before.runs,
            samples: after.samples - before.samples,
            passes: after.passes.saturating_sub(before.passes),
        })
    }
}
