//! A lane is a blocking thread that takes its task's next piece, reads it from start to end, and hands parts of it to
//! other threads to parse. Its batches and bad rows come in the order of the files.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use datafusion::error::Result as PlanResult;
use parking_lot::Mutex;
use slipher_error::{Result, err};
use slipher_plan::FileSource;
use tokio::sync::mpsc::{Sender, channel};
use tokio::task::{JoinHandle, spawn_blocking};

use crate::files::Opener;
use crate::ledger::Ledger;
use crate::pieces::Piece;
use crate::reader::{Parsed, Part, Sink};
use crate::{Reader, rejection};

/// Batches below a quarter of this size are joined until they reach it, as each costs a switch of threads.
const JOINED_BYTES: usize = 1 << 20;

/// What all lanes of a task share.
pub struct Load {
    pub reader: Arc<Reader>,
    pub source: Arc<FileSource>,
    pub opener: Opener,
    pub pieces: Vec<Piece>,
    pub next_piece: AtomicUsize,
    pub ended_lanes: AtomicUsize,
    pub ledger: Mutex<Ledger>,
}

enum Step {
    /// Good rows that the ledger already has.
    Joined(RecordBatch),
    Ready(Parsed),
    /// Gives rows, and the part if it has more.
    Running(JoinHandle<Result<Advance>>),
}

type Advance = (Parsed, Option<Box<dyn Part>>);

fn advance(mut part: Box<dyn Part>) -> Step {
    Step::Running(spawn_blocking(move || Ok((part.next_rows()?, (!part.is_done()).then_some(part)))))
}

/// Where a lane puts what it reads. Its methods wait for room, and fail once nobody listens.
struct Output<'a> {
    ledger: &'a Mutex<Ledger>,
    steps: Sender<(usize, Step)>,
    piece: usize,
    small: Vec<RecordBatch>,
    small_bytes: usize,
}

impl Output<'_> {
    fn send(&mut self, step: Step) -> Result<()> {
        self.flush()?;
        self.steps.blocking_send((self.piece, step)).map_err(|_| err!(QUERY_CANCELED, "the load was cancelled"))
    }

    fn flush(&mut self) -> Result<()> {
        self.small_bytes = 0;
        match &std::mem::take(&mut self.small)[..] {
            [] => Ok(()),
            batches => self.send(Step::Joined(concat_batches(batches[0].schema_ref(), batches)?)),
        }
    }
}

impl Sink for Output<'_> {
    fn rows(&mut self, rows: Parsed) -> Result<()> {
        let bytes = rows.batch.get_array_memory_size();
        if bytes > JOINED_BYTES / 4 || !rows.rejected.is_empty() {
            return self.send(Step::Ready(rows));
        }
        let differs = self.small.first().is_some_and(|first| first.schema_ref() != rows.batch.schema_ref());
        if differs || self.small_bytes >= JOINED_BYTES {
            self.flush()?;
        }
        self.ledger.lock().record(self.piece, rows.batch.num_rows(), Vec::new());
        self.small.push(rows.batch);
        self.small_bytes += bytes;
        Ok(())
    }

    fn part(&mut self, part: Box<dyn Part>) -> Result<()> {
        self.send(advance(part))
    }
}

impl Load {
    fn run_lane(&self, steps: Sender<(usize, Step)>) -> Result<()> {
        let mut output = Output { ledger: &self.ledger, steps, piece: 0, small: Vec::new(), small_bytes: 0 };
        loop {
            let piece = self.next_piece.fetch_add(1, Ordering::Relaxed);
            if output.steps.is_closed() || !self.ledger.lock().needs(piece) {
                return output.flush();
            }
            output.piece = piece;
            let Piece { file, bytes } = &self.pieces[piece];
            let input = self.opener.open(&self.source.files[*file])?;
            match self.reader.read_into(&input, bytes.clone(), &mut output) {
                Err(error) if rejection::is_in_data(&error) => {
                    return output.rows(self.reader.only(rejection::whole_file(error)));
                }
                read => read?,
            }
        }
    }

    /// Runs a lane with up to `parts` under way, until no piece is left or the load is sure to fail.
    pub async fn stream_lane(self: &Arc<Self>, parts: usize, batches: Sender<PlanResult<RecordBatch>>) -> Result<()> {
        let ((sender, mut steps), load) = (channel(parts), Arc::clone(self));
        let lane = spawn_blocking(move || load.run_lane(sender));
        while let Some((piece, step)) = steps.recv().await {
            let mut next = Some(step);
            while let Some(step) = next.take() {
                let (batch, rest) = self.finish(piece, step).await?;
                let (has_failed, is_needed) = {
                    let ledger = self.ledger.lock();
                    (ledger.has_failed(), ledger.needs(piece))
                };
                let is_wanted = batch.num_rows() > 0 && !has_failed && !self.source.options.no_load;
                if is_wanted && batches.send(Ok(batch)).await.is_err() || !is_needed {
                    return Ok(());
                }
                next = rest.map(advance);
            }
        }
        lane.await?
    }

    /// A step's good rows, once the ledger has them.
    async fn finish(&self, piece: usize, step: Step) -> Result<(RecordBatch, Option<Box<dyn Part>>)> {
        let (Parsed { batch, rejected }, rest) = match step {
            Step::Joined(batch) => return Ok((batch, None)),
            Step::Ready(rows) => (rows, None),
            Step::Running(task) => task.await??,
        };
        self.ledger.lock().record(piece, batch.num_rows(), rejected);
        Ok((batch, rest))
    }
}
