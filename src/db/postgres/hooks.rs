//! The config's SQL for the destination.
//!
//! Hooks run inside the load's transaction, so their effects are published together with the rows. The one exception
//! is a VACUUM statement in `sql.after`, which no transaction can hold. It alone runs after the commit, and the other
//! statements of its entry still run before.

use super::definition::Object;
use super::wire::Client;
use super::{block, session};
use crate::error::{Doing, Result};

/// The entries of one list under `sql`. They run inside the load's transaction, with the login's own search path.
pub fn statements(name: &str, hooks: &[String]) -> Vec<Object> {
    let build_object = |(index, hook): (usize, &String)| {
        let (deferred, immediate): (Vec<&str>, Vec<&str>) =
            split_statements(hook).into_iter().partition(|statement| name == "after" && is_vacuum(statement));
        // The server checks a VACUUM's syntax and options before it refuses to run it in a transaction.
        let checks =
            deferred.iter().map(|statement| block(statement, "EXCEPTION WHEN active_sql_transaction THEN NULL;"));
        // With `row_security` off, a statement fails if a policy would make it skip rows. A check that the hook left
        // deferred would stop any later ALTER TABLE, or fail only at the commit.
        let sql = format!(
            "SET LOCAL search_path TO DEFAULT;\nSET LOCAL row_security = off;\n{}{}\
             SET CONSTRAINTS ALL IMMEDIATE;\nSET LOCAL row_security TO DEFAULT;\n{}",
            checks.collect::<String>(),
            block(&immediate.join(";"), ""),
            session::set_search_path("LOCAL", "")
        );
        Object { verb: "running", ..Object::new(format!("sql.{name}[{index}]"), sql) }
    };
    hooks.iter().enumerate().map(build_object).collect()
}

/// The statements of `sql.after` that no transaction may hold, and so run once the load is committed.
pub fn after_commit(hooks: &[String]) -> impl Iterator<Item = &str> {
    hooks.iter().flat_map(|hook| split_statements(hook)).filter(|statement| is_vacuum(statement))
}

/// Runs the statements of [`after_commit`].
pub fn run_after_commit(client: &mut Client, hooks: &[String]) -> Result<()> {
    for (index, hook) in hooks.iter().enumerate() {
        for statement in after_commit(std::slice::from_ref(hook)) {
            let outcome = client.execute("RESET search_path").and_then(|()| client.execute(statement));
            outcome.doing(|| format!("the rows are committed, but the VACUUM in sql.after[{index}] failed"))?;
        }
    }
    Ok(())
}

fn is_vacuum(statement: &str) -> bool {
    let mut rest = statement.trim_start();
    while let Some(length) = get_comment_length(rest) {
        rest = rest[length..].trim_start();
    }
    rest[..get_word_length(rest)].eq_ignore_ascii_case("vacuum")
}

/// Splits `sql` at each semicolon outside comments, strings and quoted names. Joining the parts gives `sql` again.
fn split_statements(sql: &str) -> Vec<&str> {
    let mut statements = Vec::new();
    let mut start = 0;
    let mut offset = 0;
    while let Some(first) = sql[offset..].chars().next() {
        let rest = &sql[offset..];
        if first == ';' {
            statements.push(&sql[start..offset]);
            start = offset + 1;
        }
        let length = get_comment_length(rest).or_else(|| get_quoted_length(rest));
        offset += length.unwrap_or_else(|| get_word_length(rest).max(first.len_utf8()));
    }
    statements.push(&sql[start..]);
    statements
}

/// The length of the keyword, unquoted name or number that `sql` starts with.
fn get_word_length(sql: &str) -> usize {
    sql.find(|character: char| character.is_ascii() && !character.is_ascii_alphanumeric() && !"_$".contains(character))
        .unwrap_or(sql.len())
}

/// The length of the comment that `sql` starts with. Block comments nest.
fn get_comment_length(sql: &str) -> Option<usize> {
    if sql.starts_with("--") {
        return Some(sql.find(['\n', '\r']).unwrap_or(sql.len()));
    }
    sql.strip_prefix("/*")?;
    let mut depth = 1;
    let mut offset = 2;
    while depth > 0 && offset < sql.len() {
        match sql.as_bytes().get(offset..offset + 2) {
            Some(b"/*") => (depth, offset) = (depth + 1, offset + 2),
            Some(b"*/") => (depth, offset) = (depth - 1, offset + 2),
            _ => offset += 1,
        }
    }
    Some(offset)
}

/// The length of the string or quoted name that `sql` starts with.
fn get_quoted_length(sql: &str) -> Option<usize> {
    let bytes = sql.as_bytes();
    let (quote, has_escapes, mut offset) = match bytes {
        [b'e' | b'E', b'\'', ..] => (b'\'', true, 2),
        [quote @ (b'\'' | b'"'), ..] => (*quote, false, 1),
        [b'$', second, ..] if !second.is_ascii_digit() => {
            let delimiter = &sql[..sql[1..].find('$')? + 2];
            if get_word_length(delimiter) < delimiter.len() {
                return None;
            }
            let body_length = sql[delimiter.len()..].find(delimiter);
            return Some(body_length.map_or(sql.len(), |length| length + 2 * delimiter.len()));
        }
        _ => return None,
    };
    while let Some(&byte) = bytes.get(offset) {
        if byte == quote && bytes.get(offset + 1) != Some(&quote) {
            return Some(offset + 1);
        }
        offset += if byte == quote || has_escapes && byte == b'\\' { 2 } else { 1 };
    }
    Some(sql.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn semicolons_in_strings_and_comments_do_not_split() {
        let statements = [
            "SELECT 'a;''b', \"c;\"\"d\", E'\\';é', 'e\\'",
            " /* f; /* g; */ h; */ SELECT a$b$, $1 -- i;\n",
            " DO $x$ $$; VACUUM; $x$",
            " SELECT $$;$$",
        ];
        assert_eq!(split_statements(&statements.join(";")), statements);
    }

    #[test]
    fn only_vacuum_statements_run_after_the_commit() {
        let hooks =
            ["VACUUM; UPDATE t SET a = 'VACUUM'".to_owned(), "vacuum_all(); /* a */ -- b\n vacuum(full) t".into()];
        assert_eq!(Vec::from_iter(after_commit(&hooks)), ["VACUUM", " /* a */ -- b\n vacuum(full) t"]);
    }
}
