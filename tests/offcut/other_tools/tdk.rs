use offcut::config::{Format, IfExists};

use super::{demo_shop, plan, refusal, text_of, translated};
use crate::support::{Db, Engine, offcut, sample};

fn keep(tables: &str) -> String {
    format!("default_config:\n  mode: KEEP\ntables:\n{tables}")
}

#[test]
fn the_published_results_on_pagila_hold() {
    let Some(pagila) = sample(Engine::Postgres, "pagila") else { return };
    pagila.execute_as_superuser(&format!("ALTER DATABASE {} SET timezone = 'UTC'", pagila.name));
    let counts = |tables: &str| plan(&pagila, keep(tables)).succeeds().counts();

    let kept = counts("  - {table_name_with_schema: public.film, filter: film_id = 9}");
    assert_eq!([kept["public.film"], kept["public.inventory"], kept["public.rental"]], [1, 5, 12]);
    let kept = counts("  - table_name_with_schema: public.rental\n    filter: rental_date < '2022-07-01'");
    assert_eq!(kept["public.rental"], 3649);
    let kept = counts(
        "  - {table_name_with_schema: public.rental, filter: inventory_id between 41 and 45, target_ratio: 0.5}",
    );
    assert_eq!(kept["public.rental"], 6);

    // The last one is run with TDK's own command line.
    let tenth = keep(
        "  - {table_name_with_schema: public.rental, target_ratio: 0.1}\n  \
           - {table_name_with_schema: public.payment, target_ratio: 0.1}",
    );
    let copy = Db::new(Engine::Postgres);
    let jdbc = |db: &Db| format!("jdbc:postgresql://127.0.0.1:{}/{}", db.server().port, db.name);
    offcut("--input-url")
        .args([&jdbc(&pagila), "--input-username", "offcut_owner", "--input-password", "p@ss/word"])
        .args(["--output-url", &jdbc(&copy), "--output-username=offcut_owner", "--output-password", "-x"])
        .args(["--config-file", "tdk.yaml"])
        .file("tdk.yaml", tenth)
        .succeeds();
    let mut expected = pagila.counts();
    expected.extend([("public.rental".into(), 1605), ("public.payment".into(), 1605)]);
    assert_eq!(copy.counts(), expected);
}

fn a_tables_own_ratio_replaces_the_default(engine: Engine) {
    let values: Vec<String> = (1..=100).map(|id| format!("({id})")).collect();
    let table =
        |name| format!("CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES {};", values.join(","));
    let db = Db::with(engine, &["a", "b", "c", "d", "e"].map(table).concat());
    let config = "
        default_config: {mode: KEEP, target_ratio: 0.07}
        tables:
          - {table_name_with_schema: A, target_ratio: 0.5}
          - {table_name_with_schema: b, target_ratio: 1}
          - {table_name_with_schema: c, filter: 'WHERE id <= 30; -- a third'}
          - {table_name_with_schema: d, target_row_number: 9}";
    let counts = plan(&db, config).succeeds().counts();
    assert_eq!(counts.into_values().collect::<Vec<_>>(), [50, 100, 3, 9, 7]);
    offcut("convert").file("tdk.yaml", config).args(["tdk.yaml"]).exits(2).says("--from");
    let counts = plan(&db, "default_config: {mode: KEEP, target_ratio: 0.07}").succeeds().counts();
    assert_eq!(counts.into_values().collect::<Vec<_>>(), [7; 5]);
    assert_eq!(plan(&db, "default_config: {mode: KEEP}").succeeds().counts()[&engine.reported("a")], 100);
}
on_every_engine!(a_tables_own_ratio_replaces_the_default);

#[test]
fn other_schemas_are_dropped() {
    let db =
        Db::with(Engine::Postgres, "CREATE SCHEMA audit; CREATE TABLE audit.log (id int); CREATE TABLE a (id int)");
    let report = plan(&db, "default_config: {mode: KEEP}\nschemas: [PUBLIC]").succeeds().report();
    assert_eq!(report["dropped"], serde_json::json!(["audit.log"]));
    plan(&db, "default_config: {mode: KEEP}\nschemas: [pubic]").exits(2).says("config.yaml:2:").says("`public`");
}

#[test]
fn fail_refuses_a_cycle_between_tables_but_not_a_self_reference() {
    let config = text_of(Format::Tdk).replace("DEFER_FOREIGN_KEY", "FAIL");
    plan(&demo_shop(), config).exits(2).says("cycle_resolution_strategy: FAIL").says("customers(default_address_id)");
    let tree = Db::with(Engine::Sqlite, "CREATE TABLE tree (id int PRIMARY KEY, up int REFERENCES tree)");
    plan(&tree, "cycle_resolution_strategy: FAIL").succeeds();
}

