//! Links from columns whose name spells a table, a person's role, or a position in a tree.

use super::prober::{KeyColumns, Prober};
use super::reference::{MIN_MATCH_RATIO, MatchCounts, Reference, detect_references};
use super::{FoundLinks, Inputs};
use crate::error::Result;
use crate::inference::names::{ColumnName, EXACT_SCORE, NameMatch, is_one_of, rank_matches};
use crate::inference::sample::SampleValue;
use crate::inference::table_kinds::PersonKind;
use crate::schema::{InferredLink, KeyFormat, Kind, Operand, TableId};

/// The most parents that are tried for one column.
const MAX_PARENTS: usize = 6;

/// Words that name a person by their role.
const PERSON_ROLES: &[&str] = &[
    "by",
    "author",
    "owner",
    "creator",
    "assignee",
    "assignedto",
    "reviewer",
    "approver",
    "sender",
    "recipient",
    "receiver",
    "poster",
    "reporter",
    "editor",
    "modifier",
    "updater",
    "publisher",
    "uploader",
    "requester",
    "inviter",
    "invitee",
    "follow",
    "follower",
    "followee",
    "following",
    "friend",
    "collaborator",
    "participant",
    "watcher",
    "moderator",
    "actor",
    "doer",
    "buyer",
    "seller",
    "user",
    "username",
    "principal",
    "member",
    "admin",
];
const STAFF_ROLES: &[&str] = &["reportsto", "manager", "supervisor", "boss", "rep", "representative", "salesperson"];
/// Words that name another row of the same table.
const SELF_ROLES: &[&str] = &[
    "parent",
    "root",
    "ancestor",
    "ancestry",
    "previous",
    "prev",
    "next",
    "replyto",
    "inreplyto",
    "referredby",
    "of",
    "into",
    "predecessor",
    "successor",
    "original",
    "fork",
    "lineage",
];
/// Nouns that name a table, but more often an attribute that is a small integer.
const ATTRIBUTE_NOUNS: &[&str] = &[
    "version", "status", "state", "type", "order", "level", "priority", "revision", "page", "line", "step", "rating",
    "score", "vote", "size", "day", "week", "month", "year", "price", "stock", "point",
];
/// Nouns that number a row within its parent, whatever table they name.
const ORDINAL_NOUNS: &[&str] = &["index", "position", "sequence", "rank"];
/// Key columns with these names belong to every table, so sharing one says nothing.
const GENERIC_KEY_NAMES: &[&str] = &["id", "uuid", "guid", "key", "code", "name", "version", "pk", "rowid", "number"];

/// A parent that a name suggests.
pub struct NamedParent {
    pub key: KeyColumns,
    pub name_match: NameMatch,
}

/// Conditions that find what the samples of key-like columns lack: any value at all, and the placeholder 0.
pub fn list_missing_values(inputs: &Inputs<'_>) -> Vec<(TableId, String)> {
    let mut conditions = Vec::new();
    for &(table, column) in inputs.candidates.iter().filter(|(table, _)| !inputs.samples[*table].is_complete) {
        let sample = &inputs.samples[table];
        let is_key_like =
            inputs.column_names[table][column].has_key_marker || !match_names(inputs, table, column).is_empty();
        if !is_key_like
            || !inputs.can_search_column(table, column)
            || inputs.schema.tables[table].primary_key == [column]
        {
            continue;
        }
        let name = inputs.quote_column(table, column);
        let kind = &inputs.get_column(table, column).kind;
        let is_unused = |value| matches!(value, SampleValue::Null | SampleValue::Int(0 | -1) | SampleValue::Text(""));
        if sample.list_values(column).all(is_unused) {
            let test = match kind {
                Kind::Int { .. } => "> 0",
                Kind::Text { .. } => "<> ''",
                _ => "IS NOT NULL",
            };
            conditions.push((table, format!("{name} {test}")));
        }
        if matches!(kind, Kind::Int { .. }) && !sample.list_values(column).any(|value| value == SampleValue::Int(0)) {
            conditions.push((table, format!("{name} = 0")));
        }
    }
    conditions
}

