//! `/api/demo`: a sample shop with all that a first run needs.

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};

use super::app::{App, Shared};
use super::failure::Answer;
use super::guard::random_token;
use super::records::{Connection, Role, Ruleset};
use super::{connections, rulesets};
use crate::db::demo;

const SHOP: &str = "demo-shop.db";
const SUBSET: &str = "demo-subset.db";
const RULESET: &str = "Demo: a few customers";

/// Adds whichever parts are missing.
pub async fn create(State(app): Shared) -> Answer<Json<Value>> {
    app.work(|app| {
        let shop = app.folders.admit_path(SHOP.as_ref())?;
        if !shop.exists() {
            demo::create(&shop)?;
        }
        let source = connection(app, "Demo shop", Role::Source, SHOP)?;
        let destination = connection(app, "Demo subset", Role::Destination, SUBSET)?;
        let (name, config) = (RULESET.to_owned(), demo::CONFIG.to_owned());
        let ruleset = match app.store.all::<Ruleset>()?.into_iter().find(|(_, known)| known.name == name) {
            Some((id, _)) => id,
            None => {
                let secret = Some(random_token()?);
                rulesets::Form { name, config, source: Some(source), secret, revision: None }.save(app, None)?.0
            }
        };
        Ok(Json(json!({"source": source, "destination": destination, "ruleset": ruleset})))
    })
    .await
}

fn connection(app: &App, name: &str, role: Role, file: &str) -> Answer<i64> {
    let url = format!("sqlite:{file}");
    match app.store.all::<Connection>()?.into_iter().find(|(_, known)| known.role == role && known.url == url) {
        Some((id, _)) => Ok(id),
        None => {
            Ok(connections::Form { name: name.into(), role, url, password: None, shrinkable: false }.save(app, None)?.0)
        }
    }
}
