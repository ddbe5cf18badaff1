"""Times the refresh of materialized views after a change to 0.1% of lineitem, beside a recompute of the same views."""

import argparse
import sys
import time

import tpch
from engines import Slipher
from servers import CACHE, run_cluster, slipher_binary

ROUNDS = 3
REVENUE = "l_extendedprice * (1 - l_discount)"
VIEWS = {
    "pricing": f"""
        select l_returnflag, l_linestatus, sum(l_quantity) as quantity, sum({REVENUE}) as revenue,
            sum({REVENUE} * (1 + l_tax)) as charge, avg(l_discount) as discount, count(*) as items
        from lineitem group by 1, 2""",
    "by_nation": f"""
        select n_name, date_trunc('month', o_orderdate) as month, sum({REVENUE}) as revenue, count(*) as items
        from lineitem join orders on l_orderkey = o_orderkey join customer on o_custkey = c_custkey
            join nation on c_nationkey = n_nationkey
        group by 1, 2""",
    "by_part": f"select l_partkey, sum({REVENUE}) as revenue, avg(l_quantity) as quantity from lineitem group by 1",
    "late_items": """
        select l_orderkey, l_linenumber, l_extendedprice, o_custkey, o_orderdate
        from lineitem join orders on l_orderkey = o_orderkey where l_receiptdate > l_commitdate""",
}


def changes(last_key: int, number: int) -> dict[str, str]:
    """Each kind touches 0.1% of the rows: those of some neighbouring orders, or of orders all over the table."""

    def near(tenth: int) -> str:
        start = last_key // 10 * tenth
        return f"l_orderkey between {start} and {start + last_key // 1000}"

    return {
        "Insert": f"insert into lineitem select * from lineitem where {near(2 * number)}",
        "Update": f"update lineitem set l_quantity = l_quantity + 1 where {near(2 * number + 1)}",
        "Scattered delete": f"delete from lineitem where l_orderkey % 997 = {number}",
    }


def timed(slipher: Slipher, sql: str) -> float:
    start = time.perf_counter()
    slipher.run(sql)
    return time.perf_counter() - start


def checksum(slipher: Slipher, view: str) -> object:
    sums = (f"sum(checksum({name}::varchar))" for name in slipher.run(f"select * from {view} limit 0").names)
    return slipher.run(f"select count(*), {', '.join(sums)} from {view}").rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="the data's scale factor (default: 1)")
    options = parser.parse_args()
    tables = [table for table in tpch.generate(options.scale, CACHE / "data") if f" {table.name}" in str(VIEWS)]
    server = run_cluster(args=[f"--file-root={tables[0].file.parent}"], binary=slipher_binary("release"))
    with server as cluster, cluster.connect() as connection:
        slipher = Slipher(connection)
        slipher.run("set mv_enable_aqmv_for_session to off")
        for table in tables:
            slipher.load(table)
        ((last_key,),) = slipher.run("select max(o_orderkey) from orders").rows
        for view, query in VIEWS.items():
            slipher.run(f"create materialized view {view} as {query}")

        best: dict[tuple[str, str], float] = {}

        def refresh(view: str, kind: str) -> None:
            seconds = timed(slipher, f"refresh materialized view {view}")
            best[view, kind] = min(seconds, best.get((view, kind), seconds))

        for number in range(ROUNDS):
            for kind, change in changes(last_key, number).items():
                slipher.run(change)
                for view in VIEWS:
                    refresh(view, kind)
            for view in VIEWS:
                incremental = checksum(slipher, view)
                # This makes the next refresh a recompute.
                slipher.run(f"truncate {view}")
                refresh(view, "full")
                if incremental != checksum(slipher, view):
                    print(f"{view} differs from its recompute")
                    return 1

    kinds = list(changes(last_key, 0))
    print(f"| ms | Recompute | {' | '.join(kinds)} |\n|---|---:|{'---:|' * len(kinds)}")
    for view in VIEWS:
        full = best[view, "full"]
        cells = (f"{best[view, kind] * 1000:.0f} ({full / best[view, kind]:.1f}x)" for kind in kinds)
        print(f"| {view} | {full * 1000:.0f} | {' | '.join(cells)} |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
