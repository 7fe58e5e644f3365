//! The data that flows through a job: keys while rows are chosen, batches while they are copied.

mod batch;
pub mod calendar;
mod counts;
mod frame;
mod key;
mod set;
mod shelf;
mod value;

pub use batch::{Batch, Cells, push_cell, push_row_header};
pub use counts::KeyCounts;
pub use frame::{Cell, Frame, Row};
pub use key::{Key, Part};
pub use set::{KeyIndex, KeyList, KeySet};
pub use shelf::{Shelf, ShelfFile};
pub use value::{Encoding, Value, push_hex, push_quoted, spelled_real, trimmed};
