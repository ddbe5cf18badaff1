"""PySpark, through PostgreSQL's JDBC driver and through Parquet in a folder."""

import os
import sys
import time
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from pyspark.sql import SparkSession
from pyspark.sql.functions import from_json, lit
from samples import SKETCH
from servers import ADMIN, HOST, PASSWORD

# Spark's type, Slipher's, a literal of Spark's, and the value in Python.
TYPES = [
    ("int", "integer", "1", 1),
    ("boolean", "boolean", "true", True),
    ("smallint", "smallint", "-32768", -32768),
    ("bigint", "bigint", "9223372036854775807", 2**63 - 1),
    ("float", "real", "0.5", 0.5),
    ("double", "float8", "1.25e-300", 1.25e-300),
    (
        "decimal(38,10)",
        "decimal(38,10)",
        "'-1234567890123456789012345678.0123456789'",
        Decimal("-1234567890123456789012345678.0123456789"),
    ),
    ("string", "varchar(40)", r"'añejo \\ \'x\''", "añejo \\ 'x'"),
    ("date", "date", "'2020-02-29'", date(2020, 2, 29)),
    (
        "timestamp_ntz",
        "timestamp",
        "'1969-12-31 23:59:59.000001'",
        datetime.fromisoformat("1969-12-31 23:59:59.000001"),
    ),
    ("timestamp", "timestamptz", "'2021-06-09 08:30:00+00'", datetime(2021, 6, 9, 8, 30, tzinfo=UTC)),
]
BYTES = ("binary", "varbyte", "x'00ff'", "00ff")
#: The types that Spark's JDBC source has no name for. They travel as text.
TEXTS = {
    "timetz": "08:30:00+00",
    "interval year to month": "1 year 2 mons",
    "interval day to second": "3 days 04:05:06",
    "hllsketch": SKETCH,
}


@pytest.fixture(scope="module")
def spark(run_recipe, tmp_path_factory):
    """The session that the recipe of docs/clients.md has set up."""
    os.environ.update(TZ="UTC", SPARK_LOCAL_IP=HOST, PYSPARK_PYTHON=sys.executable)
    time.tzset()
    options = {
        "spark.driver.extraClassPath": "/usr/share/java/postgresql.jar",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("spark")),
        "spark.ui.enabled": "false",
    }
    with SparkSession.builder.master("local[2]").config(map=options).getOrCreate():
        yield run_recipe("Spark")["spark"]


def every_type(spark, types):
    """A row of values, and one of NULLs."""
    values = ", ".join(f"cast({literal} as {ty}) as c{at}" for at, (ty, _, literal, _) in enumerate(types))
    return spark.sql(f"select {values} union all select {', '.join(['null'] * len(types))}")


def collected(frame):
    return frame.orderBy("c0").collect()


def test_every_type_goes_both_ways_through_jdbc(spark, cluster):
    url = f"jdbc:postgresql://{HOST}:{cluster.port}/dev"
    login = {"user": ADMIN, "password": PASSWORD, "preferTimestampNTZ": "true"}
    given = every_type(spark, TYPES)
    for mode in ("errorifexists", "append", "overwrite"):
        given.write.jdbc(url, "through_jdbc", mode, login)
    with cluster.connect() as connection:
        stored = connection.execute("select * from through_jdbc order by 1").fetchall()
    assert stored == [tuple(value for *_, value in TYPES), (None,) * len(TYPES)]
    found = spark.read.jdbc(
        url, "through_jdbc", column="c0", lowerBound=0, upperBound=4, numPartitions=2, properties=login
    )
    assert (found.dtypes, collected(found)) == (given.dtypes, collected(given))


