//! The one error type: what was being done, where in the config, what went wrong, and what to try.

use std::fmt;

/// A result whose error is an Offcut [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Errors are classed by what the user does next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The call or the config is wrong. Nothing was written. Exit status 2.
    Usage,
    /// The job failed, and the same command may work later. Exit status 1.
    Failed,
    /// The user stopped the job. Exit status 1.
    Cancelled,
}

/// Why a job stopped. It never holds a password or a value of a masked column.
#[derive(Debug, Clone)]
pub struct Error(Box<Inner>);

#[derive(Debug, Clone)]
struct Inner {
    kind: ErrorKind,
    message: String,
    doing: Vec<String>,
    place: Option<String>,
    hint: Option<String>,
    code: Option<String>,
    may_quote_rows: bool,
    conflict: Option<Conflict>,
}

/// A collision with another session of the source, which a restart from a new snapshot may avoid.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Conflict {
    pub kind: ConflictKind,
    /// The contended table as the engine's SQL names it, if it is known.
    pub relation: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ConflictKind {
    /// The other session waited for one of this job's locks.
    Blocking,
    /// The other session made a change that the snapshot does not isolate, such as TRUNCATE.
    Modification,
}

impl Error {
    fn new(kind: ErrorKind, message: String) -> Self {
        Self(Box::new(Inner {
            kind,
            message,
            doing: Vec::new(),
            place: None,
            hint: None,
            code: None,
            may_quote_rows: false,
            conflict: None,
        }))
    }

    /// The call or the config is wrong.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message.into())
    }

    /// The job could not be done.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message.into())
    }

    /// The user stopped the job.
    pub fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "cancelled".into())
    }

    /// Says what was being done, as in "reading crm.customers". Outer callers add theirs in front.
    pub fn doing(mut self, what: impl Into<String>) -> Self {
        self.0.doing.insert(0, what.into());
        self
    }

    /// Blames a place in the config, given as a path such as `targets[0].where`.
    pub fn at(mut self, place: impl Into<String>) -> Self {
        self.0.kind = ErrorKind::Usage;
        self.0.place = Some(place.into());
        self
    }

    /// Says what to try.
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Records the server's own code for the error, such as a SQLSTATE.
    pub fn with_code(mut self, code: impl Into<String>) -> Self {
        self.0.code = Some(code.into());
        self
    }

    /// Marks the error as a [`Conflict`], so that the job restarts.
    pub(crate) fn with_conflict(mut self, kind: ConflictKind, relation: Option<String>) -> Self {
        self.0.conflict = Some(Conflict { kind, relation });
        self
    }

    pub(crate) fn conflict(&self) -> Option<&Conflict> {
        self.0.conflict.as_ref()
    }

    /// Says that the server may have put a row's value in the message.
    pub(crate) fn quoting_rows(mut self) -> Self {
        self.0.may_quote_rows = true;
        self
    }

    /// Leaves out the server's words, if they [may quote a row](Self::quoting_rows).
    pub(crate) fn discreet(mut self) -> Self {
        // An error at a place in the config comes from a check that reads no row.
        if std::mem::take(&mut self.0.may_quote_rows) && self.0.place.is_none() {
            let code = self.0.code.as_ref().map(|code| format!(" (error {code})")).unwrap_or_default();
            self.0.message =
                format!("the SQL failed on some row{code}; the message may quote masked data and is not shown");
            self.0.hint = Some(
                "check the casts and functions in the config's SQL, or try it in the database's own client".into(),
            );
        }
        self
    }

    /// Suggests whichever of `known` is nearest to `unknown`, if one is near enough to be a slip.
    pub fn suggesting<'a>(self, unknown: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let unknown = unknown.to_lowercase();
        // The distance takes the product of the lengths in time and memory.
        let score = |typed: &str, name: &str| {
            if typed.len() > 8 * name.len() { 0.0 } else { strsim::normalized_damerau_levenshtein(typed, name) }
        };
        let likeness = |name: &str| {
            let name = name.to_lowercase();
            let bare = name.rsplit('.').next().unwrap_or(&name);
            // A known name may lack the schema that the unknown one is given with.
            let own = if bare == name { unknown.rsplit('.').next().unwrap_or(&unknown) } else { &unknown };
            score(&unknown, &name).max(score(own, bare))
        };
        let scored = known.into_iter().map(|name| (likeness(name), name));
        match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((score, name)) if score >= 0.5 => self.with_hint(format!("did you mean `{name}`?")),
            _ => self,
        }
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What was being done and what went wrong, without the place or the hint.
    pub fn message(&self) -> String {
        let parts = self.0.doing.iter().chain([&self.0.message]);
        parts.map(String::as_str).collect::<Vec<_>>().join(": ")
    }

    /// The path of the config entry at fault.
    pub fn place(&self) -> Option<&str> {
        self.0.place.as_deref()
    }

    /// What to try.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The server's own code for the error.
    pub fn code(&self) -> Option<&str> {
        self.0.code.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = self.place() {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.message())?;
        self.hint().map_or(Ok(()), |hint| write!(f, "\nhint: {hint}"))
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::failed(error.to_string())
    }
}

/// [`Error::doing`] for results.
pub trait Doing<T> {
    /// Says what was being done, if this is an error.
    fn doing<S: Into<String>>(self, what: impl FnOnce() -> S) -> Result<T>;
}

impl<T, E: Into<Error>> Doing<T> for Result<T, E> {
    fn doing<S: Into<String>>(self, what: impl FnOnce() -> S) -> Result<T> {
        self.map_err(|error| error.into().doing(what()))
    }
}
