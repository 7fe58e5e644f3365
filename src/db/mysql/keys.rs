//! Checking foreign keys, which the server does not do for rows that were loaded with its checks off.

use super::catalog::same_column;
use super::codec::whole_number;
use super::definition::ForeignKey;
use super::survey::{Survey, Target};
use super::text::{qualified, quote, quote_all};
use super::wire::Connection;
use crate::db::Loaded;
use crate::db::proof::{PartOf, Proof};
use crate::error::{Doing, Error, Result};
use crate::rows::Part;
use crate::schema::{Kind, LinkId, Schema, TableId};

/// A foreign key of the destination, as it will be, that the run may break.
pub struct KeyCheck<'a> {
    key: &'a ForeignKey,
    label: String,
    /// The child and the parent, by their own names and by those that they have before the swap.
    own: [String; 2],
    staged: [String; 2],
    /// The source's link of the same columns, and the orphans that came from there.
    pub link: Option<LinkId>,
    inherited: u64,
    /// Whether the child has rows that were there before.
    has_old_rows: bool,
}

/// Most keys are checked on their way to the server.
pub fn proof(schema: &Schema) -> Proof<'_> {
    let part_of: PartOf = |column, cell| {
        let int = matches!(column.kind, Kind::Int { .. }).then(|| whole_number(cell)).flatten();
        int.map_or(Part::Bytes(cell), Part::Int)
    };
    Proof::new(schema, part_of, |child, parent| {
        let are_ints = [child, parent].iter().all(|column| matches!(column.kind, Kind::Int { .. }));
        let are_texts = [child, parent].iter().all(|column| column.type_name.starts_with("varchar"));
        (are_ints || are_texts || child.type_name == parent.type_name) && child.collation == parent.collation
    })
}

/// The keys of the tables that are written, and the keys of other tables into them.
pub fn checks<'a>(survey: &'a Survey, ours: &Schema, loaded: &Loaded, merges: bool) -> Vec<KeyCheck<'a>> {
    let check = |child: [String; 2], name: &str, key: &'a ForeignKey| {
        let parent = qualified(&key.parent_database, &key.parent);
        let staged =
            survey.target_named(&key.parent_database, &key.parent).map_or_else(|| parent.clone(), Target::staged);
        let (label, [own_child, staged_child]) =
            (format!("{name}({}) -> {}", key.columns.join(", "), key.parent), child);
        KeyCheck {
            key,
            label,
            own: [own_child, parent],
            staged: [staged_child, staged],
            link: None,
            inherited: 0,
            has_old_rows: true,
        }
    };
    let mut checks = Vec::new();
    for (id, target) in survey.targets.iter().enumerate().filter_map(|(id, target)| Some((id, target.as_ref()?))) {
        let has_old_rows = merges && target.old.is_some();
        for key in target.design.definition.foreign_keys.iter().filter(|_| has_old_rows || loaded.rows[id] > 0) {
            let link = same_link(survey, ours, id, key);
            let inherited = link.map_or(0, |link| loaded.orphans[link]);
            checks.push(KeyCheck {
                link,
                inherited,
                has_old_rows,
                ..check([target.own(), target.staged()], &target.design.name, key)
            });
        }
    }
    let theirs = survey.theirs.schema.tables.iter().zip(&survey.theirs.definitions).enumerate();
    for (_, (table, definition)) in
        theirs.filter(|(id, _)| survey.successor(*id).is_none() && !survey.dropped.contains(id))
    {
        let child = qualified(&table.namespace, &table.bare_name);
        let into_ours = definition
            .foreign_keys
            .iter()
            .filter(|key| survey.target_named(&key.parent_database, &key.parent).is_some());
        checks.extend(into_ours.map(|key| check([child.clone(), child.clone()], &table.name, key)));
    }
    checks
}

