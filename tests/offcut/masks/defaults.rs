//! What the config leaves open is decided so that nothing leaks and nothing breaks.

use super::*;

on_every_engine!(
    a_glob_spares_undeclared_keys,
    a_glob_keeps_nothing_personal_unseen,
    personal_parts_of_json_are_found_beside_a_rule,
    a_column_that_starts_with_no_values_is_searched,
);
on_engines!([postgres, mariadb, mysql]: a_glob_blanks_types_that_no_mask_suits);
on_engines!([mariadb, mysql]: masks_fit_a_float_with_fixed_digits);

const EVERYTHING: &str = "column: '*', with: auto";

fn a_glob_spares_undeclared_keys(engine: Engine) {
    let source = Db::with(
        engine,
        &format!(
            "CREATE TABLE customer (id int PRIMARY KEY);
             CREATE TABLE remark (id int PRIMARY KEY, customer_id int, facebook_id int, subject_type varchar(20), subject_id int);{}{}",
            insert("customer", 40, |n| n.to_string()),
            insert("remark", 40, |n| format!("{n}, {n}, {n}, 'Customer', {n}")),
        ),
    );
    let copy = copied(&source, &masking(EVERYTHING));
    assert_eq!(copy.count("remark WHERE customer_id = id AND subject_id = id AND subject_type = 'Customer'"), 40);
    assert_eq!(copy.count("remark WHERE facebook_id = id"), 0);

    let renumbered = format!("{EVERYTHING}\ncolumn: id, with: renumber");
    let plan = offcut("plan").from(&source).config(masking(&renumbered));
    plan.args(["--no-infer-links"]).exits(2).says("subject_id seems to refer to");
    let copy = copied(&source, &masking(&renumbered));
    assert_eq!(copy.count("remark JOIN customer ON customer.id = subject_id WHERE subject_id = customer_id"), 40);
    let copy = copied(&source, &masking(&format!("{renumbered}\ncolumn: subject_id, with: null")));
    assert_eq!(copy.count("remark JOIN customer ON customer.id = customer_id WHERE customer_id = remark.id"), 40);
    assert_ne!(copy.lines("SELECT id FROM customer ORDER BY 1"), source.lines("SELECT id FROM customer ORDER BY 1"));
}

fn a_glob_blanks_types_that_no_mask_suits(engine: Engine) {
    let types: &[(&str, &str)] = if engine == Engine::Postgres {
        &[
            ("point", "'(7,7)'"),
            ("point[]", "ARRAY['(7,7)'::point]"),
            ("path", "'(7,7)'"),
            ("polygon", "'(7,7)'"),
            ("box", "'(7,7),(7,7)'"),
            ("circle", "'<(7,7),7>'"),
            ("xml", "'<a>7</a>'"),
            ("tsvector", "'7'"),
            ("int4range", "'[7,9)'"),
            ("interval", "'7 days'"),
            ("money", "7"),
            ("bit(3)", "B'111'"),
            ("cidr", "'7.0.0.0/8'"),
            ("macaddr8", "'07:07:07:07:07:07'"),
            ("timetz", "'07:00+00'"),
            ("oid", "7"),
        ]
    } else {
        &[
            ("point", "ST_GeomFromText('POINT(7 7)', 4326)"),
            ("linestring", "ST_GeomFromText('LINESTRING(7 7,8 8)')"),
            ("polygon", "ST_GeomFromText('POLYGON((7 7,8 7,8 8,7 7))', 4326)"),
            ("multipoint", "ST_GeomFromText('MULTIPOINT(7 7)')"),
            ("multilinestring", "ST_GeomFromText('MULTILINESTRING((7 7,8 8))')"),
            ("multipolygon", "ST_GeomFromText('MULTIPOLYGON(((7 7,8 7,8 8,7 7)))')"),
            ("geometrycollection", "ST_GeomFromText('GEOMETRYCOLLECTION(POINT(7 7))')"),
            ("year", "1977"),
            ("set('a','b')", "'a'"),
        ]
    };
    let columns = |rule: &str| {
        types.iter().enumerate().map(|(at, (name, _))| format!("c{at} {name} {rule}")).collect::<Vec<_>>().join(", ")
    };
    let values = types.iter().map(|(_, value)| *value).collect::<Vec<_>>().join(", ");
    let source = Db::with(
        engine,
        &format!(
            "CREATE TABLE loose ({}); CREATE TABLE firm ({}); INSERT INTO loose VALUES ({values}); INSERT INTO firm VALUES ({values})",
            columns("NULL"),
            columns("NOT NULL")
        ),
    );
    let copy = copied(&source, &masking(EVERYTHING));
    assert_eq!(copy.query("SELECT * FROM loose"), [vec![None; types.len()]]);
    for column in (0..types.len()).map(|at| format!("c{at}")) {
        let sql = format!("SELECT {} FROM firm", if engine.is_mysql() { format!("hex({column})") } else { column });
        assert_ne!(copy.value(&sql), source.value(&sql), "{sql}");
    }
    if engine == Engine::Postgres {
        source.execute("CREATE TYPE pair AS (a text, b text); CREATE TABLE odd (it pair NOT NULL)");
        offcut("plan").from(&source).config(masking(EVERYTHING)).exits(2).says("no mask suits public.odd.it");
        offcut("plan").from(&source).config(masking(&format!("{EVERYTHING}\ncolumn: it, with: keep"))).succeeds();
    }
}

