//! From a `size` to an ordinary config: choose targets, search their percentage, and mend what falls short.

use super::Advisor;
use super::annotated::AnnotatedConfig;
use super::choose::{self, Sizes};
use super::search::{Trial, search};
use crate::config::{Config, Cycles, Rule, Size};
use crate::context::Context;
use crate::db::Source;
use crate::error::{Error, Result};
use crate::plan::{Plan, names};
use crate::report::{Event, Stage, thousands};
use crate::schema::{Barrier, Schema, TableId};
use crate::select::with_trials;

/// A result within this share of the request is what was asked for.
pub const TOLERANCE: f64 = 0.1;
/// A table of up to this many rows is counted if its statistics are in doubt.
const COUNTABLE_ROWS: u64 = 50_000_000;
pub const MOST_MENDS: usize = 3;

/// Without a `size`, a runnable base is planned for this share of the rows, and at most this many.
const BASE_PERCENT: f64 = 10.0;
const MAX_BASE_ROWS: f64 = 20_000.0;

/// A config with no `size` that gives about that size.
pub struct Sized {
    pub annotated: AnnotatedConfig,
    pub rows: u64,
    pub source_rows: u64,
}

/// A config under consideration, and which of its targets take the percentage.
#[derive(Clone)]
pub struct Draft {
    pub annotated: AnnotatedConfig,
    pub scaled: Vec<usize>,
}

impl Advisor<'_> {
    /// Turns the job's `size` and `runnable` into ordinary entries. With no `size`, the config has targets of its own.
    pub(super) fn choose_config(&self, size: Option<Size>) -> Result<Sized> {
        let (context, given) = (self.context, &self.context.config);
        context.emit(Event::Started { stage: Stage::Size });
        // With this size, no trial is refused for leaving nothing out.
        let mut config = Config { size: Some(Size::Percent(100.0)), runnable: None, ..given.clone() };
        // Masks change no count, so no trial need plan them.
        (config.masks, config.auto_mask, config.unmasked) = Default::default();
        let is_ours = given.targets.is_empty();
        let is_runnable = given.runnable.unwrap_or(is_ours);
        // In place, to empty a table or to cut a link is to lose data, so neither is chosen unasked.
        if is_ours && !self.is_in_place() && given.others.is_none_or(|own| own == self.others) {
            let schema = Plan::add_configured_links(given, self.source, &self.analysis.schema)?;
            empty_unreadable_tables(&mut config, &schema, context);
        }
        let base = self.build_plan(&config)?;
        let sizes = measure(&base, self.source, size)?;
        let has_no_amount = |rule: &Rule| rule.percent.is_none() && rule.rows.is_none();
        let list_scaled = |config: &Config| {
            (0..config.targets.len()).filter(|&index| has_no_amount(&config.targets[index])).collect()
        };
        let scaled: Vec<usize> = if size.is_some() { list_scaled(given) } else { Vec::new() };
        if !is_ours && size.is_some() && scaled.is_empty() {
            return Err(Error::usage("every target has an amount of its own, so `size` has nothing to scale")
                .at("size")
                .with_hint("remove `size`, or a target's `percent` or `rows`"));
        }
        let mut draft = Draft { annotated: AnnotatedConfig { config, ..AnnotatedConfig::default() }, scaled };
        let is_subset = size.is_none() || sizes.share() < 1.0;
        let (draft, trial) = if is_runnable && is_subset {
            self.choose_runnable(draft, &base, &sizes, size)?
        } else {
            if is_ours && is_subset {
                choose::add_targets(&mut draft.annotated, &base, &sizes, &context.cancel)?;
                draft.scaled = list_scaled(&draft.annotated.config);
            }
            self.search_and_mend(draft, &base, &sizes)?
        };
        if let Some(size) = size.filter(|_| trial.miss(sizes.goal) > TOLERANCE && sizes.total() > 0.0) {
            context.note(shortfall(&trial, &base, &sizes, size, is_runnable));
        }
        let Draft { mut annotated, scaled } = draft;
        let config = &mut annotated.config;
        scaled.into_iter().for_each(|index| config.targets[index].percent = Some(trial.percent));
        (config.masks, config.auto_mask, config.unmasked) = (given.masks.clone(), given.auto_mask, given.unmasked);
        let rows: u64 = trial.rows.iter().sum();
        let source_rows: u64 = sizes.rows.iter().sum();
        config.size = config.size.filter(|_| trial.percent == 100.0 || rows >= source_rows);
        context.emit(Event::Finished { stage: Stage::Size });
        Ok(Sized { annotated, rows, source_rows })
    }

    fn search_and_mend(&self, mut draft: Draft, base: &Plan, sizes: &Sizes) -> Result<(Draft, Trial)> {
        let attempt = |draft: &Draft, percent: f64| {
            let plan = self.build_plan(&draft.annotated.config)?;
            let start = if draft.scaled.is_empty() { 100.0 } else { percent };
            with_trials(&plan, self.source, self.context, &draft.scaled, |trials| {
                search(trials, &sizes.weights, sizes.goal, start, None)
            })
        };
        let mut trial = attempt(&draft, sizes.share() * 100.0 / 4.0)?;
        let mends: [Option<Mend>; 3] =
            [Some(add_target), (!self.is_in_place()).then_some(break_cycles), Some(fill_bare_tables)];
        for mend in mends.into_iter().flatten().filter(|_| self.context.config.targets.is_empty()) {
            for _ in 0..MOST_MENDS {
                let Some(mended) = mend(draft.clone(), &trial, base, sizes) else { break };
                let next = attempt(&mended, trial.percent.min(sizes.share() * 100.0))?;
                if next.miss(sizes.goal) > TOLERANCE.max(trial.miss(sizes.goal) * 0.9) {
                    break;
                }
                (draft, trial) = (mended, next);
            }
        }
        Ok((draft, trial))
    }
}

