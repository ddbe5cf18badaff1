use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::{Int32Type, i256};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use slipher_error::Result;
use slipher_plan::{CopyOptions, FileFormat};
use slipher_types::SqlType;

use super::{assert_fails, load};

fn options() -> CopyOptions {
    CopyOptions { format: FileFormat::Parquet, ..Default::default() }
}

fn file(array: impl Array + 'static) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter([("x", Arc::new(array) as ArrayRef)]).unwrap();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(100)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

async fn convert(array: impl Array + 'static, ty: SqlType) -> Result<String> {
    Ok(load(file(array), &[ty], &options(), 1).await?.join(","))
}

fn decimals(values: Vec<i128>, precision: u8, scale: i8) -> Decimal128Array {
    Decimal128Array::from(values).with_precision_and_scale(precision, scale).unwrap()
}

#[tokio::test]
async fn values_convert_exactly() -> Result<()> {
    assert_eq!(convert(Int8Array::from(vec![Some(-7), None]), SqlType::decimal(5, 2)).await?, "-7.00,NULL");
    assert_eq!(convert(UInt64Array::from(vec![u64::MAX]), SqlType::decimal(20, 0)).await?, u64::MAX.to_string());
    assert_eq!(convert(decimals(vec![-1200], 9, 3), SqlType::decimal(3, 1)).await?, "-1.2");
    let wide = Decimal256Array::from(vec![i256::from(15)]).with_precision_and_scale(50, 1)?;
    assert_eq!(convert(wide, SqlType::decimal(38, 30)).await?, format!("1.5{}", "0".repeat(29)));
    assert_eq!(convert(Float32Array::from(vec![1.5]), SqlType::Double).await?, "1.5");
    assert_eq!(
        convert(TimestampMillisecondArray::from(vec![-1]), SqlType::Timestamp).await?,
        "1969-12-31 23:59:59.999"
    );
    assert_eq!(
        convert(TimestampNanosecondArray::from(vec![1000]), SqlType::Timestamp).await?,
        "1970-01-01 00:00:00.000001"
    );
    assert_eq!(convert(Date32Array::from(vec![1]), SqlType::TimestampTz).await?, "1970-01-02 00:00:00+00");
    assert_eq!(convert(Time32MillisecondArray::from(vec![1500]), SqlType::Time).await?, "00:00:01.5");
    assert_eq!(convert(StringArray::from(vec![Some("\\N"), Some(""), None]), SqlType::Varchar(2)).await?, "\\N,,NULL");
    assert_eq!(convert(BinaryArray::from_iter_values(["2024-02-29"]), SqlType::Date).await?, "2024-02-29");
    assert_eq!(convert(NullArray::new(1), SqlType::Boolean).await?, "NULL");
    let rounding = CopyOptions { round_decimals: true, ..options() };
    assert_eq!(
        load(file(decimals(vec![-125, 124], 9, 2)), &[SqlType::decimal(3, 1)], &rounding, 1).await?,
        ["-1.3", "1.2"]
    );
    Ok(())
}

#[tokio::test]
async fn surplus_digits_are_cut() -> Result<()> {
    assert_eq!(convert(decimals(vec![1239, -1239], 9, 3), SqlType::decimal(5, 2)).await?, "1.23,-1.23");
    assert_eq!(
        convert(TimestampNanosecondArray::from(vec![1999, -1]), SqlType::Timestamp).await?,
        "1970-01-01 00:00:00.000001,1969-12-31 23:59:59.999999"
    );
    Ok(())
}

#[tokio::test]
async fn floats_load_into_exact_types_that_hold_them() -> Result<()> {
    let whole = Float64Array::from(vec![Some(-3.0), None, Some(2f64.powi(60))]);
    assert_eq!(convert(whole, SqlType::BigInt).await?, format!("-3,NULL,{}", 1u64 << 60));
    assert_eq!(convert(Float64Array::from(vec![7.0, 0.1]), SqlType::decimal(5, 2)).await?, "7.00,0.10");
    Ok(())
}

#[tokio::test]
async fn uuids_load_as_text() {
    let schema =
        parquet::schema::parser::parse_message_type("message m { required fixed_len_byte_array(16) u (UUID); }");
    let mut writer =
        parquet::file::writer::SerializedFileWriter::new(Vec::new(), Arc::new(schema.unwrap()), Arc::default())
            .unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let value = (0xf0..=0xff).collect::<Vec<u8>>().into();
    column.typed::<parquet::data_type::FixedLenByteArrayType>().write_batch(&[value], None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    let rows = load(writer.into_inner().unwrap(), &[SqlType::Varchar(36)], &options(), 1).await.unwrap();
    assert_eq!(rows, ["f0f1f2f3-f4f5-f6f7-f8f9-fafbfcfdfeff"]);
}

#[tokio::test]
async fn other_values_are_refused() {
    let late = Int32Array::from_iter_values((0..300).map(|row| if row == 164 { 32800 } else { row }));
    assert_fails(convert(late, SqlType::SmallInt).await, &["22003", "row 165, column \"c1\"", "32800"]);
    assert_fails(convert(decimals(vec![125], 9, 2), SqlType::Integer).await, &["22003", "1.25", "ROUNDEC"]);
    assert_fails(convert(Float64Array::from(vec![1.5]), SqlType::Integer).await, &["22003", "Float64", "integer"]);
    for beyond in [f64::NAN, f64::INFINITY, 1e300, 2147483648.0] {
        assert_fails(convert(Float64Array::from(vec![beyond]), SqlType::Integer).await, &["22003"]);
    }
    assert_fails(convert(decimals(vec![1 << 63], 19, 0), SqlType::decimal(19, 0)).await, &["22003"]);
    assert_fails(convert(TimestampNanosecondArray::from(vec![1]), SqlType::Date).await, &["22003", "TIMESTAMP"]);
    assert_fails(convert(Date32Array::from(vec![i32::MAX]), SqlType::Date).await, &["22008"]);
    assert_fails(convert(Float64Array::from(vec![0.1]), SqlType::Real).await, &["22003"]);
    assert_fails(convert(StringArray::from(vec!["abc"]), SqlType::Varchar(2)).await, &["22001", "abc"]);
    assert_fails(convert(Int64Array::from(vec![1]), SqlType::Timestamp).await, &["42804", "\"x\""]);
    let list = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1)])]);
    assert_fails(convert(list, SqlType::Integer).await, &["42804", "SUPER"]);
    assert_fails(load(file(NullArray::new(1)), &[SqlType::Date; 2], &options(), 1).await, &["22P04", "1 columns"]);
    assert_fails(load("1,2\n3,4\n5,6\n", &[SqlType::Date], &options(), 1).await, &["22P04", "not a valid Parquet"]);
}

#[tokio::test]
async fn row_groups_are_shared_between_tasks() {
    let rows = load(file(Int32Array::from_iter_values(0..5000)), &[SqlType::Integer], &options(), 3).await.unwrap();
    let mut rows: Vec<i32> = rows.iter().map(|row| row.parse().unwrap()).collect();
    rows.sort_unstable();
    assert!(rows.into_iter().eq(0..5000));
}

#[tokio::test]
async fn damage_is_never_an_internal_error() {
    let intact = file(StringArray::from(vec![Some("a"), None, Some("bc")]));
    for at in 0..intact.len().min(260) {
        let mut damaged = intact.clone();
        damaged[at] ^= 0x15;
        if let Err(error) = load(damaged, &[SqlType::Varchar(9)], &options(), 1).await {
            assert!(!error.state().code().starts_with("XX"), "byte {at}: {error:?}");
        }
    }
}
