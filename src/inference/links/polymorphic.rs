//! Links from an id column whose parent table depends on a discriminator column.
//!
//! The discriminator holds a class name (`subject_type = 'Blog::Entry'`), or refers to a row that does (a table of
//! content types). Each class gives one link, with a `when`. A class that names no table is resolved by its values.

use std::collections::{BTreeMap, BTreeSet};
use std::slice;

use super::named::{NamedParent, find_containing_parent, match_class, match_names, select_parents};
use super::prober::{KeyValue, Prober};
use super::reference::Reference;
use super::{FoundLinks, Inputs, PlainLink, by_value, unnamed};
use crate::error::Result;
use crate::inference::names::{ColumnName, EXACT_SCORE, NameMatch, rank_matches};
use crate::inference::sample::{SampleValue, format_literal};
use crate::schema::{InferredLink, Kind, TableId};

/// How many times a table is searched for classes that its sample lacks.
pub const MAX_CLASS_SEARCHES: usize = 4;
/// A column with more distinct values is no discriminator.
const MAX_CLASSES: usize = 200;

const DISCRIMINATOR_WORDS: &[&str] = &["type", "class", "kind", "model", "table", "entity", "realm"];
/// Stems of id columns that may refer to anything, and so pair with a discriminator of any name.
const GENERIC_STEMS: &[&str] = &[
    "object",
    "obj",
    "entity",
    "item",
    "target",
    "subject",
    "record",
    "resource",
    "res",
    "foreign",
    "related",
    "reference",
    "model",
    "row",
    "instance",
];

/// The rows of one class.
struct ClassProposal {
    reference: Reference,
    parents: Vec<NamedParent>,
}

/// The column that says which table `column` refers to.
fn find_discriminator(inputs: &Inputs<'_>, table: TableId, column: usize) -> Option<usize> {
    let names = &inputs.column_names[table];
    let name = &names[column];
    let is_own_key = inputs.schema.tables[table].identity() == Some(&[column]);
    let is_scalar = !matches!(inputs.get_column(table, column).kind, Kind::Json | Kind::Array(_));
    if !name.has_key_marker || is_own_key || !is_scalar || DISCRIMINATOR_WORDS[..3].contains(&name.last_word()) {
        return None;
    }
    let is_generic = name.stem.is_empty() || GENERIC_STEMS.contains(&name.last_word());
    let qualifier = name.stem.split_last().map_or(&[][..], |(_, qualifier)| qualifier);
    let rank_column = |other: usize| {
        let (last, other_stem) = names[other].stem.split_last()?;
        let is_joined = !name.stem.is_empty()
            && last.strip_prefix(&name.stem.concat()).is_some_and(|end| DISCRIMINATOR_WORDS.contains(&end));
        let is_discriminator = DISCRIMINATOR_WORDS.contains(&last.as_str()) || last == "contenttype";
        let closeness = match () {
            () if other == column || !inputs.samples[table].has_column(other) => return None,
            () if is_joined || (is_discriminator && other_stem == name.stem) => 0,
            // `to_object_id` goes with `to_content_type_id`, and `object_id` does not.
            () if is_discriminator && is_generic && other_stem.starts_with(qualifier) => {
                let has_own_id = |id_name: &ColumnName| {
                    id_name.stem.len() > name.stem.len()
                        && id_name.stem.first() == other_stem.first()
                        && id_name.last_word() == name.last_word()
                };
                if names.iter().any(has_own_id) { 2 } else { 1 }
            }
            () => return None,
        };
        // Of a class and its base class, the base class gives fewer links to the same rows.
        let class_count = inputs.samples[table].list_values(other).collect::<BTreeSet<_>>().len();
        (class_count <= MAX_CLASSES).then_some((closeness, !names[other].has_key_marker, class_count, other))
    };
    (0..names.len()).filter_map(rank_column).min().map(|(.., other)| other)
}

/// Conditions that find rows of the classes that the samples lack.
pub fn list_unseen_classes(inputs: &Inputs<'_>) -> Vec<(TableId, String)> {
    let searchable = inputs.candidates.iter().filter(|(table, _)| inputs.can_search(*table));
    let discriminators: BTreeSet<(TableId, usize)> =
        searchable.filter_map(|&(table, column)| Some((table, find_discriminator(inputs, table, column)?))).collect();
    let build_condition = |(table, column): (TableId, usize)| {
        let classes: BTreeSet<SampleValue<'_>> = inputs.samples[table].list_values(column).collect();
        let literals: Vec<String> =
            classes.into_iter().filter_map(|class| format_literal(inputs.source, class)).collect();
        let name = inputs.quote_column(table, column);
        match literals.is_empty() {
            true => (table, format!("{name} IS NOT NULL")),
            false => (table, format!("{name} NOT IN ({})", literals.join(", "))),
        }
    };
    discriminators.into_iter().map(build_condition).collect()
}

