//! SQL as text: quoting it, and finding the tokens of what the server prints.

use std::ops::Range;

pub fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn qualified(database: &str, name: &str) -> String {
    format!("{}.{}", quote(database), quote(name))
}

pub fn quote_all<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    names.into_iter().map(|name| quote(name.as_ref())).collect::<Vec<_>>().join(", ")
}

pub fn push_hex(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend_from_slice(b"X'");
    crate::rows::push_hex(out, bytes);
    out.push(b'\'');
}

pub fn hex(bytes: &[u8]) -> String {
    let mut out = Vec::new();
    push_hex(&mut out, bytes);
    String::from_utf8_lossy(&out).into_owned()
}

/// A string literal that means the same under every `sql_mode`.
pub fn literal(text: impl AsRef<[u8]>) -> String {
    match std::str::from_utf8(text.as_ref()) {
        Ok(plain) if !plain.contains(['\\', '\0', ';']) => format!("'{}'", plain.replace('\'', "''")),
        _ => format!("_utf8mb4 {}", hex(text.as_ref())),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenKind {
    Word,
    QuotedName,
    Text,
    Symbol,
}

#[derive(Debug, Clone)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub span: Range<usize>,
}

impl Token<'_> {
    /// Whether this is the keyword or symbol.
    pub fn is(&self, word: &str) -> bool {
        self.text.eq_ignore_ascii_case(word)
    }

    pub fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }

    /// The name that this token spells, if it can be one.
    pub fn name(&self) -> Option<String> {
        match self.kind {
            TokenKind::Word => Some(self.text.to_owned()),
            TokenKind::QuotedName => Some(self.unquoted()),
            TokenKind::Text | TokenKind::Symbol => None,
        }
    }

    /// A quoted token's content, with the escapes that the server prints undone.
    pub fn unquoted(&self) -> String {
        let mut chars = self.text.chars();
        let mark = chars.next();
        chars.next_back();
        let mut out = String::new();
        while let Some(next) = chars.next() {
            out.extend(match next {
                '\\' if self.kind == TokenKind::Text => chars.next().map(|escaped| match escaped {
                    '0' => '\0',
                    'n' => '\n',
                    'r' => '\r',
                    other => other,
                }),
                _ if Some(next) == mark => chars.next(),
                _ => Some(next),
            });
        }
        out
    }
}

/// The tokens of SQL that was written under `sql_mode`. What a versioned comment holds is code.
pub fn tokens<'a>(sql: &'a str, sql_mode: &str) -> Vec<Token<'a>> {
    let (ansi_quotes, escapes) = (sql_mode.contains("ANSI_QUOTES"), !sql_mode.contains("NO_BACKSLASH_ESCAPES"));
    let in_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '$') || !c.is_ascii();
    let (mut found, mut start, mut versioned) = (Vec::new(), 0, false);
    while let Some(first) = sql[start..].chars().next() {
        let rest = &sql[start..];
        let through = |end: &str, from: usize| rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len());
        let dashes = rest.strip_prefix("--").is_some_and(|after| after.bytes().next().is_none_or(|byte| byte <= b' '));
        let (kind, length) = if let Some(code) = rest.strip_prefix("/*!").or(rest.strip_prefix("/*M!")) {
            versioned = true;
            (None, rest.len() - code.trim_start_matches(|c: char| c.is_ascii_digit()).len())
        } else if versioned && rest.starts_with("*/") {
            versioned = false;
            (None, 2)
        } else if rest.starts_with("/*") {
            (None, through("*/", 2))
        } else if dashes || first == '#' {
            (None, through("\n", 0))
        } else if first == '`' || first == '"' && ansi_quotes {
            (Some(TokenKind::QuotedName), quoted_length(rest.as_bytes(), false))
        } else if first == '\'' || first == '"' {
            (Some(TokenKind::Text), quoted_length(rest.as_bytes(), escapes))
        } else if in_word(first) {
            (Some(TokenKind::Word), rest.find(|c| !in_word(c)).unwrap_or(rest.len()))
        } else {
            ((!first.is_ascii_whitespace()).then_some(TokenKind::Symbol), 1)
        };
        found.extend(kind.map(|kind| Token { kind, text: &rest[..length], span: start..start + length }));
        start += length;
    }
    found
}

/// The length of the quoted token that starts `bytes`, with its quotes.
pub fn quoted_length(bytes: &[u8], escapes: bool) -> usize {
    let mut at = 1;
    while let Some(&byte) = bytes.get(at) {
        if byte == bytes[0] && bytes.get(at + 1) != Some(&byte) {
            return at + 1;
        }
        at += if byte == bytes[0] || escapes && byte == b'\\' { 2 } else { 1 };
    }
    bytes.len()
}

/// The comma-separated items in the first brackets of `tokens`, and the tokens from the closing bracket on.
pub fn bracketed<'t, 'a>(tokens: &'t [Token<'a>]) -> (Vec<&'t [Token<'a>]>, &'t [Token<'a>]) {
    let (mut items, mut depth, mut start) = (Vec::new(), 0, 0);
    for (at, token) in tokens.iter().enumerate() {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        match (token.text, depth) {
            ("(", 1) => start = at + 1,
            (",", 1) => items.push(&tokens[std::mem::replace(&mut start, at + 1)..at]),
            (")", 0) => {
                items.push(&tokens[start..at]);
                return (items, &tokens[at..]);
            }
            _ => {}
        }
    }
    (items, &[])
}

/// `sql` with some spans, which start in order, replaced.
pub fn edited(sql: &str, edits: impl IntoIterator<Item = (Range<usize>, String)>) -> String {
    let (mut out, mut done) = (String::new(), 0);
    for (span, text) in edits {
        out.extend([&sql[done..span.start.max(done)], &text]);
        done = span.end.max(done);
    }
    out + &sql[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_follow_the_sql_mode() {
        let texts = |sql, mode| tokens(sql, mode).iter().map(|token| token.text).collect::<Vec<_>>();
        assert_eq!(texts("a/* b */--c -- d\n/*!50100 `e``f` */#g", ""), ["a", "-", "-", "c", "`e``f`"]);
        assert_eq!(texts(r"'a\' b' c", ""), [r"'a\' b'", "c"]);
        assert_eq!(texts(r"'a\' b", "NO_BACKSLASH_ESCAPES"), [r"'a\'", "b"]);
        assert_eq!(tokens(r#""a""b""#, "ANSI_QUOTES")[0].name().unwrap(), "a\"b");
    }
}
