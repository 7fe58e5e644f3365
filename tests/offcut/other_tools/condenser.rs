use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use offcut::config::{Format, IfExists, OnConflict};
use serde_json::{Value, json};

use super::{demo_shop, plan, refusal, text_of, translated};
use crate::support::{Db, Engine, assert_same_rows, installed, offcut, sample, skip, succeed};

/// A config with these keys, from one database to another.
fn between(source: &Db, destination: &Db, keys: &Value) -> String {
    let login = |db: &Db| {
        let (user, port) = (db.server().superuser(), db.server().port);
        json!({"user_name": user, "password": "", "host": "127.0.0.1", "port": port, "db_name": db.name})
    };
    let mut config = keys.clone();
    config["db_type"] = source.engine.dialect().into();
    config["source_db_connection_info"] = login(source);
    config["destination_db_connection_info"] = login(destination);
    config.to_string()
}

/// Runs a program with no arguments, in a folder with a `config.json` that has these keys.
fn subset(program: &Path, source: &Db, keys: &Value) -> Db {
    let (copy, folder) = (Db::new(source.engine), tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("config.json"), between(source, &copy, keys)).unwrap();
    let bin = Engine::Postgres.program("pg_dump").with_file_name("");
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    succeed(Command::new(program).current_dir(folder.path()).env("PATH", path));
    if copy.engine == Engine::Postgres {
        // Not through a role, which would open every other test's tables too.
        let grants = "SELECT format('GRANT USAGE ON SCHEMA %1$I TO PUBLIC; GRANT SELECT ON ALL TABLES IN SCHEMA %1$I TO PUBLIC', \
                      nspname) FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)'";
        copy.execute_as_superuser(&copy.lines(grants).join(";"));
    }
    copy
}

fn db_condenser() -> Option<PathBuf> {
    let found = installed("subset").next();
    if found.is_none() {
        skip("db-condenser's `subset` is not on the PATH");
    }
    found
}

/// How a database spells a table or a column that is given as PostgreSQL's twin of it spells it.
type Spelling<'a> = &'a dyn Fn(&str) -> String;

