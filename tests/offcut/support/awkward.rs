//! What a subset of an awkward database must hold, however it was made. Each fact is a comment in its script.

use super::compare::{assert_same_schema, difference};
use super::db::Db;
use super::engine::Engine;

/// Three ways to ask for `account.id <= 3`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    Target,
    Filter,
    /// The target, with `others: related`.
    Related,
}

impl Cut {
    pub fn config(self) -> &'static str {
        match self {
            Self::Target => "targets: [{table: account, where: id <= 3}]\nothers: empty\n",
            Self::Filter => "filters: [{table: account, where: id <= 3}]\n",
            Self::Related => "targets: [{table: account, where: id <= 3}]\nothers: related\n",
        }
    }

    /// Which of a table's rows are kept, as SQL.
    fn condition(self, engine: Engine, table: &str) -> &'static str {
        let by_target_or_filter = |target, filter| if self == Self::Filter { filter } else { target };
        let is_postgres = engine == Engine::Postgres;
        match table.trim_start_matches("public.") {
            "schema_migrations" => "true",
            "scratch" | "no_columns" | "help_fts" | "zone_box" => {
                if self == Self::Target {
                    "false"
                } else {
                    "true"
                }
            }
            // Post 2 quotes a post of account 15, and download 23 is of a release of account 17.
            "account" if is_postgres => by_target_or_filter("id IN (1, 2, 3, 15, 17)", "id <= 3"),
            "account" => by_target_or_filter("id IN (1, 2, 3, 15)", "id <= 3"),
            "plan" if is_postgres => by_target_or_filter("code IN ('p0', 'p1', 'p7', 'p8')", "true"),
            "plan" if engine.is_mysql() => by_target_or_filter("id IN (0, 1, 7)", "true"),
            "plan" => by_target_or_filter("code IN ('p0', 'p1', 'p7')", "true"),
            "post" => by_target_or_filter(
                "id IN (1, 2, 3, 15) OR id BETWEEN 101 AND 140",
                "id IN (1, 3) OR id BETWEEN 101 AND 140",
            ),
            "release" => by_target_or_filter("account_id IN (1, 2, 3, 17)", "account_id <= 3"),
            "download" => by_target_or_filter("id IN (1, 2, 3, 21, 22, 23)", "id IN (1, 2, 3, 21, 22)"),
            "coupon" => by_target_or_filter("code IN ('Abé1', 'Abé2', 'Abé3')", "true"),
            "parcel" => "id IN (1, 2, 3, 21, 22)",
            "login" | "import_row" | "badge_scan" => "id % 20 IN (1, 2, 3)",
            "event_tag" => "event_id IN (SELECT id FROM event WHERE account_id <= 3)",
            "member" | "player" => "team_id <= 3",
            "packet" => "uid IN (SELECT uid FROM device WHERE account_id <= 3)",
            "packet_ack" => "packet_id >= 18446744073709551613",
            "article_fts" => "rowid <= 3",
            "Order" => r#""select" <= 3"#,
            "order" => "`select` <= 3",
            "Odd`Name.v2" => "`key` <= 3",
            "a_table_name_that_uses_every_one_of_the_sixty_three_bytes_given" => {
                "a_column_name_that_uses_each_one_of_the_sixty_three_bytes_given <= 3"
            }
            // On MySQL, the links of the partitioned `event` and the MyISAM `search_note` are inferred.
            _ => "account_id <= 3",
        }
    }

    /// The copy has exactly the rows of this cut, value for value.
    #[track_caller]
    pub fn assert_rows(self, copy: &Db, source: &Db) {
        let contents = copy.contents();
        assert_eq!(contents.keys().collect::<Vec<_>>(), source.tables().keys().collect::<Vec<_>>());
        for (table, actual) in contents {
            let expected = source.contents_where(&table, self.condition(source.engine, &table));
            assert!(actual == expected, "{self:?}: the rows of {table} differ:\n{}", difference(&actual, &expected));
        }
    }

    /// As `assert_rows`, and the schema, counters, views and search indexes are right too.
    #[track_caller]
    pub fn assert_result(self, copy: &Db, source: &Db) {
        self.assert_rows(copy, source);
        assert_same_schema(copy, source);
        assert_eq!(copy.value("SELECT accounts FROM a_spend_total"), "3", "views read the copy's own rows");
        let assert_as_in_source = |sql| assert_eq!(copy.lines(sql), source.lines(sql));
        match copy.engine {
            Engine::Postgres => {
                assert_as_in_source("SELECT schemaname, sequencename, last_value FROM pg_sequences ORDER BY 1, 2");
                assert_as_in_source("SELECT * FROM z_spend WHERE account_id <= 3 ORDER BY 1");
            }
            Engine::Sqlite => {
                assert_as_in_source("SELECT name, seq FROM sqlite_sequence ORDER BY 1");
                assert_eq!(copy.lines("SELECT rowid FROM article_fts('word2 OR word9')"), ["2"]);
                copy.execute("INSERT INTO article_fts (article_fts, rank) VALUES ('integrity-check', 1)");
                let help = "SELECT rowid FROM help_fts('runs')";
                assert_eq!(copy.lines(help), if self == Self::Target { Vec::new() } else { source.lines(help) });
                assert_eq!(copy.lines("SELECT rtreecheck('zone_box'); PRAGMA integrity_check"), ["ok", "ok"]);
                assert_eq!(copy.lines(r#"SELECT "table" FROM pragma_foreign_key_check"#), ["old_order"]);
            }
            // The schema has the counters.
            Engine::MariaDb | Engine::MySql => {
                let found = copy.count("search_note WHERE MATCH (body) AGAINST ('person' IN BOOLEAN MODE)");
                assert_eq!(found, copy.count("search_note"));
            }
        }
    }
}
