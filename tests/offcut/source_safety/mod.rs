//! A run does not block its source, and reads every value exactly.

mod blocking;
mod constraints;
mod limits;
mod mysql_time_zones;
mod mysql_values;
mod postgres_versions;
mod sqlite_files;

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Stdio};

use crate::support::{Db, Offcut, offcut};

/// A command that runs while the test goes on. It is killed if the test fails first.
struct BackgroundRun {
    child: Child,
    stderr: BufReader<ChildStderr>,
    /// The standard error that has been read so far.
    log: String,
    _command: Offcut,
}

impl BackgroundRun {
    fn start(mut command: Offcut) -> Self {
        let mut child = command.command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        Self { child, stderr, log: String::new(), _command: command }
    }

    /// Reads standard error up to the next line that contains `text`.
    #[track_caller]
    fn wait_for_line(&mut self, text: &str) {
        loop {
            let start = self.log.len();
            assert!(self.stderr.read_line(&mut self.log).unwrap() > 0, "expected {text:?} in:\n{}", self.log);
            if self.log[start..].contains(text) {
                return;
            }
        }
    }

    fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for the exit, and returns all of standard error.
    #[track_caller]
    fn assert_exit_status(mut self, expected_status: i32) -> String {
        std::io::copy(self.child.stdout.as_mut().unwrap(), &mut std::io::sink()).unwrap();
        self.stderr.read_to_string(&mut self.log).unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(expected_status), "{}", self.log);
        std::mem::take(&mut self.log)
    }
}

impl Drop for BackgroundRun {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn count_restarts(log: &str) -> usize {
    log.matches("restarting from a new snapshot").count()
}

fn build_full_copy(source: &Db) -> Offcut {
    offcut("run").from(source).args(["--size", "100%"])
}
