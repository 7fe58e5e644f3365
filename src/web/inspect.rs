//! Looking at a source without writing: its tables, a suggested ruleset, and a preview.

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};

use super::app::{Body, Id, Shared};
use super::failure::{Answer, Failure};
use super::jobs::{self, Rules};
use super::order::End;
use super::records::{Role, Ruleset};
use super::tidy::tidy;
use crate::config::{Config, Size};
use crate::job::TableOutline;
use crate::report::Report;

pub async fn tables(State(app): Shared, Id(id): Id) -> Answer<Json<Vec<TableOutline>>> {
    app.inspect(move |app, cancel| {
        let source = End::find(app, id, Role::Source)?;
        Ok(Json(jobs::on(&source.address, Config::default()).cancelled_by(cancel).tables()?))
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wish {
    size: Option<Size>,
}

pub async fn suggest(State(app): Shared, Id(id): Id, Body(wish): Body<Wish>) -> Answer<Json<Value>> {
    app.inspect(move |app, cancel| {
        let source = End::find(app, id, Role::Source)?;
        let job = jobs::on(&source.address, Config { size: wish.size, ..Config::default() }).cancelled_by(cancel);
        let text = job.init()?;
        Ok(Json(json!({"config": tidy(&Rules::read(&text)?)?.text})))
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    source: i64,
    ruleset: Option<i64>,
    /// Text to use instead of the ruleset's.
    config: Option<String>,
    #[serde(default)]
    in_place: bool,
}

pub async fn preview(State(app): Shared, Body(question): Body<Question>) -> Answer<Json<Report>> {
    app.inspect(move |app, cancel| {
        let source = End::find(app, question.source, Role::Source)?;
        let stored = question.ruleset.map(|id| app.store.get::<Ruleset>(id)).transpose()?;
        let (text, secret) = stored.map(|ruleset| (ruleset.config, ruleset.secret)).unzip();
        let text = question.config.or(text).ok_or_else(|| Failure::field("config", "give a ruleset or a config"))?;
        let rules = Rules::read_on(&text, || Ok(source.address.clone()))?;
        let job = jobs::on(&source.address, rules.config(secret.flatten())).cancelled_by(cancel);
        let report = if question.in_place { job.preview_shrink().map(|preview| preview.report) } else { job.plan() };
        report.map(Json).map_err(|error| rules.blame(error))
    })
    .await
}
