"""An external schema and a folder for its files, for the tests of external tables."""

import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psycopg
import pyarrow
import pyarrow.parquet
import pytest
from servers import Cluster

JSON = "row format serde 'org.openx.data.jsonserde.JsonSerDe' stored as textfile"
CSV = "row format delimited fields terminated by ',' stored as textfile"
PARQUET = "stored as parquet"


class Lake:
    """In SQL, `lake.` stands for its schema and `HERE/` for its folder."""

    def __init__(self, cluster: Cluster, connection: psycopg.Connection[Any], source: str = "data catalog") -> None:
        self.connection = connection
        self.name = f"lake_{uuid.uuid4().hex[:12]}"
        self.folder = cluster.file_root / self.name
        self.run(
            f"create external schema {self.name} from {source} database '{self.name}' iam_role default "
            "create external database if not exists"
        )

    def run(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        sql = sql.replace("lake.", f"{self.name}.").replace("HERE/", f"file://{self.folder}/")
        cursor = self.connection.execute(sql.encode(), parameters or None)
        return cursor.fetchall() if cursor.description else []

    def fails(self, sql: str, state: str, *words: str) -> None:
        with pytest.raises(psycopg.Error) as raised:
            self.run(sql)
        assert raised.value.sqlstate == state, raised.value
        assert all(word in str(raised.value) for word in words), raised.value

    def explain(self, sql: str) -> str:
        return "\n".join(line for (line,) in self.run(f"explain {sql}"))

    def path(self, name: str) -> Path:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def write(self, name: str, content: str | bytes) -> None:
        self.path(name).write_bytes(content.encode() if isinstance(content, str) else content)

    def parquet(self, name: str, columns: Mapping[str, object], **options: object) -> None:
        pyarrow.parquet.write_table(pyarrow.table(columns), self.path(name), **options)
