//! How PostgreSQL spells a read, and how keys travel to it and back.
//!
//! Integers, text, bytea and uuid keys travel in their binary form. Any other travels as its text.

use std::cell::{Cell, RefCell};

use super::catalog::Catalog;
use super::types::{BOOL, BYTEA, FLOAT4, FLOAT8, INT2, INT4, INT8, OID, TEXT, TID, UUID, VARCHAR};
use super::{literal, quote};
use crate::db::Field;
use crate::db::query::{Dialect, KeyPartType, Wanted, WantedPart, parse_uuid};
use crate::rows::{KeyList, Part, push_cell};
use crate::schema::{Column, Kind, TableId};

/// A row's place in its page takes this many bits, even in the largest pages that PostgreSQL can be built with.
const OFFSET_BITS: u32 = 11;
/// A list up to this long is left to the planner.
const SHORT_LIST: usize = 64;
/// The planner is sure to expect so many parts of keys to fit in our `work_mem`. If it did not, it would search a list.
const MOST_HASHED: usize = 400_000;
/// A bitmap of keys may take this many bytes for each key.
const BITMAP_BYTES_PER_KEY: u64 = 64;

/// The dialect for one statement, which collects that statement's parameters.
pub struct PgDialect<'a> {
    catalog: &'a Catalog,
    /// The one partition that holds all of the wanted addresses.
    partition: Option<u32>,
    pub parameters: RefCell<Vec<(u32, Vec<u8>)>>,
    /// The planner cannot see the keys, and must be kept from scanning the table.
    pub needs_index: Cell<bool>,
}

/// A column of a result, given its type, as part of a key.
#[inline]
pub fn part(oid: u32, cell: Option<&[u8]>) -> Part<'_> {
    let Some(bytes) = cell else { return Part::Null };
    match (oid, bytes) {
        (INT8, &[a, b, c, d, e, f, g, h]) => Part::Int(i64::from_be_bytes([a, b, c, d, e, f, g, h])),
        (INT4, &[a, b, c, d]) => Part::Int(i32::from_be_bytes([a, b, c, d]).into()),
        (INT2, &[a, b]) => Part::Int(i16::from_be_bytes([a, b]).into()),
        (OID, &[a, b, c, d]) => Part::Int(u32::from_be_bytes([a, b, c, d]).into()),
        (TID, &[a, b, c, d, e, f]) => Part::Int(
            i64::from(u32::from_be_bytes([a, b, c, d])) << OFFSET_BITS | i64::from(u16::from_be_bytes([e, f])),
        ),
        (BOOL, &[flag]) => Part::Int(flag.into()),
        (FLOAT8, &[a, b, c, d, e, f, g, h]) => Part::Real(f64::from_be_bytes([a, b, c, d, e, f, g, h])),
        (FLOAT4, &[a, b, c, d]) => Part::Real(f32::from_be_bytes([a, b, c, d]).into()),
        (BYTEA | UUID, _) => Part::Bytes(bytes),
        _ => Part::Text(bytes),
    }
}

/// The type in which a column's keys travel.
fn wire_type(column: &Column) -> u32 {
    match column.type_code {
        INT2 | INT4 | INT8 => INT8,
        code @ (BYTEA | UUID) => code,
        _ => TEXT,
    }
}

fn travels_as_it_is(column: &Column) -> bool {
    matches!(column.type_code, INT2 | INT4 | INT8 | BYTEA | UUID | TEXT | VARCHAR)
}

impl<'a> PgDialect<'a> {
    pub fn new(catalog: &'a Catalog, partition: Option<u32>) -> Self {
        Self { catalog, partition, parameters: RefCell::default(), needs_index: Cell::new(false) }
    }

    /// Whether an index on the child's column can find the children of a parent's key.
    pub fn compares_in_place(&self, child: &Column, parent: &Column) -> bool {
        self.is_exact(child, parent) || (child.type_code == parent.type_code && child.collation == parent.collation)
    }

    /// Whether bytes decide, under the child's own collation too.
    fn is_exact(&self, child: &Column, parent: &Column) -> bool {
        self.bytes_decide(child, parent) && !child.loose_equality
    }

