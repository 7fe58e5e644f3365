//! Reaching a server, and setting up a session.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::json_doubles;
use super::location::Settings;
use super::login::{Credentials, Greeting};
use super::text::literal;
use super::wire::{Connection, garbled, shaped};
use crate::cancel::Cancel;
use crate::context::Context;
use crate::db::socket::{self, CANCEL_TIME, Peer, Timeouts};
use crate::db::tunnel::Tunnel;
use crate::error::{Error, Result};

const LOCK_SECONDS: u32 = 30;
const TOO_MANY_CONNECTIONS: [&str; 3] = ["1040", "1203", "1226"];

/// What every session needs, whatever limits the login has.
const SESSION: &[&str] = &[
    // A reader waits while a slow destination catches up, and a writer while rows are chosen.
    "wait_timeout = 2147483, net_write_timeout = 2147483",
    "sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_safe_updates = 0",
    "sql_auto_is_null = 0, sql_quote_show_create = 1, autocommit = 1, completion_type = 0",
    // How long a read waits for DDL that holds or awaits a lock on its table.
    "lock_wait_timeout = 60",
    // Without these, a changed value gives no warning, or one that cannot be listed.
    "sql_notes = 1",
    "max_error_count = 1024",
    "NAMES utf8mb4, @offcut_time_zone = @@time_zone",
];
const MYSQL_SESSION: &[&str] = &[
    "max_execution_time = 0",
    // Counters and sizes would be up to a day old.
    "information_schema_stats_expiry = 0",
    // From 8.4, a key that 8.0 and MariaDB allow is refused.
    "restrict_fk_on_non_standard_key = 0",
    // A copy gets no column that the source lacks, and lacks none that it has. Not every login may set these.
    "sql_generate_invisible_primary_key = 0",
    "show_gipk_in_create_table_and_information_schema = 1",
    // Past this, a list of keys is not looked up in the index.
    "range_optimizer_max_mem_size = 268435456",
    // Rows found through an index are fetched, and so also loaded, in the order of their primary key.
    "optimizer_switch = 'mrr=on,mrr_cost_based=off', read_rnd_buffer_size = 33554432",
    // With less, even a small index is sorted in files. With more, a large one is sorted outside the CPU's cache.
    "innodb_ddl_buffer_size = 8388608",
];
/// For a MySQL server on a machine whose cores the job's own connections keep busy.
const CROWDED: &[&str] = &["innodb_parallel_read_threads = 1", "innodb_ddl_threads = 1"];
const MARIADB_SESSION: &[&str] = &[
    "max_statement_time = 0",
    "idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0, idle_write_transaction_timeout = 0",
    // Past these, a list of keys is not looked up in the index.
    "in_predicate_conversion_threshold = 0, optimizer_max_sel_arg_weight = 0",
    "optimizer_max_sel_args = 1000000",
    "optimizer_switch = 'mrr=on,mrr_cost_based=off', mrr_buffer_size = 33554432",
];

/// Under these settings, cells arrive as they are. Being lax, they need a check for warnings.
pub const WRITING: &str = "SET NAMES utf8mb4, time_zone = '+00:00', foreign_key_checks = 0, unique_checks = 1, \
                           explicit_defaults_for_timestamp = 1, sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION'";

/// One login on one server.
pub struct Server {
    pub settings: Settings,
    pub context: Arc<Context>,
    credentials: Credentials,
    tunnel: Option<Tunnel>,
    facts: OnceLock<Facts>,
    /// Set once the server has not answered a request to end a session, so that nothing else waits long.
    silent: AtomicBool,
    /// See [`gently`](Self::gently).
    is_delicate: AtomicBool,
    /// The numbers of the sessions that a cancel kills.
    sessions: Mutex<Vec<String>>,
}

/// What is asked once.
pub struct Facts {
    pub mariadb: bool,
    pub max_packet: usize,
    /// Whether the names of tables and databases ignore letter case.
    pub folds_names: bool,
    /// The login's own.
    pub sql_mode: String,
    pub utc: bool,
    pub enforces_gtids: bool,
    /// The format of its binary log, in capitals, if it has one.
    pub binlog_format: Option<String>,
    /// See [`Greeting::has_arrays`].
    pub has_arrays: bool,
    /// See [`json_doubles`].
    pub parses_json_exactly: bool,
    /// Tells this server from others behind the same address.
    instance: String,
}

const INSTANCE: &str = "CONCAT_WS(' ', @@hostname, @@port, @@server_id)";

/// A connection that has logged in, and what is needed to end it from another thread.
struct Line {
    connection: Connection,
    socket: Peer,
    greeting: Greeting,
}

