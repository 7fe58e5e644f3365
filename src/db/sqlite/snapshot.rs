//! Read-only connections that see the same rows, and leave the application's locks and files alone.
//!
//! | The database | How it is read |
//! |---|---|
//! | Has a rollback journal | In transactions, which block writers. A [`WriterProbe`] limits that. |
//! | Is in WAL mode, with its `-wal` and `-shm` files | In transactions. Writers go on. |
//! | Is in WAL mode, without them | As an immutable file, with a check after each read that it has not changed. SQLite would create the files as this user, and so lock the application out. |
//!
//! If a writer has ended an earlier attempt, the file is copied to a temporary one, and that is read with no lock.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use super::connect::open;
use super::file::{DatabaseFile, WriterProbe};
use crate::cancel::Cancel;
use crate::context::Context;
use crate::db::Purpose;
use crate::db::blocking::BlockingMonitor;
use crate::disk;
use crate::error::{ConflictKind, Doing, Error, Result};

/// A file's length and modification time, if it exists.
type FileVersion = Option<(u64, Option<SystemTime>)>;

/// A read-only connection inside a transaction.
pub struct Snapshot {
    pub connection: Connection,
    /// The files that no lock keeps from changing.
    unlocked_files: UnlockedFiles,
    /// For a WAL database that is read as immutable. It keeps a writer from checkpointing when it closes.
    _shared_lock: Option<DatabaseFile>,
}

/// Files, each with its version from before it was first read.
#[derive(Clone, Default)]
struct UnlockedFiles(Vec<(PathBuf, FileVersion)>);

impl UnlockedFiles {
    fn record(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self(paths.into_iter().map(|path| (path.clone(), get_version(&path))).collect())
    }

    fn verify(&self) -> Result<()> {
        match self.0.iter().find(|(path, version)| get_version(path) != *version) {
            Some((path, _)) => Err(Error::failed(format!("{} changed while it was read", path.display()))
                .with_hint("run again while the application has the database open, or read a copy")
                .with_conflict(ConflictKind::Modification, None)),
            None => Ok(()),
        }
    }
}

fn get_version(path: &Path) -> FileVersion {
    path.metadata().ok().map(|metadata| (metadata.len(), metadata.modified().ok()))
}

impl Snapshot {
    /// Up to `count` connections to the absolute `path`, and the monitor of the writers that they block.
    pub fn open_all(
        path: &Path,
        count: usize,
        purpose: Purpose,
        context: &Arc<Context>,
    ) -> Result<(Vec<Self>, BlockingMonitor)> {
        let cancel = &context.cancel;
        if purpose == Purpose::Shrink {
            return Ok((Self::open_in_transactions(path, count, cancel)?, BlockingMonitor::default()));
        }
        let file = DatabaseFile::open(path, cancel)?;
        file.lock_shared(cancel)?;
        let is_restart = !context.earlier_conflicts.is_empty();
        let log_path = disk::with_suffix(path, "-wal");
        let has_log = log_path.exists();
        if !has_log && !file.is_in_wal_mode()? {
            let probe = WriterProbe { file: DatabaseFile::open(path, cancel)?, label: path.display().to_string() };
            let monitor = BlockingMonitor::start(context.clone(), probe);
            // A transaction also finds the journal of a writer that crashed, without which the file is inconsistent.
            let snapshots = Self::open_in_transactions(path, if is_restart { 1 } else { count }, cancel)?;
            if !is_restart {
                return Ok((snapshots, monitor));
            }
            return Ok((Self::open_copy(&file, count, cancel)?, BlockingMonitor::default()));
        }
        let snapshots = if has_log && disk::with_suffix(path, "-shm").exists() {
            Self::open_in_transactions(path, count, cancel)?
        } else if has_log {
            // An immutable database's log is ignored. In exclusive mode the log's index is kept in memory.
            let unlocked_files = UnlockedFiles::record([path.to_owned(), log_path]);
            let connection = open_uri(path, "vfs=unix-none", cancel)?;
            begin_transaction(&connection, "PRAGMA locking_mode = EXCLUSIVE")?;
            vec![Self { connection, unlocked_files, _shared_lock: Some(file) }]
        } else if is_restart {
            let unlocked_files = UnlockedFiles::record([path.to_owned()]);
            let snapshots = Self::open_copy(&file, count, cancel);
            unlocked_files.verify().and(snapshots)?
        } else {
            Self::open_immutable(path, file, count, cancel)?
        };
        Ok((snapshots, BlockingMonitor::default()))
    }

