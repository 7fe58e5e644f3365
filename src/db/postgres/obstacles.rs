//! What stands in the way of emptying and filling a table. Each is taken away, and put back as it was, by statements
//! that an ordinary owner may run.

use std::collections::HashMap;

use crate::context::Context;
use crate::db::postgres::wire::{Client, Record, Records};
use crate::db::postgres::with_oids;
use crate::error::{Doing, Result};

const ORPHANS: &str = "23503";
pub const UNSTEADY_CHECKS: &str = include_str!("sql/aside_unsteady.sql");

/// Objects that were taken away, as rows of a label, a statement that removes the object and one that restores it.
#[must_use]
#[derive(Default)]
pub struct Removed(Records);

impl Removed {
    pub fn remove(client: &mut Client, objects: Records) -> Result<Self> {
        run_each(client, &objects, 1, "setting aside").map(|()| Self(objects))
    }

    fn listed_by(client: &mut Client, sql: &str, relations: &[u32]) -> Result<Self> {
        let objects = client.records(&with_oids(sql, relations))?;
        Self::remove(client, objects)
    }

    pub fn event_triggers(client: &mut Client, context: &Context) -> Result<Self> {
        let triggers = Self::list_event_triggers(client, context)?;
        Self::remove(client, triggers)
    }

    /// The event triggers that this login may disable. It notes the others.
    pub fn list_event_triggers(client: &mut Client, context: &Context) -> Result<Records> {
        let all = client.records(include_str!("sql/aside_event_triggers.sql"))?;
        let (ours, theirs): (Records, Records) = all.into_iter().partition(|trigger| trigger.flag(3));
        for trigger in theirs {
            context.note(format!("this login may not disable {}, so it sees this run's DDL", trigger.text(0)));
        }
        Ok(ours)
    }

    pub fn foreign_keys(client: &mut Client, relations: &[u32]) -> Result<Self> {
        Self::listed_by(client, include_str!("sql/aside_foreign_keys.sql"), relations)
    }

    pub fn triggers(client: &mut Client, relations: &[u32]) -> Result<Self> {
        Self::listed_by(client, include_str!("sql/aside_triggers.sql"), relations)
    }

    /// After the foreign keys, which may rest on them.
    pub fn indexes(client: &mut Client, relations: &[u32]) -> Result<Self> {
        Self::listed_by(client, include_str!("sql/aside_indexes.sql"), relations)
    }

    pub fn rules(client: &mut Client, relations: &[u32]) -> Result<Self> {
        Self::listed_by(client, include_str!("sql/aside_rules.sql"), relations)
    }

    /// All that are not validated, for rows that come from elsewhere.
    pub fn checks(client: &mut Client, relations: &[u32]) -> Result<Self> {
        Self::listed_by(client, include_str!("sql/aside_unchecked.sql"), relations)
    }

    /// Those that may read other tables, and so hold only once all rows are in.
    pub fn checks_across_tables(client: &mut Client, relations: &[u32]) -> Result<Self> {
        let checks = client.records(&with_oids(UNSTEADY_CHECKS, relations))?;
        Self::remove(client, checks.into_iter().filter(|check| check.flag(3)).collect())
    }

    /// While the tables still have their old rows.
    pub fn broken_checks(client: &mut Client, relations: &[u32]) -> Result<Self> {
        let mut broken = Vec::new();
        for check in client.records(&with_oids(include_str!("sql/aside_unchecked.sql"), relations))? {
            if !client.records(check.text(3)).doing(|| format!("trying {}", check.text(0)))?.is_empty() {
                broken.push(check);
            }
        }
        Self::remove(client, broken)
    }

    pub fn restore(&self, client: &mut Client) -> Result<()> {
        run_each(client, &self.0, 2, "restoring").map_err(|error| match error.code() {
            Some(ORPHANS) => error.with_hint(
                "nothing was changed; if `offcut verify` finds orphans on this key, it was marked valid without \
                 being checked: mend them, or add it again as NOT VALID",
            ),
            _ => error,
        })
    }
}

fn run_each(client: &mut Client, objects: &[Record], column: usize, doing: &str) -> Result<()> {
    let scripts: Vec<&str> = objects.iter().map(|object| object.text(column)).collect();
    let mut outcomes = client.execute_each(&scripts)?.into_iter().zip(objects);
    outcomes.try_for_each(|(outcome, object)| outcome.doing(|| format!("{doing} {}", object.text(0))))
}

/// What a constraint's definition does not say: its comment, and the names of its parts on partitions.
#[must_use]
pub struct ConstraintNames(HashMap<String, Record>);

impl ConstraintNames {
    pub fn read(client: &mut Client) -> Result<Self> {
        let rows = client.records(include_str!("sql/aside_constraint_names.sql"))?;
        Ok(Self(rows.into_iter().map(|row| (row.text(0).to_owned(), row)).collect()))
    }

    pub fn restore(&self, client: &mut Client) -> Result<()> {
        // Two may have each other's names, so all step aside first.
        let (mut aside, mut back) = (String::new(), String::new());
        for (index, (identity, now)) in Self::read(client)?.0.iter().enumerate() {
            let Some(before) = self.0.get(identity) else { continue };
            let (name, owner, comment) = (before.text(1), before.text(2), before.text(3));
            if now.text(1) != name {
                aside += &format!("ALTER TABLE {owner} RENAME CONSTRAINT {} TO offcut_renamed_{index};", now.text(1));
                back += &format!("ALTER TABLE {owner} RENAME CONSTRAINT offcut_renamed_{index} TO {name};");
            }
            if now.text(3) != comment {
                back += &format!("COMMENT ON CONSTRAINT {name} ON {owner} IS {comment};");
            }
        }
        client.execute(&(aside + &back)).doing(|| "restoring the names and comments of constraints")
    }
}
