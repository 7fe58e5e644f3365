//! From the text that a user gives to the text that is stored and shown, which holds no connection and no secret.

use std::sync::LazyLock;

use regex::Regex;

use super::failure::Answer;
use super::jobs::{CONNECTION_KEYS, Rules, unconnected};
use crate::config::{Config, Format};
use crate::db::redact;

static URL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"[A-Za-z]+://[^\s"']+"#).expect("it is valid"));

pub struct Tidied {
    pub text: String,
    /// What was changed, and why.
    pub notes: Vec<String>,
}

/// Comments and layout are kept, unless what must go is tangled up with the rest.
pub fn tidy(rules: &Rules) -> Answer<Tidied> {
    let (document, mut notes) = (&rules.document, Vec::new());
    let given = document.config()?;
    let wanted = Config { secret: None, ..unconnected(given.clone()) };
    let format = document.format();
    if format != Format::Offcut {
        notes.push(format!("Translated from {}'s format.", format.name()));
        notes.extend_from_slice(document.notes());
    }
    if unconnected(given.clone()) != given {
        notes.push("Its source and destinations were left out: here, each run chooses among the connections.".into());
    }
    match (&given.secret, &rules.secret) {
        (_, Some(_)) => notes.push("Its secret is kept apart from the text, and is never shown again.".into()),
        (Some(_), None) => notes
            .push("Its secret was left out: a ruleset cannot read the environment, so give the value itself.".into()),
        (None, None) => {}
    }

    let cut = document.text_without(&[&CONNECTION_KEYS[..], &["secret"]].concat());
    let without_passwords = URL.replace_all(&cut, |url: &regex::Captures<'_>| redact(&url[0])).into_owned();
    let is_faithful = |text: &String| {
        format == Format::Offcut
            && rules.secret.as_ref().is_none_or(|secret| !text.contains(secret))
            && Config::parse(text).is_ok_and(|config| config == wanted)
    };
    let text = [without_passwords, cut].into_iter().find(is_faithful).map_or_else(|| wanted.to_yaml(), Ok)?;
    Ok(Tidied { text, notes })
}
