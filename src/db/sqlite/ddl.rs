//! Reads out of CREATE statements the few things that no pragma tells, and takes foreign keys out of them.

use std::ops::Range;

/// A word, a quoted name or string, or one other character. Comments and white space are not tokens.
#[derive(Debug, Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    start: usize,
}

impl Token<'_> {
    fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    fn end(&self) -> usize {
        self.start + self.text.len()
    }

    fn unquoted(&self) -> String {
        let inner = || self.text.get(1..self.text.len() - 1).unwrap_or_default();
        match self.text.get(..1) {
            Some(quote @ ("'" | "\"" | "`")) => inner().replace(&quote.repeat(2), quote),
            Some("[") => inner().to_owned(),
            _ => self.text.to_owned(),
        }
    }
}

/// A statement that SQLite has already accepted.
pub struct Statement<'a> {
    sql: &'a str,
    tokens: Vec<Token<'a>>,
}

impl<'a> Statement<'a> {
    pub fn new(sql: &'a str) -> Self {
        let in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$') || !c.is_ascii();
        let (mut tokens, mut start) = (Vec::new(), 0);
        while let Some(first) = sql[start..].chars().next() {
            let rest = &sql[start..];
            let through =
                |from: usize, end: &str| rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len());
            let (length, counts) = match first {
                '-' if rest.starts_with("--") => (through(2, "\n"), false),
                '/' if rest.starts_with("/*") => (through(2, "*/"), false),
                '[' => (through(1, "]"), true),
                '\'' | '"' | '`' => {
                    let mut end = 0;
                    while rest[end..].starts_with(first) {
                        end = through(end + 1, &rest[..1]);
                    }
                    (end, true)
                }
                // SQLite skips a byte order mark where a token could start.
                '\u{feff}' => (first.len_utf8(), false),
                _ if in_word(first) => (rest.find(|c| !in_word(c)).unwrap_or(rest.len()), true),
                _ => (1, !first.is_ascii_whitespace()),
            };
            tokens.extend(counts.then_some(Token { text: &rest[..length], start }));
            start += length;
        }
        Self { sql, tokens }
    }

    fn at(&self, index: usize) -> Token<'a> {
        self.tokens.get(index).copied().unwrap_or(Token { text: "", start: self.sql.len() })
    }

    fn before(&self, index: usize, steps: usize) -> Token<'a> {
        self.at(index.wrapping_sub(steps))
    }

    fn positions(&self, word: &str) -> impl Iterator<Item = usize> {
        (0..self.tokens.len()).filter(move |&index| self.at(index).is(word))
    }

    /// The bracket that closes the one at `open`.
    fn closing(&self, open: usize) -> usize {
        let mut depth = 0;
        let closes = |&index: &usize| {
            depth += i32::from(self.at(index).is("(")) - i32::from(self.at(index).is(")"));
            depth == 0
        };
        (open..self.tokens.len()).find(closes).unwrap_or(self.tokens.len())
    }

    /// Whatever may be the name of a column, from the first bracket on.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let named = |index: &usize| !self.at(*index).text.starts_with('\'') && !self.at(index + 1).is("(");
        let first = self.positions("(").next().unwrap_or(0);
        (first..self.tokens.len()).filter(named).map(|index| self.at(index).unquoted())
    }

    /// A table's CHECK constraints: each one's name, if it has one, and its condition in brackets.
    pub fn checks(&self) -> impl Iterator<Item = (Option<String>, &'a str)> {
        self.positions("CHECK").map(|index| {
            let name = self.before(index, 2).is("CONSTRAINT").then(|| self.before(index, 1).unquoted());
            (name, &self.sql[self.at(index + 1).start..self.at(self.closing(index + 1)).end()])
        })
    }

    /// The SQL of a table's generated columns, in their order.
    pub fn formulas(&self) -> impl Iterator<Item = &'a str> {
        let opens = self.positions("AS").map(|index| index + 1).filter(|&open| self.at(open).is("("));
        opens.map(|open| &self.sql[self.at(open).start..self.at(self.closing(open)).end()])
    }

    /// Of a CREATE UNIQUE INDEX: the SQL of each key without its sort order, and the predicate.
    pub fn split_unique_index(&self) -> Option<(Vec<&'a str>, Option<&'a str>)> {
        let open = self.positions("(").next().filter(|_| self.at(1).is("UNIQUE"))?;
        let close = self.closing(open);
        let mut keys = Vec::new();
        let mut start = open + 1;
        let mut index = start;
        while index <= close {
            if self.at(index).is("(") {
                index = self.closing(index);
            } else if index == close || self.at(index).is(",") {
                let last = self.before(index, if self.before(index, 1).is_any(&["ASC", "DESC"]) { 2 } else { 1 });
                keys.push(self.sql.get(self.at(start).start..last.end())?);
                start = index + 1;
            }
            index += 1;
        }
        Some((keys, self.at(close + 1).is("WHERE").then(|| &self.sql[self.at(close + 1).end()..])))
    }

    /// A virtual table's module, in lower case.
    pub fn module(&self) -> Option<String> {
        let using = self.positions("USING").next().filter(|_| self.at(1).is("VIRTUAL"))?;
        Some(self.at(using + 1).unquoted().to_ascii_lowercase())
    }

    /// The value of a virtual table's `name = value` argument.
    pub fn option(&self, name: &str) -> Option<String> {
        let value = self.at(self.positions(name).find(|index| self.at(index + 1).is("="))? + 2);
        Some(if value.is_any(&[",", ")"]) { String::new() } else { value.unquoted() })
    }

    /// A virtual table's first argument.
    pub fn first_argument(&self) -> Option<String> {
        self.positions("(").next().map(|open| self.at(open + 1).unquoted())
    }

    /// The tables and views that a view or a trigger reads or writes.
    pub fn relations(&self) -> Vec<String> {
        const AFTER_FROM: [&str; 10] =
            ["WHERE", "GROUP", "HAVING", "WINDOW", "ORDER", "LIMIT", "SELECT", "VALUES", "RETURNING", ";"];
        let (mut found, mut outer, mut in_from, mut expected) = (Vec::new(), Vec::new(), false, false);
        for (index, token) in self.tokens.iter().enumerate() {
            let (previous, wanted) = (self.before(index, 1), std::mem::take(&mut expected));
            if token.is("(") {
                outer.push(in_from);
                in_from = wanted && !previous.is("IN");
                expected = in_from;
            } else if token.is(")") {
                in_from = outer.pop().unwrap_or(false);
            } else if token.is_any(&AFTER_FROM) {
                in_from = false;
            } else if wanted && (token.is_any(&["OR", "."]) || previous.is("OR") || self.at(index + 1).is(".")) {
                // `UPDATE OR IGNORE t` and `main.t`.
                expected = true;
            } else if wanted {
                found.push(token.unquoted());
            } else {
                let starts_from = token.is("FROM") && !previous.is("DISTINCT");
                in_from |= starts_from;
                expected = starts_from || token.is_any(&["JOIN", "INTO", "UPDATE", "IN"]) || (in_from && token.is(","));
            }
        }
        found
    }

    /// The bytes of the foreign key whose REFERENCES is at `index`.
    fn foreign_key(&self, index: usize) -> Range<usize> {
        let mut next = if self.at(index + 2).is("(") { self.closing(index + 2) + 1 } else { index + 2 };
        loop {
            next += match self.at(next) {
                word if word.is("ON") => 3 + usize::from(self.at(next + 2).is_any(&["SET", "NO"])),
                word if word.is_any(&["MATCH", "INITIALLY"]) => 2,
                word if word.is("DEFERRABLE") || (word.is("NOT") && self.at(next + 1).is("DEFERRABLE")) => 1,
                _ => break,
            };
        }
        let own_clause = self.positions("FOREIGN").find(|&at| at < index && self.closing(at + 2) + 1 == index);
        let mut first = own_clause.unwrap_or(index);
        first -= 2 * usize::from(self.before(first, 2).is("CONSTRAINT"));
        first -= usize::from(self.before(first, 1).is(",") && self.at(next).is_any(&[",", ")"]));
        self.before(first, 1).end()..self.before(next, 1).end()
    }
}

