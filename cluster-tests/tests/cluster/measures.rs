//! What EXPLAIN ANALYZE counts, and what `--memory` allows.

use slipher_cluster_tests::Cluster;

#[tokio::test]
async fn explain_analyze_counts_each_row_once() {
    let cluster = Cluster::builder().compute(3).start().await;
    let client = cluster.connect().await;
    client.run("create table a (k int) distkey(k); create table b (k int) distkey(k)").await;
    client.run("insert into a select * from generate_series(1, 50)").await;
    let plan = client.lines("explain analyze insert into b select * from a").await;
    for title in ["Insert on b", "Seq Scan on a"] {
        assert!(plan.iter().any(|line| line.contains(title) && line.contains("actual rows=50 ")), "{plan:#?}");
    }
    let plan = client.lines("explain select count(*) from a join b using (k)").await.concat();
    assert!(plan.contains("(a.k = b.k)") || plan.contains("(b.k = a.k)"), "{plan}");
}

#[tokio::test]
async fn one_process_has_one_pool_and_says_when_it_is_full() {
    let cluster = Cluster::builder().memory("128MB").start().await;
    let client = cluster.connect().await;
    let medians = |rows| format!("select median(n)::int from generate_series(1, {rows}) s(n)");
    // More than a leader's own share, which is 11 MB.
    assert_eq!(client.value(&medians(800_001)).await, "400001");
    let groups = "explain analyze select count(*) from (select n from generate_series(1, 3000000) s(n) group by 1)";
    let plan = client.lines(groups).await;
    assert!(plan.iter().any(|line| line.contains("actual rows=3000000 ") && line.contains("spilled")), "{plan:#?}");
    let error = client.error(&medians(6_000_000)).await;
    assert_eq!((error.code().code(), error.detail()), ("53200", None));
    assert!(error.hint().is_some_and(|hint| hint.contains("--memory")), "{error:?}");
}
