//! The destination's database: whether it may be written, creating it, and putting it back as it was.

use std::collections::HashSet;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::occupied::Survey;
use crate::cancel::Cancel;
use crate::db::postgres::connect::Settings;
use crate::db::postgres::identity::Identity;
use crate::db::postgres::source::PgSource;
use crate::db::postgres::wire::{Client, Records};
use crate::db::postgres::{quote, session, snapshot, staging};
use crate::db::{Blueprint, existing};
use crate::error::{Doing, Error, Result};

const NO_SUCH_DATABASE: &str = "3D000";
const DATABASE_EXISTS: [&str; 2] = ["42P04", "23505"];
/// The server lacks the locale, its provider, or the option that names that.
const NO_LOCALE: [&str; 5] = ["42809", "22023", "42601", "42P17", "0A000"];
/// The advisory lock that a run holds on its destination: "offcut" in ASCII.
const LOCK: u64 = 0x6f66_6663_7574;

pub struct Server<'a> {
    source: &'a PgSource,
    blueprint: &'a Blueprint,
    pub settings: Settings,
    /// The connection that holds the lock, and what it found. `None` while the database does not exist.
    first: Mutex<Option<(Client, State)>>,
    /// A connection to another database, while this one does not exist.
    outside: Mutex<Option<Client>>,
    /// The server's major version, and whether a pooler stands before it.
    kind: OnceLock<(u32, bool)>,
    created: AtomicBool,
    /// Something may have been written, and is not committed.
    is_under_way: AtomicBool,
}

/// What the database holds, and what the login may do there.
pub struct State {
    pub lock_slots: usize,
    pub can_create_schemas: bool,
    pub schemas: HashSet<String>,
    pub is_in_transaction: bool,
    pub unfinished: bool,
    pub relations: HashSet<(String, String)>,
}

impl State {
    pub fn read(client: &mut Client) -> Result<Self> {
        let mut results: Vec<Records> = client.query(include_str!("../sql/destination.sql"))?;
        let (relations, facts) = (results.pop().unwrap_or_default(), results.concat());
        let facts = facts.first().ok_or_else(|| Error::failed("the server returned no row"))?;
        if facts.text(2) == "f" {
            return Err(Error::failed("the destination holds another login's unfinished run")
                .with_hint("run again as the owner of its schema offcut_unfinished, or use a new database"));
        }
        Ok(Self {
            lock_slots: facts.number(0),
            can_create_schemas: facts.flag(1),
            is_in_transaction: false,
            unfinished: facts.flag(2),
            schemas: relations.iter().map(|row| row.text(0).to_owned()).collect(),
            relations: relations.iter().map(|row| (row.text(0).to_owned(), row.text(1).to_owned())).collect(),
        })
    }

    /// Opens a transaction, if none is open. Nothing may be sent along: if a cancel hit this, it would be committed.
    pub fn begin(&self, client: &mut Client) -> Result<()> {
        if self.is_in_transaction { Ok(()) } else { client.execute("BEGIN") }
    }
}

/// Asks who the server is. The login's own timeout must not apply even to that.
fn identify(client: &mut Client, also: &str) -> Result<(Identity, Records)> {
    snapshot::check_version(client, "destination")?;
    let mut rows = client.query(&format!("SET LOCAL statement_timeout = 0; {}{also}", Identity::SQL))?.concat();
    let rest = rows.split_off(rows.len().min(1));
    let identity = rows.first().ok_or_else(|| Error::failed("the server returned no row"))?;
    Ok((Identity::new(identity, client), rest))
}

impl<'a> Server<'a> {
    pub fn open(source: &'a PgSource, location: &str, blueprint: &'a Blueprint) -> Result<Self> {
        let settings = Settings::parse(location, source.context.config.to_ssh.as_deref(), &source.context)?;
        let (first, outside, kind, created, is_under_way) = Default::default();
        let server = Self { source, blueprint, settings, first, outside, kind, created, is_under_way };
        match server.claim(true) {
            Err(error) if error.code() == Some(NO_SUCH_DATABASE) => {
                let (client, identity) = server
                    .maintenance(Some(&source.context.cancel))
                    .doing(|| format!("{} does not exist", server.settings.database))?;
                server.register(&identity)?;
                *server.outside.lock() = Some(client);
            }
            claimed => *server.first.lock() = Some(claimed?),
        }
        Ok(server)
    }

    pub fn is_pooled(&self) -> bool {
        self.kind.get().is_some_and(|(_, is_pooled)| *is_pooled)
    }

    fn settings_for_loading(&self, scope: &str, client: &Client) -> String {
        let context = &self.source.context;
        let is_crowded = context.config.to_ssh.is_none() && client.socket.is_crowded(context.jobs());
        let crowded = if is_crowded { session::CROWDED } else { &[] };
        session::apply(scope, client.version(), &[session::PATIENCE, session::TEXT_FORMS, session::WRITING, crowded])
            + &session::set_search_path(scope, "")
    }

