//! `/api/runs`.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rusqlite::params;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::io::ReaderStream;

use super::app::{App, Body, Id, Options, Shared};
use super::failure::{Answer, Failure};
use super::jobs::{self, Rules};
use super::order::End;
use super::records::{Detail, Dump, Order, Role, Run, Status, now};
use super::runner;

const LONGEST_WAIT: u64 = 60;
const LONGEST_PAGE: u32 = 200;

pub fn summary(id: i64, run: &Run) -> Value {
    let mut view = json!(run);
    view["id"] = id.into();
    view
}

pub fn view(app: &App, id: i64) -> Answer<Value> {
    let news = app.active.get(id).map(|journal| journal.news()).unwrap_or_default();
    let (run, detail): (Run, Detail) = app.store.with(|records| Ok((records.get(id)?, records.get(id)?)))?;
    let dump = |dump: &Dump| json!({"name": dump.name(), "bytes": dump.bytes, "available": dump.is_intact()});
    let is_running = run.status == Status::Running;
    let mut view = summary(id, &run);
    view["stages"] = json!(if is_running { news.stages } else { Vec::new() });
    view["log"] = json!(if is_running { news.log } else { detail.log });
    view["dumps"] = detail.dumps.iter().map(dump).collect();
    view["config"] = detail.config.into();
    view["report"] = detail.report.into();
    view["verification"] = detail.verification.into();
    Ok(view)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Page {
    before: Option<i64>,
    limit: Option<u32>,
}

pub async fn list(State(app): Shared, Options(page): Options<Page>) -> Answer<Json<Vec<Value>>> {
    let (before, limit) = (page.before.unwrap_or(i64::MAX), page.limit.unwrap_or(50).min(LONGEST_PAGE));
    let clauses = "WHERE id < ? ORDER BY id DESC LIMIT ?";
    let runs = app.work(move |app| app.store.with(|records| records.select(clauses, params![before, limit]))).await?;
    Ok(Json(runs.iter().map(|(id, run)| summary(*id, run)).collect()))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Patience {
    /// Seconds to wait for the run to end.
    #[serde(default)]
    wait: u64,
}

pub async fn get(State(app): Shared, Id(id): Id, Options(patience): Options<Patience>) -> Answer<Json<Value>> {
    if let Some(mut ended) = app.active.get(id).map(|journal| journal.ended.subscribe()) {
        let wait = Duration::from_secs(patience.wait.min(LONGEST_WAIT));
        // Ended or not, the answer is the run as it now stands.
        let _ = tokio::time::timeout(wait, ended.wait_for(|ended| *ended)).await;
    }
    app.work(move |app| view(app, id).map(Json)).await
}

pub async fn create(State(app): Shared, Body(order): Body<Order>) -> Answer<(StatusCode, Json<Value>)> {
    app.work(move |app| Ok((StatusCode::CREATED, Json(view(app, runner::start(app, &order, None)?)?)))).await
}

pub async fn cancel(State(app): Shared, Id(id): Id) -> Answer<(StatusCode, Json<Value>)> {
    app.work(move |app| {
        app.store.get::<Run>(id)?;
        let journal = app.active.get(id).ok_or_else(|| Failure::conflict(format!("run {id} has already ended")))?;
        journal.say("Asked to cancel");
        journal.cancel.cancel();
        Ok((StatusCode::ACCEPTED, Json(view(app, id)?)))
    })
    .await
}

pub async fn delete(State(app): Shared, Id(id): Id) -> Answer<StatusCode> {
    app.work(move |app| {
        app.store.with(|records| match records.get::<Run>(id)?.status {
            Status::Running => Err(Failure::conflict(format!("run {id} is under way")).with_hint("cancel it first")),
            _ => runner::forget(app, records, id).map(|()| StatusCode::NO_CONTENT),
        })
    })
    .await
}

/// Checks every link of the databases that a run wrote, as they are now.
pub async fn verify(State(app): Shared, Id(id): Id) -> Answer<Json<Value>> {
    app.inspect(move |app, cancel| {
        let (run, detail): (Run, Detail) = (app.store.get(id)?, app.store.get(id)?);
        if run.status != Status::Succeeded {
            return Err(Failure::conflict(format!("run {id} has not succeeded")));
        }
        let rules = Rules::read(&detail.config)?;
        let destinations = run.destinations.iter().map(|named| End::find(app, named.id, Role::Destination));
        let shrunk = run.in_place.then(|| End::find(app, run.source.id, Role::Source));
        let mut databases = Vec::new();
        for end in destinations.chain(shrunk) {
            let End { named, address, .. } = end?;
            if address.is_database() {
                let job = jobs::on(&address, rules.config(None)).cancelled_by(cancel.clone());
                let found =
                    job.verify().map_err(|error| rules.blame(error.doing(format!("verifying {}", named.name))))?;
                let broken: Vec<_> = found.links.iter().filter(|link| link.orphans > 0).collect();
                databases.push(json!({"name": named.name, "links": found.links.len(), "broken": broken}));
            }
        }
        if databases.is_empty() {
            return Err(Failure::conflict(format!("run {id} wrote to no database")));
        }
        let verification = Some(json!({"at": now(), "databases": databases}));
        app.store.with(|records| records.change(id, |detail: &mut Detail| detail.verification = verification))?;
        view(app, id).map(Json)
    })
    .await
}

pub async fn download(State(app): Shared, Id((id, index)): Id<(i64, usize)>) -> Answer<Response> {
    let (dump, file) = app
        .work(move |app| {
            app.store.get::<Run>(id)?;
            let dump = app.store.get::<Detail>(id)?.dumps.into_iter().nth(index);
            let dump = dump.ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, format!("run {id} has no such dump")))?;
            if dump.path != app.folders.dump(id) {
                app.folders.admit_path(&dump.path)?;
            }
            let file = std::fs::File::open(&dump.path).ok().filter(|_| dump.is_intact());
            Ok((
                dump,
                file.ok_or_else(|| Failure::new(StatusCode::GONE, "the dump has since been replaced or deleted"))?,
            ))
        })
        .await?;
    let name = dump.name();
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_LENGTH, dump.bytes.to_string()),
        (
            header::CONTENT_DISPOSITION,
            format!("attachment; filename*=UTF-8''{}", utf8_percent_encode(&name, NON_ALPHANUMERIC)),
        ),
    ];
    let bytes = ReaderStream::with_capacity(tokio::fs::File::from_std(file), 1 << 18);
    Ok((headers, axum::body::Body::from_stream(bytes)).into_response())
}
