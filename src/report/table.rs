//! The closing table, and the outcome of `verify`.

use super::model::{LinkReport, Report, Role, TableReport, Verification};
use super::text::Align::{Left, Right};
use super::text::{columns, counted, listing, thousands};

impl Report {
    /// The rows that are kept, in all tables.
    pub fn rows(&self) -> u64 {
        self.tables.iter().map(|table| table.rows).sum()
    }

    /// What each table keeps and why, the tables with no part in the subset, then any cut links and orphans.
    pub fn table(&self) -> String {
        let is_empty_in_source = |table: &&TableReport| table.source_rows == 0 && table.source_rows_exact;
        let (empty, with_rows): (Vec<_>, Vec<_>) = self.tables.iter().partition(is_empty_in_source);
        let (out, listed): (Vec<_>, Vec<_>) = with_rows.into_iter().partition(|table| table.role == Role::Out);
        let unreached = listed.iter().filter(|table| table.rows == 0 && table.role != Role::Empty);
        let heading = ["table", "why", "kept", "of", ""].map(str::to_owned);
        let rows = listed.iter().map(|table| row(&table.name, &table.why, &[table]));
        let total = row("total", "", &self.tables.iter().collect::<Vec<_>>());
        [
            columns([Left, Left, Right, Right, Right], [heading].into_iter().chain(rows).chain([total])),
            listing("Out of the subset, with no rows", out.iter().map(|table| table.name.as_str())),
            listing("Lost every row", unreached.map(|table| table.name.as_str())),
            listing("Empty in the source", empty.iter().map(|table| table.name.as_str())),
            listing("Dropped", self.dropped.iter().map(String::as_str)),
            self.link_counts("Links set to NULL, as the parent is not kept", |link| link.cut),
            self.link_counts("Orphans, which have no parent in the source either", |link| link.orphans),
            self.format_counters(),
            self.format_inferred_links(),
            self.mask_table(),
            self.merges.iter().map(super::MergeReport::format_table).collect(),
            self.config.as_ref().map_or_else(String::new, |config| {
                let lines = columns([Left], config.lines().map(|line| [format!("  {line}")]));
                format!("\nThis config gives the same rows:\n{lines}")
            }),
        ]
        .concat()
    }

    fn format_counters(&self) -> String {
        let rows = self.links.iter().filter(|link| link.recounted > 0).filter_map(|link| {
            Some([format!("  {}.{}", link.parent, link.counter.as_ref()?), counted(link.recounted, "row")])
        });
        let lines = columns([Left, Right], rows);
        if lines.is_empty() { lines } else { format!("\nCounters set to the number of kept children:\n{lines}") }
    }

    /// Each inferred link with its evidence, unless the chosen config lists them.
    fn format_inferred_links(&self) -> String {
        let rows = self.links.iter().filter(|_| self.config.is_none()).filter_map(|link| {
            let when = link.when.as_ref().map_or_else(String::new, |when| format!(" when {when}"));
            let label = format!("  {}({}) -> {}{when}", link.child, link.columns.join(", "), link.parent);
            Some([label, if link.doubtful { "doubtful" } else { "strong" }.to_owned(), link.evidence.clone()?])
        });
        let lines = columns([Left, Left, Left], rows);
        if lines.is_empty() { lines } else { format!("\nUndeclared links that are followed:\n{lines}") }
    }

    fn link_counts(&self, heading: &str, count: impl Fn(&LinkReport) -> u64) -> String {
        let links = self.links.iter().filter(|link| count(link) > 0);
        let rows = links.map(|link| link_row(&link.child, &link.columns, &link.parent, count(link)));
        let lines = columns([Left, Right], rows);
        if lines.is_empty() { lines } else { format!("\n{heading}:\n{lines}") }
    }
}

/// One line for some tables together. A `~` marks a figure that rests on the server's estimate.
fn row(name: &str, why: &str, tables: &[&TableReport]) -> [String; 5] {
    let kept: u64 = tables.iter().map(|table| table.rows).sum();
    // Stale statistics can claim fewer rows than were found.
    let of: u64 = tables.iter().map(|table| table.source_rows.max(table.rows)).sum();
    let mark = if tables.iter().all(|table| table.source_rows_exact) { "" } else { "~" };
    let share = match kept as f64 * 100.0 / of as f64 {
        _ if kept == 0 => String::new(),
        ..0.05 => "<0.1%".to_owned(),
        share if kept < of => format!("{:.1}%", share.min(99.9)),
        _ => "100%".to_owned(),
    };
    [name.to_owned(), why.to_owned(), thousands(kept), format!("{mark}{}", thousands(of)), share]
}

fn link_row(child: &str, columns: &[String], parent: &str, rows: u64) -> [String; 2] {
    [format!("  {child}({}) -> {parent}", columns.join(", ")), counted(rows, "row")]
}

impl Verification {
    /// The broken links, or a line that says there are none.
    pub fn table(&self) -> String {
        let broken: Vec<_> = self.links.iter().filter(|link| link.orphans > 0).collect();
        let inferred_count = self.links.iter().filter(|link| link.evidence.is_some()).count();
        let inferred = if inferred_count == 0 { String::new() } else { format!(" ({inferred_count} inferred)") };
        let checked = counted(self.links.len() as u64, "link") + &inferred;
        if self.links.is_empty() {
            return "Nothing was checked: no link is declared, configured or inferred. Add the links with --links FILE.\n".into();
        }
        if broken.is_empty() {
            return format!("Checked {checked}: every row has its parents.\n");
        }
        let rows = broken.iter().map(|link| {
            let [label, count] = link_row(&link.child, &link.columns, &link.parent, link.orphans);
            [label, count, link.evidence.as_ref().map_or_else(String::new, |evidence| format!("inferred: {evidence}"))]
        });
        format!(
            "Checked {checked}: {} broken. Rows with no parent:\n{}",
            broken.len(),
            columns([Left, Right, Left], rows)
        )
    }
}