impl Server {
    /// The server, and a first connection to it. `jump` is the ssh host to go through.
    pub fn reach(location: &str, jump: Option<&str>, context: Arc<Context>) -> Result<(Arc<Self>, Connection)> {
        let settings = Settings::read(location, &context.machine, jump.is_some())?;
        let tunnel = jump.map(|jump| Tunnel::open(jump, &settings.address, &context)).transpose()?;
        let (credentials, facts, silent, is_delicate, sessions) = Default::default();
        let server = Arc::new(Self { settings, context, credentials, tunnel, facts, silent, is_delicate, sessions });
        let (settings, password) = (&server.settings, &server.credentials.password);
        settings.password.iter().for_each(|given| _ = password.set(given.clone()));
        let first = server.connect().or_else(|error| {
            let is_wanted = matches!(error.code(), Some("1045" | "1698")) && settings.password.is_none();
            let ask = || server.context.machine.password(&format!("{}@{}", settings.user, settings.address));
            let _ = password.set(is_wanted.then(ask).flatten().ok_or(error)?);
            server.connect()
        })?;
        Ok((server, first))
    }

    pub fn facts(&self) -> &Facts {
        self.facts.get().expect("`reach` has asked")
    }

    /// A name of a table or a database, in a form that is equal for all of its spellings.
    pub fn fold(&self, name: &str) -> String {
        if self.facts().folds_names { name.to_lowercase() } else { name.to_owned() }
    }

    /// A connection that is killed if the job is cancelled.
    pub fn connect(self: &Arc<Self>) -> Result<Connection> {
        let Line { mut connection, socket, greeting } = self.session(&self.context.cancel)?;
        let server = self.clone();
        self.sessions.lock().push(greeting.connection_id.to_string());
        connection.on_cancel = Some(self.context.cancel.on_cancel(move || {
            // In this order, or the program could end while the query runs on.
            let _ = server.kill(greeting.connection_id);
            socket.hang_up();
        }));
        self.context.cancel.check().map(|()| connection)
    }

    /// A connection that `stop` closes, and that the job's own cancellation leaves open.
    pub fn connect_until(self: &Arc<Self>, stop: &Cancel) -> Result<Connection> {
        Ok(self.session(stop)?.connection)
    }

    pub fn connect_to_write(self: &Arc<Self>) -> Result<Connection> {
        let mut connection = self.connect()?;
        connection.execute(self.writing_settings()).map(|()| connection)
    }

    pub fn writing_settings(&self) -> String {
        let own = if self.facts().mariadb { ", system_versioning_alter_history = KEEP" } else { "" };
        // While a statement waits for a lock, the table's other users wait behind it.
        format!("{WRITING}, lock_wait_timeout = {LOCK_SECONDS}{own}")
    }

    /// A connection for writing that outlasts a cancel, for cleaning up.
    pub fn connect_regardless(self: &Arc<Self>) -> Result<Connection> {
        let mut connection = self.session(&Cancel::default())?.connection;
        connection.execute(self.writing_settings()).map(|()| connection)
    }

