//! Temporal foreign keys: `FOREIGN KEY (id, PERIOD valid)`.
//!
//! The neutral link has only the columns that must be equal, so it finds every period of the parent. That those
//! periods also cover the child's is a condition that the server evaluates.

use super::catalog::Catalog;
use super::dialect::PgDialect;
use super::quote;
use crate::db::query::{Dialect, enclosed};
use crate::db::{Access, Read};
use crate::schema::{LinkId, Schema, TableId};

/// The period columns of a temporal foreign key, which its link leaves out.
pub struct Period {
    /// The link in the catalog's own schema.
    pub link: LinkId,
    pub child_column: usize,
    pub parent_column: usize,
}

/// `schema` may have other links than the catalog's, in another order.
fn find_period<'a>(catalog: &'a Catalog, schema: &Schema, id: LinkId) -> Option<&'a Period> {
    let link = &schema.links[id];
    catalog.periods.iter().find(|period| {
        let declared = &catalog.schema.links[period.link];
        link.declared
            && declared.child == link.child
            && declared.parent == link.parent
            && declared.columns == link.columns
    })
}

/// For a temporal link: a condition on a child row that it does not use the link, or that the parents that pass
/// `parent_conditions` cover its period.
pub fn build_coverage_condition(
    catalog: &Catalog,
    schema: &Schema,
    id: LinkId,
    parent_conditions: &[String],
) -> Option<String> {
    let period = find_period(catalog, schema, id)?;
    let link = &schema.links[id];
    let dialect = PgDialect::new(catalog, None);
    let quote_column = |table: TableId, column: usize| quote(&schema.tables[table].columns[column].name);
    let child_keys: Vec<String> = link.plain_columns().map(|column| quote_column(link.child, column)).collect();
    let child_period = quote_column(link.child, period.child_column);
    // Under these aliases, no column of the parent hides the child's column of the same name.
    let mut parent_columns = vec![format!("{} AS offcut_period", quote_column(link.parent, period.parent_column))];
    let mut equalities = Vec::new();
    for (index, (parent_key, child_key)) in schema.key_columns(link.key).zip(&child_keys).enumerate() {
        parent_columns.push(format!("{} AS offcut_key{index}", quote(&parent_key.name)));
        equalities.push(format!("offcut_key{index} = {child_key}"));
    }
    let conditions = parent_conditions.iter().chain(&schema.keys[link.key].when).map(|sql| enclosed(sql));
    let conditions: Vec<String> = conditions.chain(["true".into()]).collect();
    let unused = child_keys.iter().chain([&child_period]).map(|column| dialect.is_null(column));
    let unused: Vec<String> = unused.chain(link.when.iter().map(|when| format!("NOT {}", enclosed(when)))).collect();
    Some(format!(
        "{} OR COALESCE({child_period} <@ (SELECT pg_catalog.range_agg(offcut_period) \
         FROM (SELECT {} FROM {} WHERE {}) offcut_parent WHERE {}), false)",
        unused.join(" OR "),
        parent_columns.join(", "),
        dialect.relation(link.parent),
        conditions.join(" AND "),
        equalities.join(" AND ")
    ))
}

/// If `read` finds the orphans of a temporal link: the same read, of the rows whose period is not covered.
pub fn rewrite_orphan_read(catalog: &Catalog, schema: &Schema, read: &Read) -> Option<Read> {
    let Access::Orphans(link) = read.access else { return None };
    let is_orphan = format!("NOT ({})", build_coverage_condition(catalog, schema, link, &[])?);
    let conditions = read.conditions.iter().cloned().chain([is_orphan]).collect();
    Some(Read { access: Access::All, conditions, ..read.clone() })
}
