//! Sockets to servers, set up so that a silent peer ends in an error.
//!
//! Keepalives find a host that is gone, but not a server that is stuck, nor a proxy that has stopped passing bytes on.
//! No time limit can tell those from a long query. So a [`Peer`] that hears nothing asks on another connection.

use std::fmt;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::{Shutdown, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use socket2::Socket;
use socket2::{SockAddr, TcpKeepalive, Type};

use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::machine;

/// How long a server may take over a request to stop a query. One that is slower gets no longer for cleaning up.
pub const CANCEL_TIME: Duration = Duration::from_millis(800);
/// How many probes in a row must find no sign of work. Bytes may be on their way over a slow line.
const PROBES: u32 = 3;

/// Where a server listens.
#[derive(Debug, Clone, PartialEq)]
pub enum Address {
    Tcp(String, u16),
    Unix(PathBuf),
}

/// How long a peer may say nothing.
#[derive(Debug, Clone)]
pub struct Timeouts {
    /// For connecting. It stays on the socket, as the silence after which a [watched](Peer::watch) peer is probed.
    pub connect: Option<Duration>,
    /// The silence before the first probe, the time between probes, and their number.
    pub keepalive: Option<(Duration, Duration, u32)>,
    /// How long sent data may go unacknowledged. There is no default, as it would also cut off a live server that
    /// is too busy to read.
    pub unacknowledged: Option<Duration>,
}

impl Default for Timeouts {
    fn default() -> Self {
        let seconds = Duration::from_secs;
        Self { connect: Some(seconds(15)), keepalive: Some((seconds(30), seconds(10), 6)), unacknowledged: None }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Address::Tcp(host, port) if host.contains(':') => write!(f, "[{host}]:{port}"),
            Address::Tcp(host, port) => write!(f, "{host}:{port}"),
            Address::Unix(path) => path.display().fmt(f),
        }
    }
}

