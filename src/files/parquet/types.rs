//! Parquet's types, and which values each holds exactly.

use jiff::civil::{Date, DateTime, Time};
use parquet::basic::{LogicalType, TimeUnit, Type as Physical};

use crate::files::text::is_json;
use crate::rows::Value;
use crate::schema::Kind;

/// The most digits that readers take in a decimal.
const MOST_DIGITS: u8 = 38;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    Int {
        bits: u8,
        unsigned: bool,
    },
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    Time,
    Timestamp {
        zoned: bool,
    },
    Uuid,
    Json,
    Text,
    Bytes,
    /// Text that spells any value as CSV does.
    Spelled,
}

/// A column's type: a scalar, or a list of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub scalar: Scalar,
    pub is_list: bool,
}

/// A value as Parquet stores it.
pub enum Datum<'a> {
    Bool(bool),
    Int32(i32),
    Int64(i64),
    Float(f32),
    Double(f64),
    Fixed([u8; 16]),
    Bytes(&'a [u8]),
}

/// The types that have held every value of a column so far, best first.
pub struct Candidates {
    declared: Vec<Type>,
    left: Vec<Type>,
}

impl Candidates {
    pub fn of(kind: &Kind) -> Self {
        const OTHERS: [Scalar; 4] =
            [Scalar::Text, Scalar::Int { bits: 64, unsigned: false }, Scalar::Double, Scalar::Bytes];
        let (element, is_list) = if let Kind::Array(element) = kind { (&**element, true) } else { (kind, false) };
        let declared: Vec<Type> = Scalar::of(element).into_iter().map(|scalar| Type { scalar, is_list }).collect();
        let others = OTHERS.map(|scalar| Type { scalar, is_list });
        Self { left: declared.iter().copied().chain(others).collect(), declared }
    }

    pub fn narrow(&mut self, value: &Value<'_>) {
        self.left.retain(|&Type { scalar, is_list }| {
            let holds = |value: &Value<'_>| *value == Value::Null || scalar.datum(value).is_some();
            match value {
                Value::List(items) if is_list => items.iter().all(holds),
                _ => holds(value) && (!is_list || *value == Value::Null),
            }
        });
    }

    pub fn best(&self) -> Type {
        self.left.first().copied().unwrap_or(Type { scalar: Scalar::Spelled, is_list: false })
    }

    pub fn fell_back(&self) -> bool {
        !self.declared.is_empty() && !self.declared.contains(&self.best())
    }
}

impl Scalar {
    fn of(kind: &Kind) -> Vec<Self> {
        let decimal = |precision: u16, scale: i16| {
            let (precision, scale) = (u8::try_from(precision).ok()?, u8::try_from(scale).ok()?);
            ((1..=MOST_DIGITS).contains(&precision) && scale <= precision).then_some(Self::Decimal { precision, scale })
        };
        vec![match *kind {
            Kind::Bool => Self::Bool,
            Kind::Int { bits, unsigned } => Self::Int { bits: bits.next_power_of_two().clamp(8, 64), unsigned },
            Kind::Float { bits: 32 } => Self::Float,
            Kind::Float { .. } => Self::Double,
            Kind::Decimal { digits: Some((precision, scale)) } if let Some(decimal) = decimal(precision, scale) => {
                decimal
            }
            Kind::Decimal { .. } => {
                return [9, 18].map(|scale| Self::Decimal { precision: MOST_DIGITS, scale }).to_vec();
            }
            Kind::Date => Self::Date,
            Kind::Time => Self::Time,
            Kind::Timestamp { zoned } => Self::Timestamp { zoned },
            Kind::Uuid => Self::Uuid,
            Kind::Json => Self::Json,
            Kind::Bytes { .. } => Self::Bytes,
            Kind::Text { .. } | Kind::Inet | Kind::Enum { .. } | Kind::Other | Kind::Array(_) => Self::Text,
            Kind::Any => return Vec::new(),
        }]
    }

