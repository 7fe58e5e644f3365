//! Values arrive exactly, and keys match as the server matches them.

use serde_json::json;

use super::{NUMBERS, copy_all, on_unusual_server, replica_of, unusual_server, wait_until};
use crate::support::{Db, Engine, Server, assert_copy, assert_rows_from, assert_same_rows, offcut};

on_engines!([mariadb, mysql]:
    many_odd_values_arrive_exactly_by_every_route,
    backslashes_keep_their_meaning_in_a_tables_expressions,
    rows_reach_the_replica_of_a_server_that_logs_statements,
    keys_of_every_type_find_their_rows,
    links_between_unlike_types_match_as_the_parent_does,
    the_configs_sql_runs_in_the_logins_zone_and_mode,
    rows_and_key_lists_fit_a_small_packet,
    an_order_holds_across_more_keys_than_fit_a_packet,
    a_count_of_rows_is_exact_among_duplicates,
    composite_keys_find_exactly_their_rows,
    a_value_that_would_change_fails_the_run,
);

/// Enough rows for prepared statements.
const ODD_VALUES: &str = r#"
    CREATE TABLE odd (id int PRIMARY KEY, d date, dt datetime(6), ts timestamp(3) NULL, tm time(3), yr year, b1 bit(1),
        b64 bit(64), big bigint unsigned, zf int(5) zerofill, flags set('a', '1'), size enum('2', '', '1'),
        num decimal(65, 30), f float, fixed float(7, 3), dbl double, js json, geo geometry, raw varbinary(9), pad char(4),
        txt text, old varchar(9) CHARSET latin1, jp varchar(9) CHARSET cp932, wide varchar(9) CHARSET utf16);
    INSERT INTO odd SELECT i, ELT(i % 4, '0000-00-00', '2020-02-31', '2020-00-00'),
        ELT(i % 11, '0000-00-00', '2021-04-31 01:02:03.000004', '0000-00-00 01:02:03', '0000-01-01', '0069-00-05 23:59:59.5',
            '2020-05-00', '1900-02-29', '9999-12-31 23:59:59.999999'),
        ELT(i % 5, '0000-00-00', '2021-10-31 00:30:00.5', '2021-10-31 01:30:00.5', '1970-01-01 00:00:01'),
        ELT(i % 3, '-838:59:59', '-00:00:00.001'), ELT(i % 3, 0, 2155) + 0, i % 2, IF(i % 2, ~0, 49), IF(i % 9, i, ~0 - i), i,
        i % 4, IF(i % 50, i % 3 + 1, 0), -1 / 3e0 * i, IF(i % 7, 1 / 3e0 * i, 3.402823466e38), i / 7, IF(i % 7, SQRT(i), 5e-324),
        JSON_OBJECT('a', '🦀\\', 'n', i), ST_GeomFromText(CONCAT('POINT(', i, ' 0.1)')), UNHEX(ELT(i % 3, 'FF00275C', '')),
        ' a ', ELT(i % 3, 'a\0\r\n\Z\\''" ', ''), _latin1 X'8081E9FF', IF(i % 40, _cp932 X'82A0', _cp932 X'ED40'), '🦀'
    FROM n WHERE i <= 400;
    CREATE TABLE keyless AS SELECT * FROM odd WHERE id <= 50;"#;

fn many_odd_values_arrive_exactly_by_every_route(engine: Engine) {
    let bytes = "SELECT id, HEX(jp), HEX(old), HEX(wide) FROM odd ORDER BY id";
    let source = on_unusual_server(engine, &format!("{NUMBERS} {ODD_VALUES}"));
    let (copy, loaded) = (Db::new(engine), Db::on(&unusual_server(engine)));
    // A count makes the keyless table go by its addresses.
    let outcome = offcut("run").from(&source).to(&copy).args(["--to", "dump.sql"]);
    let outcome = outcome.config("filters: [{table: keyless, rows: 50}]").succeeds();
    loaded.load(std::fs::read(outcome.folder.path().join("dump.sql")).unwrap());
    for result in [&copy, &loaded] {
        assert_same_rows(result, &source);
        assert_eq!(result.lines(bytes), source.lines(bytes));
    }
}

