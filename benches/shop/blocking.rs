//! How long an application waits during a run: a reader, a writer and a migration work on the source meanwhile.

use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use regex::Regex;

use crate::support::{Db, Engine};

const MAX_WAIT: Duration = Duration::from_secs(6);
/// When the migration starts. The run's first read takes much longer than this and `MAX_WAIT` together.
const MIGRATION_DELAY: Duration = Duration::from_secs(1);
const STATEMENT_INTERVAL: Duration = Duration::from_millis(10);
const ADD_COLUMN: &str = "ALTER TABLE account ADD COLUMN note int";

const TABLES: &str = "
    CREATE TABLE digit (n int PRIMARY KEY); INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
    CREATE TABLE account (id int PRIMARY KEY, balance int NOT NULL);
    CREATE TABLE payment (id int PRIMARY KEY, account_id int NOT NULL, FOREIGN KEY (account_id) REFERENCES account (id));
    INSERT INTO account SELECT a.n + 10 * b.n + 100 * c.n + 1000 * d.n, 0 FROM digit a, digit b, digit c, digit d;
    INSERT INTO payment SELECT id * 10 + n, id FROM account, digit";

struct Scenario {
    name: &'static str,
    engine: Engine,
    setup_sql: &'static str,
    migration_sql: &'static str,
}

const SCENARIOS: [Scenario; 6] = [
    Scenario { name: "postgres/alter", engine: Engine::Postgres, setup_sql: "", migration_sql: ADD_COLUMN },
    Scenario {
        name: "postgres/concurrent-index",
        engine: Engine::Postgres,
        setup_sql: "",
        migration_sql: "CREATE INDEX CONCURRENTLY ON payment (account_id)",
    },
    Scenario { name: "mariadb/alter", engine: Engine::MariaDb, setup_sql: "", migration_sql: ADD_COLUMN },
    Scenario { name: "mysql/alter", engine: Engine::MySql, setup_sql: "", migration_sql: ADD_COLUMN },
    Scenario { name: "sqlite/journal", engine: Engine::Sqlite, setup_sql: "", migration_sql: ADD_COLUMN },
    Scenario {
        name: "sqlite/wal",
        engine: Engine::Sqlite,
        setup_sql: "PRAGMA journal_mode = WAL;",
        migration_sql: ADD_COLUMN,
    },
];

/// What one of the application's sessions saw.
#[derive(Default)]
struct Waits {
    longest: Duration,
    failure_count: usize,
}

impl Waits {
    fn time_statement(&mut self, session: &Db, sql: &str) {
        let started = Instant::now();
        self.failure_count += usize::from(session.try_query(sql).is_err());
        self.longest = self.longest.max(started.elapsed());
    }
}

/// Prints a line for each scenario whose name matches `pattern`. Returns whether all met the target.
pub fn run_scenarios(binary: &Path, pattern: &Regex) -> bool {
    println!("{}", binary.display());
    println!("{:26} reader  writer  migration  failed statements  restarts  run", "longest wait, in seconds");
    let scenarios = SCENARIOS.iter().filter(|scenario| pattern.is_match(scenario.name));
    let outcomes: Vec<bool> =
        scenarios.filter(|scenario| scenario.engine.is_available()).map(|one| run_scenario(binary, one)).collect();
    assert!(!outcomes.is_empty(), "no scenario matches");
    !outcomes.contains(&false)
}

/// A condition that keeps half of the accounts, and takes ten seconds or more.
fn get_slow_condition(engine: Engine) -> &'static str {
    match engine {
        Engine::Postgres => "id < 5000 AND (SELECT pg_sleep(10)) IS NOT NULL",
        Engine::MariaDb | Engine::MySql => "id < 5000 AND IF(id = 0, SLEEP(10), 0) = 0",
        Engine::Sqlite => {
            "id < 5000 AND (WITH RECURSIVE series (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM series LIMIT 100000000)
                            SELECT count(*) FROM series)"
        }
    }
}

fn run_scenario(binary: &Path, scenario: &Scenario) -> bool {
    let source = Db::with(scenario.engine, &format!("{}{TABLES}", scenario.setup_sql));
    let copy = Db::absent(scenario.engine);
    let mut command = Command::new(binary);
    command.args(["run", "--from", &source.reader_url(), "--to", &copy.url()]);
    command.args(["--table", "account", "--where", get_slow_condition(scenario.engine)]);

    let open_session = || {
        let server = (scenario.engine != Engine::Sqlite).then(|| source.server().clone());
        Db::lasting(scenario.engine, server, source.path().parent().unwrap(), &source.name)
    };
    let is_finished = AtomicBool::new(false);
    let repeat_statement = |sql: &str| {
        let session = open_session();
        let mut waits = Waits::default();
        while !is_finished.load(Ordering::Relaxed) {
            waits.time_statement(&session, sql);
            thread::sleep(STATEMENT_INTERVAL);
        }
        waits
    };
    let migrate = || {
        thread::sleep(MIGRATION_DELAY);
        let mut waits = Waits::default();
        waits.time_statement(&open_session(), scenario.migration_sql);
        waits
    };
    let started = Instant::now();
    let (output, waits) = thread::scope(|scope| {
        let sessions = [
            scope.spawn(|| repeat_statement("SELECT balance FROM account WHERE id = 7")),
            scope.spawn(|| repeat_statement("UPDATE account SET balance = balance + 1 WHERE id = 7")),
            scope.spawn(migrate),
        ];
        let output = command.output();
        is_finished.store(true, Ordering::Relaxed);
        (output.unwrap(), sessions.map(|session| session.join().unwrap()))
    });
    let run_seconds = started.elapsed().as_secs_f64();

    let log = String::from_utf8_lossy(&output.stderr);
    let [reader, writer, migration] = waits.each_ref().map(|waits| waits.longest.as_secs_f64());
    let failure_count: usize = waits.iter().map(|waits| waits.failure_count).sum();
    let restart_count = log.matches("restarting from a new snapshot").count();
    let is_copied = output.status.success() && [copy.count("account"), copy.count("payment")] == [5_000, 50_000];
    let is_within_target = is_copied && failure_count == 0 && waits.iter().all(|waits| waits.longest < MAX_WAIT);
    println!(
        "{:26} {reader:6.2}  {writer:6.2}  {migration:9.2}  {failure_count:17}  {restart_count:8}  {run_seconds:.1}{}",
        scenario.name,
        if is_within_target { "" } else { "  MISSED" }
    );
    if !is_copied {
        eprintln!("{log}");
    }
    is_within_target
}
