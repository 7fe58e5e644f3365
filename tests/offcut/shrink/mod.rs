//! `shrink` leaves exactly the subset, and all else as it was.

mod interruptions;
mod postgres;
mod refusals;
mod sqlite;

use serde_json::json;

use crate::support::{Cut, Db, Engine, Offcut, assert_same_rows, awkward, offcut, sample, shop};

on_every_engine!(
    it_leaves_what_run_copies_and_a_second_removes_nothing,
    the_database_works_as_before,
    a_sample_database_keeps_what_run_copies,
    no_trigger_fires_and_no_action_runs,
    optional_links_are_cut_in_a_table_that_keeps_every_row,
    dropped_tables_go_with_the_keys_into_them,
    a_config_for_run_is_safe_to_shrink_with,
);

const ONE_CUSTOMER: [&str; 4] = ["--table", "customer", "--where", "id = 1"];

fn shrink(db: &Db) -> Offcut {
    offcut("shrink").db(db).args(["--yes"])
}

/// The rows and the schema.
fn state(db: &Db) -> impl PartialEq + use<> {
    (db.contents(), db.schema())
}

/// Shrinks twice, and compares with a `run`.
#[track_caller]
fn assert_shrinks_as_run_copies(db: &Db, config: &str, arguments: &[&str]) {
    let copy = Db::new(db.engine);
    let run = offcut("run").from(db).to(&copy).config(config).args(["--others", "related"]).json().succeeds();
    let schema = db.schema();
    let first = shrink(db).config(config).args(arguments).json().succeeds();
    assert_same_rows(db, &copy);
    assert_eq!(db.schema(), schema);
    assert_eq!(first.counts(), run.counts());
    assert_eq!(first.report()["links"], run.report()["links"]);

    let second = shrink(db).config(config).args(arguments).json().succeeds();
    assert_eq!(second.says("left as it is").counts(), run.counts());
    assert_same_rows(db, &copy);
}

fn it_leaves_what_run_copies_and_a_second_removes_nothing(engine: Engine) {
    assert_shrinks_as_run_copies(&awkward(engine), "targets: [{table: account, where: id <= 3}]", &[]);
    assert_shrinks_as_run_copies(&awkward(engine), Cut::Filter.config(), &["--batch-size", "2"]);
    let sampled = "{targets: [{table: account, percent: 40}], seed: 7}";
    assert_shrinks_as_run_copies(&awkward(engine), sampled, &["--allow-empty", "--jobs", "1"]);
}

fn a_sample_database_keeps_what_run_copies(engine: Engine) {
    let Some(db) = sample(engine, if engine == Engine::Postgres { "pagila" } else { "sakila" }) else { return };
    let (copy, config) = (Db::new(engine), "{targets: [{table: customer, percent: 30}], others: related}");
    offcut("run").from(&db).to(&copy).config(config).succeeds();
    let schema = db.schema();
    shrink(&db).config(config).succeeds();
    assert_same_rows(&db, &copy);
    assert_eq!(db.schema(), schema);
}

fn the_database_works_as_before(engine: Engine) {
    let db = awkward(engine);
    shrink(&db).config(Cut::Related.config()).succeeds();

    let (plan_column, plan, next_id) = match engine {
        Engine::Postgres => ("plan_code", "'p1'", "21"),
        Engine::Sqlite => ("plan_code", "'p1'", "501"),
        Engine::MariaDb | Engine::MySql => ("plan_id", "0", "500"),
    };
    db.execute(&format!("INSERT INTO account (email, name, {plan_column}) VALUES ('new@example.com', 'New', {plan})"));
    assert_eq!(db.value("SELECT id FROM account WHERE name = 'New'"), next_id);
    db.execute("INSERT INTO payment VALUES (1000, 1, 100)");
    assert_eq!(db.value("SELECT cents FROM payment WHERE id = 1000"), "130", "the trigger fires again");
    match engine {
        Engine::Postgres => assert_eq!(db.value("SELECT accounts FROM a_spend_total"), "3"),
        Engine::Sqlite => {
            assert_eq!(db.lines("SELECT rowid FROM article_fts('word3 OR word9')"), ["3"]);
            assert_eq!(db.value("PRAGMA foreign_keys = ON; PRAGMA integrity_check"), "ok");
        }
        Engine::MariaDb | Engine::MySql => {}
    }
    let error = db.try_query("INSERT INTO login VALUES (1000, 'user9@example.com')").unwrap_err();
    assert!(error.to_lowercase().contains("foreign key"), "{error}");
}

