//! Runs the `offcut` binary as a user would.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::db::Db;
use super::engine::Engine;

/// `offcut COMMAND`, in an empty folder of its own.
pub fn offcut(subcommand: &str) -> Offcut {
    let folder = TempDir::new().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_offcut"));
    command.arg(subcommand).current_dir(folder.path()).stdin(Stdio::null());
    if std::env::var_os("OFFCUT_PG_BIN").is_some() {
        // So that it finds the pg_dump that goes with the server.
        let bin = Engine::Postgres.program("pg_dump").with_file_name("");
        command.env("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap_or_default()));
    }
    Offcut { command, folder }
}

#[must_use]
pub struct Offcut {
    pub command: Command,
    pub folder: TempDir,
}

impl Offcut {
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    /// `--from`, with the read-only login.
    pub fn from(self, source: &Db) -> Self {
        self.args(["--from", &source.reader_url()])
    }

    /// `--to`, with the owner's login.
    pub fn to(self, destination: &Db) -> Self {
        destination.disconnect();
        self.args(["--to", &destination.url()])
    }

    /// `--db`, with the owner's login.
    pub fn db(self, db: &Db) -> Self {
        db.disconnect();
        self.args(["--db", &db.url()])
    }

    /// `-c config.yaml`, from YAML text or a JSON value.
    pub fn config(self, config: impl ToString) -> Self {
        self.file("config.yaml", config.to_string()).args(["-c", "config.yaml"])
    }

    pub fn json(self) -> Self {
        self.args(["--json"])
    }

    /// Puts a file in the folder that it runs in.
    pub fn file(self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Self {
        fs::write(self.folder.path().join(name), contents).unwrap();
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn stdin(self, input: impl AsRef<[u8]>) -> Self {
        let mut this = self.file("stdin", input);
        this.command.stdin(File::open(this.folder.path().join("stdin")).unwrap());
        this
    }

    /// Runs it, whatever comes of that.
    pub fn output(mut self) -> Outcome {
        let output = self.command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        Outcome { status: output.status.code(), stdout, stderr, folder: self.folder }
    }

    #[track_caller]
    pub fn succeeds(self) -> Outcome {
        self.exits(0)
    }

    /// Asserts that `verify` ran and found no orphan. With no link to check, its exit status is 1.
    #[track_caller]
    pub fn finds_no_orphans(self) {
        let outcome = self.json().output();
        let links = outcome.report()["links"].as_array().unwrap().clone();
        assert!(links.iter().all(|link| link["orphans"] == 0), "{}", outcome.stdout);
        assert_eq!(outcome.status, Some(links.is_empty().into()), "{}", outcome.stderr);
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Outcome {
        let call = format!("{:?}", self.command.get_args().collect::<Vec<_>>());
        let outcome = self.output();
        assert_eq!(outcome.status, Some(status), "offcut {call}\n{}{}", outcome.stderr, outcome.stdout);
        outcome
    }
}

pub struct Outcome {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// Where it ran, with the files that it wrote.
    pub folder: TempDir,
}

impl Outcome {
    /// What `--json` printed.
    #[track_caller]
    pub fn report(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in the report:\n{}", self.stdout))
    }

    /// The report's rows per table.
    #[track_caller]
    pub fn counts(&self) -> BTreeMap<String, u64> {
        let count = |table: &Value| (table["name"].as_str().unwrap().to_owned(), table["rows"].as_u64().unwrap());
        self.report()["tables"].as_array().unwrap().iter().map(count).collect()
    }

    /// Asserts that standard error has this text.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "expected {text:?} in:\n{}", self.stderr);
        self
    }
}

/// The names in a folder, sorted.
pub fn entries(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
