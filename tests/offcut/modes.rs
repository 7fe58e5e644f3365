//! Destinations that already hold something: `--if-exists`, the config's `sql`, and the source itself.

use crate::support::{Cut, Db, Engine, Offcut, Outcome, awkward, offcut};

on_every_engine!(
    the_awkward_database_comes_through_every_mode,
    a_taken_destination_is_refused,
    replace_swaps_only_what_the_source_has,
    truncate_keeps_the_destinations_schema,
    merge_skips_or_updates,
    merge_knows_rows_without_a_key_by_their_content,
    a_mismatch_is_reported_in_full,
    other_tables_never_lose_their_parents,
    a_failure_changes_nothing,
    a_filter_that_keeps_nothing_wipes_nothing,
    hooks_run_in_order,
    foreign_keys_can_be_left_out,
    the_source_is_never_a_destination,
);

const SHOP: &str = "
    CREATE TABLE account (id int PRIMARY KEY, name varchar(20));
    CREATE TABLE note (id int PRIMARY KEY, account_id int NOT NULL, FOREIGN KEY (account_id) REFERENCES account (id));
    INSERT INTO account VALUES (1, 'Ann'), (2, 'Bo'), (4, 'Cy');
    INSERT INTO note VALUES (10, 1), (40, 4);";

/// As an application's migrations might have made it: another column order, more columns, and no `note` yet.
const MIGRATED: &str = "
    CREATE TABLE account (extra int, name varchar(20), id int PRIMARY KEY, level int NOT NULL DEFAULT 7);
    CREATE TABLE mine (id int PRIMARY KEY, account_id int, FOREIGN KEY (account_id) REFERENCES account (id) ON DELETE CASCADE);
    INSERT INTO account VALUES (5, 'Old', 1, 1), (5, 'Local', 9, 1);
    INSERT INTO mine VALUES (1, 1);";

const ACCOUNTS: &str = "SELECT id, name, extra, level FROM account ORDER BY id";

fn run(source: &Db, destination: &Db, mode: &str) -> Offcut {
    offcut("run").from(source).to(destination).args(["--table", "account", "--where", "id <= 3", "--if-exists", mode])
}

/// Runs a job that must fail and leave the destination as it was.
#[track_caller]
fn refused(job: Offcut, status: i32, destination: &Db) -> Outcome {
    let before = (destination.schema(), destination.contents());
    destination.disconnect();
    let outcome = job.exits(status);
    assert_eq!((destination.schema(), destination.contents()), before);
    outcome
}

fn the_awkward_database_comes_through_every_mode(engine: Engine) {
    let (source, used) = (awkward(engine), Db::new(engine));
    let job = |mode| offcut("run").from(&source).to(&used).args(["--if-exists", mode]);
    // Each mode finds the tables with their keys and triggers in place. Merge finds them empty.
    for (mode, earlier) in [("replace", "id > 2"), ("truncate", "id > 2"), ("merge", "id < 0")] {
        job("truncate").args(["--table", "account", "--where", earlier, "--allow-empty"]).succeeds();
        job(mode).config(Cut::Related.config()).succeeds();
        Cut::Related.assert_result(&used, &source);
    }
    job("merge").config(Cut::Related.config()).succeeds();
    Cut::Related.assert_result(&used, &source);
}

fn a_taken_destination_is_refused(engine: Engine) {
    let (source, destination) = (Db::with(engine, SHOP), Db::with(engine, MIGRATED));
    refused(run(&source, &destination, "fail"), 2, &destination).says("account").says("--if-exists");

    let unrelated = Db::with(engine, "CREATE TABLE mine (id int); INSERT INTO mine VALUES (1)");
    run(&source, &unrelated, "fail").succeeds();
    assert_eq!([unrelated.count("mine"), unrelated.count("account")], [1, 2]);
}

