//! The tables that the query of a [`Read`] locks.

use super::query::Dialect;
use super::read::{Access, Field, Read, Via};
use crate::schema::{LinkId, Operand, Schema, TableId};

/// The read's table, and the parents that its query `sql` joins.
pub fn list_queried_tables(dialect: &dyn Dialect, schema: &Schema, read: &Read, sql: &str) -> Vec<TableId> {
    let parents = list_links(read).map(|link| schema.links[link].parent);
    let joined_parents = parents.filter(|&parent| sql.contains(&dialect.relation(parent)));
    std::iter::once(read.table).chain(joined_parents).collect()
}

/// Whether the config's SQL in `read` [may read other tables](may_read_other_tables).
pub fn has_unknown_dependencies(schema: &Schema, read: &Read) -> bool {
    let links = || list_links(read).map(|link| &schema.links[link]);
    let fields = read.fields.iter().filter_map(|field| match field {
        Field::Test(sql) | Field::Position { order_by: sql, .. } => Some(sql),
        _ => None,
    });
    let operands = links().flat_map(|link| &link.columns).chain(read.cargo.iter().flat_map(|cargo| &cargo.columns));
    let expressions =
        operands.filter_map(|operand| if let Operand::Sql { sql, .. } = operand { Some(sql) } else { None });
    let link_conditions = links().filter_map(|link| link.when.as_ref());
    read.conditions.iter().chain(fields).chain(expressions).chain(link_conditions).any(|sql| may_read_other_tables(sql))
}

/// Whether an SQL expression may hold a subquery or a function call. Both need parentheses.
pub fn may_read_other_tables(sql: &str) -> bool {
    sql.contains('(')
}

/// The links that the read's fields and access use.
pub fn list_links(read: &Read) -> impl Iterator<Item = LinkId> {
    let access_link = match read.access {
        Access::Orphans(link) | Access::Unused(link) | Access::Matching { via: Via::Link(link), .. } => Some(link),
        _ => None,
    };
    let field_links = read.fields.iter().filter_map(|field| match field {
        Field::Link(link) | Field::Parent(link) | Field::Spelling(link) => Some(*link),
        _ => None,
    });
    field_links.chain(access_link)
}
