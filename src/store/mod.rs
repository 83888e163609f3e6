//! The SQLite database that keeps a project's profiles, history and passes between runs.
//!
//! `load` reads a `History` before a run, and `save` writes the run's events. Each sample is committed as it
//! arrives, so a run that is killed keeps what it has measured.

mod damage;
mod exchange;
mod load;
pub mod machine;
mod outcomes;
mod passes;
mod report_queries;
mod save;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use meters::Kind;
use rusqlite::functions::FunctionFlags;
use rusqlite::{Connection, TransactionBehavior};

pub use exchange::{Export, RowCounts};

use crate::domain::history::Subject;
use crate::domain::unit::{Fingerprint, FixtureId, ModuleId, UnitId};
use crate::platform::project;

/// Each migration raises the schema's version by one. Add to the end, and never change the SQL of a released one.
const MIGRATIONS: &[&str] = &[
    include_str!("001_initial.sql"),
    include_str!("002_passes.sql"),
    include_str!("003_pace.sql"),
    include_str!("004_failures.sql"),
    include_str!("005_exchange.sql"),
    include_str!("006_compact.sql"),
];

/// The conditions under which costs are measured. A run reads and adds to the profiles of its own scope. Costs
/// from different scopes are not comparable.
#[derive(Clone, Debug)]
pub struct ProfileConditions {
    pub machine: String,
    pub meter: Kind,
    /// The build tool's arguments that change what a unit does.
    pub mode: String,
    /// Whether `--isolate` is set.
    pub isolated: bool,
}

impl Default for ProfileConditions {
    fn default() -> Self {
        Self { machine: String::new(), meter: Kind::Model, mode: String::new(), isolated: false }
    }
}

pub struct Store {
    connection: Connection,
    pub scope: ProfileConditions,
    path: PathBuf,
}

impl Store {
    pub fn open(path: &Path, scope: ProfileConditions) -> Result<Self> {
        path.parent().map_or(Ok(()), project::create_private)?;
        let connection = connect(path, MIGRATIONS)
            .with_context(|| format!("cannot use the store {}", path.display()))
            .map_err(|error| damage::set_aside_after(error, path))?;
        Ok(Self { connection, scope, path: path.to_owned() })
    }

    /// Adds `what` to an error as context. If the error shows that the store is damaged, also moves the store
    /// aside.
    fn explain_error(&self, error: anyhow::Error, what: &'static str) -> anyhow::Error {
        damage::set_aside_after(error.context(what), &self.path)
    }
}

fn connect(path: &Path, migrations: &[&str]) -> Result<Connection> {
    let mut connection = Connection::open(path)?;
    // Wait if the store is locked. Runs in other worktrees share the store, but each run holds the lock only
    // briefly.
    connection.busy_timeout(Duration::from_secs(10))?;
    let version = |connection: &Connection| {
        connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))
    };
    let found = version(&connection)?;
    if found as usize > migrations.len() {
        bail!(
            "a newer greentest wrote it (schema {found}); upgrade, or set GREENTEST_HOME to another folder"
        );
    }
    // With these two settings a commit does not wait for the disk, and yet survives a crash of this process.
    connection.pragma_update(None, "journal_mode", "wal")?;
    connection.pragma_update(None, "synchronous", "normal")?;
    // Use a large cache, since look-ups of facts are scattered over their table. A negative size is in KiB, and
    // the memory is allocated only as needed.
    connection.pragma_update(None, "cache_size", -32 * 1024)?;
    if (found as usize) < migrations.len() {
        connection.create_scalar_function("fingerprint", 1, FunctionFlags::SQLITE_DETERMINISTIC, |call| {
            Ok(Fingerprint::of(call.get::<String>(0)?.as_bytes()).0)
        })?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Read the version again under the lock, since another run may have migrated the store meanwhile.
        for (number, migration) in (1_u32..).zip(migrations).skip(version(&transaction)? as usize) {
            transaction.execute_batch(migration).context("it cannot be brought up to date")?;
            transaction.pragma_update(None, "user_version", number)?;
        }
        transaction.commit()?;
    }
    Ok(connection)
}

/// The values that stand for `subject` in the `kind` and `name` columns of the `profile` table.
fn columns(subject: &Subject) -> (&'static str, &str) {
    match subject {
        Subject::Unit(unit) => ("unit", unit.as_str()),
        Subject::Fixture(fixture) => ("fixture", fixture.as_str()),
        Subject::Startup => ("startup", ""),
        Subject::Build(module) => ("build", module.as_str()),
        Subject::Launch(module) => ("launch", module.as_str()),
        Subject::Close(module) => ("close", module.as_str()),
        Subject::Tail => ("tail", ""),
    }
}

/// The inverse of `columns`.
fn subject(kind: &str, name: &str) -> Option<Subject> {
    Some(match kind {
        "unit" => Subject::Unit(UnitId::new(name)),
        "fixture" => Subject::Fixture(FixtureId::new(name)),
        "startup" => Subject::Startup,
        "build" => Subject::Build(ModuleId::new(name)),
        "launch" => Subject::Launch(ModuleId::new(name)),
        "close" => Subject::Close(ModuleId::new(name)),
        "tail" => Subject::Tail,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const FIRST: &str = "CREATE TABLE note (text TEXT); INSERT INTO note VALUES ('kept');";
    const SECOND: &str = "ALTER TABLE note ADD COLUMN stars INTEGER DEFAULT 5;";

    #[test]
    fn a_migration_runs_once_and_keeps_the_data() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store");
        drop(connect(&path, &[FIRST]).unwrap());
        for _ in 0..2 {
            let connection = connect(&path, &[FIRST, SECOND]).unwrap();
            let row = connection
                .query_one("SELECT text, stars FROM note", [], |row| Ok((row.get(0)?, row.get(1)?)));
            assert_eq!(row, Ok(("kept".to_owned(), 5)));
        }
    }

    #[test]
    fn a_migration_that_fails_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store");
        drop(connect(&path, &[FIRST]).unwrap());
        assert!(connect(&path, &[FIRST, "DROP TABLE note; nonsense"]).is_err());
        assert_eq!(
            connect(&path, &[FIRST]).unwrap().query_one("SELECT count(*) FROM note", [], |row| row.get(0)),
            Ok(1)
        );
    }

    #[test]
    fn a_newer_store_is_refused_and_untouched() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store");
        drop(connect(&path, &[FIRST, SECOND]).unwrap());
        let before = fs::read(&path).unwrap();
        assert!(connect(&path, &[FIRST]).unwrap_err().to_string().contains("newer greentest"));
        assert_eq!(fs::read(&path).unwrap(), before);
    }
}
