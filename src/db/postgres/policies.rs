//! Row-level security is never looser in the result than in the source.
//!
//! A row is visible if it passes any permissive policy and every restrictive one. So leaving out a permissive policy
//! only hides rows, while leaving out a restrictive one exposes rows.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::definition::Object;
use super::source::PgSource;
use super::wire::Client;
use super::{literal, with_oids};
use crate::db::Blueprint;
use crate::error::{Doing, Error, Result};

/// Fails if `drop` would remove a restrictive policy from one of `kept_relations`. Notes each permissive one.
pub fn validate_dropped_tables(source: &PgSource, blueprint: &Blueprint, kept_relations: &[u32]) -> Result<()> {
    let members = source.catalog.members.iter().zip(&blueprint.dropped);
    let dropped_relations: Vec<u32> =
        members.filter(|(_, is_dropped)| **is_dropped).flat_map(|(oids, _)| oids.iter().copied()).collect();
    if dropped_relations.is_empty() {
        return Ok(());
    }
    let dependents = include_str!("sql/dependents.sql").trim_end().trim_end_matches(';');
    let sql = format!(
        "SELECT p.polrelid, p.polname, p.polpermissive FROM ({dependents}) gone
         JOIN pg_catalog.pg_policy p ON (p.tableoid, p.oid) = (gone.classid, gone.objid) ORDER BY p.oid"
    );
    let policies = source.client()?.records(&with_oids(&sql, &dropped_relations));
    for policy in policies.doing(|| "finding the policies that depend on the dropped tables")? {
        let oid = policy.number(0);
        if !kept_relations.contains(&oid) {
            continue;
        }
        let table = &source.catalog.relations[&oid];
        let label = format!("policy {} of {}.{}", policy.text(1), table.namespace, table.name);
        let is_permissive = policy.flag(2);
        if !is_permissive {
            let message = format!("restrictive {label} depends on a table under `drop`");
            return Err(Error::usage(message).with_hint(
                "without the policy, row-level security would expose more rows: keep the table that it reads, or \
                 drop the policy's table too",
            ));
        }
        source.context.note(format!("{label} is left out, as it depends on a dropped table"));
    }
    Ok(())
}

/// The `TO` clause of a restrictive policy: its span in the statement, and each role as SQL names it.
struct PolicyRoles<'a> {
    span: Range<usize>,
    names: Vec<&'a str>,
}

/// `None` unless `sql` creates a restrictive policy. The inner `None` is a policy for every role.
fn parse_restrictive_policy(sql: &str) -> Option<Option<PolicyRoles<'_>>> {
    const NAME: &str = r#"(?:(?:"[^"]*")+|\w+)"#;
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let policy = format!(
            r"^CREATE POLICY {NAME} ON {NAME}\.{NAME} AS RESTRICTIVE(?: FOR \w+)?(?: TO ({NAME}(?:, {NAME})*))?"
        );
        [&policy, NAME].map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let [policy_pattern, name_pattern] = &*PATTERNS;
    Some(policy_pattern.captures(sql)?.get(1).map(|roles| PolicyRoles {
        span: roles.range(),
        names: name_pattern.find_iter(roles.as_str()).map(|name| name.as_str()).collect(),
    }))
}

/// If `object` is a restrictive policy: a dump's statement that does as [`create_for_existing_roles`] does.
pub fn build_restrictive_policy_script(object: &Object) -> Option<String> {
    let Some(PolicyRoles { span, names }) = parse_restrictive_policy(&object.sql)? else {
        return Some(object.sql.clone());
    };
    let body = format!(
        "DECLARE roles text := (SELECT pg_catalog.string_agg(name, ', ') FROM pg_catalog.unnest(ARRAY[{}]) name \
         WHERE pg_catalog.to_regrole(name) IS NOT NULL); \
         BEGIN IF roles IS NULL THEN RAISE WARNING '%: none of its roles exists', {}; \
         ELSE EXECUTE {} || roles || {}; END IF; END",
        names.into_iter().map(literal).collect::<Vec<_>>().join(", "),
        literal(&object.failure()),
        literal(&object.sql[..span.start]),
        literal(&object.sql[span.end..])
    );
    Some(format!("DO {};\n", literal(&body)))
}

/// Handles `object`, whose statement failed with `error`, if it is a restrictive policy. Unless none of its roles
/// exist at the destination, it is created for those that do, or the run fails. Returns whether it was created.
pub fn create_for_existing_roles(client: &mut Client, object: &Object, error: &Error) -> Result<bool> {
    let Some(roles) = parse_restrictive_policy(&object.sql) else { return Ok(false) };
    let explain = |error: Error| {
        error.doing(format!("creating restrictive {}", object.label)).with_hint(
            "without the policy, row-level security would expose more rows: provide what it needs at the \
             destination, or list its table under `drop`",
        )
    };
    let Some(roles) = roles else { return Err(explain(error.clone())) };
    let mut existing_roles = Vec::new();
    for role in roles.names {
        if client.record(&format!("SELECT pg_catalog.to_regrole({}) IS NOT NULL", literal(role)))?.flag(0) {
            existing_roles.push(role);
        }
    }
    if existing_roles.is_empty() {
        return Ok(false);
    }
    let mut sql = object.sql.clone();
    sql.replace_range(roles.span, &existing_roles.join(", "));
    client.execute(&sql).map(|()| true).map_err(explain)
}
