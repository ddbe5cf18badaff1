//! Rows that are held in pieces, so that collecting, sorting and splitting them moves only references.

use std::sync::Arc;

use slipher_types::{Repr, SqlType};
use slipher_vector::{Pool, PoolBuilder, Values, Vector};

/// Some rows of a table, with a vector for each column.
#[derive(Clone, Debug)]
pub struct Piece {
    columns: Vec<Vector>,
    /// For each row, over all columns.
    text_bytes: Vec<u32>,
}

/// A row among a list of pieces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowRef {
    pub piece: u32,
    pub row: u32,
}

impl Piece {
    pub fn new(columns: Vec<Vector>) -> Self {
        let mut text_bytes = vec![0; columns.first().map_or(0, Vector::rows)];
        for column in &columns {
            if let Values::Text(codes, pool) = &column.values {
                text_bytes.iter_mut().zip(codes).for_each(|(total, &code)| *total += pool.bytes(code).len() as u32);
            }
        }
        Self { columns, text_bytes }
    }

    pub fn rows(&self) -> usize {
        self.text_bytes.len()
    }

    pub fn columns(&self) -> &[Vector] {
        &self.columns
    }

    pub fn memory(&self) -> usize {
        let of_column = |column: &Vector| {
            let values = match &column.values {
                Values::Int(values, _) => size_of_val(&values[..]),
                Values::Wide(values) => size_of_val(&values[..]),
                Values::Float(values) => size_of_val(&values[..]),
                Values::Text(codes, pool) => size_of_val(&codes[..]) + pool.memory(),
            };
            size_of::<Vector>() + values + column.nulls.as_ref().map_or(0, Vec::len)
        };
        self.columns.iter().map(of_column).sum::<usize>() + size_of_val(&self.text_bytes[..])
    }

    /// About what a row takes before it is compressed.
    #[inline]
    pub(crate) fn row_bytes(&self, row: u32) -> usize {
        self.text_bytes[row as usize] as usize + self.columns.len() * size_of::<u64>()
    }
}

impl RowRef {
    /// All of a piece's rows, in order.
    pub fn all(piece: usize, rows: usize) -> impl Iterator<Item = Self> {
        (0..rows as u32).map(move |row| Self { piece: piece as u32, row })
    }
}

/// One column of the given rows.
pub(crate) fn gather(pieces: &[Piece], column: usize, ty: SqlType, rows: &[RowRef]) -> Vector {
    let sources = || pieces.iter().map(|piece| &piece.columns[column]);
    let source = |at: &RowRef| &pieces[at.piece as usize].columns[column];
    let nulls: Option<Vec<bool>> = sources()
        .any(|source| source.nulls.is_some())
        .then(|| rows.iter().map(|at| source(at).is_null(at.row as usize)).collect())
        .filter(|nulls: &Vec<bool>| nulls.contains(&true));
    match ty.repr() {
        Repr::Int if sources().any(|source| matches!(source.values, Values::Wide(_))) => {
            let wide = |at: &RowRef| match &source(at).values {
                Values::Wide(values) => values[at.row as usize],
                _ => source(at).as_ints()[at.row as usize].into(),
            };
            Vector::wides(rows.iter().map(wide).collect(), nulls)
        }
        Repr::Int => Vector::ints(pick(sources().map(Vector::as_ints).collect(), rows), nulls),
        Repr::Float => Vector::floats(pick(sources().map(Vector::as_floats).collect(), rows), nulls),
        Repr::Text => Vector { values: pick_strings(sources().map(Vector::as_texts).collect(), rows), nulls },
    }
}

/// Where a piece's strings are a dictionary, each is copied once.
fn pick_strings(sources: Vec<(&[u32], &Arc<Pool>)>, rows: &[RowRef]) -> Values {
    const UNSEEN: u32 = u32::MAX;
    let is_dictionary = |codes: &[u32], pool: &Pool| pool.entries() * 16 <= codes.len();
    let (bytes, entries) = sources
        .iter()
        .fold((0, 1), |(bytes, entries), (codes, pool)| (bytes + pool.parts().0.len(), entries + codes.len()));
    let mut strings = PoolBuilder::with_capacity(rows.len(), (bytes / entries + 1) * rows.len());
    let mut copies = vec![Vec::new(); sources.len()];
    let mut pick = |at: &RowRef| {
        let (codes, pool) = sources[at.piece as usize];
        let code = codes[at.row as usize];
        if !is_dictionary(codes, pool) {
            return strings.push(pool.get(code));
        }
        let copies = &mut copies[at.piece as usize];
        if copies.is_empty() {
            copies.resize(pool.entries(), UNSEEN);
        }
        if copies[code as usize] == UNSEEN {
            copies[code as usize] = strings.push(pool.get(code));
        }
        copies[code as usize]
    };
    let codes = rows.iter().map(&mut pick).collect();
    Values::Text(codes, strings.finish())
}

fn pick<T: Copy>(sources: Vec<&[T]>, rows: &[RowRef]) -> Vec<T> {
    rows.iter().map(|at| sources[at.piece as usize][at.row as usize]).collect()
}
