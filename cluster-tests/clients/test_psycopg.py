"""Every type through psycopg 2 and 3, and the arrays that they make of lists."""

from contextlib import closing

import psycopg2
import pytest
from samples import CREATE_EVERY_TYPE, EVERY_TYPE, expected_row, insert_every_type

VALUES = [it.value for it in EVERY_TYPE]
HEX = b"a'\\z".hex()


def test_every_type_through_psycopg_2(cluster, database):
    with closing(psycopg2.connect(cluster.uri(database))) as connection:
        cursor = connection.cursor()
        cursor.execute(CREATE_EVERY_TYPE)
        cursor.executemany(insert_every_type("%s"), [VALUES, [None] * len(VALUES)])
        connection.commit()
        named = connection.cursor("rows")
        named.execute("select * from every_type order by flag")
        assert [list(row) for row in named] == [expected_row(bytes=HEX), [None] * len(VALUES)]
        connection.reset()


def test_psycopg_2_sends_any_bytes(cluster):
    with closing(psycopg2.connect(cluster.uri())) as connection, connection.cursor() as cursor:
        cursor.execute("select %s", [bytes(range(256))])
        assert cursor.fetchall() == [(bytes(range(256)).hex(),)]


def test_every_type_through_psycopg_3_once_prepared(cluster, database):
    with cluster.connect(database, autocommit=False) as connection:
        connection.execute(CREATE_EVERY_TYPE)
        for count in range(1, 8):
            connection.execute(insert_every_type("%s"), VALUES)
            rows = connection.execute("select * from every_type where medium > %s", [0]).fetchall()
            assert [list(row) for row in rows] == [expected_row(bytes=HEX)] * count


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("placeholder", ["%t", "%b"])
def test_lists_are_arrays(cluster, shop, binary, placeholder):
    sql = f"""
        select conkey, array[conname, null] from pg_constraint
        where conname = any({placeholder}) and conkey[1] = any({placeholder})
    """
    with cluster.connect(shop) as connection:
        rows = connection.execute(sql, [["placed_by", 'a "b",'], [3, 70000]], binary=binary).fetchall()
        assert rows == [([3, 2], ["placed_by", None])]
