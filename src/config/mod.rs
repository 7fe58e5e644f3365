//! Text to [`Config`]. Nothing here does I/O.
//!
//! `yaml` turns text into a tree of `node`s that know where they stand. `read` fills Rust types from that tree.
//! A [`Document`] keeps the tree, so that an error about `targets[0].where` can be shown at its line.
//! Other tools' configs are translated in `foreign`, so that the engine knows none of them.

mod destination;
mod diagnostic;
mod document;
mod environment;
mod foreign;
mod forms;
mod mask;
mod model;
mod node;
mod profile;
mod read;
mod schema;
mod yaml;

pub use destination::*;
pub use diagnostic::{Diagnostic, Location};
pub use document::Document;
pub use environment::literal;
pub(crate) use foreign::Catalog;
pub use foreign::Format;
pub use forms::{parse_count, parse_percent};
pub use mask::{MaskRule, Unmasked, With};
pub use model::*;
pub use node::is_within;
pub(crate) use profile::{MigrationTable, Profile};
pub use yaml::MAX_BYTES;
