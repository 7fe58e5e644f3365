//! A source or destination, taken apart without opening it, for callers that must vet where it leads.

use std::path::{Path, PathBuf};

use crate::db::{self, ServerUrl};
use crate::disk;
use crate::error::{Error, Result};
use crate::files::{Files, Place};

/// Where a location leads. Its password is kept apart from the rest.
#[derive(Clone)]
pub struct Address {
    /// An engine's name, `dump`, or a folder's format.
    kind: &'static str,
    site: Site,
}

#[derive(Clone)]
enum Site {
    Server(ServerUrl),
    DatabaseFile(PathBuf),
    Files(Place),
}

const DUMP: &str = "dump";

impl Address {
    pub fn parse(location: &str) -> Result<Self> {
        if let Some(files) = Files::parse(location)? {
            let (format, place) = files.into_place().ok_or_else(|| Error::usage("`-` names no file"))?;
            return Ok(Self { kind: format.unwrap_or(DUMP), site: Site::Files(place) });
        }
        let (engine, location) = db::engine_of(location)?;
        let site = match db::file_of(location)? {
            Some(path) => Site::DatabaseFile(path),
            None => Site::Server(ServerUrl::parse(location)?),
        };
        Ok(Self { kind: engine.name, site })
    }

    pub fn kind(&self) -> &'static str {
        self.kind
    }

    pub fn is_database(&self) -> bool {
        !matches!(self.site, Site::Files(_))
    }

    pub fn is_dump(&self) -> bool {
        self.kind == DUMP
    }

    /// The location, without its password.
    pub fn shown(&self) -> String {
        let prefix = if self.is_dump() { String::new() } else { format!("{}:", self.kind.to_lowercase()) };
        match &self.site {
            Site::Server(url) => url.text(false),
            Site::DatabaseFile(path) | Site::Files(Place::Disk(path)) => format!("{prefix}{}", path.display()),
            Site::Files(Place::S3 { bucket, key }) => format!("{prefix}s3://{bucket}/{key}"),
        }
    }

    /// The location, as a job takes it.
    pub fn location(&self) -> String {
        match &self.site {
            Site::Server(url) => url.text(true),
            _ => self.shown(),
        }
    }

    /// `None` where there is no login.
    pub fn password_mut(&mut self) -> Option<&mut Option<String>> {
        match &mut self.site {
            Site::Server(url) => Some(&mut url.password),
            _ => None,
        }
    }

    /// The file or folder that holds the data, if it is on this machine.
    pub fn path(&self) -> Option<&Path> {
        match &self.site {
            Site::DatabaseFile(path) | Site::Files(Place::Disk(path)) => Some(path),
            _ => None,
        }
    }

    /// Every path on this machine that it names, certificates included.
    pub fn paths_mut(&mut self) -> Vec<&mut PathBuf> {
        match &mut self.site {
            Site::Server(url) => url.files.iter_mut().map(|(_, path)| path).collect(),
            Site::DatabaseFile(path) | Site::Files(Place::Disk(path)) => vec![path],
            Site::Files(Place::S3 { .. }) => Vec::new(),
        }
    }

    /// The files that its parameters name.
    pub fn certificates(&self) -> Vec<PathBuf> {
        match &self.site {
            Site::Server(url) => url.files.iter().map(|(_, path)| path.clone()).collect(),
            _ => Vec::new(),
        }
    }

    /// `s3://BUCKET/KEY`, if it is on S3.
    pub fn object(&self) -> Option<String> {
        match &self.site {
            Site::Files(Place::S3 { bucket, key }) => Some(format!("s3://{bucket}/{key}")),
            _ => None,
        }
    }

    /// Whether a password that was given for one may be sent to the other.
    pub fn same_login(&self, other: &Self) -> bool {
        matches!((&self.site, &other.site), (Site::Server(a), Site::Server(b)) if a.same_login(b))
    }

    /// Whether writing to one would change the other. Host names are looked up; no server is asked.
    pub fn overlaps(&self, other: &Self) -> bool {
        if let (Site::Server(a), Site::Server(b)) = (&self.site, &other.site) {
            return self.kind == other.kind && a.same_database(b);
        }
        let resolved = |address: &Self| disk::resolve(address.path()?).ok();
        match (resolved(self), resolved(other)) {
            (Some(a), Some(b)) => db::belongs_to(&a, &b) || db::belongs_to(&b, &a),
            _ => self.object().is_some() && self.object() == other.object(),
        }
    }
}
