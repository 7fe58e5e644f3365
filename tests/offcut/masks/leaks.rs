//! No real value of a masked column gets out.

use std::fs;
use std::path::Path;

use super::*;

on_every_engine!(markers_reach_no_destination, order_does_not_give_keys_away, errors_quote_no_value);

const MARKER: &str = "zqxmarker";

/// The awkward database with the marker in each masked column, and the config that masks them.
fn planted(engine: Engine) -> (Db, String) {
    let db = awkward(engine);
    let (updates, rules) = match engine {
        Engine::Postgres => (
            "ALTER TABLE login ALTER CONSTRAINT login_email_fkey DEFERRABLE INITIALLY DEFERRED;
             ALTER TABLE badge_scan ALTER CONSTRAINT badge_scan_nick_fkey DEFERRABLE INITIALLY DEFERRED;
             UPDATE account SET email = '$' || email, name = name || '$'; UPDATE login SET email = upper('$') || email;
             UPDATE badge SET nick = '$' || nick; UPDATE badge_scan SET nick = upper('$') || nick;
             UPDATE event SET note = '$'; UPDATE vehicle SET label = '$'; UPDATE attachment SET body = body || '$';
             UPDATE webhook SET body = body || '{\"who\": [\"$\"]}'; UPDATE page_hit SET body = '{\"a\": \"$\", \"a\": 1}';
             UPDATE specimen SET txt = txt || '$', words = '$', bin = '$', pairs = 'k=>$', doc = '<a>$</a>';
             UPDATE \"Order\" SET \"a\"\"b\" = '$', \"x.y\" = '$', \"100%?$1\" = '$'",
            "table: badge, column: [nick, code, raw], with: hash\ncolumn: uid, with: uuid
             table: event, column: note, with: text\ntable: event, column: [id, day], with: auto
             column: label, with: company\ntable: attachment, column: body, with: text
             table: webhook, column: body, path: who, with: name\ntable: page_hit, column: body, with: scramble
             table: specimen, column: [txt, bin], with: scramble\ncolumn: [pairs, doc], with: null
             table: Order, column: ['a\"b', x.y, '100%?$1'], with: city\ncolumn: 'no', with: renumber",
        ),
        Engine::Sqlite => (
            "PRAGMA foreign_keys = OFF;
             UPDATE account SET email = '$' || email, name = name || '$'; UPDATE login SET email = upper('$') || email;
             UPDATE device SET uid = CAST('$' || uid AS BLOB), extra = '$'; UPDATE packet SET uid = CAST('$' || uid AS BLOB);
             UPDATE specimen SET v = iif(id % 2, v || '$', CAST('$' AS BLOB)), day = '$'; UPDATE page_hit SET url = '$';
             UPDATE webhook SET body = json_set(body, '$$.who', '$'); UPDATE \"order\" SET \"a\"\"b\" = '$';
             UPDATE article SET body = '$'; INSERT INTO article_fts (article_fts) VALUES ('rebuild');
             UPDATE help_fts SET body = '$'",
            "table: device, column: [uid, extra], with: hash\ncolumn: v, with: scramble\ncolumn: day, with: date_shift
             column: url, with: text\ntable: webhook, column: body, path: who, with: name\ncolumn: 'a\"b', with: city
             table: article, column: body, with: text\ntable: help_fts, column: body, with: text
             table: packet, column: id, with: renumber",
        ),
        _ => (
            "SET foreign_key_checks = 0, sql_mode = '';
             UPDATE account SET email = concat('$', email), name = concat(name, '$');
             UPDATE login SET email = concat(upper('$'), email); UPDATE coupon SET label = '$';
             UPDATE specimen SET txt = '$', old = '$', js = '{\"a\": [\"$\"]}'; UPDATE attachment SET body = '$';
             UPDATE page_hit SET url = '$'; UPDATE search_note SET body = '$'; UPDATE `order` SET `a``b` = '$'",
            "table: coupon, column: '*', with: scramble\ncolumn: uid, with: uuid\ncolumn: [txt, old, js], with: hash
             column: [body, url], with: text\ncolumn: 'a`b', with: city\ntable: packet, column: id, with: renumber
             column: [d, dt, seen], with: date_shift\ncolumn: [dec_, f, dbl, qty], with: noise",
        ),
    };
    let marked = updates.replace("$1", "\0a").replace("$$", "\0b").replace('$', MARKER);
    db.execute(&marked.replace("\0a", "$1").replace("\0b", "$"));
    let common = "table: account, column: email, with: email\ntable: account, column: name, with: name
                  table: post, column: id, with: renumber\ntable: team, column: id, with: renumber";
    let config =
        masking(&format!("{common}\n{rules}")).replace("size: 100%", "targets: {table: account, where: id <= 3}");
    (db, config + "others: related\n")
}

