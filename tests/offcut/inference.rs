//! Undeclared links are followed by default, and a sized copy keeps what an application needs.

use crate::support::{Db, Engine, offcut};

on_every_engine!(
    undeclared_link_is_followed_unless_disabled,
    shrink_follows_undeclared_links,
    separated_list_fetches_every_parent,
    counter_is_recomputed,
    needed_parent_keeps_its_attributes,
    masked_key_is_masked_in_inferred_children,
    sized_copy_keeps_settings_and_empties_sessions,
    rails_copy_is_not_marked_as_production,
    profile_file_names_configuration_tables,
    verify_fails_without_links
);

fn build_insert(table: &str, row_count: u32, build_row: impl Fn(u32) -> String) -> String {
    let rows: Vec<String> = (1..=row_count).map(|id| format!("({id}, {})", build_row(id))).collect();
    format!("INSERT INTO {table} VALUES {};", rows.join(", "))
}

/// 200 users with 5 posts each, and no foreign key.
fn create_blog(engine: Engine) -> Db {
    let db = Db::with(
        engine,
        "CREATE TABLE users (id int PRIMARY KEY, login varchar(20), posts_count int NOT NULL);
         CREATE TABLE posts (id int PRIMARY KEY, user_id int NOT NULL)",
    );
    db.execute(&build_insert("users", 200, |id| format!("'user{id}', 5")));
    db.execute(&build_insert("posts", 1000, |id| (id % 200 + 1).to_string()));
    db
}

fn copy_with_config(source: &Db, config: &str) -> Db {
    let copy = Db::new(source.engine);
    offcut("run").from(source).to(&copy).config(config).succeeds();
    copy
}

fn undeclared_link_is_followed_unless_disabled(engine: Engine) {
    let source = create_blog(engine);
    let target = "targets: [{table: posts, where: id = 7}]\n";
    assert_eq!(copy_with_config(&source, target).lines("SELECT id FROM users"), ["8"]);
    for option in ["infer_links: false", "links: [{child: posts, columns: [user_id], ignore: true}]"] {
        assert_eq!(copy_with_config(&source, &format!("{target}{option}")).value("SELECT count(*) FROM users"), "0");
    }
}

fn shrink_follows_undeclared_links(engine: Engine) {
    let db = create_blog(engine);
    offcut("shrink").db(&db).args(["--yes", "--table", "users", "--where", "id = 8"]).succeeds();
    assert_eq!(db.lines("SELECT id FROM posts ORDER BY id"), ["7", "207", "407", "607", "807"]);
}

fn separated_list_fetches_every_parent(engine: Engine) {
    let source = create_blog(engine);
    source.execute("CREATE TABLE teams (id int PRIMARY KEY, user_ids varchar(40))");
    source.execute(&build_insert("teams", 50, |id| format!("'{id},{}'", id + 100)));
    let copy = copy_with_config(&source, "targets: [{table: teams, where: id = 3}]");
    assert_eq!(copy.lines("SELECT id FROM users ORDER BY id"), ["3", "103"]);
}

#[test]
fn array_fetches_every_parent() {
    let source = create_blog(Engine::Postgres);
    source.execute("CREATE TABLE teams (id int PRIMARY KEY, user_ids int[])");
    source.execute(&build_insert("teams", 50, |id| format!("ARRAY[{id}, {}]", id + 100)));
    let copy = copy_with_config(&source, "targets: [{table: teams, where: id = 3}]");
    assert_eq!(copy.lines("SELECT id FROM users ORDER BY id"), ["3", "103"]);
}

fn counter_is_recomputed(engine: Engine) {
    let config = "targets: [{table: posts, where: 'id IN (7, 207)'}]
links: [{child: posts, columns: [user_id], parent: users, counter: posts_count}]";
    assert_eq!(copy_with_config(&create_blog(engine), config).lines("SELECT id, posts_count FROM users"), ["8|2"]);
}

fn masked_key_is_masked_in_inferred_children(engine: Engine) {
    let source = Db::with(
        engine,
        "CREATE TABLE users (email varchar(60) PRIMARY KEY, age int);
         CREATE TABLE orders (id int PRIMARY KEY, user_email varchar(60));
         INSERT INTO users VALUES ('a@corp.test', 1), ('b@corp.test', 2), ('c@corp.test', 3);
         INSERT INTO orders VALUES (1, 'a@corp.test'), (2, 'b@corp.test'), (3, 'c@corp.test')",
    );
    let copy =
        copy_with_config(&source, "size: 100%\nsecret: pepper\nmasks: [{table: users, column: email, with: email}]");
    let joined = "SELECT count(*) FROM orders JOIN users ON email = user_email WHERE email NOT LIKE '%corp.test'";
    assert_eq!(copy.value(joined), "3");
}

