//! The server's own SQLite file: a table for each kind of record, and a row of JSON for each record.

use std::fs::{File, TryLockError};
use std::path::Path;

use axum::http::StatusCode;
use parking_lot::Mutex;
use rusqlite::{Connection, Params, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::failure::{Answer, Failure};
use super::folders::make_private;
use crate::error::{Doing, Error, Result};

/// The file's `user_version` is the number of these that it has had. Add to the list; never change an entry.
const MIGRATIONS: &[&str] = &["
    CREATE TABLE connection (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL) STRICT;
    CREATE TABLE ruleset (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL) STRICT;
    CREATE TABLE schedule (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL) STRICT;
    CREATE TABLE run (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL) STRICT;
    CREATE TABLE detail (id INTEGER PRIMARY KEY REFERENCES run ON DELETE CASCADE, body TEXT NOT NULL) STRICT;
    CREATE INDEX run_by_schedule ON run (body ->> 'schedule');
"];

/// "Offc".
const APPLICATION_ID: u32 = 0x4f66_6663;

pub trait Record: Serialize + DeserializeOwned {
    const TABLE: &'static str;
}

pub struct Store {
    connection: Mutex<Connection>,
    _lock: File,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        let private = |path: &Path| {
            let file = File::options().create(true).append(true).open(path)?;
            make_private(path).map(|()| file)
        };
        let opening = || {
            let lock = private(&path.with_extension("lock"))?;
            lock.try_lock().map_err(|error| match error {
                TryLockError::WouldBlock => {
                    Error::failed("another server is using it").with_hint("give each its own --data")
                }
                TryLockError::Error(error) => error.into(),
            })?;
            private(path)?;
            let mut connection = Connection::open(path)?;
            migrate(&mut connection)?;
            connection
                .execute_batch("PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")?;
            Ok::<_, Error>(Self { connection: Mutex::new(connection), _lock: lock })
        };
        opening().doing(|| format!("opening {}", path.display()))
    }

    /// Does some work alone, and all of it or none.
    pub fn with<T>(&self, work: impl FnOnce(&Records<'_>) -> Answer<T>) -> Answer<T> {
        let mut connection = self.connection.lock();
        let records = Records(connection.transaction()?);
        let answer = work(&records)?;
        records.0.commit()?;
        Ok(answer)
    }

    pub fn get<T: Record>(&self, id: i64) -> Answer<T> {
        self.with(|records| records.get(id))
    }

    pub fn all<T: Record>(&self) -> Answer<Vec<(i64, T)>> {
        self.with(|records| records.all())
    }
}

fn migrate(connection: &mut Connection) -> Result<()> {
    let change = connection.transaction()?;
    let number = |sql: &str| change.query_row(sql, [], |row| row.get::<_, u32>(0));
    let version = number("PRAGMA user_version")? as usize;
    if number("PRAGMA application_id")? != APPLICATION_ID && number("SELECT count(*) FROM sqlite_schema")? > 0 {
        return Err(Error::usage("it is another program's file").with_hint("give another folder with --data"));
    }
    let pending = MIGRATIONS.get(version..).ok_or_else(|| {
        Error::usage(format!("it has format {version}, and this release reads up to {}", MIGRATIONS.len()))
            .with_hint("use the newer Offcut that wrote it")
    })?;
    pending.iter().try_for_each(|sql| change.execute_batch(sql))?;
    change.execute_batch(&format!(
        "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {}",
        MIGRATIONS.len()
    ))?;
    Ok(change.commit()?)
}

pub struct Records<'a>(rusqlite::Transaction<'a>);

impl Records<'_> {
    /// `clauses` is the SQL after the table's name.
    pub fn select<T: Record>(&self, clauses: &str, parameters: impl Params) -> Answer<Vec<(i64, T)>> {
        let mut statement = self.0.prepare_cached(&format!("SELECT id, body FROM {} {clauses}", T::TABLE))?;
        let rows = statement.query_map(parameters, |row| Ok((row.get(0)?, row.get::<_, String>(1)?)))?;
        // The parser's own message could quote a password.
        let damaged = |id| Failure::internal(format!("{} {id} is damaged", T::TABLE));
        rows.map(|row| {
            let (id, body) = row?;
            Ok((id, serde_json::from_str(&body).map_err(|_| damaged(id))?))
        })
        .collect()
    }

    pub fn all<T: Record>(&self) -> Answer<Vec<(i64, T)>> {
        self.select("ORDER BY id", [])
    }

    pub fn get<T: Record>(&self, id: i64) -> Answer<T> {
        let found = self.select("WHERE id = ?", [id])?.pop().map(|(_, record)| record);
        found.ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, format!("there is no {} {id}", T::TABLE)))
    }

    /// With no id, the record gets one that was never used.
    pub fn put<T: Record>(&self, id: Option<i64>, record: &T) -> Answer<i64> {
        let body = serde_json::to_string(record).map_err(Failure::internal)?;
        let sql = format!("INSERT INTO {} VALUES (?1, ?2) ON CONFLICT DO UPDATE SET body = ?2 RETURNING id", T::TABLE);
        Ok(self.0.query_row(&sql, params![id, body], |row| row.get(0))?)
    }

    pub fn change<T: Record>(&self, id: i64, change: impl FnOnce(&mut T)) -> Answer<T> {
        let mut record = self.get(id)?;
        change(&mut record);
        self.put(Some(id), &record).map(|_| record)
    }

    pub fn delete<T: Record>(&self, id: i64) -> Answer<()> {
        self.get::<T>(id)?;
        self.0.execute(&format!("DELETE FROM {} WHERE id = ?", T::TABLE), [id])?;
        Ok(())
    }

    /// A name, trimmed, that no other record of this kind has.
    pub fn free_name<T: Record>(&self, id: Option<i64>, name: &str) -> Answer<String> {
        let name = name.trim();
        if !(1..=100).contains(&name.chars().count()) || name.contains(char::is_control) {
            return Err(Failure::field("name", "a name is one line of 1 to 100 characters"));
        }
        if !self.select::<T>("WHERE body ->> 'name' = ? COLLATE NOCASE AND id IS NOT ?", params![name, id])?.is_empty()
        {
            return Err(Failure::field("name", format!("there is already a {} called {name}", T::TABLE)));
        }
        Ok(name.to_owned())
    }
}
