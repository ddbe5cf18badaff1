//! Makes blocks of a fixed number of rows from batches of any size.

use slipher_error::Result;
use slipher_storage::with_dictionary;
use slipher_types::SqlType;
use slipher_vector::Vector;

type Emit<'a> = &'a mut dyn FnMut(usize, Vec<Vector>) -> Result<()>;

pub struct Blocks {
    types: Vec<SqlType>,
    block_rows: usize,
    rows: usize,
    /// For each column, the parts of the block so far.
    parts: Vec<Vec<Vector>>,
}

impl Blocks {
    pub fn new(types: Vec<SqlType>, block_rows: usize) -> Self {
        Self { parts: vec![Vec::new(); types.len()], types, block_rows, rows: 0 }
    }

    pub fn add(&mut self, rows: usize, columns: Vec<Vector>, emit: Emit) -> Result<()> {
        let mut start = 0;
        while start < rows {
            let end = rows.min(start + self.block_rows - self.rows);
            self.parts.iter_mut().zip(&columns).for_each(|(parts, column)| parts.push(column.slice(start..end)));
            self.rows += end - start;
            start = end;
            if self.rows == self.block_rows {
                self.flush(emit)?;
            }
        }
        Ok(())
    }

    pub fn flush(&mut self, emit: Emit) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        let column = |(parts, ty): (&mut Vec<Vector>, &SqlType)| {
            Vector::concat(&std::mem::take(parts), *ty).map(with_dictionary)
        };
        let columns = self.parts.iter_mut().zip(&self.types).map(column).collect::<Result<_>>()?;
        emit(std::mem::take(&mut self.rows), columns)
    }
}