fn replace_swaps_only_what_the_source_has(engine: Engine) {
    let (source, destination) = (Db::with(engine, SHOP), Db::with(engine, MIGRATED));
    run(&source, &destination, "replace").succeeds();
    assert_eq!(destination.lines("SELECT * FROM account ORDER BY id"), ["1|Ann", "2|Bo"]);
    assert_eq!(destination.lines("SELECT * FROM mine"), ["1|1"]);
    assert_eq!(offcut("verify").db(&destination).json().succeeds().report()["links"].as_array().unwrap().len(), 2);
}

fn truncate_keeps_the_destinations_schema(engine: Engine) {
    let (source, destination) = (Db::with(engine, SHOP), Db::with(engine, MIGRATED));
    run(&source, &destination, "truncate").succeeds();
    assert_eq!(destination.lines(ACCOUNTS), ["1|Ann|NULL|7", "2|Bo|NULL|7"]);
    assert_eq!(destination.lines("SELECT * FROM note"), ["10|1"]);
    assert_eq!(destination.lines("SELECT * FROM mine"), ["1|1"]);
    assert_eq!(offcut("verify").db(&destination).json().succeeds().report()["links"].as_array().unwrap().len(), 2);
}

fn merge_skips_or_updates(engine: Engine) {
    let (source, destination) = (Db::with(engine, SHOP), Db::with(engine, MIGRATED));
    run(&source, &destination, "merge").args(["--on-conflict", "skip"]).succeeds();
    assert_eq!(destination.lines(ACCOUNTS), ["1|Old|5|1", "2|Bo|NULL|7", "9|Local|5|1"]);
    run(&source, &destination, "merge").args(["--on-conflict", "update"]).succeeds();
    assert_eq!(destination.lines(ACCOUNTS), ["1|Ann|5|1", "2|Bo|NULL|7", "9|Local|5|1"]);
    assert_eq!(destination.lines("SELECT * FROM note"), ["10|1"]);
    assert_eq!(destination.lines("SELECT * FROM mine"), ["1|1"]);
}

fn merge_knows_rows_without_a_key_by_their_content(engine: Engine) {
    let source = Db::with(
        engine,
        "CREATE TABLE hit (url varchar(20), body json); CREATE TABLE tag (code int UNIQUE, name varchar(20));
         INSERT INTO hit VALUES ('a', '[1]'), ('a', '[1]'), ('a', '[1]'), ('A', '[1]'), ('a', '[2]'), (NULL, NULL);
         INSERT INTO tag VALUES (1, 'one'), (NULL, 'none')",
    );
    let destination = Db::with(
        engine,
        "CREATE TABLE hit (extra int, body json, url varchar(20));
         INSERT INTO hit VALUES (7, '[1]', 'a'), (8, '[1]', 'a'), (9, NULL, 'local')",
    );
    for on_conflict in ["skip", "skip", "update", "fail", "renumber"] {
        let merge = ["--size", "100%", "--if-exists", "merge", "--on-conflict", on_conflict];
        offcut("run").from(&source).to(&destination).args(merge).succeeds();
        let mut hits = destination.lines("SELECT url, body, extra FROM hit");
        hits.sort();
        assert_eq!(
            hits,
            ["A|[1]|NULL", "NULL|NULL|NULL", "a|[1]|7", "a|[1]|8", "a|[1]|NULL", "a|[2]|NULL", "local|NULL|9"]
        );
        assert_eq!(destination.count("tag"), 2);
    }
}

fn a_mismatch_is_reported_in_full(engine: Engine) {
    let tables = "CREATE TABLE account (id int PRIMARY KEY, name int, needed int NOT NULL); CREATE TABLE note (id int)";
    let (source, destination) = (Db::with(engine, SHOP), Db::with(engine, tables));
    for mode in ["truncate", "merge"] {
        let outcome = refused(run(&source, &destination, mode), 2, &destination);
        outcome.says("account.name is").says("account.needed is NOT NULL").says("note.account_id is missing");
    }
}

