//! `offcut init` proposes the links that a schema leaves undeclared, and a config that works.

use std::collections::BTreeSet;

use crate::support::{Db, Engine, Outcome, offcut, sample, shop};

on_every_engine!(polymorphic_and_named_links_are_proposed, zero_may_stand_for_no_parent, an_existing_config_is_kept);

/// Each link of a report, as `child(columns) parent`.
fn links(outcome: &Outcome) -> BTreeSet<String> {
    let report = outcome.report();
    let text = |link: &serde_json::Value| format!("{}({}) {}", link["child"], link["columns"][0], link["parent"]);
    report["links"].as_array().unwrap().iter().map(|link| text(link).replace('"', "").replace("public.", "")).collect()
}

fn proposed(db: &Db) -> (String, Outcome) {
    let config = offcut("init").from(db).args(["--output", "-"]).succeeds().stdout;
    println!("{config}");
    let verified = offcut("verify").db(db).config(&config).json().output();
    (config, verified)
}

#[test]
fn dropped_keys_are_found_again() {
    // Pagila does not declare this one, though it holds.
    let true_anyway = BTreeSet::from(["store(manager_staff_id) staff".to_owned()]);
    for name in ["pagila", "chinook"] {
        let Some(db) = sample(Engine::Postgres, name) else { return };
        let declared = links(&offcut("verify").db(&db).args(["--no-infer-links"]).json().succeeds());
        let drops = "SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) FROM pg_constraint WHERE contype = 'f'";
        db.execute_as_superuser(&db.lines(drops).join(";"));
        let found = links(&proposed(&db).1);
        assert_eq!(&found - &true_anyway, declared);
    }
}

fn polymorphic_and_named_links_are_proposed(engine: Engine) {
    let db = Db::with(
        engine,
        "CREATE TABLE users (id int PRIMARY KEY, parent_id int, session_id int);
         CREATE TABLE sessions (id int PRIMARY KEY);
         CREATE TABLE blog_entries (id int PRIMARY KEY, author_id int);
         CREATE TABLE comments (id int PRIMARY KEY, user_id int, subject_type varchar(30), subject_id int);
         CREATE TABLE django_content_type (id int PRIMARY KEY, app_label varchar(30), model varchar(30));
         CREATE TABLE stars (id int PRIMARY KEY, content_type_id int, object_id varchar(9));
         INSERT INTO users VALUES (1, NULL, 900), (2, 1, 901);
         INSERT INTO sessions VALUES (1), (2);
         INSERT INTO blog_entries VALUES (7, 2);
         INSERT INTO comments VALUES (1, 1, 'User', 2), (2, 2, 'Blog::Entry', 7), (3, 2, 'It''s gone', 5);
         INSERT INTO django_content_type VALUES (4, 'blog', 'entry');
         INSERT INTO stars VALUES (1, 4, '7')",
    );
    let (config, verified) = proposed(&db);
    let found: Vec<String> = links(&verified).into_iter().collect();
    let expected = [
        "blog_entries(author_id) users",
        "comments(subject_id) blog_entries",
        "comments(subject_id) users",
        "comments(user_id) users",
        "stars(content_type_id) django_content_type",
        "stars(object_id) blog_entries",
        "users(parent_id) users",
    ];
    assert_eq!(found, expected);
    assert!(verified.report()["links"].as_array().unwrap().iter().all(|link| link["orphans"] == 0));
    assert!(config.contains("100% of 3 sampled rows"));
    offcut("run").from(&db).to(&Db::new(engine)).config(config).succeeds();
}

fn zero_may_stand_for_no_parent(engine: Engine) {
    let db = Db::with(
        engine,
        "CREATE TABLE users (id int PRIMARY KEY); CREATE TABLE stores (id int PRIMARY KEY);
         CREATE TABLE comments (id int PRIMARY KEY, user_id int NOT NULL, store_id int NOT NULL);
         INSERT INTO users VALUES (1), (2); INSERT INTO stores VALUES (0), (1);
         INSERT INTO comments VALUES (1, 0, 0), (2, 0, 1), (3, 2, 0)",
    );
    let (config, verified) = proposed(&db);
    assert_eq!(Vec::from_iter(links(&verified)), ["comments(store_id) stores", "comments(user_id) users"]);
    assert_eq!(config.lines().filter(|line| line.contains("{child:") && line.contains("<> 0")).count(), 1);
    assert!(verified.report()["links"].as_array().unwrap().iter().all(|link| link["orphans"] == 0));
}

fn an_existing_config_is_kept(engine: Engine) {
    let db = shop(engine);
    let written = offcut("init").from(&db).succeeds();
    assert!(std::fs::read_to_string(written.folder.path().join("offcut.yaml")).unwrap().contains("targets:"));
    let refused = offcut("init").from(&db).file("offcut.yaml", "seed: 1").exits(2);
    refused.says("exists already");
    assert_eq!(std::fs::read_to_string(refused.folder.path().join("offcut.yaml")).unwrap(), "seed: 1");
}

#[test]
fn the_library_proposes_masks_alone() {
    let source = Db::with(Engine::Sqlite, "CREATE TABLE account (id int PRIMARY KEY, email text, plan text)");
    let config = offcut::Config { from: Some(source.url()), ..offcut::Config::default() };
    let rules = offcut::Job::new(config).propose_masks().unwrap();
    assert_eq!(Vec::from_iter(rules.into_iter().flat_map(|rule| rule.column)), ["email"]);
}