fn backslashes_keep_their_meaning_in_a_tables_expressions(engine: Engine) {
    let source = Db::with(
        engine,
        &format!(
            r"{NUMBERS}
            CREATE TABLE matched (id int PRIMARY KEY, v varchar(9), p varchar(9), fits bool AS (v LIKE p) STORED);
            CREATE TABLE joined (id int PRIMARY KEY, v varchar(9), path varchar(19) AS (CONCAT(v, '\\n')) STORED);
            INSERT INTO matched (id, v, p) SELECT i, IF(i % 2, 'a_', 'ab'), 'a\\_' FROM n;
            INSERT INTO joined (id, v) SELECT i, 'a' FROM n"
        ),
    );
    let copy = Db::new(engine);
    copy_all(&source, &copy).succeeds();
    assert_eq!(copy.value("SELECT SUM(fits) FROM matched"), "500");
    assert_eq!(copy.lines("SELECT DISTINCT HEX(path) FROM joined"), ["615C6E"]);
}

fn rows_reach_the_replica_of_a_server_that_logs_statements(engine: Engine) {
    let source = on_unusual_server(engine, &format!("{NUMBERS} {ODD_VALUES}"));
    let copy = Db::on(&Server::custom(engine).set(&["log-bin=log", "server-id=7"]).start());
    let replicated = Db::lasting(engine, Some(replica_of(&copy)), "".as_ref(), &copy.name);
    for format in ["STATEMENT", "MIXED"] {
        copy.server().execute(&format!("SET GLOBAL binlog_format = {format}"));
        copy_all(&source, &copy).args(["--if-exists", "replace"]).succeeds();
        copy.execute(&format!("CREATE VIEW after_{format} AS SELECT 1 AS one"));
        let last = format!("SELECT 1 FROM after_{format}");
        wait_until("the replica has caught up", || replicated.exists() && replicated.try_query(&last).is_ok());
        assert_same_rows(&copy, &source);
        assert_same_rows(&replicated, &source);
    }
    // The `mysql` client would drop such a CR as it replays the log.
    let logged = copy.query_as_superuser("SHOW BINLOG EVENTS").concat();
    assert!(logged.iter().flatten().any(|event| event.contains(r"a\0\r\n")));
    assert!(!logged.iter().flatten().any(|event| event.contains("\r\n")));
}

fn keys_of_every_type_find_their_rows(engine: Engine) {
    let keys = [
        ("float", "0.1", "0.10000001"),
        ("double", "1e300", "2"),
        ("decimal(30, 2)", "1234567890123456789012345.01", "1234567890123456789012345.02"),
        ("bit(64)", "~0", "~1"),
        ("year", "0", "2000"),
        ("date", "'0000-00-00'", "'2020-02-31'"),
        ("datetime(3)", "'2020-01-01 00:00:00.001'", "'2020-01-01'"),
        ("timestamp", "'2021-10-31 01:30:00'", "'2021-10-31 00:30:00'"),
        ("time", "'-01:00:00'", "'01:00:00'"),
        ("enum('2', '', '1')", "0", "2"),
        ("set('a', 'b')", "3", "1"),
        ("varchar(5) CHARSET cp932", "_cp932 X'ED40'", "_cp932 X'FA5C'"),
        ("varchar(5)", r"'a\\'';'", "''"),
        ("varbinary(5)", "X'00'", "X''"),
    ];
    let tables = keys.iter().enumerate().map(|(at, (kind, kept, other))| {
        format!(
            "CREATE TABLE p{at} (k {kind} NOT NULL PRIMARY KEY, n int); INSERT INTO p{at} VALUES ({kept}, 1), ({other}, 2);
             CREATE TABLE c{at} (k {kind} NOT NULL, j varchar(3) CHARSET latin1, n int, PRIMARY KEY (k, j),
                FOREIGN KEY (k) REFERENCES p{at} (k));
             INSERT INTO c{at} VALUES ({kept}, 'é', 1), ({other}, 'é', 2);"
        )
    });
    let source = on_unusual_server(engine, &format!("SET foreign_key_checks = 0; {}", tables.collect::<String>()));
    for start in ["p*", "c*"] {
        let copy = Db::new(engine);
        offcut("run")
            .from(&source)
            .to(&copy)
            .config(json!({"targets": [{"glob": start, "where": "n = 1", "rows": 1}]}))
            .succeeds();
        for table in copy.tables().keys() {
            assert_eq!(copy.lines(&format!("SELECT n FROM {table}")), ["1"], "{table}, from {start}");
        }
        assert_rows_from(&copy, &source);
    }
}