#[test]
fn modes_become_if_exists() {
    for (text, mode) in [
        ("safety_mode: RELAXED", IfExists::Fail),
        ("schema_creation_mode: DROP_AND_CREATE", IfExists::Replace),
        ("{schema_creation_mode: DO_NOT_CREATE, table_truncation_mode: TRUNCATE}", IfExists::Truncate),
        ("{schema_creation_mode: CREATE_IF_NOT_EXISTS, table_truncation_mode: IGNORE}", IfExists::Merge),
    ] {
        assert_eq!(translated(text).if_exists, mode, "{text}");
    }
}

#[test]
fn nothing_is_ignored_in_silence() {
    for (text, named) in [
        ("default_config: {mode: GENERATION}", "GENERATION"),
        ("tables: [{table_name_with_schema: a, transformations: [{columns: [b], mode: GENERATION}]}]", "GENERATION"),
        ("default_config: {target_ratio: 2}", "from 0 to 1"),
        ("tables: [{table_name_with_schema: a, fliter: b}]", "did you mean `filter`?"),
        ("{tables: [], scripts: {pre: x}}", "`scripts`"),
    ] {
        assert!(refusal(text).contains(named), "{}", refusal(text));
    }
    let shop = demo_shop();
    plan(&shop, text_of(Format::Tdk)).succeeds().says("no effect here: `safety_mode`, `insert_batch_size`");
    let wrong = text_of(Format::Tdk).replace("status =", "state =");
    plan(&shop, wrong).exits(2).says("config.yaml:8:").says("tables[0].filter");
}

#[test]
fn one_anchor_may_serve_hundreds_of_tables() {
    let tables = (0..2000).map(|n| format!("  - {{<<: *tenth, table_name_with_schema: t{n}}}\n"));
    let config = translated(&format!("x-shared: &tenth {{target_ratio: 0.1}}\n{}", keep(&tables.collect::<String>())));
    assert_eq!(config.filters.iter().filter(|filter| filter.percent == Some(10.0) && filter.exact).count(), 2000);
}

#[test]
fn masking_is_honoured_on_the_default_a_table_and_a_column() {
    let shop = demo_shop();
    shop.execute("ALTER TABLE schema_migrations ADD checksum TEXT DEFAULT 'abc123'");
    let changed = |config: &str| {
        let copy = Db::absent(Engine::Sqlite);
        offcut("run").from(&shop).to(&copy).config(config).succeeds();
        offcut("verify").db(&copy).succeeds();
        assert_eq!(copy.contents()["schema_migrations"], shop.contents()["schema_migrations"]);
        let columns =
            [("customers", "email"), ("customers", "name"), ("addresses", "street"), ("orders", "customer_id")];
        columns.map(|(table, column)| {
            let query = format!("SELECT {column} FROM {table} ORDER BY id");
            copy.lines(&query) != shop.lines(&query)
        })
    };
    let addresses = "tables: [{table_name_with_schema: main.addresses, mode: KEEP}]";
    assert_eq!(changed(&format!("default_config: {{mode: MASKING}}\n{addresses}")), [true, true, false, false]);
    assert_eq!(changed(&addresses.replace("KEEP", "MASKING")), [false, false, true, false]);
    let columns = |entry: &str| keep(&format!("  - {{table_name_with_schema: customers, transformations: [{entry}]}}"));
    assert_eq!(changed(&columns("{columns: [email], mode: MASKING}")), [true, false, false, false]);
    let generators = "{columns: [name], params: {type: person_generator, column_templates: ['${full_name}']}},
        {columns: [id], params: {type: unique_hashing}}";
    assert!(matches!(changed(&columns(generators)), [_, true, false, true]));

    plan(&shop, columns("{columns: [emial], mode: MASKING}")).exits(2).says("tables[0].transformations[0].columns[0]");
    assert!(
        refusal(&columns("{columns: [a], params: {type: categorical_generator, categories: {}}}"))
            .contains("`categorical_generator`")
    );
    assert!(refusal(&columns("{columns: [a], params: {type: noising, noise_factor: 2}}")).contains("`noise_factor`"));
}

#[test]
fn a_generators_locale_is_accepted() {
    let table = "  - {table_name_with_schema: customers, transformations: [{columns: [email],
        params: {type: person_generator, column_templates: ['${email}'], locale: fr}}]}";
    plan(&demo_shop(), keep(table)).succeeds().says("`locale`");
}
