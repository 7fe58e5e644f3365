//! A blocking client over `postgres-protocol`, which hands out each row as a slice of its read buffer.
//!
//! The usual driver allocates for every row and prepares named statements, which a transaction pooler loses. This
//! one does neither, and sends several statements in one round trip.

use std::collections::HashMap;
use std::io::{ErrorKind, Read, Write};

use bytes::{BufMut, BytesMut};
use postgres_protocol::message::frontend;

use crate::cancel::CancelHook;
use crate::db::socket::Peer;
use crate::error::{Error, Result};
use crate::rows::Cells;

const READ_BYTES: usize = 64 << 10;
/// Requests up to this size fit in the socket's buffers, so that they can be sent without reading any answer.
pub const PIPELINE_BYTES: usize = 32 << 10;

pub trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

pub struct Client {
    stream: Box<dyn Stream>,
    /// What is under `stream`.
    pub socket: Peer,
    /// The server process's number, or whatever a pooler gave in its place.
    pub process: i32,
    /// Whether the source's search path has been set.
    pub has_search_path: bool,
    /// Messages not sent yet.
    pub out: BytesMut,
    input: Vec<u8>,
    /// The unread part of `input`.
    start: usize,
    end: usize,
    /// The settings that the server reports.
    pub parameters: HashMap<String, String>,
    /// Interrupts this connection when the job is cancelled.
    pub hook: Option<CancelHook>,
    /// Whether errors leave out all that might quote a row.
    pub discreet: bool,
    /// An answer was left half read.
    broken: bool,
    /// Why, if the connection is at fault.
    cause: Option<Error>,
}

/// A result in text form.
pub type Records = Vec<Record>;

/// A row in text form, where NULL reads as empty.
#[derive(Debug, Clone)]
pub struct Record(Vec<String>);

/// A statement for the extended protocol, which admits only one command.
#[derive(Default)]
pub struct Statement {
    pub sql: String,
    /// Each parameter's type and binary value.
    pub parameters: Vec<(u32, Vec<u8>)>,
    /// By result column: whether it is binary. Empty for all text.
    pub binary: Vec<bool>,
    /// Only check and describe it.
    pub dry: bool,
    /// Its answer is a few bytes at most, so the server reads on without waiting for the client.
    pub has_short_answer: bool,
}

/// What the server says in answer to a [`Statement`].
pub enum Answer<'a> {
    /// Each result column's type and modifier.
    Columns(Vec<(u32, i32)>),
    /// A row, framed as in a [batch](crate::rows::Batch).
    Row(&'a [u8]),
}

impl Record {
    pub fn text(&self, column: usize) -> &str {
        self.0.get(column).map_or("", String::as_str)
    }

    pub fn flag(&self, column: usize) -> bool {
        self.text(column) == "t"
    }

    pub fn number<T: std::str::FromStr + Default>(&self, column: usize) -> T {
        self.text(column).parse().unwrap_or_default()
    }

    /// An array or a vector of numbers.
    pub fn numbers<T: std::str::FromStr>(&self, column: usize) -> Vec<T> {
        self.text(column).split(['{', '}', ',', ' ']).filter_map(|item| item.parse().ok()).collect()
    }
}

impl Statement {
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), ..Self::default() }
    }

    /// A statement that locks, verifies or changes a setting, and returns at most one small row.
    pub fn control(sql: impl Into<String>) -> Self {
        Self { has_short_answer: true, ..Self::new(sql) }
    }

    fn size(&self) -> usize {
        64 + self.sql.len() + self.parameters.iter().map(|(_, value)| value.len()).sum::<usize>()
    }

    fn write(&self, out: &mut BytesMut) -> Result<()> {
        frontend::parse("", &self.sql, self.parameters.iter().map(|(oid, _)| *oid), out)?;
        let value = |(_, value): &(u32, Vec<u8>), out: &mut BytesMut| {
            out.put_slice(value);
            Ok(postgres_protocol::IsNull::No)
        };
        frontend::bind("", "", [1], &self.parameters, value, self.binary.iter().map(|&binary| i16::from(binary)), out)
            .map_err(|_| Error::failed("a statement is too large to send"))?;
        frontend::describe(b'P', "", out)?;
        Ok(if self.dry { frontend::close(b'P', "", out) } else { frontend::execute("", 0, out) }?)
    }
}

