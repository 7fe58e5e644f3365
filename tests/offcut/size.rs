//! `--size` lands near the request, with a config that gives the same rows, or says why it cannot.

use crate::support::{Db, Engine, Outcome, offcut, sample, shop};

on_every_engine!(
    samples_land_within_a_tenth,
    targets_without_an_amount_are_scaled,
    what_cannot_be_reached_is_explained
);

fn total(outcome: &Outcome) -> f64 {
    outcome.counts().values().sum::<u64>() as f64
}

fn samples_land_within_a_tenth(engine: Engine) {
    for name in [if engine == Engine::Postgres { "pagila" } else { "sakila" }, "chinook"] {
        let Some(source) = sample(engine, name) else { return };
        let rows = source.counts().values().sum::<u64>() as f64;
        for percent in [5.0, 20.0, 50.0] {
            let sized = offcut("plan").from(&source).args(["--size", &format!("{percent}%")]).json().succeeds();
            let (config, share) = (sized.report()["config"].as_str().unwrap().to_owned(), total(&sized) / rows * 100.0);
            println!("{name} at {percent}%: {share:.2}%\n{config}");
            assert!((share / percent - 1.0).abs() <= 0.1);
            assert!(sized.counts().values().all(|&rows| rows > 0), "{:?}", sized.counts());
            assert_eq!(offcut("plan").from(&source).config(config).json().succeeds().counts(), sized.counts());
        }
    }
}

#[test]
fn the_entity_is_the_hub_of_the_schema() {
    let folder = tempfile::tempdir().unwrap();
    let shop = folder.path().join("shop.db");
    offcut::demo::create(&shop).unwrap();
    let report = offcut("plan").args(["--size", "10%", "--from"]).args([shop]).json().succeeds().report();
    assert!(report["config"].as_str().unwrap().starts_with("targets:\n  - table: customers\n"), "{}", report["config"]);
}

/// 400 people with five posts each, and 600 log lines that are linked to nothing.
fn people(engine: Engine) -> Db {
    let values = |count: u32, row: fn(u32) -> String| (1..=count).map(row).collect::<Vec<_>>().join(", ");
    Db::with(
        engine,
        &format!(
            "CREATE TABLE person (id int PRIMARY KEY);
             CREATE TABLE post (id int PRIMARY KEY, person_id int NOT NULL, FOREIGN KEY (person_id) REFERENCES person (id));
             CREATE TABLE log (id int PRIMARY KEY);
             INSERT INTO person VALUES {}; INSERT INTO post VALUES {}; INSERT INTO log VALUES {}",
            values(400, |id| format!("({id})")),
            values(2000, |id| format!("({id}, {})", id % 400 + 1)),
            values(600, |id| format!("({id})")),
        ),
    )
}

fn targets_without_an_amount_are_scaled(engine: Engine) {
    let (source, copy) = (people(engine), Db::new(engine));
    let chosen = offcut("run").from(&source).to(&copy).args(["--size", "20%"]).json().succeeds();
    assert!((540.0..=660.0).contains(&total(&chosen)));
    assert_eq!(copy.counts(), chosen.counts());
    assert!(copy.count("log") > 0 && copy.count("post") == 5 * copy.count("person"));

    let config = "size: 20%\ntargets: [{table: person, where: id > 100}, {table: log, rows: 300}]";
    let scaled = offcut("plan").from(&source).config(config).json().succeeds();
    assert!((540.0..=660.0).contains(&total(&scaled)));
    assert_eq!(scaled.counts()[&engine.reported("log")], 300);

    let related =
        offcut("plan").from(&source).args(["--table", "person", "--others", "related", "--size", "50%"]).json();
    assert!((1350.0..=1650.0).contains(&total(&related.succeeds())));
    offcut("plan")
        .from(&source)
        .args(["--table", "person", "--rows", "5", "--size", "9%"])
        .exits(2)
        .says("nothing to scale");
}

fn what_cannot_be_reached_is_explained(engine: Engine) {
    let source = people(engine);
    let plan = |config: &str| offcut("plan").from(&source).config(config).succeeds();
    plan("size: 5%\nwhole: [log]").says("cannot be reached").says("600 of");
    plan("size: 90%\ntargets: [{table: log}]").says("the nearest is 20.0%").says("2,000 of");

    let (source, copy) = (shop(engine), Db::absent(engine));
    let run = |limit: &str| {
        offcut("run").from(&source).to(&copy).args(["--table", "customer", "--rows", "3", "--max-rows", limit])
    };
    run("8").exits(1).says("9 rows");
    assert!(!copy.exists());
    run("9").succeeds();
}

#[test]
fn a_share_outside_the_whole_is_refused() {
    for size in ["--size=150%", "--size=0%", "--size=-5%"] {
        offcut("plan").args(["--from", "any.db", size]).exits(2).says("above 0% and at most 100%");
    }
}
