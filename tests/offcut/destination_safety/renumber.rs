//! `on_conflict: renumber`.

use serde_json::{Value, json};

use super::merge::{create_colliding_databases, get_merge_counts, merge_second_tenant};
use super::{assert_fails_without_change, copy_all};
use crate::support::{Db, Engine, Offcut};

on_every_engine!(
    tenant_arrives_under_new_ids,
    references_follow_through_composite_keys_and_cycles,
    undeclared_and_conditional_links_follow,
    reference_that_cannot_be_rewritten_fails,
    key_without_an_id_column_fails,
    new_ids_come_after_the_sequence,
);

fn renumber_all(source: &Db, destination: &Db, links: Value) -> Offcut {
    copy_all(source, destination).config(json!({"if_exists": "merge", "on_conflict": "renumber", "links": links}))
}

fn tenant_arrives_under_new_ids(engine: Engine) {
    let (source, destination) = create_colliding_databases(engine);
    let outcome = merge_second_tenant(&source, &destination).args(["--on-conflict", "renumber"]).json().succeeds();
    assert_eq!(get_merge_counts(&outcome), [[1, 0, 0, 1], [3, 0, 0, 1]]);
    assert_eq!(
        destination.lines("SELECT * FROM organization ORDER BY id"),
        ["1|destination A", "2|destination B", "3|source B"]
    );
    assert_eq!(
        destination.lines("SELECT * FROM property ORDER BY id"),
        ["1|1|destination 1", "2|3|source 2", "3|3|source 3", "4|3|source 1"]
    );
}

/// Only the user's name differs. Every other row is equal until its parent is renumbered.
fn references_follow_through_composite_keys_and_cycles(engine: Engine) {
    let shared = "
        CREATE TABLE country (id int PRIMARY KEY, code varchar(2));
        CREATE TABLE users (id int PRIMARY KEY, name varchar(20), country_id int, FOREIGN KEY (country_id) REFERENCES country (id));
        CREATE TABLE profile (user_id int PRIMARY KEY, FOREIGN KEY (user_id) REFERENCES users (id));
        CREATE TABLE album (user_id int, number int, PRIMARY KEY (user_id, number), FOREIGN KEY (user_id) REFERENCES profile (user_id));
        CREATE TABLE comment (id int PRIMARY KEY, user_id int, reply_to int,
            FOREIGN KEY (user_id) REFERENCES users (id), FOREIGN KEY (reply_to) REFERENCES comment (id));
        CREATE TABLE visit (user_id int, FOREIGN KEY (user_id) REFERENCES users (id));
        CREATE TABLE session (user_id int, FOREIGN KEY (user_id) REFERENCES users (id));
        INSERT INTO country VALUES (1, 'NZ'); INSERT INTO users VALUES (1, 'NAME', 1); INSERT INTO profile VALUES (1);
        INSERT INTO album VALUES (1, 1); INSERT INTO visit VALUES (1);
        INSERT INTO comment VALUES (1, 1, NULL), (2, NULL, 1), (3, NULL, 2), (4, NULL, NULL);";
    let only_in_source = "
        CREATE TABLE photo (user_id int, album int, FOREIGN KEY (user_id, album) REFERENCES album (user_id, number));
        INSERT INTO photo VALUES (1, 1); INSERT INTO session VALUES (1)";
    let source = Db::with(engine, &(shared.replace("NAME", "Ann") + only_in_source));
    let destination = Db::with(engine, &shared.replace("NAME", "Bo"));
    renumber_all(&source, &destination, json!([])).succeeds();
    let expected: [(&str, &[&str]); 8] = [
        ("country", &["1|NZ"]),
        ("users", &["1|Bo|1", "2|Ann|1"]),
        ("profile", &["1", "2"]),
        ("album", &["1|1", "2|1"]),
        ("photo", &["2|1"]),
        ("visit", &["1", "2"]),
        ("session", &["2"]),
        ("comment", &["1|1|NULL", "2|NULL|1", "3|NULL|2", "4|NULL|NULL", "5|2|NULL", "6|NULL|5", "7|NULL|6"]),
    ];
    for (table, rows) in expected {
        assert_eq!(destination.lines(&format!("SELECT * FROM {table} ORDER BY 1")), rows, "{table}");
    }
}

const ARTICLES: &str = "
    CREATE TABLE article (id int PRIMARY KEY, title varchar(20)); CREATE TABLE video (id int PRIMARY KEY, title varchar(20));
    CREATE TABLE mark (id int PRIMARY KEY, kind varchar(20), target int, draft int);";

fn create_article_databases(engine: Engine) -> (Db, Db) {
    let source_rows = "INSERT INTO article VALUES (1, 'source'); INSERT INTO video VALUES (1, 'shared');
        INSERT INTO mark VALUES (1, 'article', 1, 1), (2, 'video', 1, 2)";
    let destination_rows = "INSERT INTO article VALUES (1, 'destination'); INSERT INTO video VALUES (1, 'shared')";
    (Db::with(engine, &format!("{ARTICLES}{source_rows}")), Db::with(engine, &format!("{ARTICLES}{destination_rows}")))
}

