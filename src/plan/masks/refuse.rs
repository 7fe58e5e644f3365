//! Masks that cannot work, found before any row is read.

use super::rules::Rules;
use super::{ColumnMask, Masks, Place, inputs, read_by};
use crate::config::{Config, Unmasked, With};
use crate::error::{Error, Result};
use crate::mask::{Sameness, detect, misfit};
use crate::plan::sql::mentions;
use crate::report::first_few;
use crate::schema::{LinkId, Operand, Schema};

/// The most columns that a message lists.
const LISTED: usize = 20;

pub fn unworkable(masks: &Masks, schema: &Schema, live: &[bool]) -> Result<()> {
    masks
        .all
        .iter()
        .filter(|mask| live[mask.table] && !mask.is_embedded)
        .try_for_each(|mask| unfit(masks, schema, mask))?;
    // The user's masks win over an inferred link.
    let is_used = |&id: &LinkId| {
        let link = &schema.links[id];
        live[link.child] && live[link.parent] && link.evidence.is_none()
    };
    (0..schema.links.len()).filter(is_used).try_for_each(|id| unfollowed(masks, schema, id))
}

fn unfit(masks: &Masks, schema: &Schema, mask: &ColumnMask) -> Result<()> {
    let (family, table) = (&masks.families[mask.family], &schema.tables[mask.table]);
    let (recipe, column) = (&family.mask.recipe, &table.columns[mask.column]);
    let refuse = |why: String| {
        let name = schema.column_label((mask.table, mask.column));
        Error::usage(format!("`{}` cannot mask {name}: {why}", recipe.with)).at(format!("{}.with", family.place))
    };
    if column.generated {
        if masks.stale[mask.table].contains(&mask.column)
            && !masks.of(mask.table).all(|(_, own)| table.columns[own.column].generated)
        {
            return Ok(());
        }
        return Err(refuse("it is generated, so the destination would compute the real value again".into())
            .with_hint("mask the columns that it is computed from"));
    }
    // A child of another type holds whatever its parent does.
    let is_like_parent = |parent: &super::Parent| {
        let parent = &masks.all[parent.mask];
        let kind = &schema.tables[parent.table].columns[parent.column].kind;
        std::mem::discriminant(kind) == std::mem::discriminant(&column.kind)
    };
    let is_judged = mask.parents.iter().all(is_like_parent) || recipe.with == With::Null;
    if let Some(why) = misfit(recipe, column).filter(|_| is_judged) {
        return Err(refuse(why));
    }
    if recipe.with == With::Constant && recipe.path.is_none() && family.sameness != Sameness::Ignored {
        return Err(refuse("it is, or refers to, part of a key".into()).with_hint("`hash` keeps values apart"));
    }
    let is_nulled = |column: usize| {
        masks
            .of(mask.table)
            .any(|(_, own)| own.column == column && masks.families[own.family].mask.recipe.with == With::Null)
    };
    let is_split = |link: &crate::schema::Link| {
        link.match_full
            && link.child == mask.table
            && link.plain_columns().any(|own| own == mask.column)
            && !link.plain_columns().all(is_nulled)
    };
    if recipe.with == With::Null && schema.links.iter().any(is_split) {
        return Err(refuse("it is part of a MATCH FULL key, whose other columns stay".into()));
    }
    Ok(())
}

