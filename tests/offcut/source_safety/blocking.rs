//! Migrations that arrive during a run. No test measures a wait: `cargo bench --bench shop -- --blocking .` does.

use std::io::Read;
use std::path::Path;

use serde_json::json;

use super::{BackgroundRun, count_restarts};
use crate::mysql::wait_until;
use crate::support::{Db, Engine, Offcut, Pooler, Server, offcut};

on_engines!([postgres, mariadb, mysql]:
    a_blocked_migration_restarts_the_run,
    a_migration_of_a_table_in_a_subquery_restarts_the_run,
    the_run_fails_after_three_restarts,
    a_table_that_is_not_read_is_not_locked,
    a_table_swap_never_gives_the_wrong_rows,
);
on_engines!([mariadb, mysql]: an_irreversible_hook_is_not_repeated, lock_true_gives_way_to_an_open_transaction);
on_every_engine!(the_source_is_released_after_the_last_read);

const TABLES: &str = "
    CREATE TABLE customer (id int PRIMARY KEY); INSERT INTO customer VALUES (1), (2);
    CREATE TABLE setting (id int PRIMARY KEY); INSERT INTO setting VALUES (1);
    CREATE TABLE price (id int PRIMARY KEY, amount int); INSERT INTO price VALUES (1, 10), (2, 20);
    CREATE TABLE price_new (id int PRIMARY KEY, amount int)";
/// Longer than any test, so that a migration that is blocked fails on its own lock timeout.
const NO_RELEASE: [&str; 2] = ["--max-blocking-seconds", "3600"];
const QUICK_RELEASE: [&str; 2] = ["--max-blocking-seconds", "1"];

/// A source whose reads of `customer` pause until [`resume_reads`](Self::resume_reads), on an advisory lock.
struct PausedSource {
    /// Holds the lock. If the migrating session did, MySQL would find a deadlock. It closes before `db` is dropped.
    lock_holder: Db,
    db: Db,
}

impl PausedSource {
    fn new(db: Db) -> Self {
        db.execute(TABLES);
        let lock_holder = Db::lasting(db.engine, Some(db.server().clone()), Path::new(""), &db.name);
        if db.engine == Engine::Postgres {
            db.execute("SET lock_timeout = '30s'");
            lock_holder.execute("SELECT pg_advisory_lock(7)");
        } else {
            db.execute("SET lock_wait_timeout = 30");
            lock_holder.execute(&format!("DO GET_LOCK('{}', 0)", db.name));
        }
        Self { db, lock_holder }
    }

    /// A condition that is true, and pauses.
    fn build_pause_sql(&self) -> String {
        match self.db.engine {
            Engine::Postgres => "pg_advisory_xact_lock_shared(7) IS NOT NULL".to_owned(),
            _ => format!("GET_LOCK('{0}', 600) + RELEASE_LOCK('{0}') = 2", self.db.name),
        }
    }

    /// A run that keeps the first customer, if `extra_condition` holds too.
    fn build_run(&self, url: &str, extra_condition: &str) -> Offcut {
        let condition = format!("id = 1 AND {extra_condition} AND {}", self.build_pause_sql());
        offcut("run").args(["--from", url, "--table", "customer", "--where", &condition])
    }

    fn wait_for_paused_read(&self) {
        let sql = match self.db.engine {
            Engine::Postgres => {
                "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
            }
            _ => "SHOW PROCESSLIST",
        };
        let is_paused = |row: &Vec<Option<String>>| {
            row.len() == 1 || row[3].as_ref() == Some(&self.db.name) && row[6].as_deref() == Some("User lock")
        };
        wait_until("a read of customer is paused", || self.db.query_as_superuser(sql).iter().any(is_paused));
    }

    fn resume_reads(&self) {
        let is_postgres = self.db.engine == Engine::Postgres;
        self.lock_holder.execute(if is_postgres {
            "SELECT pg_advisory_unlock_all()"
        } else {
            "DO RELEASE_ALL_LOCKS()"
        });
    }

    /// Runs `migration` while `run` is paused, and returns the log of the run, which must succeed.
    #[track_caller]
    fn migrate_during(&self, run: Offcut, migration: &str) -> String {
        let run = BackgroundRun::start(run);
        self.wait_for_paused_read();
        self.db.execute(migration);
        self.resume_reads();
        run.assert_exit_status(0)
    }
}

fn a_blocked_migration_restarts_the_run(engine: Engine) {
    let source = PausedSource::new(Db::new(engine));
    let copy = Db::absent(engine);
    let run = source.build_run(&source.db.reader_url(), "true").to(&copy).args(QUICK_RELEASE);
    let log = source.migrate_during(run, "ALTER TABLE customer ADD COLUMN note int DEFAULT 7");
    assert!(log.contains(&format!("waiting to lock {}; restarting", engine.reported("customer"))), "{log}");
    assert_eq!(count_restarts(&log), 1, "{log}");
    assert_eq!(copy.lines("SELECT id, note FROM customer"), ["1|7"]);
}

