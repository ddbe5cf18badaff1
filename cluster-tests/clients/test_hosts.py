"""A cluster on several hosts: partitions, zones, replacing leaders, and nodes that come and go."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from hosts import COMPUTE, LEADERS, SPARE, address, run_hosts
from sandbox import sandboxed
from servers import PATIENCE_SECONDS
from waiting import eventually


def value(session, query):
    return session.execute(query).fetchone()[0]


def node_id(session, host):
    return value(session, f"select node_id from sys_nodes where address like '{address(host)}:%'")


def raft_leader(session):
    found = eventually(
        "an election", lambda: session.execute("select address from sys_nodes where is_raft_leader").fetchone()
    )
    return int(found[0].split(":")[0].split(".")[-1])


def refusal(session, statement):
    with pytest.raises(psycopg.Error) as caught:
        session.execute(statement)
    return caught.value.sqlstate


@sandboxed
def test_a_zone_that_is_cut_off_serves_nothing_and_the_others_go_on():
    with run_hosts() as hosts, ThreadPoolExecutor() as pool:
        session = hosts.connect(1)
        session.execute("create table t (n int) distkey (n); insert into t values (1)")
        zones = session.execute("select zone, count(*), bool_or(zone_is_critical) from sys_nodes group by 1 order by 1")
        assert zones.fetchall() == [("a", 2, False), ("b", 2, False), ("c", 2, False)]
        lost = raft_leader(session)
        reader, writer, outside = hosts.connect(lost), hosts.connect(lost), hosts.connect(lost % 3 + 1)
        assert value(reader, "select sum(n) from t") == 1

        zone = [lost, lost + 3]
        hosts.cut(zone, [host for host in LEADERS + COMPUTE if host not in zone])
        write = pool.submit(refusal, writer, "insert into t values (100)")
        outside.execute("insert into t values (10)")
        assert refusal(reader, "select sum(n) from t") == "57P03"
        assert write.result() in ("57P03", "08007")
        assert value(outside, "select sum(n) from t") == 11
        assert value(outside, "select bool_and(zone_is_critical) from sys_nodes where state = 'up'")

        hosts.heal()
        assert eventually("the zone", lambda: value(reader, "select sum(n) from t"), psycopg.OperationalError) == 11


@sandboxed
def test_leaders_and_compute_nodes_come_and_go():
    with run_hosts() as hosts:
        hosts.connect(1).execute("create table t (n int, filler varchar(max)) distkey (n)")
        catch_up_from_a_snapshot(hosts)
        replace_a_dead_leader(hosts)
        remove_the_raft_leader(hosts)
        drain_compute_nodes(hosts, min(host for host in (*LEADERS, SPARE) if hosts.is_running(host)))


def catch_up_from_a_snapshot(hosts):
    hosts.kill(3)
    session, before = hosts.connect(1), hosts.log(3).count("installed a snapshot")
    for n in range(300):
        session.execute(f"insert into t values ({n}, 'ten bytes.')")
    # The log is compacted once it has grown by 4 MB, and then lacks the first of those commits.
    for n in range(10):
        session.execute(f"create procedure p{n}() as $$ begin /* {'x' * 500_000} */ end $$ language plpgsql")
    hosts.start(3)
    assert value(hosts.connect(3), "select count(*) from t") == 300
    assert hosts.log(3).count("installed a snapshot") > before


def replace_a_dead_leader(hosts):
    session = hosts.connect(1)
    hosts.kill(2)
    assert refusal(session, f"alter cluster remove node {node_id(session, 3)}") == "55000"
    session.execute(f"alter cluster remove node {node_id(session, 2)}")
    hosts.start(2)
    assert hosts.processes[2].wait(PATIENCE_SECONDS) != 0
    assert "has been removed from the cluster" in hosts.log(2)

    shutil.rmtree(hosts.disk(2))
    hosts.start(2)
    new = hosts.connect(2)
    assert refusal(new, f"alter cluster remove node {node_id(new, 2)}") == "55006"
    # The new leader's vote makes the majority.
    hosts.kill(3)
    new.execute("insert into t values (300, '')")
    hosts.start(3)
    hosts.await_nodes(LEADERS + COMPUTE, 3)


def remove_the_raft_leader(hosts):
    hosts.start(SPARE, leader=True)
    session = hosts.connect(SPARE)
    host = raft_leader(session)
    session = hosts.connect(1) if host == SPARE else session
    session.execute(f"alter cluster remove node {node_id(session, host)}")
    hosts.processes[host].wait(PATIENCE_SECONDS)
    session.execute("insert into t values (301, '')")
    assert value(session, "select count(*) from sys_nodes where role = 'leader'") == 3
    assert value(session, "select count(*) from t") == 302


def drain_compute_nodes(hosts, leader):
    session, reader = hosts.connect(leader), hosts.connect(leader)
    states = "select listagg(state, ' ') within group (order by state) from sys_nodes where role = 'compute'"
    eventually("the nodes", lambda: value(session, states) == "up up up")
    assert refusal(session, "alter cluster resize to 4") == "55000"

    # Too large to be held back, so only its nodes' staying lets it finish.
    rows = reader.cursor().stream("select repeat(a.filler, 1000) from t a, t b where b.n < 30", size=1)
    next(rows)
    hosts.send(COMPUTE[0], signal.SIGTERM)
    eventually("a node to drain", lambda: value(session, states) == "draining up up")
    assert 1 + sum(1 for _ in rows) == 302 * 30
    assert hosts.processes[COMPUTE[0]].wait(PATIENCE_SECONDS) == 0
    eventually("the node to be forgotten", lambda: value(session, states) == "up up")

    session.execute("alter cluster resize to 1")
    eventually("one node to be left", lambda: sum(map(hosts.is_running, COMPUTE)) == 1)
    session.execute("alter cluster pause")
    assert refusal(session, "select count(*) from t") == "55000"
    session.execute("alter cluster resume")
    hosts.start(COMPUTE[0])
    eventually("the node to join", lambda: value(session, states) == "up up")
    assert value(session, "select count(*) from t") == 302
