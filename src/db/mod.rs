//! Everything that knows a dialect. The rest of the crate sees only [`Source`] and [`Destination`].
//!
//! An engine is one folder, and its entry in [`ENGINES`]. The files beside the folders name no engine.

mod blocking;
mod checks;
mod dependencies;
mod destination;
mod existing;
#[cfg(test)]
mod fuzz;
mod location;
mod mysql;
mod pool;
mod postgres;
mod proof;
mod query;
mod rank;
mod read;
mod shrink;
mod socket;
mod source;
mod sqlite;
mod tls;
mod tunnel;
mod unique_index;
mod url;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use destination::{Blueprint, Destination, Loaded, Risk, Script, Shape, TableWriter};
pub use location::redact;
pub use rank::Seed;
pub use read::{Access, Cargo, Field, Read, Sink, Via};
pub use shrink::InPlace;
pub use source::{Codec, Purpose, SearchCopy, Snippet, SnippetKind, Source};
pub use sqlite::demo;
pub use url::ServerUrl;

use self::location::after_scheme;
use crate::context::Context;
use crate::error::{Error, Result};

/// A kind of database.
pub struct Engine {
    pub name: &'static str,
    /// The form of its locations, for hints.
    example: &'static str,
    pub home: Home,
    /// Whether a location, less any `jdbc:` in front, is one of this engine's.
    claims: fn(&str) -> bool,
    /// Connects, takes the snapshot and reads the schema.
    open: Open,
}

/// Where an engine keeps a database. This is all that can be known of a location without opening it.
pub enum Home {
    Server(ServerHome),
    File {
        path: fn(&str) -> Result<PathBuf>,
        /// Whether the second path is the database at the first, or a file that goes with it.
        owns: fn(&Path, &Path) -> bool,
    },
}

pub struct ServerHome {
    port: u16,
    /// The parameters of its URLs that reach nothing on this machine, and those that name a file.
    plain: &'static [&'static str],
    files: &'static [&'static str],
    /// Values of `files` that are words, not paths.
    words: &'static [(&'static str, &'static str)],
    /// The code of the error with which it lets a login in, and has no such database.
    missing_database: &'static str,
}

type Open = fn(&str, Purpose, Arc<Context>) -> Result<Box<dyn Source>>;

/// Asked in order, so the engine that takes plain paths is last.
const ENGINES: &[Engine] = &[postgres::ENGINE, mysql::ENGINE, sqlite::ENGINE];

/// The engine that a location belongs to, and the location as that engine takes it.
pub fn engine_of(location: &str) -> Result<(&'static Engine, &str)> {
    let location = location.trim();
    let prefixed = location.get(..5).is_some_and(|prefix| prefix.eq_ignore_ascii_case("jdbc:"));
    let location = if prefixed { &location[5..] } else { location };
    let engine = ENGINES.iter().find(|engine| (engine.claims)(location));
    engine.map(|engine| (engine, location)).ok_or_else(|| {
        let examples: Vec<&str> = ENGINES.iter().map(|engine| engine.example).collect();
        Error::usage(format!("`{}` is not a database URL", redact(location)))
            .with_hint(format!("use {}", examples.join(", ")))
    })
}

/// The path that a location names, if its database is a file.
pub fn file_of(location: &str) -> Result<Option<PathBuf>> {
    match engine_of(location)? {
        (Engine { home: Home::File { path, .. }, .. }, location) => path(location).map(Some),
        _ => Ok(None),
    }
}

/// Whether a location names a database that is a file.
pub fn is_file(location: &str) -> bool {
    engine_of(location).is_ok_and(|(engine, _)| matches!(engine.home, Home::File { .. }))
}

/// Whether `path` would be part of a database at `database`. Both are [resolved](crate::disk::resolve).
pub fn belongs_to(database: &Path, path: &Path) -> bool {
    ENGINES.iter().any(|engine| matches!(engine.home, Home::File { owns, .. } if owns(database, path)))
}

fn servers() -> impl Iterator<Item = &'static ServerHome> {
    ENGINES.iter().filter_map(|engine| if let Home::Server(home) = &engine.home { Some(home) } else { None })
}

/// Whether a server let the login in, and has no such database.
pub fn is_missing_database(error: &Error) -> bool {
    servers().any(|home| error.code() == Some(home.missing_database))
}

/// Opens the database at a location.
pub fn open(location: &str, purpose: Purpose, context: Arc<Context>) -> Result<Box<dyn Source>> {
    let (engine, location) = engine_of(location)?;
    (engine.open)(location, purpose, context)
}
