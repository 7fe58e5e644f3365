//! The client's side of the protocol, once logged in. Rows are lent from the read buffer, never copied.

use std::io::{ErrorKind, Read, Write};
use std::ops::Range;

use mysql_common::constants::{ColumnFlags, ColumnType, Command, StatusFlags};
use mysql_common::io::ParseBuf;
use mysql_common::packets::Column;

use crate::cancel::CancelHook;
use crate::error::{Error, Result};

/// A packet of this length is continued by the next.
const FULL_PACKET: usize = 0xFF_FFFF;
const BUFFER: usize = 256 << 10;
/// The most SQL that [`Connection::each`] sends at once.
const BATCH: usize = 256 << 10;

pub const OK: u8 = 0x00;
pub const EOF: u8 = 0xFE;
const ERR: u8 = 0xFF;
const NULL: u8 = 0xFB;

pub trait Stream: Read + Write + Send {}

impl<S: Read + Write + Send> Stream for S {}

/// A small result, with NULL as the empty string.
pub type Rows = Vec<Vec<String>>;

type Decode = fn(&[u8]) -> String;

/// Takes a row: the index of its statement, its columns, and its bytes, which [`split_row`] reads.
pub type Visit<'a> = dyn FnMut(usize, &[Column], &[u8]) -> Result<()> + 'a;

pub struct Connection {
    /// Gone once the two sides are out of step.
    stream: Option<Box<dyn Stream>>,
    buffer: Vec<u8>,
    unread: Range<usize>,
    joined: Vec<u8>,
    sequence: u8,
    several_statements: bool,
    /// The statement that [`Connection::prepare_again`] last prepared.
    kept: Option<(String, Prepared)>,
    pub on_cancel: Option<CancelHook>,
    /// Of the last command: the statements that ended well, and the changed rows and the warnings of the last of them.
    pub completed: usize,
    pub affected: u64,
    pub warnings: u16,
    /// The number of warnings of each of those statements.
    pub warning_counts: Vec<u16>,
}

#[derive(Clone)]
pub struct Prepared {
    id: u32,
    pub parameters: u16,
    pub columns: Vec<Column>,
}

