//! Bulk ingest: the client's batches become a Parquet file, which a COPY FROM STDIN loads as it would any other.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::sql::{CommandStatementIngest, TableExistsOption, TableNotExistOption};
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use slipher_error::{Error, Result, bail, err};
use slipher_parser::quote_identifier;
use slipher_session::{Response, Session};
use slipher_types::{SqlType, Style, text};
use slipher_vector::Vector;

use crate::parameters::{next_batch, sql_type};
use crate::results::arrow_type;

/// Nodes load row groups in parallel, and the leader holds one at a time.
const ROW_GROUP_BYTES: usize = 16 << 20;
/// A dictionary or a column of NULLs may stand for much more than it takes, so batches are converted in slices.
const SLICE_ROWS: usize = 4096;

/// Gives the number of rows. Nothing is committed: all of it is part of the session's transaction.
pub async fn ingest(
    session: &Session,
    request: &CommandStatementIngest,
    mut upload: FlightRecordBatchStream,
) -> Result<u64> {
    if let Some(option) = request.options.keys().next() {
        return Err(Error::not_supported(format_args!("the ingest option \"{option}\"")));
    }
    let first = next_batch(&mut upload).await?;
    let Some(schema) = upload.schema().filter(|schema| !schema.fields().is_empty()).cloned() else {
        bail!(PROTOCOL_VIOLATION, "the data to ingest has no columns");
    };
    let columns: Vec<_> = schema.fields().iter().map(|field| column(field)).collect::<Result<_>>()?;
    let table = table_name(session, request).await?;
    let names: Vec<_> = columns.iter().map(|(field, _)| quote_identifier(field.name())).collect();
    let definitions: Vec<_> = names.iter().zip(&columns).map(|(name, (_, ty))| format!("{name} {ty}")).collect();
    let copy = format!("copy {table} ({}) from stdin format parquet serializetojson", names.join(", "));

    let mut statements =
        session.parse(&format!("{} {copy}", preparation(request, &table, &definitions.join(", "))?)).await?;
    let copy = statements.pop().ok_or_else(|| Error::internal("an ingest has no COPY"))?;
    for statement in statements {
        session.execute(&statement, Vec::new(), false).await?;
    }
    let rest =
        stream::try_unfold(upload, async |mut upload| Ok(next_batch(&mut upload).await?.map(|batch| (batch, upload))));
    let written = Arc::new(Schema::new(columns.into_iter().map(|(field, _)| field).collect::<Vec<_>>()));
    let file = as_parquet(written, stream::iter(first.map(Ok)).chain(rest))?.boxed();
    let outcome = session.execute(&copy.with_upload(|_| file), Vec::new(), false).await?;
    // tonic shows an upload that its client cancelled as one that has ended, and drops this call only when it next waits.
    tokio::task::yield_now().await;
    Ok(if let Response::Command(tag) = outcome.response { tag.rows.unwrap_or(0) } else { 0 })
}

/// The field as it is written to the file, and the type of a column for it.
fn column(field: &Field) -> Result<(Field, SqlType)> {
    let (ty, written) = match field.data_type() {
        nested @ (DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..)) => {
            (SqlType::Super, nested.clone())
        }
        nested @ (DataType::Struct(_) | DataType::Map(..)) => (SqlType::Super, nested.clone()),
        plain => sql_type(plain).map(|ty| (ty, if is_interval(ty) { DataType::Utf8 } else { arrow_type(ty) }))?,
    };
    Ok((Field::new(field.name(), written, true), ty))
}

async fn table_name(session: &Session, request: &CommandStatementIngest) -> Result<String> {
    let [catalog, schema] =
        [&request.catalog, &request.schema].map(|name| name.clone().filter(|name| !name.is_empty()));
    let schema = match (request.temporary, schema) {
        (true, None) if catalog.is_none() => "pg_temp".to_owned(),
        (true, _) => bail!(
            INVALID_TABLE_DEFINITION,
            "a temporary table cannot be in a catalog or a schema of the client's choice"
        ),
        (false, Some(schema)) => schema,
        // Named, so that a temporary table of the same name is not taken for it.
        (false, None) => slipher_metadata::current_schema(session).await?,
    };
    let parts: Vec<_> = catalog.iter().chain([&schema, &request.table]).map(|part| quote_identifier(part)).collect();
    Ok(parts.join("."))
}

/// The statements that leave the table ready, or fail as the request asks.
fn preparation(request: &CommandStatementIngest, table: &str, columns: &str) -> Result<String> {
    use {TableExistsOption as IfPresent, TableNotExistOption as IfAbsent};
    let options = request.table_definition_options.unwrap_or_default();
    let create = format!("create table {table} ({columns});");
    Ok(match (options.if_not_exist(), options.if_exists()) {
        (IfAbsent::Create, IfPresent::Fail) => create,
        (IfAbsent::Create, IfPresent::Append) => format!("create table if not exists {table} ({columns});"),
        (IfAbsent::Create, IfPresent::Replace) => format!("drop table if exists {table}; {create}"),
        (IfAbsent::Fail, IfPresent::Append) => String::new(),
        (IfAbsent::Fail, IfPresent::Replace) => format!("drop table {table}; {create}"),
        _ => {
            bail!(INVALID_PARAMETER_VALUE, "an ingest must say what to do both if the table exists and if it does not")
        }
    })
}

fn as_parquet(
    schema: SchemaRef,
    batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
) -> Result<impl Stream<Item = Result<Bytes>> + Send + 'static> {
    let plain =
        WriterProperties::builder().set_dictionary_enabled(false).set_statistics_enabled(EnabledStatistics::None);
    let mut writer = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(plain.build())).map_err(unfit)?;
    let slices = batches.map_ok(|batch| {
        let starts = (0..batch.num_rows()).step_by(SLICE_ROWS);
        stream::iter(starts).map(move |start| Ok(Some(batch.slice(start, SLICE_ROWS.min(batch.num_rows() - start)))))
    });
    Ok(slices.try_flatten().chain(stream::iter([Ok(None)])).map(move |slice: Result<_>| {
        match slice? {
            Some(slice) => writer.write(&converted(&slice, &schema)?).map_err(unfit)?,
            None => drop(writer.finish().map_err(unfit)?),
        }
        if writer.in_progress_size() >= ROW_GROUP_BYTES {
            writer.flush().map_err(unfit)?;
        }
        Ok(std::mem::take(writer.inner_mut()).into())
    }))
}

fn converted(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    let cast = |array: &ArrayRef, to: &DataType| cast_with_options(array, to, &strictly).map_err(unfit);
    let convert = |(array, field): (&ArrayRef, &Arc<Field>)| match sql_type(array.data_type()) {
        Ok(ty) if is_interval(ty) => {
            let values = Vector::from_arrow(&cast(array, &ty.arrow())?)?;
            let texts = (0..values.rows()).map(|row| text::format(&values.value(row), ty, &Style::default()));
            Ok(Arc::new(texts.collect::<StringArray>()) as ArrayRef)
        }
        _ => cast(array, field.data_type()),
    };
    let arrays = batch.columns().iter().zip(schema.fields()).map(convert).collect::<Result<_>>()?;
    RecordBatch::try_new(schema.clone(), arrays).map_err(unfit)
}

/// COPY reads these from Parquet only as text.
fn is_interval(ty: SqlType) -> bool {
    matches!(ty, SqlType::IntervalYearToMonth | SqlType::IntervalDayToSecond)
}

fn unfit(cause: impl std::fmt::Display) -> Error {
    err!(DATA_EXCEPTION, "cannot ingest the data: {cause}")
}
