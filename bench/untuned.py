"""More queries on the data of the `adhoc` suite. None has been profiled: one that is, moves to that suite."""

from pathlib import Path

from adhoc import generate
from suite import Query, named_queries

__all__ = ["generate", "queries"]


def queries() -> list[Query]:
    return named_queries(Path(__file__).with_suffix(".sql"))
