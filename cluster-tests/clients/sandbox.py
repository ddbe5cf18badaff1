"""Runs a test in namespaces of its own, where it may make networks and mount disks, and whose processes all end with it."""

import functools
import os
import subprocess
import sys
from collections.abc import Callable

INSIDE = "TEST_IN_SANDBOX"
UNSHARE = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]


def run(command: str, *, stdin: str | None = None) -> None:
    subprocess.run(command.split(), input=stdin, text=True, check=True)


def enter() -> None:
    """Starts this program again inside a sandbox, unless it is in one."""
    if INSIDE not in os.environ:
        os.execvpe(UNSHARE[0], [*UNSHARE, sys.executable, *sys.argv], {**os.environ, INSIDE: "1"})
    run("ip link set lo up")


def sandboxed(test: Callable[[], None]) -> Callable[[], None]:
    """Runs a test that takes no fixtures in a second pytest, inside a sandbox."""

    @functools.wraps(test)
    def wrapper() -> None:
        if INSIDE in os.environ:
            enter()
            return test()
        name = f"{sys.modules[test.__module__].__file__}::{test.__name__}"
        command = [*UNSHARE, sys.executable, "-m", "pytest", "-q", "-s", "--tb=short", name]
        assert subprocess.run(command, env={**os.environ, INSIDE: "1"}, check=False).returncode == 0

    return wrapper
