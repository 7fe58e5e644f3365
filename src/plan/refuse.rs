//! Configs that are well formed, and would still give a result that nobody wants.

use super::sql::mentions;
use super::{Choice, Plan, TablePlan, names};
use crate::config::{Config, Cycles, IfExists, Size};
use crate::db::{SearchCopy, Source};
use crate::error::{Error, Result};
use crate::report::Role;
use crate::schema::graph::Groups;
use crate::schema::{Barrier, LinkId, TableId};

impl Plan {
    /// No trigger fires, so a search table that no link governs would keep the text of the removed rows. `outlives`
    /// says whether a search table keeps rows that the table which fills it must lose.
    pub fn refuse_stale_search_copies(
        &self,
        config: &Config,
        source: &dyn Source,
        outlives: impl Fn(TableId, TableId) -> bool,
    ) -> Result<()> {
        let schema = &self.schema;
        let whole = config.whole.iter().map(|pattern| names::tables(schema, pattern)).collect::<Result<Vec<_>>>()?;
        let is_stale = |&SearchCopy { copy, original, .. }: &SearchCopy| {
            outlives(copy, original)
                && schema.links.iter().all(|link| link.child != copy || link.is_doubtful)
                && whole.iter().all(|listed| !listed.tables.contains(&copy))
        };
        let Some(SearchCopy { copy, original, .. }) = source.search_copies().into_iter().find(is_stale) else {
            return Ok(());
        };
        let (copy, original) = (&schema.tables[copy].name, &schema.tables[original].name);
        Err(Error::usage(format!("search table {copy} is filled from {original}, and would keep its removed rows"))
            .with_hint(format!(
                "add a link such as {{child: {copy}, columns: [rowid], parent: {original}}}, \
                 or list {copy} under `empty` or `whole`"
            )))
    }

    /// The filtered tables of which one must keep a row, so that a mistyped value does not swap a good copy for an
    /// empty one. There are none if nothing would be wiped.
    pub fn wipe_guards(&self, config: &Config) -> Vec<TableId> {
        let wipes = matches!(config.if_exists, IfExists::Replace | IfExists::Truncate) && config.targets.is_empty();
        // A filter such as `false` is meant to keep nothing.
        let is_tested = |&id: &TableId| {
            let columns = &self.schema.tables[id].columns;
            self.tables[id].conditions().any(|sql| columns.iter().any(|column| mentions(&sql, &column.name)))
        };
        (0..self.tables.len()).filter(|_| wipes && !config.allow_empty).filter(is_tested).collect()
    }

    /// `rows` is by table.
    pub fn refuse_to_wipe(&self, config: &Config, rows: &[u64]) -> Result<()> {
        let guards = self.wipe_guards(config);
        if guards.is_empty() || guards.iter().any(|&id| rows[id] > 0) {
            return Ok(());
        }
        Err(Error::usage("no row passes the filters")
            .at("filters[0]")
            .with_hint("the destination was left as it was; check the filters, or pass --allow-empty to go on"))
    }

    pub(super) fn refuse_cycles(&self, config: &Config) -> Result<()> {
        if config.cycles != Cycles::Refuse {
            return Ok(());
        }
        let links = &self.schema.links;
        let counts = |id: LinkId| {
            links[id].child != links[id].parent && !links[id].is_doubtful && !self.tables[links[id].child].dropped
        };
        let groups = Groups::new(&self.schema, counts);
        let on_cycles = (0..links.len()).filter(|&id| counts(id) && groups.on_cycle(&self.schema, id));
        let labels: Vec<String> = on_cycles.map(|id| self.schema.link_label(id)).collect();
        if labels.is_empty() {
            return Ok(());
        }
        Err(Error::usage(format!("the config refuses cycles, and these links form one: {}", labels.join(", ")))
            .at("cycles")
            .with_hint("without this setting, cycles are copied intact"))
    }

    pub(super) fn refuse_a_full_copy(&self, config: &Config) -> Result<()> {
        let is_full = |table: &TablePlan| {
            (table.whole || table.role == Role::Related || table.targets.iter().any(Choice::takes_everything))
                && table.filters.iter().all(Choice::takes_everything)
        };
        if config.size == Some(Size::Percent(100.0)) || !self.tables.iter().all(is_full) {
            return Ok(());
        }
        if self.tables.is_empty() {
            return Err(Error::usage("the source has no tables").with_hint("check the database's name in its URL"));
        }
        Err(Error::usage("this config leaves nothing out, so the result would be a full copy")
            .with_hint("add a target or a filter, or say `size: 100%` if a full copy is what you want"))
    }

    pub(super) fn refuse_hidden_rows(&self, config: &Config) -> Result<()> {
        let read = self.schema.tables.iter().zip(&self.tables).filter(|(_, plan)| plan.may_have_rows());
        let behind = |barrier| {
            let names = read.clone().filter(|(table, _)| table.barrier == Some(barrier)).map(|(table, _)| &*table.name);
            Some(names.collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty())
        };
        if let Some(names) = behind(Barrier::NoPrivilege) {
            return Err(Error::failed(format!("this login may not read {names}"))
                .with_hint("grant it SELECT, or list the table under `drop`"));
        }
        // What lies beyond such a parent decides which of the child's rows are picked, or must not leave.
        let mut open = self.schema.tables.iter().zip(&self.tables).filter(|(_, plan)| plan.emptied.is_none());
        let blind = open.find_map(|(table, _)| Some((&table.name, table.hidden_parents.first()?)));
        if let Some((child, parent)) = blind.filter(|_| !config.visible_rows_only) {
            return Err(Error::failed(format!("this login may not read {parent}, which {child} refers to")).with_hint(
                format!("grant it SELECT, list {child} under `empty`, or pass --visible-rows-only to ignore that key"),
            ));
        }
        match behind(Barrier::RowSecurity) {
            Some(names) if !config.visible_rows_only => Err(Error::usage(format!(
                "row-level security may hide rows of {names} from this login"
            ))
            .with_hint("use a login that bypasses it, or pass --visible-rows-only to go on with the visible rows")),
            _ => Ok(()),
        }
    }
}
