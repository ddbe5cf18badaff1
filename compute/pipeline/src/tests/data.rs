//! Seeded tables whose columns reach each of the fast paths, held both as segments and as Arrow.

use std::sync::Arc;

use arrow::array::RecordBatch;
use rand::prelude::*;
use slipher_catalog::*;
use slipher_plan::{Field, Operator, Plan, Scan, Slot, arrow_schema};
use slipher_storage::{Piece, RowRef, encode_segment};
use slipher_types::{Repr, SqlType, Value, pow10};
use slipher_vector::Vector;

/// How a column's values are spread. Tables made from the same shapes have keys in common.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub ty: SqlType,
    distinct: i64,
    stride: i128,
    nulls: f64,
    order: Order,
}

#[derive(Clone, Copy, Debug)]
enum Order {
    Uniform,
    Skewed,
    Ascending,
}

impl Shape {
    pub fn random(rng: &mut StdRng) -> Self {
        let distinct = *[1, 3, 40, 3000, 30_000].choose(rng).unwrap();
        let kinds = [
            (SqlType::Integer, 1),
            (SqlType::Integer, 7),
            (SqlType::BigInt, 1_000_003),
            (SqlType::BigInt, i128::from(i64::MAX / distinct) * 2 - 2),
            (SqlType::decimal(38, 2), 3),
            (SqlType::decimal(38, 2), pow10(24)),
            (SqlType::Double, 1),
            (SqlType::Varchar(20), 1),
        ];
        let (ty, stride) = *kinds.choose(rng).unwrap();
        let order = *[Order::Uniform, Order::Skewed, Order::Ascending].choose(rng).unwrap();
        Self { ty, distinct, stride, nulls: *[0.0, 0.0, 0.0001, 0.2].choose(rng).unwrap(), order }
    }

    pub fn is_selective(&self) -> bool {
        self.distinct >= 3000 && self.nulls < 0.1 && !matches!(self.order, Order::Skewed)
    }

    /// The value for a row that is `progress` of the way through its table.
    pub fn value(&self, progress: f64, rng: &mut StdRng) -> Value {
        let fraction = match self.order {
            Order::Uniform => rng.random(),
            Order::Skewed => rng.random::<f64>().powi(6),
            Order::Ascending => progress,
        };
        let number = i128::from((fraction * self.distinct as f64) as i64 - self.distinct / 2) * self.stride;
        match self.ty.repr() {
            _ if rng.random_bool(self.nulls) => Value::Null,
            Repr::Int => Value::Int(number),
            Repr::Float => Value::Float(number as f64 / 4.0),
            Repr::Text => Value::Text(format!("k{number}")),
        }
    }
}

pub struct TestTable {
    pub fields: Vec<Field>,
    pub scan: Plan,
    pub batch: RecordBatch,
}

impl TestTable {
    pub async fn new(shapes: &[Shape], rows: usize, first_slot: u32, rng: &mut StdRng) -> Self {
        let column = |shape: &Shape| {
            let values: Vec<Value> = (0..rows).map(|row| shape.value(row as f64 / rows as f64, rng)).collect();
            (Vector::from_values(&values, shape.ty), shape.ty)
        };
        Self::of(shapes.iter().map(column).collect(), first_slot, rng).await
    }

    pub async fn of(vectors: Vec<(Vector, SqlType)>, first_slot: u32, rng: &mut StdRng) -> Self {
        let field = |((vector, ty), slot)| (vector, Field { slot: Slot(slot), ty });
        let (vectors, fields): (Vec<Vector>, Vec<Field>) = vectors.into_iter().zip(first_slot..).map(field).unzip();
        let rows = vectors[0].rows();
        let column = |(field, id): (&Field, u16)| Column::new(ColumnId(id), format!("c{id}"), field.ty);
        let columns: Vec<Column> = fields.iter().zip(0..).map(column).collect();
        let arrays = vectors.iter().zip(&fields).map(|(vector, field)| vector.to_arrow(field.ty).unwrap()).collect();

        let pieces: Arc<[Piece]> = Arc::new([Piece::new(vectors)]);
        let all: Vec<RowRef> = (0..rows as u32).map(|row| RowRef { piece: 0, row }).collect();
        let mut segments = Vec::new();
        for rows in all.chunks(rows.div_ceil(rng.random_range(1..8)).max(1)) {
            let id = SegmentId(rng.random());
            let encoded = encode_segment(id, &columns, Arc::clone(&pieces), rows.to_vec(), 1).await.unwrap();
            let (zones, data) = (encoded.zones, SegmentData::Inline(encoded.bytes));
            segments.push(Arc::new(Segment {
                number: 0,
                deletes: None,
                id,
                rows: rows.len() as u32,
                buckets: BucketRange::ALL,
                zones,
                data,
            }));
        }
        let read = fields.iter().zip(&columns).map(|(field, column)| (field.slot, column.id)).collect();
        let table = TableLayout {
            id: TableId(1),
            name: "t".into(),
            columns,
            dist_style: DistStyle::Even,
            sort_key: Vec::new(),
            interleaved: false,
        };
        let scan = Plan::new(
            Operator::Scan(Scan { table: table.into(), columns: read, segments, replicated: false, external: None }),
            [],
        );
        Self { batch: RecordBatch::try_new(arrow_schema(&fields), arrays).unwrap(), fields, scan }
    }
}
