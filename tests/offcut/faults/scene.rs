//! A command with its source and destinations, and what must hold however it ends.

use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::place::{Picture, Place, Start, fill};
use crate::support::{Db, Engine, Fate, Outcome, Proxy, difference, offcut, succeed};

/// A `run` to these destinations with this `--if-exists`. With none, a `shrink`.
#[derive(Debug, Clone, Copy)]
pub struct Script(pub &'static [Start], pub &'static str);

/// What Ctrl-C is answered with during a commit, and how long the user then waits for a frozen server.
const PUT_OFF: &str = "publishing has begun";
const PATIENCE: Duration = Duration::from_secs(9);

pub const SHRINK: Script = Script(&[], "");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Source,
    /// The first, if it is a database.
    Destination,
}

/// What goes wrong, and when. Each number counts from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    None,
    Request(Side, usize, Fate),
    /// A signal, and then the request has that fate.
    Signal(Side, usize, &'static str, Fate),
    /// At a thread's call of the system, strace does as it is told: `signal=KILL`, `error=ENOSPC` and so on.
    Call(&'static str, usize, &'static str),
    /// No file may grow past so many blocks of 512 bytes.
    FileSize(usize),
}

impl Fault {
    fn kills(self) -> bool {
        matches!(self, Fault::Signal(_, _, "KILL", _) | Fault::Call(_, _, "signal=KILL"))
    }

    fn takes_the_server_away(self) -> bool {
        matches!(self, Fault::Request(.., fate) | Fault::Signal(.., fate) if matches!(fate, Fate::Outage | Fate::Frozen))
    }
}

pub struct Scene {
    pub engine: Engine,
    pub script: Script,
    /// The source comes first.
    pub places: Vec<Place>,
    /// By side, on a server.
    pub proxies: Vec<Proxy>,
    /// Any database of the server.
    lookout: Db,
    /// By place.
    pub before: Vec<Picture>,
    pub after: Vec<Picture>,
    /// By side: the requests of a run without a fault.
    pub requests: Vec<usize>,
    /// Whether an earlier fault has left something unfinished.
    is_littered: bool,
    /// The longest that a Ctrl-C has taken.
    pub slowest_stop: Duration,
}

impl Scene {
    /// Plays the script once without a fault, to see what it should leave.
    pub fn new(engine: Engine, script: Script) -> Self {
        let (source, lookout) = (Db::new(engine), Db::new(engine));
        fill(&source, "new", 1);
        let sides = if engine == Engine::Sqlite { 0 } else { 2 };
        let proxies = (0..sides).map(|_| Proxy::start(source.server())).collect();
        let (before, after, requests, is_littered, slowest_stop) = Default::default();
        let places = vec![Place::Database(source)];
        let mut scene =
            Self { engine, script, places, proxies, lookout, before, after, requests, is_littered, slowest_stop };
        scene.reset();
        scene.before = scene.pictures();
        let outcome = scene.play(Fault::None);
        assert_eq!(outcome.status, Some(0), "{script:?}: {}", outcome.stderr);
        scene.requests = scene.settle();
        scene.after = scene.pictures();
        assert!(scene.written().all(|at| scene.after[at] != scene.before[at] && scene.after[at].unfinished.is_empty()));
        scene.reset();
        scene
    }

    pub fn source(&self) -> &Db {
        let Place::Database(source) = &self.places[0] else { unreachable!() };
        source
    }

    /// The indexes of the places that the command changes.
    pub fn written(&self) -> std::ops::Range<usize> {
        usize::from(!self.script.0.is_empty())..self.places.len()
    }

    /// Makes those places anew.
    pub fn reset(&mut self) {
        if self.script.0.is_empty() {
            self.places[0] = Place::Database(Db::new(self.engine));
            fill(self.source(), "new", 1);
        }
        self.places.truncate(1);
        self.places.extend(self.script.0.iter().map(|&start| Place::new(self.engine, start)));
        self.is_littered = false;
    }

    pub fn pictures(&self) -> Vec<Picture> {
        self.places.iter().map(Place::picture).collect()
    }

    /// Waits until the server has done all that it was sent. Returns the number of requests on each side.
    pub fn settle(&self) -> Vec<usize> {
        self.proxies.iter().map(|proxy| proxy.reset(&self.lookout)).collect()
    }

    /// The command's arguments, less those that choose rows. `urls` gives a database's, by its place's index.
    pub fn arguments(&self, url: impl Fn(usize, &Db) -> String) -> Vec<String> {
        let locations = self.places.iter().enumerate().map(|(index, place)| match place {
            Place::Database(db) => url(index, db),
            Place::Files(prefix, path, _) => format!("{prefix}{}", path.display()),
        });
        let (start, flag) = match self.script {
            Script([], _) => (vec!["shrink", "--yes", "--batch-size=100"], "--db"),
            Script(_, mode) => (vec!["run", "--if-exists", mode, "--on-conflict=skip"], "--from"),
        };
        let flagged = locations
            .zip([flag].into_iter().chain(std::iter::repeat("--to")))
            .map(|(location, flag)| format!("{flag}={location}"));
        start.into_iter().chain(["--jobs=2"]).map(String::from).chain(flagged).collect()
    }

