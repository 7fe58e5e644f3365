//! Constraints that decide which rows a filter removes, and which links can be cut.

use super::postgres_versions::{RATES, TEMPORAL_KEY, build_recent_run, create_recent_db};
use crate::support::{Db, Engine, offcut};

#[test]
fn a_filter_on_a_period_removes_the_children_that_need_it() {
    let Some(source) = create_recent_db(&format!("{RATES} {TEMPORAL_KEY}")) else { return };
    let copy = Db::on(source.server());
    build_recent_run(&source).to(&copy).args(["--filter", "rate=lower(valid) >= '2021-01-01'"]).succeeds();
    assert_eq!(copy.lines("SELECT id FROM bill ORDER BY id"), ["2", "4"]);
    assert_eq!(copy.value("SELECT convalidated FROM pg_constraint WHERE contype = 'f'"), "t");
    offcut("verify").db(&copy).succeeds();
}

on_engines!([postgres, mysql, sqlite]: a_link_is_not_cut_if_that_would_violate_a_unique_index);

fn a_link_is_not_cut_if_that_would_violate_a_unique_index(engine: Engine) {
    // Each index, and whether a cut would make duplicates in it.
    let mut indexes = vec![
        ("((COALESCE(team_id, 0)), name DESC)", true),
        ("((COALESCE(team_id, 0)), id)", false),
        ("(team_id, (lower(name)))", false),
    ];
    if engine != Engine::MySql {
        indexes.extend([("(name) WHERE team_id IS NULL", true), ("(team_id, name) WHERE id > 0", false)]);
    }
    if engine == Engine::Postgres && Db::new(engine).value("SHOW server_version_num").parse::<u32>().unwrap() >= 150_000
    {
        indexes.extend([("(team_id, name) NULLS NOT DISTINCT", true), ("(team_id, id) NULLS NOT DISTINCT", false)]);
    }
    for (index, has_duplicates) in indexes {
        let source = Db::with(
            engine,
            "CREATE TABLE team (id int PRIMARY KEY); INSERT INTO team VALUES (1), (2);
             CREATE TABLE setting (id int PRIMARY KEY, team_id int, name varchar(9) NOT NULL,
                 FOREIGN KEY (team_id) REFERENCES team (id));
             INSERT INTO setting VALUES (1, NULL, 'theme'), (2, 1, 'theme'), (3, 2, 'theme')",
        );
        source.execute(&format!("CREATE UNIQUE INDEX one_each ON setting {index}"));
        let copy = Db::new(engine);
        offcut("run").from(&source).to(&copy).args(["--empty", "team"]).succeeds();
        let expected_rows = if has_duplicates { &["1|NULL"][..] } else { &["1|NULL", "2|NULL", "3|NULL"] };
        assert_eq!(copy.lines("SELECT id, team_id FROM setting ORDER BY id"), expected_rows, "{index}");
        if has_duplicates {
            let config = "empty: team\nlinks: [{child: setting, columns: [team_id], optional: true}]";
            offcut("plan").from(&source).config(config).exits(2).says("duplicates in the unique index one_each");
        }
    }
}
