//! `offcut why`.

use std::process::ExitCode;

use offcut::report::Explanation;

use super::Outcome;
use super::console::Console;
use super::flags::{FromArgs, KeepArgs, NoDestination, ReadArgs};
use super::setup::{ConfigArgs, Setup};

const EXAMPLES: &str = "\
Examples:
  offcut why --from postgres://prod/shop --table customers --percent 5 --row products:SKU-17
  offcut why -c offcut.yaml --row order_items:4211,2     # a key of two columns
  offcut why -c offcut.yaml --row products               # the table's rows, by link";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The row to explain, with commas between the parts of its key; or a table alone
    #[arg(long, value_name = "TABLE:KEY")]
    row: String,
    #[command(flatten)]
    file: ConfigArgs,
    #[command(flatten)]
    from: FromArgs,
    #[command(flatten)]
    keep: KeepArgs,
    #[command(flatten)]
    read: ReadArgs,
}

pub fn main(args: &Args, console: &Console) -> Outcome {
    let setup = Setup::load(&args.file, &[&args.from, &args.keep, &args.read, &NoDestination], console)?;
    console.result(&setup.execute(|job| job.why(&args.row))?, Explanation::text)?;
    Ok(ExitCode::SUCCESS)
}