    /// Runs the command, through the proxies, with a fault.
    pub fn play(&mut self, fault: Fault) -> Outcome {
        let is_silence = matches!(fault, Fault::Request(.., Fate::Stalled | Fate::Frozen));
        let arguments = self.arguments(|index, db| match self.proxies.get(index) {
            Some(proxy) => proxy.url(&db.url()) + if is_silence { "&connect_timeout=1" } else { "" },
            None => db.url(),
        });
        let wrapper = match fault {
            Fault::Call(call, earlier, action) => strace(call, &format!("{action}:when={}", earlier + 1)),
            Fault::FileSize(blocks) => {
                ["sh", "-c", &format!(r#"trap '' XFSZ; ulimit -f {blocks}; exec "$0" "$@""#)].map(String::from).to_vec()
            }
            _ => Vec::new(),
        };
        let (process, signalled) = (Arc::new(OnceLock::new()), Arc::new(OnceLock::new()));
        let (running, has_ended) = mpsc::channel::<()>();
        match fault {
            Fault::Request(side, earlier, fate) => self.proxies[side as usize].at(earlier, move || fate),
            Fault::Signal(side, earlier, signal, fate) => {
                let (process, signalled) = (process.clone(), signalled.clone());
                self.proxies[side as usize].at(earlier, move || {
                    let send = move || {
                        succeed(Command::new("sh").args(["-c", &format!("kill -s {signal} {}", process.wait())]))
                    };
                    send();
                    signalled.get_or_init(Instant::now);
                    // As a user would, who is told that the first is put off.
                    if fate == Fate::Frozen {
                        thread::spawn(move || {
                            (has_ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout)).then(send)
                        });
                    }
                    fate
                });
            }
            _ => {}
        }
        let outcome = launch(&wrapper, &arguments, "id < 3", |id| _ = process.set(id));
        drop(running);
        let stop = signalled.get().filter(|_| !outcome.stderr.contains(PUT_OFF));
        self.slowest_stop = self.slowest_stop.max(stop.map(Instant::elapsed).unwrap_or_default());
        outcome
    }

    /// Plays a fault, checks what it leaves, and gets ready for the next. Returns whether the command failed.
    ///
    /// What is left unfinished stays for the next run to cope with.
    pub fn suffer(&mut self, fault: Fault) -> bool {
        let Outcome { status, stderr, .. } = self.play(fault);
        self.settle();
        let case = format!("{} {:?} with {fault:?} ended with {status:?}:\n{stderr}", self.engine.name(), self.script);
        // strace signals once for each thread, and a second Ctrl-C ends the program at once.
        let is_signalled_twice = matches!(fault, Fault::Call(..)) || stderr.contains(PUT_OFF);
        let is_killed = status.is_none() && fault.kills() || status == Some(130) && is_signalled_twice;
        let is_error = status == Some(1) && stderr.contains("error: ") && fault != Fault::None;
        assert!(status == Some(0) || is_error || is_killed, "{case}");
        assert!(!stderr.contains("panicked"), "{case}");
        let (now, mut is_any_new) = (self.pictures(), false);
        for (index, Picture { shown, unfinished }) in now.iter().enumerate() {
            let (before, after) = (&self.before[index].shown, &self.after[index].shown);
            let is_new = shown != before;
            assert!(!is_new || shown == after, "{case}place {index} is half made:\n{}", difference(shown, after));
            assert!(shown == after || status != Some(0), "{case}place {index} lacks the result");
            if is_new && is_error {
                let is_told = ["the result is in", "new rows are in place", "holds either"]
                    .iter()
                    .any(|words| stderr.contains(words));
                assert!(is_told, "{case}place {index} has the result, and the user is not told");
            }
            // Nothing can tell a killed run's files from those of one that is under way.
            let is_swept = status == Some(0) && !unfinished.iter().any(|line| line.contains(".partial"));
            let is_excused = is_killed || fault.takes_the_server_away() || self.is_littered && !is_swept;
            assert!(unfinished.is_empty() || is_excused, "{case}place {index} is littered: {unfinished:?}");
            is_any_new |= is_new;
        }
        self.is_littered = now.iter().any(|picture| !picture.unfinished.is_empty());
        if is_any_new && status != Some(0) && self.script.1 != "fail" {
            self.suffer(Fault::None);
        } else if is_any_new {
            self.reset();
        }
        status != Some(0)
    }
}

/// The start of a command in which strace meddles with calls of the system.
pub fn strace(calls: &str, action: &str) -> Vec<String> {
    // An architecture need not have every one.
    let calls = format!("?{}", calls.replace(',', ",?"));
    let (trace, inject) = (format!("trace={calls}"), format!("inject={calls}:{action}"));
    ["strace", "-f", "-qq", "-o", "/dev/null", "-e", &trace, "-e", &inject].map(String::from).to_vec()
}

/// Runs Offcut under a wrapper, to keep the customers that pass a condition. A hang fails the test.
pub fn launch(wrapper: &[String], arguments: &[String], condition: &str, started: impl FnOnce(u32)) -> Outcome {
    let (usual, folder) = (offcut("").command, TempDir::new().unwrap());
    let mut words = wrapper.iter().map(AsRef::as_ref).chain([usual.get_program()]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words).args(arguments).args(["--table", "customer", "--where", condition]);
    command.envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?)))).env("TMPDIR", folder.path());
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    started(child.id());
    let stderr = child.stderr.take().unwrap();
    let (stderr, deadline) =
        (thread::spawn(|| std::io::read_to_string(stderr).unwrap()), Instant::now() + Duration::from_secs(60));
    while child.try_wait().unwrap().is_none() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(2));
    }
    let has_ended = child.try_wait().unwrap().is_some();
    let status = child.kill().and_then(|()| child.wait()).unwrap().code();
    let stderr = stderr.join().unwrap();
    assert!(has_ended, "offcut {arguments:?} hangs:\n{stderr}");
    Outcome { status, stdout: String::new(), stderr, folder }
}
