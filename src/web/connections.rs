//! `/api/connections`.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::app::{App, Body, Id, Shared};
use super::failure::{Answer, Failure};
use super::jobs;
use super::order::{refuse_if_scheduled, twin};
use super::records::{Connection, Role, Ruleset};
use crate::address::Address;
use crate::cancel::Cancel;
use crate::config::Config;
use crate::db::is_missing_database;
use crate::report::counted;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Form {
    #[serde(default)]
    pub name: String,
    pub role: Role,
    pub url: String,
    /// With none, the URL's or else the stored one. Empty for no password.
    pub password: Option<String>,
    #[serde(default)]
    pub shrinkable: bool,
}

fn view(id: i64, connection: &Connection) -> Value {
    let Connection { name, role, url, password, shrinkable } = connection;
    let kind = Address::parse(url).map_or("unknown", |address| address.kind());
    json!({"id": id, "name": name, "role": role, "url": url, "kind": kind,
        "has_password": password.is_some(), "shrinkable": shrinkable})
}

impl Form {
    /// The connection that this describes, and its admitted address. `id` is the one that it is to replace.
    fn vet(self, app: &App, id: Option<i64>) -> Answer<(Connection, Address)> {
        let old = id.map(|id| app.store.get::<Connection>(id)).transpose()?;
        if old.as_ref().is_some_and(|old| old.role != self.role) {
            return Err(Failure::field("role", "a connection keeps its role").with_hint("add another connection"));
        }
        let mut address = Address::parse(&self.url).map_err(|error| error.at("url"))?;
        if self.role == Role::Source && !address.is_database() {
            return Err(Failure::field("url", "a source is a database, not a dump or a folder"));
        }
        if self.role == Role::Destination && self.shrinkable {
            return Err(Failure::field("shrinkable", "only a source can be shrunk"));
        }
        let in_url = address.password_mut().and_then(Option::take);
        let password = match (self.password.or(in_url), old.filter(|old| old.password.is_some())) {
            _ if address.password_mut().is_none() => None,
            (Some(given), _) => Some(given).filter(|given| !given.is_empty()),
            (None, Some(old)) if old.address()?.same_login(&address) => old.password,
            (None, _) => None,
        };
        let Self { name, role, shrinkable, .. } = self;
        let connection = Connection { name, role, url: address.shown(), password, shrinkable };
        let address = app.folders.admit(connection.address()?).map_err(|error| error.at("url"))?;
        Ok((connection, address))
    }

    pub fn save(self, app: &App, id: Option<i64>) -> Answer<(i64, Connection)> {
        let (mut connection, address) = self.vet(app, id)?;
        let (other, word) = match connection.role {
            Role::Source => (Role::Destination, "destination"),
            Role::Destination => (Role::Source, "source"),
        };
        if let Some(name) = twin(app, &address, other)? {
            return Err(Failure::field(
                "url",
                format!("this is the {word} {name}, and a source is never a destination"),
            ));
        }
        app.store.with(|records| {
            id.map(|id| records.get::<Connection>(id)).transpose()?;
            connection.name = records.free_name::<Connection>(id, &connection.name)?;
            Ok((records.put(id, &connection)?, connection))
        })
    }
}

pub async fn list(State(app): Shared) -> Answer<Json<Vec<Value>>> {
    let all = app.work(|app| app.store.all()).await?;
    Ok(Json(all.iter().map(|(id, connection)| view(*id, connection)).collect()))
}

pub async fn get(State(app): Shared, Id(id): Id) -> Answer<Json<Value>> {
    app.work(move |app| Ok(Json(view(id, &app.store.get(id)?)))).await
}

pub async fn create(State(app): Shared, Body(form): Body<Form>) -> Answer<(StatusCode, Json<Value>)> {
    let (id, connection) = app.work(|app| form.save(app, None)).await?;
    Ok((StatusCode::CREATED, Json(view(id, &connection))))
}

pub async fn update(State(app): Shared, Id(id): Id, Body(form): Body<Form>) -> Answer<Json<Value>> {
    let (id, connection) = app.work(move |app| form.save(app, Some(id))).await?;
    Ok(Json(view(id, &connection)))
}

pub async fn delete(State(app): Shared, Id(id): Id) -> Answer<StatusCode> {
    app.work(move |app| {
        app.store.with(|records| {
            refuse_if_scheduled(records, |order| order.source == id || order.destinations.contains(&id))?;
            for (ruleset, _) in records.select::<Ruleset>("WHERE body ->> 'source' = ?", [id])? {
                records.change(ruleset, |ruleset: &mut Ruleset| ruleset.source = None)?;
            }
            records.delete::<Connection>(id).map(|()| StatusCode::NO_CONTENT)
        })
    })
    .await
}

pub async fn test(State(app): Shared, Id(id): Id) -> Answer<Json<Value>> {
    app.inspect(move |app, cancel| {
        let connection: Connection = app.store.get(id)?;
        reach(connection.role, &app.folders.admit(connection.address()?)?, cancel)
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trial {
    /// The stored connection that is being edited.
    id: Option<i64>,
    connection: Form,
}

/// Tests a connection before it is saved.
pub async fn trial(State(app): Shared, Body(trial): Body<Trial>) -> Answer<Json<Value>> {
    app.inspect(move |app, cancel| {
        let (connection, address) = trial.connection.vet(app, trial.id)?;
        reach(connection.role, &address, cancel)
    })
    .await
}

fn reach(role: Role, address: &Address, cancel: Cancel) -> Answer<Json<Value>> {
    let exists = address.path().map(|path| path.exists());
    let message = match exists {
        Some(false) if role == Role::Destination => "The folder is there. A run will create the rest.".into(),
        Some(true) if !address.is_database() => "It exists. A run must be told to replace it.".into(),
        None if !address.is_database() => "This place on S3 is allowed. Only a run contacts it.".into(),
        _ => match jobs::on(address, Config::default()).cancelled_by(cancel).tables() {
            Ok(tables) => format!("Connected to {}: {}.", address.kind(), counted(tables.len() as u64, "table")),
            Err(error) if role == Role::Destination && is_missing_database(&error) => {
                format!("Connected to {}. A run will create the database.", address.kind())
            }
            Err(error) => return Err(error.into()),
        },
    };
    Ok(Json(json!({"message": message})))
}
