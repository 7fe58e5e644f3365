//! Connection strings, passwords and TLS.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::sync::Arc;

use offcut::config::{Pattern, Rule};
use offcut::{Config, Job};
use tempfile::TempDir;

use super::{CUSTOMERS, assert_first_customer, empty, eventually, first_customer, sleepers, with};
use crate::support::{Certificates, Db, Engine, Offcut, Server, offcut, succeed};

const PASSWORD: &str = r"p@ss:w/o?r#d &'\";
const ESCAPED: &str = "p%40ss%3Aw%2Fo%3Fr%23d%20%26%27%5C";
const RULES: &str = "
    host all postgres,offcut_owner 127.0.0.1/32 trust
    local all all trust
    hostssl all by_certificate 127.0.0.1/32 cert
    hostssl all only_tls 127.0.0.1/32 trust
    hostnossl all only_plain 127.0.0.1/32 trust
    host all by_md5 127.0.0.1/32 md5
    host all in_clear 127.0.0.1/32 password
    host all by_scram 127.0.0.1/32 scram-sha-256";

/// A server with TLS and a login for each way in, and a home folder for its clients.
struct Lab {
    source: Db,
    server: Arc<Server>,
    certificates: Certificates,
    home: TempDir,
}

impl Lab {
    fn start() -> Self {
        let (certificates, home) = (Certificates::new(), TempDir::new().unwrap());
        certificates.signed("server", "localhost", "root", "");
        std::fs::set_permissions(home.path(), PermissionsExt::from_mode(0o777)).unwrap();
        let server = Server::custom(Engine::Postgres)
            .set(&["ssl=on", &format!("unix_socket_directories={}", home.path().display())])
            .file("hba_file", RULES)
            .file("ssl_ca_file", certificates.read("root.crt"))
            .file("ssl_cert_file", certificates.read("server.crt"))
            .file("ssl_key_file", certificates.read("server.key"))
            .start();
        let source = Db::on(&server);
        source.execute(CUSTOMERS);
        source.execute("GRANT SELECT ON ALL TABLES IN SCHEMA public TO PUBLIC");
        server.execute(&format!(
            "CREATE USER by_certificate; CREATE USER only_tls; CREATE USER only_plain;
             SET password_encryption = 'scram-sha-256';
             CREATE USER by_scram PASSWORD $${PASSWORD}$$; CREATE USER in_clear PASSWORD $${PASSWORD}$$;
             SET password_encryption = 'md5'; CREATE USER by_md5 PASSWORD $${PASSWORD}$$"
        ));
        Self { source, server, certificates, home }
    }

    fn url(&self, login: &str, host: &str, parameters: &str) -> String {
        let parameters = parameters.replace("FILES/", &self.certificates.path(""));
        format!("postgres://{login}@{host}:{}/{}?{parameters}", self.server.port, self.source.name)
    }

    /// A run to a dump, so that pg_dump must get in too.
    fn run(&self, from: &str) -> Offcut {
        first_customer(from).args(["--to", "-"]).env("HOME", self.home.path())
    }

    fn as_login(&self, login: &str, parameters: &str) -> Offcut {
        self.run(&self.url(login, "localhost", &format!("hostaddr=127.0.0.1&{parameters}")))
    }

    /// Makes the server show a chain that starts with this certificate.
    fn present(&self, chain: &[&str]) {
        let show = |sql: &str| self.source.query_as_superuser(sql)[0][0].clone().unwrap();
        let text: String = chain.iter().map(|name| self.certificates.read(&format!("{name}.crt"))).collect();
        std::fs::write(show("SHOW ssl_cert_file"), text).unwrap();
        std::fs::write(show("SHOW ssl_key_file"), self.certificates.read(&format!("{}.key", chain[0]))).unwrap();
        let before = show("SELECT pg_conf_load_time()");
        self.server.execute("SELECT pg_reload_conf()");
        eventually("the server reloaded", || show("SELECT pg_conf_load_time()") != before);
    }

    fn write_at_home(&self, name: &str, text: &str, mode: u32) {
        let path = self.home.path().join(name);
        std::fs::write(&path, text)
            .and_then(|()| std::fs::set_permissions(&path, PermissionsExt::from_mode(mode)))
            .unwrap();
    }
}

