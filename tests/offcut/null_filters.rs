//! `plan` counts the rows that a filter removes because its condition is NULL.

use crate::support::{Db, Engine, offcut};

on_every_engine!(plan_counts_rows_with_null_condition);

fn plan_counts_rows_with_null_condition(engine: Engine) {
    let source = Db::with(
        engine,
        "CREATE TABLE template (id int PRIMARY KEY, tenant int);
         INSERT INTO template VALUES (1, 1), (2, 13), (3, NULL), (4, NULL)",
    );
    let run_plan = |filter: &str| offcut("plan").from(&source).args(["--filter", filter]).succeeds();
    run_plan("template=tenant <> 13").says("is NULL for 2 rows");
    assert!(!run_plan("template=tenant <> 13 OR tenant IS NULL").stderr.contains("is NULL for"));
}
