//! The model as text: a script for each engine, and a config file.

use serde_json::{Value, json};

use super::model::{
    Amount, Cell, Column, Config, Database, First, Following, Format, Link, Order, Row, Rule, Table, Tables, Type,
};
use crate::support::Engine;

pub fn script(db: &Database, engine: Engine) -> String {
    let mut statements = vec![match engine {
        Engine::Postgres => {
            "CREATE COLLATION caseless (provider = icu, locale = '@colStrength=secondary', deterministic = false)"
                .into()
        }
        Engine::Sqlite => "BEGIN".into(),
        Engine::MariaDb | Engine::MySql => "SET foreign_key_checks = 0".to_owned(),
    }];
    for (index, table) in db.tables.iter().enumerate() {
        statements.extend(create(db, index, engine));
        let name = &table.name;
        for (number, columns) in table.indexes.iter().enumerate() {
            statements.push(format!("CREATE INDEX {name}_{number} ON {name} ({})", table.names(columns).join(", ")));
        }
        if !table.rows.is_empty() {
            let rows: Vec<_> = table.rows.iter().map(values).collect();
            statements.push(format!("INSERT INTO {name} VALUES {}", rows.join(", ")));
        }
    }
    for link in db.links.iter().filter(|link| link.is_declared && engine == Engine::Postgres) {
        let validity = if db.has_orphans(link) { " NOT VALID" } else { "" };
        statements.push(format!("ALTER TABLE {} ADD {}{validity}", db.tables[link.child].name, foreign_key(db, link)));
    }
    let analyze = if engine.is_mysql() { "ANALYZE TABLE" } else { "ANALYZE" };
    statements.extend(db.tables.iter().filter(|_| db.has_statistics).map(|table| format!("{analyze} {}", table.name)));
    statements.extend((engine == Engine::Sqlite).then(|| "COMMIT".to_owned()));
    statements.join(";\n") + ";\n"
}

fn create(db: &Database, index: usize, engine: Engine) -> Vec<String> {
    let table @ Table { name, primary_key, .. } = &db.tables[index];
    let declared = || db.links.iter().filter(|link| link.is_declared && link.child == index);
    let mut parts: Vec<_> = table.columns.iter().map(|each| column(each, engine)).collect();
    let key = table.names(primary_key).join(", ");
    parts.extend((!key.is_empty()).then(|| format!("PRIMARY KEY ({key})")));
    parts.extend(table.unique.map(|column| format!("UNIQUE ({})", table.columns[column].name)));
    parts.extend(declared().filter(|_| engine != Engine::Postgres).map(|link| foreign_key(db, link)));
    let create = format!("CREATE TABLE {name} ({})", parts.join(", "));

    let can_be_partitioned = table.unique.is_none() && !declared().any(|link| db.has_orphans(link));
    match engine {
        Engine::Sqlite if table.is_stored_oddly && !key.is_empty() => vec![format!("{create} WITHOUT ROWID")],
        Engine::Postgres if table.is_stored_oddly && can_be_partitioned => {
            let by = if key.is_empty() { "n" } else { &key };
            let partition = |number| {
                format!(
                    "CREATE TABLE {name}_p{number} PARTITION OF {name} FOR VALUES WITH (MODULUS 2, REMAINDER {number})"
                )
            };
            vec![format!("{create} PARTITION BY HASH ({by})"), partition(0), partition(1)]
        }
        _ => vec![create],
    }
}

fn column(column: &Column, engine: Engine) -> String {
    let kind = match (column.kind, engine) {
        (Type::Int, _) => "integer",
        (Type::BigInt, _) => "bigint",
        (Type::Text | Type::LongText, Engine::Postgres | Engine::Sqlite) => "text",
        (Type::LongText, _) => "varchar(100) COLLATE utf8mb4_bin",
        (Type::Text, _) => "varchar(20) COLLATE utf8mb4_bin",
        (Type::Caseless, Engine::Postgres) => "text COLLATE caseless",
        (Type::Caseless, Engine::Sqlite) => "text COLLATE NOCASE",
        (Type::Caseless, _) => "varchar(20) COLLATE utf8mb4_general_ci",
    };
    format!("{} {kind}{}", column.name, if column.not_null { " NOT NULL" } else { "" })
}

