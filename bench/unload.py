"""Times UNLOAD of TPC-H's lineitem beside DuckDB's COPY TO. Only Slipher waits for its files to be durable."""

import argparse
import functools
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import tpch
from load import compare, seconds
from servers import CACHE, run_cluster, slipher_binary

# DuckDB's options and ours, and how DuckDB reads the files back.
FORMATS = {
    "csv": ("format csv", "csv header", "read_csv"),
    "csv.gz": ("format csv, compression gzip", "csv header gzip", "read_csv"),
    "json": ("format json", "json", "read_json"),
    "parquet": ("format parquet", "parquet", "read_parquet"),
}


def unload(execute: Callable[[str], object], statement: str, folder: Path, reader: str) -> tuple[float, Any]:
    folder.mkdir()
    taken = seconds(lambda: execute(statement))
    totals = duckdb.execute(
        f"select count(*), sum(l_orderkey), sum(length(l_comment)) from {reader}('{folder}/*')"
    ).fetchone()
    shutil.rmtree(folder)
    return taken, totals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    arguments = parser.parse_args()
    table = next(table for table in tpch.generate(arguments.scale, CACHE / "data") if table.name == "lineitem")
    with (
        run_cluster(binary=slipher_binary("release"), args=[f"--file-root={table.file.parent}"]) as cluster,
        cluster.connect() as slipher,
        duckdb.connect(cluster.folder / "duckdb.db") as peer,
    ):
        slipher.execute(f"{table.create_in_slipher()}; copy lineitem from 'file://{table.file}' parquet".encode())
        peer.execute(f"create table {table.definition()}; copy lineitem from '{table.file}'; checkpoint")
        folder = cluster.file_root / "out"
        for name in arguments.formats:
            theirs, ours, reader = FORMATS[name]
            statements: dict[str, tuple[Callable[[str], object], str]] = {
                "Slipher": (slipher.execute, f"unload ('select * from lineitem') to 'file://{folder}/' {ours}"),
                "DuckDB": (peer.execute, f"copy lineitem to '{folder}' ({theirs}, per_thread_output)"),
            }
            runs: dict[str, Callable[[], tuple[float, Any]]] = {
                engine: functools.partial(unload, execute, statement, folder, reader)
                for engine, (execute, statement) in statements.items()
            }
            compare(name, arguments.runs, runs)


if __name__ == "__main__":
    main()
