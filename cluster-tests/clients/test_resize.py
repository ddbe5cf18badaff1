"""ALTER CLUSTER RESIZE, PAUSE and RESUME under `slipher start`."""

import contextlib
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest
from servers import run_cluster
from waiting import eventually

ROWS = 20_000
TOTAL = ROWS * (ROWS + 1) // 2
SHUFFLED = "select sum(total) from (select sum(n) as total from t group by other)"
NO_JOBS = ["--memory=2GB", "--job-interval-ms=3600000"]


def load(cluster):
    session = cluster.connect()
    session.execute("create table t (n int, other int) distkey (n); create table log (n int)")
    session.execute(f"insert into t select n, n * 7919 % 10007 from generate_series(1, {ROWS}) as g (n)")
    return session


def owners(session):
    """The node of each bucket."""
    found = {}
    for node, ranges in session.execute("select node_id, buckets from sys_nodes where buckets <> ''"):
        for first, last in (map(int, part.split("-")) for part in ranges.split(",")):
            found.update(dict.fromkeys(range(first, last + 1), node))
    return [found[bucket] for bucket in range(4096)]


def pids(session):
    return {pid for (pid,) in session.execute("select pid from sys_nodes where role = 'compute' and state = 'up'")}


def segments(cluster):
    return set((cluster.data_dir / "store/segments").iterdir())


@contextlib.contextmanager
def busy(cluster):
    """Reads and writes go on all the while, and none may fail."""
    stop = threading.Event()

    def work():
        session, rounds = cluster.connect(), 0
        session.execute("set enable_result_cache_for_session to off")
        while not stop.is_set() or not rounds:
            assert session.execute(SHUFFLED).fetchall() == [(TOTAL,)]
            session.execute("insert into log select n from t where n = 1")
            rounds += 1
        return rounds

    with ThreadPoolExecutor() as pool:
        workers = [pool.submit(work) for _ in range(2)]
        try:
            yield
        finally:
            stop.set()
        rounds = sum(worker.result() for worker in workers)
    assert cluster.connect().execute("select count(*) from log").fetchall() == [(rounds,)]


def test_resizing_under_load_moves_the_fewest_buckets_and_no_data():
    with run_cluster(compute=2, args=NO_JOBS) as cluster:
        session = load(cluster)
        files, first = segments(cluster), pids(session)
        with busy(cluster):
            for size in (4, 2):
                before = owners(session)
                session.execute(f"alter cluster resize to {size}")
                after = owners(session)
                assert len(set(after)) == size and first <= pids(session)
                assert sum(old != new for old, new in zip(before, after, strict=True)) == 2048
        assert segments(cluster) == files
        eventually("the nodes to end", lambda: len(session.execute("select * from sys_nodes").fetchall()) == 3)

        session.execute("alter cluster resize to 3")
        os.kill(session.execute("select pid from sys_nodes where role = 'leader'").fetchone()[0], signal.SIGKILL)
        session = eventually("the leader", cluster.connect, psycopg.OperationalError)
        eventually("the size to outlive the leader", lambda: len(pids(session)) == 3)

        session.execute("alter cluster resize to 2 classic")
        assert owners(session) == sorted(owners(session))
        assert segments(cluster) > files
        assert session.execute(SHUFFLED).fetchall() == [(TOTAL,)]
        pause_and_resume(session, 2)


def test_one_process_grows_shrinks_and_pauses():
    with run_cluster(args=NO_JOBS) as cluster:
        session = load(cluster)
        own = pids(session)
        with busy(cluster):
            session.execute("alter cluster resize to 3")
            assert len(pids(session)) == 3
            session.execute("alter cluster resize to 1")
        assert pids(session) == own
        pause_and_resume(session, 1)
        assert pids(session) == own


@pytest.mark.parametrize(("compute", "leader_pool"), [(1, 0), (None, 17_000_000)])
def test_nodes_divide_the_memory_anew(compute, leader_pool):
    """Of 200 MB, the compute nodes have 72 for queries and 81 for their caches."""
    with run_cluster(compute=compute, args=["--memory=200MB", "--job-interval-ms=3600000"]) as cluster:
        session, nodes = cluster.connect(), "from sys_nodes where role = 'compute'"
        session.execute("set enable_result_cache_for_session to off")
        session.execute(
            "create table t as select n::text || repeat('x', 1000) as s from generate_series(1, 30000) g (n)"
        )

        def read_and_measure():
            assert session.execute("select count(*) from t where s like '%7x%'").fetchall() == [(3000,)]
            return session.execute(f"select max(cache_bytes), sum(query_limit_bytes) {nodes}").fetchone()

        assert read_and_measure()[0] > 81_000_000 / 4
        session.execute("alter cluster resize to 4")
        eventually(
            "the caches", lambda: session.execute(f"select 1 {nodes} having max(cache_bytes) <= 81e6 / 4").rowcount
        )
        eventually("the pools to shrink", lambda: read_and_measure()[1] == 72_000_000 + leader_pool)
        session.execute("alter cluster resize to 1")
        eventually("the pool to grow", lambda: len(pids(session)) == 1 and read_and_measure()[1] == 72e6 + leader_pool)


def pause_and_resume(session, size):
    leader = session.execute("select pid from sys_nodes where role = 'leader'").fetchone()[0]
    children = pids(session) - {leader}
    assert session.execute(SHUFFLED).fetchall() == [(TOTAL,)]
    session.execute("alter cluster pause")
    assert not pids(session)
    eventually("the processes to end", lambda: not any(Path(f"/proc/{pid}").exists() for pid in children))
    for statement in (SHUFFLED, "insert into t values (1, 1)", "alter cluster resize to 2"):
        with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="paused"):
            session.execute(statement)
    session.execute("alter cluster resume")
    assert len(pids(session)) == size
    assert session.execute(f"{SHUFFLED} where total > 0").fetchall() == [(TOTAL,)]


@pytest.mark.parametrize(
    ("statement", "state"),
    [
        ("alter cluster resize to 0", "22023"),
        ("alter cluster resize to 1.5", "22023"),
        ("alter cluster resize to 129", "22023"),
        ("alter cluster resize to 99999999999999999999999", "22023"),
        ("alter cluster resize to many", "42601"),
        ("alter cluster remove node 999", "42704"),
        ("alter cluster remove node 1", "55000"),
        ("begin; alter cluster pause", "25001"),
        ("create user resizer password disable; set session authorization resizer; alter cluster pause", "42501"),
    ],
)
def test_what_cannot_be_done_is_refused(cluster, statement, state):
    with cluster.connect() as session, pytest.raises(psycopg.Error) as caught:
        for part in statement.split(";"):
            session.execute(part)
    assert caught.value.sqlstate == state
