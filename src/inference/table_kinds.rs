//! What a table's name and columns say about its purpose. The vocabulary is general English, not any application's.

use super::names::{ColumnName, is_one_of, list_singular_forms, split_words};
use crate::schema::{Column, Kind, Table};

const ACCOUNT_NOUNS: &[&str] = &["user", "account", "principal"];
const STAFF_NOUNS: &[&str] = &["employee", "staff"];
const PERSON_NOUNS: &[&str] =
    &["customer", "person", "client", "member", "contact", "patient", "student", "subscriber", "author"];

/// Anywhere in a name, these mark a table of settings or access rules.
const SETTINGS_WORDS: &[&str] = &[
    "setting",
    "config",
    "configuration",
    "option",
    "preference",
    "property",
    "parameter",
    "permission",
    "privilege",
    "capability",
    "role",
    "acl",
    "policy",
    "workflow",
    "feature",
    "plugin",
    "module",
    "template",
    "menu",
    "enumeration",
    "enum",
    "lookup",
    "locale",
    "language",
    "translation",
    "country",
    "currency",
    "timezone",
    "system",
    "metadata",
];
/// At the end of a name, these mark a table of lookup values, unless it grows with use.
const LOOKUP_WORDS: &[&str] = &[
    "type",
    "status",
    "state",
    "kind",
    "category",
    "priority",
    "severity",
    "group",
    "level",
    "class",
    "field",
    "attribute",
    "code",
    "rule",
    "method",
    "plan",
    "region",
    "zone",
    "unit",
    "tax",
    "rate",
    "reason",
    "stage",
];
const MIGRATION_WORDS: &[&str] = &["migration", "migrate", "schema", "upgrade", "patch", "changelog", "ddl"];
const LOG_WORDS: &[&str] =
    &["log", "logging", "logentry", "history", "audit", "trail", "event", "activity", "stream", "trace", "metric"];

/// The sort of people that a table holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PersonKind {
    /// Those who sign in.
    Account,
    Staff,
    Other,
}

/// How strongly a table's name suggests configuration.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConfigurationHint {
    None,
    Lookup,
    Settings,
    Migrations,
}

/// Whether some word of a column's name is in `vocabulary`.
fn has_column_word(table: &Table, vocabulary: &[&str]) -> bool {
    table.columns.iter().any(|column| split_words(&column.name).iter().any(|word| is_one_of(word, vocabulary)))
}

/// Whether `word` is in `vocabulary`, or ends in one of its longer entries, as `grouppermission` does.
fn ends_with_one_of(word: &str, vocabulary: &[&str]) -> bool {
    list_singular_forms(word)
        .any(|form| vocabulary.iter().any(|entry| form == *entry || (entry.len() >= 5 && form.ends_with(entry))))
}

/// `own_words` is the table's name without a shared prefix.
pub fn detect_person_kind(table: &Table, own_words: &[String]) -> Option<PersonKind> {
    let name = own_words.concat();
    let last_word = own_words.last().map_or("", String::as_str);
    let has_password = has_column_word(table, &["password", "passwd", "pass", "pwd"]);
    let has_email = has_column_word(table, &["email", "mail"]);
    if is_one_of(&name, STAFF_NOUNS) {
        Some(PersonKind::Staff)
    } else if is_one_of(&name, ACCOUNT_NOUNS) || (has_password && ends_with_one_of(last_word, ACCOUNT_NOUNS)) {
        Some(PersonKind::Account)
    } else if is_one_of(&name, PERSON_NOUNS) {
        Some(PersonKind::Other)
    } else {
        // A mail server's settings also have a password and an address.
        (has_password && has_email && !has_column_word(table, &["host", "port", "server", "smtp"]))
            .then_some(PersonKind::Account)
    }
}

pub fn detect_configuration_hint(words: &[String]) -> ConfigurationHint {
    if words.iter().any(|word| ends_with_one_of(word, MIGRATION_WORDS)) {
        ConfigurationHint::Migrations
    } else if words.iter().any(|word| ends_with_one_of(word, SETTINGS_WORDS)) {
        ConfigurationHint::Settings
    } else if words.last().is_some_and(|word| ends_with_one_of(word, LOOKUP_WORDS)) {
        ConfigurationHint::Lookup
    } else {
        ConfigurationHint::None
    }
}

/// Whether the name is that of a log, which grows with use however small it is now.
pub fn is_log(words: &[String]) -> bool {
    let name_end = match words {
        [.., log, entry] if is_one_of(entry, &["entry", "record", "line", "item"]) => log,
        [.., last] => last,
        [] => return false,
    };
    ends_with_one_of(name_end, LOG_WORDS) && detect_configuration_hint(words) != ConfigurationHint::Migrations
}

/// What the table is, if its rows are transient. A name is not enough: `jobs` may be vacancies, and `sessions` talks.
pub fn detect_transient_kind(table: &Table, words: &[String]) -> Option<&'static str> {
    let ends_with = |vocabulary: &[&str]| words.last().is_some_and(|word| ends_with_one_of(word, vocabulary));
    let has_expiry = has_column_word(table, &["expire", "expiry", "expiration", "exptime", "ttl", "lifetime"]);
    let has_payload = has_column_word(table, &["payload", "data", "value", "token"]);
    let has_retries =
        has_column_word(table, &["attempt", "retry", "locked", "reserved", "handler", "payload", "args", "worker"]);
    if ends_with(&["session"]) && (has_expiry || has_payload) {
        Some("sessions")
    } else if ends_with(&["cache"]) || (words.iter().any(|word| word == "cache") && has_expiry) {
        Some("a cache")
    } else if ends_with(&["job", "queue", "outbox"]) && has_retries {
        Some("a job queue")
    } else {
        None
    }
}

/// Whether a column's name and type suggest a few values that classify rows, as a type or a status does.
pub fn is_category_column(column: &Column, name: &ColumnName) -> bool {
    const WORDS: &[&str] = &["type", "status", "state", "kind", "role", "class", "visibility", "namespace", "discr"];
    match column.kind {
        Kind::Enum { .. } => true,
        Kind::Int { .. } | Kind::Text { .. } | Kind::Bytes { .. } | Kind::Any => WORDS.contains(&name.last_word()),
        _ => false,
    }
}
