"""A replay of what the spark-redshift connector sends: its statements, manifests and files. Its jar is not run."""

import csv
import gzip
import io
import json
import re
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from servers import BUCKET, S3_KEY

TABLE = '"PUBLIC"."events"'
KEYS = f"aws_access_key_id={S3_KEY};aws_secret_access_key={S3_KEY}"
ROLE = "aws_iam_role=arn:aws:iam::123456789012:role/spark"

# A column's name and type, its type in Avro, its value in Avro and CSV, and its value.
COLUMNS = [
    ("Id", "INTEGER", "int", 1, 1),
    ("small", "SMALLINT", "int", -32768, -32768),
    ("big", "BIGINT", "long", 2**63 - 1, 2**63 - 1),
    ("flag", "BOOLEAN", "boolean", True, True),
    ("single", "REAL", "float", 0.5, 0.5),
    ("wide", "DOUBLE PRECISION", "double", 1.25e-300, 1.25e-300),
    ("exact", "DECIMAL(20,10)", "string", "1.5E-8", Decimal("0.0000000150")),
    ("words", "VARCHAR(MAX)", "string", 'it\'s a|b \\ "é"\n', 'it\'s a|b \\ "é"\n'),
    ("day", "DATE", "string", "2020-02-29", date(2020, 2, 29)),
    ("moment", "TIMESTAMPTZ", "string", "2021-06-09 08:30:00.12345600", datetime(2021, 6, 9, 8, 30, 0, 123456, UTC)),
]
NAMES = [column[0].lower() for column in COLUMNS]
NULLS = (2, *[None] * (len(COLUMNS) - 1))
WRITTEN, ROWS = ([tuple(column[at] for column in COLUMNS), NULLS] for at in (3, 4))


def avro(rows):
    fields = [{"name": name.lower(), "type": [ty, "null"]} for name, _, ty, *_ in COLUMNS]
    schema, file = {"type": "record", "name": "topLevelRecord", "fields": fields}, io.BytesIO()
    fastavro.writer(file, schema, [dict(zip(NAMES, row, strict=True)) for row in rows], codec="snappy")
    return file.getvalue()


def gzipped_csv(rows):
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(
        ["@NULL@" if cell is None else cell for cell in row] for row in rows
    )
    return gzip.compress(file.getvalue().encode())


def parquet(rows):
    types = {"id": pa.int32(), "small": pa.int16(), "single": pa.float32(), "exact": pa.decimal128(20, 10)}
    arrays = [
        pa.array([row[at] for row in rows], types.get(name) or pa.scalar(ROWS[0][at]).type)
        for at, name in enumerate(NAMES)
    ]
    file = io.BytesIO()
    pq.write_table(pa.table(arrays, NAMES), file, use_deprecated_int96_timestamps=True, store_schema=False)
    return file.getvalue()


FORMATS = {
    "avro": ("AVRO 'auto' ", avro, WRITTEN),
    "csv": ("CSV GZIP NULL AS '@NULL@' ", gzipped_csv, WRITTEN),
    "parquet": ("PARQUET SERIALIZETOJSON", parquet, ROWS),
}


class Connector:
    def __init__(self, connection, minio, folder):
        self.connection, self.minio, self.folder, self.s3 = connection, minio, folder, minio.client()
        connection.execute(
            """set query_group to '{"spark-redshift-connector":{"svc":"","ver":"6.6.1","op":"Write","lbl":"","tid":""}}'"""
        )
        connection.commit()

    def put(self, name, content):
        self.s3.put_object(Bucket=BUCKET, Key=f"{self.folder}/{name}", Body=content)
        return self.minio.url(f"{self.folder}/{name}")

    def get(self, url):
        return self.s3.get_object(Bucket=BUCKET, Key=url.removeprefix(self.minio.url("")))["Body"].read()

    def overwrite(self, kind="avro", rows=None):
        """Up to its COMMIT."""
        clause, write, usual = FORMATS[kind]
        parts = [write([row]) for row in rows or usual]
        entries = [
            {
                "url": self.put(f"part-0000{at}-c000.{kind}", part),
                "mandatory": True,
                "meta": {"content_length": len(part)},
            }
            for at, part in enumerate(parts)
        ]
        manifest = self.put("manifest.json", json.dumps({"entries": entries}))
        definitions = ", ".join(f'"{name}" {ty}' for name, ty, *_ in COLUMNS).replace(
            "INTEGER", "INTEGER NOT NULL ENCODE AZ64"
        )
        for sql in [
            f"DROP TABLE IF EXISTS {TABLE};",
            f"CREATE TABLE IF NOT EXISTS {TABLE} ({definitions}) DISTSTYLE KEY DISTKEY (id) INTERLEAVED SORTKEY(day, id)",
            f"COMMENT ON TABLE {TABLE} IS 'Spark''s'",
            f"""COMMENT ON COLUMN {TABLE}."Id" IS 'the key'""",
            f"delete from {TABLE} where id < 0",
            f"COPY {TABLE} FROM '{manifest}' FORMAT AS {clause} manifest   CREDENTIALS '{KEYS}'",
            f"grant select on {TABLE} to public",
        ]:
            self.connection.execute(sql)

    def unload(self, query, clause):
        """The content of each file that the manifest names."""
        url = self.minio.url(f"{self.folder}/out-{abs(hash(query + clause))}/")
        self.connection.execute(f"UNLOAD ('{query}') TO '{url}' WITH CREDENTIALS '{ROLE}' {clause}   ")
        return [self.get(entry["url"]) for entry in json.loads(self.get(f"{url}manifest"))["entries"]]

    def read(self, query):
        files = self.unload(query, "FORMAT AS PARQUET  MANIFEST")
        return sorted(tuple(row.values()) for file in files for row in pq.read_table(io.BytesIO(file)).to_pylist())


