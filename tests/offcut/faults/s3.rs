//! A run that replaces a dump and a folder on S3, with a fault at each of its requests.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use super::{asked_moments, moments};
use crate::support::{Engine, S3Server, offcut, shop, succeed};

#[test]
fn a_manifest_vouches_only_for_the_files_of_one_run() {
    let Some(server) = S3Server::start("subsets") else { return };
    let source = shop(Engine::Sqlite);
    let job = |condition: &str| {
        let run =
            offcut("run").from(&source).args(["--table", "customer", "--where", condition, "--if-exists=replace"]);
        server.configure(run.args(["--to", "s3://subsets/dump.sql", "--to", "jsonl:s3://subsets/rows"]))
    };
    let picture = |start: &str| -> BTreeMap<String, Vec<u8>> {
        server
            .keys()
            .into_iter()
            .filter(|key| key.starts_with(start))
            .map(|key| (key.clone(), server.get(&key)))
            .collect()
    };
    let pictures = || ["dump", "rows"].map(picture);
    job("id = 2").succeeds();
    let (before, requests) = (pictures(), Arc::new(AtomicUsize::new(0)));
    let counted = requests.clone();
    let counting = server.behind(move |_| counted.fetch_add(1, Ordering::SeqCst) < usize::MAX);
    job("id = 1").env("AWS_ENDPOINT_URL", counting).succeeds();
    let (after, mut failures) = (pictures(), 0);
    assert!(before[0] != after[0] && before[1] != after[1]);

    // With no signal, the request's connection is cut.
    let faults = [Some("KILL"), None, Some("INT")].into_iter().cycle();
    for (at, signal) in moments(requests.load(Ordering::SeqCst), asked_moments().unwrap_or(9)).into_iter().zip(faults) {
        job("id = 2").succeeds();
        let process = Arc::new(OnceLock::new());
        let known = process.clone();
        let endpoint = server.behind(move |number| {
            if let Some(signal) = signal.filter(|_| number == at) {
                succeed(Command::new("sh").args(["-c", &format!("kill -s {signal} {}", known.wait())]));
            }
            number != at
        });
        let mut run = job("id = 1").env("AWS_ENDPOINT_URL", endpoint);
        let mut child = run.command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        process.set(child.id()).unwrap();
        let (has_succeeded, now) = (child.wait().unwrap().success(), pictures());
        let is_whole = |index: usize| now[index] == before[index] || now[index] == after[index];
        assert!(is_whole(0) && (is_whole(1) || !now[1].contains_key("rows/manifest.json")), "{signal:?} at {at}");
        assert!(!has_succeeded || now == after, "{signal:?} at {at}");
        failures += usize::from(!has_succeeded);
        job("id = 1").succeeds();
        assert!(pictures() == after, "{signal:?} at {at}");
    }
    assert!(failures >= 3, "the faults have missed the runs");
}
