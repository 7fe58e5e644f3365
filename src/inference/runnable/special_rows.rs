//! Targets for the rows that a sample would miss: built-in accounts, an administrator, rare types, the roots of trees.
//!
//! These targets gather nothing. They are taken from the cheapest up, within a share of the requested size.

use std::collections::{BTreeMap, BTreeSet};

use super::roles::TableRole;
use super::statistics::LOGIN_WORDS;
use super::{Model, Recommended};
use crate::config::Rule;
use crate::db::{Field, Source};
use crate::inference::sample::{SampleValue, format_literal};
use crate::inference::table_kinds::{ConfigurationHint, PersonKind, detect_person_kind, is_category_column};
use crate::rows::Cell;
use crate::schema::{Kind, Operand, TableId};

/// In a smaller table, no value can be told to be rare.
const MIN_TABLE_ROWS: u64 = 20;
/// A column with more distinct values does not classify rows.
const MAX_CATEGORIES: usize = 40;
/// A larger table is searched for rare values only if it is a root, as each search scans it.
const MAX_SCANNED_ROWS: u64 = 100_000;
const MAX_TREE_ROOTS: usize = 10;
const BUDGET_SHARE: f64 = 0.3;

const ADMINISTRATOR_WORDS: &[&str] = &["admin", "administrator", "superuser", "superadmin", "sysadmin"];
const BUILT_IN_WORDS: &[&str] = &["system", "builtin", "default", "bot", "staff", "internal"];
const BUILT_IN_LOGINS: &[&str] =
    &["admin", "administrator", "root", "system", "anonymous", "anonymoususer", "guest", "ghost", "nobody", "deleted"];

struct Candidate {
    target: Recommended<Rule>,
    /// About how many rows it adds. 0 for one that is taken whatever it costs.
    cost: f64,
}

struct Finder<'a> {
    source: &'a dyn Source,
    model: &'a Model<'a>,
    table: TableId,
    /// About how many rows come with one row of the table.
    row_cost: f64,
}

pub fn list_targets(source: &dyn Source, model: &Model<'_>) -> Vec<Recommended<Rule>> {
    let request = model.request;
    let mut candidates = Vec::new();
    for profile in &request.profiles.profiles {
        for (_, rule) in profile.built_in_rows.iter().filter(|(table, _)| model.roles[*table].is_data()) {
            let reason = format!("built-in rows, by the {} profile", profile.name);
            candidates.push(Candidate { target: Recommended { entry: rule.clone(), reason }, cost: 0.0 });
        }
    }
    for table in (0..model.roles.len()).filter(|&table| model.roles[table].is_data()) {
        let root = model.ownership.find_root(table);
        let row_cost = model.ownership.subtree_rows[root] as f64 / request.row_counts[root] as f64;
        let finder = Finder { source, model, table, row_cost };
        let is_people = model.roles[table] == TableRole::People;
        if is_people {
            candidates.extend(finder.find_administrator());
        }
        if request.row_counts[table] < MIN_TABLE_ROWS {
            continue;
        }
        if is_people {
            candidates.extend(finder.find_built_in_accounts());
        }
        if table == root || request.row_counts[table] <= MAX_SCANNED_ROWS {
            let columns = list_category_columns(model, table).chain(finder.list_flag_columns());
            candidates.extend(columns.filter_map(|column| finder.find_rare_values(column)));
        }
        candidates.extend(finder.find_tree_roots());
    }
    candidates.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    let mut remaining_rows = (request.goal_rows * BUDGET_SHARE).max(100.0);
    let is_affordable = |candidate: &Candidate| {
        remaining_rows -= candidate.cost;
        remaining_rows >= 0.0
    };
    candidates.into_iter().take_while(is_affordable).map(|candidate| candidate.target).collect()
}

