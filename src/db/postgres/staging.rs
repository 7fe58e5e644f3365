//! Keeping a half-made copy from passing for a result.
//!
//! One transaction would do that, but on one connection. To load on several, each relation goes by a name like
//! `offcut_unfinished_16412` whenever others can see it. A transaction that works on one gives it its true name
//! first and hides it again last, so pg_dump's statements run as they are:
//!
//! ```text
//! BEGIN; show film; COPY film; CREATE INDEX ON film; hide film; COMMIT      on each connection
//! BEGIN; show all; triggers, ...; drop the marker; COMMIT                   publishes
//! ```
//!
//! The marker is a table that lists what the run created. After a failure or a kill, it says what to drop.

use super::catalog::Catalog;
use super::wire::Client;
use super::{block, qualified, quote};
use crate::error::Result;

pub const CREATE_MARKER: &str = "CREATE SCHEMA offcut_unfinished;
    CREATE TABLE offcut_unfinished.created (classid oid, objid oid);
    COMMENT ON SCHEMA offcut_unfinished IS 'An Offcut run is under way or was killed. The next run cleans up.';";
pub const NOTE_CREATED: &str = include_str!("sql/created.sql");
pub const DROP_MARKER: &str = "DROP TABLE offcut_unfinished.created; DROP SCHEMA offcut_unfinished;";

/// How the load is kept out of sight.
#[derive(Clone, Copy)]
pub enum Staging<'a> {
    /// Under other names, in many transactions.
    Hidden(&'a Catalog),
    /// Under the true names, in many transactions on one connection. Only the marker shows that it is unfinished. This
    /// is for a schema that needs its names while rows arrive, and is too large for one transaction.
    Visible,
    /// In one transaction on one connection.
    Uncommitted,
}

fn hidden_name(oid: u32) -> String {
    format!("offcut_unfinished_{oid}")
}

impl Staging<'_> {
    pub fn is_hidden(self) -> bool {
        matches!(self, Staging::Hidden(_))
    }

    /// Whether each step is a transaction of its own, so that the load has a marker.
    pub fn commits_steps(self) -> bool {
        !matches!(self, Staging::Uncommitted)
    }

    /// The name that a relation has between steps.
    pub fn name(self, catalog: &Catalog, oid: u32) -> String {
        let relation = &catalog.relations[&oid];
        if self.is_hidden() { qualified(&relation.namespace, &hidden_name(oid)) } else { relation.qualified() }
    }

    /// Starts a step that works on these relations.
    pub fn enter(self, relations: &[u32]) -> String {
        let mut sql = if self.commits_steps() { "BEGIN;" } else { "" }.to_owned();
        if let Staging::Hidden(catalog) = self {
            for &oid in relations {
                sql += &format!(
                    "ALTER TABLE {} RENAME TO {};",
                    self.name(catalog, oid),
                    quote(&catalog.relations[&oid].name)
                );
            }
        }
        sql
    }

    /// Ends the step.
    pub fn leave(self, relations: &[u32]) -> String {
        let mut sql = String::new();
        if let Staging::Hidden(catalog) = self {
            for &oid in relations {
                sql += &format!("ALTER TABLE {} RENAME TO {};", catalog.relations[&oid].qualified(), hidden_name(oid));
            }
        }
        sql + if self.commits_steps() { "COMMIT;" } else { "" }
    }
}

/// Drops what an unfinished run created, each object in its own transaction unless one is open, and then its marker.
pub fn clean_up(client: &mut Client) -> Result<()> {
    let drops = client.records(include_str!("sql/leftovers.sql"))?;
    // One that fails names a type or a table that an earlier one took with it, and so is gone too.
    let gone = "EXCEPTION WHEN undefined_object OR undefined_table OR invalid_schema_name THEN NULL;";
    let drops: Vec<String> = drops.iter().map(|row| block(row.text(0), gone)).collect();
    client.execute_each(&drops.iter().map(String::as_str).collect::<Vec<_>>())?.into_iter().collect::<Result<()>>()?;
    client.execute(DROP_MARKER)
}
