//! What the server refuses.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use super::contract::operations;
use super::site::{Site, TOKEN};
use crate::support::{Certificates, Db, Engine, Server, offcut, shop};

const ADA: &str = "targets: [{table: customer, where: id = 1}]\n";

#[test]
fn every_call_needs_the_token() {
    let site = Site::start();
    for (method, path) in operations().into_iter().chain([("GET".into(), "/api/unknown".into())]) {
        let path = path.replace("{id}", "1").replace("{index}", "0");
        for header in ["Accept: */*", "Authorization: Bearer wrong", "Authorization: Bearer ", "Cookie: offcut_token="]
        {
            site.raw(&method, &path, &[header], b"").refused(401, "token");
        }
    }
    let head = site.post("/session", Value::Null).head;
    let cookie = head.lines().find_map(|line| line.strip_prefix("set-cookie: ")).unwrap();
    assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite=Strict"), "{cookie}");
    site.raw("GET", "/api/runs", &[&format!("Cookie: other=1; {}", cookie.split(';').next().unwrap())], b"").ok();
    assert!(!site.link.contains("token") && !site.log().contains(TOKEN));
}

#[test]
fn a_token_is_made_if_none_is_given() {
    let site = Site::with(|command| _ = command.env_remove("OFFCUT_TOKEN"));
    let token = site.link.trim().split_once("#token=").unwrap().1;
    assert!(token.len() >= 32);
    site.raw("GET", "/api/runs", &[&format!("Authorization: Bearer {token}")], b"").ok();
    let short = offcut("serve").args(["--listen", "127.0.0.1:0", "--data", "data", "--host", "offcut.test"]);
    short.env("OFFCUT_TOKEN", "short").exits(2).says("16 characters");
}

#[test]
fn other_hosts_and_origins_are_refused() {
    let site = Site::with(|command| _ = command.args(["--host", "offcut.test"]));
    let ask = |header: &str| site.raw("GET", "/api/runs", &[&format!("Authorization: Bearer {TOKEN}"), header], b"");
    for host in ["other.test", "localhost.other.test", "127.0.0.1.other.test", ""] {
        ask(&format!("Host: {host}")).refused(403, "host name");
    }
    for header in
        ["Origin: http://other.test", "Origin: null", "Origin: http://127.0.0.1:1", "Sec-Fetch-Site: same-site"]
    {
        ask(header).refused(403, "origins");
    }
    for header in [
        "Host: localhost:1",
        "Host: Offcut.test:443",
        "Origin: https://offcut.test",
        &format!("Origin: http://{}", site.host()),
    ] {
        ask(header).ok();
    }
    let page = site.raw("GET", "/runs/7", &[], b"");
    assert!(
        page.status == 200 && page.head.contains("default-src 'none'") && !page.head.contains("unsafe"),
        "{}",
        page.head
    );
}

#[test]
fn malformed_and_oversized_requests_are_refused() {
    let site = Site::start();
    site.ruleset(&"#".repeat(2 << 20)).refused(413, "limit");
    site.ruleset(&"#".repeat((1 << 20) + 1)).refused(400, "1 MiB");
    site.post("/runs", json!({"ruleset": 1, "source": 1, "to": "a.db"})).refused(400, "unknown field `to`");
    site.get("/runs/7").refused(404, "no run 7");
    let bearer = format!("Authorization: Bearer {TOKEN}");
    site.raw("POST", "/api/rulesets", &[&bearer, "Content-Type: text/plain"], b"{}").refused(415, "application/json");
}