fn sized_copy_keeps_settings_and_empties_sessions(engine: Engine) {
    let source = create_blog(engine);
    source.execute(
        "CREATE TABLE settings (id int PRIMARY KEY, name varchar(20) UNIQUE, value varchar(20));
         CREATE TABLE sessions (id int PRIMARY KEY, session_key varchar(40), expires_at date)",
    );
    source.execute(&build_insert("settings", 30, |id| format!("'option{id}', 'on'")));
    source.execute(&build_insert("sessions", 100, |id| format!("'key{id}', '2024-01-01'")));
    let copy = copy_with_config(&source, "size: 20%");
    assert_eq!(copy.value("SELECT count(*) FROM settings"), "30");
    assert_eq!(copy.value("SELECT count(*) FROM sessions"), "0");
    let stale = "SELECT count(*) FROM users WHERE posts_count <> (SELECT count(*) FROM posts WHERE user_id = users.id)";
    assert_eq!(copy.value(stale), "0");
    assert!((10..60).contains(&copy.value("SELECT count(*) FROM users").parse::<u32>().unwrap()));
}

fn rails_copy_is_not_marked_as_production(engine: Engine) {
    let source = create_blog(engine);
    let key = if engine.is_mysql() { "`key`" } else { "key" };
    source.execute(&format!(
        "CREATE TABLE schema_migrations (version varchar(20) PRIMARY KEY); INSERT INTO schema_migrations VALUES ('1');
         CREATE TABLE ar_internal_metadata ({key} varchar(20) PRIMARY KEY, value varchar(20));
         INSERT INTO ar_internal_metadata VALUES ('environment', 'production')"
    ));
    let copy = copy_with_config(&source, "targets: [{table: users, where: id = 1}]");
    assert_eq!(copy.value("SELECT value FROM ar_internal_metadata"), "development");
    assert_eq!(copy.value("SELECT count(*) FROM schema_migrations"), "1");
}

fn profile_file_names_configuration_tables(engine: Engine) {
    let source = create_blog(engine);
    let profile = "\u{feff}name: Blog\r\n\r\nconfiguration: [users]\r\n";
    let plan =
        offcut("plan").from(&source).file("blog.yaml", profile).args(["--size", "30%", "--profile", "blog.yaml"]);
    let counts = plan.json().succeeds().counts();
    assert_eq!(counts.iter().find(|(table, _)| table.ends_with("users")).map(|(_, &rows)| rows), Some(200));
}

fn verify_fails_without_links(engine: Engine) {
    let source = create_blog(engine);
    offcut("verify").db(&source).succeeds();
    let outcome = offcut("verify").db(&source).args(["--no-infer-links"]).exits(1);
    assert!(outcome.stdout.contains("Nothing was checked"), "{}", outcome.stdout);
}

#[test]
fn room_identity_row_is_kept_unmasked() {
    let source = create_blog(Engine::Sqlite);
    source.execute(
        "CREATE TABLE room_master_table (id INTEGER PRIMARY KEY, identity_hash TEXT);
         INSERT INTO room_master_table VALUES (42, 'c0ffee12')",
    );
    let config = "targets: [{table: users, where: id = 1}]\nsecret: pepper\nmasks: [{column: '*', with: auto}]";
    assert_eq!(copy_with_config(&source, config).lines("SELECT * FROM room_master_table"), ["42|c0ffee12"]);
}

#[test]
fn runnable_target_keeps_tables_that_no_root_owns() {
    let source = create_blog(Engine::Postgres);
    source.execute(
        "CREATE SCHEMA engine; CREATE TABLE engine.catalog_version (version text PRIMARY KEY);
         INSERT INTO engine.catalog_version VALUES ('48')",
    );
    let copy = copy_with_config(&source, "targets: [{table: users, where: id = 8}]\nrunnable: true");
    assert_eq!(copy.lines("SELECT version FROM engine.catalog_version"), ["48"]);
    assert_eq!(copy.count("posts WHERE user_id = 8"), 5);
}

fn needed_parent_keeps_its_attributes(engine: Engine) {
    let source = create_blog(engine);
    source.execute(
        "CREATE TABLE products (id int PRIMARY KEY, sku varchar(20));
         CREATE TABLE product_attributes (id int PRIMARY KEY, product_id int NOT NULL);
         CREATE TABLE purchases (id int PRIMARY KEY, user_id int NOT NULL, product_id int NOT NULL)",
    );
    source.execute(&build_insert("products", 300, |id| format!("'sku{id}'")));
    source.execute(&build_insert("product_attributes", 900, |id| (id % 300 + 1).to_string()));
    source.execute(&build_insert("purchases", 600, |id| format!("{}, {}", id % 200 + 1, id * 7 % 300 + 1)));
    let copy = copy_with_config(&source, "size: 10%");
    assert!(copy.count("purchases") > 0);
    assert_eq!(copy.count("product_attributes"), 3 * copy.count("products"));
}
