"""Workload management across processes, and under many connections."""

import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
from servers import run_cluster
from waiting import eventually
from workloads import ENDLESS, ROWS, SHORT, Workload, rule

CONNECTIONS = 200
ROUNDS = int(os.environ.get("WORKLOAD_ROUNDS", "3"))


def states(wlm):
    return [state for (state,) in wlm.rows("select state from stv_wlm_query_state order by wlm_start_time")]


def test_queues_and_cancelling_span_the_leaders_and_outlast_an_election():
    with run_cluster(leaders=3, compute=2, args=["--memory=2GB"]) as cluster, Workload(cluster) as wlm:
        wlm.configure({"query_concurrency": 1})
        running = wlm.send(ENDLESS, leader=1)
        eventually("the first to run", lambda: states(wlm) == ["Running"])
        waiting = wlm.send(ENDLESS, leader=2)
        eventually("the second to wait", lambda: states(wlm) == ["Running", "QueuedWaiting"])
        wlm.cancel(running)
        eventually("the second to run", lambda: states(wlm) == ["Running"])
        wlm.run(f"select pg_terminate_backend({waiting.pid})")
        assert waiting.error().startswith("57P01")
        wlm.await_idle_nodes()

        wlm.configure({"auto_wlm": True, "rules": [rule("stop", "nested_loop_join_row_count", 100_000, "abort")]})
        assert wlm.send(ENDLESS, leader=1).error().endswith('"stop"')

        wlm.configure({"query_concurrency": 1})
        # Leader i has id i + 1.
        ((node, process),) = wlm.rows("select node_id, pid from sys_nodes where is_raft_leader")
        wlm.move_to(node % 3)
        first = wlm.send(ENDLESS, leader=node % 3)
        eventually("the first to run", lambda: states(wlm) == ["Running"])
        second = wlm.send(SHORT, leader=(node + 1) % 3)
        eventually("the second to wait", lambda: states(wlm) == ["Running", "QueuedWaiting"])
        os.kill(process, signal.SIGKILL)
        eventually("an election", lambda: wlm.admin.execute("create table if not exists t (n int)"), psycopg.Error)
        assert wlm.send(SHORT, "set statement_timeout to 1500", leader=node % 3).error().startswith("57014")
        assert not second.answer.done()
        wlm.cancel(first)
        assert second.rows() == [(ROWS,)]


def test_a_scaling_group_starts_serves_and_stops():
    with run_cluster(compute=1, args=["--memory=2GB"]) as cluster, Workload(cluster) as wlm:
        scaling = "select pid from sys_nodes where role = 'scaling' and state = 'up'"
        wlm.configure({"query_concurrency": 1, "concurrency_scaling": "auto"})
        wlm.run("alter cluster set max_concurrency_scaling_clusters to 0; create table copied (n int)")
        wlm.await_state(wlm.send(ENDLESS), 6, "Running")
        read = wlm.await_state(wlm.send(SHORT), 6, "QueuedWaiting")
        assert wlm.rows(scaling) == []

        wlm.run("alter cluster set max_concurrency_scaling_clusters to 1")
        assert read.rows() == [(ROWS,)]
        assert wlm.rows(f"select concurrency_scaling_status from stl_query where query = {wlm.id_of(read)}") == [(1,)]
        pools = "select query_limit_bytes from sys_nodes where role <> 'leader'"
        eventually("the two nodes to share the memory", lambda: wlm.rows(pools) == [(360_000_000,)] * 2)
        wlm.run("insert into copied select * from numbers")
        assert wlm.rows("select count(*) from copied where n > 0") == [(ROWS,)]
        scaled = wlm.await_state(wlm.send(ENDLESS), 6, "Running")
        beyond = wlm.await_state(wlm.send(SHORT), 6, "QueuedWaiting")
        eventually("a task there", lambda: wlm.rows(f"{scaling} and tasks > 0"))
        ((process,),) = wlm.rows(scaling)
        wlm.cancel(scaled)
        assert beyond.rows() == [(ROWS,)]

        wlm.run("alter cluster set concurrency_scaling_idle_seconds to 1")
        eventually("the group to stop", lambda: not wlm.rows(scaling) and not os.path.exists(f"/proc/{process}"))
        assert wlm.rows("select queries from svcs_concurrency_scaling_usage") == [(5,)]
        eventually("the main node to get it back", lambda: (720_000_000,) in wlm.rows(pools))


def test_200_connections_of_mixed_work_all_succeed():
    with run_cluster(args=["--memory=1GB"]) as cluster, Workload(cluster) as wlm:
        wlm.run("create table log (client int); create table counters as select n, 0 as hits from numbers")
        everyone = threading.Barrier(CONNECTIONS)

        def work(client):
            """Gives the rows that it added to the log, and the hits."""
            choices, logged, hits = random.Random(client), 0, 0
            with cluster.connect() as session:
                session.execute("set enable_result_cache_for_session to off")
                everyone.wait(120)
                for _ in range(ROUNDS):
                    n, kind = choices.randint(1, ROWS), choices.random()
                    if kind < 0.5:
                        assert session.execute("select n from numbers where n = %s", [n]).fetchall() == [(n,)]
                    elif kind < 0.7:
                        assert len(session.execute("select n % 7, sum(n) from numbers group by 1").fetchall()) == 7
                    elif kind < 0.9:
                        logged += session.execute("insert into log values (%s)", [client]).rowcount
                    elif kind < 0.94:
                        hits += session.execute("update counters set hits = hits + 1 where n = %s", [n]).rowcount
                    else:
                        pairs = "select count(*) from numbers a, numbers b where a.n + b.n > 1"
                        assert session.execute(pairs).fetchall() == [(ROWS * ROWS,)]
            return logged, hits

        with ThreadPoolExecutor(CONNECTIONS) as clients:
            logged, hits = map(sum, zip(*clients.map(work, range(CONNECTIONS)), strict=True))
        assert wlm.rows("select (select count(*) from log), (select sum(hits) from counters)") == [(logged, hits)]
        assert states(wlm) == []
        wlm.await_idle_nodes()
