//! Throwaway servers on free loopback ports.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::client::Client;
use super::engine::Engine;

/// Runs a server until standard input closes, which it does however this process ends.
pub(super) const WATCHDOG: &str = r#"
signal=$1 scratch=$2; shift 2
exec 3<&0
"$@" 3<&- & server=$!
{ read -r _ <&3; kill -s "$signal" "$server"; } & watch=$!
if wait "$server"; [ -e "$scratch/starting" ] && kill "$watch"; then exit 1; fi
rm -rf "$scratch"
"#;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

const POSTGRES_LOGINS: &str = "
    DO $$ BEGIN
        CREATE ROLE offcut_owner LOGIN CREATEDB;
        CREATE ROLE offcut_reader LOGIN;
    EXCEPTION WHEN duplicate_object OR unique_violation THEN NULL;
    END $$";

const MYSQL_LOGINS: &str = r"
    CREATE USER IF NOT EXISTS offcut_owner@'127.0.0.1', offcut_reader@'127.0.0.1';
    GRANT ALL ON `offcut\_%`.* TO offcut_owner@'127.0.0.1';
    GRANT SELECT, SHOW VIEW, TRIGGER, EVENT ON `offcut\_%`.* TO offcut_reader@'127.0.0.1';";

/// A server with three logins and no passwords: the superuser, `offcut_owner` and `offcut_reader`.
pub struct Server {
    pub engine: Engine,
    pub port: u16,
    watchdog: Option<Child>,
}

impl Server {
    /// The server that tests share. `OFFCUT_POSTGRES_PORT` and the like name one that is already running.
    pub fn shared(engine: Engine) -> Arc<Self> {
        static SERVERS: [OnceLock<Option<Arc<Server>>>; 4] = [const { OnceLock::new() }; 4];
        let start = || match std::env::var(format!("OFFCUT_{}_PORT", engine.name().to_uppercase())) {
            Ok(port) => Self { engine, port: port.parse().expect("a port number"), watchdog: None }.with_logins(),
            Err(_) => Self::custom(engine).start(),
        };
        // If it cannot start, only the first test waits to find that out.
        let server = SERVERS[engine as usize].get_or_init(|| std::panic::catch_unwind(start).ok());
        server.clone().expect("the shared server did not start: the first test that failed says why")
    }

    /// Prepares a server of the caller's own, which stops when it and its databases are dropped.
    pub fn custom(engine: Engine) -> Setup {
        let innodb = ["innodb-flush-log-at-trx-commit=0", "innodb-doublewrite=0"];
        let setup = Self::durable(engine).set(&["max_connections=300"]);
        match engine {
            // The shared tablespace needs no sync for each CREATE TABLE. MySQL would name it in a table once altered.
            Engine::MariaDb => {
                setup.set(&innodb).set(&["innodb-log-file-size=16M", "debug-no-sync", "innodb-file-per-table=0"])
            }
            Engine::MySql => setup.set(&innodb).set(&["innodb-redo-log-capacity=32M", "performance-schema=off"]),
            _ => setup.set(&["fsync=off", "full_page_writes=off", "autovacuum=off"]),
        }
    }

    /// As `custom`, but without the settings that trade safety for speed.
    pub fn durable(engine: Engine) -> Setup {
        let settings: &[&str] = match engine {
            Engine::Postgres => &[],
            Engine::MariaDb => &["character-set-server=utf8mb4"],
            Engine::MySql => &["mysqlx=off", "skip-log-bin"],
            Engine::Sqlite => panic!("SQLite has no server"),
        };
        let scratch = tempfile::Builder::new().prefix("offcut-server-").tempdir().unwrap().keep();
        let setup =
            Setup { engine, data: scratch.join("data"), scratch, settings: Vec::new(), program_directory: None };
        setup.hand_over(&setup.scratch);
        setup.set(settings)
    }

