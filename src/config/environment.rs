//! `${NAME}` in `from`, `to`, `seed` and `secret`.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::model::Config;
use crate::error::{Error, Result};

/// What a part of a URL must escape.
pub(super) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const LONGEST_TEXT: usize = 64 << 10;

impl Config {
    /// Replaces `${NAME}` and `${NAME:-default}` in `from`, `to`, `seed` and `secret` with what `lookup` gives.
    /// `$${` stands for `${`.
    pub fn fill(&mut self, lookup: impl Fn(&str) -> Option<String>) -> Result<()> {
        let single = [("from", &mut self.from), ("seed", &mut self.seed), ("secret", &mut self.secret)];
        let single = single.into_iter().filter_map(|(key, text)| Some((key.to_owned(), text.as_mut()?)));
        let destinations = self.to.iter_mut().enumerate().map(|(index, text)| (format!("to[{index}]"), text));
        for (place, text) in single.chain(destinations) {
            *text = filled(text, &lookup).map_err(|error| error.at(place))?;
        }
        Ok(())
    }
}

/// Text that [`Config::fill`] turns back into `text`.
pub fn literal(text: &str) -> String {
    text.replace("${", "$${")
}

fn filled(text: &str, lookup: &impl Fn(&str) -> Option<String>) -> Result<String> {
    if text.len() > LONGEST_TEXT {
        return Err(Error::usage(format!("this is longer than the limit of {} KiB", LONGEST_TEXT >> 10)));
    }
    let (mut result, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            result.extend([before, "${"]);
            rest = after;
            continue;
        }
        let malformed =
            || Error::usage("`${` must start a variable, as in `${NAME}`").with_hint("write `$${` for `${` itself");
        let (variable, after) = after.split_once('}').ok_or_else(malformed)?;
        let (name, default) =
            variable.split_once(":-").map_or((variable, None), |(name, default)| (name, Some(default)));
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(malformed());
        }
        // An empty value is how CI systems pass a secret that does not exist.
        let value = lookup(name).filter(|value| !value.is_empty()).or_else(|| default.map(str::to_owned));
        let value =
            value.ok_or_else(|| Error::usage(format!("the environment variable {name} is not set, or is empty")))?;
        result.push_str(before);
        let in_login = result.split_once("://").is_some_and(|(_, login)| !login.contains(['@', '/']))
            && after.split('/').next().is_some_and(|authority| authority.contains('@'));
        // A variable that is the whole login may hold both the user and the password.
        let is_part = after.starts_with(':') || result.rsplit("://").next().is_some_and(|login| login.contains(':'));
        result.push_str(&if in_login && is_part { utf8_percent_encode(&value, RESERVED).to_string() } else { value });
        rest = after;
    }
    Ok(result + rest)
}