fn a_migration_of_a_table_in_a_subquery_restarts_the_run(engine: Engine) {
    let source = PausedSource::new(Db::new(engine));
    source.db.execute("CREATE VIEW enabled AS SELECT id FROM setting");
    let copy = Db::new(engine);
    let run = source.build_run(&source.db.reader_url(), "id IN (SELECT id FROM enabled)").to(&copy).args(QUICK_RELEASE);
    let log = source.migrate_during(run, "ALTER TABLE setting ADD COLUMN note int");
    assert_eq!(count_restarts(&log), 1, "{log}");
    assert_eq!(copy.lines("SELECT id FROM customer"), ["1"]);
}

fn the_run_fails_after_three_restarts(engine: Engine) {
    let source = PausedSource::new(Db::new(engine));
    let copy = Db::absent(engine);
    let mut run = BackgroundRun::start(source.build_run(&source.db.reader_url(), "true").to(&copy).args(QUICK_RELEASE));
    for attempt in 0..4 {
        run.wait_for_line("connect: done");
        source.wait_for_paused_read();
        source.db.execute(&format!("ALTER TABLE customer ADD COLUMN note{attempt} int"));
    }
    let log = run.assert_exit_status(1);
    let error = log.split_once("error: giving up after 3 restarts").expect(&log).1;
    assert!(error.contains(&engine.reported("customer")), "{log}");
    assert_eq!(count_restarts(&log), 3, "{log}");
    assert!(!copy.exists());
}

fn a_table_that_is_not_read_is_not_locked(engine: Engine) {
    let source = PausedSource::new(Db::new(engine));
    let copy = Db::new(engine);
    let run = BackgroundRun::start(source.build_run(&source.db.reader_url(), "true").to(&copy).args(NO_RELEASE));
    source.wait_for_paused_read();
    source.db.execute("ALTER TABLE price ADD COLUMN note int");
    source.resume_reads();
    run.assert_exit_status(0);
    assert_eq!(copy.lines("SELECT id FROM customer"), ["1"]);
}

/// `price` has two rows at every moment, but the table that has its name at the end had none at the start.
fn a_table_swap_never_gives_the_wrong_rows(engine: Engine) {
    let source = PausedSource::new(Db::new(engine));
    let copy = Db::new(engine);
    let run = source.build_run(&source.db.reader_url(), "true").to(&copy).args(["--others", "related"]);
    let renames = [("price", "price_old"), ("price_new", "price"), ("price_old", "price_new")];
    let swap = match engine {
        Engine::Postgres => renames.map(|(from, to)| format!("ALTER TABLE {from} RENAME TO {to};")).concat(),
        _ => format!("RENAME TABLE {}", renames.map(|(from, to)| format!("{from} TO {to}")).join(", ")),
    };
    let log =
        source.migrate_during(run.args(QUICK_RELEASE), &format!("INSERT INTO price_new SELECT * FROM price; {swap}"));
    assert_eq!(copy.lines("SELECT * FROM price ORDER BY id"), ["1|10", "2|20"], "{log}");
}

/// PostgreSQL's tables are not locked between reads, so each of these gets through at once.
#[test]
fn postgres_detects_ddl_between_reads() {
    let migrations = [
        "TRUNCATE purchase; INSERT INTO purchase VALUES (1, 1, 5, 6)",
        "ALTER TABLE purchase RENAME total TO swap; ALTER TABLE purchase RENAME tax TO total;
         ALTER TABLE purchase RENAME swap TO tax",
        "ALTER TABLE purchase DROP tax, ADD tax int DEFAULT 9",
        "ALTER TABLE purchase RENAME TO former; CREATE TABLE purchase AS TABLE former; GRANT SELECT ON purchase TO PUBLIC",
        "TRUNCATE setting; INSERT INTO setting VALUES (1)",
        "DROP TABLE setting; CREATE TABLE setting AS SELECT 1 AS id; GRANT SELECT ON setting TO PUBLIC",
    ];
    for migration in migrations {
        let source = PausedSource::new(Db::new(Engine::Postgres));
        source.db.execute(
            "CREATE TABLE purchase (id int PRIMARY KEY, customer_id int, total int, tax int);
             INSERT INTO purchase VALUES (1, 1, 10, 2), (2, 2, 20, 4)",
        );
        let copy = Db::new(Engine::Postgres);
        let config = "links: [{child: purchase, columns: [customer_id], parent: customer, references: [id]}]\n\
                      gather_filters: [{table: purchase, where: id IN (SELECT id FROM setting)}]";
        let run = source.build_run(&source.db.reader_url(), "true").config(config).to(&copy).args(NO_RELEASE);
        let log = source.migrate_during(run, migration);
        assert!(log.contains("was altered during the run; restarting"), "{migration}:\n{log}");
        let purchases = "SELECT id, total, tax FROM purchase WHERE customer_id = 1";
        assert_eq!(copy.lines(purchases), source.db.lines(purchases), "{migration}");
    }
}

