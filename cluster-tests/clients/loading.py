"""Loads files into new tables, for the tests of COPY."""

import uuid
from pathlib import Path
from typing import Any

import psycopg
import pytest
from servers import Cluster


class Loader:
    """One session, and the notices of its last COPY."""

    def __init__(self, cluster: Cluster, connection: psycopg.Connection[Any]) -> None:
        self.cluster, self.connection, self.table = cluster, connection, ""
        self.notices: list[str] = []
        connection.add_notice_handler(lambda notice: self.notices.append(notice.message_primary or ""))

    def file(self, content: bytes | str = b"") -> Path:
        path = self.cluster.file_root / uuid.uuid4().hex
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def query(self, sql: str) -> list[Any]:
        return self.connection.execute(sql.encode()).fetchall()

    def copy(self, columns: str, content: bytes | str | Path, options: str = "") -> None:
        path = content if isinstance(content, Path) else self.file(content)
        self.table = f"t_{uuid.uuid4().hex}"
        self.connection.execute(f"create table {self.table} ({columns})".encode())
        self.notices.clear()
        self.connection.execute(f"copy {self.table} from 'file://{path}' {options}".encode())

    def rows(self, columns: str, content: bytes | str | Path, options: str = "") -> list[Any]:
        """In the order of the first column."""
        self.copy(columns, content, options)
        return self.query(f"select * from {self.table} order by 1")

    def error(self, columns: str, content: bytes | str | Path, options: str = "") -> str:
        """The SQLSTATE, message and hint of a load that must fail and change nothing."""
        with pytest.raises(psycopg.Error) as caught:
            self.copy(columns, content, options)
        assert self.query(f"select count(*) from {self.table}") == [(0,)]
        found = caught.value.diag
        return f"{found.sqlstate} {found.message_primary} {found.message_hint}"

    def said(self, words: str) -> bool:
        return any(words in notice for notice in self.notices)
