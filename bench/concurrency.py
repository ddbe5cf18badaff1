"""Measures throughput by number of connections, and short queries beside long ones that keep every core busy."""

import argparse
import asyncio
import itertools
import random
import statistics
import time
from collections.abc import Sequence
from typing import Any

import psycopg
import tpch
from engines import Slipher
from servers import CACHE, Cluster, run_cluster, slipher_binary

Session = psycopg.AsyncConnection[Any]

CONNECTIONS = [1, 2, 4, 8, 16, 50, 100, 200]
SHORT_PER_SECOND = 20
LOOKUP = "select o_custkey, o_totalprice from orders where o_orderkey = {key}"
RANGE = "select l_returnflag, sum(l_quantity) from lineitem where l_orderkey between {key} and {key} + 5000 group by 1"
INSERT = "insert into events values ({key})"
REPORTS = [tpch.read_query(number).text for number in (1, 3, 6, 9, 13, 18)]


async def connect(cluster: Cluster) -> Session:
    session = await psycopg.AsyncConnection.connect(cluster.uri(), autocommit=True)
    await session.execute("set enable_result_cache_for_session to off")
    return session


def short(template: str, choices: random.Random) -> str:
    return template.format(key=choices.randrange(1, 60_000))


def mixed(choices: random.Random) -> list[str]:
    """One deck of work. All connections deal from the same decks, so every run has the same mix."""
    deck = [short(template, choices) for template in [LOOKUP] * 70 + [RANGE] * 14 + [INSERT] * 10] + REPORTS
    return choices.sample(deck, len(deck))


async def throughput(cluster: Cluster, connections: int, decks: int) -> float:
    choices = random.Random(0)
    statements = [sql for _ in range(decks) for sql in mixed(choices)]
    pending, sessions = iter(statements), [await connect(cluster) for _ in range(connections)]

    async def work(session: Session) -> None:
        for sql in pending:
            await session.execute(sql.encode())
        await session.close()

    started = time.perf_counter()
    await asyncio.gather(*map(work, sessions))
    return len(statements) / (time.perf_counter() - started)


def latencies(cluster: Cluster, seconds: float) -> list[float]:
    choices, times = random.Random(0), []
    with cluster.connect() as connection:
        slipher = Slipher(connection)
        for _ in range(int(seconds * SHORT_PER_SECOND)):
            time.sleep(choices.uniform(0.5, 1.5) / SHORT_PER_SECOND)
            started = time.perf_counter()
            slipher.run(short(LOOKUP, choices))
            times.append(1000 * (time.perf_counter() - started))
    return times


async def latencies_beside(cluster: Cluster, long: Sequence[str], connections: int, seconds: float) -> list[float]:
    measured = asyncio.create_task(asyncio.to_thread(latencies, cluster, seconds))

    async def keep_busy(first: int) -> None:
        async with await connect(cluster) as session:
            for sql in itertools.islice(itertools.cycle(long), first, None):
                if measured.done():
                    return
                await session.execute(sql.encode())

    await asyncio.gather(*map(keep_busy, range(connections)))
    return await measured


async def measure(cluster: Cluster, decks: int, seconds: float) -> None:
    await throughput(cluster, 2, 1)
    print("| Lookups at 20 a second | Median, ms | 95th percentile, ms |\n|---|---:|---:|")
    for long in (0, 2, 8):
        times = await latencies_beside(cluster, REPORTS, long, seconds)
        median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
        print(f"| beside {long} long queries | {median:.2f} | {slow:.2f} |", flush=True)
    print("\n| Connections | Statements a second | Of the peak |\n|---:|---:|---:|")
    rates = {connections: await throughput(cluster, connections, decks) for connections in CONNECTIONS if decks}
    for connections, rate in rates.items():
        print(f"| {connections} | {rate:.0f} | {rate / max(rates.values()):.0%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of TPC-H (default: 1)")
    parser.add_argument("--compute", type=int, help="compute processes (default: one process for everything)")
    parser.add_argument("--decks", type=int, default=20, help="hundreds of statements for each connection count")
    parser.add_argument("--seconds", type=float, default=15, help="for each series of lookups")
    options = parser.parse_args()
    tables = tpch.generate(options.scale, CACHE / "data")
    root = [f"--file-root={tables[0].file.parent}"]
    with run_cluster(compute=options.compute, args=root, binary=slipher_binary("release")) as cluster:
        with cluster.connect() as connection:
            slipher = Slipher(connection)
            slipher.run("create table events (n int)")
            for table in tables:
                slipher.load(table)
        asyncio.run(measure(cluster, options.decks, options.seconds))


if __name__ == "__main__":
    main()