    fn parameter(&self, oid: u32, value: Vec<u8>) -> String {
        let mut parameters = self.parameters.borrow_mut();
        parameters.push((oid, value));
        format!("${}", parameters.len())
    }

    /// One part of every key, as an array parameter.
    fn array(&self, element: u32, keys: &KeyList, width: usize, index: usize) -> String {
        let mut out: Vec<u8> = [1, 0, element, keys.len() as u32, 1].into_iter().flat_map(u32::to_be_bytes).collect();
        for part in keys.iter().filter_map(|key| key.parts(width).nth(index)) {
            match (element, part) {
                (TID, Part::Int(address)) => {
                    let tid = (address >> OFFSET_BITS) << 16 | address & ((1 << OFFSET_BITS) - 1);
                    push_cell(&mut out, Some(&tid.to_be_bytes()[2..]));
                }
                (OID, Part::Int(oid)) => push_cell(&mut out, Some(&oid.to_be_bytes()[4..])),
                (UUID, Part::Text(text)) => push_cell(&mut out, parse_uuid(text).as_ref().map(|bytes| &bytes[..])),
                (TEXT, Part::Int(int)) => push_cell(&mut out, Some(itoa::Buffer::new().format(int).as_bytes())),
                (_, Part::Int(int)) => push_cell(&mut out, Some(&int.to_be_bytes())),
                (_, Part::Text(bytes) | Part::Bytes(bytes)) => push_cell(&mut out, Some(bytes)),
                (_, Part::Null | Part::Real(_)) => unreachable!("keys are integers or bytes"),
            }
        }
        let array_type = match element {
            INT8 => 1016,
            TID => 1010,
            OID => 1028,
            BYTEA => 1001,
            UUID => 2951,
            _ => 1009,
        };
        self.parameter(array_type, out)
    }

    /// The key that stands for the address in a table that has none.
    fn identity(&self, id: TableId) -> Option<Vec<WantedPart<'a>>> {
        let table = &self.catalog.schema.tables[id];
        let columns =
            table.identity().filter(|_| self.catalog.lacks_addresses(id))?.iter().map(|&at| &table.columns[at]);
        Some(columns.map(|column| WantedPart { value: quote(&column.name), column, parent: column }).collect())
    }

    fn at_addresses(&self, wanted: &Wanted<'_>) -> String {
        if let Some(parts) = self.identity(wanted.table) {
            return self.matches(&Wanted { parts, ..*wanted });
        }
        let width = self.address(wanted.table).len();
        let tids = self.array(TID, wanted.keys, width, width - 1);
        if width == 2 && self.partition.is_none() {
            let partitions = self.array(OID, wanted.keys, width, 0);
            return format!("(tableoid, ctid) IN (SELECT * FROM unnest({partitions}, {tids}))");
        }
        self.needs_index.set(true);
        format!("ctid = ANY ((SELECT {tids})::tid[])")
    }

    /// For a pass over the table: a test of one bit, which costs less than a hash table's lookup.
    fn in_bitmap(&self, value: &str, keys: &[i64]) -> Option<String> {
        let (&low, &high) = keys.first().zip(keys.last())?;
        let span = high.abs_diff(low);
        if span >= i32::MAX as u64 || span / 8 > keys.len() as u64 * BITMAP_BYTES_PER_KEY {
            return None;
        }
        let mut bitmap = vec![0; span as usize / 8 + 1];
        keys.iter().map(|key| key.abs_diff(low) as usize).for_each(|bit| bitmap[bit / 8] |= 1 << (bit % 8));
        let (bitmap, low) = (self.parameter(BYTEA, bitmap), format!("{}::int8", literal(&low.to_string())));
        Some(format!(
            "CASE WHEN {value} BETWEEN {low} AND {high} THEN get_bit({bitmap}, ({value} - {low})::int4) = 1 END"
        ))
    }

    fn compared(&self, part: &WantedPart<'_>) -> String {
        if self.is_exact(part.column, part.parent) {
            part.value.clone()
        } else {
            self.comparable(&part.value, part.column, part.parent)
        }
    }

    /// Looks the keys' first `part` up in its index.
    fn probe(&self, part: &WantedPart<'_>, wanted: &Wanted<'_>) -> String {
        let (value, element) = (self.compared(part), wire_type(part.parent));
        let keys = self.array(element, wanted.keys, wanted.parts.len(), 0);
        // In a subquery the keys are hidden from the planner, which would weigh each against the statistics.
        self.needs_index.set(true);
        format!("{value} = ANY ((SELECT {keys})::{}[])", self.catalog.types.name(element))
    }

    /// A test of each row against a hash table of the keys. CASE keeps the planner from making it a join. For a row
    /// with a NULL, the server would go through the whole table to tell false from unknown.
    fn in_hash(&self, wanted: &Wanted<'_>) -> String {
        if wanted.keys.len() * wanted.parts.len() > MOST_HASHED {
            return self.in_list(wanted);
        }
        let uses: Vec<String> = wanted.parts.iter().map(|part| self.is_not_null(&part.value)).collect();
        format!("CASE WHEN {} THEN {} END", uses.join(" AND "), self.in_list(wanted))
    }

    /// A semi-join, which the planner makes a loop of probes or a hash table as it sees fit.
    fn in_list(&self, wanted: &Wanted<'_>) -> String {
        let (mut values, mut keys, mut arrays, mut names) = (vec![], vec![], vec![], vec![]);
        for (index, part) in wanted.parts.iter().enumerate() {
            let cast = (!travels_as_it_is(part.parent))
                .then(|| format!("::{}", self.catalog.types.name(part.parent.type_code)));
            values.push(self.compared(part));
            keys.push(format!("k{index}{}", cast.unwrap_or_default()));
            arrays.push(self.array(wire_type(part.parent), wanted.keys, wanted.parts.len(), index));
            names.push(format!("k{index}"));
        }
        let [values, keys, arrays, names] = [values, keys, arrays, names].map(|list| list.join(", "));
        format!("({values}) IN (SELECT {keys} FROM unnest({arrays}) wanted ({names}))")
    }
}

