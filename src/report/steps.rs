//! The steps of a selection, in order.

use super::model::{Action, Report, Step};
use super::text::Align::{Left, Right};
use super::text::{columns, thousands};

impl Report {
    /// The followed links that make a run scan a table, each with the statement that would spare it.
    pub fn index_table(&self) -> String {
        let lines = self.links.iter().filter_map(|link| {
            let label = format!("  {}({}) -> {}", link.child, link.columns.join(", "), link.parent);
            Some([label, link.missing_index.clone()?])
        });
        let lines = columns([Left, Left], lines);
        if lines.is_empty() { lines } else { format!("\nLinks with no index, which are followed by a scan:\n{lines}") }
    }

    /// Each step with its link or rule, and the rows that it added or removed.
    pub fn step_table(&self) -> String {
        let heading = ["", "step", "table", "rows", "through"].map(str::to_owned);
        let rows = self.steps.iter().zip(1..).map(|(step, number)| row(step, number));
        columns([Right, Left, Left, Right, Left], [heading].into_iter().chain(rows))
    }
}

fn row(step: &Step, number: u64) -> [String; 5] {
    let (action, sign) = match step.action {
        Action::Filter => ("filter", '-'),
        Action::Pick => ("pick", '+'),
        Action::Gather => ("gather", '+'),
        Action::Whole => ("whole", '+'),
        Action::Need => ("need", '+'),
        Action::Relate => ("relate", '+'),
    };
    let cause: Vec<&str> = step.link.iter().chain(&step.rule).flat_map(|text| text.split_whitespace()).collect();
    let rows = format!("{sign}{}", thousands(step.rows));
    [number.to_string(), action.to_owned(), step.table.clone(), rows, cause.join(" ")]
}
