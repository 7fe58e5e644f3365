//! Exact pictures of a database's rows and schema, and assertions on them.

use std::collections::BTreeMap;

use regex::Regex;

use super::db::Db;
use super::engine::Engine;
use super::server::succeed;

const POSTGRES_TABLES: &str = "
    SELECT nspname || '.' || relname, format('%s%I.%I', CASE relkind WHEN 'r' THEN 'ONLY ' END, nspname, relname)
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)'";

const SQLITE_TABLES: &str = r#"
    SELECT name, printf('"%w"', name) FROM pragma_table_list
    WHERE schema = 'main' AND type IN ('table', 'virtual') AND name NOT LIKE 'sqlite\_%' ESCAPE '\'"#;

const MYSQL_TABLES: &str = "
    SELECT table_name, concat('`', replace(table_name, '`', '``'), '`') FROM information_schema.tables
    WHERE table_schema = database() AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')";

impl Db {
    /// Every table: the name that a report gives it, and what to put after FROM to read it.
    pub fn tables(&self) -> BTreeMap<String, String> {
        let rows = self.query(match self.engine {
            Engine::Postgres => POSTGRES_TABLES,
            Engine::Sqlite => SQLITE_TABLES,
            Engine::MariaDb | Engine::MySql => MYSQL_TABLES,
        });
        rows.into_iter().map(|row| (row[0].clone().unwrap(), row[1].clone().unwrap())).collect()
    }

    /// The rows of every table, sorted, and spelled so that equal text means equal bits.
    pub fn contents(&self) -> BTreeMap<String, Vec<String>> {
        let rows = |name: &str, from: &str| self.exact_rows(name, from, "1 = 1");
        self.tables().into_iter().map(|(name, from)| (name.clone(), rows(&name, &from))).collect()
    }

    /// As `contents`, for the rows of one table that pass a condition.
    pub fn contents_where(&self, table: &str, condition: &str) -> Vec<String> {
        self.exact_rows(table, &self.tables()[table], condition)
    }

    fn exact_rows(&self, name: &str, from: &str, condition: &str) -> Vec<String> {
        let rows = self.query(&format!("SELECT {} FROM {from} WHERE {condition}", self.exact_columns(name)));
        let mut rows: Vec<_> = rows.iter().map(|row| format!("{row:?}")).collect();
        rows.sort();
        rows
    }

    fn exact_columns(&self, table: &str) -> String {
        let table = table.replace('\'', "''");
        let columns = self.query(&match self.engine {
            // A row must also stay in its partition.
            Engine::Postgres => return "tableoid::regclass, *".to_owned(),
            Engine::Sqlite => format!("SELECT name, type FROM pragma_table_xinfo('{table}') WHERE hidden <> 1"),
            Engine::MariaDb | Engine::MySql => format!(
                "SELECT column_name, data_type FROM information_schema.columns
                 WHERE table_schema = database() AND table_name = '{table}' ORDER BY ordinal_position"
            ),
        });
        let exact = |column: &Vec<Option<String>>| {
            let name = self.engine.quote(column[0].as_ref().unwrap());
            match column[1].as_deref().unwrap() {
                _ if self.engine == Engine::Sqlite => format!("typeof({name}), {name}"),
                // The server prints six digits of a FLOAT, and an enum's error value as it does an empty label.
                "float" | "enum" => format!("{name}, {name} + 0e0"),
                _ => name,
            }
        };
        columns.iter().map(exact).collect::<Vec<_>>().join(", ")
    }

    /// The whole schema as the engine's own tools print it, less owners, grants and the database's name.
    pub fn schema(&self) -> String {
        let (program, arguments): (_, &[&str]) = match self.engine {
            Engine::Sqlite => {
                let objects = "SELECT rtrim(sql, char(9, 10, 13, 32)) FROM sqlite_schema
                               WHERE name NOT GLOB 'sqlite_*' ORDER BY name";
                return self.lines(&format!("{objects}; PRAGMA user_version; PRAGMA application_id")).join(";\n");
            }
            Engine::Postgres => ("pg_dump", &["--schema-only", "--no-owner", "--no-privileges"]),
            Engine::MariaDb => ("mariadb-dump", &["--no-data", "--routines", "--events", "--skip-comments"]),
            Engine::MySql => {
                ("mysqldump", &["--no-data", "--routines", "--events", "--skip-comments", "--set-gtid-purged=OFF"])
            }
        };
        let dump = succeed(self.command(program, self.superuser()).args(arguments));
        let noise = Regex::new(r"(?m)^(--|\\(un)?restrict ).*\n|^\n|DEFINER=`[^`]*`@`[^`]*`").unwrap();
        noise.replace_all(&dump, "").replace(&self.name, "DATABASE")
    }
}

/// The copy has the source's schema, and each of its rows is one of the source's.
#[track_caller]
pub fn assert_copy(copy: &Db, source: &Db) {
    assert_same_schema(copy, source);
    assert_rows_from(copy, source);
}

#[track_caller]
pub fn assert_same_schema(actual: &Db, expected: &Db) {
    let lines = |db: &Db| db.schema().lines().map(str::to_owned).collect::<Vec<_>>();
    let (actual, expected) = (lines(actual), lines(expected));
    assert!(actual == expected, "the schemas differ:\n{}", difference(&actual, &expected));
}

/// Both have the same tables with the same rows, value for value.
#[track_caller]
pub fn assert_same_rows(actual: &Db, expected: &Db) {
    let (actual, expected) = (actual.contents(), expected.contents());
    assert_eq!(actual.keys().collect::<Vec<_>>(), expected.keys().collect::<Vec<_>>());
    for (table, rows) in &actual {
        assert!(*rows == expected[table], "the rows of {table} differ:\n{}", difference(rows, &expected[table]));
    }
}

/// Each row of the copy is one of the source's, value for value, and is there no more often.
#[track_caller]
pub fn assert_rows_from(copy: &Db, source: &Db) {
    let source = source.contents();
    for (table, rows) in copy.contents() {
        let strangers = excerpt("+", &without(&rows, &source[&table]));
        assert!(strangers.is_empty(), "{table} has rows that its source does not:\n{strangers}");
    }
}

/// The lines that only one side has: `+` for unexpected, `-` for missing.
pub fn difference(actual: &[String], expected: &[String]) -> String {
    let lines = excerpt("+", &without(actual, expected)) + &excerpt("-", &without(expected, actual));
    if lines.is_empty() { "only in their order".to_owned() } else { lines }
}

fn without<'a>(lines: &'a [String], others: &[String]) -> Vec<&'a String> {
    let mut left: BTreeMap<&String, i64> = BTreeMap::new();
    others.iter().for_each(|line| *left.entry(line).or_default() += 1);
    lines.iter().filter(|line| *left.entry(line).and_modify(|count| *count -= 1).or_insert(-1) < 0).collect()
}

fn excerpt(mark: &str, lines: &[&String]) -> String {
    lines.iter().take(20).map(|line| format!("{mark} {line:.600}\n")).collect()
}