/// The columns that classify the table's rows: types and statuses, and links to configuration.
pub fn list_category_columns(model: &Model<'_>, id: TableId) -> impl Iterator<Item = usize> {
    let schema = &model.request.plan.schema;
    let table = &schema.tables[id];
    (0..table.columns.len()).filter(move |&column| {
        let mut links = model.statistics.outgoing[id].iter().map(|&link| &schema.links[link]);
        match links.find(|link| link.columns == [Operand::Column(column)]) {
            Some(link) => {
                let is_type_table = model.statistics.get_configuration_hint(link.parent) == ConfigurationHint::Lookup;
                model.roles[link.parent].is_configuration()
                    && (is_type_table || model.request.row_counts[link.parent] <= MAX_CATEGORIES as u64)
            }
            None => is_category_column(&table.columns[column], &model.statistics.column_names[id][column]),
        }
    })
}

impl Finder<'_> {
    fn build_candidate(&self, condition: Option<String>, rows: Option<u64>, reason: &str, cost: f64) -> Candidate {
        let entry = Rule { condition, rows, gather: false, ..self.model.request.build_target(self.table) };
        Candidate { target: Recommended { entry, reason: reason.to_owned() }, cost }
    }

    fn quote_column(&self, column: usize) -> String {
        self.source.identifier(&self.model.request.plan.schema.tables[self.table].columns[column].name)
    }

    fn format_value(&self, column: usize, value: SampleValue<'_>) -> Option<String> {
        match (&self.model.request.plan.schema.tables[self.table].columns[column].kind, value) {
            (Kind::Bool, SampleValue::Int(flag)) => Some(if flag == 0 { "FALSE" } else { "TRUE" }.to_owned()),
            _ => format_literal(self.source, value),
        }
    }

    /// The boolean columns, and the integer ones that hold only 0 and 1, that have one of `words` in their name.
    fn list_flags_named(&self, words: &'static [&'static str]) -> impl Iterator<Item = usize> {
        let statistics = &self.model.statistics;
        (0..statistics.column_names[self.table].len()).filter(move |&column| {
            let name = &statistics.column_names[self.table][column];
            let sample = &statistics.samples[self.table];
            let is_flag =
                |value| matches!(value, SampleValue::Null | SampleValue::Int(0 | 1) | SampleValue::Text("t" | "f"));
            !name.has_key_marker
                && words.contains(&name.last_word().trim_start_matches("is"))
                && sample.has_column(column)
                && sample.list_values(column).all(is_flag)
        })
    }

    fn list_flag_columns(&self) -> impl Iterator<Item = usize> {
        self.list_flags_named(BUILT_IN_WORDS)
    }

    fn find_administrator(&self) -> Option<Candidate> {
        let column = self.list_flags_named(ADMINISTRATOR_WORDS).next()?;
        let is_text = self.model.statistics.samples[self.table]
            .list_values(column)
            .any(|value| matches!(value, SampleValue::Text(_)));
        let true_value =
            self.format_value(column, if is_text { SampleValue::Text("t") } else { SampleValue::Int(1) })?;
        let condition = format!("{} = {true_value}", self.quote_column(column));
        Some(self.build_candidate(Some(condition), Some(1), "an administrator", 0.0))
    }

    /// The account that the installer made, those with ids below it, and those with a reserved name.
    fn find_built_in_accounts(&self) -> Option<Candidate> {
        let statistics = &self.model.statistics;
        let table = &self.model.request.plan.schema.tables[self.table];
        let sample = &statistics.samples[self.table];
        if detect_person_kind(table, statistics.table_names.get_own_words(self.table)) != Some(PersonKind::Account) {
            return None;
        }
        let mut conditions = Vec::new();
        if let [key] = table.primary_key[..] {
            let ids = sample
                .list_values(key)
                .filter_map(|value| if let SampleValue::Int(id @ 1..) = value { Some(id) } else { None });
            conditions.extend(ids.min().map(|first_id| format!("{} <= {first_id}", self.quote_column(key))));
        }
        for column in (0..table.columns.len())
            .filter(|&column| LOGIN_WORDS.contains(&statistics.column_names[self.table][column].last_word()))
        {
            let is_reserved = |value: &SampleValue<'_>| matches!(value, SampleValue::Text(login) if BUILT_IN_LOGINS.contains(&login.to_lowercase().as_str()));
            let logins: BTreeSet<String> = sample
                .list_values(column)
                .filter(is_reserved)
                .filter_map(|value| self.format_value(column, value))
                .collect();
            if !logins.is_empty() {
                conditions.push(format!("{} IN ({})", self.quote_column(column), Vec::from_iter(logins).join(", ")));
            }
        }
        (!conditions.is_empty())
            .then(|| self.build_candidate(Some(conditions.join(" OR ")), Some(10), "built-in accounts", 0.0))
    }

    /// A few rows for each value of `column` that a sample of the requested size would likely miss.
    fn find_rare_values(&self, column: usize) -> Option<Candidate> {
        let request = self.model.request;
        let sample = &self.model.statistics.samples[self.table];
        let mut value_counts = BTreeMap::<SampleValue<'_>, usize>::new();
        sample
            .list_values(column)
            .filter(|value| *value != SampleValue::Null)
            .for_each(|value| *value_counts.entry(value).or_default() += 1);
        if value_counts.is_empty() || value_counts.len() > MAX_CATEGORIES || value_counts.len() * 2 > sample.rows.len()
        {
            return None;
        }
        // Owned rows are sampled in clusters, so a value must be frequent to be sure of a kept row.
        let is_common = |count: usize| {
            let share = count as f64 / sample.rows.len() as f64;
            share > 0.5 || share * request.row_counts[self.table] as f64 * request.get_sampled_share() >= 8.0
        };
        let (common, rare): (Vec<_>, Vec<_>) = value_counts.into_iter().partition(|(_, count)| is_common(*count));
        let is_root = self.model.ownership.owner_links[self.table].is_empty();
        if rare.is_empty() && (sample.is_complete || !is_root) {
            return None;
        }
        let literals: Vec<String> =
            common.into_iter().map(|(value, _)| self.format_value(column, value)).collect::<Option<_>>()?;
        let name = self.quote_column(column);
        let condition = if literals.is_empty() {
            format!("{name} IS NOT NULL")
        } else {
            format!("{name} NOT IN ({})", literals.join(", "))
        };
        let rows_per_value = if self.row_cost * rare.len() as f64 * 100.0 <= request.goal_rows { 3 } else { 1 };
        let row_count: usize = rare.iter().map(|(_, count)| rows_per_value.min(*count)).sum();
        // Built-in groups and service accounts are types of account.
        let is_essential = self.model.roles[self.table] == TableRole::People && rare.len() <= 5;
        let cost = if is_essential { 0.0 } else { self.row_cost * row_count.max(1) as f64 };
        let mut candidate = self.build_candidate(Some(condition), Some(rows_per_value as u64), "rare values", cost);
        candidate.target.entry.per = Some(request.plan.schema.tables[self.table].columns[column].name.clone());
        Some(candidate)
    }

    /// The rows with no parent on a self reference, if they are few.
    fn find_tree_roots(&self) -> Option<Candidate> {
        let schema = &self.model.request.plan.schema;
        let sample = &self.model.statistics.samples[self.table];
        self.model.statistics.outgoing[self.table].iter().find_map(|&id| {
            let link = &schema.links[id];
            let cells = sample.list_cells(&Field::Spelling(id)).enumerate();
            let root_indexes: Vec<usize> =
                cells.filter(|(_, cell)| *cell == Cell::Null).map(|(index, _)| index).collect();
            let are_few =
                (1..=MAX_TREE_ROOTS).contains(&root_indexes.len()) && root_indexes.len() * 5 <= sample.rows.len();
            if link.parent != self.table || !are_few {
                return None;
            }
            let condition = if link.format().is_none() {
                self.model.build_unused_condition(self.source, &[id])
            } else {
                let [key] = schema.tables[self.table].primary_key[..] else { return None };
                let field = sample.find_field(&Field::Excerpt(key))?;
                let format_id =
                    |&index: &usize| self.format_value(key, SampleValue::from_cell(sample.rows.row(index).cell(field)));
                let ids: Vec<String> = root_indexes.iter().map(format_id).collect::<Option<_>>()?;
                format!("{} IN ({})", self.quote_column(key), ids.join(", "))
            };
            let cost = self.row_cost * root_indexes.len() as f64;
            Some(self.build_candidate(Some(condition), Some(MAX_TREE_ROOTS as u64), "the roots of a tree", cost))
        })
    }
}
