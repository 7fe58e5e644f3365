//! The file: what is left in it, and beside it.

use std::fs;
use std::process::Command;

use super::{ONE_CUSTOMER, shrink, state};
use crate::support::{Cut, Db, Engine, awkward, entries, offcut, shop};

const JOURNALS: [&str; 3] = ["DELETE", "PERSIST", "WAL"];

/// Each letter that is not to customer 1 says "removed", and some are already deleted.
fn with_letters(journal: &str) -> Db {
    let db = shop(Engine::Sqlite);
    db.execute(&format!(
        "PRAGMA journal_mode = {journal}; PRAGMA secure_delete = OFF;
         CREATE TABLE letter (id INTEGER PRIMARY KEY, customer_id int REFERENCES customer, body text);
         CREATE INDEX letter_body ON letter (body);
         CREATE VIRTUAL TABLE letter_fts USING fts5(body, content=letter, content_rowid=id);
         WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 6000)
             INSERT INTO letter SELECT n, n % 3 + 1, iif(n % 3, 'removed ', 'kept ') || hex(n * 7919 % 6007 || 'a long enough text') FROM s;
         INSERT INTO letter_fts (letter_fts) VALUES ('rebuild');
         DELETE FROM letter WHERE id > 5000;
         ANALYZE"
    ));
    db
}

fn folder(db: &Db) -> Vec<u8> {
    let files = fs::read_dir(db.path().parent().unwrap()).unwrap();
    files.flat_map(|file| fs::read(file.unwrap().path()).unwrap()).collect()
}

#[test]
fn no_byte_of_a_removed_row_is_left_and_the_space_is_given_back() {
    for journal in JOURNALS {
        let (db, size) = (with_letters(journal), |db: &Db| folder(db).len());
        let (call, before) = (shrink(&db), size(&db));
        // An application has it open meanwhile, and sees the result.
        assert_eq!(db.count("letter"), 5000);
        call.args(ONE_CUSTOMER).succeeds();
        assert_eq!(db.count("letter_fts('kept')"), 1666);
        assert_eq!(db.value("PRAGMA journal_mode") == "wal", journal == "WAL");
        assert_eq!(db.value("SELECT stat FROM sqlite_stat1 WHERE idx = 'letter_body'").len(), "1666 1".len());
        assert!(!folder(&db).windows(7).any(|bytes| bytes == b"removed"), "{journal}");
        db.disconnect();
        assert!(size(&db) < before / 2, "{journal}");
        assert_eq!(entries(db.path().parent().unwrap()).len(), 1, "{journal}");
    }
}

/// A write past the limit on a file's size kills the process: in the scratch file, then in the journal or the log.
#[test]
fn a_kill_or_a_full_disk_in_the_swap_changes_nothing() {
    for journal in ["DELETE", "WAL"] {
        let shrunk = with_letters(journal);
        shrink(&shrunk).args(ONE_CUSTOMER).succeeds();
        let blocks = shrunk.path().metadata().unwrap().len() / 512;
        let db = with_letters(journal);
        let before = state(&db);
        for (blocks, trap) in [(blocks / 2, ""), (blocks, ""), (blocks / 2, "trap '' XFSZ;"), (blocks, "trap '' XFSZ;")]
        {
            db.disconnect();
            let mut call = Command::new("sh");
            call.args(["-c", &format!(r#"{trap} ulimit -c 0; ulimit -f {blocks}; exec "$0" "$@""#)]);
            call.args([env!("CARGO_BIN_EXE_offcut"), "shrink", "--yes", "--db", &db.url()]).args(ONE_CUSTOMER);
            assert_eq!(call.output().unwrap().status.code(), (!trap.is_empty()).then_some(1), "{journal} {blocks}");
            assert!(state(&db) == before);
        }
        shrink(&db).args(ONE_CUSTOMER).succeeds();
        assert_eq!(entries(db.path().parent().unwrap()).len(), 1);
    }
}

#[test]
fn the_schema_table_and_the_format_stay_to_the_letter() {
    let db = awkward(Engine::Sqlite);
    db.execute("PRAGMA page_size = 1024; PRAGMA auto_vacuum = INCREMENTAL; VACUUM; CREATE TABLE late (id) -- last");
    let listing = "SELECT type, name, tbl_name, sql FROM sqlite_schema; SELECT * FROM sqlite_sequence ORDER BY 1;
        PRAGMA page_size; PRAGMA auto_vacuum; PRAGMA user_version; PRAGMA application_id";
    let before = db.lines(listing);
    shrink(&db).config(Cut::Related.config()).succeeds();
    assert_eq!(db.lines(listing), before);
}

#[test]
fn a_reader_is_waited_for_only_so_long() {
    let db = shop(Engine::Sqlite);
    let (before, call) = (state(&db), shrink(&db));
    db.execute("BEGIN; SELECT * FROM note");
    call.args(ONE_CUSTOMER).args(["--lock-timeout", "0"]).exits(1).says("--lock-timeout");
    db.execute("COMMIT");
    assert!(state(&db) == before);
}

#[test]
fn search_tables_that_cannot_follow_are_refused() {
    let db = shop(Engine::Sqlite);
    db.execute(
        "CREATE VIRTUAL TABLE found USING fts5(name);
         CREATE TRIGGER indexed AFTER INSERT ON customer BEGIN
             INSERT INTO found (rowid, name) VALUES (new.id, new.name);
         END;
         INSERT INTO found (rowid, name) SELECT id, name FROM customer;
         CREATE VIRTUAL TABLE words USING fts5(name, content='');
         INSERT INTO words (rowid, name) SELECT id, name FROM customer",
    );
    shrink(&db).args(ONE_CUSTOMER).exits(2).says("found is filled from customer");
    let linked =
        || shrink(&db).args(ONE_CUSTOMER).config("links: [{child: found, columns: [rowid], parent: customer}]");
    linked().exits(2).says("would empty words");
    linked().args(["--allow-empty"]).succeeds();
    assert_eq!(db.lines("SELECT name FROM found; SELECT rowid FROM words('Ben')"), ["Ada"]);
}

#[test]
fn a_search_table_does_not_carry_filtered_rows_into_a_copy() {
    let (db, copy) = (shop(Engine::Sqlite), Db::absent(Engine::Sqlite));
    db.execute(
        "CREATE VIRTUAL TABLE found USING fts5(name);
         CREATE TRIGGER indexed AFTER INSERT ON customer BEGIN
             INSERT INTO found (rowid, name) VALUES (new.id, new.name);
         END;
         INSERT INTO found (rowid, name) SELECT id, name FROM customer",
    );
    let run = || offcut("run").from(&db).to(&copy).args(["--filter", "customer=id = 1"]);
    run().exits(2).says("found is filled from customer");
    run().config("links: [{child: found, columns: [rowid], parent: customer}]").succeeds();
    assert_eq!(copy.lines("SELECT name FROM found"), ["Ada"]);
}
