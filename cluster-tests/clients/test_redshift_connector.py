"""Amazon's Python driver, which lists objects with SHOW statements."""

from contextlib import closing

import pandas
import pytest
import redshift_connector
from redshift_connector.interval import IntervalDayToSecond, IntervalYearToMonth
from samples import CREATE_EVERY_TYPE, EVERY_TYPE, expected_row, insert_every_type
from servers import ADMIN, HOST, PASSWORD


def connect(cluster, database, **options):
    address = {"host": HOST, "port": cluster.port, "database": database}
    return closing(redshift_connector.connect(**address, user=ADMIN, password=PASSWORD, **{"ssl": False, **options}))


@pytest.fixture
def cursor(cluster, shop):
    with connect(cluster, shop) as connection:
        yield connection.cursor()


def test_every_type(cluster, database):
    intervals = {"months": IntervalYearToMonth(14), "span": IntervalDayToSecond(273_906_000_000)}
    with connect(cluster, database) as connection:
        cursor = connection.cursor()
        cursor.execute(CREATE_EVERY_TYPE)
        cursor.executemany(insert_every_type("%s"), [expected_row(**intervals), [None] * len(EVERY_TYPE)])
        connection.commit()
        cursor.execute("select * from every_type order by flag")
        # The driver reads a VARBYTE's bytes as UTF-8.
        assert list(cursor.fetchall()) == [expected_row(**intervals, bytes="a'\\z"), [None] * len(EVERY_TYPE)]


def test_it_verifies_the_generated_certificate(cluster, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(cluster.data_dir / "tls/server.crt"))
    with connect(cluster, "dev", ssl=True) as connection:
        assert connection.cursor().execute("select 1").fetchall() == ([1],)


def test_data_frames(cluster, database):
    frame = pandas.DataFrame({"n": [1, 2], "name": ["one", "two"]})
    with connect(cluster, database) as connection:
        cursor = connection.cursor()
        cursor.execute("create table numbers (n bigint, name varchar(9))")
        cursor.write_dataframe(frame, "numbers")
        assert cursor.execute("select * from numbers order by n").fetch_dataframe().equals(frame)


def test_schemas_and_tables(cursor, shop):
    assert [shop] in cursor.get_catalogs()
    assert list(cursor.get_schemas(schema_pattern="sh%")) == [["shop", shop]]
    assert [row[2:5] for row in cursor.get_tables(schema_pattern="shop")] == [
        ["customers", "TABLE", "Who buys"],
        ["large_orders", "VIEW", None],
        ["names", "VIEW", None],
        ["orders", "TABLE", None],
        ["totals", "VIEW", None],
    ]


def test_columns(cursor):
    columns = cursor.get_columns(schema_pattern="shop", tablename_pattern="customers")
    assert [(row[3], row[5], row[6], row[17], row[22]) for row in columns] == [
        ("id", "int4", 10, "NO", "YES"),
        ("region", "char", 2, "NO", "NO"),
        ("name", "varchar", 40, "YES", "NO"),
    ]
    assert [row[3] for row in cursor.get_columns(schema_pattern="shop", tablename_pattern="names")] == ["name"]


def test_keys(cursor, shop):
    keys = cursor.get_primary_keys(shop, "shop", "customers")
    assert sorted(row[3:] for row in keys) == [["id", 2, "customers_pkey"], ["region", 1, "customers_pkey"]]
    pairs = [("customers", "region", "orders", "region", 1), ("customers", "id", "orders", "customer", 2)]
    for rows in (cursor.get_imported_keys(shop, "shop", "orders"), cursor.get_exported_keys(shop, "shop", "customers")):
        assert [(row[2], row[3], row[6], row[7], row[8]) for row in rows] == pairs
    assert [row[1] for row in cursor.get_best_row_identifier(shop, "shop", "orders", 0, True)] == ["id"]


def test_privileges(cursor, shop):
    granted = [row[4:6] for row in cursor.get_table_privileges(shop, "shop", "orders") if row[4] != ADMIN]
    assert sorted(granted) == [["shop_clerk", "SELECT"], ["shop_staff", "INSERT"]]
    on_columns = cursor.get_column_privileges(shop, "shop", "customers", "%")
    assert [row[3:7] for row in on_columns] == [["name", ADMIN, "shop_clerk", "SELECT"]]


def test_routines(cursor, shop):
    assert [row[-1] for row in cursor.get_functions(shop, "shop", "f%")] == ["f_gross(numeric, integer)"]
    assert [row[6] for row in cursor.get_function_columns(shop, "shop", "f%", "%")] == ["float8", "numeric", "int4"]
    assert [row[2] for row in cursor.get_procedures(shop, "shop", "%")] == ["restock"]
    arguments = cursor.get_procedure_columns(shop, "shop", "restock", "%")
    assert [(row[3], row[4], row[6]) for row in arguments] == [("item", 1, "varchar"), ("amount", 2, "int4")]
