"""Crawlers, through SQL."""

import datetime
import gzip
import json
import random
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Context, Decimal

import fastavro
import psycopg
import pyarrow
import pyarrow.orc
import pyarrow.parquet
import pytest
from lake import Lake
from waiting import eventually


@pytest.fixture
def lake(cluster, database):
    with cluster.connect(database) as connection:
        lake = Lake(cluster, connection)
        lake.run("create crawler c location 'HERE/t' table lake.t")
        yield lake
        lake.run(f"drop schema {lake.name}")


def crawl(lake):
    """Gives the numbers of files listed and read."""
    lake.run("run crawler c")
    own = "crawler_id in (select crawler_id from sys_crawler where database_name = current_database())"
    return lake.run(f"select files_listed, files_read from sys_crawler_run where {own} order by start_time")[-1]


def types(lake):
    sql = "select columnname, external_type from svv_external_columns where tablename = 't' order by columnnum"
    return dict(lake.run(sql))


def joined(*records):
    return "".join(json.dumps(record) for record in records)


def test_three_generations_of_records(lake):
    lake.write("t/year=2031/hour=01/a", joined({"id": 1, "Temp": 20}, {"ID": 2, "temp": 21}))
    assert crawl(lake) == (1, 1)
    assert lake.run("select * from lake.t order by id") == [(1, 20, "2031", "01"), (2, 21, "2031", "01")]
    more = {"id": 3, "TEMP": 21.1, "Place": {"Lat": 1.5}, "seenAt": "2031-01-31T02:00:00Z"}
    lake.write("t/year=2031/hour=02/b.gz", gzip.compress(joined(more).encode()))
    assert crawl(lake) == (2, 1)
    lake.write("t/year=2031/hour=02/c", joined({"id": 4, "place": {"LAT": 2, "lon": 3}}))
    assert crawl(lake) == (3, 1)
    assert crawl(lake) == (3, 0)
    assert lake.run("select id, temp, t.place.lat, t.place.lon, seenat, hour from lake.t t order by id") == [
        (1, 20, None, None, None, "01"),
        (2, 21, None, None, None, "01"),
        (3, 21.1, 1.5, None, "2031-01-31T02:00:00Z", "02"),
        (4, None, 2, 3, None, "02"),
    ]
    assert lake.run("select changes from svv_external_table_versions order by version") == [
        ("created with id bigint, temp bigint, year string, hour string",),
        ("changed temp from bigint to double, added place struct<lat:double>, added seenat string",),
        ("changed place from struct<lat:double> to struct<lat:double,lon:bigint>",),
    ]


def test_no_row_or_value_of_delimited_text_goes_unnoticed(lake):
    notices = []
    lake.connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    lake.write("t/a", "ann,oslo\nbob,rome\n")
    crawl(lake)
    assert any("1 line(s) of header" in notice for notice in notices)
    lake.write("t/b", "cy,bern\ndi,riga\n")
    lake.fails("run crawler c", "22P04", "t/a", "t/b", "no column name in common")
    lake.path("t/b").unlink()
    lake.write("t/a", "id,name\n1,ann\n2,Lee, Bob\n")
    lake.fails("run crawler c", "22P04", "t/a", "3 fields")
    lake.write("t/a", "1,5\n2,6,x\n3,7,y\n")
    crawl(lake)
    assert lake.run("select * from lake.t order by 1") == [(1, 5, None), (2, 6, "x"), (3, 7, "y")]


def test_a_member_matches_in_the_letter_case_of_any_alphabet(lake):
    lake.write("t/a", joined({"s": {"ΟΔΟΣ": 5}}))
    crawl(lake)
    assert lake.run('select t.s."οδος" from lake.t t') == [(5,)]


