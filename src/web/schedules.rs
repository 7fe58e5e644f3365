//! `/api/schedules`, and the clock that starts their runs.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::app::{App, Body, Id, Shared};
use super::cron::Timetable;
use super::failure::{Answer, Failure};
use super::records::{Order, Run, Schedule, Skip, now};
use super::{runner, runs};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Form {
    name: String,
    cron: String,
    time_zone: String,
    #[serde(default)]
    paused: bool,
    run: Order,
}

fn view(app: &App, id: i64, schedule: &Schedule) -> Answer<Value> {
    let timetable = Timetable::new(&schedule.cron, &schedule.time_zone).ok();
    let next = timetable.as_ref().filter(|_| !schedule.paused).map(|timetable| timetable.upcoming(Timestamp::now()));
    let clauses = "WHERE body ->> 'schedule' = ? ORDER BY id DESC LIMIT 1";
    let last = app.store.with(|records| records.select::<Run>(clauses, [id]))?;
    let mut view = json!(schedule);
    view["id"] = id.into();
    view["description"] = timetable.map(|timetable| timetable.describe()).unwrap_or_default().into();
    view["next"] = next.unwrap_or_default().into();
    view["last_run"] = last.first().map(|(id, run)| runs::summary(*id, run)).into();
    Ok(view)
}

fn upcoming(cron: &str, time_zone: &str) -> Answer<Value> {
    let timetable = Timetable::new(cron, time_zone)?;
    let next = timetable.upcoming(Timestamp::now());
    if next.is_empty() {
        return Err(Failure::field("cron", "that time never comes"));
    }
    Ok(json!({"description": timetable.describe(), "next": next}))
}

fn save(app: &App, id: Option<i64>, Form { name, cron, time_zone, paused, run }: Form) -> Answer<Json<Value>> {
    upcoming(&cron, &time_zone)?;
    run.vet(app)?;
    let (cron, time_zone) = (cron.trim().to_owned(), time_zone.trim().to_owned());
    let (id, schedule) = app.store.with(|records| {
        id.map(|id| records.get::<Schedule>(id)).transpose()?;
        let name = records.free_name::<Schedule>(id, &name)?;
        let schedule = Schedule { name, cron, time_zone, paused, run, skipped: None };
        Ok((records.put(id, &schedule)?, schedule))
    })?;
    view(app, id, &schedule).map(Json)
}

pub async fn list(State(app): Shared) -> Answer<Json<Vec<Value>>> {
    let views = |app: &Arc<App>| app.store.all()?.iter().map(|(id, schedule)| view(app, *id, schedule)).collect();
    app.work(views).await.map(Json)
}

pub async fn get(State(app): Shared, Id(id): Id) -> Answer<Json<Value>> {
    app.work(move |app| view(app, id, &app.store.get(id)?).map(Json)).await
}

pub async fn create(State(app): Shared, Body(form): Body<Form>) -> Answer<(StatusCode, Json<Value>)> {
    Ok((StatusCode::CREATED, app.work(|app| save(app, None, form)).await?))
}

pub async fn update(State(app): Shared, Id(id): Id, Body(form): Body<Form>) -> Answer<Json<Value>> {
    app.work(move |app| save(app, Some(id), form)).await
}

pub async fn delete(State(app): Shared, Id(id): Id) -> Answer<StatusCode> {
    app.work(move |app| app.store.with(|records| records.delete::<Schedule>(id))).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Pauses or resumes.
pub async fn set_paused<const PAUSED: bool>(State(app): Shared, Id(id): Id) -> Answer<Json<Value>> {
    app.work(move |app| {
        let schedule =
            app.store.with(|records| records.change(id, |schedule: &mut Schedule| schedule.paused = PAUSED))?;
        view(app, id, &schedule).map(Json)
    })
    .await
}

pub async fn run_now(State(app): Shared, Id(id): Id) -> Answer<(StatusCode, Json<Value>)> {
    app.work(move |app| {
        let run = runner::start(app, &app.store.get::<Schedule>(id)?.run, Some(id))?;
        Ok((StatusCode::CREATED, Json(runs::view(app, run)?)))
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Times {
    cron: String,
    time_zone: String,
}

pub async fn times(State(app): Shared, Body(times): Body<Times>) -> Answer<Json<Value>> {
    app.work(move |_| upcoming(&times.cron, &times.time_zone).map(Json)).await
}

/// Times that passed while no server ran are not made up for.
pub struct Clock {
    /// Every time up to this one has been dealt with.
    seen: Timestamp,
}

impl Clock {
    pub fn start() -> Self {
        Self { seen: Timestamp::now() }
    }

    /// Starts the runs that have come due.
    pub fn tick(&mut self, app: &Arc<App>) {
        // If the system's clock is set back, nothing runs twice.
        let (since, until) = (self.seen, Timestamp::now().max(self.seen));
        self.seen = until;
        if let Err(failure) = start_due(app, since, until) {
            (app.log)(&format!("the schedules could not be read or updated: {}", failure.error));
        }
    }
}

fn start_due(app: &Arc<App>, since: Timestamp, until: Timestamp) -> Answer<()> {
    for (id, schedule) in app.store.all::<Schedule>()? {
        let next =
            Timetable::new(&schedule.cron, &schedule.time_zone).ok().and_then(|timetable| timetable.after(since));
        if schedule.paused || next.is_none_or(|next| next.timestamp() > until) {
            continue;
        }
        let refused = runner::start(app, &schedule.run, Some(id)).err();
        let skipped = refused.map(|failure| Skip { at: now(), reason: failure.error.message() });
        if let Some(Skip { reason, .. }) = &skipped {
            (app.log)(&format!("the schedule {} was skipped: {reason}", schedule.name));
        }
        app.store.with(|records| match records.select::<Schedule>("WHERE id = ?", [id])?.pop() {
            Some((_, schedule)) => records.put(Some(id), &Schedule { skipped, ..schedule }).map(drop),
            None => Ok(()),
        })?;
    }
    Ok(())
}
