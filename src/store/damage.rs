//! A store that SQLite cannot read is moved out of the way, so that the next run can start a new one.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Error;
use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};

/// If `error` says that the store is damaged, renames the store's folder and returns an error that tells the user
/// so. Returns any other error unchanged.
pub fn set_aside_after(error: Error, store: &Path) -> Error {
    let code = error.chain().find_map(|cause| cause.downcast_ref::<rusqlite::Error>()?.sqlite_error_code());
    let Some(folder) = store.parent().filter(|_| matches!(code, Some(DatabaseCorrupt | NotADatabase))) else {
        return error;
    };
    // Move the whole folder, or SQLite would replay the old write-ahead log into the new store.
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
    let aside = folder.with_extension(format!("damaged-{now}"));
    let cause = error.root_cause();
    Error::msg(match fs::rename(folder, &aside) {
        Ok(()) => format!(
            "the store is damaged ({cause}); it is set aside in {}, and the next run starts a new one",
            aside.display()
        ),
        Err(why) => format!(
            "the store in {} is damaged ({cause}) and cannot be set aside ({why}); move it away",
            folder.display()
        ),
    })
}
