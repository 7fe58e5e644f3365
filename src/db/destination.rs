//! What an engine, or a kind of file, provides for writing.

use std::collections::HashMap;
use std::sync::Arc;

use crate::error::Result;
use crate::report::MergeCounts;
use crate::rows::{Batch, Encoding};
use crate::schema::{LinkId, Schema, TableId};

/// What is known of the result before any row is chosen.
#[derive(Debug, Clone)]
pub struct Blueprint {
    /// The source's schema, with the config's links added.
    pub schema: Arc<Schema>,
    /// By table: it is left out, along with the keys into it and whatever else depends on it.
    pub dropped: Vec<bool>,
    /// By table: the columns whose values are masked. No message may show a value of a table that has any.
    pub masked: Vec<Vec<usize>>,
    /// The names of the [extension tables](Schema::extension_tables) whose rows are not copied.
    pub omitted_extension_tables: Vec<String>,
}

/// The cells of each row of one table's batches.
#[derive(Debug, Clone)]
pub struct Shape {
    pub table: TableId,
    pub columns: Vec<usize>,
    pub encoding: Encoding,
    /// A guess, for choosing between tactics.
    pub expected_rows: u64,
}

/// What was written.
#[derive(Debug, Clone)]
pub struct Loaded {
    /// By table.
    pub rows: Vec<u64>,
    /// By link: how many written rows were already orphans in the source. The source's word is taken for a
    /// [validated](crate::schema::Link::validated) link.
    pub orphans: Vec<u64>,
}

/// A place where the subset is written.
///
/// The calls come in this order: `begin`; `table`, at most once for each table, from several threads; `finish`;
/// `prepare`; `commit`; `tidy`; `run_post_commit_hooks`. Until `commit` returns, nothing there may pass for a result, even if the process is killed.
/// Dropped before that, it puts things back as they were.
pub trait Destination: Send + Sync {
    /// Whether this table's rows may come in [`Encoding::Binary`].
    fn takes_binary(&self, table: TableId) -> bool;

    /// Whether cells are decoded on the way. Such a destination gets generated columns, and no internal ones.
    /// Any other gets the table's [stored columns](crate::schema::Table::stored_columns).
    fn decodes(&self) -> bool {
        false
    }

    /// Creates whatever the rows need. No refusal can follow this call.
    fn begin(&self) -> Result<()>;

    /// Starts on a table's rows. A table that is never started has none.
    ///
    /// This may wait for another table's writer to finish.
    fn table(&self, shape: &Shape) -> Result<Box<dyn TableWriter + '_>>;

    /// Does all that is left short of publishing, and checks the declared links. Returns the number of orphans
    /// on each link where it found any.
    fn finish(&self, loaded: &Loaded) -> Result<Vec<(LinkId, u64)>>;

    /// After `finish`: the row counts of each table that `if_exists: merge` merged with existing rows. All rows of
    /// any other table were inserted. `None` unless the destination is a database.
    fn get_merge_counts(&self) -> Option<HashMap<TableId, MergeCounts>> {
        None
    }

    /// Once every destination has finished, does whatever of the commit can wait or fail without publishing.
    fn prepare(&self) -> Result<()>;

    /// What may still make the commit fail.
    fn risk(&self) -> Risk {
        Risk::Network
    }

    /// Makes the result visible and durable, in one step. No cancel interrupts it, unless it waits for a
    /// [reader](Risk::Reader). If it fails, things are as they were, or else the error says how they are.
    fn commit(&self) -> Result<()>;

    /// Runs the statements of `sql.after` that cannot run before the commit. An error fails the job.
    fn run_post_commit_hooks(&self) -> Result<()> {
        Ok(())
    }

    /// Does what can only follow the commit, and can be done without.
    fn tidy(&self) {}
}

/// What a commit depends on, from the likeliest to fail. Destinations are committed in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    /// Another program must take all of the bytes.
    Reader,
    /// Statements are still to be run.
    Statements,
    Network,
    Disk,
}

/// Takes one table's rows.
pub trait TableWriter {
    fn write(&mut self, batch: &Batch) -> Result<()>;

    /// Ends the rows. The writer may go on to build the table's indexes.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// The text of a dump: `header`, then each table's part in the schema's order, then `footer`.
///
/// Rows come in [`Encoding::Text`]. The same rows give the same bytes.
pub trait Script: Send + Sync {
    fn header(&self, out: &mut Vec<u8>) -> Result<()>;

    /// Appends whole statements that load these rows.
    fn rows(&self, shape: &Shape, batch: &Batch, out: &mut Vec<u8>) -> Result<()>;

    fn footer(&self, loaded: &Loaded, out: &mut dyn std::io::Write) -> Result<()>;
}
