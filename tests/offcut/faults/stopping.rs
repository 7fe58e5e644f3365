//! Ctrl-C, and servers that say nothing.

use std::net::TcpListener;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use super::place::Place;
use super::scene::{Fault, SHRINK, Scene, Side, launch};
use super::{NEW_DATABASE, REPLACE, asked_moments, moments};
use crate::mysql::wait_until;
use crate::support::{Db, Engine, Fate, offcut, shop, succeed};

on_every_engine!(ctrl_c_ends_a_query_and_a_wait_for_a_lock);
on_engines!([postgres, mariadb, mysql]:
    a_server_that_falls_silent_is_given_up,
    a_server_that_never_greets_is_given_up,
    a_long_query_is_waited_for,
);

/// The promise is two seconds, which a machine that is running other tests cannot be held to.
fn assert_prompt(taken: Duration, case: &str) {
    println!("Ctrl-C took {taken:?}");
    assert!(taken < Duration::from_secs(if asked_moments().is_some() { 2 } else { 8 }), "{case}: {taken:?}");
}

/// Interrupts the scene's command once it `is_stuck`.
fn interrupt(scene: &Scene, condition: &str, is_stuck: impl Fn() -> bool) {
    let mut signalled = Instant::now();
    let outcome = launch(&[], &scene.arguments(|_, db| db.url()), condition, |process| {
        wait_until("the command is stuck", is_stuck);
        succeed(Command::new("sh").args(["-c", &format!("kill -s INT {process}")]));
        signalled = Instant::now();
    });
    assert_prompt(signalled.elapsed(), condition);
    assert_eq!(outcome.says("error: cancelled").status, Some(1));
}

fn ctrl_c_ends_a_query_and_a_wait_for_a_lock(engine: Engine) {
    for script in [REPLACE, SHRINK] {
        let (scene, lookout) = (Scene::new(engine, script), Db::new(engine));
        let Some(Place::Database(written)) = scene.places.last() else { unreachable!() };
        // SQLite has no sessions to list, and needs only a moment to get stuck.
        let is_listed = |waits: [&str; 2], db: &Db| {
            if engine == Engine::Sqlite {
                thread::sleep(Duration::from_millis(500));
                return true;
            }
            let wait = waits[usize::from(engine.is_mysql())];
            lookout.sessions().iter().any(|session| session.contains(&db.name) && session.contains(wait))
        };
        let endless = match engine {
            Engine::Sqlite => "id IN (WITH n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n)",
            Engine::Postgres => "pg_sleep(600) IS NULL",
            _ => "SLEEP(600 + id) = 0",
        };
        let is_querying = || is_listed(["|PgSleep|", "|User sleep|"], scene.source());
        interrupt(&scene, endless, is_querying);
        wait_until("the query has ended", || engine == Engine::Sqlite || !is_querying());
        assert_eq!(scene.pictures(), scene.before);

        written.execute("BEGIN; SELECT count(*) FROM purchase");
        let is_waiting = || is_listed(["|relation|", "metadata lock|"], written);
        interrupt(&scene, "id < 3", is_waiting);
        wait_until("the wait has ended", || engine == Engine::Sqlite || !is_waiting());
        written.execute("COMMIT");
        assert_eq!(scene.pictures(), scene.before);
    }
}

fn a_server_that_falls_silent_is_given_up(engine: Engine) {
    let cases = [(NEW_DATABASE, Side::Source), (REPLACE, Side::Destination), (SHRINK, Side::Source)];
    let one = |(script, side), fate, step: usize| {
        let mut scene = Scene::new(engine, script);
        let all = moments(scene.requests[side as usize], asked_moments().unwrap_or(3));
        let at = all[step.min(all.len() - 1)];
        let has_failed = match fate {
            Some(fate) => scene.suffer(Fault::Request(side, at, fate)),
            None => scene.suffer(Fault::Signal(side, at, "INT", Fate::Frozen)),
        };
        assert_prompt(scene.slowest_stop, &format!("{script:?} at {at} of {:?}", scene.requests));
        scene.suffer(Fault::None);
        has_failed
    };
    let mut failures = 0;
    // They mostly wait, and so go side by side.
    // A shrink is run apart: its frozen COPY would block the DROP DATABASE of any other session on PostgreSQL.
    let rounds = asked_moments().map_or(0..1, |count| 0..count);
    for (round, is_shrink) in rounds.flat_map(|round| [(round, false), (round, true)]) {
        failures += thread::scope(|scope| {
            let fates = [Some(Fate::Stalled), Some(Fate::Frozen), None];
            let all = cases.into_iter().flat_map(|case| fates.map(|fate| (case, fate))).enumerate();
            let step = |index: usize| asked_moments().map_or((index + index / 3) % 3, |_| round);
            let threads: Vec<_> = all
                .filter(|(_, ((script, _), _))| (script.1 == SHRINK.1) == is_shrink)
                .map(|(index, (case, fate))| (case, fate, step(index)))
                .map(|(case, fate, step)| scope.spawn(move || one(case, fate, step)))
                .collect();
            threads.into_iter().map(|thread| usize::from(thread.join().unwrap())).sum::<usize>()
        });
    }
    assert!(failures >= 3, "the silence has missed the runs");
}

fn a_server_that_never_greets_is_given_up(engine: Engine) {
    let (source, silent) = (shop(engine), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("{}://me@{}/db?connect_timeout=1", engine.dialect(), silent.local_addr().unwrap());
    for [from, to] in [[&url, &source.url()], [&source.url(), &url]] {
        offcut("run").args(["--from", from, "--to", to, "--table", "customer"]).exits(1).says("not answer");
    }
}

/// Both ends are silent for longer than a stuck server may be.
fn a_long_query_is_waited_for(engine: Engine) {
    let sleep = if engine.is_mysql() { "SLEEP(5.5) = 0" } else { "pg_sleep(5.5) IS NOT NULL" };
    let source = Db::with(engine, "CREATE TABLE note (id int PRIMARY KEY); INSERT INTO note VALUES (1)");
    let configs = [
        serde_json::json!({"targets": [{"table": "note", "where": sleep}]}),
        serde_json::json!({"size": "100%", "sql": {"after": [format!("SELECT {sleep}")]}}),
    ];
    thread::scope(|scope| {
        for config in configs {
            scope.spawn(|| {
                let copy = Db::new(engine);
                let [from, to] = [&source, &copy].map(|db| db.url() + "?connect_timeout=1");
                offcut("run").args(["--from", &from, "--to", &to]).config(config).succeeds();
                assert_eq!(copy.count("note"), 1);
            });
        }
    });
}
