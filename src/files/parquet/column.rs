//! One column of a row group.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{LogicalType, Repetition, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::errors::ParquetError;
use parquet::file::writer::SerializedColumnWriter;
use parquet::schema::types::{Type as Field, TypePtr};

use super::types::{Datum, Scalar, Type};
use crate::error::Result;
use crate::files::text::push_plain;
use crate::rows::Value;
use crate::schema::Column;

pub struct Chunk<'a> {
    column: &'a Column,
    of: Type,
    values: Values,
}

/// Only the fields for the column's physical type are used.
#[derive(Default)]
struct Values {
    /// How deep each entry is defined. A scalar: 0 NULL, 1 a value. A list: 0 NULL, 1 empty, 2 a NULL item, 3 an item.
    definitions: Vec<i16>,
    /// For a list: 1 where an entry goes on with the row's list.
    repetitions: Vec<i16>,
    bools: Vec<bool>,
    int32s: Vec<i32>,
    int64s: Vec<i64>,
    floats: Vec<f32>,
    doubles: Vec<f64>,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl<'a> Chunk<'a> {
    pub fn new(column: &'a Column, of: Type) -> Self {
        Self { column, of, values: Values::default() }
    }

    /// Its part of the file's schema.
    pub fn field(&self) -> Result<TypePtr, ParquetError> {
        let (physical, logical) = self.of.scalar.parquet();
        let name = if self.of.is_list { "element" } else { &self.column.name };
        let mut leaf = Field::primitive_type_builder(name, physical)
            .with_repetition(Repetition::OPTIONAL)
            .with_logical_type(logical);
        if physical == Physical::FIXED_LEN_BYTE_ARRAY {
            leaf = leaf.with_length(16);
        }
        if let Scalar::Decimal { precision, scale } = self.of.scalar {
            leaf = leaf.with_precision(precision.into()).with_scale(scale.into());
        }
        let leaf = Arc::new(leaf.build()?);
        if !self.of.is_list {
            return Ok(leaf);
        }
        let items = Field::group_type_builder("list").with_repetition(Repetition::REPEATED).with_fields(vec![leaf]);
        let list = Field::group_type_builder(&self.column.name).with_repetition(Repetition::OPTIONAL);
        list.with_logical_type(Some(LogicalType::List))
            .with_fields(vec![Arc::new(items.build()?)])
            .build()
            .map(Arc::new)
    }

    pub fn push(&mut self, value: &Value<'_>) -> Result<()> {
        match value {
            Value::List(items) if self.of.is_list && !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    self.values.repetitions.push(i16::from(index > 0));
                    self.push_scalar(item, 2)?;
                }
            }
            _ if self.of.is_list => {
                self.values.repetitions.push(0);
                self.values.definitions.push(i16::from(*value != Value::Null));
            }
            _ => self.push_scalar(value, 0)?,
        }
        Ok(())
    }

    fn push_scalar(&mut self, value: &Value<'_>, depth_of_null: i16) -> Result<()> {
        let values = &mut self.values;
        values.definitions.push(depth_of_null + i16::from(*value != Value::Null));
        if *value == Value::Null {
            return Ok(());
        }
        match self.of.scalar.datum(value) {
            Some(Datum::Bool(truth)) => values.bools.push(truth),
            Some(Datum::Int32(int)) => values.int32s.push(int),
            Some(Datum::Int64(int)) => values.int64s.push(int),
            Some(Datum::Float(real)) => values.floats.push(real),
            Some(Datum::Double(real)) => values.doubles.push(real),
            bytes => {
                match bytes {
                    Some(Datum::Fixed(bytes)) => values.bytes.extend_from_slice(&bytes),
                    Some(Datum::Bytes(bytes)) => values.bytes.extend_from_slice(bytes),
                    _ => push_plain(&mut values.bytes, &self.column.kind, value)?,
                }
                values.ends.push(values.bytes.len());
            }
        }
        Ok(())
    }

    pub fn flush(&mut self, mut writer: SerializedColumnWriter<'_>) -> Result<(), ParquetError> {
        let values = std::mem::take(&mut self.values);
        let (definitions, repetitions) =
            (Some(&values.definitions[..]), self.of.is_list.then_some(&values.repetitions[..]));
        let bytes = Bytes::from(values.bytes);
        let starts = [0].into_iter().chain(values.ends.iter().copied());
        let arrays = starts.zip(&values.ends).map(|(start, &end)| ByteArray::from(bytes.slice(start..end)));
        match writer.untyped() {
            ColumnWriter::BoolColumnWriter(column) => column.write_batch(&values.bools, definitions, repetitions),
            ColumnWriter::Int32ColumnWriter(column) => column.write_batch(&values.int32s, definitions, repetitions),
            ColumnWriter::Int64ColumnWriter(column) => column.write_batch(&values.int64s, definitions, repetitions),
            ColumnWriter::FloatColumnWriter(column) => column.write_batch(&values.floats, definitions, repetitions),
            ColumnWriter::DoubleColumnWriter(column) => column.write_batch(&values.doubles, definitions, repetitions),
            ColumnWriter::ByteArrayColumnWriter(column) => {
                column.write_batch(&Vec::from_iter(arrays), definitions, repetitions)
            }
            ColumnWriter::FixedLenByteArrayColumnWriter(column) => {
                column.write_batch(&Vec::from_iter(arrays.map(FixedLenByteArray::from)), definitions, repetitions)
            }
            ColumnWriter::Int96ColumnWriter(_) => unreachable!("no type is stored as INT96"),
        }?;
        writer.close()
    }
}
