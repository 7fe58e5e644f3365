//! Standard output is for results, and standard error for progress and messages.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use offcut::config::Diagnostic;
use offcut::report::{is_unprintable, printable};
use offcut::{Error, ErrorKind, Result};
use serde::Serialize;
use serde_json::json;

#[derive(clap::Args, Clone, Copy, Default)]
#[group(id = "output")]
#[command(next_help_heading = "Output")]
pub struct Args {
    /// Print the report, or the error, as one JSON object on standard output
    #[arg(long, global = true)]
    json: bool,
    /// Show no progress, notes or closing table
    #[arg(long, short, global = true)]
    quiet: bool,
    /// Also name each table as it is written
    #[arg(long, short, global = true, conflicts_with = "quiet")]
    verbose: bool,
}

#[derive(Clone, Copy)]
pub struct Console {
    pub json: bool,
    pub quiet: bool,
    pub verbose: bool,
    /// Whether standard error is a terminal that can redraw lines.
    pub live: bool,
}

impl Console {
    pub fn new(Args { json, quiet, verbose }: Args) -> Self {
        let live = io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self { json, quiet, verbose, live }
    }

    /// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
    pub fn print(&self, text: impl AsRef<[u8]>) -> Result<()> {
        let mut stdout = io::stdout().lock();
        match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::from(error).doing("writing to standard output"))
            }
            _ => Ok(()),
        }
    }

    /// Prints a result: as JSON under `--json`, and otherwise as `text` renders it.
    pub fn result<T: Serialize>(&self, value: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        if self.json { self.print_json(value) } else { self.print(text(value)) }
    }

    pub fn print_json(&self, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string_pretty(value).map_err(|error| Error::failed(error.to_string()))?;
        // JSON leaves some control characters as they are.
        let escape = |c: char| if c != '\n' && is_unprintable(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
        self.print(json.chars().map(escape).collect::<String>() + "\n")
    }

    /// Writes lines to standard error, unless `--quiet`.
    pub fn say(&self, text: &str) {
        if !self.quiet {
            to_stderr(&printable_lines(text));
        }
    }

    pub fn note(&self, text: &str) {
        self.say(&format!("note: {text}"));
    }

    /// Reports an error, and gives its exit status.
    pub fn fail(&self, diagnostic: &Diagnostic) -> ExitCode {
        let styled = self.live && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let plain = diagnostic.render(false);
        let shown = printable_lines(&plain);
        to_stderr(&if styled && shown == plain { diagnostic.render(true) } else { shown });
        self.conclude(diagnostic)
    }

    /// Shows help, the version or a mistake in the arguments.
    pub fn refuse_call(error: &clap::Error) -> ExitCode {
        let arguments: Vec<String> = std::env::args_os().map(|text| text.to_string_lossy().into_owned()).collect();
        let plain = error.render().to_string();
        // A URL that was given without its flag is quoted back.
        let hide = |text: String, argument: &String| {
            let value =
                argument.strip_prefix("--").and_then(|flag| flag.split_once('=')).map_or(&**argument, |flag| flag.1);
            text.replace(value, &printable(&offcut::redact(value)))
        };
        let safe = arguments.iter().skip(1).fold(plain.clone(), hide);
        if safe == plain || !error.use_stderr() {
            let _ = error.print();
        } else {
            to_stderr(safe.trim_end());
        }
        if !error.use_stderr() {
            return ExitCode::SUCCESS;
        }
        let console = Self::new(Args { json: arguments.iter().any(|text| text == "--json"), ..Args::default() });
        let message = safe.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        console.conclude(&Error::usage(message).into())
    }

    fn conclude(&self, Diagnostic { error, location }: &Diagnostic) -> ExitCode {
        let (kind, status) = match error.kind() {
            ErrorKind::Usage => ("usage", 2),
            ErrorKind::Failed => ("failed", 1),
            ErrorKind::Cancelled => ("cancelled", 1),
        };
        if self.json {
            // The error is already on standard error, so there is nothing more to do if this fails.
            let _ = self.print_json(&json!({"error": {
                "kind": kind,
                "message": error.message(),
                "hint": error.hint(),
                "code": error.code(),
                "place": error.place(),
                "location": location,
            }}));
        }
        ExitCode::from(status)
    }
}

fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// Unlike `eprintln!`, this does not panic when nobody reads.
fn to_stderr(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
