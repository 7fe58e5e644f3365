//! PostgreSQL's large objects come along if, and only if, a kept row names them.

use crate::support::{Db, Engine, offcut, shop};

#[test]
fn only_those_that_kept_rows_name_are_copied() {
    let (source, copy) = (shop(Engine::Postgres), Db::new(Engine::Postgres));
    source.execute(
        r"CREATE DOMAIN picture AS oid;
          CREATE TABLE document (customer_id int NOT NULL REFERENCES customer, body oid, cover picture);
          SELECT lo_from_bytea(101, decode(string_agg(md5(n::text), ''), 'hex')) FROM generate_series(1, 200000) n;
          SELECT lo_from_bytea(102, ''), lo_from_bytea(103, '\x00ff'), lo_from_bytea(201, 'other'), lo_from_bytea(301, 'loose');
          -- 999 names nothing.
          INSERT INTO document VALUES (1, 101, 102), (1, 101, 103), (1, 999, NULL), (2, 201, 103)",
    );
    offcut("run").from(&source).to(&copy).args(["--table", "customer", "--where", "id = 1"]).succeeds();
    let objects = "SELECT oid, md5(lo_get(oid)) FROM pg_largeobject_metadata ORDER BY oid";
    assert_eq!(copy.lines(objects), source.lines(objects)[..3]);
    assert_eq!(copy.contents()["public.document"], source.contents_where("public.document", "customer_id = 1"));
}