/// Lists them under `empty`, unless the config says what becomes of them.
fn empty_unreadable_tables(config: &mut Config, schema: &Schema, context: &Context) {
    let listed = config.whole.iter().chain(&config.empty).chain(&config.drop);
    let listed: Vec<TableId> =
        listed.filter_map(|pattern| names::tables(schema, pattern).ok()).flat_map(|matches| matches.tables).collect();
    let has_filters = !config.filters.is_empty();
    let is_unreadable = |table: &TableId| schema.tables[*table].barrier == Some(Barrier::NoPrivilege);
    // With nothing to read, the refusal says more than an empty copy would.
    if (0..schema.tables.len()).all(|table| is_unreadable(&table)) {
        return;
    }
    // A filter could not reach the children of a parent that is empty.
    let is_needed = |table: &TableId| has_filters && schema.links.iter().any(|link| link.parent == *table);
    let spare = (0..schema.tables.len()).filter(is_unreadable).filter(|table| !is_needed(table));
    for table in spare.filter(|table| !listed.contains(table)) {
        context.note(format!("{} is left empty, as this login may not read it", schema.tables[table].name));
        config.empty.push(choose::pattern(schema, table));
    }
}

fn measure(plan: &Plan, source: &dyn Source, size: Option<Size>) -> Result<Sizes> {
    let tables = &plan.schema.tables;
    let is_counted = |id: TableId| {
        let is_in_doubt = size.is_some() && !tables[id].rows_are_measured && tables[id].rows <= COUNTABLE_ROWS;
        tables[id].barrier != Some(Barrier::NoPrivilege) && (is_in_doubt || tables[id].is_small())
    };
    let counts = source.count_tables(&plan.schema, &is_counted)?;
    let rows: Vec<u64> = counts.iter().zip(tables).map(|(count, table)| count.unwrap_or(table.rows)).collect();
    let per_row = |id: TableId| {
        if let Some(Size::Bytes(_)) = size { tables[id].bytes as f64 / rows[id].max(1) as f64 } else { 1.0 }
    };
    let goal = match size {
        Some(Size::Percent(percent)) => rows.iter().sum::<u64>() as f64 * percent / 100.0,
        Some(Size::Bytes(bytes)) => bytes as f64,
        None => MAX_BASE_ROWS.min(rows.iter().sum::<u64>() as f64 * BASE_PERCENT / 100.0),
    };
    Ok(Sizes { weights: (0..tables.len()).map(per_row).collect(), rows, goal: goal.max(1.0) })
}

/// A change that may bring a draft nearer to what was asked, if its trial calls for one.
type Mend = fn(Draft, &Trial, &Plan, &Sizes) -> Option<Draft>;

/// The tables that can have rows.
fn open_tables(base: &Plan, sizes: &Sizes) -> impl Iterator<Item = TableId> {
    (0..sizes.rows.len()).filter(|&table| sizes.rows[table] > 0 && base.tables[table].emptied.is_none())
}

