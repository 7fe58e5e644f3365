//! `SHOW CREATE TABLE`, taken apart.
//!
//! Keys are read from here and not from `information_schema`, where MariaDB hides constraints from a login that
//! has only SELECT.

use super::text::{Token, TokenKind, bracketed, edited, quote, quote_all, tokens};
use crate::db::unique_index::UniqueIndex;
use crate::error::{Error, Result};

/// Engines whose rows are kept elsewhere. A copy of such a table would write to that place.
const REMOTE_ENGINES: &[&str] = &["FEDERATED", "MRG_MyISAM", "CONNECT", "SPIDER", "SPHINX", "S3", "OQGRAPH"];

#[derive(Debug, Clone, Default)]
pub struct Definition {
    /// Columns, and whatever else is no key and no constraint.
    pub columns: Vec<String>,
    pub indexes: Vec<Index>,
    pub foreign_keys: Vec<ForeignKey>,
    pub checks: Vec<Constraint>,
    /// The conditions of MariaDB's checks that are part of a column, each with the column's name.
    pub column_checks: Vec<(String, String)>,
    /// All that follows the closing bracket.
    pub options: String,
    pub auto_column: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Index {
    pub name: String,
    pub sql: String,
    pub unique: bool,
    /// `None` is an expression.
    pub parts: Vec<Option<String>>,
    /// Every name in the parts.
    pub mentions: Vec<String>,
    /// The columns of which only so many characters are indexed.
    pub prefixes: Vec<(String, u32)>,
    /// An ordinary tree, and not a full-text, spatial, vector or hash index.
    pub is_tree: bool,
    pub visible: bool,
}

/// A CHECK constraint.
#[derive(Debug, Clone)]
pub struct Constraint {
    pub name: String,
    pub condition: String,
    /// From `CHECK` on.
    pub sql: String,
    pub enforced: bool,
}

#[derive(Debug, Clone)]
pub struct ForeignKey {
    pub name: String,
    pub columns: Vec<String>,
    pub parent_database: String,
    pub parent: String,
    pub references: Vec<String>,
    /// `ON DELETE ...`, with a space in front.
    pub actions: String,
}

impl ForeignKey {
    /// The clause of an ALTER TABLE that adds this key, with the given name, to the given table.
    pub fn add(&self, name: &str, parent: &str) -> String {
        let (columns, references) = (quote_all(&self.columns), quote_all(&self.references));
        format!(
            "ADD CONSTRAINT {} FOREIGN KEY ({columns}) REFERENCES {parent} ({references}){}",
            quote(name),
            self.actions
        )
    }
}

impl Index {
    /// The index as a test takes it, if it is unique and one of its expressions reads one of `columns`.
    pub fn as_null_sensitive(&self, columns: &[&str]) -> Option<UniqueIndex> {
        let all = tokens(&self.sql, "");
        let is_key = |name: &str| self.parts.iter().flatten().any(|part| part == name);
        let is_read = |name: &&str| self.mentions.iter().any(|mention| mention == name);
        // A NULL key makes no duplicate, and a multi-valued index cannot be grouped by.
        let is_exempt = columns.iter().copied().any(is_key) || all.iter().any(|token| token.is("ARRAY"));
        if !self.unique || is_exempt || !columns.iter().any(is_read) {
            return None;
        }
        let build_key = |part: &[Token<'_>]| match part {
            [name, open, length, ..] if name.kind == TokenKind::QuotedName && open.is("(") => {
                format!("LEFT({}, {})", name.text, length.text)
            }
            [key @ .., order] if order.is("DESC") => source(&self.sql, key).to_owned(),
            key => source(&self.sql, key).to_owned(),
        };
        let keys = bracketed(&all).0.into_iter().map(build_key).collect();
        Some(UniqueIndex { name: self.name.clone(), keys, predicate: None, are_nulls_equal: false })
    }
}

fn source<'a>(sql: &'a str, tokens: &[Token<'_>]) -> &'a str {
    tokens.first().zip(tokens.last()).map_or("", |(first, last)| &sql[first.span.start..last.span.end])
}

fn names(items: &[&[Token<'_>]]) -> Vec<String> {
    items.iter().filter_map(|item| item.first()?.name()).collect()
}

/// See [`Definition::find_generation`].
fn parse_generation(column_sql: &str) -> Option<(&str, bool)> {
    let all = tokens(column_sql, "");
    let start = all.windows(3).position(|words| words[0].is("ALWAYS") && words[1].is("AS") && words[2].is("("))?;
    let (items, rest) = bracketed(&all[start..]);
    Some((source(column_sql, items.first()?), rest.get(1)?.is("STORED")))
}

/// The quoted names in some SQL that the server printed.
pub fn mentions(sql: &str) -> Vec<String> {
    tokens(sql, "").iter().filter(|token| token.kind == TokenKind::QuotedName).filter_map(Token::name).collect()
}

impl Definition {
    /// The condition under which a row has a partition, unless every row has one.
    pub fn partition_bounds(&self) -> Option<String> {
        let (sql, tokens) = (&*self.options, tokens(&self.options, ""));
        let after = |word: &'static str| {
            (0..tokens.len()).filter(|&at| tokens[at].is(word)).map(|at| &tokens[at + 1..]).collect::<Vec<_>>()
        };
        let list = |tokens: &[Token<'_>]| {
            bracketed(tokens).0.iter().map(|item| source(sql, item)).collect::<Vec<_>>().join(", ")
        };
        let by = *after("BY").first()?;
        let is_open = by.iter().any(|token| token.is("MAXVALUE"))
            || by.windows(3).any(|words| words[0].is("PARTITION") && words[2].is("DEFAULT"));
        match by.first().filter(|_| !is_open)? {
            way if way.is("RANGE") => Some(format!("({}) < ({})", list(by), list(after("THAN").last()?))),
            way if way.is("LIST") => Some(format!(
                "({}) IN ({})",
                list(by),
                after("IN").into_iter().map(list).collect::<Vec<_>>().join(", ")
            )),
            _ => None,
        }
    }

    fn find_column(&self, name: &str) -> Option<&str> {
        let prefix = quote(name) + " ";
        self.columns.iter().find_map(|column| column.strip_prefix(&prefix))
    }

    /// The type of an ENUM or SET column, with its labels.
    pub fn find_list_type(&self, name: &str) -> Option<&str> {
        let sql = self.find_column(name)?;
        Some(&sql[..bracketed(&tokens(sql, "")).1.first()?.span.end])
    }

    /// The expression of a generated column, and whether its values are stored.
    pub fn find_generation(&self, name: &str) -> Option<(&str, bool)> {
        parse_generation(self.find_column(name)?)
    }

    /// Whether a generated column reads a TIMESTAMP, and so may depend on the session's time zone.
    fn has_zone_dependent_column(&self) -> bool {
        let is_timestamp = |name: &String| self.find_column(name).is_some_and(|sql| sql.starts_with("timestamp"));
        let generated = self.columns.iter().filter(|sql| sql.contains("GENERATED"));
        generated
            .filter_map(|sql| parse_generation(sql))
            .any(|(expression, _)| mentions(expression).iter().any(is_timestamp))
    }

    /// The columns, indexes and constraints, less defaults, which a session's settings may spell otherwise.
    pub fn outline(&self) -> Vec<String> {
        let columns = self.columns.iter().map(|column| column.split(" DEFAULT ").next().unwrap_or(column).to_owned());
        let keys = self.foreign_keys.iter().map(|key| key.add(&key.name, &key.parent));
        let checks = self.checks.iter().map(|check| check.name.clone());
        columns.chain(self.indexes.iter().map(|index| index.sql.clone())).chain(keys).chain(checks).collect()
    }

    /// Reads the statement of a table of `database`, as printed with an empty `sql_mode`.
    pub fn parse(sql: &str, database: &str) -> Result<Self> {
        let unreadable = || Error::failed("the server printed a definition that cannot be read");
        let all = tokens(sql, "");
        let (items, rest) = bracketed(&all);
        let mut table =
            Self { options: sql[rest.first().ok_or_else(unreadable)?.span.end..].into(), ..Self::default() };
        let mut next = 0;
        for item in items {
            // Up to the comma, so as to take in the end of a versioned comment.
            let start = item.first().ok_or_else(unreadable)?.span.start;
            next += all[next..].iter().take_while(|token| token.span.start < start).count() + item.len();
            table.add(sql[start..all[next].span.start].trim_end(), database).ok_or_else(unreadable)?;
        }
        Ok(table)
    }

    fn add(&mut self, sql: &str, database: &str) -> Option<()> {
        let item = &tokens(sql, "")[..];
        let position = |word: &str| item.iter().position(|token| token.is(word));
        let condition = |at: usize| Some(source(sql, bracketed(&item[at..]).0.first()?).to_owned());
        match item {
            [] => return None,
            [first, name, third, ..] if first.is("CONSTRAINT") && third.is("FOREIGN") => {
                let (columns, rest) = bracketed(item);
                let parent = rest.get(2..)?.split(|token| token.is("(")).next()?;
                let (references, rest) = bracketed(&rest[1..]);
                self.foreign_keys.push(ForeignKey {
                    name: name.name()?,
                    columns: names(&columns),
                    parent_database: if parent.len() > 1 { parent[0].name()? } else { database.to_owned() },
                    parent: parent.last()?.name()?,
                    references: names(&references),
                    actions: sql[rest.first()?.span.end..].to_owned(),
                });
            }
            [first, name, third, ..] if first.is("CONSTRAINT") && third.is("CHECK") => self.checks.push(Constraint {
                name: name.name()?,
                condition: condition(2)?,
                sql: sql[third.span.start..].to_owned(),
                enforced: position("ENFORCED").is_none(),
            }),
            [first, ..] if first.is_any(&["PRIMARY", "UNIQUE", "KEY", "FULLTEXT", "SPATIAL", "VECTOR"]) => {
                let (parts, rest) = bracketed(item);
                let has = |words: &[&str]| rest.iter().any(|token| token.is_any(words));
                self.indexes.push(Index {
                    name: if first.is("PRIMARY") {
                        "PRIMARY".into()
                    } else {
                        item.get(position("KEY")? + 1)?.name()?
                    },
                    sql: sql.to_owned(),
                    unique: first.is_any(&["PRIMARY", "UNIQUE"]),
                    parts: parts.iter().map(|part| part.first()?.name()).collect(),
                    mentions: parts.iter().flat_map(|part| mentions(source(sql, part))).collect(),
                    prefixes: parts
                        .iter()
                        .filter(|part| part.get(1).is_some_and(|token| token.is("(")))
                        .filter_map(|part| Some((part[0].name()?, part.get(2)?.text.parse().ok()?)))
                        .collect(),
                    is_tree: first.is_any(&["PRIMARY", "UNIQUE", "KEY"]) && !has(&["HASH"]),
                    visible: !has(&["INVISIBLE", "IGNORED"]),
                });
            }
            _ => {
                self.auto_column = self.auto_column.take().or(position("AUTO_INCREMENT").and(item[0].name()));
                self.column_checks.extend(item[0].name().zip(position("CHECK").and_then(condition)));
                // Stated, the table's own collation would no longer count as inherited.
                let inherited = position("COLLATE").filter(|&at| at >= 2 && !item[at - 2].is("SET"));
                let inherited = inherited.and_then(|at| item.get(at - 1..at + 2));
                let inherited =
                    inherited.filter(|three| self.option("COLLATE").is_some_and(|(_, own)| three[2].is(own)));
                self.columns
                    .push(edited(sql, inherited.map(|three| (three[0].span.end..three[2].span.end, String::new()))));
            }
        }
        Some(())
    }

    /// Where `NAME=value` is among the options, and the value.
    fn option(&self, name: &str) -> Option<(std::ops::Range<usize>, &str)> {
        let all = tokens(&self.options, "");
        let found = all.windows(3).find(|three| three[0].is(name) && three[1].is("="))?;
        Some((found[0].span.start..found[2].span.end, &self.options[found[2].span.clone()]))
    }

    pub fn engine(&self) -> &str {
        self.option("ENGINE").map_or("", |(_, engine)| engine)
    }

    pub fn is_remote(&self) -> bool {
        REMOTE_ENGINES.iter().any(|engine| engine.eq_ignore_ascii_case(self.engine()))
    }

    /// Whether the table keeps old versions of its rows, as MariaDB can.
    pub fn has_history(&self) -> bool {
        tokens(&self.options, "").iter().any(|token| token.is("VERSIONING"))
    }

    /// The next value of the AUTO_INCREMENT column.
    pub fn counter(&self) -> u64 {
        self.option("AUTO_INCREMENT").and_then(|(_, value)| value.parse().ok()).unwrap_or(1)
    }

    pub fn raise_counter(&mut self, least: u64) {
        if self.auto_column.is_some() && least > self.counter() {
            let span = self.option("AUTO_INCREMENT").map_or(0..0, |(span, _)| span);
            self.options = edited(&self.options, [(span, format!(" AUTO_INCREMENT={least}"))]);
        }
    }

    /// Leaves out where the source keeps the table.
    pub fn make_portable(&mut self) {
        if self.is_remote() {
            let kept = ["CHARSET", "COLLATE", "COMMENT"].iter().filter_map(|name| self.option(name));
            self.options = kept.fold(" ENGINE=InnoDB".to_owned(), |all, (span, _)| all + " " + &self.options[span]);
        }
        let all = tokens(&self.options, "");
        let places = (0..all.len()).filter_map(|at| match &all[at..] {
            [first, second, _, path, ..] if second.is("DIRECTORY") => Some(first.span.start..path.span.end),
            [first, equals, name, ..] if first.is("TABLESPACE") && equals.is("=") => {
                Some(first.span.start..name.span.end)
            }
            [first, name, ..] if first.is("TABLESPACE") => Some(first.span.start..name.span.end),
            _ => None,
        });
        self.options = edited(&self.options, places.map(|span| (span, String::new())));
    }

    /// Whether the secondary indexes are better built after the rows, and come out the same if they are.
    pub fn can_defer_indexes(&self) -> bool {
        let Some(primary) = self.indexes.first().filter(|index| index.name == "PRIMARY") else { return false };
        let counter_has_key = self.auto_column.is_none() || primary.parts.first() == Some(&self.auto_column);
        let plain = self.indexes.iter().all(|index| index.is_tree && index.parts.iter().all(Option::is_some));
        self.engine() == "InnoDB"
            && counter_has_key
            && plain
            && !self.has_history()
            && !self.has_zone_dependent_column()
    }

    /// CREATE TABLE, with no foreign keys, and if `bare` with no secondary indexes.
    pub fn create(&self, table: &str, bare: bool, check_name: impl Fn(&str) -> String) -> String {
        let indexes = self.indexes.iter().take(if bare { 1 } else { usize::MAX }).map(|index| index.sql.clone());
        let checks =
            self.checks.iter().map(|check| format!("CONSTRAINT {} {}", quote(&check_name(&check.name)), check.sql));
        let items: Vec<String> = self.columns.iter().cloned().chain(indexes).chain(checks).collect();
        format!("CREATE TABLE {table} (\n  {}\n){}", items.join(",\n  "), self.options)
    }

    /// The clauses that add what a bare table lacks.
    pub fn deferred_indexes(&self) -> Vec<String> {
        self.indexes.iter().skip(1).map(|index| format!("ADD {}", index.sql)).collect()
    }
}

/// ALTER TABLE, unless there is nothing to alter.
pub fn alter(table: &str, clauses: impl IntoIterator<Item = String>) -> Option<String> {
    let clauses: Vec<String> = clauses.into_iter().collect();
    (!clauses.is_empty()).then(|| format!("ALTER TABLE {table}\n  {}", clauses.join(",\n  ")))
}
