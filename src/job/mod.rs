//! The library's front door.

mod attempts;
mod commit;
mod copy;
mod null_filters;
mod outline;
mod preview;
mod shrink;
mod summary;
mod translate;
mod verify;
mod why;

use std::sync::Arc;

pub use outline::{ColumnOutline, TableOutline};

use crate::advise;
use crate::cancel::Cancel;
use crate::config::{Config, Document, MaskRule, Others};
use crate::db::Purpose;
use crate::error::{Error, Result};
use crate::inference;
use crate::machine::{Machine, Prompt};
use crate::plan::Plan;
use crate::report::{Event, Explanation, MaskPreview, Observer, Preview, Report, Verification};

/// A config, and the commands that can be run with it.
#[derive(Clone)]
pub struct Job {
    config: Config,
    observer: Arc<dyn Observer>,
    cancel: Cancel,
    machine: Machine,
}

impl Job {
    /// A job that tells nobody of its progress.
    pub fn new(config: Config) -> Self {
        Self { config, observer: Arc::new(|_: &Event| ()), cancel: Cancel::default(), machine: Machine::default() }
    }

    /// Sends the job's events to `observer`.
    pub fn observed_by(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer, ..self }
    }

    /// Lets `cancel` stop the job.
    pub fn cancelled_by(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }

    /// Has `prompt` asked for a password that a server wants and nothing else supplies.
    pub fn prompting(self, prompt: Arc<dyn Prompt>) -> Self {
        Self { machine: Machine { prompt: Some(prompt), ..self.machine }, ..self }
    }

    /// Keeps the config's connection strings from using this process's environment, files, sockets or `ssh`.
    /// For configs that come from someone other than the process's owner.
    pub fn confined(self) -> Self {
        Self { machine: Machine { confined: true, ..self.machine }, ..self }
    }

    /// Lets the connection strings of a [confined](Self::confined) job name these files, which the caller has vetted.
    pub fn trusting(mut self, files: impl IntoIterator<Item = std::path::PathBuf>) -> Self {
        self.machine.vetted.extend(files);
        self
    }

    /// Copies the subset of `from` to each of `to`.
    pub fn run(&self) -> Result<Report> {
        let purpose = copy::purpose(self.source()?, &self.config.to)?;
        self.with_source(purpose, |source, context| copy::run(source, context, &context.config.to))
    }

    /// Chooses and counts the same rows as [`run`](Self::run), and writes nothing.
    pub fn plan(&self) -> Result<Report> {
        self.with_source(Purpose::Read, |source, context| copy::run(source, context, &[]))
    }

    /// Counts what [`shrink`](Self::shrink) would keep. It takes no lock and changes nothing.
    pub fn preview_shrink(&self) -> Result<Preview> {
        self.for_shrinking()?.with_source(Purpose::Read, shrink::preview)
    }

    /// Removes from `from` all that is not in the subset, for good. Given the preview that the user `confirmed`, it
    /// does so only if each table still keeps that many rows.
    pub fn shrink(&self, confirmed: Option<&Preview>) -> Result<Report> {
        self.for_shrinking()?.with_source(Purpose::Shrink, |source, context| shrink::run(source, context, confirmed))
    }

    fn for_shrinking(&self) -> Result<Self> {
        Ok(Self { config: shrink::config(&self.config)?, ..self.clone() })
    }

    /// A few of the rows that [`run`](Self::run) would copy from one table, before and after masking.
    pub fn preview_masks(&self, table: &str) -> Result<MaskPreview> {
        self.with_source(Purpose::Read, |source, context| preview::run(source, context, table))
    }

    /// A mask for each column of `from` that looks personal by its name, its type or a sample of its values.
    pub fn propose_masks(&self) -> Result<Vec<MaskRule>> {
        self.with_source(Purpose::Read, |source, context| {
            let analysis = inference::analyze(source, context)?;
            crate::plan::proposals(source, &Plan::add_configured_links(&self.config, source, &analysis.schema)?)
        })
    }

    /// Checks every link of `from`, declared, configured or inferred.
    pub fn verify(&self) -> Result<Verification> {
        self.with_source(Purpose::Read, verify::run)
    }

    /// Lists the tables of `from`, with their columns.
    pub fn tables(&self) -> Result<Vec<TableOutline>> {
        self.with_source(Purpose::Read, |source, _| Ok(outline::tables(source)))
    }

    /// Checks the config's names and SQL against `from`. It reads only the samples that link inference needs.
    pub fn check(&self) -> Result<()> {
        self.with_source(Purpose::Read, |source, context| {
            let analysis = inference::analyze(source, context)?;
            Plan::new(&self.config, source, &analysis.schema, Others::Empty).map(drop)
        })
    }

    /// Finishes a document that [needs the schema](Document::needs_schema), for a job made from its
    /// [outline](Document::outline). [`Document::diagnose`] finds the line of an error.
    pub fn translate(&self, document: &mut Document) -> Result<()> {
        self.with_source(Purpose::Read, |source, context| {
            let analysis = inference::apply_profiles(source, context)?;
            let schema = Plan::add_configured_links(&self.config, source, &analysis.schema)?;
            document.translate(&translate::SourceCatalog(schema))
        })
    }

    /// Says why a row is kept or not. `row` is `TABLE:KEY`, with commas between the parts of a key, or just `TABLE`.
    pub fn why(&self, row: &str) -> Result<Explanation> {
        self.with_source(Purpose::Read, |source, context| why::run(source, context, row))
    }

    /// Proposes a config for `from`, as commented YAML: links that the schema does not declare, and targets that
    /// give this job's `size`, or a tenth of the rows.
    pub fn init(&self) -> Result<String> {
        self.with_source(Purpose::Read, advise::starter)
    }

    fn source(&self) -> Result<&str> {
        self.config.from.as_deref().filter(|from| !from.trim().is_empty()).ok_or_else(|| {
            Error::usage("there is no source database").with_hint("give one with --from, or `from` in the config")
        })
    }
}
