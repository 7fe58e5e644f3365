//! Foreign keys, checks, and the bounds that partitions and domains set.

use std::collections::{BTreeMap, HashMap};

use super::{Catalog, ForeignKey};
use crate::db::postgres::temporal::Period;
use crate::db::postgres::wire::{Client, Record, Records};
use crate::db::postgres::{literal, quote};
use crate::error::Result;
use crate::schema::{Check, Link, Operand, TableId};

impl Catalog {
    pub(super) fn add_checks(&mut self, rows: &Records) {
        for row in rows.iter().filter(|row| row.text(1) == "c") {
            let Some((id, columns)) = self.columns(row.number(3), &row.numbers(4)) else { continue };
            let checks = &mut self.schema.tables[id].checks;
            if checks.iter().all(|check| check.sql != row.text(9)) {
                checks.push(Check { name: row.text(2).into(), columns, sql: row.text(9).into() });
            }
        }
    }

    /// Fills in each table's [`bounds`](Table::bounds), which only masks need.
    pub fn add_bounds(&mut self, client: &mut Client) -> Result<()> {
        let mut results = client.query(include_str!("../sql/bounds.sql"))?.into_iter();
        let (partitioned, domains) = (results.next().unwrap_or_default(), results.next().unwrap_or_default());
        let keys: HashMap<u32, Vec<usize>> = partitioned
            .iter()
            .filter_map(|row| Some((row.number(0), self.columns(row.number(0), &row.numbers(1))?.1)))
            .collect();
        for row in partitioned.iter().filter(|row| !row.text(3).is_empty()) {
            let oid = row.number(0);
            let Some(table) = self.relations.get(&oid).and_then(|relation| relation.table) else { continue };
            let mut columns: Vec<usize> =
                self.ancestry(oid).filter_map(|oid| keys.get(&oid)).flatten().copied().collect();
            columns.sort_unstable();
            columns.dedup();
            let (name, sql) = ("the partition bounds".into(), format!("NOT {} OR {}", row.text(2), row.text(3)));
            self.schema.tables[table].bounds.push(Check { name, columns, sql });
        }
        for row in &domains {
            let found = self.columns(row.number(0), &[row.number(1)]);
            let Some((id, columns)) = found.filter(|(id, _)| self.members[*id][0] == row.number::<u32>(0)) else {
                continue;
            };
            let table = &mut self.schema.tables[id];
            let value = |&column: &usize| quote(&table.columns[column].name);
            let sql = format!(
                "SELECT {} FROM (SELECT {} AS value) own",
                row.text(3),
                columns.iter().map(value).collect::<String>()
            );
            table.bounds.push(Check { name: row.text(2).into(), columns, sql });
        }
        Ok(())
    }

    /// A condition that a row is in one of these relations, unless all rows of their table are.
    fn only_in(&self, table: TableId, relations: &[u32]) -> Option<String> {
        let leaves: Vec<u32> = relations.iter().flat_map(|&oid| self.leaves(oid)).collect();
        let names: Vec<String> =
            leaves.iter().map(|oid| format!("{}::regclass", literal(&self.relations[oid].qualified()))).collect();
        let is_all = self.leaves(self.members[table][0]).iter().all(|leaf| leaves.contains(leaf));
        (!is_all).then(|| if names.is_empty() { "false".into() } else { format!("tableoid IN ({})", names.join(", ")) })
    }

    /// The period of the constraint in `row`, for the link that is added next.
    fn find_period(&self, row: &Record) -> Option<Period> {
        if !row.flag(10) {
            return None;
        }
        let find_last_column =
            |relation: usize| self.columns(row.number(relation), &row.numbers(relation + 1))?.1.pop();
        Some(Period {
            link: self.schema.links.len(),
            child_column: find_last_column(3)?,
            parent_column: find_last_column(5)?,
        })
    }

    /// Makes one link of all constraints between the same columns, be they on a table or on its partitions.
    pub(super) fn add_links(&mut self, rows: &Records) {
        type Ends = ((TableId, Vec<usize>), u32, (TableId, Vec<usize>));
        let mut declared = BTreeMap::<Ends, Vec<&Record>>::new();
        for row in rows.iter().filter(|row| row.text(1) == "f") {
            // A period must be covered rather than equalled, so all of the parent's periods are followed.
            let end = |relation: usize| {
                let numbers = row.numbers(relation + 1);
                self.columns(row.number(relation), &numbers[..numbers.len() - usize::from(row.flag(10))])
            };
            let ends = end(3).zip(end(5));
            if let Some((child, parent)) = ends {
                declared.entry((child, row.number(5), parent)).or_default().push(row);
            }
        }
        let children = |rows: &[&Record]| rows.iter().map(|row| row.number(3)).collect::<Vec<u32>>();
        for (((child, columns), parent_oid, (parent, references)), rows) in &declared {
            let partial = self.only_in(*child, &children(rows));
            let mut rivals = declared.iter().filter(|((own, ..), _)| own.0 == *child && own.1 == *columns);
            let is_contested = rivals
                .any(|(_, others)| self.only_in(*child, &children(others)).is_some_and(|when| Some(when) != partial));
            let parent_when = self.only_in(*parent, &[*parent_oid]);
            let key = self.schema.key(*parent, references.clone(), parent_when);
            // Whatever a foreign key refers to is unique, even where only one partition says so.
            self.schema.keys[key].unique |= !rows[0].flag(10);
            for row in rows {
                let (name, link) = (row.text(2).into(), self.schema.links.len());
                let constraint =
                    ForeignKey { name, link, child: row.number(3), parent: *parent_oid, validated: row.flag(7) };
                self.foreign_keys.insert(row.number(0), constraint);
            }
            self.periods.extend(rows.iter().find_map(|row| self.find_period(row)));
            self.schema.links.push(Link {
                validated: rows.iter().all(|row| row.flag(7)) && (partial.is_none() || is_contested),
                when: partial.filter(|_| is_contested),
                match_full: rows.iter().any(|row| row.flag(8)),
                ..Link::declared(*child, columns.iter().copied().map(Operand::Column).collect(), *parent, key)
            });
        }
    }
}
