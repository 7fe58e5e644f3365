//! Finding the tables and columns that the config names.

use globset::{GlobBuilder, GlobSet};
use regex::Regex;

use crate::config::Pattern;
use crate::error::{Error, Result};
use crate::schema::{NonTable, Schema, Table, TableId, quoted};

/// The glob library recurses once for each `{`.
const LONGEST_GLOB: usize = 1000;

/// The tables that a pattern matches.
pub struct Matches {
    /// Never empty.
    pub tables: Vec<TableId>,
    /// The pattern is one table's name, and so wins over patterns that are not.
    pub by_name: bool,
}

/// Finds a pattern's tables. The caller adds the place to an error.
pub fn tables(schema: &Schema, pattern: &Pattern) -> Result<Matches> {
    let all = |text: &str, test: &dyn Fn(&Table) -> bool| {
        let tables: Vec<TableId> = (0..schema.tables.len()).filter(|&id| test(&schema.tables[id])).collect();
        if tables.is_empty() {
            return Err(Error::usage(format!("`{text}` matches no table")));
        }
        Ok(Matches { tables, by_name: false })
    };
    match pattern {
        Pattern::Table(name) => Ok(Matches { tables: vec![table(schema, name)?], by_name: true }),
        Pattern::Glob(text) => {
            if let Ok(id) = table(schema, text) {
                return Ok(Matches { tables: vec![id], by_name: true });
            }
            let glob = glob(text)?;
            all(text, &|table| glob.is_match(full_name(table)) || glob.is_match(&table.bare_name))
                .map_err(|error| error.suggesting(text, table_names(schema)))
        }
        Pattern::Regex(text) => {
            let regex = Regex::new(text).map_err(|error| Error::usage(error.to_string()))?;
            all(text, &|table| regex.is_match(&full_name(table)) || regex.is_match(&table.name))
        }
        Pattern::Column(name) => all(name, &|table| !columns_named(table, name).is_empty()).map_err(|_| {
            let known = schema.tables.iter().flat_map(|table| &table.columns).map(|column| &*column.name);
            Error::usage(format!("no table has a column `{name}`")).suggesting(name, known)
        }),
    }
}

/// The names of the [extension tables](Schema::extension_tables) that a pattern matches.
pub fn find_extension_tables(schema: &Schema, pattern: &Pattern) -> Vec<String> {
    if schema.extension_tables.is_empty() || tables(schema, pattern).is_ok_and(|matches| matches.by_name) {
        return Vec::new();
    }
    let extensions = Schema { tables: schema.extension_tables.clone(), ..Schema::default() };
    let ids = tables(&extensions, pattern).map(|matches| matches.tables).unwrap_or_default();
    ids.into_iter().map(|id| extensions.tables[id].name.clone()).collect()
}

/// Compiles a glob that ignores letter case.
pub fn glob(text: &str) -> Result<GlobSet> {
    if text.len() > LONGEST_GLOB {
        return Err(Error::usage(format!("the glob is longer than the limit of {LONGEST_GLOB} bytes")));
    }
    // A single glob's matcher panics where a set's returns an error.
    let glob = GlobBuilder::new(text).case_insensitive(true).build();
    glob.and_then(|glob| GlobSet::new([glob])).map_err(|error| Error::usage(error.to_string()))
}

/// Finds a table by its name, with or without its schema.
pub fn table(schema: &Schema, text: &str) -> Result<TableId> {
    let name = Name::parse(text);
    let those = |test: &dyn Fn(&Table) -> bool| -> Vec<TableId> {
        (0..schema.tables.len()).filter(|&id| test(&schema.tables[id])).collect()
    };
    let is_named = |table: &Table, any_case: bool, bare: bool| {
        name.is(&[&table.namespace, &table.bare_name], any_case)
            || ((bare || table.name == table.bare_name) && name.is(&[&table.bare_name], any_case))
    };
    let bare = !schema.tables.iter().any(|table| is_named(table, true, false));
    let found = those(&|table| is_named(table, true, bare));
    let lowered = |id: &TableId| full_name(&schema.tables[*id]).to_lowercase();
    match (&found[..], &those(&|table| is_named(table, false, bare))[..]) {
        ([], _) => Err(no_table(schema, &name)),
        ([id], _) => Ok(*id),
        (_, [id]) if found.iter().all(|other| lowered(other) == lowered(id)) => Ok(*id),
        _ => {
            let names: Vec<&str> = found.iter().map(|&id| &*schema.tables[id].name).collect();
            Err(Error::usage(format!("`{text}` could be any of {}", names.join(", ")))
                .with_hint("write the name in full, in its own letter case"))
        }
    }
}

