//! A dump that the sqlite3 shell loads, in one transaction.

use std::io::Write;

use rusqlite::types::ValueRef;

use super::codec::value_of;
use super::ddl::terminated;
use super::definition::{Definition, Phase};
use super::dialect::quote;
use crate::config::Hooks;
use crate::db::{Blueprint, Loaded, Script, Shape};
use crate::error::Result;
use crate::rows::{Batch, push_hex, push_quoted};

pub struct SqliteScript<'a> {
    definition: Definition,
    blueprint: &'a Blueprint,
    hooks: &'a Hooks,
}

impl<'a> SqliteScript<'a> {
    pub fn new(definition: Definition, blueprint: &'a Blueprint, hooks: &'a Hooks) -> Self {
        Self { definition, blueprint, hooks }
    }

    fn create(&self, phase: Phase) -> String {
        let objects = self.definition.objects.iter().filter(|object| object.phase() == phase);
        objects.map(|object| self.definition.create(object)).collect()
    }

    fn push_text(&self, text: &[u8], out: &mut Vec<u8>) {
        // The shell reads lines as C strings, and drops a carriage return at the end of one.
        let plain = str::from_utf8(text).is_ok() && !text.iter().any(|&byte| byte < b' ' && !b"\n\t".contains(&byte));
        if plain {
            return push_quoted(out, text, b'\'');
        }
        let units = |bytes: fn(u16) -> [u8; 2]| {
            String::from_utf8_lossy(text).encode_utf16().flat_map(bytes).collect::<Vec<u8>>()
        };
        out.extend_from_slice(b"CAST(");
        match self.definition.settings.encoding.as_str() {
            "UTF-16le" => push_blob(&units(u16::to_le_bytes), out),
            "UTF-16be" => push_blob(&units(u16::to_be_bytes), out),
            _ => push_blob(text, out),
        }
        out.extend_from_slice(b" AS TEXT)");
    }
}

fn hook(statements: &[String]) -> String {
    statements.iter().map(|sql| terminated(sql)).collect()
}

fn push_blob(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(b"x'");
    push_hex(out, bytes);
    out.push(b'\'');
}

/// SQLite does not always read a decimal fraction as the nearest float, and releases differ in where they miss.
/// One division of two exact numbers is always right, as is scaling by powers of two.
fn push_real(real: f64, out: &mut Vec<u8>) -> std::io::Result<()> {
    const EXACT: f64 = 1e15;
    if real.is_infinite() {
        return out.write_all(if real > 0.0 { b"9e999" } else { b"-9e999" });
    }
    let mut digits = itoa::Buffer::new();
    for scale in std::iter::successors(Some(1.0), |scale| Some(scale * 10.0)).take_while(|&scale| scale < EXACT) {
        let scaled = (real * scale).round();
        if scaled.abs() < EXACT && scaled / scale == real {
            out.extend(real.is_sign_negative().then_some(b'-'));
            out.extend_from_slice(digits.format(scaled.abs() as u64).as_bytes());
            if scale > 1.0 {
                out.push(b'/');
                out.extend_from_slice(digits.format(scale as u64).as_bytes());
            }
            return out.write_all(b".0");
        }
    }
    let (biased, fraction) = ((real.to_bits() >> 52 & 0x7ff) as i32, real.to_bits() & ((1 << 52) - 1));
    let (mantissa, exponent) = if biased == 0 { (fraction, -1074) } else { (fraction | 1 << 52, biased - 1075) };
    write!(out, "{}{mantissa}*1.0", if real < 0.0 { "-" } else { "" })?;
    let mut left = exponent.unsigned_abs();
    while left > 0 {
        let step = left.min(62);
        write!(out, "{}{}", if exponent < 0 { '/' } else { '*' }, 1_u64 << step)?;
        left -= step;
    }
    Ok(())
}

impl Script for SqliteScript<'_> {
    fn header(&self, out: &mut Vec<u8>) -> Result<()> {
        writeln!(out, "-- A subset made by Offcut. Load it with: sqlite3 -bail NEW.db < FILE")?;
        if self.definition.double_quotes_strings {
            writeln!(out, ".dbconfig dqs_ddl on")?;
        }
        let settings = &self.definition.settings;
        write!(out, "{}PRAGMA foreign_keys = OFF;\nBEGIN;\n{}", settings.format(), hook(&self.hooks.before))?;
        Ok(write!(out, "{}{}", settings.identity(), self.create(Phase::BeforeRows))?)
    }

    fn rows(&self, shape: &Shape, batch: &Batch, out: &mut Vec<u8>) -> Result<()> {
        if batch.rows == 0 {
            return Ok(());
        }
        let table = &self.blueprint.schema.tables[shape.table];
        let names: Vec<String> = shape.columns.iter().map(|&column| quote(&table.columns[column].name)).collect();
        writeln!(out, "INSERT OR ABORT INTO {} ({}) VALUES", quote(&table.name), names.join(", "))?;
        batch.each_row(|cells| {
            for (index, cell) in cells.enumerate() {
                out.push(if index == 0 { b'(' } else { b',' });
                match value_of(cell) {
                    ValueRef::Null => out.extend_from_slice(b"NULL"),
                    ValueRef::Integer(int) => out.extend_from_slice(itoa::Buffer::new().format(int).as_bytes()),
                    ValueRef::Real(real) => push_real(real, out)?,
                    ValueRef::Text(text) => self.push_text(text, out),
                    ValueRef::Blob(bytes) => push_blob(bytes, out),
                }
            }
            out.write_all(b"),\n")
        })?;
        out.truncate(out.len() - ",\n".len());
        Ok(out.write_all(b";\n")?)
    }

    fn footer(&self, _: &Loaded, out: &mut dyn Write) -> Result<()> {
        let definition = &self.definition;
        write!(out, "{}{}", self.create(Phase::AfterRows), hook(&self.hooks.before_constraints))?;
        for object in &definition.objects {
            if definition.can_rebuild(object) {
                out.write_all(object.rebuild().as_bytes())?;
            } else if object.phase() == Phase::BeforeRows {
                out.write_all(definition.settings.sequence(&object.name, &object.name).unwrap_or_default().as_bytes())?;
            }
        }
        Ok(writeln!(out, "ANALYZE;\n{}{}COMMIT;", self.create(Phase::Last), hook(&self.hooks.after))?)
    }
}