    /// Waits a while for the job's sessions to end their statements. One that is killed may still create its table.
    pub fn let_sessions_end(&self, connection: &mut Connection, patience: Duration) -> Result<()> {
        let (ids, started) = (self.sessions.lock().join(", "), Instant::now());
        let busy = format!(
            "SELECT 1 FROM information_schema.processlist WHERE id IN ({ids}) AND command <> 'Sleep' AND id <> CONNECTION_ID()"
        );
        while started.elapsed() < patience && !connection.rows(&busy)?.is_empty() {
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    /// Does brief `work` that creates triggers, in which a cancel kills only a session that is waiting for a lock.
    /// Killed at another moment of CREATE TRIGGER, MariaDB can be left with a trigger that nobody can drop.
    pub fn gently(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        self.is_delicate.store(self.facts().mariadb, Ordering::SeqCst);
        let outcome = self.context.cancel.check().and_then(|()| work());
        self.is_delicate.store(false, Ordering::SeqCst);
        outcome
    }

    /// Ends the session with this id, from a new connection.
    pub fn kill(&self, id: u32) -> Result<()> {
        let started = Instant::now();
        let mut connection = loop {
            match self.log_in(CANCEL_TIME, &Cancel::default()) {
                Ok(line) => break line.connection,
                // The job's other sessions are being ended too, which makes room.
                Err(error)
                    if error.code().is_some_and(|code| TOO_MANY_CONNECTIONS.contains(&code))
                        && started.elapsed() < CANCEL_TIME =>
                {
                    std::thread::sleep(Duration::from_millis(20));
                }
                Err(error) => {
                    self.silent.fetch_or(error.code().is_none(), Ordering::Relaxed);
                    return Err(error);
                }
            }
        };
        // Behind a load balancer, the number may be a stranger's on another server.
        if connection.value(&format!("SELECT {INSTANCE}"))? == self.facts().instance {
            let is_waiting =
                format!("SELECT 1 FROM information_schema.processlist WHERE id = {id} AND state LIKE 'Waiting%lock'");
            while self.is_delicate.load(Ordering::SeqCst) && connection.value(&is_waiting)?.is_empty() {
                std::thread::sleep(Duration::from_millis(10));
            }
            connection.execute(format!("KILL {id}"))?;
        }
        Ok(())
    }

    fn session(self: &Arc<Self>, cancel: &Cancel) -> Result<Line> {
        let starting = || {
            let timeout = if self.silent.load(Ordering::Relaxed) { CANCEL_TIME } else { self.settings.timeout };
            let mut line = self.log_in(timeout, cancel)?;
            let own = if line.greeting.mariadb { MARIADB_SESSION } else { MYSQL_SESSION };
            let is_crowded = self.tunnel.is_none() && line.socket.is_crowded(self.context.jobs());
            let crowded = CROWDED.iter().filter(|_| is_crowded && !line.greeting.mariadb);
            let settings: Vec<String> =
                SESSION.iter().chain(own).chain(crowded).map(|setting| format!("SET {setting}")).collect();
            // A server that lacks a setting lacks that limit too.
            line.connection.each(&settings)?;
            if self.facts.get().is_none() {
                let _ = self.facts.set(Facts::ask(&mut line.connection, &line.greeting)?);
            }
            let (server, id, stop) = (self.clone(), line.greeting.connection_id, cancel.clone());
            line.socket.watch(move || server.is_at_work(id, &stop));
            Ok::<_, Error>(line)
        };
        starting().map_err(|error| {
            let complaint = self.tunnel.as_ref().and_then(Tunnel::complaint).filter(|_| error.code().is_none());
            let error = error.doing(format!("connecting to {}", self.settings.address));
            complaint.into_iter().fold(error, |error, said| error.with_hint(format!("ssh said: {said}")))
        })
    }

    /// Whether a session that says nothing may be working on its request.
    fn is_at_work(&self, id: u32, cancel: &Cancel) -> bool {
        let timeouts = Timeouts { connect: Some(self.settings.timeout), ..Timeouts::default() };
        socket::probe(
            &timeouts,
            || self.log_in(self.settings.timeout, cancel),
            |mut line| {
                // A proxy may make up the numbers of sessions, and so also the probe's own.
                let sql = format!(
                    "SELECT {INSTANCE} FROM information_schema.processlist WHERE id = {id} AND CONNECTION_ID() = {} \
                 AND (command = 'Sleep' OR state IN ('Writing to net', 'Sending to client'))",
                    line.greeting.connection_id
                );
                Ok(line.connection.value(&sql)? == self.facts().instance)
            },
        )
    }

    /// A cancel hangs up on the connection.
    fn log_in(&self, timeout: Duration, cancel: &Cancel) -> Result<Line> {
        let address = self.tunnel.as_ref().map_or_else(|| self.settings.address.clone(), Tunnel::address);
        let socket = address.connect(&Timeouts { connect: Some(timeout), ..Timeouts::default() }, cancel)?;
        let (mut connection, doomed) = (Connection::new(Box::new(socket.clone())), socket.clone());
        connection.on_cancel = Some(cancel.on_cancel(move || doomed.hang_up()));
        cancel.check()?;
        let greeting = self.credentials.log_in(&self.settings, &mut connection)?;
        Ok(Line { connection, socket, greeting })
    }

    /// Settings for running the config's SQL: the login's own, less what would change the values that are read.
    pub fn login_settings(&self) -> String {
        let harmless = |mode: &&str| !["PAD_CHAR_TO_FULL_LENGTH", "EMPTY_STRING_IS_NULL"].contains(mode);
        let modes: Vec<&str> = self.facts().sql_mode.split(',').filter(harmless).collect();
        // The system's zone costs a lock and a library call for each value.
        let zone = if self.facts().utc { "'+00:00'" } else { "@offcut_time_zone" };
        format!("SET sql_mode = {}, time_zone = {zone}", literal(modes.join(",")))
    }
}

impl Facts {
    fn ask(connection: &mut Connection, greeting: &Greeting) -> Result<Self> {
        let zone = "IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone)";
        let sql =
            format!("SELECT @@max_allowed_packet, @@lower_case_table_names, @@sql_mode, {zone}, {INSTANCE}, @@version");
        // MySQL means to drop this setting, and to log only rows.
        let log = "SELECT UPPER(@@binlog_format) FROM DUAL WHERE @@log_bin";
        let statements = [sql, log.into(), json_doubles::EXACTNESS_QUERY.into()];
        let [main, log, json] = connection.each(&statements)?.try_into().map_err(|_| garbled())?;
        let [max_packet, folds, sql_mode, zone, instance, version] = shaped(main?)?.pop().ok_or_else(garbled)?;
        let mariadb = version.contains("MariaDB");
        Ok(Self {
            mariadb,
            max_packet: max_packet.parse().map_err(|_| garbled())?,
            folds_names: folds != "0",
            utc: ["UTC", "+00:00", "Etc/UTC"].contains(&zone.as_str()),
            enforces_gtids: !mariadb
                && connection.value("SELECT @@log_bin AND @@enforce_gtid_consistency = 'ON'")? == "1",
            binlog_format: log.unwrap_or_default().concat().pop(),
            // MariaDB stores JSON as text.
            parses_json_exactly: mariadb || json.is_ok_and(|rows| rows.concat() == ["1"]),
            has_arrays: greeting.has_arrays,
            sql_mode,
            instance,
        })
    }
}
