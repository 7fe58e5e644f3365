//! Shapes that grow: deep chains, links with no index, and memory.

use crate::support::{Db, Engine, assert_same_rows, offcut};

on_every_engine!(a_deep_chain_is_followed_both_ways, a_job_stops_at_its_memory_limit);

/// A table too large to be counted is read ahead, and one of middling size comes with its keys.
#[test]
fn a_shrink_of_large_tables_keeps_what_a_run_copies() {
    let source = Db::with(
        Engine::Postgres,
        "CREATE TABLE person AS SELECT g AS id FROM generate_series(1, 5000) g; ALTER TABLE person ADD PRIMARY KEY (id);
         CREATE TABLE post (id int PRIMARY KEY, person_id int NOT NULL REFERENCES person);
         CREATE TABLE view (post_id int NOT NULL REFERENCES post, agent text);
         INSERT INTO post SELECT g, g % 5000 + 1 FROM generate_series(1, 10000) g;
         INSERT INTO view SELECT g % 10000 + 1, repeat(md5(g::text), 8) FROM generate_series(1, 20000) g; ANALYZE",
    );
    let (copy, keep) = (Db::new(Engine::Postgres), ["--table", "person", "--where", "id % 5 = 0"]);
    offcut("run").from(&source).to(&copy).args(keep).succeeds();
    offcut("shrink").db(&source).args(keep).args(["--yes"]).succeeds();
    assert_eq!(source.counts().into_values().collect::<Vec<_>>(), [1000, 2000, 4000]);
    assert_same_rows(&source, &copy);
}

const LINK: &str = "links: [{child: version, columns: [previous], parent: version, gather: targets}]";

/// 3,000 rows, each of which refers to the one before, with no index and no declared key.
fn chain(engine: Engine) -> Db {
    let rows: Vec<String> = (2..=3000).map(|id| format!("({id}, {})", id - 1)).collect();
    let table = "CREATE TABLE version (id int PRIMARY KEY, previous int)";
    Db::with(engine, &format!("{table}; INSERT INTO version VALUES (1, NULL), {}, (5000, NULL)", rows.join(", ")))
}

fn a_deep_chain_is_followed_both_ways(engine: Engine) {
    let db = chain(engine);
    let plan = || offcut("plan").from(&db).config(format!("targets: [{{table: version, where: id = 1000}}]\n{LINK}"));
    let report = plan().json().succeeds().report();
    let link = &report["links"][0];
    assert_eq!([&report["tables"][0]["rows"], &link["gathered"], &link["needed"]], [3000, 2000, 999]);

    let statement = link["missing_index"].as_str().unwrap();
    assert!(plan().succeeds().stdout.contains(statement));
    db.execute(statement);
    let report = plan().json().succeeds().report();
    assert_eq!((&report["tables"][0]["rows"], report["links"][0]["missing_index"].is_null()), (&3000.into(), true));
}

fn a_job_stops_at_its_memory_limit(engine: Engine) {
    let (source, copy) = (chain(engine), Db::new(engine));
    let run = |limit: &str| {
        let config = format!("targets: [{{table: version, where: id = 1}}]\n{LINK}");
        offcut("run").from(&source).to(&copy).config(config).args(["--memory-limit", limit])
    };
    run("1MB").exits(1).says("more than its 1 MB of memory");
    assert!(copy.tables().is_empty());
    run("1GB").succeeds();
    assert_eq!(copy.count("version"), 3000);
}