/// Where every candidate is not enough: the table with most left out.
fn add_target(mut draft: Draft, trial: &Trial, base: &Plan, sizes: &Sizes) -> Option<Draft> {
    if trial.percent < 100.0 || trial.weight >= sizes.goal * (1.0 - TOLERANCE) || draft.scaled.is_empty() {
        return None;
    }
    let target = |table: TableId| Rule::new(choose::pattern(&base.schema, table));
    let missing =
        |&table: &TableId| (sizes.rows[table].saturating_sub(trial.rows[table]) as f64 * sizes.weights[table]) as u64;
    let table = open_tables(base, sizes)
        .filter(|&table| !draft.annotated.config.targets.contains(&target(table)))
        .max_by_key(missing)?;
    draft.scaled.push(draft.annotated.add_target(target(table), "the other targets fall short of the size"));
    Some(draft)
}

/// A chain of nullable links can tie one row to most of its table.
pub fn break_cycles(mut draft: Draft, trial: &Trial, base: &Plan, sizes: &Sizes) -> Option<Draft> {
    let schema = &base.schema;
    let can_break =
        (0..schema.links.len()).any(|id| base.groups.on_cycle(schema, id) && !schema.is_always_used(&schema.links[id]));
    let is_called_for =
        can_break && draft.annotated.config.cycles == Cycles::Keep && trial.miss(sizes.goal) > TOLERANCE;
    draft.annotated.config.cycles = Cycles::Break;
    is_called_for.then_some(draft)
}

/// One row for each table that got none.
pub fn fill_bare_tables(mut draft: Draft, trial: &Trial, base: &Plan, sizes: &Sizes) -> Option<Draft> {
    let schema = &base.schema;
    let target = |table: TableId| Rule::new(choose::pattern(schema, table));
    let is_emptied = |table: TableId| draft.annotated.config.empty.contains(&choose::pattern(schema, table));
    let is_bare = |&table: &TableId| trial.rows[table] == 0 && !schema.tables[table].is_foreign && !is_emptied(table);
    let mut bare: Vec<TableId> =
        open_tables(base, sizes).filter(|_| !draft.scaled.is_empty()).filter(is_bare).collect();
    // A child's row brings its parents along, so those can wait.
    let all_bare = bare.clone();
    let has_bare_child = |table: TableId| {
        schema.links.iter().any(|link| {
            link.parent == table && link.child != table && all_bare.contains(&link.child) && schema.is_always_used(link)
        })
    };
    if !bare.iter().all(|&table| has_bare_child(table)) {
        bare.retain(|&table| !has_bare_child(table));
    }
    let before = draft.annotated.config.targets.len();
    for one_row in bare.into_iter().map(|table| Rule { rows: Some(1), gather: false, ..target(table) }) {
        if !draft.annotated.config.targets.contains(&one_row) {
            draft.annotated.add_target(one_row, "it would have no row");
        }
    }
    (draft.annotated.config.targets.len() > before).then_some(draft)
}

/// Says what keeps the nearest trial from the goal.
fn shortfall(trial: &Trial, base: &Plan, sizes: &Sizes, size: Size, is_runnable: bool) -> String {
    let amount = |weight: f64| match size {
        Size::Percent(_) => {
            format!("{:.1}% ({} rows)", 100.0 * weight / sizes.total().max(1.0), thousands(weight.round() as u64))
        }
        Size::Bytes(_) => format!("about {:.1} MB", weight / 1e6),
    };
    let largest = |rows: &dyn Fn(TableId) -> u64| {
        let mut tables: Vec<TableId> = (0..sizes.rows.len()).filter(|&table| rows(table) > 0).collect();
        tables.sort_by_key(|&table| std::cmp::Reverse((rows(table) as f64 * sizes.weights[table]) as u64));
        let named = tables
            .iter()
            .take(3)
            .map(|&table| format!("{} of {}", thousands(rows(table)), base.schema.tables[table].name));
        named.collect::<Vec<_>>().join(", ")
    };
    let cause = if trial.weight > sizes.goal && is_runnable && trial.percent == 0.0 {
        let tables = largest(&|table| trial.rows[table]);
        format!("that is the minimum for a working copy, which keeps {tables}; pass --no-runnable to go below it")
    } else if trial.weight > sizes.goal {
        format!(
            "fewer picks give too little or nothing, and these bring in or keep whole {}",
            largest(&|table| trial.rows[table])
        )
    } else if sizes.share() >= 1.0 {
        "the whole source is no larger".into()
    } else if trial.percent < 100.0 {
        "the very next pick would bring in too much".into()
    } else {
        let left_out = largest(&|table| sizes.rows[table].saturating_sub(trial.rows[table]));
        format!("even with every candidate picked, the targets and filters leave out {left_out}")
    };
    format!("{} cannot be reached; the nearest is {}: {cause}", amount(sizes.goal), amount(trial.weight))
}
