//! Loading rows on several connections, whichever threads they come from.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::JoinHandle;

use parking_lot::Mutex;

use super::backlog::Backlog;
use super::connect::Server;
use super::insert::Insert;
use super::store::{Store, minds_escapes};
use super::wire::Connection;
use crate::db::TableWriter;
use crate::db::pool::Pool;
use crate::error::{Error, Result};
use crate::rows::Batch;

/// The bytes of rows in one transaction.
const CHUNK: usize = 2 << 20;

/// The work on one table.
pub struct Load {
    pub label: Label,
    pub create: String,
    pub insert: Insert,
    /// Run after the last row.
    pub afterwards: Vec<String>,
    /// How long that is thought to take. Only one connection can do it, so the longest must start first.
    pub urgency: u64,
}

/// How errors speak of a table.
pub struct Label {
    pub name: String,
    pub staged: String,
    /// For a table with masks: the names of its columns and keys, which are all that a message may show.
    pub safe_words: Option<Vec<String>>,
}

impl Label {
    pub fn explain(&self, error: Error) -> Error {
        let Some(code) = error.code().map(str::to_owned) else { return error };
        let message = error.message().replace(&self.staged, &self.name);
        let message = match &self.safe_words {
            None => message,
            Some(words) => {
                // The server names the column or the key after the value.
                let place = |word: &&String| {
                    ["'", "`"]
                        .iter()
                        .filter_map(|mark| {
                            message.rfind(&format!("{word}{mark}")).map(|at| (at + word.len(), word.len()))
                        })
                        .max()
                };
                let named = words.iter().filter(|word| place(word).is_some()).max_by_key(place);
                let what = if code == "1062" { "two rows have the same value" } else { "the server refused a value" };
                format!(
                    "{what}{} (error {code}; it is not shown, as the table has masks)",
                    named.map(|name| format!(" of {name}")).unwrap_or_default()
                )
            }
        };
        error.hint().into_iter().fold(Error::failed(message).with_code(code), Error::with_hint)
    }
}

struct Progress {
    load: Load,
    minds_escapes: bool,
    created: Mutex<bool>,
    /// The tasks that are not done, and one more until the last is sent.
    open: AtomicUsize,
    /// The connections that are at work on it.
    busy: AtomicUsize,
}

struct Shared {
    server: Arc<Server>,
    pool: Arc<Pool<Connection>>,
    failure: Mutex<Option<Error>>,
    backlog: Backlog<Task>,
    store: Store,
}

type Task = (Arc<Progress>, Batch);

pub struct Loader {
    shared: Arc<Shared>,
    workers: Mutex<Vec<JoinHandle<()>>>,
}

impl Loader {
    pub fn start(server: Arc<Server>, pool: Arc<Pool<Connection>>) -> Self {
        let threads = server.context.jobs();
        let (backlog, store) = (Backlog::new(), Store::new());
        let shared = Arc::new(Shared { server, pool, failure: Mutex::default(), backlog, store });
        let spawn = |_| {
            let shared = shared.clone();
            std::thread::spawn(move || shared.work())
        };
        Self { workers: Mutex::new((0..threads).map(spawn).collect()), shared }
    }

    /// Creates the table. The writer returns before its rows are stored.
    pub fn table(&self, mut load: Load) -> Box<dyn TableWriter + '_> {
        if self.shared.server.facts().parses_json_exactly {
            load.insert.trust_json_parser();
        }
        let progress = Arc::new(Progress {
            minds_escapes: minds_escapes(&load.create),
            load,
            created: Mutex::new(false),
            open: AtomicUsize::new(1),
            busy: AtomicUsize::new(0),
        });
        Box::new(Writer { loader: self, progress, chunk: Batch::default() })
    }

    fn send(&self, task: Task) -> Result<()> {
        let (bytes, urgency) = (task.1.bytes.len(), task.0.load.urgency);
        self.shared.backlog.push(task, bytes, urgency);
        self.shared.outcome()
    }

    /// Waits until all that was sent is done.
    pub fn finish(&self) -> Result<()> {
        let workers = std::mem::take(&mut *self.workers.lock());
        self.shared.backlog.close();
        workers.into_iter().for_each(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        self.shared.outcome()
    }

    /// Waits only for what has been started.
    pub fn abandon(&self) {
        self.shared.failure.lock().get_or_insert_with(Error::cancelled);
        let _ = self.finish();
    }
}

struct Writer<'a> {
    loader: &'a Loader,
    progress: Arc<Progress>,
    chunk: Batch,
}

impl TableWriter for Writer<'_> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        self.chunk.bytes.extend_from_slice(&batch.bytes);
        self.chunk.rows += batch.rows;
        let most_rows = self.loader.shared.server.context.config.batch_size.unwrap_or(u64::MAX);
        if self.chunk.bytes.len() < CHUNK && (self.chunk.rows as u64) < most_rows {
            return Ok(());
        }
        self.progress.open.fetch_add(1, Ordering::SeqCst);
        self.loader.send((self.progress.clone(), std::mem::take(&mut self.chunk)))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.loader.send((self.progress, self.chunk))
    }
}

impl Shared {
    fn outcome(&self) -> Result<()> {
        self.failure.lock().clone().map_or(Ok(()), Err)
    }

    fn work(&self) {
        // Connections that fill one table wait for each other's latches, and all for its file to grow.
        let is_idle = |(progress, _): &Task| progress.busy.load(Ordering::Relaxed) == 0;
        while let Some((progress, chunk)) = self.backlog.pop(is_idle) {
            progress.busy.fetch_add(1, Ordering::Relaxed);
            let label = &progress.load.label;
            if let Err(error) = self.outcome().and_then(|()| self.run(&progress, &chunk)) {
                self.failure.lock().get_or_insert_with(|| error.doing(format!("loading {}", label.name)));
            }
            progress.busy.fetch_sub(1, Ordering::Relaxed);
        }
    }

    fn run(&self, progress: &Progress, chunk: &Batch) -> Result<()> {
        let (load, mut connection) = (&progress.load, self.pool.get(|| self.server.connect_to_write())?);
        let mut created = progress.created.lock();
        if !*created {
            connection.execute(&load.create).map_err(|error| error.doing("creating it"))?;
            *created = true;
        }
        drop(created);
        let mut loading = || {
            if chunk.rows > 0 {
                self.store.chunk(&mut connection, self.server.facts(), &load.insert, progress.minds_escapes, chunk)?;
            }
            let is_last = progress.open.fetch_sub(1, Ordering::SeqCst) == 1;
            load.afterwards.iter().filter(|_| is_last).try_for_each(|sql| connection.execute(sql))
        };
        loading().map_err(|error| load.label.explain(error))
    }
}
