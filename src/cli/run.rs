//! `offcut run`.

use std::process::ExitCode;

use offcut::config::Format;
use offcut::report::{Report, counted, duration, thousands};
use offcut::{Error, Job};

use super::Outcome;
use super::console::Console;
use super::flags::{FromArgs, KeepArgs, ReadArgs};
use super::foreign::LoginArgs;
use super::setup::{ConfigArgs, Setup};
use super::write_flags::WriteArgs;

const EXAMPLES: &str = "\
Examples:
  offcut run --from postgres://prod/shop --to postgres://localhost/dev --table customers --percent 5
  offcut run --from mysql://prod/shop --to bug.sql --table orders --where 'id = 4211'
  offcut run --from app.db --to tenant.db --filter 'accounts=id = 7'
  offcut run -c nightly.yaml --if-exists replace";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    file: ConfigArgs,
    #[command(flatten)]
    from: FromArgs,
    #[command(flatten)]
    write: WriteArgs,
    #[command(flatten)]
    keep: KeepArgs,
    #[command(flatten)]
    read: ReadArgs,
    #[command(flatten)]
    login: LoginArgs,
    /// Condenser's; `run` never asks
    #[arg(long, short, hide = true)]
    yes: bool,
}

pub fn main(args: &Args, console: &Console) -> Outcome {
    let setup = Setup::load(&args.file, &[&args.from, &args.write, &args.keep, &args.read, &args.login], console)?;
    if setup.config.to.is_empty() {
        let hint = match setup.format() {
            Some(Format::DataMasque) => "give --to URL for a copy, or use `offcut shrink` to work in place",
            _ => "give --to URL or `to` in the config, or use `offcut plan` to write nothing",
        };
        return Err(Error::usage("nowhere to write the subset").with_hint(hint).into());
    }
    let dumps_to_stdout = setup.config.to.iter().any(|to| to.trim() == "-");
    if dumps_to_stdout && console.json {
        let error = Error::usage("--json and a dump to `-` both need standard output");
        return Err(error.with_hint("write the dump to a file").into());
    }
    let report = setup.execute(Job::run)?;
    if dumps_to_stdout {
        console.say(&summary(&report));
    } else if console.json || !console.quiet {
        console.result(&report, summary)?;
    }
    Ok(ExitCode::SUCCESS)
}

pub fn summary(report: &Report) -> String {
    let rows = counted(report.rows(), "row");
    let elapsed = duration(report.seconds);
    let outcome = match &report.merges[..] {
        [] => format!("Copied {rows} in {elapsed}"),
        [merge] => {
            let total = merge.sum_counts();
            let [inserted, skipped, updated] = [total.inserted, total.skipped, total.updated].map(thousands);
            format!("Merged {rows} in {elapsed}: {inserted} inserted, {skipped} skipped, {updated} updated")
        }
        _ => format!("Merged {rows} in {elapsed}"),
    };
    format!("\n{}\n{outcome}.\n", report.table())
}
