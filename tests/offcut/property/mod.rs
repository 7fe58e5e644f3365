//! The binary against a naive twin of the definition, on random databases and configs.
//!
//! `OFFCUT_CASES` says how many cases to try, and `OFFCUT_FIRST_CASE` the number of the first. A case is made from
//! its number, and is the same on every engine. `OFFCUT_ROWS` makes some tables that large, since the engine reads
//! large tables in other ways.

mod model;
mod random_config;
mod random_database;
pub mod rank;
mod spelling;
mod twin;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::str::FromStr;

use fastrand::Rng;

use self::model::{Cell, Config, Database, Row};
use self::twin::{Refusal, Subset};
use crate::support::{Db, Engine, Outcome, difference, offcut};

/// Cases that follow each other share a database, which takes longer to load than to cut.
const CASES_PER_DATABASE: u64 = 3;
/// Of several failures, one is usually small.
const MOST_FAILURES: usize = 5;

on_every_engine!(run_and_plan_equal_the_twin, an_inferred_config_gives_the_same_rows);

fn run_and_plan_equal_the_twin(engine: Engine) {
    for_each_case(engine, if engine == Engine::Sqlite { 240 } else { 30 }, |case, source| {
        let copy = Db::new(engine);
        let run = offcut("run").from(source).to(&copy).config(case.config_file()).json().output();
        let plan = offcut("plan").from(source).config(case.config_file()).json().output();
        case.assert_reported(&run, engine);
        case.assert_reported(&plan, engine);
        case.assert_written(&copy);
    });
}

/// Inference must accept any database, and the config that it prints must reproduce its result.
fn an_inferred_config_gives_the_same_rows(engine: Engine) {
    for_each_case(engine, if engine == Engine::Sqlite { 60 } else { 12 }, |case, source| {
        let size = format!("{}%", 5 + case.config.jobs * 20);
        let inferred = offcut("plan").from(source).args(["--size", &size, "--allow-empty"]).json().succeeds();
        let config = inferred.report()["config"].as_str().unwrap().to_owned();
        let repeated = offcut("plan").from(source).config(&config).json().succeeds();
        assert_eq!(repeated.counts(), inferred.counts(), "{config}");
    });
}

/// Checks `usual_count` cases, each with its loaded source. Prints how to repeat those that fail.
pub fn for_each_case(engine: Engine, usual_count: u64, check: impl Fn(&Case, &Db)) {
    let first = setting("OFFCUT_FIRST_CASE").unwrap_or(0);
    let (mut source, mut failed) = (None, Vec::new());
    for number in first..first + setting("OFFCUT_CASES").unwrap_or(usual_count) {
        let case = Case::new(number, setting("OFFCUT_ROWS"));
        if number.is_multiple_of(CASES_PER_DATABASE) {
            source = None;
        }
        let attempt = || check(&case, source.get_or_insert_with(|| Db::with(engine, &case.script(engine))));
        if catch_unwind(AssertUnwindSafe(attempt)).is_err() {
            eprintln!("The source:\n{}\nThe config:\n{}\n", case.script(engine), case.config_file());
            eprintln!("To repeat this case alone, set OFFCUT_FIRST_CASE={number} OFFCUT_CASES=1");
            failed.push(number);
        }
        if failed.len() == MOST_FAILURES {
            break;
        }
    }
    assert!(failed.is_empty(), "these cases failed: {failed:?}");
}

fn setting<T: FromStr<Err: Debug>>(name: &str) -> Option<T> {
    std::env::var(name).ok().map(|value| value.parse().expect(name))
}

pub struct Case {
    db: Database,
    config: Config,
    expected: Result<Subset, Refusal>,
}

impl Case {
    fn new(number: u64, large_rows: Option<usize>) -> Self {
        let db = random_database::database(&mut Rng::with_seed(number / CASES_PER_DATABASE), large_rows);
        let config = random_config::config(&mut Rng::with_seed(!number), &db);
        Self { expected: twin::subset(&db, &config), db, config }
    }