    pub fn parquet(self) -> (Physical, Option<LogicalType>) {
        match self {
            Self::Bool => (Physical::BOOLEAN, None),
            Self::Int { bits, unsigned } => (
                if bits > 32 { Physical::INT64 } else { Physical::INT32 },
                Some(LogicalType::integer(bits as i8, !unsigned)),
            ),
            Self::Float => (Physical::FLOAT, None),
            Self::Double => (Physical::DOUBLE, None),
            Self::Decimal { precision, scale } => {
                let physical = if fits_int64(precision) { Physical::INT64 } else { Physical::FIXED_LEN_BYTE_ARRAY };
                (physical, Some(LogicalType::decimal(scale.into(), precision.into())))
            }
            Self::Date => (Physical::INT32, Some(LogicalType::Date)),
            Self::Time => (Physical::INT64, Some(LogicalType::time(false, TimeUnit::MICROS))),
            Self::Timestamp { zoned } => (Physical::INT64, Some(LogicalType::timestamp(zoned, TimeUnit::MICROS))),
            Self::Uuid => (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)),
            Self::Json => (Physical::BYTE_ARRAY, Some(LogicalType::Json)),
            Self::Text | Self::Spelled => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
            Self::Bytes => (Physical::BYTE_ARRAY, None),
        }
    }

    /// `None` if this type cannot hold the value exactly.
    pub fn datum<'a>(self, value: &'a Value<'_>) -> Option<Datum<'a>> {
        const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
        let micros = |nanos: i128| (nanos % 1000 == 0).then_some(Datum::Int64((nanos / 1000) as i64));
        // jiff would also take an offset, and ignore it.
        let is_clock = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || b" T:.".contains(&byte));
        let is_date = |text: &str| text.len() == 10 && text.as_bytes()[4] == b'-';
        match (self, value) {
            (Self::Bool, Value::Bool(truth)) => Some(Datum::Bool(*truth)),
            (Self::Int { .. }, Value::Bool(truth)) => self.int(i128::from(*truth)),
            (Self::Int { .. }, Value::Int(int)) => self.int(*int),
            (Self::Float, Value::Real(real)) => Some(Datum::Float(*real as f32)),
            (Self::Double, Value::Real(real)) => Some(Datum::Double(*real)),
            (Self::Double, Value::Int(int)) => {
                (int.abs() <= 1 << f64::MANTISSA_DIGITS).then_some(Datum::Double(*int as f64))
            }
            (Self::Decimal { precision, scale }, Value::Text(text)) => decimal(text, precision, scale),
            (Self::Decimal { precision, scale }, Value::Int(int)) => {
                decimal(itoa::Buffer::new().format(*int), precision, scale)
            }
            (Self::Decimal { precision, scale }, Value::Real(real)) => decimal(&real.to_string(), precision, scale),
            (Self::Date, Value::Text(text)) if is_date(text) => {
                Some(Datum::Int32((text.parse::<Date>().ok()?.duration_since(EPOCH.date()).as_hours() / 24) as i32))
            }
            (Self::Time, Value::Text(text)) if is_clock(text) && text.find(':') == Some(2) => {
                micros(text.parse::<Time>().ok()?.duration_since(Time::midnight()).as_nanos())
            }
            (Self::Timestamp { .. }, Value::Text(text)) => {
                text.split_at_checked(10).filter(|(date, clock)| is_date(date) && is_clock(clock))?;
                micros(text.parse::<DateTime>().ok()?.duration_since(EPOCH).as_nanos())
            }
            (Self::Uuid, Value::Text(text)) if text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) => {
                let mut digits = text.chars().filter(|&c| c != '-');
                let number = digits.try_fold(0_u128, |number, c| Some(number << 4 | u128::from(c.to_digit(16)?)))?;
                Some(Datum::Fixed(number.to_be_bytes()))
            }
            (Self::Json, Value::Text(text)) if is_json(text) => Some(Datum::Bytes(text.as_bytes())),
            (Self::Text | Self::Bytes, Value::Text(text)) => Some(Datum::Bytes(text.as_bytes())),
            (Self::Bytes, Value::Bytes(bytes)) => Some(Datum::Bytes(bytes)),
            _ => None,
        }
    }

    fn int(self, int: i128) -> Option<Datum<'static>> {
        let Self::Int { bits, unsigned } = self else { return None };
        let range = if unsigned { 0..1 << bits } else { -(1 << (bits - 1))..1 << (bits - 1) };
        // An unsigned number is stored as the signed one with the same bits.
        range.contains(&int).then_some(if bits > 32 { Datum::Int64(int as i64) } else { Datum::Int32(int as i32) })
    }
}

fn fits_int64(precision: u8) -> bool {
    precision <= 18
}

fn decimal(text: &str, precision: u8, scale: u8) -> Option<Datum<'static>> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let fraction = fraction.trim_end_matches('0');
    let padding = usize::from(scale).checked_sub(fraction.len()).filter(|_| !whole.is_empty())?;
    let mut digits = whole.chars().chain(fraction.chars()).chain(std::iter::repeat_n('0', padding));
    let units = digits.try_fold(0_i128, |units, c| units.checked_mul(10)?.checked_add(c.to_digit(10)?.into()))?;
    let units = (units < 10_i128.pow(precision.into())).then_some(sign * units)?;
    Some(if fits_int64(precision) { Datum::Int64(units as i64) } else { Datum::Fixed(units.to_be_bytes()) })
}
