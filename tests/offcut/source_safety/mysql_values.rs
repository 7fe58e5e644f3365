//! Values and definitions that MySQL and MariaDB change with a warning at most.

use std::sync::{Arc, OnceLock};

use super::build_full_copy;
use crate::support::{Db, Engine, Server, offcut};

on_engines!([mariadb, mysql]:
    a_long_text_is_never_read_as_null,
    a_dump_fails_to_load_a_value_that_is_too_long,
    a_warning_from_the_configs_sql_is_an_error,
    four_byte_characters_in_a_definition_are_kept,
    a_binary_default_is_kept,
    doubles_in_json_keep_every_bit,
);

/// A server with a packet limit of 1 MB, which hides warnings by default.
pub fn get_restricted_server(engine: Engine) -> Arc<Server> {
    static SERVERS: [OnceLock<Arc<Server>>; 2] = [const { OnceLock::new() }; 2];
    let start = || {
        let server = Server::custom(engine).set(&["max-allowed-packet=1M", "max-error-count=0"]).start();
        server.execute("SET GLOBAL sql_notes = 0");
        server
    };
    SERVERS[usize::from(engine == Engine::MySql)].get_or_init(start).clone()
}

/// A direct copy of `source`, and one loaded from a dump.
fn copy_both_ways(source: &Db) -> [Db; 2] {
    let copies = [Db::new(source.engine), Db::new(source.engine)];
    copies[1].load(build_full_copy(source).to(&copies[0]).args(["--to", "-"]).succeeds().stdout);
    copies
}

/// The value fits in a packet as it is stored, and not in UTF-8. The second source's other rows give so many expected
/// warnings that the server's list has no room for the one about the long value.
fn a_long_text_is_never_read_as_null(engine: Engine) {
    const LENGTH: &str = "600000";
    for unmappable_row_count in [0, 1100] {
        let source = Db::on(&get_restricted_server(engine));
        let unmappable_rows: String = (0..unmappable_row_count).map(|id| format!("({id}, X'98'), ")).collect();
        source.execute(&format!(
            "CREATE TABLE t (id int PRIMARY KEY, body longtext CHARSET cp1251);
             INSERT INTO t VALUES {unmappable_rows} (5000, REPEAT(X'FF', {LENGTH})), (5001, 'b')"
        ));
        let copy = Db::new(engine);
        let run = build_full_copy(&source).to(&copy).output();
        if run.status == Some(0) {
            assert_eq!(copy.value("SELECT LENGTH(body) FROM t WHERE id = 5000"), LENGTH);
        } else {
            let causes = ["max_allowed_packet", "warning", "a value would be changed"];
            assert!(causes.iter().any(|cause| run.stderr.contains(cause)), "{}", run.stderr);
            assert!(copy.tables().is_empty());
        }
        offcut("shrink").db(&source).args(["--table", "t", "--where", "id <= 5000", "--yes"]).output();
        assert_eq!(source.value("SELECT LENGTH(body) FROM t WHERE id = 5000"), LENGTH);
    }
}

fn a_dump_fails_to_load_a_value_that_is_too_long(engine: Engine) {
    // An enum's error value can only be written in a lax mode.
    for enum_value in ["a", "invalid"] {
        let source = Db::with(
            engine,
            &format!(
                "SET sql_mode = ''; CREATE TABLE file (id int PRIMARY KEY, kind enum('a'), body longblob);
                 INSERT INTO file VALUES (1, '{enum_value}', REPEAT('a', 1200000))"
            ),
        );
        let dump = build_full_copy(&source).args(["--to", "-"]).succeeds().stdout;
        let copy = Db::new(engine);
        copy.load(&dump);
        assert_eq!(copy.value("SELECT LENGTH(body) FROM file"), "1200000");
        let restricted_copy = Db::on(&get_restricted_server(engine));
        let load = restricted_copy.client_command("offcut_owner", dump.as_bytes()).output().unwrap();
        let stderr = String::from_utf8_lossy(&load.stderr);
        assert!(!load.status.success(), "{stderr}");
        assert!(stderr.contains("max_allowed_packet") || stderr.contains("changed a value"), "{stderr}");
    }
}

