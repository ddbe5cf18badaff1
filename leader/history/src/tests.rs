use slipher_error::err;
use tempfile::TempDir;

use super::*;
use crate::archive::{MERGE_FROM, RETAINED_BYTES, RETAINED_MICROS};

fn store() -> (TempDir, Store) {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open_folder(dir.path()).unwrap();
    (dir, store)
}

fn query(id: u64) -> QueryRecord {
    QueryRecord { id, ..QueryRecord::default() }
}

async fn statuses(history: &History) -> Vec<(u64, Status)> {
    history.read().await.unwrap().iter().map(|record| (record.id, record.status)).collect()
}

#[tokio::test]
async fn other_leaders_see_finished_queries_after_a_flush() {
    let (_dir, store) = store();
    let (ours, theirs) = (History::start(store.clone()), History::start(store));
    ours.begin(query(1)).succeed();
    ours.begin(query(2)).fail(&err!(DIVISION_BY_ZERO, "division by zero"));
    drop(ours.begin(query(3)));
    let _running = ours.begin(query(4));

    let all = [(1, Status::Success), (2, Status::Failed), (3, Status::Canceled), (4, Status::Running)];
    assert_eq!(statuses(&ours).await, all);
    ours.flush().await.unwrap();
    assert_eq!(statuses(&ours).await, all);
    assert_eq!(statuses(&theirs).await, all[..3]);
}

#[tokio::test]
async fn trimming_merges_small_batches_and_drops_old_ones() {
    let (_dir, store) = store();
    let history = History::start(store.clone());
    history.archive(QueryRecord::LOG).append(&[Entry::new(&query(0), now() - RETAINED_MICROS - 1, 0)]).await.unwrap();
    for id in 1..=MERGE_FROM as u64 {
        history.begin(query(id)).succeed();
        history.flush().await.unwrap();
    }
    let before = statuses(&history).await;
    history.trim().await.unwrap();
    assert_eq!(store.list_blobs("history").await.unwrap().len(), 1);
    assert_eq!((before.len(), statuses(&history).await), (MERGE_FROM, before));
}

#[tokio::test]
async fn only_the_newest_bytes_are_kept_in_memory_and_in_the_store() {
    let (_dir, store) = store();
    let history = History::start(store.clone());
    let large = |id| QueryRecord { text: "x".repeat(RETAINED_BYTES / 2 - 1000).into(), ..query(id) };
    (1..=3).for_each(|id| history.begin(large(id)).succeed());
    assert_eq!(statuses(&history).await, [(2, Status::Success), (3, Status::Success)]);

    for id in 4..=7 {
        history.flush().await.unwrap();
        history.begin(large(id)).succeed();
    }
    history.trim().await.unwrap();
    assert_eq!(store.list_blobs("history").await.unwrap().len(), 3);
    assert_eq!(statuses(&history).await[0].0, 4);
}

#[tokio::test]
async fn a_damaged_batch_hides_only_itself() {
    let (_dir, store) = store();
    let history = History::start(store.clone());
    for id in [1, 2] {
        history.begin(query(id)).succeed();
        history.flush().await.unwrap();
    }
    store.put_blob(&store.list_blobs("history").await.unwrap()[0], "noise".into()).await.unwrap();
    assert_eq!(statuses(&history).await, [(2, Status::Success)]);
}
