//! What must be known of the kept rows before some masks can be applied. Only the columns in question are read.
//!
//! 1. Parents first, each key that is not simply the mask of its own value is noted for its children.
//! 2. Each family whose results could collide, or break a constraint, is [settled](crate::mask::settle).
//! 3. The server tries the masked rows against the constraints that are left.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;

use super::mask::{Masker, Origin};
use super::{Queue, Transfer};
use crate::config::With;
use crate::db::{Access, Field, Read};
use crate::error::{Doing, Error, Result};
use crate::mask::{Sameness, Settled, Values, settle};
use crate::rows::{Encoding, Key, KeyIndex, Row, Value};
use crate::schema::{Check, KeyId, TableId};
use crate::select::{Chosen, Reads, field_index};

/// The rows in one question to the server. SQLite allows 500 terms in a compound query.
const TRIAL_ROWS: usize = 400;

/// A row's values in the columns that a constraint reads: as they were, and masked.
type Trial<'a> = (&'a [Value<'a>], &'a [Value<'a>]);

#[derive(Default)]
pub struct Survey {
    /// By family. Empty until the survey is made.
    settled: Vec<Settled>,
    unsettled: Settled,
    /// By key and part: the parents whose masks are not made from their own values.
    lent: BTreeMap<(KeyId, usize), (KeyIndex, Vec<Origin<'static>>)>,
}

impl Survey {
    #[inline]
    pub fn settled(&self, family: usize) -> &Settled {
        self.settled.get(family).unwrap_or(&self.unsettled)
    }

    #[inline]
    pub fn lent(&self, id: KeyId, part: usize, key: Key<'_>) -> Option<&Origin<'static>> {
        let (index, origins) = self.lent.get(&(id, part))?;
        index.rows(key).next().map(|row| &origins[row])
    }
}

impl Transfer<'_> {
    /// The survey, if the table's masks need it. It waits until the rows that it reads are chosen.
    pub(super) fn survey_for(&self, table: TableId, queue: &Queue) -> Result<Option<&Survey>> {
        let masks = &self.plan.masks;
        let is_needed = masks.of(table).any(|(_, mask)| {
            mask.families.iter().any(|&family| masks.families[family].needs_settling)
                || mask.parents.iter().any(|parent| !masks.all[parent.mask].lends.is_empty())
        });
        if !is_needed {
            return Ok(None);
        }
        // The error is the job's at once, or whichever table came first would be blamed.
        let survey = self.survey.get_or_init(|| self.make_survey(queue).map_err(|error| self.context.fail(error)));
        survey.as_ref().map(Some).map_err(Clone::clone)
    }

    /// Reads some columns of the chosen rows, and gives `visit` the masker, each row's fields, and its cargo.
    pub(super) fn scan(
        &self,
        chosen: &Chosen,
        columns: &[usize],
        mut fields: Vec<Field>,
        limit: Option<u64>,
        mut visit: impl FnMut(&mut Masker<'_>, Row<'_>, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (schema, table) = (&*self.plan.schema, chosen.rows.table);
        let mut masker = Masker::new(self.plan, self.source.codec(), table, (columns, Encoding::Text), &mut fields);
        let Reads { mut reads, sieve } = chosen.rows.reads(self.source, schema, fields);
        for read in &mut reads {
            (read.cargo, read.limit) = (Some(masker.cargo.clone()), limit.filter(|_| sieve.is_empty()));
        }
        let mut bytes = Vec::new();
        self.read(&reads, &mut |_, row, cargo| {
            if !sieve.passes(row) {
                return Ok(());
            }
            bytes.clear();
            cargo(&mut bytes);
            visit(&mut masker, row, &bytes)
        })
    }

    fn make_survey(&self, queue: &Queue) -> Result<Survey> {
        let (masks, mut survey) = (&self.plan.masks, Survey::default());
        let mut values: Vec<Values> = masks.families.iter().map(|_| Values::default()).collect();
        for (id, mask) in masks.all.iter().enumerate() {
            let table = &self.plan.schema.tables[mask.table];
            let is_settled = mask.families.iter().any(|&family| masks.families[family].needs_settling);
            let is_stored = !mask.is_embedded
                && self.plan.tables[mask.table].may_have_rows()
                && !table.columns[mask.column].generated;
            let chosen = (is_stored && (is_settled || !mask.lends.is_empty())).then(|| queue.find(mask.table));
            let Some(chosen) = chosen.flatten() else { continue };
            // A child's values are its parent's, but for orphans and for keys that are partly NULL.
            let is_covered = mask.parents.iter().any(|parent| {
                let link = &self.plan.schema.links[parent.link];
                let is_used = self.plan.schema.is_always_used(link) || (link.columns.len() == 1 && link.when.is_none());
                is_used && !chosen.suspects.contains(&parent.link)
            });
            if !is_covered || !mask.lends.is_empty() {
                let surveyed = self.survey_column(id, &chosen, &mut survey, &mut values);
                surveyed.doing(|| format!("reading {}.{}", table.name, table.columns[mask.column].name))?;
            }
        }
        self.context.cancel.check()?;
        survey.settled =
            values.into_iter().enumerate().map(|(id, values)| self.settle(id, values)).collect::<Result<_>>()?;
        Ok(survey)
    }

    fn survey_column(&self, id: usize, chosen: &Chosen, survey: &mut Survey, values: &mut [Values]) -> Result<()> {
        let (masks, mask, mut fields) = (&self.plan.masks, &self.plan.masks.all[id], Vec::new());
        let lends = mask.lends.iter().map(|(key, _)| field_index(&mut fields, Field::Key(*key)));
        let mut lent: Vec<(usize, KeyIndex, Vec<Origin<'static>>)> =
            lends.map(|field| (field, KeyIndex::default(), Vec::new())).collect();
        let is_unique = self.plan.schema.tables[mask.table].is_unique(&[mask.column]) && mask.parents.is_empty();
        self.scan(chosen, &[mask.column], fields, None, |masker, row, bytes| {
            let (own, origin) = masker.inspect(id, row, bytes, survey)?;
            let (family, value) = match &origin {
                Origin::Spared => (mask.family, &own),
                Origin::Given(value) => (mask.family, value),
                Origin::Masked(family, value) => (*family, value),
            };
            let (values, family) = (&mut values[family], &masks.families[family]);
            match origin {
                _ if !family.needs_settling => {}
                Origin::Masked(..) => values.add(&family.mask, value),
                // Rows of a polymorphic column that refer to something else are not the family's.
                _ if mask.conditional || values.reserve(&family.mask, family.sameness, value) => {}
                _ if is_unique && mask.sql.is_some() => {
                    let error = Error::usage("the SQL gives two rows the same value, but the column is unique");
                    return Err(error.at(format!("{}.sql", family.place)));
                }
                _ => {}
            }
            if !matches!(&origin, Origin::Masked(family, value) if *family == mask.family && *value == own) {
                for (field, index, origins) in &mut lent {
                    let Some(key) = row.key(*field) else { continue };
                    index.insert(key, origins.len());
                    origins.push(origin.clone().into_owned());
                }
            }
            Ok(())
        })?;
        survey.lent.extend(mask.lends.iter().zip(lent).map(|(key, (_, index, origins))| (*key, (index, origins))));
        Ok(())
    }

    fn settle(&self, id: usize, values: Values) -> Result<Settled> {
        let family = &self.plan.masks.families[id];
        let mut objection = None;
        let mut judge = |pairs: &[(Value<'_>, Value<'_>)]| {
            self.context.cancel.check()?;
            let mut verdicts = vec![true; pairs.len()];
            for (table, check) in &family.checks {
                let trial = |(before, after)| (std::slice::from_ref(before), std::slice::from_ref(after));
                let trials: Vec<Trial<'_>> = pairs.iter().map(|(before, after)| trial((before, after))).collect();
                for index in self.broken(*table, check, &trials)? {
                    (verdicts[index], objection) = (false, Some((*table, check)));
                }
            }
            Ok(verdicts)
        };
        let settled = settle(&family.mask, values, family.sameness, &mut judge)?;
        settled.ok_or_else(|| match objection {
            Some((table, check)) => self.breach(id, table, check),
            None => {
                Error::usage(format!("`{}` has too few results that fit to keep a key unique", family.mask.recipe.with))
                    .at(&family.place)
                    .with_hint(if family.sameness == Sameness::Loose {
                        "try `hash`"
                    } else {
                        "try `hash` or `renumber`"
                    })
            }
        })
    }

    /// Refuses masks whose results break a constraint that settling has not seen to.
    pub(super) fn try_constraints(&self, chosen: &Chosen, survey: &Survey) -> Result<()> {
        let (masks, table) = (&self.plan.masks, chosen.rows.table);
        for check in masks.open_checks(&self.plan.schema, table) {
            let (mut seen, mut rows, mut masked) = (HashSet::default(), Vec::new(), Vec::new());
            self.scan(chosen, &check.columns, Vec::new(), None, |masker, row, bytes| {
                masked.clear();
                masker.append(row, bytes, survey, &mut masked)?;
                if masked != bytes && seen.insert(masked.clone()) {
                    rows.push((masker.values(bytes)?, masker.values(&masked)?));
                }
                Ok(())
            })?;
            let trials: Vec<Trial<'_>> = rows.iter().map(|(before, after)| (&before[..], &after[..])).collect();
            let culprit = masks.of(table).find(|(_, mask)| check.columns.contains(&mask.column));
            if let (false, Some((_, mask))) = (self.broken(table, check, &trials)?.is_empty(), culprit) {
                return Err(self.breach(mask.family, table, check));
            }
        }
        Ok(())
    }

    fn breach(&self, family: usize, table: TableId, check: &Check) -> Error {
        let (family, table) = (&self.plan.masks.families[family], &self.plan.schema.tables[table].name);
        let with = family.mask.recipe.with;
        let hint = match with {
            With::DateShift => "try fewer `days`, or `keep_order: true` for every date that it compares",
            _ => "use a mask that satisfies it, such as `sql`",
        };
        Error::usage(format!("the results of `{with}` break {} of {table}", check.name))
            .at(&family.place)
            .with_hint(hint)
    }

    /// The trials that pass a constraint before they are masked, and not after. Any that fails it before is not
    /// subject to it: the constraint is not validated, or is another partition's.
    fn broken(&self, table: TableId, check: &Check, trials: &[Trial<'_>]) -> Result<Vec<usize>> {
        let failing = self.failing(table, check, trials.iter().map(|(_, after)| *after))?;
        let exempt: HashSet<usize> =
            self.failing(table, check, failing.iter().map(|&index| trials[index].0))?.into_iter().collect();
        Ok(failing.iter().enumerate().filter(|(at, _)| !exempt.contains(at)).map(|(_, index)| *index).collect())
    }

    fn failing<'v>(
        &self,
        table: TableId,
        check: &Check,
        rows: impl Iterator<Item = &'v [Value<'v>]>,
    ) -> Result<Vec<usize>> {
        let literal = |value: &Value<'_>| match value {
            Value::Bool(flag) => flag.to_string(),
            Value::Int(int) => int.to_string(),
            Value::Real(real) if real.is_finite() => format!("{real:?}"),
            Value::Text(text) => self.source.literal(text),
            _ => "NULL".into(),
        };
        let rows: Vec<Vec<String>> = rows.map(|row| row.iter().map(literal).collect()).collect();
        let read = |rows: &[Vec<String>]| Read {
            access: Access::Failing { check: check.clone(), rows: Arc::from(rows) },
            ..Read::all(table, Vec::new())
        };
        let (reads, mut failing) = (rows.chunks(TRIAL_ROWS).map(read).collect::<Vec<_>>(), Vec::new());
        let tried = self.source.read(&self.plan.schema, &reads, &mut |index, row, _| {
            failing.push(index * TRIAL_ROWS + row.number(0) as usize);
            Ok(())
        });
        tried.doing(|| format!("trying masked values against {}", check.name)).map(|()| failing)
    }
}
