//! The record of what added or removed rows.

use hashbrown::HashMap;

use crate::report::Action;
use crate::schema::{LinkId, TableId};

/// What a step followed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cause {
    Link(LinkId),
    /// An index into the table's own targets.
    Target(usize),
    /// The table's role.
    Table,
}

#[derive(Debug, Clone)]
pub struct Step {
    pub action: Action,
    pub table: TableId,
    pub cause: Cause,
    /// `None` for all of the table's kept rows, which are counted only as they are copied.
    pub rows: Option<u64>,
}

/// The steps in order of first occurrence. The rounds of a cycle add up to one step.
#[derive(Debug, Clone, Default)]
pub struct Steps {
    pub list: Vec<Step>,
    /// By link with a [format](crate::schema::Link::format): its kept orphans, which the server cannot count.
    pub encoded_orphans: HashMap<LinkId, u64>,
    index: HashMap<(Action, TableId, Cause), usize>,
}

impl Steps {
    fn step(&mut self, action: Action, table: TableId, cause: Cause) -> &mut Step {
        let index = *self.index.entry((action, table, cause)).or_insert_with(|| {
            self.list.push(Step { action, table, cause, rows: None });
            self.list.len() - 1
        });
        &mut self.list[index]
    }

    pub(super) fn add(&mut self, action: Action, table: TableId, cause: Cause, rows: u64) {
        *self.step(action, table, cause).rows.get_or_insert(0) += rows;
    }

    pub(super) fn add_uncounted(&mut self, action: Action, table: TableId, cause: Cause) {
        self.step(action, table, cause);
    }
}
