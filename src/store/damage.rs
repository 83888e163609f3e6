//! A store that SQLite cannot read is moved out of the way, so that the next run can start a new one.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Error;
use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};

/// Sets the store aside if `error` says that it is damaged, and returns the error with its cure.
pub fn set_aside_after(error: Error, store: &Path) -> Error {
    let code = error.chain().find_map(|cause| cause.downcast_ref::<rusqlite::Error>()?.sqlite_error_code());
    let Some(folder) = store.parent().filter(|_| matches!(code, Some(DatabaseCorrupt | NotADatabase))) else {
        return error;
    };
    // The whole folder goes, since a journal that stayed would be played into the new store.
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
