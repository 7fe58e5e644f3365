//! Writers, migrations and a second run.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::place::{Place, Start, fill};
use super::scene::{Fault, SHRINK, Scene, Script, Side, launch, strace};
use super::{MERGE, NEW_DATABASE, REPLACE, TRUNCATE, asked_moments, moments};
use crate::support::{Db, Engine, Fate, Outcome, difference, offcut, optional_program};

on_every_engine!(
    writers_leave_a_result_of_one_moment,
    a_migration_of_the_source_gives_a_right_result_or_an_error,
    two_runs_to_one_database_do_not_mix,
);
on_engines!([postgres, mariadb, mysql]: a_migration_of_what_is_rewritten_is_not_lost);

/// Each transaction adds a customer with a purchase, removes the oldest, and stamps all the rest.
fn writers_leave_a_result_of_one_moment(engine: Engine) {
    let source = Db::new(engine);
    fill(&source, "new", 1);
    if engine == Engine::Sqlite {
        // A file this large is read on several connections.
        source.execute("PRAGMA journal_mode = WAL; CREATE TABLE ballast AS SELECT zeroblob(5000000) AS bytes");
    }
    let mut version = 4;
    let mut write = || {
        version += 1;
        source.execute(&format!(
            "BEGIN; INSERT INTO customer VALUES ({version}, '', ''); INSERT INTO purchase VALUES (1000 + {version}, {version}, 0, '');
             DELETE FROM purchase WHERE customer_id > 4 AND customer_id < {version} - 2;
             DELETE FROM customer WHERE id > 4 AND id < {version} - 2;
             UPDATE customer SET name = '{version}'; UPDATE purchase SET total = {version}; COMMIT"
        ));
    };
    (0..3).for_each(|_| write());
    for _ in 0..asked_moments().unwrap_or(2) {
        let copy = Db::new(engine);
        let run =
            offcut("run").from(&source).to(&copy).args(["--table", "customer", "--where", "id > 3", "--jobs", "3"]);
        let run = thread::spawn(|| run.succeeds());
        while !run.is_finished() {
            write();
        }
        run.join().unwrap();
        offcut("verify").db(&copy).succeeds();
        let stamps = copy.lines("SELECT DISTINCT name FROM customer; SELECT DISTINCT total FROM purchase");
        assert_eq!(stamps, [copy.value("SELECT max(id) FROM customer").as_str(); 2]);
        assert_eq!((copy.count("customer"), copy.count("purchase")), (4, 103));
    }
}

/// Plays the scene, and starts `work` at one of its requests. That waits for `work`, unless `work` seems to be waiting
/// for it. SQLite has no requests, so there `work` starts after so many milliseconds.
fn during<T: Send>(
    scene: &mut Scene,
    side: Side,
    at: usize,
    patience: u64,
    work: impl FnOnce() -> T + Send,
) -> (Outcome, T) {
    let ((go, may_go), (done, is_done)) = (mpsc::channel::<()>(), mpsc::channel::<()>());
    let proxy = scene.proxies.get(side as usize);
    let delay = Duration::from_millis(if proxy.is_some() { 0 } else { at as u64 });
    let meddler = move || {
        drop(go);
        let _ = is_done.recv_timeout(Duration::from_millis(patience));
        Fate::Delivered
    };
    match proxy {
        Some(proxy) => proxy.at(at, meddler),
        None => drop(meddler),
    }
    thread::scope(|scope| {
        let working = scope.spawn(move || {
            let (_done, _) = (done, may_go.recv());
            thread::sleep(delay);
            work()
        });
        let outcome = scene.play(Fault::None);
        // This also starts the work if the request never came.
        scene.settle();
        (outcome, working.join().unwrap())
    })
}

fn some_moments(scene: &Scene, side: Side, usual: usize) -> Vec<usize> {
    let (total, count) = (scene.requests.get(side as usize).copied().unwrap_or(30), asked_moments().unwrap_or(usual));
    let mut all: Vec<usize> = (1..=count).map(|step| step * total / (count + 1)).chain(moments(total, 1)).collect();
    all.dedup();
    all
}