pub fn find_links(inputs: &Inputs<'_>, prober: &mut Prober<'_>, found: &mut FoundLinks) -> Result<()> {
    let plain_links = found.list_plain_links(inputs.schema);
    let mut pairs = Vec::new();
    for &(table, column) in &inputs.candidates {
        let Some(discriminator) = find_discriminator(inputs, table, column) else { continue };
        let type_link = plain_links.iter().find(|link| (link.child, link.column) == (table, discriminator));
        if let Some(link) = type_link {
            let classes = Reference::from_column(inputs, table, discriminator, None);
            classes.request_lookup(inputs, prober, &(link.parent, vec![link.referenced_column]));
        }
        pairs.push((table, column, discriminator, type_link));
    }
    prober.execute()?;

    let mut columns = Vec::new();
    for (table, column, discriminator, type_link) in pairs {
        let proposals = propose_classes(inputs, prober, (table, column), discriminator, type_link);
        for ClassProposal { reference, parents } in &proposals {
            parents.iter().for_each(|parent| reference.request_lookup(inputs, prober, &parent.key));
        }
        columns.push(((table, column), proposals));
    }
    prober.execute()?;

    let mut unresolved = Vec::new();
    for (column, proposals) in columns {
        let mut links = Vec::new();
        let mut unnamed_classes = Vec::new();
        for proposal in proposals {
            match choose_link(inputs, prober, &proposal) {
                Some(link) => links.push(link),
                None => unnamed_classes.push(proposal.reference),
            }
        }
        // `address_type` beside `address_id` names no table: it is just a kind of address.
        let spells_table =
            match_names(inputs, column.0, column.1).first().is_some_and(|found| found.score >= EXACT_SCORE);
        let is_plain = |link: &InferredLink| (link.child, link.columns[0].column()) == (column.0, Some(column.1));
        let plain_parent = found.links.iter().find(|link| is_plain(link) && !link.is_doubtful).map(|link| link.parent);
        let names_other_table = links.iter().any(|link| Some(link.parent) != plain_parent && !link.is_doubtful);
        let is_one_class = links.len() == 1 && unnamed_classes.is_empty();
        if plain_parent.is_some() && !names_other_table && (spells_table || !is_one_class) {
            continue;
        }
        let is_polymorphic = !links.is_empty();
        if is_polymorphic {
            found.links.retain(|link| !is_plain(link));
            links.into_iter().for_each(|link| found.add(link));
        }
        if is_polymorphic || !spells_table {
            unresolved.append(&mut unnamed_classes);
        }
    }
    let (ints, texts): (Vec<_>, Vec<_>) = unresolved.into_iter().partition(|reference| reference.to_ints().is_some());
    let mut resolved = unnamed::resolve_references(inputs, prober, found, ints)?;
    resolved.extend(by_value::resolve_references(inputs, prober, found, texts)?);
    resolved.into_iter().for_each(|link| found.add(link));
    Ok(())
}

/// Splits the sampled ids by class, and lists the tables that each class names.
fn propose_classes(
    inputs: &Inputs<'_>,
    prober: &Prober<'_>,
    (table, column): (TableId, usize),
    discriminator: usize,
    type_link: Option<&PlainLink>,
) -> Vec<ClassProposal> {
    let sample = &inputs.samples[table];
    let mut ids_by_class = BTreeMap::<SampleValue<'_>, Vec<SampleValue<'_>>>::new();
    for (class, id) in sample.list_values(discriminator).zip(sample.list_values(column)) {
        ids_by_class.entry(class).or_default().push(id);
    }
    let propose = |(class, ids): (SampleValue<'_>, Vec<SampleValue<'_>>)| {
        let when = format!("{} = {}", inputs.quote_column(table, discriminator), format_literal(inputs.source, class)?);
        let mut reference = Reference::from_values(table, column, None, ids.into_iter());
        reference.when = Some(when);
        let class_names = list_class_names(inputs, prober, class, type_link);
        let matches: Vec<NameMatch> = class_names.iter().flat_map(|name| match_class(inputs, table, name)).collect();
        let parents = select_parents(inputs, &reference, rank_matches(matches));
        (!reference.values.is_empty()).then_some(ClassProposal { reference, parents })
    };
    ids_by_class.into_iter().filter_map(propose).collect()
}

/// The texts that may name the class: its own value, or the texts of the row that it refers to, alone and in pairs.
fn list_class_names(
    inputs: &Inputs<'_>,
    prober: &Prober<'_>,
    class: SampleValue<'_>,
    type_link: Option<&PlainLink>,
) -> Vec<String> {
    let mut names = Vec::new();
    if let SampleValue::Text(name) = class {
        names.push(name.to_owned());
    }
    if let Some(link) = type_link
        && let Some(key) = KeyValue::from_sample(class)
        && let Some(row) = prober.find_row(&(link.parent, vec![link.referenced_column]), slice::from_ref(&key))
    {
        let values = (0..inputs.samples[link.parent].fields.len()).map(|field| SampleValue::from_cell(row.cell(field)));
        let texts: Vec<&str> =
            values.filter_map(|value| if let SampleValue::Text(text) = value { Some(text) } else { None }).collect();
        names.extend(texts.windows(2).map(|pair| pair.join("_")));
        // An application label alone, such as `order`, is not the class.
        names.extend(texts.last().map(|text| (*text).to_owned()));
    }
    names
}

fn choose_link(inputs: &Inputs<'_>, prober: &Prober<'_>, proposal: &ClassProposal) -> Option<InferredLink> {
    let ClassProposal { reference, parents } = proposal;
    let best_named = parents.first()?;
    let best_counts = reference.count_matches(inputs, prober, &best_named.key);
    let is_exact = best_named.name_match.score >= EXACT_SCORE;
    let containing = find_containing_parent(inputs, prober, reference, parents);
    match containing.filter(|(parent, ..)| !is_exact || parent.name_match.score >= EXACT_SCORE) {
        Some((parent, counts, is_ambiguous)) => {
            let evidence = format!("its class names the table; {}", counts.describe());
            Some(reference.build_link(inputs, prober, &parent.key, is_ambiguous, evidence))
        }
        None if is_exact => {
            let evidence = format!("its class names the table; only {}", best_counts.describe());
            Some(reference.build_link(inputs, prober, &best_named.key, true, evidence))
        }
        None => None,
    }
}
