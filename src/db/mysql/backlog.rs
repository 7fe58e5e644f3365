//! The work that waits for a loading connection. It is bounded in bytes, and the most urgent goes first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use parking_lot::{Condvar, Mutex};

/// The bytes that may wait.
const ROOM: usize = 24 << 20;
/// How many tasks are looked at for a preferred one. With a small `batch_size`, very many may wait.
const LOOK_AHEAD: usize = 256;

pub struct Backlog<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
}

struct State<T> {
    /// By urgency and then by arrival, each with its bytes.
    waiting: BTreeMap<(Reverse<u64>, u64), (T, usize)>,
    arrivals: u64,
    bytes: usize,
    is_closed: bool,
}

impl<T> Backlog<T> {
    pub fn new() -> Self {
        let state = State { waiting: BTreeMap::new(), arrivals: 0, bytes: 0, is_closed: false };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Waits for room, unless the task is more urgent than all that fill it.
    pub fn push(&self, task: T, bytes: usize, urgency: u64) {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| {
            let first = state.waiting.first_key_value().map_or(0, |((first, _), _)| first.0);
            !state.is_closed && state.bytes > if urgency > first { 2 * ROOM } else { ROOM }
        });
        state.arrivals += 1;
        state.bytes += bytes;
        let place = (Reverse(urgency), state.arrivals);
        state.waiting.insert(place, (task, bytes));
        self.changed.notify_all();
    }

    /// Waits for a task, and takes a preferred one if it can. Once it is closed, there are only those that are left.
    pub fn pop(&self, is_preferred: impl Fn(&T) -> bool) -> Option<T> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.waiting.is_empty() && !state.is_closed);
        let preferred = state.waiting.iter().take(LOOK_AHEAD).find(|(_, (task, _))| is_preferred(task));
        let place = *preferred.or(state.waiting.first_key_value())?.0;
        let (task, bytes) = state.waiting.remove(&place)?;
        state.bytes -= bytes;
        self.changed.notify_all();
        Some(task)
    }

    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_urgent_goes_first_even_when_it_is_full() {
        let backlog = Backlog::new();
        for (task, bytes, urgency) in [("a", 1, 1), ("b", 1, 0), ("c", ROOM, 1), ("d", 1, 2)] {
            backlog.push(task, bytes, urgency);
        }
        backlog.close();
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| backlog.pop(|_| true))), ["d", "a", "c", "b"]);
    }

    #[test]
    fn a_preferred_task_goes_before_more_urgent_ones() {
        let backlog = Backlog::new();
        [("a", 2), ("b", 0), ("c", 1)].into_iter().for_each(|(task, urgency)| backlog.push(task, 1, urgency));
        backlog.close();
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| backlog.pop(|&task| task != "a"))), ["c", "b", "a"]);
    }
}
