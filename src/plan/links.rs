//! The config's `links`: new ones, and changes to how declared and inferred ones are followed.

use super::sql::ConfigSql;
use super::{Limit, LinkPlan, names};
use crate::config::{Config, Gather, LinkColumn, LinkRule};
use crate::db::{Field, Read, Source};
use crate::error::{Error, Result};
use crate::schema::{Column, KeyFormat, Kind, Link, LinkId, Operand, Schema, Table, TableId};

/// What the config says of a link's being optional, and where.
pub type Wish = Option<(bool, String)>;

/// The schema with the config's links added, and by link how it is followed and what is wished of it.
pub fn resolve(
    config: &Config,
    source: &dyn Source,
    base_schema: &Schema,
    sql: &mut ConfigSql<'_>,
) -> Result<(Schema, Vec<LinkPlan>, Vec<Wish>)> {
    let mut schema = base_schema.clone();
    let mut plans = vec![LinkPlan::default(); schema.links.len()];
    let mut wishes = vec![None; schema.links.len()];
    let mut added = Vec::new();
    for (index, rule) in config.links.iter().enumerate() {
        let entry = Entry { rule, index };
        let links = entry.find_or_add(&mut schema, sql)?;
        if rule.counter.is_some() && links.len() > 1 {
            return Err(
                entry.refuse("counter", format!("`counter` requires one link, but the entry names {}", links.len()))
            );
        }
        for link in links {
            if link == plans.len() {
                plans.push(LinkPlan::default());
                wishes.push(None);
                added.push((link, entry.place("columns")));
            }
            entry.validate_options(&schema, link)?;
            schema.links[link].is_doubtful |= rule.doubtful;
            if let Some(name) = &rule.counter {
                plans[link].counter = Some(entry.resolve_counter(&schema, &plans, link, name)?);
            }
            plans[link].gather = rule.gather.or(plans[link].gather);
            if let Some(optional) = rule.optional {
                wishes[link] = Some((optional, entry.place("optional")));
            }
            if rule.clear {
                if rule.optional == Some(false) {
                    return Err(entry.refuse("clear", "`clear` makes the link optional"));
                }
                (plans[link].clear, wishes[link]) = (true, Some((true, entry.place("clear"))));
            }
            let order_by = sql.order_by(schema.links[link].child, &rule.order_by, entry.place("order_by"))?;
            match rule.limit {
                Some(rows) => plans[link].limit = Some(Limit { rows, order_by }),
                None if order_by.is_some() => return Err(entry.refuse("order_by", "`order_by` goes with `limit`")),
                None => {}
            }
        }
    }
    sql.check()?;
    added.into_iter().try_for_each(|(link, place)| refuse_incomparable(source, &schema, link, place))?;
    Ok((schema, plans, wishes))
}

/// Has the server compare a new link's columns with its parent's, on no rows.
fn refuse_incomparable(source: &dyn Source, schema: &Schema, link: LinkId, place: String) -> Result<()> {
    if schema.links[link].format().is_some()
        || schema
            .column_pairs(link)
            .all(|(child, parent)| child.type_name == parent.type_name && child.kind != Kind::Json)
    {
        return Ok(());
    }
    let read = Read { limit: Some(0), ..Read::all(schema.links[link].child, vec![Field::Parent(link)]) };
    source.read(schema, &[read], &mut |_, _, _| Ok(())).map_err(|error| {
        let hint = "if the types differ, convert the child's column: `columns: [{sql: \"CAST(...)\"}]`, or `prefix: \"\"` \
                    for a key that is stored as text";
        error.doing(format!("checking {}", schema.link_label(link))).at(place).with_hint(hint)
    })
}

struct Entry<'a> {
    rule: &'a LinkRule,
    index: usize,
}

