"""psqlODBC, through pyodbc."""

from contextlib import closing
from datetime import datetime

import pyodbc
import pytest
from samples import CREATE_EVERY_TYPE, EVERY_TYPE, expected_row, insert_every_type
from servers import ADMIN, HOST, PASSWORD


def connect(cluster, database):
    login = f"Server={HOST};Port={cluster.port};Database={database};Uid={ADMIN};Pwd={PASSWORD}"
    return closing(pyodbc.connect(f"Driver={{PostgreSQL Unicode}};{login};Protocol=7.4-1;BoolsAsChar=0"))


@pytest.fixture
def cursor(cluster, shop):
    with connect(cluster, shop) as connection:
        yield connection.cursor()


def test_every_type(cluster, database):
    # ODBC has no types with a time zone.
    values = expected_row(zoned_clock="08:30:00+00", instant=datetime.fromisoformat("2021-06-09 08:30"))
    with connect(cluster, database) as connection:
        cursor = connection.cursor()
        cursor.execute(CREATE_EVERY_TYPE)
        cursor.executemany(insert_every_type("?"), [values, [None] * len(values)])
        connection.commit()
        rows = cursor.execute("select * from every_type order by flag").fetchall()
        values = [value.hex() if isinstance(value, bytes) else value for value in values]
        assert [list(row) for row in rows] == [values, [None] * len(EVERY_TYPE)]


def test_tables_and_columns(cursor):
    assert [row.table_name for row in cursor.tables(schema="shop", tableType="TABLE")] == ["customers", "orders"]
    columns = cursor.columns(schema="shop", table="orders")
    assert [(row.column_name, row.type_name, row.column_size, row.nullable) for row in columns] == [
        ("id", "int8", 19, 0),
        ("customer", "int4", 10, 1),
        ("region", "bpchar", 2, 1),
        ("total", "numeric", 9, 1),
    ]


def test_keys_and_routines(cursor):
    assert [row.column_name for row in cursor.primaryKeys(schema="shop", table="customers")] == ["region", "id"]
    indexed = cursor.statistics(schema="shop", table="orders")
    assert [(row.index_name, row.column_name) for row in indexed] == [("orders_pkey", "id")]
    assert sorted(row.procedure_name for row in cursor.procedures(schema="shop")) == ["f_gross", "restock"]


@pytest.mark.parametrize(
    "side", [{"foreignSchema": "shop", "foreignTable": "orders"}, {"schema": "shop", "table": "customers"}]
)
def test_foreign_keys(cursor, side):
    keys = cursor.foreignKeys(**side).fetchall()
    assert {(row.fk_name, row.fktable_name, row.pktable_name) for row in keys} == {("placed_by", "orders", "customers")}
    assert [(row.fkcolumn_name, row.pkcolumn_name) for row in keys] == [("region", "region"), ("customer", "id")]
