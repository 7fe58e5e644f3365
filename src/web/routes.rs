//! Every path of the API. `docs/openapi.yaml` describes each, and a test holds the two together.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde_json::{Value, json};

use super::app::{App, Shared};
use super::failure::{Answer, Failure};
use super::{assets, connections, demo, guard, inspect, rulesets, runs, schedules};

const LARGEST_BODY: usize = 2 << 20;

pub fn router(app: Arc<App>) -> Router {
    Router::new()
        .route("/api/server", get(server))
        .route("/api/openapi.json", get(openapi))
        .route("/api/session", post(guard::sign_in).delete(guard::sign_out))
        .route("/api/demo", post(demo::create))
        .route("/api/connections", get(connections::list).post(connections::create))
        .route("/api/connections/test", post(connections::trial))
        .route("/api/connections/{id}", get(connections::get).put(connections::update).delete(connections::delete))
        .route("/api/connections/{id}/test", post(connections::test))
        .route("/api/connections/{id}/tables", get(inspect::tables))
        .route("/api/connections/{id}/suggest", post(inspect::suggest))
        .route("/api/rulesets", get(rulesets::list).post(rulesets::create))
        .route("/api/rulesets/schema", get(rulesets::schema))
        .route("/api/rulesets/check", post(rulesets::check))
        .route("/api/rulesets/{id}", get(rulesets::get).put(rulesets::update).delete(rulesets::delete))
        .route("/api/preview", post(inspect::preview))
        .route("/api/runs", get(runs::list).post(runs::create))
        .route("/api/runs/{id}", get(runs::get).delete(runs::delete))
        .route("/api/runs/{id}/cancel", post(runs::cancel))
        .route("/api/runs/{id}/verify", post(runs::verify))
        .route("/api/runs/{id}/dumps/{index}", get(runs::download))
        .route("/api/schedules", get(schedules::list).post(schedules::create))
        .route("/api/schedules/times", post(schedules::times))
        .route("/api/schedules/{id}", get(schedules::get).put(schedules::update).delete(schedules::delete))
        .route("/api/schedules/{id}/pause", post(schedules::set_paused::<true>))
        .route("/api/schedules/{id}/resume", post(schedules::set_paused::<false>))
        .route("/api/schedules/{id}/run", post(schedules::run_now))
        .method_not_allowed_fallback(async || {
            Failure::new(StatusCode::METHOD_NOT_ALLOWED, "this path has no such method")
        })
        .fallback(assets::serve)
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .layer(middleware::from_fn_with_state(app.clone(), guard::check))
        .with_state(app)
}

async fn server(State(app): Shared) -> Json<Value> {
    Json(json!({"version": env!("CARGO_PKG_VERSION"), "folders": app.folders.list()}))
}

async fn openapi() -> Answer<Json<Value>> {
    serde_saphyr::from_str(include_str!("../../docs/openapi.yaml")).map(Json).map_err(Failure::internal)
}
