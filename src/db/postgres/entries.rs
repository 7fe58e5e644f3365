//! The entries of pg_dump's archive, and which of them a destination that holds some already still needs.

use std::collections::{HashMap, HashSet};

use libpgdump::Entry;

pub const PG_CLASS: u32 = 1259;

/// The numbers of an object's catalog and of its row there.
pub type Id = (u32, u32);

pub fn catalog_id(entry: &Entry) -> Id {
    (entry.table_oid.parse().unwrap_or(0), entry.oid.parse().unwrap_or(0))
}

pub fn tag(entry: &Entry) -> &str {
    entry.tag.as_deref().unwrap_or_default()
}

/// As in `index public.film_title`.
pub fn label(entry: &Entry) -> String {
    let namespace = entry.namespace.as_deref().filter(|name| !name.is_empty() && !is_remark(entry));
    let namespace = namespace.map(|name| format!("{name}.")).unwrap_or_default();
    format!("{} {namespace}{}", entry.desc.as_str().to_lowercase(), tag(entry))
}

/// Whether it only says something about another object.
pub fn is_remark(entry: &Entry) -> bool {
    matches!(entry.desc.as_str(), "COMMENT" | "ACL")
}

pub fn is_table(entry: &Entry) -> bool {
    matches!(entry.desc.as_str(), "TABLE" | "FOREIGN TABLE")
}

/// The statement that gives an object its owner, if it is of a kind that has one.
pub fn ownership(entry: &Entry) -> Option<String> {
    let dropped = entry.drop_stmt.as_deref()?.strip_prefix("DROP ")?.trim_end().strip_suffix(';')?;
    let unowned = ["INDEX", "TRIGGER", "RULE", "POLICY", "CAST", "EXTENSION", "TRANSFORM", "ACCESS METHOD"];
    let has_owner = !unowned.contains(&entry.desc.as_str()) && !entry.desc.as_str().ends_with("PARSER");
    let owner = entry.owner.as_deref().filter(|owner| has_owner && !owner.is_empty())?;
    let dropped = if is_table(entry) { dropped.trim_start_matches("FOREIGN ") } else { dropped };
    Some(format!("ALTER {} OWNER TO {};\n", dropped.trim_end_matches(" CASCADE"), super::quote(owner)))
}

/// The entry that this one is a part of.
fn whole(entry: &Entry, by_id: &HashMap<i32, &Entry>) -> Option<i32> {
    let has_parts =
        |other: &Entry| is_table(other) || matches!(other.desc.as_str(), "VIEW" | "MATERIALIZED VIEW" | "DOMAIN");
    let mut needed = entry.dependencies.iter().filter_map(|id| by_id.get(id).copied());
    let found = match entry.desc.as_str() {
        "COMMENT" | "ACL" | "INDEX ATTACH" | "TABLE ATTACH" | "SEQUENCE OWNED BY" => needed.next(),
        "INDEX" | "STATISTICS" | "SEQUENCE" | "ROW SECURITY" => {
            needed.find(|other| has_parts(other) && other.desc.as_str() != "DOMAIN")
        }
        // Their tags are their table's name, a space, and their own.
        "DEFAULT" | "CONSTRAINT" | "CHECK CONSTRAINT" | "FK CONSTRAINT" | "TRIGGER" | "RULE" | "POLICY" => {
            needed.find(|other| {
                let is_named = tag(entry).strip_prefix(tag(other)).is_some_and(|rest| rest.starts_with(' '));
                has_parts(other) && other.namespace == entry.namespace && is_named
            })
        }
        _ => None,
    };
    found.map(|other| other.dump_id)
}

/// The entries that are not created: the `held` objects and their parts. With `tables_only`, also whatever neither
/// hangs on a table that is created nor is needed by something that does.
pub fn unneeded(entries: &[Entry], held: &HashSet<Id>, tables_only: bool) -> HashSet<i32> {
    let by_id: HashMap<i32, &Entry> = entries.iter().map(|entry| (entry.dump_id, entry)).collect();
    let is_part_of = |entry: &Entry, set: &HashSet<i32>| whole(entry, &by_id).is_some_and(|id| set.contains(&id));
    let (mut there, mut wanted) = (HashSet::new(), HashSet::new());
    // Each entry comes after those that it needs.
    for entry in entries {
        if held.contains(&catalog_id(entry)) || is_part_of(entry, &there) {
            there.insert(entry.dump_id);
        } else if !tables_only || is_table(entry) || entry.dependencies.iter().any(|id| wanted.contains(id)) {
            wanted.insert(entry.dump_id);
        }
    }
    loop {
        let before = wanted.len();
        for entry in entries.iter().rev() {
            if !there.contains(&entry.dump_id) && (wanted.contains(&entry.dump_id) || is_part_of(entry, &wanted)) {
                wanted.extend(entry.dependencies.iter().chain([&entry.dump_id]).filter(|id| !there.contains(id)));
            }
        }
        if wanted.len() == before {
            return by_id.into_keys().filter(|id| !wanted.contains(id)).collect();
        }
    }
}
