//! What `drop` does to the destination's old rows, and to the policies of other tables.

use super::{assert_fails_without_change, copy_all};
use crate::support::{Db, Engine, offcut};

on_every_engine!(replace_removes_old_rows, replace_keeps_the_parents_of_other_tables);

const SECRETS: &str = "
    CREATE TABLE account (id int PRIMARY KEY);
    CREATE TABLE secret (id int PRIMARY KEY, account_id int, token varchar(20), FOREIGN KEY (account_id) REFERENCES account (id));
    INSERT INTO account VALUES (1), (2); INSERT INTO secret VALUES (1, 2, 'hunter2');";

fn replace_removes_old_rows(engine: Engine) {
    let source = Db::with(engine, SECRETS);
    let copy = Db::with(engine, SECRETS);
    let replace = || copy_all(&source, &copy).args(["--drop", "secret", "--if-exists", "replace"]);
    replace().args(["--keep-dropped-rows"]).succeeds();
    assert_eq!(copy.count("secret"), 1);
    replace().succeeds();
    assert_eq!([copy.count("account"), copy.count("secret")], [2, 0]);

    let only_dropped = Db::with(engine, "CREATE TABLE secret (token text); INSERT INTO secret VALUES ('hunter2')");
    copy_all(&source, &only_dropped).args(["--drop", "secret", "--if-exists", "replace"]).succeeds();
    assert_eq!([only_dropped.count("account"), only_dropped.count("secret")], [2, 0]);
}

fn replace_keeps_the_parents_of_other_tables(engine: Engine) {
    let source = Db::with(engine, SECRETS);
    let own = "CREATE TABLE mine (secret_id int, FOREIGN KEY (secret_id) REFERENCES secret (id) ON DELETE CASCADE);
        INSERT INTO mine VALUES (1)";
    let copy = Db::with(engine, &format!("{SECRETS}{own}"));
    let job = copy_all(&source, &copy).args(["--drop", "secret", "--if-exists", "replace"]);
    assert_fails_without_change(job, 1, &copy).says("mine");
}

#[test]
fn postgres_replace_removes_old_rows_from_views_and_statistics() {
    let sql = format!(
        "{SECRETS} CREATE MATERIALIZED VIEW tokens AS SELECT id FROM secret;
         INSERT INTO secret VALUES (2, 2, 'hunter2'); ANALYZE secret"
    );
    let source = Db::with(Engine::Postgres, &sql);
    let copy = Db::with(Engine::Postgres, &sql);
    copy_all(&source, &copy).args(["--drop", "secret", "--if-exists", "replace"]).succeeds();
    assert_eq!([copy.count("tokens"), copy.count("pg_stats WHERE tablename = 'secret' AND attname = 'token'")], [0, 0]);
}

const POLICIES: &str = "
    CREATE TABLE banned (customer_id int); CREATE TABLE orders (id int PRIMARY KEY, customer_id int);
    INSERT INTO orders VALUES (1, 1), (2, 2), (3, 3); ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
    CREATE POLICY allow_all ON orders USING (true);
    CREATE POLICY hide_banned ON orders AS RESTRICTIVE USING (customer_id NOT IN (SELECT customer_id FROM banned))";

#[test]
fn postgres_drop_never_removes_a_restrictive_policy() {
    let source = Db::with(Engine::Postgres, POLICIES);
    let copy = Db::new(Engine::Postgres);
    let subset = ["--table", "orders", "--rows", "2", "--drop", "banned"];
    let run = || offcut("run").args(["--from", &source.url()]).args(subset);
    let message = "restrictive policy hide_banned of public.orders depends on a table under `drop`";
    assert_fails_without_change(run().to(&copy), 2, &copy).says(message);
    run().args(["--to", "-"]).exits(2).says(message);
    assert_fails_without_change(offcut("shrink").db(&source).args(subset).args(["--yes"]), 2, &source).says(message);

    source.execute("DROP POLICY hide_banned ON orders; ALTER POLICY allow_all ON orders USING (EXISTS (TABLE banned))");
    run().to(&copy).succeeds().says("policy allow_all of public.orders is left out");
    assert_eq!(copy.value("SELECT relrowsecurity FROM pg_class WHERE relname = 'orders'"), "t");
}

#[test]
fn postgres_tdk_schemas_leave_other_schemas_alone() {
    let sql = "CREATE TABLE account (id int); INSERT INTO account VALUES (1);
        CREATE SCHEMA billing; CREATE TABLE billing.invoice (id int); INSERT INTO billing.invoice VALUES (1)";
    let source = Db::with(Engine::Postgres, sql);
    let copy = Db::with(Engine::Postgres, sql);
    let config = "{default_config: {mode: KEEP}, schemas: [public], schema_creation_mode: DROP_AND_CREATE}";
    offcut("run").from(&source).to(&copy).config(config).succeeds();
    assert_eq!([copy.count("account"), copy.count("billing.invoice")], [1, 1]);
}