def test_changed_and_removed_files(lake):
    lake.write("t/2031/01/a", joined({"a": 1, "old": 1}))
    lake.write("t/2031/02/b", joined({"a": 2}))
    crawl(lake)
    assert lake.run("select * from lake.t where partition_1 = '01'") == [(1, 1, "2031", "01")]
    lake.path("t/2031/01/a").unlink()
    lake.write("t/2031/02/b", joined({"a": "two"}))
    assert crawl(lake) == (1, 1)
    assert lake.run("select * from lake.t") == [("two", "2031", "02")]
    assert lake.run("select count(*) from svv_external_partitions") == [(1,)]
    lake.write("t/2031/c", joined({"a": "shallow"}))
    crawl(lake)
    assert lake.run("select * from lake.t order by a") == [("shallow", "2031"), ("two", "2031")]


def write_json(path, columns):
    path.write_text(json.dumps({name: value for name, (_, value) in columns.items()}, default=str))


def as_table(columns):
    return pyarrow.table({name: [value] for name, (_, value) in columns.items()})


def write_avro(path, columns):
    fields = [{"name": name, "type": ty} for name, (ty, _) in columns.items()]
    with path.open("wb") as file:
        row = {name: value for name, (_, value) in columns.items()}
        fastavro.writer(file, {"type": "record", "name": "r", "fields": fields}, [row])


WRITERS = {
    "json": write_json,
    "csv": lambda path, columns: path.write_text(
        ",".join(columns) + "\n" + ",".join(str(value).lower() for _, value in columns.values())
    ),
    "parquet": lambda path, columns: pyarrow.parquet.write_table(as_table(columns), path),
    "orc": lambda path, columns: pyarrow.orc.write_table(as_table(columns), path),
    "avro": write_avro,
}


@pytest.mark.parametrize("format", WRITERS)
def test_widened_columns_read_the_older_files(lake, format):
    day, big = {"type": "int", "logicalType": "date"}, 2**53 + 1
    # The old value and the new, each with its type in Avro, and what the table gives for them.
    cases = {
        "id": (("long", 1), ("long", 2), [1, 2]),
        "fraction": (("long", 7), ("double", 0.1), [7, 0.1]),
        "word": (("long", 7), ("string", "seven"), ["7", "seven"]),
        "reading": (("double", 2.5), ("string", "high"), ["2.5", "high"]),
        "truth": (("boolean", True), ("long", 3), ["true", "3"]),
        "day": ((day, datetime.date(2031, 1, 31)), ("string", "never"), ["2031-01-31", "never"]),
    }
    for age in (0, 1):
        columns = {name: case[age] for name, case in cases.items()} | {"big": [("long", big), ("double", 0.5)][age]}
        WRITERS[format](lake.path(f"t/{age}"), columns)
        crawl(lake)
    for name, (_, _, expected) in cases.items():
        assert [value for (value,) in lake.run(f"select {name} from lake.t order by id")] == expected, name
    assert [Decimal(value) for (value,) in lake.run("select big from lake.t order by id")] == [big, Decimal("0.5")]
    assert lake.run("select id from lake.t where word = '7'") == [(1,)]


def test_no_mix_of_numbers_loses_a_digit(lake):
    lake.run("set extra_float_digits to 3")
    rng = random.Random(8)
    spellings = [
        lambda: str(rng.randrange(-(10 ** rng.randrange(1, 45)), 10 ** rng.randrange(1, 45))),
        lambda: str(2 ** rng.choice([53, 63]) + rng.randrange(-2, 3)),
        lambda: repr(rng.random() * 10 ** rng.randrange(-30, 30)),
        lambda: f"{rng.randrange(1000)}.{rng.randrange(10 ** rng.randrange(1, 25))}",
    ]
    rows = [[rng.choice(spellings)() for _ in range(200)] for _ in range(2)]
    for id, row in enumerate(rows):
        lake.write(f"t/{id}", f'{{"id": {id}, ' + ", ".join(f'"c{at}": {text}' for at, text in enumerate(row)) + "}")
    crawl(lake)
    for row, (_, *values) in zip(rows, lake.run("select * from lake.t order by id"), strict=True):
        for text, value in zip(row, values, strict=True):
            # A double gives the number back at its shortest, or when printed with as many digits.
            assert Decimal(text) in (
                Decimal(str(value)),
                Context(len(Decimal(text).as_tuple().digits)).plus(Decimal(value)),
            )


