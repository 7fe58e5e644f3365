//! Recommends what a subset must keep for the application to run on it.
//!
//! 1. `statistics` samples each table, and measures how each link is used.
//! 2. `roles` sorts the tables into configuration, transient tables, people and other data.
//! 3. `ownership` gives each data table at most one owner. The tables without one are the roots, which are sampled.
//! 4. `children` counts the children of sampled parents, for the next two steps.
//! 5. `completeness` chooses the owner links whose children every kept parent must have.
//! 6. `counters` finds the columns that count children.
//! 7. `special_rows` lists the rows that a sample would miss: built-in accounts, rare types, the roots of trees.
//!
//! The result is a set of ordinary config entries, each with its reason.

mod children;
mod completeness;
mod counters;
mod ownership;
mod roles;
mod special_rows;
mod statistics;

use std::collections::BTreeMap;

pub use self::completeness::Completeness;
use self::ownership::Ownership;
use self::roles::TableRole;
use self::statistics::Statistics;
use super::profiles::ActiveProfiles;
use crate::config::{Config, Gather, Pattern, Rule};
use crate::context::Context;
use crate::db::Source;
use crate::error::Result;
use crate::plan::{Plan, names};
use crate::report::first_few;
use crate::schema::{LinkId, TableId};

/// What the caller knows about the job.
pub struct Request<'a> {
    /// The user's config, and its plan.
    pub config: &'a Config,
    pub plan: &'a Plan,
    pub profiles: &'a ActiveProfiles,
    /// By table.
    pub row_counts: &'a [u64],
    /// About how many rows the subset should have.
    pub goal_rows: f64,
    /// The job is a shrink, in which no table is emptied unasked.
    pub is_in_place: bool,
}

/// A config entry, and why it is recommended.
#[derive(Debug, Clone)]
pub struct Recommended<T> {
    pub entry: T,
    pub reason: String,
}

/// How one link should be followed.
#[derive(Debug, Clone, Default)]
pub struct LinkOptions {
    pub gather: Option<Gather>,
    pub limit: Option<u64>,
    /// A column of the parent.
    pub counter: Option<usize>,
    pub reasons: Vec<String>,
}

/// The entries that make a subset runnable.
#[derive(Debug, Default)]
pub struct Recommendation {
    pub whole: Vec<Recommended<TableId>>,
    pub empty: Vec<Recommended<TableId>>,
    /// Targets that take the percentage which gives the requested size.
    pub sampled_targets: Vec<Recommended<Rule>>,
    /// Targets with an amount of their own.
    pub fixed_targets: Vec<Recommended<Rule>>,
    /// For each level of [`Completeness::ALL`], the options of the links.
    pub link_options: Vec<BTreeMap<LinkId, LinkOptions>>,
}

/// What the steps share.
struct Model<'a> {
    request: &'a Request<'a>,
    statistics: Statistics<'a>,
    /// By table.
    roles: Vec<TableRole>,
    ownership: Ownership,
}

impl Request<'_> {
    /// Whether the user gave targets, to which a working base is added.
    fn has_own_targets(&self) -> bool {
        !self.config.targets.is_empty()
    }

    /// The expected share of each root table that is sampled.
    fn get_sampled_share(&self) -> f64 {
        let total_rows = self.row_counts.iter().sum::<u64>().max(1) as f64;
        if self.has_own_targets() { 0.0 } else { self.goal_rows / total_rows }
    }

    /// The most rows that one kept row may bring along.
    fn get_max_rows_per_parent(&self) -> f64 {
        (self.goal_rows / 2.0).max(1_000.0)
    }

    fn build_target(&self, table: TableId) -> Rule {
        Rule::new(Pattern::Table(names::spelling(&self.plan.schema, table)))
    }
}

