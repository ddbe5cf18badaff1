//! What a set of numbers asks of the type that is to hold them.

use serde::{Deserialize, Serialize};
use slipher_types::SqlType;

/// The most digits of a BIGINT that always fit.
const BIGINT_DIGITS: u8 = 18;
/// The most that survive DOUBLE PRECISION, and the most that spelling one takes.
const DOUBLE_DIGITS: (usize, usize) = (15, 17);
/// More than any DECIMAL has.
const UNBOUNDED: u8 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Digits {
    whole: u8,
    scale: u8,
    /// Whether any is a float, or is spelt as one.
    is_floating: bool,
    fits_bigint: bool,
    fits_double: bool,
}

impl Digits {
    /// Of the integers between two.
    pub(super) fn of_integers(least: i128, greatest: i128) -> Self {
        let largest = least.unsigned_abs().max(greatest.unsigned_abs());
        Self {
            whole: largest.max(1).ilog10() as u8 + 1,
            scale: 0,
            is_floating: false,
            fits_bigint: i64::try_from(least).and(i64::try_from(greatest)).is_ok(),
            fits_double: largest <= 1 << f64::MANTISSA_DIGITS,
        }
    }

    /// Of all that a type holds.
    pub(super) fn of_type(ty: SqlType) -> Option<Self> {
        let float = Self { whole: UNBOUNDED, scale: 0, is_floating: true, fits_bigint: false, fits_double: true };
        match ty {
            SqlType::Real | SqlType::Double => Some(float),
            SqlType::Decimal { precision, scale } => {
                let fits_double = usize::from(precision) <= DOUBLE_DIGITS.0;
                Some(Self { whole: precision - scale, scale, is_floating: false, fits_bigint: false, fits_double })
            }
            _ => ty.is_integer().then(|| Self::of_integers(ty.range().0, ty.range().1)),
        }
    }

    pub(super) fn of_text(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok().filter(|text| text.bytes().all(|b| b"0123456789+-.eE".contains(&b)))?;
        if let Ok(integer) = text.parse() {
            return Some(Self::of_integers(integer, integer));
        }
        let value = text.parse().ok().filter(|value: &f64| value.is_finite() && text.contains(['.', 'e', 'E']))?;
        let (whole, fraction) = text.trim_start_matches(['+', '-', '0']).split_once('.').unwrap_or_default();
        let count = |digits: &str| digits.len().min(UNBOUNDED.into()) as u8;
        Some(Self {
            whole: if text.contains(['e', 'E']) { UNBOUNDED } else { count(whole) },
            scale: count(fraction),
            is_floating: true,
            fits_bigint: false,
            fits_double: text.len() <= DOUBLE_DIGITS.0 && value.is_normal() || spells(text, value),
        })
    }

    pub(super) fn with(self, other: Self) -> Self {
        Self {
            whole: self.whole.max(other.whole),
            scale: self.scale.max(other.scale),
            is_floating: self.is_floating || other.is_floating,
            fits_bigint: self.fits_bigint && other.fits_bigint,
            fits_double: self.fits_double && other.fits_double,
        }
    }

    /// A type that loses none of them, which in the end is text.
    pub(super) fn lossless_type(self) -> SqlType {
        match self.is_floating && self.fits_double {
            true => SqlType::Double,
            false => self.exact_type().unwrap_or(SqlType::VARCHAR_MAX),
        }
    }

    /// A numeric type with room for others like them.
    pub(super) fn roomy_type(self, has_seen_all: bool) -> SqlType {
        self.exact_type().filter(|_| has_seen_all || !self.is_floating).unwrap_or(SqlType::Double)
    }

    fn exact_type(self) -> Option<SqlType> {
        match self.whole + self.scale {
            _ if self.fits_bigint => Some(SqlType::BigInt),
            _ if self.scale > SqlType::MAX_SCALE => None,
            ..=BIGINT_DIGITS => Some(SqlType::decimal(BIGINT_DIGITS, self.scale)),
            digits => (digits <= SqlType::MAX_PRECISION).then(|| SqlType::decimal(SqlType::MAX_PRECISION, self.scale)),
        }
    }
}

/// Whether `text` is how a program might print `value`, and so says no more than it.
fn spells(text: &str, value: f64) -> bool {
    let significant = |text: &str| {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['+', '-', '.'], "").trim_matches('0').to_owned()
    };
    let digits = significant(text);
    let rounded = || format!("{value:.*e}", digits.len().saturating_sub(1));
    digits == significant(&format!("{value:e}")) || digits.len() <= DOUBLE_DIGITS.1 && digits == significant(&rounded())
}
