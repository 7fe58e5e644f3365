//! The system catalogs, read into the neutral model.

mod constraints;
mod sizes;

use std::collections::{BTreeMap, HashMap, HashSet};

use super::temporal::Period;
use super::types::{TSVECTOR, Types};
use super::unique_indexes::get_nulls_not_distinct_sql;
use super::wire::{Client, Record, Records};
use super::{literal, qualified, quote};
use crate::error::{Error, Result};
use crate::schema::{Barrier, Check, LinkId, NonTable, Schema, Table, TableId};

/// The neutral model, and what PostgreSQL needs beside it.
pub struct Catalog {
    pub schema: Schema,
    pub types: Types,
    /// Tables, partitions, views and sequences, by number.
    pub relations: BTreeMap<u32, Relation>,
    /// By table: its own relation, then its partitions of every level.
    pub members: Vec<Vec<u32>>,
    /// By constraint.
    pub foreign_keys: HashMap<u32, ForeignKey>,
    pub periods: Vec<Period>,
    /// The tables with one of the [unique indexes](super::unique_indexes) that a NULL can violate.
    pub null_sensitive_tables: HashSet<TableId>,
    /// The login's search path, and after it the schemas of extension types.
    pub search_path: String,
    /// The options of CREATE DATABASE that give this one's encoding and locale.
    pub locale: String,
    /// Further options, if its text is sorted by ICU or by the built-in provider rather than by the C library.
    pub provider: Option<String>,
    /// Loading one table may need to find another by name.
    pub rows_name_tables: bool,
    /// Some extension has tables or sequences that hold the user's data.
    pub has_extension_data: bool,
}

#[derive(Debug, Clone)]
pub struct Relation {
    pub namespace: String,
    pub name: String,
    /// `r` table, `p` partitioned table, `f` foreign table, `v` view, `m` materialized view, `S` sequence.
    pub kind: char,
    /// The table that this is, or is a partition of.
    pub table: Option<TableId>,
    pub populated: bool,
    pub readable: bool,
    /// It is unlogged and this is a standby, which refuses to look at it.
    pub is_blank: bool,
    /// Nearly all of its pages are marked so, and an index alone can answer a query.
    pub is_all_visible: bool,
    /// It is a partition whose DETACH CONCURRENTLY has begun, so queries on its parent omit its rows.
    is_detach_pending: bool,
    /// Its rows have a `ctid` that finds them again.
    has_addresses: bool,
    parent: u32,
    rows: i64,
    pages: u64,
    row_security: bool,
    /// Names by number, which differs between partitions.
    columns: BTreeMap<i32, String>,
}

#[derive(Debug, Clone)]
pub struct ForeignKey {
    pub name: String,
    pub link: LinkId,
    /// The relations that it is declared between.
    pub child: u32,
    pub parent: u32,
    pub validated: bool,
}

impl Relation {
    pub fn qualified(&self) -> String {
        qualified(&self.namespace, &self.name)
    }

    fn new(row: &Record) -> Self {
        Self {
            namespace: row.text(1).into(),
            name: row.text(2).into(),
            kind: row.number(3),
            table: None,
            parent: row.number(4),
            rows: row.number(5),
            pages: row.number(6),
            populated: row.flag(7),
            is_detach_pending: row.flag(8),
            readable: row.flag(9),
            row_security: row.flag(10),
            is_blank: row.flag(11),
            has_addresses: row.flag(12),
            is_all_visible: row.flag(14),
            columns: BTreeMap::new(),
        }
    }
}

