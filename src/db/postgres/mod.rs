//! PostgreSQL.

mod binary;
mod catalog;
mod codec;
mod connect;
mod copy;
mod definition;
mod destination;
mod dialect;
mod entries;
mod extras;
mod foreign;
#[cfg(test)]
mod fuzz;
mod hooks;
mod identity;
mod isolation;
mod lock_probe;
mod locks;
mod merge_join;
mod obstacles;
mod pg_dump;
mod policies;
mod relay;
mod script;
mod sequences;
mod session;
mod shrink;
mod snapshot;
mod source;
mod staging;
mod temporal;
mod transaction;
mod types;
mod unique_indexes;
mod wire;

use std::borrow::Borrow;

use super::{Engine, Home, ServerHome};
use crate::schema::quoted as quote;

pub const ENGINE: Engine = Engine {
    name: "PostgreSQL",
    example: "postgres://user@host/db",
    home: Home::Server(ServerHome {
        port: 5432,
        plain: &["sslmode", "channel_binding", "connect_timeout", "application_name", "options"],
        files: &["sslrootcert", "sslcert", "sslkey"],
        words: &[("sslrootcert", "system")],
        missing_database: "3D000",
    }),
    claims: connect::claims,
    open: |location, purpose, context| Ok(Box::new(source::PgSource::open(location, purpose, context)?)),
};

fn qualified(namespace: &str, name: &str) -> String {
    format!("{}.{}", quote(namespace), quote(name))
}

/// Text as a literal that means the same whatever `standard_conforming_strings` is.
fn literal(text: &str) -> String {
    postgres_protocol::escape::escape_literal(text).trim_start().to_owned()
}

/// A query with these numbers for its `$OIDS`.
fn with_oids(sql: &str, oids: impl IntoIterator<Item = impl Borrow<u32>>) -> String {
    let oids: Vec<String> = oids.into_iter().map(|oid| oid.borrow().to_string()).collect();
    sql.replace("$OIDS", &format!("'{{{}}}'::pg_catalog.oid[]", oids.join(",")))
}

/// Statements in a block of PL/pgSQL, where they cannot end the transaction and psql does not look into them.
/// `handlers` is empty or an EXCEPTION clause.
fn block(sql: &str, handlers: &str) -> String {
    format!("DO {};\n", literal(&format!("BEGIN EXECUTE {}; {handlers} END", literal(sql))))
}
