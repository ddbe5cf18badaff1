//! Makes records durable. Those that arrive during one write share the next.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;
use slipher_catalog::Parent;
use slipher_delivery_state::{Chunk, Intake, Stream};
use slipher_error::{Error, Result, SqlState, bail, err};
use slipher_history::now;
use slipher_io::{Format, corrupted};
use slipher_session::{Services, Sessions};
use tokio::sync::oneshot;

pub const FOLDER: &str = "delivery";
/// No chunk is committed this long after its blob was named, so a much older blob that has none is rubbish.
pub const COMMIT_MICROS: i64 = 600_000_000;
const FORMAT: Format = Format::STREAM_RECORDS;
/// Bounds what a stream keeps in the catalog.
const MAX_CHUNKS: u64 = 100_000;

#[derive(Default)]
pub struct Spool {
    lanes: Mutex<HashMap<String, Weak<Lane>>>,
}

#[derive(Default)]
struct Lane {
    waiting: Mutex<Vec<Put>>,
    turn: tokio::sync::Mutex<()>,
}

struct Put {
    records: Vec<Bytes>,
    done: oneshot::Sender<Result<()>>,
}

impl Spool {
    /// All of the records or none. Error 53000 means that the backlog is full.
    pub async fn put(&self, sessions: &Sessions, stream: Stream, records: Vec<Bytes>) -> Result<()> {
        let (lane, sessions, (done, outcome)) = (self.lane(&stream.id), sessions.clone(), oneshot::channel());
        lane.waiting.lock().push(Put { records, done });
        // A task of its own, as it may write for others after its client has gone.
        tokio::spawn(async move {
            let _turn = lane.turn.lock().await;
            let puts = std::mem::take(&mut *lane.waiting.lock());
            if !puts.is_empty() {
                let records: Vec<_> = puts.iter().flat_map(|put| put.records.clone()).collect();
                let appended = append(sessions.services(), &stream, &records).await;
                puts.into_iter().for_each(|put| drop(put.done.send(appended.clone())));
            }
        });
        outcome.await.map_err(|_| err!(ADMIN_SHUTDOWN, "the server is shutting down"))?
    }

    fn lane(&self, id: &str) -> Arc<Lane> {
        let mut lanes = self.lanes.lock();
        lanes.retain(|_, lane| lane.strong_count() > 0);
        let lane = lanes.get(id).and_then(Weak::upgrade).unwrap_or_default();
        lanes.insert(id.to_owned(), Arc::downgrade(&lane));
        lane
    }
}

async fn append(services: &Services, stream: &Stream, records: &[Bytes]) -> Result<()> {
    let (backlog, megabytes) = (stream.backlog(&services.catalog.current())?, stream.settings.backlog_megabytes);
    if backlog.bytes >= megabytes << 20 || backlog.chunks >= MAX_CHUNKS {
        bail!(INSUFFICIENT_RESOURCES, "Slow down: the backlog has reached {megabytes} MB or {MAX_CHUNKS} writes");
    }
    let arrived = now();
    let chunk = Chunk {
        blob: format!("{FOLDER}/{arrived}_{}", uuid::Uuid::new_v4()),
        arrived,
        records: records.len() as u64,
        bytes: records.iter().map(|record| record.len() as u64).sum(),
    };
    let sealed = FORMAT.seal(&bincode::serialize(records).map_err(Error::internal)?);
    services.store.put_blob(&chunk.blob, sealed.into()).await?;
    while now() - arrived < COMMIT_MICROS {
        let snapshot = services.catalog.snapshot().await?;
        let (catalog, intake) = (snapshot.catalog(), stream.intake(snapshot.catalog())?);
        let changes = vec![
            catalog.create_resource(Parent::CLUSTER, &stream.chunk_name(intake.chunks), &chunk)?,
            catalog.put_resource(Parent::CLUSTER, &stream.id, &Intake(intake.with(&chunk))),
        ];
        match services.catalog.commit(changes).await {
            // Another leader took the number.
            Err(error) if error.state() == SqlState::SERIALIZATION_FAILURE => {}
            outcome => return outcome.map(drop),
        }
    }
    bail!(QUERY_CANCELED, "the records could not be stored in time")
}

/// When a blob of the spool was named.
pub fn time_of(blob: &str) -> Option<i64> {
    blob.rsplit('/').next()?.split('_').next()?.parse().ok()
}

#[derive(Clone)]
pub struct Record {
    pub data: Bytes,
    pub arrived: i64,
}

pub async fn read(services: &Services, Chunk { blob, arrived, .. }: Chunk) -> Result<Vec<Record>> {
    let sealed = services.store.get_blob(&blob).await?.ok_or_else(|| corrupted(&blob, "it is missing"))?;
    let records: Vec<Bytes> =
        bincode::deserialize(&FORMAT.open(sealed, &blob)?.payload).map_err(|cause| corrupted(&blob, cause))?;
    Ok(records.into_iter().map(|data| Record { data, arrived }).collect())
}
