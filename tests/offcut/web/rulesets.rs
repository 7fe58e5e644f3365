//! Writing rulesets.

use serde_json::{Value, json};

use super::site::Site;
use crate::support::{Engine, shop};

#[test]
fn text_is_kept_as_typed_and_no_change_is_lost() {
    let site = Site::start();
    let text = "# Why\r\nseed: 007\r\n\r\ntargets:   # few\r\n  - {table: a, percent: 5%}\r\n";
    let ruleset = site.post("/rulesets", json!({"name": "Dev", "config": text, "secret": "s"})).ok();
    assert_eq!((&ruleset["config"], &ruleset["notes"]), (&json!(text), &json!([])));
    site.post("/rulesets", json!({"name": " dev ", "config": ""})).refused(400, "already a ruleset");

    let (path, change) = (format!("/rulesets/{}", ruleset["id"]), json!({"name": "Dev", "config": "", "revision": 1}));
    assert_eq!(site.put(&path, change.clone()).ok()["has_secret"], true);
    site.put(&path, change).refused(409, "someone else");
    assert_eq!(site.put(&path, json!({"name": "Dev", "config": "", "secret": ""})).ok()["has_secret"], false);
    site.delete(&path).ok();
    site.get(&path).refused(404, "no ruleset");
}

#[test]
fn mistakes_are_found_on_their_lines() {
    let db = shop(Engine::Sqlite);
    let site = Site::for_databases(&[&db]);
    let source = site.connect("source", &db.url()).id();
    let check = |config: &str| site.post("/rulesets/check", json!({"config": config, "source": source}));
    assert_eq!(check("seed: 1\ntargts: []").refused(400, "targts")["location"]["line"], 2);
    let problem = &check("targets:\n  - table: custmer\n").ok()["problem"];
    assert_eq!((&problem["location"]["line"], &problem["hint"]), (&json!(2), &json!("did you mean `customer`?")));
    assert_eq!(check("targets: [{table: customer, rows: 1}]").ok()["problem"], Value::Null);
    let keys = &site.get("/rulesets/schema").ok()["properties"];
    assert!(keys.get("targets").is_some() && keys.get("from").is_none());
}

#[test]
fn other_tools_configs_are_stored_as_ours() {
    let db = shop(Engine::Sqlite);
    let site = Site::for_databases(&[&db]);
    let source = site.connect("source", &db.url()).id();
    let login = json!({"user_name": "me", "host": "prod", "port": 5432, "db_name": "shop", "password": "marker"});
    let condenser = json!({"db_type": "postgres", "source_db_connection_info": login, "initial_targets": [{"table": "main.customer", "where": "id = 1"}]});
    let datamasque = "version: '1.0'\ntasks:\n  - {type: subset, mode: in_place, defaults: {target_percent: 90}, include: [{table: main.customer}]}\n";
    site.ruleset(datamasque).refused(400, "needs a source");
    for (name, text) in [("Condenser", condenser.to_string()), ("DataMasque", datamasque.to_owned())] {
        let ruleset = site.post("/rulesets", json!({"name": name, "config": text, "source": source})).ok();
        assert!(
            ruleset["notes"][0].as_str().unwrap().contains(name) && !ruleset.to_string().contains("marker"),
            "{ruleset}"
        );
        let tables = |question: Value| site.post("/preview", question).ok()["tables"].clone();
        assert_eq!(
            tables(json!({"source": source, "ruleset": ruleset["id"]})),
            tables(json!({"source": source, "config": text}))
        );
    }
}

#[test]
fn a_suggestion_gives_the_size_asked_for() {
    let site = Site::start();
    let source = site.post("/demo", Value::Null).ok()["source"].clone();
    let config = site.post(&format!("/connections/{source}/suggest"), json!({"size": "20%"})).ok()["config"].clone();
    let report = site.post("/preview", json!({"source": source, "config": config})).ok();
    let sum =
        |key: &str| report["tables"].as_array().unwrap().iter().map(|table| table[key].as_f64().unwrap()).sum::<f64>();
    assert!(
        (0.18..0.22).contains(&(sum("rows") / sum("source_rows"))) && config.as_str().unwrap().contains('#'),
        "{config}"
    );
}