impl Catalog {
    /// Reads the catalogs in the client's transaction. It leaves no table locked.
    pub fn read(client: &mut Client) -> Result<Self> {
        let sql = concat!(
            include_str!("sql/database.sql"),
            include_str!("sql/relations.sql"),
            include_str!("sql/types.sql"),
            include_str!("sql/columns.sql"),
            include_str!("sql/indexes.sql"),
            include_str!("sql/constraints.sql"),
        );
        // From version 18, a key may have a period.
        let sql = &sql.replace("$HAS_PERIOD", if client.version() >= 18 { "k.conperiod" } else { "false" });
        let sql =
            &sql.replace("$IS_DETACH_PENDING", if client.version() >= 14 { "i.inhdetachpending" } else { "false" });
        let sql = &sql.replace("$NULLS_NOT_DISTINCT", get_nulls_not_distinct_sql(client));
        let Ok([database, relations, types, labels, collations, columns, indexes, constraints]) =
            <[Records; 8]>::try_from(client.query(sql)?)
        else {
            return Err(Error::failed("the server's answer has the wrong number of results"));
        };
        let database = database.first().ok_or_else(|| Error::failed("the database is not in the catalog"))?;
        let [encoding, collate, ctype] = [1, 2, 3].map(|column| literal(database.text(column)));
        let (locale, rules) = (literal(database.text(8)), database.text(9));
        let provider = match database.text(7) {
            "i" if rules.is_empty() => Some(format!("LOCALE_PROVIDER icu ICU_LOCALE {locale}")),
            "i" => Some(format!("LOCALE_PROVIDER icu ICU_LOCALE {locale} ICU_RULES {}", literal(rules))),
            "b" => Some(format!("LOCALE_PROVIDER builtin BUILTIN_LOCALE {locale}")),
            _ => None,
        };
        let mut catalog = Self {
            schema: Schema::default(),
            types: Types::new(types, labels, collations).with_version(client.version()),
            relations: relations.iter().map(|row| (row.number(0), Relation::new(row))).collect(),
            members: Vec::new(),
            foreign_keys: HashMap::new(),
            periods: Vec::new(),
            null_sensitive_tables: HashSet::new(),
            search_path: database.text(0).into(),
            locale: format!("ENCODING {encoding} LC_COLLATE {collate} LC_CTYPE {ctype}"),
            provider,
            rows_name_tables: database.flag(4),
            has_extension_data: database.flag(5),
        };
        if database.flag(6) {
            // Each of Citus's shards numbers its own rows.
            for row in client.records("SELECT logicalrelid::oid FROM pg_catalog.pg_dist_partition")? {
                catalog.relations.entry(row.number(0)).and_modify(|relation| relation.has_addresses = false);
            }
        }
        if catalog.has_extension_data {
            catalog.schema.extension_tables = super::extras::read_extension_tables(client)?;
        }
        catalog.add_tables();
        catalog.add_non_tables();
        catalog.add_heirs(&relations);
        let collations = catalog.add_columns(&columns);
        catalog.add_indexes(&indexes, &collations);
        catalog.add_checks(&constraints);
        catalog.add_links(&constraints);
        catalog.measure_tables(client)?;
        catalog.describe_unaddressed();
        Ok(catalog)
    }

    /// The table's own relation.
    pub fn root(&self, table: TableId) -> &Relation {
        &self.relations[&self.members[table][0]]
    }

    /// Fails if a query on the table would omit the rows of one of its partitions.
    pub fn validate_partitions(&self, table: TableId) -> Result<()> {
        let mut members = self.members[table].iter().map(|oid| &self.relations[oid]);
        let Some(partition) = members.find(|relation| relation.is_detach_pending) else { return Ok(()) };
        let message = format!(
            "the partition {}.{} is pending detach, so queries on {} omit its rows",
            partition.namespace, partition.name, self.schema.tables[table].name
        );
        Err(Error::failed(message).with_hint(format!(
            "wait for the detach, or complete an interrupted one: ALTER TABLE {} DETACH PARTITION {} FINALIZE",
            self.relations[&partition.parent].qualified(),
            partition.qualified()
        )))
    }

    /// The relations that hold the rows of this one: itself, or its partitions.
    pub fn leaves(&self, oid: u32) -> Vec<u32> {
        let members = self.relations[&oid].table.map_or(&[][..], |table| &self.members[table]);
        let is_below =
            |&member: &u32| self.relations[&member].kind != 'p' && self.ancestry(member).any(|above| above == oid);
        members.iter().copied().filter(is_below).collect()
    }

    /// Whether the table's rows are known by their key or their content, for want of a `ctid`.
    pub fn lacks_addresses(&self, table: TableId) -> bool {
        self.members[table].iter().any(|oid| !self.relations[oid].has_addresses)
    }

