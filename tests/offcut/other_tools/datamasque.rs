use offcut::config::Format;

use super::{demo_shop, plan, refusal, text_of};
use crate::support::{Db, Engine, assert_same_rows, offcut};

const SHOP: &str = "
    CREATE SCHEMA crm; CREATE SCHEMA sales; CREATE SCHEMA billing;
    CREATE TABLE crm.customers (id int PRIMARY KEY);
    CREATE TABLE crm.addresses (id int PRIMARY KEY, customer_id int NOT NULL REFERENCES crm.customers);
    CREATE TABLE sales.products (id int PRIMARY KEY);
    CREATE TABLE sales.orders (id int PRIMARY KEY, customer_id int NOT NULL REFERENCES crm.customers);
    CREATE TABLE sales.items (id int PRIMARY KEY, order_id int NOT NULL REFERENCES sales.orders,
                              product_id int NOT NULL REFERENCES sales.products);
    CREATE TABLE billing.payments (id int PRIMARY KEY, order_id int NOT NULL REFERENCES sales.orders);
    CREATE TABLE billing.rates (id int PRIMARY KEY);
    INSERT INTO crm.customers SELECT generate_series(1, 1000);
    INSERT INTO crm.addresses SELECT i, 1 + i % 1000 FROM generate_series(1, 2000) i;
    INSERT INTO sales.products SELECT generate_series(1, 3000);
    INSERT INTO sales.orders SELECT i, 1 + i % 1000 FROM generate_series(1, 3000) i;
    INSERT INTO sales.items SELECT i, 1 + i % 3000, 1 + i * 7 % 2999 FROM generate_series(1, 6000) i;
    INSERT INTO billing.payments SELECT i, 1 + i % 3000 FROM generate_series(1, 3000) i;
    INSERT INTO billing.rates SELECT generate_series(1, 50);";

const SECRETS: [&str; 4] = ["--run-secret", "first secret", "--instance-secret", "second secret"];

fn ruleset(lists: &str) -> String {
    format!("version: '1.0'\ntasks:\n  - {{type: subset, mode: in_place, defaults: {{target_percent: 10}}, {lists}}}")
}

#[test]
fn a_tenth_of_the_customers_are_kept_with_all_their_rows() {
    let shop = Db::with(Engine::Postgres, SHOP);
    let config = ruleset("include: [{glob: 'crm.*'}, {glob: 'sales.*'}]");
    let copy = Db::new(Engine::Postgres);
    let outcome = offcut("run").from(&shop).to(&copy).config(&config).args(SECRETS).succeeds();
    outcome.says(
        "billing.payments is not in `include`, and joins in through billing.payments(order_id) -> sales.orders(id)",
    );
    outcome.says("dependency graph 1: root crm.customers; other roots sales.products\n");
    outcome.says("\n  sales.orders(customer_id) -> crm.customers(id)\n");

    let kept = copy.counts();
    let customers = kept["crm.customers"];
    assert!((70..=130).contains(&customers), "{kept:?}");
    let each = ["crm.addresses", "sales.orders", "sales.items", "billing.payments"].map(|table| kept[table]);
    assert_eq!(each, [2, 3, 6, 3].map(|rows| rows * customers));
    assert_eq!(kept["billing.rates"], 50);

    let other = offcut("plan").from(&shop).config(&config).args(["--run-secret", "another"]).json().succeeds();
    assert_ne!(other.counts(), kept);
    for _ in 0..2 {
        offcut("shrink").db(&shop).config(&config).args(SECRETS).args(["--yes"]).succeeds().says("dependency graph 1");
        assert_same_rows(&shop, &copy);
    }
}

#[test]
fn a_childs_percent_is_of_its_own_size_and_capped_by_its_parents() {
    let shop = Db::with(Engine::Postgres, SHOP);
    let config = ruleset(
        "include: [{table: crm.customers, target_percent: 50}, {table: SALES.Orders, target_percent: 20},
                   {table: crm.addresses, target_percent: 90}],
         skip: [{table: '\"sales\".\"products\"'}], truncate: [{regex: 'billing\\.pay.*'}], drop: [{glob: 'billing.[r]at?s'}]",
    );
    let copy = Db::new(Engine::Postgres);
    offcut("run").from(&shop).to(&copy).config(&config).succeeds();
    let kept = copy.counts();
    assert!((510..=690).contains(&kept["sales.orders"]), "{kept:?}");
    assert_eq!(kept["crm.addresses"], 2 * kept["crm.customers"]);
    assert_eq!([kept["sales.products"], kept["billing.payments"]], [3000, 0]);
    assert!(!kept.contains_key("billing.rates"));
    copy.execute("CREATE TABLE billing.rates (id int)");
    assert_eq!(plan(&copy, &config).succeeds().counts(), kept);
}

#[test]
fn a_customer_kept_as_a_referrer_has_all_its_rows_too() {
    let (shop, copy) = (Db::with(Engine::Postgres, SHOP), Db::new(Engine::Postgres));
    shop.execute(
        "ALTER TABLE crm.customers ADD referred_by int REFERENCES crm.customers;
         UPDATE crm.customers SET referred_by = id - 1 WHERE id % 2 = 0;
         CREATE TABLE crm.schema_migrations AS SELECT generate_series(1, 30) AS version",
    );
    offcut("run").from(&shop).to(&copy).config(ruleset("include: [{glob: 'crm.*'}]")).succeeds();
    let customers = copy.count("crm.customers");
    assert!(customers < 200 && copy.count("crm.customers WHERE referred_by IS NOT NULL") > 20);
    assert_eq!([copy.count("sales.items"), copy.count("crm.schema_migrations")], [6 * customers, 30]);
}

#[test]
fn the_secrets_make_a_seed_that_never_changes() {
    let shop = demo_shop();
    let call = offcut("convert").file("ruleset.yaml", text_of(Format::DataMasque)).args(["ruleset.yaml"]);
    let config = call.from(&shop).args(SECRETS).json().succeeds().report();
    assert_eq!(config["seed"], "eaaf946114d523b03536d46092a3d9d0");
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    for (lists, named) in [
        ("include: [{table: orders}]", "`orders` does not start with a literal schema"),
        ("include: [{glob: '*.orders'}]", "literal schema"),
        ("include: [{glob: 'sales*'}]", "literal schema"),
        ("include: [{regex: '.*\\.orders'}]", "literal schema"),
        ("include: [{regex: '(a|b)\\.orders'}]", "literal schema"),
        ("include: [{table: a.b, glob: a.b}]", "exactly one of"),
        ("include: [{table: a.b, target_percent: 100}]", "from 1 to 99"),
        ("include: [{table: a.b}], additional_cascades: [{source_table: a}]", "`additional_cascades` is not supported"),
    ] {
        assert!(refusal(&ruleset(lists)).contains(named), "{}", refusal(&ruleset(lists)));
    }
    assert!(refusal("tasks: [{type: mask_table, table: a, rules: []}]").contains("`mask_table`"));
    let shop = demo_shop();
    plan(&shop, ruleset("include: [{table: '\"MAIN\".\"orders\"'}]")).exits(2).says("config.yaml:3:");
    let both = "include: [{table: main.orders}], skip: [{glob: main.c*}], drop: [{glob: main.co*}]";
    plan(&shop, ruleset(both)).exits(2).says("countries is also listed at tasks[0].skip[0]");
}
