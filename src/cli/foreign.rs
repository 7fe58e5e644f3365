//! Other tools' flags, so that their command lines work with only the program's name changed.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::CommandFactory;
use offcut::config::{Diagnostic, Document, Format};
use offcut::{Error, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Cli;
use super::setup::{Edit, Flags, read_document, read_text};

const HEADING: &str = "Other tools' flags";

/// The file that Condenser reads when it is given none, if it is here and is Condenser's.
pub fn condenser_default() -> Option<&'static Path> {
    let path = Path::new("config.json");
    // Many programs have a config.json. One that is Condenser's but has a mistake still deserves its error.
    let is_meant = path.is_file()
        && match read_document(path) {
            Ok(document) => document.format() == Format::Condenser,
            Err(_) => read_text(path).is_ok_and(|(_, text)| text.contains("\"initial_targets\"")),
        };
    is_meant.then_some(path)
}

/// TDK and Condenser have no subcommands, so a call with none is a `run`.
pub fn with_implied_run(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let is_option = |text: &OsString| text.as_encoded_bytes().starts_with(b"-");
    let rest = arguments.get(1..).unwrap_or_default();
    let is_output_flag =
        |text: &OsString| ["-v", "--verbose", "-q", "--quiet", "--json"].iter().any(|flag| text == flag);
    let implied = match rest.iter().find(|text| !is_output_flag(text)) {
        None => condenser_default().is_some(),
        Some(first) if !is_option(first) || ["-h", "--help", "-V", "--version"].iter().any(|flag| first == flag) => {
            false
        }
        // A flag in front of `plan` is a mistake to report, and must not start a run.
        Some(_) => !rest.iter().any(|text| Cli::command().find_subcommand(text).is_some()),
    };
    if implied && !arguments.is_empty() {
        arguments.insert(1, "run".into());
    }
    arguments
}

/// Tonic's foreign key file.
#[derive(clap::Args, Default)]
pub struct LinksArgs {
    /// Add the keys in this file: Tonic's foreign key file, or a config with links; may repeat
    #[arg(long, value_name = "FILE")]
    links: Vec<PathBuf>,
    /// A pipe can be read only once.
    #[arg(skip)]
    read: OnceCell<Result<Vec<Arc<Document>>, Diagnostic>>,
}

impl Flags for LinksArgs {
    fn apply(&self, edit: &mut Edit) -> Result<(), Diagnostic> {
        let documents = self.read.get_or_init(|| self.links.iter().map(|path| read_links(path)).collect());
        documents.clone()?.iter().for_each(|document| edit.add_links(document));
        Ok(())
    }

    fn describes_source(&self) -> bool {
        true
    }
}

fn read_links(path: &Path) -> Result<Arc<Document>, Diagnostic> {
    let document = read_document(path)?;
    if document.outline().links.is_empty() && document.format() != Format::Tonic {
        return Err(Error::usage(format!("{} has no links", path.display())).at("--links").into());
    }
    Ok(Arc::new(document))
}

/// DataMasque's secrets.
#[derive(clap::Args, Default)]
#[command(next_help_heading = HEADING)]
pub struct SecretsArgs {
    /// DataMasque's: makes the seed, together with --instance-secret
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    run_secret: Option<String>,
    /// DataMasque's: makes the seed, together with --run-secret
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    instance_secret: Option<String>,
}

impl Flags for SecretsArgs {
    fn apply(&self, edit: &mut Edit) -> Result<(), Diagnostic> {
        let secrets = [&self.run_secret, &self.instance_secret];
        // The seed may be printed, so it must not give the secrets away. This derivation can never change.
        let seed = secrets.iter().any(|secret| secret.is_some()).then(|| {
            let mut hasher = blake3::Hasher::new_derive_key("offcut seed from a run secret and an instance secret");
            for secret in secrets.map(|secret| secret.as_deref().unwrap_or_default()) {
                hasher.update(&(secret.len() as u64).to_le_bytes()).update(secret.as_bytes());
            }
            hasher.finalize().to_hex()[..32].to_owned()
        });
        edit.set("seed", "--run-secret", seed, |config, seed| config.seed = Some(seed));
        Ok(())
    }
}

/// TDK's logins, which go into the URLs.
#[derive(clap::Args, Default)]
#[command(next_help_heading = HEADING)]
pub struct LoginArgs {
    /// TDK's: the user for --input-url, which is --from
    #[arg(long, value_name = "NAME")]
    input_username: Option<String>,
    /// TDK's: the password for --input-url
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    input_password: Option<String>,
    /// TDK's: the user for --output-url, which is --to
    #[arg(long, value_name = "NAME")]
    output_username: Option<String>,
    /// TDK's: the password for --output-url
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    output_password: Option<String>,
}

impl Flags for LoginArgs {
    fn apply(&self, edit: &mut Edit) -> Result<(), Diagnostic> {
        edit.config.from.iter_mut().for_each(|url| set_login(url, &self.input_username, &self.input_password));
        edit.config.to.iter_mut().for_each(|url| set_login(url, &self.output_username, &self.output_password));
        Ok(())
    }

    fn describes_source(&self) -> bool {
        true
    }
}

/// Replaces the given parts of the URL's own login. A file has none.
fn set_login(url: &mut String, user: &Option<String>, password: &Option<String>) {
    let Some((scheme, rest)) = url.split_once("://") else { return };
    if (user.is_none() && password.is_none()) || offcut::is_file(url) {
        return;
    }
    let authority = rest.find(['/', '?']).unwrap_or(rest.len());
    let (login, rest) = rest[..authority].rfind('@').map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
    let (old_user, old_password) = login.split_once(':').unwrap_or((login, ""));
    let part = |new: &Option<String>, old: &str| {
        new.as_ref().map_or(old.to_owned(), |new| utf8_percent_encode(new, NON_ALPHANUMERIC).to_string())
    };
    let (user, password) = (part(user, old_user), part(password, old_password));
    *url = format!("{scheme}://{user}{}{password}@{rest}", if password.is_empty() { "" } else { ":" });
}
