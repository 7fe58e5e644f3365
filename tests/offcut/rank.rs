//! Which rows a sample takes must be the same on every engine and in every release. Never change a value here.

use crate::property::rank::rank;
use crate::support::{Db, Engine, offcut};

const ROWS: u32 = 24;

/// One kind of key. In `literal` and `spelling`, `#` stands for a row's number and `@` for it in two digits.
struct Key {
    /// What follows the column `n`, which holds the row's number.
    columns: Columns,
    literal: &'static str,
    /// Of each value, as it is hashed.
    spelling: &'static [Option<&'static str>],
    /// For each row, whether `percent: 50` keeps it.
    kept: &'static str,
}

enum Columns {
    /// A primary key of each of these types, as PostgreSQL, MySQL and SQLite call it.
    Types(&'static [[&'static str; 3]]),
    Written(&'static str),
}

const KEYS: &[Key] = &[
    Key {
        columns: Columns::Types(&[["smallint"; 3], ["bigint", "bigint unsigned", "integer"], ["decimal(12, 2)"; 3]]),
        literal: "#",
        spelling: &[Some("#")],
        kept: "..xxx.x..xx..x.x.x.x..x.",
    },
    Key {
        columns: Columns::Types(&[["bigint"; 3]]),
        literal: "-90000000000#",
        spelling: &[Some("-90000000000#")],
        kept: "....x.x.x.x..x..x.....xx",
    },
    Key {
        columns: Columns::Types(&[["decimal(12, 4)"; 3]]),
        literal: "#0.50",
        spelling: &[Some("#0.5")],
        kept: ".x..xx.xxx.xxx..x..x...x",
    },
    Key {
        columns: Columns::Types(&[["double precision"; 3], ["real", "float", "real"]]),
        literal: "#.1",
        spelling: &[Some("#.1")],
        kept: "..x.xx.xxxxxx..x.xx.....",
    },
    Key {
        columns: Columns::Types(&[["varchar(20)"; 3], ["char(20)"; 3], ["text", "varchar(20) CHARSET latin1", "text"]]),
        literal: "'Émile #'",
        spelling: &[Some("Émile #")],
        kept: ".x......xx.......xx.xx.x",
    },
    Key {
        columns: Columns::Types(&[["bytea", "varbinary(20)", "blob"]]),
        literal: "'raw#'",
        spelling: &[Some("raw#")],
        kept: ".xx.xxx..x.x..x.xx.x..x.",
    },
    Key {
        columns: Columns::Types(&[["uuid", "char(36)", "text"]]),
        literal: "'0123abcd-0000-4000-8000-0000000000@'",
        spelling: &[Some("0123abcd-0000-4000-8000-0000000000@")],
        kept: "x.xxx...xxx...x...x.x.x.",
    },
    Key {
        columns: Columns::Types(&[["date"; 3]]),
        literal: "'2024-02-@'",
        spelling: &[Some("2024-02-@")],
        kept: "...xxxx..xxxxx.x..x.xxxx",
    },
    Key {
        columns: Columns::Types(&[["time(3)"; 3]]),
        literal: "'10:@:00'",
        spelling: &[Some("10:@:00")],
        kept: "xx.xxx.x.x.x..x..xx...x.",
    },
    Key {
        columns: Columns::Types(&[
            ["timestamp", "datetime(6)", "datetime"],
            ["timestamptz", "timestamp(6)", "datetime"],
        ]),
        literal: "'2024-02-@ 23:59:50.5'",
        spelling: &[Some("2024-02-@ 23:59:50.5")],
        kept: "...x.x..x.x.xxxxx.xx....",
    },
    Key {
        columns: Columns::Written("k int, flag boolean, t varchar(9), PRIMARY KEY (t, flag, k)"),
        literal: "#, true, 'a'",
        spelling: &[Some("a"), Some("1"), Some("#")],
        kept: ".x..xxx.xx...x.xxxxx..x.",
    },
    Key {
        columns: Columns::Written("other int UNIQUE, k int NOT NULL UNIQUE"),
        literal: "#00, #",
        spelling: &[Some("#")],
        kept: "..xxx.x..xx..x.x.x.x..x.",
    },
    Key {
        columns: Columns::Written("missing int, t varchar(9)"),
        literal: "NULL, 'row'",
        spelling: &[Some("#"), None, Some("row")],
        kept: "xxxx......x....xxxxxx.xx",
    },
];

