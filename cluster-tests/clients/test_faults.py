"""A seeded run of faults against transfers and appends. `FAULTS` sets how many, and `FAULT_SEED` which."""

import collections
import math
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fault_clients import SCHEMA, Clients
from fault_history import ACCOUNTS, History, Read, Write
from faults import RESIZE_COMMAND, Faults
from hosts import LEADERS, run_hosts
from sandbox import sandboxed
from waiting import eventually


@sandboxed
def test_no_fault_loses_doubles_or_tears_a_commit():
    count, seed = int(os.environ.get("FAULTS", "12")), int(os.environ.get("FAULT_SEED", "1"))
    # Frequent background jobs flush, compact and collect under the same faults.
    settings = {"SLIPHER_RESIZE_COMMAND": RESIZE_COMMAND, "SLIPHER_JOB_INTERVAL_MS": "300"}
    with run_hosts(settings) as hosts, ThreadPoolExecutor(16) as pool:
        hosts.connect(LEADERS[0]).execute(SCHEMA)
        clients, faults, started = Clients(hosts), Faults(hosts, seed), time.monotonic()
        operator = pool.submit(faults.operate)
        threads = [pool.submit(clients.write, 100 * seed + n, transfers=n % 2 == 0) for n in range(4)]
        threads += [pool.submit(clients.read, leader) for leader in LEADERS]
        try:
            done = inject(faults, clients, count, lambda: [thread.result() for thread in threads if thread.done()])
            clients.stopping = True
            for thread in threads:
                thread.result()
        finally:
            clients.stopping = faults.stopping = True
        operator.result()
        read_after_a_crash_of_everything(hosts, clients)

    history = clients.history
    writes = [write for writes in history.writers.values() for write in writes]
    unknown = sum(write.acknowledged == math.inf for write in writes)
    print(f"\n{count} faults of seed {seed} in {time.monotonic() - started:.0f} s: {dict(done)}")
    print(
        f"{len(writes) - unknown} commits, {unknown} unknown, {len(history.reads)} reads, errors {dict(clients.errors)}"
    )
    assert list(history.anomalies())[:20] == []
    assert any(history.reads[-1].balances)


def inject(faults, clients, count, check_clients):
    done, due = collections.Counter(), []
    for number in range(count):
        due = due or faults.chance.sample(faults.kinds, len(faults.kinds))
        fault = due.pop()
        fault()
        done[fault.__name__] += 1
        check_clients()
        # The other faults strike a cluster that is still recovering.
        if faults.chance.random() < 0.6 or number == count - 1:
            healed = time.monotonic()
            eventually(f"a commit after fault {number}", lambda healed=healed: clients.last_commit_sent > healed)
    return done


def read_after_a_crash_of_everything(hosts, clients):
    running = [host for host in hosts.processes if host in LEADERS or hosts.is_running(host)]
    for host in running:
        hosts.kill(host)
    for host in {*running, max(LEADERS) + 1}:
        hosts.start(host)
    for leader in LEADERS:
        with hosts.connect(leader) as session:
            clients.read_once(session)


NOTHING = (0,) * ACCOUNTS
MOVED = (-5, 5, *NOTHING[2:])


@pytest.mark.parametrize(
    ("reads", "anomaly"),
    [
        ([Read(3, 4, MOVED, {0: (1, 2, 2)}), Read(5, 6, MOVED, {0: (1, 2, 2), 1: (1, 1, 1)})], None),
        ([Read(3, 4, NOTHING, {})], "lost or stale"),
        ([Read(3, 4, MOVED, {0: (1, 4, 4)})], "torn or doubled"),
        ([Read(3, 4, NOTHING, {0: (1, 2, 2)})], "torn or doubled"),
        ([Read(0, 0.5, MOVED, {0: (1, 2, 2)})], "failed or future"),
        ([Read(1, 2, MOVED, {0: (1, 2, 2)}), Read(1, 2, NOTHING, {1: (1, 1, 1)})], "forked"),
        ([Read(3, 4, MOVED, {0: (1, 2, 2), 1: (1, 1, 1)}), Read(5, 6, MOVED, {0: (1, 2, 2)})], "stale"),
    ],
)
def test_the_checker_finds_each_kind_of_anomaly(reads, anomaly):
    history = History({0: [Write(2, MOVED, 1, 2)], 1: [Write(1, NOTHING, 1)]}, reads)
    assert [found.split(":")[0] for found in history.anomalies()] == ([anomaly] if anomaly else [])
