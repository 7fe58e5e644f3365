//! Random schemas with random rows.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::model::{Cell, Column, Condition, Database, Format, LEDGER, Link, M, N, Row, Table, Type, passes};
use super::{chance, one_of};

pub const LABELS: [&str; 3] = ["a", "b", "c"];

/// Past this many rows, a table has no long chain and is a parent only by a key, or the twin would take hours.
const LARGE: usize = 1000;

/// With `large_rows`, about half of the tables have up to that many rows.
pub fn database(rng: &mut Rng, large_rows: Option<usize>) -> Database {
    let most_rows = one_of(rng, &[6, 12, 12, 12, 30, 30, 400]);
    let mut db = Database { has_statistics: rng.bool(), ..Database::default() };
    let count = rng.usize(1..=7);
    for index in 0..count {
        let most_rows = large_rows.filter(|_| rng.bool()).unwrap_or(most_rows);
        db.tables.push(table(rng, format!("t{index}"), most_rows));
    }
    let backwards = one_of(rng, &[0, 15, 40]);
    for _ in 0..rng.usize(count - 1..=count * 2) {
        let (first, second) = (rng.usize(..count), rng.usize(..count));
        if chance(rng, backwards) {
            add_link(rng, &mut db, first, second);
        } else if first != second {
            add_link(rng, &mut db, first.max(second), first.min(second));
        }
    }
    for _ in 0..one_of(rng, &[0, 0, 1, 1, 2]) {
        let child = rng.usize(..count);
        match one_of(
            rng,
            &[Format::JsonArray, Format::Separated, Format::Prefixed, Format::PathSeparator, Format::PathStep],
        ) {
            format @ (Format::PathSeparator | Format::PathStep) => add_path_link(rng, &mut db, child, format),
            format => add_encoded_link(rng, &mut db, child, format),
        }
    }
    for index in 0..db.links.len() {
        db.links[index].is_doubtful = !db.links[index].is_declared && chance(rng, 20);
        if chance(rng, 12) {
            let parent = &mut db.tables[db.links[index].parent];
            let name = format!("count{}", parent.columns.len());
            db.links[index].counter = Some(add_column(parent, &name, Type::Int, true, |_| Cell::Int(rng.i64(0..3))));
        }
    }
    if chance(rng, 15) {
        db.tables.push(table(rng, LEDGER.to_owned(), 6));
    }
    for table in &mut db.tables {
        if table.primary_key.is_empty() && table.unique.is_none() {
            let duplicates: Vec<_> = table.rows.iter().filter(|_| chance(rng, 30)).cloned().collect();
            table.rows.extend(duplicates);
        }
        rng.shuffle(&mut table.rows);
    }
    db
}

fn table(rng: &mut Rng, name: String, most_rows: usize) -> Table {
    let count = if chance(rng, 3) { 0 } else { rng.usize(most_rows / 4..=most_rows) };
    let mut table = Table { name, rows: vec![Row::new(); count], is_stored_oddly: chance(rng, 20), ..Table::default() };
    add_column(&mut table, "n", Type::Int, true, |_| Cell::Int(rng.i64(0..10)));
    add_column(
        &mut table,
        "m",
        Type::Int,
        false,
        |_| if chance(rng, 25) { Cell::Null } else { Cell::Int(rng.i64(0..10)) },
    );
    add_column(&mut table, "label", Type::Text, true, |_| Cell::Text(one_of(rng, &LABELS).to_owned()));
    match rng.usize(..10) {
        0..6 => {
            let kind = key_type(rng);
            table.primary_key = vec![add_column(&mut table, "id", kind, true, |row| key(kind, row))];
        }
        6..8 => {
            let (high, low) = (key_type(rng), key_type(rng));
            let part = add_column(&mut table, "part", high, true, |row| key(high, row % 3));
            table.primary_key = vec![part, add_column(&mut table, "id", low, true, |row| key(low, row / 3))];
            rng.shuffle(&mut table.primary_key);
        }
        _ => {}
    }
    if chance(rng, 30) {
        let (kind, not_null) = (key_type(rng), rng.bool());
        let value = |row| if !not_null && chance(rng, 25) { Cell::Null } else { key(kind, count - row) };
        table.unique = Some(add_column(&mut table, "code", kind, not_null, value));
    }
    table
}

fn add_column(
    table: &mut Table,
    name: &str,
    kind: Type,
    not_null: bool,
    mut value: impl FnMut(usize) -> Cell,
) -> usize {
    table.columns.push(Column { name: name.to_owned(), kind, not_null });
    table.rows.iter_mut().enumerate().for_each(|(index, row)| row.push(value(index)));
    table.columns.len() - 1
}

fn key_type(rng: &mut Rng) -> Type {
    one_of(rng, &[Type::Int, Type::Int, Type::Int, Type::BigInt, Type::Text, Type::Caseless])
}

