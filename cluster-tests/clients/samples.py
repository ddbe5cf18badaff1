"""What the drivers' tests share: a value of every type, and a schema with one of every kind of object."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any


@dataclass(frozen=True)
class Sample:
    column: str
    type: str
    value: Any
    """As a Python driver takes and gives it, unless its test says otherwise."""
    text: str
    """As the server writes it."""
    conversion: str = "{}"
    """What a parameter needs around it."""

    def literal(self) -> str:
        quoted = "'" + self.text.replace("\\", "\\\\").replace("'", "''") + "'"
        return f"from_hex({quoted})" if self.column == "bytes" else self.conversion.format(quoted)


SKETCH = '{"version":1,"logm":15,"sparse":{"indices":[],"values":[]}}'

EVERY_TYPE = [
    Sample("flag", "boolean", True, "t"),
    Sample("small", "smallint", -32768, "-32768"),
    Sample("medium", "integer", 2147483647, "2147483647"),
    Sample("large", "bigint", -(2**63), "-9223372036854775808"),
    Sample("exact", "numeric(38,10)", Decimal("-1234567890123456789.0123456789"), "-1234567890123456789.0123456789"),
    Sample("single", "real", 0.5, "0.5"),
    Sample("wide", "double precision", 1.25e-300, "1.25e-300"),
    Sample("code", "character(3)", "ab ", "ab "),
    Sample("words", "character varying(20)", "añejo \\ 'x'", "añejo \\ 'x'"),
    Sample("leap", "date", date(2020, 2, 29), "2020-02-29"),
    Sample("clock", "time without time zone", time(23, 59, 59), "23:59:59"),
    Sample("zoned_clock", "time with time zone", time(8, 30, tzinfo=UTC), "08:30:00+00"),
    Sample(
        "moment",
        "timestamp without time zone",
        datetime.fromisoformat("1969-12-31 23:59:59.000001"),
        "1969-12-31 23:59:59.000001",
    ),
    Sample("instant", "timestamp with time zone", datetime(2021, 6, 9, 8, 30, tzinfo=UTC), "2021-06-09 08:30:00+00"),
    Sample("months", "interval year to month", "1 year 2 mons", "1 year 2 mons", "{}::interval year to month"),
    Sample("span", "interval day to second", "3 days 04:05:06", "3 days 04:05:06", "{}::interval day to second"),
    Sample("bytes", "binary varying(8)", b"a'\\z", "61275c7a"),
    Sample("document", "super", '{"a":[1,"é",null]}', '{"a":[1,"é",null]}', "json_parse({})"),
    Sample("sketch", "hllsketch", SKETCH, SKETCH, "{}::hllsketch"),
]

CREATE_EVERY_TYPE = f"create table every_type ({', '.join(f'{it.column} {it.type}' for it in EVERY_TYPE)})"


def insert_every_type(placeholder: str) -> str:
    return f"insert into every_type values ({', '.join(it.conversion.format(placeholder) for it in EVERY_TYPE)})"


def expected_row(**exceptions: Any) -> list[Any]:
    """The samples' values, but for the columns that a driver gives in another form."""
    return [exceptions.get(it.column, it.value) for it in EVERY_TYPE]


SHOP = """
    create user shop_clerk password disable;
    create group shop_staff with user shop_clerk;
    create schema shop;
    create table shop.customers (
        id int identity(1, 1), region char(2) not null, name varchar(40) default 'nobody' encode zstd,
        primary key (region, id), unique (name)
    ) distkey (id) sortkey (region, id);
    create table shop.orders (
        id bigint primary key, customer int, region char(2), total decimal(9, 2),
        constraint placed_by foreign key (region, customer) references shop.customers (region, id)
    ) diststyle even;
    create view shop.large_orders as select id, total from shop.orders where total > 100;
    create view shop.names as select name from shop.customers with no schema binding;
    create materialized view shop.totals as select customer, sum(total) as total from shop.orders group by customer;
    create function shop.f_gross(decimal(9, 2), int) returns float immutable as $$ select $1 * $2 $$ language sql;
    create procedure shop.restock(item in varchar(10), amount inout int) as $$ begin null; end $$ language plpgsql;
    comment on table shop.customers is 'Who buys';
    comment on column shop.customers.name is 'In full';
    grant select on shop.orders to shop_clerk;
    grant insert on shop.orders to group shop_staff;
    grant select (name) on shop.customers to shop_clerk;
"""
