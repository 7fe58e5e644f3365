//! `offcut serve`: a JSON API, a page that uses it, and a scheduler. No subsetting is done here.
//!
//! A request passes `guard` (host, origin, token), and `routes` hands it to the file of its resource. Those keep
//! their records in `store`. A [`Job`](crate::Job) is only ever made in `jobs`, from addresses that `folders` has
//! let through. `runner` gives each run a thread, and `schedules` starts runs on time. The page's source is in
//! `web/`, and `docs/openapi.yaml` describes the API.

mod app;
mod assets;
mod connections;
mod cron;
mod demo;
mod failure;
mod folders;
mod guard;
mod inspect;
mod jobs;
mod journal;
mod order;
mod records;
mod routes;
mod rulesets;
mod runner;
mod runs;
mod schedules;
mod store;
mod tidy;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;

use crate::cancel::Cancel;
use crate::error::{Doing, Error, Result};
use app::App;

/// What the operator decides.
pub struct Settings {
    /// A host and a port.
    pub listen: String,
    /// The folder of the server's state.
    pub data: PathBuf,
    /// Folders, and `s3://` prefixes, that connections may name.
    pub allow: Vec<String>,
    /// Names that the server may be reached by, besides `localhost` and IP addresses.
    pub hosts: Vec<String>,
    /// With none, one is made.
    pub token: Option<String>,
    /// Takes a line when a run starts or ends.
    pub log: Box<dyn Fn(&str) + Send + Sync>,
}

/// A server that has its port and its state, and does not yet answer.
pub struct Server {
    app: Arc<App>,
    listener: TcpListener,
    link: String,
}

impl Server {
    pub fn bind(settings: Settings) -> Result<Self> {
        let listener = TcpListener::bind(&settings.listen).map_err(|error| {
            let message = format!("cannot listen on {}: {error}", settings.listen);
            let is_malformed = error.kind() == std::io::ErrorKind::InvalidInput;
            let error = if is_malformed { Error::usage(message) } else { Error::failed(message) };
            error.with_hint("give a free address with --listen, as in 127.0.0.1:8484")
        })?;
        let address = listener.local_addr()?;
        let guard = guard::Guard::new(settings.token.as_deref(), &settings.hosts, address.ip().is_loopback())?;
        let shown = match address.ip().is_unspecified() {
            true => SocketAddr::from((Ipv4Addr::LOCALHOST, address.port())),
            false => address,
        };
        let token = if settings.token.is_some() { String::new() } else { format!("#token={}", guard.token()) };
        let app = Arc::new(App::open(settings, guard)?);
        runner::fail_interrupted(&app).map_err(|failure| failure.error)?;
        Ok(Self { app, listener, link: format!("http://{shown}/{token}") })
    }

    /// Where to point a browser. It holds the token only if the server made it.
    pub fn link(&self) -> &str {
        &self.link
    }

    /// Answers until `stop` is thrown. Runs are then stopped, and waited for.
    pub fn serve(self, stop: &Cancel) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let (stopping, stopped) = crossbeam_channel::bounded(1);
        let _hook = stop.on_cancel(move || stopping.send(()).unwrap_or(()));
        self.listener.set_nonblocking(true)?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(self.listener) });
        let listener = listener.doing(|| "listening")?.tap_io(|socket| socket.set_nodelay(true).unwrap_or(()));
        runtime.spawn(axum::serve(listener, routes::router(self.app.clone())).into_future());

        let mut clock = schedules::Clock::start();
        while !stop.is_cancelled() && stopped.recv_timeout(Duration::from_millis(500)).is_err() {
            clock.tick(&self.app);
        }
        self.app.active.stop_all();
        runtime.shutdown_timeout(Duration::from_secs(2));
        Ok(())
    }
}
