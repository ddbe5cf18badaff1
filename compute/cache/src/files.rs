//! Blocks of external tables' files.
//!
//! They are kept under the file's [id](File::id), which covers its size, its version and its table's definition. The
//! leader lists the files for each statement, so an entry that is out of date is never asked for.

use std::sync::Arc;

use slipher_error::{Error, Result, err};
use slipher_lake::{File, Piece};
use slipher_vector::Packed;
use tokio::sync::mpsc::{Receiver, channel};
use tokio::task::{JoinHandle, spawn_blocking};

use crate::{Cache, Content, SegmentId};

/// What is known of a file apart from its values.
#[derive(Clone)]
pub(crate) enum Outline {
    Pieces(Arc<[Piece]>),
    Rows(usize),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum OutlineKey {
    /// With the zones of these columns.
    Pieces(u128, Vec<usize>),
    /// Of the piece that starts here, once it has been read to its end.
    Rows(u128, u64),
}

impl Outline {
    pub fn memory(&self) -> usize {
        let of_piece = |piece: &Piece| size_of::<Piece>() + 2 * size_of_val(&piece.zones[..]);
        if let Self::Pieces(pieces) = self { pieces.iter().map(of_piece).sum() } else { 0 }
    }
}

/// A number of rows, and some columns.
pub type FileBlock = (usize, Vec<Arc<Packed>>);

/// The blocks of one piece, in order. Dropping it stops the reading.
pub struct FileBlocks {
    cache: Arc<Cache>,
    file: Arc<File>,
    piece: Piece,
    /// Each column's position in its table, and its blocks if the cache had them all.
    columns: Vec<(usize, Option<Vec<Arc<Packed>>>)>,
    /// Of the whole piece, if it was read before.
    known_rows: Option<usize>,
    rows_given: usize,
    /// For the other columns.
    reading: Option<(Receiver<FileBlock>, JoinHandle<Result<()>>)>,
}

fn block_key(file: &File, piece: &Piece, block: usize, column: usize) -> (SegmentId, usize, Content) {
    (SegmentId(file.id), block, Content::OfFile { piece: piece.bytes.start, column })
}

impl Cache {
    pub async fn pieces(&self, file: &Arc<File>, columns: &[usize]) -> Result<Arc<[Piece]>> {
        if !file.has_footer()? {
            return Ok(file.pieces(columns)?.into());
        }
        let key = OutlineKey::Pieces(file.id, columns.to_vec());
        if let Some(Outline::Pieces(pieces)) = self.entries().outlines.get(&key).await {
            return Ok(pieces);
        }
        let (file, columns) = (Arc::clone(file), columns.to_vec());
        let pieces: Arc<[Piece]> = spawn_blocking(move || file.pieces(&columns)).await??.into();
        self.entries().outlines.insert(key, Outline::Pieces(Arc::clone(&pieces))).await;
        Ok(pieces)
    }

    /// Starts to read those of the columns that the cache lacks.
    pub async fn blocks(self: Arc<Self>, file: Arc<File>, piece: Piece, wanted: Arc<[usize]>) -> FileBlocks {
        let known_rows = match self.entries().outlines.get(&OutlineKey::Rows(file.id, piece.bytes.start)).await {
            Some(Outline::Rows(rows)) => Some(rows),
            _ => None,
        };
        let mut columns = Vec::with_capacity(wanted.len());
        for &column in wanted.iter() {
            columns.push((column, self.whole_column(&file, &piece, column, known_rows).await));
        }
        let lacking: Vec<_> =
            columns.iter().filter(|(_, blocks)| blocks.is_none()).map(|(column, _)| *column).collect();
        let reading = (known_rows.is_none() || !lacking.is_empty()).then(|| {
            let ((sender, receiver), file, piece) = (channel(1), Arc::clone(&file), piece.clone());
            let read = move || {
                file.read(&piece, &lacking, &mut |rows, vectors| {
                    let block = (rows, vectors.into_iter().map(|vector| Arc::new(Packed::narrow(vector))).collect());
                    sender.blocking_send(block).map_err(|_| err!(QUERY_CANCELED, "the scan was cancelled"))
                })
            };
            (receiver, spawn_blocking(read))
        });
        FileBlocks { cache: self, file, piece, columns, known_rows, rows_given: 0, reading }
    }

    async fn whole_column(
        &self,
        file: &File,
        piece: &Piece,
        column: usize,
        rows: Option<usize>,
    ) -> Option<Vec<Arc<Packed>>> {
        let mut blocks = Vec::new();
        for block in 0..rows?.div_ceil(piece.block_rows) {
            blocks.push(self.entries().columns.get(&block_key(file, piece, block, column)).await?);
        }
        Some(blocks)
    }
}

impl FileBlocks {
    pub async fn next(&mut self) -> Result<Option<FileBlock>> {
        let expected = self.known_rows.map(|rows| self.piece.block_rows.min(rows - self.rows_given));
        let (rows, read) = match &mut self.reading {
            Some((receiver, _)) => receiver.recv().await.unwrap_or_default(),
            None => (expected.unwrap_or_default(), Vec::new()),
        };
        if rows == 0 {
            self.finish().await?;
        }
        if expected.is_some_and(|expected| expected != rows) {
            return Err(Error::internal(format_args!(
                "the columns of \"{}\" differ in length",
                self.file.source.place
            )));
        }
        if rows == 0 {
            return Ok(None);
        }
        let (block, mut read, mut columns) = (self.rows_given / self.piece.block_rows, read.into_iter(), Vec::new());
        for (column, cached) in &self.columns {
            if let Some(blocks) = cached {
                columns.push(Arc::clone(&blocks[block]));
            } else if let Some(values) = read.next() {
                self.cache
                    .entries()
                    .columns
                    .insert(block_key(&self.file, &self.piece, block, *column), Arc::clone(&values))
                    .await;
                columns.push(values);
            }
        }
        if self.reading.is_some() {
            self.cache.entries().columns.run_pending_tasks().await;
        }
        self.rows_given += rows;
        Ok(Some((rows, columns)))
    }

    async fn finish(&mut self) -> Result<()> {
        let Some((_, task)) = self.reading.take() else { return Ok(()) };
        task.await??;
        let key = OutlineKey::Rows(self.file.id, self.piece.bytes.start);
        self.cache.entries().outlines.insert(key, Outline::Rows(*self.known_rows.get_or_insert(self.rows_given))).await;
        Ok(())
    }
}
