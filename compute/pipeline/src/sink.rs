//! Where a pipeline's rows end up.

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use slipher_error::{Result, err};
use slipher_expression::Rows;
use slipher_plan::Field;
use tokio::sync::mpsc::Sender;

/// One worker's end of a pipeline.
pub trait Sink: Send + 'static {
    fn push(&mut self, rows: Rows) -> impl Future<Output = Result<()>> + Send;

    /// The worker has pushed the last rows of one of the source's units.
    fn end_unit(&mut self) -> Result<()> {
        Ok(())
    }

    /// The units that it asked for will not be kept apart after all. It has had no rows yet.
    fn forget_units(&mut self) {}
}

/// Hands rows to the operator above, and waits while that is behind.
#[derive(Clone)]
pub struct Output {
    fields: Vec<Field>,
    schema: SchemaRef,
    sender: Sender<datafusion::error::Result<RecordBatch>>,
}

impl Output {
    pub fn new(fields: Vec<Field>, schema: SchemaRef, sender: Sender<datafusion::error::Result<RecordBatch>>) -> Self {
        Self { fields, schema, sender }
    }
}

impl Sink for Output {
    async fn push(&mut self, mut rows: Rows) -> Result<()> {
        let columns = self.fields.iter().map(|field| rows.column(field.slot).to_arrow(field.ty));
        let columns = columns.collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows.count()));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?;
        self.sender.send(Ok(batch)).await.map_err(|_| err!(QUERY_CANCELED, "the query's rows are no longer wanted"))
    }
}
