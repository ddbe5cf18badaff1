//! What the catalog holds of delivery streams. `slipher-delivery` changes it, and a system view shows it.
//!
//! A stream is a log of numbered [`Chunk`]s. Its [`Intake`] counts what has been appended and its [`Progress`] what has
//! been delivered, so senders and the deliverer never conflict, and the backlog is their difference.

use serde::{Deserialize, Serialize};
use slipher_catalog::{Catalog, Parent, Resource};
use slipher_error::Result;

/// Its name is unique in the cluster.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stream {
    /// Names its other resources, so that a later stream of the same name inherits nothing.
    pub id: String,
    pub owner: u32,
    /// Starts at 1, and rises with each change of the settings.
    pub version: u64,
    pub created: i64,
    pub settings: Settings,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// What both prefixes follow. With a table, only the records that fail go there.
    pub url: Option<String>,
    pub role: Option<String>,
    pub prefix: String,
    pub error_prefix: String,
    pub table: Option<Table>,
    pub buffer_megabytes: u64,
    pub buffer_seconds: u64,
    pub backlog_megabytes: u64,
    /// The jq query that gives the partition keys.
    pub query: Option<String>,
    pub split: Option<Split>,
    /// What follows each record in an object.
    pub delimiter: Vec<u8>,
    pub compression: Compression,
    pub extension: Option<String>,
    pub time_zone: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            url: None,
            role: None,
            prefix: String::new(),
            error_prefix: String::new(),
            table: None,
            buffer_megabytes: 5,
            buffer_seconds: 300,
            backlog_megabytes: 1024,
            query: None,
            split: None,
            delimiter: Vec::new(),
            compression: Compression::None,
            extension: None,
            time_zone: None,
        }
    }
}

/// The parts of a COPY, in SQL, and where and as whom it runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Table {
    pub user: u32,
    pub database: u32,
    pub name: String,
    pub columns: Option<String>,
    pub options: String,
}

/// How one record holds several.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Split {
    Json,
    Delimited(Vec<u8>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compression {
    None,
    Gzip,
    Snappy,
    HadoopSnappy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub chunks: u64,
    pub records: u64,
    pub bytes: u64,
}

impl Totals {
    pub fn with(self, chunk: &Chunk) -> Self {
        Self { chunks: self.chunks + 1, records: self.records + chunk.records, bytes: self.bytes + chunk.bytes }
    }

    pub fn since(self, start: Self) -> Self {
        Self {
            chunks: self.chunks - start.chunks,
            records: self.records - start.records,
            bytes: self.bytes - start.bytes,
        }
    }
}

/// All that a stream has acknowledged.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Intake(pub Totals);

/// Records that were acknowledged together, in one blob of the store.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chunk {
    pub blob: String,
    pub arrived: i64,
    pub records: u64,
    pub bytes: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub delivered: Totals,
    /// The records that went to the error prefix.
    pub rejected: u64,
    pub last_delivery: Option<i64>,
    pub claim: Option<Claim>,
    /// The ids of the last claims that were replaced before they were delivered, newest first.
    pub abandoned: Vec<String>,
    /// Why the claim has not been delivered, and since when.
    pub failure: Option<(String, i64)>,
}

/// The delivery that is under way. It fixes the name and the content of every object, so repeating it adds nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub id: String,
    pub end: Totals,
    pub version: u64,
    pub settings: Settings,
}

impl Resource for Stream {
    const KIND: &'static str = "delivery stream";
}

impl Resource for Intake {
    const KIND: &'static str = "delivery stream intake";
}

impl Resource for Chunk {
    const KIND: &'static str = "delivery stream chunk";
}

impl Resource for Progress {
    const KIND: &'static str = "delivery stream progress";
}

impl Stream {
    pub fn intake(&self, catalog: &Catalog) -> Result<Totals> {
        Ok(catalog.resource::<Intake>(Parent::CLUSTER, &self.id)?.map(|held| held.value.0).unwrap_or_default())
    }

    pub fn progress(&self, catalog: &Catalog) -> Result<Progress> {
        Ok(catalog.resource::<Progress>(Parent::CLUSTER, &self.id)?.map(|held| held.value).unwrap_or_default())
    }

    pub fn backlog(&self, catalog: &Catalog) -> Result<Totals> {
        Ok(self.intake(catalog)?.since(self.progress(catalog)?.delivered))
    }

    /// Names sort as the numbers do.
    pub fn chunk_name(&self, number: u64) -> String {
        format!("{}/{number:016x}", self.id)
    }
}
