//! What a connection may draw on besides its own string: this process's environment, its files and its user.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::error::{Error, Result};

const MOST_SETTINGS_BYTES: u64 = 16 << 20;

/// Asks a person for a password.
pub trait Prompt: Send + Sync {
    /// `login` names the user and the server. `None` if there is no answer.
    fn password(&self, login: &str) -> Option<String>;
}

/// Asks `prompt` once for each login.
struct CachingPrompt {
    prompt: Arc<dyn Prompt>,
    answers: Mutex<HashMap<String, Option<String>>>,
}

impl Prompt for CachingPrompt {
    fn password(&self, login: &str) -> Option<String> {
        self.answers.lock().entry(login.to_owned()).or_insert_with(|| self.prompt.password(login)).clone()
    }
}

/// Engines reach the environment and the home folder only through this.
#[derive(Clone, Default)]
pub struct Machine {
    /// Connection strings come from someone who must not borrow this process's identity.
    pub confined: bool,
    /// Files that they may name all the same, such as certificates.
    pub vetted: Vec<PathBuf>,
    pub prompt: Option<Arc<dyn Prompt>>,
}

impl Machine {
    /// A copy that remembers typed passwords, so that a restarted job does not ask again.
    pub fn with_password_cache(&self) -> Self {
        let wrap = |prompt| Arc::new(CachingPrompt { prompt, answers: Mutex::default() }) as Arc<dyn Prompt>;
        Self { prompt: self.prompt.clone().map(wrap), ..self.clone() }
    }

    /// An environment variable that is set and not empty.
    pub fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok().filter(|value| !self.confined && !value.is_empty())
    }

    /// A file in the home folder, if it is there.
    pub fn home_file(&self, name: &str) -> Option<PathBuf> {
        Some(std::env::home_dir()?.join(name)).filter(|path| !self.confined && path.exists())
    }

    /// Refuses `what`, a file, a socket or a program that a connection string names, if the job is confined.
    pub fn allow(&self, what: &str) -> Result<()> {
        if self.confined {
            return Err(Error::usage(format!("{what} cannot be used here, as it would use the server's own identity"))
                .with_hint("give the host, the user and the password in the URL"));
        }
        Ok(())
    }

    /// As [`allow`](Self::allow), for the file that the parameter `what` names.
    pub fn allow_file(&self, what: &str, path: &str) -> Result<()> {
        if self.vetted.iter().any(|vetted| vetted.as_os_str() == path) { Ok(()) } else { self.allow(what) }
    }

    /// Asks for a password, if there is anyone to ask.
    pub fn password(&self, login: &str) -> Option<String> {
        self.prompt.as_ref()?.password(login).filter(|password| !password.is_empty())
    }
}

/// The text of a client's password, service or option file. A comment in another encoding is no obstacle.
pub fn settings_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| encoding_rs_io::DecodeReaderBytes::new(file).take(MOST_SETTINGS_BYTES).read_to_end(&mut bytes))
        .map_err(|error| Error::usage(format!("cannot read {}: {error}", path.display())))?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

/// How many threads can run at once.
pub fn cores() -> usize {
    static CORES: std::sync::LazyLock<usize> =
        std::sync::LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}
