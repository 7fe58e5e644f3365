//! Cargo that is fetched along with a table's keys, so that the table need not be read again to be copied.
//!
//! Only so much is put aside, first in memory and then on disk. A table that does not fit, or some of whose rows
//! came without cargo, is read twice. A table with masks is never carried, so no value to be masked reaches the disk.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::layout::address;
use crate::db::{Cargo, Source};
use crate::plan::{Plan, TablePlan};
use crate::rows::{Batch, Cell, Cells, Encoding, Frame, KeySet, Row, Shelf, ShelfFile};
use crate::schema::{Operand, TableId};

const IN_MEMORY: u64 = 48 << 20;
const ROOM: u64 = 512 << 20;

/// All of a table's rows, as a destination takes them.
pub struct Carried {
    pub cargo: Cargo,
    pub shelf: Shelf,
}

/// The cargo of every table that still has all of its own.
pub struct Carrier {
    tables: Vec<Mutex<Option<Load>>>,
    most_rows: u64,
    file: ShelfFile,
    /// The bytes of all tables, and of those the ones in memory.
    used: AtomicU64,
    held: AtomicU64,
}

/// The rows of one table that were fetched so far, each once.
struct Load {
    carried: Carried,
    addresses: KeySet,
    used: u64,
    held: u64,
}

/// Gathers the rows of one trip into batches.
pub struct Porter<'a> {
    carrier: &'a Carrier,
    /// Orders the batches of trips that run side by side.
    place: u64,
    table: TableId,
    addresses: Frame,
    batch: Batch,
}

/// What a database takes of a table's rows, if they go there just as they are read.
pub fn plain_cargo(plan: &Plan, source: &dyn Source, id: TableId) -> Option<Cargo> {
    let (table, mut links) = (&plan.schema.tables[id], plan.schema.links.iter().zip(&plan.links));
    if links.any(|(link, part)| link.child == id && part.is_optional())
        || plan.masks.of(id).next().is_some()
        || plan.find_counter_links(id).next().is_some()
    {
        return None;
    }
    let columns = table.stored_columns();
    let is_binary = columns.iter().all(|&column| source.codec().allows_binary(&table.columns[column], false));
    let encoding = if is_binary { Encoding::Binary } else { Encoding::Text };
    Some(Cargo { columns: columns.into_iter().map(Operand::Column).collect(), encoding })
}

impl Carrier {
    /// For the tables of which every row that is fetched is likely to be kept. A batch has at most `most_rows`.
    pub fn new(plan: &Plan, source: &dyn Source, most_rows: u64) -> Self {
        let file = ShelfFile::default();
        let start = |(id, table): (TableId, &TablePlan)| {
            let is_listed = table.is_in_subset() && !table.whole && !table.restricted;
            let carried = is_listed.then(|| plain_cargo(plan, source, id)).flatten();
            let carried = carried.map(|cargo| Carried { cargo, shelf: Shelf::new(&file) });
            Mutex::new(carried.map(|carried| Load { carried, addresses: KeySet::default(), used: 0, held: 0 }))
        };
        let tables = plan.tables.iter().enumerate().map(start).collect();
        Self { tables, most_rows, file, used: AtomicU64::new(0), held: AtomicU64::new(0) }
    }

    /// The cargo to fetch with a read of about so many bytes. With `None`, or too many, the table is given up.
    pub fn cargo_for(&self, table: TableId, bytes: Option<u64>) -> Option<Cargo> {
        let mut load = self.tables[table].lock();
        if bytes.is_none_or(|bytes| bytes > ROOM.saturating_sub(self.used.load(Ordering::Relaxed))) {
            self.give_up(&mut load);
        }
        load.as_ref().map(|load| load.carried.cargo.clone())
    }

    pub fn porter(&self, place: u64) -> Porter<'_> {
        Porter { carrier: self, place, table: 0, addresses: Frame::default(), batch: Batch::default() }
    }

    fn give_up(&self, slot: &mut Option<Load>) {
        let (used, held) = slot.take().map_or((0, 0), |load| (load.used, load.held));
        self.used.fetch_sub(used, Ordering::Relaxed);
        self.held.fetch_sub(held, Ordering::Relaxed);
    }

    /// The table's cargo, if it is that of just the `kept` addresses.
    pub fn take(&self, table: TableId, kept: &KeySet) -> Option<Arc<Carried>> {
        self.tables[table].lock().take().filter(|load| load.addresses == *kept).map(|load| Arc::new(load.carried))
    }
}

impl Porter<'_> {
    #[inline]
    pub fn push(&mut self, table: TableId, row: Row<'_>, cargo: &mut dyn FnMut(&mut Vec<u8>)) {
        if table != self.table || self.batch.is_full(self.carrier.most_rows) {
            self.unload();
            self.table = table;
        }
        cargo(&mut self.batch.bytes);
        self.batch.rows += 1;
        self.addresses.push_cell(Cell::Key(address(row)));
        self.addresses.end_row();
    }

    /// Hands over the rows so far.
    pub fn unload(&mut self) {
        let (carrier, batch) = (self.carrier, &mut self.batch);
        if batch.rows == 0 {
            return;
        }
        let mut slot = carrier.tables[self.table].lock();
        if let Some(load) = &mut *slot {
            let is_new: Vec<bool> = self.addresses.rows().map(|row| load.addresses.insert(address(row))).collect();
            if is_new.contains(&false) {
                *batch = only(batch, &is_new);
            }
            let (bytes, shelf) = (batch.bytes.len() as u64, &mut load.carried.shelf);
            load.used += bytes;
            // The file keeps what was given up.
            let fits = carrier.used.fetch_add(bytes, Ordering::Relaxed).max(carrier.file.length()) + bytes <= ROOM;
            if carrier.held.load(Ordering::Relaxed) + bytes <= IN_MEMORY {
                load.held += bytes;
                carrier.held.fetch_add(bytes, Ordering::Relaxed);
                shelf.hold(self.place, batch);
            } else if !fits || shelf.file(self.place, batch).is_err() {
                carrier.give_up(&mut slot);
            }
        }
        batch.clear();
        self.addresses.clear();
    }
}

fn only(batch: &Batch, wanted: &[bool]) -> Batch {
    let (mut kept, mut rest) = (Batch::default(), &batch.bytes[..]);
    for &is_wanted in wanted {
        let mut cells = Cells::of_row(rest);
        cells.by_ref().for_each(drop);
        if is_wanted {
            kept.bytes.extend_from_slice(&rest[..rest.len() - cells.rest().len()]);
            kept.rows += 1;
        }
        rest = cells.rest();
    }
    kept
}
