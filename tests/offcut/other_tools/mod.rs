//! Other tools' configs. Each file of `configs/` is written for the demo's shop.

mod condenser;
mod datamasque;
mod neosync;
mod tdk;

use offcut::config::{Document, Format};

use crate::support::{Db, Engine, Offcut, offcut};

pub const SAMPLES: [(Format, &str); 6] = [
    (Format::Offcut, include_str!("configs/offcut.yaml")),
    (Format::Condenser, include_str!("configs/condenser.json")),
    (Format::Tdk, include_str!("configs/tdk.yaml")),
    (Format::DataMasque, include_str!("configs/datamasque.yaml")),
    (Format::Neosync, include_str!("configs/neosync.json")),
    (Format::Tonic, include_str!("configs/tonic.json")),
];

fn text_of(format: Format) -> &'static str {
    SAMPLES.iter().find(|(its, _)| *its == format).unwrap().1
}

pub fn demo_shop() -> Db {
    let db = Db::absent(Engine::Sqlite);
    offcut::demo::create(&db.path()).unwrap();
    db
}

fn plan(source: &Db, config: impl ToString) -> Offcut {
    offcut("plan").from(source).config(config).json()
}

/// The translation, where it needs no schema.
fn translated(text: &str) -> offcut::Config {
    offcut::Config::parse(text).unwrap_or_else(|error| panic!("{error}"))
}

/// What the refusal of a config says, with its line.
fn refusal(text: &str) -> String {
    Document::parse("theirs", text).expect_err("the config was accepted").to_string()
}

#[test]
fn each_format_is_recognised_and_converts_to_the_same_rows() {
    let shop = demo_shop();
    for (format, text) in &SAMPLES[1..5] {
        assert_eq!(Document::parse("theirs", text).unwrap().format(), *format);
        let ours = offcut("convert").file("theirs", text).args(["theirs"]).from(&shop).succeeds().stdout;
        assert_eq!(Document::parse("ours", &ours).unwrap().format(), Format::Offcut);
        assert!(!ours.contains(&shop.name), "--from is in the result:\n{ours}");
        let copies = [*text, &ours].map(|config| {
            let copy = Db::absent(Engine::Sqlite);
            offcut("run").from(&shop).to(&copy).config(config).succeeds();
            offcut("verify").db(&copy).succeeds();
            copy
        });
        crate::support::assert_same_rows(&copies[0], &copies[1]);
        assert!(copies[0].count("products") > 0);
        match copies[0].counts().get("order_items") {
            Some(&row_count) => assert!(row_count < shop.count("order_items") / 4),
            // The Neosync job truncates, and so leaves out the tables that it does not map.
            None => assert_eq!(*format, Format::Neosync),
        }
    }
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    for (_, text) in SAMPLES {
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let outline = |text: &str| Document::parse("theirs", text).unwrap().outline().clone();
        assert_eq!(outline(&saved), outline(text));
    }
}

#[test]
fn tonics_keys_are_followed_and_blamed_in_their_own_file() {
    let (shop, keys) = (demo_shop(), text_of(Format::Tonic));
    let call = |keys: &str| {
        let arguments = ["--table", "orders", "--where", "id <= 7", "--links", "keys.json"];
        offcut("plan").from(&shop).file("keys.json", keys).args(arguments).json()
    };
    assert_eq!(call(keys).succeeds().counts()["sessions"], 7);
    let outcome = call(&keys.replace("\"orders\"", "\"ordres\"")).exits(2);
    outcome.says("keys.json:2:").says("[0].target_table").says("did you mean `orders`?");
    shop.execute("INSERT INTO sessions VALUES (9000, NULL, '', '')");
    offcut("verify").db(&shop).succeeds();
    offcut("verify").db(&shop).file("keys.json", keys).args(["--links", "keys.json"]).exits(1);
}
