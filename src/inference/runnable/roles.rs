//! Sorts the tables into configuration, transient tables, people and other data.
//!
//! Keeping a table whole costs only size, while sampling a settings table breaks the application. So every small table
//! starts as configuration, and becomes data if it grows with use, holds what people own, or depends on other data.

use super::Request;
use super::statistics::Statistics;
use crate::inference::table_kinds::{ConfigurationHint, PersonKind, detect_person_kind, detect_transient_kind, is_log};
use crate::mask::detect;
use crate::plan::names;
use crate::schema::{LinkId, TableId};

/// A table of up to this many rows is configuration unless it depends on data.
const TINY_ROWS: u64 = 25;
const SMALL_ROWS: u64 = 100;
/// The most rows of a lookup table, and of a settings table, whatever the requested size.
const MAX_LOOKUP_ROWS: u64 = 1_000;
const MAX_SETTINGS_ROWS: u64 = 20_000;
/// The share of the requested size that tables with no telling name may take as configuration.
const UNNAMED_BUDGET_SHARE: f64 = 0.25;

/// Words of links that only record who edited a row.
pub const AUDIT_WORDS: &[&str] =
    &["by", "creator", "modifier", "updater", "editor", "createdby", "updatedby", "modifiedby"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TableRole {
    /// It has no rows, or the user's config empties it.
    Absent,
    /// Kept whole, for this reason. There is none if the config keeps it whole already.
    Configuration(Option<String>),
    /// Emptied, for this reason.
    Transient(String),
    People,
    Log,
    Data,
}

impl TableRole {
    /// Whether some of the table's rows are kept.
    pub fn is_data(&self) -> bool {
        matches!(self, Self::People | Self::Log | Self::Data)
    }

    pub fn is_configuration(&self) -> bool {
        matches!(self, Self::Configuration(_))
    }
}

struct Classifier<'a> {
    request: &'a Request<'a>,
    statistics: &'a Statistics<'a>,
    /// By table.
    roles: Vec<TableRole>,
    /// The role was given by the user or by a profile.
    is_fixed: Vec<bool>,
}

pub fn assign_roles(request: &Request<'_>, statistics: &Statistics<'_>) -> Vec<TableRole> {
    let table_count = request.row_counts.len();
    let mut classifier = Classifier { request, statistics, roles: Vec::new(), is_fixed: vec![false; table_count] };
    classifier.roles = (0..table_count).map(|table| classifier.choose_initial_role(table)).collect();
    classifier.apply_profiles();
    classifier.apply_config();
    classifier.demote_dependents();
    classifier.apply_budget();
    classifier.demote_dependents();
    classifier.demote_incomplete_parents();
    classifier.demote_dependents();
    classifier.mark_extensions_of_people();
    classifier.roles
}