def test_typed_columns_widen(lake):
    noon = datetime.datetime(2031, 1, 31, 12)
    old = {"id": pyarrow.array([1], pyarrow.int32()), "d": [Decimal("1.25")], "f": [Decimal("0.1")]}
    lake.parquet("t/a", old | {"at": [noon.date()], "s": [noon], "n": [1]})
    lake.parquet("t/b", {"ID": [2**40], "d": [Decimal("100.5")], "f": [0.5], "at": [noon], "s": ["x"], "n": [[1]]})
    crawl(lake)
    assert lake.run("select id, d, f, at, s, json_serialize(n) from lake.t order by id") == [
        (1, Decimal("1.25"), 0.1, noon.replace(hour=0), "2031-01-31 12:00:00", "1"),
        (2**40, Decimal("100.5"), 0.5, noon, "x", "[1]"),
    ]


def test_text_is_matched_by_its_own_header(lake):
    lake.write("t/a.csv", "id,name,size\n1,ann,10\n")
    crawl(lake)
    lake.write("t/b.csv", "\ufeffExport\r\nSIZE;extra;ID\r\n20;x;2\r\n\r\n")
    lake.write("t/c", gzip.compress(b"id\tsize\n3\t30\n"))
    crawl(lake)
    rows = [(1, "ann", 10, None), (2, None, 20, "x"), (3, None, 30, None)]
    assert lake.run("select * from lake.t order by id") == rows
    assert lake.run("select count(*), max(extra) from lake.t") == [(3, "x")]


def test_formats_mix_and_a_field_may_have_a_keys_name(lake):
    lake.write("t/Kind=a%2Fb/lines", joined({"id": 1, "kind": "own", "É": 1}, {"é": 2, "id": 2}))
    lake.write("t/kind=c/array", json.dumps([{"id": 3}]))
    lake.write("t/kind=c/blank", "\n")
    lake.parquet("t/kind=c/typed", {"id": [4], "kind": ["x"]})
    crawl(lake)
    assert list(types(lake)) == ["id", "kind_in_file", "é", "kind"]
    rows = [(1, "own", 1, "a/b"), (2, None, 2, "a/b"), (3, None, None, "c"), (4, "x", None, "c")]
    assert lake.run("select * from lake.t order by id") == rows


@pytest.mark.parametrize("content", [b'{"a": 1}{"a": ', b"not JSON\n", b"PAR1\0\0", gzip.compress(b'{"a": 1}')[:-6]])
def test_an_unreadable_file_is_named(lake, content):
    lake.write("t/p=1/good", joined({"a": 1}))
    lake.write("t/p=2/bad", content)
    with pytest.raises(psycopg.Error, match="t/p=2/bad"):
        lake.run("run crawler c")
    assert types(lake) == {}
    assert lake.run("select last_status from sys_crawler where database_name = current_database()") == [("FAILED",)]
    lake.run("alter crawler c exclude ('p=[2-9]/**')")
    crawl(lake)
    assert lake.run("select * from lake.t") == [(1, "1")]


def test_statements_refuse_what_cannot_work(lake):
    lake.fails("create crawler c location 'HERE/u' table lake.u", "42710")
    lake.run("create crawler if not exists c location 'HERE/u' table lake.u")
    lake.fails("create crawler d table lake.u", "42601", "LOCATION")
    lake.fails("create crawler d location 'HERE/u' table public.u", "42809")
    lake.fails("create crawler d location 'ftp://u' table lake.u", "22023")
    for schedule in ("hourly", "61 * * * *", "cron(* * * * *)"):
        lake.fails(f"alter crawler c schedule '{schedule}'", "22023", "schedule")
    assert crawl(lake) == (0, 0)
    lake.write("t/a=1/f", joined({"x": 1}))
    lake.write("t/b=1/f", joined({"x": 1}))
    lake.fails("run crawler c", "22P04", "a=1/f", "b=1/f")
    lake.run("create external table lake.other (x int) stored as parquet location 'HERE/other'")
    lake.run("alter crawler c set location 'HERE/t/a=1' table lake.other")
    lake.fails("run crawler c", "42P07")
    lake.run("drop crawler c")
    lake.fails("run crawler c", "42704")
    lake.run("drop crawler if exists c")