pub fn recommend(source: &dyn Source, context: &Context, request: &Request<'_>) -> Result<Recommendation> {
    let statistics = Statistics::collect(source, context, request)?;
    let roles = roles::assign_roles(request, &statistics);
    context.cancel.check()?;
    let ownership = Ownership::assign(request, &statistics, &roles);
    let model = Model { request, statistics, roles, ownership };
    let child_counts = children::count_children(source, context, &model)?;

    let mut recommendation = Recommendation::default();
    for (table, role) in model.roles.iter().enumerate() {
        match role {
            TableRole::Configuration(Some(reason)) => {
                recommendation.whole.push(Recommended { entry: table, reason: reason.clone() })
            }
            TableRole::Transient(reason) => {
                recommendation.empty.push(Recommended { entry: table, reason: reason.clone() })
            }
            _ => {}
        }
    }
    model.add_root_targets(&mut recommendation);
    model.add_unowned_targets(source, &mut recommendation);
    recommendation.fixed_targets.extend(special_rows::list_targets(source, &model));

    let counters = counters::find_counters(&model, &child_counts);
    let profile_gathers = model.find_profile_gathers();
    for level in Completeness::ALL {
        context.cancel.check()?;
        let mut options = completeness::choose_links(&model, &child_counts, level);
        for (&link, reason) in &profile_gathers {
            options.insert(
                link,
                LinkOptions { gather: Some(Gather::Always), reasons: vec![reason.clone()], ..LinkOptions::default() },
            );
        }
        if !request.has_own_targets() {
            model.stop_other_links(&mut options);
        }
        for &(link, column) in &counters {
            let options = options.entry(link).or_default();
            options.counter = Some(column);
            options.reasons.push("the counter equals the number of children".into());
        }
        recommendation.link_options.push(options);
    }
    Ok(recommendation)
}

