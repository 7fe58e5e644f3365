//! Offcut cuts a small, working copy out of a large database: every foreign key intact, personal data masked.
//!
//! A [`Job`] is a [`Config`] with the commands that can be run on it. The command line and the web interface run
//! everything through it.
//!
//! ```
//! use offcut::{Config, Job};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let folder = tempfile::tempdir()?;
//! let (shop, small) = (folder.path().join("shop.db"), folder.path().join("small.db"));
//! offcut::demo::create(&shop)?;
//!
//! let mut config = Config::parse("targets: [{table: customers, rows: 10}]")?;
//! config.from = Some(shop.display().to_string());
//! config.to = vec![small.display().to_string()];
//! let report = Job::new(config).run()?;
//!
//! assert!(report.tables.iter().any(|table| table.name == "customers" && table.rows >= 10));
//! print!("{}", report.table());
//! # Ok(())
//! # }
//! ```
//!
//! # One run, through the code
//!
//! 1. `db::open` connects, takes the snapshot and reads the catalog into a `Schema`.
//! 2. `advise::plan` infers undeclared links and turns any `size` into targets, and `Plan::new` resolves names and makes the refusals.
//! 3. `select::select` follows links by key, and hands over each table as soon as its rows are final.
//! 4. Meanwhile `job::copy::run` opens each `Destination`, and `Transfer::run` streams those tables to them.
//! 5. `job::copy::publish` has every destination check its keys, and only then commits any.

mod address;
mod advise;
mod cancel;
pub mod config;
mod context;
mod db;
mod disk;
mod error;
mod files;
#[cfg(test)]
mod fuzz;
mod inference;
mod job;
mod machine;
mod mask;
mod memory;
mod parallel;
mod plan;
pub mod report;
mod rows;
mod schema;
mod select;
mod transfer;
pub mod web;

pub use cancel::Cancel;
pub use config::Config;
pub use db::{demo, is_file, redact};
pub use error::{Error, ErrorKind, Result};
pub use job::{ColumnOutline, Job, TableOutline};
pub use machine::Prompt;