pub fn find_links(inputs: &Inputs<'_>, prober: &mut Prober<'_>, found: &mut FoundLinks) -> Result<()> {
    let mut proposals = Vec::new();
    for (table, column) in inputs.list_open_columns(found) {
        inputs.context.cancel.check()?;
        let column_matches = match_names(inputs, table, column);
        let is_text = !matches!(inputs.get_column(table, column).kind, Kind::Int { .. });
        if column_matches.is_empty() && !is_text {
            continue;
        }
        for reference in detect_references(inputs, table, column) {
            let mut matches = column_matches.clone();
            if let Some(KeyFormat::Prefixed(prefix)) = &reference.format {
                // `user:7`. The row's own id behind its table's name is no reference.
                matches.extend(inputs.table_names.match_class(table, prefix));
                matches.retain(|found| found.table != table);
            } else if reference.format.as_ref().is_some_and(KeyFormat::is_list)
                && inputs.column_names[table][column].last_word() == "path"
            {
                matches.push(NameMatch { table, score: 65, is_whole: true });
            }
            let parents = select_parents(inputs, &reference, rank_matches(matches));
            parents.iter().for_each(|parent| reference.request_lookup(inputs, prober, &parent.key));
            proposals.push((reference, parents));
        }
    }
    prober.execute()?;
    for (reference, parents) in &proposals {
        let is_explained = reference.format.is_some()
            && found.links.last().is_some_and(|link| {
                link.child == reference.table && link.columns[0] == Operand::Column(reference.column)
            });
        if !is_explained && let Some(link) = choose_link(inputs, prober, reference, parents) {
            found.add(link);
        }
    }
    Ok(())
}

/// The tables that a column's name suggests, the best first.
pub fn match_names(inputs: &Inputs<'_>, table: TableId, column: usize) -> Vec<NameMatch> {
    let name = &inputs.column_names[table][column];
    let mut matches = inputs.table_names.match_column(table, name);
    if inputs.schema.tables[table].identity() == Some(&[column]) {
        // A table's own key refers to another table only if it spells that name better than its own.
        let own_score = matches.iter().find(|found| found.table == table).map_or(0, |found| found.score);
        let min_score = if own_score > 0 { EXACT_SCORE.max(own_score + 1) } else { 58 };
        matches.retain(|found| found.score >= min_score && found.table != table);
        return matches;
    }
    let has_role =
        |roles: &[&str]| is_one_of(name.last_word(), roles) || roles.contains(&name.own_words().concat().as_str());
    let is_exact = matches.first().is_some_and(|found| found.score >= EXACT_SCORE && found.table != table);
    if has_role(SELF_ROLES) {
        matches.push(NameMatch { table, score: 72, is_whole: true });
    }
    // `createdby` has no separator.
    let is_person_role = has_role(PERSON_ROLES) || name.last_word().ends_with("edby");
    if !is_exact && (is_person_role || has_role(STAFF_ROLES)) {
        let is_whole = name.own_words().len() == 1 || matches!(name.last_word(), "by" | "to");
        matches.extend(match_people(inputs, table, !is_person_role, is_whole));
    }
    matches.extend(inputs.find_namesake_keys(table, column).map(|parent| NameMatch {
        table: parent,
        score: 70,
        is_whole: true,
    }));
    rank_matches(matches)
}

/// The tables of people, as parents for a column of `child`.
fn match_people(
    inputs: &Inputs<'_>,
    child: TableId,
    prefers_staff: bool,
    is_whole: bool,
) -> impl Iterator<Item = NameMatch> {
    inputs.people.iter().map(move |&(table, kind)| {
        let score = match kind {
            PersonKind::Staff if prefers_staff => 71,
            PersonKind::Account if inputs.table_names.get_own_words(table).concat().starts_with("user") => 68,
            PersonKind::Account => 63,
            PersonKind::Staff => 58,
            PersonKind::Other => 50,
        };
        NameMatch { table, score: score + inputs.table_names.score_proximity(child, table), is_whole }
    })
}

