//! Puts a finished job's facts together into its report.

use crate::context::Context;
use crate::db::Source;
use crate::plan::{Choice, Emptied, Plan};
use crate::report::{
    Action, LinkReport, MaskReport, Report, Role, Step, TableReport, UnmaskedColumn, first_few, thousands,
};
use crate::schema::{LinkId, TableId};
use crate::select::{Cause, Steps};
use crate::transfer::{Census, Tally};

struct Facts<'a> {
    plan: &'a Plan,
    source: &'a dyn Source,
    census: &'a Census,
    tally: &'a Tally,
    selection: &'a Steps,
    /// Each step with its table and its rows.
    steps: Vec<(Action, TableId, Cause, u64)>,
}

pub fn report(
    plan: &Plan,
    source: &dyn Source,
    steps: &Steps,
    census: &Census,
    tally: &Tally,
    context: &Context,
) -> Report {
    let counted = steps
        .list
        .iter()
        .map(|step| (step.action, step.table, step.cause, step.rows.unwrap_or(tally.loaded.rows[step.table])));
    let facts = Facts { plan, source, census, tally, selection: steps, steps: counted.collect() };
    let (dropped, kept): (Vec<TableId>, Vec<TableId>) =
        (0..plan.tables.len()).partition(|&table| plan.tables[table].dropped);
    let is_listed = |&id: &LinkId| {
        [plan.schema.links[id].child, plan.schema.links[id].parent].iter().all(|&table| !plan.tables[table].dropped)
    };
    let mut steps: Vec<Step> = facts.steps.iter().filter_map(|step| facts.step(*step)).collect();
    steps.sort_by_key(|step| step.action != Action::Filter);
    Report {
        tables: kept.into_iter().map(|table| facts.table(table)).collect(),
        dropped: dropped.into_iter().map(|table| facts.name(table)).collect(),
        links: (0..plan.links.len()).filter(is_listed).map(|link| facts.link(link)).collect(),
        steps,
        masks: facts.masks(),
        unmasked: facts.unmasked(),
        config: None,
        merges: Vec::new(),
        notes: context.notes(),
        seconds: context.started.elapsed().as_secs_f64(),
    }
}

fn labels(choices: &[Choice]) -> Option<String> {
    Some(choices.iter().map(Choice::label).collect::<Vec<_>>().join("; ")).filter(|labels| !labels.is_empty())
}

