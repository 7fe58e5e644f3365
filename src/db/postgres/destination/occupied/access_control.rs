//! `replace` keeps the destination's owners, grants and row-level security.
//!
//! They are read before the old objects are dropped, and again once the new ones are complete. An object that has the
//! same name and another number was replaced, and gets statements for whatever differs.

use std::collections::{BTreeMap, BTreeSet};

use super::super::run::run;
use crate::context::Context;
use crate::db::postgres::block;
use crate::db::postgres::definition::Object;
use crate::db::postgres::transaction::attempt;
use crate::db::postgres::wire::Client;
use crate::error::{Doing, Result};

/// Who may access the objects of a database.
pub struct AccessControl {
    /// By the object's kind and name, such as `TABLE public.film`.
    privileges: BTreeMap<String, Privileges>,
    /// By the table's name.
    row_security: BTreeMap<String, RowSecurity>,
}

struct Privileges {
    oid: u32,
    owner: String,
    grants: BTreeSet<Grant>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Grant {
    /// Empty for the whole object.
    column: String,
    privilege: String,
    grantee: String,
    is_grantable: bool,
}

struct RowSecurity {
    oid: u32,
    is_enabled: bool,
    is_forced: bool,
    /// By name.
    policies: BTreeMap<String, Policy>,
}

struct Policy {
    is_permissive: bool,
    create_sql: String,
}

impl AccessControl {
    /// The session has no search path, so all names are qualified.
    pub fn read(client: &mut Client) -> Result<Self> {
        Ok(Self { privileges: read_privileges(client)?, row_security: read_row_security(client)? })
    }

    /// Gives each object that was replaced the access control that it had.
    pub fn restore(&self, client: &mut Client, context: &Context) -> Result<()> {
        for (table, new) in &read_row_security(client)? {
            if let Some(old) = self.row_security.get(table).filter(|old| old.oid != new.oid) {
                restore_row_security(client, table, old, new, context)?;
            }
        }
        // `keep_owners` asks for the source's owners and grants.
        if context.config.keep_owners {
            return Ok(());
        }
        let mut current = read_privileges(client)?;
        // In reverse order each TABLE precedes each SEQUENCE, so a sequence that a column owns has already followed it.
        let changed_owners = self.pair_replaced_objects(&current).rev().filter(|(_, old, new)| old.owner != new.owner);
        let owner_changes: Vec<Object> = changed_owners
            .map(|(name, old, _)| Object {
                verb: "keeping the destination's owner of",
                ..Object::new(name, format!("ALTER {name} OWNER TO {}", old.owner))
            })
            .collect();
        if !owner_changes.is_empty() {
            run(client, "", &owner_changes, "").map_err(|error| {
                error.with_hint("the login must be a member of that role, and the role needs CREATE on the schema")
            })?;
            current = read_privileges(client)?;
        }
        let grant_changes: Vec<Object> = self
            .pair_replaced_objects(&current)
            .map(|(name, old, new)| Object {
                verb: "keeping the destination's grants on",
                ..Object::new(name, build_grant_changes(name, old, new))
            })
            .collect();
        run(client, "", &grant_changes, "")
    }

    /// The name, the old privileges and the `current` ones of each object that was replaced.
    fn pair_replaced_objects<'a>(
        &'a self,
        current: &'a BTreeMap<String, Privileges>,
    ) -> impl DoubleEndedIterator<Item = (&'a String, &'a Privileges, &'a Privileges)> {
        current
            .iter()
            .filter_map(|(name, new)| Some((name, self.privileges.get(name).filter(|old| old.oid != new.oid)?, new)))
    }
}

