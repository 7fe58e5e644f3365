//! `run` and `plan`: rows are chosen on one thread while others ready the destinations and copy what is final.
//!
//! ```text
//! choosing   pick ─┬─ gather ── complete ─┐
//!                  │ go      │ leaves     │ the rest
//! writing    connect ── begin ── copy, index ── finish ── commit
//! ```
//!
//! The source is released after its last read: before `finish` if the engine allows, and always before `commit`.

use super::{commit, summary};
use crate::advise;
use crate::config::Others;
use crate::context::Context;
use crate::db::{self, Blueprint, Destination, Purpose, Read, Risk, Source};
use crate::disk;
use crate::error::{Doing, Error, Result};
use crate::files::Files;
use crate::parallel;
use crate::plan::Plan;
use crate::report::{Event, Report, Stage, thousands};
use crate::schema::{LinkId, TableId};
use crate::select::{Steps, select};
use crate::transfer::{Census, Queue, Tally, Transfer};

/// Copies the subset to each of `to`. With no destination, only counts it.
pub fn run(source: &dyn Source, context: &Context, to: &[String]) -> Result<Report> {
    let (plan, config) = &advise::plan(source, context, Others::Empty)?;
    plan.refuse_stale_search_copies(&context.config, source, |copy, original| {
        plan.tables[original].restricted && plan.tables[copy].keeps_everything()
    })?;
    let read_tables: Vec<TableId> = (0..plan.tables.len()).filter(|&id| plan.tables[id].may_have_rows()).collect();
    source.prepare_tables(&read_tables)?;
    if to.is_empty() {
        super::null_filters::note_null_conditions(plan, source, context)?;
    }
    let blueprint = &plan.blueprint();
    let queue = &Queue::default();
    // Files take their cells in another form.
    let carries = !to.is_empty() && to.iter().all(|to| matches!(Files::parse(to), Ok(None)));
    let (go, no_refusal) = crossbeam_channel::bounded(1);
    let begin = move |no_refusal: &crossbeam_channel::Receiver<()>| {
        let destinations = to.iter().map(|to| open(source, context, blueprint, to)).collect::<Result<Vec<_>>>()?;
        no_refusal.recv().map_err(|_| Error::cancelled())?;
        // A destination that commits by running statements has no transaction in which to undo a hook.
        let lacks_transaction = destinations.iter().any(|destination| destination.risk() == Risk::Statements);
        if lacks_transaction && !context.config.sql.before.is_empty() {
            context.forbid_restart();
        }
        parallel::for_each(&destinations, destinations.len(), |destination| destination.begin()).map(|()| destinations)
    };
    let write = move || {
        let (census, destinations) = std::thread::scope(|scope| {
            let census = scope.spawn(|| Census::take(plan, source, to.is_empty()).map_err(|error| context.fail(error)));
            let destinations = begin(&no_refusal).map_err(|error| context.fail(error));
            Ok::<_, Error>((parallel::join(census)?, destinations?))
        })?;
        let mut tally = Transfer::new(plan, source, &destinations, context).run(queue, &census)?;
        plan.refuse_to_wipe(&context.config, &tally.loaded.rows)?;
        if !destinations.is_empty() {
            validate_mask_paths(plan, source, &tally)?;
            if !source.is_read_during_finish() {
                source.release();
            }
            finish_destinations(plan, source, context, &destinations, &mut tally)?;
            source.release();
            context.cancel.check()?;
            commit_destinations(context, &destinations)?;
        }
        let merges = commit::build_merge_reports(context, &plan.schema, &destinations, &tally.loaded);
        Ok((census, tally, merges))
    };
    let (steps, written) = std::thread::scope(|scope| {
        let writing = scope.spawn(move || write().map_err(|error| context.fail(error)));
        let steps = choose(plan, source, context, carries, queue, go);
        (steps, parallel::join(writing))
    });
    let (steps, (census, tally, merges)) = (steps?, written?);
    Ok(Report { config: config.clone(), merges, ..summary::report(plan, source, &steps, &census, &tally, context) })
}

/// Fills the queue and closes it, and says `go` once no refusal can follow.
fn choose(
    plan: &Plan,
    source: &dyn Source,
    context: &Context,
    carries: bool,
    queue: &Queue,
    go: crossbeam_channel::Sender<()>,
) -> Result<Steps> {
    /// Stops the job before the queue closes, even in a panic, so that a part is never published as the whole.
    struct Closing<'a>(&'a Queue, &'a Context);
    impl Drop for Closing<'_> {
        fn drop(&mut self) {
            if std::thread::panicking() {
                self.1.cancel.cancel();
            }
            self.0.close();
        }
    }
    let _closing = Closing(queue, context);
    // If the other side is gone, it has already stopped the job with its own error.
    let go = || go.send(()).unwrap_or(());
    let config = &context.config;
    // Not every engine can undo a hook.
    let counts_first =
        config.max_rows.is_some() || !(config.sql.before.is_empty() || plan.wipe_guards(config).is_empty());
    context.emit(Event::Started { stage: Stage::Select });
    let early = || (!counts_first).then(go).unwrap_or(());
    let steps = select(plan, source, context, carries, early, &mut |tables| queue.push(&plan.schema, tables));
    let steps = steps.map_err(|error| context.fail(error))?;
    context.emit(Event::Finished { stage: Stage::Select });
    if counts_first {
        let refusals = |rows: Vec<u64>| plan.refuse_to_wipe(config, &rows).and(refuse_too_many(plan, context, &rows));
        count(plan, source, context, queue).and_then(refusals).map_err(|error| context.fail(error))?;
        go();
    }
    Ok(steps)
}