#[test]
fn postgres_takes_what_libpq_takes() {
    let lab = Lab::start();
    let (port, name) = (lab.server.port, &lab.source.name);
    for login in ["by_scram", "by_md5", "in_clear"] {
        lab.as_login(&format!("{login}:{ESCAPED}"), "").succeeds();
    }
    lab.as_login(&format!("by_scram:{PASSWORD}"), "").succeeds();
    lab.as_login("by_md5", "").env("PGPASSWORD", PASSWORD).succeeds();
    lab.run(&format!(r"host=127.0.0.1 port = {port} dbname={name} user=by_md5 password='p@ss:w/o?r#d &\'\\'"))
        .succeeds();
    lab.run(&format!(
        "jdbc:postgresql://127.0.0.1:{port}/{name}?user=by_md5&password={ESCAPED}&ssl=true&prepareThreshold=0"
    ))
    .succeeds();
    lab.run(&format!("postgres:///{name}?host={}&port={port}&user=by_scram", lab.home.path().display())).succeeds();
    let from_environment = lab.run(&format!("postgres://127.0.0.1:{port}")).env("PGDATABASE", name);
    from_environment.env("PGUSER", "only_tls").env("PGSSLMODE", "require").succeeds();

    let wrong = lab.as_login("by_scram:not-this", "").exits(1);
    assert!(!(wrong.says("password authentication failed").stderr.clone() + &wrong.stdout).contains("not-this"));
    lab.as_login("by_scram", "").exits(1).says("wants a password");
    lab.as_login("by_scram", "sslmod=require").exits(2).says("did you mean `sslmode`");
    lab.as_login(&format!("in_clear:{ESCAPED}"), "require_auth=scram-sha-256").exits(1).says("require_auth");

    let entry = format!("# a comment\r\nother:*:*:*:no\r\nlocalhost:{port}:*:by_scram:p@ss\\:w/o?r#d &'\\\\\r\n");
    lab.write_at_home(".pgpass", &entry, 0o644);
    lab.as_login("by_scram", "").exits(1).says("chmod 600");
    lab.write_at_home(".pgpass", &entry, 0o600);
    lab.as_login("by_scram", "").succeeds();
    let services =
        format!("\u{feff}[prod]\nhost=localhost\nport={port}\n\ndbname={name}\nuser=by_scram\n[next]\nuser=nobody\n");
    lab.write_at_home(".pg_service.conf", &services, 0o644);
    lab.run("service=prod").env("PGUSER", "nobody").succeeds();
    lab.run("postgres://?service=dev").exits(2).says("`dev`");

    let zoned = lab.url("only_tls", "127.0.0.1", "options=-c%20TimeZone%3DAsia/Tokyo");
    offcut("plan")
        .args([
            "--from",
            &zoned,
            "--table",
            "customer",
            "--where",
            "id = 1 AND current_setting('TimeZone') = 'Asia/Tokyo'",
        ])
        .succeeds();
}

#[test]
fn postgres_verifies_what_the_sslmode_says() {
    let lab = Lab::start();
    let (files, full) = (&lab.certificates, "sslmode=verify-full&sslrootcert=FILES/root.crt");
    files.self_signed("other", "localhost");
    for (login, mode) in
        [("only_tls", "allow"), ("only_tls", "prefer"), ("only_tls", "require"), ("only_plain", "prefer")]
    {
        lab.as_login(login, &format!("sslmode={mode}")).succeeds();
    }
    lab.as_login("only_tls", "sslmode=disable").exits(1).says("pg_hba.conf");
    lab.as_login("only_plain", "sslmode=require").exits(1).says("pg_hba.conf");
    first_customer(&format!("{}?sslmode=require", empty().url()))
        .args(["--to", "-"])
        .exits(1)
        .says("does not offer TLS");

    lab.as_login("only_tls", full).succeeds();
    lab.as_login("only_tls", &format!("{full}&ssl_max_protocol_version=TLSv1.2")).succeeds();
    lab.run(&lab.url("only_tls", "127.0.0.1", full)).exits(1).says("is for localhost, not for 127.0.0.1");
    lab.run(&lab.url("only_tls", "127.0.0.1", "sslmode=verify-ca&sslrootcert=FILES/root.crt")).succeeds();
    for mode in ["require", "verify-ca", "verify-full"] {
        lab.as_login("only_tls", &format!("sslmode={mode}&sslrootcert=FILES/other.crt"))
            .exits(1)
            .says("is not trusted");
    }
    lab.as_login("only_tls", "sslmode=verify-ca").exits(2).says("sslrootcert");
    lab.as_login("only_tls", "sslrootcert=system")
        .env("SSL_CERT_FILE", files.path("other.crt"))
        .exits(1)
        .says("is not trusted");
    files.revoke("server");
    lab.as_login("only_tls", &format!("{full}&sslcrl=FILES/root.crl")).exits(1).says("revoked");

    files.signed("client", "by_certificate", "root", "");
    lab.as_login("by_certificate", &format!("{full}&sslcert=FILES/client.crt&sslkey=FILES/client.key")).succeeds();
    lab.as_login("by_certificate", full).exits(1).says("certificate");
    lab.as_login(&format!("by_scram:{ESCAPED}"), "channel_binding=require").succeeds();
    lab.as_login(&format!("by_md5:{ESCAPED}"), "channel_binding=require").exits(1).says("channel_binding");

    lab.present(&["other"]);
    lab.as_login("only_tls", "sslmode=verify-full&sslrootcert=FILES/other.crt").succeeds();
    lab.as_login("only_tls", full).exits(1).says("is not trusted");
    files.signed("middle", "Middle", "root", "basicConstraints=critical,CA:true");
    files.signed("deep", "localhost", "middle", "");
    lab.present(&["deep", "middle"]);
    lab.as_login("only_tls", full).succeeds();
    // A client's certificate is no authority, though a trusted one signed it.
    files.signed("forged", "localhost", "client", "");
    lab.present(&["forged", "client"]);
    lab.as_login("only_tls", full).exits(1).says("is not trusted");
    files.signed("modern", "localhost", "root", "subjectAltName=IP:127.0.0.1,DNS:db.invalid");
    lab.present(&["modern"]);
    lab.run(&lab.url("only_tls", "127.0.0.1", "sslrootcert=system"))
        .env("SSL_CERT_FILE", files.path("root.crt"))
        .succeeds();
    lab.as_login("only_tls", full).exits(1).says("not for localhost");
}