/// Runs statements on a connection of their own. Says whether they all worked.
fn migrator(db: &Db, sql: String) -> impl FnOnce() -> bool + Send + use<> {
    let server = (db.engine != Engine::Sqlite).then(|| db.server().clone());
    let other = Db::lasting(db.engine, server, db.path().parent().unwrap(), &db.name);
    // As migration tools do. While it waits for a lock, so does any further connection of the run.
    let sql = if db.engine == Engine::Postgres { format!("SET lock_timeout = 400; {sql}") } else { sql };
    move || other.try_query(&sql).is_ok()
}

/// Each leaves a database that a run may also copy, and is one step.
fn migrations(engine: Engine) -> Vec<String> {
    let renames = ["name TO spare", "town TO name", "spare TO town"]
        .map(|names| format!("ALTER TABLE customer RENAME COLUMN {names};"));
    let rebuild = "CREATE TABLE next (id int PRIMARY KEY, customer_id int NOT NULL, total int, memo varchar(99),
        FOREIGN KEY (customer_id) REFERENCES customer (id)); INSERT INTO next SELECT * FROM purchase;";
    if engine.is_mysql() {
        let swap = "ALTER TABLE customer RENAME COLUMN name TO town, RENAME COLUMN town TO name";
        return [swap, "TRUNCATE purchase", "ALTER TABLE purchase DROP COLUMN memo"].map(String::from).to_vec();
    }
    let swap = format!(
        "{rebuild} ALTER TABLE purchase RENAME TO former; ALTER TABLE next RENAME TO purchase; DELETE FROM former"
    );
    let empty = if engine == Engine::Sqlite { "DELETE FROM purchase" } else { "TRUNCATE purchase" };
    [&renames.concat(), &swap, empty].map(|sql| format!("BEGIN; {sql}; COMMIT")).to_vec()
}

fn a_migration_of_the_source_gives_a_right_result_or_an_error(engine: Engine) {
    const SCRIPT: Script = Script(&[Start::NoFolder("jsonl")], "fail");
    let mut scene = Scene::new(engine, SCRIPT);
    let renew = |scene: &mut Scene| {
        scene.places[0] = Place::Database(Db::new(engine));
        fill(scene.source(), "new", 1);
        scene.reset();
    };
    for (index, sql) in migrations(engine).into_iter().enumerate() {
        renew(&mut scene);
        assert!(migrator(scene.source(), sql.clone())());
        assert_eq!(scene.play(Fault::None).status, Some(0));
        scene.settle();
        let right = [scene.after[1].clone(), scene.places[1].picture()];
        // MySQL's catalog has no snapshot, and takes several requests.
        let in_catalog = (3..8).filter(|_| engine.is_mysql() && index == 0);
        for at in in_catalog.chain(some_moments(&scene, Side::Source, 3)) {
            renew(&mut scene);
            let migrate = migrator(scene.source(), sql.clone());
            let (Outcome { status, stderr, .. }, _) = during(&mut scene, Side::Source, at, 150, migrate);
            let now = scene.places[1].picture();
            let is_right = if status == Some(0) {
                right.contains(&now)
            } else {
                now == scene.before[1] && stderr.contains("error: ")
            };
            assert!(
                is_right,
                "{sql} at {at} ended with {status:?}:\n{stderr}{}",
                difference(&now.shown, &right[0].shown)
            );
        }
    }
}

fn a_migration_of_what_is_rewritten_is_not_lost(engine: Engine) {
    for (script, side) in [(TRUNCATE, Side::Destination), (SHRINK, Side::Source)] {
        let mut scene = Scene::new(engine, script);
        for at in some_moments(&scene, side, 2) {
            let Some(Place::Database(db)) = scene.places.last() else { unreachable!() };
            let migrate = migrator(db, "ALTER TABLE purchase ADD COLUMN added int".into());
            let (Outcome { status, stderr, .. }, is_migrated) = during(&mut scene, side, at, 150, migrate);
            let Some(Place::Database(db)) = scene.places.last() else { unreachable!() };
            let case = format!("{script:?} at {at} ended with {status:?}:\n{stderr}");
            assert_eq!(db.try_query("SELECT added FROM purchase").is_ok(), is_migrated, "{case}");
            assert_eq!(db.count("purchase"), if status == Some(0) { 200 } else { 400 }, "{case}");
            scene.reset();
        }
    }
}

