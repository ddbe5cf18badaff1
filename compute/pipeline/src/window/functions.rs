//! Ranking and navigation, over a run of whole partitions.

use std::ops::Range;

use slipher_error::{Error, Result, bail};
use slipher_plan::{WindowCall, WindowFunction};
use slipher_vector::{Vector, positions};

use super::aggregates;
use super::frames::Layout;
use crate::keys::NONE;

pub fn needs_peers(call: &WindowCall) -> bool {
    use WindowFunction::{CumeDist, DenseRank, PercentRank, Rank};
    matches!(call.function, Rank | DenseRank | PercentRank | CumeDist)
}

/// A value for each row, or for each partition if the call [is per partition](super::frames::is_per_partition).
///
/// `values` is the first argument, and `offsets` the second of a function that navigates. `peers` are the rows that tie.
pub fn evaluate(
    call: &WindowCall,
    values: Option<&Vector>,
    offsets: Option<&Vector>,
    layout: &Layout,
    peers: &[Range<usize>],
) -> Result<Vector> {
    let ints = |values| Vector::ints(values, None);
    let ratio = |part: usize, whole: usize| part as f64 / whole.max(1) as f64;
    Ok(match (call.function, values) {
        (WindowFunction::RowNumber, _) => ints(layout.each_row(|row, all| (row - all.start + 1) as i64)),
        (WindowFunction::Rank, _) => ints(by_peers(layout, peers, |own, all, _| (own.start - all.start + 1) as i64)),
        (WindowFunction::DenseRank, _) => ints(by_peers(layout, peers, |_, _, number| number)),
        (WindowFunction::PercentRank, _) => {
            Vector::floats(by_peers(layout, peers, |own, all, _| ratio(own.start - all.start, all.len() - 1)), None)
        }
        (WindowFunction::CumeDist, _) => {
            Vector::floats(by_peers(layout, peers, |own, all, _| ratio(own.end - all.start, all.len())), None)
        }
        (WindowFunction::Aggregate(function), _) => aggregates::evaluate(function, call, values, &layout.frames(call))?,
        (WindowFunction::RatioToReport, Some(values)) => aggregates::ratio_to_report(values, layout),
        (WindowFunction::Ntile, Some(tiles)) => ntile(tiles, layout)?,
        (WindowFunction::Lag | WindowFunction::Lead, Some(values)) => shift(call, values, offsets, layout),
        (_, Some(values)) => within_frame(call, values, offsets, layout)?,
        (function, None) => return Err(Error::internal(format_args!("{function:?} has no argument"))),
    })
}

/// Gives all rows that tie the value that `f` makes of them, their partition, and their number within it.
fn by_peers<T: Copy>(
    layout: &Layout,
    peers: &[Range<usize>],
    f: impl Fn(&Range<usize>, &Range<usize>, i64) -> T,
) -> Vec<T> {
    let (mut results, mut peers) = (Vec::with_capacity(layout.rows), peers.iter().peekable());
    for partition in &layout.partitions {
        for (own, number) in std::iter::from_fn(|| peers.next_if(|own| own.end <= partition.end)).zip(1..) {
            results.resize(own.end, f(own, partition, number));
        }
    }
    results
}

/// The number of tiles is that in a partition's first row.
fn ntile(tiles: &Vector, layout: &Layout) -> Result<Vector> {
    let mut results = Vec::with_capacity(layout.rows);
    for partition in &layout.partitions {
        let (rows, tiles) = (partition.len(), tile_count(tiles, partition.start)?);
        results.extend((0..rows).map(|row| tile_of(row, rows, tiles) as i64));
    }
    Ok(Vector::ints(results, None))
}

pub fn tile_count(tiles: &Vector, row: usize) -> Result<usize> {
    match usize::try_from(tiles.as_ints()[row]) {
        Ok(count @ 1..) if !tiles.is_null(row) => Ok(count),
        _ => bail!(INVALID_PARAMETER_VALUE, "argument of ntile must be greater than zero"),
    }
}

