//! What a database holds besides tables: views, routines, triggers, events and sequences.

use super::catalog::{Catalog, about};
use super::connect::WRITING;
use super::staging::is_fence;
use super::text::{Token, edited, literal, qualified, quote, tokens};
use super::wire::{Connection, shaped};
use crate::error::{Doing, Result};

#[derive(Debug, Clone)]
pub struct Object {
    /// As in `DROP FUNCTION`.
    pub kind: String,
    pub database: String,
    pub name: String,
    /// A trigger's table.
    pub table: String,
    /// Empty if the login cannot read it, or it does not work.
    pub sql: String,
    pub sql_mode: String,
    /// The other settings under which it was made, each with a comma in front.
    settings: String,
    /// A sequence's next value.
    pub next: String,
    /// Whether the server stores it with the `;` that followed it. MySQL does so with a body of one simple
    /// statement, unless it came last in its packet.
    pub ragged: bool,
}

/// The objects of a catalog's databases, with each table's triggers in their order.
pub fn read(connection: &mut Connection, catalog: &Catalog) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for database in &catalog.databases {
        objects.extend(
            read_database(connection, catalog, database).doing(|| format!("reading the objects of {database}"))?,
        );
    }
    Ok(objects)
}

fn read_database(connection: &mut Connection, catalog: &Catalog, database: &str) -> Result<Vec<Object>> {
    let mut listed: Vec<[String; 4]> = shaped(connection.rows(&about(database, include_str!("sql/programs.sql")))?)?;
    listed.retain(|[_, name, ..]| !is_fence(name));
    let others = catalog.others.iter().filter(|[_, of, _]| of == database);
    listed.extend(others.map(|[kind, _, name]| [kind.clone(), name.clone(), String::new(), String::new()]));
    listed.sort_by_cached_key(|[kind, name, table, order]| {
        (kind.clone(), table.clone(), order.parse::<u32>().ok(), name.clone())
    });
    let show = |[kind, name, ..]: &[String; 4]| format!("SHOW CREATE {kind} {}", qualified(database, name));
    let shown = connection.each(&listed.iter().map(show).collect::<Vec<_>>())?;
    let mut objects = Vec::new();
    for ([kind, name, table, _], shown) in listed.into_iter().zip(shown) {
        let row = shown.unwrap_or_default().concat();
        let at = |index: usize| row.get(index).cloned().unwrap_or_default();
        let (sql_mode, zone, sql, charset, collation) = match kind.as_str() {
            "VIEW" | "SEQUENCE" => (String::new(), String::new(), at(1), at(2), at(3)),
            "EVENT" => (at(1), at(2), at(3), at(4), at(5)),
            _ => (at(1), String::new(), at(2), at(3), at(4)),
        };
        // The text is sent as UTF-8, whatever it was first sent in.
        let charset = if sql.is_ascii() || charset.starts_with("utf8") { charset } else { String::new() };
        let settings = [("time_zone", zone), ("character_set_client", charset), ("collation_connection", collation)];
        let settings = settings.iter().filter(|(_, value)| !value.is_empty());
        let settings = settings.map(|(name, value)| format!(", {name} = {}", literal(value))).collect();
        let next = match kind.as_str() {
            "SEQUENCE" if !sql.is_empty() => {
                connection.value(&format!("SELECT next_not_cached_value FROM {}", qualified(database, &name)))?
            }
            _ => String::new(),
        };
        let ending = tokens(&sql, &sql_mode).last().filter(|token| token.is(";")).map(|token| token.span.start);
        let (ragged, sql) = (ending.is_some(), sql[..ending.unwrap_or(sql.len())].trim_end().to_owned());
        objects.push(Object {
            kind,
            database: database.to_owned(),
            name,
            table,
            sql,
            sql_mode,
            settings,
            next,
            ragged,
        });
    }
    Ok(objects)
}

impl Object {
    pub fn is(&self, kind: &str) -> bool {
        self.kind == kind
    }