    /// The same server, reached through a proxy on this port.
    pub fn through(&self, port: u16) -> Arc<Self> {
        Arc::new(Self { engine: self.engine, port, watchdog: None })
    }

    pub fn superuser(&self) -> &'static str {
        if self.engine == Engine::Postgres { "postgres" } else { "root" }
    }

    pub fn url(&self, user: &str, database: &str) -> String {
        format!("{}://{user}@127.0.0.1:{}/{database}", self.engine.dialect(), self.port)
    }

    /// Runs statements as the superuser, outside any test's database.
    pub fn execute(&self, sql: &str) {
        self.connect().unwrap().query(sql).unwrap_or_else(|error| panic!("{error}\nin: {sql}"));
    }

    pub(super) fn connect(&self) -> Result<Client, String> {
        let database = if self.engine == Engine::Postgres { "postgres" } else { "mysql" };
        Client::connect(self.engine, &self.url(self.superuser(), database))
    }

    /// The engine's own client or dump program, told how to reach a database.
    pub fn command(&self, program: &str, user: &str, database: &str) -> Command {
        let mut command = Command::new(self.engine.program(program));
        if self.engine == Engine::Postgres {
            command.args(["--dbname", &self.url(user, database)]);
        } else {
            command.args(["--no-defaults", "--default-character-set=utf8mb4", "--host=127.0.0.1"]);
            command.args([&format!("--port={}", self.port), &format!("--user={user}"), database]);
        }
        command
    }

    fn with_logins(self) -> Arc<Self> {
        let see_routines = |right| format!("{MYSQL_LOGINS} GRANT {right} TO offcut_reader@'127.0.0.1'");
        self.execute(&match self.engine {
            Engine::MariaDb => see_routines("SELECT ON mysql.proc"),
            Engine::MySql => see_routines("SHOW_ROUTINE ON *.*"),
            _ => POSTGRES_LOGINS.to_owned(),
        });
        Arc::new(self)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(watchdog) = &mut self.watchdog {
            // Waiting closes its standard input first.
            watchdog.wait().unwrap();
        }
    }
}

/// A server that has not started yet.
pub struct Setup {
    engine: Engine,
    scratch: PathBuf,
    data: PathBuf,
    settings: Vec<String>,
    program_directory: Option<PathBuf>,
}

impl Setup {
    /// Adds settings, each `name=value`. The last one of a name wins.
    pub fn set(mut self, settings: &[&str]) -> Self {
        self.settings.extend(settings.iter().map(|setting| format!("--{setting}")));
        self
    }

    /// Runs the programs in `directory`, for another version than the usual one.
    pub fn with_programs_in(self, directory: &Path) -> Self {
        Self { program_directory: Some(directory.to_owned()), ..self }
    }

    fn find_program(&self, name: &str) -> PathBuf {
        self.program_directory.as_ref().map_or_else(|| self.engine.program(name), |directory| directory.join(name))
    }

    /// Gives the server a file that only it can read, such as a key, and points a setting at it.
    pub fn file(self, setting: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.scratch.join(setting);
        fs::write(&path, contents).unwrap();
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
        self.hand_over(&path);
        self.set(&[&format!("{setting}={}", path.display())])
    }

    /// Keeps the data in a folder that outlives the server, and that a later server can start from.
    pub fn keep_data_in(mut self, folder: &Path) -> Self {
        fs::create_dir_all(folder).unwrap();
        self.hand_over(folder);
        self.data = folder.canonicalize().unwrap().join("data");
        self
    }

    pub fn start(self) -> Arc<Server> {
        if !self.data.exists() {
            self.initialise();
        }
        self.launch().with_logins()
    }

    /// Starts as a PostgreSQL hot standby.
    pub fn start_as_standby_of(self, primary: &Server) -> Arc<Server> {
        let mut backup = self.command(&self.engine.program("pg_basebackup"));
        backup.args(["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--dbname"]);
        succeed(backup.arg(primary.url("postgres", "postgres")).arg("--pgdata").arg(&self.data));
        Arc::new(self.launch())
    }

