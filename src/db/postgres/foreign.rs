//! A foreign table's definition as an ordinary table's, so that no row is written through to its server.

/// Rewrites pg_dump's statements about a foreign table.
pub fn as_ordinary(sql: &str) -> String {
    let (mut rewritten, mut rest) = (String::new(), sql.trim());
    while !rest.is_empty() {
        let (statement, tail) = rest.split_at(find(rest, ";").unwrap_or(rest.len()));
        rest = tail.trim_start_matches(';').trim_start();
        let statement = &statement[..find(statement, "\nSERVER ").unwrap_or(statement.len())];
        if find(statement, " OPTIONS (").is_none() {
            let (head, tail) = statement.split_at(find(statement, " FOREIGN TABLE ").unwrap_or(statement.len()));
            rewritten.extend([head, tail.strip_prefix(" FOREIGN").unwrap_or(tail), ";\n"]);
        }
    }
    rewritten
}

/// Where some text first stands outside quotes.
fn find(sql: &str, wanted: &str) -> Option<usize> {
    let mut open = None;
    sql.char_indices().find_map(|(at, character)| {
        match open {
            None if sql[at..].starts_with(wanted) => return Some(at),
            None if matches!(character, '\'' | '"') => open = Some(character),
            Some(quote) if quote == character => open = None,
            _ => {}
        }
        None
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_server_and_its_options_go() {
        let sql = "CREATE FOREIGN TABLE s.\"a;\" (\n    x text DEFAULT '\nSERVER it''s;'\n)\nSERVER far\nOPTIONS (\n    k 'v;'\n);\n\
            ALTER FOREIGN TABLE s.t ALTER COLUMN x OPTIONS (\n    k 'v'\n);\nALTER FOREIGN TABLE ONLY s.t ALTER x SET STATISTICS 5;\n";
        let ordinary = "CREATE TABLE s.\"a;\" (\n    x text DEFAULT '\nSERVER it''s;'\n);\nALTER TABLE ONLY s.t ALTER x SET STATISTICS 5;\n";
        assert_eq!(super::as_ordinary(sql), ordinary);
    }
}