/// By table: the rows in a queue that is complete.
pub fn count(plan: &Plan, source: &dyn Source, context: &Context, queue: &Queue) -> Result<Vec<u64>> {
    let census = Census::take(plan, source, false)?;
    Ok(Transfer::new(plan, source, &[], context).quiet().run(&queue.copy(), &census)?.loaded.rows)
}

pub fn refuse_too_many(plan: &Plan, context: &Context, rows: &[u64]) -> Result<()> {
    let limit = context.config.max_rows.unwrap_or(u64::MAX);
    let (total, largest) = (rows.iter().sum::<u64>(), (0..rows.len()).max_by_key(|&table| rows[table]));
    let Some(largest) = largest.filter(|_| total > limit) else { return Ok(()) };
    let (name, its_rows) = (&plan.schema.tables[largest].name, thousands(rows[largest]));
    Err(Error::failed(format!("the subset has {} rows, more than --max-rows {}", thousands(total), thousands(limit)))
        .with_hint(format!(
            "{name} has the most, {its_rows}; `offcut plan` without the limit shows which links add them"
        )))
}

/// Refuses destinations that are wrong on their face, and says what the others need of the source.
pub fn purpose(from: &str, to: &[String]) -> Result<Purpose> {
    if to.is_empty() {
        return Err(Error::usage("there is no destination").with_hint("give one with --to, or `to` in the config"));
    }
    let (own, mut purpose) = (db::engine_of(from)?.0.name, Purpose::Read);
    let file = |location: &str| disk::resolve(&db::file_of(location).ok()??).ok();
    for (index, location) in to.iter().enumerate() {
        let shown = db::redact(location);
        let files = Files::parse(location)?;
        let mut earlier = to[..index].iter().filter_map(|earlier| Files::parse(earlier).ok().flatten());
        if to[..index]
            .iter()
            .any(|earlier| earlier == location || file(location).is_some_and(|own| file(earlier) == Some(own)))
            || files.as_ref().is_some_and(|files| earlier.any(|other| files.overlaps(&other)))
        {
            return Err(Error::usage(format!("the destination `{shown}` is given twice")));
        }
        match files {
            Some(files) if !files.is_dump() => continue,
            None if let other = db::engine_of(location)?.0.name
                && other != own =>
            {
                return Err(Error::usage(format!("the source is {own}, but the destination `{shown}` is {other}"))
                    .with_hint("a subset goes to a database of the same engine, or to a dump such as subset.sql"));
            }
            _ => purpose = Purpose::Copy,
        }
    }
    Ok(purpose)
}

fn open<'a>(
    source: &'a dyn Source,
    context: &'a Context,
    blueprint: &'a Blueprint,
    to: &str,
) -> Result<Box<dyn Destination + 'a>> {
    match Files::parse(to)? {
        Some(files) => files.open(source, blueprint, context),
        None => source.destination(db::engine_of(to)?.1, blueprint),
    }
}

/// Finishes every destination, and only then commits any.
pub fn publish(
    plan: &Plan,
    source: &dyn Source,
    context: &Context,
    destinations: &[Box<dyn Destination + '_>],
    tally: &mut Tally,
) -> Result<()> {
    validate_mask_paths(plan, source, tally)?;
    finish_destinations(plan, source, context, destinations, tally)?;
    commit_destinations(context, destinations)
}

/// Fails if a mask's JSON path matches no value of the source. This may read rows.
fn validate_mask_paths(plan: &Plan, source: &dyn Source, tally: &Tally) -> Result<()> {
    match &tally.changed {
        Some(changed) => plan.masks.refuse_idle_paths(changed, &tally.loaded.rows, source, &plan.schema),
        None => Ok(()),
    }
}

fn finish_destinations(
    plan: &Plan,
    source: &dyn Source,
    context: &Context,
    destinations: &[Box<dyn Destination + '_>],
    tally: &mut Tally,
) -> Result<()> {
    context.emit(Event::Started { stage: Stage::Finish });
    let found = parking_lot::Mutex::new(Vec::new());
    parallel::for_each(destinations, destinations.len(), |destination| {
        let orphans = destination.finish(&tally.loaded).map_err(|error| context.fail(error))?;
        found.lock().extend(orphans);
        Ok(())
    })?;
    for (link, orphans) in found.into_inner() {
        if orphans > tally.loaded.orphans[link] {
            refuse_new_orphans(plan, source, link, orphans)?;
            tally.loaded.orphans[link] = orphans;
        }
    }
    Ok(())
}

fn commit_destinations(context: &Context, destinations: &[Box<dyn Destination + '_>]) -> Result<()> {
    commit::all(context, destinations)?;
    context.emit(Event::Finished { stage: Stage::Finish });
    Ok(())
}

/// A validated key can hide orphans, if its checks were once turned off. Any others would be of our own making.
fn refuse_new_orphans(plan: &Plan, source: &dyn Source, id: LinkId, found: u64) -> Result<()> {
    let link = &plan.schema.links[id];
    let read = Read::orphans(&plan.schema, id);
    let in_source = || source.count(&plan.schema, &[read]).doing(|| format!("checking {}", plan.schema.link_label(id)));
    if link.validated && found <= in_source()?[0] {
        return Ok(());
    }
    let link = plan.schema.link_label(id);
    Err(Error::failed(format!("{} row(s) at the destination have no parent on {link}", thousands(found))))
}
