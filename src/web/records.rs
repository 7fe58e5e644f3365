//! What the server stores. A change here that old files would not fit needs a migration in `store`.
//!
//! [`Connection`] and [`Ruleset`] hold secrets, so they are never an answer: their files build one field by field.

use std::path::PathBuf;
use std::time::SystemTime;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::failure::Problem;
use super::store::Record;
use crate::address::Address;
use crate::config::IfExists;
use crate::error::Result;

/// The time, as records hold it.
pub fn now() -> String {
    format!("{:.3}", Timestamp::now())
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Connection {
    pub name: String,
    pub role: Role,
    /// Without its password.
    pub url: String,
    pub password: Option<String>,
    pub shrinkable: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Source,
    Destination,
}

impl Connection {
    /// With its password, and not yet checked against the allowed folders.
    pub fn address(&self) -> Result<Address> {
        let mut address = Address::parse(&self.url)?;
        if let Some(password) = address.password_mut() {
            password.clone_from(&self.password);
        }
        Ok(address)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Ruleset {
    pub name: String,
    /// YAML with no `from`, `to` or `secret`.
    pub config: String,
    pub secret: Option<String>,
    /// The source that it is edited against.
    pub source: Option<i64>,
    pub revision: u64,
    pub updated_at: String,
}

/// What to run, from where, to where.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Order {
    pub ruleset: i64,
    /// The ruleset's revision that was previewed. Any other is refused.
    pub revision: Option<u64>,
    pub source: i64,
    #[serde(default)]
    pub destinations: Vec<i64>,
    /// Also make a dump to download.
    #[serde(default)]
    pub download: bool,
    #[serde(default)]
    pub in_place: bool,
    /// For a run in place, the source's name.
    pub confirm: Option<String>,
    /// With none, the ruleset's own.
    pub if_exists: Option<IfExists>,
}

#[derive(Serialize, Deserialize)]
pub struct Schedule {
    pub name: String,
    pub cron: String,
    pub time_zone: String,
    pub paused: bool,
    pub run: Order,
    /// Why it started no run when it was last due.
    pub skipped: Option<Skip>,
}

#[derive(Serialize, Deserialize)]
pub struct Skip {
    pub at: String,
    pub reason: String,
}

/// A record as it was called at the time.
#[derive(Clone, Serialize, Deserialize)]
pub struct Named {
    pub id: i64,
    pub name: String,
}

/// The part of a run that lists show.
#[derive(Serialize, Deserialize)]
pub struct Run {
    pub status: Status,
    pub ruleset: Named,
    pub source: Named,
    pub destinations: Vec<Named>,
    pub download: bool,
    pub in_place: bool,
    pub if_exists: IfExists,
    pub schedule: Option<i64>,
    pub started_at: String,
    pub finished_at: Option<String>,
    pub rows: Option<u64>,
    pub error: Option<Problem>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

/// The bulk of a run, under the run's id. Reports are kept as they were written, whatever they hold later.
#[derive(Default, Serialize, Deserialize)]
pub struct Detail {
    pub config: String,
    pub log: Vec<Line>,
    pub report: Option<Value>,
    pub dumps: Vec<Dump>,
    pub verification: Option<Value>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Line {
    /// Since the run began.
    pub seconds: f64,
    pub text: String,
}

/// A file as a run left it.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Dump {
    pub path: PathBuf,
    pub bytes: u64,
    modified: SystemTime,
}

impl Dump {
    pub fn find(path: PathBuf) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self { path, bytes: metadata.len(), modified: metadata.modified().ok()? })
    }

    /// False once another run, or anyone else, has replaced it.
    pub fn is_intact(&self) -> bool {
        Self::find(self.path.clone()).as_ref() == Some(self)
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

impl Record for Connection {
    const TABLE: &'static str = "connection";
}

impl Record for Ruleset {
    const TABLE: &'static str = "ruleset";
}

impl Record for Schedule {
    const TABLE: &'static str = "schedule";
}

impl Record for Run {
    const TABLE: &'static str = "run";
}

impl Record for Detail {
    const TABLE: &'static str = "detail";
}
