//! Servers and folders that stand in the way of a commit.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::NEW_DATABASE;
use super::place::{Place, Start};
use super::scene::{Fault, Scene, Script, Side, launch, strace};
use crate::mysql::wait_until;
use crate::support::{Db, Engine, Fate, Server, assert_same_rows, entries, offcut, optional_program, shop, skip};

#[test]
fn a_folder_that_is_replaced_stays_the_same_folder() {
    let mut scene = Scene::new(Engine::Sqlite, Script(&[Start::OldFolder("csv")], "replace"));
    // No stand-in can be made for a folder that holds another.
    for has_subfolder in [false, true] {
        let Place::Files(_, path, _) = &scene.places[1] else { unreachable!() };
        let (path, before) = (path.clone(), path.metadata().unwrap().ino());
        if has_subfolder {
            fs::create_dir(path.join("more")).unwrap();
        }
        assert_eq!(scene.play(Fault::None).status, Some(0));
        assert_eq!(path.metadata().unwrap().ino(), before);
        assert_eq!(fs::remove_dir(path.join("more")).is_ok(), has_subfolder);
        assert_eq!(scene.pictures(), scene.after);
        scene.reset();
    }
}

#[test]
fn what_is_written_to_a_folder_while_it_is_replaced_stays() {
    let Some(_) = optional_program("strace") else { return };
    let scene = Scene::new(Engine::Sqlite, Script(&[Start::OldFolder("csv")], "replace"));
    let Place::Files(_, path, _) = &scene.places[1] else { unreachable!() };
    let (before, names) = (path.metadata().unwrap().ino(), ["mine.txt", ".offcut-Ab12Cd.partial"]);
    let pause = strace("renameat2", "delay_exit=2s:when=1");
    let outcome = launch(&pause, &scene.arguments(|_, db| db.url()), "id < 3", |_| {
        wait_until("a stand-in has the folder's name", || path.metadata().unwrap().ino() != before);
        names.iter().for_each(|name| fs::write(path.join(name), "").unwrap());
    });
    assert_eq!((outcome.status, path.metadata().unwrap().ino()), (Some(0), before), "{}", outcome.stderr);
    assert_eq!(names.map(|name| path.join(name).exists()), [true; 2]);
}

#[test]
fn a_failure_after_the_first_commit_says_which_destinations_have_the_result() {
    if optional_program("strace").is_none() {
        return;
    }
    let mut scene = Scene::new(Engine::Sqlite, Script(&[Start::NoDump; 3], "fail"));
    let stderr = scene.play(Fault::Call("renameat2", 1, "error=EIO")).stderr;
    let [.., from, a, b, c] = &scene.arguments(|_, db| db.url())[..] else { unreachable!() };
    let expected = format!("the result is in {a} and {c}, but {b} failed").replace("--to=", "");
    assert!(stderr.contains(&expected), "{from}: {stderr}");
    let now = scene.pictures();
    assert_eq!([&now[1], &now[2], &now[3]], [&scene.after[1], &scene.before[2], &scene.after[3]]);
}

#[test]
fn a_reader_that_has_gone_leaves_the_other_destinations_as_they_were() {
    let source = shop(Engine::Sqlite);
    let mut run = offcut("run").from(&source).args(["--to", "a.db", "--to", "-", "--size", "100%"]);
    run.command.stdout(std::io::pipe().unwrap().1);
    assert_eq!(entries(run.exits(1).says("no other destination was changed").folder.path()), [""; 0]);
}

/// The sweep reaches these moments only when it is dense.
#[test]
fn a_statement_that_fails_at_the_start_of_a_load_publishes_nothing() {
    let mut scene = Scene::new(Engine::Postgres, NEW_DATABASE);
    assert!((3..6).all(|at| scene.suffer(Fault::Request(Side::Destination, at, Fate::DiskFull))));
}

#[test]
fn an_object_that_could_not_be_read_by_accident_is_not_left_out() {
    let mut scene = Scene::new(Engine::MariaDb, NEW_DATABASE);
    assert!(
        (3..scene.requests[0]).filter(|&at| scene.suffer(Fault::Request(Side::Source, at, Fate::DiskFull))).count() > 3
    );
}

