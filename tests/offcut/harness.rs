//! The other tests prove little unless the harness keeps its own promises.

use std::net::TcpStream;

use crate::support::{Db, Engine, Server, assert_copy, assert_same_rows, awkward};

on_engines!([postgres, sqlite, mariadb, mysql]: comparisons_see_one_changed_value);
on_engines!([postgres, mariadb, mysql]: the_reader_cannot_write);

fn comparisons_see_one_changed_value(engine: Engine) {
    let (first, second) = (awkward(engine), awkward(engine));
    assert_copy(&second, &first);
    assert_same_rows(&second, &first);
    second.execute(match engine {
        Engine::Postgres => "UPDATE specimen SET f8 = 0 WHERE id = 4",
        Engine::Sqlite => "UPDATE specimen SET v = x'31' WHERE id = 3",
        Engine::MariaDb | Engine::MySql => "UPDATE specimen SET f = 1.2345679e0 + 1e-7 WHERE id = 2",
    });
    assert_ne!(second.contents(), first.contents());
}

fn the_reader_cannot_write(engine: Engine) {
    let db = Db::with(engine, "CREATE TABLE note (id int); INSERT INTO note VALUES (1)");
    assert!(db.reader_url().contains("offcut_reader"));
    let is_allowed = |sql: &str| db.client_command("offcut_reader", sql.as_bytes()).output().unwrap().status.success();
    assert!(is_allowed("SELECT * FROM note"));
    assert!(!is_allowed("DELETE FROM note"));
    assert!(!is_allowed("CREATE TEMPORARY TABLE scratch (id int)"));
}

#[test]
fn a_server_stops_when_it_is_dropped_and_may_keep_its_data() {
    let folder = tempfile::TempDir::new().unwrap();
    let start = || Server::custom(Engine::Postgres).keep_data_in(folder.path()).start();
    let server = start();
    server.execute("CREATE TABLE kept ()");
    let port = server.port;
    drop(server);
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
    start().execute("DROP TABLE kept");
}
