//! `dynamodb://table` URLs: a parallel scan, at a share of the table's read capacity.

use std::time::Duration;

use futures::future::try_join_all;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use slipher_aws::{Account, Client, Service};
use slipher_error::{Result, bail};
use slipher_plan::{CopyOptions, SourceFile};
use tokio::time::{Instant, sleep_until};

use crate::Staging;
use crate::csv::Rows;

/// The read capacity that a table without a provisioned one has, by AWS's default quota.
const ON_DEMAND_UNITS: f64 = 40_000.0;
const BYTES_PER_SEGMENT: u64 = 32 << 20;
const MAX_SEGMENTS: u64 = 8;

type Item = Map<String, Value>;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    items: Vec<Item>,
    last_evaluated_key: Option<Value>,
    #[serde(default)]
    consumed_capacity: Value,
}

struct Scan<'a> {
    client: Client,
    table: &'a str,
    columns: &'a [String],
    rows: &'a Rows,
    segments: u64,
    /// For each segment.
    units_per_second: f64,
}

pub async fn stage(
    table: &str,
    read_ratio: u64,
    columns: &[String],
    options: &CopyOptions,
    rows: &Rows,
    staging: &Staging,
) -> Result<Vec<SourceFile>> {
    let client = Account::new(&options.authorization, options.region.as_deref())?.client(Service::DYNAMODB)?;
    let described: Value = client.call("DescribeTable", &json!({"TableName": table})).await?;
    let units = described["Table"]["ProvisionedThroughput"]["ReadCapacityUnits"].as_f64().filter(|units| *units > 0.0);
    let segments =
        (described["Table"]["TableSizeBytes"].as_u64().unwrap_or(0) / BYTES_PER_SEGMENT + 1).min(MAX_SEGMENTS);
    let units_per_second = units.unwrap_or(ON_DEMAND_UNITS) * read_ratio as f64 / 100.0 / segments as f64;
    let scan = Scan { client, table, columns, rows, segments, units_per_second };
    try_join_all((0..segments).map(|segment| scan.stage_segment(segment, staging))).await
}

impl Scan<'_> {
    async fn stage_segment(&self, segment: u64, staging: &Staging) -> Result<SourceFile> {
        let mut file = staging.create(format!("dynamodb://{}", self.table));
        let mut request = json!({
            "TableName": self.table,
            "Segment": segment,
            "TotalSegments": self.segments,
            "ConsistentRead": true,
            "ReturnConsumedCapacity": "TOTAL",
        });
        loop {
            let (asked, mut text) = (Instant::now(), Vec::new());
            let page: Page = self.client.call("Scan", &request).await?;
            page.items.iter().try_for_each(|item| self.write_row(item, &mut text))?;
            file.write(&text).await?;
            let Some(key) = page.last_evaluated_key else { return file.finish().await };
            request["ExclusiveStartKey"] = key;
            let units = page.consumed_capacity["CapacityUnits"].as_f64().unwrap_or_default();
            sleep_until(asked + Duration::try_from_secs_f64(units / self.units_per_second).unwrap_or_default()).await;
        }
    }

    /// An attribute that is missing is an empty field.
    fn write_row(&self, item: &Item, out: &mut Vec<u8>) -> Result<()> {
        for (at, column) in self.columns.iter().enumerate() {
            let mut matches = item.iter().filter(|(name, _)| name.eq_ignore_ascii_case(column));
            let text = match (matches.next(), matches.next()) {
                (None, _) => "",
                (Some((name, value)), None) => scalar(name, value)?,
                (Some((one, _)), Some((other, _))) => {
                    bail!(AMBIGUOUS_COLUMN, "the attributes \"{one}\" and \"{other}\" both match column \"{column}\"")
                }
            };
            self.rows.write_field(Some(text.as_bytes()), if at + 1 == self.columns.len() { b'\n' } else { b',' }, out);
        }
        Ok(())
    }
}

fn scalar<'a>(name: &str, value: &'a Value) -> Result<&'a str> {
    let Some(text) = value["S"].as_str().or(value["N"].as_str()) else {
        let kind = value.as_object().and_then(|value| value.keys().next()).map_or("?", String::as_str);
        bail!(
            DATATYPE_MISMATCH,
            "the attribute \"{name}\" is of DynamoDB's type {kind}, and only S and N can be loaded"
        );
    };
    Ok(text)
}
