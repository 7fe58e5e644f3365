//! Random configs for a database. A few are ones that must be refused.

use fastrand::Rng;

use super::model::{Amount, Condition, Config, Database, First, Following, Format, LEDGER, Order, Rule, Tables};
use super::random_database::LABELS;
use super::twin::cut_columns;
use super::{chance, one_of};

pub fn config(rng: &mut Rng, db: &Database) -> Config {
    let mut config = Config {
        seed: rng.bool().then(|| rng.u32(..)),
        match_all: chance(rng, 25),
        others: one_of(rng, &["empty", "empty", "related", "related", "disconnected"]),
        break_cycles: chance(rng, 20),
        links: (0..db.links.len()).map(|link| following(rng, db, link)).collect(),
        allow_empty: chance(rng, 70),
        jobs: rng.usize(1..=3),
        ..Config::default()
    };
    give_roles(rng, db, &mut config);
    let fewest = usize::from(config.targets.is_empty() && chance(rng, 90));
    for _ in 0..fewest + one_of(rng, &[0, 0, 0, 1, 1, 2, 3]) {
        let tables = filtered_tables(rng, db);
        let mut rule = rule(rng, tables, 6);
        if matches!(rule.amount, Amount::All) {
            rule.condition = Some(condition(rng));
        }
        config.filters.push(rule);
    }
    for _ in 0..one_of(rng, &[0, 0, 0, 1, 2]) {
        let (tables, condition) = (filtered_tables(rng, db), Some(condition(rng)));
        config.gather_filters.push(Rule {
            tables,
            condition,
            amount: Amount::All,
            is_per_value: false,
            is_isolated: false,
        });
    }
    config
}

/// No table is named for two roles, and at most one entry is a pattern.
fn give_roles(rng: &mut Rng, db: &Database, config: &mut Config) {
    let mut free: Vec<_> = (0..db.tables.len()).collect();
    rng.shuffle(&mut free);
    // The tables early in the schema have the most children to gather.
    if rng.bool() {
        free.sort_by_key(|&table| table == 0);
    }
    let mut may_be_pattern = true;
    let mut take = |rng: &mut Rng, counts: &[usize]| {
        let mut entries = Vec::new();
        for _ in 0..one_of(rng, counts) {
            let Some(table) = free.pop() else { break };
            let is_pattern = may_be_pattern && db.tables[table].name != LEDGER && chance(rng, 10);
            may_be_pattern &= !is_pattern;
            entries.push(if is_pattern { pattern(rng, db, table) } else { name(db, table) });
        }
        entries
    };
    for tables in take(rng, &[0, 1, 1, 1, 1, 2, 2, 3]) {
        for _ in 0..one_of(rng, &[1, 1, 1, 1, 2]) {
            let mut target = rule(rng, tables.clone(), 1);
            target.is_per_value = matches!(target.amount, Amount::Rows(_)) && chance(rng, 30);
            target.is_isolated = chance(rng, 12);
            config.targets.push(target);
        }
    }
    config.whole = take(rng, &[0, 0, 0, 0, 1]);
    config.empty = take(rng, &[0, 0, 0, 0, 0, 0, 1]);
    config.drop = take(rng, &[0, 0, 0, 0, 0, 0, 0, 0, 1]);
}

fn filtered_tables(rng: &mut Rng, db: &Database) -> Tables {
    let table = rng.usize(..linked_tables(db));
    let column = &db.tables[table].columns.last().unwrap().name;
    let has_column = |table: &usize| db.tables[*table].columns.iter().any(|other| other.name == *column);
    let members: Vec<_> = (0..db.tables.len()).filter(has_column).collect();
    match rng.usize(..10) {
        0 => pattern(rng, db, table),
        1 if !members.contains(&linked_tables(db)) => Tables { members, key: "column", text: column.clone() },
        _ => name(db, table),
    }
}

/// All tables but the ledger, which is the last.
fn linked_tables(db: &Database) -> usize {
    db.tables.iter().filter(|table| table.name != LEDGER).count()
}

fn name(db: &Database, table: usize) -> Tables {
    Tables { members: vec![table], key: "table", text: db.tables[table].name.clone() }
}

/// Matches this table and perhaps one more.
fn pattern(rng: &mut Rng, db: &Database, table: usize) -> Tables {
    let other = rng.usize(..linked_tables(db));
    let mut members = vec![table.min(other), table.max(other)];
    members.dedup();
    match rng.bool() {
        true => Tables { members, key: "glob", text: format!("*t[{table}{other}]") },
        false => Tables { members, key: "regex", text: format!("t({table}|{other})$") },
    }
}

/// The higher `generosity` is, from 1 to 9, the more rows the rule takes.
fn rule(rng: &mut Rng, tables: Tables, generosity: usize) -> Rule {
    let percent = rng.usize(generosity * 8..=generosity * 8 + 40).min(99);
    let amount = match rng.usize(..5) {
        0 => Amount::Percent(percent),
        1 => Amount::Exact(percent),
        2 => Amount::Rows(first(rng, generosity + 4)),
        _ => Amount::All,
    };
    let has_condition = chance(rng, if matches!(amount, Amount::All) { 95 } else { 40 });
    Rule { tables, condition: has_condition.then(|| condition(rng)), amount, is_per_value: false, is_isolated: false }
}

fn first(rng: &mut Rng, most: usize) -> First {
    First {
        count: rng.usize(1..=most),
        order_by: one_of(rng, &[None, Some(Order::NAscending), Some(Order::NDescending)]),
    }
}

fn condition(rng: &mut Rng) -> Condition {
    match rng.usize(..6) {
        0..3 => Condition::NBelow(rng.i64(2..10)),
        3 => Condition::MAbove(rng.i64(0..5)),
        _ => Condition::Either(Box::new(Condition::Label(one_of(rng, &LABELS))), Box::new(condition(rng))),
    }
}

fn following(rng: &mut Rng, db: &Database, link: usize) -> Following {
    if db.links[link].is_doubtful {
        return Following::default();
    }
    let is_list = db.links[link].format.is_some_and(Format::is_list);
    let gather = chance(rng, 30).then(|| one_of(rng, &["never", "targets", "always"]));
    let optional = if cut_columns(db, link).is_empty() { rng.usize(..200) == 0 } else { chance(rng, 20) };
    Following {
        gather,
        optional,
        limit: (gather != Some("never") && !is_list && chance(rng, 20)).then(|| first(rng, 3)),
    }
}
