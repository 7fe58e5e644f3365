//! Tests whether setting columns to NULL would violate a unique index. That takes NULLS NOT DISTINCT, a predicate such
//! as `WHERE team_id IS NULL`, or an expression such as `COALESCE(team_id, 0)`.

use super::query::{Dialect, enclosed};
use crate::schema::{Schema, TableId};

pub struct UniqueIndex {
    pub name: String,
    /// The SQL of each key, without its sort order.
    pub keys: Vec<String>,
    pub predicate: Option<String>,
    pub are_nulls_equal: bool,
}

impl UniqueIndex {
    /// A query that returns a row if the index would have a duplicate with the columns `nulls` NULL in every row.
    pub fn build_duplicate_query(
        &self,
        dialect: &dyn Dialect,
        schema: &Schema,
        id: TableId,
        nulls: &[usize],
    ) -> String {
        let table = &schema.tables[id];
        let items = table.columns.iter().enumerate().map(|(index, column)| match dialect.quote(&column.name) {
            name if nulls.contains(&index) => format!("CASE WHEN 1 = 0 THEN {name} END AS {name}"),
            name => name,
        });
        let rows = format!("SELECT {} FROM {}", items.collect::<Vec<_>>().join(", "), dialect.relation(id));
        let keys: Vec<String> = self.keys.iter().map(|key| enclosed(key)).collect();
        let mut conditions = vec![enclosed(self.predicate.as_deref().unwrap_or("1 = 1"))];
        if !self.are_nulls_equal {
            conditions.extend(keys.iter().map(|key| dialect.is_not_null(key)));
        }
        let sql = format!(
            "SELECT 1 FROM ({rows}) {} WHERE {} GROUP BY {} HAVING count(*) > 1",
            dialect.quote(&table.bare_name),
            conditions.join(" AND "),
            keys.join(", ")
        );
        dialect.limited(sql, 1)
    }
}
