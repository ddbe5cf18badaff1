//! SQL's order, for DataFusion's operators.
//!
//! They compare text byte for byte and tell the two zeros apart, so such keys pass through [`Comparable`] first.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Float32Type, Float64Type, Schema};
use datafusion::error::Result as DataFusionResult;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::{ColumnarValue, PhysicalExpr};
use slipher_error::Result;
use slipher_plan::{SortKey, arrow_schema};
use slipher_types::{Repr, Value, significant};

/// `None` if there are no keys.
pub fn ordering(schema: &Schema, keys: &[SortKey]) -> Result<Option<LexOrdering>> {
    let expr = |&SortKey { field, descending, nulls_first }| {
        let column: Physical = Arc::new(Column::new_with_schema(arrow_schema(&[field]).field(0).name(), schema)?);
        let key = if field.ty.repr() == Repr::Int { column } else { Arc::new(Comparable(column)) };
        Ok(PhysicalSortExpr::new(key, SortOptions { descending, nulls_first }))
    };
    Ok(LexOrdering::new(keys.iter().map(expr).collect::<Result<Vec<_>>>()?))
}

type Physical = Arc<dyn PhysicalExpr>;

/// Values whose order in Arrow is that of its input's in SQL.
#[derive(Debug, Eq)]
struct Comparable(Physical);

fn comparable(array: ArrayRef) -> ArrayRef {
    match array.data_type() {
        DataType::Utf8 if array.as_string::<i32>().iter().flatten().any(|text| text.ends_with(' ')) => {
            let texts = array.as_string::<i32>().iter();
            Arc::new(StringArray::from_iter(texts.map(|text| text.map(|t| &t[..significant(t.as_bytes()).len()]))))
        }
        DataType::Float32 => {
            let canonical = |value: f32| if value.is_nan() { f32::NAN.abs() } else { value + 0.0 };
            Arc::new(array.as_primitive::<Float32Type>().unary::<_, Float32Type>(canonical))
        }
        DataType::Float64 => {
            Arc::new(array.as_primitive::<Float64Type>().unary::<_, Float64Type>(Value::canonical_float))
        }
        _ => array,
    }
}

// Neither can be derived for a field that is an `Arc<dyn _>`.
impl PartialEq for Comparable {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq(&other.0)
    }
}

impl Hash for Comparable {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl fmt::Display for Comparable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "comparable({})", self.0)
    }
}

impl PhysicalExpr for Comparable {
    fn data_type(&self, schema: &Schema) -> DataFusionResult<DataType> {
        self.0.data_type(schema)
    }

    fn nullable(&self, _: &Schema) -> DataFusionResult<bool> {
        Ok(true)
    }

    fn evaluate(&self, batch: &RecordBatch) -> DataFusionResult<ColumnarValue> {
        Ok(ColumnarValue::Array(comparable(self.0.evaluate(batch)?.into_array(batch.num_rows())?)))
    }

    fn children(&self) -> Vec<&Physical> {
        vec![&self.0]
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Physical>) -> DataFusionResult<Physical> {
        Ok(Arc::new(Self(children.remove(0))))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
