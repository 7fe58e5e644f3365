//! `/api/rulesets`.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::app::{App, Body, Id, Shared};
use super::failure::{Answer, Failure};
use super::jobs::{self, CONNECTION_KEYS, Rules};
use super::order::{End, refuse_if_scheduled};
use super::records::{Connection, Role, Ruleset, now};
use super::tidy::{Tidied, tidy};
use crate::config::Config;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Form {
    pub name: String,
    pub config: String,
    pub source: Option<i64>,
    /// With none, the text's or else the stored one. Empty for no secret.
    pub secret: Option<String>,
    /// The revision that was edited, so that another's change is not lost.
    pub revision: Option<u64>,
}

fn view(id: i64, ruleset: &Ruleset) -> Value {
    let Ruleset { name, config, secret, source, revision, updated_at } = ruleset;
    json!({"id": id, "name": name, "config": config, "has_secret": secret.is_some(), "source": source,
        "revision": revision, "updated_at": updated_at})
}

fn read(app: &App, text: &str, source: Option<i64>) -> Answer<Rules> {
    match source {
        Some(source) => Rules::read_on(text, || Ok(End::find(app, source, Role::Source)?.address)),
        None => Rules::read(text),
    }
}

impl Form {
    pub fn save(self, app: &App, id: Option<i64>) -> Answer<(i64, Value)> {
        let rules = read(app, &self.config, self.source)?;
        let Tidied { text, notes } = tidy(&rules)?;
        app.store.with(|records| {
            let old = id.map(|id| records.get::<Ruleset>(id)).transpose()?;
            let revision = old.as_ref().map_or(0, |old| old.revision);
            if self.revision.is_some_and(|edited| edited != revision) {
                return Err(Failure::conflict("someone else has changed this ruleset since you opened it")
                    .with_hint("download your version, then reload the page"));
            }
            if self
                .source
                .map(|id| records.get::<Connection>(id))
                .transpose()?
                .is_some_and(|it| it.role != Role::Source)
            {
                return Err(Failure::field("source", "that connection is not a source"));
            }
            let secret = self.secret.or(rules.secret).or(old.and_then(|old| old.secret));
            let ruleset = Ruleset {
                name: records.free_name::<Ruleset>(id, &self.name)?,
                config: text,
                secret: secret.filter(|secret| !secret.is_empty()),
                source: self.source,
                revision: revision + 1,
                updated_at: now(),
            };
            let id = records.put(id, &ruleset)?;
            let mut view = view(id, &ruleset);
            view["notes"] = notes.into();
            Ok((id, view))
        })
    }
}

pub async fn list(State(app): Shared) -> Answer<Json<Vec<Value>>> {
    let all = app.work(|app| app.store.all()).await?;
    Ok(Json(all.iter().map(|(id, ruleset)| view(*id, ruleset)).collect()))
}

pub async fn get(State(app): Shared, Id(id): Id) -> Answer<Json<Value>> {
    app.work(move |app| Ok(Json(view(id, &app.store.get(id)?)))).await
}

pub async fn create(State(app): Shared, Body(form): Body<Form>) -> Answer<(StatusCode, Json<Value>)> {
    Ok((StatusCode::CREATED, Json(app.work(|app| form.save(app, None)).await?.1)))
}

pub async fn update(State(app): Shared, Id(id): Id, Body(form): Body<Form>) -> Answer<Json<Value>> {
    Ok(Json(app.work(move |app| form.save(app, Some(id))).await?.1))
}

pub async fn delete(State(app): Shared, Id(id): Id) -> Answer<StatusCode> {
    app.work(move |app| {
        app.store.with(|records| {
            refuse_if_scheduled(records, |order| order.ruleset == id)?;
            records.delete::<Ruleset>(id).map(|()| StatusCode::NO_CONTENT)
        })
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Draft {
    config: String,
    source: Option<i64>,
}

/// Says what saving would store, and which line does not fit the source. A ruleset may be saved all the same.
pub async fn check(State(app): Shared, Body(draft): Body<Draft>) -> Answer<Json<Value>> {
    app.inspect(move |app, cancel| {
        let rules = read(app, &draft.config, draft.source)?;
        let Tidied { text, notes } = tidy(&rules)?;
        let source = draft.source.map(|id| End::find(app, id, Role::Source)).transpose()?;
        let error =
            source.and_then(|source| jobs::on(&source.address, rules.config(None)).cancelled_by(cancel).check().err());
        let problem = error.map(|error| rules.blame(error).problem()).filter(|problem| problem.location.is_some());
        Ok(Json(json!({"format": rules.document.format().name(), "config": text, "notes": notes, "problem": problem})))
    })
    .await
}

/// The config's JSON Schema, less the keys that a ruleset does not have.
pub async fn schema() -> Json<Value> {
    let mut schema = json!(Config::json_schema());
    if let Some(keys) = schema["properties"].as_object_mut() {
        keys.retain(|key, _| key != "secret" && !CONNECTION_KEYS.contains(&key.as_str()));
    }
    Json(schema)
}
