//! The runs that are under way: what they write to, how far they are, and how to stop them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use serde::Serialize;
use tokio::sync::watch;

use super::failure::{Answer, Failure};
use super::records::Line;
use crate::address::Address;
use crate::cancel::Cancel;
use crate::report::{Event, Observer, Stage, counted};

const MOST_RUNS: usize = 8;

/// One run's news so far.
pub struct Journal {
    pub cancel: Cancel,
    /// Turns true once the run's outcome is stored.
    pub ended: watch::Sender<bool>,
    /// Each with its connection's name.
    writes: Vec<(String, Address)>,
    started: Instant,
    news: Mutex<News>,
}

#[derive(Default, Clone)]
pub struct News {
    pub stages: Vec<Progress>,
    pub log: Vec<Line>,
}

#[derive(Clone, Serialize)]
pub struct Progress {
    stage: Stage,
    done: u64,
    total: Option<u64>,
    finished: bool,
}

impl Journal {
    pub fn new(writes: Vec<(String, Address)>) -> Self {
        let ended = watch::Sender::new(false);
        Self { cancel: Cancel::default(), ended, writes, started: Instant::now(), news: Mutex::default() }
    }

    pub fn news(&self) -> News {
        self.news.lock().clone()
    }

    pub fn say(&self, text: impl Into<String>) {
        self.news.lock().log.push(Line { seconds: self.started.elapsed().as_secs_f64(), text: text.into() });
    }

    fn advance(&self, stage: Stage, change: impl FnOnce(&mut Progress)) {
        let stages = &mut self.news.lock().stages;
        let index = stages.iter().position(|known| known.stage == stage).unwrap_or_else(|| {
            stages.push(Progress { stage, done: 0, total: None, finished: false });
            stages.len() - 1
        });
        change(&mut stages[index]);
    }
}

impl Observer for Journal {
    fn event(&self, event: &Event) {
        match event {
            Event::Started { stage } => {
                self.advance(*stage, |progress| progress.finished = false);
                self.say(match stage {
                    Stage::Connect => "Connecting, and reading the schema",
                    Stage::Size => "Searching for the size",
                    Stage::Select => "Choosing rows",
                    Stage::Copy => "Copying rows",
                    Stage::Finish => "Adding keys, and committing",
                    Stage::Verify => "Checking links",
                });
            }
            Event::Progress { stage, done, total } => {
                self.advance(*stage, |progress| (progress.done, progress.total) = (*done, *total));
            }
            Event::Finished { stage } => self.advance(*stage, |progress| progress.finished = true),
            Event::Table { name, rows } => self.say(format!("{name}: {}", counted(*rows, "row"))),
            Event::Note { text } => self.say(format!("Note: {text}")),
        }
    }
}

#[derive(Default)]
pub struct Active {
    runs: Mutex<BTreeMap<i64, Arc<Journal>>>,
    /// Held from checking a run to entering it. Checking may look up host names, so it is not done under `runs`.
    door: Mutex<()>,
    left: Condvar,
    stopping: AtomicBool,
}

impl Active {
    pub fn get(&self, id: i64) -> Option<Arc<Journal>> {
        self.runs.lock().get(&id).cloned()
    }

    /// Lets a run in, unless another is writing where it would. `record` stores it and gives its id.
    pub fn enter(&self, journal: &Arc<Journal>, record: impl FnOnce() -> Answer<i64>) -> Answer<i64> {
        let _door = self.door.lock();
        let others = self.runs.lock().clone();
        if self.is_stopping() {
            return Err(Failure::conflict("the server is stopping"));
        }
        for (id, other) in &others {
            let is_taken = |address: &Address| other.writes.iter().any(|(_, taken)| taken.overlaps(address));
            if let Some((name, _)) = journal.writes.iter().find(|(_, address)| is_taken(address)) {
                return Err(Failure::conflict(format!("run {id} is still writing to {name}"))
                    .with_hint("wait for it to end, or cancel it"));
            }
        }
        if others.len() >= MOST_RUNS {
            return Err(Failure::conflict(format!("{MOST_RUNS} runs are under way")).with_hint("wait for one to end"));
        }
        let id = record()?;
        self.runs.lock().insert(id, journal.clone());
        Ok(id)
    }

    /// `record` stores the outcome. Whoever has seen that can start the next run.
    pub fn leave<T>(&self, id: i64, record: impl FnOnce() -> T) -> T {
        let _door = self.door.lock();
        let recorded = record();
        if let Some(journal) = self.runs.lock().remove(&id) {
            journal.ended.send_replace(true);
        }
        self.left.notify_all();
        recorded
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::SeqCst)
    }

    /// Cancels every run, and waits for them to clean up.
    pub fn stop_all(&self) {
        self.stopping.store(true, Ordering::SeqCst);
        drop(self.door.lock());
        let journals = self.runs.lock().clone();
        journals.values().for_each(|journal| journal.cancel.cancel());
        self.left.wait_while(&mut self.runs.lock(), |runs| !runs.is_empty());
    }
}
