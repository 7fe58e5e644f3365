//! `replace` keeps the destination's definers and grants.
//!
//! Grants on databases, tables and columns go by name, and outlive the swap. Those on a routine are revoked when it is
//! dropped, and a DEFINER is part of its object's definition.

use std::collections::HashMap;

use super::Survey;
use crate::db::mysql::connect::Server;
use crate::db::mysql::objects::Object;
use crate::db::mysql::staging;
use crate::db::mysql::text::{literal, qualified, quote};
use crate::db::mysql::wire::{Connection, is_refusal, shaped};
use crate::error::{Doing, Result};

impl Survey {
    /// Prepares the new objects to take the access control of those that they replace. It changes none of those.
    pub fn keep_access_control(&mut self, server: &Server, connection: &mut Connection) -> Result<()> {
        // `keep_owners` asks for the source's definers.
        if !server.context.config.keep_owners {
            self.keep_definers(server, connection)?;
        }
        for object in std::mem::take(&mut self.objects) {
            let is_routine = object.is("PROCEDURE") || object.is("FUNCTION");
            let old = self.namesake(&object.kind, &object.database, &object.name).filter(|_| is_routine);
            match old {
                Some(old) if old.has_same_definition(&object) => continue,
                Some(old) => {
                    let grants = read_routine_grants(server, connection, old)?;
                    self.routine_grants.extend(grants);
                }
                None => {}
            }
            self.objects.push(object);
        }
        // The grants exist already, so this only finds out whether the login may give them.
        self.routine_grants.iter().try_for_each(|sql| connection.execute(sql).doing(|| format!("keeping `{sql}`")))
    }

    fn keep_definers(&mut self, server: &Server, connection: &mut Connection) -> Result<()> {
        let mut objects = std::mem::take(&mut self.objects);
        let mut targets = std::mem::take(&mut self.targets);
        let triggers = targets.iter_mut().flatten().flat_map(|target| &mut target.design.triggers);
        let mut is_permitted = HashMap::new();
        for object in objects.iter_mut().chain(triggers) {
            let old = self.namesake(&object.kind, &object.database, &object.name);
            let Some(definer) = old.map(Object::definer).filter(|definer| !definer.is_empty()) else { continue };
            if !is_permitted.contains_key(definer) {
                is_permitted.insert(definer, can_set_definer(connection, &object.database, definer)?);
            }
            if is_permitted[definer] {
                object.set_definer(definer);
            } else {
                server
                    .context
                    .note(format!("{} now belongs to this login, which may not give it to another", object.label()));
                object.disown();
            }
        }
        self.objects = objects;
        self.targets = targets;
        Ok(())
    }
}

/// Whether the login may create an object with this DEFINER clause.
fn can_set_definer(connection: &mut Connection, database: &str, definer: &str) -> Result<bool> {
    let view = qualified(database, &staging::staged(definer));
    match connection.execute(format!("CREATE {definer} VIEW {view} AS SELECT 1; DROP VIEW {view}")) {
        Ok(()) => Ok(true),
        Err(error) if is_refusal(&error) => Ok(false),
        Err(error) => Err(error),
    }
}

/// The GRANT statements for the privileges on `routine`, if dropping it would revoke them.
fn read_routine_grants(server: &Server, connection: &mut Connection, routine: &Object) -> Result<Vec<String>> {
    let sql = format!(
        "SELECT user, host, proc_priv FROM mysql.procs_priv WHERE db = {} AND routine_name = {} AND routine_type = {}",
        literal(&routine.database),
        literal(&routine.name),
        literal(&routine.kind)
    );
    let rows: Vec<[String; 3]> = match connection.rows(&sql) {
        Ok(rows) => shaped(rows)?,
        // There, CREATE OR REPLACE keeps them.
        Err(error) if is_refusal(&error) && server.facts().mariadb => Vec::new(),
        Err(error) if is_refusal(&error) => {
            let label = routine.label();
            server
                .context
                .note(format!("any grants on {label} itself are lost: this login cannot read mysql.procs_priv"));
            Vec::new()
        }
        Err(error) => return Err(error),
    };
    let build_grant = |[user, host, privileges]: [String; 3]| {
        let (grant_option, others): (Vec<&str>, Vec<&str>) = privileges.split(',').partition(|name| *name == "Grant");
        let privileges = Some(others.join(", ")).filter(|list| !list.is_empty()).unwrap_or("USAGE".into());
        // A MariaDB role has no host.
        let account = if host.is_empty() { quote(&user) } else { format!("{}@{}", quote(&user), quote(&host)) };
        let option = if grant_option.is_empty() { "" } else { " WITH GRANT OPTION" };
        format!(
            "GRANT {privileges} ON {} {} TO {account}{option}",
            routine.kind,
            qualified(&routine.database, &routine.name)
        )
    };
    Ok(rows.into_iter().map(build_grant).collect())
}