#[test]
fn postgres_asks_at_a_terminal_and_cancels_through_tls() {
    let lab = Lab::start();
    let plan = format!("{} plan --from \"$FROM\" --table customer --rows 1", env!("CARGO_BIN_EXE_offcut"));
    let (transcript, mut script) = (lab.home.path().join("transcript"), Command::new("script"));
    script
        .args(["-qefc", &plan])
        .arg(&transcript)
        .env("FROM", lab.url("by_md5", "127.0.0.1", ""))
        .env("HOME", lab.home.path());
    // Only Linux's `script` takes a command in this way.
    if cfg!(target_os = "linux") {
        let mut terminal = script.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        eventually("it asked", || {
            std::fs::read_to_string(&transcript).is_ok_and(|text| text.contains("Password for by_md5"))
        });
        writeln!(terminal.stdin.as_ref().unwrap(), "{PASSWORD}").unwrap();
        let _open = terminal.stdin.take();
        assert!(terminal.wait().unwrap().success());
    }

    let from = lab.url("only_tls", "127.0.0.1", "sslmode=require");
    let mut slow = offcut("plan").args(["--from", &from, "--table", "customer", "--where", "pg_sleep(600) IS NULL"]);
    let mut running = slow.command.stderr(Stdio::null()).spawn().unwrap();
    eventually("the query started", || sleepers(&lab.source) == 1);
    succeed(Command::new("kill").args(["-INT", &running.id().to_string()]));
    assert_eq!(running.wait().unwrap().code(), Some(1));
    eventually("the query ended", || sleepers(&lab.source) == 0);
}

#[test]
fn postgres_gives_up_on_a_silent_host_and_tries_the_next() {
    let (source, silent) = (with(CUSTOMERS), TcpListener::bind("127.0.0.1:0").unwrap());
    let (silent, copy) = (silent.local_addr().map(|address| (address, silent)).unwrap(), empty());
    let alone = format!("postgres://me@{}/db?connect_timeout=1", silent.0);
    first_customer(&alone).args(["--to", "-"]).exits(1).says("did not answer in time");
    let both = source.reader_url().replace('@', &format!("@{},", silent.0)) + "?connect_timeout=1";
    first_customer(&both).to(&copy).succeeds();
    assert_first_customer(&copy);
}

#[test]
fn postgres_outlasts_a_logins_limits() {
    let (source, copy) = (with(CUSTOMERS), empty());
    source.reader_url();
    for db in [&source, &copy] {
        db.disconnect();
        let limits = ["statement_timeout", "idle_in_transaction_session_timeout"];
        let set: String = limits.map(|limit| format!("ALTER DATABASE {} SET {limit} = '400ms';", db.name)).concat();
        db.server().execute(&format!("{set} ALTER DATABASE {} CONNECTION LIMIT 1", db.name));
        eventually("nobody was connected", || {
            db.query_as_superuser("SELECT pid FROM pg_stat_activity WHERE datname = current_database()").len() == 1
        });
    }
    let slow = "targets: [{table: customer, where: 'id = 1 AND pg_sleep(0.5) IS NOT NULL'}]";
    offcut("run").args(["--from", &source.url_for("offcut_reader")]).to(&copy).config(slow).succeeds();
    copy.server().execute(&format!("ALTER DATABASE {0} CONNECTION LIMIT -1; ALTER DATABASE {0} RESET ALL", copy.name));
    assert_first_customer(&copy);
}

#[test]
fn postgres_confined_uses_nothing_of_the_machine() {
    let (source, folder) = (with(CUSTOMERS), TempDir::new().unwrap());
    let plan = |from: String, ssh: Option<String>| {
        let targets = vec![Rule { rows: Some(1), ..Rule::new(Pattern::Table("customer".into())) }];
        Job::new(Config { from: Some(from), ssh, targets, ..Config::default() }).confined().plan()
    };
    plan(source.url(), None).unwrap();
    for key in ["host", "passfile", "sslrootcert", "sslcert", "sslkey", "sslcrl", "sslcrldir", "service"] {
        let error = plan(format!("{}?{key}={}", source.url(), folder.path().display()), None).unwrap_err();
        assert!(error.message().contains("cannot be used here"), "{key}: {error}");
    }
    let error = plan(source.url(), Some(format!("127.0.0.1:{}", source.server().port))).unwrap_err();
    assert!(error.message().contains("cannot be used here"), "{error}");
}