#[test]
fn postgres_releases_its_snapshot_for_a_concurrent_index() {
    let source = PausedSource::new(Db::new(Engine::Postgres));
    let copy = Db::new(Engine::Postgres);
    let run = source.build_run(&source.db.reader_url(), "true").to(&copy).args(QUICK_RELEASE);
    let log = source.migrate_during(run, "CREATE INDEX CONCURRENTLY ON price (amount)");
    assert!(log.contains("waiting to lock public.price; restarting"), "{log}");
}

#[test]
fn postgres_detects_a_waiter_through_a_pooler() {
    let source = PausedSource::new(Db::new(Engine::Postgres));
    let copy = Db::new(Engine::Postgres);
    let pooler = Pooler::start(source.db.server(), 10);
    let run = source.build_run(&pooler.url(&source.db.url()), "true").to(&copy).args(QUICK_RELEASE);
    source.migrate_during(run, "ALTER TABLE customer ADD COLUMN note int DEFAULT 7");
    assert_eq!(copy.lines("SELECT id, note FROM customer"), ["1|7"]);
}

/// The server has room for about 600 locks, and the source has 600 tables, each with indexes, a sequence and a view.
#[test]
fn postgres_does_not_fill_the_lock_table() {
    let server = Server::custom(Engine::Postgres).set(&["max_connections=12", "max_locks_per_transaction=10"]).start();
    let source = Db::on(&server);
    for tenant in 0..30 {
        source.execute(&format!("CREATE SCHEMA tenant{tenant}"));
        for table in (0..20).map(|index| format!("tenant{tenant}.t{index}")) {
            source.execute(&format!(
                "CREATE TABLE {table} (id serial PRIMARY KEY, body text UNIQUE); INSERT INTO {table} DEFAULT VALUES;
                 CREATE VIEW {table}_view AS SELECT id FROM {table}"
            ));
        }
    }
    let config = "targets: [{glob: 'tenant7.*'}]\nfilters: [{glob: '*', where: id > 0}]";
    let plan = offcut("plan").args(["--from", &source.url()]).config(config).json().succeeds();
    assert_eq!(plan.counts().values().sum::<u64>(), 20);
    let dump = offcut("run").args(["--from", &source.url(), "--to", "-", "--size", "100%"]).succeeds().stdout;
    assert_eq!(dump.matches("\nCOPY ").count(), 600);
}

fn an_irreversible_hook_is_not_repeated(engine: Engine) {
    let source = PausedSource::new(Db::new(engine));
    let copy = Db::with(engine, "CREATE TABLE audit (id int)");
    let mask = json!({"table": "price", "column": "amount", "with": "sql", "sql": source.build_pause_sql()});
    let config = json!({"sql": {"before": ["INSERT INTO audit VALUES (1)"]}, "masks": [mask], "size": "100%"});
    let run = BackgroundRun::start(offcut("run").from(&source.db).config(config).to(&copy).args(QUICK_RELEASE));
    source.wait_for_paused_read();
    wait_until("the hook has run", || copy.count("audit") == 1);
    source.db.execute("ALTER TABLE price ADD COLUMN note int");
    assert!(run.assert_exit_status(1).contains("the run was not restarted"));
    assert_eq!(copy.count("audit"), 1);
}

fn lock_true_gives_way_to_an_open_transaction(engine: Engine) {
    let source = Db::with(engine, &format!("{TABLES}; BEGIN; INSERT INTO price VALUES (3, 30)"));
    let plan = offcut("plan").args(["--from", &(source.url() + "?lock=true"), "--table", "price", "--where", "id > 1"]);
    let outcome = plan.args(QUICK_RELEASE).json().succeeds();
    assert_eq!(outcome.says("so one connection reads").counts()["price"], 1);
}

/// The dump is far larger than a pipe's buffer, so the run cannot end until the test reads it.
fn the_source_is_released_after_the_last_read(engine: Engine) {
    let source = Db::with(engine, "CREATE TABLE customer (id int PRIMARY KEY, note text)");
    let rows: Vec<String> = (0..300).map(|id| format!("({id}, '{}')", "x".repeat(1000))).collect();
    source.execute(&format!("INSERT INTO customer VALUES {}", rows.join(", ")));
    let mut run =
        BackgroundRun::start(offcut("run").from(&source).args(["--to", "-", "--size", "100%"]).args(NO_RELEASE));
    run.child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    match engine {
        Engine::Postgres => {
            source.execute("SET lock_timeout = '30s'");
            source.execute("CREATE INDEX CONCURRENTLY ON customer (id)");
        }
        Engine::MariaDb | Engine::MySql => source.execute("SET lock_wait_timeout = 30"),
        Engine::Sqlite => {}
    }
    source.execute("ALTER TABLE customer ADD COLUMN added int");
    assert!(run.is_running());
    assert_eq!(count_restarts(&run.assert_exit_status(0)), 0);
}
