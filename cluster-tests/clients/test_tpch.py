"""TPC-H loads with COPY and gives DuckDB's answers, through both protocols, on each shape of cluster and store.

TPCH_SCALE sets the size. Scale 1 wants a release binary, in TEST_BINARY.
"""

import csv
import io
import os
from contextlib import ExitStack
from decimal import Decimal

import pytest
import tpch
from adbc_driver_flightsql import dbapi as flight_sql
from answers import Answer, difference
from engines import DuckDB, Slipher, fetch_arrow
from servers import ADMIN, CACHE, PASSWORD, run_cluster

SCALE = float(os.environ.get("TPCH_SCALE", "0.05"))


@pytest.fixture(scope="module")
def tables():
    return tpch.generate(SCALE, CACHE / "data")


@pytest.fixture(scope="module")
def expected(tables, tmp_path_factory):
    with ExitStack() as cleanup:
        duck = DuckDB(tmp_path_factory.mktemp("duckdb"), cleanup)
        for table in tables:
            duck.load(table)
        return [(query, answer(duck.run, query)) for query in tpch.queries()]


def answer(run, query):
    answers = [run(statement) for statement in [*query.setup, query.text, *query.teardown]]
    return answers[len(query.setup)]


def through_psql(cluster, _cleanup):
    def run(sql):
        result = cluster.psql("--csv", "--quiet", "-c", sql)
        assert result.returncode == 0, result.stderr
        return Answer([], list(csv.reader(io.StringIO(result.stdout))))

    return run


def through_flight_sql(cluster, cleanup):
    credentials = {"username": ADMIN, "password": PASSWORD}
    connection = cleanup.enter_context(flight_sql.connect(cluster.flight_uri, db_kwargs=credentials, autocommit=True))

    def run(sql):
        with connection.cursor() as cursor:
            cursor.execute(sql)
            return fetch_arrow(cursor.fetch_arrow_table())

    return run


def typed_like(found, model):
    """psql prints text, so each value is read as the type that DuckDB gave."""

    def typed(value, like):
        if not isinstance(value, str) or isinstance(like, str):
            return value
        if not value:
            return None
        return type(like).fromisoformat(value) if hasattr(like, "isoformat") else Decimal(value)

    like = model.rows[0] if model.rows else ()
    return Answer(found.names, [list(map(typed, row or [""], like)) for row in found.rows])


@pytest.mark.parametrize("client", [through_psql, through_flight_sql])
@pytest.mark.parametrize("store_in_s3", [False, True], ids=["folder", "minio"])
@pytest.mark.parametrize("compute", [None, 3], ids=["one_node", "three_nodes"])
def test_all_queries_give_duckdbs_answers(compute, store_in_s3, client, minio, tables, expected):
    file_root = f"--file-root={tables[0].file.parent}"
    with run_cluster(compute=compute, s3=minio, store_in_s3=store_in_s3, args=[file_root]) as cluster, ExitStack() as c:
        run = client(cluster, c)
        for table in tables:
            source = minio.upload(table.file, f"tpch/{table.file.name}") if store_in_s3 else f"file://{table.file}"
            run(table.create_in_slipher())
            run(f"copy {table.name} from '{source}' format as parquet")
        faults = {
            query.name: difference(query.text, typed_like(answer(run, query), model), model)
            for query, model in expected
        }
        assert faults == dict.fromkeys(faults)


def test_all_queries_give_duckdbs_answers_with_little_memory(tables, expected):
    memory = f"--memory={max(96, round(SCALE * 150))}MB"
    with run_cluster(args=[f"--file-root={tables[0].file.parent}", memory]) as cluster, cluster.connect() as connection:
        slipher = Slipher(connection)
        for table in tables:
            slipher.load(table)
        faults = {query.name: difference(query.text, answer(slipher.run, query), model) for query, model in expected}
        assert faults == dict.fromkeys(faults)
