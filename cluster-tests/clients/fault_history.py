"""What clients did and saw during a fault run, and the check that one serial order of whole commits explains it.

A writer numbers its commits from 1. It repeats one that certainly failed, and stops at one whose outcome it cannot
know. So whatever a reader sees of a writer must be a prefix, and a failed commit that took effect shows as doubled.
"""

import bisect
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

ACCOUNTS = 8


@dataclass
class Write:
    rows: int
    # What it adds to each account.
    amounts: tuple[int, ...]
    # When its last attempt was sent, and when that was acknowledged.
    sent: float
    acknowledged: float = math.inf


@dataclass(frozen=True)
class Read:
    sent: float
    answered: float
    balances: tuple[int, ...]
    # For each writer that has rows: the greatest number among them, their count, and the sum of their numbers.
    seen: Mapping[int, tuple[int, int, int]]

    def reach(self, writer: int) -> int:
        return self.seen.get(writer, (0, 0, 0))[0]

    def commits(self) -> int:
        return sum(reach for reach, _, _ in self.seen.values())


@dataclass
class History:
    writers: dict[int, list[Write]] = field(default_factory=dict)
    reads: list[Read] = field(default_factory=list)

    def anomalies(self) -> Iterator[str]:
        totals = {writer: _running_totals(writes) for writer, writes in self.writers.items()}
        for read in self.reads:
            yield from self._check_timing(read)
            yield from _check_contents(read, totals)
        yield from self._check_order()

    def _check_timing(self, read: Read) -> Iterator[str]:
        for writer, writes in self.writers.items():
            least = bisect.bisect_left(writes, read.sent, key=lambda write: write.acknowledged)
            most = bisect.bisect_left(writes, read.answered, key=lambda write: write.sent)
            if read.reach(writer) < least:
                yield f"lost or stale: writer {writer} had {least} commits, and a read saw {read.reach(writer)}"
            if read.reach(writer) > most:
                yield f"failed or future: writer {writer} had sent {most} commits, and a read saw {read.reach(writer)}"

    def _check_order(self) -> Iterator[str]:
        """Each read must hold all that a smaller one does, and none may be smaller than one that ended before it began."""
        ordered = sorted(self.reads, key=lambda read: (read.commits(), read.sent))
        latest_start = -math.inf
        for smaller, larger in itertools.pairwise(ordered):
            if any(smaller.reach(writer) > larger.reach(writer) for writer in smaller.seen):
                yield "forked: two reads each saw a commit that the other did not"
            latest_start = max(latest_start, smaller.sent)
            if larger.answered < latest_start:
                yield "stale: a read saw less than one that had ended before it began"


def _running_totals(writes: list[Write]) -> list[tuple[int, ...]]:
    """After each prefix: the rows, the sum of their numbers, and what was added to each account."""
    steps = [(write.rows, write.rows * number, *write.amounts) for number, write in enumerate(writes, 1)]
    return list(itertools.accumulate(steps, _add, initial=(0,) * (2 + ACCOUNTS)))


def _add(left: tuple[int, ...], right: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(sum, zip(left, right, strict=True)))


def _check_contents(read: Read, totals: Mapping[int, list[tuple[int, ...]]]) -> Iterator[str]:
    balances = (0,) * ACCOUNTS
    for writer, (reach, rows, numbers) in read.seen.items():
        expected = totals[writer][min(reach, len(totals[writer]) - 1)]
        if (rows, numbers) != expected[:2]:
            yield f"torn or doubled: {reach} commits of writer {writer} have {expected[0]} rows, and a read saw {rows}"
        balances = _add(balances, expected[2:])
    if read.balances != balances:
        yield f"torn or doubled: the transfers that a read saw give {balances}, and its balances were {read.balances}"
