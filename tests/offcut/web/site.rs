//! A running `offcut serve`, and a client that holds each of its answers to the OpenAPI file.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::contract;
use crate::support::{Db, offcut};

pub const TOKEN: &str = "a-token;for=the-tests";

pub struct Site {
    command: Command,
    child: Option<Child>,
    folder: TempDir,
    pub link: String,
}

pub struct Reply {
    pub status: u16,
    pub head: String,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!(self.status < 300, "{}: {}", self.status, self.json());
        self.json()
    }

    #[track_caller]
    pub fn id(&self) -> i64 {
        self.ok()["id"].as_i64().unwrap()
    }

    #[track_caller]
    pub fn refused(&self, status: u16, text: &str) -> Value {
        let error = self.json()["error"].clone();
        let says = error["message"].as_str().is_some_and(|message| message.contains(text));
        assert!(self.status == status && says, "expected {status} {text:?}, got {}: {}", self.status, self.json());
        error
    }
}

impl Site {
    pub fn start() -> Self {
        Self::with(|_| ())
    }

    /// A server that may use the folders of these databases.
    pub fn for_databases(databases: &[&Db]) -> Self {
        Self::with(|command| {
            for db in databases {
                command.arg("--allow").arg(db.path().parent().unwrap());
            }
        })
    }

    pub fn with(configure: impl FnOnce(&mut Command)) -> Self {
        let call = offcut("serve").args(["--listen", "127.0.0.1:0", "--data", "data"]).env("OFFCUT_TOKEN", TOKEN);
        let mut site = Self { command: call.command, child: None, folder: call.folder, link: String::new() };
        let log = File::create(site.path("log")).unwrap();
        site.command.stdout(Stdio::piped()).stderr(log);
        configure(&mut site.command);
        site.launch();
        site
    }

    pub fn launch(&mut self) {
        let child = self.child.insert(self.command.spawn().unwrap());
        self.link.clear();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut self.link).unwrap();
        assert!(self.link.starts_with("http://"), "the server did not start:\n{}", self.log());
    }

    /// Sends a signal, and waits for the end.
    pub fn stop(&mut self, signal: &str) -> Option<i32> {
        let mut child = self.child.take()?;
        Command::new("sh").args(["-c", &format!("kill -s {signal} {}", child.id())]).status().unwrap();
        child.wait().unwrap().code()
    }

    /// A path in the folder that it runs in.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    pub fn host(&self) -> &str {
        self.link.split('/').nth(2).unwrap()
    }

    /// A request with just these headers, and a `Host` if they have none.
    pub fn raw(&self, method: &str, path: &str, headers: &[&str], body: &[u8]) -> Reply {
        let mut request =
            format!("{method} {path} HTTP/1.1\r\nConnection: close\r\nContent-Length: {}\r\n", body.len());
        let host = (!headers.iter().any(|line| line.starts_with("Host:"))).then(|| format!("Host: {}", self.host()));
        request.extend(headers.iter().copied().chain(host.as_deref()).flat_map(|line| [line, "\r\n"]));
        let (mut socket, mut bytes) = (TcpStream::connect(self.host()).unwrap(), Vec::new());
        // A server that refuses a body may hang up before it has all of it.
        let _ = socket.write_all(&[request.as_bytes(), b"\r\n", body].concat());
        let _ = socket.read_to_end(&mut bytes);
        let end = bytes.windows(4).position(|four| four == b"\r\n\r\n").expect("an answer");
        let head = String::from_utf8_lossy(&bytes[..end]).into_owned();
        Reply { status: head[9..12].parse().unwrap(), head, body: bytes.split_off(end + 4) }
    }

    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Reply {
        let (path, headers) =
            (format!("/api{path}"), [&format!("Authorization: Bearer {TOKEN}"), "Content-Type: application/json"]);
        let text = if body.is_null() { String::new() } else { body.to_string() };
        let reply = self.raw(method, &path, &headers, text.as_bytes());
        contract::check(method, &path, body, &reply);
        reply
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.call("GET", path, &Value::Null)
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.call("POST", path, &body)
    }

    #[track_caller]
    pub fn put(&self, path: &str, body: Value) -> Reply {
        self.call("PUT", path, &body)
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Reply {
        self.call("DELETE", path, &Value::Null)
    }

    #[track_caller]
    pub fn connect(&self, role: &str, url: &str) -> Reply {
        self.post("/connections", json!({"name": format!("{role} {}", fastrand::u64(..)), "role": role, "url": url}))
    }

    #[track_caller]
    pub fn ruleset(&self, config: &str) -> Reply {
        self.post("/rulesets", json!({"name": format!("rules {}", fastrand::u64(..)), "config": config}))
    }

    /// Starts a run, and gives it once it has ended.
    #[track_caller]
    pub fn run(&self, order: Value) -> Value {
        self.ended(self.post("/runs", order).id())
    }

    #[track_caller]
    pub fn ended(&self, run: i64) -> Value {
        self.get(&format!("/runs/{run}?wait=60")).ok()
    }

    /// Reads a path until its answer passes a test.
    #[track_caller]
    pub fn until(&self, path: &str, test: impl Fn(&Value) -> bool) -> Value {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let value = self.get(path).ok();
            if test(&value) {
                return value;
            }
            assert!(Instant::now() < deadline, "{path} is still {value}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// An order that copies the demo shop, and one to the same destination that never ends.
    pub fn demo_orders(&self) -> (Value, Value) {
        let demo = self.post("/demo", Value::Null).ok();
        let endless = "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n) > 0";
        let endless = self.ruleset(&json!({"targets": [{"table": "customers", "where": endless}]}).to_string()).id();
        let order = |ruleset: Value| json!({"ruleset": ruleset, "source": demo["source"], "destinations": [demo["destination"]], "if_exists": "replace"});
        (order(demo["ruleset"].clone()), order(endless.into()))
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.stop("KILL");
    }
}
