//! MySQL and MariaDB. `docs/mysql.md` says what is copied and how.

mod backlog;
mod builder;
mod catalog;
mod codec;
mod connect;
mod definition;
mod design;
mod destination;
mod dialect;
#[cfg(test)]
mod fuzz;
mod grants;
mod identity;
mod insert;
mod isolation;
mod json_doubles;
mod keys;
mod loader;
mod location;
mod lock_probe;
mod locks;
mod login;
mod merge;
mod objects;
mod option_files;
mod prepared;
mod reading;
mod script;
mod show_create;
mod shrink;
mod snapshot;
mod source;
mod staging;
mod steps;
mod store;
mod survey;
mod swap;
mod text;
mod time_zones;
mod types;
mod views;
mod warnings;
mod wire;

use super::{Engine, Home, ServerHome, after_scheme};

const SCHEMES: &[&str] = &["mysql", "mariadb"];

pub const ENGINE: Engine = Engine {
    name: "MySQL",
    example: "mysql://user@host/db",
    home: Home::Server(ServerHome {
        port: 3306,
        plain: &["ssl-mode", "connect-timeout", "enable-cleartext-plugin"],
        files: &["ssl-ca", "ssl-cert", "ssl-key", "server-public-key-path"],
        words: &[],
        missing_database: "1049",
    }),
    claims: |location| after_scheme(location, SCHEMES).is_some(),
    open: |location, purpose, context| Ok(Box::new(source::MySql::open(location, purpose, context)?)),
};