    fn initialise(&self) {
        let (program, arguments): (_, &[&str]) = match self.engine {
            Engine::Postgres => ("initdb", &["-Upostgres", "--auth=trust", "--no-sync", "-EUTF8", "--locale=C"]),
            Engine::MariaDb => ("mariadb-install-db", &["--auth-root-authentication-method=normal", "--skip-test-db"]),
            _ => ("mysqld", &["--initialize-insecure", "--innodb-redo-log-capacity=32M"]),
        };
        let mut command = self.command(&self.find_program(program));
        if self.engine.is_mysql() {
            command.args(self.mysql_arguments()).args(["--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0"]);
        } else {
            command.arg("--pgdata").arg(&self.data);
        }
        succeed(command.args(arguments));
    }

    fn launch(&self) -> Server {
        let (starting, log) = (self.scratch.join("starting"), self.scratch.join("log"));
        File::create(&starting).unwrap();
        // Another process may take the free port before the server does.
        for _ in 0..3 {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let output = File::create(&log).unwrap();
            let mut command = self.server_command(port);
            // In a group of its own, the watchdog outlives Ctrl-C.
            command.process_group(0).stdin(Stdio::piped()).stdout(output.try_clone().unwrap()).stderr(output);
            let mut server = Server { engine: self.engine, port, watchdog: Some(command.spawn().unwrap()) };
            let deadline = Instant::now() + Duration::from_secs(120);
            while server.watchdog.as_mut().unwrap().try_wait().unwrap().is_none() {
                match server.connect() {
                    Ok(_) => return fs::remove_file(starting).map(|()| server).unwrap(),
                    Err(error) => assert!(Instant::now() < deadline, "{} does not answer: {error}", self.engine.name()),
                }
                std::thread::sleep(Duration::from_millis(20));
            }
        }
        panic!("{} did not start:\n{}", self.engine.name(), fs::read_to_string(log).unwrap());
    }

    fn server_command(&self, port: u16) -> Command {
        let is_kept = !self.data.starts_with(&self.scratch);
        let (program, signal) = match self.engine {
            Engine::Postgres => ("postgres", if is_kept { "INT" } else { "QUIT" }),
            Engine::MariaDb => ("mariadbd", if is_kept { "TERM" } else { "KILL" }),
            _ => ("mysqld", if is_kept { "TERM" } else { "KILL" }),
        };
        let mut command = self.command(Path::new("sh"));
        command.args(["-c", WATCHDOG, "watchdog", signal]).arg(&self.scratch).arg(self.find_program(program));
        if self.engine.is_mysql() {
            command.args(self.mysql_arguments()).arg("--bind-address=127.0.0.1");
            command.arg(format!("--socket={}", self.scratch.join("socket").display()));
        } else {
            command.arg("-D").arg(&self.data).args(["--listen_addresses=127.0.0.1", "--unix_socket_directories="]);
        }
        command.arg(format!("--port={port}")).args(&self.settings);
        command
    }

    fn mysql_arguments(&self) -> Vec<String> {
        let mut arguments = vec!["--no-defaults".to_owned(), format!("--datadir={}", self.data.display())];
        // A server that starts deletes the temporary tables that it finds, even another server's.
        arguments.push(format!("--tmpdir={}", self.scratch.display()));
        arguments.extend(is_root().then(|| "--user=root".to_owned()));
        arguments
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.scratch);
        if self.runs_as_nobody() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn hand_over(&self, path: &Path) {
        if self.runs_as_nobody() {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }

    fn runs_as_nobody(&self) -> bool {
        self.engine == Engine::Postgres && is_root()
    }
}

pub(super) fn is_root() -> bool {
    tempfile::tempfile().unwrap().metadata().unwrap().uid() == 0
}

/// Runs a program that must succeed, and returns what it printed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    stdout
}
