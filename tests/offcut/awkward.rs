//! The databases of traps in workloads/ come through value for value.

use crate::support::{Cut, Db, Engine, awkward, offcut};

on_every_engine!(every_cut_comes_through, the_copy_works_as_its_source_does);

fn every_cut_comes_through(engine: Engine) {
    let source = awkward(engine);
    let before = source.contents();
    for cut in [Cut::Target, Cut::Filter, Cut::Related] {
        let copy = Db::new(engine);
        let run = offcut("run").from(&source).to(&copy).config(cut.config()).json().succeeds();
        cut.assert_result(&copy, &source);

        let counts = copy.counts();
        for (table, rows) in run.counts() {
            assert_eq!(rows, counts[&table], "{cut:?}: the report on {table}");
        }
        assert_eq!(offcut("plan").from(&source).config(cut.config()).json().succeeds().counts(), run.counts());
        let report = run.report();
        let orphaned = report["links"].as_array().unwrap().iter().filter(|link| link["orphans"] != 0);
        let orphaned: Vec<_> = orphaned.map(|link| (link["child"].as_str().unwrap(), &link["orphans"])).collect();
        assert_eq!(orphaned, [(engine.reported("old_order").as_str(), &1.into())]);
    }
    assert!(source.contents() == before, "the source changed");
}

fn the_copy_works_as_its_source_does(engine: Engine) {
    let (source, copy) = (awkward(engine), Db::absent(engine));
    offcut("run").from(&source).to(&copy).config(Cut::Target.config()).succeeds();

    let (plan_column, plan, next_id) = match engine {
        Engine::Postgres => ("plan_code", "'p1'", "21"),
        Engine::Sqlite => ("plan_code", "'p1'", "501"),
        Engine::MariaDb | Engine::MySql => ("plan_id", "0", "500"),
    };
    copy.execute(&format!(
        "INSERT INTO account (email, name, {plan_column}) VALUES ('new@example.com', 'New', {plan})"
    ));
    assert_eq!(copy.value("SELECT id FROM account WHERE name = 'New'"), next_id);

    let audited = copy.count("audit");
    copy.execute("INSERT INTO payment VALUES (1000, 1, 100)");
    assert_eq!(copy.value("SELECT cents FROM payment WHERE id = 1000"), "130", "the trigger fires from now on");
    assert!(copy.count("audit") > audited);

    if engine == Engine::Sqlite {
        copy.execute("PRAGMA foreign_keys = ON");
    }
    let error = copy.try_query("INSERT INTO login VALUES (1000, 'user9@example.com')").unwrap_err();
    assert!(error.to_lowercase().contains("foreign key"), "{error}");

    let statistics = match engine {
        Engine::Postgres => "pg_stats WHERE tablename = 'post'",
        Engine::Sqlite => "sqlite_stat1 WHERE tbl = 'post'",
        Engine::MariaDb | Engine::MySql => {
            "information_schema.tables WHERE table_schema = database() AND table_name = 'post' AND table_rows > 0"
        }
    };
    assert!(copy.count(statistics) > 0, "the planner has no statistics");
}
