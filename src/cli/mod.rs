//! The command line: the only code that prints. It uses nothing but the library's public API.
//!
//! A command is a file with an `Args` and a `main`, and a line in [`Command`] and in [`main`]. `verify.rs` is a
//! short one to start from.

mod console;
mod convert;
mod demo;
mod flags;
mod foreign;
mod init;
mod manual;
mod plan;
mod progress;
#[cfg(test)]
mod reference;
mod run;
mod serve;
mod setup;
mod shrink;
mod signals;
mod verify;
mod why;
mod write_flags;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use offcut::Error;
use offcut::config::Diagnostic;

use console::Console;

/// How a command ends. Any [`Error`] converts to a [`Diagnostic`].
type Outcome = Result<ExitCode, Diagnostic>;

const EXAMPLES: &str = "\
Examples:
  offcut demo
  offcut run --from postgres://prod/shop --to postgres://localhost/dev --table customers --percent 5

Exit status: 0 done; 1 the job failed, or verify found broken links; 2 the call or the config is wrong.";

/// Cuts a small, working copy out of a large database: keys intact, personal data masked
#[derive(Parser)]
#[command(name = "offcut", version, after_help = EXAMPLES, max_term_width = 110, arg_required_else_help = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: console::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Build a sample SQLite shop, subset it and show the result
    Demo(demo::Args),
    /// Copy a subset of a database to other databases or to files
    Run(run::Args),
    /// Choose and count the same rows as run, and write nothing
    Plan(plan::Args),
    /// Cut a database down to a subset, in place
    Shrink(shrink::Args),
    /// Check every link of a database, declared, configured or inferred
    Verify(verify::Args),
    /// Print another tool's config as ours
    Convert(convert::Args),
    /// Print a JSON Schema of the config, for editors
    Schema(convert::SchemaArgs),
    /// Show the chain of links that kept a row, or what removed it
    Why(why::Args),
    /// Write a commented starter config for a database
    Init(init::Args),
    /// Serve the web interface and its API, and run schedules
    Serve(serve::Args),
    /// Print a completion script for a shell
    Completions(manual::CompletionsArgs),
    /// Print the manual page, or write one for each command
    Man(manual::ManArgs),
}

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse_from(foreign::with_implied_run(std::env::args_os().collect())) {
        Ok(cli) => cli,
        Err(error) => return Console::refuse_call(&error),
    };
    let console = Console::new(cli.output);
    let outcome = match cli.command {
        Command::Demo(args) => demo::main(&args, &console),
        Command::Run(args) => run::main(&args, &console),
        Command::Plan(args) => plan::main(&args, &console),
        Command::Shrink(args) => shrink::main(&args, &console),
        Command::Verify(args) => verify::main(&args, &console),
        Command::Convert(args) => convert::main(&args, &console),
        Command::Schema(_) => convert::schema(&console),
        Command::Why(args) => why::main(&args, &console),
        Command::Init(args) => init::main(&args, &console),
        Command::Serve(args) => serve::main(&args, &console),
        Command::Completions(args) => manual::completions(&args, &console),
        Command::Man(args) => manual::man(&args, &console),
    };
    outcome.unwrap_or_else(|diagnostic| console.fail(&diagnostic))
}

/// The error for a file that the user named.
fn unreadable(name: &str, cause: impl std::fmt::Display) -> Error {
    Error::usage(format!("cannot read {}: {cause}", offcut::redact(name)))
}
