//! The config's SQL: tidied, its `:'NAME'` variables filled in, and checked by the server.

use crate::config::Config;
use crate::db::{Snippet, SnippetKind, Source};
use crate::error::{Error, Result};
use crate::schema::{Operand, TableId};

/// Prepares pieces of SQL, and remembers them so that the server can check them all at once.
pub struct ConfigSql<'a> {
    config: &'a Config,
    source: &'a dyn Source,
    unchecked: Vec<Snippet>,
}

impl<'a> ConfigSql<'a> {
    pub fn new(config: &'a Config, source: &'a dyn Source) -> Self {
        Self { config, source, unchecked: Vec::new() }
    }

    pub fn condition(&mut self, table: TableId, sql: &Option<String>, place: String) -> Result<Option<String>> {
        self.snippet(table, SnippetKind::Condition, &["where"], sql, place)
    }

    pub fn order_by(&mut self, table: TableId, sql: &Option<String>, place: String) -> Result<Option<String>> {
        self.snippet(table, SnippetKind::OrderBy, &["order", "by"], sql, place)
    }

    /// An expression, checked at once since its type is needed.
    pub fn expression(&self, table: TableId, sql: &str, place: String) -> Result<Operand> {
        let sql = self.fill(sql, &place)?;
        let mut result = self.source.describe(table, &sql).map_err(|error| error.at(place))?;
        result.name.clone_from(&sql);
        Ok(Operand::Sql { sql, result })
    }

    /// Has the server check every condition and ordering given so far.
    pub fn check(&mut self) -> Result<()> {
        self.source.check(&std::mem::take(&mut self.unchecked))
    }

    fn snippet(
        &mut self,
        table: TableId,
        kind: SnippetKind,
        keywords: &[&str],
        sql: &Option<String>,
        place: String,
    ) -> Result<Option<String>> {
        let Some(sql) = sql else { return Ok(None) };
        let sql = self.fill(without_keywords(sql, keywords), &place)?;
        self.unchecked.push(Snippet { table, kind, sql: sql.clone(), place });
        Ok(Some(sql))
    }

    /// The SQL with its variables filled in, and without semicolons at its end.
    pub fn fill(&self, sql: &str, place: &str) -> Result<String> {
        let literal = |name: &str| match self.config.set.get(name) {
            Some(value) => Ok(self.source.literal(value)),
            None => Err(Error::usage(format!(":'{name}' has no value")).with_hint(format!("pass --set {name}=VALUE"))),
        };
        match fill(sql, literal) {
            Ok(sql) if sql.is_empty() => Err(Error::usage("the SQL is empty").at(place)),
            filled => filled.map_err(|error| error.at(place)),
        }
    }
}

/// Whether the SQL holds this name as a word, in any letter case, be it quoted or not.
pub fn mentions(sql: &str, name: &str) -> bool {
    let plain = |text: &str| text.to_lowercase().replace(['"', '`'], " ").replace("  ", " ");
    let (sql, name) = (plain(sql), plain(name));
    let is_edge = |next: Option<char>| next.is_none_or(|next| !next.is_alphanumeric() && next != '_');
    sql.match_indices(&name)
        .any(|(at, _)| is_edge(sql[..at].chars().next_back()) && is_edge(sql[at + name.len()..].chars().next()))
}

/// The SQL after these words, if it starts with them.
fn without_keywords<'a>(sql: &'a str, keywords: &[&str]) -> &'a str {
    let after = keywords.iter().try_fold(sql, |rest, keyword| {
        let (word, rest) = rest.trim_start().split_at_checked(keyword.len())?;
        (word.eq_ignore_ascii_case(keyword) && rest.starts_with(|c: char| c.is_whitespace() || c == '('))
            .then_some(rest)
    });
    after.unwrap_or(sql)
}

/// Replaces each `:'NAME'` outside quotes and comments, and drops the semicolons that end the SQL.
fn fill(sql: &str, literal: impl Fn(&str) -> Result<String>) -> Result<String> {
    let (mut out, mut rest) = (String::new(), sql);
    // Where the semicolons start, if nothing but comments has followed them.
    let mut end = None;
    while let Some(first) = rest.chars().next() {
        let through =
            |open: usize, close: &str| rest[open..].find(close).map_or(rest.len(), |at| open + at + close.len());
        if let Some(name) = variable(rest) {
            out.push_str(&literal(name)?);
            (rest, end) = (&rest[name.len() + 3..], None);
            continue;
        }
        let (length, is_code) = match first {
            '\'' | '"' | '`' => (through(1, &rest[..1]), true),
            '$' if rest.starts_with("$$") => (through(2, "$$"), true),
            '-' if rest.starts_with("--") => (through(2, "\n"), false),
            '/' if rest.starts_with("/*") => (through(2, "*/"), false),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        if is_code {
            end = if first == ';' { end.or(Some(out.len())) } else { None };
        }
        out.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    Ok(out[..end.unwrap_or(out.len())].trim().to_owned())
}

/// The name in the `:'NAME'` that `sql` starts with.
fn variable(sql: &str) -> Option<&str> {
    let (name, _) = sql.strip_prefix(":'")?.split_once('\'')?;
    (!name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_')).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sql_is_tidied_and_filled() {
        let tidy = |sql| fill(without_keywords(sql, &["where"]), |name| Ok(format!("<{name}>"))).unwrap();
        assert_eq!(tidy(" WHERE a = :'id' ; -- done\n"), "a = <id>");
        assert_eq!(tidy("where(a) -- it's :'id'"), "(a) -- it's :'id'");
        assert_eq!(tidy("whereabouts = ':''id'';'"), "whereabouts = ':''id'';'");
        assert_eq!(tidy("t = '12:' || 'x' and u = :'é'::int;;"), "t = '12:' || 'x' and u = <é>::int");
        assert_eq!(tidy("a; b"), "a; b");
    }
}
