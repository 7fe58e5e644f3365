//! `offcut convert` and `offcut schema`.

use std::path::PathBuf;
use std::process::ExitCode;

use offcut::Config;

use super::Outcome;
use super::console::Console;
use super::flags::FromArgs;
use super::foreign::{LinksArgs, SecretsArgs};
use super::setup::{Setup, read_document};

const EXAMPLES: &str = "\
Examples:
  offcut convert config.json > offcut.yaml
  offcut convert ruleset.yaml --from postgres://localhost/shop > offcut.yaml

It reads the configs of Condenser, Synthesized TDK, DataMasque and Neosync, and Tonic's foreign key file.
--from is needed where the meaning depends on the schema. It is not written into the result.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The other tool's config; - is standard input
    file: PathBuf,
    #[command(flatten)]
    from: FromArgs,
    #[command(flatten)]
    links: LinksArgs,
    #[command(flatten)]
    secrets: SecretsArgs,
}

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  offcut schema > offcut.schema.json

Then start offcut.yaml with this line, and editors will complete and check it:
  # yaml-language-server: $schema=offcut.schema.json")]
pub struct SchemaArgs {}

pub fn main(args: &Args, console: &Console) -> Outcome {
    let mut document = read_document(&args.file)?;
    if args.from.is_given() {
        Setup::translate(&mut document, &[&args.from, &args.links], console)?;
    }
    let config = Setup::unfilled(Some(document), &[&args.links, &args.secrets], console)?.config;
    if config.from.iter().chain(&config.to).any(|url| offcut::redact(url) != *url && !url.contains("${")) {
        console.note("the result holds a password; ${NAME} in its place reads it from the environment");
    }
    let yaml = config.to_yaml()?;
    console.result(&config.to_json()?, |_| yaml)?;
    Ok(ExitCode::SUCCESS)
}

pub fn schema(console: &Console) -> Outcome {
    console.print_json(&Config::json_schema())?;
    Ok(ExitCode::SUCCESS)
}
