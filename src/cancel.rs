//! Stopping a job from another thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use crate::error::{Error, Result};

type Hook = dyn Fn() + Send + Sync;

/// A switch that stops a job. Clones share it.
#[derive(Clone, Default)]
pub struct Cancel(Arc<State>);

#[derive(Default)]
struct State {
    cancelled: AtomicBool,
    hooks: Mutex<Vec<Weak<Hook>>>,
    /// While there is a [`Hold`]: whether the job was told to stop meanwhile.
    put_off: Mutex<Option<bool>>,
}

/// Puts off any cancel until it is dropped.
pub(crate) struct Hold<'a>(&'a Cancel);

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let was_cancelled = self.0.0.put_off.lock().take() == Some(true);
        if was_cancelled {
            self.0.cancel();
        }
    }
}

/// Keeps a hook of [`Cancel::on_cancel`] in force until it is dropped.
pub struct CancelHook {
    _hook: Arc<Hook>,
}

impl Cancel {
    /// Stops the job: running queries are interrupted, and the job cleans up and returns an error.
    pub fn cancel(&self) {
        match &mut *self.0.put_off.lock() {
            Some(is_asked) => return *is_asked = true,
            None => self.0.cancelled.store(true, Ordering::SeqCst),
        }
        let hooks = std::mem::take(&mut *self.0.hooks.lock());
        // Each may talk to a server, and a job has many connections.
        std::thread::scope(|scope| {
            hooks.iter().filter_map(Weak::upgrade).for_each(|hook| _ = scope.spawn(move || hook()))
        });
    }

    /// Starts on work that must not be left half done. Fails if the job was told to stop already.
    pub(crate) fn hold(&self) -> Result<Hold<'_>> {
        let mut put_off = self.0.put_off.lock();
        self.check()?;
        *put_off = Some(false);
        Ok(Hold(self))
    }

    /// Whether the job was told to stop.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Ordering::Relaxed)
    }

    /// Fails if the job was told to stop.
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// Sleeps for `duration`, and fails as soon as the job is cancelled.
    pub(crate) fn sleep(&self, duration: Duration) -> Result<()> {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        let _hook = self.on_cancel(move || _ = sender.try_send(()));
        self.check()?;
        let _ = receiver.recv_timeout(duration);
        self.check()
    }

    /// Has the next [`cancel`](Self::cancel) call `hook`, once, to interrupt whatever may be blocking.
    pub fn on_cancel(&self, hook: impl Fn() + Send + Sync + 'static) -> CancelHook {
        let hook: Arc<Hook> = Arc::new(hook);
        self.0.hooks.lock().push(Arc::downgrade(&hook));
        CancelHook { _hook: hook }
    }
}