#[track_caller]
fn assert_clean(what: &str, bytes: &[u8]) {
    let hex: String = MARKER.bytes().map(|byte| format!("{byte:02x}")).collect();
    let text = String::from_utf8_lossy(bytes).to_lowercase();
    assert!(!text.contains(MARKER) && !text.contains(&hex), "the marker is in {what}");
}

fn assert_clean_folder(folder: &Path) {
    for name in entries(folder) {
        match folder.join(&name) {
            path if path.is_dir() => assert_clean_folder(&path),
            path if name.ends_with(".parquet") => {
                let reader = parquet::file::reader::SerializedFileReader::try_from(path.as_path()).unwrap();
                reader.into_iter().for_each(|row| assert_clean(&name, row.unwrap().to_string().as_bytes()));
            }
            path => assert_clean(&name, &fs::read(path).unwrap()),
        }
    }
}

fn assert_clean_database(db: &Db) {
    assert_clean("a database", format!("{:?}", db.contents()).as_bytes());
    if db.engine == Engine::Sqlite {
        assert_clean_folder(db.path().parent().unwrap());
    }
}

fn markers_reach_no_destination(engine: Engine) {
    let ((source, config), copy, loaded) = (planted(engine), Db::new(engine), Db::new(engine));
    assert!(format!("{:?}", source.contents()).contains(MARKER));
    let files = ["--to=dump.sql", "--to=csv:csv", "--to=jsonl:jsonl", "--to=parquet:parquet"];
    let outcome = offcut("run").from(&source).to(&copy).args(files).config(&config).json().succeeds();
    assert_clean("the output", (outcome.stdout.clone() + &outcome.stderr).as_bytes());
    assert_clean_folder(outcome.folder.path());
    loaded.load(fs::read(outcome.folder.path().join("dump.sql")).unwrap());
    let shrunk = offcut("shrink").db(&source).config(&config).args(["--yes"]).json().succeeds();
    assert_clean("the output", (shrunk.stdout.clone() + &shrunk.stderr).as_bytes());
    assert_eq!(shrunk.report()["masks"], outcome.report()["masks"]);
    for db in [&copy, &loaded, &source] {
        assert_clean_database(db);
        assert_eq!(db.count("login JOIN account ON account.email = login.email"), copy.count("login"));
        assert_eq!(db.counts(), copy.counts());
    }
}

/// Two sources hold the same rows in opposite orders. If the results are the same, their order tells of neither.
fn order_does_not_give_keys_away(engine: Engine) {
    let dumps = [|n| n, |n| 201 - n].map(|order: fn(u32) -> u32| {
        let source = Db::with(
            engine,
            &format!(
                "CREATE TABLE person (id int PRIMARY KEY, n int);
                 CREATE TABLE visit (person_id int, n int, FOREIGN KEY (person_id) REFERENCES person (id));{}{}",
                insert("person", 200, |n| format!("{0}, {0}", order(n))),
                insert("visit", 200, |n| format!("{0}, {0}", order(n))),
            ),
        );
        let config = masking("table: person, column: id, with: renumber");
        let copy = copied(&source, &config);
        let stored = ["person", "visit"].map(|table| copy.lines(&format!("SELECT n FROM {table}")));
        assert!(stored.iter().all(|rows| !rows.is_sorted_by_key(|n| n.parse::<u32>().unwrap())));
        let dump = offcut("run").from(&source).args(["--to=-"]).config(config).succeeds().stdout;
        (stored, dump.replace(&source.name, ""))
    });
    assert_eq!(dumps[0], dumps[1]);
}

fn errors_quote_no_value(engine: Engine) {
    let source = Db::with(engine, &format!("CREATE TABLE t (email varchar(40)); INSERT INTO t VALUES ('{MARKER}')"));
    let failing = match engine {
        Engine::Postgres => "email::int > 0",
        Engine::Sqlite => "json_extract('{}', email) > 0",
        _ => "~0 + length(email) > 0",
    };
    let (copy, rule) = (Db::absent(engine), "column: email, with: email");
    let filtered = masking(rule).replace("size: 100%", &format!("filters: {{table: t, where: \"{failing}\"}}"));
    for config in [filtered, masking(&format!("{rule}, unless: \"{failing}\""))] {
        let outcome = offcut("run").from(&source).to(&copy).config(config).exits(1);
        assert_clean("the error", outcome.says("not shown").stderr.as_bytes());
    }
}
