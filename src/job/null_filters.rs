//! Counts the rows that a filter removes because its condition is NULL rather than false.

use crate::context::Context;
use crate::db::{Field, Read, Source};
use crate::error::{Doing, Result};
use crate::plan::Plan;
use crate::report::counted;

/// Adds a note for each filter of `plan` whose condition is NULL for some rows.
pub fn note_null_conditions(plan: &Plan, source: &dyn Source, context: &Context) -> Result<()> {
    let mut reads = Vec::new();
    let mut conditions = Vec::new();
    for (table, table_plan) in plan.tables.iter().enumerate() {
        if table_plan.emptied.is_some() || plan.schema.tables[table].barrier.is_some() {
            continue;
        }
        for condition in table_plan.filters.iter().filter_map(|filter| filter.condition.as_ref()) {
            let is_null = format!("({condition}\n) IS NULL");
            reads.push(Read { conditions: vec![is_null], ..Read::all(table, vec![Field::Count]) });
            conditions.push(condition);
        }
    }
    if reads.is_empty() {
        return Ok(());
    }
    let row_counts = source.count(&plan.schema, &reads).doing(|| "counting the rows for which a filter is NULL")?;
    for ((read, condition), row_count) in reads.iter().zip(conditions).zip(row_counts) {
        if row_count > 0 {
            context.note(format!(
                "the filter `{condition}` is NULL for {} of {}, and removes them; to keep them, add `OR COLUMN IS NULL`",
                counted(row_count, "row"),
                plan.schema.tables[read.table].name
            ));
        }
    }
    Ok(())
}