impl Entry<'_> {
    fn place(&self, key: &str) -> String {
        format!("links[{}].{key}", self.index)
    }

    fn refuse(&self, key: &str, message: impl Into<String>) -> Error {
        Error::usage(message).at(self.place(key))
    }

    fn find_or_add(&self, schema: &mut Schema, sql: &mut ConfigSql<'_>) -> Result<Vec<LinkId>> {
        let rule = self.rule;
        let table = |name: &str, key: &str| names::table(schema, name).map_err(|error| error.at(self.place(key)));
        if rule.child.is_empty() {
            return Err(self.refuse("child", "a link needs a `child`"));
        }
        let child = table(&rule.child, "child")?;
        let format = self.parse_format()?;
        let is_path = format.as_ref().is_some_and(KeyFormat::is_path);
        let parent = rule.parent.as_deref().map(|name| table(name, "parent")).transpose()?.or(is_path.then_some(child));
        let column = |table: TableId, name: &str, place: String| {
            names::column(&schema.tables[table], name).map_err(|error| error.at(place))
        };
        let columns = (rule.columns.iter().enumerate())
            .map(|(index, written)| match (written, self.place(&format!("columns[{index}]"))) {
                (LinkColumn::Name(name), place) => column(child, name, place).map(Operand::Column),
                (LinkColumn::Sql { sql: text }, place) => sql.expression(child, text, place),
            })
            .collect::<Result<Vec<Operand>>>()?;
        let references = match parent {
            Some(parent) => (rule.references.iter().enumerate())
                .map(|(index, name)| column(parent, name, self.place(&format!("references[{index}]"))))
                .collect::<Result<Vec<usize>>>()?,
            None if rule.references.is_empty() => Vec::new(),
            None => return Err(self.refuse("references", "`references` goes with `parent`")),
        };
        let when = sql.condition(child, &rule.when, self.place("when"))?;

        let is_same = |written: &Operand, known: &Operand| {
            written == known || (written.column().is_some() && written.column() == known.column())
        };
        let is_meant = |link: &Link| {
            let pairs = || link.columns.iter().zip(&schema.keys[link.key].columns);
            let has_pair = |(column, reference)| pairs().any(|known| is_same(column, known.0) && known.1 == reference);
            let is_inferred = link.evidence.is_some() && (parent.is_none() || columns.is_empty());
            link.child == child
                && parent.map_or(!columns.is_empty(), |parent| link.parent == parent)
                && (link.when == when || (when.is_none() && (link.declared || is_inferred)))
                && (format.is_none() || link.format() == format.as_ref())
                && (columns.is_empty() || link.columns.len() == columns.len())
                && columns.iter().all(|column| link.columns.iter().any(|known| is_same(column, known)))
                && columns.iter().zip(&references).all(has_pair)
        };
        let known: Vec<LinkId> = (0..schema.links.len()).filter(|&id| is_meant(&schema.links[id])).collect();
        if rule.ignore {
            // The inferred links that it names were never added to the schema.
            return match known.iter().find(|&&id| schema.links[id].declared) {
                Some(&id) => {
                    let message = format!("`ignore` rejects inferred links, but {} is declared", schema.link_label(id));
                    Err(self.refuse("ignore", message).with_hint("use `gather: never` or `optional: true`"))
                }
                None if columns.is_empty() && parent.is_none() => {
                    Err(self.refuse("ignore", "`ignore` requires `columns` or `parent`"))
                }
                None => Ok(Vec::new()),
            };
        }
        if !known.is_empty() {
            return Ok(known);
        }
        let Some(parent) = parent.filter(|_| !columns.is_empty()) else {
            return Err(self.no_such_key(schema, child));
        };
        let references = match references.is_empty() {
            true if is_path && parent == child => columns.iter().filter_map(Operand::column).collect(),
            true => schema.tables[parent].primary_key.clone(),
            false => references,
        };
        if references.is_empty() {
            let message = format!("{} has no primary key", schema.tables[parent].name);
            return Err(self.refuse("parent", message).with_hint("name its columns with `references`"));
        }
        if references.len() != columns.len() {
            let message = format!("the link has {} column(s), but refers to {}", columns.len(), references.len());
            return Err(self.refuse("columns", message));
        }
        let columns =
            self.apply_format(&schema.tables[child], columns, &schema.tables[parent].columns[references[0]], format)?;
        let key = schema.key(parent, references, None);
        schema.links.push(Link::undeclared(child, columns, parent, key, when));
        Ok(vec![schema.links.len() - 1])
    }

    /// The format that the entry's keys declare, if any.
    fn parse_format(&self) -> Result<Option<KeyFormat>> {
        let rule = self.rule;
        let formats = [
            ("json_array", rule.json_array.then_some(KeyFormat::Array)),
            ("separator", rule.separator.clone().map(KeyFormat::Separated)),
            ("prefix", rule.prefix.clone().map(KeyFormat::Prefixed)),
            ("path_separator", rule.path_separator.clone().map(KeyFormat::PathSeparator)),
            ("path_step", rule.path_step.map(|step| KeyFormat::PathStep(step.into()))),
        ];
        let mut given = formats.into_iter().filter_map(|(key, format)| Some((key, format?)));
        match (given.next(), given.next()) {
            (Some((first, _)), Some((second, _))) => {
                Err(self.refuse(second, format!("`{first}` and `{second}` cannot be combined")))
            }
            (Some((key, KeyFormat::Separated(text) | KeyFormat::PathSeparator(text))), _) if text.is_empty() => {
                Err(self.refuse(key, format!("`{key}` is empty")))
            }
            (Some((key, KeyFormat::PathStep(0))), _) => Err(self.refuse(key, "`path_step` is 0; the minimum is 1")),
            (format, _) => Ok(format.map(|(_, format)| format)),
        }
    }

    /// The operands of a new link, given the `format` that the entry declares or that the column's type implies.
    fn apply_format(
        &self,
        child: &Table,
        columns: Vec<Operand>,
        referenced: &Column,
        format: Option<KeyFormat>,
    ) -> Result<Vec<Operand>> {
        let is_container = |column: &Column| matches!(column.kind, Kind::Array(_) | Kind::Json);
        let (column, format) = match (&columns[..], format) {
            (&[Operand::Column(column)], Some(format)) => (column, format),
            (&[Operand::Column(column)], None) if is_container(&child.columns[column]) && !is_container(referenced) => {
                (column, KeyFormat::Array)
            }
            (_, None) => return Ok(columns),
            (_, Some(_)) => {
                return Err(self.refuse("columns", "a list, a prefix or a path requires exactly one column name"));
            }
        };
        let is_supported = match referenced.kind {
            Kind::Int { .. } | Kind::Text { .. } | Kind::Bytes { .. } | Kind::Uuid | Kind::Any => true,
            Kind::Decimal { digits } => digits.is_none_or(|(_, scale)| scale == 0),
            _ => format.is_path() && referenced.is_typed_like(&child.columns[column]),
        };
        if !is_supported {
            let message = format!(
                "a list, a prefix or a path must refer to an integer, text or UUID column, but {} is {}",
                referenced.name, referenced.type_name
            );
            return Err(self.refuse("parent", message));
        }
        Ok(vec![Operand::Encoded { column, format }])
    }

    /// Rejects the options that contradict the kind of the link.
    fn validate_options(&self, schema: &Schema, id: LinkId) -> Result<()> {
        let rule = self.rule;
        let link = &schema.links[id];
        let refuse = |key: &str, reason: &str| {
            self.refuse(key, format!("`{key}` does not apply to {}: {reason}", schema.link_label(id)))
        };
        if rule.doubtful && link.declared {
            return Err(refuse("doubtful", "the database declares it"));
        }
        if rule.limit.is_some() && link.is_list() {
            return Err(refuse("limit", "a child has several parents"));
        }
        let options = [
            ("gather", rule.gather.is_some_and(|gather| gather != Gather::Never)),
            ("optional", rule.optional == Some(true)),
            ("clear", rule.clear),
        ];
        match options.into_iter().find(|(_, is_set)| *is_set && (link.is_doubtful || rule.doubtful)) {
            Some((key, _)) => Err(refuse(key, "it is doubtful")
                .with_hint("to confirm the link, give its `columns` and `parent`, without `doubtful`")),
            None => Ok(()),
        }
    }

    /// The parent's column that `counter` names.
    fn resolve_counter(&self, schema: &Schema, plans: &[LinkPlan], id: LinkId, name: &str) -> Result<usize> {
        let parent = schema.links[id].parent;
        let table = &schema.tables[parent];
        let index = names::column(table, name).map_err(|error| error.at(self.place("counter")))?;
        let column = &table.columns[index];
        let is_counter_of = |other: LinkId| plans[other].counter == Some(index) && schema.links[other].parent == parent;
        let reason = if !matches!(column.kind, Kind::Int { .. }) {
            format!("its type is {}, not an integer", column.type_name)
        } else if column.generated {
            "it is generated".to_owned()
        } else if schema.is_linked(parent, index) || table.keys().any(|key| key.contains(&index)) {
            "it is part of a key or a link".to_owned()
        } else if let Some(other) = (0..plans.len()).find(|&other| other != id && is_counter_of(other)) {
            format!("it already counts {}", schema.link_label(other))
        } else {
            return Ok(index);
        };
        Err(self.refuse("counter", format!("{} cannot be a counter: {reason}", schema.column_label((parent, index)))))
    }

    fn no_such_key(&self, schema: &Schema, child: TableId) -> Error {
        let own = (0..schema.links.len()).filter(|&id| schema.links[id].child == child);
        let own: Vec<String> = own.map(|id| schema.link_label(id)).collect();
        let declared = if own.is_empty() { String::new() } else { format!("; its keys are {}", own.join(", ")) };
        self.refuse("columns", format!("{} declares no such key", schema.tables[child].name))
            .with_hint(format!("a new link needs both `columns` and `parent`{declared}"))
    }
}