@pytest.fixture
def connector(cluster, database, minio):
    with cluster.connect(database, autocommit=False) as connection:
        yield Connector(connection, minio, f"spark/{database}")


def stored(connection):
    return connection.execute(f"select * from {TABLE} order by 1").fetchall()


@pytest.mark.parametrize("kind", FORMATS)
def test_an_overwrite_is_one_transaction(connector, cluster, database, kind):
    with cluster.connect(database) as reader:
        reader.execute("create table events as select 'old' as state")
        connector.overwrite(kind)
        connector.connection.rollback()
        assert stored(reader) == [("old",)]
        connector.overwrite(kind)
        connector.connection.commit()
        assert stored(reader) == ROWS


def test_a_failed_copy_is_explained_after_the_rollback(connector):
    connector.overwrite()
    connector.connection.commit()
    with pytest.raises(psycopg.Error):
        connector.overwrite(rows=[(*WRITTEN[0][:8], "no date", None)])
    connector.connection.rollback()
    found = connector.connection.cursor(row_factory=psycopg.rows.dict_row)
    [error] = found.execute("SELECT *\n FROM stl_load_errors\n WHERE query = pg_last_query_id()").fetchall()
    assert [error[name].strip() for name in ("colname", "type", "raw_field_value")] == ["day", "date", "no date"]
    assert error["err_code"] > 0 and error["err_reason"].strip() and {"col_length", "raw_line"} <= error.keys()
    assert stored(connector.connection) == ROWS


def test_reading_through_unload(connector):
    connector.overwrite()
    columns = ", ".join(f'"{name}"' for name in NAMES)
    [(*values, moment), nulls] = connector.read(f"SELECT {columns} FROM {TABLE} ")
    assert [(*values, moment.replace(tzinfo=UTC)), nulls] == ROWS
    # Filters double their quotes, and a subquery escapes its own.
    subquery = r"(select * from events where words like \'it\'\'s%\\\\\\\\%\')"
    assert connector.read(
        f"""SELECT "id" FROM {subquery} WHERE "day" = ''2020-02-29'' AND "words" != \\'x\\'\\'y\\'"""
    ) == [(1,)]
    assert connector.read(f'SELECT "id" FROM {TABLE} WHERE "id" > 2') == []

    text = b"".join(connector.unload(f'SELECT "id", "flag", "words" FROM {TABLE} ', "ESCAPE MANIFEST NULL AS '@NULL@'"))
    assert sorted(re.split(r"(?<!\\)\n", text.decode())) == ["", '1|t|it\'s a\\|b \\\\ "é"\\\n', "2|@NULL@|@NULL@"]


def test_a_whole_plan_is_pushed_down(connector):
    connector.overwrite()
    plan = f"""SELECT ( COUNT ( 1 ) ) AS "SQ_3_COL_0" , ( AVG ( "SQ_2"."SQ_2_COL_0" ::FLOAT ) ) AS "SQ_3_COL_1"
        FROM ( SELECT ( "SQ_1"."ID" ) AS "SQ_2_COL_0" FROM ( SELECT * FROM ( SELECT * FROM {TABLE} AS "RCQ_ALIAS" ) AS "SQ_0"
        WHERE ( ( "SQ_0"."ID" IS NOT NULL ) AND ( "SQ_0"."ID" >= 1 ) ) ) AS "SQ_1" ) AS "SQ_2" LIMIT 1"""
    assert connector.read(f"SELECT * FROM ({plan})") == [(2, 1.5)]


def test_a_name_of_three_parts_is_written_after_use(cluster, database):
    with cluster.connect(autocommit=False) as connection, cluster.connect(database) as reader:
        connection.execute(f'use "{database}"')
        connection.execute(
            f'CREATE TABLE IF NOT EXISTS "{database}"."public"."t" ("n" INTEGER); insert into t values (1)'
        )
        connection.commit()
        assert reader.execute("select n from t").fetchall() == [(1,)]
        connection.execute("reset use")
        assert connection.execute("select current_database()").fetchall() == [("dev",)]