/// A different value for each number.
fn key(kind: Type, number: usize) -> Cell {
    let signed = number as i64 - 2;
    match kind {
        Type::Int => Cell::Int(signed),
        Type::BigInt => Cell::Int(if number.is_multiple_of(2) { signed } else { signed << 33 }),
        Type::Text | Type::LongText => {
            Cell::Text(format!("{}{}", ["k", "K", "it's ", "{é,\"}"][number % 4], number / 4))
        }
        Type::Caseless => Cell::Text(format!("Key{number}")),
    }
}

fn add_link(rng: &mut Rng, db: &mut Database, child: usize, parent: usize) {
    let (references, is_key) = references(rng, db, parent);
    if !is_key && db.tables[parent].rows.len() > LARGE {
        return;
    }
    let mut link = Link { child, parent, references, is_declared: is_key && chance(rng, 75), ..Link::default() };
    let kinds = |db: &Database, link: &Link| -> Vec<Type> {
        link.references.iter().map(|&column| db.tables[link.parent].columns[column].kind).collect()
    };
    let own_kinds = kinds(db, &link);
    if !link.is_declared && own_kinds == [Type::Int] && chance(rng, 25) {
        link.shift = Some(1000);
    } else if !link.is_declared && chance(rng, 40) {
        link.when = Some(Condition::Label("a"));
    }

    let first_fresh = db.tables[child].columns.len();
    let not_null = chance(rng, 35);
    for (position, &kind) in own_kinds.iter().enumerate() {
        let may_share = position == 0 && link.shift.is_none() && link.when.is_none();
        let shared = if may_share { column_to_share(rng, db, &link, kind) } else { None };
        let table = &mut db.tables[child];
        let name = format!("c{}", table.columns.len());
        let not_null = not_null || (own_kinds.len() > 1 && chance(rng, 20));
        link.columns.push(shared.unwrap_or_else(|| add_column(table, &name, kind, not_null, |_| Cell::Null)));
    }
    if rng.bool() {
        db.tables[child].indexes.push(link.columns.clone());
    }
    // Rows that fail `when` get values too, so that ignoring it shows.
    fill(rng, db, &Link { when: None, ..link.clone() }, first_fresh);

    let parent = rng.usize(..db.tables.len());
    let (references, is_key) = self::references(rng, db, parent);
    let sibling = Link { parent, references, when: Some(Condition::Label("b")), ..link.clone() };
    let is_usable =
        (is_key || db.tables[parent].rows.len() <= LARGE) && sibling.references.iter().all(|&at| at < first_fresh);
    if link.when.is_some() && is_usable && kinds(db, &sibling) == own_kinds {
        fill(rng, db, &sibling, first_fresh);
        db.links.push(sibling);
    }
    db.links.push(link);
}

/// Adds a column of lists or prefixed keys, some of which have no parent or are no key at all.
fn add_encoded_link(rng: &mut Rng, db: &mut Database, child: usize, format: Format) {
    let parent = rng.usize(..db.tables.len());
    let (references, is_key) = references(rng, db, parent);
    let [referenced] = references[..] else { return };
    if matches!(db.tables[parent].columns[referenced].kind, Type::Caseless | Type::LongText)
        || (!is_key && db.tables[parent].rows.len() > LARGE)
    {
        return;
    }
    let keys: Vec<Cell> =
        db.tables[parent].rows.iter().map(|row| row[referenced].clone()).filter(|key| *key != Cell::Null).collect();
    let orphan_percent = one_of(rng, &[0, 0, 10]);
    let choose_key = |rng: &mut Rng| match rng.choice(&keys) {
        Some(key) if !chance(rng, orphan_percent) => key.clone(),
        _ if rng.bool() => Cell::Int(5_000_000),
        _ => Cell::Text("abc".into()),
    };
    let build_value = |_| {
        let elements: Vec<Cell> = (0..rng.usize(..4)).map(|_| choose_key(rng)).collect();
        let texts: Vec<String> = elements.iter().filter_map(Cell::text).collect();
        let to_json = |cell: &Cell| {
            if let Cell::Int(int) = cell { serde_json::json!(int) } else { serde_json::json!(cell.text()) }
        };
        Cell::Text(match format {
            _ if chance(rng, 15) => return Cell::Null,
            Format::JsonArray => serde_json::Value::from_iter(elements.iter().map(to_json)).to_string(),
            Format::Separated => texts.join(one_of(rng, &[";", "; "])),
            _ => format!("{}{}", one_of(rng, &["ref:", "ref:", "other:"]), texts.first().map_or("", String::as_str)),
        })
    };
    let table = &mut db.tables[child];
    let columns = vec![add_column(table, &format!("c{}", table.columns.len()), Type::LongText, false, build_value)];
    let when = chance(rng, 25).then_some(Condition::Label("a"));
    db.links.push(Link { child, columns, parent, references, when, format: Some(format), ..Link::default() });
}