impl Classifier<'_> {
    fn choose_initial_role(&self, id: TableId) -> TableRole {
        let (request, statistics) = (self.request, self.statistics);
        let table = &request.plan.schema.tables[id];
        let words = statistics.table_names.get_words(id);
        let row_count = request.row_counts[id];
        if row_count == 0 || request.plan.tables[id].emptied.is_some() || table.is_foreign {
            return TableRole::Absent;
        }
        if let Some(kind) = detect_transient_kind(table, words).filter(|_| self.can_empty(id, &[])) {
            return TableRole::Transient(kind.to_owned());
        }
        if self.is_people(id) {
            return TableRole::People;
        }
        if is_log(words) {
            return TableRole::Log;
        }
        let grows = row_count > SMALL_ROWS && statistics.is_written_over_time(id);
        let is_personal = || table.columns.iter().any(|column| detect::by_column(table, column).is_some());
        let max_lookup_rows =
            MAX_LOOKUP_ROWS.max((request.goal_rows * UNNAMED_BUDGET_SHARE) as u64).min(MAX_SETTINGS_ROWS);
        let reason = match statistics.get_configuration_hint(id) {
            ConfigurationHint::Migrations if row_count <= MAX_SETTINGS_ROWS => "migrations",
            ConfigurationHint::Settings if row_count <= MAX_SETTINGS_ROWS => "settings or permissions",
            ConfigurationHint::Lookup if row_count <= max_lookup_rows && !grows => "lookup values",
            _ if self.is_container(id) || grows || row_count > max_lookup_rows => return TableRole::Data,
            _ if row_count > SMALL_ROWS / 2 && is_personal() => return TableRole::Data,
            _ => "a small table that no root owns",
        };
        TableRole::Configuration(Some(reason.to_owned()))
    }

    /// Whether no kept row needs the table, apart from those of `emptied_together`.
    fn can_empty(&self, table: TableId, emptied_together: &[TableId]) -> bool {
        let links = &self.request.plan.schema.links;
        let is_harmless = |&link: &LinkId| {
            let child = links[link].child;
            child == table || emptied_together.contains(&child) || self.statistics.usage[link].used_share == 0.0
        };
        !self.request.is_in_place && self.statistics.incoming[table].iter().all(is_harmless)
    }

    fn is_people(&self, table: TableId) -> bool {
        let schema = &self.request.plan.schema;
        let get_kind = |table: TableId| {
            detect_person_kind(&schema.tables[table], self.statistics.table_names.get_own_words(table))
        };
        // `members` pairs accounts with projects, and holds no person of its own.
        let refers_to_account = |&link: &LinkId| {
            let parent = schema.links[link].parent;
            parent != table
                && get_kind(parent) == Some(PersonKind::Account)
                && self.statistics.usage[link].used_share >= 0.9
                && !AUDIT_WORDS.contains(&self.statistics.get_link_word(link))
        };
        let is_user_table = self.statistics.table_names.get_own_words(table).concat().starts_with("user");
        get_kind(table).is_some() && (is_user_table || !self.statistics.outgoing[table].iter().any(refers_to_account))
    }

    /// Whether the table looks like a project or a room: several other tables keep many rows for each of its rows.
    fn is_container(&self, table: TableId) -> bool {
        const MIN_ROWS: u64 = 10;
        let request = self.request;
        let mut children: Vec<TableId> = (self.statistics.incoming[table].iter())
            .filter(|&&link| self.statistics.usage[link].used_share >= 0.5)
            .map(|&link| request.plan.schema.links[link].child)
            .filter(|&child| child != table && request.row_counts[child] >= request.row_counts[table])
            .collect();
        children.dedup();
        request.row_counts[table] >= MIN_ROWS && children.len() >= 2
    }

    fn apply_profiles(&mut self) {
        for profile in &self.request.profiles.profiles {
            let transient_tables: Vec<TableId> = profile.transient.iter().map(|&(table, _)| table).collect();
            let configuration = profile.configuration.iter().map(|&table| {
                (table, TableRole::Configuration(Some(format!("configuration, by the {} profile", profile.name))))
            });
            let transient = profile.transient.iter().filter(|(table, _)| self.can_empty(*table, &transient_tables));
            let transient = transient.map(|&(table, kind)| {
                (table, TableRole::Transient(format!("{kind}, by the {} profile", profile.name)))
            });
            for (table, role) in configuration.chain(transient).collect::<Vec<_>>() {
                if self.roles[table] != TableRole::Absent && !self.is_fixed[table] {
                    self.roles[table] = role;
                    self.is_fixed[table] = true;
                }
            }
        }
    }

    fn apply_config(&mut self) {
        let plan = self.request.plan;
        let listed = self.request.config.whole.iter().filter_map(|pattern| names::tables(&plan.schema, pattern).ok());
        let metadata = (0..self.roles.len()).filter(|&table| plan.schema.tables[table].is_metadata);
        for table in listed.flat_map(|matches| matches.tables).chain(metadata) {
            if self.roles[table] != TableRole::Absent {
                self.roles[table] = TableRole::Configuration(None);
                self.is_fixed[table] = true;
            }
        }
        for (role, table) in self.roles.iter_mut().zip(&plan.tables) {
            if !table.targets.is_empty() && !role.is_data() && *role != TableRole::Absent {
                *role = TableRole::Data;
            }
        }
    }

    /// Makes data of each configuration table whose rows belong to the rows of a data table.
    fn demote_dependents(&mut self) {
        let links = &self.request.plan.schema.links;
        let mut queue: Vec<TableId> = (0..self.roles.len()).filter(|&table| self.roles[table].is_data()).collect();
        while let Some(parent) = queue.pop() {
            for &link in &self.statistics.incoming[parent] {
                let child = links[link].child;
                if self.roles[child].is_configuration() && !self.is_fixed[child] && !self.is_incidental(link) {
                    self.roles[child] = TableRole::Data;
                    queue.push(child);
                }
            }
        }
    }

    /// Makes data of each unnamed table whose rows are identified in a data table's key, and would lack those children.
    fn demote_incomplete_parents(&mut self) {
        let schema = &self.request.plan.schema;
        for table in 0..self.roles.len() {
            let is_part = |&id: &LinkId| {
                let link = &schema.links[id];
                let has_other_owner = self.statistics.outgoing[link.child]
                    .iter()
                    .any(|&other| self.roles[schema.links[other].parent].is_data());
                self.roles[link.child] == TableRole::Data
                    && !has_other_owner
                    && schema.tables[link.child].keys().any(|key| link.reads_column(key[0]))
            };
            let is_unnamed = !self.is_fixed[table] && !self.statistics.has_configuration_hint(table);
            if self.roles[table].is_configuration()
                && is_unnamed
                && self.request.row_counts[table] > TINY_ROWS
                && self.statistics.incoming[table].iter().any(is_part)
            {
                self.roles[table] = TableRole::Data;
            }
        }
    }

    /// A table with one row for each person, which other tables refer to in the person's place, holds people too.
    fn mark_extensions_of_people(&mut self) {
        let links = &self.request.plan.schema.links;
        for table in 0..self.roles.len() {
            let extends_people = |&link: &LinkId| {
                self.roles[links[link].parent] == TableRole::People
                    && self.statistics.is_one_to_one(link)
                    && self.statistics.usage[link].used_share >= 0.5
            };
            let is_referenced = self.statistics.incoming[table].len() >= 2;
            if self.roles[table] == TableRole::Data
                && is_referenced
                && self.statistics.outgoing[table].iter().any(extends_people)
            {
                self.roles[table] = TableRole::People;
            }
        }
    }

    /// Whether a configuration row merely mentions its parent, as a site does its home page.
    fn is_incidental(&self, id: LinkId) -> bool {
        let link = &self.request.plan.schema.links[id];
        let usage = self.statistics.usage[id];
        let row_counts = self.request.row_counts;
        let has_hint = self.statistics.has_configuration_hint(link.child);
        let is_audit = AUDIT_WORDS.contains(&self.statistics.get_link_word(id))
            || self.statistics.get_link_word(id) == "user" && self.is_audit_user(id);
        let has_few_parents = usage.parent_count <= 3
            && row_counts[link.parent] >= 20
            && self.statistics.samples[link.child].is_complete
            && (has_hint || row_counts[link.child] <= TINY_ROWS);
        usage.used_share == 0.0 || has_few_parents || (has_hint && is_audit)
    }

    /// `create_uid`, `modified_user_id`.
    fn is_audit_user(&self, id: LinkId) -> bool {
        let link = &self.request.plan.schema.links[id];
        let words = link.plain_columns().flat_map(|column| &self.statistics.column_names[link.child][column].stem);
        words
            .into_iter()
            .any(|word| ["creat", "updat", "modif", "write", "chang"].iter().any(|start| word.starts_with(start)))
    }

    /// Of the larger tables with no telling name, keeps as configuration those that the requested size has room for.
    fn apply_budget(&mut self) {
        let request = self.request;
        let total_rows = request.row_counts.iter().sum::<u64>() as f64;
        let is_unnamed = |&table: &TableId| {
            self.roles[table].is_configuration()
                && !self.is_fixed[table]
                && request.row_counts[table] > SMALL_ROWS
                && !self.statistics.has_configuration_hint(table)
        };
        let mut tables: Vec<TableId> = (0..self.roles.len()).filter(is_unnamed).collect();
        tables.sort_by_key(|&table| request.row_counts[table]);
        let mut remaining_rows = request.goal_rows * UNNAMED_BUDGET_SHARE;
        for table in tables {
            let row_count = request.row_counts[table] as f64;
            // Nothing else would bring in the rows of a table that no data refers to.
            let is_referenced = self.statistics.incoming[table].iter().any(|&link| {
                let child = request.plan.schema.links[link].child;
                child != table && !self.statistics.has_configuration_hint(child)
            });
            if row_count <= remaining_rows {
                remaining_rows -= row_count;
            } else if is_referenced || row_count > 0.1 * total_rows {
                self.roles[table] = TableRole::Data;
            }
        }
    }
}
