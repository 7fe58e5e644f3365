//! Whether the destination's own tables can take the source's rows unchanged.

use std::collections::HashSet;

use crate::config::IfExists;
use crate::db::Blueprint;
use crate::db::existing::{Existing, Rules};
use crate::db::postgres::catalog::Catalog;
use crate::db::postgres::source::PgSource;
use crate::db::postgres::types::Types;
use crate::db::postgres::wire::Client;
use crate::error::{Error, Result};
use crate::schema::{Column, Kind};

/// The columns that get a value when an INSERT leaves them out, and whether they refuse one in an UPDATE.
const DEFAULTS: &str = "SELECT a.attrelid, a.attname, a.attidentity = 'a'
    FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
    WHERE a.attrelid >= 16384 AND (a.atthasdef OR a.attidentity <> '' OR t.typdefault IS NOT NULL)";

/// Lines the tables up or refuses them. Also returns the columns that are always generated as identities.
pub fn compare(
    client: &mut Client,
    source: &PgSource,
    blueprint: &Blueprint,
    theirs: &Catalog,
) -> Result<(Existing, HashSet<(u32, String)>)> {
    let (mode, defaults) = (source.context.config.if_exists, client.records(DEFAULTS)?);
    let columns = |always_only: bool| -> HashSet<(u32, String)> {
        defaults
            .iter()
            .filter(|row| row.flag(2) || !always_only)
            .map(|row| (row.number(0), row.text(1).into()))
            .collect()
    };
    let filled = columns(false);
    let rules = Rules {
        same_table: |a, b| a == b,
        same_column: |a, b| a == b,
        holds: &|our, their| holds(our, their, is_same_type(our, &source.catalog.types, their, &theirs.types)),
        has_default: &|table, column| {
            filled.contains(&(theirs.members[table][0], theirs.schema.tables[table].columns[column].name.clone()))
        },
    };
    let existing = Existing::compare(blueprint, &theirs.schema, &source.context.config, &rules)?;
    let members = existing.tables.iter().flatten().flat_map(|their| &theirs.members[their.table]);
    match members.map(|oid| &theirs.relations[oid]).find(|relation| relation.kind == 'f' && mode != IfExists::Replace) {
        Some(foreign) => Err(Error::usage(format!(
            "{}.{} is a foreign table at the destination, so its rows would be written to another server",
            foreign.namespace, foreign.name
        ))
        .with_hint("pass --if-exists replace to make it an ordinary table, or list it under `drop`")),
        None => Ok((existing, columns(true))),
    }
}

/// Whether the types are the same under any domains, lengths aside. An extension may be in another schema.
pub fn is_same_type(our: &Column, ours: &Types, their: &Column, theirs: &Types) -> bool {
    ours.get(our.type_code).name == theirs.get(their.type_code).name
}

fn holds(our: &Column, their: &Column, is_same_type: bool) -> bool {
    let limit = |column: &Column| Some(column.type_name.split_once('(')?.1.split_once(')')?.0.to_owned());
    match (&our.kind, &their.kind) {
        // Microseconds are all that a time can have.
        (Kind::Time | Kind::Timestamp { .. }, _) => {
            let digits = |column| limit(column).and_then(|digits| digits.parse().ok()).unwrap_or(6u8);
            is_same_type && digits(our) <= digits(their)
        }
        (ours, theirs) => {
            widens(ours, theirs).unwrap_or(is_same_type && limit(their).is_none_or(|own| Some(own) == limit(our)))
        }
    }
}

/// Whether every value of one kind is a value of the other, if the kinds alone decide that.
fn widens(ours: &Kind, theirs: &Kind) -> Option<bool> {
    Some(match (ours, theirs) {
        (Kind::Int { bits: own, .. }, Kind::Int { bits, .. }) => own <= bits,
        (Kind::Int { .. } | Kind::Decimal { .. }, Kind::Decimal { digits: None }) => true,
        (Kind::Decimal { digits: Some(own) }, Kind::Decimal { digits: Some((precision, scale)) }) => {
            own.1 <= *scale && own.0 as i16 - own.1 <= *precision as i16 - scale
        }
        (Kind::Text { .. }, Kind::Text { padded: true, .. }) => ours == theirs,
        (Kind::Text { max_chars: own, .. }, Kind::Text { max_chars, .. }) => {
            max_chars.is_none_or(|most| own.is_some_and(|own| own <= most))
        }
        (Kind::Enum { labels: own }, Kind::Enum { labels }) => own.iter().all(|label| labels.contains(label)),
        (Kind::Enum { .. }, Kind::Text { max_chars: None, .. }) => true,
        (Kind::Array(own), Kind::Array(element)) => return widens(own, element),
        _ => return None,
    })
}