on_every_engine!(each_kind_of_key_is_pinned, a_sample_keeps_its_promises);

fn numbered(template: &str, number: u32) -> String {
    template.replace('#', &number.to_string()).replace('@', &format!("{number:02}"))
}

fn marks(is_kept: impl Fn(u32) -> bool) -> String {
    (1..=ROWS).map(|number| if is_kept(number) { 'x' } else { '.' }).collect()
}

fn each_kind_of_key_is_pinned(engine: Engine) {
    let dialect = ["postgres", "mysql", "sqlite"].iter().position(|name| *name == engine.dialect()).unwrap();
    let definitions = |key: &'static Key| match key.columns {
        Columns::Types(types) => types.iter().map(|names| (format!("k {} PRIMARY KEY", names[dialect]), key)).collect(),
        Columns::Written(columns) => vec![(columns.to_owned(), key)],
    };
    let tables: Vec<_> = KEYS.iter().flat_map(definitions).collect();
    let (source, copy) = (Db::new(engine), Db::new(engine));
    for (index, (columns, key)) in tables.iter().enumerate() {
        let rows: Vec<_> = (1..=ROWS).map(|number| format!("({number}, {})", numbered(key.literal, number))).collect();
        source.execute(&format!(
            "CREATE TABLE t{index} (n int, {columns}); INSERT INTO t{index} VALUES {}",
            rows.join(", ")
        ));
    }
    offcut("run").from(&source).to(&copy).config("filters: [{column: n, percent: 50}]").succeeds();
    for (index, (columns, key)) in tables.iter().enumerate() {
        let kept = copy.lines(&format!("SELECT n FROM t{index}"));
        assert_eq!(marks(|number| kept.contains(&number.to_string())), key.kept, "{columns}");
    }
}

#[test]
fn the_pins_follow_from_the_definition() {
    for key in KEYS {
        let spelled =
            |number| key.spelling.iter().map(|part| Some(numbered((*part)?, number).into())).collect::<Vec<_>>();
        assert_eq!(marks(|number| rank("0", &spelled(number)) < 1 << 63), key.kept, "{}", key.literal);
    }
}

fn a_sample_keeps_its_promises(engine: Engine) {
    let insert = |ids: std::ops::Range<u32>| {
        format!("INSERT INTO item VALUES {}", ids.map(|id| format!("({id})")).collect::<Vec<_>>().join(", "))
    };
    let sample = |source: &Db, percent: &str, seed: &str| {
        let copy = Db::new(engine);
        offcut("run").from(source).to(&copy).args(["--table", "item", "--percent", percent, "--seed", seed]).succeeds();
        copy
    };
    let ids = |db: &Db| db.lines("SELECT id FROM item WHERE id < 2000 ORDER BY id");
    let source = Db::with(engine, &format!("CREATE TABLE item (id int PRIMARY KEY); {}", insert(0..2000)));

    let tenth = sample(&source, "10", "0");
    let (ten, five) = (ids(&tenth), ids(&sample(&source, "5", "0")));
    assert!((160..240).contains(&ten.len()) && (70..130).contains(&five.len()), "{} and {}", ten.len(), five.len());
    assert!(five.iter().all(|id| ten.contains(id)), "5% lies inside 10%");
    assert_eq!(ids(&sample(&tenth, "10", "0")), ten, "the same sample of a subset removes nothing");
    assert_ne!(ids(&sample(&source, "10", "1")), ten, "another seed takes other rows");
    source.execute(&insert(2000..3000));
    assert_eq!(ids(&sample(&source, "10", "0")), ten, "a row's fate does not change as the table grows");
}