fn undeclared_and_conditional_links_follow(engine: Engine) {
    let (source, destination) = create_article_databases(engine);
    let links = json!([
        {"child": "mark", "columns": ["target"], "parent": "article", "when": "kind = 'article'"},
        {"child": "mark", "columns": ["target"], "parent": "video", "when": "kind = 'video'"},
        {"child": "mark", "columns": ["draft"], "parent": "article"},
    ]);
    renumber_all(&source, &destination, links).succeeds();
    // The second mark's draft is an orphan, so the new id passes over it.
    assert_eq!(destination.lines("SELECT * FROM article ORDER BY id"), ["1|destination", "3|source"]);
    assert_eq!(destination.lines("SELECT * FROM mark ORDER BY id"), ["1|article|3|3", "2|video|1|2"]);
}

fn reference_that_cannot_be_rewritten_fails(engine: Engine) {
    let (source, destination) = create_article_databases(engine);
    let link = |columns: Value, parent: &str| json!({"child": "mark", "columns": columns, "parent": parent});
    let subquery = json!({"child": "mark", "columns": ["target"], "parent": "article", "when": "id IN (SELECT 1)"});
    for (links, reason) in [
        (json!([link(json!([{"sql": "target + 0"}]), "article")]), "its value is an SQL expression"),
        (json!([subquery]), "its `when` has a subquery"),
        (
            json!([link(json!(["target"]), "article"), link(json!(["target"]), "video")]),
            "column target also has the link",
        ),
    ] {
        let outcome = assert_fails_without_change(renumber_all(&source, &destination, links), 1, &destination);
        outcome.says(&format!("the link {}(target", engine.reported("mark"))).says(reason);
    }
}

fn key_without_an_id_column_fails(engine: Engine) {
    let create = |value: u32| {
        Db::with(
            engine,
            &format!(
                "CREATE TABLE setting (name varchar(9) PRIMARY KEY, n int); INSERT INTO setting VALUES ('a', {value})"
            ),
        )
    };
    let destination = create(2);
    assert_fails_without_change(renumber_all(&create(1), &destination, json!([])), 1, &destination)
        .says("key (name) of 1 row, such as (a)")
        .says("one integer column");
}

fn new_ids_come_after_the_sequence(engine: Engine) {
    let id = match engine {
        Engine::Postgres => "int GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        Engine::Sqlite => "integer PRIMARY KEY AUTOINCREMENT",
        _ => "int AUTO_INCREMENT PRIMARY KEY",
    };
    let schema = format!("CREATE TABLE item (id {id}, name varchar(9));");
    let source = Db::with(engine, &format!("{schema} INSERT INTO item (name) VALUES ('source')"));
    let destination = Db::with(
        engine,
        &format!("{schema} INSERT INTO item (name) VALUES ('own'), ('deleted'); DELETE FROM item WHERE id = 2"),
    );
    renumber_all(&source, &destination, json!([])).succeeds();
    destination.execute("INSERT INTO item (name) VALUES ('next')");
    assert_eq!(destination.lines("SELECT * FROM item ORDER BY id"), ["1|own", "3|source", "4|next"]);
}

on_engines!([mariadb, mysql]: rewriting_keeps_timestamps_and_never_clamps);

fn rewriting_keeps_timestamps_and_never_clamps(engine: Engine) {
    let schema = "CREATE TABLE parent (id int PRIMARY KEY, name text);
        CREATE TABLE child (parent_id tinyint, changed timestamp NULL ON UPDATE CURRENT_TIMESTAMP);";
    let rows = "INSERT INTO parent VALUES (1, 'source'); INSERT INTO child VALUES (1, '2020-01-02 03:04:05')";
    let source = Db::with(engine, &format!("{schema}{rows}"));
    let destination = Db::with(engine, &format!("{schema} INSERT INTO parent VALUES (1, 'own'), (127, 'last')"));
    let links = json!([{"child": "child", "columns": ["parent_id"], "parent": "parent"}]);
    assert_fails_without_change(renumber_all(&source, &destination, links.clone()), 1, &destination)
        .says("Out of range");
    destination.execute("DELETE FROM parent WHERE id = 127");
    renumber_all(&source, &destination, links).succeeds();
    assert_eq!(destination.lines("SELECT * FROM child"), ["2|2020-01-02 03:04:05"]);
}

on_engines!([postgres, mariadb, mysql]: id_within_a_composite_key_is_renumbered);

fn id_within_a_composite_key_is_renumbered(engine: Engine) {
    let id = if engine.is_mysql() { "int AUTO_INCREMENT" } else { "serial" };
    let schema = format!(
        "CREATE TABLE payment (id {id}, day int, amount int, PRIMARY KEY (id, day));
         CREATE TABLE refund (payment_id int, day int, FOREIGN KEY (payment_id, day) REFERENCES payment (id, day));"
    );
    let create = |rows: &str| Db::with(engine, &format!("{schema} INSERT INTO payment (day, amount) VALUES {rows}"));
    let source = create("(1, 10), (1, 20), (2, 30); INSERT INTO refund SELECT id, day FROM payment");
    let destination = create("(1, 10), (1, 99), (7, 99)");
    renumber_all(&source, &destination, json!([])).succeeds();
    let payments = destination.lines("SELECT * FROM payment ORDER BY id");
    assert_eq!(payments, ["1|1|10", "2|1|99", "3|7|99", "4|1|20", "5|2|30"]);
    assert_eq!(destination.lines("SELECT * FROM refund ORDER BY 1"), ["1|1", "4|1", "5|2"]);
}
