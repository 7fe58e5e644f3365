//! `on_conflict: renumber`: an incoming row whose id belongs to a different existing row gets a new id.
//!
//! An *id column* is an integer column that refers to no other table, and is either the table's whole key or the part
//! of it that a sequence fills, as in a partitioned table. Its *references* are the columns that hold its values,
//! through any chain of links. For one id column at a time:
//!
//! 1. The ids of the conflicting rows go into a temporary table, each with a new id.
//! 2. The id column and all of its references are rewritten in the incoming rows.
//! 3. Each table that step 2 touched is checked again. A row that equalled the destination's may now have another
//!    parent, which makes it a different row.
//!
//! New ids are above every value of the id column and of its references, incoming or existing. So no value is
//! rewritten twice, a renumbered row never conflicts again, and no orphan gains a parent.

use std::collections::{BTreeSet, HashMap};

use super::merge::{MergeSession, MergeTable, TableReference};
use crate::db::Blueprint;
use crate::error::{Doing, Error, Result};
use crate::report::counted;
use crate::schema::{Column, Kind, Link, LinkId, Operand, Schema, TableId};

/// The columns of the table of [`RenumberSession::create_id_map`].
pub const OLD_ID: &str = "_offcut_old_id";
pub const NEW_ID: &str = "_offcut_new_id";

/// What renumbering needs of an engine, besides a [`MergeSession`].
pub trait RenumberSession: MergeSession {
    /// Creates a temporary table of the integer columns [`OLD_ID`], its primary key, and [`NEW_ID`]. Returns its name.
    fn create_id_map(&mut self) -> Result<String>;

    fn can_assign_ids(&self, _table: &MergeTable<'_>) -> bool {
        true
    }

    /// The highest id that the destination's sequence for `column` has generated, or 0. `None` if it has no sequence.
    fn get_last_generated_id(&mut self, table: &MergeTable<'_>, column: &Column) -> Result<Option<i128>>;

    /// Sets `column` to [`NEW_ID`] in the incoming rows of `table` that join `id_map` under `condition`.
    fn rewrite_ids(
        &mut self,
        _table: TableId,
        incoming: &TableReference,
        column: &Column,
        id_map: &str,
        condition: &str,
    ) -> Result<()> {
        let column = self.quote(&column.name);
        self.execute(&format!("UPDATE {} SET {column} = {NEW_ID} FROM {id_map} WHERE {condition}", incoming.from))
    }

    /// Updates the planner's statistics of a temporary table.
    fn analyze_table(&mut self, _name: &str) -> Result<()> {
        Ok(())
    }
}

/// Where one table's incoming rows are.
pub enum IncomingRows<'a> {
    /// In a staging table, to be merged with existing rows.
    Staged(MergeTable<'a>),
    /// In the destination's table, which has no other rows.
    Loaded(TableReference),
}

impl IncomingRows<'_> {
    fn get_reference(&self) -> &TableReference {
        match self {
            Self::Staged(table) => &table.incoming,
            Self::Loaded(reference) => reference,
        }
    }
}

/// The child's side of a link, at the position that holds an id column's values.
struct Reference<'a> {
    link_id: LinkId,
    link: &'a Link,
    operand: &'a Operand,
}

struct Renumbering<'a> {
    session: &'a mut dyn RenumberSession,
    blueprint: &'a Blueprint,
    /// By table of the source. `None` if the subset has no rows of it.
    tables: &'a [Option<IncomingRows<'a>>],
    id_map: String,
    /// The tables in which ids have been rewritten, or are about to be.
    changed_tables: BTreeSet<TableId>,
}

/// Renumbers the conflicting rows of `tables`, which is indexed by the source's tables. Returns each table's count.
pub fn renumber_conflicts(
    session: &mut dyn RenumberSession,
    blueprint: &Blueprint,
    tables: &[Option<IncomingRows<'_>>],
) -> Result<HashMap<TableId, u64>> {
    let id_map = session.create_id_map()?;
    let mut renumbering = Renumbering { session, blueprint, tables, id_map, changed_tables: BTreeSet::new() };
    let mut renumbered_counts = HashMap::new();
    let mut pending: BTreeSet<TableId> = (0..tables.len()).collect();
    while let Some(table_id) = pending.pop_first() {
        let Some(IncomingRows::Staged(table)) = &tables[table_id] else { continue };
        let Some(id_column) = renumbering.find_id_column(table_id, table)? else { continue };
        let row_count = renumbering
            .renumber_table(table_id, table, id_column, &mut pending)
            .doing(|| format!("renumbering {}", table.name))?;
        *renumbered_counts.entry(table_id).or_default() += row_count;
    }
    renumbering.session.execute(&format!("DROP TABLE {}", renumbering.id_map))?;
    Ok(renumbered_counts)
}

fn holds_integers(column: &Column) -> bool {
    matches!(column.kind, Kind::Int { .. } | Kind::Decimal { digits: Some((_, 0)) })
}

/// The references to a column, direct and through other references.
fn find_references(schema: &Schema, table: TableId, column: usize) -> Vec<Reference<'_>> {
    let mut references = Vec::new();
    let mut visited = BTreeSet::from([(table, column)]);
    let mut pending = vec![(table, column)];
    while let Some((parent, parent_column)) = pending.pop() {
        for (link_id, link) in schema.links.iter().enumerate().filter(|(_, link)| link.parent == parent) {
            let pairs = link.columns.iter().zip(&schema.keys[link.key].columns);
            for (operand, _) in pairs.filter(|(_, key_column)| **key_column == parent_column) {
                references.push(Reference { link_id, link, operand });
                if let Operand::Column(child_column) = operand
                    && visited.insert((link.child, *child_column))
                {
                    pending.push((link.child, *child_column));
                }
            }
        }
    }
    references
}