fn links_between_unlike_types_match_as_the_parent_does(engine: Engine) {
    let source = Db::with(
        engine,
        r#"CREATE TABLE owner (id bigint PRIMARY KEY, code varchar(9) COLLATE utf8mb4_general_ci UNIQUE, size enum('s', 'l') UNIQUE);
           INSERT INTO owner VALUES (9007199254740993, 'É1', 'l'), (9007199254740992, '7', 's');
           CREATE TABLE by_text (n int PRIMARY KEY, ref varchar(20));
           INSERT INTO by_text VALUES (1, '9007199254740993'), (2, '9007199254740992');
           CREATE TABLE by_case (n int PRIMARY KEY, ref varchar(9) CHARSET latin1 COLLATE latin1_bin);
           INSERT INTO by_case VALUES (1, 'e1 '), (2, '7');
           CREATE TABLE by_label (n int PRIMARY KEY, ref varchar(9)); INSERT INTO by_label VALUES (1, 'l'), (2, 's');
           CREATE TABLE by_json (n int PRIMARY KEY, doc json);
           INSERT INTO by_json VALUES (1, '{"id": 9007199254740993}'), (2, '{"id": 9007199254740992}');"#,
    );
    let link = |child, column: serde_json::Value, key| json!({"child": child, "columns": [column], "parent": "owner", "references": [key]});
    let links = [
        link("by_text", json!("ref"), "id"),
        link("by_case", json!("ref"), "code"),
        link("by_label", json!("ref"), "size"),
        link("by_json", json!({"sql": "JSON_EXTRACT(doc, '$.id')"}), "id"),
    ];
    for target in [json!({"table": "owner", "where": "size = 'l'"}), json!({"glob": "by_*", "where": "n = 1"})] {
        let copy = Db::new(engine);
        offcut("run").from(&source).to(&copy).config(json!({"targets": [target], "links": links})).succeeds();
        assert_eq!(copy.lines("SELECT size FROM owner"), ["l"]);
        for child in ["by_text", "by_case", "by_label", "by_json"] {
            assert_eq!(copy.lines(&format!("SELECT n FROM {child}")), ["1"], "{child}");
        }
    }
}

