//! A throwaway S3 server: SeaweedFS, on loopback, with its telemetry off.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::runtime::Runtime;

use super::binary::Offcut;
use super::engine::optional_program;
use super::server::WATCHDOG;

const KEY_ID: &str = "offcut";
const SECRET: &str = "offcut-test";

pub struct S3Server {
    endpoint: String,
    client: AmazonS3,
    runtime: Runtime,
    watchdog: Child,
}

impl S3Server {
    /// A server with one empty bucket. `None`, with the test reported as skipped, if SeaweedFS is missing.
    pub fn start(bucket: &str) -> Option<Self> {
        let (program, scratch) = (optional_program("weed")?, tempfile::tempdir().unwrap().keep());
        let mut command = Command::new("sh");
        command.args(["-c", WATCHDOG, "watchdog", "KILL"]).arg(&scratch).arg(program).current_dir(&scratch);
        command.args(["server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]);
        command.args([
            "-s3",
            "-s3.port.iceberg=0",
            "-s3.iam=false",
            "-s3.localSocket=s3.sock",
            "-filer.localSocket=filer.sock",
        ]);
        command.args(["-master.raftHashicorp", "-master.electionTimeout=200ms", "-master.heartbeatInterval=100ms"]);
        command.args(["-master.volumeSizeLimitMB=64", "-volume.max=30"]);
        let settings = ["s3.port", "s3.port.grpc", "master.port", "master.port.grpc"].into_iter();
        let settings = settings.chain(["volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"]);
        let listeners: Vec<_> = settings.map(|setting| (setting, TcpListener::bind("127.0.0.1:0").unwrap())).collect();
        let endpoint = format!("http://{}", listeners[0].1.local_addr().unwrap());
        command.args(
            listeners.into_iter().map(|(setting, port)| format!("-{setting}={}", port.local_addr().unwrap().port())),
        );
        let log = File::create(scratch.join("log")).unwrap();
        command.env("AWS_ACCESS_KEY_ID", KEY_ID).env("AWS_SECRET_ACCESS_KEY", SECRET);
        command.process_group(0).stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log);

        #[expect(deprecated, reason = "ring is the one provider built in")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let builder = AmazonS3Builder::new().with_endpoint(&endpoint).with_allow_http(true).with_bucket_name(bucket);
        let builder = builder.with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
        let client = builder.with_access_key_id(KEY_ID).with_secret_access_key(SECRET).build().unwrap();
        let server = Self { endpoint, client, runtime: Runtime::new().unwrap(), watchdog: command.spawn().unwrap() };

        // SeaweedFS creates a bucket for its first object.
        let (probe, deadline) = (Path::from("probe"), Instant::now() + Duration::from_secs(120));
        while let Err(error) = server.runtime.block_on(server.client.put(&probe, "probe".into())) {
            assert!(
                Instant::now() < deadline,
                "{error}\n{}",
                fs::read_to_string(scratch.join("log")).unwrap_or_default()
            );
            thread::sleep(Duration::from_millis(100));
        }
        server.runtime.block_on(server.client.delete(&probe)).unwrap();
        Some(server)
    }

    /// Points a job at this server, and at no other that the user's environment names.
    pub fn configure(&self, mut job: Offcut) -> Offcut {
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("AWS_")) {
            job.command.env_remove(name);
        }
        job.env("AWS_ENDPOINT_URL", &self.endpoint)
            .env("AWS_ACCESS_KEY_ID", KEY_ID)
            .env("AWS_SECRET_ACCESS_KEY", SECRET)
    }

    /// An endpoint that passes requests on, but cuts the connection of one if `goes_on`, given its number, says no.
    pub fn behind(&self, goes_on: impl Fn(usize) -> bool + Send + Sync + 'static) -> String {
        let (listener, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.endpoint.replace("http://", ""));
        let (endpoint, shared) =
            (format!("http://{}", listener.local_addr().unwrap()), Arc::new((goes_on, AtomicUsize::new(0))));
        let serve = move |client: TcpStream| {
            let (server, shared) = (TcpStream::connect(&server).unwrap(), shared.clone());
            let mut back = [&server, &client].map(|side| side.try_clone().unwrap());
            thread::spawn(move || back.split_first_mut().map(|(from, to)| std::io::copy(from, &mut to[0])));
            thread::spawn(move || {
                let mut buffer = vec![0; 64 << 10];
                while let Ok(length @ 1..) = (&client).read(&mut buffer) {
                    let is_request =
                        ["GET /", "PUT /", "POST /", "DELETE /"].iter().any(|verb| buffer.starts_with(verb.as_bytes()));
                    let is_cut = is_request && !shared.0(shared.1.fetch_add(1, Ordering::SeqCst));
                    if is_cut || (&server).write_all(&buffer[..length]).is_err() {
                        break;
                    }
                }
                [client, server].map(|side| side.shutdown(Shutdown::Both).ok())
            });
        };
        thread::spawn(move || listener.incoming().flatten().for_each(serve));
        endpoint
    }

    /// Every object's key, sorted.
    pub fn keys(&self) -> Vec<String> {
        let (mut keys, mut folders) = (Vec::new(), vec![Path::default()]);
        while let Some(folder) = folders.pop() {
            let listing = self.runtime.block_on(self.client.list_with_delimiter(Some(&folder))).unwrap();
            keys.extend(listing.objects.iter().map(|object| object.location.to_string()));
            folders.extend(listing.common_prefixes);
        }
        keys.sort();
        keys
    }

    pub fn get(&self, key: &str) -> Vec<u8> {
        self.runtime
            .block_on(async { self.client.get(&Path::parse(key).unwrap()).await?.bytes().await })
            .unwrap()
            .into()
    }
}

impl Drop for S3Server {
    fn drop(&mut self) {
        // Waiting closes the watchdog's standard input, which stops the server.
        self.watchdog.wait().ok();
    }
}
