//! Which locations are files, and of what kind.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::spool::Compression;
use crate::db::redact;
use crate::disk::is_plain_path;
use crate::error::{Error, Result};

#[derive(Debug, PartialEq)]
pub enum Target {
    StandardOutput,
    Dump(Place, Compression),
    Folder(Place, Format),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Place {
    Disk(PathBuf),
    S3 { bucket: String, key: String },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Csv,
    Jsonl,
    Parquet,
}

impl Format {
    /// Its prefix in a location, and the extension of its files.
    pub fn name(self) -> &'static str {
        match self {
            Format::Csv => "csv",
            Format::Jsonl => "jsonl",
            Format::Parquet => "parquet",
        }
    }
}

const DUMPS: [(&str, Compression); 3] =
    [(".sql", Compression::None), (".sql.gz", Compression::Gzip), (".sql.zst", Compression::Zstd)];

/// Whoever writes one of these does not mean a SQLite database.
const OTHER_FILES: [&str; 12] =
    [".gz", ".zst", ".zstd", ".bz2", ".xz", ".zip", ".tar", ".dump", ".csv", ".json", ".jsonl", ".parquet"];

const CHOICES: &str = "a dump's name ends in .sql, .sql.gz or .sql.zst; \
    for a file per table write csv:FOLDER, jsonl:FOLDER or parquet:FOLDER";

impl Target {
    pub fn place(&self) -> Option<&Place> {
        match self {
            Target::StandardOutput => None,
            Target::Dump(place, _) | Target::Folder(place, _) => Some(place),
        }
    }

    pub fn parse(location: &str) -> Result<Option<Self>> {
        let location = location.trim();
        let lower = location.to_ascii_lowercase();
        if location == "-" {
            return Ok(Some(Target::StandardOutput));
        }
        for format in [Format::Csv, Format::Jsonl, Format::Parquet] {
            if lower.strip_prefix(format.name()).is_some_and(|rest| rest.starts_with(':')) {
                let rest = &location[format.name().len() + 1..];
                let place = Place::parse(rest.strip_prefix("//").unwrap_or(rest))?.ok_or_else(|| {
                    Error::usage(format!("`{}` names no folder", redact(location)))
                        .with_hint(format!("write {0}:./FOLDER or {0}:s3://BUCKET/FOLDER", format.name()))
                })?;
                return Ok(Some(Target::Folder(place, format)));
            }
        }
        let Some(place) = Place::parse(location)? else { return Ok(None) };
        match DUMPS.into_iter().find(|(ending, _)| lower.ends_with(ending)) {
            Some((_, compression)) => Ok(Some(Target::Dump(place, compression))),
            None if matches!(place, Place::Disk(_)) && !OTHER_FILES.iter().any(|ending| lower.ends_with(ending)) => {
                Ok(None)
            }
            None => Err(Error::usage(format!("`{location}` is no kind of file that Offcut writes")).with_hint(CHOICES)),
        }
    }
}

impl Place {
    fn parse(location: &str) -> Result<Option<Self>> {
        let Some((_, rest)) = location.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("s3")) else {
            return Ok(is_plain_path(location).then(|| Place::Disk(location.into())));
        };
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.is_empty() || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
            return Err(Error::usage(format!("`{}` names no bucket", redact(location)))
                .with_hint("write s3://BUCKET/KEY; the endpoint and the credentials come from AWS_* variables"));
        }
        Ok(Some(Place::S3 { bucket: bucket.into(), key: key.trim_end_matches('/').into() }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locations_are_told_apart() {
        let parse = |location| Target::parse(location).map_err(|error| error.message());
        let s3 = |key: &str| Place::S3 { bucket: "b".into(), key: key.into() };
        assert_eq!(parse("a/B.SQL.gz"), Ok(Some(Target::Dump(Place::Disk("a/B.SQL.gz".into()), Compression::Gzip))));
        assert_eq!(parse("s3://b/a.sql"), Ok(Some(Target::Dump(s3("a.sql"), Compression::None))));
        assert_eq!(parse("CSV:s3://b/a/"), Ok(Some(Target::Folder(s3("a"), Format::Csv))));
        for database in ["a.db", "sqlite:a.sql", "postgres://host/a.sql", "postgre:/a.sql", "gs://b/a.sql"] {
            assert_eq!(parse(database), Ok(None), "{database}");
        }
        for wrong in ["a.sql.bz2", "a.csv", "csv:", "csv:-", "csv:gs://b/a", "s3://b/a.db", "s3://id:secret@b/a.sql"] {
            assert!(parse(wrong).is_err_and(|message| !message.contains("secret")), "{wrong}");
        }
    }
}
