//! Connections that are opened when first needed, and lent to one thread at a time.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use crate::cancel::{Cancel, CancelHook};
use crate::error::{Error, Result};

pub struct Pool<C> {
    state: Mutex<State<C>>,
    returned: Condvar,
}

struct State<C> {
    idle: Vec<C>,
    /// Idle, lent or being opened.
    open: usize,
    limit: usize,
    is_closed: bool,
}

/// A connection on loan. Dropping it gives it back.
pub struct Lease<'a, C> {
    pool: &'a Pool<C>,
    connection: Option<C>,
}

impl<C> Pool<C> {
    /// A pool of up to `limit` connections, of which `idle` are open already.
    pub fn new(idle: Vec<C>, limit: usize) -> Self {
        let state = State { open: idle.len(), limit: limit.max(idle.len()), idle, is_closed: false };
        Self { state: Mutex::new(state), returned: Condvar::new() }
    }

    /// Lends an idle connection, or else opens one, or else waits for one.
    ///
    /// A server may allow fewer connections than the limit. If `open` fails while others are open, the pool
    /// makes do with those.
    pub fn get(&self, open: impl Fn() -> Result<C>) -> Result<Lease<'_, C>> {
        self.lend(open, true).map(|lease| lease.expect("it waits until there is one"))
    }

    /// As `get`, for work that can do without: it neither waits nor fails.
    pub fn get_if_free(&self, open: impl Fn() -> Result<C>) -> Option<Lease<'_, C>> {
        self.lend(open, false).ok().flatten()
    }

    fn lend(&self, open: impl Fn() -> Result<C>, waits: bool) -> Result<Option<Lease<'_, C>>> {
        let mut state = self.state.lock();
        loop {
            if state.is_closed {
                state.idle.clear();
                return Err(Error::failed("the snapshot has ended"));
            }
            if let Some(connection) = state.idle.pop() {
                return Ok(Some(Lease { pool: self, connection: Some(connection) }));
            }
            if state.open >= state.limit {
                if !waits {
                    return Ok(None);
                }
                self.returned.wait(&mut state);
                continue;
            }
            state.open += 1;
            match parking_lot::MutexGuard::unlocked(&mut state, &open) {
                Ok(connection) => state.idle.push(connection),
                Err(error) => {
                    state.open -= 1;
                    state.limit = state.open.max(1);
                    self.returned.notify_all();
                    if state.open == 0 {
                        return Err(error);
                    }
                }
            }
        }
    }

    /// How many connections are idle, lent or being opened.
    pub fn count_connections(&self) -> usize {
        self.state.lock().open
    }

    /// Makes `connections` the only ones of a [drained](Self::drain) pool.
    pub fn refill(&self, connections: Vec<C>) {
        let mut state = self.state.lock();
        if !state.is_closed {
            state.open += connections.len();
            state.limit = state.open;
            state.idle = connections;
        }
        self.returned.notify_all();
    }

    /// Closes the idle connections now, and the lent ones when they are returned. Later requests fail.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.returned.notify_all();
        drop(self.drain());
    }

    /// Closes the pool when the job is cancelled, so that its locks do not outlast the destinations' clean-up.
    pub fn close_on_cancel(self: &Arc<Self>, cancel: &Cancel) -> CancelHook
    where
        C: Send + 'static,
    {
        let pool = self.clone();
        cancel.on_cancel(move || pool.close())
    }

    /// Takes the idle connections out of the pool.
    pub fn drain(&self) -> Vec<C> {
        let mut state = self.state.lock();
        state.open -= state.idle.len();
        std::mem::take(&mut state.idle)
    }
}

impl<C> Deref for Lease<'_, C> {
    type Target = C;

    fn deref(&self) -> &C {
        self.connection.as_ref().expect("a lease holds its connection until dropped")
    }
}

impl<C> DerefMut for Lease<'_, C> {
    fn deref_mut(&mut self) -> &mut C {
        self.connection.as_mut().expect("a lease holds its connection until dropped")
    }
}

impl<C> Drop for Lease<'_, C> {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock();
        if state.is_closed {
            state.open -= 1;
            return;
        }
        state.idle.extend(self.connection.take());
        drop(state);
        self.pool.returned.notify_one();
    }
}
