//! News from a running job.

use serde::{Deserialize, Serialize};

/// A part of a job. Stages overlap: rows are copied while others are still being chosen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Connecting, and reading the schema.
    Connect,
    /// Finding the config that gives the requested `size`.
    Size,
    /// Choosing rows.
    Select,
    /// Copying them, or only counting them.
    Copy,
    /// Keys, triggers, statistics and the commit.
    Finish,
    /// Checking links. Its progress counts links, not rows.
    Verify,
}

/// Something that happened.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// A stage began.
    Started { stage: Stage },
    /// A stage has handled `done` rows so far, of perhaps `total`. Both may grow.
    Progress { stage: Stage, done: u64, total: Option<u64> },
    /// A stage ended.
    Finished { stage: Stage },
    /// One table's rows are all written.
    Table { name: String, rows: u64 },
    /// Something that the user should know. The report repeats it.
    Note { text: String },
}

/// Takes a job's events, from any of its threads. It should return quickly.
pub trait Observer: Send + Sync {
    /// Takes one event.
    fn event(&self, event: &Event);
}

impl<F: Fn(&Event) + Send + Sync> Observer for F {
    fn event(&self, event: &Event) {
        self(event);
    }
}
