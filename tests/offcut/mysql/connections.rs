//! Reaching a server as its own client would, and telling one server from another.

use super::{NUMBERS, on_unusual_server, replica_of, unusual_server, wait_until};
use crate::support::{Db, Engine, JumpHost, Offcut, offcut};

on_engines!([mariadb, mysql]:
    a_password_may_come_from_anywhere,
    a_logins_timeouts_do_not_stop_a_run,
    several_readers_see_one_moment,
    a_jump_host_reaches_either_end,
    the_sources_replica_and_primary_are_refused,
);

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)";

fn plan(url: &str) -> Offcut {
    offcut("plan").args(["--from", url, "--table", "t", "--where", "id = 1"])
}

fn a_password_may_come_from_anywhere(engine: Engine) {
    const PASSWORD: &str = r#"p@/?#: "é%"#;
    let db = on_unusual_server(engine, TABLE);
    let (name, port, server) = (&db.name, db.server().port, db.server());
    for host in ["127.0.0.1", "localhost"] {
        server.execute(&format!(
            "CREATE USER {name}@'{host}' IDENTIFIED BY '{PASSWORD}'; GRANT SELECT ON {name}.* TO {name}@'{host}'"
        ));
    }
    // Without TLS, and before the server has cached it, MySQL wants the password under its public key.
    plan(&format!("mysql://{name}:{PASSWORD}@127.0.0.1:{port}/{name}?ssl-mode=disabled")).succeeds();
    plan(&format!("jdbc:mariadb://127.0.0.1:{port}/{name}?user={name}&password={PASSWORD}&useUnicode=true")).succeeds();
    plan(&db.url_for(name)).env("MYSQL_PWD", PASSWORD).succeeds();
    let socket = db.value("SELECT @@socket");
    plan(&format!("mysql://{name}:{PASSWORD}@localhost/{name}?socket={socket}")).succeeds();
    let options = format!(
        "\u{feff}[mysqld]\r\nport=1\r\n[Client]\r\nuser = {name} # me\r\npassword='{PASSWORD}'\r\nhost=127.0.0.1\r\n!include more.cnf\r\n"
    );
    let run =
        plan(&format!("mysql:///{name}")).file(".my.cnf", options).file("more.cnf", format!("[client]\nport={port}"));
    let home = run.folder.path().to_owned();
    run.env("HOME", home).succeeds();
    let refused = plan(&format!("mysql://{name}:guessed@127.0.0.1:{port}/{name}")).exits(1);
    assert!(!refused.says("Access denied").stderr.contains("guessed"));
}

fn a_logins_timeouts_do_not_stop_a_run(engine: Engine) {
    let (source, copy) = (on_unusual_server(engine, TABLE), Db::on(&unusual_server(engine)));
    let limits = if engine == Engine::MariaDb { "max_statement_time = 0.2" } else { "max_execution_time = 200" };
    let (name, server) = (&source.name, source.server());
    server.execute(&format!("CREATE USER {name}@'127.0.0.1'; GRANT ALL ON {name}.* TO {name}@'127.0.0.1'; GRANT ALL ON {}.* TO {name}@'127.0.0.1'", copy.name));
    // Of the logins that share the server, only this one is limited.
    server.execute(&format!(
        "SET GLOBAL init_connect = 'SET wait_timeout = IF(USER() LIKE ''{name}@%'', 1, 28800), {}'",
        limits.replace("= ", &format!("= (USER() LIKE ''{name}@%'') * "))
    ));
    let urls = [&source, &copy].map(|db| db.url_for(name) + "?connect-timeout=1");
    offcut("run")
        .args(["--from", &urls[0], "--to", &urls[1], "--table", "t", "--where", "id = 1 AND SLEEP(1.5) = 0"])
        .succeeds();
    assert_eq!(copy.count("t"), 1);
}

fn a_jump_host_reaches_either_end(engine: Engine) {
    let (source, copy) = (Db::with(engine, TABLE), Db::new(engine));
    let jump = JumpHost::start(&[source.server()]);
    jump.serving(jump.serving(super::copy_all(&source, &copy), "--ssh"), "--to-ssh").succeeds();
    assert_eq!(copy.count("t"), 2);
    jump.serving(super::copy_all(&source, &source), "--ssh").exits(2).says("is the source");
}

/// Each transaction adds a row to every table, so a copy of one moment has as many in each.
fn several_readers_see_one_moment(engine: Engine) {
    let tables = ["a", "b", "c"];
    let create = tables.map(|name| format!("CREATE TABLE {name} (id int AUTO_INCREMENT PRIMARY KEY) SELECT NULL AS id FROM n, n m WHERE m.i <= 20; ANALYZE TABLE {name};"));
    let source = Db::with(engine, &format!("{NUMBERS} SET sql_mode = ''; {}", create.concat()));
    let write = format!("BEGIN; {} COMMIT", tables.map(|name| format!("INSERT INTO {name} VALUES ();")).concat());
    for parameters in ["", "?lock=true"] {
        let run =
            offcut("run").args(["--from", &(source.superuser_url() + parameters), "--to", "csv:out", "--size", "100%"]);
        let run = std::thread::spawn(|| run.json().succeeds().counts());
        while !run.is_finished() {
            source.execute(&write);
        }
        let counts = run.join().unwrap();
        assert!(counts["a"] >= 20_000 && counts["a"] == counts["b"] && counts["b"] == counts["c"], "{counts:?}");
    }
}

fn the_sources_replica_and_primary_are_refused(engine: Engine) {
    let primary = on_unusual_server(engine, TABLE);
    let replica = replica_of(&primary);
    let (up, down) = (primary.superuser_url(), replica.url("root", &primary.name));
    wait_until("the replica has the table", || plan(&down).output().status == Some(0));
    let run = |from: &str, to: &str| {
        offcut("run").args(["--from", from, "--to", to, "--filter", "t=id = 1", "--if-exists", "replace"])
    };
    run(&down, &up).exits(2).says("is the source's primary");
    run(&up, &down).exits(2).says("is a replica of the source");
    // A login that may not ask about replication sees whose transactions the replica has, if there are GTIDs.
    let reader = replica.url("offcut_reader", &primary.name);
    let has_gtids = engine == Engine::MariaDb || primary.value("SELECT @@gtid_mode") == "ON";
    run(&reader, &primary.url()).exits(2).says(if has_gtids {
        "is the source's primary"
    } else {
        "may be the source's primary"
    });
    if has_gtids && engine == Engine::MySql {
        replica.execute("STOP REPLICA; SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = OFF_PERMISSIVE");
        replica.execute("SET GLOBAL gtid_mode = OFF; RESET BINARY LOGS AND GTIDS");
        run(&reader, &primary.url()).exits(2).says("may be the source's primary");
    }
    let other = Db::on(primary.server());
    run(&down, &other.url()).succeeds();
    assert_eq!((primary.count("t"), other.count("t")), (2, 1));
}