impl Facts<'_> {
    fn name(&self, table: TableId) -> String {
        self.plan.schema.tables[table].name.clone()
    }

    /// The source's rows, and whether they were counted.
    fn source_rows(&self, table: TableId) -> (u64, bool) {
        let kept = self.tally.loaded.rows[table];
        let exact = self.census.exact(table).or(self.plan.tables[table].keeps_everything().then_some(kept));
        exact.map_or((self.plan.schema.tables[table].rows.max(kept), false), |rows| (rows, true))
    }

    /// The links by which step 1 removes rows of the table.
    fn guards(&self, table: TableId) -> impl Iterator<Item = LinkId> {
        let plan = self.plan;
        (0..plan.links.len()).filter(move |&id| {
            let link = &plan.schema.links[id];
            link.child == table && plan.tables[link.parent].restricted && plan.removes_children(id)
        })
    }

    fn step(&self, (action, table, cause, rows): (Action, TableId, Cause, u64)) -> Option<Step> {
        let (schema, part) = (&self.plan.schema, &self.plan.tables[table]);
        let step = Step { action, table: self.name(table), link: None, rule: None, rows };
        Some(match cause {
            // A link that needed nothing new says nothing about the subset's size.
            Cause::Link(_) if action == Action::Need && rows == 0 => return None,
            Cause::Link(link) => Step { link: Some(schema.link_label(link)), ..step },
            Cause::Target(entry) => Step { rule: Some(part.targets[entry].label()), ..step },
            Cause::Table if action == Action::Whole && part.whole && part.restricted => {
                let links: Vec<String> = self.guards(table).map(|link| schema.link_label(link)).collect();
                let link = Some(links.join("; ")).filter(|links| !links.is_empty());
                Step {
                    action: Action::Filter,
                    link,
                    rule: labels(&part.filters),
                    rows: self.source_rows(table).0 - rows,
                    ..step
                }
            }
            Cause::Table => step,
        })
    }

    /// The table's steps of one kind that added rows, the largest first.
    fn added(&self, table: TableId, action: Action) -> Vec<(LinkId, u64)> {
        let own = self.steps.iter().filter(|step| step.0 == action && step.1 == table && step.3 > 0);
        let mut links: Vec<_> =
            own.filter_map(|step| if let Cause::Link(link) = step.2 { Some((link, step.3)) } else { None }).collect();
        links.sort_by_key(|(_, rows)| std::cmp::Reverse(*rows));
        links
    }

    fn why(&self, table: TableId) -> String {
        let (schema, part) = (&self.plan.schema, &self.plan.tables[table]);
        let (gathered, needed) = (self.added(table, Action::Gather), self.added(table, Action::Need));
        let few = |mut names: Vec<String>| {
            names.dedup();
            first_few(&names, 2)
        };
        let plus = |links: &[(LinkId, u64)], word: &str| match links.iter().map(|(_, rows)| rows).sum() {
            0 => String::new(),
            rows => format!(", +{} {word}", thousands(rows)),
        };
        let bare = |table: TableId| schema.tables[table].bare_name.clone();
        match (part.role, part.emptied) {
            (_, None) if self.source_rows(table) == (0, true) => "empty in the source".into(),
            (_, Some(Emptied::Through(link))) => format!("emptied with {}", bare(schema.links[link].parent)),
            (Role::Empty, _) => "empty".into(),
            (Role::Target, _) => {
                let amount = match &part.targets[..] {
                    [only] => {
                        format!("target{}", only.amount().map_or_else(String::new, |amount| format!(" {amount}")))
                    }
                    targets => {
                        let picks = self.steps.iter().filter(|step| (step.0, step.1) == (Action::Pick, table));
                        format!("{} picked by {} targets", thousands(picks.map(|step| step.3).sum()), targets.len())
                    }
                };
                format!("{amount}{}{}", plus(&gathered, "gathered"), plus(&needed, "needed"))
            }
            (Role::Whole, _) if !part.whole => format!("up to the limit{}", plus(&needed, "needed")),
            (Role::Whole, _) if !part.filters.is_empty() => "filtered".into(),
            (Role::Whole, _) if part.restricted => {
                format!(
                    "filtered via {}",
                    few(self.guards(table).map(|link| bare(schema.links[link].parent)).collect())
                )
            }
            (Role::Whole, _) => "whole".into(),
            (Role::Related, _) => "related".into(),
            (Role::Out, _) => "out of the subset".into(),
            _ if !gathered.is_empty() => {
                format!(
                    "via {}{}",
                    few(gathered.iter().map(|(link, _)| schema.link_columns(*link)).collect()),
                    plus(&needed, "needed")
                )
            }
            _ if !needed.is_empty() => {
                format!("needed by {}", few(needed.iter().map(|(link, _)| bare(schema.links[*link].child)).collect()))
            }
            _ => "no row reached".into(),
        }
    }

    fn table(&self, table: TableId) -> TableReport {
        let (source_rows, source_rows_exact) = self.source_rows(table);
        let (rows, role) = (self.tally.loaded.rows[table], self.plan.tables[table].role);
        TableReport { name: self.name(table), rows, source_rows, source_rows_exact, role, why: self.why(table) }
    }

    fn column(&self, table: TableId, column: usize) -> String {
        self.plan.schema.tables[table].columns[column].name.clone()
    }

    fn masks(&self) -> Vec<MaskReport> {
        let masks = &self.plan.masks;
        let mut listed: Vec<_> = masks.all.iter().enumerate().collect();
        listed.retain(|(_, mask)| {
            self.plan.tables[mask.table].may_have_rows() && !masks.stale[mask.table].contains(&mask.column)
        });
        listed.sort_by_key(|(_, mask)| (mask.table, mask.column));
        let reports = listed.into_iter().map(|(id, mask)| {
            let recipe = &masks.families[mask.family].mask.recipe;
            let parent = mask.parents.first().map(|parent| &masks.all[parent.mask]);
            MaskReport {
                table: self.name(mask.table),
                column: self.column(mask.table, mask.column),
                with: recipe.with,
                path: recipe.path.as_ref().map(ToString::to_string),
                follows: parent.map(|own| self.plan.schema.column_label((own.table, own.column))),
                changed: self.tally.changed.as_ref().map(|changed| changed[id]),
            }
        });
        reports.collect()
    }

    fn unmasked(&self) -> Vec<UnmaskedColumn> {
        let with_rows = self.plan.masks.unmasked.iter().filter(|((table, _), _)| self.tally.loaded.rows[*table] > 0);
        let report = |&((table, column), with)| UnmaskedColumn {
            table: self.name(table),
            column: self.column(table, column),
            with,
        };
        with_rows.map(report).collect()
    }

    fn missing_index(&self, id: LinkId) -> Option<String> {
        let (schema, link) = (&self.plan.schema, &self.plan.schema.links[id]);
        let has_step = |action| self.steps.iter().any(|step| (step.0, step.2) == (action, Cause::Link(id)));
        let is_guard = self.plan.tables[link.child].whole && self.guards(link.child).any(|guard| guard == id);
        let ends = [
            (has_step(Action::Gather) || is_guard, &schema.tables[link.child], link.plain_columns().collect()),
            (has_step(Action::Need), &schema.tables[link.parent], schema.keys[link.key].columns.clone()),
        ];
        let mut bare = ends
            .iter()
            .filter(|(is_used, table, columns)| *is_used && !columns.is_empty() && !table.is_indexed(columns));
        bare.next().map(|(_, table, columns)| self.source.index_statement(table, columns))
    }

    fn link(&self, id: LinkId) -> LinkReport {
        let (schema, link) = (&self.plan.schema, &self.plan.schema.links[id]);
        let added = |action| {
            self.steps.iter().filter(|step| (step.0, step.2) == (action, Cause::Link(id))).map(|step| step.3).sum()
        };
        let (columns, references) =
            schema.column_pairs(id).map(|(child, parent)| (child.name.clone(), parent.name.clone())).unzip();
        LinkReport {
            child: self.name(link.child),
            columns,
            parent: self.name(link.parent),
            references,
            when: link.when.clone(),
            declared: link.declared,
            evidence: link.evidence.clone(),
            doubtful: link.is_doubtful,
            counter: self.plan.links[id].counter.map(|column| self.column(link.parent, column)),
            recounted: self.tally.recounted[id],
            optional: self.plan.links[id].is_optional(),
            gather: self.plan.links[id].gather,
            missing_index: self.missing_index(id),
            gathered: added(Action::Gather),
            needed: added(Action::Need),
            cut: self.tally.cut[id],
            orphans: self.selection.encoded_orphans.get(&id).copied().unwrap_or(self.tally.loaded.orphans[id]),
        }
    }
}
