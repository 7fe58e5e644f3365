//! Golden tests, which pin every mask, and properties.

use std::collections::HashSet;

use super::*;

const TEXT: Kind = Kind::Text { max_chars: None, padded: false };
const INT: Kind = Kind::Int { bits: 64, unsigned: false };
const MONEY: Kind = Kind::Decimal { digits: Some((6, 2)) };

fn mask(recipe: Recipe, kind: &Kind) -> Mask {
    Mask::new(recipe, &Secret::new("golden"), Room::of([kind]))
}

fn text(text: &str) -> Value<'_> {
    Value::Text(text.into())
}

fn masked(mask: &Mask, value: &Value<'_>, settled: &Settled) -> Value<'static> {
    mask.apply(value, settled, &mut Scratch::default()).into_owned()
}

fn shown(value: &Value<'_>) -> String {
    match value {
        Value::Text(text) => text.to_string(),
        other => format!("{other:?}"),
    }
}

/// Users keep masked databases, and join them to later ones. These results must never change.
#[test]
fn results_are_pinned() {
    let short = Kind::Text { max_chars: Some(12), padded: false };
    let cases = [
        (With::Hash, &TEXT, text("Ann")),
        (With::Hash, &INT, Value::Int(42)),
        (With::Hash, &Kind::Bytes { max: Some(4) }, Value::Bytes(b"Ann".into())),
        (With::Scramble, &TEXT, text("Émile O'Neil-42 🦀")),
        (With::Scramble, &INT, Value::Int(-123_456)),
        (With::Scramble, &MONEY, text("19.90")),
        (With::Email, &TEXT, text("Ann@corp.io")),
        (With::Email, &short, text("ann@corp.io")),
        (With::Name, &TEXT, text("Ann Lee")),
        (With::FirstName, &TEXT, text("Ann")),
        (With::LastName, &TEXT, text("Lee")),
        (With::Username, &TEXT, text("ann")),
        (With::Phone, &TEXT, text("+44 20 7946 0000")),
        (With::Phone, &TEXT, text("(212) 555-0100")),
        (With::Address, &TEXT, text("1 Main St")),
        (With::City, &TEXT, text("Leeds")),
        (With::Postcode, &TEXT, text("LS1 4AP")),
        (With::Company, &TEXT, text("Corp")),
        (With::Ip, &Kind::Inet, text("8.8.8.8")),
        (With::Ip, &Kind::Inet, text("2a00:1450::1")),
        (With::Uuid, &Kind::Uuid, text("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")),
        (With::Text, &TEXT, text("She rang on Monday to say that the parcel had not come, and rang again later.")),
        (With::DateShift, &Kind::Date, text("1984-02-29")),
        (With::DateShift, &Kind::Timestamp { zoned: true }, text("2024-12-31 23:59:58.5")),
        (With::Noise, &MONEY, text("1234.50")),
        (With::Noise, &INT, Value::Int(40)),
        (With::Noise, &Kind::Float { bits: 64 }, Value::Real(0.5)),
        (With::Renumber, &INT, Value::Int(1)),
        (With::Renumber, &INT, Value::Int(4242)),
        (With::Renumber, &INT, Value::Int(-4242)),
        (With::Renumber, &INT, Value::Int(i64::MAX.into())),
    ];
    let line = |(with, kind, value): (With, &Kind, Value<'_>)| {
        let mask = mask(Recipe::new(with), kind);
        let (mut spelling, mut later) = (Vec::new(), String::new());
        value.spell(kind, &mut spelling);
        let later = shown(&mask.leaf(&value, &spelling, 5, &mut later).with(&later));
        format!("{with} | {} | {} | {later}\n", shown(&value), shown(&masked(&mask, &value, &Settled::default())))
    };
    let lists = [
        &words::FIRST_NAMES[..],
        &words::LAST_NAMES,
        &words::PLACES,
        &words::ROADS,
        &words::TOWN_ENDINGS,
        &words::TRADES,
        &words::FIRMS,
        &words::PROSE,
    ];
    let fixed = mask(Recipe { keep_order: true, ..Recipe::new(With::DateShift) }, &Kind::Date);
    let fixed = shown(&masked(&fixed, &text("2024-01-01"), &Settled::default()));
    let lists = blake3::hash(lists.concat().join(" ").as_bytes());
    let all = format!("{}keep_order | 2024-01-01 | {fixed}\nwords | {lists}\n", cases.map(line).concat());
    assert!(all == include_str!("golden.txt"), "the results are now:\n{all}");
}

#[test]
fn renumber_permutes_each_type_and_moves_all_but_zero() {
    for (kind, range) in [
        (Kind::Int { bits: 8, unsigned: false }, -128..=127),
        (Kind::Int { bits: 8, unsigned: true }, 0..=255),
        (Kind::Int { bits: 14, unsigned: true }, 0..=16_383),
        (Kind::Decimal { digits: Some((3, 0)) }, -999..=999),
    ] {
        let mask = mask(Recipe::new(With::Renumber), &kind);
        let result = |int| match masked(&mask, &Value::Int(int), &Settled::default()) {
            Value::Int(result) if range.contains(&result) && (result != int || int == 0) => result,
            other => panic!("{int} became {other:?}"),
        };
        assert_eq!(range.clone().map(result).collect::<HashSet<_>>().len(), range.count());
    }
}

#[test]
fn date_shift_permutes_days_within_its_limit() {
    use crate::rows::calendar::{push_date, split_date};
    for days in [1, 7, 365] {
        let mask = mask(Recipe { days, ..Recipe::new(With::DateShift) }, &Kind::Date);
        let result = |day: i64| {
            let mut date = String::new();
            push_date(day, "", &mut date);
            let result = split_date(&shown(&masked(&mask, &text(&date), &Settled::default()))).unwrap().0;
            assert!((1..=u64::from(days)).contains(&result.abs_diff(day)), "{date}");
            result
        };
        assert_eq!((-1000..1000).map(result).collect::<HashSet<_>>().len(), 2000);
    }
}

/// A kind of column, and distinct values of it.
fn column(dice: &mut fastrand::Rng) -> (Kind, Vec<Value<'static>>) {
    let count = dice.usize(1..200);
    let (kind, mut values): (Kind, Vec<Value<'static>>) = match dice.u8(0..4) {
        0 => {
            let (bits, unsigned) = (dice.choice([8, 16, 24, 32, 64]).unwrap(), dice.bool());
            let int = |_| {
                if unsigned { i128::from(dice.u64(..) >> (64 - bits)) } else { (dice.i64(..) >> (64 - bits)).into() }
            };
            (Kind::Int { bits, unsigned }, (0..count.min(60)).map(int).map(Value::Int).collect())
        }
        1 => {
            let digits = |_| Value::Text(format!("{}.{:02}", dice.i32(-9999..10_000), dice.u8(1..100)).into());
            (MONEY, (0..count).map(digits).collect())
        }
        _ => {
            let most = dice.u32(3..45);
            let mut letters = |length| {
                (0..length).map(|_| dice.choice("aZ9é@ .-🦀\"".chars().collect::<Vec<_>>()).unwrap()).collect()
            };
            let values = (0..count).map(|n| Value::Text(Cow::Owned(letters(n as u32 % (most + 1)))));
            (Kind::Text { max_chars: Some(most), padded: false }, values.collect())
        }
    };
    values.sort_by_key(shown);
    values.dedup();
    (kind, values)
}

#[test]
fn settled_results_fit_and_are_distinct_in_any_order() {
    use With::*;
    let mut dice = fastrand::Rng::with_seed(6);
    let masks = [Hash, Scramble, Email, Name, FirstName, LastName, Username, Phone, Address, City, Postcode, Company];
    for with in masks.into_iter().chain([Ip, Uuid, Text, Noise, Renumber]).cycle().take(600) {
        let (kind, mut values) = column(&mut dice);
        if misfit(&Recipe::new(with), &crate::schema::Column { kind: kind.clone(), ..Default::default() }).is_some() {
            continue;
        }
        let (mask, spared) = (mask(Recipe::new(with), &kind), values.split_off(values.len() * 9 / 10));
        let in_order = values.clone();
        let [first, second] = [(); 2].map(|()| {
            let mut seen = Values::default();
            dice.shuffle(&mut values);
            values.iter().for_each(|value| seen.add(&mask, value));
            spared.iter().for_each(|value| _ = seen.reserve(&mask, Sameness::Exact, value));
            let settled = settle(&mask, seen, Sameness::Exact, &mut |pairs| Ok(vec![true; pairs.len()]));
            let settled = settled.unwrap().unwrap_or_else(|| panic!("{with} has no room in {kind:?}"));
            in_order.iter().map(|value| masked(&mask, value, &settled)).collect::<Vec<_>>()
        });
        assert_eq!(first, second, "{with} in {kind:?}");
        let spelled = |value: &Value<'_>| {
            let mut bytes = Vec::new();
            vetted(value.clone(), &kind)
                .unwrap_or_else(|why| panic!("{with} in {kind:?}: {why}"))
                .spell(&kind, &mut bytes);
            bytes
        };
        let distinct: HashSet<Vec<u8>> = first.iter().chain(&spared).map(spelled).collect();
        assert_eq!(distinct.len(), first.len() + spared.len(), "{with} in {kind:?}");
    }
}