/// On PostgreSQL, every value must be db-condenser's. It sends PostgreSQL's SQL to MySQL too, and fails there, so the
/// twin in MySQL is compared with its result on PostgreSQL, by these columns of each table.
fn assert_as_db_condenser(
    program: &Path,
    (source, twin): (&Db, &Db),
    spelled: Spelling<'_>,
    columns: &[(&str, &str)],
    keys: impl Fn(Spelling<'_>) -> Value,
) {
    let offcut = Path::new(env!("CARGO_BIN_EXE_offcut"));
    let theirs = subset(program, source, &keys(&str::to_owned));
    assert!(theirs.counts().values().filter(|rows| **rows > 0).count() > 7);
    assert_same_rows(&subset(offcut, source, &keys(&str::to_owned)), &theirs);
    let ours = subset(offcut, twin, &keys(spelled));
    for (table, columns) in columns {
        let lines = |db: &Db, table: &str, columns: &str| {
            BTreeSet::from_iter(db.lines(&format!("SELECT {columns} FROM {table}")))
        };
        let bare = spelled(table).replace(&format!("{}.", twin.name), "");
        let its_columns = columns.split(", ").map(spelled).collect::<Vec<_>>().join(", ");
        assert_eq!(lines(&ours, &bare, &its_columns), lines(&theirs, table, columns), "{table}");
    }
}

#[test]
fn chinook_gives_db_condensers_rows() {
    let Some(program) = db_condenser() else { return };
    let Some((source, twin)) = sample(Engine::Postgres, "chinook").zip(sample(Engine::MariaDb, "chinook")) else {
        return;
    };
    let camel = |name: &str| name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect::<String>();
    let spelled = |name: &str| {
        name.strip_prefix("public.").map_or(camel(name), |table| format!("{}.{}", twin.name, camel(table)))
    };
    let columns = [
        ("public.album", "album_id"),
        ("public.artist", "artist_id"),
        ("public.customer", "customer_id, support_rep_id"),
        ("public.employee", "employee_id, reports_to"),
        ("public.genre", "genre_id"),
        ("public.invoice", "invoice_id"),
        ("public.invoice_line", "invoice_line_id"),
        ("public.media_type", "media_type_id"),
        ("public.playlist", "playlist_id"),
        ("public.playlist_track", "playlist_id, track_id"),
        ("public.track", "track_id, genre_id"),
    ];
    let broken = |name: Spelling<'_>, child, parent| json!({"fk_table": name(child), "target_table": name(parent)});
    assert_as_db_condenser(&program, (&source, &twin), &spelled, &columns, |name| {
        json!({
            "initial_targets": [{"table": name("public.customer"), "where": name("customer_id") + " <= 10"}],
            "upstream_filters": [{"table": name("public.invoice"), "condition": "total > 3"}],
            "passthrough_tables": [name("public.genre"), name("public.playlist")],
            "dependency_breaks": [broken(name, "public.employee", "public.employee")],
        })
    });
    assert_as_db_condenser(&program, (&source, &twin), &spelled, &columns, |name| {
        json!({
            "initial_targets": [
                {"table": name("public.artist"), "where": name("artist_id") + " <= 30"},
                {"table": name("public.playlist"), "where": name("playlist_id") + " IN (1, 5, 17)"},
            ],
            "upstream_filters": [{"column": name("unit_price"), "condition": format!("mod({}, 3) > 0", name("track_id"))}],
            "dependency_breaks": [broken(name, "public.employee", "public.employee"), broken(name, "public.track", "public.genre")],
        })
    });
}

#[test]
fn the_shop_gives_db_condensers_rows() {
    let Some(program) = db_condenser() else { return };
    let (source, twin) = (Db::new(Engine::Postgres), Db::new(Engine::MariaDb));
    source.load(
        "\\set scale 0.002\n\\set tangled off\n".to_owned() + include_str!("../../../workloads/shop.postgres.sql"),
    );
    twin.load("SET @scale = 0.0001;\n".to_owned() + include_str!("../../../workloads/shop.mysql.sql"));
    let spelled =
        |name: &str| name.split_once('.').map_or(name.to_owned(), |(_, table)| format!("{}.{table}", twin.name));
    let columns = [
        ("crm.countries", "id"),
        ("crm.customers", "id, country_id, bucket, default_address_id"),
        ("crm.addresses", "id, customer_id"),
        ("catalog.categories", "id"),
        ("catalog.products", "sku, category_id"),
        ("sales.orders", "id, customer_id, status"),
        ("sales.order_items", "order_id, line, sku"),
        ("sales.payments", "order_id"),
        ("sales.returns", "id, order_id, line"),
        ("web.reviews", "id, customer_id, sku, flagged_by"),
        ("web.events", "id, customer_id, kind"),
    ];
    // The two scripts draw different random numbers, so the twin takes its rows from the source.
    twin.execute("SET foreign_key_checks = 0; ALTER TABLE payments DROP id");
    for (table, columns) in columns {
        let literal = |value: &Option<String>| value.as_ref().map_or("NULL".into(), |value| format!("'{value}'"));
        let rows = source.query(&format!("SELECT {columns} FROM {table}"));
        let rows: Vec<String> = rows.iter().map(|row| row.iter().map(literal).collect::<Vec<_>>().join(",")).collect();
        let table = spelled(table);
        twin.execute(&format!("DELETE FROM {table}; INSERT INTO {table} ({columns}) VALUES ({})", rows.join("),(")));
    }
    assert_as_db_condenser(&program, (&source, &twin), &spelled, &columns, |name| {
        let key = |child, column: &str, parent| json!({"fk_table": name(child), "fk_columns": [column], "target_table": name(parent), "target_columns": ["id"]});
        json!({
            "initial_targets": [{"table": name("crm.customers"), "where": "bucket <= 40"}],
            "upstream_filters": [
                {"table": name("sales.orders"), "condition": "status <> 'new'"},
                {"column": "kind", "condition": "kind = 'login'"},
            ],
            "passthrough_tables": [name("catalog.categories")],
            "fk_augmentation": [
                key("web.reviews", "flagged_by", "crm.customers"),
                key("crm.customers", "default_address_id", "crm.addresses"),
            ],
            "dependency_breaks": [{"fk_table": name("crm.customers"), "target_table": name("crm.addresses")}],
        })
    });
}

#[test]
fn a_break_clears_its_columns_unless_it_preserves_them() {
    let (shop, copy) = (demo_shop(), Db::absent(Engine::Sqlite));
    offcut("--stdin")
        .args(["-v", "-y"])
        .from(&shop)
        .to(&copy)
        .stdin(text_of(Format::Condenser))
        .succeeds()
        .says("`use_temp_tables`");
    assert_eq!([copy.count("customers"), copy.count("customers WHERE default_address_id IS NULL")], [100, 100]);
    let referred = "customers WHERE id <= 100 AND referred_by IS NOT NULL";
    assert_eq!(copy.count(referred), shop.count(referred));
    assert_eq!(copy.count("orders"), shop.count("orders WHERE customer_id <= 100 AND status = 'delivered'"));
    assert_eq!(["countries", "sessions", "schema_migrations"].map(|table| copy.count(table)), [8, 0, 0]);
}

#[test]
fn max_rows_per_table_caps_gathered_and_whole_rows_but_not_parents() {
    let (shop, copy) = (demo_shop(), Db::absent(Engine::Sqlite));
    let config = json!({
        "initial_targets": [{"table": "customers", "where": "id <= 100"}],
        "passthrough_tables": ["sessions"],
        "max_rows_per_table": 40,
    });
    offcut("run").from(&shop).to(&copy).config(config).succeeds();
    assert_eq!(["orders", "order_items", "sessions"].map(|table| copy.count(table)), [40, 40, 40]);
    assert!(copy.count("customers") > 100);
    offcut("verify").db(&copy).succeeds();
}

#[test]
fn a_pre_filter_narrows_its_target() {
    let config = json!({
        "initial_targets": [{"table": "orders", "where": "status = 'delivered' -- done", "percent": 5, "pre_filter": "kenya"}],
        "pre_filters": [{"name": "kenya", "query": "SELECT id FROM customers WHERE country_id = 6;", "column": "customer_id"}],
    });
    let shop = demo_shop();
    let expected =
        shop.count("orders JOIN customers c ON c.id = customer_id WHERE status = 'delivered' AND country_id = 6");
    assert_eq!(plan(&shop, config).succeeds().says("its `percent` has no effect").counts()["orders"], expected);
}

#[test]
fn connections_become_urls() {
    let mut config = translated(text_of(Format::Condenser));
    assert_eq!(config.from.as_deref(), Some("postgres://app:${SOURCE_PASSWORD}@db.example:5432/shop?sslmode=require"));
    config.fill(|_| Some("p@ss/w:rd%".into())).unwrap();
    assert_eq!(config.from.as_deref(), Some("postgres://app:p%40ss%2Fw%3Ard%25@db.example:5432/shop?sslmode=require"));
    let config =
        translated(&text_of(Format::Condenser).replace("${SOURCE_PASSWORD}", "a#${b").replace("db.example", "::1"));
    assert!(config.from.unwrap().starts_with("postgres://app:a%23%24%7Bb@[::1]:5432/"));
}

#[test]
fn a_destination_is_wiped_only_if_the_config_says_so() {
    let mode = |keys: &str| {
        let config = translated(&text_of(Format::Condenser).replace("\"use_temp_tables\": true", keys));
        (config.if_exists, config.on_conflict)
    };
    assert_eq!(mode("\"skip_schema_setup\": false").0, IfExists::Fail);
    assert_eq!(mode("\"destination_mode\": \"recreate\"").0, IfExists::Replace);
    assert_eq!(mode("\"destination_mode\": \"grow\""), (IfExists::Merge, OnConflict::Update));
}

#[test]
fn errors_point_into_the_file_and_hide_its_passwords() {
    let text = text_of(Format::Condenser).replace("${SOURCE_PASSWORD}", "hunter2");
    let outcome = plan(&demo_shop(), text.replace("main.countries", "main.contries")).exits(2);
    outcome.says("config.yaml:7:").says("passthrough_tables[0]").says("did you mean `countries`?");
    for broken in [
        text.replace("\"host\"", "\"hots\""),
        text.replace("\"shop\",", "\"shop\""),
        text.replace("password", "pasword"),
    ] {
        assert!(
            refusal(&broken).contains("theirs:3:") && !refusal(&broken).contains("hunter2"),
            "{}",
            refusal(&broken)
        );
    }
    assert!(refusal(r#"{"db_type": "postgres", "initial_targets": []}"#).contains("at least one"));
}
