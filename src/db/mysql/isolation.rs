//! The boundary of a run on a server that has other databases.
//!
//! Foreign keys can lead a run into other databases. It may read those, and writes only to those that the user named.
//! The routines and triggers of a copy can name other databases too, the source among them.

use std::collections::BTreeSet;

use super::catalog::SYSTEM_DATABASES;
use super::connect::Server;
use super::objects::Object;
use super::text::{Token, TokenKind, quote};
use crate::config::Pattern;

/// Whether the URL of `server` names `database`, in its path or in `databases`.
pub fn is_named_by_url(server: &Server, database: &str) -> bool {
    let listed = server.settings.databases.iter().map(|(name, _)| name);
    listed.chain([&server.settings.database]).any(|name| server.fold(name) == server.fold(database))
}

/// Whether a shrink may change `database`: the URL names it, or a rule that removes rows does.
pub fn may_shrink_database(server: &Server, database: &str) -> bool {
    let config = &server.context.config;
    let rules = config.targets.iter().chain(&config.filters).map(|rule| &rule.tables);
    is_named_by_url(server, database) || is_named_by_patterns(rules.chain(&config.empty).chain(&config.drop), database)
}

/// Whether a run may write the copy of the source's `database`: either URL names it, or a rule that keeps rows does.
pub fn may_copy_database(source: &Server, destination: &Server, database: &str) -> bool {
    let config = &source.context.config;
    let rules = config.targets.iter().chain(&config.filters).chain(&config.gather_filters).map(|rule| &rule.tables);
    is_named_by_url(source, database)
        || destination.settings.databases.iter().any(|(name, _)| name == database)
        || is_named_by_patterns(rules.chain(&config.whole), database)
}

/// Whether one of `patterns` writes a table or a glob as `database.table`.
pub fn is_named_by_patterns<'a>(patterns: impl Iterator<Item = &'a Pattern>, database: &str) -> bool {
    let mut names = patterns.filter_map(|pattern| match pattern {
        Pattern::Table(name) | Pattern::Glob(name) => Some(name),
        Pattern::Regex(_) | Pattern::Column(_) => None,
    });
    names.any(|name| is_qualified_by(name, database))
}

/// Whether `name`, as the config writes it, starts with `database` and a dot.
pub fn is_qualified_by(name: &str, database: &str) -> bool {
    let spellings = [database.to_owned(), format!("\"{database}\""), quote(database)];
    spellings.iter().any(|spelling| name.strip_prefix(spelling).is_some_and(|rest| rest.starts_with('.')))
}

/// The databases that `object` refers to, in lower case and less the server's own.
///
/// One of `known_databases` is also found where it is not certain to be a database: in any qualified name, and in the
/// strings of a program that can run them as SQL.
pub fn find_referenced_databases(object: &Object, known_databases: &[String]) -> BTreeSet<String> {
    const TABLE_KEYWORDS: [&str; 9] =
        ["FROM", "JOIN", "INTO", "UPDATE", "TABLE", "TRUNCATE", "CALL", "INSERT", "REPLACE"];
    let tokens = object.tokens();
    let is_symbol = |index: usize, symbol: &str| tokens.get(index).is_some_and(|token| token.is(symbol));
    let get_name = |index: usize| tokens.get(index).and_then(Token::name).map(|name| name.to_lowercase());
    let is_first_part = |index: &usize| *index > 0 && !tokens[index - 1].is_any(&[".", "@"]);
    let first_parts = || (0..tokens.len()).filter(is_first_part);
    // A name that also stands alone may be a table or an alias, which a column follows.
    let unqualified_names: BTreeSet<String> =
        first_parts().filter(|index| !is_symbol(index + 1, ".")).filter_map(get_name).collect();
    let known_databases: Vec<String> = known_databases.iter().map(|name| name.to_lowercase()).collect();

    let mut databases = BTreeSet::new();
    for index in first_parts().filter(|&index| is_symbol(index + 1, ".") && get_name(index + 2).is_some()) {
        let Some(name) = get_name(index).filter(|name| !name.bytes().all(|byte| byte.is_ascii_digit())) else {
            continue;
        };
        let previous = tokens[..index].iter().rfind(|token| !token.is("("));
        let follows_keyword = previous.is_some_and(|token| token.is_any(&TABLE_KEYWORDS));
        let is_known = known_databases.contains(&name);
        let may_be_table = unqualified_names.contains(&name) || ["new", "old"].contains(&name.as_str());
        let is_database = is_symbol(index + 3, ".")
            || is_symbol(index + 3, "(")
            || is_known && tokens[index - 1].is_any(&TABLE_KEYWORDS)
            || !may_be_table && (is_known || follows_keyword);
        databases.extend(is_database.then_some(name));
    }

    // Triggers and functions cannot run dynamic SQL, even through a procedure.
    let has_keyword = |keywords: &[&str]| tokens.iter().any(|token| token.is_any(keywords));
    if !object.is("TRIGGER") && !object.is("FUNCTION") && has_keyword(&["PREPARE", "EXECUTE", "CALL"]) {
        let strings = tokens.iter().filter(|token| token.kind == TokenKind::Text);
        let strings: Vec<String> = strings.map(|token| token.unquoted().to_lowercase()).collect();
        let is_in_a_string = |name: &String| strings.iter().any(|string| contains_database_name(string, name));
        databases.extend(known_databases.into_iter().filter(is_in_a_string));
    }
    databases.retain(|name| !SYSTEM_DATABASES.contains(&name.as_str()));
    databases
}

/// Whether `string` is the name `database` alone, or has it as a qualifier.
fn contains_database_name(string: &str, database: &str) -> bool {
    let unquoted = string.replace(['`', '"'], "");
    let is_name_character = |character: char| character.is_alphanumeric() || "_$.@".contains(character);
    unquoted.trim() == database
        || unquoted.match_indices(database).any(|(start, _)| {
            !unquoted[..start].ends_with(is_name_character)
                && unquoted[start + database.len()..].trim_start().starts_with('.')
        })
}
