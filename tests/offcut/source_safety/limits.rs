//! Limits on settings, and values from the environment.

use offcut::config::Config;
use offcut::{ErrorKind, Job};

use crate::support::{Db, Engine, offcut, shop};

#[test]
fn jobs_has_a_maximum() {
    let source = shop(Engine::Sqlite);
    let plan = || offcut("plan").from(&source).args(["--size", "100%"]);
    plan().config("jobs: 100000").exits(2).says("`jobs` is 100000; the maximum is 256");
    plan().args(["--jobs", "257"]).exits(2).says("the maximum is 256");
    offcut("run").from(&source).args(["--size", "100%", "--jobs", "256", "--to", "dump.sql.gz"]).succeeds();

    let config = Config { from: Some(source.url()), jobs: Some(usize::MAX), ..Config::default() };
    let error = Job::new(config).verify().unwrap_err();
    assert_eq!((error.kind(), error.place()), (ErrorKind::Usage, Some("jobs")));
}

#[test]
fn a_password_from_the_environment_is_not_decoded() {
    let source = Db::with(Engine::MariaDb, "CREATE TABLE note (id int PRIMARY KEY)");
    let name = &source.name;
    source.server().execute(&format!(
        "CREATE USER {name}@'127.0.0.1' IDENTIFIED BY 'p%41ss/@%'; GRANT SELECT ON {name}.* TO {name}@'127.0.0.1'"
    ));
    let config = format!("from: {}", source.url_for(&format!("{name}:${{PASSWORD}}")));
    offcut("verify").config(config).env("PASSWORD", "p%41ss/@%").finds_no_orphans();
}
