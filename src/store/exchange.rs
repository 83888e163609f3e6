//! Moves a store between machines. An export is a copy of the SQLite file, so the same migrations serve both.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, TransactionBehavior};
use serde::Serialize;
use tempfile::TempDir;

use super::{MIGRATIONS, Scope, Store, connect};
use crate::platform::output_file;

const SQLITE: &[u8] = b"SQLite format 3\0";

/// "grnt", in the file's header.
const APPLICATION_ID: u32 = 0x6772_6e74;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Tally {
    pub runs: u32,
    pub samples: u32,
    pub passes: u32,
}

impl Tally {
    fn of(connection: &Connection) -> Result<Self> {
        let query =
            "SELECT (SELECT count(*) FROM run), (SELECT count(*) FROM sample), (SELECT count(*) FROM pass)";
        let read = |row: &rusqlite::Row<'_>| {
            Ok(Self { runs: row.get(0)?, samples: row.get(1)?, passes: row.get(2)? })
        };
        Ok(connection.query_one(query, [], read)?)
    }
}

/// A scratch copy of an export that has been checked and brought up to date.
pub struct Export {
    pub store: Store,
    _scratch: TempDir,
}

impl Export {
    pub fn is_one(file: &Path) -> io::Result<bool> {
        let mut start = Vec::new();
        File::open(file)?.take(SQLITE.len() as u64).read_to_end(&mut start)?;
        Ok(start == SQLITE)
    }

    pub fn open(file: &Path) -> Result<Self> {
        const CUT: &str = "it is damaged or cut short; export it again, and move it as a binary file";
        const FOREIGN: &str = "it is not a file that `greentest export` wrote";
        ensure!(Self::is_one(file)?, FOREIGN);
        let scratch = tempfile::tempdir().context("cannot make a temporary folder; check TMPDIR")?;
        let path = scratch.path().join("export");
        io::copy(&mut File::open(file)?, &mut File::create(&path)?)?;

        let connection = Connection::open(&path)?;
        let id = connection.pragma_query_value(None, "application_id", |row| row.get::<_, i64>(0));
        ensure!(id.context(CUT)? == i64::from(APPLICATION_ID), FOREIGN);
        let finding = connection.pragma_query_value(None, "integrity_check", |row| row.get::<_, String>(0));
        ensure!(finding.context(CUT)? == "ok", CUT);
        let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if version as usize > MIGRATIONS.len() {
            bail!("a newer greentest wrote it (schema {version}); upgrade this one");
        }
        drop(connection);

        let store = Store { connection: connect(&path, MIGRATIONS)?, scope: Scope::default(), path };
        // A row that cannot be read would make the whole store that took it in unusable.
        store.read_every_row().context(CUT)?;
        Ok(Self { store, _scratch: scratch })
    }
}

impl Store {
    pub fn export(&self, file: &Path) -> Result<Tally> {
        let scratch = tempfile::tempdir().context("cannot make a temporary folder; check TMPDIR")?;
        let path = scratch.path().join("export");
        let copied = self.connection.execute("VACUUM INTO ?", [path.to_string_lossy()]);
        copied.map_err(|error| self.failed(error.into(), "cannot copy the store"))?;
        let copy = Connection::open(&path)?;
        copy.pragma_update(None, "application_id", APPLICATION_ID)?;
        let tally = Tally::of(&copy)?;
        drop(copy);
        output_file::write(file, |to| Ok(io::copy(&mut File::open(&path)?, to).map(drop)?))?;
        Ok(tally)
    }

    /// Merges one export, all or nothing, and returns how much more the store holds.
    pub fn import(&mut self, export: Export) -> Result<Tally> {
        let Export { store: Self { connection, path, .. }, _scratch } = export;
        drop(connection);
        let before = Tally::of(&self.connection)?;
        self.connection.execute("ATTACH ? AS theirs", [path.to_string_lossy()])?;
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute_batch(include_str!("merge.sql"))?;
        transaction.commit()?;
        self.connection.execute_batch("DETACH theirs")?;
        let after = Tally::of(&self.connection)?;
        Ok(Tally {
            runs: after.runs - before.runs,
            samples: after.samples - before.samples,
            passes: after.passes.saturating_sub(before.passes),
        })
    }
}