def test_filters_and_aggregates_run_in_slipher(spark, cluster):
    with cluster.connect() as connection:
        connection.execute("""create table sales as select n::int as id, 'shop_' || n % 3 as shop, (n * 0.25)::decimal(8,2) as price,
            date '2024-01-01' + n::int as day from generate_series(1, 1000) g (n)""")
        found = spark.sql("""select shop, count(*), sum(price), max(day) from slipher.public.sales
            where id between 101 and 200 and shop like 'shop%' and shop <> 'shop_2' and day > date '2024-01-01' group by shop""")
        expected = """select shop, count(*), sum(price), max(day) from sales where id between 101 and 200 and id % 3 < 2
            group by 1 order by 1"""
        assert sorted(map(tuple, found.collect())) == connection.execute(expected).fetchall()
        # Spark first sends the query for its columns alone, which returns no rows.
        sent = (
            """select max(returned_rows) from sys_query_history where query_text like 'SELECT %SUM(%WHERE%GROUP BY%'"""
        )
        assert connection.execute(sent).fetchall() == [(2,)]
        connection.execute("update sales set shop = %s where id = 7", ["it's C:\\new\\"])
    sales = spark.table("slipher.public.sales")
    assert [row.id for row in sales.where(sales.shop == "it's C:\\new\\").collect()] == [7]


def test_every_type_goes_both_ways_through_parquet(spark, cluster):
    types, folder = [*TYPES, BYTES], cluster.file_root / "spark"
    given = every_type(spark, types)
    given.write.parquet(f"{folder}/in")
    with cluster.connect() as connection:
        connection.execute(f"create table through_files ({', '.join(f'c{at} {ty[1]}' for at, ty in enumerate(types))})")
        connection.execute(f"copy through_files from 'file://{folder}/in/' format parquet")
        stored = connection.execute("select * from through_files order by 1").fetchall()
        connection.execute(f"unload ('select * from through_files') to 'file://{folder}/out/' format parquet")
    assert stored == [tuple(value for *_, value in types), (None,) * len(types)]
    assert collected(spark.read.parquet(f"{folder}/out")) == collected(given)


def test_the_other_types_go_both_ways_as_text(spark, cluster):
    url, folder = f"jdbc:postgresql://{HOST}:{cluster.port}/dev", cluster.file_root / "texts"
    login = {"user": ADMIN, "password": PASSWORD}
    given = spark.range(1).select(*(lit(text).alias(f"c{at}") for at, text in enumerate(TEXTS.values())))
    given.write.parquet(f"{folder}/in")
    with cluster.connect() as connection:
        connection.execute(f"create table as_text ({', '.join(f'c{at} {ty}' for at, ty in enumerate(TEXTS))})")
        connection.execute(f"copy as_text from 'file://{folder}/in/' format parquet")
        connection.execute(f"unload ('select * from as_text') to 'file://{folder}/out/' format parquet")
    assert collected(spark.read.parquet(f"{folder}/out")) == collected(given)
    texts = ", ".join(f"{name}::varchar(max)" for name in given.columns)
    assert collected(spark.read.jdbc(url, f"(select {texts} from as_text) t", properties=login)) == collected(given)


def test_nested_values_become_super_and_come_back_as_json(spark, cluster):
    url, folder = f"jdbc:postgresql://{HOST}:{cluster.port}/dev", cluster.file_root / "nested"
    given = spark.sql("select named_struct('tags', array('a', 'é'), 'sizes', map('s', 1)) as c0")
    given.write.parquet(f"{folder}/in")
    with cluster.connect() as connection:
        connection.execute("create table nested (c0 super)")
        connection.execute(f"copy nested from 'file://{folder}/in/' format parquet serializetojson")
        connection.execute(f"unload ('select * from nested') to 'file://{folder}/out/' format parquet")
    query = "(select json_serialize(c0) as c0 from nested) t"
    through_jdbc = spark.read.jdbc(url, query, properties={"user": ADMIN, "password": PASSWORD})
    for found in (spark.read.parquet(f"{folder}/out"), through_jdbc):
        assert found.select(from_json("c0", given.schema["c0"].dataType)).collect() == given.collect()
