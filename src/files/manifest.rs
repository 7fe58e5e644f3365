//! The file that says what a folder holds, and that it is complete.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::location::Format;
use crate::db::Blueprint;
use crate::schema::{Kind, TableId};

pub const NAME: &str = "manifest.json";

#[derive(Serialize)]
pub struct Manifest<'a> {
    generator: &'static str,
    format: Format,
    tables: Vec<Table<'a>>,
    links: Vec<Link<'a>>,
}

#[derive(Serialize)]
struct Table<'a> {
    name: &'a str,
    file: &'a str,
    rows: u64,
    columns: Vec<Column<'a>>,
    primary_key: Vec<&'a str>,
}

#[derive(Serialize)]
struct Column<'a> {
    name: &'a str,
    #[serde(rename = "type")]
    kind: String,
    source_type: &'a str,
    nullable: bool,
}

#[derive(Serialize)]
struct Link<'a> {
    child: &'a str,
    columns: Vec<&'a str>,
    parent: &'a str,
    references: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    when: Option<&'a str>,
}

const GENERATOR: &str = "offcut";

impl<'a> Manifest<'a> {
    /// `files` and `rows` are by table.
    pub fn new(format: Format, blueprint: &'a Blueprint, files: &'a [String], rows: &[u64]) -> Self {
        let schema = &*blueprint.schema;
        let kept = |table: TableId| !blueprint.dropped[table];
        let table = |id: TableId| {
            let table = &schema.tables[id];
            let columns = table.columns.iter().filter(|column| !column.internal).map(|column| Column {
                name: &column.name,
                kind: type_name(&column.kind),
                source_type: &column.type_name,
                nullable: column.nullable,
            });
            let primary_key = table.primary_key.iter().map(|&column| table.columns[column].name.as_str()).collect();
            Table { name: &table.name, file: &files[id], rows: rows[id], columns: columns.collect(), primary_key }
        };
        let links = schema.links.iter().enumerate().filter(|(_, link)| kept(link.child) && kept(link.parent));
        let links = links.map(|(id, link)| Link {
            child: &schema.tables[link.child].name,
            columns: schema.column_pairs(id).map(|(child, _)| child.name.as_str()).collect(),
            parent: &schema.tables[link.parent].name,
            references: schema.key_columns(link.key).map(|column| column.name.as_str()).collect(),
            when: link.when.as_deref(),
        });
        let tables = (0..schema.tables.len()).filter(|&id| kept(id)).map(table).collect();
        Self { generator: GENERATOR, format, tables, links: links.collect() }
    }
}

/// The files that a manifest lists, or `None` if it is not one of ours.
pub fn listed_files(manifest: &[u8]) -> Option<Vec<String>> {
    #[derive(Deserialize)]
    struct Listing {
        generator: String,
        tables: Vec<Listed>,
    }
    #[derive(Deserialize)]
    struct Listed {
        file: String,
    }
    let listing = serde_json::from_slice::<Listing>(manifest).ok().filter(|listing| listing.generator == GENERATOR)?;
    Some(listing.tables.into_iter().map(|table| table.file).collect())
}

/// A type's name, the same from every engine.
fn type_name(kind: &Kind) -> String {
    match kind {
        Kind::Bool => "boolean".into(),
        Kind::Int { bits, unsigned } => format!("{}int{}", if *unsigned { "u" } else { "" }, bits.next_power_of_two()),
        Kind::Float { bits } => format!("float{bits}"),
        Kind::Decimal { digits: Some((precision, scale)) } => format!("decimal({precision},{scale})"),
        Kind::Decimal { digits: None } => "decimal".into(),
        Kind::Text { .. } | Kind::Inet | Kind::Enum { .. } | Kind::Other => "text".into(),
        Kind::Bytes { .. } => "bytes".into(),
        Kind::Uuid => "uuid".into(),
        Kind::Date => "date".into(),
        Kind::Time => "time".into(),
        Kind::Timestamp { zoned: false } => "timestamp".into(),
        Kind::Timestamp { zoned: true } => "timestamptz".into(),
        Kind::Json => "json".into(),
        Kind::Array(element) => format!("{}[]", type_name(element)),
        Kind::Any => "any".into(),
    }
}

/// A file's name for each table: safe in any folder or glob, and distinct even where letter case is ignored.
pub fn file_names<'a>(tables: impl Iterator<Item = &'a str>, format: Format) -> Vec<String> {
    const LONGEST: usize = 200;
    let mut taken = HashSet::new();
    let name = |table: &str| {
        let mut stem = String::new();
        for c in table.chars() {
            let is_safe = c.is_alphanumeric() || c == '_' || (matches!(c, '.' | '-') && !stem.is_empty());
            stem.push(if is_safe { c } else { '_' });
        }
        stem.truncate(stem.floor_char_boundary(LONGEST));
        if stem.is_empty() || is_device(&stem) {
            stem.insert(0, '_');
        }
        let mut names = (1..).map(|count| if count == 1 { stem.clone() } else { format!("{stem}-{count}") });
        let stem = names.find(|name| taken.insert(name.to_lowercase())).expect("numbers do not run out");
        format!("{stem}.{}", format.name())
    };
    tables.map(name).collect()
}

/// Windows takes these for devices, whatever their extension.
fn is_device(stem: &str) -> bool {
    let first = stem.split('.').next().unwrap_or_default().to_ascii_lowercase();
    matches!(
        first.as_bytes(),
        b"con" | b"prn" | b"aux" | b"nul" | [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9']
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_names_are_safe_and_distinct() {
        let long = "é".repeat(300);
        let names = file_names(["public.film", "../a b", "A", "a", "a-2", "", "nul", &long].into_iter(), Format::Csv);
        assert_eq!(names[..7], ["public.film.csv", "_._a_b.csv", "A.csv", "a-2.csv", "a-2-2.csv", "_.csv", "_nul.csv"]);
        assert_eq!(names[7].len(), 204);
    }
}
