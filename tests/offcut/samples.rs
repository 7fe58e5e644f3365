//! Public databases that were not written for these tests.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::support::{
    Db, Engine, assert_copy, assert_rows_from, assert_same_rows, assert_same_schema, offcut, sample, samples,
};

#[derive(Deserialize)]
struct Case {
    name: String,
    sample: String,
    config: serde_json::Value,
    rows: BTreeMap<String, u64>,
}

on_every_engine!(every_case_gives_its_counts, chinook_is_sampled_alike);

fn every_case_gives_its_counts(engine: Engine) {
    let Some(folder) = samples() else { return };
    let cases: Vec<Case> = serde_json::from_slice(&std::fs::read(folder.join("cases.json")).unwrap()).unwrap();
    let suffix = format!(".{}", engine.dialect());
    let mut sources = BTreeMap::new();
    for case in &cases {
        let Some(name) = case.sample.strip_suffix(&suffix) else { continue };
        println!("{}: {}", case.sample, case.name);
        let is_first = !sources.contains_key(name);
        let source = sources.entry(name).or_insert_with(|| sample(engine, name).unwrap());
        let copy = Db::new(engine);
        let mut config = case.config.clone();
        config["infer_links"] = false.into();
        let run = offcut("run").from(source).to(&copy).config(&config).json().succeeds();
        assert_eq!(copy.counts(), case.rows);
        assert_eq!(run.counts(), case.rows);
        assert_eq!(offcut("plan").from(source).config(&config).json().succeeds().counts(), case.rows);
        offcut("verify").db(&copy).args(["--no-infer-links"]).succeeds();
        if is_first {
            assert_copy(&copy, source);
        }
    }
    assert!(!sources.is_empty(), "no case is for {suffix}");
}

/// One database, in each engine's own types and spelling of names.
fn chinook_is_sampled_alike(engine: Engine) {
    let Some(source) = sample(engine, "chinook") else { return };
    let copy = Db::new(engine);
    offcut("run").from(&source).to(&copy).args(["--table", "customer", "--percent", "10"]).succeeds();
    assert_rows_from(&copy, &source);
    assert_eq!(copy.counts().into_values().sum::<u64>(), 508);
}

#[test]
fn the_schema_of_musicbrainz_comes_through_whole() {
    let Some(source) = sample(Engine::Postgres, "musicbrainz") else { return };
    let copy = Db::new(Engine::Postgres);
    // An ordinary owner may not create all of its extensions.
    let arguments = ["--to", &copy.superuser_url(), "--table", "musicbrainz.artist", "--percent", "5", "--allow-empty"];
    let run = offcut("run").from(&source).args(arguments).json().succeeds();
    // PostgreSQL respells some expressions each time that it reads its own dump.
    let restored = Db::new(Engine::Postgres);
    restored.load_as_superuser(source.schema());
    assert_same_schema(&copy, &restored);
    assert_eq!(run.counts().len(), source.tables().len());
}

#[test]
fn the_schema_of_gitlab_comes_through_whole() {
    let Some(source) = sample(Engine::Postgres, "gitlab") else { return };
    source.execute_as_superuser("GRANT SELECT ON ALL TABLES IN SCHEMA public TO offcut_owner");
    let copy = Db::new(Engine::Postgres);
    offcut("run").from(&source).to(&copy).args(["--table", "projects", "--percent", "5", "--allow-empty"]).succeeds();
    assert_same_schema(&copy, &source);
    assert!(copy.count("schema_migrations") > 0);
    assert_same_rows(&copy, &source);
}
