//! One connection to any engine, through drivers that share no code with what is under test.

use mysql::prelude::Queryable;
use postgres::SimpleQueryMessage;
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::ValueRef;

use super::engine::Engine;

/// A row as the server spells it. Bytes that are not UTF-8 are escaped.
pub type Row = Vec<Option<String>>;

pub enum Client {
    Postgres(Box<postgres::Client>),
    Sqlite(rusqlite::Connection),
    MySql(mysql::Conn),
}

impl Client {
    pub fn connect(engine: Engine, url: &str) -> Result<Self, String> {
        let (mut client, settings) = match engine {
            Engine::Postgres => (
                Self::Postgres(Box::new(postgres::Client::connect(url, postgres::NoTls).map_err(described)?)),
                "SET timezone = 'UTC'",
            ),
            Engine::Sqlite => (
                Self::Sqlite(rusqlite::Connection::open(url.trim_start_matches("sqlite:")).map_err(described)?),
                "PRAGMA foreign_keys = OFF; PRAGMA synchronous = OFF",
            ),
            Engine::MariaDb | Engine::MySql => (
                Self::MySql(mysql::Conn::new(format!("{url}?prefer_socket=false").as_str()).map_err(described)?),
                "SET NAMES utf8mb4, time_zone = '+00:00'",
            ),
        };
        client.query(settings)?;
        Ok(client)
    }

    /// Runs any number of statements, and returns the rows of them all.
    pub fn query(&mut self, sql: &str) -> Result<Vec<Row>, String> {
        match self {
            Self::Postgres(client) => query_postgres(client, sql).map_err(described),
            Self::Sqlite(connection) => query_sqlite(connection, sql).map_err(described),
            Self::MySql(connection) => query_mysql(connection, sql).map_err(described),
        }
    }
}

fn query_postgres(client: &mut postgres::Client, sql: &str) -> Result<Vec<Row>, postgres::Error> {
    let rows = client.simple_query(sql)?.into_iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some((0..row.len()).map(|index| row.get(index).map(str::to_owned)).collect()),
        _ => None,
    });
    Ok(rows.collect())
}

fn query_sqlite(connection: &rusqlite::Connection, sql: &str) -> rusqlite::Result<Vec<Row>> {
    let cell = |value: ValueRef| match value {
        ValueRef::Null => None,
        ValueRef::Integer(int) => Some(int.to_string()),
        ValueRef::Real(real) => Some(format!("{real:?}")),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(text(bytes)),
    };
    let (mut all, mut batch) = (Vec::new(), rusqlite::Batch::new(connection, sql));
    while let Some(mut statement) = batch.next()? {
        let width = statement.column_count();
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            all.push((0..width).map(|index| cell(row.get_ref_unwrap(index))).collect());
        }
    }
    Ok(all)
}

fn query_mysql(connection: &mut mysql::Conn, sql: &str) -> mysql::Result<Vec<Row>> {
    let cell = |value| match value {
        mysql::Value::Bytes(bytes) => Some(text(&bytes)),
        _ => None,
    };
    let (mut all, mut results) = (Vec::new(), connection.query_iter(sql)?);
    while let Some(rows) = results.iter() {
        for row in rows {
            all.push(row?.unwrap().into_iter().map(cell).collect());
        }
    }
    Ok(all)
}

fn text(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| bytes.escape_ascii().to_string(), str::to_owned)
}

fn described(error: impl std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}
