//! Windows over a partition that does not fit in memory, a block of rows at a time.
//!
//! A frame's bounded end reaches no further than the next block. Beyond that, one row stands for each whole block: its
//! sum for SUM, its least value for MIN, and so on. The usual evaluation of that short list gives the block's results.

use std::ops::Range;
use std::sync::Arc;

use slipher_error::Result;
use slipher_expression::Rows;
use slipher_plan::{AggregateFunction, WindowCall, WindowFunction};
use slipher_types::{Repr, SqlType, Value};
use slipher_vector::Vector;

use super::frames::{Layout, is_per_partition};
use super::{WindowSpec, functions};
use crate::sort::{Columns, compare_rows, equal_runs};
use crate::source::Source;
use crate::spill::{Frame, Spill};

const BLOCK_ROWS: usize = 8192;

impl WindowSpec {
    /// Whether all calls can be evaluated by blocks.
    pub(super) fn has_blocks(&self) -> bool {
        self.calls.iter().all(|(_, call)| is_rank(call) || summary(call).is_some())
    }
}

fn is_rank(call: &WindowCall) -> bool {
    let has_fixed_tiles = call.function == WindowFunction::Ntile && call.args[0].as_literal().is_some();
    call.function == WindowFunction::RowNumber || functions::needs_peers(call) || has_fixed_tiles
}

/// The call that makes the row which stands for a block.
fn summary(call: &WindowCall) -> Option<WindowCall> {
    use AggregateFunction::{AnyValue, BitAnd, BitOr, Count, Max, Min, Sum};
    use WindowFunction::{Aggregate, FirstValue, Lag, LastValue, Lead, RatioToReport};
    let is_near = |offset: i64| offset.unsigned_abs() <= BLOCK_ROWS as u64;
    let offset = || match call.args.get(1).map(|offset| offset.as_literal()) {
        None => Some(1),
        Some(Some(Value::Int(offset))) => i64::try_from(*offset).ok(),
        Some(_) => None,
    };
    let function = match call.function {
        Lag | Lead if !offset().is_some_and(|offset| is_near(offset) && (offset == 1 || !call.ignore_nulls)) => None,
        Lag => Some(LastValue),
        Lead => Some(FirstValue),
        _ if ![call.frame.0, call.frame.1].into_iter().flatten().all(is_near) => None,
        Aggregate(Count | Sum) | RatioToReport => Some(Aggregate(Sum)),
        Aggregate(Min | Max | BitAnd | BitOr | AnyValue) | FirstValue | LastValue => Some(call.function),
        _ => None,
    }?;
    let ty = match operand_type(call) {
        ty if function == Aggregate(Sum) && ty.repr() == Repr::Int => SqlType::decimal(38, 0),
        ty => ty,
    };
    Some(WindowCall { function, args: Vec::new(), frame: (None, None), ignore_nulls: call.ignore_nulls, ty })
}

fn is_count(call: &WindowCall) -> bool {
    call.function == WindowFunction::Aggregate(AggregateFunction::Count)
}

fn operand_type(call: &WindowCall) -> SqlType {
    call.args.first().filter(|_| !is_count(call)).map_or(SqlType::BigInt, |argument| argument.ty)
}

fn one_partition(rows: usize) -> Layout {
    Layout { rows, partitions: std::iter::once(0..rows).collect() }
}

pub struct LongPartition {
    spec: Arc<WindowSpec>,
    spill: Arc<Spill>,
    blocks: Vec<Block>,
    /// For each call, the row that stands for each block.
    summaries: Vec<Vec<Vector>>,
    unwritten: Vec<Columns>,
    /// The last row of the last block.
    last: Option<Columns>,
    rows: usize,
}

struct Block {
    frame: Frame,
    first_row: usize,
    /// The rows of the partition that tie with the block's first, and with its last.
    peers: [Range<usize>; 2],
    /// The dense rank of its first row, and of its last.
    dense_ranks: [usize; 2],
}

