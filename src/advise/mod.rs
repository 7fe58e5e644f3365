//! Finding a config for the user: inferred links, targets for a `size`, a runnable base, and a starter config.

mod annotated;
mod choose;
mod runnable;
mod search;
mod size;
mod starter;

pub use starter::starter;

use self::annotated::AnnotatedConfig;
use crate::config::{Config, MaskRule, Others, Size, With};
use crate::context::Context;
use crate::db::Source;
use crate::error::Result;
use crate::inference::{self, Analysis};
use crate::plan::{Plan, names};
use crate::report::{Role, first_few};

/// What every step of choosing a config needs.
struct Advisor<'a> {
    source: &'a dyn Source,
    context: &'a Context,
    analysis: Analysis,
    /// The default of the config's `others`.
    others: Others,
}

/// The plan for the job's config. If that has a `size` or is `runnable`, also the config that was chosen, in YAML.
pub fn plan(source: &dyn Source, context: &Context, others: Others) -> Result<(Plan, Option<String>)> {
    let advisor = Advisor::new(source, context, others)?;
    let given = &context.config;
    let size = given.size.filter(|size| *size != Size::Percent(100.0));
    let is_full_copy = given.size == Some(Size::Percent(100.0)) && given.targets.is_empty();
    if size.is_none() && !(given.runnable == Some(true) && !given.targets.is_empty()) {
        let plan = advisor.build_final_plan(given, is_full_copy)?;
        advisor.suggest_runnable(&plan);
        return Ok((plan, None));
    }
    let chosen = advisor.choose_config(size)?.annotated;
    let plan = advisor.build_final_plan(&chosen.config, false)?;
    // Where the rows go is not part of the choice, and these may hold passwords.
    let reminder = if chosen.config.secret.is_some() { "# The `secret` is not shown. Add it again.\n" } else { "" };
    let shown =
        AnnotatedConfig { config: Config { from: None, to: Vec::new(), secret: None, ..chosen.config }, ..chosen };
    Ok((plan, Some(shown.format_yaml(&advisor.analysis.schema)? + reminder)))
}

impl<'a> Advisor<'a> {
    fn new(source: &'a dyn Source, context: &'a Context, others: Others) -> Result<Self> {
        Ok(Self { source, context, analysis: inference::analyze(source, context)?, others })
    }

    /// A shrink's default for `others` is `related`.
    fn is_in_place(&self) -> bool {
        self.others == Others::Related
    }

    fn build_plan(&self, config: &Config) -> Result<Plan> {
        Plan::new(config, self.source, &self.analysis.schema, self.others)
    }

    /// The plan, with the values that the profiles set in a copy. A full copy and a shrink keep their values.
    fn build_final_plan(&self, config: &Config, is_full_copy: bool) -> Result<Plan> {
        let schema = &self.analysis.schema;
        let mut config = config.clone();
        let user_masks = config.masks.clone();
        let mut notes = Vec::new();
        for profile in self.analysis.profiles.profiles.iter().filter(|_| !is_full_copy && !self.is_in_place()) {
            for (column, rule) in &profile.assignments {
                let has_own_rule = |own: &MaskRule| {
                    let table = own.table.as_ref().and_then(|name| names::table(schema, name).ok());
                    let is_named =
                        |name: &String| names::columns_named(&schema.tables[column.0], name).contains(&column.1);
                    table == Some(column.0) && own.column.iter().any(is_named)
                };
                if !user_masks.iter().any(has_own_rule) {
                    config.masks.push(rule.clone());
                    let (label, value) = (schema.column_label(*column), rule.value.as_deref().unwrap_or_default());
                    let hint = format!("give the column the mask `{}` to prevent that", With::Keep);
                    notes.push((
                        Some(column.0),
                        format!("the {} profile sets {label} to `{value}` in the copy; {hint}", profile.name),
                    ));
                }
            }
            let command = profile.after_copy.as_ref();
            notes.extend(
                command.map(|command| (None, format!("{}: once the copy is in place, run `{command}`", profile.name))),
            );
        }
        let plan = self.build_plan(&config)?;
        for (table, note) in notes {
            if table.is_none_or(|table| plan.tables[table].may_have_rows()) {
                self.context.note(note);
            }
        }
        Ok(plan)
    }

    /// Names `--runnable` if the user's targets leave out tables that have rows.
    fn suggest_runnable(&self, plan: &Plan) {
        let config = &self.context.config;
        let left_out = plan
            .schema
            .tables
            .iter()
            .zip(&plan.tables)
            .filter(|(table, part)| part.role == Role::Out && table.rows > 0);
        let table_names: Vec<&str> = left_out.map(|(table, _)| table.name.as_str()).collect();
        if config.runnable.is_none() && config.infer_links.is_none() && !table_names.is_empty() {
            self.context.note(format!(
                "no target leads to {}; add --runnable to also keep what the application needs in order to run",
                first_few(&table_names, 3)
            ));
        }
    }
}
