//! DataMasque's ruleset with a `subset` task. Its patterns and its roots depend on the schema.

mod graphs;
mod patterns;

use serde::Deserialize;
use serde::de::IgnoredAny;

use self::patterns::Entry;
use super::draft::{Catalog, Draft, Unused, placed, refusal};
use crate::config::node::Node;
use crate::config::read::{Fault, read};
use crate::config::{Others, Pattern};
use crate::error::Result;

pub const MARKS: &[&str] = &["tasks"];

/// Where the one task is.
const TASK: &str = "tasks[0]";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Ruleset {
    version: Option<String>,
    name: Unused,
    tasks: Vec<Task>,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Task {
    #[serde(rename = "type")]
    _kind: Unused,
    name: Unused,
    mode: Option<Mode>,
    defaults: Defaults,
    include: Vec<Entry>,
    skip: Vec<Entry>,
    drop: Vec<Entry>,
    truncate: Vec<Entry>,
    additional_cascades: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    InPlace,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Defaults {
    target_percent: Option<f64>,
    batch_size: Option<u64>,
}

/// What the task's lists say of a table.
#[derive(Clone, Copy, PartialEq)]
enum List {
    Include,
    Skip,
    Truncate,
    Drop,
}

/// The entry that decides a table's fate.
#[derive(Clone)]
struct Mention {
    list: List,
    place: String,
    by_name: bool,
    percent: Option<f64>,
}

pub fn translate(root: &Node, draft: &mut Draft<'_>) -> Result<(), Fault> {
    refuse_other_tasks(root)?;
    let ruleset: Ruleset = read(root)?;
    if ruleset.version.is_some_and(|version| !matches!(version.trim(), "1" | "1.0")) {
        return Err(refusal("version", "only version 1.0 of DataMasque's rulesets is supported").into());
    }
    let task = match &ruleset.tasks[..] {
        [task] => task,
        [] => return Err(refusal("tasks", "the ruleset has no `subset` task").into()),
        _ => return Err(refusal("tasks[1]", "a ruleset may have only one `subset` task").into()),
    };
    task.check()?;
    draft.without_effect([("name", ruleset.name.or(task.name))]);
    draft.config.batch_size = task.defaults.batch_size;
    draft.config.others = Some(Others::Related);
    let Some(catalog) = draft.catalog() else { return Ok(()) };
    let mentions = task.mentions(catalog)?;
    for (table, mention) in mentions.iter().enumerate() {
        let name = || Pattern::Table(catalog.spelling(table));
        match mention {
            Some(Mention { list: List::Skip, place, .. }) => draft.whole(name(), place),
            Some(Mention { list: List::Truncate, place, .. }) => draft.empty(name(), place),
            Some(Mention { list: List::Drop, place, .. }) => draft.drop(name(), place),
            Some(Mention { list: List::Include, .. }) | None => {}
        }
    }
    Ok(graphs::translate(&mentions, task.defaults.target_percent, catalog, draft)?)
}

/// Looks at each task's type first, as the keys of another type would only be reported as unknown.
fn refuse_other_tasks(root: &Node) -> Result<()> {
    for (place, task) in placed("tasks", root.get("tasks").map_or(&[][..], Node::items)) {
        match task.get("type").and_then(Node::text) {
            Some(kind) if kind.trim().eq_ignore_ascii_case("subset") => {}
            Some(kind) => {
                return Err(refusal(format!("{place}.type"), format!("tasks of type `{kind}` are not supported"))
                    .with_hint(
                        "only `subset` is; to mask, convert the ruleset with `offcut convert` and add `masks`",
                    ));
            }
            None => return Err(refusal(place, "the task needs `type: subset`")),
        }
    }
    Ok(())
}

fn check_percent(percent: Option<f64>, place: &str) -> Result<()> {
    match percent {
        Some(percent) if percent.fract() != 0.0 || !(1.0..=99.0).contains(&percent) => {
            Err(refusal(format!("{place}.target_percent"), "`target_percent` is a whole number from 1 to 99"))
        }
        _ => Ok(()),
    }
}

impl Task {
    fn entries(&self) -> impl Iterator<Item = (List, String, &Entry)> {
        let lists = [
            (List::Include, "include", &self.include),
            (List::Skip, "skip", &self.skip),
            (List::Truncate, "truncate", &self.truncate),
            (List::Drop, "drop", &self.drop),
        ];
        lists.into_iter().flat_map(|(list, key, entries)| {
            entries.iter().enumerate().map(move |(index, entry)| (list, format!("{TASK}.{key}[{index}]"), entry))
        })
    }

    /// The refusals that need no schema.
    fn check(&self) -> Result<()> {
        let (None | Some(Mode::InPlace)) = self.mode;
        if !self.additional_cascades.is_empty() {
            return Err(refusal(format!("{TASK}.additional_cascades"), "`additional_cascades` is not supported")
                .with_hint("give the keys that the database does not declare with --links FILE"));
        }
        if self.include.is_empty() {
            return Err(refusal(format!("{TASK}.include"), "the task needs at least one entry in `include`"));
        }
        if self.defaults.batch_size.is_some_and(|rows| !(1..=1_000_000).contains(&rows)) {
            return Err(refusal(format!("{TASK}.defaults.batch_size"), "`batch_size` is from 1 to 1,000,000"));
        }
        check_percent(self.defaults.target_percent, &format!("{TASK}.defaults"))?;
        for (list, place, entry) in self.entries() {
            entry.check(&place)?;
            check_percent(entry.target_percent, &place)?;
            if list != List::Include && entry.target_percent.is_some() {
                return Err(refusal(
                    format!("{place}.target_percent"),
                    "only an entry of `include` takes `target_percent`",
                ));
            }
        }
        Ok(())
    }

    /// By table. A name wins over a pattern, and among patterns any other list wins over `include`.
    fn mentions(&self, catalog: &dyn Catalog) -> Result<Vec<Option<Mention>>> {
        let mut mentions: Vec<Option<Mention>> = vec![None; catalog.schema().tables.len()];
        let (names, patterns): (Vec<_>, Vec<_>) = self.entries().partition(|(_, _, entry)| entry.is_name());
        for (list, place, entry) in names.into_iter().chain(patterns) {
            let new = Mention { list, place, by_name: entry.is_name(), percent: entry.target_percent };
            for table in entry.tables(catalog, &new.place)? {
                // An application does not start without its ledger, so only its name can include it.
                let spared = list == List::Include && !new.by_name && catalog.is_ledger(table);
                let wins = match &mentions[table] {
                    None => !spared,
                    Some(old) if old.by_name && !new.by_name => false,
                    Some(old) if old.list == list => old.percent.is_none() && new.percent.is_some(),
                    Some(old) if old.list == List::Include && !old.by_name => true,
                    Some(old) => {
                        let name = &catalog.schema().tables[table].name;
                        return Err(refusal(&new.place, format!("{name} is also listed at {}", old.place))
                            .with_hint("name the table with `table`, in one list only"));
                    }
                };
                if wins {
                    mentions[table] = Some(new.clone());
                }
            }
        }
        Ok(mentions)
    }
}
