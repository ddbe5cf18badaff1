"""Glue's API, through boto3."""

import json
import uuid

import pytest
from aws_clients import access_key, aws_client, endpoint
from botocore.exceptions import ClientError
from lake import Lake
from waiting import eventually

ROLE = "arn:aws:iam::123456789012:role/crawler"


@pytest.fixture
def lake(cluster, database):
    with cluster.connect(database) as connection:
        yield Lake(cluster, connection)


@pytest.fixture(scope="module")
def glue(cluster):
    return aws_client("glue", endpoint(cluster), access_key(cluster))


def fails(code, operation, **request):
    with pytest.raises(ClientError) as raised:
        operation(**request)
    assert raised.value.response["Error"]["Code"] == code, raised.value


def create(glue, lake, path=None, **settings):
    targets = {"S3Targets": [{"Path": path or f"file://{lake.folder}/data", "Exclusions": ["**.txt"]}]}
    glue.create_crawler(Name=lake.name, Role=ROLE, DatabaseName=lake.name, Targets=targets, **settings)


def ended(glue, lake):
    eventually("the crawl's end", lambda: glue.get_crawler(Name=lake.name)["Crawler"]["State"] == "READY")
    return glue.get_crawler(Name=lake.name)["Crawler"]["LastCrawl"]


def crawl(glue, lake):
    """Gives each table's columns."""
    glue.start_crawler(Name=lake.name)
    last = ended(glue, lake)
    assert last["Status"] == "SUCCEEDED", last
    tables = glue.get_tables(DatabaseName=lake.name)["TableList"]
    return {t["Name"]: {c["Name"]: c["Type"] for c in t["StorageDescriptor"]["Columns"]} for t in tables}


def test_a_crawl_of_s3(glue, lake, minio):
    for key, record in {"day=1/a": {"Id": 1}, "day=2/b": {"id": 2, "v": "x"}, "day=2/c.txt": {"left": 1}}.items():
        lake.write("record", json.dumps(record))
        minio.upload(lake.path("record"), f"{lake.name}/Sensor-Data/{key}")
    create(glue, lake, minio.url(f"{lake.name}/Sensor-Data/"), TablePrefix="raw_")
    assert crawl(glue, lake) == {"raw_sensor_data": {"id": "bigint", "v": "string"}}
    partitions = glue.get_partitions(DatabaseName=lake.name, TableName="raw_sensor_data")["Partitions"]
    assert [partition["Values"] for partition in partitions] == [["1"], ["2"]]
    assert lake.run("select * from lake.raw_sensor_data where id > 0 order by 1") == [(1, None, "1"), (2, "x", "2")]


def test_unlike_folders_are_tables_unless_combined(glue, lake):
    lake.write("data/cars/eu/f", '{"wheels": 4}')
    lake.write("data/cars/us/f", '{"wheels": 6, "doors": 2}')
    lake.write("data/ships/f", '{"masts": 3}')
    create(glue, lake)
    assert crawl(glue, lake) == {"cars": {"wheels": "bigint", "doors": "bigint"}, "ships": {"masts": "bigint"}}
    combined = {"Version": 1.0, "Grouping": {"TableGroupingPolicy": "CombineCompatibleSchemas"}}
    deleting = {"DeleteBehavior": "DELETE_FROM_DATABASE"}
    glue.update_crawler(Name=lake.name, Configuration=json.dumps(combined), SchemaChangePolicy=deleting)
    assert list(crawl(glue, lake)) == ["data"]
    assert lake.run("select partition_0, count(*) from lake.data group by 1 order by 1") == [("cars", 2), ("ships", 1)]


ONLY_ADDS = json.dumps({"Version": 1.0, "CrawlerOutput": {"Tables": {"AddOrUpdateBehavior": "MergeNewColumns"}}})