fn other_tables_never_lose_their_parents(engine: Engine) {
    let (source, destination) = (Db::with(engine, SHOP), Db::with(engine, MIGRATED));
    destination.execute("INSERT INTO mine VALUES (2, 9)");
    for mode in ["truncate", "replace"] {
        refused(run(&source, &destination, mode), 1, &destination).says("mine");
    }
}

fn a_filter_that_keeps_nothing_wipes_nothing(engine: Engine) {
    let (source, destination) = (Db::with(engine, SHOP), Db::with(engine, SHOP));
    let job =
        |mode| offcut("run").from(&source).to(&destination).args(["--filter", "account=id = 9", "--if-exists", mode]);
    for mode in ["truncate", "replace"] {
        refused(job(mode), 2, &destination).says("no row passes the filters");
        let hooked = job(mode).config("sql: {before: [UPDATE account SET name = 'changed']}");
        refused(hooked, 2, &destination).says("no row passes the filters");
    }
    job("replace").args(["--allow-empty"]).succeeds();
    assert_eq!(destination.count("account"), 0);
}

fn a_failure_changes_nothing(engine: Engine) {
    let (source, destination) = (Db::with(engine, SHOP), Db::with(engine, MIGRATED));
    for mode in ["replace", "truncate", "merge"] {
        let config = "{on_conflict: skip, sql: {before_constraints: [SELECT * FROM nowhere]}}";
        let job = run(&source, &destination, mode).config(config);
        refused(job, 1, &destination).says("sql.before_constraints[0]").says("nowhere");
    }
    let strict = Db::with(engine, "CREATE TABLE account (id int PRIMARY KEY, name varchar(20), CHECK (id <> 2))");
    strict.execute("INSERT INTO account VALUES (9, 'Local')");
    for mode in ["truncate", "merge"] {
        refused(run(&source, &strict, mode), 1, &strict).says("account");
    }
}

fn hooks_run_in_order(engine: Engine) {
    let (source, destination) = (Db::with(engine, SHOP), Db::absent(engine));
    let config = "
        sql:
          before: ['CREATE TABLE log (step int, accounts int) -- no semicolon']
          before_constraints: ['INSERT INTO log SELECT 1, count(*) FROM account;']
          after: ['DELETE FROM account WHERE id = 2', 'INSERT INTO log SELECT 2, count(*) FROM account']";
    run(&source, &destination, "fail").config(config).succeeds();
    assert_eq!(destination.lines("SELECT * FROM log ORDER BY 1"), ["1|2", "2|1"]);

    let breaking = "sql: {before_constraints: [DELETE FROM account]}";
    let empty = Db::new(engine);
    refused(run(&source, &empty, "fail").config(breaking), 1, &empty).says("note");
}

fn foreign_keys_can_be_left_out(engine: Engine) {
    let (source, destination) = (Db::with(engine, SHOP), Db::new(engine));
    run(&source, &destination, "fail").args(["--no-constraints"]).succeeds();
    assert!(!destination.schema().to_lowercase().contains("references"), "{}", destination.schema());
    assert_eq!(destination.lines("SELECT * FROM note"), ["10|1"]);
    assert!(destination.try_query("INSERT INTO note VALUES (10, 2)").is_err(), "the primary key is gone");
}

fn the_source_is_never_a_destination(engine: Engine) {
    let source = Db::with(engine, SHOP);
    let respelled = match engine {
        Engine::Sqlite => {
            source.path().with_file_name(".").join(source.path().file_name().unwrap()).display().to_string()
        }
        _ => source.url().replace("127.0.0.1", "localhost"),
    };
    for (to, mode) in [(source.url(), "replace"), (respelled, "truncate"), (format!("jdbc:{}", source.url()), "merge")]
    {
        let job = offcut("run").from(&source).args(["--to", &to, "--if-exists", mode, "--filter", "account=id = 1"]);
        refused(job, 2, &source).says("is the source");
    }
}
