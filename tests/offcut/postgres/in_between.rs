//! Standbys, poolers and jump hosts.

use std::process::Stdio;

use super::{CUSTOMERS, assert_first_customer, empty, eventually, first_customer, sleepers, with};
use crate::support::{Db, Engine, JumpHost, Pooler, Server, offcut};

#[test]
fn postgres_reads_a_standby_and_refuses_its_primary() {
    let primary = Server::custom(Engine::Postgres).set(&["wal_level=logical"]).start();
    let (source, copy) = (Db::on(&primary), Db::on(&primary));
    source.execute(&format!("{CUSTOMERS}; CREATE UNLOGGED TABLE cache (id serial); INSERT INTO cache DEFAULT VALUES"));
    let reader = source.reader_url();
    let standby =
        Server::custom(Engine::Postgres).set(&["max_standby_streaming_delay=0"]).start_as_standby_of(&primary);
    let replica = standby.url("offcut_reader", &source.name);

    first_customer(&replica).args(["--whole", "cache"]).to(&copy).succeeds().says("public.cache is unlogged");
    assert_first_customer(&copy);
    assert_eq!(copy.count("cache"), 0);
    let replacing = |from: &str, to: &str| first_customer(from).args(["--to", to, "--if-exists", "replace"]);
    replacing(&replica, &source.url()).exits(2).says("the primary of the source");
    replacing(&reader, &standby.url("offcut_owner", &source.name)).exits(2).says("standby");
    source.execute_as_superuser("REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC");
    replacing(&replica, &source.url()).exits(2).says("the primary of the source");
    replacing(&replica, &copy.url()).succeeds();

    let both =
        reader.replace(&format!(":{}/", primary.port), &format!(":{},127.0.0.1:{}/", primary.port, standby.port));
    let plan = |from: &str, condition: &str| {
        offcut("plan").args(["--from", from, "--table", "customer", "--where", condition])
    };
    plan(&format!("{both}?target_session_attrs=standby"), "id = 1 AND pg_is_in_recovery()").succeeds();
    plan(&format!("{replica}?target_session_attrs=read-write"), "id = 1").exits(1).says("not read-write");

    std::thread::scope(|scope| {
        let running = scope.spawn(|| plan(&replica, "pg_sleep(600) IS NULL").exits(1));
        let on_standby = Db::lasting(Engine::Postgres, Some(standby.clone()), std::path::Path::new(""), &source.name);
        eventually("the query started", || sleepers(&on_standby) == 1);
        source.execute("ALTER TABLE customer ADD note text");
        running.join().unwrap().says("max_standby_streaming_delay");
    });

    source.execute_as_superuser("SELECT pg_create_logical_replication_slot('feed', 'pgoutput')");
    let subscribe = format!(
        "CREATE SUBSCRIPTION feed CONNECTION '{}' PUBLICATION p WITH (connect = false)",
        source.superuser_url()
    );
    copy.execute_as_superuser(&subscribe);
    replacing(&reader, &copy.url()).exits(2).says("a logical replica of the source");
    replacing(&copy.url(), &source.url()).exits(2).says("replicated to the source");
    assert_eq!(source.count("customer"), 2);
}

#[test]
fn postgres_works_through_a_transaction_pooler() {
    let source = with(&format!("{CUSTOMERS}; CREATE FUNCTION one() RETURNS int LANGUAGE sql AS 'SELECT 1'"));
    source.reader_url();
    for pool_size in [1, 10] {
        let copy = empty();
        let pooler = Pooler::start(source.server(), pool_size);
        let (from, to) = (pooler.url(&source.url()), pooler.url(&copy.url()));
        for mode in ["fail", "truncate", "replace"] {
            first_customer(&from).args(["--to", &to, "--if-exists", mode]).succeeds();
            assert_first_customer(&copy);
        }
        first_customer(&source.url())
            .args(["--to", &from, "--if-exists", "replace"])
            .exits(2)
            .says("the source itself");
        // Whatever a run left in a session would now be the application's.
        for url in [&from, &to] {
            let untouched = "id = 1 AND current_setting('row_security')::bool AND current_setting('check_function_bodies')::bool
                AND NOT EXISTS (SELECT FROM pg_prepared_statements)
                AND NOT EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()) AND one() = 1";
            offcut("plan").args(["--from", url, "--table", "customer", "--where", untouched]).succeeds();
        }
    }
}

#[test]
fn postgres_is_reached_through_a_jump_host() {
    let (source, copy) = (with(CUSTOMERS), empty());
    let jump = JumpHost::start(&[source.server()]);
    jump.serving(jump.serving(first_customer(&source.reader_url()).to(&copy), "--ssh"), "--to-ssh").succeeds();
    assert_first_customer(&copy);
    jump.serving(first_customer(&source.url()).to(&source), "--ssh").exits(2).says("the source itself");
    first_customer(&source.url()).args(["--to", "-", "--ssh=-V"]).exits(2).says("[USER@]HOST[:PORT]");

    let slow = offcut("plan").from(&source).args(["--table", "customer", "--where", "pg_sleep(2) IS NULL"]);
    let mut slow = jump.serving(slow, "--ssh");
    let mut running = slow.command.stderr(Stdio::null()).spawn().unwrap();
    eventually("the query started", || sleepers(&source) == 1);
    assert!(jump.clients() > 0);
    running.kill().and_then(|()| running.wait()).unwrap();
    eventually("ssh ended", || jump.clients() == 0);
}

#[test]
fn postgres_refuses_one_destination_under_two_names() {
    let source = with(CUSTOMERS);
    for copy in [empty(), Db::absent(Engine::Postgres)] {
        let again = format!("{}?application_name=other", copy.url());
        first_customer(&source.url()).to(&copy).args(["--to", &again]).exits(2).says("given twice");
    }
}