    /// Just one connection, if anything was committed while they started.
    fn open_in_transactions(path: &Path, count: usize, cancel: &Cancel) -> Result<Vec<Self>> {
        let open_one = || {
            let connection = open(path, OpenFlags::SQLITE_OPEN_READ_ONLY, cancel)?;
            begin_transaction(&connection, "")?;
            Ok::<_, Error>(Self::without_checks(connection))
        };
        let witness = (count > 1).then(|| open(path, OpenFlags::SQLITE_OPEN_READ_ONLY, cancel).ok()).flatten();
        let get_data_version =
            || witness.as_ref()?.query_row("PRAGMA data_version", [], |row| row.get::<_, i64>(0)).ok();
        let before = get_data_version();
        let mut snapshots = vec![open_one()?];
        snapshots.extend((1..count).filter(|_| before.is_some()).map_while(|_| open_one().ok()));
        if snapshots.len() > 1 && get_data_version() != before {
            snapshots.truncate(1);
        }
        Ok(snapshots)
    }

    /// A writer that starts meanwhile commits to a new log, and changes the file only at a checkpoint.
    fn open_immutable(path: &Path, locked_file: DatabaseFile, count: usize, cancel: &Cancel) -> Result<Vec<Self>> {
        let unlocked_files = UnlockedFiles::record([path.to_owned()]);
        let mut shared_lock = Some(locked_file);
        let open_one = |_| {
            let connection = open_uri(path, "immutable=1", cancel)?;
            unlocked_files.verify().and(begin_transaction(&connection, ""))?;
            Ok(Self { connection, unlocked_files: unlocked_files.clone(), _shared_lock: shared_lock.take() })
        };
        (0..count).map(open_one).collect()
    }

    /// Connections to a temporary copy of `file`, which loses its name before it holds any data.
    fn open_copy(file: &DatabaseFile, count: usize, cancel: &Cancel) -> Result<Vec<Self>> {
        let directory = std::path::absolute(std::env::temp_dir())?;
        let (mut copy, copy_path) = disk::partial_file(&directory)?.into_parts();
        // SQLite measures an immutable file when it opens it.
        copy.set_len(file.get_size()?.unsigned_abs())?;
        let connections = (0..count).map(|_| open_uri(&copy_path, "immutable=1", cancel));
        let connections = connections.collect::<Result<Vec<_>>>()?;
        copy_path.close()?;
        file.copy_to(&mut copy, cancel).doing(|| format!("copying it to {}", directory.display()))?;
        connections.iter().try_for_each(|connection| begin_transaction(connection, ""))?;
        Ok(connections.into_iter().map(Self::without_checks).collect())
    }

    fn without_checks(connection: Connection) -> Self {
        Self { connection, unlocked_files: UnlockedFiles::default(), _shared_lock: None }
    }

    /// Fails if what was read so far may not be of one moment.
    pub fn check(&self) -> Result<()> {
        self.unlocked_files.verify()
    }
}

fn open_uri(path: &Path, option: &str, cancel: &Cancel) -> Result<Connection> {
    let uri = format!("file:{}?{option}", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC));
    Ok(open(Path::new(&uri), OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI, cancel)?)
}

fn begin_transaction(connection: &Connection, setup_sql: &str) -> Result<()> {
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch(setup_sql)?;
    // BEGIN alone takes no snapshot; the first read does.
    Ok(connection.execute_batch("BEGIN; SELECT 1 FROM sqlite_schema")?)
}
