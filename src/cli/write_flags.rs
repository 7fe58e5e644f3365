//! The flags that control how destinations are written.

use offcut::config::{Diagnostic, Formulas, IfExists, OnConflict, literal};

use super::flags::{choice, given};
use super::setup::{Edit, Flags};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Writing")]
pub struct WriteArgs {
    /// A database URL; FILE.sql, .sql.gz, .sql.zst or - for a dump; csv:DIR, jsonl:DIR or parquet:DIR; may repeat
    #[arg(long, value_name = "URL|FILE", alias = "output-url")]
    to: Vec<String>,
    /// Reach the destination servers through this jump host
    #[arg(long, value_name = "[USER@]HOST[:PORT]")]
    to_ssh: Option<String>,
    /// What to do with a destination that already holds tables of the source [default: fail]
    #[arg(long, value_name = "MODE", value_parser = choice::<IfExists>(&["fail", "replace", "truncate", "merge"]))]
    if_exists: Option<IfExists>,
    /// What a merge does with a row whose key is taken [default: fail]
    #[arg(long, value_name = "MODE", value_parser = choice::<OnConflict>(&["fail", "skip", "update", "renumber"]))]
    on_conflict: Option<OnConflict>,
    /// With --if-exists replace, leave the destination's rows of the tables under --drop in place
    #[arg(long)]
    keep_dropped_rows: bool,
    /// What CSV files do with text that a spreadsheet would run as a formula [default: refuse]
    #[arg(long, value_name = "MODE", value_parser = choice::<Formulas>(&["refuse", "keep", "escape"]))]
    formulas: Option<Formulas>,
    /// Create no foreign keys at the destination
    #[arg(long)]
    no_constraints: bool,
    /// Copy owners and grants
    #[arg(long)]
    keep_owners: bool,
}

impl Flags for WriteArgs {
    fn apply(&self, edit: &mut Edit) -> Result<(), Diagnostic> {
        edit.set("to", "--to", given(&self.to), |config, to| config.to = to.iter().map(|to| literal(to)).collect());
        edit.set("to_ssh", "--to-ssh", self.to_ssh.clone(), |config, ssh| config.to_ssh = Some(ssh));
        edit.set("if_exists", "--if-exists", self.if_exists, |config, mode| config.if_exists = mode);
        edit.set("on_conflict", "--on-conflict", self.on_conflict, |config, mode| config.on_conflict = mode);
        edit.set("formulas", "--formulas", self.formulas, |config, mode| config.formulas = mode);
        edit.config.keep_dropped_rows |= self.keep_dropped_rows;
        edit.config.no_constraints |= self.no_constraints;
        edit.config.keep_owners |= self.keep_owners;
        Ok(())
    }
}
