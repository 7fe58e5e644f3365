//! Keeps a copy's functions, views and triggers from connecting to the source.
//!
//! Foreign servers are never copied, but `dblink` also accepts a connection string. One that names the source's
//! database would let the copy write to it, or read its unmasked rows. That name is replaced by one that no database
//! has, so the connection fails and whatever depends on the object can still be created.

use std::sync::LazyLock;

use regex::Regex;

use super::definition::Definition;
use super::source::PgSource;

/// Replaces the source's database name in connection strings.
const UNREACHABLE_DATABASE: &str = "offcut_source_is_disconnected";

/// Matches `dbname=DATABASE` and `postgresql://HOST/DATABASE`. Group 1 precedes the name, and group 2 follows it.
fn build_connection_string_pattern(database: &str) -> Regex {
    let prefix = r#"\bdbname\s*=\s*(?:\\?')*|\bpostgres(?:ql)?://[^/\s'"]*/"#;
    let pattern = format!(r"({prefix}){}([^\w-]|$)", regex::escape(database));
    Regex::new(&pattern).expect("the database name is escaped")
}

/// Rewrites the connection strings that name the source, and lists the other objects that use the network.
pub fn disconnect_from_source(source: &PgSource, definition: &mut Definition) {
    let database = &source.snapshot.identity.database;
    let pattern = build_connection_string_pattern(database);
    let objects = definition.before_rows.iter_mut().chain(&mut definition.after_rows).chain(&mut definition.last);
    let mut disconnected_labels = Vec::new();
    for object in objects.filter(|object| !["comment ", "extension "].iter().any(|kind| object.label.starts_with(kind)))
    {
        let may_connect = object.sql.contains("dbname") || object.sql.contains("://");
        if may_connect && pattern.is_match(&object.sql) {
            object.sql = pattern.replace_all(&object.sql, format!("${{1}}{UNREACHABLE_DATABASE}${{2}}")).into_owned();
            source.context.note(format!(
                "{} connects to the source's database {database}; in the copy it names {UNREACHABLE_DATABASE} instead",
                object.label
            ));
            disconnected_labels.push(object.label.clone());
        } else if let Some(function) = find_network_call(&object.sql) {
            source.context.note(format!("{} calls {function}, so it may reach outside the copy", object.label));
        }
    }
    // Refreshing such a view would fail to connect.
    definition.materialized.retain(|oid| {
        let view = &source.catalog.relations[oid];
        !disconnected_labels.contains(&format!("materialized view {}.{}", view.namespace, view.name))
    });
}

/// The first function of `dblink`, or of an HTTP client extension, that `sql` calls.
fn find_network_call(sql: &str) -> Option<&str> {
    static NETWORK_CALL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\b(dblink\w*|http_(?:get|post|put|patch|delete|request))\s*\(").expect("a valid pattern")
    });
    Some(NETWORK_CALL.captures(sql)?.get(1)?.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pattern_matches_only_the_whole_database_name() {
        let pattern = build_connection_string_pattern("shop");
        for sql in ["'host=a dbname=shop'", "'dbname = ''shop'' user=a'", "'postgresql://me@a:1/shop?sslmode=require'"]
        {
            assert!(pattern.is_match(sql), "{sql}");
        }
        for sql in ["'dbname=shop_dev'", "'dbname=shop-2'", "'https://a/shop'", "shop.orders"] {
            assert!(!pattern.is_match(sql), "{sql}");
        }
    }
}
