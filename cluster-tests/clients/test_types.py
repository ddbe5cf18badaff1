"""Every type reaches Python as the value that went in."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

VALUES = [
    ("boolean", True),
    ("smallint", -32768),
    ("integer", 2147483647),
    ("bigint", -(2**63)),
    ("decimal(38,10)", Decimal("-1234567890123456789012345678.0123456789")),
    ("real", 0.5),
    ("double precision", 1.25e-300),
    ("char(3)", "ab "),
    ("varchar(20)", "añejo \\ 'x'"),
    ("date", date(2020, 2, 29)),
    ("time", time(23, 59, 59, 999999)),
    ("timestamp", datetime.fromisoformat("1969-12-31 23:59:59.000001")),
    ("timestamptz", datetime(2021, 6, 9, 8, 30, tzinfo=UTC)),
]


@pytest.mark.parametrize(("sql_type", "value"), VALUES)
def test_a_parameter_comes_back_from_a_table(cluster, database, sql_type, value):
    with cluster.connect(database) as connection:
        connection.execute(f"create table t (v {sql_type})")
        connection.execute("insert into t values (%s), (null)", [value])
        assert connection.execute("select v from t order by v").fetchall() == [(value,), (None,)]
        assert connection.execute("select count(*) from t where v = %s", [value]).fetchall() == [(1,)]


def test_backslashes_are_plain_once_strings_conform(cluster, database):
    with cluster.connect(database) as connection:
        connection.execute("set standard_conforming_strings to on")
        connection.execute(r"create view v as select 'a\' as a, 'it''s \n' as b, E'\t\'' as c /* ' */, $$\$$ as d")
        connection.execute("reset standard_conforming_strings")
        assert connection.execute(r"select *, '\n' from v").fetchall() == [("a\\", "it's \\n", "\t'", "\\", "\n")]
