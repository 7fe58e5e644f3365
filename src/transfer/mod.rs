//! Chosen rows to every destination: read once, in batches, the largest table first.

mod ahead;
mod census;
mod edit;
mod mask;
mod preview;
mod queue;
mod reorder;
mod survey;
mod table;
mod together;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

pub use ahead::read_ahead;
pub use census::Census;
pub use queue::Queue;

use self::survey::Survey;
use crate::context::Context;
use crate::db::{Destination, Loaded, Read, Sink, Source};
use crate::error::{Doing, Result};
use crate::parallel;
use crate::plan::Plan;
use crate::report::{Event, Stage};
use crate::select::Chosen;

/// The copying of one selection. With no destinations, rows are only counted.
pub struct Transfer<'a> {
    plan: &'a Plan,
    source: &'a dyn Source,
    destinations: &'a [Box<dyn Destination + 'a>],
    context: &'a Context,
    is_quiet: bool,
    tally: Mutex<Tally>,
    done: AtomicU64,
    survey: OnceLock<Result<Survey>>,
}

/// What was copied.
#[derive(Debug, Clone)]
pub struct Tally {
    pub loaded: Loaded,
    /// By link: the rows in which it was cut.
    pub cut: Vec<u64>,
    /// By link: the parent rows whose counter changed.
    pub recounted: Vec<u64>,
    /// By mask: the values that it changed. `None` if rows were only counted.
    pub changed: Option<Vec<u64>>,
}

impl<'a> Transfer<'a> {
    pub fn new(
        plan: &'a Plan,
        source: &'a dyn Source,
        destinations: &'a [Box<dyn Destination + 'a>],
        context: &'a Context,
    ) -> Self {
        let by_link = vec![0; plan.links.len()];
        let loaded = Loaded { rows: vec![0; plan.tables.len()], orphans: by_link.clone() };
        let changed = (!destinations.is_empty()).then(|| vec![0; plan.masks.all.len()]);
        let (tally, survey) =
            (Mutex::new(Tally { loaded, recounted: by_link.clone(), cut: by_link, changed }), OnceLock::new());
        if plan.masks.is_random {
            context.note("there is no `secret`, so masks use a random one, and give other values on every run");
        }
        Self { plan, source, destinations, context, is_quiet: false, tally, survey, done: AtomicU64::new(0) }
    }

    /// Tells of no progress, for a count that is only a step towards the real copy.
    pub fn quiet(self) -> Self {
        Self { is_quiet: true, ..self }
    }

    /// Copies each table in the queue, until it is closed. An error stops the whole job.
    pub fn run(self, queue: &Queue, census: &Census) -> Result<Tally> {
        self.emit(Event::Started { stage: Stage::Copy });
        let workers = vec![(); self.context.jobs()];
        parallel::for_each(&workers, workers.len(), |()| {
            while let Some(tables) = queue.pop() {
                self.copy_all(&tables, census, queue).map_err(|error| self.context.fail(error))?;
            }
            Ok(())
        })?;
        self.context.cancel.check()?;
        let done = self.done.load(Ordering::Relaxed);
        self.emit(Event::Progress { stage: Stage::Copy, done, total: Some(done) });
        self.emit(Event::Finished { stage: Stage::Copy });
        Ok(self.tally.into_inner())
    }

    fn copy_all(&self, tables: &[Chosen], census: &Census, queue: &Queue) -> Result<()> {
        let with_rows = tables.iter().filter(|chosen| census.exact(chosen.rows.table) != Some(0));
        let mut passages: Vec<_> = with_rows.map(|chosen| self.prepare(chosen, census)).collect();
        self.read_together(&mut passages)?;
        // Those that have yet to be read take the longest.
        passages.sort_by_key(|passage| passage.answer.is_some() || passage.reads().is_empty());
        parallel::consume(passages, self.context.jobs(), |passage| {
            let name = &self.plan.schema.tables[passage.chosen.rows.table].name;
            let verb = if self.destinations.is_empty() { "counting" } else { "copying" };
            let rows = self.copy(passage, queue).doing(|| format!("{verb} {name}"));
            self.emit(Event::Table { name: name.clone(), rows: rows.map_err(|error| self.context.fail(error))? });
            Ok(())
        })
    }

    /// Reads from one table. An error in `sink` stops the job at once: it may cost the source its connection, and
    /// the errors that other tables then meet must not pass for the cause.
    fn read(&self, reads: &[Read], sink: &mut Sink<'_>) -> Result<()> {
        self.source.read(&self.plan.schema, reads, &mut |index, row, cargo| {
            let name = &self.plan.schema.tables[reads[index].table].name;
            sink(index, row, cargo).map_err(|error| self.context.fail(error.doing(format!("copying {name}"))))
        })
    }

    fn emit(&self, event: Event) {
        if !self.is_quiet {
            self.context.emit(event);
        }
    }

    fn advance(&self, rows: u64, queue: &Queue) -> Result<()> {
        let done = self.done.fetch_add(rows, Ordering::Relaxed) + rows;
        self.emit(Event::Progress { stage: Stage::Copy, done, total: Some(queue.expected_rows().max(done)) });
        self.context.cancel.check()
    }
}
