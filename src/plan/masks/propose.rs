//! Masks for the columns that look personal by their names, their types, or a sample of their values.

use std::collections::BTreeSet;

use super::Place;
use super::in_json::personal_paths;
use super::rules::{Rule, Rules};
use super::sample::sample;
use super::spread::{Ties, edges};
use crate::config::{MaskRule, With};
use crate::db::Source;
use crate::error::Result;
use crate::mask::{Path, Recipe, detect};
use crate::plan::names;
use crate::schema::{Kind, Schema, quoted};

/// A column, a mask, and the JSON path that it is for, if any.
type Proposal = (Place, With, Option<String>);

/// A rule for each column that looks personal. No value is kept.
pub fn proposals(source: &dyn Source, schema: &Schema) -> Result<Vec<MaskRule>> {
    let rule = |((table, column), with, path): Proposal| {
        let name = &schema.tables[table].columns[column].name;
        let is_plain = name.chars().all(|character| character.is_alphanumeric() || character == '_');
        let name = if is_plain { name.clone() } else { quoted(name) };
        MaskRule { path: Vec::from_iter(path), ..MaskRule::new(Some(names::spelling(schema, table)), name, with) }
    };
    Ok(find(source, schema, &vec![true; schema.tables.len()], &Rules::default())?.into_iter().map(rule).collect())
}

/// Adds the proposals for the columns, and the parts of JSON, that no rule reaches.
pub fn add(rules: &mut Rules, source: &dyn Source, schema: &Schema, live: &[bool]) -> Result<()> {
    for (at, with, path) in find(source, schema, live, rules)? {
        let path = path.and_then(|path| Path::parse(&path).ok());
        rules.add(at, Rule::new(Recipe { path, ..Recipe::new(with) }, "auto_mask"));
    }
    Ok(())
}

fn find(source: &dyn Source, schema: &Schema, live: &[bool], rules: &Rules) -> Result<Vec<Proposal>> {
    let (samples, edges) = (sample(source, schema, live)?, edges(schema));
    let ties = Ties::new(schema, &edges);
    let mut taken: BTreeSet<usize> = rules.of.keys().map(|&at| ties.set(at)).collect();
    let children: BTreeSet<Place> = edges.iter().map(|edge| edge.child).collect();
    let linked: BTreeSet<Place> = edges.iter().flat_map(|edge| [edge.child, edge.parent]).collect();
    // A list of keys follows its parent's mask.
    let encoded_links =
        schema.links.iter().filter(|link| link.format().is_some() && link.when.is_none() && !link.is_doubtful);
    let encoded: BTreeSet<Place> =
        encoded_links.filter_map(|link| Some((link.child, link.columns[0].column()?))).collect();
    let tables = (0..live.len()).filter(|&table| live[table] && !schema.tables[table].is_metadata);
    let mut places: Vec<Place> =
        tables.flat_map(|id| schema.tables[id].stored_columns().into_iter().map(move |column| (id, column))).collect();
    // Columns that links join need one rule between them, and a parent is the place for it.
    places.sort_by_key(|at| children.contains(at));
    let mut found = Vec::new();
    for at in places {
        let (table, column) = (&schema.tables[at.0], &schema.tables[at.0].columns[at.1]);
        let is_surrogate = linked.contains(&at) && !matches!(column.kind, Kind::Text { .. });
        let own = rules.of.get(&at).into_iter().flatten();
        let paths: Vec<&Path> = own.filter_map(|&rule| rules.list[rule].recipe.path.as_ref()).collect();
        if (taken.contains(&ties.set(at)) && paths.is_empty()) || is_surrogate || encoded.contains(&at) {
            continue;
        }
        let values = samples.get(&at).map_or(&[][..], Vec::as_slice);
        // What a column holds says more than its name: `login` may hold emails.
        let whole = detect::by_values(values, column).or_else(|| detect::by_column(table, column));
        let before = found.len();
        match whole.filter(|_| paths.is_empty()) {
            Some(with) => found.push((at, with, None)),
            None if linked.contains(&at) => {}
            None => {
                let rest = values
                    .iter()
                    .filter_map(|text| paths.iter().try_fold(text.clone(), |text, path| path.cut_from(&text)));
                let personal = personal_paths([&table.bare_name, &column.name], rest);
                found.extend(personal.into_iter().map(|(path, with)| (at, with, Some(path))));
            }
        }
        taken.extend((found.len() > before).then(|| ties.set(at)));
    }
    found.sort_by_key(|(at, ..)| *at);
    Ok(found)
}
