//! A shrink or a merge neither loses nor changes what other servers hold, and a shrink leaves no old values on disk.

use std::net::TcpListener;
use std::path::Path;
use std::sync::Arc;

use offcut::Job;
use offcut::config::{Config, Pattern, Rule};

use super::{assert_fails_without_change, copy_all};
use crate::mysql::wait_until;
use crate::support::{Db, Engine, Server, offcut, skip};

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)";
const SHRINK: [&str; 5] = ["--table", "t", "--where", "id <> 2", "--yes"];

/// Starts a Galera node as a cluster of its own. Returns it with the port at which other nodes reach it.
fn start_galera_node(provider: &Path) -> (Arc<Server>, u16) {
    let [port, transfer_port] =
        [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
    let options =
        format!("gmcast.listen_addr=tcp://127.0.0.1:{port};ist.recv_addr=127.0.0.1:{transfer_port};gcache.size=8M");
    let settings = [
        "wsrep-on=ON",
        "binlog-format=ROW",
        "wsrep-node-address=127.0.0.1",
        &format!("wsrep-provider={}", provider.display()),
        "wsrep-cluster-address=gcomm://",
        &format!("wsrep-provider-options={options}"),
    ];
    (Server::custom(Engine::MariaDb).set(&settings).start(), port)
}

#[test]
fn galera_cluster_refuses_shrink_and_merge() {
    let Some(provider) = std::env::var_os("OFFCUT_GALERA") else {
        return skip("set OFFCUT_GALERA to the path of libgalera_smm.so");
    };
    let (first_node, port) = start_galera_node(provider.as_ref());
    let (second_node, _) = start_galera_node(provider.as_ref());
    // Both have the same logins and no other data, so no state needs to be transferred.
    second_node.execute(&format!(
        "SET GLOBAL wsrep_sst_method = 'skip'; SET GLOBAL wsrep_cluster_address = 'gcomm://127.0.0.1:{port}'"
    ));
    let db = Db::on(&first_node);
    wait_until("the second node has joined", || {
        db.value("SHOW GLOBAL STATUS LIKE 'wsrep_cluster_size'").ends_with("|2")
    });
    db.execute(TABLE);
    let message = "several nodes of a Galera cluster";
    assert_fails_without_change(offcut("shrink").db(&db).args(SHRINK), 2, &db).says(message);
    let source = Db::with(Engine::MariaDb, TABLE);
    assert_fails_without_change(copy_all(&source, &db).args(["--if-exists", "merge"]), 2, &db).says(message);
    copy_all(&source, &db).args(["--if-exists", "replace"]).succeeds();
}

#[test]
fn mariadb_running_replica_refuses_shrink() {
    let primary = Server::custom(Engine::MariaDb).set(&["log-bin=log", "server-id=1"]).start();
    let replica = Server::custom(Engine::MariaDb).set(&["server-id=2"]).start();
    let db = Db::on(&replica);
    db.execute(TABLE);
    let port = primary.port;
    replica.execute(&format!(
        "CHANGE MASTER TO master_host = '127.0.0.1', master_port = {port}, master_user = 'root'; START SLAVE"
    ));
    wait_until("the replica runs", || db.value("SHOW GLOBAL STATUS LIKE 'Slaves_running'").ends_with("|1"));
    assert_fails_without_change(offcut("shrink").db(&db).args(SHRINK), 2, &db).says("is a running replica");
    replica.execute("STOP SLAVE");
    offcut("shrink").db(&db).args(SHRINK).succeeds();
    assert_eq!(db.count("t"), 2);
}

#[test]
fn postgres_shrink_of_a_published_table_is_checked_before_the_confirmation() {
    let db = Db::on(&Server::custom(Engine::Postgres).set(&["wal_level=logical"]).start());
    db.execute(&format!("{TABLE}; CREATE PUBLICATION feed FOR TABLE t"));
    let target = Rule { condition: Some("id <> 2".into()), ..Rule::new(Pattern::Table("t".into())) };
    let job = Job::new(Config { from: Some(db.url()), targets: vec![target], ..Config::default() });
    let notes = job.preview_shrink().unwrap().report.notes;
    assert_eq!(notes, ["subscribers to feed will get the shrink as TRUNCATE and INSERT"]);

    db.execute_as_superuser("SELECT pg_create_logical_replication_slot('warehouse', 'pgoutput')");
    let message = "replication slot warehouse would pass the shrink on to its subscriber through publication feed";
    assert_eq!(job.preview_shrink().unwrap_err().message(), message);
    assert_fails_without_change(offcut("shrink").db(&db).args(SHRINK), 2, &db).says(message);
    offcut("shrink").db(&db).args(SHRINK).args(["--allow-subscribers"]).succeeds();
    assert_eq!(db.count("t"), 2);
}

#[test]
fn postgres_shrink_removes_extended_statistics_from_disk() {
    let db = Db::on(&Server::custom(Engine::Postgres).start());
    for table in ["shrunk", "emptied"] {
        db.execute(&format!(
            "CREATE TABLE {table} (id int PRIMARY KEY, name text, city text);
             INSERT INTO {table} SELECT i, CASE WHEN i > 1 THEN 'Oakhollow' END, 'x' FROM generate_series(1, 9) i;
             CREATE STATISTICS {table}_values (mcv) ON name, city FROM {table};
             COMMENT ON STATISTICS {table}_values IS 'why'; ANALYZE {table}"
        ));
    }
    let count_files_with_value = || {
        db.execute_as_superuser("CHECKPOINT");
        let sql = "SELECT file FROM pg_database d, format('base/%s/', d.oid) directory, pg_ls_dir(directory) file
            WHERE datname = current_database() AND position('Oakhollow' IN pg_read_binary_file(directory || file)) > 0";
        db.query_as_superuser(sql).len()
    };
    // Both tables, pg_statistic and pg_statistic_ext_data.
    assert_eq!(count_files_with_value(), 4);
    let schema = db.schema();
    let subset = ["--table", "shrunk", "--where", "id = 1", "--empty", "emptied", "--yes"];
    offcut("shrink").args(["--db", &db.superuser_url()]).args(subset).succeeds();
    assert_eq!(count_files_with_value(), 0);
    assert_eq!(db.schema(), schema);
}

#[test]
fn postgres_owner_removes_extended_statistics_of_an_emptied_table() {
    let db = Db::with(
        Engine::Postgres,
        &format!(
            "{TABLE}; CREATE TABLE emptied (name text, city text); INSERT INTO emptied VALUES ('a', 'b'), ('a', 'b');
             CREATE STATISTICS emptied_values (mcv) ON name, city FROM emptied; ANALYZE emptied"
        ),
    );
    assert_eq!(db.count("pg_stats_ext WHERE most_common_vals IS NOT NULL"), 1);
    offcut("shrink").db(&db).args(SHRINK).args(["--empty", "emptied"]).succeeds();
    assert_eq!([db.count("pg_stats_ext WHERE most_common_vals IS NOT NULL"), db.count("pg_statistic_ext")], [0, 1]);
}
