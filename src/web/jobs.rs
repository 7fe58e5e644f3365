//! The only place where the server makes a job, so that none has a ruleset's own connections or our environment.

use super::failure::{Answer, Failure};
use crate::address::Address;
use crate::config::{Config, Document};
use crate::error::{Error, Result};
use crate::job::Job;

const LONGEST_RULESET: usize = 1 << 20;
const MOST_JOBS: usize = 64;

/// The keys that say where to connect.
pub const CONNECTION_KEYS: [&str; 4] = ["from", "to", "ssh", "to_ssh"];

/// A job on a source that [`Folders`](super::folders::Folders) has admitted.
pub fn on(source: &Address, config: Config) -> Job {
    Job::new(Config { from: Some(source.location()), ..config }).confined().trusting(source.certificates())
}

/// A ruleset's text, and what the server takes from it.
pub struct Rules {
    pub document: Document,
    /// With no connections, and no secret.
    pub config: Config,
    /// One that was written out in the text.
    pub secret: Option<String>,
}

impl Rules {
    /// For text whose meaning does not depend on a schema, as stored text never does.
    pub fn read(text: &str) -> Answer<Self> {
        Self::read_on(text, || Err(Failure::field("source", "this config needs a source to be translated")))
    }

    /// `connect` is called only for another tool's config that needs the source's schema.
    pub fn read_on(text: &str, connect: impl FnOnce() -> Answer<Address>) -> Answer<Self> {
        if text.len() > LONGEST_RULESET {
            return Err(Failure::field("config", "a ruleset has at most 1 MiB"));
        }
        let mut document = Document::parse("ruleset", text)?;
        if document.needs_schema() {
            let job = on(&connect()?, unconnected(document.outline().clone()));
            job.translate(&mut document).map_err(|error| document.diagnose(error))?;
        }
        let mut config = unconnected(document.config()?);
        let secret = Config { secret: config.secret.take(), ..Config::default() };
        let secret = filled(secret).ok().and_then(|config| config.secret).filter(|secret| !secret.is_empty());
        let config = filled(config).map_err(|error| {
            let refusal = Error::usage("a ruleset cannot read the server's environment");
            let refusal = refusal.at(error.place().unwrap_or_default());
            document.diagnose(refusal.with_hint("write the value itself, with `$${` for `${`"))
        })?;
        if config.jobs.is_some_and(|jobs| jobs > MOST_JOBS) {
            return Err(document
                .diagnose(Error::usage(format!("`jobs` is at most {MOST_JOBS} here")).at("jobs"))
                .into());
        }
        Ok(Self { document, config, secret })
    }

    pub fn config(&self, stored_secret: Option<String>) -> Config {
        Config { secret: self.secret.clone().or(stored_secret), ..self.config.clone() }
    }

    /// Finds the line that a job's error is about.
    pub fn blame(&self, error: Error) -> Failure {
        self.document.diagnose(error).into()
    }
}

pub fn unconnected(config: Config) -> Config {
    Config { from: None, to: Vec::new(), ssh: None, to_ssh: None, ..config }
}

/// As if no variable were set.
fn filled(mut config: Config) -> Result<Config> {
    config.fill(|_| None).map(|()| config)
}
