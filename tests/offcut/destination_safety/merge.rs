//! `on_conflict: fail`, and the row counts of a merge.

use serde_json::json;

use super::{assert_fails_without_change, copy_all};
use crate::support::{Db, Engine, Offcut, Outcome, offcut};

on_every_engine!(
    different_row_under_the_same_key_fails,
    equal_rows_are_skipped,
    report_counts_skipped_and_updated_rows,
    different_row_under_another_unique_key_fails,
    conflict_error_hides_masked_keys,
);

const SCHEMA: &str = "
    CREATE TABLE organization (id integer PRIMARY KEY, name varchar(20) NOT NULL);
    CREATE TABLE property (id integer PRIMARY KEY, organization_id int NOT NULL, label varchar(20),
        FOREIGN KEY (organization_id) REFERENCES organization (id));";

/// A source and a destination whose different tenants have the same ids.
pub fn create_colliding_databases(engine: Engine) -> (Db, Db) {
    let source_rows = "INSERT INTO organization VALUES (1, 'source A'), (2, 'source B');
        INSERT INTO property VALUES (1, 2, 'source 1'), (2, 2, 'source 2'), (3, 2, 'source 3')";
    let destination_rows = "INSERT INTO organization VALUES (1, 'destination A'), (2, 'destination B');
        INSERT INTO property VALUES (1, 1, 'destination 1')";
    (Db::with(engine, &format!("{SCHEMA}{source_rows}")), Db::with(engine, &format!("{SCHEMA}{destination_rows}")))
}

pub fn merge_second_tenant(source: &Db, destination: &Db) -> Offcut {
    let arguments = ["--table", "organization", "--where", "id = 2", "--if-exists", "merge"];
    offcut("run").from(source).to(destination).args(arguments)
}

/// Each table's `inserted`, `skipped`, `updated` and `renumbered` in the JSON report, by the table's name.
pub fn get_merge_counts(outcome: &Outcome) -> Vec<[u64; 4]> {
    let report = outcome.report();
    let tables = report["merges"][0]["tables"].as_array().unwrap().iter();
    tables
        .map(|table| ["inserted", "skipped", "updated", "renumbered"].map(|key| table[key].as_u64().unwrap()))
        .collect()
}

fn different_row_under_the_same_key_fails(engine: Engine) {
    let (source, destination) = create_colliding_databases(engine);
    let outcome = assert_fails_without_change(merge_second_tenant(&source, &destination), 1, &destination);
    outcome.says("a different row under the key (id) of 1 row, such as (").says("--on-conflict renumber");
}

fn equal_rows_are_skipped(engine: Engine) {
    let schema = "CREATE TABLE note (id int PRIMARY KEY, body varchar(20), score float);";
    let source =
        Db::with(engine, &format!("{schema} INSERT INTO note VALUES (1, 'a', 0.1), (2, NULL, NULL), (3, 'c', 3)"));
    let destination = Db::with(engine, &format!("{schema} INSERT INTO note VALUES (1, 'a', 0.1), (2, NULL, NULL)"));
    let merge = || copy_all(&source, &destination).args(["--if-exists", "merge"]);
    let outcome = merge().succeeds();
    assert!(outcome.stdout.contains("1 inserted, 2 skipped, 0 updated"), "{}", outcome.stdout);
    assert_eq!(get_merge_counts(&merge().json().succeeds()), [[0, 3, 0, 0]]);
    // Neither a collation nor NULL makes different values equal.
    for (id, different, original) in [(1, "'A'", "'a'"), (1, "'a '", "'a'"), (2, "''", "NULL")] {
        destination.execute(&format!("UPDATE note SET body = {different} WHERE id = {id}"));
        merge().exits(1).says(&format!("such as ({id})"));
        destination.execute(&format!("UPDATE note SET body = {original} WHERE id = {id}"));
    }
}

fn report_counts_skipped_and_updated_rows(engine: Engine) {
    let (source, destination) = create_colliding_databases(engine);
    let merge = |mode| merge_second_tenant(&source, &destination).args(["--on-conflict", mode]).json().succeeds();
    assert_eq!(get_merge_counts(&merge("skip")), [[0, 1, 0, 0], [2, 1, 0, 0]]);
    destination.execute("DELETE FROM property WHERE id = 3");
    assert_eq!(get_merge_counts(&merge("update")), [[0, 0, 1, 0], [1, 1, 1, 0]]);
    assert_eq!(
        destination.lines("SELECT * FROM property ORDER BY id"),
        source.lines("SELECT * FROM property ORDER BY id")
    );
}

