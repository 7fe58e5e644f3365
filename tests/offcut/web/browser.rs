//! Gives the tests in `web/test` a binary and real databases, and checks what they leave there.

use std::path::Path;

use crate::support::{Db, Engine, offcut, skip};

const SOURCE: &str = r#"
    CREATE TABLE country (id int PRIMARY KEY, name text);
    CREATE TABLE customer (id int PRIMARY KEY, country_id int NOT NULL REFERENCES country, email text);
    CREATE TABLE purchase (id int PRIMARY KEY, customer_id int NOT NULL REFERENCES customer);
    CREATE TABLE visit (id int PRIMARY KEY, customer_id int REFERENCES customer);
    CREATE TABLE "<img src=x onerror=alert(1)>" (id int PRIMARY KEY, "<b>owner</b>" int);
    INSERT INTO country VALUES (1, 'Chile'), (2, 'Ghana'), (3, 'Nepal');
    INSERT INTO customer SELECT n, 1, n || '@real.test' FROM generate_series(1, 100) n;
    INSERT INTO purchase SELECT n, n % 100 + 1 FROM generate_series(1, 300) n;
    INSERT INTO visit SELECT n, n % 100 + 1 FROM generate_series(1, 5000) n;
    INSERT INTO "<img src=x onerror=alert(1)>" SELECT n, n FROM generate_series(1, 100) n"#;

#[test]
fn every_screen_works_in_chromium() {
    let web = Path::new(env!("CARGO_MANIFEST_DIR")).join("web");
    if !web.join("node_modules").exists() {
        return skip("web/node_modules is missing: run scripts/test with Node.js 26 or later");
    }
    let (source, copy) = (Db::with(Engine::Postgres, SOURCE), Db::absent(Engine::Postgres));
    let mut npm = std::process::Command::new("npm");
    npm.args(["test", "--silent"]).current_dir(web).env("OFFCUT_BINARY", env!("CARGO_BIN_EXE_offcut"));
    npm.env("OFFCUT_SOURCE", source.reader_url()).env("OFFCUT_DESTINATION", copy.url());
    npm.envs(offcut("serve").command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = npm.output().unwrap();
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );

    let counts: Vec<u64> = copy.counts().into_values().collect();
    assert_eq!(counts, [10, 3, 10, 30, 0], "the tag, country, customer, purchase, visit");
    assert_eq!(copy.value("SELECT count(*) FROM customer WHERE email LIKE '%@real.test'"), "0");
}
