"""Times durable loads of TPC-H's lineitem beside DuckDB, and many small files beside one."""

import argparse
import itertools
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import psycopg
import tpch
from servers import CACHE, run_cluster, slipher_binary
from suite import Table

# What DuckDB's COPY and ours call each format.
FORMATS = {
    "csv": ("(format csv, header false)", "csv"),
    "json": ("(format json)", "json 'auto'"),
    "parquet": ("(format parquet)", "parquet"),
}
TOTALS = "select count(*), sum(l_extendedprice), max(l_shipdate), sum(length(l_comment)) from lineitem"
SMALL_FILES = 10_000
ROWS_PER_SMALL_FILE = 100


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def file_in(table: Table, name: str) -> Path:
    """The table's rows in a format. They are written unless they are there already."""
    file = table.file.with_suffix(f".{name}")
    if not file.exists():
        unfinished = file.with_name("unfinished")
        duckdb.execute(f"copy (from '{table.file}') to '{unfinished}' {FORMATS[name][0]}")
        unfinished.rename(file)
    return file


def load_slipher(connection: psycopg.Connection[Any], table: Table, file: Path, options: str) -> tuple[float, Any]:
    connection.execute(f"drop table if exists {table.name}".encode())
    connection.execute(table.create_in_slipher().encode())
    taken = seconds(lambda: connection.execute(f"copy {table.name} from 'file://{file}' {options}".encode()))
    return taken, connection.execute(TOTALS).fetchone()


def load_duckdb(table: Table, file: Path, options: str) -> tuple[float, Any]:
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(Path(folder) / "duckdb.db") as connection:
        connection.execute(f"create table {table.definition()}")
        taken = seconds(lambda: connection.execute(f"copy {table.name} from '{file}' {options}; checkpoint"))
        return taken, connection.execute(TOTALS).fetchone()


def compare(title: str, runs: int, loads: dict[str, Callable[[], tuple[float, Any]]]) -> None:
    """Prints the best time of each load, and the last one's as a multiple of the first's."""
    results = {name: [load() for _ in range(runs)] for name, load in loads.items()}
    totals = {total for each in results.values() for _, total in each}
    if len(totals) != 1:
        sys.exit(f"{title}: the loads disagree: {totals}")
    best = {name: min(taken for taken, _ in each) for name, each in results.items()}
    first, *_, last = best.values()
    print(f"{title}: {', '.join(f'{name} {taken:.2f} s' for name, taken in best.items())}; ratio {last / first:.2f}")


def compare_format(connection: psycopg.Connection[Any], table: Table, name: str, runs: int) -> None:
    file, (theirs, ours) = file_in(table, name), FORMATS[name]
    loads = {
        "Slipher": lambda: load_slipher(connection, table, file, ours),
        "DuckDB": lambda: load_duckdb(table, file, theirs),
    }
    compare(f"{name}, {file.stat().st_size / 1e6:.0f} MB", runs, loads)


def compare_small_files(connection: psycopg.Connection[Any], table: Table, folder: Path, runs: int) -> None:
    with file_in(table, "csv").open("rb") as source, (folder / "whole").open("wb") as whole:
        for number in range(SMALL_FILES):
            rows = b"".join(itertools.islice(source, ROWS_PER_SMALL_FILE))
            (folder / f"part-{number:05}").write_bytes(rows)
            whole.write(rows)
    loads = {
        "one file": lambda: load_slipher(connection, table, folder / "whole", "csv"),
        f"{SMALL_FILES:,} files": lambda: load_slipher(connection, table, folder / "part-", "csv"),
    }
    compare("small files", runs, loads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--formats", nargs="+", choices=[*FORMATS, "small"], default=[*FORMATS, "small"])
    arguments = parser.parse_args()
    table = next(table for table in tpch.generate(arguments.scale, CACHE / "data") if table.name == "lineitem")
    flags = [f"--file-root={table.file.parent}"]
    with run_cluster(binary=slipher_binary("release"), args=flags) as cluster, cluster.connect() as connection:
        for name in arguments.formats:
            if name == "small":
                compare_small_files(connection, table, cluster.file_root, arguments.runs)
            else:
                compare_format(connection, table, name, arguments.runs)


if __name__ == "__main__":
    main()
