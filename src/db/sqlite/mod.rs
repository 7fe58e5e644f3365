//! SQLite. `docs/sqlite.md` says what is copied and how.

mod catalog;
mod checks;
mod codec;
mod connect;
mod ddl;
mod definition;
pub mod demo;
mod destination;
mod dialect;
mod estimate;
mod file;
#[cfg(test)]
mod fuzz;
mod insert;
mod location;
mod merge;
mod script;
mod shrink;
mod snapshot;
mod source;
mod writer;

use super::{Engine, Home};

pub const ENGINE: Engine = Engine {
    name: "SQLite",
    example: "sqlite:PATH or the path of a SQLite file",
    home: Home::File { path: location::path, owns: location::belongs_to },
    claims: location::claims,
    open: |location, purpose, context| Ok(Box::new(source::Sqlite::open(location, purpose, context)?)),
};
