//! Fetching the keys of rows: independent reads side by side, and from memory where a cycle keeps asking.

use std::sync::atomic::{AtomicU64, Ordering};

use hashbrown::HashMap;

use super::carry::{Carrier, Porter};
use super::layout::Layout;
use super::rows::{Reads, Rows, Sieve, field_index, is_encoded, tables_of};
use crate::context::Context;
use crate::db::{Access, Field, Read, Source, Via};
use crate::error::{Doing, Error, Result};
use crate::plan::Plan;
use crate::report::{Event, Stage};
use crate::rows::{Frame, Key, KeyIndex, KeySet, Row};
use crate::schema::{Lookup, TableId};
use crate::{machine, parallel};

/// Rows handed from a reading thread at a time.
const FRAME_ROWS: usize = 4096;
/// How many rows can be read in the time of one round trip.
const ROWS_PER_TRIP: u64 = 300;
/// So many keys are worth a connection that would be idle.
const SHARED_KEYS: usize = 2_000;
/// A table of up to this many rows is soon held in memory rather than scanned again.
const SMALL_TABLE: u64 = 1_000_000;

/// Some rows, of which the table's [`Layout`] and then the `extra` fields are wanted.
#[derive(Debug, Clone)]
pub struct Request {
    pub rows: Rows,
    pub extra: Vec<Field>,
}

impl From<Rows> for Request {
    fn from(rows: Rows) -> Self {
        Self { rows, extra: Vec::new() }
    }
}

/// Takes a row, with the index of the request that found it.
pub type Take<'a> = dyn FnMut(usize, Row<'_>) + 'a;

pub struct Fetcher<'a> {
    plan: &'a Plan,
    layouts: &'a [Layout],
    source: &'a dyn Source,
    context: &'a Context,
    /// How often each table has been asked for rows by each field.
    asked: HashMap<(TableId, Via), u64>,
    /// By table.
    held: Vec<Vec<Held>>,
    fetched: u64,
    trips: AtomicU64,
    pub carrier: Option<Carrier>,
}

/// The keys of all of a table's rows that pass some conditions.
struct Held {
    conditions: Vec<String>,
    extra: Vec<Field>,
    frame: Frame,
    indexes: HashMap<Via, KeyIndex>,
}

impl Held {
    /// The rows, and an index of them by one of their `fields`.
    fn by(&mut self, fields: &[Field], via: Via) -> (&Frame, &KeyIndex) {
        let index = || KeyIndex::of(&self.frame, field_index(&mut fields.to_vec(), via.into()));
        (&self.frame, self.indexes.entry(via).or_insert_with(index))
    }
}

/// Reads for one connection, each with the index of its request and the sieve for its rows.
#[derive(Default)]
struct Trip {
    /// Its place among all of the job's trips.
    number: u64,
    reads: Vec<Read>,
    requests: Vec<(usize, Sieve)>,
}

impl Trip {
    /// One read of many keys, as a trip for each of up to so many connections.
    fn shared_by(&self, connections: usize) -> Option<Vec<Self>> {
        let [read @ Read { access: Access::Matching { keys, scan: false, .. }, .. }] = &self.reads[..] else {
            return None;
        };
        let trip = |read| Self { number: 0, reads: vec![read], requests: self.requests.clone() };
        Some(read.pieces(connections.min(keys.len() / SHARED_KEYS))?.into_iter().map(trip).collect())
    }
}

impl<'a> Fetcher<'a> {
    pub fn new(plan: &'a Plan, layouts: &'a [Layout], source: &'a dyn Source, context: &'a Context) -> Self {
        let held = layouts.iter().map(|_| Vec::new()).collect();
        Self {
            plan,
            layouts,
            source,
            context,
            asked: HashMap::new(),
            held,
            fetched: 0,
            trips: AtomicU64::new(0),
            carrier: None,
        }
    }

    /// Calls `take` with each row of each request, in no particular order.
    pub fn fetch(&mut self, requests: &[Request], take: &mut Take<'_>) -> Result<()> {
        self.context.cancel.check()?;
        let mut remote = Vec::new();
        for (index, request) in requests.iter().enumerate().filter(|(_, request)| !request.rows.is_surely_empty()) {
            if !self.serve_from_memory(request, &mut |row| take(index, row))? {
                remote.push(index);
            }
        }
        if remote.is_empty() { Ok(()) } else { self.read(requests, &remote, true, take) }
    }

