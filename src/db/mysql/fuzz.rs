//! Damaged URLs, option files, definitions, answers and cells. They are only parsed: nothing is connected to.

use std::time::Instant;

use super::codec::Cells;
use super::definition::Definition;
use super::location::Settings;
use super::wire::Connection;
use super::{option_files, text, types};
use crate::db::Codec;
use crate::db::fuzz::Replay;
use crate::error::Result;
use crate::fuzz;
use crate::machine::Machine;
use crate::rows::Encoding;

fn settings(location: &str) -> Result<Settings> {
    Settings::read(location, &Machine { confined: true, ..Machine::default() }, false)
}

#[test]
fn urls() {
    let samples = [
        "mysql://me:p%40ss@a.invalid:3306/shop?ssl-mode=verify_identity&databases=crm:dev_crm,web&lock",
        "mariadb://[::1]/shop?user=me&password=a@b&useSSL=true&connectTimeout=2500&useUnicode=true",
    ];
    fuzz::texts(1000, &samples, |location| {
        settings(location).inspect(|found| assert!(Instant::now().checked_add(found.timeout).is_some())).is_ok()
    });
}

#[test]
fn a_password_is_read_whole_or_refused_unseen() {
    fuzz::texts(1000, &["p@ss", "a/b?c#d", "a:b@c:d", "x&user=you", "ssl-mode=off", "[::1]"], |middle| {
        let password = format!("hunter{middle}hunter");
        let found = settings(&format!("mysql://me:{password}@a.invalid:7/shop?connect-timeout=1"));
        let Ok(found) = found.inspect_err(|error| assert!(!error.to_string().contains("hunter"), "{error}")) else {
            return false;
        };
        assert_eq!((&*found.user, &*found.address.to_string(), &*found.database), ("me", "a.invalid:7", "shop"));
        assert_eq!(found.password.unwrap(), percent_encoding::percent_decode_str(&password).decode_utf8_lossy());
        true
    });
}

#[test]
fn a_password_that_looks_like_a_host_and_a_query_is_not_quoted() {
    let error = settings("mysql://me:a@b?hunter&c@a.invalid/shop").err().unwrap().to_string();
    assert!(error.contains("%40") && !error.contains("hunter"), "{error}");
}

#[test]
fn option_files() {
    // With no `!include`, a mutant names no other file.
    let sample =
        "# all\n[mysqld]\nport=1\n[Client_prod]\r\nloose-user = me # mine\npassword=\"a#b\\\"\\s\"\nskip-ssl\n";
    let file = tempfile::NamedTempFile::new().unwrap();
    fuzz::bytes(300, &[sample], move |bytes| {
        std::fs::write(&file, bytes.iter().copied().filter(|&byte| byte != b'!').collect::<Vec<u8>>()).unwrap();
        !option_files::read(file.path(), "_prod").unwrap().is_empty()
    });
}

#[test]
fn table_definitions() {
    let samples = [
        "CREATE TABLE `a``b` (\n  `id` int NOT NULL AUTO_INCREMENT,\n  \
         `name` varchar(9) COLLATE utf8mb4_bin DEFAULT 'it''s \\\\ (' /*!80023 INVISIBLE */,\n  \
         `doc` longtext CHECK (json_valid(`doc`)),\n  PRIMARY KEY (`id`),\n  UNIQUE KEY `u` (`name`(3),(lower(`doc`))) USING HASH,\n  \
         CONSTRAINT `f` FOREIGN KEY (`id`, `name`) REFERENCES `other`.`p` (`a`, `b`) ON DELETE SET NULL,\n  \
         CONSTRAINT `c` CHECK ((`id` > 0)) /*!80016 NOT ENFORCED */\n\
         ) /*!50100 TABLESPACE `t` */ ENGINE=InnoDB AUTO_INCREMENT=7 COLLATE=utf8mb4_bin DATA DIRECTORY='/d' \
         PARTITION BY RANGE (`id`) (PARTITION p0 VALUES LESS THAN (10) TABLESPACE = `t`)",
        "CREATE TABLE `r` (\n  `k` enum('a','b'),\n  FULLTEXT KEY `w` (`k`) IGNORED\n) ENGINE=FEDERATED DEFAULT CHARSET=latin1 \
         COMMENT='x' WITH SYSTEM VERSIONING PARTITION BY LIST COLUMNS(`k`) (PARTITION p VALUES IN ('a','b'))",
    ];
    fuzz::texts(1000, &samples, |sql| {
        text::tokens(sql, "ANSI_QUOTES,NO_BACKSLASH_ESCAPES").iter().for_each(|token| _ = token.unquoted());
        let Ok(mut table) = Definition::parse(sql, "shop") else { return false };
        table.partition_bounds();
        table.raise_counter(100);
        table.make_portable();
        table.create("`t`", table.can_defer_indexes(), str::to_owned).starts_with("CREATE TABLE `t` (")
    });
}

#[test]
fn options_that_overlap_are_both_left_out() {
    let mut table = Definition::parse("(`a` int) DATA DIRECTORY DIRECTORY = 'x'", "shop").unwrap();
    table.make_portable();
    assert_eq!(table.options, " ");
}

#[test]
fn an_item_that_is_only_a_comment_is_unreadable() {
    assert!(Definition::parse("(t,--)", "shop").is_err());
}

#[test]
fn answers() {
    let packets = |bodies: &[&[u8]]| -> Vec<u8> {
        bodies.iter().flat_map(|body| [&(body.len() as u32).to_le_bytes()[..], body].concat()).collect()
    };
    let column = b"\x03def\0\0\0\x02id\0\x0c\x3f\0\x0b\0\0\0\x03\0\0\0\0\0";
    let (end, more, ok) = (b"\xfe\0\0\x02\0", b"\xfe\0\0\x0a\0", b"\0\0\0\x02\0\0\0");
    let samples = [
        packets(&[b"\x02", column, column, end, b"\x011\xfb", b"\x012\xfc\x02\0ab", more, ok]),
        packets(&[b"\x01", column, end, b"\x011", more, b"\xff\x15\x04#28000denied"]),
        packets(&[b"\0\x01\0\0\0\x01\0\x01\0\0\0\0", column, end, column, end]),
    ];
    fuzz::bytes(1000, &samples, |answer| {
        let connection = || Connection::new(Box::new(Replay::new(answer)));
        let prepared = connection().prepare("SELECT ?");
        prepared.iter().flat_map(|prepared| &prepared.columns).for_each(|column| _ = super::wire::type_name(column));
        connection().each(&["SELECT 1".into(), "DO 2".into()]).is_ok() || prepared.is_ok()
    });
}

#[test]
fn types_and_cells() {
    let samples: [&[u8]; 6] = [
        b"bigint(20) unsigned 18446744073709551615",
        b"decimal(10,2) -12.50",
        b"float 1.5e20",
        b"enum('a','b''c') \xff",
        b"varchar(9) \xff\x80a",
        b"datetime(6) 2024-01-31T23:59:59.500",
    ];
    fuzz::bytes(1000, &samples, |input| {
        let (type_name, cell) = input.split_at(input.iter().rposition(|&byte| byte == b' ').map_or(0, |at| at + 1));
        let column = types::column("c", &String::from_utf8_lossy(type_name), Some("sjis_bin".into()));
        let value = Cells.decode(&column, Encoding::Text, cell);
        value.inspect(|value| Cells.encode(&column, Encoding::Text, value, &mut Vec::new()).unwrap()).is_ok()
    });
}