fn different_row_under_another_unique_key_fails(engine: Engine) {
    let schema = "CREATE TABLE account (id int PRIMARY KEY, login varchar(20) NOT NULL UNIQUE);";
    let source = Db::with(engine, &format!("{schema} INSERT INTO account VALUES (1, 'ann')"));
    let destination = Db::with(engine, &format!("{schema} INSERT INTO account VALUES (2, 'ann')"));
    for mode in ["fail", "renumber"] {
        let job = copy_all(&source, &destination).args(["--if-exists", "merge", "--on-conflict", mode]);
        assert_fails_without_change(job, 1, &destination).says("account").says("has this unique value");
    }
}

fn conflict_error_hides_masked_keys(engine: Engine) {
    let schema = "CREATE TABLE account (login varchar(20) PRIMARY KEY, name varchar(20));";
    let source = Db::with(engine, &format!("{schema} INSERT INTO account VALUES ('tamsin', 'Tamsin')"));
    let destination = Db::with(engine, &format!("{schema} INSERT INTO account VALUES ('tamsin', 'Other')"));
    let config = json!({"if_exists": "merge", "masks": [{"table": "account", "column": "name", "with": "null"}]});
    let outcome = copy_all(&source, &destination).config(config).exits(1);
    assert!(!outcome.says("under the key (login)").stderr.contains("tamsin"), "{}", outcome.stderr);
}

#[test]
fn postgres_different_large_object_under_the_same_number_fails() {
    let create = |id: u32, content: &str| {
        let rows = format!("INSERT INTO file VALUES ({id}, lo_from_bytea(900001, '{content}'))");
        Db::with(Engine::Postgres, &format!("CREATE TABLE file (id int PRIMARY KEY, content oid); {rows}"))
    };
    let source = create(1, "source");
    let destination = create(2, "destination");
    let job = copy_all(&source, &destination).args(["--if-exists", "merge"]);
    assert_fails_without_change(job, 1, &destination).says("different large object under the number 900001");
    copy_all(&source, &create(2, "source")).args(["--if-exists", "merge"]).succeeds();
}

#[test]
fn sqlite_link_to_a_rowid_is_refused() {
    let sql = "CREATE TABLE post (title text); CREATE TABLE vote (post int); INSERT INTO post VALUES ('a'); INSERT INTO vote VALUES (1)";
    let source = Db::with(Engine::Sqlite, sql);
    let destination = Db::with(Engine::Sqlite, &sql.replace("'a'", "'b'"));
    let config = "{if_exists: merge, links: [{child: vote, columns: [post], parent: post, references: [rowid]}]}";
    assert_fails_without_change(copy_all(&source, &destination).config(config), 2, &destination).says("uses rowids");
}

on_engines!([mariadb, mysql]: merge_keeps_the_destinations_own_values);

/// A merge writes the destination's rows again, which must not change a value that the server computes or coerces.
fn merge_keeps_the_destinations_own_values(engine: Engine) {
    let schema = "SET sql_mode = '';
        CREATE TABLE event (id int PRIMARY KEY, kind enum('a', 'b'), day date, amount float, at timestamp NULL);";
    let source = Db::with(engine, &format!("{schema} INSERT INTO event VALUES (1, 'a', NULL, NULL, NULL)"));
    let own_rows = "INSERT INTO event VALUES (2, 'invalid', '0000-00-00', 16777217, '2021-10-31 00:30:00')";
    let destination = Db::with(engine, &format!("{schema}{own_rows}"));
    let query = "SELECT kind + 0, day, amount + 0, at FROM event WHERE id = 2";
    let expected = destination.lines(query);
    for mode in ["fail", "skip", "update"] {
        destination.execute("UPDATE event SET kind = 'b' WHERE id = 1");
        copy_all(&source, &destination).args(["--if-exists", "merge", "--on-conflict", mode]).succeeds();
        assert_eq!(destination.lines(query), expected, "{mode}");
    }
}
