//! Masks that cannot work stop the job, and nothing is written.

use super::*;

on_every_engine!(wrong_rules_are_refused);

fn wrong_rules_are_refused(engine: Engine) {
    let source = Db::with(
        engine,
        "CREATE TABLE account (id int PRIMARY KEY, email varchar(60) NOT NULL UNIQUE, flag char(1) UNIQUE, body text,
             loud varchar(60) GENERATED ALWAYS AS (upper(email)) STORED);
         CREATE TABLE login (id int PRIMARY KEY, account_id int, FOREIGN KEY (account_id) REFERENCES account (id));
         INSERT INTO account (id, email) VALUES (1, 'a@corp.io'), (2, 'b@corp.io'); INSERT INTO login VALUES (1, 1)",
    );
    let (id, by_sql) = ("table: account, column: id", "links: {child: login, columns: {sql: id + 0}, parent: account}");
    let copy = Db::absent(engine);
    for (rules, more, message) in [
        ("column: emial, with: email", "", "did you mean `email`"),
        ("glob: 'x*', column: email, with: email", "", "matches no table"),
        ("column: email, with: emial", "", "did you mean `email`"),
        ("column: email", "", "`with` is missing"),
        ("column: email, with: null", "", "it is NOT NULL"),
        ("column: email, with: constant", "", "needs `value`"),
        ("column: email, with: constant, value: x", "", "part of a key"),
        ("column: email, with: hash, days: 3", "", "goes with `with: date_shift`"),
        ("column: email, with: hash\ncolumn: email, with: email", "", "also has the rule masks[0]"),
        ("column: email, with: hash, unless: nothing = 1", "", "nothing"),
        ("column: flag, with: email", "", "the mask needs 10"),
        ("column: loud, with: hash", "", "it is generated"),
        ("column: body, with: hash, path: 'a[b'", "", "expected a path"),
        (&format!("{id}, with: email"), "", "its type is"),
        (&format!("{id}, with: renumber\ncolumn: account_id, with: hash"), "", "mask them differently"),
        (&format!("{id}, with: renumber\ncolumn: account_id, with: keep"), "", "mask them differently"),
        ("column: account_id, with: renumber, unless: id = 1", "", "its own row cannot decide"),
        (&format!("{id}, with: renumber"), by_sql, "cannot follow a mask"),
        ("table: login, column: id, with: renumber", by_sql, "the link reads it"),
        ("table: account, column: '*', with: keep", "unmasked: refuse", "login.account_id"),
        ("column: email, with: sql, sql: \"'same'\"", "", "the same value"),
        ("column: flag, with: sql, sql: email", "", "too long"),
    ] {
        offcut("run").from(&source).to(&copy).config(masking(rules) + more).exits(2).says(message);
        assert!(!copy.exists(), "{rules}");
    }
    let covered = masking(&format!("column: '*', with: keep\n{id}, with: renumber")) + "unmasked: refuse";
    assert_eq!(copied(&source, &covered).count("login WHERE account_id = 1"), 0);
}
