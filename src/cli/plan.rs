//! `offcut plan`.

use std::process::ExitCode;

use offcut::report::{MaskPreview, Report, counted};
use offcut::{Error, Job};

use super::Outcome;
use super::console::Console;
use super::flags::{FromArgs, KeepArgs, NoDestination, ReadArgs};
use super::foreign::LoginArgs;
use super::setup::{ConfigArgs, Setup};
use super::write_flags::WriteArgs;

const EXAMPLES: &str = "\
Examples:
  offcut plan --from postgres://prod/shop --table customers --percent 5
  offcut plan -c offcut.yaml --graph dot | dot -Tsvg > subset.svg

The flags for writing are accepted and have no effect, so that any run can be tried as a plan.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print a drawing of the tables and links instead
    #[arg(long, value_name = "LANGUAGE")]
    graph: Option<Language>,
    /// Print a few rows of this table before and after masking instead; this shows real values
    #[arg(long, value_name = "TABLE", conflicts_with = "graph")]
    preview: Option<String>,
    #[command(flatten)]
    file: ConfigArgs,
    #[command(flatten)]
    from: FromArgs,
    #[command(flatten)]
    keep: KeepArgs,
    #[command(flatten)]
    read: ReadArgs,
    #[command(flatten)]
    write: WriteArgs,
    #[command(flatten)]
    login: LoginArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Dot,
    Mermaid,
}

pub fn main(args: &Args, console: &Console) -> Outcome {
    if console.json && args.graph.is_some() {
        return Err(Error::usage("--json and --graph both need standard output").into());
    }
    let setup = Setup::load(
        &args.file,
        &[&args.from, &args.keep, &args.read, &args.write, &args.login, &NoDestination],
        console,
    )?;
    if let Some(table) = &args.preview {
        console.result(&setup.execute(|job| job.preview_masks(table))?, MaskPreview::table)?;
        return Ok(ExitCode::SUCCESS);
    }
    let report = setup.execute(Job::plan)?;
    let render = match args.graph {
        Some(Language::Dot) => Report::dot,
        Some(Language::Mermaid) => Report::mermaid,
        None => summary,
    };
    console.result(&report, render)?;
    Ok(ExitCode::SUCCESS)
}

fn summary(report: &Report) -> String {
    let rows = counted(report.rows(), "row");
    let (steps, tables, indexes) = (report.step_table(), report.table(), report.index_table());
    format!("\n{steps}\n{tables}{indexes}\nA run would copy {rows}. Nothing was written.\n")
}
