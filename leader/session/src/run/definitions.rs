//! What some definitions need beyond changes to the catalog.

use std::sync::Arc;

use slipher_binder::{Compressible, compression_columns};
use slipher_catalog::{Change, Schema};
use slipher_error::Result;
use slipher_storage::{Advice, advise};

use super::Scope;
use crate::rows::TextTable;
use crate::sessions::{Identity, Shared};

impl Scope {
    pub(super) async fn analyze_compression(&self, tables: &[Compressible], rows: u64) -> Result<TextTable> {
        let mut result: Vec<_> = compression_columns().into_iter().map(|column| (column.name, Vec::new())).collect();
        for Compressible { table, columns, segments } in tables {
            for column in columns {
                let advice = advise(&self.shared.services.store, segments, column, rows).await?;
                let Some(Advice { encoding, reduction }) = advice else { break };
                let row = [table.clone(), column.name.clone(), encoding.name().to_owned(), format!("{reduction:.2}")];
                result.iter_mut().zip(row).for_each(|((_, values), value)| values.push(value));
            }
        }
        Ok(TextTable(result))
    }
}

/// Drops the temporary relations of a session that has ended. If that fails, they go with the leader's lease.
pub(crate) fn drop_temporary_relations(shared: &Arc<Shared>, identity: &Identity) {
    let (catalog, name) = (shared.services.catalog.clone(), Schema::temporary_name(identity.session));
    // USE may have led it to any database.
    let current = catalog.current();
    let ids: Vec<_> =
        current.databases().filter_map(|database| Some(current.schema_named(database.id, &name)?.id)).collect();
    if ids.is_empty() {
        return;
    }
    tokio::spawn(async move {
        if let Err(error) = catalog.commit(vec![Change::DropSchemas { ids, cascade: true }]).await {
            tracing::warn!(%error, "could not drop the temporary schema {name}");
        }
    });
}
