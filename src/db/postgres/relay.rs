//! Lending one of our connections to pg_dump.
//!
//! pg_dump connects to a private socket, and we play the server: its queries run in our transaction, inside a
//! savepoint. So it needs no password, TLS setting or tunnel of its own, sees our snapshot, takes no further
//! connection, and leaves none of its session settings behind a pooler, where they would break the application.
//!
//! Its LOCK TABLE statements are skipped, and the locks of each other query are released as soon as it ends. The caller
//! [verifies](super::locks::verify_definitions) afterwards that no DDL came between.

use std::io::{BufReader, BufWriter, Read, Write};

use postgres_protocol::message::frontend;

use super::wire::Client;
use crate::db::socket::Socket;
use crate::error::{Error, Result};

/// Makes a connection ready for [`serve`]. Literals in the schema are then read the same way by any destination.
pub const PREPARE: &str = "SAVEPOINT lent; SET LOCAL standard_conforming_strings = on; SET LOCAL client_encoding = 'UTF8'; SAVEPOINT configured";

/// Answers a program that sends only simple queries, until it leaves. Returns the first error that the server gave it.
pub fn serve(client: &mut Client, guest: &Socket) -> Result<()> {
    let (mut input, mut output) = (BufReader::new(guest), BufWriter::with_capacity(64 << 10, guest));
    let (mut outcome, mut restore) = (Ok(()), "ROLLBACK TO lent; RELEASE lent;".to_owned());
    // A guest that has gone is seen at the next read, and its exit status tells why.
    let send = |output: &mut BufWriter<&Socket>, tag: u8, body: &[u8]| {
        let _ = [&[tag][..], &(body.len() as u32 + 4).to_be_bytes(), body]
            .iter()
            .try_for_each(|part| output.write_all(part));
    };
    if read_body(&mut input).is_some() {
        send(&mut output, b'R', &[0; 4]);
        client
            .parameters
            .iter()
            .for_each(|(name, value)| send(&mut output, b'S', format!("{name}\0{value}\0").as_bytes()));
    }
    while outcome.is_ok() {
        send(&mut output, b'Z', b"T");
        let mut tag = [0];
        let asked = output.flush().and_then(|()| input.read_exact(&mut tag)).ok().and_then(|()| read_body(&mut input));
        let sql = match (&tag, &asked) {
            (b"Q", Some(body)) => String::from_utf8_lossy(body.strip_suffix(&[0]).unwrap_or(body)),
            (b"X", _) | (_, None) => break,
            _ => return Err(Error::failed("pg_dump sent a message that cannot be passed on")),
        };
        // The transaction is open. Without the locks, pg_dump can describe even a table that the login cannot read.
        if let Some(done) = ["BEGIN", "LOCK TABLE"].iter().find(|done| sql.starts_with(**done)) {
            send(&mut output, b'C', format!("{done}\0").as_bytes());
            continue;
        }
        // A setting must survive the rollbacks that follow.
        let is_setting = sql.starts_with("SET ") || sql.starts_with("SELECT ") && sql.contains("set_config(");
        frontend::query(&sql, &mut client.out)?;
        frontend::query(if is_setting { "SAVEPOINT configured" } else { "ROLLBACK TO configured" }, &mut client.out)?;
        client.flush()?;
        outcome = client.until_ready(|tag, body| {
            send(&mut output, tag, body);
            Ok(())
        });
        if client.is_usable() {
            outcome = outcome.and(client.until_ready(|_, _| Ok(())));
        }
        // A rollback does not undo PREPARE.
        if let Some(rest) = sql.strip_prefix("PREPARE ").filter(|_| outcome.is_ok()) {
            restore += &format!("DEALLOCATE {};", rest.split(['(', ' ']).next().unwrap_or(rest));
        }
    }
    outcome.and(client.execute(&restore))
}

fn read_body(input: &mut impl Read) -> Option<Vec<u8>> {
    let (mut length, mut body) = ([0; 4], Vec::new());
    input.read_exact(&mut length).ok()?;
    input.take(u64::from(u32::from_be_bytes(length).checked_sub(4)?)).read_to_end(&mut body).ok()?;
    Some(body)
}