impl Connection {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        Self {
            stream: Some(stream),
            buffer: vec![0; BUFFER],
            unread: 0..0,
            joined: Vec::new(),
            sequence: 0,
            several_statements: true,
            kept: None,
            on_cancel: None,
            completed: 0,
            affected: 0,
            warnings: 0,
            warning_counts: Vec::new(),
        }
    }

    /// Replaces the stream with one built on it. Whatever was read ahead is dropped, as it was not protected.
    pub fn upgrade(&mut self, wrap: impl FnOnce(Box<dyn Stream>) -> Result<Box<dyn Stream>>) -> Result<()> {
        self.unread = 0..0;
        self.stream = Some(wrap(self.stream.take().ok_or_else(|| lost("it is closed"))?)?);
        Ok(())
    }

    pub fn is_open(&self) -> bool {
        self.stream.is_some()
    }

    /// Reads or writes some bytes. Any failure closes the connection.
    fn transfer(&mut self, mut io: impl FnMut(&mut dyn Stream, &mut [u8]) -> std::io::Result<usize>) -> Result<usize> {
        let cause = loop {
            let Some(stream) = &mut self.stream else { break "it is closed".into() };
            match io(&mut **stream, &mut self.buffer) {
                Ok(0) => break "the server closed it".into(),
                Ok(count) => return Ok(count),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                    break error.to_string();
                }
                Err(_) => break "the server does not answer".into(),
            }
        };
        self.stream = None;
        Err(lost(&cause))
    }

    #[inline]
    fn take(&mut self, length: usize) -> Result<Range<usize>> {
        if self.unread.len() < length {
            self.fill(length)?;
        }
        self.unread.start += length;
        Ok(self.unread.start - length..self.unread.start)
    }

    fn fill(&mut self, length: usize) -> Result<()> {
        self.buffer.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        while self.unread.end < length {
            let end = self.unread.end;
            // A length is believed only as its bytes arrive.
            if end == self.buffer.len() {
                self.buffer.resize(length.min(2 * end), 0);
            }
            self.unread.end += self.transfer(|stream, buffer| stream.read(&mut buffer[end..]))?;
        }
        Ok(())
    }

    #[inline]
    fn frame(&mut self) -> Result<Range<usize>> {
        let at = self.take(4)?.start;
        let header = &self.buffer[at..at + 4];
        self.sequence = header[3].wrapping_add(1);
        self.take(u32::from_le_bytes([header[0], header[1], header[2], 0]) as usize)
    }

    /// The next packet, or the error that it holds.
    #[inline]
    pub fn receive(&mut self) -> Result<&[u8]> {
        let mut frame = self.frame()?;
        if frame.len() < FULL_PACKET {
            let packet = &self.buffer[frame];
            return if packet.first() == Some(&ERR) { Err(server_error(packet)) } else { Ok(packet) };
        }
        self.joined.clear();
        loop {
            self.joined.extend_from_slice(&self.buffer[frame.clone()]);
            if frame.len() < FULL_PACKET {
                return Ok(&self.joined);
            }
            frame = self.frame()?;
        }
    }

    /// Sends one packet, made of these parts.
    pub fn send(&mut self, parts: &[&[u8]]) -> Result<()> {
        let mut out = Vec::with_capacity(4 + parts.iter().map(|part| part.len()).sum::<usize>());
        out.extend_from_slice(&[0; 4]);
        parts.iter().for_each(|part| out.extend_from_slice(part));
        // Each header goes just before its piece, over bytes that have been sent.
        for start in (0..=out.len() - 4).step_by(FULL_PACKET) {
            let length = (out.len() - 4 - start).min(FULL_PACKET);
            out[start..start + 4].copy_from_slice(&(length as u32 | u32::from(self.sequence) << 24).to_le_bytes());
            self.sequence = self.sequence.wrapping_add(1);
            let mut rest = &out[start..start + 4 + length];
            while !rest.is_empty() {
                rest = &rest[self.transfer(|stream, _| stream.write(rest))?..];
            }
        }
        self.transfer(|stream, _| stream.flush().map(|()| 1)).map(drop)
    }

    fn command(&mut self, command: Command, parts: &[&[u8]]) -> Result<()> {
        (self.sequence, self.completed, self.affected, self.warnings) = (0, 0, 0, 0);
        self.warning_counts.clear();
        self.send(&[&[&[command as u8][..]], parts].concat())
    }

    fn columns(&mut self, count: usize) -> Result<Vec<Column>> {
        let columns = (0..count).map(|_| Ok(ParseBuf(self.receive()?).parse(())?)).collect::<Result<_>>()?;
        if count > 0 {
            self.receive()?;
        }
        Ok(columns)
    }

    fn results(&mut self, visit: &mut Visit<'_>) -> Result<()> {
        loop {
            let mut packet = ParseBuf(self.receive()?);
            let ending = match packet.checked_eat_lenenc_int().ok_or_else(garbled)? {
                0 => {
                    let affected = packet.checked_eat_lenenc_int().ok_or_else(garbled)?;
                    let ending = packet
                        .checked_eat_lenenc_int()
                        .and(packet.checked_eat_u16_le().zip(packet.checked_eat_u16_le()));
                    self.affected = affected;
                    ending
                }
                count => self.result_set(count as usize, visit)?,
            };
            let (status, warnings) = ending.ok_or_else(garbled)?;
            (self.completed, self.warnings) = (self.completed + 1, warnings);
            self.warning_counts.push(warnings);
            if !StatusFlags::from_bits_truncate(status).contains(StatusFlags::SERVER_MORE_RESULTS_EXISTS) {
                return Ok(());
            }
        }
    }

    /// Visits the rows, and returns the status and the number of warnings.
    fn result_set(&mut self, width: usize, visit: &mut Visit<'_>) -> Result<Option<(u16, u16)>> {
        let (columns, statement) = (self.columns(width)?, self.completed);
        loop {
            let row = self.receive()?;
            // A row starts with the same byte only if its first value is of 16 MB.
            if let ([EOF, ending @ ..], ..9) = (row, row.len()) {
                let mut ending = ParseBuf(ending);
                let warnings = ending.checked_eat_u16_le();
                return Ok(ending.checked_eat_u16_le().zip(warnings));
            }
            if let Err(error) = visit(statement, &columns, row) {
                self.stream = None;
                return Err(error);
            }
        }
    }

    fn allow_several(&mut self, several: bool) -> Result<()> {
        if self.several_statements != several {
            self.command(Command::COM_SET_OPTION, &[&u16::from(!several).to_le_bytes()])?;
            self.receive()?;
            self.several_statements = several;
        }
        Ok(())
    }

    /// Runs statements that `;` separates, until one fails.
    pub fn query(&mut self, sql: &[u8], visit: &mut Visit<'_>) -> Result<()> {
        self.allow_several(true)?;
        self.command(Command::COM_QUERY, &[sql])?;
        self.results(visit)
    }

    /// Runs SQL that the server refuses if it is more than one statement.
    pub fn query_one(&mut self, sql: &[u8], visit: &mut Visit<'_>) -> Result<()> {
        if sql.contains(&b';') {
            self.allow_several(false)?;
        }
        self.command(Command::COM_QUERY, &[sql])?;
        self.results(visit)
    }

    pub fn execute(&mut self, sql: impl AsRef<[u8]>) -> Result<()> {
        self.query(sql.as_ref(), &mut |_, _, _| Ok(()))
    }

    pub fn rows(&mut self, sql: &str) -> Result<Rows> {
        let mut rows = Rows::new();
        self.query(sql.as_bytes(), &mut |_, _, row| texts(row).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    /// The first column of the first row, or the empty string.
    pub fn value(&mut self, sql: &str) -> Result<String> {
        Ok(self.rows(sql)?.into_iter().flatten().next().unwrap_or_default())
    }

    /// Each row as a map from its columns' names.
    pub fn records(&mut self, sql: &str) -> Result<Vec<std::collections::HashMap<String, String>>> {
        let mut records = Vec::new();
        self.query(sql.as_bytes(), &mut |_, columns, row| {
            let names = columns.iter().map(|column| column.name_str().into_owned());
            texts(row).map(|row| records.push(names.zip(row).collect()))
        })?;
        Ok(records)
    }

    /// Runs every statement, in few round trips, and gives the outcome of each that ran or was [refused](is_refusal).
    pub fn each(&mut self, statements: &[String]) -> Result<Vec<Result<Rows>>> {
        self.run_each_decoded(statements, decode_lossily)
    }

    /// As [`each`](Self::each), with `decode` to turn each value's bytes into text.
    pub fn run_each_decoded(&mut self, statements: &[String], decode: Decode) -> Result<Vec<Result<Rows>>> {
        let mut outcomes = Vec::new();
        while outcomes.len() < statements.len() {
            let (rest, mut length) = (&statements[outcomes.len()..], 0);
            let fits = |sql: &&String| {
                length += sql.len();
                length < BATCH
            };
            let batch = &rest[..rest.iter().take_while(fits).count().max(1)];
            let mut results = vec![Rows::new(); batch.len()];
            let ended = self.query(batch.join("\n;").as_bytes(), &mut |statement, _, row| {
                results.get_mut(statement).ok_or_else(garbled)?.push(decode_row(row, decode)?);
                Ok(())
            });
            outcomes.extend(results.into_iter().take(self.completed).map(Ok));
            match ended {
                Err(error) if !is_refusal(&error) => return Err(error),
                ended => outcomes.extend(ended.err().map(Err)),
            }
        }
        Ok(outcomes)
    }

    /// As [`each`](Self::each), where any failure is one of the whole.
    pub fn all<const N: usize>(&mut self, statements: [String; N]) -> Result<[Rows; N]> {
        self.each(&statements)?.into_iter().collect::<Result<Vec<_>>>()?.try_into().map_err(|_| garbled())
    }

    pub fn prepare(&mut self, sql: &str) -> Result<Prepared> {
        self.command(Command::COM_STMT_PREPARE, &[sql.as_bytes()])?;
        let mut packet = ParseBuf(self.receive()?.get(1..9).ok_or_else(garbled)?);
        let (id, columns, parameters) = (packet.eat_u32_le(), packet.eat_u16_le(), packet.eat_u16_le());
        self.columns(parameters.into())?;
        Ok(Prepared { id, parameters, columns: self.columns(columns.into())? })
    }

    /// As `prepare`, for a statement that is likely to be wanted next time too. It is closed when another is.
    pub fn prepare_again(&mut self, sql: String) -> Result<Prepared> {
        match self.kept.take() {
            Some(kept) if kept.0 == sql => return Ok(self.kept.insert(kept).1.clone()),
            Some((_, other)) => self.close(&other)?,
            None => {}
        }
        let prepared = self.prepare(&sql)?;
        Ok(self.kept.insert((sql, prepared)).1.clone())
    }

    /// Runs a statement that returns no rows. `parameters` are the NULL bitmap, the types and the values.
    pub fn execute_prepared(&mut self, statement: &Prepared, parameters: [&[u8]; 3]) -> Result<()> {
        const NO_CURSOR_ONCE: [u8; 5] = [0, 1, 0, 0, 0];
        let [nulls, types, values] = parameters;
        let has_types = [u8::from(!types.is_empty())];
        let id = statement.id.to_le_bytes();
        self.command(Command::COM_STMT_EXECUTE, &[&id, &NO_CURSOR_ONCE, nulls, &has_types, types, values])?;
        self.results(&mut |_, _, _| Ok(()))
    }

    /// Has MariaDB run a statement for each row of `values`, in which a byte before each value says if it is NULL.
    pub fn execute_array(&mut self, statement: &Prepared, types: &[u8], values: &[u8]) -> Result<()> {
        const WITH_TYPES: [u8; 2] = [128, 0];
        self.command(Command::COM_STMT_BULK_EXECUTE, &[&statement.id.to_le_bytes(), &WITH_TYPES, types, values])?;
        self.results(&mut |_, _, _| Ok(()))
    }

    pub fn close(&mut self, statement: &Prepared) -> Result<()> {
        self.command(Command::COM_STMT_CLOSE, &[&statement.id.to_le_bytes()])
    }
}

impl Drop for Connection {
    /// Says goodbye, or the server logs an aborted connection.
    fn drop(&mut self) {
        if let Some(stream) = &mut self.stream {
            let _ = stream.write_all(&[1, 0, 0, 0, Command::COM_QUIT as u8]).and_then(|()| stream.flush());
        }
    }
}

/// Makes `cells` hold where each value of a row is. `None` is NULL.
#[inline]
pub fn split_row(row: &[u8], cells: &mut Vec<Option<Range<usize>>>) -> Result<()> {
    cells.clear();
    let mut at = 0;
    while let Some(&first) = row.get(at) {
        let (start, length) = match first {
            ..NULL => (at + 1, usize::from(first)),
            NULL => (at + 1, 0),
            _ => {
                let mut rest = ParseBuf(&row[at..]);
                let length = rest.checked_eat_lenenc_int().filter(|&length| length <= rest.len() as u64);
                (row.len() - rest.len(), length.ok_or_else(garbled)? as usize)
            }
        };
        at = start + length;
        cells.push((first != NULL).then_some(start..at));
    }
    if at == row.len() { Ok(()) } else { Err(garbled()) }
}

/// Rows of a known width.
pub fn shaped<const N: usize>(rows: Rows) -> Result<Vec<[String; N]>> {
    rows.into_iter().map(|row| row.try_into().map_err(|_| garbled())).collect()
}

pub fn texts(row: &[u8]) -> Result<Vec<String>> {
    decode_row(row, decode_lossily)
}

fn decode_row(row: &[u8], decode: Decode) -> Result<Vec<String>> {
    let mut cells = Vec::new();
    split_row(row, &mut cells)?;
    Ok(cells.into_iter().map(|cell| decode(&row[cell.unwrap_or_default()])).collect())
}

fn decode_lossily(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The name of the type that a result's column is most like.
pub fn type_name(column: &Column) -> &'static str {
    use ColumnType::*;
    const BINARY_CHARSET: u16 = 63;
    let unsigned = column.flags().contains(ColumnFlags::UNSIGNED_FLAG);
    match column.column_type() {
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG | MYSQL_TYPE_YEAR => "bigint",
        MYSQL_TYPE_LONGLONG if unsigned => "bigint unsigned",
        MYSQL_TYPE_LONGLONG => "bigint",
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => "decimal",
        MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE => "double",
        MYSQL_TYPE_BIT => "bit",
        MYSQL_TYPE_DATE => "date",
        MYSQL_TYPE_TIME => "time",
        MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => "datetime",
        MYSQL_TYPE_JSON => "json",
        _ if column.character_set() == BINARY_CHARSET => "longblob",
        _ => "longtext",
    }
}

fn server_error(packet: &[u8]) -> Error {
    let Some((code, rest)) = packet[1..].split_first_chunk() else { return garbled() };
    let message = if rest.starts_with(b"#") { rest.get(6..).unwrap_or_default() } else { rest };
    let code = u16::from_le_bytes(*code);
    let error = Error::failed(format!("{} (error {code})", String::from_utf8_lossy(message)));
    hint(code).into_iter().fold(error.with_code(code.to_string()), Error::with_hint)
}

/// Whether the server has turned down the statement itself, and has not met with an accident.
pub fn is_refusal(error: &Error) -> bool {
    const NO_ROOM: [u16; 12] = [1, 3, 28, 1004, 1021, 1026, 1030, 1037, 1038, 1041, 1114, 1135];
    const LOCKED_OUT: [u16; 2] = [1205, 1213];
    const STOPPED: [u16; 5] = [1053, 1317, 1927, 1969, 3024];
    let code = error.code().and_then(|code| code.parse().ok());
    code.is_some_and(|code| ![&NO_ROOM[..], &LOCKED_OUT, &STOPPED].concat().contains(&code))
}

pub fn hint(code: u16) -> Option<&'static str> {
    Some(match code {
        1040 | 1203 | 1226 => "lower --jobs, or raise the limit on the login's connections",
        1044 | 1142 | 1143 | 1227 | 1370 => "grant the login that right, or use another login",
        1045 => "check the user and the password; in a URL, write `%` in a password as %25",
        1153 | 1301 => "raise max_allowed_packet on that server",
        1205 => "another session holds a lock there: end it, or try again later",
        1273 => "the destination lacks a collation of the source: use a server of the same make and version",
        1412 => "a table was altered during the run: run it again",
        1418 | 1419 => "set log_bin_trust_function_creators on that server",
        3159 => "add ssl-mode=required to the URL",
        _ => return None,
    })
}

fn lost(cause: &str) -> Error {
    Error::failed(format!("the connection was lost: {cause}"))
}

pub fn garbled() -> Error {
    Error::failed("the server's answer is not in the MySQL protocol").with_hint("check the host and the port")
}
