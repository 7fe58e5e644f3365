//! How the API says no.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::config::Diagnostic;
use crate::error::{Error, ErrorKind};

pub type Answer<T> = Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    status: StatusCode,
    pub error: Error,
    position: Option<Position>,
}

/// An error as clients see it, and as a run keeps it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Problem {
    pub message: String,
    pub hint: Option<String>,
    /// A field of the request, or a path in the ruleset.
    pub place: Option<String>,
    pub location: Option<Position>,
}

/// A place in a ruleset's text, counted in characters from 1.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Position {
    line: usize,
    column: usize,
    end_column: usize,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, error: Error::failed(message), position: None }
    }

    /// A field of the request is wrong.
    pub fn field(name: &str, message: impl Into<String>) -> Self {
        Error::usage(message).at(name).into()
    }

    /// The request is sound, but not as things stand.
    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub fn internal(cause: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("the server failed: {cause}"))
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { error: self.error.with_hint(hint), ..self }
    }

    pub fn problem(&self) -> Problem {
        let (hint, place) = (self.error.hint().map(String::from), self.error.place().map(String::from));
        Problem { message: self.error.message(), hint, place, location: self.position }
    }
}

impl From<Diagnostic> for Failure {
    fn from(Diagnostic { error, location }: Diagnostic) -> Self {
        let is_usage = error.kind() == ErrorKind::Usage;
        let status = if is_usage { StatusCode::BAD_REQUEST } else { StatusCode::UNPROCESSABLE_ENTITY };
        let position = location.map(|at| Position { line: at.line, column: at.column, end_column: at.end_column });
        Self { status, error, position }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Diagnostic::from(error).into()
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self::internal(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Json(json!({"error": self.problem()}))).into_response()
    }
}
