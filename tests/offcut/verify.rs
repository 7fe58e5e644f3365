//! `offcut verify` finds every broken link, and nothing else.

use std::collections::BTreeMap;

use crate::support::{Engine, Outcome, awkward, offcut, shop};

on_every_engine!(declared_links_are_checked, configured_links_are_checked);

/// The orphans of each table that has any.
fn orphans(outcome: &Outcome) -> BTreeMap<String, u64> {
    let report = outcome.report();
    let broken = report["links"].as_array().unwrap().iter().filter(|link| link["orphans"] != 0);
    let name = |link: &serde_json::Value| link["child"].as_str().unwrap().trim_start_matches("public.").to_owned();
    broken.map(|link| (name(link), link["orphans"].as_u64().unwrap())).collect()
}

/// Keys that match only by collation, padding or affinity are not broken, nor is a key that is partly NULL.
fn declared_links_are_checked(engine: Engine) {
    let db = awkward(engine);
    let verify = || offcut("verify").args(["--db", &db.reader_url()]);
    let mut expected = BTreeMap::from([("old_order".to_owned(), 1)]);
    if engine == Engine::Postgres {
        expected.insert("meter".to_owned(), 20);
    }
    assert_eq!(orphans(&verify().json().exits(1)), expected);
    assert!(verify().exits(1).stdout.contains("old_order"));

    db.execute("DELETE FROM old_order WHERE id = 2");
    if engine == Engine::Postgres {
        db.execute("DELETE FROM meter_raw");
    }
    assert_eq!(orphans(&verify().json().succeeds()), BTreeMap::new());
}

fn configured_links_are_checked(engine: Engine) {
    let db = shop(engine);
    db.execute(
        "CREATE TABLE remark (kind varchar(9), subject_id int);
         INSERT INTO remark VALUES ('customer', 3), ('country', 3), ('country', 3), ('country', NULL), ('other', 99)",
    );
    assert_eq!(orphans(&offcut("verify").db(&db).json().exits(1))["remark"], 2);
    offcut("verify").db(&db).args(["--no-infer-links"]).succeeds();
    let link = |rest: &str| format!("links: [{{child: remark, {rest}}}]");
    let verify = |rest: &str| offcut("verify").db(&db).args(["--no-infer-links"]).config(link(rest)).json();
    verify("columns: [subject_id], parent: customer, when: kind = 'customer'").succeeds();
    verify("columns: [{sql: subject_id - 1}], parent: country, when: kind = 'country'").succeeds();
    assert_eq!(
        orphans(&verify("columns: [subject_id], parent: country, when: kind = 'country'").exits(1))["remark"],
        2
    );
    assert_eq!(orphans(&verify("columns: [subject_id], parent: country").exits(1))["remark"], 4);
    verify("columns: [subject_id], parent: nowhere").exits(2).says("config.yaml:1:");
}