fn masks_fit_a_float_with_fixed_digits(engine: Engine) {
    let rows = insert("price", 99, |n| format!("{n}, 999.{n:02}, -999.{n:02}, 0.{n:02}, 0"));
    let source = Db::with(
        engine,
        &format!(
            "CREATE TABLE price (n int, high double(5,2), low float(5,2), small double(5,2), part double(2,2));{rows}"
        ),
    );
    let copy = copied(&source, &masking("column: [high, low, small], with: noise\ncolumn: part, with: scramble"));
    let moved = "high BETWEEN 899 AND 999.99 AND low BETWEEN -1000 AND -899 AND round(small * 100) <> n AND small > 0";
    assert_eq!(copy.count(&format!("price WHERE {moved}")), 99);
}

#[test]
fn postgres_masks_reach_inherited_columns() {
    let source = Db::with(
        Engine::Postgres,
        "CREATE TABLE person (email text); CREATE TABLE staff (desk int) INHERITS (person);
         CREATE TABLE boss () INHERITS (staff); CREATE TABLE robot () INHERITS (person);
         INSERT INTO staff VALUES ('a@corp.io'); INSERT INTO boss VALUES ('b@corp.io'); INSERT INTO robot VALUES ('r@corp.io')",
    );
    let rules = "table: person, column: email, with: email\ntable: robot, column: email, with: keep";
    let copy = copied(&source, &masking(rules));
    assert_eq!(copy.lines("SELECT email FROM person WHERE email NOT LIKE '%@example.%'"), ["r@corp.io"]);
}

#[test]
fn sqlite_masks_reach_search_tables_that_triggers_fill() {
    let source = Db::with(
        Engine::Sqlite,
        "CREATE TABLE post (id INTEGER PRIMARY KEY, title text, body text, lat real);
         CREATE VIRTUAL TABLE alike USING fts5(title, body); CREATE VIRTUAL TABLE mixed USING fts5(words);
         CREATE VIRTUAL TABLE near USING rtree(id, low, high);
         CREATE TRIGGER a AFTER INSERT ON post BEGIN INSERT INTO alike (rowid, title, body) VALUES (new.id, new.title, new.body); END;
         CREATE TRIGGER b AFTER INSERT ON post BEGIN INSERT INTO mixed VALUES (new.title || ' ' || new.body); END;
         CREATE TRIGGER c AFTER INSERT ON post BEGIN INSERT INTO near VALUES (new.id, new.lat, new.lat); END;
         INSERT INTO post VALUES (1, 'hello', 'zqxsecret', 51.5)",
    );
    let copy = copied(&source, &masking("table: post, column: body, with: scramble"));
    assert_eq!(copy.lines("SELECT title, body FROM alike"), copy.lines("SELECT title, body FROM post"));
    assert!(!String::from_utf8_lossy(&std::fs::read(copy.path()).unwrap()).contains("zqxsecret"));
    offcut("plan").from(&source).config(masking("table: post, column: lat, with: noise")).exits(2).says("near.low");
}

