//! Which locations are SQLite files, and their paths.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::disk::{self, is_plain_path};
use crate::error::{Error, Result};

/// What SQLite adds to a database's name for the files that it keeps beside it.
pub const COMPANIONS: [&str; 3] = ["-wal", "-shm", "-journal"];

fn after_prefix<'a>(location: &'a str, prefixes: &[&str]) -> Option<&'a str> {
    let (prefix, rest) = location.split_once(':')?;
    prefixes.iter().any(|known| prefix.eq_ignore_ascii_case(known)).then_some(rest)
}

pub fn claims(location: &str) -> bool {
    after_prefix(location, &["sqlite", "sqlite3", "file"]).is_some() || is_plain_path(location)
}

pub fn path(location: &str) -> Result<PathBuf> {
    let rest = after_prefix(location, &["sqlite", "sqlite3"]).unwrap_or(location);
    let uri = after_prefix(rest, &["file"]).or(Some(rest).filter(|rest| rest.starts_with("//")));
    let path = match uri {
        Some(uri) => {
            let uri = uri.strip_prefix("//").unwrap_or(uri);
            let encoded = uri.split_once('?').map_or(uri, |(path, _options)| path);
            let decoded = percent_decode_str(encoded).decode_utf8();
            decoded.map_err(|_| Error::usage(format!("`{encoded}` is not UTF-8 once decoded")))?
        }
        None => rest.into(),
    };
    if path.is_empty() || path.trim_start_matches('/') == ":memory:" {
        return Err(Error::usage(format!("`{location}` names no file")).with_hint("write sqlite:PATH"));
    }
    Ok(PathBuf::from(&*path))
}

/// Whether `path` is the database or one of its companions. Both paths are [resolved](disk::resolve).
pub fn belongs_to(database: &Path, path: &Path) -> bool {
    [""].iter().chain(&COMPANIONS).any(|suffix| disk::same_file(&disk::with_suffix(database, suffix), path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_found() {
        for (location, expected) in [
            ("shop.db", "shop.db"),
            ("data/shop 100%.db", "data/shop 100%.db"),
            ("./me@12:30.db", "./me@12:30.db"),
            ("/data/day=1/shop.db", "/data/day=1/shop.db"),
            ("sqlite:a:b?.db", "a:b?.db"),
            ("SQLite://shop.db", "shop.db"),
            ("sqlite:///data/my%20shop.db?mode=ro", "/data/my shop.db"),
            ("file:./dev.db", "./dev.db"),
        ] {
            assert!(claims(location), "{location}");
            assert_eq!(path(location).unwrap(), Path::new(expected));
        }
    }

    #[test]
    fn mistyped_urls_are_not_paths() {
        let mistyped =
            "postgres:/x postgre://h/db postgres//h/db postgres/me:pw@h/db host:5432/db me@host/db host=a //h/db -";
        for location in mistyped.split(' ').chain(["", ":memory:"]) {
            assert!(!claims(location), "{location}");
        }
        assert!(path("sqlite::memory:").is_err() && path("sqlite://").is_err());
    }
}
