//! Config and schema to [`Plan`]: names resolved, each table's part decided, refusals made.
//!
//! No row is chosen here. The server is asked to check the config's SQL, whether a CHECK forbids a cut, and for
//! samples where a mask depends on what a column holds.

mod choice;
mod cuts;
mod links;
mod masks;
pub mod names;
mod periods;
mod refuse;
mod roles;
pub mod sql;

use std::sync::Arc;

pub use choice::{Choice, Percent, Sample};
pub use masks::{ColumnMask, Masks, Parent, proposals};

use crate::config::{Config, Gather, Match, Others};
use crate::db::{Blueprint, Seed, Source};
use crate::error::Result;
use crate::report::Role;
use crate::schema::graph::Groups;
use crate::schema::{LinkId, Schema, TableId};

/// A config that the engine can trust.
pub struct Plan {
    /// The source's schema, with the config's links added.
    pub schema: Arc<Schema>,
    /// The cycles of the graph of all links.
    pub groups: Groups,
    pub tables: Vec<TablePlan>,
    pub links: Vec<LinkPlan>,
    pub gatherings: Vec<Gathering>,
    pub match_all: bool,
    /// The most rows that step 3 adds to a table.
    pub table_limit: Option<u64>,
    pub seed: Seed,
    pub masks: Masks,
    /// The names of the extension tables under `empty` or `drop`.
    omitted_extension_tables: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct TablePlan {
    pub role: Role,
    pub targets: Vec<Choice>,
    pub filters: Vec<Choice>,
    pub gather_filters: Vec<String>,
    /// It keeps every allowed row. A target may be whole too.
    pub whole: bool,
    /// It would be whole, but under `table_limit` is given only this many rows, and any that are needed.
    pub capped: Option<u64>,
    pub dropped: bool,
    /// Why it is emptied, if it is.
    pub emptied: Option<Emptied>,
    /// Step 1 may remove some of its rows.
    pub restricted: bool,
    /// The same for step 5, where the tables in the subset count as filtered.
    pub restricted_by_subset: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Emptied {
    ByConfig,
    /// By this NOT NULL link into an emptied table.
    Through(LinkId),
}

#[derive(Debug, Clone, Default)]
pub struct LinkPlan {
    pub gather: Option<Gather>,
    pub limit: Option<Limit>,
    /// The columns that a cut sets to NULL. Empty unless the link is optional.
    pub cut: Vec<usize>,
    /// It is cut in every row.
    pub clear: bool,
    /// The parent's column that is set to its number of kept children.
    pub counter: Option<usize>,
}

/// The most children that a link gathers for each parent.
#[derive(Debug, Clone)]
pub struct Limit {
    pub rows: u64,
    pub order_by: Option<String>,
}

/// One run of step 3.
#[derive(Debug, Clone)]
pub struct Gathering {
    /// The target tables whose picks it starts from.
    pub starts: Vec<TableId>,
    /// By link: the gathering can reach its parent, and may follow it.
    pub follows: Vec<bool>,
    /// The value of [`Choice::gathers`] in the targets that it starts from.
    pub gathers: bool,
}

impl LinkPlan {
    pub fn is_optional(&self) -> bool {
        !self.cut.is_empty()
    }
}

impl TablePlan {
    /// The SQL of its filters, which every kept row passes.
    pub fn conditions(&self) -> impl Iterator<Item = String> {
        self.filters.iter().filter_map(|filter| filter.condition.clone())
    }

    pub fn is_in_subset(&self) -> bool {
        matches!(self.role, Role::Target | Role::Gathered | Role::Needed | Role::Whole)
    }

    /// Whether it is whole, or would be without `table_limit`.
    fn starts_whole(&self) -> bool {
        self.whole || self.capped.is_some()
    }

    pub fn may_have_rows(&self) -> bool {
        self.is_in_subset() || self.role == Role::Related
    }

    /// Whether it keeps every row of the source, whatever the rows are.
    pub fn keeps_everything(&self) -> bool {
        (self.whole && !self.restricted) || (self.role == Role::Related && !self.restricted_by_subset)
    }
}

impl Plan {
    /// `others` is used where the config does not give its own.
    /// `base_schema` is the source's schema with what was inferred about it.
    pub fn new(config: &Config, source: &dyn Source, base_schema: &Schema, others: Others) -> Result<Self> {
        let mut sql = sql::ConfigSql::new(config, source);
        let (schema, mut links, wishes) = links::resolve(config, source, base_schema, &mut sql)?;
        let mut tables = roles::assign(config, &schema, &mut sql)?;
        sql.check()?;
        periods::add_coverage_filters(source, &schema, &mut tables);
        let groups = Groups::new(&schema, |_| true);
        cuts::decide(config, source, &schema, &groups, &tables, &wishes, &mut links)?;
        let gatherings = roles::gatherings(config, &schema, &tables, &links);
        roles::complete(config.others.unwrap_or(others), config, &schema, &links, &gatherings, &mut tables)?;
        let masks = Masks::new(config, source, &schema, &tables, &mut sql)?;
        let omitted_patterns = config.empty.iter().chain(&config.drop);
        let plan = Self {
            masks,
            omitted_extension_tables: omitted_patterns
                .flat_map(|pattern| names::find_extension_tables(&schema, pattern))
                .collect(),
            schema: Arc::new(schema),
            groups,
            tables,
            links,
            gatherings,
            match_all: config.matching == Match::All,
            table_limit: config.table_limit,
            seed: Seed::new(config.seed.as_deref().unwrap_or("0")),
        };
        plan.refuse_cycles(config)?;
        plan.refuse_a_full_copy(config)?;
        plan.refuse_hidden_rows(config)?;
        Ok(plan)
    }

    /// `base_schema` with the config's links added, for commands that choose no rows.
    pub fn add_configured_links(config: &Config, source: &dyn Source, base_schema: &Schema) -> Result<Schema> {
        Ok(links::resolve(config, source, base_schema, &mut sql::ConfigSql::new(config, source))?.0)
    }

    /// The links whose counter is a column of `table`.
    pub fn find_counter_links(&self, table: TableId) -> impl Iterator<Item = LinkId> {
        (0..self.links.len())
            .filter(move |&link| self.links[link].counter.is_some() && self.schema.links[link].parent == table)
    }

    /// Whether step 1 removes the rows that have no allowed parent through the link, if the parent is restricted.
    pub fn removes_children(&self, link: LinkId) -> bool {
        !self.links[link].is_optional() && !self.schema.links[link].is_doubtful
    }

    /// What destinations are told beforehand.
    pub fn blueprint(&self) -> Blueprint {
        Blueprint {
            schema: self.schema.clone(),
            dropped: self.tables.iter().map(|table| table.dropped).collect(),
            masked: (0..self.tables.len()).map(|table| self.masks.columns(table)).collect(),
            omitted_extension_tables: self.omitted_extension_tables.clone(),
        }
    }

    /// Whether step 4 adds children through the link.
    pub fn always_gathers(&self, link: LinkId) -> bool {
        let (child, parent) = (self.schema.links[link].child, self.schema.links[link].parent);
        self.links[link].gather == Some(Gather::Always)
            && self.tables[parent].is_in_subset()
            && self.tables[child].is_in_subset()
            && !self.tables[child].whole
    }
}