fn read_privileges(client: &mut Client) -> Result<BTreeMap<String, Privileges>> {
    let mut objects = BTreeMap::new();
    for row in client.records(include_str!("../../sql/privileges.sql")).doing(|| "reading the destination's grants")? {
        let object = objects.entry(row.text(0).to_owned()).or_insert_with(|| Privileges {
            oid: row.number(1),
            owner: row.text(2).into(),
            grants: BTreeSet::new(),
        });
        if !row.text(4).is_empty() {
            let [column, privilege, grantee] = [3, 4, 5].map(|index| row.text(index).to_owned());
            object.grants.insert(Grant { column, privilege, grantee, is_grantable: row.flag(6) });
        }
    }
    Ok(objects)
}

fn read_row_security(client: &mut Client) -> Result<BTreeMap<String, RowSecurity>> {
    let mut tables = BTreeMap::new();
    for row in client.records(include_str!("../../sql/policies.sql")).doing(|| "reading the destination's policies")? {
        let table = tables.entry(row.text(0).to_owned()).or_insert_with(|| RowSecurity {
            oid: row.number(1),
            is_enabled: row.flag(2),
            is_forced: row.flag(3),
            policies: BTreeMap::new(),
        });
        if !row.text(4).is_empty() {
            table
                .policies
                .insert(row.text(4).into(), Policy { is_permissive: row.flag(5), create_sql: row.text(6).into() });
        }
    }
    Ok(tables)
}

/// Statements that turn the `new` grants on an object into the `old`. A new object has default privileges, but none
/// on its columns.
fn build_grant_changes(name: &str, old: &Privileges, new: &Privileges) -> String {
    let mut sql = String::new();
    for Grant { privilege, grantee, .. } in new.grants.difference(&old.grants) {
        sql += &format!("REVOKE {privilege} ON {name} FROM {grantee};");
    }
    for Grant { column, privilege, grantee, is_grantable } in old.grants.difference(&new.grants) {
        let option = if *is_grantable { " WITH GRANT OPTION" } else { "" };
        if column.is_empty() {
            sql += &format!("GRANT {privilege} ON {name} TO {grantee}{option};");
        } else {
            let grant = format!("GRANT {privilege} ({column}) ON {name} TO {grantee}{option}");
            sql += &block(&grant, "EXCEPTION WHEN undefined_column THEN NULL;");
        }
    }
    sql
}

/// The `old` table's policies stay. The source's other policies, which `new` has, stay unless they would expose rows
/// that the old table hid.
fn restore_row_security(
    client: &mut Client,
    table: &str,
    old: &RowSecurity,
    new: &RowSecurity,
    context: &Context,
) -> Result<()> {
    for (name, policy) in &old.policies {
        let source_policy = new.policies.get(name);
        if source_policy.is_some_and(|source_policy| source_policy.create_sql == policy.create_sql) {
            continue;
        }
        let label = format!("the destination's policy {name} of {table}");
        let failure = attempt(client, &format!("DROP POLICY IF EXISTS {name} ON {table}; {}", policy.create_sql))?;
        match (failure, source_policy) {
            (None, None) => {}
            (None, Some(_)) => context.note(format!("{label} is kept, and differs from the source's")),
            (Some(error), Some(_)) => {
                context
                    .note(format!("{label} does not fit the new table, so it gets the source's: {}", error.message()));
            }
            (Some(error), None) => {
                return Err(error.doing(format!("keeping {label}")).with_hint("alter or drop that policy first"));
            }
        }
    }
    for (name, policy) in &new.policies {
        if old.is_enabled && policy.is_permissive && !old.policies.contains_key(name) {
            client.execute(&format!("DROP POLICY {name} ON {table}"))?;
            context
                .note(format!("policy {name} of {table} is left out: it would expose rows that the destination hides"));
        }
    }
    if old.is_enabled && !new.is_enabled {
        client.execute(&format!("ALTER TABLE {table} ENABLE ROW LEVEL SECURITY"))?;
    }
    if old.is_forced && !new.is_forced {
        client.execute(&format!("ALTER TABLE {table} FORCE ROW LEVEL SECURITY"))?;
    }
    Ok(())
}
