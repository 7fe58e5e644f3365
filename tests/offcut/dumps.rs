//! Dumps, and several destinations at once.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::{Cut, Db, Engine, Offcut, awkward, entries, offcut};

on_every_engine!(
    a_dump_loads_as_the_copy_that_a_database_gets,
    every_kind_of_dump_has_the_same_text_every_time,
    a_dump_holds_the_hooks_and_leaves_out_what_is_dropped,
);

const SHOP: &str = "
    CREATE TABLE account (id int PRIMARY KEY, name varchar(20));
    CREATE TABLE note (id int PRIMARY KEY, account_id int, FOREIGN KEY (account_id) REFERENCES account (id));
    INSERT INTO account VALUES (1, 'Ann'), (2, 'Bo'), (4, 'Cy');
    INSERT INTO note VALUES (1, 1), (2, 4);";

fn first_accounts(source: &Db) -> Offcut {
    offcut("run").from(source).args(["--table", "account", "--where", "id <= 3"])
}

fn text_of(path: &Path) -> Vec<u8> {
    let (bytes, mut text) = (fs::read(path).unwrap(), Vec::new());
    match path.extension().unwrap().to_str().unwrap() {
        "gz" => flate2::read::MultiGzDecoder::new(&bytes[..]).read_to_end(&mut text).map(|_| text).unwrap(),
        "zst" => zstd::decode_all(&bytes[..]).unwrap(),
        _ => bytes,
    }
}

fn a_dump_loads_as_the_copy_that_a_database_gets(engine: Engine) {
    let (source, copy, second, loaded) = (awkward(engine), Db::new(engine), Db::absent(engine), Db::new(engine));
    let job = offcut("run").from(&source).config(Cut::Related.config());
    let run = job.to(&copy).to(&second).args(["--to", "subset.sql"]).succeeds();
    loaded.load(text_of(&run.folder.path().join("subset.sql")));
    for result in [&loaded, &copy, &second] {
        Cut::Related.assert_result(result, &source);
    }
}

fn every_kind_of_dump_has_the_same_text_every_time(engine: Engine) {
    let source = awkward(engine);
    let names = ["a.sql", "a.sql.gz", "a.sql.zst"];
    let run = |jobs| {
        let run = first_accounts(&source).args(["--jobs", jobs, "--to", "-"]);
        run.args(names.iter().flat_map(|name| ["--to", name])).succeeds()
    };
    let (first, second) = (run("1"), run("4"));
    assert_eq!(entries(first.folder.path()), names);
    for name in names {
        let path = first.folder.path().join(name);
        assert!(fs::read(&path).unwrap() == fs::read(second.folder.path().join(name)).unwrap(), "{name} differs");
        assert!(String::from_utf8_lossy(&text_of(&path)) == first.stdout, "{name} is not what was printed");
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

fn a_dump_holds_the_hooks_and_leaves_out_what_is_dropped(engine: Engine) {
    let (source, loaded) = (Db::with(engine, SHOP), Db::new(engine));
    let config = "
        drop: [account]
        sql:
          before: ['CREATE TABLE log (step int, notes int) -- no semicolon']
          before_constraints: ['INSERT INTO log SELECT 1, count(*) FROM note;']
          after: ['DELETE FROM note WHERE id = 1', 'INSERT INTO log SELECT 2, count(*) FROM note']";
    loaded.load(offcut("run").from(&source).config(config).args(["--to", "-"]).succeeds().stdout);
    assert_eq!(loaded.lines("SELECT * FROM log ORDER BY 1"), ["1|2", "2|1"]);
    assert_eq!(loaded.lines("SELECT * FROM note"), ["2|NULL"]);
    assert!(!loaded.schema().to_lowercase().contains("references"), "{}", loaded.schema());
}

#[test]
fn a_file_is_replaced_only_when_asked() {
    let source = Db::with(Engine::Sqlite, SHOP);
    let run = |mode| first_accounts(&source).file("a.sql", "mine").args(["--to", "a.sql", "--if-exists", mode]);
    for mode in ["fail", "truncate", "merge"] {
        let refused = run(mode).exits(2);
        refused.says("a.sql already exists").says("--if-exists replace");
        assert_eq!(fs::read(refused.folder.path().join("a.sql")).unwrap(), b"mine");
    }
    let replaced = run("replace").succeeds();
    assert!(fs::read_to_string(replaced.folder.path().join("a.sql")).unwrap().ends_with("COMMIT;\n"));
}

#[test]
fn one_failed_destination_leaves_all_as_they_were() {
    let source = Db::with(Engine::Sqlite, SHOP);
    let run = first_accounts(&source).file("old.sql", "mine").config("{if_exists: replace, sql: {after: [nonsense]}}");
    let failed =
        run.args(["old.sql", "new.sql.gz", "-", "csv:rows", "new.db"].iter().flat_map(|to| ["--to", to])).exits(1);
    assert_eq!(failed.says("sql.after[0]").stdout, "");
    assert_eq!(entries(failed.folder.path()), ["config.yaml", "old.sql"]);
    assert_eq!(fs::read(failed.folder.path().join("old.sql")).unwrap(), b"mine");
}

#[test]
fn a_dump_of_many_pieces_keeps_their_order() {
    let sql =
        "CREATE TABLE account (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO account VALUES (1, 'Ann'), (4, 'Cy');
        CREATE TABLE note (account_id INT REFERENCES account, body TEXT);
        WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 4000)
        INSERT INTO note SELECT 1, printf('%01000d', n) FROM s";
    let (source, loaded) = (Db::with(Engine::Sqlite, sql), Db::new(Engine::Sqlite));
    let run = first_accounts(&source).args(["--to", "a.sql.gz", "--to", "a.sql.zst"]).succeeds();
    let text = text_of(&run.folder.path().join("a.sql.gz"));
    assert!(text == text_of(&run.folder.path().join("a.sql.zst")));
    loaded.load(text);
    assert_eq!(loaded.value("SELECT count(*) FROM note WHERE rowid = body + 0"), "4000");
}

#[test]
fn a_mistyped_destination_is_not_taken_for_a_file() {
    let source = Db::with(Engine::Sqlite, SHOP);
    for to in
        ["postgres:/db", "postgre://host/db", "host:5432/db", "me@host/db", "localhost/db", "a.sql.bz2", "a.csv", "."]
    {
        assert_eq!(entries(first_accounts(&source).args(["--to", to]).exits(2).folder.path()), [""; 0], "{to}");
    }
    for [first, second] in [["a.sql", "./a.sql"], ["csv:rows", "parquet:rows/"]] {
        first_accounts(&source).args(["--to", first, "--to", second]).exits(2).says("twice");
    }
}
