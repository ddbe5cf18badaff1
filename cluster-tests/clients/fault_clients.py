"""The clients of a fault run: transfers, appends and reads, each through any leader, recorded in a history."""

import collections
import contextlib
import itertools
import random
import time
from collections.abc import Iterator
from typing import Any

import psycopg
from fault_history import ACCOUNTS, History, Read, Write
from hosts import LEADERS, Hosts

# Too many to ride in a commit, so they go to the store.
MANY_ROWS = 2000
SCHEMA = f"""
    create table accounts (id int, balance bigint) distkey (id);
    create table ledger (writer int, number int, part int, filler varchar(32)) distkey (part);
    create table parts (part int) distkey (part);
    insert into accounts select n, 0 from generate_series(0, {ACCOUNTS - 1}) as g (n);
    insert into parts select n from generate_series(1, {MANY_ROWS}) as g (n);
"""
READ = """
    select -1, id, balance, 0 from accounts
    union all select writer, max(number), count(*), sum(number) from ledger group by writer order by 1, 2
"""
# A lost connection, an outcome that the leader could not learn, and a shutdown.
UNKNOWN = (None, "08007", "57P01")
PAUSE_SECONDS = 0.02


class Clients:
    def __init__(self, hosts: Hosts) -> None:
        self.hosts, self.history, self.stopping = hosts, History(), False
        self.errors: collections.Counter[str | None] = collections.Counter()
        self.last_commit_sent = 0.0
        self._writer_ids = itertools.count()

    def write(self, seed: int, *, transfers: bool) -> None:
        chance, sessions, writer = random.Random(seed), _Sessions(self.hosts), self._new_writer()
        while not self.stopping:
            writes = self.history.writers[writer]
            statements, rows, amounts = (_transfer if transfers else _append)(chance, writer, len(writes) + 1)
            write = None
            try:
                with sessions.use(chance.choice(LEADERS)) as session:
                    for statement in statements[:-1]:
                        session.execute(statement)
                    write = Write(rows, amounts, time.monotonic())
                    session.execute(statements[-1])
                    write.acknowledged, self.last_commit_sent = time.monotonic(), write.sent
                    writes.append(write)
            except psycopg.Error as error:
                self._note(error)
                if write and error.sqlstate in UNKNOWN:
                    writes.append(write)
                    writer = self._new_writer()
            time.sleep(PAUSE_SECONDS)

    def read(self, leader: int) -> None:
        """Stays with one leader, so that one that is cut off is always being asked."""
        sessions = _Sessions(self.hosts)
        while not self.stopping:
            try:
                with sessions.use(leader) as session:
                    self.read_once(session)
            except psycopg.Error as error:
                self._note(error)
            time.sleep(3 * PAUSE_SECONDS)

    def read_once(self, session: psycopg.Connection[Any]) -> None:
        sent, rows = time.monotonic(), session.execute(READ).fetchall()
        balances = tuple(balance for writer, _, balance, _ in rows if writer < 0)
        seen = {writer: (reach, count, total) for writer, reach, count, total in rows if writer >= 0}
        self.history.reads.append(Read(sent, time.monotonic(), balances, seen))

    def _new_writer(self) -> int:
        writer = next(self._writer_ids)
        self.history.writers[writer] = []
        return writer

    def _note(self, error: psycopg.Error) -> None:
        self.errors[error.sqlstate] += 1
        # Faults never excuse a bug, damaged data or a statement that is refused as wrong.
        assert not (error.sqlstate or "").startswith(("XX", "0A", "2", "426", "427", "42P")), error


class _Sessions:
    """One client's connection to each leader. One that meets an error is closed, which rolls it back."""

    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts
        self._open: dict[int, psycopg.Connection[Any]] = {}

    @contextlib.contextmanager
    def use(self, leader: int) -> Iterator[psycopg.Connection[Any]]:
        session = self._open.pop(leader, None) or self._hosts.try_connect(leader)
        try:
            yield session
        except psycopg.Error:
            session.close()
            raise
        self._open[leader] = session


Plan = tuple[list[str], int, tuple[int, ...]]


def _transfer(chance: random.Random, writer: int, number: int) -> Plan:
    (payer, payee), amount = chance.sample(range(ACCOUNTS), 2), chance.randint(1, 1000)
    statements = [
        "begin",
        f"update accounts set balance = balance - {amount} where id = {payer}",
        f"insert into ledger values ({writer}, {number}, {number}, '')",
        f"update accounts set balance = balance + {amount} where id = {payee}",
        "commit",
    ]
    return statements, 1, tuple(amount * ((account == payee) - (account == payer)) for account in range(ACCOUNTS))


def _append(chance: random.Random, writer: int, number: int) -> Plan:
    rows = MANY_ROWS if chance.random() < 0.03 else chance.randint(2, 20)
    source = f"select {writer}, {number}, part, md5(part::text || '{number}') from parts where part <= {rows}"
    return [f"insert into ledger {source}"], rows, (0,) * ACCOUNTS
