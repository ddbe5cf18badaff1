"""The faults of a fault run. Each lasts a short while, and is undone before the next, whether or not the cluster has recovered."""

import contextlib
import random
import signal
import threading
import time
from collections.abc import Callable

import psycopg
from hosts import COMPUTE, LEADERS, SPARE, Hosts, zone
from store_proxy import Failure

# Relative to the nodes' working folder.
RESIZE_COMMAND = 'echo "$COMPUTE_NODES" > size.new && mv size.new size'
COMPUTE_HOSTS = (*COMPUTE, SPARE)


class Faults:
    def __init__(self, hosts: Hosts, seed: int) -> None:
        self.hosts, self.chance, self.stopping = hosts, random.Random(seed), False
        self.kinds: list[Callable[[], None]] = [
            self.kill,
            self.freeze,
            self.partition,
            self.restart,
            self.resize,
            self.break_store,
        ]
        self._starting = threading.Lock()
        self._dismissed: set[int] = set()

    def operate(self) -> None:
        """Does what a service manager would: keeps the leaders running, and as many compute nodes as were asked for."""
        size = self.hosts.folder / "size"
        while not self.stopping:
            wanted = LEADERS + COMPUTE_HOSTS[: int(size.read_text()) if size.exists() else len(COMPUTE)]
            with self._starting:
                for host in LEADERS + COMPUTE_HOSTS:
                    if host in wanted and not self.hosts.is_running(host):
                        self._dismissed.discard(host)
                        self.hosts.start(host)
                    elif host not in wanted and host not in self._dismissed and self.hosts.is_running(host):
                        self._dismissed.add(host)
                        self.hosts.send(host, signal.SIGTERM)
            time.sleep(0.02)

    def kill(self) -> None:
        victims = list(self.hosts.processes) if self.chance.random() < 0.05 else self._victims()
        with self._starting:
            for host in victims:
                self.hosts.kill(host)
            self._last()

    def freeze(self) -> None:
        victims = self._victims()
        for number in (signal.SIGSTOP, signal.SIGCONT):
            for host in victims:
                self.hosts.send(host, number)
            if number == signal.SIGSTOP:
                self._last()

    def partition(self) -> None:
        victims = self._victims()
        others = [host for host in self.chance.choice([LEADERS, LEADERS + COMPUTE_HOSTS]) if host not in victims]
        self.hosts.cut(victims, others, both_ways=self.chance.random() < 0.7)
        self._last()
        self.hosts.heal()

    def restart(self) -> None:
        self.hosts.send(self._victims()[0], signal.SIGTERM)
        time.sleep(0.2)

    def resize(self) -> None:
        leader, size = self.chance.choice(LEADERS), self.chance.randint(1, len(COMPUTE_HOSTS))
        # The last fault may not have worn off.
        with contextlib.suppress(psycopg.OperationalError), self.hosts.connect(leader) as session:
            session.execute(f"alter cluster resize to {size}")

    def break_store(self) -> None:
        self.hosts.store.failure = self.chance.choice(list(Failure))
        self._last()
        self.hosts.store.failure = None

    def _victims(self) -> list[int]:
        """One node, more often a leader than not, or else a whole zone."""
        host = self.chance.choice(LEADERS * 2 + COMPUTE)
        is_zone = self.chance.random() < 0.15
        return [other for other in LEADERS + COMPUTE if zone(other) == zone(host)] if is_zone else [host]

    def _last(self) -> None:
        """Most faults are brief. Some outlast an election, and a few the silence after which a node is down."""
        longest = self.chance.choices([0.25, 1.5, 5.0], weights=[78, 21, 1])[0]
        time.sleep(longest * self.chance.uniform(0.2 if longest < 1 else 0.85, 1))
