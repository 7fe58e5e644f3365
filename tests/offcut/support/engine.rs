//! The engines under test, and where their programs are.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// Makes a test per engine of each `fn name(engine: Engine)`: `name::postgres`, `name::sqlite` and so on.
macro_rules! on_every_engine {
    ($($test:ident),+ $(,)?) => {
        on_engines!([postgres, sqlite, mariadb, mysql]: $($test),+);
    };
}

/// As `on_every_engine!`, for some engines: `on_engines!([mariadb, mysql]: first, second);`
macro_rules! on_engines {
    ($engines:tt: $($test:ident),+ $(,)?) => {
        $(on_engines!(@one $test $engines);)+
    };
    (@one $test:ident [$($engine:ident),+]) => {
        mod $test {
            $(#[test]
            fn $engine() {
                let engine = $crate::support::Engine::named(stringify!($engine));
                if engine.is_available() {
                    super::$test(engine);
                } else {
                    $crate::support::skip("Oracle MySQL was not found: set OFFCUT_MYSQLD to its mysqld");
                }
            })+
        }
    };
}

/// Says that the running test checked nothing.
#[allow(clippy::explicit_write, reason = "`eprintln!` would be captured, and so never seen")]
pub fn skip(reason: &str) {
    let thread = std::thread::current();
    writeln!(std::io::stderr(), "SKIPPED {}: {reason}", thread.name().unwrap_or_default()).unwrap();
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Postgres,
    Sqlite,
    MariaDb,
    MySql,
}

impl Engine {
    pub fn named(name: &str) -> Self {
        [Self::Postgres, Self::Sqlite, Self::MariaDb, Self::MySql]
            .into_iter()
            .find(|engine| engine.name() == name)
            .unwrap_or_else(|| panic!("no engine is called {name}"))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Postgres => "postgres",
            Self::Sqlite => "sqlite",
            Self::MariaDb => "mariadb",
            Self::MySql => "mysql",
        }
    }

    /// The name of its SQL, as in `awkward.mysql.sql`.
    pub fn dialect(self) -> &'static str {
        if self.is_mysql() { "mysql" } else { self.name() }
    }

    /// MySQL or MariaDB.
    pub fn is_mysql(self) -> bool {
        matches!(self, Self::MariaDb | Self::MySql)
    }

    /// Only Oracle MySQL may be missing, as few systems package it. Without any other, its tests fail.
    pub fn is_available(self) -> bool {
        self != Self::MySql || MYSQLD.is_some()
    }

    pub fn quote(self, name: &str) -> String {
        let mark = if self.is_mysql() { "`" } else { "\"" };
        format!("{mark}{}{mark}", name.replace(mark, &mark.repeat(2)))
    }

    /// What a report calls a table of the default schema.
    pub fn reported(self, table: &str) -> String {
        if self == Self::Postgres { format!("public.{table}") } else { table.to_owned() }
    }

    /// The path of one of its programs, such as `pg_dump`, `sqlite3`, `mariadb-dump` or `mysqld`.
    pub fn program(self, name: &str) -> PathBuf {
        let found = match self {
            Self::Postgres => POSTGRES_BIN.as_ref().map(|bin| bin.join(name)),
            Self::MySql => MYSQLD.as_ref().map(|server| server.with_file_name(name)).filter(|path| path.is_file()),
            Self::Sqlite | Self::MariaDb => None,
        };
        found.or_else(|| installed(name).next()).unwrap_or_else(|| panic!("{name} is not installed: run scripts/test"))
    }
}

static POSTGRES_BIN: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let version = |folder: &PathBuf| folder.file_name()?.to_str()?.rsplit(['-', '@']).next()?.parse::<u32>().ok();
    // Debian, Red Hat and Homebrew each keep a folder per version, off the PATH.
    let packaged = || {
        let folders = ["/usr/lib/postgresql", "/usr", "/opt/homebrew/opt", "/usr/local/opt"].into_iter();
        let folders = folders.flat_map(std::fs::read_dir).flatten().flatten().map(|entry| entry.path());
        Some(folders.filter(|folder| folder.join("bin/initdb").is_file()).max_by_key(version)?.join("bin"))
    };
    let on_path = || Some(installed("initdb").next()?.canonicalize().ok()?.parent()?.to_owned());
    env::var_os("OFFCUT_PG_BIN").map(PathBuf::from).or_else(on_path).or_else(packaged)
});

static MYSQLD: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    // MariaDB installs a `mysqld` too.
    let is_oracle = |path: &PathBuf| {
        let version = Command::new(path).arg("--version").output();
        version.is_ok_and(|output| !String::from_utf8_lossy(&output.stdout).contains("MariaDB"))
    };
    env::var_os("OFFCUT_MYSQLD").map(PathBuf::from).or_else(|| installed("mysqld").find(is_oracle))
});

/// Every program of this name on the PATH, or where packages put servers.
pub fn installed(name: &str) -> impl Iterator<Item = PathBuf> {
    let mut folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    folders.extend(["/usr/sbin", "/usr/libexec", "/usr/local/mysql/bin"].map(|folder| Path::new(folder).to_owned()));
    folders.into_iter().map(move |folder| folder.join(name)).filter(|path| path.is_file())
}

/// A program that few systems package. Without it, the test is reported as skipped.
pub fn optional_program(name: &str) -> Option<PathBuf> {
    let found = installed(name).next();
    if found.is_none() {
        skip(&format!("{name} is not on the PATH: scripts/test installs it where there is micromamba"));
    }
    found
}
