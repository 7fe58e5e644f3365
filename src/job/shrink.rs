//! `shrink`: the source is its own destination.
//!
//! ```text
//! lock out writers ── select ── find what changes ── set its kept rows aside ── swap ── commit
//! ```
//!
//! Nobody is asked anything while the locks are held. A [`Preview`] is made without them, and the shrink that
//! follows it goes ahead only if it comes to the same numbers.

use std::sync::Arc;

use std::collections::BTreeSet;

use super::{copy, summary};
use crate::advise;
use crate::config::{Config, Hooks, IfExists, Others};
use crate::context::Context;
use crate::db::{Field, Read, Source, Via};
use crate::error::{Doing, Error, Result};
use crate::parallel;
use crate::plan::{Emptied, Plan, names};
use crate::report::{Event, Preview, Report, Role, Stage};
use crate::rows::ShelfFile;
use crate::schema::{Barrier, TableId};
use crate::select::{Chosen, Rows, Steps, select};
use crate::transfer::{Census, Queue, Tally, Transfer, read_ahead};

/// The config, less what it says of destinations, so that one file serves both `run` and `shrink`.
pub fn config(config: &Config) -> Result<Config> {
    if config.sql != Hooks::default() {
        return Err(Error::usage("`sql` runs on a destination, and a shrink has none")
            .at("sql")
            .with_hint("take it out of the config, and run it yourself before or after"));
    }
    Ok(Config { to: Vec::new(), if_exists: IfExists::Fail, no_constraints: false, ..config.clone() })
}

/// Counts what a shrink would keep, and makes its refusals.
pub fn preview(source: &dyn Source, context: &Context) -> Result<Preview> {
    let shrink = Shrink::choose(source, context, false)?;
    let census = Census::take(&shrink.plan, source, true)?;
    let tally = Transfer::new(&shrink.plan, source, &[], context).run(&shrink.queue(|_| true), &census)?;
    shrink.refuse_to_empty(&tally)?;
    let (changed, ..) = shrink.find_changes()?;
    source.in_place()?.validate(&shrink.plan.blueprint(), &changed)?;
    let report = summary::report(&shrink.plan, source, &shrink.steps, &census, &tally, context);
    Ok(Preview { database: source.in_place()?.name(), report })
}

/// `source` is open for [`Purpose::Shrink`](crate::db::Purpose).
pub fn run(source: &dyn Source, context: &Context, confirmed: Option<&Preview>) -> Result<Report> {
    let (shrink, in_place) = (Shrink::choose(source, context, true)?, source.in_place()?);
    let (plan, blueprint) = (&shrink.plan, &shrink.plan.blueprint());
    let (changed, census, mut tally) = shrink.find_changes()?;
    plan.refuse_stale_search_copies(&context.config, source, |copy, original| {
        (changed[original] || plan.tables[original].dropped) && shrink.has_rows[copy] && !changed[copy]
    })?;
    let conclude = |tally: &Tally| {
        shrink.refuse_to_empty(tally)?;
        confirmed.map_or(Ok(()), |preview| {
            refuse_another_outcome(
                &preview.report,
                &summary::report(plan, source, &shrink.steps, &census, tally, context),
            )
        })
    };
    if changed.contains(&true) || blueprint.dropped.contains(&true) {
        in_place.validate(blueprint, &changed)?;
        let destinations = [in_place.replace(blueprint, &changed)?];
        destinations[0].begin()?;
        let is_written = |table: TableId| changed[table] || in_place.rewrites_everything();
        let written = Transfer::new(plan, source, &destinations, context).run(&shrink.queue(is_written), &census)?;
        for table in (0..changed.len()).filter(|&table| is_written(table)) {
            tally.loaded.rows[table] = written.loaded.rows[table];
        }
        tally.changed.clone_from(&written.changed);
        for link in (0..plan.links.len()).filter(|&link| is_written(plan.schema.links[link].child)) {
            (tally.loaded.orphans[link], tally.cut[link]) = (written.loaded.orphans[link], written.cut[link]);
        }
        for link in (0..plan.links.len()).filter(|&link| is_written(plan.schema.links[link].parent)) {
            tally.recounted[link] = written.recounted[link];
        }
        conclude(&tally)?;
        copy::publish(plan, source, context, &destinations, &mut tally)?;
    } else {
        conclude(&tally)?;
        context.note("the database holds nothing but the subset, so it was left as it is");
    }
    Ok(Report {
        config: shrink.config.clone(),
        ..summary::report(plan, source, &shrink.steps, &census, &tally, context)
    })
}

