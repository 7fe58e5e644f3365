//! Times Offcut side by side with hand-written scripts and other subsetters. `cargo bench --bench shop -- --help`.

#[allow(dead_code, unused_imports, unused_macros, reason = "the tests use the rest")]
#[path = "../../tests/offcut/support/mod.rs"]
mod support;

mod api;
mod blocking;
mod cases;
mod contenders;
mod distance;
mod lab;
mod measure;
mod rivals;
mod subsets;
mod summary;
mod workload;

use std::path::PathBuf;

use clap::Parser;
use regex::Regex;

use crate::contenders::Offcut;
use crate::lab::Lab;
use crate::measure::race;
use crate::summary::Outcome;

/// Prints median whole-process times of interleaved runs, after checking that all contenders give the same rows.
#[derive(Parser)]
struct Arguments {
    /// Runs the cases whose names match this regular expression, such as 'postgres/(1|10)%'
    #[arg(default_value = "^postgres/")]
    cases: Regex,
    /// Runs the contenders whose names match this regular expression
    #[arg(long, default_value = "")]
    contenders: Regex,
    /// How often each contender runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    /// The size of the shop: 1 is 9.6 million rows
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// The Offcut to time. Give several to compare builds
    #[arg(long, default_value = env!("CARGO_BIN_EXE_offcut"))]
    binary: Vec<PathBuf>,
    /// Keeps the loaded sources in this folder for the next time
    #[arg(long, env = "OFFCUT_BENCH_DATA")]
    data: Option<PathBuf>,
    /// Draws the cases as an SVG chart in this file
    #[arg(long)]
    chart: Option<PathBuf>,
    /// Only loads the sources of the cases
    #[arg(long)]
    load_only: bool,
    /// Instead, measures how long an application waits during a run, in the scenarios that match, such as '.'
    #[arg(long)]
    blocking: bool,
    /// Lists all cases
    #[arg(long)]
    list: bool,
    /// Passed by `cargo bench`, but not by `cargo test --all-targets`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let arguments = Arguments::parse();
    let mut cases = cases::all();
    if arguments.list || !arguments.bench {
        return cases.iter().for_each(|case| println!("{}", case.name));
    }
    if arguments.blocking {
        let run_scenarios = |binary: &PathBuf| blocking::run_scenarios(binary, &arguments.cases);
        let outcomes: Vec<bool> = arguments.binary.iter().map(run_scenarios).collect();
        return assert!(!outcomes.contains(&false), "a scenario missed its target");
    }
    cases.retain(|case| arguments.cases.is_match(&case.name));
    assert!(!cases.is_empty(), "no case matches: --list shows them");

    let builds: Vec<_> = arguments.binary.iter().map(|path| Offcut(path.canonicalize().expect("a binary"))).collect();
    let mut lab = Lab::new(arguments.data, arguments.scale);
    let mut outcomes: Vec<Outcome> = Vec::new();
    for mut case in cases {
        let source = lab.source(case.engine, case.subset.workload);
        let mut contenders = Vec::new();
        for (index, build) in builds.iter().enumerate() {
            let mut ways = (case.ways)(build);
            ways.iter_mut().filter(|_| index > 0).for_each(|way| way.name += &format!(" {}", index + 1));
            contenders.extend(ways);
        }
        contenders.append(&mut case.others);
        contenders.retain(|contender| arguments.contenders.is_match(&contender.name));
        if arguments.load_only || contenders.is_empty() {
            continue;
        }
        let outcome = race(&mut lab, &case, &source, &builds[0], &contenders, arguments.repeats);
        outcome.print();
        if let Some(other) = outcomes.iter().find(|other| Some(&other.case) == case.per_row_like.as_ref()) {
            let per_row = |outcome: &Outcome| outcome.timings[0].median() / outcome.rows as f64;
            println!("  per row kept, {:.2} times as long as {}", per_row(&outcome) / per_row(other), other.case);
        }
        outcomes.push(outcome);
    }
    summary::rank(&outcomes);
    if let Some(path) = arguments.chart {
        std::fs::write(path, summary::chart(&outcomes)).unwrap();
    }
}
