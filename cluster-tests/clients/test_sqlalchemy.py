"""sqlalchemy-redshift on both of its drivers, and pandas on top."""

from contextlib import contextmanager
from decimal import Decimal

import pandas
import pytest
import sqlalchemy as sa
from samples import CREATE_EVERY_TYPE, EVERY_TYPE
from servers import ADMIN, HOST, PASSWORD

PLAINTEXT = {"psycopg2": {"sslmode": "disable"}, "redshift_connector": {"ssl": False}}

pytestmark = pytest.mark.parametrize("driver", PLAINTEXT)


@contextmanager
def connect(cluster, driver, database):
    url = sa.URL.create(f"redshift+{driver}", ADMIN, PASSWORD, HOST, cluster.port, database)
    with sa.create_engine(url, connect_args=PLAINTEXT[driver], poolclass=sa.NullPool).begin() as connection:
        yield connection


def test_reflection(cluster, shop, driver):
    with connect(cluster, driver, shop) as connection:
        inspector = sa.inspect(connection)
        assert "shop" in inspector.get_schema_names()
        assert sorted(inspector.get_table_names("shop")) == ["customers", "orders"]
        assert sorted(inspector.get_view_names("shop")) == ["large_orders", "names", "totals"]
        assert "total > 100" in str(inspector.get_view_definition("large_orders", "shop"))
        assert [column["name"] for column in inspector.get_columns("names", "shop")] == ["name"]
        assert not inspector.has_table("missing", "shop")

        orders = sa.Table("orders", sa.MetaData(), schema="shop", autoload_with=connection)
        customers = orders.metadata.tables["shop.customers"]
        assert orders.c.customer.references(customers.c.id)
        assert (orders.c.total.type.precision, orders.c.total.type.scale) == (9, 2)
        assert [column.name for column in customers.primary_key] == ["region", "id"]
        assert (customers.c.name.comment, customers.c.name.info["encode"]) == ("In full", "zstd")
        options = inspector.get_table_options("customers", "shop")
        assert (options["redshift_distkey"], list(options["redshift_sortkey"])) == ("id", ["region", "id"])


@pytest.mark.filterwarnings("ignore:Did not recognize type")
def test_every_type_through_a_reflected_table(cluster, database, driver):
    with connect(cluster, driver, database) as connection:
        connection.exec_driver_sql(CREATE_EVERY_TYPE)
        table = sa.Table("every_type", sa.MetaData(), autoload_with=connection)
        assert [column.name for column in table.c] == [it.column for it in EVERY_TYPE]
        # On redshift_connector the dialect sends a Decimal as a float.
        values = {it.column: it.value for it in EVERY_TYPE} | {"exact": Decimal("-12.5")}
        connection.execute(table.insert(), values)
        frame = pandas.read_sql(sa.select(table), connection, coerce_float=False)
        # The drivers' own tests show the forms in which they give these.
        special = [it for it in EVERY_TYPE if it.column in ("months", "span", "bytes")]
        plain = [it for it in EVERY_TYPE if it not in special]
        assert [frame[it.column][0] for it in plain] == [values[it.column] for it in plain]
        texts = connection.exec_driver_sql("select months::varchar, span::varchar, to_hex(bytes) from every_type")
        assert list(texts.one()) == [it.text for it in special]


def test_a_data_frame_comes_back_as_it_was(cluster, database, driver):
    frame = pandas.DataFrame(
        {
            "n": [1, 2],
            "ratio": [0.5, None],
            "name": ["añejo \\ 'x'", None],
            "flag": [True, False],
            "seen": pandas.to_datetime(["2021-06-09 08:30:00.000001", None]),
        }
    )
    with connect(cluster, driver, database) as connection:
        for mode in ("fail", "replace"):
            frame.to_sql("visits", connection, index=False, if_exists=mode, method="multi")
        pandas.testing.assert_frame_equal(pandas.read_sql_table("visits", connection), frame)