#[test]
fn a_server_that_runs_out_of_room_keeps_what_it_had() {
    let server = Server::custom(Engine::MariaDb).set(&["innodb-data-file-path=ibdata1:12M:autoextend:max:16M"]).start();
    let notes = "CREATE TABLE note (id int PRIMARY KEY, body longtext); INSERT INTO note";
    let source = Db::with(Engine::MariaDb, &format!("{notes} SELECT seq, repeat('x', 1000000) FROM seq_1_to_30"));
    let copy = Db::on(&server);
    copy.execute(&format!("{notes} VALUES (99, 'mine')"));
    offcut("run").from(&source).to(&copy).args(["--if-exists", "truncate", "--size", "100%"]).exits(1).says("is full");
    assert_eq!(copy.lines("SELECT * FROM note"), ["99|mine"]);
    // It is too full even to drop a table.
    assert!(copy.tables().keys().all(|name| name == "note" || name.starts_with("_offcut_new_")));
}

#[test]
fn with_gtids_a_trigger_may_write_to_a_table_without_transactions() {
    if !Engine::MySql.is_available() {
        return skip("Oracle MySQL was not found: set OFFCUT_MYSQLD to its mysqld");
    }
    let settings = ["log-bin=log", "gtid-mode=on", "enforce-gtid-consistency=on", "log-bin-trust-function-creators=1"];
    let (server, notes) =
        (Server::custom(Engine::MySql).set(&settings).start(), "CREATE TABLE note (id int PRIMARY KEY);");
    let (source, copy) =
        (Db::with(Engine::MySql, &format!("{notes} INSERT INTO note VALUES (1), (2)")), Db::on(&server));
    copy.execute(&format!(
        "{notes} CREATE TABLE seen (id int) ENGINE MEMORY;
         CREATE TRIGGER noted AFTER INSERT ON note FOR EACH ROW INSERT INTO seen VALUES (NEW.id)"
    ));
    let schema = copy.schema();
    for mode in ["truncate", "merge"] {
        let outcome = offcut("run").from(&source).to(&copy).args(["--if-exists", mode, "--size", "100%"]).succeeds();
        assert_eq!((copy.count("note"), copy.count("seen"), &copy.schema()), (2, 0, &schema), "{}", outcome.stderr);
    }
    offcut("shrink").db(&copy).args(["--yes", "--filter", "note=id = 1"]).succeeds();
    assert_eq!((copy.count("note"), copy.schema()), (1, schema));
}

#[test]
fn more_tables_than_the_server_can_lock_lose_nothing() {
    let server = Server::custom(Engine::Postgres).set(&["max_connections=12", "max_locks_per_transaction=10"]).start();
    let (source, copy) = (Db::new(Engine::Postgres), Db::on(&server));
    for (db, table) in [&source, &copy].into_iter().flat_map(|db| (0..400).map(move |table| (db, table))) {
        db.execute(&format!("CREATE TABLE t{table} (id int PRIMARY KEY, body text UNIQUE)"));
    }
    source.execute("INSERT INTO t0 VALUES (1), (2)");
    copy.execute("INSERT INTO t0 VALUES (7)");
    let run = offcut("run").from(&source).to(&copy).args(["--if-exists", "truncate", "--table", "t0"]);
    run.exits(1).says("cannot lock so many tables").says("max_locks_per_transaction");
    assert_eq!((copy.value("SELECT id FROM t0"), copy.tables().len()), ("7".into(), 400));
}

#[test]
fn a_view_that_fails_on_the_subset_is_emptied_by_a_shrink_as_by_a_run() {
    let (db, copy) = (shop(Engine::Postgres), Db::new(Engine::Postgres));
    db.execute(
        "CREATE MATERIALIZED VIEW share AS SELECT 100 / count(*) AS n, max(name) FROM customer WHERE id > 1;
         CREATE MATERIALIZED VIEW again AS TABLE share; CREATE MATERIALIZED VIEW names AS SELECT name FROM customer",
    );
    let keep = ["--table", "customer", "--where", "id = 1", "--others", "related"];
    offcut("run").from(&db).to(&copy).args(keep).succeeds();
    offcut("shrink").db(&db).args(keep).args(["--yes"]).succeeds().says("share is left unpopulated: division by zero");
    assert_same_rows(&db, &copy);
    for db in [db, copy] {
        assert_eq!(db.lines("SELECT matviewname FROM pg_matviews WHERE ispopulated; TABLE names"), ["names", "Ada"]);
    }
}
