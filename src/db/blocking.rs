//! Enforces `max_blocking_seconds`: no other session waits longer than that for a lock of the source.
//!
//! A thread polls the engine's [`LockProbe`]. If every poll has found a waiter since nearly that long ago, the thread
//! fails the job with a conflict. That cancels the source's queries and closes its connections, and the job restarts.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;

use crate::cancel::Cancel;
use crate::context::Context;
use crate::error::{ConflictKind, Error, Result};

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(100);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The least time that is reserved for the last poll and for the release itself.
const MIN_RELEASE_MARGIN: Duration = Duration::from_millis(600);
/// How long [`BlockingMonitor::stop`] lets a poll run on before it closes the probe's connection.
const STOP_TIMEOUT: Duration = Duration::from_millis(250);

/// Another session that waits for one of the source's locks.
pub struct LockWaiter {
    /// What it waits for, as messages name it.
    pub label: String,
    /// See [`Conflict::relation`](crate::error::Conflict::relation).
    pub relation: Option<String>,
    /// What to try if every restart fails too, where the engine has better advice than the general one.
    pub hint: Option<&'static str>,
}

/// One engine's way to detect a [`LockWaiter`].
pub trait LockProbe: Send + 'static {
    /// Polls once. `stop` must interrupt any connection that this opens.
    fn find_waiter(&mut self, stop: &Cancel) -> Result<Option<LockWaiter>>;

    /// Called after the job is cancelled because of the last waiter, to end sessions that the cancellation missed.
    fn terminate_blockers(&mut self) {}
}

/// The polling thread. Dropping it stops the thread.
#[derive(Default)]
pub struct BlockingMonitor(Mutex<Option<MonitorThread>>);

struct MonitorThread {
    /// Dropped to stop the thread between polls.
    stop_sender: Sender<()>,
    /// Disconnects when the thread ends.
    exit_receiver: Receiver<()>,
    stop: Cancel,
    handle: JoinHandle<()>,
}

impl BlockingMonitor {
    pub fn start(context: Arc<Context>, mut probe: impl LockProbe) -> Self {
        let (stop_sender, stop_receiver) = crossbeam_channel::bounded(0);
        let (exit_sender, exit_receiver) = crossbeam_channel::bounded(0);
        let stop = Cancel::default();
        let thread_stop = stop.clone();
        let handle = std::thread::spawn(move || {
            let _exit_sender = exit_sender;
            poll_until_stopped(&context, &mut probe, &stop_receiver, &thread_stop);
        });
        Self(Mutex::new(Some(MonitorThread { stop_sender, exit_receiver, stop, handle })))
    }

    /// Once this returns, the monitor can no longer fail the job.
    pub fn stop(&self) {
        let Some(MonitorThread { stop_sender, exit_receiver, stop, handle }) = self.0.lock().take() else { return };
        drop(stop_sender);
        if exit_receiver.recv_timeout(STOP_TIMEOUT) == Err(RecvTimeoutError::Timeout) {
            stop.cancel();
        }
        // A panic of the thread has been printed, and must not become a second one during unwinding.
        let _ = handle.join();
    }
}

impl Drop for BlockingMonitor {
    fn drop(&mut self) {
        self.stop();
    }
}

/// How long another session may have waited when the release of the source begins.
pub fn get_release_threshold(context: &Context) -> Duration {
    let limit = context.max_blocking_time();
    limit.saturating_sub((limit / 5).clamp(MIN_RELEASE_MARGIN, 2 * MAX_POLL_INTERVAL))
}

fn poll_until_stopped(context: &Context, probe: &mut impl LockProbe, stop_receiver: &Receiver<()>, stop: &Cancel) {
    let poll_interval = (context.max_blocking_time() / 10).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL);
    let threshold = get_release_threshold(context);
    // Any waiter has arrived after this instant.
    let mut last_uncontended = Instant::now();
    let mut delay = poll_interval;
    while stop_receiver.recv_timeout(delay) == Err(RecvTimeoutError::Timeout) {
        let poll_started = Instant::now();
        delay = poll_interval;
        match probe.find_waiter(stop) {
            Ok(None) => last_uncontended = poll_started,
            Ok(Some(waiter)) => {
                let remaining = threshold.saturating_sub(last_uncontended.elapsed());
                if remaining.is_zero() {
                    context.fail(create_blocking_error(waiter));
                    return probe.terminate_blockers();
                }
                delay = poll_interval.min(remaining);
            }
            Err(error) if last_uncontended.elapsed() > threshold && !context.cancel.is_cancelled() => {
                note_unmonitored(context, &error);
            }
            Err(_) => {}
        }
    }
}

/// Tells the user that waiters may go undetected, because the probe failed with `cause`.
pub fn note_unmonitored(context: &Context, cause: &Error) {
    context.note(format!(
        "max_blocking_seconds may be exceeded, as the connection that detects lock waits failed: {}",
        cause.message()
    ));
}

fn create_blocking_error(LockWaiter { label, relation, hint }: LockWaiter) -> Error {
    let error = Error::failed(format!("the source was released, as another session was waiting to lock {label}"));
    hint.into_iter().fold(error, Error::with_hint).with_conflict(ConflictKind::Blocking, relation)
}

/// The error for a table that was changed in a way that the snapshot does not isolate.
pub fn create_modification_error(label: &str, relation: Option<String>) -> Error {
    Error::failed(format!("{label} was altered during the run")).with_conflict(ConflictKind::Modification, relation)
}