/// Whether a table may well stay as it is, and so is worth counting. A wrong guess costs a needless rewrite.
fn may_stay(plan: &Plan, rows: &Rows) -> bool {
    let table = &plan.schema.tables[rows.table];
    plan.masks.columns(rows.table).is_empty() && (table.is_small() || rows.expected(&plan.schema) >= table.rows / 2)
}

/// A finished selection.
struct Shrink<'a> {
    source: &'a dyn Source,
    context: &'a Context,
    plan: Plan,
    /// The config that was chosen for a `size`.
    config: Option<String>,
    steps: Steps,
    /// The tables that may keep rows.
    chosen: Vec<Chosen>,
    /// By table: whether it has rows now, for all that this login can tell. No dropped table has.
    has_rows: Vec<bool>,
}

impl<'a> Shrink<'a> {
    /// If the job `writes`, rows are fetched as early as they can be.
    fn choose(source: &'a dyn Source, context: &'a Context, writes: bool) -> Result<Self> {
        refuse_hidden_rows(source, context)?;
        let (plan, config) = advise::plan(source, context, Others::Related)?;
        let (mut chosen, (early, due)) = (Vec::new(), crossbeam_channel::unbounded::<Chosen>());
        let file = ShelfFile::default();
        let read = |table: Chosen| {
            let rows =
                read_ahead(&plan, source, &table, &file, context.batch_rows()).map_err(|error| context.fail(error));
            rows.transpose().map(|rows| Ok((table.rows.table, rows?)))
        };
        context.emit(Event::Started { stage: Stage::Select });
        let (steps, ahead) = std::thread::scope(|scope| {
            let readers = [(); 2].map(|()| scope.spawn(|| due.iter().filter_map(read).collect::<Result<Vec<_>>>()));
            let steps = select(&plan, source, context, writes, || (), &mut |tables| {
                // A table that is found by its parents' keys is final long before the others.
                let is_early =
                    |table: &&Chosen| matches!(table.rows.by, Some((Via::Link(_), _))) && !may_stay(&plan, &table.rows);
                let worth_it = tables.iter().filter(|_| writes && source.parallelism() > 1).filter(is_early);
                worth_it.for_each(|table| _ = early.send(table.clone()));
                chosen.extend(tables);
            });
            drop(early);
            (steps.map_err(|error| context.fail(error)), readers.map(parallel::join))
        });
        let steps = steps?;
        for (table, carried) in ahead.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            let own = chosen.iter_mut().find(|chosen| chosen.rows.table == table).expect("it was chosen");
            own.carried = Some(Arc::new(carried));
        }
        context.emit(Event::Finished { stage: Stage::Select });
        let shrink = Self { source, context, has_rows: has_rows(&plan, source)?, plan, config, steps, chosen };
        if context.config.max_rows.is_some() {
            let rows = copy::count(&shrink.plan, source, context, &shrink.queue(|_| true))?;
            copy::refuse_too_many(&shrink.plan, context, &rows)?;
        }
        Ok(shrink)
    }

    fn queue(&self, wanted: impl Fn(TableId) -> bool) -> Queue {
        let queue = Queue::default();
        queue.push(&self.plan.schema, self.chosen.iter().filter(|chosen| wanted(chosen.rows.table)).cloned().collect());
        queue.close();
        queue
    }

    /// By table: whether it changes. The tally is right for all that do not.
    fn find_changes(&self) -> Result<(Vec<bool>, Census, Tally)> {
        let (plan, schema) = (&self.plan, &self.plan.schema);
        let mut is_counted = vec![false; plan.tables.len()];
        self.chosen.iter().for_each(|Chosen { rows, .. }| is_counted[rows.table] = may_stay(plan, rows));
        let census = Census::of(plan, self.source, |table| is_counted[table])?;
        let counting = Transfer::new(plan, self.source, &[], self.context).quiet();
        let tally = counting.run(&self.queue(|table| is_counted[table]), &census)?;
        let stays = |table: TableId| is_counted[table] && census.exact(table) == Some(tally.loaded.rows[table]);
        let mut changed: Vec<bool> = (0..is_counted.len()).map(|table| self.has_rows[table] && !stays(table)).collect();
        for (link, cut) in schema.links.iter().zip(&tally.cut) {
            changed[link.child] |= *cut > 0;
        }
        for (link, recounted) in schema.links.iter().zip(&tally.recounted) {
            changed[link.parent] |= *recounted > 0;
        }
        Ok((changed, census, tally))
    }

    fn refuse_to_empty(&self, tally: &Tally) -> Result<()> {
        let is_emptied_unasked = |&table: &TableId| {
            let part = &self.plan.tables[table];
            // A table is out of the subset only where the config's own `others` says so.
            let is_asked = part.emptied == Some(Emptied::ByConfig) || part.role == Role::Out;
            self.has_rows[table] && tally.loaded.rows[table] == 0 && !is_asked
        };
        let tables = (0..self.has_rows.len()).filter(is_emptied_unasked);
        let names: Vec<&str> = tables.map(|table| &*self.plan.schema.tables[table].name).collect();
        if names.is_empty() || self.context.config.allow_empty {
            return Ok(());
        }
        Err(Error::usage(format!("the shrink would remove every row of {}", names.join(", ")))
            .with_hint("nothing was changed; keep more rows, list such tables under `empty`, or pass --allow-empty"))
    }
}

