//! Carries out an order on a thread of its own, and stores what came of it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use rusqlite::params;

use super::app::App;
use super::failure::{Answer, Failure};
use super::jobs::{self, Rules};
use super::journal::Journal;
use super::order::Vetted;
use super::records::{Detail, Dump, Named, Order, Run, Status, now};
use super::store::Records;
use crate::error::{Error, ErrorKind};
use crate::report::{Report, counted, duration};

/// How many runs of each schedule the history keeps.
const KEPT_RUNS: u32 = 200;

fn cut_off() -> Failure {
    Error::failed("the server stopped during this run").with_hint("start the run again").into()
}

/// Marks the runs that a server before this one did not live to end.
pub fn fail_interrupted(app: &App) -> Answer<()> {
    app.store.with(|records| {
        for (id, run) in records.select::<Run>("WHERE body ->> 'status' = 'running'", [])? {
            records.put(Some(id), &Run { status: Status::Failed, error: Some(cut_off().problem()), ..run })?;
        }
        Ok(())
    })
}

/// Gives the run's id as soon as it has begun.
pub fn start(app: &Arc<App>, order: &Order, schedule: Option<i64>) -> Answer<i64> {
    let Vetted { ruleset, source, destinations } = order.vet(app)?;
    let rules = Rules::read(&ruleset.config)?;
    let mut config = rules.config(ruleset.secret);
    config.if_exists = order.if_exists.unwrap_or(config.if_exists);
    let run = Run {
        status: Status::Running,
        ruleset: Named { id: order.ruleset, name: ruleset.name },
        source: source.named.clone(),
        destinations: destinations.iter().map(|end| end.named.clone()).collect(),
        download: order.download,
        in_place: order.in_place,
        if_exists: config.if_exists,
        schedule,
        started_at: now(),
        finished_at: None,
        rows: None,
        error: None,
    };
    let written = destinations.iter().chain(order.in_place.then_some(&source));
    let journal = Arc::new(Journal::new(written.map(|end| (end.named.name.clone(), end.address.clone())).collect()));
    let id = app.active.enter(&journal, || {
        app.store.with(|records| {
            let id = records.put(None, &run)?;
            records.put(Some(id), &Detail { config: ruleset.config, ..Detail::default() })
        })
    })?;

    let download = order.download.then(|| app.folders.dump(id));
    config.to = destinations.iter().map(|end| end.address.location()).collect();
    config.to.extend(download.iter().map(|path| path.display().to_string()));
    let dumps = destinations.iter().filter(|end| end.address.is_dump()).filter_map(|end| end.address.path());
    let dumps: Vec<_> = download.into_iter().chain(dumps.map(Into::into)).collect();
    let job = jobs::on(&source.address, config).observed_by(journal.clone()).cancelled_by(journal.cancel.clone());
    let job = job.trusting(destinations.iter().flat_map(|end| end.address.certificates()));
    (app.log)(&format!("run {id} began: {} on {}", run.ruleset.name, run.source.name));
    let app = app.clone();
    std::thread::spawn(move || {
        let outcome = catch_unwind(AssertUnwindSafe(|| if run.in_place { job.shrink(None) } else { job.run() }));
        let outcome = outcome.unwrap_or_else(|_| Err(Error::failed("Offcut itself failed; its log says where")));
        let dumps = dumps.into_iter().filter(|_| outcome.is_ok()).filter_map(Dump::find).collect();
        finish(&app, id, run, &journal, outcome.map_err(|error| rules.blame(error)), dumps);
    });
    Ok(id)
}

fn finish(app: &App, id: i64, run: Run, journal: &Journal, outcome: Answer<Report>, dumps: Vec<Dump>) {
    let is_cancelled = |failure: &Failure| failure.error.kind() == ErrorKind::Cancelled;
    let outcome =
        outcome.map_err(|failure| if is_cancelled(&failure) && app.active.is_stopping() { cut_off() } else { failure });
    let (status, error, last_line) = match &outcome {
        Ok(report) => {
            (Status::Succeeded, None, format!("Kept {} in {}", counted(report.rows(), "row"), duration(report.seconds)))
        }
        Err(failure) if is_cancelled(failure) => (Status::Cancelled, None, "Cancelled".into()),
        Err(failure) => (Status::Failed, Some(failure.problem()), format!("Failed: {}", failure.error.message())),
    };
    journal.say(&last_line);
    let report = outcome.ok();
    let run = Run { status, error, finished_at: Some(now()), rows: report.as_ref().map(Report::rows), ..run };
    let report = report.and_then(|report| serde_json::to_value(report).ok());
    let record = |records: &Records<'_>| {
        records.put(Some(id), &run)?;
        let log = journal.news().log;
        records.change(id, |detail: &mut Detail| (detail.log, detail.report, detail.dumps) = (log, report, dumps))?;
        let clauses = "WHERE body ->> 'schedule' = ? ORDER BY id DESC LIMIT -1 OFFSET ?";
        let old = records.select::<Run>(clauses, params![run.schedule, KEPT_RUNS])?;
        old.into_iter()
            .filter(|(_, run)| run.status != Status::Running)
            .try_for_each(|(id, _)| forget(app, records, id))
    };
    (app.log)(&format!("run {id} ended. {last_line}"));
    if let Err(failure) = app.active.leave(id, || app.store.with(record)) {
        (app.log)(&format!("run {id} could not be recorded: {}", failure.error));
    }
}

/// Deletes a run, and the dump that it made for download.
pub fn forget(app: &App, records: &Records<'_>, id: i64) -> Answer<()> {
    records.delete::<Run>(id)?;
    match std::fs::remove_file(app.folders.dump(id)) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(Failure::internal(error)),
        _ => Ok(()),
    }
}
