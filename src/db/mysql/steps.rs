//! Statements that are sent together, so that the server runs them to their end even if the client is killed.

use super::connect::{Server, WRITING};
use super::objects::Object;
use super::text::{quote, tokens};
use super::wire::Connection;
use crate::error::{Doing, Error, Result};

/// Statements, and what to say if one fails.
pub struct Step {
    doing: String,
    statements: Vec<String>,
    /// Stands for the server's error.
    meaning: Option<Error>,
}

pub fn step(doing: impl Into<String>, statements: impl IntoIterator<Item = String>) -> Step {
    Step { doing: doing.into(), statements: statements.into_iter().collect(), meaning: None }
}

impl Step {
    pub fn meaning(self, error: Error) -> Self {
        Self { meaning: Some(error), ..self }
    }
}

/// A statement that fails if the condition holds, in the way that a step's [meaning](Step::meaning) stands for.
pub fn assertion(is_wrong: &str) -> String {
    format!("SET @offcut_check = (SELECT 1 UNION ALL SELECT 2 FROM DUAL WHERE {is_wrong})")
}

/// Runs steps until one fails, in one packet if they fit.
pub fn run(server: &Server, connection: &mut Connection, steps: &[Step]) -> Result<()> {
    let mut packets = vec![String::new()];
    for (index, step) in steps.iter().enumerate().filter(|(_, step)| !step.statements.is_empty()) {
        let sql = format!("SET @offcut_step = {index};{}\n;", step.statements.join("\n;"));
        match packets.last_mut() {
            Some(packet) if packet.len() + sql.len() + 64 < server.facts().max_packet => packet.push_str(&sql),
            _ => packets.push(sql),
        }
    }
    packets.iter().filter(|packet| !packet.is_empty()).try_for_each(|packet| connection.execute(packet)).map_err(
        |error| {
            let index = connection.value(&format!("ROLLBACK; {WRITING}; SELECT @offcut_step"));
            match index.ok().and_then(|index| steps.get(index.parse::<usize>().ok()?)) {
                Some(Step { meaning: Some(meaning), .. }) if error.code() == Some("1242") => meaning.clone(),
                Some(step) => error.doing(&step.doing),
                None => error,
            }
        },
    )
}

/// Runs each statement in a packet of its own.
pub fn run_apart(connection: &mut Connection, steps: &[Step]) -> Result<()> {
    steps
        .iter()
        .try_for_each(|step| step.statements.iter().try_for_each(|sql| connection.execute(sql)).doing(|| &step.doing))
}

/// The config's SQL, under the login's own settings.
pub fn hook(server: &Server, database: &str, name: &str, statements: &[String]) -> Vec<Step> {
    let one = |(index, sql): (usize, &String)| {
        let all = tokens(sql, &server.facts().sql_mode);
        let ending =
            all.iter().rev().take_while(|token| token.is(";")).last().map_or(sql.len(), |token| token.span.start);
        let enter = format!("USE {}; {}, foreign_key_checks = 1", quote(database), server.login_settings());
        let own = all.iter().any(|token| !token.is(";")).then(|| sql[..ending].to_owned());
        step(
            format!("running sql.{name}[{index}]"),
            [enter].into_iter().chain(own).chain(["COMMIT".into(), WRITING.into()]),
        )
    };
    statements.iter().enumerate().map(one).collect()
}

pub fn create(object: &Object) -> Vec<String> {
    [format!("USE {}", quote(&object.database))].into_iter().chain(object.create()).collect()
}
