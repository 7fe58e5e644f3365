//! What all requests share.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use super::Settings;
use super::failure::{Answer, Failure};
use super::folders::Folders;
use super::guard::Guard;
use super::journal::Active;
use super::store::Store;
use crate::cancel::Cancel;
use crate::error::{Error, Result};

/// The most previews and tests at once. Further ones wait.
const INSPECTIONS: usize = 4;

pub struct App {
    pub store: Store,
    pub folders: Folders,
    pub guard: Guard,
    pub active: Active,
    pub log: Box<dyn Fn(&str) + Send + Sync>,
    inspections: Arc<Semaphore>,
}

pub type Shared = axum::extract::State<Arc<App>>;

impl App {
    pub fn open(settings: Settings, guard: Guard) -> Result<Self> {
        let folders = Folders::open(&settings.data, &settings.allow)?;
        let store = Store::open(&folders.state())?;
        let inspections = Arc::new(Semaphore::new(INSPECTIONS));
        Ok(Self { store, folders, guard, active: Active::default(), log: settings.log, inspections })
    }

    /// Does work that may block, off the threads that answer requests.
    pub async fn work<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Arc<Self>) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let app = self.clone();
        tokio::task::spawn_blocking(move || work(&app)).await.map_err(Failure::internal)?
    }

    /// As [`work`](Self::work), for work on a user's database. It is cancelled if the client goes away.
    pub async fn inspect<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Arc<Self>, Cancel) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        struct Abandon(Option<Cancel>);
        impl Drop for Abandon {
            fn drop(&mut self) {
                if let Some(cancel) = self.0.take() {
                    std::thread::spawn(move || cancel.cancel());
                }
            }
        }
        let turn = self.inspections.clone().acquire_owned().await.map_err(Failure::internal)?;
        let cancel = Cancel::default();
        let mut abandon = Abandon(Some(cancel.clone()));
        let answer = self.work(move |app| (work(app, cancel), drop(turn)).0).await;
        abandon.0 = None;
        answer
    }
}

/// A request's JSON body. These extractors differ from axum's in that they refuse in JSON.
pub struct Body<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        let body = axum::Json::from_request(request, state).await.map_err(|rejection| {
            let status = Some(rejection.status()).filter(|status| *status != StatusCode::UNPROCESSABLE_ENTITY);
            Failure::new(status.unwrap_or(StatusCode::BAD_REQUEST), rejection.body_text())
        })?;
        Ok(Self(body.0))
    }
}

/// The numbers in a request's path.
pub struct Id<T = i64>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Id<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        let path = Path::from_request_parts(parts, state).await;
        Ok(Self(path.map_err(|_| Failure::new(StatusCode::NOT_FOUND, "an id is a whole number"))?.0))
    }
}

/// A request's query string.
pub struct Options<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for Options<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        Ok(Self(Query::try_from_uri(&parts.uri).map_err(|rejection| Error::usage(rejection.body_text()))?.0))
    }
}