    pub fn tokens(&self) -> Vec<Token<'_>> {
        tokens(&self.sql, &self.sql_mode)
    }

    pub fn label(&self) -> String {
        format!("{} {}", self.kind.to_lowercase(), self.name)
    }

    /// Where the word that names its kind is.
    fn keyword(&self, tokens: &[Token<'_>]) -> usize {
        let first = self.kind.split(' ').next().unwrap_or_default();
        tokens.iter().position(|token| token.is(first)).unwrap_or(0)
    }

    /// The DEFINER clause, if there is one.
    pub fn definer(&self) -> &str {
        let all = self.tokens();
        let head = &all[..self.keyword(&all)];
        let Some(at) = head.windows(2).position(|two| two[0].is("DEFINER") && two[1].is("=")) else { return "" };
        let end = head[at..].iter().find(|token| token.is_any(&["SQL", "AGGREGATE"])).unwrap_or(&all[head.len()]);
        &self.sql[head[at].span.start..end.span.start]
    }

    /// Has it belong to whoever creates it.
    pub fn disown(&mut self) {
        self.sql = self.sql.replacen(self.definer(), "", 1);
    }

    /// Gives it the DEFINER clause of another object.
    pub fn set_definer(&mut self, definer: &str) {
        self.disown();
        let all = self.tokens();
        let keyword = self.keyword(&all);
        let next = all[..keyword].iter().find(|token| token.is_any(&["SQL", "AGGREGATE"])).or(all.get(keyword));
        let offset = next.map_or(0, |token| token.span.start);
        self.sql.insert_str(offset, definer);
    }

    /// Whether creating either gives the same object.
    pub fn has_same_definition(&self, other: &Self) -> bool {
        (&self.sql, &self.sql_mode, &self.settings) == (&other.sql, &other.sql_mode, &other.settings)
    }

    /// A routine under another name.
    pub fn renamed(&self, name: &str) -> Self {
        let all = self.tokens();
        let edit = all.get(self.keyword(&all) + 1).map(|own| (own.span.clone(), quote(name)));
        Self { sql: edited(&self.sql, edit), name: name.into(), ..self.clone() }
    }

    /// Keeps an event from running.
    pub fn disable(&mut self) {
        let all = self.tokens();
        let state = all.windows(2).find(|two| two[0].is("PRESERVE")).map(|two| &two[1]);
        if let Some(state) = state.filter(|state| self.is("EVENT") && state.is("ENABLE")) {
            self.sql = edited(&self.sql, [(state.span.clone(), "DISABLE".into())]);
        }
    }

    /// A trigger under another name, on another table. A name that stays is left as it is written.
    pub fn moved(&self, name: &str, table: &str) -> Self {
        let all = self.tokens();
        let start = self.keyword(&all);
        let find = |words: &[&str]| (start + 2..all.len()).find(|&at| all[at].is_any(words) && !all[at - 1].is("."));
        let (Some(timing), Some(on), Some(each)) = (find(&["BEFORE", "AFTER"]), find(&["ON"]), find(&["FOR"])) else {
            return self.clone();
        };
        let renamed = (name != self.name).then(|| (all[start + 1].span.start..all[timing - 1].span.end, quote(name)));
        let moved = (table != self.table).then(|| (all[on + 1].span.start..all[each - 1].span.end, quote(table)));
        Self {
            sql: edited(&self.sql, renamed.into_iter().chain(moved)),
            name: name.into(),
            table: table.into(),
            ..self.clone()
        }
    }

    /// Three statements: one that takes on its settings, its own, and one that puts ours back.
    pub fn create(&self) -> [String; 3] {
        [format!("SET sql_mode = {}{}", literal(&self.sql_mode), self.settings), self.sql.clone(), WRITING.into()]
    }

    pub fn drop(&self) -> String {
        format!("DROP {} IF EXISTS {}", self.kind, qualified(&self.database, &self.name))
    }
}
