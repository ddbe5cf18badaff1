//! The Data API's blobs in the cluster's store.
//!
//! What belongs to a statement lies in the folder of the eight hours in which it was submitted, and expires with that.

use async_trait::async_trait;
use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use slipher_catalog::{NodeId, UserId};
use slipher_error::{Error, Result, bail};
use slipher_io::{Format, corrupted};
use slipher_scheduler::{Config, Job};
use slipher_storage::Store;

use crate::HOUR;
use crate::id::StatementId;
use crate::record::Record;

const FOLDER: &str = "data-api";
const PERIOD: i64 = 8 * HOUR;
pub const LONGEST_RUN: i64 = 24 * HOUR;
/// From a statement's end.
pub const RETENTION: i64 = 24 * HOUR;
const TOKEN_LIFE: i64 = PERIOD;
/// Longer than a submission takes, and than leaders' clocks differ.
const TOKEN_OVERLAP: i64 = HOUR / 6;

pub struct Archive(pub Store);

/// What a client token was first used for.
#[derive(Serialize, Deserialize)]
pub struct TokenUse {
    pub statement: StatementId,
    /// A digest.
    pub request: String,
}

fn period(time: i64) -> String {
    format!("{FOLDER}/{}", time / PERIOD)
}

fn record_name(owner: UserId, id: StatementId) -> String {
    format!("{}/statements/{owner}/{id}", period(id.created()))
}

/// The earliest time at which a statement that is still kept can have been submitted.
fn horizon(now: i64) -> i64 {
    now - LONGEST_RUN - RETENTION
}

impl Archive {
    pub async fn put_record(&self, record: &Record) -> Result<()> {
        self.put(&record_name(record.owner, record.id), record).await
    }

    pub async fn delete_record(&self, record: &Record) -> Result<()> {
        self.0.delete_blob(&record_name(record.owner, record.id)).await
    }

    pub async fn record(&self, owner: UserId, id: StatementId) -> Result<Option<Record>> {
        self.get(&record_name(owner, id)).await
    }

    /// Newest first.
    pub async fn statements(&self, owner: UserId, now: i64) -> Result<Vec<StatementId>> {
        let mut ids = Vec::new();
        for start in (horizon(now)..=now).step_by(PERIOD as usize) {
            ids.extend(self.ids_in(&format!("{}/statements/{owner}", period(start))).await?);
        }
        ids.reverse();
        Ok(ids)
    }

    pub async fn put_page(&self, id: StatementId, part: usize, page: usize, text: &[u8]) -> Result<()> {
        self.put_bytes(&format!("{}/results/{id}-{part}-{page}", period(id.created())), text).await
    }

    pub async fn page(&self, id: StatementId, part: usize, page: usize) -> Result<Option<Bytes>> {
        self.get_bytes(&format!("{}/results/{id}-{part}-{page}", period(id.created()))).await
    }

    /// Takes a token for a statement, or else gives the use that has it. `digest` is of the user and the token.
    ///
    /// Near the end of a period a rival may be in the next one, so that one's is taken first.
    pub async fn claim_token(&self, digest: &str, wanted: &TokenUse) -> Result<Option<TokenUse>> {
        let time = wanted.statement.created();
        let sealed: Bytes = Format::DATA_API.seal(&serde_json::to_vec(wanted).map_err(Error::internal)?).into();
        for index in (time / PERIOD..=(time + TOKEN_OVERLAP) / PERIOD).rev() {
            let name = format!("{}/tokens/{digest}", period(index * PERIOD));
            if self.0.create_blob(&name, sealed.clone()).await? {
                continue;
            }
            match self.get::<TokenUse>(&name).await? {
                // The store's client repeated a write that had succeeded.
                Some(used) if used.statement == wanted.statement => {}
                Some(used) => return Ok(Some(used)),
                None => bail!(OBJECT_IN_USE, "another request is taking this ClientToken. Try again"),
            }
        }
        Ok(None)
    }

    pub async fn token(&self, digest: &str, now: i64) -> Result<Option<TokenUse>> {
        let [this, last] = [now, now - PERIOD].map(|time| format!("{}/tokens/{digest}", period(time)));
        let (this, last) = tokio::try_join!(self.get::<TokenUse>(&this), self.get(&last))?;
        Ok(last.into_iter().chain(this).find(|used| now - used.statement.created() < TOKEN_LIFE))
    }

