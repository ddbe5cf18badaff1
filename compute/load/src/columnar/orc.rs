//! ORC files. The wanted columns of one stripe are in memory at a time, still compressed.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Array, Int64Array, StringArray};
use arrow::datatypes::Fields;
use orc_rust::array_decoder::NaiveStripeDecoder;
use orc_rust::error::OrcError;
use orc_rust::projection::ProjectionMask;
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use orc_rust::statistics::TypeStatistics;
use orc_rust::stripe::{Stripe, StripeMetadata};
use slipher_error::Result;

use super::orc_timestamps::Timestamps;
use super::{BATCH_ROWS, Group, Projection, Windows};
use crate::reader::Sink;
use crate::stream::check_expansion;

const FORMAT: &str = "ORC";

pub(super) fn read<'a>(
    file: Windows,
    project: impl FnOnce(&Fields) -> Result<Projection<'a>>,
    piece: Range<u64>,
    sink: &mut dyn Sink,
) -> Result<()> {
    let (metadata, fields) = describe(&file)?;
    let projection = project(&fields)?;
    let root = metadata.root_data_type();
    let column_of = |field: usize| root.children()[field].data_type().column_index();
    let root_read = root.project(&ProjectionMask::roots(root, projection.wanted.iter().map(|&field| column_of(field))));
    let wanted = projection.wanted.iter().map(|&field| (&fields[field], root.children()[field].data_type()));
    let timestamps = Timestamps::new(wanted);
    let mut rows_before = 0u64;
    for info in metadata.stripe_metadatas() {
        if piece.contains(&info.offset().min(projection.input.file.bytes - 1)) {
            let stripe = file.decode(FORMAT, || Stripe::new(&mut file.clone(), &metadata, &root_read, info))?;
            check_expansion(info.data_length(), file.decode(FORMAT, || Ok::<_, OrcError>(text_bytes(&stripe, info)))?)
                .map_err(|error| error.context(format_args!("\"{}\"", projection.input.file.place)))?;
            let schema = Arc::clone(&timestamps.schema_read);
            let mut batches = file.decode(FORMAT, || NaiveStripeDecoder::new(stripe, schema, BATCH_ROWS))?;
            let mut done = 0;
            while let Some(batch) = file.decode(FORMAT, || batches.next().transpose())? {
                projection.emit(&timestamps.corrected(&batch, info)?, rows_before + done, sink)?;
                done += batch.num_rows() as u64;
            }
            if done != info.number_of_rows() {
                return Err(
                    file.invalid(FORMAT, format_args!("a stripe has {done} of its {} rows", info.number_of_rows()))
                );
            }
        }
        rows_before = rows_before.saturating_add(info.number_of_rows());
    }
    Ok(())
}

/// What a stripe's strings and byte strings expand to, apart from those that are codes of a dictionary.
fn text_bytes(stripe: &Stripe, info: &StripeMetadata) -> u64 {
    let (mut columns, mut bytes) = (stripe.columns().to_vec(), 0u64);
    while let Some(column) = columns.pop() {
        if let Some(TypeStatistics::String { sum, .. } | TypeStatistics::Binary { sum }) =
            statistics(info, column.column_id() as usize)
            && column.dictionary_size() == 0
        {
            bytes = bytes.saturating_add(sum.unsigned_abs());
        }
        columns.extend(column.children());
    }
    bytes
}

pub(super) fn groups<'a>(
    file: &Windows,
    project: impl FnOnce(&Fields) -> Result<Projection<'a>>,
) -> Result<Vec<Group>> {
    let (metadata, fields) = describe(file)?;
    let projection = project(&fields)?;
    let column_of = |field: usize| metadata.root_data_type().children()[field].data_type().column_index();
    let group = |info: &StripeMetadata| {
        let place = (info.offset().min(projection.input.file.bytes - 1), info.number_of_rows(), info.data_length());
        projection.group(place, |field| bounds(info, column_of(field)), |_| None)
    };
    Ok(metadata.stripe_metadatas().iter().map(group).collect())
}

pub(super) fn fields(file: Windows) -> Result<Fields> {
    Ok(describe(&file)?.1)
}

fn describe(file: &Windows) -> Result<(FileMetadata, Fields)> {
    // The library takes whatever ends a file for its footer.
    let tail = file.decode(FORMAT, || file.get_bytes(file.len().saturating_sub(4), 3))?;
    if !tail.starts_with(FORMAT.as_bytes()) {
        return Err(file.invalid(FORMAT, "it does not end as one does"));
    }
    file.decode(FORMAT, || {
        let metadata = read_metadata(&mut file.clone())?;
        let fields = metadata.root_data_type().create_arrow_schema(&Default::default()).fields;
        Ok::<_, OrcError>((metadata, fields))
    })
}

pub(super) fn statistics(stripe: &StripeMetadata, column: usize) -> Option<&TypeStatistics> {
    stripe.column_statistics().get(column)?.type_statistics()
}

fn bounds(stripe: &StripeMetadata, column: usize) -> Option<ArrayRef> {
    Some(match statistics(stripe, column)? {
        TypeStatistics::Integer { min, max, .. } => Arc::new(Int64Array::from(vec![*min, *max])),
        TypeStatistics::Date { min, max } => Arc::new(Date32Array::from(vec![*min, *max])),
        TypeStatistics::String { lower_bound, upper_bound, is_exact_min: true, is_exact_max: true, .. } => {
            Arc::new(StringArray::from(vec![lower_bound.as_str(), upper_bound.as_str()]))
        }
        _ => return None,
    })
}
