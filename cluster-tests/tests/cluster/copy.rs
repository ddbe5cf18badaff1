//! COPY is atomic, explains bad files, and reads only what it may.

use std::path::Path;

use slipher_cluster_tests::{Client, Cluster, Minio};

/// Checks the SQLSTATE, and that the message or hint has each of `parts`. Gives both.
async fn assert_fails(client: &Client, sql: &str, state: &str, parts: &[&str]) -> String {
    let error = client.error(sql).await;
    let text = format!("{} {}", error.message(), error.hint().unwrap_or_default());
    assert_eq!(error.code().code(), state, "{sql}: {text}");
    assert!(parts.iter().all(|part| text.contains(part)), "{sql}: {text}");
    text
}

#[tokio::test]
async fn one_bad_row_among_many_files_loads_nothing() {
    let cluster = Cluster::builder().compute(3).start().await;
    let client = cluster.connect().await;
    client.run("create table t (n int not null, s varchar(5), d int default 7) distkey(n) sortkey(n)").await;
    for file in 0..12 {
        let rows: String = (file * 5000..(file + 1) * 5000).map(|n| format!("{n}|a|\n")).collect();
        cluster.write_file(&format!("part/{file}.tbl"), rows);
    }
    let copy = format!("copy t (n, s) from 'file://{}/part/'", cluster.file_root().display());
    client.run(&copy).await;
    for (row, state, parts) in [
        ("x|a", "22P02", ["z.tbl\", line 2, column \"n\"", "\"x\""]),
        ("|a", "23502", ["line 2, column \"n\"", "NOT NULL"]),
        ("1|abcdef", "22001", ["abcdef", "TRUNCATECOLUMNS"]),
        ("1,a", "22P04", ["line 2", "CSV"]),
    ] {
        cluster.write_file("part/z.tbl", format!("1|a\n{row}\n"));
        assert_fails(&client, &copy, state, &parts).await;
    }
    assert_eq!(client.lines("select count(*), count(distinct n), min(d) from t").await, ["60000 60000 7"]);
}

#[tokio::test]
async fn only_files_below_a_root_are_read() {
    let cluster = Cluster::start().await;
    let client = cluster.connect().await;
    client.run("create table t (s varchar(max))").await;
    let (outside, root) = (tempfile::tempdir().unwrap(), cluster.file_root());
    std::fs::write(outside.path().join("private"), "private").unwrap();
    std::os::unix::fs::symlink(outside.path(), root.join("link")).unwrap();
    for path in [outside.path().join("private"), root.join("link/private"), root.join("../"), cluster.data_dir()] {
        assert_fails(&client, &format!("copy t from 'file://{}'", path.display()), "42501", &[]).await;
    }
    assert_fails(&client, &format!("copy t from 'file://{}/none'", root.display()), "58P01", &["no file"]).await;
}

#[tokio::test]
async fn s3_takes_prefixes_manifests_and_credentials() {
    let minio = Minio::start().await;
    let cluster = Cluster::builder().store_in(&minio).start().await;
    let client = cluster.connect().await;
    client.run("create table t (n int)").await;
    for (key, row) in [("in/p", "1"), ("in/p.bak", "10"), ("in/p2/x y+é", "100"), ("in/q", "1000")] {
        minio.put(key, row).await;
    }
    let (prefix, key) = (minio.url("in/p"), Minio::KEY);
    let entries = serde_json::json!({"entries": [{"url": prefix, "mandatory": true}, {"url": minio.url("gone")}]});
    let manifest = minio.put("manifest", entries.to_string()).await;
    for source in [
        format!("'{prefix}'"),
        format!("'{prefix}' iam_role 'arn:aws:iam::123456789012:role/loader' region 'us-east-1'"),
        format!("'{prefix}' access_key_id '{key}' secret_access_key '{key}'"),
        format!("'{manifest}' credentials 'aws_access_key_id={key};aws_secret_access_key={key}' manifest"),
    ] {
        client.run(&format!("copy t from {source}")).await;
    }
    assert_eq!(client.value("select sum(n) from t").await, "334");

    let wrong =
        format!("copy t from '{prefix}' access_key_id 'hidden1' secret_access_key 'hidden2' session_token 'hidden3'");
    assert!(!assert_fails(&client, &wrong, "42501", &[]).await.contains("hidden"));
    assert!(!cluster.log().contains("hidden2"));
    assert_fails(&client, &format!("copy t from '{}'", minio.url("none")), "58P01", &["no file"]).await;
    assert_fails(&client, "copy t from 's3://absent/x'", "58P01", &["NoSuchBucket"]).await;
    assert_fails(&client, &format!("copy t from '{}'", minio.url("")), "42501", &["own files"]).await;

    client.run("create user loader password 'Loader-password-1'").await;
    let loader = Client::connect(cluster.config(0).user("loader").password("Loader-password-1")).await.unwrap();
    loader
        .run(&format!(
            "create table own (n int); copy own from '{prefix}' access_key_id '{key}' secret_access_key '{key}'"
        ))
        .await;
    for borrowed in ["", "iam_role default", "credentials 'aws_iam_role=arn:aws:iam::123456789012:role/loader'"] {
        assert_fails(&loader, &format!("copy own from '{prefix}' {borrowed}"), "42501", &[]).await;
    }
}

