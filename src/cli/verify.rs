//! `offcut verify`.

use std::process::ExitCode;

use offcut::Job;
use offcut::report::Verification;

use super::Outcome;
use super::console::Console;
use super::flags::{DbArgs, NoDestination, ReadArgs};
use super::setup::{ConfigArgs, Setup};

const EXAMPLES: &str = "\
Examples:
  offcut verify --db postgres://localhost/dev
  offcut verify --db dev.db -c offcut.yaml      # also checks the config's links

The exit status is 1 if a row has no parent, or if there is no link to check.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    db: DbArgs,
    #[command(flatten)]
    file: ConfigArgs,
    #[command(flatten)]
    read: ReadArgs,
}

pub fn main(args: &Args, console: &Console) -> Outcome {
    let setup = Setup::load(&args.file, &[&args.db, &args.read, &NoDestination], console)?;
    let verification = setup.execute(Job::verify)?;
    let sound = verification.is_sound();
    if console.json || !console.quiet || !sound {
        console.result(&verification, Verification::table)?;
    }
    Ok(if sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