impl Dialect for PgDialect<'_> {
    fn quote(&self, name: &str) -> String {
        quote(name)
    }

    fn relation(&self, table: TableId) -> String {
        let root = self.catalog.root(table);
        if root.is_blank {
            return format!("(SELECT (NULL::{}).*, NULL::tid AS ctid LIMIT 0) {}", root.qualified(), quote(&root.name));
        }
        // Tables in old-style inheritance are separate tables.
        format!("{}{}", if root.kind == 'p' { "" } else { "ONLY " }, root.qualified())
    }

    fn scanned(&self, table: TableId) -> String {
        match self.partition {
            Some(oid) => {
                format!("{} {}", self.catalog.relations[&oid].qualified(), quote(&self.catalog.root(table).name))
            }
            None => self.relation(table),
        }
    }

    fn address(&self, table: TableId) -> Vec<String> {
        if let Some(parts) = self.identity(table) {
            return parts.iter().map(|part| self.key_part(&part.value, part.column)).collect();
        }
        if self.catalog.lacks_addresses(table) {
            // Rows that are the same pass the same conditions, so their numbers are the same in every read.
            let names: Vec<String> = self.catalog.schema.tables[table].columns.iter().map(|c| quote(&c.name)).collect();
            let content = format!("sha256(textsend(ROW({})::text))", names.join(", "));
            return vec![format!("row_number() OVER (PARTITION BY {content})"), content];
        }
        let partition = (self.catalog.root(table).kind == 'p').then(|| "tableoid".to_owned());
        partition.into_iter().chain(["ctid".to_owned()]).collect()
    }

    fn key_part(&self, value: &str, column: &Column) -> String {
        if travels_as_it_is(column) { value.to_owned() } else { format!("{value}::text") }
    }

    fn rank_part(&self, value: &str, column: &Column) -> String {
        match column.kind {
            Kind::Bool | Kind::Int { .. } | Kind::Float { .. } | Kind::Bytes { .. } => value.to_owned(),
            Kind::Timestamp { zoned: true } => format!("({value} AT TIME ZONE 'UTC')::text"),
            _ => format!("{value}::text"),
        }
    }

    fn cast_to_text(&self, value: &str, column: &Column) -> String {
        match column.kind {
            Kind::Array(_) => format!("array_to_json({value})::text"),
            _ => self.rank_part(value, column),
        }
    }

    fn build_excerpt(&self, value: &str, column: &Column) -> String {
        /// Converting a document to text reads all of it, so a larger one is skipped.
        const MAX_DOCUMENT_BYTES: usize = 8192;
        let excerpt = format!("substr({}, 1, {})", self.cast_to_text(value, column), Field::EXCERPT_LENGTH);
        match column.kind {
            Kind::Float { .. } => value.to_owned(),
            Kind::Json | Kind::Array(_) | Kind::Other => {
                format!("CASE WHEN pg_column_size({value}) <= {MAX_DOCUMENT_BYTES} THEN {excerpt} END")
            }
            _ => excerpt,
        }
    }

    fn get_key_part_type(&self, column: &Column) -> KeyPartType {
        match column.kind {
            Kind::Uuid => KeyPartType::UuidBytes,
            Kind::Bytes { .. } => KeyPartType::Bytes,
            _ => KeyPartType::from_kind(&column.kind),
        }
    }

    fn bytes_decide(&self, child: &Column, parent: &Column) -> bool {
        let same_form = match (&child.kind, &parent.kind) {
            (Kind::Decimal { digits: own }, Kind::Decimal { digits }) => {
                own.map(|own| own.1) == digits.map(|digits| digits.1)
            }
            _ if travels_as_it_is(child) && travels_as_it_is(parent) => wire_type(child) == wire_type(parent),
            _ => child.type_code == parent.type_code,
        };
        same_form && !parent.loose_equality
    }

    fn comparable(&self, value: &str, child: &Column, parent: &Column) -> String {
        let types = &self.catalog.types;
        // A foreign key compares strings as the parent's type. Numbers and times have operators across types.
        let are_strings = [child, parent].iter().all(|column| types.get(column.type_code).category == 'S');
        let cast = if are_strings { parent.type_code } else { child.type_code };
        let collation =
            parent.collation.as_ref().filter(|_| child.collation.is_some() && child.collation != parent.collation);
        format!("{value}::{}{}", types.name(cast), collation.map(|name| format!(" COLLATE {name}")).unwrap_or_default())
    }

    /// `IS NULL` would look at a composite value's fields, which a foreign key does not.
    fn is_null(&self, value: &str) -> String {
        format!("{value} IS NOT DISTINCT FROM NULL")
    }

    fn is_not_null(&self, value: &str) -> String {
        format!("{value} IS DISTINCT FROM NULL")
    }

    fn constant(&self, literal: &str, column: &Column) -> String {
        match column.kind {
            Kind::Timestamp { zoned: true } => format!("CAST({literal} AS timestamp) AT TIME ZONE 'UTC'"),
            _ => format!("CAST({literal} AS {})", self.catalog.types.name(column.type_code)),
        }
    }

    fn constant_rows(&self, rows: &[String]) -> String {
        format!("VALUES ({})", rows.join("), ("))
    }

    fn least(&self, value: &str, _column: &Column) -> String {
        format!("min({value}::text COLLATE \"C\")")
    }

    fn matches(&self, wanted: &Wanted<'_>) -> String {
        let is_plain =
            |part: &WantedPart<'_>| travels_as_it_is(part.parent) && self.compares_in_place(part.column, part.parent);
        let part = match &wanted.parts[..] {
            [] => return self.at_addresses(wanted),
            [part] if is_plain(part) => part,
            parts if !parts.iter().all(is_plain) => return self.in_list(wanted),
            [first, ..] if wanted.first_part_will_do => {
                return format!("{} AND {}", self.probe(first, wanted), self.in_hash(wanted));
            }
            _ if wanted.scan => return self.in_hash(wanted),
            _ => return self.in_list(wanted),
        };
        let (value, element, keys) = (self.compared(part), wire_type(part.parent), wanted.keys);
        if keys.len() <= if wanted.scan { 4 } else { SHORT_LIST } {
            return format!("{value} = ANY ({})", self.array(element, keys, 1, 0));
        }
        if wanted.scan {
            let bitmap =
                keys.as_ints().filter(|_| keys.len() > SHORT_LIST).and_then(|ints| self.in_bitmap(&value, ints));
            return bitmap.unwrap_or_else(|| self.in_hash(wanted));
        }
        self.probe(part, wanted)
    }
}