    pub fn script(&self, engine: Engine) -> String {
        spelling::script(&self.db, engine)
    }

    pub fn config_file(&self) -> serde_json::Value {
        spelling::config_file(&self.db, &self.config)
    }

    /// The job was refused if the twin says so, and otherwise its report has the twin's figures.
    pub fn assert_reported(&self, outcome: &Outcome, engine: Engine) {
        let subset = match &self.expected {
            Ok(subset) => subset,
            Err(refusal) => return assert_eq!(outcome.status, Some(2), "{refusal:?} is expected: {}", outcome.stderr),
        };
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
        let counts = self.expected_tables().map(|(name, rows)| (engine.reported(name), rows.len() as u64));
        assert_eq!(outcome.counts(), counts.collect::<BTreeMap<_, _>>(), "the report is on the left");
        let links = outcome.report()["links"].as_array().unwrap().clone();
        let total = |key: &str| links.iter().map(|link| link[key].as_u64().unwrap()).sum::<u64>();
        assert_eq!((total("cut"), total("orphans")), (subset.cuts, subset.orphans), "cuts and orphans in {links:#?}");
    }

    /// The database has the twin's tables and rows, or no table if the job was to be refused.
    pub fn assert_written(&self, copy: &Db) {
        let mut names: Vec<_> = self.expected_tables().map(|(name, _)| copy.engine.reported(name)).collect();
        names.sort();
        assert_eq!(copy.tables().into_keys().collect::<Vec<_>>(), names);
        let sorted = |rows: Vec<Vec<Option<String>>>| {
            let mut lines: Vec<_> = rows.iter().map(|row| format!("{row:?}")).collect();
            lines.sort();
            lines
        };
        for (name, rows) in self.expected_tables() {
            let expected = sorted(rows.iter().map(|row| row.iter().map(Cell::text).collect()).collect());
            let actual = sorted(copy.query(&format!("SELECT * FROM {name}")));
            assert!(actual == expected, "the rows of {name} differ:\n{}", difference(&actual, &expected));
        }
    }

    fn expected_tables(&self) -> impl Iterator<Item = (&str, &Vec<Row>)> {
        let rows = self.expected.iter().flat_map(|subset| &subset.tables);
        self.db.tables.iter().zip(rows).filter_map(|(table, rows)| Some((table.name.as_str(), rows.as_ref()?)))
    }
}

fn chance(rng: &mut Rng, percent: usize) -> bool {
    rng.usize(..100) < percent
}

fn one_of<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// Agreement with the twin means little if the cases are mostly refused, empty or whole.
#[test]
fn the_cases_are_varied() {
    let cases: Vec<_> = (0..240).map(|number| Case::new(number, None)).collect();
    let subsets = || cases.iter().filter_map(|case| Some((case, case.expected.as_ref().ok()?)));
    let partial_tables = |(case, subset): &(&Case, &Subset)| {
        let kept = subset.tables.iter().map(|rows| rows.as_ref().map_or(0, Vec::len));
        kept.zip(&case.db.tables).filter(|(kept, table)| (1..table.rows.len()).contains(kept)).count()
    };
    assert!(subsets().filter(|each| partial_tables(each) >= 2).count() > 90);
    assert!(subsets().filter(|(_, subset)| subset.cuts > 0).count() > 20);
    assert!(subsets().filter(|(_, subset)| subset.orphans > 0).count() > 20);
    let count_links =
        |test: fn(&model::Link) -> bool| subsets().filter(|(case, _)| case.db.links.iter().any(test)).count();
    assert!(count_links(|link| link.format.is_some_and(model::Format::is_list)) > 20);
    assert!(count_links(|link| link.format.is_some() && link.columns == link.references) > 20);
    assert!(count_links(|link| link.is_doubtful) > 20 && count_links(|link| link.counter.is_some()) > 20);
    for refusal in [Refusal::Emptied, Refusal::CannotBeCut, Refusal::NoPicks] {
        assert!(cases.iter().any(|case| case.expected.as_ref().err() == Some(&refusal)), "{refusal:?}");
    }
}
