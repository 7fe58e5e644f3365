//! Reaching a server through a jump host, with the system's `ssh` and so with the user's own ssh settings.
//!
//! The near end is a socket in a folder that only this user can enter. No port is opened.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;

use super::socket::Address;
use crate::context::Context;
use crate::disk;
use crate::error::{Doing, Error, Result};

/// Runs ssh until standard input closes, which it does however this process ends. Ctrl-C leaves the tunnel up, so
/// that the job can clean up through it.
const WATCHDOG: &str = r#"
trap '' INT
folder=$1; shift
exec 3<&0
ssh "$@" 3<&- & ssh=$!
{ read -r _ <&3; kill "$ssh"; rm -rf "$folder"; } 2>/dev/null &
wait "$ssh"
"#;

const OPTIONS: &[&str] = &[
    "ServerAliveInterval=15",
    "ServerAliveCountMax=6",
    "ConnectTimeout=15",
    // A shared master connection would keep the tunnel after we are gone.
    "ControlPath=none",
];

/// An open tunnel. Dropping it closes it.
pub struct Tunnel {
    watchdog: Child,
    folder: TempDir,
}

impl Tunnel {
    /// Logs in to `jump`, which is `[user@]host[:port]`. `target` is the server as the jump host knows it.
    pub fn open(jump: &str, target: &Address, context: &Context) -> Result<Self> {
        context.machine.allow("a jump host")?;
        let jump = jump.trim().strip_prefix("ssh://").unwrap_or(jump.trim());
        if !is_plain(jump, "@:[]") || jump.contains("@-") {
            return Err(Error::usage("the jump host is not of the form [USER@]HOST[:PORT]"));
        }
        let is_fit = match target {
            Address::Tcp(host, _) => is_plain(host, ":"),
            Address::Unix(path) => path.to_str().is_some_and(|path| is_plain(path, "/")),
        };
        if !is_fit {
            return Err(Error::usage(format!("ssh cannot forward to `{target}`")));
        }
        Self::start(jump, target, context).doing(|| format!("opening a tunnel through {jump}"))
    }

    fn start(jump: &str, target: &Address, context: &Context) -> Result<Self> {
        let folder = disk::socket_folder()?;
        let socket = folder.path().join("socket");
        let mut command = Command::new("sh");
        command.args(["-c", WATCHDOG, "offcut-tunnel"]).arg(folder.path());
        command.args(["-N", "-a", "-x", "-L", &format!("{}:{target}", socket.display())]);
        let batch = context.machine.prompt.is_none().then_some(&"BatchMode=yes");
        command.args(OPTIONS.iter().chain(batch).flat_map(|option| ["-o", option]));
        // Only the URL form can carry a port, and only the plain form takes every name that ssh's config may define.
        command.arg("--").arg(if jump.contains(':') { format!("ssh://{jump}") } else { jump.to_owned() });
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(std::fs::File::create(folder.path().join("log"))?);
        let mut tunnel = Self { watchdog: command.spawn()?, folder };
        // Child::try_wait leaves standard input open. ssh listens only once it has logged in.
        while !socket.exists() {
            context.cancel.check()?;
            if tunnel.watchdog.try_wait()?.is_some() {
                return Err(Error::failed(tunnel.complaint().unwrap_or_else(|| "ssh ended".into()))
                    .with_hint("check that `ssh` alone can log in there"));
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(tunnel)
    }

    /// Where to connect in place of the target.
    pub fn address(&self) -> Address {
        Address::Unix(self.folder.path().join("socket"))
    }

    /// The last thing that ssh said, which is why a connection through it was closed at once.
    pub fn complaint(&self) -> Option<String> {
        let log = std::fs::read(self.folder.path().join("log")).ok()?;
        String::from_utf8_lossy(&log).lines().map(str::trim).rfind(|line| !line.is_empty()).map(str::to_owned)
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        // Waiting closes standard input first.
        let _ = self.watchdog.wait();
    }
}

/// Whether ssh can take the text for nothing but a name, even if its config hands it to a shell.
fn is_plain(text: &str, also: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c) || also.contains(c);
    !text.is_empty() && !text.starts_with('-') && text.chars().all(is_allowed)
}
