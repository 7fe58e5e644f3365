//! Rows as the parameters of a prepared INSERT.

use mysql_common::constants::ColumnType;
use mysql_common::io::BufMutExt;

use super::codec::whole_number;
use super::json_doubles::find_inexact_doubles;
use super::types::{Class, raw};
use super::wire::{Connection, Prepared};
use crate::error::{Error, Result};
use crate::rows::Cells;
use crate::schema::{Column, Kind};

/// How a column's values are sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Parameter {
    Signed,
    Unsigned,
    Moment,
    Bytes,
    Text(Class),
    /// JSON for a server that may [change its doubles](super::json_doubles).
    InexactJson,
}

impl Parameter {
    pub fn of(column: &Column) -> Self {
        match Class::of(column) {
            Class::Int => Self::Signed,
            Class::Bit => Self::Unsigned,
            Class::Bytes => Self::Bytes,
            Class::Json => Self::InexactJson,
            _ if matches!(column.kind, Kind::Timestamp { .. }) => Self::Moment,
            class => Self::Text(class),
        }
    }

    fn wire_type(self) -> [u8; 2] {
        match self {
            Self::Signed => [ColumnType::MYSQL_TYPE_LONGLONG as u8, 0],
            Self::Unsigned => [ColumnType::MYSQL_TYPE_LONGLONG as u8, 0x80],
            Self::Moment => [ColumnType::MYSQL_TYPE_DATETIME as u8, 0],
            Self::Bytes => [ColumnType::MYSQL_TYPE_BLOB as u8, 0],
            Self::Text(_) | Self::InexactJson => [ColumnType::MYSQL_TYPE_VAR_STRING as u8, 0],
        }
    }

    /// `None` if only SQL can carry the cell, or `out` would grow past `room`.
    #[inline]
    fn push(self, cell: &[u8], out: &mut Vec<u8>, room: usize) -> Option<()> {
        match self {
            _ if out.len() + cell.len() > room => return None,
            Self::Signed => out.extend(whole_number(cell)?.to_le_bytes()),
            Self::Unsigned => out.extend(std::str::from_utf8(cell).ok()?.parse::<u64>().ok()?.to_le_bytes()),
            Self::Moment => out.extend(moment(cell)?),
            Self::Text(class) if raw(class, cell).is_some() => return None,
            Self::InexactJson if !find_inexact_doubles(cell).is_empty() => return None,
            _ => out.put_lenenc_str(cell),
        }
        Some(())
    }
}

/// A DATETIME or a TIMESTAMP in the protocol's form. It may be a zero date, or one that no calendar has.
fn moment(cell: &[u8]) -> Option<[u8; 12]> {
    const SHAPE: &[u8; 26] = b"0000-00-00 00:00:00.000000";
    let fits = |(byte, shape): (&u8, &u8)| if *shape == b'0' { byte.is_ascii_digit() } else { byte == shape };
    let mut text = *SHAPE;
    text.get_mut(..cell.len()).filter(|_| cell.len() >= 19 && cell.iter().zip(SHAPE).all(fits))?.copy_from_slice(cell);
    let number = |digits: &[u8]| digits.iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0'));
    let [month, day, hour, minute, second] = [5, 8, 11, 14, 17].map(|at| number(&text[at..at + 2]) as u8);
    let ([year_low, year_high, ..], [a, b, c, d]) =
        (number(&text[..4]).to_le_bytes(), number(&text[20..]).to_le_bytes());
    // Anything else goes as SQL, for the server to judge as it would any text.
    (month <= 12 && day <= 31 && hour < 24 && minute < 60 && second < 60)
        .then_some([11, year_low, year_high, month, day, hour, minute, second, a, b, c, d])
}

/// How one execution takes many rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// The statement has a `?` for each value of a fixed number of rows.
    Spelled,
    /// The statement is for one row, and MariaDB runs it for as many as it is sent.
    Array,
}

/// The rows for one execution.
pub struct Group<'a> {
    statement: Prepared,
    form: Form,
    parameters: &'a [Parameter],
    /// An array states them each time, and a spelled statement only the first.
    types: Vec<u8>,
    nulls: Vec<u8>,
    values: Vec<u8>,
    pub rows: Vec<Cells<'a>>,
}

impl<'a> Group<'a> {
    /// `head` goes up to the statement's values. `None` if the server has no room for another statement.
    pub fn prepare(
        connection: &mut Connection,
        (head, parameters): (&str, &'a [Parameter]),
        form: Form,
        rows: usize,
    ) -> Result<Option<Self>> {
        let (row, rows) =
            (format!("({})", vec!["?"; parameters.len()].join(",")), if form == Form::Array { 1 } else { rows });
        let statement = match connection.prepare_again(format!("{head}{}", vec![row; rows].join(","))) {
            Err(error) if error.code() == Some("1461") => return Ok(None),
            prepared => prepared?,
        };
        let types = parameters.iter().flat_map(|parameter| parameter.wire_type()).collect::<Vec<_>>().repeat(rows);
        let nulls = vec![0; (rows * parameters.len()).div_ceil(8)];
        Ok(Some(Self { statement, form, parameters, types, nulls, values: Vec::new(), rows: Vec::new() }))
    }

    /// Adds a row, unless only SQL can carry it, or the values would outgrow `room`.
    pub fn push(&mut self, cells: &mut Cells<'a>, room: usize) -> bool {
        let (row, start, first) = (cells.clone(), self.values.len(), self.rows.len() * self.parameters.len());
        for (index, (cell, parameter)) in (first..).zip(cells.zip(self.parameters)) {
            if self.form == Form::Array {
                self.values.push(cell.is_none().into());
            } else {
                let (nulls, bit) = (&mut self.nulls[index / 8], 1 << (index % 8));
                *nulls = if cell.is_none() { *nulls | bit } else { *nulls & !bit };
            }
            if cell.is_some_and(|cell| parameter.push(cell, &mut self.values, room).is_none()) {
                self.values.truncate(start);
                return false;
            }
        }
        self.rows.push(row);
        true
    }

    pub fn execute(&mut self, connection: &mut Connection) -> Result<()> {
        match self.form {
            Form::Array => connection.execute_array(&self.statement, &self.types, &self.values)?,
            Form::Spelled => {
                let types = std::mem::take(&mut self.types);
                connection.execute_prepared(&self.statement, [&self.nulls, &types, &self.values])?;
            }
        }
        if connection.affected != self.rows.len() as u64 {
            return Err(Error::failed(format!(
                "the server stored {} of {} rows",
                connection.affected,
                self.rows.len()
            )));
        }
        self.values.clear();
        self.rows.clear();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moment_is_packed_only_in_the_servers_own_spelling() {
        assert_eq!(moment(b"2021-04-31 01:02:03.5"), Some([11, 229, 7, 4, 31, 1, 2, 3, 32, 161, 7, 0]));
        assert_eq!(moment(b"0000-00-00 00:00:00"), Some([11, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]));
        let others = [
            "",
            "2021-04-30",
            "2021-04-30T01:02:03",
            "2021-04-30 24:00:00",
            "2021-04-30 01:02:03.1234567",
            "2021-04-30 01:02:03+01",
        ];
        assert_eq!(others.map(|text| moment(text.as_bytes())), [None; 6]);
    }
}