pub fn garbled() -> Error {
    Error::failed("the server does not speak PostgreSQL's protocol")
}

pub fn lost(error: std::io::Error) -> Error {
    match error.kind() {
        ErrorKind::WouldBlock => Error::failed("the server did not answer in time")
            .with_hint("check the host and the port; connect_timeout sets how long to wait"),
        ErrorKind::UnexpectedEof => Error::failed("the server closed the connection"),
        _ => Error::failed(format!("the connection to the server was lost: {error}")),
    }
}

impl Client {
    pub fn new(stream: Box<dyn Stream>, socket: Peer) -> Self {
        Self {
            stream,
            socket,
            process: 0,
            has_search_path: false,
            out: BytesMut::new(),
            input: vec![0; READ_BYTES],
            start: 0,
            end: 0,
            parameters: HashMap::new(),
            hook: None,
            discreet: false,
            broken: false,
            cause: None,
        }
    }

    /// The server's major version.
    pub fn version(&self) -> u32 {
        let version = self.parameters.get("server_version").map_or("", String::as_str);
        version.split(|c: char| !c.is_ascii_digit()).next().and_then(|major| major.parse().ok()).unwrap_or(0)
    }

    pub fn flush(&mut self) -> Result<()> {
        let sent = self.stream.write_all(&self.out).and_then(|()| self.stream.flush());
        self.out.clear();
        sent.map_err(|error| self.last_words().unwrap_or_else(|| lost(error)))
    }

    /// The error that the server sent before it hung up, if it sent one.
    fn last_words(&mut self) -> Option<Error> {
        self.broken = true;
        loop {
            if let (b'E', body) = self.message().ok()? {
                return Some(server_error(body, true));
            }
        }
    }

    /// Makes at least `wanted` bytes unread.
    #[cold]
    fn fill(&mut self, wanted: usize) -> Result<()> {
        self.input.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        while self.end < wanted {
            // A length is believed only as its bytes arrive.
            if self.end == self.input.len() {
                self.input.resize(wanted.min(2 * self.end), 0);
            }
            match self.stream.read(&mut self.input[self.end..]) {
                Ok(0) => return Err(lost(ErrorKind::UnexpectedEof.into())),
                Ok(read) => self.end += read,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(lost(error)),
            }
        }
        Ok(())
    }

    /// The next message's tag and body. Notices and reports of settings are dealt with here.
    #[inline]
    pub fn message(&mut self) -> Result<(u8, &[u8])> {
        loop {
            if self.end - self.start < 5 {
                self.fill(5)?;
            }
            let [tag, length @ ..]: [u8; 5] = std::array::from_fn(|index| self.input[self.start + index]);
            let length = u32::from_be_bytes(length) as usize + 1;
            // The server builds no message of more than a gigabyte.
            if !(5..=1 << 30).contains(&length) {
                return Err(garbled());
            }
            if self.end - self.start < length {
                self.fill(length)?;
            }
            let body = self.start + 5..self.start + length;
            self.start = body.end;
            match tag {
                b'N' | b'A' => {}
                b'S' => {
                    let mut words = self.input[body]
                        .split(|&byte| byte == 0)
                        .map(|word| String::from_utf8_lossy(word).into_owned());
                    self.parameters.extend(words.next().zip(words.next()));
                }
                _ => return Ok((tag, &self.input[body])),
            }
        }
    }