/// Adds a column of paths that form a forest, in which a few nodes are missing and a few are repeated.
fn add_path_link(rng: &mut Rng, db: &mut Database, child: usize, format: Format) {
    let table = &mut db.tables[child];
    if table.rows.len() > LARGE {
        return;
    }
    let mut paths: Vec<String> = Vec::new();
    let build_path = |index: usize| {
        let parent = rng.choice(&paths).filter(|path| path.len() < 60 && chance(rng, 85)).cloned().unwrap_or_default();
        let separator = if format == Format::PathSeparator && !parent.is_empty() { "/" } else { "" };
        let segment = format!("{separator}{:02}", index % 100);
        paths.push(parent + &segment.repeat(if chance(rng, 5) { 2 } else { 1 }));
        Cell::Text(paths[index].clone())
    };
    let columns = vec![add_column(table, &format!("c{}", table.columns.len()), Type::LongText, true, build_path)];
    if rng.bool() {
        table.indexes.push(columns.clone());
    }
    db.links.push(Link {
        child,
        references: columns.clone(),
        columns,
        parent: child,
        format: Some(format),
        ..Link::default()
    });
}

/// Columns for a link to refer to, and whether they are a key.
fn references(rng: &mut Rng, db: &Database, parent: usize) -> (Vec<usize>, bool) {
    let table = &db.tables[parent];
    let keys = [table.primary_key.clone(), table.primary_key.clone(), table.unique.into_iter().collect()];
    let keys: Vec<_> = keys.into_iter().filter(|key| !key.is_empty()).collect();
    match rng.choice(keys) {
        Some(key) if chance(rng, 90) => (key, true),
        _ => (vec![one_of(rng, &[N, M, table.columns.len() - 1])], false),
    }
}

/// Now and then, a column of the child's key or of another link, as with a tenant's id or a one-to-one table.
fn column_to_share(rng: &mut Rng, db: &Database, link: &Link, kind: Type) -> Option<usize> {
    let table = &db.tables[link.child];
    let siblings = || db.links.iter().filter(|other| other.child == link.child);
    let plain = siblings().filter(|other| other.shift.is_none() && other.when.is_none());
    let columns = plain.map(|other| other.columns[0]).chain(table.primary_key.iter().copied());
    let column = rng.choice(columns.filter(|&column| table.columns[column].kind == kind).collect::<Vec<_>>())?;
    // A config tells links apart by their columns.
    let is_distinct = link.references.len() > 1 || siblings().all(|other| other.columns != [column]);
    let is_loop = link.child == link.parent && link.references.contains(&column);
    (is_distinct && !is_loop && chance(rng, if link.references.len() > 1 { 50 } else { 10 })).then_some(column)
}

/// Points the child's rows at parents, leaving the columns before `first_fresh` as they are.
fn fill(rng: &mut Rng, db: &mut Database, link: &Link, first_fresh: usize) {
    let (orphans, nulls) = (one_of(rng, &[0, 0, 0, 15]), one_of(rng, &[0, 15, 50]));
    let parents = db.tables[link.parent].rows.clone();
    let is_chain = chance(rng, 15) && parents.len() <= LARGE;
    let Table { columns, rows, .. } = &mut db.tables[link.child];
    let pairs = || link.columns.iter().copied().zip(link.references.iter().copied());
    let shared = || pairs().filter(|&(ours, _)| ours < first_fresh);
    let mut by_shared: BTreeMap<Row, Vec<&Row>> = BTreeMap::new();
    for parent in &parents {
        by_shared.entry(shared().map(|(_, theirs)| parent[theirs].clone()).collect()).or_default().push(parent);
    }
    for (index, row) in rows.iter_mut().enumerate().filter(|(_, row)| passes(&link.when, row)) {
        let fitting = &*by_shared.entry(shared().map(|(ours, _)| row[ours].clone()).collect()).or_default();
        let parent = if is_chain { fitting.get(index + 1).or(fitting.last()) } else { rng.choice(fitting) };
        let parent = parent.filter(|_| !chance(rng, orphans));
        for (ours, theirs) in pairs().filter(|&(ours, _)| ours >= first_fresh) {
            let Column { kind, not_null, .. } = columns[ours];
            row[ours] = match parent.map_or(Cell::Null, |parent| parent[theirs].clone()) {
                _ if !not_null && chance(rng, nulls) => Cell::Null,
                Cell::Null => key(kind, 5_000_000 + rng.usize(..3)),
                Cell::Int(int) => Cell::Int(int + link.shift.unwrap_or(0)),
                Cell::Text(text) if kind == Type::Caseless && rng.bool() => Cell::Text(text.to_uppercase()),
                text => text,
            };
        }
    }
}
