//! A database file as SQLite's own VFS sees it: its bytes and its locks, with no transaction.
//!
//! The file is never opened any other way, since closing a descriptor drops every POSIX lock that the process holds on
//! the file. SQLite tracks its own descriptors, and defers their closing.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, OpenFlags, ffi};

use super::connect::{self, BUSY_TIMEOUT};
use crate::cancel::Cancel;
use crate::db::blocking::{LockProbe, LockWaiter};
use crate::error::Result;

const LOCK_RETRY_INTERVAL: Duration = Duration::from_millis(5);
const COPY_BUFFER_BYTES: usize = 1 << 20;
/// The offset of the header's read version, which is 2 in WAL mode.
const READ_VERSION_OFFSET: i64 = 19;

/// A read-only connection that never runs a statement, and so creates no `-wal` or `-shm` file.
pub struct DatabaseFile {
    connection: Connection,
}

impl DatabaseFile {
    pub fn open(path: &Path, cancel: &Cancel) -> Result<Self> {
        Ok(Self { connection: connect::open(path, OpenFlags::SQLITE_OPEN_READ_ONLY, cancel)? })
    }

    /// Calls one of the file's I/O methods. `call` returns `None` if the VFS lacks it.
    fn call_method(
        &self,
        call: impl FnOnce(*mut ffi::sqlite3_file, &ffi::sqlite3_io_methods) -> Option<i32>,
    ) -> rusqlite::Result<()> {
        let mut file: *mut ffi::sqlite3_file = std::ptr::null_mut();
        // SAFETY: the connection is open, and this opcode writes one pointer to its main file, which lives as long.
        let methods = unsafe {
            let handle = self.connection.handle();
            ffi::sqlite3_file_control(handle, c"main".as_ptr(), ffi::SQLITE_FCNTL_FILE_POINTER, (&raw mut file).cast());
            file.as_ref().and_then(|file| file.pMethods.as_ref())
        };
        match methods.and_then(|methods| call(file, methods)).unwrap_or(ffi::SQLITE_CANTOPEN) {
            // A short read fills the rest of its buffer with zeros.
            ffi::SQLITE_OK | ffi::SQLITE_IOERR_SHORT_READ => Ok(()),
            code => Err(rusqlite::Error::SqliteFailure(ffi::Error::new(code), None)),
        }
    }

    /// Takes a reader's lock until this is dropped. With a rollback journal, no writer can then commit. In WAL mode,
    /// no other connection can delete the `-wal` and `-shm` files.
    pub fn lock_shared(&self, cancel: &Cancel) -> Result<()> {
        let started = Instant::now();
        loop {
            // SAFETY: `file` is open, and this is the first level of lock.
            match self.call_method(|file, methods| Some(unsafe { methods.xLock?(file, ffi::SQLITE_LOCK_SHARED) })) {
                Err(error)
                    if error.sqlite_error_code() == Some(rusqlite::ErrorCode::DatabaseBusy)
                        && started.elapsed() < BUSY_TIMEOUT =>
                {
                    cancel.sleep(LOCK_RETRY_INTERVAL)?;
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    pub fn is_in_wal_mode(&self) -> Result<bool> {
        let mut version = [0];
        self.read_at(&mut version, READ_VERSION_OFFSET)?;
        Ok(version == [2])
    }

    /// Whether another connection has begun a write transaction with a rollback journal.
    fn has_writer(&self) -> Result<bool> {
        let mut is_reserved = 0;
        // SAFETY: `file` is open, and the method writes one integer.
        self.call_method(|file, methods| Some(unsafe { methods.xCheckReservedLock?(file, &raw mut is_reserved) }))?;
        Ok(is_reserved != 0)
    }

    pub fn get_size(&self) -> Result<i64> {
        let mut size = 0;
        // SAFETY: `file` is open, and the method writes one integer.
        self.call_method(|file, methods| Some(unsafe { methods.xFileSize?(file, &raw mut size) }))?;
        Ok(size)
    }

    pub fn copy_to(&self, output: &mut impl Write, cancel: &Cancel) -> Result<()> {
        let size = self.get_size()?;
        let mut buffer = vec![0; COPY_BUFFER_BYTES];
        for offset in (0..size).step_by(COPY_BUFFER_BYTES) {
            cancel.check()?;
            let chunk = &mut buffer[..(size - offset).min(COPY_BUFFER_BYTES as i64) as usize];
            self.read_at(chunk, offset)?;
            output.write_all(chunk)?;
        }
        Ok(())
    }

    fn read_at(&self, buffer: &mut [u8], offset: i64) -> Result<()> {
        let length = buffer.len() as i32;
        // SAFETY: `file` is open, and the method writes `length` bytes.
        Ok(self.call_method(|file, methods| {
            Some(unsafe { methods.xRead?(file, buffer.as_mut_ptr().cast(), length, offset) })
        })?)
    }
}

/// Detects a writer of a database with a rollback journal. It cannot commit while any reader has a transaction.
pub struct WriterProbe {
    pub file: DatabaseFile,
    /// The file, as messages name it.
    pub label: String,
}

impl LockProbe for WriterProbe {
    fn find_waiter(&mut self, _stop: &Cancel) -> Result<Option<LockWaiter>> {
        if !self.file.has_writer()? {
            return Ok(None);
        }
        let hint = "the file cannot be copied in so short a time: switch it to WAL mode (PRAGMA journal_mode = WAL), \
                    in which readers block no writer, or raise --max-blocking-seconds";
        Ok(Some(LockWaiter { label: self.label.clone(), relation: None, hint: Some(hint) }))
    }
}
