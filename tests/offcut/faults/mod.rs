//! Every command and kind of destination, with every fault, at moments from its first request to its last.
//!
//! `OFFCUT_MOMENTS` says at how many moments each fault is tried. Without it, the faults share a few moments.

mod limits;
mod meanwhile;
mod place;
mod s3;
mod scene;
mod stopping;

use self::place::Start::*;
use self::scene::{Fault, SHRINK, Scene, Script, Side};
use crate::support::{Engine, Fate, optional_program};

const NEW_DATABASE: Script = Script(&[NoDatabase], "fail");
const REPLACE: Script = Script(&[OldDatabase], "replace");
const TRUNCATE: Script = Script(&[OldDatabase], "truncate");
const MERGE: Script = Script(&[OldDatabase], "merge");
const NEW_FILES: Script = Script(&[NoDump, NoFolder("parquet")], "fail");
const OLD_FILES: Script = Script(&[OldDump, OldFolder("csv"), OldFolder("jsonl")], "replace");
const SEVERAL: Script = Script(&[OldDatabase, OldFolder("csv"), NoDatabase], "replace");

macro_rules! sweeps {
    ($($test:ident: $script:expr),+) => {$(
        on_every_engine!($test);
        fn $test(engine: Engine) {
            sweep(engine, $script);
        }
    )+};
}

sweeps!(
    a_new_database: NEW_DATABASE, replace: REPLACE, truncate: TRUNCATE, merge: MERGE, new_files: NEW_FILES,
    old_files: OLD_FILES, several_destinations: SEVERAL, shrink: SHRINK
);

/// What may happen at a request to a server.
const AT_REQUESTS: [fn(Side, usize) -> Fault; 7] = [
    |side, at| Fault::Signal(side, at, "KILL", Fate::Delivered),
    |side, at| Fault::Request(side, at, Fate::Unanswered),
    |side, at| Fault::Signal(side, at, "INT", Fate::Delivered),
    |side, at| Fault::Request(side, at, Fate::Lost),
    |side, at| Fault::Request(side, at, Fate::DiskFull),
    |side, at| Fault::Request(side, at, Fate::Outage),
    |side, at| Fault::Signal(side, at, "KILL", Fate::Lost),
];

/// What may happen at a call of the system, and the calls with which files come about.
const AT_CALLS: [&str; 3] = ["signal=KILL", "error=ENOSPC", "signal=INT"];
const CALLS: [&str; 7] =
    ["rename,renameat", "renameat2", "fsync,fdatasync", "link,linkat", "pwrite64", "unlink,unlinkat", "mkdir,mkdirat"];

fn asked_moments() -> Option<usize> {
    std::env::var("OFFCUT_MOMENTS").ok().map(|number| number.parse().expect("OFFCUT_MOMENTS is a number"))
}

/// Up to `count` of `total` moments, in their order. They crowd towards the commit, and the last is among them.
fn moments(total: usize, count: usize) -> Vec<usize> {
    let mut all: Vec<usize> = (0..count)
        .rev()
        .map(|step| total - 1 - (step * step * total / (count * count)).max(step).min(total - 1))
        .collect();
    all.dedup();
    all
}

fn sweep(engine: Engine, script: Script) {
    let mut scene = Scene::new(engine, script);
    let mut failures = at_requests(&mut scene);
    let has_files = script.0.iter().any(|start| !matches!(start, NoDatabase | OldDatabase));
    // Files are written in the same way whatever the source is.
    if engine == Engine::Sqlite || has_files && asked_moments().is_some() {
        failures += at_calls(&mut scene);
    }
    if engine == Engine::Sqlite || has_files || script.0.is_empty() {
        failures += at_file_sizes(&mut scene);
    }
    scene.suffer(Fault::None);
    println!("{failures} runs failed, and the slowest signal took {:?}", scene.slowest_stop);
    assert!(failures >= 3, "the faults have missed the runs");
}

/// These return how many runs failed.
fn at_requests(scene: &mut Scene) -> usize {
    let sides = [Side::Source, Side::Destination].into_iter().zip(scene.requests.clone());
    let mut faults = Vec::new();
    for (side, total) in sides.filter(|(_, total)| *total > 0) {
        let is_written = side == Side::Destination || scene.script.0.is_empty();
        match asked_moments() {
            Some(count) => {
                faults.extend(moments(total, count).into_iter().flat_map(|at| AT_REQUESTS.map(|fault| fault(side, at))))
            }
            // Each script pairs them in another way.
            None => {
                let paired = AT_REQUESTS.iter().cycle().skip(scene.script.1.len() + scene.script.0.len());
                let chosen = moments(total, if is_written { AT_REQUESTS.len() } else { 3 });
                faults.extend(chosen.into_iter().zip(paired).map(|(at, fault)| fault(side, at)));
                faults.extend(is_written.then_some(Fault::Request(side, total - 1, Fate::Unanswered)));
            }
        }
    }
    let suffer = |fault: &Fault| {
        let has_failed = scene.suffer(*fault);
        if has_failed && asked_moments().is_some() {
            scene.suffer(Fault::None);
        }
        has_failed
    };
    faults.into_iter().filter(suffer).count()
}

fn at_calls(scene: &mut Scene) -> usize {
    if optional_program("strace").is_none() {
        return 0;
    }
    let mut failures = 0;
    for call in CALLS {
        for (step, earlier) in
            std::iter::successors(Some(0), |at| Some(at + 1 + at / asked_moments().unwrap_or(2))).enumerate()
        {
            // A run that outlives the kill has made no such call.
            if !scene.suffer(Fault::Call(call, earlier, AT_CALLS[0])) {
                break;
            }
            let others = if asked_moments().is_some() { &AT_CALLS[1..] } else { &AT_CALLS[1 + step % 2..][..1] };
            // Removing a file needs no room.
            let others = others.iter().filter(|action| !(call.starts_with("unlink") && action.starts_with("error")));
            failures += 1 + others.filter(|action| scene.suffer(Fault::Call(call, earlier, action))).count();
        }
    }
    failures
}

fn at_file_sizes(scene: &mut Scene) -> usize {
    let growth = |blocks: &usize| Some(blocks + 1 + blocks * 4 / asked_moments().unwrap_or(1));
    std::iter::successors(Some(0), growth).take_while(|&blocks| scene.suffer(Fault::FileSize(blocks))).count()
}