/// What a login cannot see it cannot keep, so unlike a copy, a shrink has no use for just the visible rows.
fn refuse_hidden_rows(source: &dyn Source, context: &Context) -> Result<()> {
    let (schema, config) = (source.schema(), &context.config);
    let mut emptied = BTreeSet::new();
    // A pattern that matches nothing is refused with its place once the plan is made.
    for matches in config.empty.iter().chain(&config.drop).filter_map(|pattern| names::tables(schema, pattern).ok()) {
        emptied.extend(matches.tables.into_iter().filter(|_| matches.by_name));
    }
    let hidden = schema.tables.iter().enumerate();
    let hidden = hidden.filter(|(id, table)| table.barrier == Some(Barrier::RowSecurity) && !emptied.contains(id));
    let names: Vec<&str> = hidden.map(|(_, table)| &*table.name).collect();
    if names.is_empty() {
        return Ok(());
    }
    Err(Error::usage(format!("row-level security may hide rows of {} from this login", names.join(", ")))
        .with_hint("a shrink would lose them: use a login that bypasses it"))
}

fn has_rows(plan: &Plan, source: &dyn Source) -> Result<Vec<bool>> {
    let tables = &plan.schema.tables;
    let mut found: Vec<bool> =
        tables.iter().zip(&plan.tables).map(|(table, part)| table.barrier.is_some() && !part.dropped).collect();
    let unknown = (0..tables.len()).filter(|&table| !found[table] && !plan.tables[table].dropped);
    let reads: Vec<Read> =
        unknown.map(|table| Read { limit: Some(1), ..Read::all(table, vec![Field::Address]) }).collect();
    let read = source.read(&plan.schema, &reads, &mut |index, _, _| {
        found[reads[index].table] = true;
        Ok(())
    });
    read.doing(|| "looking for empty tables").map(|()| found)
}

fn refuse_another_outcome(confirmed: &Report, now: &Report) -> Result<()> {
    fn outcome(report: &Report) -> BTreeSet<(&str, Option<u64>)> {
        let kept = report.tables.iter().map(|table| (&*table.name, Some(table.rows)));
        kept.chain(report.dropped.iter().map(|name| (&**name, None))).collect()
    }
    match outcome(confirmed).symmetric_difference(&outcome(now)).next() {
        None => Ok(()),
        Some((name, _)) => Err(Error::failed(format!("{name} has changed since the plan was shown"))
            .with_hint("nothing was removed; stop whatever writes to the database and run again, or pass --yes")),
    }
}