    /// Passes messages to `take` until the server is ready again, and returns the first error that it sent.
    #[inline]
    pub fn until_ready(&mut self, mut take: impl FnMut(u8, &[u8]) -> Result<()>) -> Result<()> {
        let (mut outcome, discreet) = (Ok(()), self.discreet);
        self.broken = true;
        loop {
            match self.message() {
                Ok((b'Z', _)) => break,
                Ok((b'E', body)) => outcome = outcome.and(Err(server_error(body, discreet))),
                Ok((tag, body)) => take(tag, body)?,
                Err(error) => return Err(self.cause.insert(outcome.err().unwrap_or(error)).clone()),
            }
        }
        self.broken = false;
        outcome
    }

    /// Whether every answer so far was read to its end.
    pub fn is_usable(&self) -> bool {
        !self.broken
    }

    fn usable(&self) -> Result<()> {
        if self.broken { Err(self.cause.clone().unwrap_or_else(Error::cancelled)) } else { Ok(()) }
    }

    /// Runs one or more statements of our own, and returns the result of each that has one.
    pub fn query(&mut self, sql: &str) -> Result<Vec<Records>> {
        self.usable()?;
        frontend::query(sql, &mut self.out)?;
        self.flush()?;
        let mut results: Vec<Records> = Vec::new();
        self.until_ready(|tag, body| {
            let text = |cell: Option<&[u8]>| String::from_utf8_lossy(cell.unwrap_or_default()).into_owned();
            match (tag, results.last_mut()) {
                (b'T', _) => results.push(Vec::new()),
                (b'D', Some(records)) => records.push(Record(Cells::of_row(body).map(text).collect())),
                _ => {}
            }
            Ok(())
        })?;
        Ok(results)
    }

    /// The rows of the last result.
    pub fn records(&mut self, sql: &str) -> Result<Records> {
        Ok(self.query(sql)?.pop().unwrap_or_default())
    }

    /// The first row of the last result.
    pub fn record(&mut self, sql: &str) -> Result<Record> {
        self.records(sql)?.into_iter().next().ok_or_else(|| Error::failed("the server returned no row"))
    }

    pub fn execute(&mut self, sql: &str) -> Result<()> {
        self.query(sql).map(drop)
    }

    /// Runs scripts without waiting for each, and returns how each fared.
    pub fn execute_each(&mut self, scripts: &[&str]) -> Result<Vec<Result<()>>> {
        let mut outcomes = Vec::new();
        // Few enough that their answers, errors too, fit in the socket's buffers while we are still writing.
        for scripts in scripts.chunks(100) {
            self.usable()?;
            scripts.iter().try_for_each(|sql| frontend::query(sql, &mut self.out))?;
            self.flush()?;
            for _ in scripts {
                match self.until_ready(|_, _| Ok(())) {
                    Err(error) if self.broken => return Err(error),
                    outcome => outcomes.push(outcome),
                }
            }
        }
        Ok(outcomes)
    }

