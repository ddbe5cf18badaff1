"""What a test suite feels, beside PostgreSQL: the time to start, idle memory, and small statements."""

import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from postgresql import Started, await_connection, free_port, run_postgresql
from run import print_row
from servers import ADMIN, HOST, PASSWORD, slipher_binary

REPEATS = 300
IDLE_SECONDS = 3
STATEMENTS: dict[str, Callable[[int], str]] = {
    "CREATE TABLE": lambda n: f"create table t{n} (id int, name varchar(20), price decimal(10,2))",
    "One-row INSERT": lambda n: f"insert into t0 values ({n}, 'name {n}', {n}.5)",
    "Small SELECT": lambda n: f"select name, price from t0 where id = {n}",
    "Small aggregate": lambda n: f"select count(*), sum(price) from t0 where id > {n}",
}


@contextlib.contextmanager
def run_slipher() -> Iterator[Started]:
    """With no settings but its ports, as a user would start it."""
    with tempfile.TemporaryDirectory(prefix="slipher-") as folder:
        port, start = free_port(), time.perf_counter()
        flags = [f"--data-dir={folder}", f"--port={port}", f"--flight-port={free_port()}", f"--http-port={free_port()}"]
        env = {"PATH": os.environ["PATH"], "SLIPHER_ADMIN_PASSWORD": PASSWORD}
        quiet = subprocess.DEVNULL
        with subprocess.Popen(
            [slipher_binary("release"), "start", *flags], env=env, stdout=quiet, stderr=quiet
        ) as process:
            try:
                uri = f"postgresql://{ADMIN}:{PASSWORD}@{HOST}:{port}/dev"
                await_connection(uri)
                yield Started(uri, process.pid, time.perf_counter() - start)
            finally:
                process.terminate()


def megabytes(pid: int) -> float:
    """The proportional set size of a process and its children, which counts their shared pages once."""
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    own = next(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1000
    return own + sum(megabytes(int(child)) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split())


def measure(server: Started, *setup: str) -> dict[str, float]:
    time.sleep(IDLE_SECONDS)
    figures = {"Ready, ms": server.seconds * 1000, "Idle, MB": megabytes(server.pid)}
    with server.connect() as connection:
        for sql in setup:
            connection.execute(sql.encode())
        for name, statement in STATEMENTS.items():
            seconds = []
            for n in range(REPEATS):
                start = time.perf_counter()
                cursor = connection.execute(statement(n).encode())
                assert cursor.description is None or len(cursor.fetchall()) == 1
                seconds.append(time.perf_counter() - start)
            figures[f"{name}, ms"] = statistics.median(seconds) * 1000
    time.sleep(IDLE_SECONDS)
    return figures | {"Idle afterwards, MB": megabytes(server.pid)}


def main() -> None:
    with run_slipher() as server:
        ours = measure(server, "set enable_result_cache_for_session to off")
    with run_postgresql() as server:
        theirs = measure(server)
    print_row(" " * 20, "Slipher", "PostgreSQL", "Ratio")
    print_row(f"{'---':20}", "---:", "---:", "---:")
    for name, figure in ours.items():
        print_row(f"{name:20}", f"{figure:.2f}", f"{theirs[name]:.2f}", f"{figure / theirs[name]:.1f}x")


if __name__ == "__main__":
    main()