    /// A further connection that is ready to load.
    pub fn connect(&self) -> Result<Client> {
        let mut client = self.settings.connect(Some(&self.source.context.cancel))?;
        client.execute(&self.settings_for_loading("SESSION", &client)).map(|()| client)
    }

    /// Refuses a database that this job writes already, and so would wait for without end.
    fn register(&self, identity: &Identity) -> Result<()> {
        let (mut known, own) = (self.source.destinations.lock(), (identity.started.clone(), identity.database.clone()));
        if known.contains(&own) {
            return Err(Error::usage(format!("the destination {} is given twice", own.1)));
        }
        known.push(own);
        Ok(())
    }

    /// Connects, waits for any other run to end, and refuses a database that must not be loaded.
    ///
    /// Behind a pooler only a transaction can hold a setting or a lock, so the load's one transaction starts here.
    fn claim(&self, is_first_sight: bool) -> Result<(Client, State)> {
        let (source, mut client) = (self.source, self.settings.connect(Some(&self.source.context.cancel))?);
        let (identity, slots) = identify(&mut client, if is_first_sight { Identity::SLOTS_SQL } else { "" })?;
        if is_first_sight {
            let ask_source = |sql: &str| source.client()?.records(sql);
            source.snapshot.identity.refuse_as_destination(&identity, &slots, ask_source, |sql| client.records(sql))?;
            self.register(&identity)?;
        }
        self.kind.get_or_init(|| (client.version(), identity.is_pooled));
        let (begin, scope, lock) = match identity.is_pooled {
            true => ("BEGIN ISOLATION LEVEL READ COMMITTED;", "LOCAL", "advisory_xact_lock"),
            false => ("", "SESSION", "advisory_lock"),
        };
        let sql =
            format!("{begin}{}SELECT pg_catalog.pg_try_{lock}({LOCK})", self.settings_for_loading(scope, &client));
        if !client.record(&sql)?.flag(0) {
            source.context.note(format!("waiting for another run that is writing to {}", identity.database));
            client.execute(&format!("SELECT pg_catalog.pg_{lock}({LOCK})"))?;
        }
        let state = self.state(&mut client)?;
        Ok((client, state))
    }

    /// Reads the state, and refuses tables that are in the way.
    fn state(&self, client: &mut Client) -> Result<State> {
        let state = State { is_in_transaction: self.is_pooled(), ..State::read(client)? };
        let tables = self.blueprint.schema.tables.iter().zip(&self.blueprint.dropped);
        let taken = tables.filter(|(table, dropped)| {
            !**dropped && state.relations.contains(&(table.namespace.clone(), table.bare_name.clone()))
        });
        if !state.unfinished && !Survey::is_needed(self.source) {
            existing::refuse_taken(&taken.map(|(table, _)| &*table.name).collect::<Vec<_>>())?;
        }
        Ok(state)
    }

    /// Has `survey` look at what the database holds, in a transaction that leaves no lock behind.
    pub fn look(&self, survey: impl FnOnce(&mut Client) -> Result<()>) -> Result<()> {
        let mut first = self.first.lock();
        let is_needed = |(_, state): &&mut (Client, State)| !state.unfinished && Survey::is_needed(self.source);
        let Some((client, state)) = first.as_mut().filter(is_needed) else { return Ok(()) };
        let (start, end) = if state.is_in_transaction {
            ("SAVEPOINT look", "ROLLBACK TO look; RELEASE look")
        } else {
            ("BEGIN", "ROLLBACK")
        };
        client
            .execute(start)
            .and_then(|()| survey(client))
            .and_then(|()| client.execute(end))
            .map_err(|error| self.explained(error))
    }

    /// Makes sure that the database exists and holds nothing of an earlier run.
    pub fn begin(&self) -> Result<(Client, State)> {
        let first = self.first.lock().take();
        let (mut client, mut state) = match first {
            Some(first) => first,
            None => {
                self.is_under_way.store(true, Ordering::Relaxed);
                self.create().and_then(|()| self.claim(false))?
            }
        };
        if state.unfinished {
            self.source.context.note("cleaning up after a run that did not finish");
            staging::clean_up(&mut client).doing(|| "cleaning up after a run that did not finish")?;
            state = self.state(&mut client)?;
        }
        self.is_under_way.store(true, Ordering::Relaxed);
        Ok((client, state))
    }

    /// Says that the load is committed.
    pub fn keep(&self) {
        self.is_under_way.store(false, Ordering::Relaxed);
    }