/// The first tiles take one row more than the others.
#[inline]
pub fn tile_of(row: usize, rows: usize, tiles: usize) -> usize {
    let (size, larger) = (rows / tiles, rows % tiles);
    1 + if row < larger * (size + 1) { row / (size + 1) } else { (row - larger) / size }
}

/// The rows that a function may land on: all, or those that are not NULL.
enum Candidates {
    All,
    /// `before` has, for each row and for the end, how many of `rows` come before it.
    Some {
        rows: Vec<u32>,
        before: Vec<usize>,
    },
}

impl Candidates {
    fn new(call: &WindowCall, values: &Vector) -> Self {
        let Some(nulls) = values.nulls.as_ref().filter(|_| call.ignore_nulls) else { return Self::All };
        let rows = positions(&nulls.iter().map(|null| !null).collect::<Vec<_>>());
        Self::Some { rows, before: aggregates::running(nulls.iter().map(|&null| usize::from(!null))) }
    }

    /// The one that follows `skip` others within `range`, counted from its start or its end.
    #[inline]
    fn nth(&self, range: Range<usize>, skip: usize, from_end: bool) -> u32 {
        let pick = |mut range: Range<usize>| if from_end { range.nth_back(skip) } else { range.nth(skip) };
        match self {
            Self::All => pick(range).map_or(NONE, |row| row as u32),
            Self::Some { rows, before } => pick(before[range.start]..before[range.end]).map_or(NONE, |at| rows[at]),
        }
    }
}

/// LAG and LEAD. A negative offset looks the other way.
fn shift(call: &WindowCall, values: &Vector, offsets: Option<&Vector>, layout: &Layout) -> Vector {
    let (candidates, is_lag) = (Candidates::new(call, values), call.function == WindowFunction::Lag);
    let target = |row: usize, partition: &Range<usize>, offset: i64| match offset.unsigned_abs() as usize {
        0 => row as u32,
        distance if is_lag == (offset > 0) => candidates.nth(partition.start..row, distance - 1, true),
        distance => candidates.nth(row + 1..partition.end, distance - 1, false),
    };
    let rows = match offsets.map(|offsets| (offsets, offsets.as_ints())) {
        Some((vector, offsets)) => {
            layout.each_row(|row, all| if vector.is_null(row) { NONE } else { target(row, all, offsets[row]) })
        }
        None => layout.each_row(|row, all| target(row, all, 1)),
    };
    pick(values, rows)
}

/// FIRST_VALUE, LAST_VALUE and NTH_VALUE.
fn within_frame(call: &WindowCall, values: &Vector, offsets: Option<&Vector>, layout: &Layout) -> Result<Vector> {
    let (candidates, from_end) = (Candidates::new(call, values), call.function == WindowFunction::LastValue);
    let target = |(row, frame)| match offsets.map_or(Some(1), |all| (!all.is_null(row)).then(|| all.as_ints()[row])) {
        Some(offset @ 1..) => Ok(candidates.nth(frame, offset as usize - 1, from_end)),
        Some(_) => bail!(INVALID_PARAMETER_VALUE, "argument of nth_value must be greater than zero"),
        None => Ok(NONE),
    };
    Ok(pick(values, layout.frames(call).into_iter().enumerate().map(target).collect::<Result<_>>()?))
}

/// The values of `rows`, and NULL for each that is [`NONE`].
pub fn pick(values: &Vector, mut rows: Vec<u32>) -> Vector {
    let mut nulls: Vec<bool> = rows.iter().map(|&row| row == NONE).collect();
    rows.iter_mut().for_each(|row| *row = if *row == NONE { 0 } else { *row });
    let picked = values.take(&rows);
    nulls.iter_mut().zip(picked.nulls.iter().flatten()).for_each(|(null, own)| *null |= own);
    Vector { values: picked.values, nulls: nulls.contains(&true).then_some(nulls) }
}
