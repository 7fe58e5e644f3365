//! What one entry of `targets` or `filters` takes from a table.

use super::names;
use super::sql::ConfigSql;
use crate::config::Rule;
use crate::error::{Error, Result};
use crate::schema::{Schema, TableId};

/// The rows that pass a condition, or a sample of them.
#[derive(Debug, Clone)]
pub struct Choice {
    pub condition: Option<String>,
    pub sample: Sample,
    /// The entry's position in its list.
    pub index: usize,
    /// A column, and its name: `rows` are taken for each of its values.
    pub per: Option<(usize, String)>,
    /// Whether step 3 starts from these picks.
    pub gathers: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Sample {
    All,
    /// The rows whose rank lies in the lowest part of the range.
    Share(Percent),
    /// That share of the rows, rounded up.
    Exact(Percent),
    First {
        rows: u64,
        order_by: Option<String>,
    },
}

/// A percentage in billionths of a percent, so that 10% of 70 is exactly 7.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Percent(u128);

impl Percent {
    const WHOLE: u128 = 100_000_000_000;

    pub fn new(percent: f64) -> Self {
        Self((percent * 1e9).round() as u128)
    }

    /// Whether a rank lies in the lowest this-many percent of all ranks.
    #[inline]
    pub fn covers(self, rank: u64) -> bool {
        u128::from(rank) * Self::WHOLE < self.0 << 64
    }

    /// This share of `rows`, rounded up.
    pub fn of(self, rows: u64) -> u64 {
        (u128::from(rows) * self.0).div_ceil(Self::WHOLE) as u64
    }
}

impl std::fmt::Display for Percent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}%", self.0 as f64 / 1e9)
    }
}

impl Choice {
    pub(super) fn new(
        rule: &Rule,
        list: &str,
        index: usize,
        schema: &Schema,
        table: TableId,
        sql: &mut ConfigSql<'_>,
    ) -> Result<Self> {
        let place = |key: &str| format!("{list}[{index}].{key}");
        let refuse = |key: &str, message: &str| Err(Error::usage(message).at(place(key)));
        let sample = match (rule.percent, rule.rows) {
            _ if list != "targets" && rule.per.is_some() => return refuse("per", "`per` is valid only in `targets`"),
            _ if list != "targets" && !rule.gather => return refuse("gather", "`gather` is valid only in `targets`"),
            (_, None) if rule.per.is_some() => return refuse("per", "`per` requires `rows`"),
            (Some(_), Some(_)) => return refuse("rows", "give `percent` or `rows`, not both"),
            (Some(percent), _) if !(0.0..=100.0).contains(&percent) => {
                return refuse("percent", &format!("`percent` must be from 0 to 100, not {percent}"));
            }
            (None, _) if rule.exact => return refuse("exact", "`exact` goes with `percent`"),
            (_, None) if rule.order_by.is_some() => return refuse("order_by", "`order_by` goes with `rows`"),
            (Some(percent), _) if rule.exact => Sample::Exact(Percent::new(percent)),
            (Some(percent), _) => Sample::Share(Percent::new(percent)),
            (None, Some(rows)) => {
                Sample::First { rows, order_by: sql.order_by(table, &rule.order_by, place("order_by"))? }
            }
            (None, None) => Sample::All,
        };
        let per = match &rule.per {
            Some(name) => {
                let column = names::column(&schema.tables[table], name).map_err(|error| error.at(place("per")))?;
                Some((column, name.clone()))
            }
            None => None,
        };
        let condition = sql.condition(table, &rule.condition, place("where"))?;
        Ok(Self { condition, sample, index, per, gathers: rule.gather })
    }

    /// The `row_count` rows of lowest rank.
    pub fn take_first(row_count: u64) -> Self {
        let sample = Sample::First { rows: row_count, order_by: None };
        Self { condition: None, sample, index: 0, per: None, gathers: false }
    }

    /// Whether a row's fate depends on the other rows.
    pub fn is_counted(&self) -> bool {
        matches!(self.sample, Sample::Exact(_) | Sample::First { .. })
    }

    pub fn takes_everything(&self) -> bool {
        self.condition.is_none()
            && match self.sample {
                Sample::All => true,
                Sample::Share(percent) | Sample::Exact(percent) => percent.0 == Percent::WHOLE,
                Sample::First { .. } => false,
            }
    }

    /// The sample in a few words, if there is one.
    pub fn amount(&self) -> Option<String> {
        match &self.sample {
            Sample::All => None,
            Sample::Share(percent) => Some(percent.to_string()),
            Sample::Exact(percent) => Some(format!("exactly {percent}")),
            Sample::First { rows, .. } => {
                let per = self.per.as_ref().map_or_else(String::new, |(_, name)| format!(" per {name}"));
                Some(format!("{rows} {}{per}", if *rows == 1 { "row" } else { "rows" }))
            }
        }
    }

    /// The whole entry on one line.
    pub fn label(&self) -> String {
        let one_line = |sql: &str| sql.split_whitespace().collect::<Vec<_>>().join(" ");
        let condition = self.condition.as_deref().map(|sql| format!("where {}", one_line(sql)));
        let parts: Vec<String> = self.amount().into_iter().chain(condition).collect();
        if parts.is_empty() { "all rows".into() } else { parts.join(" ") }
    }
}
