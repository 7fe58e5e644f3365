//! What every part of one job shares.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::cancel::Cancel;
use crate::config::Config;
use crate::error::{Conflict, Error, ErrorKind, Result};
use crate::machine::{self, Machine};
use crate::report::{Event, Observer};

/// The largest valid `jobs`. Each job takes several threads, and a connection at both ends.
const MAX_JOBS: usize = 256;
const DEFAULT_MAX_BLOCKING_SECONDS: u32 = 5;

/// One job's settings, its stop switch, and its way of talking to the user.
pub struct Context {
    pub config: Config,
    /// Thrown by the user, or by [`Context::fail`].
    pub cancel: Cancel,
    pub started: Instant,
    pub machine: Machine,
    /// The conflicts that ended the job's earlier attempts, oldest first.
    pub earlier_conflicts: Vec<Conflict>,
    is_restartable: AtomicBool,
    observer: Arc<dyn Observer>,
    notes: Mutex<Vec<String>>,
    failure: Mutex<Option<Error>>,
}

impl Context {
    pub fn new(config: Config, observer: Arc<dyn Observer>) -> Self {
        Self {
            config,
            cancel: Cancel::default(),
            started: Instant::now(),
            machine: Machine::default(),
            earlier_conflicts: Vec::new(),
            is_restartable: AtomicBool::new(true),
            observer,
            notes: Mutex::default(),
            failure: Mutex::default(),
        }
    }

    /// Starts with `notes` for the report, which the observer has already received.
    pub fn with_notes(self, notes: Vec<String>) -> Self {
        Self { notes: Mutex::new(notes), ..self }
    }

    /// Rejects a `jobs` above [`MAX_JOBS`]. A library caller's config has not been through the parser.
    pub fn validate_jobs(&self) -> Result<()> {
        match self.config.jobs {
            Some(jobs) if jobs > MAX_JOBS => {
                Err(Error::usage(format!("`jobs` is {jobs}; the maximum is {MAX_JOBS}")).at("jobs"))
            }
            _ => Ok(()),
        }
    }

    /// How many tables are worked on at once.
    pub fn jobs(&self) -> usize {
        self.config.jobs.unwrap_or_else(|| machine::cores().clamp(3, 8)).max(1)
    }

    /// The most rows that are moved at a time.
    pub fn batch_rows(&self) -> u64 {
        self.config.batch_size.unwrap_or(16_384).max(1)
    }

    /// How long a shrink waits for a lock. It is never zero, which servers take for no limit.
    pub fn lock_timeout(&self) -> Duration {
        Duration::from_secs(self.config.lock_timeout.unwrap_or(10).min(86_400).into()).max(Duration::from_millis(100))
    }

    /// How long another session may wait for this job's locks on the source.
    pub fn max_blocking_time(&self) -> Duration {
        Duration::from_secs(self.config.max_blocking_seconds.unwrap_or(DEFAULT_MAX_BLOCKING_SECONDS).into())
    }

    /// Records that this attempt has side effects that a restart would repeat.
    pub fn forbid_restart(&self) {
        self.is_restartable.store(false, Ordering::Relaxed);
    }

    pub fn is_restartable(&self) -> bool {
        self.is_restartable.load(Ordering::Relaxed)
    }

    pub fn emit(&self, event: Event) {
        self.observer.event(&event);
    }

    /// Tells the user something, once: now, and again in the report.
    pub fn note(&self, text: impl Into<String>) {
        let text = text.into();
        let mut notes = self.notes.lock();
        if !notes.contains(&text) {
            notes.push(text.clone());
            self.emit(Event::Note { text });
        }
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.lock().clone()
    }

    /// Stops the job's other threads, and returns the first cause: later errors only follow from it.
    pub fn fail(&self, error: Error) -> Error {
        let stopped_by_user = self.cancel.is_cancelled() || error.kind() == ErrorKind::Cancelled;
        let cause = if stopped_by_user { Error::cancelled() } else { error };
        let cause = if self.config.has_masks() { cause.discreet() } else { cause };
        let cause = self.failure.lock().get_or_insert(cause).clone();
        self.cancel.cancel();
        cause
    }
}