#[test]
fn a_spared_value_blocks_its_other_spellings() {
    let (mask, mut values) = (mask(Recipe::new(With::FirstName), &TEXT), Values::default());
    let first = shown(&masked(&mask, &text("Ann"), &Settled::default()));
    let accented = first.to_uppercase().replace('A', "Á").replace('E', "É").replace('I', "Í").replace('O', "Ø");
    values.add(&mask, &text("Ann"));
    values.reserve(&mask, Sameness::Loose, &text(&format!("{accented} ")));
    let settled = settle(&mask, values, Sameness::Loose, &mut |pairs| Ok(vec![true; pairs.len()])).unwrap().unwrap();
    assert_ne!(shown(&masked(&mask, &text("Ann"), &settled)), first);
}

#[test]
fn paths_change_only_what_they_name() {
    let body = r#" {"a": [{"b":"x", "b": 1.50}, {"c": {"b": ["y"]}}], "k\u002eey": "\"}", "t": true} "#;
    let changed = |path: &str, body: &str| {
        let recipe = Recipe { path: Path::parse(path).ok(), value: Some("0".into()), ..Recipe::new(With::Constant) };
        shown(&masked(&mask(recipe, &Kind::Json), &text(body), &Settled::default()))
    };
    assert_eq!(changed("a.b", body), body.replace("\"x\"", "0").replace("1.50", "0"));
    assert_eq!(changed("$.a[1].*.b[0]", body), body.replace("\"y\"", "0"));
    assert_eq!(changed("$..b", body), changed("a.b", body).replace("[\"y\"]", "0"));
    assert_eq!(changed("\"k.ey\"", body), body.replace(r#""\"}""#, "0"));
    assert_eq!(changed("nothing", body), body);
    assert!(!changed("a", "{\"a\": \"private\"").contains("private"));
    let deep = format!("{}{{\"a\": \"private\"}}{}", "[".repeat(100_000), "]".repeat(100_000));
    assert!(!changed("a", &deep).contains("private"));
}