    /// Counts each set of rows.
    pub fn count(&self, sets: &[Rows]) -> Result<Vec<u64>> {
        let mut counts: Vec<u64> = sets.iter().map(|rows| rows.known_count().unwrap_or(0)).collect();
        let unknown = sets.iter().enumerate().filter(|(_, rows)| rows.known_count().is_none());
        let mut server_counts = vec![false; sets.len()];
        let plans = unknown.map(|(index, rows)| {
            let mut reads = rows.reads(self.source, &self.plan.schema, Vec::new());
            server_counts[index] = reads.sieve.is_empty();
            reads.reads.iter_mut().for_each(|read| read.fields.extend(server_counts[index].then_some(Field::Count)));
            (index, rows, reads)
        });
        self.travel_all(&self.trips(plans), &mut |index, row| {
            counts[index] += if server_counts[index] { row.number(0) } else { 1 };
            Ok(())
        })?;
        Ok(counts)
    }

    /// Takes this fetcher, with all that it holds, and leaves a new one.
    pub fn lend(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.plan, self.layouts, self.source, self.context))
    }

    /// Answers from a copy of the table's keys, once asking the server again has cost about as much as the copy.
    fn serve_from_memory(&mut self, request: &Request, take: &mut dyn FnMut(Row<'_>)) -> Result<bool> {
        let Request { rows, extra } = request;
        let Some((via, keys)) = rows.by.as_ref().filter(|_| !rows.is_respelled) else { return Ok(false) };
        if self.copy_of(rows, extra).is_none() && self.is_worth_holding(rows.table, *via) {
            let (conditions, mut frame) = (rows.conditions.clone(), Frame::default());
            let everything = Rows { conditions: conditions.clone(), ..Rows::all(rows.table) };
            self.read(&[Request { rows: everything, extra: extra.clone() }], &[0], false, &mut |_, row| {
                frame.push_row(row)
            })?;
            self.held[rows.table].push(Held { conditions, extra: extra.clone(), frame, indexes: HashMap::new() });
        }
        let fields = &self.layouts[rows.table].fields;
        let is_list = matches!(via, Via::Link(link) if self.plan.schema.links[*link].is_list());
        let Some((frame, index)) = self.copy_of(rows, extra).map(|held| held.by(fields, *via)) else {
            return Ok(false);
        };
        let sieve = if rows.within.is_empty() { Sieve::default() } else { rows.sieve(&mut fields.clone(), Some(*via)) };
        // A row whose list holds several of the keys is found once for each.
        let mut seen = KeySet::default();
        let found = keys.iter().flat_map(|key| index.rows(key));
        let distinct = found.filter(|&number| !is_list || seen.insert(Key::Int(number as i64)));
        distinct.map(|number| frame.row(number)).filter(|row| sieve.passes(*row)).for_each(take);
        Ok(true)
    }

    fn copy_of(&mut self, rows: &Rows, extra: &[Field]) -> Option<&mut Held> {
        self.held[rows.table].iter_mut().find(|held| held.conditions == rows.conditions && held.extra == extra)
    }

    /// If the table's keys are in memory, follows a self reference to its end, which saves a round for each row.
    ///
    /// `take` gets each of `rows`. If it says that the row is new, the row's `onward` field is looked up in turn.
    pub fn chase(&mut self, rows: &Rows, onward: Via, take: &mut dyn FnMut(Row<'_>) -> bool) {
        let layout = &self.layouts[rows.table];
        let Some(((via, keys), held)) = rows.by.as_ref().zip(self.copy_of(rows, &[])) else { return };
        let ((frame, index), onward) = (held.by(&layout.fields, *via), layout.index_of(&onward.into()));
        let mut due: Vec<usize> = keys.iter().flat_map(|key| index.rows(key)).collect();
        while let Some(row) = due.pop().map(|number| frame.row(number)) {
            if take(row) {
                due.extend(row.keys(onward).flat_map(|key| index.rows(key)));
            }
        }
    }

    fn is_worth_holding(&mut self, table: TableId, via: Via) -> bool {
        let asked = self.asked.entry((table, via)).or_default();
        *asked += 1;
        let rows = self.plan.schema.tables[table].rows;
        match self.source.lookup(&self.plan.schema, table, via) {
            Lookup::Index if !is_encoded(&self.plan.schema, via) => *asked > 8 && *asked * ROWS_PER_TRIP > rows,
            _ => *asked > if rows <= SMALL_TABLE { 2 } else { 8 },
        }
    }

    /// The rows' cargo comes along if they `are_kept`.
    fn read(&mut self, requests: &[Request], indexes: &[usize], are_kept: bool, take: &mut Take<'_>) -> Result<()> {
        let plans = indexes.iter().map(|&index| {
            let Request { rows, extra } = &requests[index];
            let fields = self.layouts[rows.table].fields.iter().chain(extra).cloned().collect();
            let mut reads = rows.reads(self.source, &self.plan.schema, fields);
            // Samples and limits fetch many more rows than they keep.
            let bytes = (are_kept && extra.is_empty()).then(|| rows.least_bytes(&self.plan.schema, &reads));
            let cargo = self.carrier.as_ref().and_then(|carrier| carrier.cargo_for(rows.table, bytes));
            reads.reads.iter_mut().for_each(|read| read.cargo.clone_from(&cargo));
            (index, rows, reads)
        });
        let trips = self.trips(plans);
        let mut fetched = self.fetched;
        self.travel_all(&trips, &mut |index, row| {
            fetched += 1;
            if fetched.is_multiple_of(1 << 16) {
                self.context.emit(Event::Progress { stage: Stage::Select, done: fetched, total: None });
                self.context.cancel.check()?;
            }
            take(index, row);
            Ok(())
        })?;
        self.fetched = fetched;
        self.context.emit(Event::Progress { stage: Stage::Select, done: fetched, total: None });
        Ok(())
    }

    /// Gives each large read a trip of its own, and the small ones one between them.
    fn trips<'r>(&self, plans: impl Iterator<Item = (usize, &'r Rows, Reads)>) -> Vec<Trip> {
        let schema = &self.plan.schema;
        let (mut trips, mut small) = (Vec::new(), Trip::default());
        for (index, rows, Reads { reads, sieve }) in plans {
            for read in reads {
                if rows.is_quick(schema, &read) {
                    small.reads.push(read);
                    small.requests.push((index, sieve.clone()));
                } else {
                    trips.push(Trip { number: 0, reads: vec![read], requests: vec![(index, sieve.clone())] });
                }
            }
        }
        trips.extend((!small.reads.is_empty()).then_some(small));
        if let [only] = &trips[..] {
            trips = only.shared_by(self.source.parallelism().min(machine::cores())).unwrap_or(trips);
        }
        trips.iter_mut().for_each(|trip| trip.number = self.trips.fetch_add(1, Ordering::Relaxed));
        trips
    }

    fn travel_all(&self, trips: &[Trip], take: &mut dyn FnMut(usize, Row<'_>) -> Result<()>) -> Result<()> {
        if trips.len() > 1 && self.source.parallelism() > 1 {
            return self.travel_side_by_side(trips, take);
        }
        trips.iter().try_for_each(|trip| self.travel(trip, take))
    }

    fn travel(&self, trip: &Trip, take: &mut dyn FnMut(usize, Row<'_>) -> Result<()>) -> Result<()> {
        let schema = &self.plan.schema;
        let mut porter = self.carrier.as_ref().map(|carrier| carrier.porter(trip.number));
        let read = self.source.read(schema, &trip.reads, &mut |read, row, cargo| {
            let (request, sieve) = &trip.requests[read];
            if !sieve.passes(row) {
                return Ok(());
            }
            if let (Some(porter), Read { table, cargo: Some(_), .. }) = (&mut porter, &trip.reads[read]) {
                porter.push(*table, row, cargo);
            }
            take(*request, row)
        });
        porter.iter_mut().for_each(Porter::unload);
        read.doing(|| format!("choosing rows of {}", tables_of(schema, &trip.reads)))
    }

    /// Reads on several threads, and takes the rows on this one.
    fn travel_side_by_side(&self, trips: &[Trip], take: &mut dyn FnMut(usize, Row<'_>) -> Result<()>) -> Result<()> {
        let (sender, frames) = crossbeam_channel::bounded::<(usize, Frame)>(16);
        let read_all = move || {
            parallel::for_each(trips, self.source.parallelism(), |trip| {
                let send = |frame: (usize, Frame)| sender.send(frame).map_err(|_| Error::cancelled());
                let mut open = (0, Frame::default());
                self.travel(trip, &mut |index, row| {
                    if open.0 != index || open.1.len() == FRAME_ROWS {
                        send(std::mem::replace(&mut open, (index, Frame::default())))?;
                    }
                    open.1.push_row(row);
                    Ok(())
                })?;
                send(open)
            })
        };
        std::thread::scope(|scope| {
            let readers = scope.spawn(read_all);
            let taken =
                frames.into_iter().try_for_each(|(index, frame)| frame.rows().try_for_each(|row| take(index, row)));
            taken.and(parallel::join(readers))
        })
    }
}
