//! A copy's jobs, routines and triggers do not act on its source.

use super::copy_all;
use crate::support::{Db, Engine, Server, offcut, skip};

on_engines!([mariadb, mysql]: programs_that_name_the_source_are_left_out);

fn programs_that_name_the_source_are_left_out(engine: Engine) {
    let audit = Db::with(engine, "CREATE TABLE log (id int)");
    let source = Db::new(engine);
    let shop = &source.name;
    let purge = format!(
        "CREATE PROCEDURE purge_table(name varchar(64))
         BEGIN SET @statement = CONCAT('DELETE FROM {shop}.', name); PREPARE run FROM @statement; EXECUTE run; END"
    );
    source.execute(&format!(
        "CREATE TABLE customer (id int PRIMARY KEY, site varchar(60)); CREATE TABLE cart (id int PRIMARY KEY);
         INSERT INTO customer VALUES (1, NULL); INSERT INTO cart VALUES (1); {purge};
         CREATE PROCEDURE call_missing() CALL {shop}.created_later;
         CREATE PROCEDURE empty_cart() DELETE c FROM {shop}.cart c WHERE c.id > 0.5;
         CREATE TRIGGER set_site BEFORE INSERT ON customer FOR EACH ROW SET NEW.site = '{shop}.test';
         CREATE TRIGGER audit_customer AFTER DELETE ON customer FOR EACH ROW INSERT INTO {}.log VALUES (OLD.id)",
        audit.name
    ));
    let copy = Db::with(engine, &purge);
    let outcome = copy_all(&source, &copy).args(["--if-exists", "replace"]).json().succeeds();
    let expected = [
        format!("procedure call_missing is not copied: it names {shop}, and would act on the source"),
        format!("procedure purge_table is not copied: it names {shop}, and would act on the source"),
        format!("trigger audit_customer reaches outside the copy, into {}", audit.name),
    ];
    assert_eq!(outcome.report()["notes"], serde_json::json!(expected));
    assert!(copy.try_query("CALL purge_table('cart')").unwrap_err().contains("does not exist"));
    copy.execute("CALL empty_cart()");
    assert_eq!([source.count("cart"), copy.count("cart")], [1, 0]);

    let dump = offcut("run").from(&source).args(["--to", "-", "--size", "100%"]).succeeds();
    dump.says(&format!("procedure purge_table reaches outside the copy, into {shop}"));
}

#[test]
fn postgres_dblink_cannot_connect_to_the_source() {
    let source = Db::with(Engine::Postgres, "CREATE TABLE outbox (what text); INSERT INTO outbox VALUES ('real')");
    let connection = format!("host=127.0.0.1 port={} user=postgres dbname={}", source.server().port, source.name);
    source.execute_as_superuser(&format!(
        "CREATE EXTENSION dblink;
         CREATE FUNCTION send() RETURNS text LANGUAGE sql AS $$SELECT dblink_exec('{connection}', 'DELETE FROM outbox')$$;
         CREATE FUNCTION forward(target text) RETURNS text LANGUAGE sql AS $$SELECT dblink_exec(target, 'RESET ALL')$$;
         CREATE MATERIALIZED VIEW remote AS SELECT * FROM dblink('{connection}', 'SELECT 1') remote (one int)"
    ));
    let copy = Db::new(Engine::Postgres);
    let outcome = offcut("run").from(&source).args(["--to", &copy.superuser_url(), "--size", "100%"]).succeeds();
    outcome.says("function public.send() connects to the source's database").says("forward(text) calls dblink");
    copy.execute_as_superuser("DO $$ BEGIN PERFORM send(); EXCEPTION WHEN connection_exception THEN NULL; END $$");
    assert_eq!(source.count("outbox"), 1);
    assert_eq!(copy.value("SELECT ispopulated FROM pg_matviews"), "f");
}

#[test]
fn postgres_cron_jobs_arrive_disabled() {
    if Db::new(Engine::Postgres).count("pg_available_extensions WHERE name = 'pg_cron'") == 0 {
        return skip("the pg_cron extension is not installed");
    }
    let create_database = || {
        let settings = ["shared_preload_libraries=pg_cron", "cron.database_name=cronapp", "cron.host=127.0.0.1"];
        let server = Server::custom(Engine::Postgres).set(&settings).start();
        Db::lasting(Engine::Postgres, Some(server), "".as_ref(), "cronapp").created()
    };
    let source = create_database();
    let copy = create_database();
    source.execute_as_superuser(
        "CREATE EXTENSION pg_cron; CREATE TABLE outbox (what text); INSERT INTO outbox VALUES ('first');
         SELECT cron.schedule('remind', '0 0 29 2 *', $$INSERT INTO outbox VALUES ('reminder sent')$$);
         INSERT INTO cron.job_run_details (jobid, runid, return_message) VALUES (1, 1, 'Key (email)=(tamsin7@mail.test)')",
    );
    let run = || {
        let ends = ["--from", &source.superuser_url(), "--to", &copy.superuser_url()];
        offcut("run").args(ends).args(["--size", "100%", "--if-exists", "replace"])
    };
    let read_copy =
        |sql: &str| -> Vec<String> { copy.query_as_superuser(sql).concat().into_iter().flatten().collect() };
    for omission in [["--empty", "cron.*"], ["--drop", "cron.job"]] {
        run().args(omission).succeeds();
        assert_eq!(read_copy("SELECT count(*) FROM cron.job"), ["0"]);
    }
    run().succeeds().says("the jobs in cron.job are disabled");
    assert_eq!(
        read_copy("SELECT jobname, active, nodeport FROM cron.job"),
        ["remind", "f", &copy.server().port.to_string()]
    );
    assert_eq!(read_copy("SELECT count(*) FROM cron.job_run_details"), ["0"]);
}