@pytest.mark.parametrize(
    ("settings", "columns", "partitions"),
    [
        ({}, {"a": "double", "new": "bigint"}, 2),
        ({"SchemaChangePolicy": {"DeleteBehavior": "DELETE_FROM_DATABASE"}}, {"a": "double", "new": "bigint"}, 1),
        ({"SchemaChangePolicy": {"UpdateBehavior": "LOG"}}, {"a": "bigint", "old": "bigint"}, 2),
        ({"RecrawlPolicy": {"RecrawlBehavior": "CRAWL_NEW_FOLDERS_ONLY"}}, {"a": "bigint", "old": "bigint"}, 2),
        ({"Configuration": ONLY_ADDS}, {"a": "bigint", "old": "bigint", "new": "bigint"}, 2),
    ],
)
def test_policies(glue, lake, settings, columns, partitions):
    lake.write("data/p=1/f", '{"a": 1, "old": 1}')
    create(glue, lake, **settings)
    crawl(glue, lake)
    lake.path("data/p=1/f").unlink()
    lake.write("data/p=2/f", '{"a": 1.5, "new": 1}')
    assert crawl(glue, lake) == {"data": columns}
    assert len(glue.get_partitions(DatabaseName=lake.name, TableName="data")["Partitions"]) == partitions


def test_a_crawlers_life(glue, lake):
    name = {"Name": lake.name}
    create(glue, lake, Description="d", Schedule="cron(0 0 1 1 ? 2099)")
    fails("AlreadyExistsException", create, glue=glue, lake=lake)
    fails("InvalidInputException", glue.update_crawler, Schedule="soon", **name)
    fails("InvalidInputException", glue.update_crawler, Targets={"JdbcTargets": [{"Path": "x"}]}, **name)
    fails("CrawlerNotRunningException", glue.stop_crawler, **name)
    fails("SchedulerRunningException", glue.start_crawler_schedule, CrawlerName=lake.name)
    glue.update_crawler_schedule(CrawlerName=lake.name, Schedule="cron(0 0 2 1 ? 2099)")
    glue.stop_crawler_schedule(CrawlerName=lake.name)
    [crawler] = glue.batch_get_crawlers(CrawlerNames=[lake.name])["Crawlers"]
    assert crawler["Schedule"] == {"ScheduleExpression": "cron(0 0 2 1 ? 2099)", "State": "NOT_SCHEDULED"}
    assert (crawler["Role"], crawler["Description"], crawler["Version"]) == (ROLE, "d", 2)
    assert crawler in glue.get_crawlers()["Crawlers"]
    assert lake.name in glue.list_crawlers()["CrawlerNames"]

    lake.write("data/f", '{"a": ')
    glue.start_crawler(**name)
    last = ended(glue, lake)
    assert (last["Status"], "data/f" in last["ErrorMessage"]) == ("FAILED", True)
    lake.write("data/f", '{"a": 1}')
    crawl(glue, lake)
    lake.path("data/f").unlink()
    crawl(glue, lake)
    assert "DEPRECATED_BY_CRAWLER" in glue.get_table(DatabaseName=lake.name, Name="data")["Table"]["Parameters"]
    glue.delete_crawler(**name)
    fails("EntityNotFoundException", glue.get_crawler, **name)


def test_a_run_can_be_stopped(glue, lake):
    # Links make gigabytes to read out of one small file.
    lake.write("records", '{"a": 1}\n' * 100_000)
    for number in range(5000):
        lake.path(f"data/{number}").hardlink_to(lake.path("records"))
    create(glue, lake)
    glue.start_crawler(Name=lake.name)
    for operation in (glue.start_crawler, glue.delete_crawler, glue.update_crawler):
        fails("CrawlerRunningException", operation, Name=lake.name)
    glue.stop_crawler(Name=lake.name)
    assert ended(glue, lake)["Status"] == "CANCELLED"
    assert glue.get_tables(DatabaseName=lake.name)["TableList"] == []


def table_input(lake, *columns):
    storage = {
        "Columns": [{"Name": name, "Type": "int"} for name in columns],
        "Location": f"file://{lake.folder}/t/",
        "SerdeInfo": {"SerializationLibrary": "org.openx.data.jsonserde.JsonSerDe"},
    }
    return {"Name": "T", "StorageDescriptor": storage, "PartitionKeys": [{"Name": "n", "Type": "int"}]}


