"""Each engine, loaded into its own storage and queried through its usual Python client.

A peer's library is imported only when that peer runs, so that the others need not be installed.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import duckdb
import psycopg
from answers import Answer
from suite import Table


class Engine(ABC):
    name: str

    @abstractmethod
    def load(self, table: Table) -> None: ...

    @abstractmethod
    def run(self, sql: str) -> Answer:
        """Runs a statement and fetches all of its rows."""


def fetch(cursor: Any) -> Answer:
    columns = cursor.description or []
    return Answer([column[0] for column in columns], cursor.fetchall() if columns else [])


def fetch_arrow(table: Any) -> Answer:
    return Answer(table.column_names, list(zip(*(column.to_pylist() for column in table.columns), strict=True)))


class Slipher(Engine):
    name = "Slipher"

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection
        self.run("set enable_result_cache_for_session to off")

    def load(self, table: Table) -> None:
        self.run(table.create_in_slipher())
        self.run(f"copy {table.name} from 'file://{table.file}' format as parquet")
        if table.documents:
            self.run(f"alter table {table.name} rename to unparsed")
            self.run(f"create table {table.name} as select json_parse({table.documents}) as doc from unparsed")
            self.run("drop table unparsed")

    def run(self, sql: str) -> Answer:
        return fetch(self.connection.execute(sql.encode()))


class DuckDB(Engine):
    name = "DuckDB"

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.file = folder / "duckdb.db"
        self.connection = duckdb.connect(self.file)
        cleanup.callback(lambda: self.connection.close())

    def empty_cache(self) -> None:
        self.connection.close()
        self.connection = duckdb.connect(self.file)

    def load(self, table: Table) -> None:
        self.run(f"create table {table.definition()}")
        self.run(f"insert into {table.name} from read_parquet('{table.file}')")
        if table.documents:
            both = f"{table.documents}::json as doc, {table.documents}::json::variant as shredded"
            self.run(f"create or replace table {table.name} as select {both} from {table.name}")
        self.run("checkpoint")

    def run(self, sql: str) -> Answer:
        return fetch(self.connection.execute(sql))


class Hyper(Engine):
    name = "Hyper"

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        import tableauhyperapi as hyper

        process = hyper.HyperProcess(hyper.Telemetry.DO_NOT_SEND_USAGE_DATA_TO_TABLEAU, parameters={"log_config": ""})
        endpoint = cleanup.enter_context(process).endpoint
        connection = hyper.Connection(endpoint, folder / "tables.hyper", hyper.CreateMode.CREATE)
        self.connection, self.date_type = cleanup.enter_context(connection), hyper.Date

    def load(self, table: Table) -> None:
        self.run(f"create table {table.definition()}")
        self.run(f"insert into {table.name} select * from external('{table.file}')")

    def run(self, sql: str) -> Answer:
        rows = self.connection.execute_list_query(sql)
        return Answer([], [[v.to_date() if isinstance(v, self.date_type) else v for v in row] for row in rows])


class ClickHouse(Engine):
    name = "chDB"

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        from chdb import session

        self.session = cleanup.enter_context(session.Session(str(folder / "chdb")))
        self.session.query("set join_use_nulls = 1, data_type_default_nullable = 1, max_execution_time = 60")

    def load(self, table: Table) -> None:
        self.session.query(f"create table {table.definition()} engine MergeTree order by {table.key or '()'}")
        self.session.query(f"insert into {table.name} select * from file('{table.file}')")
        self.session.query(f"optimize table {table.name} final")

    def run(self, sql: str) -> Answer:
        return fetch_arrow(self.session.query(sql, "ArrowTable"))


class DataFusion(Engine):
    """Has no storage of its own, so it reads the Parquet files."""

    name = "DataFusion"

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        import datafusion

        config = datafusion.SessionConfig().set("datafusion.sql_parser.parse_float_as_decimal", "true")
        self.context = datafusion.SessionContext(config)

    def load(self, table: Table) -> None:
        self.context.register_parquet(table.name, str(table.file))

    def run(self, sql: str) -> Answer:
        return fetch_arrow(self.context.sql(sql).to_arrow_table())


OTHER_PEERS: dict[str, Callable[[Path, ExitStack], Engine]] = {
    "hyper": Hyper,
    "chdb": ClickHouse,
    "datafusion": DataFusion,
}