    pub async fn put_beat(&self, node: NodeId, beat: &crate::leaders::Beat) -> Result<()> {
        self.put(&format!("{FOLDER}/leaders/{node}"), beat).await
    }

    pub async fn beat(&self, node: NodeId) -> Result<Option<crate::leaders::Beat>> {
        self.get(&format!("{FOLDER}/leaders/{node}")).await
    }

    pub async fn ask_to_cancel(&self, id: StatementId) -> Result<()> {
        self.put_bytes(&format!("{}/cancels/{id}", period(id.created())), &[]).await
    }

    /// Those of the statements that were submitted from `since` on.
    pub async fn cancel_requests(&self, since: i64, now: i64) -> Result<Vec<StatementId>> {
        let mut ids = Vec::new();
        for index in since / PERIOD..=now / PERIOD {
            ids.extend(self.ids_in(&format!("{}/cancels", period(index * PERIOD))).await?);
        }
        Ok(ids)
    }

    async fn ids_in(&self, folder: &str) -> Result<Vec<StatementId>> {
        Ok(self.0.list_blobs(folder).await?.iter().filter_map(|name| name.rsplit('/').next()?.parse().ok()).collect())
    }

    async fn put(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.put_bytes(name, &serde_json::to_vec(value).map_err(Error::internal)?).await
    }

    async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let read = |text: Bytes| serde_json::from_slice(&text).map_err(|cause| corrupted(name, cause));
        self.get_bytes(name).await?.map(read).transpose()
    }

    async fn put_bytes(&self, name: &str, payload: &[u8]) -> Result<()> {
        self.0.put_blob(name, Format::DATA_API.seal(payload).into()).await
    }

    async fn get_bytes(&self, name: &str) -> Result<Option<Bytes>> {
        self.0.get_blob(name).await?.map(|sealed| Ok(Format::DATA_API.open(sealed, name)?.payload)).transpose()
    }

    async fn expire(&self, now: i64) -> Result<()> {
        for name in self.0.list_blobs(FOLDER).await? {
            let index = name.split('/').nth(1).and_then(|index| index.parse::<i64>().ok());
            if index.is_some_and(|index| index < horizon(now) / PERIOD) {
                self.0.delete_blob(&name).await?;
            }
        }
        Ok(())
    }
}

/// Deletes the records and the results that can no longer be asked for.
pub struct ExpireStatements;

#[async_trait]
impl Job for ExpireStatements {
    fn name(&self) -> &'static str {
        "expire the Data API's statements"
    }

    fn period(&self) -> u64 {
        720
    }

    async fn run(&self, services: &Config, _term: u64) -> Result<()> {
        Archive(services.store.clone()).expire(slipher_history::now()).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn one_claim_gets_a_token_even_across_periods() {
        let folder = tempfile::tempdir().unwrap();
        let archive = Archive(Store::open_folder(folder.path()).unwrap());
        for (token, offsets) in [("a", [0, 0]), ("b", [-1000, 0]), ("c", [0, -1000]), ("d", [-1000, -2000])] {
            let [first, second] =
                offsets.map(|offset| TokenUse { statement: StatementId::new(PERIOD + offset), request: String::new() });
            assert!(archive.claim_token(token, &first).await.unwrap().is_none());
            assert_eq!(archive.claim_token(token, &second).await.unwrap().unwrap().statement, first.statement);
        }
    }

    #[tokio::test]
    async fn tokens_last_eight_hours_and_results_outlast_the_longest_run() {
        let folder = tempfile::tempdir().unwrap();
        let archive = Archive(Store::open_folder(folder.path()).unwrap());
        for start in [1000 * PERIOD, 2000 * PERIOD - 1000] {
            let id = StatementId::new(start);
            archive.claim_token("t", &TokenUse { statement: id, request: String::new() }).await.unwrap();
            assert!(archive.token("t", start + 8 * HOUR - 1).await.unwrap().is_some());
            assert!(archive.token("t", start + 8 * HOUR).await.unwrap().is_none());

            archive.put_page(id, 0, 0, b"rows").await.unwrap();
            archive.expire(start + 48 * HOUR).await.unwrap();
            assert!(archive.page(id, 0, 0).await.unwrap().is_some());
            archive.expire(start + 56 * HOUR).await.unwrap();
            assert!(archive.page(id, 0, 0).await.unwrap().is_none());
            // A token may be in the next period too.
            archive.expire(start + 64 * HOUR).await.unwrap();
            assert!(archive.0.list_blobs(FOLDER).await.unwrap().is_empty());
        }
    }
}