    /// Runs statements in as few round trips as is safe. An error comes with the index of its statement.
    #[inline]
    pub fn pipeline(
        &mut self,
        statements: &[Statement],
        mut take: impl FnMut(usize, Answer<'_>) -> Result<()>,
    ) -> Result<(), (usize, Error)> {
        let mut current = 0;
        while current < statements.len() {
            self.send(&statements[current..]).map_err(|error| (current, error))?;
            let answered = self.until_ready(|tag, body| match tag {
                b'D' | b'T' if current >= statements.len() => Err(garbled()),
                b'D' => take(current, Answer::Row(body)),
                b'T' => take(current, Answer::Columns(column_types(body))),
                b'C' | b'I' | b'3' => {
                    current += 1;
                    Ok(())
                }
                _ => Ok(()),
            });
            answered.map_err(|error| (current.min(statements.len() - 1), error))?;
        }
        Ok(())
    }

    /// Sends the statements up to the first with a long answer, and as many more as can be sent while the server is
    /// answering that one.
    fn send(&mut self, statements: &[Statement]) -> Result<()> {
        self.usable()?;
        let mut limit = None;
        for statement in statements {
            if limit.is_some_and(|limit| self.out.len() + statement.size() > limit) {
                break;
            }
            statement.write(&mut self.out).inspect_err(|_| self.out.clear())?;
            if limit.is_none() && (!statement.has_short_answer || self.out.len() > PIPELINE_BYTES) {
                limit = Some(self.out.len() + PIPELINE_BYTES);
            }
        }
        frontend::sync(&mut self.out);
        self.flush()
    }

    /// Runs statements of which the last is `COPY ... FROM STDIN`.
    pub fn start_copy(&mut self, sql: &str) -> Result<()> {
        self.usable()?;
        frontend::query(sql, &mut self.out)?;
        self.flush()?;
        self.broken = true;
        loop {
            match self.message()? {
                (b'G', _) => return Ok(()),
                (b'E', body) => return Err(server_error(body, false)),
                _ => {}
            }
        }
    }

    pub fn copy(&mut self, data: &[u8]) -> Result<()> {
        for piece in data.chunks(1 << 20) {
            self.out.put_u8(b'd');
            self.out.put_u32(piece.len() as u32 + 4);
            self.out.put_slice(piece);
            self.flush()?;
        }
        Ok(())
    }

    pub fn end_copy(&mut self) -> Result<()> {
        frontend::copy_done(&mut self.out);
        self.flush()?;
        self.until_ready(|_, _| Ok(()))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if !self.broken {
            self.out.clear();
            frontend::terminate(&mut self.out);
            // Only a courtesy, which keeps the server's log quiet.
            let _ = self.stream.write_all(&self.out);
        }
    }
}

fn column_types(body: &[u8]) -> Vec<(u32, i32)> {
    let mut rest = body.get(2..).unwrap_or_default();
    std::iter::from_fn(|| {
        let (column, tail) = rest.get(memchr::memchr(0, rest)? + 1..)?.split_first_chunk::<18>()?;
        rest = tail;
        let word = |at: usize| std::array::from_fn(|index| column[at + index]);
        Some((u32::from_be_bytes(word(6)), i32::from_be_bytes(word(12))))
    })
    .collect()
}

/// An ErrorResponse as an error. A `discreet` one quotes no value.
pub fn server_error(body: &[u8], discreet: bool) -> Error {
    let field = |code: u8| {
        let value = body.split(|&byte| byte == 0).find_map(|field| field.strip_prefix(&[code]));
        value.map(|value| String::from_utf8_lossy(value).into_owned())
    };
    let code = field(b'C').unwrap_or_default();
    // Class 22 is bad data, which the message itself quotes; class P0 is whatever a function chose to say.
    let message = match field(b'M') {
        Some(_) if discreet && (code.starts_with("22") || code.starts_with("P0")) => {
            format!("the server rejected a value (SQLSTATE {code}); its message may quote masked data and is not shown")
        }
        message => message.unwrap_or_default(),
    };
    let detail = field(b'D').filter(|_| !discreet).map(|detail| format!(" ({detail})")).unwrap_or_default();
    let error = Error::failed(format!("{message}{detail}")).with_code(code);
    // Nothing that we do can fail to serialize, so this is a standby that ended the query to apply a change.
    if error.code() == Some("40001") {
        return error.with_hint(
            "on the standby, set hot_standby_feedback = on, or raise max_standby_streaming_delay above the run's length",
        );
    }
    match field(b'H') {
        // The server only says "out of shared memory".
        Some(hint) if hint.contains("max_locks_per_transaction") => error.with_hint(
            "the server cannot lock so many tables and indexes in one transaction: raise its max_locks_per_transaction \
             (1024 is plenty for 10,000 tables) and restart it",
        ),
        Some(hint) => error.with_hint(hint),
        None => error,
    }
}