def test_privileges(lake):
    user = f"user_{uuid.uuid4().hex}"
    lake.write("t/f", joined({"a": 1}))
    lake.run(f"create user {user} password disable")
    create = "create crawler own location 'HERE/t' table lake.t"
    for grant in (f"all on schema {lake.name} to {user}", f"assumerole on default to {user} for copy"):
        lake.run(f"set session authorization {user}")
        lake.fails(create, "42501")
        lake.run("reset session authorization")
        lake.run(f"grant {grant}")
    lake.run(f"set session authorization {user}")
    lake.run(create)
    lake.run("run crawler own")
    for statement in ("run crawler c", "drop crawler c", "alter crawler c no schedule"):
        lake.fails(statement, "42501")
    assert lake.run("select crawler_name from sys_crawler") == lake.run("select crawler_name from sys_crawler_run")
    assert lake.run("select crawler_name from sys_crawler") == [("own",)]
    lake.run("reset session authorization")
    lake.run(f"revoke create on schema {lake.name} from {user}")
    lake.fails("run crawler own", "42501")


def test_schedules_start_runs(lake):
    lake.write("t/f", joined({"a": 1}))
    lake.run("alter crawler c schedule '* * * * *'")
    lake.run("create crawler of_aws location 'HERE/t' table lake.aws schedule 'cron(0/1 * * * ? *)'")
    lake.run("create crawler unscheduled location 'HERE/t' table lake.never schedule '* * * * *'")
    lake.run("alter crawler unscheduled no schedule")
    ran = "select crawler_name from sys_crawler where database_name = current_database() and last_status = 'SUCCEEDED'"
    eventually("both runs", lambda: sorted(lake.run(ran)) == [("c",), ("of_aws",)])
    assert lake.run("select * from lake.t, lake.aws") == [(1, 1)]
    assert lake.run("select distinct is_scheduled from sys_crawler_run where crawler_name = 'of_aws'") == [(True,)]


def test_runs_at_once_take_turns(lake, cluster, database):
    for number in range(50):
        lake.write(f"t/n={number}/f", joined({"a": number}))

    def run(_):
        with cluster.connect(database) as connection:
            connection.execute("run crawler c")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(4)))
    [(crawler,)] = lake.run("select crawler_id from sys_crawler where database_name = current_database()")
    totals = "select count(*), sum(files_read), sum(partitions_added) from sys_crawler_run where crawler_id = %s"
    assert lake.run(totals, crawler) == [(4, 50, 50)]
    assert lake.run("select count(*) from lake.t") == [(50,)]


def test_strings_stay_strings_in_a_column_that_becomes_super(lake):
    lake.parquet("t/a", {"id": [1, 2], "x": ["123", "{odd"]})
    lake.parquet("t/b", {"id": [3], "x": [[1]]})
    crawl(lake)
    assert lake.run("select json_serialize(x) from lake.t order by id") == [('"123"',), ('"{odd"',), ("[1]",)]


def test_a_first_row_with_a_code_is_no_header(lake):
    lake.write("t/a", "1,007\n2,8\n")
    crawl(lake)
    assert lake.run("select col0, col1 from lake.t order by 1") == [(1, "007"), (2, "8")]


def test_an_empty_array_among_lines_has_no_rows(lake):
    lake.write("t/a", "[]")
    lake.write("t/b", joined({"id": 1}))
    crawl(lake)
    assert lake.run("select * from lake.t") == [(1,)]
