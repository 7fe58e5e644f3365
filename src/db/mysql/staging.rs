//! The names under which a run works until it commits, and the removal of what a run left behind.

pub mod replication;

use std::sync::Arc;
use std::time::Duration;

use super::connect::Server;
use super::text::{literal, qualified};
use super::wire::{Connection, shaped};
use crate::error::{Doing, Error, Result};

/// Starts the name of whatever a run makes for its own use.
const OURS: &str = "_offcut_";
const LONGEST_NAME: usize = 64;
/// Seconds to wait for a killed run's session to end.
const PATIENCE: u32 = 10;

fn digest(name: &str) -> String {
    blake3::hash(name.as_bytes()).to_hex()[..16].to_owned()
}

/// Where a table's new rows are loaded.
pub fn staged(name: &str) -> String {
    format!("{OURS}new_{}", digest(name))
}

/// Where what had a name waits until the new holder is complete.
pub fn retired(name: &str) -> String {
    format!("{OURS}old_{}", digest(name))
}

/// Whether a table or a view is [staged] or [retired].
pub fn is_ours(name: &str) -> bool {
    name.strip_prefix(OURS).is_some_and(|rest| rest.starts_with("new_") || rest.starts_with("old_"))
        && name.len() == staged("").len()
}

const EVENTS: [&str; 3] = ["INSERT", "UPDATE", "DELETE"];

/// The name of one of a table's [`fences`].
pub fn fence(database: &str, table: &str, event: &str) -> String {
    qualified(database, &format!("{OURS}fence_{}", digest(&format!("{event} {table}"))))
}

/// Creates triggers that refuse each write to a table, as a deadlock would, for as long as its database is
/// [claimed](claim). Those of a run that was killed do nothing.
pub fn fences(server: &Server, database: &str, table: &str) -> [String; 3] {
    EVENTS.map(|event| {
        format!(
            "CREATE TRIGGER {} BEFORE {event} ON {} FOR EACH ROW IF IS_USED_LOCK({}) IS NOT NULL THEN \
             SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213, MESSAGE_TEXT = 'The table is locked by Offcut'; END IF",
            fence(database, table, event),
            qualified(database, table),
            lock_name(server, database)
        )
    })
}

pub fn unfence(database: &str, table: &str) -> [String; 3] {
    EVENTS.map(|event| format!("DROP TRIGGER IF EXISTS {}", fence(database, table, event)))
}

pub fn is_fence(trigger: &str) -> bool {
    trigger.strip_prefix(OURS).is_some_and(|rest| rest.starts_with("fence_"))
}

/// What a constraint or a trigger is called while its own name is taken.
pub fn twin(name: &str) -> String {
    let twin = format!("{OURS}{name}");
    if twin.chars().count() <= LONGEST_NAME { twin } else { format!("{OURS}{}", digest(name)) }
}

/// The name that a twin stands for, should a run have ended before it was given back.
pub fn own_name(name: &str) -> &str {
    name.strip_prefix(OURS).unwrap_or(name)
}

/// The name of the lock that a run holds on a database that it writes to.
fn lock_name(server: &Server, database: &str) -> String {
    literal(format!("offcut {}", digest(&server.fold(database))))
}

/// Keeps other runs out of the databases for as long as the connection lasts.
pub fn claim(server: &Server, connection: &mut Connection, databases: &[String]) -> Result<()> {
    for database in databases {
        if connection.value(&format!("SELECT GET_LOCK({}, {PATIENCE})", lock_name(server, database)))? != "1" {
            return Err(Error::failed(format!("another run is writing to {database}")).with_hint("wait for it to end"));
        }
    }
    Ok(())
}

/// A new connection with the claim, once the last one that had it has ended.
pub fn reclaim(server: &Arc<Server>, databases: &[String]) -> Result<Connection> {
    let mut connection = server.connect_regardless()?;
    claim(server, &mut connection, databases).map(|()| connection)
}

/// After a run that did not commit: [sweeps](sweep), and does `more`.
pub fn clean_up(server: &Arc<Server>, databases: &[String], more: impl FnOnce(&mut Connection) -> Result<()>) {
    let cleaned = reclaim(server, databases).and_then(|mut connection| {
        server.let_sessions_end(&mut connection, Duration::from_secs(PATIENCE.into()))?;
        databases.iter().try_for_each(|database| sweep(&mut connection, database))?;
        more(&mut connection)
    });
    if let Err(error) = cleaned {
        server.context.note(format!("the next run will remove what is named {OURS}*: {}", error.message()));
    }
}

/// Every table and view of a database: its name, and `TABLE` or `VIEW`.
pub fn relations(connection: &mut Connection, database: &str) -> Result<Vec<[String; 2]>> {
    let sql = "SELECT table_name, IF(table_type = 'VIEW', 'VIEW', 'TABLE') FROM information_schema.tables";
    shaped(connection.rows(&format!("{sql} WHERE table_schema = {}", literal(database)))?)
}

/// Brings back the keys of other tables that followed these to their retired names, once those are dropped.
pub fn reattach<'a>(tables: impl Iterator<Item = (&'a str, &'a str)>) -> Option<String> {
    renaming(tables.flat_map(|(database, name)| {
        let (own, away) = (qualified(database, name), qualified(database, &retired(name)));
        [[own.clone(), away.clone()], [away, own]]
    }))
}

/// RENAME TABLE, unless there is nothing to rename.
pub fn renaming(moves: impl IntoIterator<Item = [String; 2]>) -> Option<String> {
    let moves: Vec<String> = moves.into_iter().map(|[from, to]| format!("{from} TO {to}")).collect();
    (!moves.is_empty()).then(|| format!("RENAME TABLE {}", moves.join(", ")))
}

/// Drops whatever is under a run's names in a database that has been [claimed](claim).
pub fn sweep(connection: &mut Connection, database: &str) -> Result<()> {
    let mut sweeping = || {
        let (ours, others): (Vec<_>, Vec<_>) =
            relations(connection, database)?.into_iter().partition(|[name, _]| is_ours(name));
        let mut statements: Vec<String> =
            ours.iter().map(|[name, kind]| format!("DROP {kind} IF EXISTS {}", qualified(database, name))).collect();
        let was_swapped =
            |[name, kind]: &&[String; 2]| kind == "TABLE" && ours.iter().any(|[our, _]| *our == retired(name));
        statements.extend(reattach(others.iter().filter(was_swapped).map(|[name, _]| (database, name.as_str()))));
        let triggers = format!(
            "SELECT trigger_name FROM information_schema.triggers WHERE event_object_schema = {}",
            literal(database)
        );
        let fences = connection.rows(&triggers)?.concat().into_iter().filter(|name| is_fence(name));
        statements.extend(fences.map(|name| format!("DROP TRIGGER IF EXISTS {}", qualified(database, &name))));
        connection.each(&statements)?.into_iter().try_for_each(|outcome| outcome.map(drop))
    };
    sweeping().doing(|| format!("removing unfinished work from {database}"))
}
