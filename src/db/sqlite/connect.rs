//! Opening files, and SQLite's errors in our terms.

use std::path::Path;
use std::sync::Once;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use crate::cancel::Cancel;
use crate::error::{Error, Result};

/// How long another program's lock is waited for.
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// Opens a file that exists. Its statements stop when the job is cancelled.
pub fn open(path: &Path, flags: OpenFlags, cancel: &Cancel) -> rusqlite::Result<Connection> {
    static QUIET: Once = Once::new();
    // Counting memory takes one lock for each allocation of every connection.
    // SAFETY: the option takes one integer. Once SQLite is in use, the call changes nothing.
    QUIET.call_once(|| _ = unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0) });
    let mut connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    let running = cancel.clone();
    connection.progress_handler(10_000, Some(move || running.is_cancelled()))?;
    wait_for_locks(&mut connection, BUSY_TIMEOUT, cancel)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, false)?;
    Ok(connection)
}

/// Has the connection wait this long for another program's lock, unless the job is cancelled.
pub fn wait_for_locks(connection: &mut Connection, patience: Duration, cancel: &Cancel) -> rusqlite::Result<()> {
    const NAP: Duration = Duration::from_millis(10);
    let cancel = cancel.clone();
    connection.busy_handler(Some(move |naps: i32| {
        std::thread::sleep(NAP);
        NAP * naps.unsigned_abs() < patience && !cancel.is_cancelled()
    }))
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let code = error.sqlite_error_code();
        let is_sync = matches!(
            error.sqlite_error().map(|own| own.extended_code.get()),
            Some(ffi::SQLITE_IOERR_FSYNC | ffi::SQLITE_IOERR_DIR_FSYNC)
        );
        let message = match error {
            rusqlite::Error::SqlInputError { msg, .. } => msg,
            rusqlite::Error::MultipleStatement => "the SQL holds a second statement".into(),
            other => other.to_string(),
        };
        let lacking =
            ["no such module", "no such collation", "no such tokenizer", "unknown tokenizer", "unknown function"];
        let hint = match code {
            Some(ErrorCode::OperationInterrupted) => return Error::cancelled(),
            Some(ErrorCode::NotADatabase) => "it is not a SQLite database, or it is encrypted",
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => "another program is using it; try again",
            Some(ErrorCode::DatabaseCorrupt) => "run PRAGMA integrity_check on it in the sqlite3 shell",
            Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly) => "check the permissions of the file and its folder",
            // The last sync of a commit comes after it has taken effect.
            _ if is_sync => "the disk did not confirm a write, so the database holds either the old rows or the new",
            _ if lacking.iter().any(|start| message.starts_with(start)) => FROM_EXTENSION,
            _ => return Error::failed(message),
        };
        Error::failed(message).with_hint(hint)
    }
}

pub const FROM_EXTENSION: &str = "the application or an extension adds that to SQLite, and Offcut does not have it; \
    list the table under `drop`, along with any tables that hold its data";

/// Every row of a query.
pub fn collect<T>(
    connection: &Connection,
    sql: &str,
    parameters: impl rusqlite::Params,
    row: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    Ok(connection.prepare_cached(sql)?.query_map(parameters, row)?.collect::<rusqlite::Result<_>>()?)
}
