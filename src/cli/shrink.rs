//! `offcut shrink`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::time::Duration;

use offcut::config::{Diagnostic, parse_count};
use offcut::report::{Preview, counted, duration, printable};
use offcut::{Error, Job, Result};

use super::console::Console;
use super::flags::{DbArgs, KeepArgs, NoDestination, ReadArgs};
use super::setup::{ConfigArgs, Edit, Flags, Setup};
use super::{Outcome, signals};

const EXAMPLES: &str = "\
Examples:
  offcut shrink --db postgres://localhost/restored --table customers --percent 5
  offcut shrink --db copy.db -c staging.yaml --yes";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    file: ConfigArgs,
    #[command(flatten)]
    db: DbArgs,
    #[command(flatten)]
    shrink: ShrinkArgs,
    #[command(flatten)]
    keep: KeepArgs,
    #[command(flatten)]
    read: ReadArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Shrinking")]
struct ShrinkArgs {
    /// Do not ask for the database's name first
    #[arg(long, short)]
    yes: bool,
    /// The most rows that are moved at a time [default: 16384]
    #[arg(long, value_name = "N", value_parser = parse_count)]
    batch_size: Option<u64>,
    /// How long to wait for other sessions' locks [default: 10]
    #[arg(long, value_name = "SECONDS")]
    lock_timeout: Option<u32>,
    /// Go on even if logical replication would pass the shrink on to subscribers
    #[arg(long)]
    allow_subscribers: bool,
}

impl Flags for ShrinkArgs {
    fn apply(&self, edit: &mut Edit) -> Result<(), Diagnostic> {
        edit.set("batch_size", "--batch-size", self.batch_size, |config, rows| config.batch_size = Some(rows));
        edit.set("lock_timeout", "--lock-timeout", self.lock_timeout, |config, wait| config.lock_timeout = Some(wait));
        edit.config.allow_subscribers |= self.allow_subscribers;
        Ok(())
    }
}

pub fn main(args: &Args, console: &Console) -> Outcome {
    // The `from` of a config that was written for `run` is likely to be production.
    if args.db.db.is_none() {
        return Err(Error::usage("no database to shrink")
            .with_hint("name it with --db URL; a shrink never takes the config's `from`")
            .into());
    }
    let setup = Setup::load(&args.file, &[&args.db, &NoDestination, &args.shrink, &args.keep, &args.read], console)?;
    let mut confirmed = None;
    if !args.shrink.yes {
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return Err(Error::usage("a shrink removes rows for good, and there is no terminal to confirm it on")
                .with_hint("pass --yes; `offcut plan --others related` shows what would be kept")
                .into());
        }
        let url = setup.config.from.as_deref().unwrap_or_default();
        confirm(confirmed.insert(setup.execute(Job::preview_shrink)?), url, console)?;
    }
    let report = setup.execute(|job| job.shrink(confirmed.as_ref()))?;
    if console.json || !console.quiet {
        console.result(&report, |report| {
            let table = if confirmed.is_some() { String::new() } else { format!("\n{}", report.table()) };
            format!("{table}\nShrunk to {} in {}.\n", counted(report.rows(), "row"), duration(report.seconds))
        })?;
    }
    Ok(ExitCode::SUCCESS)
}

fn confirm(Preview { database, report }: &Preview, url: &str, console: &Console) -> Result<()> {
    let loud = Console { quiet: false, ..*console };
    loud.say(&format!("\n{}\nAll other rows of {} will be removed for good.", report.table(), offcut::redact(url)));
    eprint!("Type its name, {}, to go on: ", printable(database));
    if answer()?.trim() == database.trim() {
        return Ok(());
    }
    Err(Error::failed("that is not the database's name, so nothing was changed"))
}

/// A line from the terminal. Ctrl-C does not interrupt a read, so another thread does the reading.
fn answer() -> Result<String> {
    let (send, receive) = crossbeam_channel::bounded(1);
    std::thread::spawn(move || send.send(io::stdin().lines().next().transpose()));
    loop {
        signals::cancel().check()?;
        if let Ok(line) = receive.recv_timeout(Duration::from_millis(50)) {
            return Ok(line?.unwrap_or_default());
        }
    }
}
