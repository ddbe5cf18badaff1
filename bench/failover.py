"""Times how long writes stall when the Raft leader is killed or frozen, as a client of another leader sees it."""

import argparse
import os
import signal
import statistics
import time
from dataclasses import replace

import psycopg
from servers import Cluster, run_cluster, slipher_binary
from waiting import eventually


def stall(leaders: list[Cluster], fault: signal.Signals) -> float:
    sessions = [eventually("a leader", leader.connect, psycopg.OperationalError) for leader in leaders]
    for session in sessions:
        session.execute("insert into t values (0)")
    ((node, pid),) = sessions[0].execute("select node_id, pid from sys_nodes where is_raft_leader")
    started = time.perf_counter()
    os.kill(pid, fault)
    # Leader i has id i + 1, so this is the next one.
    sessions[node % len(leaders)].execute("insert into t values (1)")
    seconds = time.perf_counter() - started
    if fault == signal.SIGSTOP:
        os.kill(pid, signal.SIGCONT)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    rounds = parser.parse_args().rounds
    with run_cluster(leaders=3, compute=2, binary=slipher_binary("release")) as cluster:
        cluster.connect().execute("create table t (n int)")
        leaders = [replace(cluster, port=cluster.port + 100 * index) for index in range(3)]
        for fault in (signal.SIGKILL, signal.SIGSTOP):
            times = [stall(leaders, fault) for _ in range(rounds)]
            print(f"{fault.name}: writes resume in {statistics.median(times):.2f} s, and at worst {max(times):.2f} s")


if __name__ == "__main__":
    main()
