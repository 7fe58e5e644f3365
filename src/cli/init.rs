//! `offcut init`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use offcut::config::Size;
use offcut::{Config, Error, Job};

use super::Outcome;
use super::console::Console;
use super::flags::{FromArgs, ReadArgs, RunnableArgs};
use super::setup::Setup;

const EXAMPLES: &str = "\
Examples:
  offcut init --from postgres://prod/shop
  offcut init --from app.db --size 200MB --output small.yaml

The config keeps about a tenth of the rows, unless --size says otherwise.";

/// Written beside the config, so that editors can complete and check it.
const SCHEMA_FILE: &str = "offcut.schema.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file to write, which must not exist; - is standard output
    #[arg(long, short, value_name = "FILE", default_value = "offcut.yaml")]
    output: PathBuf,
    /// The size that the config should give, as in 5% or 500MB
    #[arg(long, value_name = "SIZE")]
    size: Option<Size>,
    #[command(flatten)]
    from: FromArgs,
    #[command(flatten)]
    runnable: RunnableArgs,
    #[command(flatten)]
    read: ReadArgs,
}

pub fn main(args: &Args, console: &Console) -> Outcome {
    let name = args.output.to_string_lossy();
    if name != "-" && args.output.symlink_metadata().is_ok() {
        return Err(Error::usage(format!("{name} exists already")).with_hint("name another file with --output").into());
    }
    let mut setup = Setup::unfilled(None, &[&args.from, &args.runnable, &args.read], console)?.filled()?;
    setup.config.size = args.size;
    let text = setup.execute(Job::init)?;
    if name != "-" {
        create(&args.output, &format!("# yaml-language-server: $schema={SCHEMA_FILE}\n{text}"))?;
        let schema = args.output.with_file_name(SCHEMA_FILE);
        if schema.symlink_metadata().is_err() {
            create(&schema, &format!("{:#}\n", Config::json_schema()))?;
        }
        console.say(&format!("wrote {name}"));
    }
    if name == "-" || console.json {
        console.result(&serde_json::json!({"config": text}), |_| text.clone())?;
    }
    Ok(ExitCode::SUCCESS)
}

fn create(path: &Path, text: &str) -> Result<(), Error> {
    let written = std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| Error::from(error).doing(format!("writing {}", path.display())))
}
