"""A cluster on several hosts, each a network namespace with a disk of its own, started by the manual's own commands.

As a program, `hosts.py COMMAND...` runs a command beside such a cluster, with `TEST_LEADERS` and `TEST_FILE_ROOT` set.
"""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import psycopg
import sandbox
from servers import ADMIN, PASSWORD, ROOT, Minio, run_minio, slipher_binary
from store_proxy import StoreProxy
from waiting import eventually

# Host n has the address 10.0.0.n. The tests and the store are at OUTSIDE.
LEADERS = (1, 2, 3)
COMPUTE = (4, 5, 6)
SPARE = 7
OUTSIDE = "10.0.0.254"
DATA_DIR = "/var/lib/slipher"
# No host has it, so what is sent there is lost without a word.
NOWHERE = "02:00:00:00:00:00"


def documented_commands() -> list[str]:
    """For the first leader, for the other leaders and for compute nodes."""
    section = (ROOT / "docs/operations.md").read_text().split("## Several hosts")[1]
    script = section.split("```sh")[1].split("```")[0].replace("\\\n", " ")
    return re.findall(r"^slipher .*$", script, re.MULTILINE)


def address(host: int) -> str:
    return f"10.0.0.{host}"


def zone(host: int) -> str:
    return "abc"[(host - 1) % 3]


class Hosts:
    def __init__(self, folder: Path, store: StoreProxy, env: Mapping[str, str]) -> None:
        self.folder, self.store, self.file_root = folder, store, folder / "files"
        self.processes: dict[int, subprocess.Popen[bytes]] = {}
        self._cut: set[int] = set()
        (folder / "bin").mkdir()
        (folder / "bin/slipher").symlink_to(slipher_binary().resolve())
        self.file_root.mkdir()
        self._env = {
            "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
            "AWS_EC2_METADATA_DISABLED": "true",
            **Minio(store.endpoint).aws_variables(),
            "SLIPHER_ADMIN_PASSWORD": PASSWORD,
            "SLIPHER_MEMORY": "700MB",
            "SLIPHER_FILE_ROOT": str(self.file_root),
            "SLIPHER_ALLOW_PLAINTEXT": "true",
            **env,
        }

    def disk(self, host: int) -> Path:
        return self.folder / f"disk-{host}"

    def start(self, host: int, *, leader: bool = False) -> None:
        first, other, compute = documented_commands()
        command = first if host == LEADERS[0] else other if leader or host in LEADERS else compute
        self.disk(host).mkdir(exist_ok=True)
        with (self.folder / f"log-{host}").open("ab") as log:
            self.processes[host] = subprocess.Popen(
                ["ip", "netns", "exec", f"host{host}", "sh", "-c", f'mount --bind "$0" {DATA_DIR} && exec {command}']
                + [str(self.disk(host))],
                env={**self._env, "HOST": address(host), "ZONE": zone(host)},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def is_running(self, host: int) -> bool:
        return host in self.processes and self.processes[host].poll() is None

    def send(self, host: int, number: signal.Signals) -> None:
        self.processes[host].send_signal(number)

    def kill(self, host: int) -> None:
        self.processes[host].kill()
        self.processes[host].wait()

    def cut(self, senders: Iterable[int], receivers: Iterable[int], *, both_ways: bool = True) -> None:
        """Loses the packets between two sets of hosts. All of them still reach the store and the clients."""
        senders, receivers = list(senders), list(receivers)
        for host in senders:
            self._cut.add(host)
            lines = [f"neigh replace {address(to)} lladdr {NOWHERE} dev eth0\n" for to in receivers if to != host]
            sandbox.run(f"ip -n host{host} -batch -", stdin="".join(lines))
        if both_ways:
            self.cut(receivers, senders, both_ways=False)

    def heal(self) -> None:
        while self._cut:
            sandbox.run(f"ip -n host{self._cut.pop()} neigh flush dev eth0 nud permanent")

    def try_connect(self, host: int, timeout: int = 10) -> psycopg.Connection[Any]:
        uri = f"postgresql://{ADMIN}:{PASSWORD}@{address(host)}:5439/dev?sslmode=disable&connect_timeout={timeout}"
        return psycopg.connect(uri, autocommit=True)

    def connect(self, host: int) -> psycopg.Connection[Any]:
        return eventually(f"host {host} to take clients", lambda: self.try_connect(host), psycopg.OperationalError)

    def await_nodes(self, up: Iterable[int], through: int = LEADERS[0]) -> None:
        """Waits until just these hosts are up."""
        wanted, query = {address(host) for host in up}, "select address from sys_nodes where state = 'up'"
        with self.connect(through) as session:
            eventually(f"{wanted}", lambda: {found.split(":")[0] for (found,) in session.execute(query)} == wanted)

    def log(self, host: int) -> str:
        return (self.folder / f"log-{host}").read_text(errors="replace")


def _make_network() -> None:
    sandbox.run("mount -t tmpfs none /run")
    sandbox.run(f"mount -t tmpfs none {Path(DATA_DIR).parent}")
    Path(DATA_DIR).mkdir()
    lines = ["link add name switch type bridge", f"address add {OUTSIDE}/24 dev switch", "link set switch up"]
    for host in range(1, SPARE + 1):
        lines += [f"netns add host{host}", f"link add name port{host} type veth peer name eth0 netns host{host}"]
        lines += [f"link set port{host} master switch up"]
    sandbox.run("ip -batch -", stdin="\n".join(lines))
    for host in range(1, SPARE + 1):
        lines = [f"address add {address(host)}/24 dev eth0", "link set eth0 up", "link set lo up"]
        sandbox.run(f"ip -n host{host} -batch -", stdin="\n".join(lines))


@contextlib.contextmanager
def run_hosts(env: Mapping[str, str] | None = None) -> Iterator[Hosts]:
    """Three leaders and three compute nodes over MinIO, in a sandbox. `env` adds settings to every node."""
    assert sandbox.INSIDE in os.environ, "this would change the machine's own network"
    _make_network()
    with run_minio() as minio, tempfile.TemporaryDirectory(prefix="slipher-hosts-") as folder:
        minio.client().create_bucket(Bucket="bucket")
        hosts = Hosts(Path(folder), StoreProxy(OUTSIDE, minio.endpoint), env or {})
        try:
            hosts.start(LEADERS[0])
            hosts.connect(LEADERS[0]).close()
            (hosts.folder / "secret").write_bytes((hosts.disk(LEADERS[0]) / "cluster-secret").read_bytes())
            for host in LEADERS[1:] + COMPUTE:
                hosts.start(host)
            for leader in LEADERS:
                hosts.await_nodes(LEADERS + COMPUTE, leader)
            yield hosts
            lines = [line for host in hosts.processes for line in hosts.log(host).splitlines()]
            alarms = [line for line in lines if "panicked" in line or "ERROR" in line.split()[:3]]
            assert not alarms, "a node logged a panic or an error:\n" + "\n".join(alarms[:20])
        except BaseException:
            for host in hosts.processes:
                print(f"Host {host} logged:", *hosts.log(host).splitlines()[-15:], sep="\n", file=sys.stderr)
            raise
        finally:
            for host in hosts.processes:
                hosts.kill(host)


if __name__ == "__main__":
    sandbox.enter()
    with run_hosts() as cluster:
        variables = {"TEST_LEADERS": ",".join(map(address, LEADERS)), "TEST_FILE_ROOT": str(cluster.file_root)}
        subprocess.run(sys.argv[1:], env={**os.environ, **variables}, check=True)