fn no_table(schema: &Schema, name: &Name<'_>) -> Error {
    let text = name.text;
    let is_it = |other: &&NonTable| name.is(&[&other.namespace, &other.name], true) || name.is(&[&other.name], true);
    match schema.non_tables.iter().find(is_it).map(|other| other.partition_of) {
        Some(Some(table)) => Error::usage(format!("`{text}` is a partition of {}", schema.tables[table].name))
            .with_hint("name that table, with a condition if only some of its rows are meant"),
        Some(None) => Error::usage(format!("`{text}` is a view, not a table"))
            .with_hint("name a table that it reads: views are copied with the schema, and show the rows that are kept"),
        None => Error::usage(format!("there is no table `{text}`")).suggesting(text, table_names(schema)),
    }
}

/// Finds a column by its name. It may be an internal one: a SQLite search table's only key is its rowid.
pub fn column(table: &Table, text: &str) -> Result<usize> {
    let internal =
        table.columns.iter().position(|column| column.internal && Name::parse(text).is(&[&column.name], true));
    match columns_named(table, text)[..] {
        [column] => Ok(column),
        [] if let Some(column) = internal => Ok(column),
        [] => Err(Error::usage(format!("{} has no column `{text}`", table.name))
            .suggesting(text, table.columns.iter().filter(|column| !column.internal).map(|column| &*column.name))),
        _ => Err(Error::usage(format!("{} has several columns `{text}`", table.name))
            .with_hint("write the name in its own letter case")),
    }
}

/// The column with exactly this name, else those that have it in another letter case.
pub fn columns_named(table: &Table, text: &str) -> Vec<usize> {
    let name = Name::parse(text);
    let those = |any_case| {
        let columns = table.columns.iter().enumerate();
        columns.filter(|(_, column)| !column.internal && name.is(&[&column.name], any_case)).map(|(id, _)| id).collect()
    };
    Some(those(false)).filter(|exact: &Vec<usize>| !exact.is_empty()).unwrap_or_else(|| those(true))
}

/// A name that [`table`] takes for this table and no other.
pub fn spelling(schema: &Schema, id: TableId) -> String {
    let own = &schema.tables[id];
    if !own.name.contains(['*', '?', '[']) && table(schema, &own.name).is_ok_and(|found| found == id) {
        return own.name.clone();
    }
    format!("{}.{}", quoted(&own.namespace), quoted(&own.bare_name))
}

fn full_name(table: &Table) -> String {
    format!("{}.{}", table.namespace, table.bare_name)
}

fn table_names(schema: &Schema) -> impl Iterator<Item = &str> {
    schema.tables.iter().map(|table| &*table.name)
}

/// A name as the user wrote it.
struct Name<'a> {
    text: &'a str,
    /// Its parts between dots, each with whether it was quoted.
    parts: Vec<(String, bool)>,
}

impl<'a> Name<'a> {
    fn parse(text: &'a str) -> Self {
        let (mut parts, mut part, mut quote) = (Vec::new(), (String::new(), false), None);
        let mut chars = text.trim().chars().peekable();
        while let Some(c) = chars.next() {
            match quote {
                Some(open) if c == open && chars.next_if_eq(&open).is_none() => quote = None,
                None if (c == '"' || c == '`') && part.0.is_empty() => (quote, part.1) = (Some(c), true),
                None if c == '.' => parts.push(std::mem::take(&mut part)),
                _ => part.0.push(c),
            }
        }
        parts.push(part);
        Self { text, parts }
    }

    /// Whether this names `path`. A name with dots or quotes in it may be written as reports print it.
    fn is(&self, path: &[&str], any_case: bool) -> bool {
        let same = |a: &str, b: &str, any_case: bool| {
            a == b || (any_case && a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase)))
        };
        let by_parts = self.parts.len() == path.len()
            && self.parts.iter().zip(path).all(|((part, quoted), name)| same(part, name, any_case && !quoted));
        by_parts || same(self.text, &path.join("."), any_case)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_resolve_as_people_write_them() {
        let names = [("a", "Film"), ("a", "film"), ("a", "rental"), ("a", "invoice"), ("Sales.EU", "Invoice")];
        let tables = names.map(|(namespace, bare)| Table {
            namespace: namespace.into(),
            bare_name: bare.into(),
            name: format!("{namespace}.{bare}"),
            ..Table::default()
        });
        let schema = Schema { tables: tables.into(), ..Schema::default() };
        let find = |text| table(&schema, text).ok();
        assert_eq!([find("Film"), find("a.film"), find("FILM")], [Some(0), Some(1), None]);
        assert_eq!([find("RENTAL"), find("\"RENTAL\""), find("A.\"rental\"")], [Some(2), None, Some(2)]);
        assert_eq!([find("invoice"), find("sales.eu.invoice"), find("\"Sales.EU\".invoice")], [None, Some(4), Some(4)]);
        assert_eq!(table(&schema, "rentl").unwrap_err().hint(), Some("did you mean `a.rental`?"));
    }
}