impl LongPartition {
    pub fn new(spec: &Arc<WindowSpec>, spill: &Arc<Spill>) -> Self {
        let (spec, spill, summaries) = (Arc::clone(spec), Arc::clone(spill), vec![Vec::new(); spec.calls.len()]);
        Self { spec, spill, blocks: Vec::new(), summaries, unwritten: Vec::new(), last: None, rows: 0 }
    }

    pub fn add(&mut self, rows: Columns) -> Result<()> {
        self.unwritten.push(rows);
        if self.unwritten.iter().map(|rows| rows.rows).sum::<usize>() >= BLOCK_ROWS { self.write() } else { Ok(()) }
    }

    fn write(&mut self) -> Result<()> {
        let (spec, first_row) = (Arc::clone(&self.spec), self.rows);
        let columns = Columns::concat(std::mem::take(&mut self.unwritten), &spec.shape.fields)?;
        for ((_, call), summaries) in spec.calls.iter().zip(&mut self.summaries) {
            if let Some(summary) = summary(call).filter(|_| !is_rank(call)) {
                let (values, whole) = (operand(&spec, call, &columns), one_partition(columns.rows));
                summaries.push(functions::evaluate(&summary, Some(&values), None, &whole, &[])?.with_own_strings());
            }
        }
        let runs = peers(&spec, &columns);
        let placed = |run: &Range<usize>| first_row + run.start..first_row + run.end;
        let mut peers = [placed(&runs[0]), placed(&runs[runs.len() - 1])];
        let last = self.last.replace(columns.slice(columns.rows - 1..columns.rows).with_own_strings());
        let goes_on = last.is_some_and(|last| compare_rows(&spec.shape.keys, &last, 0, &columns, 0).is_eq());
        let dense_rank = self.blocks.last().map_or(0, |block| block.dense_ranks[1]) + usize::from(!goes_on);
        if let Some(before) = self.blocks.last().filter(|_| goes_on) {
            let start = before.peers[1].start;
            peers.iter_mut().filter(|run| run.start == first_row).for_each(|run| run.start = start);
        }
        self.rows += columns.rows;
        let dense_ranks = [dense_rank, dense_rank + runs.len() - 1];
        self.blocks.push(Block { frame: self.spill.write(columns)?, first_row, peers, dense_ranks });
        Ok(())
    }

    pub fn into_source(mut self) -> Result<Source> {
        if !self.unwritten.is_empty() {
            self.write()?;
        }
        let mut after: Option<Range<usize>> = None;
        for run in self.blocks.iter_mut().rev().flat_map(|block| block.peers.iter_mut().rev()) {
            run.end = after.filter(|after| after.start == run.start).map_or(run.end, |after| after.end);
            after = Some(run.clone());
        }
        let blocks = if self.spec.one_row_each { 1 } else { self.blocks.len() };
        Ok(Source::jobs(blocks, usize::MAX, move |block| self.evaluate(block)))
    }

    fn evaluate(&self, at: usize) -> Result<Rows> {
        let near = at.saturating_sub(1)..self.blocks.len().min(at + 2);
        let mut blocks =
            self.blocks[near.clone()].iter().map(|block| block.frame.read()).collect::<Result<Vec<_>>>()?;
        let own = at - near.start;
        let mut results = Vec::new();
        for ((_, call), summaries) in self.spec.calls.iter().zip(&self.summaries) {
            if is_rank(call) {
                results.push(self.ranks(call, &self.blocks[at], &blocks[own])?);
                continue;
            }
            let values: Vec<_> = blocks.iter().map(|block| operand(&self.spec, call, block)).collect();
            let parts: Vec<_> = summaries[..near.start].iter().chain(&values).chain(&summaries[near.end..]).collect();
            let first = near.start + blocks[..own].iter().map(|block| block.rows).sum::<usize>();
            let values = Vector::concat(&parts, operand_type(call))?;
            results.push(evaluate_rows(call, &values, first..first + blocks[own].rows)?);
        }
        Ok(self.spec.output(blocks.swap_remove(own), results))
    }

