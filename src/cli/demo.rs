//! `offcut demo`.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use offcut::report::printable;
use offcut::{Config, Error, Job, Result, demo};

use super::Outcome;
use super::console::Console;
use super::setup::Setup;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  offcut demo\n  offcut demo --dir try-offcut")]
pub struct Args {
    /// A new or empty folder for the demo's files [default: a new temporary folder]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

pub fn main(args: &Args, console: &Console) -> Outcome {
    let folder = new_folder(args)?;
    let (shop, subset) = (folder.join("shop.db"), folder.join("subset.db"));
    demo::create(&shop)?;
    let text = format!("from: shop.db\n\n{}", demo::CONFIG);
    fs::write(folder.join("offcut.yaml"), &text).map_err(Error::from)?;
    let shown = printable(&folder.to_string_lossy());
    console.say(&format!("Made a sample shop in {shown}. Cutting it down with this offcut.yaml:\n\n"));
    console.say(&text.lines().map(|line| format!("  {line}").trim_end().to_owned() + "\n").collect::<String>());
    console.say("");

    let url = |path: PathBuf| format!("sqlite:{}", path.display());
    let config = Config { from: Some(url(shop)), to: vec![url(subset)], ..Config::parse(&text)? };
    let setup = Setup::of(config, console);
    let report = setup.execute(Job::run)?;
    if console.json || !console.quiet {
        console.result(&report, |report| super::run::summary(report) + &next_steps(&shown))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn new_folder(args: &Args) -> Result<PathBuf> {
    let Some(folder) = &args.dir else {
        let made = tempfile::Builder::new().prefix("offcut-demo-").tempdir();
        return made
            .map(tempfile::TempDir::keep)
            .map_err(|error| Error::from(error).with_hint("choose a folder with --dir"));
    };
    let doing = |error| Error::from(error).doing(format!("making {}", folder.display()));
    fs::create_dir_all(folder).map_err(doing)?;
    match fs::read_dir(folder).map_err(doing)?.next() {
        None => std::path::absolute(folder).map_err(doing),
        Some(_) => Err(Error::usage(format!("{} is not empty", folder.display())).with_hint("name a new folder")),
    }
}

fn next_steps(folder: &str) -> String {
    let plain = folder.chars().all(|c| c.is_alphanumeric() || "/-_.".contains(c));
    let folder = if plain { folder.to_owned() } else { format!("'{}'", folder.replace('\'', r"'\''")) };
    format!(
        "
The result is subset.db. To go on:
  cd {folder}
  offcut verify --db subset.db    # every key holds
  offcut plan --percent 20        # each step, and the rows that it adds
  offcut run --table orders --where 'id = 42' --to one-order.db

On a database of your own:
  offcut run --from postgres://HOST/DB --to postgres://localhost/dev --table TABLE --percent 5
"
    )
}
