//! What stands between a client and a server: PgBouncer and a jump host, each on a free loopback port.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::binary::Offcut;
use super::engine::installed;
use super::server::{Server, is_root, succeed};

/// A program that listens until this is dropped, or the tests end however they do.
struct Daemon {
    port: u16,
    watchdog: Child,
    folder: TempDir,
}

impl Daemon {
    /// `configure` writes its files into the folder, and gives its arguments.
    fn start(name: &str, configure: impl FnOnce(&Path, u16) -> Vec<String>) -> Self {
        let (folder, port) =
            (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
        let mut command = Command::new("sh");
        command.args(["-c", r#""$@" & read -r _; kill -KILL $!"#, "watchdog"]).arg(program(name));
        command.args(configure(folder.path(), port)).stdin(Stdio::piped());
        let (log, deadline) = (folder.path().join("log"), Instant::now() + Duration::from_secs(30));
        let watchdog = command.stderr(File::create(&log).unwrap()).spawn().unwrap();
        let daemon = Self { port, watchdog, folder };
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(Instant::now() < deadline, "{name} did not start:\n{}", fs::read_to_string(&log).unwrap());
            std::thread::sleep(Duration::from_millis(20));
        }
        daemon
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Waiting closes its standard input first.
        self.watchdog.wait().unwrap();
    }
}

fn program(name: &str) -> PathBuf {
    installed(name).next().unwrap_or_else(|| panic!("{name} is not installed: run scripts/test"))
}

/// PgBouncer in transaction mode.
pub struct Pooler(Daemon, u16);

impl Pooler {
    pub fn start(server: &Server, pool_size: usize) -> Self {
        let daemon = Daemon::start("pgbouncer", |folder, port| {
            let (users, config) = (folder.join("users"), folder.join("pgbouncer.ini"));
            fs::write(&users, "\"offcut_owner\" \"\"\n\"offcut_reader\" \"\"\n").unwrap();
            let settings = format!(
                "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
                 unix_socket_dir =\nauth_type = trust\nauth_file = {}\npool_mode = transaction\n\
                 default_pool_size = {pool_size}\n{}",
                server.port,
                users.display(),
                if is_root() { "user = nobody\n" } else { "" },
            );
            fs::write(&config, settings).unwrap();
            fs::set_permissions(folder, PermissionsExt::from_mode(0o755)).unwrap();
            vec![config.display().to_string()]
        });
        Self(daemon, server.port)
    }

    /// One of the server's URLs, through the pooler.
    pub fn url(&self, direct: &str) -> String {
        direct.replace(&format!(":{}/", self.1), &format!(":{}/", self.0.port))
    }
}

/// An sshd that only forwards, only to the given servers, and only for a key made for it.
pub struct JumpHost(Daemon);

impl JumpHost {
    pub fn start(servers: &[&Server]) -> Self {
        // Run by root, sshd needs the empty folder that its service would have made.
        if is_root() {
            fs::create_dir_all("/run/sshd").unwrap();
        }
        Self(Daemon::start("sshd", |folder, port| {
            let at = folder.display();
            for key in ["host", "user"] {
                succeed(Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(folder.join(key)));
            }
            let targets = servers.iter().map(|server| format!(" 127.0.0.1:{0} localhost:{0}", server.port));
            let settings = format!(
                "ListenAddress 127.0.0.1:{port}\nHostKey {at}/host\nAuthorizedKeysFile {at}/user.pub\nStrictModes no\n\
                 AuthenticationMethods publickey\nPidFile none\nMaxSessions 0\nPermitOpen{}\n",
                targets.collect::<String>()
            );
            fs::write(folder.join("sshd_config"), settings).unwrap();
            let host_key = fs::read_to_string(folder.join("host.pub")).unwrap();
            fs::write(folder.join("known_hosts"), format!("[127.0.0.1]:{port} {host_key}")).unwrap();
            // ssh finds its settings by the system's list of users, not by HOME.
            let wrapper = format!(
                "#!/bin/sh\necho $$ >> {at}/clients\nexec {} -F /dev/null -i {at}/user -o IdentityAgent=none \
                 -o UserKnownHostsFile={at}/known_hosts \"$@\"\n",
                program("ssh").display()
            );
            fs::write(folder.join("ssh"), wrapper).unwrap();
            fs::set_permissions(folder.join("ssh"), PermissionsExt::from_mode(0o700)).unwrap();
            ["-D", "-e", "-f", &format!("{at}/sshd_config")].map(String::from).to_vec()
        }))
    }

    /// Adds `flag` for this jump host, and puts an `ssh` that may log in to it first on the PATH.
    pub fn serving(&self, command: Offcut, flag: &str) -> Offcut {
        let own =
            command.command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| Some(path?.to_owned()));
        let path =
            format!("{}:{}", self.0.folder.path().display(), own.or(std::env::var_os("PATH")).unwrap().display());
        command.env("PATH", path).args([flag, &format!("127.0.0.1:{}", self.0.port)])
    }

    /// How many of the `ssh` processes started so far are still connected.
    pub fn clients(&self) -> usize {
        let started = fs::read_to_string(self.0.folder.path().join("clients")).unwrap_or_default();
        let is_running = |id: &&str| {
            let state = Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
            state.first().is_some_and(|&state| state != b'Z')
        };
        started.lines().filter(is_running).count()
    }
}