    fn ranks(&self, call: &WindowCall, block: &Block, columns: &Columns) -> Result<Vector> {
        let runs = peers(&self.spec, columns);
        let rows = runs.iter().enumerate().flat_map(|(number, run)| {
            let peers = match number {
                0 => block.peers[0].clone(),
                _ if number + 1 == runs.len() => block.peers[1].clone(),
                _ => block.first_row + run.start..block.first_row + run.end,
            };
            run.clone().map(move |row| (block.first_row + row, peers.clone(), block.dense_ranks[0] + number))
        });
        let ints = |values: Vec<usize>| Vector::ints(values.into_iter().map(|value| value as i64).collect(), None);
        let ratios = |parts: Vec<usize>, whole: usize| {
            Vector::floats(parts.into_iter().map(|part| part as f64 / whole.max(1) as f64).collect(), None)
        };
        Ok(match call.function {
            WindowFunction::RowNumber => ints(rows.map(|(row, ..)| row + 1).collect()),
            WindowFunction::Rank => ints(rows.map(|(_, peers, _)| peers.start + 1).collect()),
            WindowFunction::DenseRank => ints(rows.map(|(.., number)| number).collect()),
            WindowFunction::PercentRank => ratios(rows.map(|(_, peers, _)| peers.start).collect(), self.rows - 1),
            WindowFunction::CumeDist => ratios(rows.map(|(_, peers, _)| peers.end).collect(), self.rows),
            _ => {
                let tiles = functions::tile_count(&operand(&self.spec, call, columns), 0)?;
                ints(rows.map(|(row, ..)| functions::tile_of(row, self.rows, tiles)).collect())
            }
        })
    }
}

fn peers(spec: &WindowSpec, columns: &Columns) -> Vec<Range<usize>> {
    equal_runs(spec.shape.keys.iter().map(|key| &columns.vectors[key.column]), columns.rows)
}

/// A call's first argument. For COUNT it is 1 or 0, so that counts add up as sums do.
fn operand(spec: &WindowSpec, call: &WindowCall, columns: &Columns) -> Vector {
    match call.args.first().and_then(|argument| spec.argument(argument, columns)) {
        Some(values) if !is_count(call) => values.into_owned(),
        values => {
            let is_null = |row| values.as_ref().is_some_and(|values| values.is_null(row));
            Vector::ints((0..columns.rows).map(|row| i64::from(!is_null(row))).collect(), None)
        }
    }
}

/// A call's results for some `rows` of a list of `values`.
fn evaluate_rows(call: &WindowCall, values: &Vector, rows: Range<usize>) -> Result<Vector> {
    let layout = one_partition(values.rows());
    let function = if is_count(call) { WindowFunction::Aggregate(AggregateFunction::Sum) } else { call.function };
    let mut results = if let WindowFunction::Aggregate(aggregate) = function {
        // Only these rows' frames, as the sum of another might overflow where no real one does.
        let frames = layout.frames(call);
        let frames = if is_per_partition(call) { &frames[..] } else { &frames[rows.clone()] };
        super::aggregates::evaluate(aggregate, call, Some(values), frames)?
    } else {
        let offset =
            call.args.get(1).and_then(|offset| Some(Vector::constant(offset.as_literal()?, offset.ty, layout.rows)));
        let all = functions::evaluate(call, Some(values), offset.as_ref(), &layout, &[])?;
        if is_per_partition(call) { all } else { all.slice(rows.clone()) }
    };
    if is_count(call) {
        results = Vector::ints(
            (0..results.rows()).map(|row| if results.is_null(row) { 0 } else { results.as_ints()[row] }).collect(),
            None,
        );
    }
    Ok(if is_per_partition(call) { results.take(&vec![0; rows.len()]) } else { results })
}
