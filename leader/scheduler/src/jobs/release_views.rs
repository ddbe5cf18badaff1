//! Lets go of the old files of tables, where materialized views that are not refreshed keep too many.

use async_trait::async_trait;
use slipher_consensus::LockMode;
use slipher_error::Result;

use super::Job;
use crate::Config;

pub(super) struct ReleaseViews;

#[async_trait]
impl Job for ReleaseViews {
    fn name(&self) -> &'static str {
        "release materialized views"
    }

    fn period(&self) -> u64 {
        12
    }

    async fn run(&self, services: &Config, term: u64) -> Result<()> {
        for (view, changes) in slipher_views::releases(&services.catalog.current())? {
            // A running refresh would fail to commit, and lets go of the files itself.
            let locks = services.catalog.list_locks().await?;
            if !locks.iter().any(|lock| lock.table == view && lock.mode > LockMode::Read) {
                services.catalog.commit_in_term(changes, term).await?;
            }
        }
        Ok(())
    }
}
