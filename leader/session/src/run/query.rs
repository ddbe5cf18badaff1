//! Starting a query, with as much as the caches have of it.

use arrow::array::RecordBatch;
use futures::StreamExt;
use futures::stream::BoxStream;
use slipher_error::Result;
use slipher_history::RunningQuery;
use slipher_plan::{Plan, Slots};

use super::Scope;
use super::actions::Planned;
use crate::caches::Key;

impl Scope {
    pub(super) async fn query(
        &self,
        mut bound: Plan,
        slots: &mut Slots,
        record: &mut RunningQuery,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let Some(key) = Key::of(&mut bound) else {
            return Ok(self.start(self.plan(bound, slots).await?, record).boxed());
        };
        let caches = &self.shared.caches;
        let shares_result =
            key.is_repeatable && self.settings.result_cache && !self.shared.services.cluster.is_paused();
        if shares_result && let Some(batches) = caches.result(&key).await {
            record.hit_result_cache();
            return Ok(batches);
        }
        let placement = self.shared.services.cluster.placement();
        let planned = match caches.plan(&key, placement.nodes.len()).await {
            Some(plan) => Planned { plan, placement },
            None => {
                let planned = self.plan(bound, slots).await?;
                caches.keep_plan(&key, planned.placement.nodes.len(), &planned.plan).await;
                planned
            }
        };
        let batches = self.start(planned, record).boxed();
        Ok(if shares_result { caches.keep_result(key, batches) } else { batches })
    }
}
