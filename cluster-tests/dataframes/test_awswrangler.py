"""awswrangler, over redshift_connector, MinIO and the Data API."""

import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import awswrangler as wr
import boto3
import pandas as pd
import pytest
import redshift_connector
from aws_clients import access_key, endpoint
from samples import SKETCH
from servers import ADMIN, HOST, PASSWORD

ROW = {
    "id": (1, "Int64"),
    "flag": (True, "boolean"),
    "small": (-32768, "Int16"),
    "whole": (2**31 - 1, "Int32"),
    "big": (-(2**63) + 1, "Int64"),
    "single": (0.5, "Float32"),
    "wide": (1.25e-300, "Float64"),
    "exact": (Decimal("-12345678901234567890.0123456789"), "object"),
    "words": ("añejo \\ 'x' \"y\"\n", "string"),
    "day": (date(2020, 2, 29), "object"),
    "moment": (datetime.fromisoformat("1969-12-31 23:59:59.001"), "datetime64[ns]"),
}
#: Of the types for which awswrangler makes no column itself.
OTHERS = {
    "clock": ("time", time(23, 59, 59, 999999)),
    "instant": ("timestamptz", datetime(2021, 6, 9, 8, 30, tzinfo=UTC)),
    "code": ("char(2)", "ab"),
}


def frame(**changes):
    """A row of values, and a row of NULLs."""
    values = {name: changes.get(name, value) for name, (value, _) in ROW.items()}
    return pd.DataFrame(
        {name: pd.Series([values[name], 2 if name == "id" else None], dtype=ROW[name][1]) for name in ROW}
    )


def rows(table):
    found = [tuple(None if pd.isna(value) else value for value in row) for row in table.astype(object).to_numpy()]
    return sorted(found, key=lambda row: row[0])


@pytest.fixture
def con(cluster):
    login = {"host": HOST, "port": cluster.port, "user": ADMIN, "password": PASSWORD, "database": "dev"}
    with redshift_connector.connect(**login, ssl=False) as connection:
        yield connection


@pytest.fixture
def table():
    return f"t_{uuid.uuid4().hex}"


def read(con, table):
    return rows(wr.redshift.read_sql_table(table, con, schema="public"))


def test_the_recipe(run_recipe, con):
    run_recipe("awswrangler")
    assert read(con, "stock") == [("bolt", 40), ("nut", 2)]


def test_to_sql_creates_and_upserts(con, table):
    wr.redshift.to_sql(
        frame(), con, table, "public", primary_keys=["id"], diststyle="KEY", distkey="id", sortkey=["day"]
    )
    assert read(con, table) == rows(frame())
    # The key is found in the catalog.
    wr.redshift.to_sql(frame(words="new").head(1), con, table, "public", mode="upsert", lock=True)
    wr.redshift.to_sql(frame(id=3).head(1), con, table, "public", mode="upsert")
    assert read(con, table) == rows(frame(words="new")) + rows(frame(id=3).head(1))


@pytest.mark.parametrize("method", ["drop", "cascade", "truncate", "delete"])
def test_to_sql_overwrites(con, table, method):
    for words in ("old", "new"):
        wr.redshift.to_sql(frame(words=words), con, table, "public", mode="overwrite", overwrite_method=method)
    assert read(con, table) == rows(frame(words="new"))


def test_to_sql_adds_columns(con, table):
    wr.redshift.to_sql(pd.DataFrame({"id": [1]}), con, table, "public")
    wr.redshift.to_sql(pd.DataFrame({"id": [2], "more": ["x"]}), con, table, "public", add_new_columns=True)
    assert read(con, table) == [(1, None), (2, "x")]


def test_copy_and_unload(con, table, minio):
    wr.redshift.copy(frame(), minio.url(f"{table}/in/"), con, table, "public", primary_keys=["id"])
    wr.redshift.copy(
        frame(words="new").head(1), minio.url(f"{table}/in/"), con, table, "public", mode="upsert", iam_role="default"
    )
    assert rows(wr.redshift.unload(f"select * from {table}", minio.url(f"{table}/out/"), con)) == rows(
        frame(words="new")
    )
    assert wr.s3.list_objects(minio.url(f"{table}/")) == []


def test_the_other_types_reach_a_table_that_has_them(con, table, minio):
    con.cursor().execute(
        f"create table {table} (id int, {', '.join(f'{name} {ty}' for name, (ty, _) in OTHERS.items())})"
    )
    given = pd.DataFrame({"id": [1]} | {name: [value] for name, (_, value) in OTHERS.items()})
    wr.redshift.to_sql(given, con, table, "public")
    assert read(con, table) == rows(given)
    unloaded = wr.redshift.unload(
        f"select id, instant, code, 'ab'::varbyte as bytes from {table}", minio.url(f"{table}/"), con
    )
    [(_, instant, *rest)] = rows(unloaded)
    assert (instant.replace(tzinfo=UTC), *rest) == (OTHERS["instant"][1], "ab", b"ab")


@pytest.mark.parametrize(
    ("ty", "value", "text", "selected"),
    [
        ("timetz", time(8, 30, tzinfo=UTC), "08:30:00+00", "c::varchar"),
        ("interval year to month", "1 year 2 mons", "1 year 2 mons", "c::varchar"),
        ("interval day to second", timedelta(days=3, seconds=5), "3 days 00:00:05", "c::varchar"),
        ("hllsketch", SKETCH, SKETCH, "c"),
    ],
)
def test_types_that_arrow_has_no_form_for_come_back_as_text(con, table, minio, ty, value, text, selected):
    con.cursor().execute(f"create table {table} (c {ty})")
    wr.redshift.to_sql(pd.DataFrame({"c": [value]}), con, table, "public")
    wr.redshift.copy(pd.DataFrame({"c": [text]}), minio.url(f"{table}/in/"), con, table, "public")
    assert rows(wr.redshift.read_sql_query(f"select {selected} from {table}", con)) == [(text,)] * 2
    assert rows(wr.redshift.unload(f"select c from {table}", minio.url(f"{table}/out/"), con)) == [(text,)] * 2


def test_nested_values_become_super(con, table, minio):
    given = pd.DataFrame({"id": [1], "tags": [["a", "b"]], "place": [{"city": "Oslo", "floor": 3}]})
    wr.redshift.copy(given, minio.url(f"{table}/"), con, table, "public", serialize_to_json=True)
    found = wr.redshift.read_sql_query(
        f"select t.tags[1]::varchar as tag, t.place.floor::int as floor from {table} t", con
    )
    assert rows(found) == [("b", 3)]


def test_the_data_api(con, table, cluster, monkeypatch):
    wr.redshift.to_sql(frame(), con, table, "public")
    monkeypatch.setenv("AWS_ENDPOINT_URL_REDSHIFT_DATA", endpoint(cluster))
    key_id, secret = access_key(cluster)
    session = boto3.Session(aws_access_key_id=key_id, aws_secret_access_key=secret)
    api = wr.data_api.redshift.connect(
        cluster_id="any", database="dev", db_user=ADMIN, boto3_session=session, sleep=0.05, retries=2000
    )
    found = wr.data_api.redshift.read_sql_query(f"select * from {table} where id = 1", api)
    as_text = {"exact": str(ROW["exact"][0]), "day": "2020-02-29", "moment": "1969-12-31 23:59:59.001"}
    assert rows(found) == [tuple(as_text.get(name, value) for name, (value, _) in ROW.items())]
