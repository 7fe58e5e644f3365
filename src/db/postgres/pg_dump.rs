//! Finding pg_dump, and running it for the schema while rows are being chosen.

use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use libpgdump::Entry;
use parking_lot::Mutex;
use socket2::{Domain, SockAddr, Socket, Type};

use super::snapshot::Snapshot;
use super::{locks, relay};
use crate::error::{Doing, Error, Result};
use crate::{disk, parallel};

/// Folders that hold one folder for each installed version, with the start of its name and the way to its programs.
const INSTALLS: &[(&str, &str, &str)] = &[
    ("/usr/lib/postgresql", "", "bin"),
    ("/usr", "pgsql-", "bin"),
    ("/usr/libexec", "postgresql", ""),
    ("/opt/homebrew/opt", "postgresql@", "bin"),
    ("/usr/local/opt", "postgresql@", "bin"),
    ("/Applications/Postgres.app/Contents/Versions", "", "bin"),
];

/// A pg_dump at work, or its result.
#[derive(Default)]
pub struct PgDump {
    running: Mutex<Option<JoinHandle<Result<Vec<Entry>>>>>,
    entries: OnceLock<Result<Vec<Entry>>>,
}

impl PgDump {
    pub fn start(&self, snapshot: &Arc<Snapshot>) -> Result<()> {
        let (program, snapshot) = (find(snapshot.version)?, snapshot.clone());
        *self.running.lock() = Some(std::thread::spawn(move || run(&program, &snapshot)));
        Ok(())
    }

    /// The schema's objects in an order in which they can be created.
    pub fn entries(&self) -> Result<&[Entry]> {
        let wait = || {
            let thread = self.running.lock().take().expect("a source that is copied starts pg_dump");
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                .doing(|| "reading the source's schema")
        };
        self.entries.get_or_init(wait).as_deref().map_err(Clone::clone)
    }
}

impl Drop for PgDump {
    fn drop(&mut self) {
        // Only a job that has failed leaves it running, and its cancel has ended pg_dump.
        let _ = self.running.get_mut().take().map(JoinHandle::join);
    }
}

fn run(program: &Path, snapshot: &Snapshot) -> Result<Vec<Entry>> {
    let (folder, mut archive) = (disk::socket_folder()?, tempfile::tempfile()?);
    let address = SockAddr::unix(folder.path().join(".s.PGSQL.5432"))?;
    let listener = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    listener.bind(&address).and_then(|()| listener.listen(2))?;

    let mut command = Command::new(program);
    command.args(["--format=custom", "--schema-only", "--compress=0", "--no-password"]);
    command.args(["--no-publications", "--no-subscriptions", "--no-security-labels"]);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PG")) {
        command.env_remove(name);
    }
    command.env("PGHOST", folder.path()).env("PGPORT", "5432").env("PGUSER", "offcut");
    // The archive goes to an unnamed file, so that pg_dump never waits for us to read.
    command.stdin(Stdio::null()).stdout(archive.try_clone()?).stderr(Stdio::piped());
    let mut child = command.spawn().doing(|| format!("starting {}", program.display()))?;
    let stderr = child.stderr.take();
    let (child, mut complaint) = (Arc::new(Mutex::new(child)), Vec::new());
    let doomed = child.clone();
    let _hook = snapshot.cancel.on_cancel(move || drop(doomed.lock().kill()));

    let (served, status) = std::thread::scope(|scope| {
        let serving = scope.spawn(move || {
            let mut client = snapshot.client()?;
            client.execute(relay::PREPARE)?;
            let (guest, _) = listener.accept()?;
            drop(folder);
            let served = relay::serve(&mut client, &guest);
            // Concurrent DDL explains a failure of pg_dump, and invalidates a success.
            match locks::verify_definitions(&mut client) {
                Err(error) if error.conflict().is_some() => Err(error),
                verified => served.and(verified),
            }
        });
        let _ = stderr.map(|mut stderr| stderr.read_to_end(&mut complaint));
        // If pg_dump ended without connecting, this ends the wait for it.
        let _ = Socket::new(Domain::UNIX, Type::STREAM, None).and_then(|socket| socket.connect(&address));
        (parallel::join(serving), child.lock().wait())
    });
    served?;
    if !status?.success() {
        return Err(Error::failed(format!(
            "{} failed: {}",
            program.display(),
            String::from_utf8_lossy(&complaint).trim()
        )));
    }
    archive.rewind()?;
    let archive = libpgdump::format::custom::read_metadata(&mut std::io::BufReader::new(&archive));
    Ok(archive.map_err(|error| Error::failed(error.to_string()).doing("reading pg_dump's archive"))?.entries)
}

/// A pg_dump of at least the server's version: the one that `OFFCUT_PG_DUMP` names, else the nearest that is found.
fn find(server: u32) -> Result<PathBuf> {
    let mut newest = None;
    let mut fits = |(version, _): &(u32, PathBuf)| {
        newest = newest.max(Some(*version));
        *version >= server
    };
    let found = match std::env::var_os("OFFCUT_PG_DUMP") {
        Some(program) => with_version(program.into()).filter(&mut fits),
        // These tell their version by their folder, and spare us Debian's slow wrapper.
        None => installed().into_iter().find(&mut fits).or_else(|| {
            let path = std::env::var_os("PATH").unwrap_or_default();
            std::env::split_paths(&path).filter_map(|folder| with_version(program_in(&folder))).find(&mut fits)
        }),
    };
    found.map(|(_, program)| program).ok_or_else(|| {
        let seen = newest.map_or("none was found".to_owned(), |version| format!("the newest found is {version}"));
        Error::failed(format!("copying the schema needs pg_dump {server} or later, and {seen}")).with_hint(format!(
            "install it (Debian, Ubuntu: apt install postgresql-client-{server}; macOS: brew install postgresql@{server}; \
             conda: conda install postgresql={server}), or set OFFCUT_PG_DUMP to its path"
        ))
    })
}

fn program_in(folder: &Path) -> PathBuf {
    folder.join(format!("pg_dump{}", std::env::consts::EXE_SUFFIX))
}

/// The programs in the usual places, oldest first.
fn installed() -> Vec<(u32, PathBuf)> {
    let mut found = Vec::new();
    for (parent, prefix, programs) in INSTALLS {
        for entry in std::fs::read_dir(parent).into_iter().flatten().flatten() {
            let version = entry.file_name().to_str().and_then(|name| name.strip_prefix(prefix)?.parse().ok());
            found.extend(
                version.zip(Some(program_in(&entry.path().join(programs))).filter(|program| program.is_file())),
            );
        }
    }
    found.sort();
    found
}

/// Asks a program for its major version, which it gives as `pg_dump (PostgreSQL) 15.4`.
fn with_version(program: PathBuf) -> Option<(u32, PathBuf)> {
    let output = Command::new(&program).arg("--version").stdin(Stdio::null()).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let version = text.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse().ok()?;
    Some((version, program))
}
