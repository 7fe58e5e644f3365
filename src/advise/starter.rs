//! `init`: the proposed config, as YAML with a comment on each choice.

use super::Advisor;
use super::size::Sized;
use crate::config::{Config, Others, Size};
use crate::context::Context;
use crate::db::{Source, redact};
use crate::error::Result;
use crate::plan::{Plan, proposals};
use crate::report::{printable, thousands};

/// Unless told otherwise: a tenth of the rows, but no more than suit a laptop.
const PERCENT: f64 = 10.0;
const MOST_ROWS: f64 = 10e6;

pub fn starter(source: &dyn Source, context: &Context) -> Result<String> {
    let advisor = Advisor::new(source, context, Others::Empty)?;
    let schema = Plan::add_configured_links(&context.config, source, &advisor.analysis.schema)?;
    let rows = schema.tables.iter().map(|table| table.rows).sum::<u64>().max(1) as f64;
    let size = context.config.size.unwrap_or(Size::Percent(PERCENT.min(100.0 * MOST_ROWS / rows)));
    let Sized { mut annotated, rows, source_rows } = advisor.choose_config(Some(size))?;

    let (rows, source_rows) = (thousands(rows), thousands(source_rows));
    let mut text = format_comment(&format!(
        "Keeps {rows} of about {source_rows} rows. See which with `offcut plan`, and copy them with"
    ));
    text += &format_comment("`offcut run --to URL`.");
    text.extend(context.notes().iter().map(|note| format_comment(note)));
    let config = &mut annotated.config;
    let from = config.from.take().unwrap_or_default();
    if redact(&from) == from {
        text += &Config { from: Some(crate::config::literal(&from)), ..Config::default() }.to_yaml()?;
    } else {
        text += &format_comment("from: ${SOURCE_URL}    (read from the environment, as the URL holds a password)");
    }
    let mut masks = std::mem::take(&mut config.masks);
    masks.extend(proposals(source, &schema)?);
    *config = Config { to: Vec::new(), secret: None, jobs: None, ..std::mem::take(config) };
    text.push('\n');
    text += &format_comment(
        "The subset grows from the targets: their children come along, then the parents that any row needs.",
    );
    text += &annotated.format_yaml(&advisor.analysis.schema)?;
    if !masks.is_empty() {
        text.push('\n');
        text += &format_comment(
            "These columns look personal. Add `secret: ${OFFCUT_SECRET}` to mask them alike in every run.",
        );
        text += &Config { masks, ..Config::default() }.to_yaml()?;
    }
    Ok(text)
}

fn format_comment(line: &str) -> String {
    format!("# {}\n", printable(line))
}