/// A statement with its semicolon, which a comment at its end must not swallow.
pub fn terminated(sql: &str) -> String {
    let is_ended = |sql: &String| Statement::new(sql).tokens.last().is_some_and(|last| last.end() == sql.len());
    let mut attempts = [";", "\n;"].into_iter().map(|end| format!("{sql}{end}"));
    attempts.find(is_ended).unwrap_or_else(|| format!("{sql}*/;")) + "\n"
}

/// A CREATE TABLE without its foreign keys into the parents that are `unwanted`.
pub fn without_foreign_keys(sql: &str, unwanted: impl Fn(&str) -> bool) -> String {
    let mut sql = sql.to_owned();
    loop {
        let statement = Statement::new(&sql);
        let found = statement.positions("REFERENCES").find(|index| unwanted(&statement.at(index + 1).unquoted()));
        let Some(range) = found.map(|index| statement.foreign_key(index)).filter(|range| !range.is_empty()) else {
            return sql;
        };
        let joins_words = sql[range.end..].starts_with(char::is_alphabetic);
        sql.replace_range(range, if joins_words { " " } else { "" });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_keys_are_taken_out() {
        for (columns, expected) in [
            ("a INT REFERENCES p(id)NOT NULL, b REFERENCES q", "a INT NOT NULL, b REFERENCES q"),
            ("a CHAR(3) CONSTRAINT k REFERENCES [p] ON DELETE SET NULL NOT DEFERRABLE UNIQUE", "a CHAR(3) UNIQUE"),
            (
                "a, -- references p\n CONSTRAINT k FOREIGN KEY (a) REFERENCES \"p\" ON UPDATE CASCADE, UNIQUE (a)",
                "a, UNIQUE (a)",
            ),
            ("a, FOREIGN KEY (a) REFERENCES p FOREIGN KEY (a) REFERENCES p DEFERRABLE INITIALLY DEFERRED", "a"),
            ("a \u{feff}REFERENCES p", "a"),
            ("a DEFAULT 'it''s REFERENCES p'", "a DEFAULT 'it''s REFERENCES p'"),
        ] {
            let table = |columns: &str| format!("CREATE TABLE t ({columns})");
            assert_eq!(without_foreign_keys(&table(columns), |parent| parent == "p"), table(expected));
        }
        assert_eq!(without_foreign_keys("REFERENCES", |_| true), "REFERENCES");
    }

    #[test]
    fn relations_are_told_from_columns() {
        let sql = "SELECT x, y FROM a x, main.\"b\" JOIN (c, (SELECT x, y FROM d)) ON x IS DISTINCT FROM y, e \
            WHERE x IN (y, z) AND x IN f ORDER BY x, y; UPDATE OR IGNORE g SET x = 1, y = 2; INSERT INTO h (x, y)";
        assert_eq!(Statement::new(sql).relations(), ["a", "b", "c", "d", "e", "f", "g", "h"]);
    }

    #[test]
    fn checks_are_found() {
        let table = Statement::new("CREATE TABLE t (a CHECK (a <> ')'), \"check\", CONSTRAINT `o k` CHECK (f(a)))");
        assert_eq!(table.checks().collect::<Vec<_>>(), [(None, "(a <> ')')"), (Some("o k".into()), "(f(a))")]);
    }
}
