//! Any number of connections, all in one read-only snapshot.
//!
//! Each stays in one transaction for its whole life and changes settings only for that, so a transaction pooler
//! keeps it on one server connection and hands nothing of ours to its next client.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;

use super::connect::Settings;
use super::identity::Identity;
use super::locks::{CREATE_SAVEPOINT, LOCK_NOT_AVAILABLE};
use super::wire::Client;
use super::{literal, session};
use crate::cancel::{Cancel, CancelHook};
use crate::context::Context;
use crate::db::pool::{Lease, Pool};
use crate::error::{ConflictKind, Doing, Error, Result};

/// The first version with generated columns and nondeterministic collations in its catalogs.
const OLDEST_VERSION: u32 = 12;
/// A pooler admits any number of clients, and then has them wait for a server connection. After this long we make
/// do with those that we have.
pub const POOLER_WAIT: Duration = Duration::from_millis(750);

pub struct Snapshot {
    pub identity: Identity,
    pub version: u32,
    pub encoding: &'static str,
    /// Set once the catalogs are read.
    pub search_path: OnceLock<String>,
    pub settings: Settings,
    pub cancel: Cancel,
    /// The server process of each connection. A pooler reports other numbers at login.
    pub backend_pids: Mutex<Vec<i32>>,
    id: String,
    /// The tables that every connection keeps locked, since their modification has ended an earlier attempt.
    pinned_relations: Vec<String>,
    pool: Arc<Pool<Client>>,
    _close_hook: CancelHook,
}

/// Starts a transaction, which has no snapshot until its first query.
fn build_begin_sql(client: &Client, snapshot: Option<&str>) -> String {
    let import = snapshot.map(|id| format!("SET TRANSACTION SNAPSHOT {};", literal(id))).unwrap_or_default();
    let settings =
        session::apply("LOCAL", client.version(), &[session::PATIENCE, session::TEXT_FORMS, session::READING]);
    let encoding = session::encoding_for(client);
    format!(
        "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;{import}{settings}SET LOCAL client_encoding = '{encoding}';"
    )
}

fn build_lock_sql(relations: &[String], option: &str) -> String {
    relations.iter().map(|relation| format!("LOCK TABLE {relation} IN ACCESS SHARE MODE {option};")).collect()
}

/// Waits for the DDL that ended the earlier attempts, since a snapshot from before its commit would be invalid too.
/// Returns the relations to pin.
fn wait_for_contended_tables(client: &mut Client, context: &Context) -> Result<Vec<String>> {
    let mut pinned_relations = Vec::new();
    for conflict in &context.earlier_conflicts {
        let Some(relation) = &conflict.relation else { continue };
        let sql = build_begin_sql(client, None) + &build_lock_sql(std::slice::from_ref(relation), "");
        match client.execute(&sql) {
            Ok(()) if conflict.kind == ConflictKind::Modification => pinned_relations.push(relation.clone()),
            Err(error) if error.code().is_none_or(|code| code == LOCK_NOT_AVAILABLE) => {
                return Err(error.doing(format!("waiting for a lock on {relation}")));
            }
            // It may have been dropped, or be no table.
            _ => {}
        }
        client.execute("ROLLBACK")?;
    }
    Ok(pinned_relations)
}

/// Refuses a server that is too old. `role` is `source` or `destination`.
pub fn check_version(client: &Client, role: &str) -> Result<()> {
    match client.version() {
        OLDEST_VERSION.. => Ok(()),
        old => Err(Error::failed(format!("the {role} runs PostgreSQL {old}; {OLDEST_VERSION} or later is needed"))),
    }
}

impl Snapshot {
    pub fn take(settings: Settings, context: &Context) -> Result<Self> {
        let mut client = settings.connect(Some(&context.cancel))?;
        check_version(&client, "source")?;
        let pinned_relations = wait_for_contended_tables(&mut client, context)?;
        let sql = format!(
            "{}{}SELECT pg_catalog.pg_export_snapshot(); {}",
            build_begin_sql(&client, None),
            build_lock_sql(&pinned_relations, ""),
            Identity::SQL
        );
        let results = client.query(&sql).doing(|| "taking a snapshot of the source")?.concat();
        let [exported, identity] = &results[..] else { return Err(Error::failed("the server returned no row")) };
        let backend_pids = Mutex::new(vec![identity.number(4)]);
        let identity = Identity::new(identity, &client);
        let version = client.version();
        let encoding = session::encoding_for(&client);
        let pool = Arc::new(Pool::new(vec![client], context.jobs() + 1));
        Ok(Self {
            identity,
            version,
            encoding,
            search_path: OnceLock::new(),
            settings,
            cancel: context.cancel.clone(),
            backend_pids,
            id: exported.text(0).to_owned(),
            pinned_relations,
            _close_hook: pool.close_on_cancel(&context.cancel),
            pool,
        })
    }

    /// Ends the snapshot, and waits until the server has done so. No read may be under way, or follow.
    pub fn end(&self) -> Result<()> {
        self.pool.drain().iter_mut().try_for_each(|client| client.execute("ROLLBACK"))
    }

    /// Closes each connection as soon as it is idle.
    pub fn close(&self) {
        self.pool.close();
    }

    pub fn count_connections(&self) -> usize {
        self.pool.count_connections()
    }

    /// A connection in the snapshot. Once the catalogs are read, it has the savepoint of [`super::locks`].
    pub fn client(&self) -> Result<Lease<'_, Client>> {
        let mut client = self.pool.get(|| self.join())?;
        if let Some(sql) = self.build_setup_sql().filter(|_| !client.has_search_path) {
            client.execute(&sql)?;
            client.has_search_path = true;
        }
        Ok(client)
    }

    fn build_setup_sql(&self) -> Option<String> {
        Some(format!("{}{CREATE_SAVEPOINT};", session::set_search_path("LOCAL", self.search_path.get()?)))
    }

    /// Opens a further connection, and imports the snapshot.
    fn join(&self) -> Result<Client> {
        let mut client = self.settings.connect(Some(&self.cancel))?;
        let setup_sql = self.build_setup_sql();
        client.has_search_path = setup_sql.is_some();
        // Behind DDL that awaits a pinned table, this connection would wait for the others. The pool does without it.
        let sql = format!(
            "{}{}{}SELECT pg_catalog.pg_backend_pid()",
            build_begin_sql(&client, Some(&self.id)),
            build_lock_sql(&self.pinned_relations, "NOWAIT"),
            setup_sql.unwrap_or_default()
        );
        let socket = client.socket.clone();
        let mut begin = || client.record(&sql);
        let pid = if self.identity.is_pooled { socket.within(POOLER_WAIT, begin) } else { begin() }?;
        self.backend_pids.lock().push(pid.number(0));
        Ok(client)
    }
}