fn the_configs_sql_runs_in_the_logins_zone_and_mode(engine: Engine) {
    let source = on_unusual_server(
        engine,
        r"CREATE TABLE visit (id int PRIMARY KEY, seen timestamp NULL, path varchar(9));
          INSERT INTO visit VALUES (1, '2021-10-31 00:30:00', 'a\\b'), (2, '2021-10-31 01:30:00', 'a\\b'),
            (3, '2021-10-31 02:30:00', 'a\\b'), (4, '2021-10-31 00:30:00', 'ab');",
    );
    let (copy, condition) =
        (Db::new(engine), r#"TIME("seen") = '02:30:00' AND "path" = 'a\' || 'b' AND path = :'path'"#);
    offcut("run")
        .from(&source)
        .to(&copy)
        .args(["--table", "visit", "--where", condition, "--set", r"path=a\b"])
        .succeeds();
    assert_eq!(copy.lines("SELECT id, seen FROM visit"), ["1|2021-10-31 00:30:00", "2|2021-10-31 01:30:00"]);
}

fn rows_and_key_lists_fit_a_small_packet(engine: Engine) {
    let source = on_unusual_server(
        engine,
        &format!(
            r"{NUMBERS} CREATE TABLE doc (name varbinary(3000) PRIMARY KEY, n int, body longblob, note longtext);
            INSERT INTO doc SELECT CONCAT(i, REPEAT('x', 2000)), i, NULL, NULL FROM n;
            UPDATE doc SET body = REPEAT(X'00FF', 450000), note = REPEAT('🦀\\', 180000) WHERE n = 1;
            CREATE TABLE link (id int PRIMARY KEY, name varbinary(3000), FOREIGN KEY (name) REFERENCES doc (name));
            INSERT INTO link SELECT n, name FROM doc;"
        ),
    );
    let (copy, loaded) = (Db::on(source.server()), Db::on(source.server()));
    let outcome = offcut("run")
        .from(&source)
        .to(&copy)
        .args(["--to", "dump.sql", "--table", "link", "--where", "id <= 700"])
        .succeeds();
    loaded.load(std::fs::read(outcome.folder.path().join("dump.sql")).unwrap());
    let digest = |db: &Db| {
        db.lines("SELECT n, SHA2(name, 256), SHA2(body, 256), SHA2(note, 256) FROM doc WHERE n <= 700 ORDER BY n")
    };
    for result in [&copy, &loaded] {
        assert_eq!((result.count("doc"), digest(result)), (700, digest(&source)));
    }
}

fn an_order_holds_across_more_keys_than_fit_a_packet(engine: Engine) {
    let source = on_unusual_server(
        engine,
        &format!(
            "{NUMBERS} CREATE TABLE tag (name varbinary(300) PRIMARY KEY, number int);
             CREATE TABLE post (id int PRIMARY KEY, tag varbinary(300) NOT NULL, FOREIGN KEY (tag) REFERENCES tag (name));
             INSERT INTO tag SELECT RPAD(100000 + a.i * 1000 + b.i, 300, 'x'), a.i * 1000 + b.i FROM n a, n b WHERE a.i <= 20;
             INSERT INTO post SELECT number, name FROM tag; ANALYZE TABLE tag, post"
        ),
    );
    let copy = Db::new(engine);
    let config = "targets: [{table: post, rows: 3, order_by: id desc}]\nfilters: [{table: tag, where: number % 4 = 0}]";
    offcut("run").from(&source).to(&copy).config(config).succeeds();
    assert_eq!(copy.lines("SELECT id FROM post ORDER BY id"), ["20992", "20996", "21000"]);
}

fn a_count_of_rows_is_exact_among_duplicates(engine: Engine) {
    let source =
        Db::with(engine, "CREATE TABLE hit (url varchar(9)); INSERT INTO hit VALUES ('a'), ('a'), ('a'), ('a'), ('a')");
    let copy = Db::new(engine);
    offcut("run").from(&source).to(&copy).args(["--table", "hit", "--rows", "3"]).succeeds();
    assert_eq!(copy.count("hit"), 3);
    assert_copy(&copy, &source);
}

fn composite_keys_find_exactly_their_rows(engine: Engine) {
    let source = Db::with(
        engine,
        &format!(
            "{NUMBERS} CREATE TABLE line (sale int, at int, PRIMARY KEY (sale, at));
             INSERT INTO line SELECT n.i, m.i FROM n, n m WHERE m.i <= 9;
             CREATE TABLE refund (id int PRIMARY KEY AUTO_INCREMENT, sale int, at int, FOREIGN KEY (sale, at) REFERENCES line (sale, at));
             INSERT INTO refund (sale, at) SELECT * FROM line"
        ),
    );
    // Few sets of lines, and then many.
    for condition in ["sale <= 400 AND at <= sale % 4", "sale <= 400 AND sale >> at & 1"] {
        let copy = Db::new(engine);
        offcut("run").from(&source).to(&copy).args(["--table", "refund", "--where", condition]).succeeds();
        assert_eq!(copy.contents()["line"], source.contents_where("line", condition));
    }
}

fn a_value_that_would_change_fails_the_run(engine: Engine) {
    let source = Db::with(
        engine,
        &format!(
            "{NUMBERS} CREATE TABLE t (id int PRIMARY KEY, v varchar(9)); INSERT INTO t SELECT i, IF(i = 77, 'private', 'a') FROM n"
        ),
    );
    let copy = Db::with(engine, "CREATE TABLE t (id int PRIMARY KEY, v varchar(3)); INSERT INTO t VALUES (0, 'old')");
    copy_all(&source, &copy).args(["--if-exists", "truncate"]).exits(1).says("loading t").says("would be changed");
    assert_eq!(copy.counts().into_iter().collect::<Vec<_>>(), [("t".to_owned(), 1)]);
}