fn foreign_key(db: &Database, link: &Link) -> String {
    let (child, parent) = (&db.tables[link.child], &db.tables[link.parent]);
    let (columns, references) = (child.names(&link.columns).join(", "), parent.names(&link.references).join(", "));
    format!("FOREIGN KEY ({columns}) REFERENCES {} ({references})", parent.name)
}

fn values(row: &Row) -> String {
    let literal = |cell: &Cell| match cell {
        Cell::Null => "NULL".to_owned(),
        Cell::Int(int) => int.to_string(),
        Cell::Text(text) => format!("'{}'", text.replace('\'', "''")),
    };
    format!("({})", row.iter().map(literal).collect::<Vec<_>>().join(", "))
}

pub fn config_file(db: &Database, config: &Config) -> Value {
    let rules = |rules: &[Rule]| rules.iter().map(rule).collect::<Vec<_>>();
    let lists =
        |entries: &[Tables]| entries.iter().map(|tables| json!({ tables.key: tables.text })).collect::<Vec<_>>();
    let links = db.links.iter().zip(&config.links).filter_map(|(each, following)| link(db, each, following));
    let mut file = without_blanks(json!({
        "seed": config.seed,
        "targets": rules(&config.targets),
        "filters": rules(&config.filters),
        "gather_filters": rules(&config.gather_filters),
        "match": config.match_all.then_some("all"),
        "whole": lists(&config.whole),
        "empty": lists(&config.empty),
        "drop": lists(&config.drop),
        "others": config.others,
        "cycles": config.break_cycles.then_some("break"),
        "links": links.collect::<Vec<_>>(),
        "allow_empty": config.allow_empty,
        "jobs": config.jobs,
    }));
    file["infer_links"] = json!(false);
    file
}

fn rule(rule: &Rule) -> Value {
    let (percent, first) = match rule.amount {
        Amount::All => (None, None),
        Amount::Percent(percent) | Amount::Exact(percent) => (Some(percent), None),
        Amount::Rows(first) => (None, Some(first)),
    };
    let mut entry = without_blanks(json!({
        rule.tables.key: rule.tables.text,
        "where": rule.condition.as_ref().map(|condition| condition.sql()),
        "percent": percent,
        "exact": matches!(rule.amount, Amount::Exact(_)),
        "rows": first.map(|first| first.count),
        "order_by": order_by(first),
        "per": rule.is_per_value.then_some("m"),
    }));
    if rule.is_isolated {
        entry["gather"] = json!(false);
    }
    entry
}

fn link(db: &Database, link: &Link, following: &Following) -> Option<Value> {
    let Following { gather, optional, limit } = *following;
    if link.is_declared && gather.is_none() && !optional && limit.is_none() && link.counter.is_none() {
        return None;
    }
    let (child, parent) = (&db.tables[link.child], &db.tables[link.parent]);
    let columns = child.names(&link.columns);
    let has_own_references = !link.is_declared && link.references != parent.primary_key;
    Some(without_blanks(json!({
        "child": child.name,
        "columns": link.shift.map_or(json!(columns), |shift| json!([{ "sql": format!("{} - {shift}", columns[0]) }])),
        "parent": (!link.is_declared).then_some(&parent.name),
        "references": has_own_references.then(|| parent.names(&link.references)),
        "when": link.when.as_ref().map(|condition| condition.sql()),
        "json_array": link.format == Some(Format::JsonArray),
        "separator": (link.format == Some(Format::Separated)).then_some(";"),
        "prefix": (link.format == Some(Format::Prefixed)).then_some("ref:"),
        "path_separator": (link.format == Some(Format::PathSeparator)).then_some("/"),
        "path_step": (link.format == Some(Format::PathStep)).then_some(2),
        "doubtful": link.is_doubtful,
        "counter": link.counter.map(|column| &parent.columns[column].name),
        "gather": gather,
        "optional": optional,
        "limit": limit.map(|limit| limit.count),
        "order_by": order_by(limit),
    })))
}

fn order_by(first: Option<First>) -> Option<&'static str> {
    first?.order_by.map(|order| match order {
        Order::NAscending => "n",
        Order::NDescending => "n desc",
    })
}

fn without_blanks(mut object: Value) -> Value {
    object.as_object_mut().unwrap().retain(|_, value| ![json!(null), json!(false), json!([])].contains(value));
    object
}