/// The tables that a class name in a row of `child` suggests.
pub fn match_class(inputs: &Inputs<'_>, child: TableId, class_name: &str) -> Vec<NameMatch> {
    let mut matches = inputs.table_names.match_class(child, class_name);
    if matches.is_empty() && is_one_of(&class_name.to_lowercase(), PERSON_ROLES) {
        matches.extend(match_people(inputs, child, false, true));
    }
    matches
}

impl Inputs<'_> {
    /// The other tables whose primary key has this column's name, as `sku` or `stream_ordering`.
    fn find_namesake_keys(&self, table: TableId, column: usize) -> impl Iterator<Item = TableId> {
        let name = self.get_column(table, column).name.to_lowercase();
        let parents = self.tables_by_key_name.get(&name).filter(|_| !GENERIC_KEY_NAMES.contains(&name.as_str()));
        let is_near =
            move |&parent: &TableId| self.schema.tables[parent].namespace == self.schema.tables[table].namespace;
        parents.into_iter().flatten().copied().filter(move |&parent| parent != table).filter(is_near)
    }
}

/// The keys of the best `matches` that can hold the reference's values.
pub fn select_parents(inputs: &Inputs<'_>, reference: &Reference, matches: Vec<NameMatch>) -> Vec<NamedParent> {
    let column = inputs.get_column(reference.table, reference.column);
    let mut parents = Vec::new();
    for name_match in matches {
        let parent = name_match.table;
        let is_suitable = |&key: &usize| {
            let referenced = inputs.get_column(parent, key);
            // An integer refers to the table's own key, not to another table's id that happens to be unique there.
            let is_own_key = !matches!(referenced.kind, Kind::Int { .. })
                || inputs.schema.tables[parent].identity() == Some(&[key])
                || referenced.name.eq_ignore_ascii_case(&column.name);
            (parent, key) != (reference.table, reference.column)
                && is_own_key
                && reference.is_compatible(inputs, referenced)
        };
        let keys = inputs.list_key_columns(parent).filter(is_suitable);
        parents.extend(keys.map(|key| NamedParent { key: (parent, vec![key]), name_match }));
        if parents.len() >= MAX_PARENTS {
            break;
        }
    }
    parents
}

/// The best-named parent that contains nearly all values, with its counts, and whether another is as good.
pub fn find_containing_parent<'p>(
    inputs: &Inputs<'_>,
    prober: &Prober<'_>,
    reference: &Reference,
    parents: &'p [NamedParent],
) -> Option<(&'p NamedParent, MatchCounts, bool)> {
    let counted = parents.iter().map(|parent| (parent, reference.count_matches(inputs, prober, &parent.key)));
    let mut containing: Vec<_> = counted.filter(|(_, counts)| counts.ratio() >= MIN_MATCH_RATIO).collect();
    // Of two that are named equally well, the smaller is less likely to contain the values by chance.
    containing.sort_by_key(|(parent, counts)| {
        let orphan_penalty = if counts.matched_row_count < counts.row_count { 15 } else { 0 };
        (
            orphan_penalty - parent.name_match.score,
            counts.row_count - counts.matched_row_count,
            inputs.estimate_row_count(parent.key.0),
        )
    });
    let (best, counts) = *containing.first()?;
    let is_rival = |(other, _): &(&NamedParent, MatchCounts)| {
        other.key.0 != best.key.0
            && other.name_match.score == best.name_match.score
            && inputs.estimate_row_count(other.key.0) < 2 * inputs.estimate_row_count(best.key.0)
    };
    Some((best, counts, reference.to_ints().is_some() && containing.iter().any(is_rival)))
}