/// Whether `sql` has `word` as a whole word, in any letter case.
fn contains_word(sql: &str, word: &str) -> bool {
    let is_word_character = |character: char| character.is_alphanumeric() || character == '_';
    let sql = sql.to_lowercase();
    sql.match_indices(&word.to_lowercase()).any(|(start, found)| {
        !sql[..start].ends_with(is_word_character) && !sql[start + found.len()..].starts_with(is_word_character)
    })
}

impl Renumbering<'_> {
    /// The index of the table's id column among the source's columns.
    fn find_id_column(&mut self, table_id: TableId, table: &MergeTable<'_>) -> Result<Option<usize>> {
        let schema = &*self.blueprint.schema;
        let key = table.get_key();
        for (index, column) in schema.tables[table_id].columns.iter().enumerate() {
            let is_in_key = table.counterpart.columns[index].is_some_and(|own| key.contains(&own));
            if !is_in_key || !holds_integers(column) || column.internal || !self.session.can_assign_ids(table) {
                continue;
            }
            let mut links = schema.links.iter().filter(|link| link.child == table_id);
            let has_parent = links.any(|link| link.plain_columns().any(|own| own == index));
            if !has_parent && (key.len() == 1 || self.session.get_last_generated_id(table, column)?.is_some()) {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    /// Runs steps 1 and 2 for one table, and adds the tables for step 3 to `pending`.
    fn renumber_table(
        &mut self,
        table_id: TableId,
        table: &MergeTable<'_>,
        id_column: usize,
        pending: &mut BTreeSet<TableId>,
    ) -> Result<u64> {
        let schema = &*self.blueprint.schema;
        let column = &schema.tables[table_id].columns[id_column];
        let incoming_id = self.session.qualify_column(&table.incoming, column);
        let existing_id = self.session.qualify_column(&table.existing, column);
        let conflicts = format!(
            "(SELECT {incoming_id} AS id FROM {} JOIN {} ON {existing_id} = {incoming_id} GROUP BY {incoming_id} \
             HAVING max(CASE WHEN {} THEN 1 ELSE 0 END) = 0) AS conflicts",
            table.incoming.from,
            table.existing.from,
            table.build_row_match(self.session)
        );
        let conflict_count = self.session.query_count(&conflicts)?;
        if conflict_count == 0 {
            return Ok(0);
        }
        self.changed_tables.insert(table_id);
        let all_references = find_references(schema, table_id, id_column);
        let references: Vec<&Reference<'_>> =
            all_references.iter().filter(|reference| self.tables[reference.link.child].is_some()).collect();
        for reference in &references {
            if let Some(reason) = self.find_rewrite_obstacle(reference, &all_references) {
                let link = schema.link_label(reference.link_id);
                let rows = counted(conflict_count, "new id");
                return Err(Error::failed(format!("the link {link} cannot follow {rows}: {reason}")).with_hint(
                    format!(
                        "nothing was changed; list {} under `empty`, or merge into a database without these ids",
                        schema.tables[reference.link.child].name
                    ),
                ));
            }
        }

        let last_id = self.find_last_id(table, column, &references)?;
        let stored_column = table.counterpart.columns[id_column].map_or(column, |own| &table.definition.columns[own]);
        if last_id + i128::from(conflict_count) > get_max_id(stored_column) {
            let message =
                format!("column {} has no room for {} above {last_id}", column.name, counted(conflict_count, "id"));
            return Err(Error::failed(message).with_hint("nothing was changed; widen the column at the destination"));
        }
        self.session.execute(&format!(
            "INSERT INTO {} ({OLD_ID}, {NEW_ID}) SELECT id, {last_id} + ROW_NUMBER() OVER (ORDER BY id) FROM {conflicts}",
            self.id_map
        ))?;
        self.session.analyze_table(&self.id_map)?;

        self.rewrite_column(table_id, column, None)?;
        for Reference { link_id, link, operand } in references {
            self.rewrite_column(link.child, schema.tables[link.child].column_of(operand), link.when.as_deref())
                .doing(|| format!("rewriting the link {}", schema.link_label(*link_id)))?;
            pending.insert(link.child);
            self.changed_tables.insert(link.child);
        }
        self.session.execute(&format!("DELETE FROM {}", self.id_map))?;
        Ok(conflict_count)
    }

    /// Why SQL at the destination cannot rewrite `reference`, one of an id column's `references`, if it cannot.
    fn find_rewrite_obstacle(&self, reference: &Reference<'_>, references: &[Reference<'_>]) -> Option<String> {
        let schema = &*self.blueprint.schema;
        let link = reference.link;
        let child = &schema.tables[link.child];
        let Operand::Column(index) = reference.operand else {
            return Some("its value is an SQL expression or an encoded list, not a plain column".into());
        };
        let column = &child.columns[*index];
        if column.generated {
            return Some(format!("column {} is generated", column.name));
        }
        if !holds_integers(column) && !matches!(column.kind, Kind::Any | Kind::Decimal { .. }) {
            return Some(format!("column {} has the type {}, not an integer type", column.name, column.type_name));
        }
        if let Some(condition) = &link.when {
            if contains_word(condition, "select") {
                return Some("its `when` has a subquery".into());
            }
            // The condition was written for the source's values.
            let mut read_columns =
                (0..child.columns.len()).filter(|&other| contains_word(condition, &child.columns[other].name));
            if let Some(read) = read_columns.find(|&other| self.may_change(link.child, other)) {
                return Some(format!("its `when` reads column {}, whose values may change", child.columns[read].name));
            }
        }
        // Only some of the column's values are ids of this table, so nothing that refers to the column can follow.
        let is_reference = |id: LinkId| references.iter().any(|other| other.link_id == id);
        let mut parent_references = references.iter().filter(|other| other.link.child == link.parent);
        if parent_references.any(|other| {
            let is_referenced =
                matches!(other.operand, Operand::Column(own) if schema.keys[link.key].columns.contains(own));
            is_referenced && other.link.when.is_some()
        }) {
            return Some("it refers to a column that holds ids of several tables".into());
        }
        let mut siblings = schema.links.iter().enumerate().filter(|(id, other)| {
            let may_overlap = other.when.is_none() || link.when.is_none() || other.when == link.when;
            other.child == link.child && other.columns.contains(reference.operand) && may_overlap && !is_reference(*id)
        });
        siblings.next().map(|(id, _)| format!("column {} also has the link {}", column.name, schema.link_label(id)))
    }

    /// Whether a column is masked, or refers to a table in which ids were rewritten.
    fn may_change(&self, table: TableId, column: usize) -> bool {
        let mut links = self.blueprint.schema.links.iter();
        self.blueprint.masked[table].contains(&column)
            || links.any(|link| {
                link.child == table
                    && link.plain_columns().any(|own| own == column)
                    && self.changed_tables.contains(&link.parent)
            })
    }

    /// The highest value that the id column's sequence, the column itself or one of its `references` has.
    fn find_last_id(&mut self, table: &MergeTable<'_>, column: &Column, references: &[&Reference<'_>]) -> Result<i128> {
        let mut columns = vec![(&table.incoming, column, None), (&table.existing, column, None)];
        for Reference { link, operand, .. } in references {
            let child_column = self.blueprint.schema.tables[link.child].column_of(operand);
            let Some(rows) = &self.tables[link.child] else { continue };
            columns.push((rows.get_reference(), child_column, link.when.as_deref()));
            // A `when` cannot be evaluated there, and without it the column has other tables' ids too.
            if let IncomingRows::Staged(child) = rows
                && link.when.is_none()
            {
                columns.push((&child.existing, child_column, None));
            }
        }
        let mut last_id = self.session.get_last_generated_id(table, column)?.unwrap_or(0).max(0);
        for (rows, column, condition) in columns {
            let value = self.session.qualify_column(rows, column);
            let filter = condition.map(|sql| format!(" WHERE ({sql}\n)")).unwrap_or_default();
            let highest = self.session.query_value(&format!("SELECT max({value}) FROM {}{filter}", rows.from))?;
            let whole_part = highest.split('.').next().unwrap_or_default();
            last_id = last_id.max(whole_part.parse().unwrap_or(0));
        }
        Ok(last_id)
    }

    fn rewrite_column(&mut self, table: TableId, column: &Column, when: Option<&str>) -> Result<()> {
        let Some(rows) = &self.tables[table] else { return Ok(()) };
        let incoming = rows.get_reference();
        let mut condition = format!("{OLD_ID} = {}", self.session.qualify_column(incoming, column));
        condition.extend(when.map(|sql| format!(" AND ({sql}\n)")));
        self.session.rewrite_ids(table, incoming, column, &self.id_map, &condition)
    }
}

/// The highest id that both `column` and a signed 64-bit integer can hold.
fn get_max_id(column: &Column) -> i128 {
    let max_id = match column.kind {
        Kind::Int { bits, unsigned } => (1 << (bits - u8::from(!unsigned))) - 1,
        Kind::Decimal { digits: Some((precision, _)) } => 10_i128.saturating_pow(precision.into()) - 1,
        _ => i128::MAX,
    };
    max_id.min(i64::MAX.into())
}
