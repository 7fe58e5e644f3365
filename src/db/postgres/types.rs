//! PostgreSQL's types, as far as keys and copying need to know them.

use std::collections::HashMap;

use super::qualified;
use super::wire::Records;
use crate::schema::{Column, Kind};

pub const BOOL: u32 = 16;
pub const BYTEA: u32 = 17;
pub const INT8: u32 = 20;
pub const INT2: u32 = 21;
pub const INT4: u32 = 23;
pub const TEXT: u32 = 25;
pub const OID: u32 = 26;
pub const TID: u32 = 27;
pub const JSON: u32 = 114;
pub const FLOAT4: u32 = 700;
pub const FLOAT8: u32 = 701;
pub const BPCHAR: u32 = 1042;
pub const VARCHAR: u32 = 1043;
pub const UUID: u32 = 2950;
pub const TSVECTOR: u32 = 3614;
pub const JSONB: u32 = 3802;
const INTERVAL: u32 = 1186;
/// The first version with infinite intervals. Older ones accept their binary form, and then cannot print it.
const INFINITE_INTERVAL_VERSION: u32 = 17;
const DEFAULT_COLLATION: u32 = 100;
/// Types from here on differ in number from one database to the next.
const FIRST_UNSTABLE: u32 = 10_000;

#[derive(Debug, Clone, Default)]
pub struct Type {
    pub namespace: String,
    pub name: String,
    /// `b` base, `c` composite, `d` domain, `e` enum, and so on.
    class: char,
    base: u32,
    base_modifier: i32,
    pub element: u32,
    has_binary: bool,
    /// `S` for strings, `N` for numbers, and so on.
    pub category: char,
    collation: u32,
    /// What separates values of this type in an array's text.
    pub delimiter: char,
    not_null: bool,
    labels: Vec<String>,
}

/// A [`Column::type_code`] is the number of its type under any domains.
#[derive(Default)]
pub struct Types {
    types: HashMap<u32, Type>,
    /// Each collation's name, and whether it is deterministic.
    collations: HashMap<u32, (String, bool)>,
    unknown: Type,
    /// The server's major version.
    version: u32,
}

impl Types {
    pub fn new(types: Records, labels: Records, collations: Records) -> Self {
        let mut types: HashMap<u32, Type> = (types.iter())
            .map(|row| {
                let found = Type {
                    namespace: row.text(1).into(),
                    name: row.text(2).into(),
                    class: row.number(3),
                    base: row.number(4),
                    base_modifier: row.number(5),
                    element: row.number(6),
                    has_binary: row.flag(7),
                    category: row.number(8),
                    collation: row.number(9),
                    delimiter: row.number(10),
                    not_null: row.flag(11),
                    labels: Vec::new(),
                };
                (row.number(0), found)
            })
            .collect();
        labels.iter().for_each(|row| types.entry(row.number(0)).or_default().labels.push(row.text(1).into()));
        let collations =
            collations.iter().map(|row| (row.number(0), (qualified(row.text(1), row.text(2)), row.flag(3))));
        Self { types, collations: collations.collect(), unknown: Type::default(), version: 0 }
    }

    pub fn with_version(self, version: u32) -> Self {
        Self { version, ..self }
    }

    pub fn get(&self, oid: u32) -> &Type {
        self.types.get(&oid).unwrap_or(&self.unknown)
    }

    /// The type in a cast, where it has no length.
    pub fn name(&self, oid: u32) -> String {
        qualified(&self.get(oid).namespace, &self.get(oid).name)
    }

    /// The type and modifier under any domains.
    pub fn base(&self, oid: u32, modifier: i32) -> (u32, i32) {
        match self.get(oid) {
            domain if domain.class == 'd' => self.base(domain.base, modifier.max(domain.base_modifier)),
            _ => (oid, modifier),
        }
    }

    /// Whether it is a NOT NULL domain, or a domain over one.
    pub fn forbids_null(&self, oid: u32) -> bool {
        let found = self.get(oid);
        found.class == 'd' && (found.not_null || self.forbids_null(found.base))
    }

    /// A nullable, nameless column of a type. With no `collation`, it has the type's own.
    pub fn column(&self, oid: u32, modifier: i32, collation: Option<u32>) -> Column {
        let (base, modifier) = self.base(oid, modifier);
        let collation = match collation.unwrap_or(self.get(oid).collation) {
            0 => None,
            oid => self.collations.get(&oid).or(self.collations.get(&DEFAULT_COLLATION)),
        };
        let kind = self.kind(base, modifier);
        let loose_equality = match kind {
            Kind::Text { .. } => base >= FIRST_UNSTABLE || collation.is_some_and(|(_, deterministic)| !deterministic),
            Kind::Decimal { digits } => digits.is_none(),
            Kind::Float { .. } | Kind::Json | Kind::Array(_) | Kind::Any | Kind::Other => true,
            _ => false,
        };
        let (type_name, collation) = (self.get(oid).name.clone(), collation.map(|(name, _)| name.clone()));
        Column { kind, type_name, type_code: base, collation, loose_equality, nullable: true, ..Column::default() }
    }

