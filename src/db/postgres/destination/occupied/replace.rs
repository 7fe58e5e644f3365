//! `replace`: dropping the namesakes of our objects, and nothing else.
//!
//! Whatever else the destination has may depend on them. Its foreign keys are taken off and its views hollowed
//! out until ours are there. A type or a function that it needs stays as it is. If it needs one of the tables
//! itself, the run is refused.
//!
//! Dropping a table locks each of its indexes, constraints, triggers and defaults too. Where that would take much of
//! the server's lock table, the old objects are instead *retired*: moved to schemas named `offcut_retired_*`, at one
//! lock each. They are listed in the [marker](crate::db::postgres::staging), and dropped one by one after the commit.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::super::run::run;
use super::super::server::State;
use crate::context::Context;
use crate::db::postgres::definition::Object;
use crate::db::postgres::entries::{Id, PG_CLASS};
use crate::db::postgres::obstacles::Removed;
use crate::db::postgres::wire::{Client, Records};
use crate::db::postgres::{staging, with_oids};
use crate::error::{Error, Result};

const PG_TYPE: u32 = 1247;
const PG_PROC: u32 = 1255;
const PG_REWRITE: u32 = 2618;
const PG_COLLATION: u32 = 3456;

/// One object's dependence on another.
struct Edge {
    from: Id,
    to: Id,
    /// It is a part of the other, and goes with it.
    is_part: bool,
    /// It is a foreign key or a view's query, which can be set aside.
    can_wait: bool,
}

pub struct Swap {
    /// Each object's label and DROP statement.
    drops: Vec<Object>,
    kept: HashMap<Id, String>,
    /// The queries of other views that read what is dropped.
    rules: Vec<u32>,
    /// The objects that `drops` name.
    swapped: HashSet<Id>,
    /// Those, and all of their parts.
    removed: HashSet<Id>,
}

/// `start`, and all that `next` leads to from it.
fn closure(start: impl IntoIterator<Item = Id>, next: &HashMap<Id, Vec<Id>>) -> HashSet<Id> {
    let (mut waiting, mut reached) = (Vec::from_iter(start), HashSet::new());
    while let Some(id) = waiting.pop() {
        if reached.insert(id) {
            waiting.extend(next.get(&id).into_iter().flatten());
        }
    }
    reached
}

impl Swap {
    /// `objects` are the destination's, and `namesakes` those of them that we have too.
    pub fn plan(client: &mut Client, objects: &Records, namesakes: HashSet<Id>) -> Result<Self> {
        let edges: Vec<Edge> = (client.records(include_str!("../../sql/edges.sql"))?.iter())
            .map(|row| Edge {
                from: (row.number(0), row.number(1)),
                to: (row.number(2), row.number(3)),
                is_part: row.flag(4),
                can_wait: row.flag(5),
            })
            .collect();
        let (mut parts, mut needs) = (HashMap::<Id, Vec<Id>>::new(), HashMap::<Id, Vec<Id>>::new());
        for edge in edges.iter().filter(|edge| edge.is_part || !edge.can_wait) {
            needs.entry(edge.from).or_default().push(edge.to);
            parts.entry(edge.to).or_default().extend(edge.is_part.then_some(edge.from));
        }
        let named = objects.iter().map(|row| ((row.number(0), row.number(1)), row));
        let named: HashMap<Id, _> = named.filter(|(id, _)| namesakes.contains(id)).collect();
        let label = |id: &Id| format!("{} {}", named[id].text(2), named[id].text(3));
        let (mut swapped, mut kept) = (namesakes.clone(), HashMap::new());
        loop {
            let doomed = closure(swapped.iter().copied(), &parts);
            let inward = || edges.iter().filter(|edge| !doomed.contains(&edge.from) && doomed.contains(&edge.to));
            let mut seen = HashSet::new();
            for edge in inward().filter(|edge| !edge.can_wait && seen.insert(edge.to)) {
                for id in closure([edge.to], &needs).into_iter().filter(|id| swapped.remove(id)) {
                    if named[&id].text(2).ends_with("table") {
                        let sql = format!("SELECT pg_catalog.pg_describe_object({}, {}, 0)", edge.from.0, edge.from.1);
                        let user = client.record(&sql)?.text(0).replace("rule _RETURN on ", "");
                        return Err(Error::usage(format!(
                            "{} cannot be replaced: the destination's {user} depends on it",
                            label(&id)
                        ))
                        .with_hint("drop that first, or pass --if-exists truncate"));
                    }
                    kept.insert(id, label(&id));
                }
            }
            if closure(swapped.iter().copied(), &parts).len() == doomed.len() {
                // What is newest goes first, so that nothing is named after what it needs is gone.
                let mut order: Vec<&Id> = swapped.iter().collect();
                order.sort_by_key(|id| std::cmp::Reverse(id.1));
                let drop = |id: &Id| {
                    let sql = format!("DROP {} IF EXISTS {} CASCADE", named[id].text(2), named[id].text(3));
                    Object { verb: "dropping", ..Object::new(label(id), sql) }
                };
                let rules = inward().filter(|edge| edge.can_wait && edge.from.0 == PG_REWRITE).map(|edge| edge.from.1);
                let drops = order.into_iter().map(drop).collect();
                return Ok(Self { drops, kept, rules: rules.collect(), swapped, removed: doomed });
            }
        }
    }