fn choose_link(
    inputs: &Inputs<'_>,
    prober: &Prober<'_>,
    reference: &Reference,
    parents: &[NamedParent],
) -> Option<InferredLink> {
    let name = &inputs.column_names[reference.table][reference.column];
    let best_named = parents.first()?;
    let best_counts = reference.count_matches(inputs, prober, &best_named.key);
    let is_marked = name.has_key_marker || matches!(reference.format, Some(KeyFormat::Prefixed(_)));
    let is_exact = is_marked && best_named.name_match.score >= EXACT_SCORE;
    let build_link = |parent: &NamedParent, is_doubtful: bool, evidence: String| {
        Some(reference.build_link(inputs, prober, &parent.key, is_doubtful, evidence))
    };

    if let Some((parent, counts, is_ambiguous)) = find_containing_parent(inputs, prober, reference, parents) {
        // A column that spells one table and has orphans there does not refer to a table that it merely resembles.
        let is_outranked = is_exact
            && best_named.name_match.is_whole
            && best_named.key.0 != reference.table
            && best_counts.matched_row_count > 0
            && parent.name_match.score + 20 < best_named.name_match.score
            && reference.to_ints().is_some();
        if !is_outranked {
            let is_certain = assess_name(inputs, reference, name, parent, counts, is_marked)?;
            return build_link(parent, is_ambiguous || !is_certain, format!("by name; {}", counts.describe()));
        }
    }
    if best_counts.row_count == 0 {
        let is_plain = reference.format.is_none() && inputs.estimate_row_count(best_named.key.0) > 0;
        return build_link(best_named, true, "by name alone; no sampled row has a value".into())
            .filter(|_| is_exact && is_plain);
    }
    let is_parent_empty = inputs.estimate_row_count(best_named.key.0) == 0 && best_named.name_match.is_whole;
    let is_plausible = match is_exact {
        true => best_counts.matched_row_count > 0 || is_parent_empty,
        false => is_marked && best_counts.ratio() >= 0.5 && best_counts.matched_value_count >= 5,
    };
    build_link(best_named, true, format!("by name; only {}", best_counts.describe())).filter(|_| is_plausible)
}

/// For a parent that contains the values: whether the link is certain, or `None` if the name is a coincidence.
///
/// Small integers are contained in almost any key. Without a word such as `id`, they need enough distinct values.
fn assess_name(
    inputs: &Inputs<'_>,
    reference: &Reference,
    name: &ColumnName,
    parent: &NamedParent,
    counts: MatchCounts,
    is_marked: bool,
) -> Option<bool> {
    let value_count = counts.matched_value_count.max(reference.distinct_count);
    let parent_row_count = inputs.estimate_row_count(parent.key.0).max(1);
    let covers_parent = 2 * value_count as u64 >= parent_row_count;
    let Some(ints) = reference.to_ints() else {
        // Text rarely matches by chance, but a word such as `admin` or `default` may.
        let is_named_well = parent.name_match.score >= 58 || is_marked;
        return Some((is_named_well && counts.ratio() >= 0.95) || value_count >= 5);
    };
    if is_marked || matches!(name.last_word(), "by" | "to") {
        let is_exact = parent.name_match.score >= EXACT_SCORE;
        return Some(is_exact || (counts.ratio() >= 0.99 && (parent.name_match.score >= 55 || value_count >= 2)));
    }
    let last_word = name.last_word();
    let is_list = reference.format.is_some();
    let column_name = inputs.get_column(reference.table, reference.column).name.to_lowercase();
    let is_plural = last_word.ends_with('s') && !last_word.ends_with("ss") && !last_word.ends_with("us");
    let is_attribute = ATTRIBUTE_NOUNS.contains(&last_word) || !column_name.ends_with(last_word);
    // A count or a flag is mostly 0 or 1, whatever the size of the table that it names.
    let spreads = ints.iter().max().is_some_and(|&max| max as f64 >= 0.3 * parent_row_count as f64);
    if (is_plural && !is_list)
        || ORDINAL_NOUNS.contains(&last_word)
        || parent.name_match.score < 58
        || counts.ratio() < 0.99
    {
        None
    } else if !parent.name_match.is_whole {
        (!is_attribute && value_count >= 5 && spreads).then_some(true)
    } else if is_attribute && !is_list {
        let is_widespread = covers_parent || (value_count >= 30 && spreads);
        (is_widespread && value_count >= 2).then_some(value_count >= 3)
    } else if value_count >= 5 || (covers_parent && parent.name_match.score >= EXACT_SCORE) {
        Some(true)
    } else {
        // `admin` and `root` are flags as often as references.
        (parent.name_match.score >= EXACT_SCORE || ints != [1]).then_some(false)
    }
}