    fn kind(&self, oid: u32, modifier: i32) -> Kind {
        let found = self.get(oid);
        // A modifier counts the four bytes of a value's header.
        let size = u32::try_from(modifier - 4).ok();
        match oid {
            BOOL => Kind::Bool,
            INT2 => Kind::Int { bits: 16, unsigned: false },
            INT4 => Kind::Int { bits: 32, unsigned: false },
            INT8 => Kind::Int { bits: 64, unsigned: false },
            FLOAT4 => Kind::Float { bits: 32 },
            FLOAT8 => Kind::Float { bits: 64 },
            // The scale is an 11-bit signed number.
            1700 => Kind::Decimal {
                digits: size.map(|size| ((size >> 16) as u16, ((size & 0x7ff) ^ 0x400) as i16 - 0x400)),
            },
            TEXT | VARCHAR | BPCHAR => Kind::Text { max_chars: size, padded: oid == BPCHAR },
            19 => Kind::Text { max_chars: Some(63), padded: false },
            BYTEA => Kind::Bytes { max: None },
            UUID => Kind::Uuid,
            1082 => Kind::Date,
            1083 => Kind::Time,
            1114 | 1184 => Kind::Timestamp { zoned: oid == 1184 },
            JSON | JSONB => Kind::Json,
            869 => Kind::Inet,
            _ if found.class == 'e' => Kind::Enum { labels: found.labels.clone() },
            _ if found.name == "citext" => Kind::Text { max_chars: None, padded: false },
            _ if found.element != 0 => {
                let (element, modifier) = self.base(found.element, modifier);
                Kind::Array(Box::new(self.kind(element, modifier)))
            }
            _ => Kind::Other,
        }
    }

    /// See [`Source::blank`](crate::db::Source::blank).
    pub fn blank(&self, column: &Column) -> Option<String> {
        let found = self.get(column.type_code);
        let text = match (found.class, found.name.as_str()) {
            _ if found.element != 0 => "{}",
            ('m', _) => "{}",
            ('r', _) => "empty",
            ('b', "xml" | "hstore" | "ltree" | "tsvector" | "tsquery" | "char" | "bit" | "varbit") => "",
            ('b', "interval" | "money" | "oid") => "0",
            ('b', "point" | "path" | "polygon") => "(0,0)",
            ('b', "box" | "lseg") => "(0,0),(0,0)",
            ('b', "circle") => "<(0,0),0>",
            ('b', "macaddr" | "macaddr8") => "00:00:00:00:00:00",
            ('b', "cidr") => "0.0.0.0/0",
            ('b', "timetz") => "00:00+00",
            _ => return None,
        };
        Some(format!("CAST('{text}' AS {})", column.type_name))
    }

    /// Whether values name objects by number, as `regclass` does, so that only their text can be copied.
    pub fn names_objects(&self, oid: u32) -> bool {
        let found = self.get(oid);
        (oid < FIRST_UNSTABLE && (found.name.starts_with("reg") || found.name == "aclitem"))
            || (found.element != 0 && self.names_objects(self.base(found.element, -1).0))
    }

    /// Whether the binary form means the same in any database. That of other arrays and of composites holds type
    /// numbers, and an extension may change its own between versions.
    pub fn is_portable(&self, oid: u32) -> bool {
        let found = self.get(oid);
        if self.version >= INFINITE_INTERVAL_VERSION && [oid, found.element].contains(&INTERVAL) {
            return false;
        }
        let built_in = oid < FIRST_UNSTABLE && found.has_binary && found.class != 'c' && !self.names_objects(oid);
        // An empty vector or tsquery is sent in a form that some versions do not accept back.
        let is_vector = found.name.ends_with("2vector") || found.name.ends_with("oidvector");
        (built_in && !is_vector && !found.name.ends_with("tsquery")) || found.class == 'e' || found.name == "citext"
    }

    /// Whether the type has operators of its own, which only the search path can find.
    pub fn is_from_extension(&self, oid: u32) -> bool {
        oid >= FIRST_UNSTABLE && self.get(oid).class == 'b' && self.get(oid).element == 0
    }
}