#[test]
fn the_state_is_private_and_versioned() {
    let mut site = Site::start();
    site.post("/demo", Value::Null).ok();
    for path in fs::read_dir(site.path("data")).unwrap().map(|entry| entry.unwrap().path()).chain([site.path("data")]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
    let data = site.path("data");
    let another = || offcut("serve").args(["--listen", "127.0.0.1:0", "--data"]).args([&data]);
    another().exits(1).says("another server is using it");
    assert_eq!(site.stop("TERM"), Some(0));
    rusqlite::Connection::open(data.join("state.db")).unwrap().execute_batch("PRAGMA user_version = 999").unwrap();
    another().exits(2).says("format 999");
}

#[test]
fn paths_stay_in_the_allowed_folders() {
    let outside = shop(Engine::Sqlite);
    let elsewhere = outside.path().parent().unwrap().to_owned();
    let site = Site::with(|command| _ = command.args(["--allow", ".", "--allow", "s3://ours/dev"]));
    let files = site.path("data/files");
    symlink(&elsewhere, files.join("out")).unwrap();
    symlink(elsewhere.join("new.db"), files.join("dangling.db")).unwrap();
    fs::hard_link(site.path("data/state.db"), files.join("twin.db")).unwrap();
    let absolute = outside.url();
    let certificate = format!("postgres://me@127.0.0.1:1/db?sslkey={}", outside.path().display());
    let escapes =
        ["../../../a.db", "out/a.db", "out/../a.db", "out/none/a.db", "dangling.db", "file:..%2F..%2F..%2Fa.db"];
    let own = ["../state.db", "../state.db-wal", "../dumps/run-1.sql.gz", "twin.db"];
    let files_too =
        ["out/a.sql", "csv:out", "parquet:/", "s3://ours/dev2/a.sql", "s3://ours/dev/../a.sql", "csv:s3://theirs/dev"];
    for url in [&escapes[..], &own, &files_too, &[&absolute, &certificate]].concat() {
        site.connect("destination", url).refused(400, "outside the places");
    }
    site.connect("source", &absolute).refused(400, "outside the places");
    site.connect("destination", "-").refused(400, "names no file");
    site.connect("destination", "out /.").refused(400, "space");
    for url in ["../../beside.db", "s3://ours/dev/a.sql", "csv:folder"] {
        site.connect("destination", url).ok();
    }

    // A path is checked again when it is used.
    let (mut order, _) = site.demo_orders();
    symlink(elsewhere.join("new.db"), files.join("demo-subset.db")).unwrap();
    site.post("/runs", order.clone()).refused(400, "outside the places");
    fs::remove_file(files.join("demo-subset.db")).unwrap();
    for sql in ["ATTACH '{}' AS other; CREATE TABLE other.t (a)", "VACUUM INTO '{}'"] {
        let sql = sql.replace("{}", &elsewhere.join("new.db").to_string_lossy());
        let config = json!({"targets": [{"table": "customers", "rows": 1}], "sql": {"after": [sql]}});
        order["ruleset"] = site.ruleset(&config.to_string()).id().into();
        assert_eq!(site.run(order.clone())["status"], "failed");
    }
    assert!(!elsewhere.join("new.db").exists());
}

on_every_engine!(a_source_is_never_a_destination);

fn a_source_is_never_a_destination(engine: Engine) {
    let db = shop(engine);
    let site = Site::for_databases(&[&db]);
    let (source, ruleset) = (site.connect("source", &db.url()).id(), site.ruleset(ADA).id());
    let respelled = if engine == Engine::Sqlite {
        symlink(db.path(), site.path("data/files/link.db")).unwrap();
        "link.db".to_owned()
    } else {
        db.url().replace("127.0.0.1", "LOCALHOST")
    };
    site.connect("destination", &respelled).refused(400, "never a destination");
    let order = json!({"ruleset": ruleset, "source": source, "destinations": [source], "if_exists": "replace"});
    site.post("/runs", order).refused(400, "never a destination");
    site.post("/runs", json!({"ruleset": ruleset, "source": source, "in_place": true}))
        .refused(400, "not marked as shrinkable");
    site.put(&format!("/connections/{source}"), json!({"name": "a", "role": "destination", "url": db.url()}))
        .refused(400, "keeps its role");
    assert_eq!(db.count("purchase"), 4);
}

#[test]
fn a_ruleset_has_no_environment_and_no_connections() {
    let (source, copy, other) = (shop(Engine::Sqlite), Db::absent(Engine::Sqlite), Db::absent(Engine::Sqlite));
    let site = Site::for_databases(&[&source, &copy, &other]);
    let refusal = site.ruleset(&format!("{ADA}seed: ${{OFFCUT_TOKEN}}\n")).refused(400, "environment");
    assert_eq!(refusal["location"]["line"], 2);
    let text =
        format!("from: ${{OFFCUT_TOKEN}}\nto:\n  - {}\nssh: jump\nsecret: ${{OFFCUT_TOKEN}}\n{ADA}", other.url());
    let ruleset = site.ruleset(&text).ok();
    assert_eq!((&ruleset["config"], &ruleset["has_secret"]), (&json!(ADA), &json!(false)));
    let (from, to) = (site.connect("source", &source.url()).id(), site.connect("destination", &copy.url()).id());
    site.post("/preview", json!({"source": from, "config": text})).ok();
    site.run(json!({"ruleset": ruleset["id"], "source": from, "destinations": [to]}));
    assert!(copy.count("purchase") == 2 && !other.exists());
}

#[test]
fn passwords_and_secrets_never_come_back() {
    const PASSWORD: &str = "mark@er/pass:word";
    let rules = "host all keeper 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\n";
    let server = Server::custom(Engine::Postgres).file("hba_file", rules).start();
    server.execute(&format!("CREATE ROLE keeper LOGIN SUPERUSER PASSWORD '{PASSWORD}'"));
    let db = Db::on(&server);
    db.execute("CREATE TABLE customer (id int PRIMARY KEY); INSERT INTO customer VALUES (1), (2)");
    let site = Site::with(|command| _ = command.env("PGPASSWORD", PASSWORD));
    let (bare, mut seen) = (db.url_for("keeper"), String::new());
    let mut note = |value: Value| {
        seen += &value.to_string();
        value
    };

    let source = note(site.connect("source", &db.url_for(&format!("keeper:{PASSWORD}"))).ok());
    assert_eq!((&source["url"], &source["has_password"]), (&json!(bare), &json!(true)));
    let (path, form) =
        (format!("/connections/{}", source["id"]), |url: &str| json!({"name": "a", "role": "source", "url": url}));
    note(site.put(&path, form(&bare)).ok());
    note(site.post(&format!("{path}/test"), Value::Null).ok());
    note(site.connect("source", &format!("postgres://keeper:{PASSWORD}@/db")).refused(400, "host"));
    note(
        site.post("/connections/test", json!({"connection": form(&format!("{bare}?password=marker"))}))
            .refused(422, "password"),
    );

    let texts = [
        format!("# was postgres://me:marker@old/db\nfrom: postgres://me:marker@host/db\nsecret: marker\n{ADA}"),
        format!("x-key: &key marker\nsecret: *key\n{ADA}"),
        format!("secret: |\n  marker\n\n  marker too\n{ADA}"),
        json!({"secret": "marker", "to": "mysql://me:marker@host/db", "targets": [{"table": "nowhere"}]}).to_string(),
    ];
    for text in texts {
        let ruleset = note(site.ruleset(&text).ok());
        assert_eq!(ruleset["has_secret"], true);
        note(site.run(json!({"ruleset": ruleset["id"], "source": source["id"], "download": true})));
    }

    // Neither the stored password nor the server's own goes to another host, or under weaker settings.
    let moved = bare.replace("127.0.0.1", "localhost");
    for url in [&moved, &format!("{bare}?sslmode=disable")] {
        note(
            site.post("/connections/test", json!({"id": source["id"], "connection": form(url)}))
                .refused(422, "password"),
        );
    }
    assert_eq!(site.put(&path, form(&moved)).ok()["has_password"], false);
    for path in ["/connections", "/rulesets", "/runs"] {
        note(site.get(path).ok());
    }
    seen += &site.log();
    assert!(!seen.contains("marker") && !seen.contains("mark@") && !seen.contains("mark%"), "{seen}");
}

#[test]
fn a_certificate_in_an_allowed_folder_is_used() {
    let (site, certificates) = (Site::start(), Certificates::new());
    certificates.signed("server", "localhost", "root", "subjectAltName=IP:127.0.0.1");
    certificates.self_signed("other", "Another authority");
    let file = |name: &str| certificates.read(name);
    for name in ["root.crt", "other.crt"] {
        fs::write(site.path("data/files").join(name), file(name)).unwrap();
    }
    let server = Server::custom(Engine::Postgres).set(&["ssl=on"]);
    let db = Db::on(&server.file("ssl_cert_file", file("server.crt")).file("ssl_key_file", file("server.key")).start());
    let test = |authority: &str| {
        let url = format!("{}?sslmode=verify-full&sslrootcert={authority}", db.url());
        site.post("/connections/test", json!({"connection": {"role": "source", "url": url}}))
    };
    test("root.crt").ok();
    test("other.crt").refused(422, "certificate");
}
