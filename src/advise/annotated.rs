//! A config whose entries have reasons, and its YAML with each reason as a comment.

use std::collections::BTreeMap;

use serde_json::Value;

use super::choose::rule as build_link_rule;
use crate::config::{Config, LinkRule, Pattern, Rule};
use crate::error::Result;
use crate::report::printable;
use crate::schema::Schema;

#[derive(Debug, Clone, Default)]
pub struct AnnotatedConfig {
    pub config: Config,
    /// By the key of a list, and the index of an entry.
    pub reasons: BTreeMap<(&'static str, usize), String>,
}

impl AnnotatedConfig {
    /// Returns the target's index.
    pub fn add_target(&mut self, rule: Rule, reason: &str) -> usize {
        self.reasons.insert(("targets", self.config.targets.len()), reason.to_owned());
        self.config.targets.push(rule);
        self.config.targets.len() - 1
    }

    pub fn add_whole(&mut self, table: Pattern, reason: &str) {
        self.reasons.insert(("whole", self.config.whole.len()), reason.to_owned());
        self.config.whole.push(table);
    }

    pub fn add_empty(&mut self, table: Pattern, reason: &str) {
        self.reasons.insert(("empty", self.config.empty.len()), reason.to_owned());
        self.config.empty.push(table);
    }

    pub fn add_link(&mut self, rule: LinkRule, reason: &str) {
        self.reasons.insert(("links", self.config.links.len()), reason.to_owned());
        self.config.links.push(rule);
    }

    /// YAML that gives the same rows. The inferred links of `schema` become entries of `links`.
    pub fn format_yaml(&self, schema: &Schema) -> Result<String> {
        let annotated = self.add_inferred_links(schema);
        let Value::Object(keys) = annotated.config.to_json()? else { return annotated.config.to_yaml() };
        let mut text = String::new();
        for (key, value) in keys {
            let Some(key) = ["targets", "whole", "empty", "links"].into_iter().find(|list| *list == key) else {
                text += &Config::format_entry(&key, &value)?;
                continue;
            };
            text += &format!("{key}:\n");
            for (index, entry) in value.as_array().into_iter().flatten().enumerate() {
                let lines = if key == "links" {
                    format!("  - {}", Config::format_inline(entry)?)
                } else {
                    let list = Config::format_entry(key, &Value::Array(vec![entry.clone()]))?;
                    list.split_once('\n').map_or("", |(_, lines)| lines).trim_end().to_owned()
                };
                let reason = annotated.reasons.get(&(key, index));
                text += &format!(
                    "{lines}{}\n",
                    reason.map_or_else(String::new, |reason| format!("  # {}", printable(reason)))
                );
            }
        }
        Ok(text)
    }

    /// The inferred links come first, as an entry of the user's may change one of them without naming its parent.
    fn add_inferred_links(&self, schema: &Schema) -> Self {
        let mut result = self.clone();
        result.reasons.retain(|(list, _), _| *list != "links");
        let mut entries: Vec<Option<LinkRule>> =
            std::mem::take(&mut result.config.links).into_iter().map(Some).collect();
        let get_reason = |index: usize| self.reasons.get(&("links", index));
        for (id, link) in schema.links.iter().enumerate() {
            let Some(evidence) = &link.evidence else { continue };
            let definition = build_link_rule(schema, id);
            let is_same_link =
                |rule: &LinkRule| LinkRule { gather: None, limit: None, counter: None, ..rule.clone() } == definition;
            let has_options = |&index: &usize| {
                entries[index].as_ref().is_some_and(|rule| rule.child == definition.child && is_same_link(rule))
            };
            let index = (0..entries.len()).find(has_options);
            let reason = index.and_then(get_reason).map_or_else(String::new, |reason| format!("; {reason}"));
            let rule = index.and_then(|index| entries[index].take()).unwrap_or(definition);
            result.add_link(rule, &format!("{evidence}{reason}"));
        }
        for (index, rule) in entries.into_iter().enumerate() {
            match (rule, get_reason(index)) {
                (Some(rule), Some(reason)) => result.add_link(rule, reason),
                (rule, _) => result.config.links.extend(rule),
            }
        }
        result
    }
}