fn same_link(survey: &Survey, ours: &Schema, child: TableId, key: &ForeignKey) -> Option<LinkId> {
    let parent = survey.target_named(&key.parent_database, &key.parent)?;
    (0..ours.links.len()).find(|&id| {
        let link = &ours.links[id];
        let names = key.columns.iter().zip(&key.references);
        link.declared
            && link.child == child
            && survey.targets[link.parent].as_ref().is_some_and(|target| std::ptr::eq(target, parent))
            && link.columns.len() == key.columns.len()
            && ours
                .column_pairs(id)
                .zip(names)
                .all(|((a, b), (c, d))| same_column(&a.name, c) && same_column(&b.name, d))
    })
}

impl KeyCheck<'_> {
    /// What a session that has locked tables must also lock to run this: each table, and its alias if it needs one.
    pub fn locks(&self) -> impl Iterator<Item = String> {
        [&self.own, &self.staged].into_iter().flat_map(|tables| [tables[0].clone(), Self::parent(tables).0])
    }

    /// The parent as an item of FROM, and its name there.
    fn parent([child, parent]: &[String; 2]) -> (String, String) {
        let alias = quote(&super::staging::twin(&blake3::hash(parent.as_bytes()).to_hex()));
        if child == parent { (format!("{parent} AS {alias}"), alias) } else { (parent.clone(), parent.clone()) }
    }

    /// A query for the number of orphans. Each value is looked up once, however many rows have it.
    fn count(&self, tables: &[String; 2]) -> String {
        self.sum("COUNT(*)", tables)
    }

    /// A query that adds up `each`, an aggregate, over the values that have no parent.
    fn sum(&self, each: &str, tables: &[String; 2]) -> String {
        let ((from, parent), columns) = (Self::parent(tables), quote_all(&self.key.columns));
        let pairs = self.key.columns.iter().zip(&self.key.references);
        let equal: Vec<String> =
            pairs.map(|(child, its)| format!("{parent}.{} = c.{}", quote(its), quote(child))).collect();
        let used: Vec<String> =
            self.key.columns.iter().map(|column| format!("{} IS NOT NULL", quote(column))).collect();
        format!(
            "SELECT COALESCE(SUM(c._offcut_rows), 0) FROM (SELECT {columns}, {each} AS _offcut_rows FROM {} WHERE {} \
             GROUP BY {columns}) c LEFT JOIN {from} ON {} WHERE {parent}.{} <=> NULL",
            tables[0],
            used.join(" AND "),
            equal.join(" AND "),
            quote(&self.key.references[0]),
        )
    }

    fn orphans(&self, connection: &mut Connection, tables: &[String; 2]) -> Result<u64> {
        let mut ask = |sql: String| connection.value(&sql).doing(|| format!("checking the key {}", self.label));
        // With nothing to count, the server skips from one value of an index to the next.
        if ask(self.sum("1", tables))? == "0" {
            return Ok(0);
        }
        ask(self.count(tables))?.parse().map_err(|_| super::wire::garbled())
    }

    /// The orphans that were there before the run.
    pub fn old_orphans(&self, connection: &mut Connection) -> Result<u64> {
        match self.has_old_rows.then(|| self.orphans(connection, &self.own)) {
            // The key's parent is new.
            Some(Err(error)) if error.code() == Some("1146") => Ok(0),
            count => count.unwrap_or(Ok(0)),
        }
    }

    /// Before the swap: fails if the run makes orphans, and else gives the number that it copied.
    pub fn run(&self, connection: &mut Connection) -> Result<u64> {
        let orphans = self.orphans(connection, &self.staged)?;
        let added = if orphans == 0 { 0 } else { orphans.saturating_sub(self.old_orphans(connection)?) };
        if added > self.inherited {
            return Err(crate::db::existing::broken_key(&self.label, added - self.inherited));
        }
        Ok(added)
    }

    /// After the swap: a statement that fails if the run has made orphans, and the error that it stands for.
    pub fn assertion(&self, old_orphans: u64) -> (String, Error) {
        let (count, allowed) = (self.count(&self.own), self.inherited + old_orphans);
        let error = Error::failed(format!("the key {} would be left with rows without a parent", self.label));
        (super::steps::assertion(&format!("({count}) > {allowed}")), error)
    }
}