/// Compared with a number, every text is 0, so the filter would keep every row.
fn a_warning_from_the_configs_sql_is_an_error(engine: Engine) {
    let source = Db::with(
        engine,
        "CREATE TABLE account (id int PRIMARY KEY, tenant varchar(9)); INSERT INTO account VALUES (1, 'acme'), (2, '0')",
    );
    offcut("plan").from(&source).args(["--filter", "account=tenant = 0"]).exits(2).says("warning 1292");
}

fn four_byte_characters_in_a_definition_are_kept(engine: Engine) {
    let source = Db::with(
        engine,
        r"CREATE TABLE vote (id int PRIMARY KEY, name varchar(20) NOT NULL DEFAULT '👍?',
             label varchar(40) AS (CONCAT(name, '👍')) STORED,
             choice enum('👍', '?', 'it''s \\👎', '👎') NOT NULL DEFAULT '👎', tags set('🍎', 'b', '🍐'),
             CHECK (name <> '🚫')) COLLATE utf8mb4_bin;
         INSERT INTO vote (id, name, choice, tags) VALUES (1, 'a', '👍', '🍎,🍐'), (2, 'b', 3, 'b'), (3, 'c', '?', ''),
             (4, 'd', '👎', '')",
    );
    let expected_rows = ["1|a👍|👍|1|🍎,🍐", r"2|b👍|it's \👎|3|b", "3|c👍|?|2|", "4|d👍|👎|4|", "9|👍?👍|👎|4|NULL"];
    let [direct_copy, loaded_copy] = copy_both_ways(&source);
    build_full_copy(&source).to(&direct_copy).args(["--if-exists", "truncate"]).succeeds();
    source.execute("INSERT INTO vote (id) VALUES (5)");
    offcut("shrink").db(&source).args(["--table", "vote", "--where", "id < 5", "--yes"]).succeeds();
    for db in [direct_copy, loaded_copy, source] {
        db.execute("INSERT INTO vote (id) VALUES (9)");
        assert_eq!(db.lines("SELECT id, label, choice, choice + 0, tags FROM vote ORDER BY id"), expected_rows);
        db.try_query("INSERT INTO vote (id, name) VALUES (10, '🚫')").unwrap_err();
    }
}

fn a_binary_default_is_kept(engine: Engine) {
    let source = Db::with(
        engine,
        "CREATE TABLE host (id int PRIMARY KEY, address varbinary(16) DEFAULT 0xC0A80001,
             flags binary(4) NOT NULL DEFAULT 0xFF00275C, icon varbinary(4) DEFAULT 0xF09F918D);
         INSERT INTO host (id) VALUES (1)",
    );
    for copy in copy_both_ways(&source) {
        copy.execute("INSERT INTO host (id) VALUES (9)");
        assert_eq!(
            copy.lines("SELECT HEX(address), HEX(flags), HEX(icon) FROM host"),
            ["C0A80001|FF00275C|F09F918D"; 2]
        );
    }
}

fn doubles_in_json_keep_every_bit(engine: Engine) {
    let mut random = fastrand::Rng::with_seed(1);
    let doubles = (0..300).map(|_| random.f64() * 10f64.powi(random.i32(-40..40))).chain([90.576_975_597_606_01]);
    let build_row = |(id, double): (usize, f64)| {
        format!("({id}, JSON_OBJECT('x', {double:e}, 'it''s \"é\"', JSON_ARRAY(1.5e0, JSON_ARRAY(-{double:e}))))")
    };
    let rows: Vec<String> = doubles.enumerate().map(build_row).collect();
    let source = Db::with(
        engine,
        &format!(
            "CREATE TABLE reading (id int PRIMARY KEY, document json); INSERT INTO reading VALUES {}",
            rows.join(", ")
        ),
    );
    let documents = "SELECT document FROM reading ORDER BY id";
    for copy in copy_both_ways(&source) {
        assert_eq!(copy.lines(documents), source.lines(documents));
    }
}