    pub fn keeps(&self, id: &Id) -> bool {
        self.kept.contains_key(id)
    }

    /// Whether the old objects are retired, and dropped after the commit.
    pub fn retires_objects(&self, state: &State) -> bool {
        state.can_create_schemas && self.removed.len() > state.lock_slots / 4
    }

    /// Moves the tables, views, routines and simple types to other schemas, and lists them in the marker.
    fn retire_objects(&self, client: &mut Client) -> Result<()> {
        let list_oids =
            |ids: &HashSet<Id>, class: u32| with_oids("$OIDS", ids.iter().filter(|id| id.0 == class).map(|id| id.1));
        let sql = include_str!("../../sql/retire.sql")
            .replace("$OIDS", &list_oids(&self.removed, PG_CLASS))
            .replace("$ROUTINES", &list_oids(&self.swapped, PG_PROC))
            .replace("$TYPES", &list_oids(&self.swapped, PG_TYPE))
            .replace("$COLLATIONS", &list_oids(&self.swapped, PG_COLLATION));
        let rows = client.records(&sql)?;
        let moved = || rows.iter().filter(|row| !row.text(4).is_empty());
        let mut before = staging::CREATE_MARKER.to_owned();
        let mut entries: Vec<String> = moved().map(|row| format!("({}, {})", row.text(2), row.text(3))).collect();
        for schema in moved().map(|row| row.text(4)).collect::<BTreeSet<_>>() {
            before += &format!("CREATE SCHEMA {schema};");
            entries.push(format!("('pg_catalog.pg_namespace'::regclass::oid, '{schema}'::regnamespace::oid)"));
        }
        if !entries.is_empty() {
            before += &format!("INSERT INTO offcut_unfinished.created VALUES {};", entries.join(", "));
        }
        let moves: Vec<Object> =
            rows.iter().map(|row| Object { verb: "retiring", ..Object::new(row.text(0), row.text(1)) }).collect();
        run(client, &before, &moves, "")
    }

    /// Returns the other views, which are without their queries.
    pub fn drop_all(&self, client: &mut Client, state: &State, context: &Context) -> Result<Removed> {
        let mut kept: Vec<&String> = self.kept.values().collect();
        kept.sort();
        for label in kept {
            context.note(format!("{label} is left as it is, since other objects of the destination use it"));
        }
        let views =
            client.records(&with_oids(include_str!("../../sql/their_views.sql"), self.rules.iter().copied()))?;
        let hollowed = Removed::remove(client, views)?;
        if self.retires_objects(state) {
            self.retire_objects(client)?;
        }
        // What was retired is not found under its name, and is skipped.
        run(client, "", &self.drops, "").map(|()| hollowed)
    }
}
