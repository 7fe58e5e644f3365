//! Turns the recommendation for a runnable subset into a config, and tunes it by trials.
//!
//! The base, which is all that is kept at 0%, is counted first. If it exceeds the request, that is the minimum size.
//! The most complete variant is tried first, and a leaner one only where the size calls for it.

use std::collections::BTreeMap;

use super::Advisor;
use super::choose::{self, Sizes};
use super::search::{Trial, run_trial, search};
use super::size::{Draft, MOST_MENDS, TOLERANCE, break_cycles, fill_bare_tables};
use crate::config::{LinkRule, Size};
use crate::error::Result;
use crate::inference::runnable::{self, LinkOptions, Recommendation, Request};
use crate::plan::Plan;
use crate::schema::LinkId;
use crate::select::with_trials;

/// A working copy may exceed the request by up to this many rows, or this share of the source, before it is made leaner.
const MAX_EXCESS_ROWS: f64 = 20_000.0;
const MAX_EXCESS_SHARE: f64 = 0.35;
/// A smaller working copy that exceeds the request by this factor is made leaner only if that meets the request.
const MAX_EXCESS_FACTOR: f64 = 2.0;
/// A leaner variant is taken only if it shrinks the subset to this share.
const MIN_GAIN: f64 = 0.7;

impl Advisor<'_> {
    /// Adds the recommended entries to `draft`, whose plan is `base`.
    pub(super) fn choose_runnable(
        &self,
        mut draft: Draft,
        base: &Plan,
        sizes: &Sizes,
        size: Option<Size>,
    ) -> Result<(Draft, Trial)> {
        let source_rows = sizes.rows.iter().sum::<u64>() as f64;
        let request = Request {
            config: &draft.annotated.config,
            plan: base,
            profiles: &self.analysis.profiles,
            row_counts: &sizes.rows,
            goal_rows: source_rows * sizes.share(),
            is_in_place: self.is_in_place(),
        };
        let recommendation = runnable::recommend(self.source, self.context, &request)?;
        add_tables_and_targets(&mut draft, base, &recommendation);

        let is_too_large = |trial: &Trial| {
            let rows = trial.rows.iter().sum::<u64>() as f64;
            trial.weight > sizes.goal * (1.0 + TOLERANCE) && rows > MAX_EXCESS_ROWS.min(source_rows * MAX_EXCESS_SHARE)
        };
        // One more pick can bring in most of the database.
        let is_too_small = |trial: &Trial| size.is_some() && trial.weight < sizes.goal / 2.0 && trial.percent < 100.0;
        let improves = |next: &Trial, current: &Trial| match is_too_large(current) {
            true => next.weight <= current.weight * MIN_GAIN,
            false => next.miss(sizes.goal) <= current.miss(sizes.goal) * MIN_GAIN,
        };
        let mut variants = recommendation.link_options.iter().map(|options| add_links(draft.clone(), base, options));
        let mut chosen = variants.next().expect("there is a first level of completeness");
        let mut trial = self.search_from_base(&chosen, sizes)?;
        let mut last_tried = chosen.annotated.config.links.clone();
        for variant in variants {
            let needs_improvement = is_too_large(&trial) || is_too_small(&trial);
            let is_oversized = size.is_some() && trial.weight > sizes.goal * MAX_EXCESS_FACTOR;
            if !(needs_improvement || is_oversized) || variant.annotated.config.links == last_tried {
                continue;
            }
            last_tried.clone_from(&variant.annotated.config.links);
            let next = self.search_from_base(&variant, sizes)?;
            let meets_request = (next.weight - sizes.goal).abs() <= sizes.goal * TOLERANCE;
            if (needs_improvement && improves(&next, &trial)) || (is_oversized && meets_request) {
                (chosen, trial) = (variant, next);
            }
        }
        if !self.context.config.targets.is_empty() {
            return Ok((chosen, trial));
        }

        if !self.is_in_place()
            && (is_too_large(&trial) || is_too_small(&trial))
            && let Some(mended) = break_cycles(chosen.clone(), &trial, base, sizes)
        {
            let next = self.search_from_base(&mended, sizes)?;
            if improves(&next, &trial) {
                (chosen, trial) = (mended, next);
            }
        }
        for _ in 0..MOST_MENDS {
            let Some(mended) = fill_bare_tables(chosen.clone(), &trial, base, sizes) else { break };
            let next = self.search_from_base(&mended, sizes)?;
            // A shrink refuses to empty a table.
            if next.weight > sizes.goal.max(trial.weight) * (1.0 + TOLERANCE) && !self.is_in_place() {
                break;
            }
            (chosen, trial) = (mended, next);
        }
        Ok((chosen, trial))
    }

    /// The trial nearest the goal that has at least the base.
    fn search_from_base(&self, draft: &Draft, sizes: &Sizes) -> Result<Trial> {
        let plan = self.build_plan(&draft.annotated.config)?;
        with_trials(&plan, self.source, self.context, &draft.scaled, |trials| {
            let base = run_trial(trials, &sizes.weights, 0.0)?;
            if draft.scaled.is_empty() || base.weight >= sizes.goal {
                return Ok(base);
            }
            trials.accept();
            let percent = 100.0 * (sizes.goal - base.weight) / sizes.total() / 4.0;
            search(trials, &sizes.weights, sizes.goal, percent, Some(base))
        })
    }
}

fn add_tables_and_targets(draft: &mut Draft, base: &Plan, recommendation: &Recommendation) {
    let annotated = &mut draft.annotated;
    for target in &recommendation.sampled_targets {
        draft.scaled.push(annotated.add_target(target.entry.clone(), &target.reason));
    }
    for target in &recommendation.fixed_targets {
        annotated.add_target(target.entry.clone(), &target.reason);
    }
    for table in &recommendation.whole {
        annotated.add_whole(choose::pattern(&base.schema, table.entry), &table.reason);
    }
    for table in &recommendation.empty {
        annotated.add_empty(choose::pattern(&base.schema, table.entry), &table.reason);
    }
}

fn add_links(mut draft: Draft, base: &Plan, link_options: &BTreeMap<LinkId, LinkOptions>) -> Draft {
    let schema = &base.schema;
    for (&link, options) in link_options {
        let counter =
            options.counter.map(|column| schema.tables[schema.links[link].parent].columns[column].name.clone());
        let rule = LinkRule { gather: options.gather, limit: options.limit, counter, ..choose::rule(schema, link) };
        draft.annotated.add_link(rule, &options.reasons.join("; "));
    }
    draft
}
