//! Each `ssl-mode`, against a server that insists on TLS.

use crate::support::{Certificates, Db, Engine, Server, offcut};

on_engines!([mariadb, mysql]: a_mode_that_says_verify_verifies);

fn a_mode_that_says_verify_verifies(engine: Engine) {
    let files = Certificates::new();
    files.self_signed("stranger", "Another authority");
    files.signed("localhost", "localhost", "root", "subjectAltName=DNS:localhost");
    files.signed("client", "client", "root", "");
    let read = |name: &str| files.read(name);
    let server = Server::custom(engine).file("ssl-ca", read("root.crt"));
    let server = server.file("ssl-cert", read("localhost.crt")).file("ssl-key", read("localhost.key")).start();
    let db = Db::on(&server);
    db.execute("CREATE TABLE t (id int PRIMARY KEY, body longblob); INSERT INTO t VALUES (1, REPEAT('x', 3000000))");
    db.execute(super::NUMBERS);
    server.execute(
        "CREATE USER secure@'%' IDENTIFIED BY 'word' REQUIRE SSL; CREATE USER known@'%' REQUIRE X509;
         GRANT ALL ON *.* TO secure@'%', known@'%'; DELETE FROM user WHERE user = ''; FLUSH PRIVILEGES",
    );
    let url = |login: &str, parameters: &str| {
        let parameters = parameters.replace('~', &files.path(""));
        format!("mysql://{login}:{}/{}?{parameters}", server.port, db.name)
    };
    let (by_name, by_address) = ("secure:word@localhost", "secure:word@127.0.0.1");
    let cases = [
        (by_address, "", None),
        (by_address, "ssl-mode=disabled", Some("Access denied")),
        (by_address, "ssl-mode=required&ssl-ca=~stranger.crt", None),
        (by_address, "ssl-mode=VERIFY_CA&ssl-ca=~root.crt", None),
        (by_address, "ssl-mode=VERIFY_CA&ssl-ca=~stranger.crt", Some("certificate")),
        (by_address, "ssl-mode=VERIFY_CA", Some("certificate")),
        (by_address, "ssl-ca=~stranger.crt", Some("certificate")),
        (by_address, "sslMode=VERIFY_IDENTITY&ssl-ca=~root.crt", Some("certificate")),
        (by_name, "ssl-mode=verify_identity&ssl-ca=~root.crt", None),
        (by_name, "useSSL=true&verifyServerCertificate=true&ssl-ca=~stranger.crt", Some("certificate")),
        ("known@127.0.0.1", "ssl-mode=required", Some("Access denied")),
        ("known@127.0.0.1", "ssl-mode=required&ssl-cert=~client.crt&ssl-key=~client.key", None),
    ];
    for (login, parameters, refusal) in cases {
        let outcome = offcut("verify").args(["--db", &url(login, parameters)]).exits(1);
        outcome.says(refusal.unwrap_or_default());
        // The database has no link, so a successful connection also gives exit status 1.
        assert_eq!(outcome.stdout.contains("Nothing was checked"), refusal.is_none());
    }
    let (from, copy) = (url(by_name, "ssl-mode=verify_identity&ssl-ca=~root.crt"), Db::on(&server));
    offcut("run").args(["--from", &from, "--to", &from.replace(&db.name, &copy.name), "--size", "100%"]).succeeds();
    assert_eq!((copy.value("SELECT length(body) FROM t"), copy.count("n")), ("3000000".into(), 1000));
    if engine == Engine::MariaDb {
        let plain = super::on_unusual_server(engine, "DO 0").url();
        offcut("verify").args(["--db", &format!("{plain}?ssl-mode=required")]).exits(1).says("does not offer TLS");
    }
}
