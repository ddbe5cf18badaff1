"""What a scan of an external table lists, reads and skips, and how it is planned."""

import re
import uuid
from urllib.parse import unquote

import duckdb
import pytest
import tpch
from answers import difference
from engines import fetch
from lake import CSV, JSON, PARQUET, Lake
from servers import BUCKET, CACHE, HOST, Minio, run_cluster
from store_proxy import StoreProxy


@pytest.fixture
def lake(three_nodes):
    with three_nodes.connect() as connection:
        yield Lake(three_nodes, connection)


def test_one_partition_of_ten_thousand_is_listed_and_read_alone(minio):
    prefix, client = f"days-{uuid.uuid4().hex}", minio.client()
    for number in (4241, 4242, 4243):
        client.put_object(Bucket=BUCKET, Key=f"{prefix}/n={number}/rows", Body=f"{number}\n".encode())
    with (
        StoreProxy(HOST, minio.endpoint) as proxy,
        run_cluster(s3=Minio(proxy.endpoint), args=["--memory=1GB"]) as cluster,
        cluster.connect() as connection,
    ):
        lake, location = Lake(cluster, connection), minio.url(prefix)
        lake.run(f"create external table lake.t (v int) partitioned by (n int) {CSV} location '{location}/'")
        for start in range(0, 10_000, 100):
            partitions = (f"partition (n={n}) location '{location}/n={n}/'" for n in range(start, start + 100))
            lake.run(f"alter table lake.t add {' '.join(partitions)}")
        for condition in ("n = 4242", "n + 1 = 4243 and v > 0", "n between 4242 and 4242", "n::varchar like '4242%'"):
            proxy.requests.clear()
            assert lake.run(f"select v, n from lake.t where {condition}") == [(4242, 4242)]
            assert proxy.requests and all("n=4242/" in unquote(request) for request in proxy.requests), proxy.requests
        # The file is cached by now, and only the listing remains.
        assert len(proxy.requests) == 1
        assert "Partitions: 1 of 10000 (9999 skipped)" in lake.explain("select * from lake.t where n = 4242")
        client.put_object(Bucket=BUCKET, Key=f"{prefix}/n=4242/rows", Body=b"7777\n")
        assert lake.run("select sum(v) from lake.t where n between 4200 and 4299") == [(4241 + 7777 + 4243,)]
        lake.run("drop table lake.t")
        assert lake.run("select count(*) from svv_external_partitions") == [(0,)]
        proxy.shutdown()


def test_row_groups_and_files_are_skipped_by_conditions_and_by_joins(lake):
    lake.run(f"create external table lake.t (id int) partitioned by (k int) {PARQUET} location 'HERE/t/'")
    for k in range(4):
        lake.parquet(f"t/k={k}/f", {"id": range(k * 1000, k * 1000 + 1000)}, row_group_size=100)
        lake.run(f"alter table lake.t add partition (k={k})")
    lake.run("create temp table wanted as select 0 as k, 150 as id union all select 3, 150")
    assert "(rows=4000)" in lake.explain("select * from lake.t")
    plan = lake.explain("analyze select * from lake.t where id between 1150 and 1250")
    assert "pieces read=2 files skipped=0 row groups skipped=38 rows skipped=3800" in plan
    assert "pieces read=20 files skipped=2" in lake.explain("analyze select * from lake.t join wanted using (k)")
    assert "row groups skipped=39" in lake.explain("analyze select count(*) from lake.t join wanted using (id)")
    assert lake.run("select count(*) from lake.t join wanted using (k)") == [(2000,)]


def test_every_node_reads_a_share_and_each_row_is_read_once(lake):
    padding, rows = "x" * 1000, 36_000
    lake.write("t/large", "".join(f'{{"n": {n}, "s": "{padding}"}}\n' for n in range(rows)))
    for n in range(30):
        lake.write(f"t/{n}", f'{{"n": {rows + n}}}')
    lake.run(f"create external table lake.t (n bigint, s string) {JSON} location 'HERE/t/'")
    assert "pieces read=32" in lake.explain("analyze select sum(n) from lake.t")
    assert lake.run("select count(*), count(distinct n), count(s) from lake.t") == [(rows + 30, rows + 30, rows)]


def test_tpch_over_parquet_in_s3(lake, minio):
    duck = duckdb.connect()
    lake.run(f"create schema v{lake.name}; set search_path to v{lake.name}")
    for table in tpch.generate(0.01, CACHE / "data"):
        minio.upload(table.file, f"{lake.name}/{table.name}/part.parquet")
        columns = table.definition().replace(" not null", "")
        lake.run(f"create external table lake.{columns} {PARQUET} location '{minio.url(lake.name)}/{table.name}/'")
        lake.run(f"create view {table.name} as select * from lake.{table.name} with no schema binding")
        duck.execute(f"create view {table.name} as from '{table.file}'")
    for query in tpch.queries():
        for statement in query.setup:
            lake.run(statement)
            duck.execute(statement)
        answer = fetch(lake.connection.execute(query.text.encode()))
        assert difference(query.text, answer, fetch(duck.execute(query.text))) is None, query.name
    # Footers and samples tell the planner about how many rows a condition keeps.
    plan = lake.explain(
        "select count(*) from customer join orders on c_custkey = o_custkey where c_mktsegment = 'BUILDING'"
    )
    [estimated] = re.findall(r"\.customer  \(rows=(\d+)\)", plan)
    [(actual,)] = lake.run("select count(*) from customer where c_mktsegment = 'BUILDING'")
    assert int(estimated) == pytest.approx(actual, rel=0.2), plan
