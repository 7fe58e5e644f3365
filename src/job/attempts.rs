//! Runs a command on the source, and restarts it from a new snapshot after a [`Conflict`] with another session.
//!
//! Each attempt has its own [`Context`], source and destinations. A failed attempt has rolled its destinations back
//! and closed the source before the next one starts.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Job;
use crate::context::Context;
use crate::db::{self, Purpose, Source};
use crate::error::{Conflict, ConflictKind, Error, Result};
use crate::mask::detect;
use crate::memory;
use crate::report::{Event, Stage};

/// The delay before each restart. It grows, since a migration is often a series of statements.
const RESTART_DELAYS: [Duration; 3] = [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(4)];

impl Job {
    /// Opens the source and calls `work`, which stops at the first error or when the job is cancelled.
    pub(super) fn with_source<T>(
        &self,
        purpose: Purpose,
        mut work: impl FnMut(&dyn Source, &Context) -> Result<T>,
    ) -> Result<T> {
        let started = Instant::now();
        let machine = self.machine.with_password_cache();
        let mut conflicts = Vec::new();
        let mut restart_notes = Vec::new();
        loop {
            let mut context = Context::new(self.config.clone(), self.observer.clone());
            context.started = started;
            context.machine = machine.clone();
            context.earlier_conflicts.clone_from(&conflicts);
            let context = Arc::new(context.with_notes(restart_notes.clone()));
            let error = match self.run_attempt(purpose, &context, &mut work) {
                Ok(result) => return Ok(result),
                Err(error) => error,
            };
            let Some(conflict) = error.conflict().cloned() else { return Err(error) };
            self.cancel.check()?;
            if purpose == Purpose::Shrink {
                return Err(error.with_hint("nothing was changed; run again once the migration is done"));
            }
            if !context.is_restartable() {
                return Err(error.with_hint(
                    "the run was not restarted, since `sql.before` has run and cannot be rolled back; run it again",
                ));
            }
            let Some(&delay) = RESTART_DELAYS.get(conflicts.len()) else {
                return Err(explain_last_conflict(error, &conflict));
            };
            conflicts.push(conflict);
            let text = format!(
                "{}; restarting from a new snapshot ({} of {})",
                error.message(),
                conflicts.len(),
                RESTART_DELAYS.len()
            );
            context.emit(Event::Note { text: text.clone() });
            restart_notes.push(text);
            self.cancel.sleep(delay)?;
        }
    }

    fn run_attempt<T>(
        &self,
        purpose: Purpose,
        context: &Arc<Context>,
        work: impl FnOnce(&dyn Source, &Context) -> Result<T>,
    ) -> Result<T> {
        context.validate_jobs()?;
        let hook_context = context.clone();
        let _hook = self.cancel.on_cancel(move || {
            hook_context.cancel.cancel();
            if !hook_context.cancel.is_cancelled() {
                hook_context.note("publishing has begun, so the job goes on to its end");
            }
        });
        self.cancel.check()?;
        detect::warm_up();
        context.emit(Event::Started { stage: Stage::Connect });
        let source = db::open(self.source()?, purpose, context.clone()).map_err(|error| context.fail(error))?;
        context.emit(Event::Finished { stage: Stage::Connect });
        memory::watch(context, || work(&*source, context)).map_err(|error| context.fail(error))
    }
}

fn explain_last_conflict(error: Error, conflict: &Conflict) -> Error {
    let hint = match conflict.kind {
        ConflictKind::Blocking => {
            "run again when the source is less contended, read a copy of it, or raise --max-blocking-seconds"
        }
        ConflictKind::Modification => "run again once the migration is done",
    };
    let hint = error.hint().unwrap_or(hint).to_owned();
    error.doing(format!("giving up after {} restarts", RESTART_DELAYS.len())).with_hint(hint)
}
