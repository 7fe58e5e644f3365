//! What stops a shrink before it changes anything.

use std::process::Command;

use offcut::config::Document;
use offcut::{Config, Job};

use super::{ONE_CUSTOMER, shrink, state};
use crate::support::{Engine, offcut, optional_program, shop};

on_every_engine!(
    it_needs_yes_or_the_name_typed_on_a_terminal,
    it_empties_no_table_unasked,
    it_keeps_to_max_rows,
    it_does_only_what_was_confirmed,
);

fn it_needs_yes_or_the_name_typed_on_a_terminal(engine: Engine) {
    let db = shop(engine);
    let name = if engine == Engine::Sqlite { format!("{}.db", db.name) } else { db.name.clone() };
    let before = state(&db);
    offcut("shrink").db(&db).args(ONE_CUSTOMER).stdin(format!("{name}\n")).exits(2).says("--yes");
    assert!(state(&db) == before);

    // Other systems' `script` takes other arguments.
    let Some(script) = cfg!(target_os = "linux").then(|| optional_program("script")).flatten() else { return };
    let typing = |answer: &str| {
        let call = r#""$OFFCUT" shrink --db "$DB" --table customer --where 'id = 1'"#;
        let mut terminal = offcut("shrink");
        terminal.command = Command::new(&script);
        terminal.command.current_dir(terminal.folder.path());
        let terminal = terminal.args(["--quiet", "--return", "--command", call, "/dev/null"]);
        terminal.env("OFFCUT", env!("CARGO_BIN_EXE_offcut")).env("DB", db.url()).stdin(format!("{answer}\n"))
    };
    let screen = typing("yes").exits(1).stdout;
    assert!(screen.contains("via customer_id") && screen.contains(&format!("Type its name, {name}")), "{screen}");
    assert!(state(&db) == before);
    db.disconnect();
    typing(&name).succeeds();
    assert_eq!(db.lines("SELECT name FROM customer"), ["Ada"]);
}

fn it_empties_no_table_unasked(engine: Engine) {
    let db = shop(engine);
    db.execute("INSERT INTO customer VALUES (4, 2, 'Di'); CREATE TABLE vacant (id int)");
    let (before, no_purchases) = (state(&db), ["--table", "customer", "--where", "id = 4"]);
    let [purchase, customer] = ["purchase", "customer"].map(|table| engine.reported(table));
    shrink(&db).args(no_purchases).exits(2).says(&format!("every row of {purchase}\n")).says("--allow-empty");
    shrink(&db).args(["--empty", "country"]).exits(2).says(&format!("every row of {customer}, {purchase}\n"));
    shrink(&db).args(ONE_CUSTOMER).config("sql: {after: [SELECT 1]}").exits(2).says("`sql`");
    assert!(state(&db) == before);

    shrink(&db).args(["--empty", "note"]).succeeds();
    assert_eq!((db.count("note"), db.count("purchase")), (0, 4));
    shrink(&db).args(no_purchases).args(["--allow-empty"]).succeeds();
    assert_eq!((db.count("customer"), db.count("purchase")), (1, 0));
}

fn it_keeps_to_max_rows(engine: Engine) {
    let db = shop(engine);
    let before = state(&db);
    shrink(&db).args(ONE_CUSTOMER).args(["--max-rows", "4"]).exits(1).says("has 5 rows");
    assert!(state(&db) == before);
    shrink(&db).args(ONE_CUSTOMER).args(["--max-rows", "5"]).succeeds();
}

fn it_does_only_what_was_confirmed(engine: Engine) {
    let db = shop(engine);
    let config = Document::parse("config", "targets: [{table: customer, where: id = 1}]").unwrap().config().unwrap();
    let job = Job::new(Config { from: Some(db.url()), ..config });
    let preview = job.preview_shrink().unwrap();
    assert_eq!(preview.report.rows(), 5);

    // No lock is held while the user thinks.
    db.execute("UPDATE purchase SET customer_id = 2 WHERE id = 1");
    let before = state(&db);
    db.disconnect();
    let error = job.shrink(Some(&preview)).unwrap_err();
    assert!(error.message().contains("purchase has changed since the plan"), "{error}");
    assert!(state(&db) == before);

    db.disconnect();
    assert_eq!(job.shrink(Some(&job.preview_shrink().unwrap())).unwrap().rows(), 4);
    assert_eq!(db.lines("SELECT id FROM purchase"), ["2"]);
}
