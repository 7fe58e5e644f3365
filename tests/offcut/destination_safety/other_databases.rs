//! On MySQL, a foreign key can lead into a database that the user did not name.

use super::assert_fails_without_change;
use crate::support::{Db, Engine, Server, offcut};

on_engines!([mariadb, mysql]: shrink_changes_only_named_databases, shrink_keeps_the_keys_of_other_databases);

/// Fills `crm` with 10 customers and tickets, and `shop` with an order for each.
fn create_linked_tables(shop: &Db, crm: &Db) {
    crm.execute(
        "CREATE TABLE customer (id int PRIMARY KEY, email varchar(60));
         CREATE TABLE ticket (id int PRIMARY KEY, customer_id int NOT NULL, FOREIGN KEY (customer_id) REFERENCES customer (id));
         INSERT INTO customer WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10)
             SELECT i, CONCAT('u', i, '@real.org') FROM n;
         INSERT INTO ticket SELECT id, id FROM customer",
    );
    shop.execute(&format!(
        "CREATE TABLE orders (id int PRIMARY KEY, customer_id int NOT NULL, FOREIGN KEY (customer_id) REFERENCES {0}.customer (id));
         INSERT INTO orders SELECT id, id FROM {0}.customer",
        crm.name
    ));
}

fn shrink_changes_only_named_databases(engine: Engine) {
    let crm = Db::new(engine);
    let shop = Db::new(engine);
    create_linked_tables(&shop, &crm);
    let shrink = |url: &str| offcut("shrink").args(["--db", url, "--yes"]);
    let hint = format!("?databases={}", crm.name);
    for subset in [["-t", "orders", "--rows", "5"], ["--filter", "orders=id <= 5", "--mask", "auto"]] {
        assert_fails_without_change(shrink(&shop.url()).args(subset), 2, &crm).says("which was not named").says(&hint);
        assert_eq!(shop.count("orders"), 10);
    }

    // An open transaction would block a fence trigger on that table.
    crm.execute("BEGIN; SELECT * FROM ticket");
    shrink(&shop.url()).args(["-t", "orders", "--rows", "5", "--whole", &format!("{}.*", crm.name)]).succeeds();
    crm.execute("ROLLBACK");
    assert_eq!([shop.count("orders"), crm.count("customer"), crm.count("ticket")], [5, 10, 10]);

    shrink(&(shop.url() + &hint)).args(["-t", "orders", "--rows", "2"]).succeeds();
    assert_eq!([shop.count("orders"), crm.count("customer"), crm.count("ticket")], [2, 2, 2]);
}

fn shrink_keeps_the_keys_of_other_databases(engine: Engine) {
    let crm = Db::new(engine);
    let shop = Db::new(engine);
    create_linked_tables(&shop, &crm);
    let job = offcut("shrink").db(&crm).args(["--drop", "*", "--allow-empty", "--yes"]);
    assert_fails_without_change(job, 2, &shop).says(&format!("{}.orders", shop.name));
}

#[test]
fn mariadb_run_writes_only_named_databases() {
    let crm = Db::new(Engine::MariaDb);
    let shop = Db::new(Engine::MariaDb);
    create_linked_tables(&shop, &crm);
    let server = Server::custom(Engine::MariaDb).start();
    let other_crm = Db::lasting(Engine::MariaDb, Some(server.clone()), "".as_ref(), &crm.name).created();
    let copy = Db::on(&server);
    create_linked_tables(&copy, &other_crm);
    let run = |url: &str| {
        offcut("run").from(&shop).args(["--to", url, "-t", "orders", "--rows", "5", "--if-exists", "replace"])
    };
    assert_fails_without_change(run(&copy.url()), 2, &other_crm).says("which was not named");
    shop.execute("ALTER TABLE orders MODIFY customer_id int NULL");
    run(&copy.url()).args(["--drop", &format!("{}.*", crm.name)]).succeeds();
    assert_eq!([other_crm.count("customer"), other_crm.count("ticket")], [10, 10]);
    run(&format!("{}?databases={}", copy.url(), crm.name)).succeeds();
    assert_eq!([copy.count("orders"), other_crm.count("customer")], [5, 5]);
}
