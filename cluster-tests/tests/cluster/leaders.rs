//! Three leaders act as one, and outlive any one of them.

use slipher_cluster_tests::{Client, Cluster, eventually};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

async fn three_leaders() -> (Cluster, [Client; 3]) {
    let cluster = Cluster::builder().leaders(3).start().await;
    let clients = [cluster.connect_to(0).await, cluster.connect_to(1).await, cluster.connect_to(2).await];
    clients[1].run("create table t (n int)").await;
    (cluster, clients)
}

#[tokio::test]
async fn each_reads_what_another_has_just_written() {
    let (_cluster, clients) = three_leaders().await;
    for n in 1..=30 {
        clients[n % 3].run(&format!("insert into t values ({n})")).await;
        assert_eq!(clients[(n + 1) % 3].value("select count(*) from t").await, n.to_string());
    }
}

#[tokio::test]
async fn conflicts_are_found_across_leaders() {
    let (_cluster, [first, second, third]) = three_leaders().await;
    first.run("begin; create table u (n int)").await;
    second.run("begin; select * from t").await;
    third.run("create table u (s text); drop table t").await;
    assert_eq!(first.error("commit").await.code().code(), "42P07");
    let dropped = second.error("insert into t values (1); commit").await;
    assert_eq!(dropped.code().code(), "40001");
    assert!(dropped.message().contains("table \"t\" was dropped"), "{dropped}");
}

#[tokio::test]
async fn the_raft_leaders_death_loses_and_doubles_nothing() {
    let (cluster, clients) = three_leaders().await;
    let raft_leader = clients[0].rows("select node_id, pid from sys_nodes where is_raft_leader").await.remove(0);
    let (id, pid): (usize, i32) = (raft_leader[0].parse().unwrap(), raft_leader[1].parse().unwrap());
    // Leader `i` has id `i + 1`.
    let (survivor, other) = (&clients[id % 3], &clients[(id + 1) % 3]);

    let killer = async {
        for n in 0..40 {
            if n == 20 {
                cluster.kill_node(pid);
            }
            survivor.run(&format!("insert into t values ({n})")).await;
        }
    };
    let bystander = async {
        for n in 40..100 {
            other.run(&format!("insert into t values ({n})")).await;
        }
    };
    tokio::join!(killer, bystander);

    let all: Vec<_> = (0..100).map(|n| n.to_string()).collect();
    for client in [survivor, other] {
        assert_eq!(client.lines("select n from t order by n").await, all);
    }
}

async fn await_health(cluster: &Cluster, status: &str, text: &str) {
    eventually(text, async || {
        let (mut http, mut reply) =
            (TcpStream::connect(("127.0.0.1", cluster.http_port(0))).await.ok()?, String::new());
        http.write_all(b"GET /health HTTP/1.0\r\n\r\n").await.ok()?;
        http.read_to_string(&mut reply).await.ok()?;
        (reply.starts_with(&format!("HTTP/1.0 {status}")) && reply.contains(text)).then_some(())
    })
    .await;
}

#[tokio::test]
async fn health_needs_a_compute_node_and_a_majority() {
    let (cluster, [client, ..]) = three_leaders().await;
    let compute = client.lines("select pid from sys_nodes where role = 'compute'").await;
    let others = client.lines("select pid from sys_nodes where role = 'leader' and node_id > 1").await;
    await_health(&cluster, "200", "ok").await;
    for (pids, text) in [(compute, "no compute node"), (others, "no majority")] {
        pids.iter().for_each(|pid| cluster.freeze_node(pid.parse().unwrap()));
        await_health(&cluster, "503", text).await;
    }
}