impl Model<'_> {
    fn get_table_name(&self, table: TableId) -> &str {
        &self.request.plan.schema.tables[table].bare_name
    }

    /// Samples each root, or with the user's own targets, takes a few of its rows.
    fn add_root_targets(&self, recommendation: &mut Recommendation) {
        let request = self.request;
        let mut roots: Vec<TableId> = (0..self.roles.len()).filter(|&table| self.is_sampled_root(table)).collect();
        // People first, then the roots that own the most.
        roots.sort_by_key(|&table| {
            (self.roles[table] != TableRole::People, std::cmp::Reverse(self.ownership.subtree_rows[table]))
        });
        for table in roots {
            let owned: Vec<&str> =
                self.ownership.list_owned_tables(table).map(|child| self.get_table_name(child)).collect();
            let reason = match &self.roles[table] {
                TableRole::Log => "a log that no table owns".to_owned(),
                _ if owned.is_empty() => "a root".to_owned(),
                _ => format!("a root, which owns {}", first_few(&owned, 3)),
            };
            let rows_per_root = self.ownership.subtree_rows[table] as f64 / request.row_counts[table] as f64;
            let min_rows = if rows_per_root * 50.0 <= request.goal_rows { 3 } else { 1 };
            let few_rows = Rule { rows: Some(min_rows), ..request.build_target(table) };
            if request.has_own_targets() {
                if self.roles[table] != TableRole::Log && request.plan.tables[table].targets.is_empty() {
                    recommendation
                        .fixed_targets
                        .push(Recommended { entry: Rule { gather: false, ..few_rows }, reason });
                }
                continue;
            }
            recommendation.sampled_targets.push(Recommended { entry: request.build_target(table), reason });
            // The configuration may use up the requested size, and a small table's sample may be empty.
            if (request.row_counts[table] as f64) * request.get_sampled_share() < 200.0 {
                let reason = "a root needs at least these rows".to_owned();
                recommendation.fixed_targets.push(Recommended { entry: few_rows, reason });
            }
        }
    }

    /// Whether the table is a root, and not one that only holds details for the rows that refer to it.
    fn is_sampled_root(&self, table: TableId) -> bool {
        let is_referenced = || {
            self.statistics.incoming[table].iter().any(|&link| {
                let child = self.request.plan.schema.links[link].child;
                child != table && self.roles[child].is_data() && self.statistics.usage[link].used_share >= 0.5
            })
        };
        let is_detail = self.roles[table] == TableRole::Data
            && self.ownership.list_owned_tables(table).next().is_none()
            && is_referenced();
        self.roles[table].is_data() && self.ownership.owner_links[table].is_empty() && !is_detail
    }

    /// Targets for the rows that use none of their table's owner links.
    fn add_unowned_targets(&self, source: &dyn Source, recommendation: &mut Recommendation) {
        const MAX_SHARED_ROWS: f64 = 20.0;
        let request = self.request;
        for (table, links) in self.ownership.owner_links.iter().enumerate().filter(|(_, links)| !links.is_empty()) {
            let unowned_share = 1.0 - links.iter().map(|&link| self.statistics.usage[link].used_share).sum::<f64>();
            let unowned_rows = unowned_share * request.row_counts[table] as f64;
            let is_complete = self.statistics.samples[table].is_complete;
            if unowned_rows < 0.5
                && (is_complete
                    || links.iter().any(|&link| request.plan.schema.is_always_used(&request.plan.schema.links[link])))
            {
                continue;
            }
            let rule =
                Rule { condition: Some(self.build_unused_condition(source, links)), ..request.build_target(table) };
            let are_few = unowned_rows <= MAX_SHARED_ROWS && unowned_share <= 0.2;
            if is_complete && (are_few || self.statistics.has_configuration_hint(table)) {
                let reason = "rows with no owner, which all owners share".to_owned();
                recommendation.fixed_targets.push(Recommended { entry: Rule { gather: false, ..rule }, reason });
            } else if !request.has_own_targets() {
                recommendation.sampled_targets.push(Recommended { entry: rule, reason: "rows with no owner".into() });
            }
        }
    }

    /// SQL that holds for the rows that use none of `links`, which all start in one table.
    fn build_unused_condition(&self, source: &dyn Source, links: &[LinkId]) -> String {
        let schema = &self.request.plan.schema;
        let list_nullable_columns = |id: LinkId| {
            let link = &schema.links[id];
            let columns = link.columns.iter().filter_map(|operand| operand.column());
            let columns = columns.map(|column| &schema.tables[link.child].columns[column]);
            columns.filter(|column| column.nullable).map(|column| source.identifier(&column.name)).collect::<Vec<_>>()
        };
        if let &[link] = links
            && schema.links[link].when.is_none()
            && let [column] = &list_nullable_columns(link)[..]
        {
            return format!("{column} IS NULL");
        }
        let build_usage = |&link: &LinkId| {
            let not_null = list_nullable_columns(link).into_iter().map(|column| format!("{column} IS NOT NULL"));
            // A line break ends a comment in the user's SQL.
            let when = schema.links[link]
                .when
                .iter()
                .map(|when| format!("({when}{})", if when.contains("--") { "\n" } else { "" }));
            let terms: Vec<String> = when.chain(not_null).collect();
            if terms.is_empty() { "1 = 1".to_owned() } else { terms.join(" AND ") }
        };
        format!("({}) IS NOT TRUE", links.iter().map(build_usage).collect::<Vec<_>>().join(" OR "))
    }

    /// The links for which a profile says `gather: always`, each with the reason.
    fn find_profile_gathers(&self) -> BTreeMap<LinkId, String> {
        let schema = &self.request.plan.schema;
        let mut gathers = BTreeMap::new();
        for profile in &self.request.profiles.profiles {
            for rule in profile.links.iter().filter(|rule| rule.gather == Some(Gather::Always)) {
                let Ok(child) = names::table(schema, &rule.child) else { continue };
                let parent = rule.parent.as_ref().and_then(|name| names::table(schema, name).ok());
                let is_meant = |&&id: &&LinkId| {
                    let link = &schema.links[id];
                    Some(link.parent) == parent
                        && link.when == rule.when
                        && !link.is_doubtful
                        && self.request.plan.links[id].gather.is_none()
                };
                for &link in
                    self.statistics.outgoing[child].iter().filter(is_meant).filter(|_| self.roles[child].is_data())
                {
                    gathers.insert(link, format!("the {} profile keeps these with their parent", profile.name));
                }
            }
        }
        gathers
    }

    /// Gives `gather: never` to every link between data tables that is not an owner link.
    fn stop_other_links(&self, options: &mut BTreeMap<LinkId, LinkOptions>) {
        let plan = self.request.plan;
        for &id in self.statistics.outgoing.iter().flatten() {
            let link = &plan.schema.links[id];
            let could_gather = self.roles[link.child].is_data()
                && self.roles[link.parent].is_data()
                && !link.is_doubtful
                && plan.links[id].gather.is_none();
            if could_gather && !self.ownership.owner_links[link.child].contains(&id) {
                options.entry(id).or_insert_with(|| LinkOptions {
                    gather: Some(Gather::Never),
                    reasons: vec!["not its table's owner".into()],
                    ..LinkOptions::default()
                });
            }
        }
    }
}
