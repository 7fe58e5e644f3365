use offcut::config::{Format, IfExists, OnConflict};
use serde_json::{Value, json};

use super::{demo_shop, plan, refusal, text_of};
use crate::support::{Db, Engine, offcut};

fn outline(text: &str) -> offcut::Config {
    offcut::config::Document::parse("job.json", text).unwrap().outline().clone()
}

#[test]
fn only_mapped_tables_get_rows_and_filters_follow_keys() {
    let shop = demo_shop();
    let outcome = plan(&shop, text_of(Format::Neosync)).succeeds();
    outcome.says("`cron_schedule`").says("`connection_id`");
    let mut kept = outcome.counts();
    kept.retain(|_, rows| *rows > 0);
    let products = shop.count("products WHERE category_id <= 4");
    assert_eq!(kept, [("categories".into(), 4), ("products".into(), products)].into());

    let wrong = text_of(Format::Neosync).replace("id <= 4", "idd <= 4");
    plan(&shop, wrong).exits(2).says("config.yaml:7:").says("where_clause");
}

#[test]
fn snake_case_and_the_apis_wrapper_mean_the_same() {
    let camel = text_of(Format::Neosync);
    let words = regex::Regex::new("([a-z])([A-Z])").unwrap();
    let snake =
        words.replace_all(camel, |found: &regex::Captures| format!("{}_{}", &found[1], found[2].to_lowercase()));
    assert!(snake.contains("subset_by_foreign_key_constraints"));
    assert_eq!(outline(&snake), outline(camel));
    assert_eq!(outline(&format!("{{\"job\": {camel}}}")), outline(camel));
}

#[test]
fn destination_options_become_if_exists() {
    let truncate = r#""truncateTable": {"truncateBeforeInsert": true}"#;
    for (options, mode) in [
        (truncate, (IfExists::Truncate, OnConflict::Fail)),
        (r#""truncateTable": {}"#, (IfExists::Fail, OnConflict::Fail)),
        (r#""onConflict": {"nothing": {}}"#, (IfExists::Merge, OnConflict::Skip)),
        (r#""onConflict": {"doNothing": true}"#, (IfExists::Merge, OnConflict::Skip)),
        (r#""onConflict": {"update": {}}"#, (IfExists::Merge, OnConflict::Update)),
    ] {
        let config = outline(&text_of(Format::Neosync).replace(truncate, options));
        assert_eq!((config.if_exists, config.on_conflict), mode, "{options}");
    }
}

#[test]
fn broken_keys_are_refused() {
    let said = refusal(&text_of(Format::Neosync).replace("Constraints\": true", "Constraints\": false"));
    assert!(said.contains("theirs:6:") && said.contains("leaves broken keys"), "{said}");
}

#[test]
fn transformers_become_masks_and_unmapped_columns_do_not_leak() {
    let shop = Db::with(
        Engine::Sqlite,
        "CREATE TABLE people (id int PRIMARY KEY, email text, motto text, added_later text);
         CREATE TABLE pets (owner int REFERENCES people);
         INSERT INTO people VALUES (123456, 'real@corp.example', 'as it was', 'a secret'); INSERT INTO pets VALUES (123456)",
    );
    let job = |email: Value, strategy: Value| {
        let mapping =
            |table, column, config| json!({"table": table, "column": column, "transformer": {"config": config}});
        let kept = || json!({"passthroughConfig": {}});
        json!({"source": {"options": {"postgres": {"newColumnAdditionStrategy": strategy}}}, "mappings": [
            mapping("people", "id", json!({"transformScrambleIdentityConfig": {}})),
            mapping("people", "email", email),
            mapping("people", "motto", kept()),
            mapping("pets", "owner", kept()),
        ]})
    };
    let email =
        || json!({"transformEmailConfig": {"preserveDomain": false, "excludedDomains": [], "emailType": "UUID_V4"}});
    let copy = Db::absent(Engine::Sqlite);
    offcut("run")
        .from(&shop)
        .to(&copy)
        .config(job(email(), Value::Null))
        .succeeds()
        .says("`email_type`")
        .says("no mapping");
    let masked = "id <> 123456 AND email <> 'real@corp.example' AND motto = 'as it was' AND added_later <> 'a secret'";
    assert_eq!(copy.count(&format!("people JOIN pets ON owner = id WHERE {masked}")), 1);

    plan(&shop, job(email(), json!({"haltJob": {}}))).exits(2).says("people.added_later");
    for (config, named) in [
        (json!({"transformJavascriptConfig": {"code": ""}}), "`transform_javascript_config`"),
        (json!({"transformEmailConfig": {"preserveDomain": true}}), "`preserve_domain`"),
    ] {
        assert!(refusal(&job(config, Value::Null).to_string()).contains(named));
    }
}

#[test]
fn each_transformer_gets_its_mask() {
    for (transformer, with) in [
        (json!({"transformEmailConfig": {"preserveLength": true}}), "email"),
        (json!({"transformFirstNameConfig": {"preserveLength": true}}), "scramble"),
        (json!({"generateInt64PhoneNumberConfig": {}}), "phone"),
        (json!({"transformPhoneConfig": {}}), "phone"),
        (json!({"generateCardNumberConfig": {}}), "scramble"),
        (json!({"generateUnixtimestampConfig": {}}), "date_shift"),
    ] {
        let job = json!({"mappings": [{"table": "t", "column": "c", "transformer": {"config": transformer}}]});
        assert_eq!(outline(&job.to_string()).masks.last().unwrap().with.to_string(), with, "{transformer}");
    }
}

#[test]
fn only_a_generated_column_may_take_its_default() {
    let shop = Db::with(Engine::Sqlite, "CREATE TABLE t (n int, twice int AS (n * 2)); INSERT INTO t VALUES (4)");
    let mapping = |column, name: &str| json!({"table": "t", "column": column, "transformer": {"config": {name: {}}}});
    let job = |name| json!({"mappings": [mapping("n", name), mapping("twice", "generateDefaultConfig")]});
    let copy = Db::absent(Engine::Sqlite);
    offcut("run").from(&shop).to(&copy).config(job("passthroughConfig")).succeeds();
    assert_eq!(copy.value("SELECT * FROM t"), "4|8");
    plan(&shop, job("generateDefaultConfig")).exits(2).says("only on generated columns");
}

#[test]
fn truncate_keeps_the_rows_of_unmapped_tables() {
    let create = |id: u32| {
        let rows = format!("INSERT INTO mapped VALUES ({id}); INSERT INTO unmapped VALUES ({id})");
        Db::with(Engine::Sqlite, &format!("CREATE TABLE mapped (id int); CREATE TABLE unmapped (id int); {rows}"))
    };
    let job = json!({
        "mappings": [{"table": "mapped", "column": "id", "transformer": {"config": {"passthroughConfig": {}}}}],
        "destinations": [{"options": {"postgresOptions": {"truncateTable": {"truncateBeforeInsert": true}}}}],
    });
    let destination = create(2);
    offcut("run").from(&create(1)).to(&destination).config(job).succeeds();
    assert_eq!(destination.value("SELECT * FROM mapped, unmapped"), "1|2");
}