#[test]
fn a_misspelt_path_is_refused_in_a_long_column() {
    let source = Db::with(
        Engine::Sqlite,
        r#"CREATE TABLE event (id INTEGER PRIMARY KEY, body text);
           WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 200001)
           INSERT INTO event SELECT n, iif(n <= 200000, '{"email":1}', '{"rare":1}') FROM s"#,
    );
    let copy = Db::absent(Engine::Sqlite);
    let run = |path: &str| {
        let masks = format!("masks: [{{column: body, path: {path}, with: hash}}]");
        offcut("run").from(&source).to(&copy).args(["--filter", "event=id = 1"]).config(masks)
    };
    run("emial").exits(2).says("has the path `emial`");
    assert!(!copy.exists());
    run("rare").succeeds();
}

fn a_glob_keeps_nothing_personal_unseen(engine: Engine) {
    let source =
        Db::with(engine, "CREATE TABLE firm (city_id int, tax_id varchar(20)); INSERT INTO firm VALUES (1, 'DE9')");
    let plan = |rules: &str, more: &str| offcut("plan").from(&source).config(masking(rules) + more);
    let glob = "column: '*_id', with: keep";
    assert_eq!(plan(glob, "").json().succeeds().report()["unmasked"][0]["column"], "tax_id");
    plan(glob, "unmasked: refuse").exits(2).says("firm.tax_id\n");
    plan(&format!("{glob}\ncolumn: tax_id, with: keep"), "unmasked: refuse").succeeds();
}

fn personal_parts_of_json_are_found_beside_a_rule(engine: Engine) {
    let profile = r#"{"nick": "real", "name": "Real", "email": "real@corp.test", "ssn": 987654321, "latitude": 51.98765,
        "address": {"line1": "1 Real St"}, "card": {"number": "real"}, "boss": {"name": {"first": "Real"}},
        "plan": {"name": "gold", "seats": 12}}"#;
    let source =
        Db::with(engine, &format!("CREATE TABLE member (extra json); INSERT INTO member VALUES ('{profile}')"));
    let config = masking("column: extra, path: [nick, email], with: constant, value: mine") + "auto_mask: true";
    let masked = copied(&source, &config).value("SELECT extra FROM member");
    assert!(!masked.to_lowercase().contains("real") && !masked.contains("98765"), "{masked}");
    let masked: serde_json::Value = serde_json::from_str(&masked).unwrap();
    assert_eq!([&masked["nick"], &masked["email"], &masked["plan"]["name"]], ["mine", "mine", "gold"]);
    assert!(masked["plan"]["seats"] == 12 && masked["ssn"].is_number() && masked["latitude"].is_number(), "{masked}");
}

fn a_column_that_starts_with_no_values_is_searched(engine: Engine) {
    let (list, one) =
        if engine == Engine::Postgres { ("text[]", "{real@corp.test}") } else { ("text", "real@corp.test") };
    let row = |n| match n {
        ..150 => format!("{n}, '', NULL, NULL"),
        _ => format!(r#"{n}, 'real@corp.test', '{{"to": "real@corp.test"}}', '{one}'"#),
    };
    let table = format!("CREATE TABLE ticket (id int PRIMARY KEY, contact varchar(60), extra json, cc {list});");
    let source = Db::with(engine, &(table + &insert("ticket", 160, row)));
    let rows = copied(&source, "{size: 100%, secret: pepper, auto_mask: true}").lines("SELECT * FROM ticket");
    assert_eq!((rows.len(), rows.iter().find(|row| row.contains("real"))), (160, None));
}