fn damage_segments(folder: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let mut bytes = std::fs::read(&path).unwrap();
        bytes[100] ^= 1;
        std::fs::write(&path, bytes).unwrap();
        names.push(path.file_name().unwrap().to_str().unwrap().to_owned());
    }
    names
}

#[tokio::test]
async fn a_damaged_segment_is_an_error_and_the_node_lives() {
    let store = tempfile::tempdir().unwrap();
    let mut cluster = Cluster::builder().arg("--store", store.path().display()).allow_error("corrupted").start().await;
    let url = cluster.write_file("n", (0..50_000i64).map(|n| format!("{}\n", n * n % 99_991)).collect::<String>());
    cluster.connect().await.run(&format!("create table t (n int); copy t from '{url}'")).await;
    cluster.kill();
    let names = damage_segments(&store.path().join("segments"));
    cluster.restart().await;
    let client = cluster.connect().await;
    assert_fails(&client, "select sum(n) from t", "XX001", &[&names[0]]).await;
    client.run(&format!("drop table t; create table t (n int); copy t from '{url}'")).await;
    assert_eq!(client.value("select count(n) from t").await, "50000");
}

#[tokio::test]
async fn misplaced_keys_stay_out_of_the_history() {
    let minio = Minio::start().await;
    let cluster = Cluster::builder().with_s3(&minio).start().await;
    let client = cluster.connect().await;
    client.run("create table t (n int)").await;
    for (source, state) in [
        ("'s3://b/x' secret_acces_key 'Quiet1'", "42601"),
        ("'s3://b/x' access_key_id 'a' secret_access_key Quiet2", "42601"),
        ("'s3://b/x' region 'r' credential as 'Quiet3' credentials 'Quiet4' csv", "22023"),
        ("'s3://k:Quiet5@b/x'", "22023"),
        ("'s3://k:Qu/Quiet6@b/x' manifest", "22023"),
        ("'s3://b/x?X-Amz-Signature=Quiet7'", "22023"),
        ("'https://k:Quiet8@b/x' iam_role 'aws_secret_access_key=Quiet9'", "22023"),
    ] {
        assert_fails(&client, &format!("copy t from {source}"), state, &[]).await;
    }
    let kept = client.lines("select query_text, error_message from sys_query_history where query_type = 'COPY'").await;
    assert!(kept.len() == 7 && !kept.concat().contains("Quiet"), "{kept:#?}");
}

#[tokio::test]
async fn the_options_of_postgresql_get_a_hint() {
    let cluster = Cluster::start().await;
    let (client, url) = (cluster.connect().await, cluster.write_file("nul", "a\0\n"));
    client.run("create table t (s varchar)").await;
    for options in ["csv header", "with (format csv, header true)"] {
        assert_fails(&client, &format!("copy t from '{url}' {options}"), "42601", &["IGNOREHEADER 1"]).await;
    }
    assert!(!assert_fails(&client, &format!("copy t from '{url}'"), "22021", &["NUL"]).await.contains("IGNOREHEADER"));
}
