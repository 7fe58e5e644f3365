//! The data folder, and the places that connections may name.

use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::address::Address;
use crate::disk;
use crate::error::{Doing, Error, Result};

pub struct Folders {
    data: PathBuf,
    /// Resolved. The first is the data folder's own `files`.
    allowed: Vec<PathBuf>,
    /// Each is `s3://BUCKET/PREFIX/`.
    prefixes: Vec<String>,
}

/// Takes from all but the owner whatever they may do with a file or folder.
pub fn make_private(path: &Path) -> std::io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        fs::set_permissions(path, fs::Permissions::from_mode(path.metadata()?.permissions().mode() & 0o700))?;
    }
    Ok(())
}

impl Folders {
    pub fn open(data: &Path, allow: &[String]) -> Result<Self> {
        let prepare = || {
            fs::create_dir_all(data)?;
            // A folder that holds other things is the operator's. What we put in it is private all the same.
            if data.read_dir()?.next().is_none() {
                make_private(data)?;
            }
            for own in ["files", "dumps"].map(|name| data.join(name)) {
                fs::create_dir_all(&own)?;
                make_private(&own)?;
            }
            Ok::<_, std::io::Error>((data.canonicalize()?, data.join("files").canonicalize()?))
        };
        let (data, files) = prepare().doing(|| format!("preparing the data folder {}", data.display()))?;
        let mut folders = Self { data, allowed: vec![files], prefixes: Vec::new() };
        for place in allow {
            if place.starts_with("s3://") {
                folders.prefixes.push(format!("{}/", place.trim_end_matches('/')));
                continue;
            }
            let folder = Path::new(place).canonicalize().ok().filter(|folder| folder.is_dir());
            folders.allowed.push(folder.ok_or_else(|| Error::usage(format!("there is no folder {place} to allow")))?);
        }
        Ok(folders)
    }

    pub fn state(&self) -> PathBuf {
        self.data.join("state.db")
    }

    /// Where relative paths lead.
    pub fn files(&self) -> &Path {
        &self.allowed[0]
    }

    /// The dump that a run makes for download.
    pub fn dump(&self, run: i64) -> PathBuf {
        self.data.join("dumps").join(format!("run-{run}.sql.gz"))
    }

    pub fn list(&self) -> Vec<String> {
        self.allowed.iter().map(|folder| folder.display().to_string()).chain(self.prefixes.clone()).collect()
    }

    /// The address with its paths made absolute, if all of them are allowed. Links change, so ask at each use.
    pub fn admit(&self, mut address: Address) -> Result<Address> {
        for path in address.paths_mut() {
            *path = self.admit_path(path)?;
        }
        if let Some(object) = address.object() {
            let is_allowed = self.prefixes.iter().any(|prefix| format!("{object}/").starts_with(prefix));
            if !is_allowed || object.split('/').any(|part| part == "..") {
                return Err(self.refuse(&object));
            }
        }
        Ok(address)
    }

    pub fn admit_path(&self, given: &Path) -> Result<PathBuf> {
        let path: PathBuf = self.files().join(given).components().collect();
        let text = path.to_string_lossy();
        // A job trims its locations, and would then reach another file than the one that was checked.
        if text.trim() != text {
            return Err(Error::usage("a path cannot end in a space"));
        }
        match disk::resolve(&path) {
            Ok(reached) if self.holds(&reached) => Ok(path),
            // Which folders exist is told only of the allowed ones.
            Err(error) if self.would_hold(&path) => Err(error),
            _ => Err(self.refuse(&given.display().to_string())),
        }
    }

    fn holds(&self, reached: &Path) -> bool {
        let is_ours = reached.starts_with(&self.data) && !reached.starts_with(self.files());
        !is_ours
            && !disk::same_file(reached, &self.state())
            && self.allowed.iter().any(|folder| reached.starts_with(folder))
    }

    fn would_hold(&self, path: &Path) -> bool {
        let existing = path.ancestors().find(|ancestor| ancestor.symlink_metadata().is_ok());
        !path.components().any(|part| part == Component::ParentDir)
            && existing.and_then(|ancestor| ancestor.canonicalize().ok()).is_some_and(|found| self.holds(&found))
    }

    fn refuse(&self, place: &str) -> Error {
        Error::usage(format!("{place} is outside the places that this server may use"))
            .with_hint(format!("use {}, or start the server with --allow", self.list().join(" or ")))
    }
}
