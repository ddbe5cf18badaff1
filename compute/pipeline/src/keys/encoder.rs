//! From one key column to words, and back.

use std::borrow::Cow;

use slipher_error::Result;
use slipher_expression::{float_from_key, float_key};
use slipher_types::{Repr, SqlType};
use slipher_vector::{Bounds, Values, Vector};

use super::Word;
use super::interner::{Interner, PoolMemory};

/// Makes three words of a column: the value, the high half of a wide one, and whether it is NULL. The last two are
/// mostly zero throughout, and then cost nothing.
#[derive(Default)]
pub struct KeyEncoder {
    strings: Interner,
    /// What a NULL's first word is. Taken from the data, so that it does not widen the bounds.
    filler: Option<i64>,
}

impl KeyEncoder {
    pub const WORDS: usize = 3;

    /// Encodes, and gives numbers to strings that have none yet.
    pub fn learn<'a>(&mut self, column: &'a Vector, memory: &mut PoolMemory) -> Result<[Word<'a>; Self::WORDS]> {
        let [value, high] = match &column.values {
            Values::Text(codes, pool) => [self.strings.learn(codes, pool, memory)?, Word::ZERO],
            _ => numbers(column),
        };
        self.filler.get_or_insert(value.bounds.min);
        Ok(self.with_nulls(value, high, column))
    }

    /// Encodes. A string that was never learnt gets a number beyond those of all that were.
    pub fn encode<'a>(&self, column: &'a Vector, memory: &mut PoolMemory) -> [Word<'a>; Self::WORDS] {
        let [value, high] = match &column.values {
            Values::Text(codes, pool) => [self.strings.find(codes, pool, memory), Word::ZERO],
            _ => numbers(column),
        };
        self.with_nulls(value, high, column)
    }

    fn with_nulls<'a>(&self, value: Word<'a>, high: Word<'a>, column: &Vector) -> [Word<'a>; Self::WORDS] {
        let Some(nulls) = &column.nulls else { return [value, high, Word::ZERO] };
        let filled = |word: Word<'a>, filler: i64| {
            let bounds = word.bounds.union(Bounds { min: filler, max: filler });
            if bounds.span() == 0 {
                return word;
            }
            Word {
                values: nulls.iter().enumerate().map(|(row, &n)| if n { filler } else { word.get(row) }).collect(),
                bounds,
            }
        };
        let flags = Word::of(nulls.iter().map(|&null| null.into()).collect());
        [filled(value, self.filler.unwrap_or(0)), filled(high, 0), flags]
    }

    pub fn decode(self, [value, high, flags]: [Word; Self::WORDS], rows: usize, ty: SqlType) -> Vector {
        let nulls = (flags.bounds.max != 0).then(|| (0..rows).map(|row| flags.get(row) != 0).collect());
        let mut words = value.values.into_owned();
        words.resize(rows, value.bounds.min);
        let values = match ty.repr() {
            Repr::Text => Values::Text(words.iter().map(|&word| word as u32).collect(), self.strings.into_pool()),
            Repr::Float => Values::Float(words.into_iter().map(float_from_key).collect()),
            Repr::Int if high.bounds == Word::ZERO.bounds => Values::Int(words, value.bounds),
            Repr::Int => {
                Values::Wide((0..rows).map(|row| (i128::from(high.get(row)) << 64) + i128::from(words[row])).collect())
            }
        };
        Vector { values, nulls }
    }

    /// Whether it has learnt equal strings that differ in their trailing blanks, of which it keeps the first.
    pub fn has_respelt(&self) -> bool {
        self.strings.has_respelt
    }

    /// How many distinct ones it has seen.
    pub fn strings(&self) -> usize {
        self.strings.count()
    }

    pub fn memory(&self) -> usize {
        self.strings.memory()
    }
}

fn numbers(column: &Vector) -> [Word<'_>; 2] {
    match &column.values {
        Values::Int(values, bounds) => [Word { values: Cow::Borrowed(values), bounds: *bounds }, Word::ZERO],
        Values::Wide(values) => {
            // The low half is signed, so that the high half is zero for all that fits in 64 bits.
            let high = values.iter().map(|&value| ((value - i128::from(value as i64)) >> 64) as i64);
            [Word::of(values.iter().map(|&value| value as i64).collect()), Word::of(high.collect())]
        }
        _ => [Word::of(column.as_floats().iter().map(|&value| float_key(value)).collect()), Word::ZERO],
    }
}