    /// Adds what to try, where the server's own message does not say.
    pub fn explained(&self, error: Error) -> Error {
        let (ours, theirs) = (self.source.snapshot.version, self.kind.get().map_or(u32::MAX, |kind| kind.0));
        let hint = match error.code().filter(|_| error.hint().is_none()) {
            Some("55P03") => {
                "another session holds a lock on the destination; stop the application that uses it".into()
            }
            Some("53200") if error.message().contains("shared memory") => {
                "the destination's lock table is too small for this load: raise its max_locks_per_transaction".into()
            }
            Some("42501") if error.message().starts_with("running sql.") && error.message().contains("row-level") => {
                "a policy would make the hook skip rows: start it with ALTER TABLE ... NO FORCE ROW LEVEL SECURITY, \
                 and end it with FORCE"
                    .into()
            }
            Some("42704" | "42501") if error.message().starts_with("setting the owner") => {
                "--keep-owners needs the source's roles at the destination, and a login that is a member of them".into()
            }
            Some("42501" | "25006") | None => return error,
            Some(code) if theirs < ours && ["42", "0A", "22"].contains(&&code[..code.len().min(2)]) => {
                format!(
                    "the source runs PostgreSQL {ours} and the destination {theirs}, which may lack what this needs"
                )
            }
            Some("42P07" | "42710" | "42723") if !Survey::is_needed(self.source) => {
                "choose an empty database, or pass --if-exists replace".into()
            }
            _ => return error,
        };
        error.with_hint(hint)
    }

    /// A connection from which the database can be created or dropped. Its identity bears the database's name.
    fn maintenance(&self, cancel: Option<&Cancel>) -> Result<(Client, Identity)> {
        let connect = |database| self.settings.with_database(database).connect(cancel);
        let mut client = connect("postgres").or_else(|error| connect("template1").map_err(|_| error))?;
        let (mut identity, _) = identify(&mut client, "")?;
        identity.database.clone_from(&self.settings.database);
        if identity.standby {
            return Err(Error::usage("the server is a standby, which cannot be written"));
        }
        if !identity.is_pooled {
            client.execute(&session::apply("SESSION", client.version(), &[session::PATIENCE]))?;
        }
        Ok((client, identity))
    }

    /// Creates the database with the source's encoding and locale, or failing that with the server's own.
    fn create(&self) -> Result<()> {
        let (mut client, name) =
            (self.outside.lock().take().expect("`open` found no database"), &self.settings.database);
        // Interrupted, it would leave unknown whether there is a database to drop.
        client.hook = None;
        self.source.context.cancel.check()?;
        let plain = format!("CREATE DATABASE {}", quote(name));
        let (catalog, version) = (&self.source.catalog, client.version());
        let localised = format!("{plain} TEMPLATE template0 {}", catalog.locale);
        // From version 15, a provider that is not named is the template's.
        let provider = catalog.provider.as_deref().or((version >= 15).then_some("LOCALE_PROVIDER libc"));
        let mut created = client.execute(&format!("{localised} {}", provider.unwrap_or_default()));
        let is_lacking = |error: &&Error| error.code().is_some_and(|code| NO_LOCALE.contains(&code));
        for fallback in provider.map(|_| &localised).into_iter().chain([&plain]) {
            let Some(error) = created.as_ref().err().filter(is_lacking) else { break };
            self.source.context.note(format!("{name} does not get the source's locale: {}", error.message()));
            created = client.execute(fallback);
        }
        match created {
            Err(error) if error.code().is_some_and(|code| DATABASE_EXISTS.contains(&code)) => Ok(()),
            created => created
                .map(|()| self.created.store(true, Ordering::Relaxed))
                .doing(|| format!("creating the database {name}")),
        }
    }

    fn remove_everything(&self) -> Result<()> {
        let mut client = match self.settings.connect(None) {
            Err(error) if error.code() == Some(NO_SUCH_DATABASE) => return Ok(()),
            connected => connected?,
        };
        // Behind a pooler there was one transaction, and it is gone.
        if self.is_pooled() {
            return self.drop_if_created(client);
        }
        let patience = session::apply("SESSION", client.version(), &[session::PATIENCE]);
        client.execute(&format!("{patience}SET lock_timeout = '30s'; SELECT pg_catalog.pg_advisory_lock({LOCK})"))?;
        if State::read(&mut client)?.unfinished {
            staging::clean_up(&mut client)?;
        }
        self.drop_if_created(client)
    }

    fn drop_if_created(&self, mut client: Client) -> Result<()> {
        // A run that was waiting for this one may have filled it meanwhile.
        if self.created.load(Ordering::Relaxed)
            && State::read(&mut client)?.relations.iter().all(|(_, name)| name.is_empty())
        {
            drop(client);
            self.maintenance(None)?.0.execute(&format!("DROP DATABASE {}", quote(&self.settings.database)))?;
        }
        Ok(())
    }
}

/// Removes whatever an unfinished load made. Its connections are closed by now.
impl Drop for Server<'_> {
    fn drop(&mut self) {
        self.first.get_mut().take();
        if *self.is_under_way.get_mut()
            && let Err(error) = self.remove_everything()
        {
            let (name, cause) = (&self.settings.database, error.message());
            self.source.context.note(format!("{name} could not be cleaned up, so the next run will do it: {cause}"));
        }
    }
}