def test_databases_tables_and_versions(glue, lake):
    name = f"db_{uuid.uuid4().hex}"
    glue.create_database(DatabaseInput={"Name": name})
    fails("AlreadyExistsException", glue.create_database, DatabaseInput={"Name": name})
    glue.update_database(Name=name, DatabaseInput={"Name": name, "Description": "d"})
    assert glue.get_database(Name=name)["Database"]["Description"] == "d"
    assert name in [database["Name"] for database in glue.get_databases()["DatabaseList"]]
    glue.create_table(DatabaseName=name, TableInput=table_input(lake, "a"))
    first = glue.get_table(DatabaseName=name, Name="t")["Table"]["VersionId"]
    update = {"DatabaseName": name, "TableInput": table_input(lake, "a", "b"), "VersionId": first}
    glue.update_table(**update)
    fails("ConcurrentModificationException", glue.update_table, **update)
    versions = glue.get_table_versions(DatabaseName=name, TableName="t")["TableVersions"]
    assert [len(version["Table"]["StorageDescriptor"]["Columns"]) for version in versions] == [2, 1]
    assert glue.get_table_version(DatabaseName=name, TableName="t", VersionId=first)["TableVersion"] == versions[1]
    assert [len(glue.get_tables(DatabaseName=name, Expression=e)["TableList"]) for e in ("*t*", "u.*")] == [1, 0]
    [error] = glue.batch_delete_table(DatabaseName=name, TablesToDelete=["t", "u"])["Errors"]
    assert (error["TableName"], error["ErrorDetail"]["ErrorCode"]) == ("u", "EntityNotFoundException")
    fails("EntityNotFoundException", glue.delete_table, DatabaseName=name, Name="t")
    glue.delete_database(Name=name)
    fails("EntityNotFoundException", glue.get_tables, DatabaseName=name)


def test_partitions(glue, lake):
    glue.create_table(DatabaseName=lake.name, TableInput=table_input(lake, "a"))
    table = {"DatabaseName": lake.name, "TableName": "t"}

    def listed(**request):
        pages = glue.get_paginator("get_partitions").paginate(**table, **request, PaginationConfig={"PageSize": 5})
        return sorted(int(partition["Values"][0]) for page in pages for partition in page["Partitions"])

    glue.create_partition(**table, PartitionInput={"Values": ["0"]})
    fails("InvalidInputException", glue.create_partition, **table, PartitionInput={"Values": ["x"]})
    errors = glue.batch_create_partition(**table, PartitionInputList=[{"Values": [str(n)]} for n in range(12)])[
        "Errors"
    ]
    assert [error["PartitionValues"] for error in errors] == [["0"]]
    assert listed() == list(range(12))
    assert listed(Expression="n > 9 or (n in (1, '2') and not n between 2 and 3)") == [1, 10, 11]
    assert sorted(n for at in range(3) for n in listed(Segment={"SegmentNumber": at, "TotalSegments": 3})) == listed()
    fails("InvalidInputException", glue.get_partitions, **table, Expression="a = 1")
    lake.write("moved/f", '{"a": 5}')
    moved = {"Values": ["3"], "StorageDescriptor": {"Location": f"file://{lake.folder}/moved/"}}
    glue.update_partition(**table, PartitionValueList=["3"], PartitionInput=moved)
    assert lake.run("select * from lake.t") == [(5, 3)]
    found = glue.batch_get_partition(**table, PartitionsToGet=[{"Values": ["3"]}])["Partitions"]
    assert found == [glue.get_partition(**table, PartitionValues=["3"])["Partition"]]
    glue.delete_partition(**table, PartitionValues=["0"])
    glue.batch_delete_partition(**table, PartitionsToDelete=[{"Values": [str(n)]} for n in range(2, 12)])
    assert listed() == [1]


def test_rights_come_from_external_schemas(glue, lake, cluster):
    user, table = f"user_{uuid.uuid4().hex}", {"DatabaseName": lake.name, "Name": "t"}
    lake.run(f"create user {user} password disable")
    glue.create_table(DatabaseName=lake.name, TableInput=table_input(lake, "a"))
    create(glue, lake)
    own = aws_client("glue", endpoint(cluster), access_key(cluster, user))
    assert own.get_databases()["DatabaseList"] == own.get_crawlers()["Crawlers"] == []
    fails("AccessDeniedException", own.get_table, **table)
    fails("AccessDeniedException", own.start_crawler, Name=lake.name)
    fails("AccessDeniedException", own.create_database, DatabaseInput={"Name": user})
    lake.run(f"grant usage on schema {lake.name} to {user}")
    assert own.get_table(**table)["Table"]["Name"] == "t"
    fails("AccessDeniedException", own.delete_table, **table)
    lake.run(f"grant create on schema {lake.name} to {user}")
    fails("AccessDeniedException", own.update_table, DatabaseName=lake.name, TableInput=table_input(lake, "b"))
    fails("AccessDeniedException", own.delete_database, Name=lake.name)
    own.delete_table(**table)
