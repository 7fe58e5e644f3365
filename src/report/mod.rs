//! What a job tells its user: events while it runs, and a report at the end.
//!
//! The terminal, `--json` and the web page all show these same values.

mod event;
mod explanation;
mod graph;
mod masks;
mod merge;
mod model;
mod steps;
mod table;
mod text;

pub use event::{Event, Observer, Stage};
pub use explanation::{Explanation, Hop};
pub use masks::{MaskPreview, MaskReport, PreviewRow, UnmaskedColumn};
pub use merge::{MergeCounts, MergeReport, TableMergeReport};
pub use model::*;
pub use text::{counted, duration, first_few, is_unprintable, printable, thousands};
