//! What a shrink refuses: all that cannot be done, or that would reach beyond the tables that the plan names.

use super::list_relations;
use crate::db::Blueprint;
use crate::db::postgres::obstacles::Removed;
use crate::db::postgres::source::PgSource;
use crate::db::postgres::{policies, with_oids};
use crate::error::{Error, Result};
use crate::schema::TableId;

pub fn validate_shrink(
    source: &PgSource,
    blueprint: &Blueprint,
    changed: &[TableId],
    dropped: &[TableId],
) -> Result<()> {
    validate_tables(source, blueprint, changed, dropped)?;
    let kept: Vec<TableId> = (0..blueprint.dropped.len()).filter(|&table| !blueprint.dropped[table]).collect();
    policies::validate_dropped_tables(source, blueprint, &list_relations(&source.catalog, &kept))?;
    Removed::list_event_triggers(&mut *source.client()?, &source.context)?;
    validate_replication(source, changed)
}

fn validate_tables(source: &PgSource, blueprint: &Blueprint, changed: &[TableId], dropped: &[TableId]) -> Result<()> {
    let mut client = source.client()?;
    let mut names = |sql: &str, tables: &[TableId]| -> Result<Option<String>> {
        let rows = client.records(&with_oids(sql, list_relations(&source.catalog, tables)))?;
        Ok((!rows.is_empty()).then(|| rows.iter().map(|row| row.text(0)).collect::<Vec<_>>().join(", ")))
    };
    let mut altered = [changed, dropped].concat();
    let children = blueprint.schema.links.iter().filter(|link| altered.contains(&link.parent));
    altered.extend(children.map(|link| link.child).collect::<Vec<_>>());
    let not_owned = "SELECT oid::regclass FROM pg_catalog.pg_class
            WHERE oid = ANY ($OIDS) AND NOT pg_catalog.pg_has_role(relowner, 'USAGE') ORDER BY relname";
    if let Some(names) = names(not_owned, &altered)? {
        return Err(Error::failed(format!("this login does not own {names}"))
            .with_hint("a shrink needs the owner of the tables that change, and of those that refer to them"));
    }
    let remote = "SELECT inhrelid::regclass FROM pg_catalog.pg_inherits JOIN pg_catalog.pg_class c ON c.oid = inhrelid
            WHERE inhparent = ANY ($OIDS) AND c.relkind = 'f' AND c.relispartition";
    if let Some(names) = names(remote, changed)? {
        return Err(Error::failed(format!("the rows of partition {names} are on another server"))
            .with_hint("no transaction covers both: detach the partition first"));
    }
    let foreign = "SELECT oid::regclass FROM pg_catalog.pg_class WHERE oid = ANY ($OIDS) AND relkind = 'f'";
    if let Some(names) = names(foreign, &[changed, dropped].concat())? {
        return Err(Error::failed(format!("the rows of {names} are on another server"))
            .with_hint("a shrink never changes a foreign table: keep all of its rows, or drop it first"));
    }
    let dependents = include_str!("../sql/dependents.sql");
    let harmed = format!(
            "SELECT DISTINCT c.oid::regclass FROM ({}) gone
             LEFT JOIN pg_catalog.pg_attrdef d ON (gone.classid, gone.objid) = ('pg_catalog.pg_attrdef'::regclass, d.oid)
             JOIN pg_catalog.pg_class c
               ON c.oid = CASE gone.classid WHEN 'pg_catalog.pg_class'::regclass THEN gone.objid ELSE d.adrelid END
             WHERE c.relkind IN ('r', 'p') AND c.oid <> ALL ($OIDS)",
            dependents.trim_end().trim_end_matches(';')
        );
    if let Some(names) = names(&harmed, dropped)? {
        return Err(Error::usage(format!("dropping these tables would take all or part of {names} with them"))
            .at("drop")
            .with_hint("list them under `empty` instead, or drop that too"));
    }
    Ok(())
}

/// Logical replication passes the shrink on as TRUNCATE and INSERT, which changes the subscribers' databases too.
fn validate_replication(source: &PgSource, changed: &[TableId]) -> Result<()> {
    const PUBLICATIONS: &str = "SELECT DISTINCT pubname FROM pg_catalog.pg_publication_tables t
        JOIN pg_catalog.pg_namespace n ON n.nspname = t.schemaname
        JOIN pg_catalog.pg_class c ON (c.relnamespace, c.relname) = (n.oid, t.tablename)
        WHERE c.oid = ANY ($OIDS) ORDER BY 1";
    const SLOTS: &str = "SELECT slot_name, plugin = 'pgoutput' FROM pg_catalog.pg_replication_slots
        WHERE database = pg_catalog.current_database() ORDER BY 1";
    if changed.is_empty() {
        return Ok(());
    }
    let mut client = source.client()?;
    let publications = client.records(&with_oids(PUBLICATIONS, list_relations(&source.catalog, changed)))?;
    let publications = publications.iter().map(|row| row.text(0)).collect::<Vec<_>>().join(", ");
    let slots = client.records(SLOTS)?;
    // Only the built-in plugin limits a slot to published tables.
    let slots = slots.iter().filter(|slot| !slot.flag(1) || !publications.is_empty());
    let slots = slots.map(|slot| slot.text(0)).collect::<Vec<_>>().join(", ");
    if !slots.is_empty() && !source.context.config.allow_subscribers {
        let through =
            if publications.is_empty() { String::new() } else { format!(" through publication {publications}") };
        return Err(Error::usage(format!(
            "replication slot {slots} would pass the shrink on to its subscriber{through}"
        ))
        .with_hint("nothing was changed; drop the subscription or the slot first, or pass --allow-subscribers"));
    }
    if !publications.is_empty() {
        source.context.note(format!("subscribers to {publications} will get the shrink as TRUNCATE and INSERT"));
    }
    Ok(())
}
