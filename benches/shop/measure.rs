//! Runs contenders in turn, times them, and checks that they agree.

use std::collections::BTreeMap;
use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use tempfile::{NamedTempFile, TempDir};

use crate::cases::Case;
use crate::contenders::{Contender, Job, Offcut, Part};
use crate::distance::delayed;
use crate::lab::Lab;
use crate::summary::Outcome;
use crate::support::{Db, Engine, assert_same_schema, installed, succeed};
use crate::workload::Workload;

pub struct Timing {
    pub name: String,
    pub part: Part,
    pub seconds: Vec<f64>,
    /// Of the program and its children over all runs, not of the servers.
    pub cpu_seconds: f64,
    /// Of the largest process in any run.
    pub peak_bytes: f64,
}

impl Timing {
    pub fn median(&self) -> f64 {
        let mut sorted = self.seconds.clone();
        sorted.sort_by(f64::total_cmp);
        f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
    }

    /// Through GNU time, because a child's own peak would start from this process's.
    fn add_run(&mut self, command: &Command, job: &Job) -> Result<(), String> {
        let usage = NamedTempFile::new().unwrap();
        let mut timed = Command::new(installed("gtime").chain(installed("time")).next().expect("GNU time is needed"));
        timed.args(["--format=%M %U %S", "--output"]).arg(usage.path());
        timed.arg(command.get_program()).args(command.get_args()).current_dir(job.folder).stdin(Stdio::null());
        timed.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let start = Instant::now();
        let output = timed.output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into_owned());
        }
        self.seconds.push(start.elapsed().as_secs_f64());

        let usage = fs::read_to_string(usage.path()).unwrap();
        let usage: Vec<f64> = usage.split_whitespace().map(|figure| figure.parse().unwrap()).collect();
        self.peak_bytes = self.peak_bytes.max(usage[0] * 1024.0);
        self.cpu_seconds += usage[1] + usage[2];
        Ok(())
    }
}

/// Times each contender that works.
pub fn race(
    lab: &mut Lab,
    case: &Case,
    source: &Db,
    offcut: &Offcut,
    contenders: &[Contender],
    repeats: u32,
) -> Outcome {
    let new_folder = || {
        let folder = TempDir::new().unwrap();
        // The other contenders follow only the declared keys, and all must give the same rows.
        let prefix = if case.subset.by_hand.is_empty() { "" } else { "infer_links: false\n" };
        fs::write(folder.path().join("offcut.yaml"), format!("{prefix}{}", case.subset.config)).unwrap();
        folder
    };
    // This also fills the source's cache, which the first contender would otherwise do for the rest.
    let finished = lab.destination(case.engine);
    succeed(offcut.call("run", source, new_folder().path()).args(["--to", &finished.superuser_url()]));
    let agreed = fingerprints(&finished);
    let moved = |db: &Db| db.through(delayed(db.server().port, case.distance));
    let far = (!case.distance.is_zero()).then(|| [source, &finished].map(moved));
    let [read, finished] = far.as_ref().map_or([source, &finished], <[Db; 2]>::each_ref);

    let start = |each: &Contender| Timing {
        name: each.name.clone(),
        part: each.part,
        seconds: Vec::new(),
        cpu_seconds: 0.0,
        peak_bytes: 0.0,
    };
    let mut timings: Vec<_> = contenders.iter().map(start).collect();
    for round in 0..repeats as usize {
        for (contender, timing) in
            contenders.iter().zip(&mut timings).filter(|(_, timing)| timing.seconds.len() == round)
        {
            let (destination, folder) = (lab.destination(case.engine), new_folder());
            let job = Job { source: read, finished, destination: &destination, folder: folder.path() };
            if let Err(message) = timing.add_run(&(contender.command)(&job), &job) {
                assert!(contender.part != Part::Offcut, "{}: {message}", case.name);
                println!("\n{} failed: {}", contender.name, message.lines().last().unwrap_or_default());
            } else if round == 0 && contender.fills_destination {
                assert_eq!(agreed, fingerprints(&destination), "{}: {} has other rows", case.name, contender.name);
                // The server respells some of the samples' views each time that they are dumped and restored.
                if contender.part == Part::Offcut && !matches!(case.subset.workload, Workload::Sample { .. }) {
                    assert_same_schema(&destination, source);
                }
            }
        }
    }
    timings.retain(|timing| !timing.seconds.is_empty());
    Outcome { case: case.name.clone(), rows: agreed.values().map(|(rows, _)| rows).sum(), timings }
}

/// For each table, how many rows it has and a hash of them.
fn fingerprints(db: &Db) -> BTreeMap<String, (u64, String)> {
    let hash = |name: &str, from: &str| match db.engine {
        Engine::Postgres => {
            db.query_as_superuser(&format!("SELECT sum(hashtextextended(t::text, 0)) FROM {from} t"))[0][0].clone()
        }
        Engine::Sqlite => {
            let order = db.value(&format!("SELECT group_concat(cid + 1) FROM pragma_table_info('{name}')"));
            let sql = format!("SELECT hex(sha3_query('SELECT * FROM {from} ORDER BY {order}'))");
            Some(succeed(&mut db.client_command("", sql.as_bytes())))
        }
        Engine::MariaDb | Engine::MySql => db.query(&format!("CHECKSUM TABLE {from}"))[0][1].clone(),
    };
    let count = |from: &str| {
        db.query_as_superuser(&format!("SELECT count(*) FROM {from}"))[0][0].clone().unwrap().parse().unwrap()
    };
    let tables = db.tables().into_iter();
    tables.map(|(name, from)| (name.clone(), (count(&from), hash(&name, &from).unwrap_or_default()))).collect()
}
