//! Sorts against DataFusion's, with the values on which orders tend to differ.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::physical_plan::collect;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::prelude::SessionContext;
use rand::prelude::*;
use slipher_plan::*;
use slipher_types::{SqlType, Value};
use slipher_vector::Vector;

use super::data::{Shape, TestTable};
use super::{run, seeds};

/// Some random columns, and then one that numbers the rows.
pub async fn table(columns: usize, rows: usize, rng: &mut StdRng) -> TestTable {
    let mut vectors = Vec::new();
    for _ in 0..columns {
        let (shape, head) = (Shape::random(rng), *["", "a long head that all share é"].choose(rng).unwrap());
        let value = |row| match (shape.value(row as f64 / rows as f64, rng), rng.random_range(0..40)) {
            (Value::Text(_), 0) => "".into(),
            (Value::Text(text), odd) => Value::Text(format!("{head}{text}{}", ["  ", "\t", "\0", ""][odd.min(3)])),
            (Value::Float(_), odd @ ..5) => Value::Float([f64::NAN, -f64::NAN, -0.0, 0.0, f64::NEG_INFINITY][odd]),
            (Value::Int(_), odd @ ..2) if shape.ty == SqlType::BigInt => [i64::MIN, i64::MAX][odd].into(),
            (value, _) => value,
        };
        vectors.push((Vector::from_values(&(0..rows).map(value).collect::<Vec<_>>(), shape.ty), shape.ty));
    }
    vectors.push((Vector::ints((0..rows as i64).collect(), None), SqlType::BigInt));
    TestTable::of(vectors, 0, rng).await
}

pub fn random_keys(fields: &[Field], rng: &mut StdRng) -> Vec<SortKey> {
    fields.iter().map(|&field| SortKey { field, descending: rng.random(), nulls_first: rng.random() }).collect()
}

pub async fn stock_sort(batch: &RecordBatch, keys: &[SortKey]) -> RecordBatch {
    let source = MemorySourceConfig::try_new_exec(&[vec![batch.clone()]], batch.schema(), None).unwrap();
    let sort = SortExec::new(crate::ordering(&batch.schema(), keys).unwrap().unwrap(), source);
    concat_batches(&batch.schema(), &collect(Arc::new(sort), Arc::default()).await.unwrap()).unwrap()
}

/// Too little memory for 100,000 rows.
pub fn cramped() -> SessionContext {
    super::with_memory(2 << 20)
}

async fn assert_sorts(seed: u64, rows: usize, parts: &[(usize, Option<usize>)], context: &SessionContext) {
    let rng = &mut StdRng::seed_from_u64(seed);
    let table = table(rng.random_range(1..4), rows, rng).await;
    let keys = random_keys(&table.fields, rng);
    let expected = stock_sort(&table.batch, &keys).await;
    for &(offset, count) in parts {
        let sort = Operator::Sort { keys: keys.clone(), limit: count.map(|count| (offset + count) as u64) };
        let limit = Operator::Limit { offset: offset as u64, count: count.map(|count| count as u64) };
        let found = run(&table.scan.clone().then(sort).then(limit), 1 + seed as usize % 3, context).await.unwrap();
        let found = concat_batches(&expected.schema(), &found).unwrap();
        let offset = offset.min(rows);
        let expected = expected.slice(offset, count.unwrap_or(rows).min(rows - offset));
        // The numbers, as storage need not keep the sign of a NaN.
        assert!(found.columns().last() == expected.columns().last(), "seed {seed}, from {offset}, {count:?}");
        assert!(found.column(0).null_count() == expected.column(0).null_count());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn small_sorts_and_first_rows_match() {
    for seed in seeds() {
        let rows = [0, 1, 50, 700, 9000][seed as usize % 5];
        let parts = [(0, None), (0, Some(0)), (0, Some(1)), (3, Some(40)), (600, Some(2500)), (20_000, None)];
        assert_sorts(seed, rows, &parts, &SessionContext::new()).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn sorts_in_ranges_match() {
    for seed in seeds().step_by(8) {
        let parts = [(0, None), (0, Some(10)), (100_001, Some(7)), (40_000, Some(65_000)), (134_990, Some(20))];
        assert_sorts(seed, 135_000, &parts, &SessionContext::new()).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn sorts_that_do_not_fit_match() {
    for seed in [1, 2] {
        assert_sorts(seed, 110_000, &[(0, None), (100_001, Some(7)), (5, Some(90_000))], &cramped()).await;
    }
}
