//! A thread that owns a destination's connection, so that writing overlaps reading.

use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use parking_lot::Mutex;
use rusqlite::Connection;

use super::insert::Insert;
use crate::error::{Doing, Error, Result};
use crate::rows::Batch;

/// How many batches may wait: enough that reading goes on while an index is built.
const BACKLOG: usize = 192;
/// A batch of large values counts as several.
const USUAL_BYTES: usize = 160 << 10;

enum Task {
    Rows(Arc<Insert>, Batch),
    /// Statements, and what they do.
    Sql(String, String),
    Filler,
}

pub struct Writer {
    tasks: Option<Sender<Task>>,
    /// Written batches, whose memory is used again.
    spare: Receiver<Batch>,
    failure: Arc<Mutex<Option<Error>>>,
    thread: Option<JoinHandle<Connection>>,
}

impl Writer {
    pub fn start(connection: Connection) -> Self {
        let (tasks, inbox) = bounded(BACKLOG);
        let (used, spare) = unbounded();
        let failure = Arc::new(Mutex::new(None));
        let failed = Arc::clone(&failure);
        let thread = std::thread::spawn(move || {
            let run = |task| match task {
                Task::Rows(insert, batch) => {
                    insert.run(&connection, &batch)?;
                    if batch.bytes.capacity() <= USUAL_BYTES {
                        used.send(batch).ok();
                    }
                    Ok(())
                }
                Task::Sql(sql, doing) => connection.execute_batch(&sql).doing(|| doing),
                Task::Filler => Ok(()),
            };
            *failed.lock() = inbox.iter().try_for_each(run).err();
            connection
        });
        Self { tasks: Some(tasks), spare, failure, thread: Some(thread) }
    }

    /// Queues a batch. An error may be that of an earlier one.
    pub fn write(&self, insert: &Arc<Insert>, batch: &Batch) -> Result<()> {
        let fresh = |_| Batch { bytes: Vec::with_capacity(USUAL_BYTES), rows: 0 };
        let mut copy = self.spare.try_recv().unwrap_or_else(fresh);
        copy.bytes.clone_from(&batch.bytes);
        copy.rows = batch.rows;
        self.send(Task::Rows(Arc::clone(insert), copy))?;
        (0..batch.bytes.len() / USUAL_BYTES).try_for_each(|_| self.send(Task::Filler))
    }

    /// Queues statements, to run after the batches so far.
    pub fn execute(&self, sql: String, doing: String) -> Result<()> {
        self.send(Task::Sql(sql, doing))
    }

    fn send(&self, task: Task) -> Result<()> {
        match self.tasks.as_ref().map(|tasks| tasks.send(task)) {
            Some(Ok(())) => Ok(()),
            _ => Err(self.failure.lock().clone().unwrap_or_else(|| Error::failed("the SQLite writer has stopped"))),
        }
    }

    /// Waits until every batch is written, and gives the connection back.
    pub fn finish(mut self) -> Result<Connection> {
        let connection = self.stop().expect("only `finish` and `drop` stop the thread");
        self.failure.lock().take().map_or(Ok(connection), Err)
    }

    fn stop(&mut self) -> Option<Connection> {
        self.tasks = None;
        Some(self.thread.take()?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.stop();
    }
}