impl Address {
    /// Connects to the first of the host's addresses that answers.
    pub fn connect(&self, timeouts: &Timeouts, cancel: &Cancel) -> Result<Peer> {
        let candidates: Vec<SockAddr> = match self {
            Address::Tcp(host, port) => (&**host, *port).to_socket_addrs()?.map(SockAddr::from).collect(),
            Address::Unix(path) => vec![SockAddr::unix(path)?],
        };
        let mut failure = Error::failed("the host has no address");
        for candidate in candidates {
            match open(&candidate, timeouts, cancel) {
                Ok(socket) => return Ok(socket.into()),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }
}

fn open(address: &SockAddr, timeouts: &Timeouts, cancel: &Cancel) -> Result<Socket> {
    let socket = Socket::new(address.domain(), Type::STREAM, None)?;
    let doomed = socket.try_clone()?;
    let _hook = cancel.on_cancel(move || drop(doomed.shutdown(Shutdown::Both)));
    cancel.check()?;
    match timeouts.connect {
        Some(timeout) if !address.is_unix() => socket.connect_timeout(address, timeout)?,
        _ => {
            while let Err(error) = socket.connect(address) {
                if error.kind() != ErrorKind::ConnectionRefused || !is_new(address) {
                    return Err(error.into());
                }
                std::thread::sleep(Duration::from_millis(5));
            }
        }
    }
    socket.set_read_timeout(timeouts.connect)?;
    socket.set_write_timeout(timeouts.connect)?;
    if !address.is_unix() {
        socket.set_tcp_nodelay(true)?;
        if let Some((idle, interval, probes)) = timeouts.keepalive {
            socket
                .set_tcp_keepalive(&TcpKeepalive::new().with_time(idle).with_interval(interval).with_retries(probes))?;
        }
        #[cfg(target_os = "linux")]
        socket.set_tcp_user_timeout(timeouts.unacknowledged)?;
    }
    Ok(socket)
}

/// A Unix socket, such as a tunnel's, has its file a moment before its owner listens.
fn is_new(address: &SockAddr) -> bool {
    let age = || address.as_pathname()?.metadata().ok()?.modified().ok()?.elapsed().ok();
    age().is_some_and(|age| age < Duration::from_secs(1))
}

/// A connected socket. Clones share it.
#[derive(Clone)]
pub struct Peer(Arc<Shared>);

struct Shared {
    socket: Socket,
    is_at_work: OnceLock<Box<dyn Fn() -> bool + Send + Sync>>,
    is_limited: AtomicBool,
    is_given_up: AtomicBool,
}

impl From<Socket> for Peer {
    fn from(socket: Socket) -> Self {
        let (is_at_work, is_limited, is_given_up) = Default::default();
        Self(Arc::new(Shared { socket, is_at_work, is_limited, is_given_up }))
    }
}

impl Peer {
    /// Whether the server shares this machine's cores, and so many `jobs` are enough to keep those busy.
    pub fn is_crowded(&self, jobs: usize) -> bool {
        let is_local = |peer: SockAddr| peer.as_socket().is_none_or(|address| address.ip().is_loopback());
        jobs > machine::cores() && self.0.socket.peer_addr().is_ok_and(is_local)
    }

    /// From now on a timeout is no error, for as long as the server `is_at_work` on this connection's request.
    pub fn watch(&self, is_at_work: impl Fn() -> bool + Send + Sync + 'static) {
        self.0.is_at_work.get_or_init(|| Box::new(is_at_work));
    }

    /// Does `work`, in which a read fails after this much silence whatever its cause.
    pub fn within<T>(&self, limit: Duration, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let Shared { socket, is_limited, .. } = &*self.0;
        let usual = socket.read_timeout()?;
        socket.set_read_timeout(Some(limit))?;
        is_limited.store(true, Ordering::Relaxed);
        let outcome = work();
        is_limited.store(false, Ordering::Relaxed);
        socket.set_read_timeout(usual)?;
        outcome
    }

    /// Ends any read or write, on whichever thread.
    pub fn hang_up(&self) {
        // It fails only if the connection has ended already.
        let _ = self.0.socket.shutdown(Shutdown::Both);
    }

    fn patiently(&self, mut transfer: impl FnMut(&Socket) -> io::Result<usize>) -> io::Result<usize> {
        let (Shared { socket, is_at_work, is_limited, is_given_up }, mut misses) = (&*self.0, 0);
        while !is_given_up.load(Ordering::Relaxed) {
            match transfer(socket) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                    match is_at_work.get().filter(|_| !is_limited.load(Ordering::Relaxed)) {
                        None => return Err(error),
                        Some(_) if misses == PROBES => is_given_up.store(true, Ordering::Relaxed),
                        Some(is_at_work) => misses = if is_at_work() { 0 } else { misses + 1 },
                    }
                }
                outcome => return outcome,
            }
        }
        self.hang_up();
        Err(io::Error::new(ErrorKind::TimedOut, "the server does not answer"))
    }
}

impl Read for Peer {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.patiently(|mut socket| socket.read(buffer))
    }
}

impl Write for Peer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.patiently(|mut socket| socket.write(bytes))
    }

    fn write_vectored(&mut self, pieces: &[IoSlice<'_>]) -> io::Result<usize> {
        self.patiently(|mut socket| socket.write_vectored(pieces))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Logs in as a probe, within `timeouts`, and says whether the server is at work unless `is_waiting` for the client.
///
/// Only silence counts against it. A refusal, such as of too many connections, is a sign of life.
pub fn probe<C>(
    timeouts: &Timeouts,
    log_in: impl FnOnce() -> Result<C>,
    is_waiting: impl FnOnce(C) -> Result<bool>,
) -> bool {
    let started = std::time::Instant::now();
    match log_in() {
        Ok(connection) => !is_waiting(connection).unwrap_or(false),
        // A socket's timer may end a tick early.
        Err(error) => error.code().is_some() || timeouts.connect.is_none_or(|limit| started.elapsed() < limit * 9 / 10),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_unix_socket_is_waited_for_but_not_for_ever() {
        let folder = tempfile::tempdir().unwrap();
        let bound = |name: &str| {
            let (socket, path) =
                (Socket::new(socket2::Domain::UNIX, Type::STREAM, None).unwrap(), folder.path().join(name));
            socket.bind(&SockAddr::unix(&path).unwrap()).unwrap();
            (socket, move || Address::Unix(path).connect(&Timeouts::default(), &Cancel::default()).is_ok())
        };
        let (socket, connect) = bound("late");
        let connecting = std::thread::spawn(connect);
        std::thread::sleep(Duration::from_millis(50));
        socket.listen(1).unwrap();
        assert!(connecting.join().unwrap());
        let (_deaf, connect) = bound("never");
        assert!(!connect());
    }
}