/// What the scene's places hold after runs that keep these customers, one after the other.
fn in_turn(scene: &mut Scene, conditions: &[&str]) -> Vec<Vec<String>> {
    for condition in conditions {
        launch(&[], &scene.arguments(|_, db| db.url()), condition, drop);
    }
    let shown = scene.pictures().into_iter().map(|picture| picture.shown).collect();
    scene.reset();
    shown
}

const CONDITIONS: [&str; 2] = ["id < 3", "id IN (1, 4)"];

/// Has `race` run both conditions at each moment. The outcome must be that of the runs that succeeded, in some order.
fn assert_unmixed(scene: &mut Scene, moments: Vec<usize>, race: impl Fn(&mut Scene, usize) -> [Outcome; 2]) {
    let [first, second] = CONDITIONS;
    let orders = [&[first][..], &[second], &[first, second], &[second, first]].map(|order| in_turn(scene, order));
    for at in moments {
        let [a, b] = race(scene, at);
        let case = format!("{:?} at {at}:\n{}\nand:\n{}", scene.script, a.stderr, b.stderr);
        let right = match [a.status, b.status] {
            [Some(0), Some(0)] if scene.script.1 != "fail" => &orders[2..],
            [Some(0), Some(1 | 2)] => &orders[..1],
            [Some(1 | 2), Some(0)] => &orders[1..2],
            statuses => panic!("{statuses:?} from {case}"),
        };
        let (shown, unfinished): (Vec<_>, Vec<_>) =
            scene.pictures().into_iter().map(|picture| (picture.shown, picture.unfinished)).unzip();
        assert!(right.contains(&shown), "{case}{}", difference(&shown[1], &right[0][1]));
        assert_eq!(unfinished.concat(), [""; 0], "{case}");
        scene.reset();
    }
}

fn two_runs_to_one_database_do_not_mix(engine: Engine) {
    for script in [NEW_DATABASE, REPLACE, MERGE].into_iter().take(asked_moments().unwrap_or(2)) {
        let mut scene = Scene::new(engine, script);
        let moments = some_moments(&scene, Side::Destination, 2);
        assert_unmixed(&mut scene, moments, |scene, at| {
            let arguments = scene.arguments(|_, db| db.url());
            during(scene, Side::Destination, at, 400, || launch(&[], &arguments, CONDITIONS[1], drop)).into()
        });
    }
}

/// Each change of a name is slowed down, so that the two commits overlap.
#[test]
fn two_runs_to_one_file_or_folder_do_not_mix() {
    if optional_program("strace").is_none() {
        return;
    }
    let slow = strace("rename,renameat,renameat2,link,linkat,unlink,unlinkat", "delay_enter=15ms");
    let scripts = [
        Script(&[Start::NoDatabase], "fail"),
        Script(&[Start::NoDump], "fail"),
        Script(&[Start::NoFolder("csv")], "fail"),
        Script(&[Start::NoFolder("csv")], "replace"),
        Script(&[Start::OldFolder("csv")], "replace"),
    ];
    for script in scripts {
        let count = asked_moments().unwrap_or(3);
        assert_unmixed(
            &mut Scene::new(Engine::Sqlite, script),
            (0..count).map(|step| step * 90 / count).collect(),
            |scene, at| {
                let arguments = scene.arguments(|_, db| db.url());
                thread::scope(|scope| {
                    let first = scope.spawn(|| launch(&slow, &arguments, CONDITIONS[0], drop));
                    thread::sleep(Duration::from_millis(at as u64));
                    let second = launch(&slow, &arguments, CONDITIONS[1], drop);
                    [first.join().unwrap(), second]
                })
            },
        );
    }
}
