//! A masked key is masked alike wherever it is referred to.

use super::*;

on_every_engine!(
    keys_follow_through_any_depth_and_spelling,
    polymorphic_links_follow_their_own_parents,
    composite_keys_follow_spared_and_computed_parents,
    orphans_are_masked_and_stay_orphans,
    null_on_a_child_leaves_the_parent,
    random_keys_stay_unique_and_joined,
);

fn keys_follow_through_any_depth_and_spelling(engine: Engine) {
    let text = caseless(engine);
    let source = Db::with(
        engine,
        &format!(
            "{}CREATE TABLE account (n int PRIMARY KEY, email {text} NOT NULL UNIQUE, staff int);
             CREATE TABLE login (n int PRIMARY KEY, email {text} UNIQUE, FOREIGN KEY (email) REFERENCES account (email));
             CREATE TABLE visit (n int PRIMARY KEY, who {text}, FOREIGN KEY (who) REFERENCES login (email));{}{}{}",
            prelude(engine),
            insert("account", 30, |n| format!("{n}, 'Real{n}@corp.io', {}", u8::from(n % 10 == 0))),
            insert("login", 30, |n| format!("{n}, 'REAL{n}@CORP.IO'")),
            insert("visit", 30, |n| format!("{n}, 'real{n}@corp.io'")),
        ),
    );
    let joined = "SELECT count(*) FROM account a JOIN login l ON l.email = a.email AND l.n = a.n
                  JOIN visit v ON v.who = l.email AND v.n = l.n";
    for (rules, spared) in [
        ("table: account, column: email, with: scramble", 0),
        ("table: visit, column: who, with: hash", 0),
        ("table: account, column: email, with: email, unless: staff = 1", 3),
        ("column: email, with: username, unless: n > 25", 5),
    ] {
        let copy = copied(&source, &masking(rules));
        assert_eq!(copy.value(joined), "30", "{rules}");
        for real in ["account WHERE lower(email)", "login WHERE lower(email)", "visit WHERE lower(who)"] {
            assert_eq!(copy.count(&format!("{real} LIKE 'real%'")), spared, "{rules}: {real}");
        }
    }
}

fn polymorphic_links_follow_their_own_parents(engine: Engine) {
    let source = Db::with(
        engine,
        &format!(
            "CREATE TABLE photo (id int PRIMARY KEY, n int); CREATE TABLE song (id int PRIMARY KEY, n int);
             CREATE TABLE film (id int PRIMARY KEY, n int);
             CREATE TABLE tag (kind varchar(9), item int, n int, PRIMARY KEY (kind, item));
             CREATE TABLE vote (kind varchar(9), item int, n int, FOREIGN KEY (kind, item) REFERENCES tag (kind, item));{}",
            ["photo", "song", "film"]
                .map(|kind| {
                    let row = |n| format!("'{kind}', {n}, {n}");
                    insert(kind, 20, |n| format!("{n}, {n}")) + &insert("tag", 20, row) + &insert("vote", 20, row)
                })
                .concat()
        ),
    );
    let link = |kind| format!("  - {{child: tag, columns: [item], parent: {kind}, when: kind = '{kind}'}}\n");
    let links = format!("links:\n{}", ["photo", "song", "film"].map(link).concat());
    let parents = "table: photo, column: id, with: renumber\ntable: song, column: id, with: hash, unless: n = 7";
    for (rules, unchanged) in [(parents, [0, 1, 20]), ("table: tag, column: item, with: renumber", [0, 0, 0])] {
        let copy = copied(&source, &(masking(rules) + &links));
        for (kind, unchanged) in ["photo", "song", "film"].into_iter().zip(unchanged) {
            assert_eq!(copy.count(&format!("{kind} WHERE id = n")), unchanged, "{rules}: {kind}");
            for child in ["tag", "vote"] {
                let joined = format!("{kind} p JOIN {child} c ON c.kind = '{kind}' AND c.item = p.id AND c.n = p.n");
                assert_eq!(copy.count(&joined), 20, "{rules}: {joined}");
            }
        }
    }
}

fn composite_keys_follow_spared_and_computed_parents(engine: Engine) {
    let source = Db::with(
        engine,
        &format!(
            "CREATE TABLE shelf (site int, code varchar(20), n int, PRIMARY KEY (site, code));
             CREATE TABLE box (site int, code varchar(8), n int, FOREIGN KEY (site, code) REFERENCES shelf (site, code));
             {}{}INSERT INTO box VALUES (NULL, 'real1', 99)",
            insert("shelf", 40, |n| format!("{}, 'real{}', {n}", n % 2, n / 2)),
            insert("box", 40, |n| format!("{}, 'real{}', {n}", n % 2, n / 2)),
        ),
    );
    for (rules, spared) in [
        ("table: shelf, column: code, with: name, unless: site = 0", 20),
        ("table: shelf, column: code, with: sql, sql: n * 3", 0),
    ] {
        let copy = copied(&source, &masking(rules));
        assert_eq!(
            copy.count("shelf s JOIN box b ON b.site = s.site AND b.code = s.code AND b.n = s.n"),
            40,
            "{rules}"
        );
        assert_eq!(copy.count("box WHERE code LIKE 'real%'"), spared, "{rules}");
    }
}

