"""PostgreSQL's JDBC driver, which `jdbc/Probe.java` drives."""

import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from samples import CREATE_EVERY_TYPE, insert_every_type
from servers import ADMIN, HOST, PASSWORD

DRIVER = "/usr/share/java/postgresql.jar"
EXECUTIONS = 8


@pytest.fixture(scope="module")
def printed(cluster, shop):
    """The probe's rows, by their labels."""
    with cluster.connect() as connection:
        connection.execute("create database jdbc")
    urls = [f"jdbc:postgresql://{HOST}:{cluster.port}/{it}?user={ADMIN}&password={PASSWORD}" for it in ("jdbc", shop)]
    java = ["java", "-XX:TieredStopAtLevel=1", "-cp", DRIVER, Path(__file__).parent / "jdbc/Probe.java"]
    command = [*java, *urls, CREATE_EVERY_TYPE, insert_every_type("?")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    rows = defaultdict(list)
    for label, *values in (line.split("\t") for line in done.stdout.splitlines()):
        rows[label].append(tuple(values))
    return rows


def test_every_type_in_text_and_then_in_binary(printed):
    assert printed["differences"] == [()] * EXECUTIONS
    assert printed["fetched"] == [("-32768",)] * 2 * EXECUTIONS


def test_result_columns_have_their_types(printed):
    types = {name: tuple(rest) for name, *rest in printed["type"]}
    assert (types["exact"], types["words"]) == (("numeric", "38", "10"), ("varchar", "20", "0"))
    assert [types[name][0] for name in ("bytes", "document", "span")] == ["varbyte", "super", "intervald2s"]


@pytest.mark.parametrize("run", [0, EXECUTIONS - 1])
def test_database_metadata(printed, shop, run):
    def rows(label):
        return printed[f"run{run} {label}"]

    assert (shop,) in rows("catalogs")
    assert rows("schemas") == [("shop",)]
    assert rows("tables")[:3] == [
        ("customers", "TABLE", "Who buys"),
        ("orders", "TABLE", "null"),
        ("large_orders", "VIEW", "null"),
    ]
    assert rows("columns") == [
        ("id", "int4", "10", "NO", "null"),
        ("region", "bpchar", "2", "NO", "null"),
        ("name", "varchar", "40", "YES", "In full"),
    ]
    assert rows("primary") == [("region", "1"), ("id", "2")]
    assert rows("imported") == [("region", "region", "customers_pkey"), ("customer", "id", "customers_pkey")]
    assert rows("exported") == [("orders", "placed_by")] * 2
    assert rows("indexes") == [("orders_pkey", "id")]
    assert rows("identifier") == [("id",)]
    assert ("shop_clerk", "SELECT") in rows("grants")
    assert ("shop_clerk", "SELECT") in rows("column grants")
    assert (rows("functions"), rows("procedures")) == ([("f_gross",)], [("restock",)])
    assert rows("arguments")[-2:] == [("item", "varchar"), ("amount", "int4")]
    assert {("numeric",), ("super",)} <= set(rows("types"))
    assert rows("own types") == []
    assert rows("limits")[0][0] == "127"


def test_result_columns_have_their_tables_and_nullability(printed):
    no_nulls, nullable, unknown = "012"
    assert printed["origin"] == [("orders", "id", no_nulls), ("orders", "total", nullable), ("", "", unknown)]
