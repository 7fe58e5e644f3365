//! What is true only of MySQL and MariaDB.

mod commit;
mod connections;
mod schema;
mod tls;
mod values;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::support::{Db, Engine, Offcut, Server, offcut};

/// A zone that repeats the hour from 00:00 UTC on 31 October 2021.
const REPEATING_ZONE: &str = "
    INSERT INTO time_zone VALUES (1, 'N');
    INSERT INTO time_zone_name VALUES ('Repeating', 1);
    INSERT INTO time_zone_transition_type VALUES (1, 0, 3600, 0, 'W'), (1, 1, 7200, 1, 'S');
    INSERT INTO time_zone_transition VALUES (1, 1616893200, 1), (1, 1635642000, 0);
    SET GLOBAL time_zone = 'Repeating'";

/// A server set up as a production one may be, and as no developer's is.
fn unusual_server(engine: Engine) -> Arc<Server> {
    static SERVERS: [OnceLock<Arc<Server>>; 2] = [const { OnceLock::new() }; 2];
    let start = || {
        let server = Server::custom(engine).set(&[
            "max-allowed-packet=1M",
            "local-infile=0",
            "log-bin=log",
            "server-id=7",
            "log-bin-trust-function-creators=1",
            "sql-mode=ANSI_QUOTES,NO_BACKSLASH_ESCAPES,PIPES_AS_CONCAT,TRADITIONAL,ONLY_FULL_GROUP_BY",
        ]);
        let server = server.start();
        server.execute(REPEATING_ZONE);
        server
    };
    SERVERS[usize::from(engine == Engine::MySql)].get_or_init(start).clone()
}

pub fn on_unusual_server(engine: Engine, sql: &str) -> Db {
    let db = Db::on(&unusual_server(engine));
    db.execute(&format!("SET sql_mode = 'ALLOW_INVALID_DATES'; {sql}"));
    db
}

/// A new server that replicates this one database.
fn replica_of(primary: &Db) -> Arc<Server> {
    let (engine, port) = (primary.engine, primary.server().port);
    // Other tests' routines pass the filter, and their databases do not.
    let skip = if engine == Engine::MariaDb { "slave-skip-errors=all" } else { "replica-skip-errors=all" };
    let only = format!("replicate-wild-do-table={}.%", primary.name);
    let replica = Server::custom(engine).set(&["server-id=8", skip, &only]).start();
    replica.execute(&match engine {
        Engine::MariaDb => format!("CHANGE MASTER TO master_host = '127.0.0.1', master_port = {port}, master_user = 'root'; START SLAVE"),
        _ => format!("CHANGE REPLICATION SOURCE TO source_host = '127.0.0.1', source_port = {port}, source_user = 'root'; START REPLICA"),
    });
    replica
}

fn copy_all(source: &Db, copy: &Db) -> Offcut {
    offcut("run").from(source).to(copy).args(["--size", "100%"])
}

/// A table `n` of the numbers from 1 to 1,000.
const NUMBERS: &str = "
    CREATE TABLE n (i int PRIMARY KEY);
    INSERT INTO n WITH RECURSIVE s (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 1000) SELECT i FROM s;";

#[track_caller]
pub fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether one of the owner's sessions is running SQL with this text.
fn is_running(db: &Db, text: &str) -> bool {
    db.sessions().iter().any(|session| session.splitn(4, '|').last().unwrap().contains(text))
}