/// Refuses a link that an expression or a generated column would no longer make.
fn unfollowed(masks: &Masks, schema: &Schema, id: LinkId) -> Result<()> {
    let link = &schema.links[id];
    let (child, parent) = (&schema.tables[link.child], &schema.tables[link.parent]);
    let recipe = |mask: &ColumnMask| &masks.families[mask.family].mask.recipe;
    let refuse = |mask: &ColumnMask, why: &str, hint: &str| {
        let name = schema.column_label((mask.table, mask.column));
        let message = format!("masking {name} would break {}: {why}", schema.link_label(id));
        Err(Error::usage(message).at(&masks.families[mask.family].place).with_hint(hint))
    };
    // The masks that change what some SQL finds. One for a JSON path does only if the SQL names that path.
    let changing = |table: usize, sql: &str, read: Vec<usize>| -> Vec<&ColumnMask> {
        let reaches = |mask: &ColumnMask| {
            let key = recipe(mask).path.as_ref().and_then(|path| path.last_key());
            read.contains(&mask.column) && key.is_none_or(|key| mentions(sql, key))
        };
        masks.of(table).map(|(_, mask)| mask).filter(|mask| reaches(mask)).collect()
    };
    let computed = |id: usize, column: usize| {
        let table = &schema.tables[id];
        let formula = table.formulas.iter().find(|(own, _)| *own == column).map_or("", |(_, sql)| sql);
        table.columns[column].generated.then(|| changing(id, formula, inputs(table, column)))
    };
    // `user_id <> 0` reads the link's own column, which follows the parent's mask in just the rows that pass.
    let is_unrelated = |mask: &&ColumnMask| !(mask.conditional && mask.parents.iter().any(|parent| parent.link == id));
    if let Some(when) = &link.when
        && let Some(mask) = changing(link.child, when, read_by(child, when)).into_iter().find(is_unrelated)
    {
        return refuse(mask, "the link's `when` reads it", "leave that column as it is");
    }
    for (operand, &key) in link.columns.iter().zip(&schema.keys[link.key].columns) {
        let own = masks.of(link.parent).map(|(_, mask)| mask).find(|mask| mask.column == key);
        let (below, above) = match operand {
            Operand::Sql { sql, .. } => (changing(link.child, sql, read_by(child, sql)), own),
            Operand::Encoded { column, .. } => {
                let mut below =
                    masks.of(link.child).map(|(_, mask)| mask).filter(|mask| mask.column == *column).peekable();
                if below.peek().is_some_and(|mask| mask.is_embedded) {
                    continue;
                }
                (below.collect(), own)
            }
            Operand::Column(column) => match computed(link.child, *column) {
                Some(below) => (below, own),
                None if parent.columns[key].generated => {
                    let below = masks.of(link.child).map(|(_, mask)| mask).filter(|mask| mask.column == *column);
                    (below.collect(), None)
                }
                None => continue,
            },
        };
        if let Some(mask) = computed(link.parent, key).unwrap_or_default().first() {
            return refuse(mask, "the key is computed from it", "leave that column as it is");
        }
        let is_alike = |below: &ColumnMask, above: &ColumnMask| {
            let same = crate::mask::Recipe { path: None, ..recipe(below).clone() } == *recipe(above);
            let is_pure = [below, above].iter().all(|mask| {
                mask.unless.is_none() && mask.parents.iter().all(|parent| masks.all[parent.mask].lends.is_empty())
            });
            recipe(below).path.is_some() && same && is_pure && !masks.families[above.family].needs_settling
        };
        match (&below[..], above) {
            ([], None) => {}
            ([below], _) if recipe(below).with == With::Null && below.unless.is_none() => {}
            ([below], Some(above)) if is_alike(below, above) => {}
            (_, Some(above)) => {
                let hint = "leave the key as it is, or list the child under `empty`; a JSON `path` can follow a plain \
                            `renumber` if it is given the same mask";
                return refuse(above, "the child's side is computed, and cannot follow a mask", hint);
            }
            ([below, ..], None) => return refuse(below, "the link reads it", "mask other parts of it, with `path`"),
        }
    }
    Ok(())
}

/// The stored columns that have neither a rule nor a mask, unless the config forbids that there are any. A `keep` by
/// a glob other than `*` does not cover one that looks personal: `*_id` is not meant for `tax_id`.
pub fn unruled(config: &Config, rules: &Rules, masks: &Masks, schema: &Schema, live: &[bool]) -> Result<Vec<Place>> {
    let mut bare = Vec::new();
    for (id, table) in schema.tables.iter().enumerate().filter(|(id, _)| live[*id]) {
        let masked = masks.columns(id);
        let is_bare = |column: &usize| {
            let (own, at) = (&table.columns[*column], (id, *column));
            let is_by_chance =
                || !rules.blanketed.contains(&at) && detect::by_column(table, own).is_some() && rules.is_open(at);
            let is_ruled = rules.of.contains_key(&at) && !is_by_chance();
            !own.internal && !masked.contains(column) && !is_ruled
        };
        bare.extend(table.stored_columns().into_iter().filter(is_bare).map(|column| (id, column)));
    }
    if config.unmasked == Unmasked::Allow || bare.is_empty() {
        return Ok(bare);
    }
    let names: Vec<String> = bare.iter().map(|&at| schema.column_label(at)).collect();
    Err(Error::usage(format!("no rule covers {}", first_few(&names, LISTED))).at("unmasked").with_hint(
        "give each a mask, or `with: keep`; one that looks personal is kept only by its own name, or by `*`",
    ))
}