    /// The relation, its parent, and so on.
    fn ancestry(&self, oid: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(oid), |oid| {
            Some(self.relations[oid].parent).filter(|parent| self.relations.contains_key(parent))
        })
    }

    fn add_non_tables(&mut self) {
        for (&oid, Relation { namespace, name, kind, table, .. }) in &self.relations {
            if table.map_or(matches!(kind, 'v' | 'm'), |table| self.members[table][0] != oid) {
                self.schema.non_tables.push(NonTable {
                    namespace: namespace.clone(),
                    name: name.clone(),
                    partition_of: *table,
                });
            }
        }
    }

    fn add_tables(&mut self) {
        let mut members = BTreeMap::<(String, u32), Vec<u32>>::new();
        for (&oid, _) in self.relations.iter().filter(|(_, relation)| matches!(relation.kind, 'r' | 'p' | 'f')) {
            let root = self.ancestry(oid).last().unwrap_or(oid);
            let name = format!("{}.{}", self.relations[&root].namespace, self.relations[&root].name);
            members.entry((name, root)).or_insert_with(|| vec![root]).extend((oid != root).then_some(oid));
        }
        for (id, ((name, root), members)) in members.into_iter().enumerate() {
            members
                .iter()
                .for_each(|oid| _ = self.relations.entry(*oid).and_modify(|relation| relation.table = Some(id)));
            let root = &self.relations[&root];
            let is_foreign = members.iter().map(|oid| &self.relations[oid]).any(|member| member.kind == 'f');
            let barrier = match (root.readable, root.row_security) {
                (false, _) => Some(Barrier::NoPrivilege),
                (true, row_security) => row_security.then_some(Barrier::RowSecurity),
            };
            let (namespace, bare_name) = (root.namespace.clone(), root.name.clone());
            self.schema.tables.push(Table {
                namespace,
                bare_name,
                name,
                barrier,
                is_foreign,
                rows_are_measured: true,
                ..Table::default()
            });
            self.members.push(members);
        }
    }

    fn add_heirs(&mut self, rows: &Records) {
        for row in rows {
            let table_of = |oid: u32| self.relations.get(&oid)?.table;
            if let Some(heir) = table_of(row.number(0)) {
                self.schema.tables[heir].inherits.extend(row.numbers(13).into_iter().filter_map(table_of));
            }
        }
    }

    /// Returns each column's collation, by relation and number.
    fn add_columns(&mut self, rows: &Records) -> HashMap<(u32, i32), u32> {
        let mut collations = HashMap::new();
        for row in rows {
            let oid = row.number(0);
            let Some(relation) = self.relations.get_mut(&oid) else { continue };
            relation.columns.insert(row.number(1), row.text(2).into());
            collations.insert((oid, row.number(1)), row.number(8));
            let Some(table) = relation.table.filter(|&table| self.members[table][0] == oid) else { continue };
            let mut column = self.types.column(row.number(3), row.number(4), Some(row.number(8)));
            (column.name, column.type_name) = (row.text(2).into(), row.text(5).into());
            (column.nullable, column.generated) = (!row.flag(6), row.flag(7));
            self.rows_name_tables |= self.types.names_objects(column.type_code);
            let home = quote(&self.types.get(column.type_code).namespace);
            if self.types.is_from_extension(column.type_code) && !self.search_path.contains(&home) {
                self.search_path += &format!("{}{home}", if self.search_path.is_empty() { "" } else { ", " });
            }
            let table = &mut self.schema.tables[table];
            table.formulas.extend(column.generated.then(|| (table.columns.len(), row.text(9).to_owned())));
            table.search_columns.extend((column.type_code == TSVECTOR).then_some(table.columns.len()));
            // A NULL can still get into such a column, so this is no promise about the rows that are there.
            if column.nullable && self.types.forbids_null(row.number(3)) {
                let (name, sql) = ("NOT NULL of its domain".into(), format!("{} IS NOT NULL", quote(&column.name)));
                table.checks.push(Check { name, columns: vec![table.columns.len()], sql });
            }
            table.columns.push(column);
        }
        collations
    }

    /// A relation's table, and the table's columns for as many of these numbers as name one.
    fn columns(&self, oid: u32, numbers: &[i32]) -> Option<(TableId, Vec<usize>)> {
        let relation = self.relations.get(&oid)?;
        let table = &self.schema.tables[relation.table?];
        let position =
            |number| table.columns.iter().position(|column| Some(&column.name) == relation.columns.get(number));
        Some((relation.table?, numbers.iter().map_while(position).collect()))
    }

    fn add_indexes(&mut self, rows: &Records, collations: &HashMap<(u32, i32), u32>) {
        // An index of partitions serves the whole table only if each of them has it.
        let mut covered = BTreeMap::<(TableId, Vec<usize>), Vec<u32>>::new();
        for row in rows {
            let (oid, mut numbers): (u32, Vec<i32>) = (row.number(0), row.numbers(1));
            numbers.truncate(row.number(3));
            let plain = numbers
                .iter()
                .zip(row.numbers::<u32>(2))
                .take_while(|(number, own)| collations.get(&(oid, **number)) == Some(own));
            let Some((id, leading)) = self.columns(oid, &numbers[..plain.count()]) else { continue };
            self.null_sensitive_tables.extend(row.flag(11).then_some(id));
            let (is_root, is_whole) = (self.members[id][0] == oid, row.flag(8));
            if row.flag(7) && (is_whole || row.flag(9)) && !leading.is_empty() {
                let leaves = self.leaves(oid);
                covered.entry((id, leading.clone())).or_default().extend(leaves);
            }
            let is_key = row.flag(5) && !row.flag(6) && is_root && is_whole && leading.len() == numbers.len();
            numbers.extend(row.numbers::<i32>(10));
            numbers.retain(|&number| number > 0);
            let involved = self.columns(oid, &numbers).map(|(_, columns)| columns);
            let table = &mut self.schema.tables[id];
            match (is_key, row.flag(4)) {
                (true, true) => table.primary_key = leading,
                (true, false) => table.unique_keys.push(leading),
                (false, _) => table.other_unique.extend(involved.filter(|_| row.flag(5) || row.flag(6))),
            }
        }
        for ((id, columns), leaves) in covered {
            if self.leaves(self.members[id][0]).iter().all(|leaf| leaves.contains(leaf)) {
                self.schema.tables[id].indexes.push(columns);
            }
        }
    }
}
