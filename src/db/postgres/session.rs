//! The settings of our sessions.

use super::literal;
use super::wire::Client;

/// A setting, its value, and the first version that has it.
pub type Setting = (&'static str, &'static str, u32);

/// At both ends, so that a value's text means the same at both.
pub const TEXT_FORMS: &[Setting] = &[
    // Only the output half: the login's day and month order still applies to the config's SQL.
    ("DateStyle", "ISO", 0),
    ("IntervalStyle", "postgres", 0),
    ("extra_float_digits", "3", 0),
    ("bytea_output", "hex", 0),
    ("lc_monetary", "C", 0),
    ("xmloption", "content", 0),
    ("array_nulls", "on", 0),
];

/// A job outlasts the limits that suit an application's login.
pub const PATIENCE: &[Setting] = &[
    ("statement_timeout", "0", 0),
    ("idle_in_transaction_session_timeout", "0", 0),
    ("idle_session_timeout", "0", 14),
    ("transaction_timeout", "0", 17),
    // Otherwise the snapshot and the locks of a client that has vanished would be held for hours.
    ("tcp_keepalives_idle", "30", 0),
    ("tcp_keepalives_interval", "10", 0),
    ("tcp_keepalives_count", "6", 0),
    ("client_min_messages", "error", 0),
    // Each statement runs once, so compiling it never pays.
    ("jit", "off", 11),
];

pub const READING: &[Setting] = &[
    // How long a read waits for DDL that holds or awaits a lock on its table.
    ("lock_timeout", "60s", 0),
    // Both would make the order of rows vary from run to run.
    ("synchronize_seqscans", "off", 0),
    ("max_parallel_workers_per_gather", "0", 0),
    ("work_mem", "64MB", 0),
];

pub const WRITING: &[Setting] = &[
    ("standard_conforming_strings", "on", 0),
    ("check_function_bodies", "off", 0),
    ("lock_timeout", "0", 0),
    ("default_transaction_isolation", "read committed", 0),
    // The last commit waits for the disk, and so for all before it.
    ("synchronous_commit", "off", 0),
    ("work_mem", "64MB", 0),
    ("maintenance_work_mem", "256MB", 0),
    // Enough for sound plans at a tenth of the cost. Autovacuum takes the usual sample later.
    ("default_statistics_target", "10", 0),
];

/// For a destination on a machine whose cores the job's own connections keep busy.
pub const CROWDED: &[Setting] = &[("max_parallel_maintenance_workers", "0", 0)];

/// Statements that apply settings. `scope` is `LOCAL` or `SESSION`.
pub fn apply(scope: &str, version: u32, settings: &[&[Setting]]) -> String {
    let known = settings.iter().copied().flatten().filter(|(.., since)| version >= *since);
    known.map(|(name, value, _)| format!("SET {scope} {name} = '{value}';\n")).collect()
}

pub fn set_search_path(scope: &str, path: &str) -> String {
    format!("SELECT pg_catalog.set_config('search_path', {}, {});\n", literal(path), scope == "LOCAL")
}

/// The client encoding that loses nothing. A SQL_ASCII database may hold bytes that are no text at all.
pub fn encoding_for(source: &Client) -> &'static str {
    if source.parameters.get("server_encoding").is_some_and(|name| name == "SQL_ASCII") { "SQL_ASCII" } else { "UTF8" }
}

/// Statements that run with this search path, in a transaction that otherwise has none.
pub fn with_search_path(path: &str, sql: &str) -> String {
    format!("{}\n{sql}\n;{}", set_search_path("LOCAL", path), set_search_path("LOCAL", ""))
}
