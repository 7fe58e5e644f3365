//! The positions of sequences, which pg_dump's schema leaves out.

use std::collections::BTreeMap;

use super::definition::{Definition, Object};
use super::source::PgSource;
use super::wire::Client;
use super::{literal, with_oids};
use crate::error::{Doing, Result};

/// The last value, and whether it has been given out.
pub type Position = (i64, bool);

/// The integer columns that one sequence fills.
#[derive(Default)]
pub struct Users {
    pub step: i64,
    /// Each column's relation, and a query for its furthest value.
    pub columns: Vec<(u32, String)>,
}

impl Users {
    /// By sequence, for those that have any.
    pub fn read(client: &mut Client, sequences: impl IntoIterator<Item = u32>) -> Result<BTreeMap<u32, Self>> {
        let mut all = BTreeMap::<u32, Self>::new();
        for row in client.records(&with_oids(include_str!("sql/sequence_users.sql"), sequences))? {
            let users = all.entry(row.number(0)).or_default();
            users.step = row.number(1);
            users
                .columns
                .push((row.number(2), format!("SELECT {}({}) FROM {}", users.end(), row.text(4), row.text(3))));
        }
        Ok(all)
    }

    fn end(&self) -> &'static str {
        if self.step > 0 { "max" } else { "min" }
    }

    /// A statement that moves the sequence past the values in the `included` relations and past `also`, never back.
    pub fn advance(&self, sequence: &str, included: impl Fn(u32) -> bool, also: Option<i64>) -> String {
        let columns = self.columns.iter().filter(|(relation, _)| included(*relation)).map(|(_, query)| query.clone());
        let ends: Vec<String> = columns.chain(also.map(|value| format!("SELECT {value}"))).collect();
        if ends.is_empty() {
            return String::new();
        }
        let (name, end, past) = (literal(sequence), self.end(), if self.step > 0 { ">" } else { "<" });
        format!(
            "SELECT pg_catalog.setval({name}, {end}(v)::bigint) FROM ({}) ends (v), {sequence}, pg_catalog.pg_sequence \
             WHERE seqrelid = {name}::regclass AND v BETWEEN seqmin AND seqmax \
             AND (v {past} last_value OR (v = last_value AND NOT is_called));\n",
            ends.join(" UNION ALL ")
        )
    }
}

pub fn set(sequence: &str, (value, is_called): &Position) -> String {
    format!("SELECT pg_catalog.setval({}, '{value}', {is_called});\n", literal(sequence))
}

/// The positions of those of the source's sequences that can be read.
pub fn positions(source: &PgSource, sequences: &[u32]) -> Result<BTreeMap<u32, Position>> {
    let relations = &source.catalog.relations;
    let readable: Vec<u32> =
        sequences.iter().copied().filter(|oid| relations[oid].readable && !relations[oid].is_blank).collect();
    if sequences.iter().any(|oid| !relations[oid].readable) {
        source.context.note(
            "this login may not read some sequences, so they continue after the subset's own highest values; \
             GRANT SELECT ON ALL SEQUENCES carries the source's positions over",
        );
    }
    if readable.is_empty() {
        return Ok(BTreeMap::new());
    }
    // Each rollback releases one sequence's lock. Thousands of them would fill the server's shared lock table.
    let build_query =
        |oid: &u32| format!("SELECT last_value, is_called FROM {}; ROLLBACK TO sequence;", relations[oid].qualified());
    let sql = format!("SAVEPOINT sequence; {} RELEASE sequence", readable.iter().map(build_query).collect::<String>());
    let rows = source.client()?.query(&sql).doing(|| "reading the source's sequences")?.concat();
    Ok(readable.into_iter().zip(rows.iter().map(|row| (row.number(0), row.flag(1)))).collect())
}

/// Statements that make each sequence that is created continue where the source's does.
pub fn statements(source: &PgSource, definition: &Definition) -> Result<Vec<Object>> {
    let relations = &source.catalog.relations;
    let all: Vec<u32> = definition.relations.iter().copied().filter(|oid| relations[oid].kind == 'S').collect();
    let positions = positions(source, &all)?;
    // A masked key may lie past the source's position.
    let is_unsure = |oid: &u32| source.context.config.has_masks() || !positions.contains_key(oid);
    let unsure: Vec<u32> = all.iter().copied().filter(is_unsure).collect();
    let users = if unsure.is_empty() { BTreeMap::new() } else { Users::read(&mut *source.client()?, unsure)? };
    let statement = |oid: &u32| {
        let (sequence, name) = (&relations[oid], relations[oid].qualified());
        let advance = |users: &Users| users.advance(&name, |table| definition.relations.contains(&table), None);
        let sql = [positions.get(oid).map(|position| set(&name, position)), users.get(oid).map(advance)];
        let sql = sql.into_iter().flatten().reduce(|first, second| first + &second)?;
        Some(Object::new(format!("sequence {}.{}", sequence.namespace, sequence.name), sql))
    };
    Ok(all.iter().filter_map(statement).collect())
}

/// Moves the sequences that fill these relations past their values, in the source itself.
pub fn advance_in_place(source: &PgSource, client: &mut Client, relations: &[u32]) -> Result<()> {
    let known = &source.catalog.relations;
    let all = known.iter().filter(|(_, relation)| relation.kind == 'S').map(|(oid, _)| *oid);
    let advance =
        |(oid, users): (u32, Users)| users.advance(&known[&oid].qualified(), |table| relations.contains(&table), None);
    let sql: String = Users::read(client, all)?.into_iter().map(advance).collect();
    if sql.is_empty() { Ok(()) } else { client.execute(&sql).doing(|| "moving sequences past the masked keys") }
}
