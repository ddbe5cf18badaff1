//! Counts a task's rows, good and bad, and says when reading may stop.
//!
//! Lanes read pieces at the same time, and a load must report its first bad rows whichever lane meets one first. So
//! once the load is sure to fail, the pieces before the last bad row that counts are still checked, and no others.

use slipher_plan::{LoadReport, PieceRead, RejectedRow};

use crate::pieces::Piece;

pub struct Ledger {
    report: LoadReport,
    limit: u64,
    bad_rows: u64,
    /// The first piece that need not be read any further.
    end: usize,
}

impl Ledger {
    /// `limit` bad rows fail the load.
    pub fn new(pieces: &[Piece], task: usize, limit: u64) -> Self {
        let unread =
            |piece: &Piece| PieceRead { file: piece.file, bytes: piece.bytes.clone(), task, rows: 0, rejected: 0 };
        let report = LoadReport { pieces: pieces.iter().map(unread).collect(), ..LoadReport::default() };
        Self { report, limit, bad_rows: 0, end: pieces.len() }
    }

    pub fn needs(&self, piece: usize) -> bool {
        piece < self.end
    }

    pub fn has_failed(&self) -> bool {
        self.end < self.report.pieces.len()
    }

    pub fn record(&mut self, piece: usize, rows: usize, mut rejected: Vec<RejectedRow>) {
        // A lane that has been told to stop may still be reading.
        let Some(read) = self.report.pieces.get_mut(piece) else { return };
        read.rows += rows as u64;
        if rejected.is_empty() {
            return;
        }
        rejected.iter_mut().for_each(|row| (row.piece, row.task) = ((read.file, read.bytes.start), read.task));
        read.rejected += rejected.len() as u64;
        self.bad_rows += rejected.len() as u64;
        if rejected.iter().any(|row| row.is_fatal) {
            self.end = self.end.min(piece);
        }
        if self.bad_rows >= self.limit {
            let mut so_far = 0;
            let last = self.report.pieces.iter().position(|read| {
                so_far += read.rejected;
                so_far >= self.limit
            });
            self.end = self.end.min(last.unwrap_or(self.end));
        }
        self.report.reject(rejected);
    }

    pub fn finish(&mut self) -> LoadReport {
        std::mem::take(&mut self.report)
    }
}