fn orphans_are_masked_and_stay_orphans(engine: Engine) {
    let source = Db::with(
        engine,
        &format!(
            "CREATE TABLE plan (code varchar(2) PRIMARY KEY); CREATE TABLE sale (n int PRIMARY KEY, code varchar(2));{}{}",
            insert("plan", 40, |n| format!("'{}'", n + 9)),
            insert("sale", 80, |n| format!("{n}, '{}'", n + 9)),
        ),
    );
    let config =
        masking("table: plan, column: code, with: scramble") + "links: {child: sale, columns: code, parent: plan}";
    let copy = Db::new(engine);
    offcut("run").from(&source).to(&copy).config(config).succeeds();
    assert_eq!(copy.value("SELECT count(*), max(n) FROM sale WHERE code IN (SELECT code FROM plan)"), "40|40");
    let real = source.lines("SELECT n, code FROM sale");
    assert!(copy.lines("SELECT n, code FROM sale").iter().all(|row| !real.contains(row)));
}

fn null_on_a_child_leaves_the_parent(engine: Engine) {
    let source = Db::with(
        engine,
        "CREATE TABLE person (id int PRIMARY KEY, boss int, FOREIGN KEY (boss) REFERENCES person (id));
         INSERT INTO person VALUES (1, NULL), (2, 1), (3, 1)",
    );
    let rows = "SELECT id, boss FROM person ORDER BY id";
    assert_eq!(copied(&source, &masking("column: boss, with: null")).lines(rows), ["1|NULL", "2|NULL", "3|NULL"]);
    let partly = copied(&source, &masking("column: boss, with: 'null', unless: id = 3"));
    assert_eq!(partly.lines(rows), ["1|NULL", "2|NULL", "3|1"]);
    let both = copied(&source, &masking("column: boss, with: null, unless: id = 3\ncolumn: id, with: renumber"));
    assert_eq!(both.value("SELECT count(*), min(p.id) FROM person c JOIN person p ON p.id = c.boss"), {
        let plain = copied(&source, &masking("column: id, with: renumber"));
        format!("1|{}", plain.value("SELECT max(boss) FROM person"))
    });
}

/// Crowded keys in short columns, with random masks and spared rows. Neither `--jobs` nor row order matters.
fn random_keys_stay_unique_and_joined(engine: Engine) {
    const MASKS: [&str; 9] =
        ["hash", "scramble", "first_name", "name", "city", "username", "postcode", "text", "email"];
    let (text, mut dice) = (caseless(engine), fastrand::Rng::with_seed(6));
    let mut keys: Vec<String> = (0..600).map(|n| format!("{}{}", char::from(b'a' + (n % 26) as u8), n / 26)).collect();
    // Each column has a mask of its own, so that one run tries them all.
    let each = |part: &dyn Fn(&str) -> String| MASKS.map(part).join(", ");
    let sizes = MASKS.map(|with| if with == "email" { 12 } else { dice.u8(3..9) });
    let typed = |with: &str| text.replace("60", &sizes[MASKS.iter().position(|own| *own == with).unwrap()].to_string());
    let schema = format!(
        "{}CREATE TABLE owner (n int PRIMARY KEY, {}); CREATE TABLE pet (n int PRIMARY KEY, {}, {});",
        prelude(engine),
        each(&|with| format!("k_{with} {} UNIQUE", typed(with))),
        each(&|with| format!("k_{with} {}", typed(with))),
        each(&|with| format!("FOREIGN KEY (k_{with}) REFERENCES owner (k_{with})")),
    );
    let rules =
        MASKS.map(|with| format!("table: owner, column: k_{with}, with: {with}, unless: n % {} = 0", dice.u8(2..40)));
    let number = |key: &str| u32::from(key.as_bytes()[0]) * 100 + key[1..].parse::<u32>().unwrap();
    let contents = ["1", "4"].map(|jobs| {
        dice.shuffle(&mut keys);
        let rows = |table: &str, spell: fn(&str) -> String| {
            insert(table, 600, |n| {
                let key = &keys[n as usize - 1];
                format!("{}, {}", number(key), each(&|_| format!("'{}'", spell(key))))
            })
        };
        let source =
            Db::with(engine, &(schema.clone() + &rows("owner", str::to_owned) + &rows("pet", str::to_uppercase)));
        let copy = copied(&source, &(masking(&rules.join("\n")) + &format!("jobs: {jobs}")));
        let joined = MASKS.map(|with| format!("p.k_{with} = o.k_{with}")).join(" AND ");
        assert_eq!(copy.count(&format!("owner o JOIN pet p ON p.n = o.n AND {joined}")), 600);
        copy.lines("SELECT * FROM owner ORDER BY n")
    });
    assert_eq!(contents[0], contents[1]);
}
