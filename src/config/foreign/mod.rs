//! Other tools' configs, each translated into ours by a file of its own. `docs/other-tools.md` has the mapping.
//!
//! Nothing is ignored in silence. A format's types refuse unknown keys, and a key that only tunes the other tool
//! gets a note.

mod condenser;
mod datamasque;
mod draft;
mod neosync;
mod tdk;
mod tonic;

pub use draft::{Catalog, Draft, Translation};

use super::node::{Node, Value};
use super::read::{Fault, read};

/// Whose config a document is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Offcut,
    /// Condenser, and its fork db-condenser.
    Condenser,
    DataMasque,
    Neosync,
    /// Synthesized TDK.
    Tdk,
    /// Tonic Structural's foreign key file.
    Tonic,
}

impl Format {
    /// Tells a format by keys that only it has. A config with keys of ours and a stray one of theirs is ours.
    pub(super) fn of(root: &Node) -> Self {
        let has = |node: &Node, keys: &[&str]| node.entries().iter().any(|entry| keys.contains(&entry.key.as_str()));
        let marks = [
            (Self::Offcut, &["from", "to", "targets", "filters", "gather_filters", "whole", "size", "masks"][..]),
            (Self::Condenser, condenser::MARKS),
            (Self::DataMasque, datamasque::MARKS),
            (Self::Neosync, neosync::MARKS),
            (Self::Tdk, tdk::MARKS),
        ];
        match &root.value {
            Value::List(links) if links.iter().all(|link| has(link, tonic::MARKS)) => Self::Tonic,
            _ => marks.into_iter().find(|(_, keys)| has(root, keys)).map_or(Self::Offcut, |(format, _)| format),
        }
    }

    /// The tool's name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Offcut => "Offcut",
            Self::Condenser => "Condenser",
            Self::DataMasque => "DataMasque",
            Self::Neosync => "Neosync",
            Self::Tdk => "TDK",
            Self::Tonic => "Tonic",
        }
    }

    /// Gives keys the one spelling that the format's types know.
    pub(super) fn normalize(self, root: &mut Node) {
        if self == Self::Neosync {
            neosync::to_snake_case(root);
        }
    }

    /// With no catalog, a translation does all that it can and says whether that was all.
    pub(super) fn translate(self, root: &Node, catalog: Option<&dyn Catalog>) -> Result<Translation, Fault> {
        let mut draft = Draft::new(self, catalog);
        match self {
            Self::Offcut => draft.config = read(root)?,
            Self::Condenser => condenser::translate(read(root)?, &mut draft)?,
            Self::DataMasque => datamasque::translate(root, &mut draft)?,
            Self::Neosync => neosync::translate(root, &mut draft)?,
            Self::Tdk => tdk::translate(read(root)?, &mut draft)?,
            Self::Tonic => tonic::add_keys(read(root)?, "", &mut draft),
        }
        if self != Self::Offcut && self != Self::Tonic {
            // The other tool follows only declared and configured keys, and its config must give the same rows.
            draft.config.infer_links = Some(false);
        }
        Ok(draft.finish())
    }
}