fn no_trigger_fires_and_no_action_runs(engine: Engine) {
    let db = Db::with(
        engine,
        "CREATE TABLE customer (id int PRIMARY KEY);
         CREATE TABLE gift (id int PRIMARY KEY, giver int, taker int,
             FOREIGN KEY (giver) REFERENCES customer (id) ON DELETE CASCADE,
             FOREIGN KEY (taker) REFERENCES customer (id) ON DELETE SET NULL);
         CREATE TABLE fired (id int);
         INSERT INTO customer VALUES (1), (2), (3);
         INSERT INTO gift VALUES (1, 1, 2), (2, 3, 3)",
    );
    if engine == Engine::Postgres {
        db.execute(
            "CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql
                 AS 'BEGIN INSERT INTO fired VALUES (1); RETURN NULL; END';
             CREATE TRIGGER emptied BEFORE TRUNCATE ON gift EXECUTE FUNCTION tell()",
        );
    }
    for event in ["INSERT", "UPDATE", "DELETE"] {
        let action = match engine {
            Engine::Postgres => "EXECUTE FUNCTION tell()",
            _ => "BEGIN INSERT INTO fired VALUES (1); END",
        };
        db.execute(&format!("CREATE TRIGGER on_{event} AFTER {event} ON customer FOR EACH ROW {action}"));
    }
    let schema = db.schema();
    shrink(&db).args(ONE_CUSTOMER).succeeds();
    assert_eq!(db.lines("SELECT * FROM gift; SELECT * FROM fired"), ["1|1|2"]);
    assert_eq!(db.schema(), schema);
}

fn optional_links_are_cut_in_a_table_that_keeps_every_row(engine: Engine) {
    let db = shop(engine);
    db.execute(
        "CREATE TABLE poll (id int PRIMARY KEY, author int, FOREIGN KEY (author) REFERENCES customer (id));
         INSERT INTO poll VALUES (1, 1), (2, 3)",
    );
    let links = json!([{"child": "poll", "columns": ["author"], "optional": true}]);
    shrink(&db).args(ONE_CUSTOMER).config(json!({"whole": ["poll"], "links": links})).succeeds();
    assert_eq!(db.lines("SELECT * FROM poll ORDER BY id"), ["1|1", "2|NULL"]);
}

fn dropped_tables_go_with_the_keys_into_them(engine: Engine) {
    let db = shop(engine);
    db.execute(
        "CREATE TABLE memo (id int PRIMARY KEY, note_id int, FOREIGN KEY (note_id) REFERENCES note (id));
         INSERT INTO memo VALUES (1, 1);
         CREATE VIEW notes AS SELECT id FROM note",
    );
    let copy = Db::new(engine);
    offcut("run").from(&db).to(&copy).args(["--drop", "note"]).succeeds();
    let outcome = shrink(&db).args(["--drop", "note"]).json().succeeds();
    assert_eq!(outcome.report()["dropped"], json!([engine.reported("note")]));
    assert_eq!(db.lines("SELECT * FROM memo"), ["1|NULL"]);
    assert_same_rows(&db, &copy);
    assert_eq!(db.schema(), copy.schema());
}

fn a_config_for_run_is_safe_to_shrink_with(engine: Engine) {
    let (production, db) = (shop(engine), shop(engine));
    let config = json!({"from": production.url(), "to": "${UNSET}", "no_constraints": true, "if_exists": "merge"});
    let (before, schema) = (state(&production), db.schema());
    offcut("shrink").config(&config).args(ONE_CUSTOMER).args(["--yes"]).exits(2).says("--db");
    shrink(&db).config(&config).args(ONE_CUSTOMER).succeeds();
    assert!(state(&production) == before);
    assert_eq!((db.count("purchase"), db.schema()), (2, schema));
}
