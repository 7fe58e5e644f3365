//! Writes that arrive through replication pass every lock and fence of one server. A shrink or a merge copies a
//! table's rows and then swaps the copy in, so it would lose those that arrive in between.

use super::super::catalog::Catalog;
use super::super::wire::{Connection, is_refusal, shaped};
use crate::error::{Error, Result};

const STATUS: &str = "SHOW GLOBAL STATUS WHERE variable_name IN ('wsrep_cluster_size', 'Slaves_running')";
const VARIABLES: &str = "SHOW GLOBAL VARIABLES \
    WHERE variable_name IN ('group_replication_group_name', 'group_replication_single_primary_mode')";

/// Fails if another server can write to the tables of `catalog`. `operation` is "a shrink" or "a merge".
pub fn validate_single_writer(connection: &mut Connection, catalog: &Catalog, operation: &str) -> Result<()> {
    let values: Vec<[String; 2]> = shaped(connection.all([STATUS.into(), VARIABLES.into()])?.concat())?;
    let get_value = |name: &str| values.iter().find(|[other, _]| other == name).map_or("", |[_, value]| value);
    let get_number = |name: &str| get_value(name).parse::<u32>().unwrap_or(0);
    let (cause, remedy) = if get_number("wsrep_cluster_size") > 1 {
        ("is one of several nodes of a Galera cluster", "stop the other nodes")
    } else if !get_value("group_replication_group_name").is_empty()
        && get_value("group_replication_single_primary_mode") == "OFF"
    {
        ("is in a multi-primary replication group", "switch the group to single-primary mode")
    } else if catalog.definitions.iter().any(|table| table.engine().eq_ignore_ascii_case("ndbcluster")) {
        ("shares its NDB tables with other SQL nodes", "convert them to InnoDB")
    } else if get_number("Slaves_running") > 0 || is_applying_replication(connection)? {
        ("is a running replica", "run STOP REPLICA")
    } else {
        return Ok(());
    };
    Err(Error::usage(format!("the server {cause}, and {operation} would lose the writes of other servers")).with_hint(
        format!("nothing was changed; {remedy} first, or copy the subset to a new database with `offcut run`"),
    ))
}

/// MySQL says so only to a login with REPLICATION CLIENT.
fn is_applying_replication(connection: &mut Connection) -> Result<bool> {
    match connection.records("SHOW REPLICA STATUS") {
        Ok(channels) => {
            Ok(channels.iter().any(|channel| channel.get("Replica_SQL_Running").is_some_and(|state| state == "Yes")))
        }
        Err(error) if is_refusal(&error) => Ok(false),
        Err(error) => Err(error),
    }
}
