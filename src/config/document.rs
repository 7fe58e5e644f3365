//! A config together with the text that it came from.

use serde_json::Value;

use super::diagnostic::Diagnostic;
use super::foreign::{Catalog, Format, Translation};
use super::model::Config;
use super::node::{self, Node};
use super::read::Fault;
use super::yaml;
use crate::error::{Error, Result};

/// A parsed config file, ours or another tool's. It can say which line an error is about.
#[derive(Debug, Clone)]
pub struct Document {
    name: String,
    text: String,
    root: Node,
    format: Format,
    translation: Translation,
}

impl Document {
    /// Parses YAML or JSON, and tells its format by its keys. Messages call it `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, Diagnostic> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let parsed = yaml::parse(text);
        let mut root = parsed.map_err(|Fault { error, span }| Diagnostic::new(error, name, text, span, None))?;
        let format = Format::of(&root);
        format.normalize(&mut root);
        let mut document =
            Self { name: name.to_owned(), text: text.to_owned(), root, format, translation: Translation::default() };
        document.translation = document.translated(None).map_err(|fault| document.show(fault))?;
        Ok(document)
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// Whether its translation asks about the source's schema, which [`Job::translate`](crate::Job::translate) reads.
    pub fn needs_schema(&self) -> bool {
        self.translation.asked_for_catalog
    }

    /// As much of the config as is known without the schema. It is good for connecting, never for choosing rows.
    pub fn outline(&self) -> &Config {
        &self.translation.config
    }

    /// The config, with `${NAME}` still to be [filled](Config::fill).
    pub fn config(&self) -> Result<Config, Diagnostic> {
        if self.translation.is_incomplete {
            let message = format!("what this {} config means depends on the database's schema", self.format.name());
            return Err(Error::usage(message).with_hint("give the database with --from URL").into());
        }
        Ok(self.translation.config.clone())
    }

    /// What the user should know about the translation of another tool's config.
    pub fn notes(&self) -> &[String] {
        &self.translation.notes
    }

    /// Finds the line of an error's [place](Error::place). In another tool's config, the place becomes theirs.
    pub fn diagnose(&self, error: Error) -> Diagnostic {
        match error.place().and_then(|place| self.translation.origin(place)) {
            Some(theirs) => self.show(error.at(theirs).into()),
            None => self.show(error.into()),
        }
    }

    /// The text without the lines of some keys at the top. The caller checks that it still says what it should.
    pub fn text_without(&self, keys: &[&str]) -> String {
        let entries = self.root.entries().iter().filter(|entry| keys.contains(&entry.key.as_str()));
        let starts: Vec<usize> = entries.map(|entry| entry.key_span.start).collect();
        let (mut at, mut inside) = (0, false);
        let is_kept = |line: &&str| {
            let goes_on = line.starts_with([' ', '\t', ']', '}']) || line.starts_with("- ");
            inside = starts.contains(&at) || (inside && goes_on);
            at += line.len();
            !inside
        };
        self.text.split_inclusive('\n').filter(is_kept).collect::<String>().trim_start_matches(['\r', '\n']).to_owned()
    }

    pub(crate) fn translate(&mut self, catalog: &dyn Catalog) -> Result<()> {
        self.translation = self.translated(Some(catalog)).map_err(|fault| fault.error)?;
        Ok(())
    }

    fn translated(&self, catalog: Option<&dyn Catalog>) -> Result<Translation, Fault> {
        let mut root = self.root.clone();
        if let node::Value::Map(entries) = &mut root.value {
            entries.retain(|entry| !is_aside(&entry.key));
        }
        self.format.translate(&root, catalog)
    }

    fn show(&self, Fault { error, span }: Fault) -> Diagnostic {
        let span = span.or_else(|| self.root.locate(error.place()?));
        Diagnostic::new(error, &self.name, &self.text, span, Some(&self.root))
    }
}

/// Whether a key at the top is for editors, for a comment in JSON, or a home for anchors.
fn is_aside(key: &str) -> bool {
    // YAML reads a `//` comment and the key after it as one key, which must not vanish.
    let is_one_word = !key.contains(|character: char| character.is_whitespace() || character == '"');
    key == "$schema" || (is_one_word && ["x-", "_", ".", "//"].iter().any(|start| key.starts_with(start)))
}

impl Config {
    /// Reads a config from YAML or JSON, with `${NAME}` still to be [filled](Self::fill).
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        Document::parse("config", text)?.config()
    }

    /// YAML that parses back to this config, without the keys that have their default.
    pub fn to_yaml(&self) -> Result<String> {
        yaml::write(&self.to_json()?)
    }

    /// One key and its value, as block-style YAML.
    pub(crate) fn format_entry(key: &str, value: &Value) -> Result<String> {
        yaml::write(&Value::Object([(key.to_owned(), value.clone())].into_iter().collect()))
    }

    /// A value as flow-style YAML, on one line.
    pub(crate) fn format_inline(value: &Value) -> Result<String> {
        yaml::write_inline(value)
    }

    /// The same as JSON.
    pub fn to_json(&self) -> Result<Value> {
        let plain = |config: &Self| serde_json::to_value(config).map_err(|error| Error::failed(error.to_string()));
        let (mut value, defaults) = (plain(self)?, plain(&Self::default())?);
        if let Some(keys) = value.as_object_mut() {
            keys.retain(|key, value| defaults.get(key) != Some(value));
        }
        drop_empty_fractions(&mut value);
        Ok(value)
    }
}

/// `5.0` becomes `5`.
fn drop_empty_fractions(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < 1e15) {
                *number = (whole as i64).into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(drop_empty_fractions),
        Value::Object(keys) => keys.values_mut().for_each(drop_empty_fractions),
        _ => {}
    }
}
