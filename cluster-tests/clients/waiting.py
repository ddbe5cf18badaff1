"""Waiting for a condition, in place of for a time."""

import contextlib
import time
from collections.abc import Callable
from typing import TypeVar

from servers import PATIENCE_SECONDS

T = TypeVar("T")


def eventually(what: str, attempt: Callable[[], T | None], *passing: type[Exception]) -> T:
    """Repeats `attempt` until it gives something true, and raises none of `passing`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(*passing):
            if found := attempt():
                return found
        time.sleep(0.02)
    raise TimeoutError(f"gave up waiting for {what}")
