"""COPY from DynamoDB, SSH and HDFS, and encrypted objects and roles in S3."""

import base64
import gzip
import json
import os
import socket
import uuid

import psycopg
import pytest
from cryptography.hazmat.primitives import padding
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from moto_server import run_moto
from servers import BUCKET, HOST, PASSWORD, S3_KEY, run_cluster
from source_servers import WebHdfs, run_sshd

MASTER_KEY = bytes(range(32))
ENCRYPTED = f"encrypted master_symmetric_key '{base64.b64encode(MASTER_KEY).decode()}'"
MOTO_ROLE = "arn:aws:iam::1:role/moto"


@pytest.fixture(scope="module")
def moto():
    with run_moto() as server:
        yield server


@pytest.fixture(scope="module")
def hdfs():
    with WebHdfs() as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def nodes(minio, moto, hdfs, tmp_path_factory):
    """S3 is MinIO, except for a role that is mapped to moto."""
    roles = tmp_path_factory.mktemp("roles") / "roles.toml"
    roles.write_text(f'["{MOTO_ROLE}"]\naccess_key_id="a"\nsecret_access_key="b"\nendpoint="{moto.endpoint}"')
    variables = {"AWS_ENDPOINT_URL_DYNAMODB": moto.endpoint, "AWS_ENDPOINT_URL_EMR": f"http://{hdfs.address}"}
    with run_cluster(compute=2, s3=minio, variables=variables, args=["--memory=2GB", f"--role-file={roles}"]) as server:
        yield server


@pytest.fixture
def session(nodes):
    with nodes.connect() as connection:
        connection.execute("create temp table t (n int, s varchar(2000))")
        yield connection


@pytest.fixture(scope="module")
def sshd(nodes):
    with (
        nodes.connect() as connection,
        run_sshd(connection.execute("select * from sys_ssh_key").fetchone()[0]) as server,
    ):
        yield server


def load(session, source):
    session.execute("delete from t")
    session.execute(f"copy t from {source}")
    return session.execute("select * from t order by n").fetchall()


def refusal(session, source):
    with pytest.raises(psycopg.Error) as caught:
        load(session, source)
    assert session.execute("select count(*) from t").fetchone() == (0,)
    return f"{caught.value.sqlstate} {caught.value}"


def dynamodb_table(moto, items):
    name, client = uuid.uuid4().hex, moto.client("dynamodb")
    client.create_table(
        TableName=name,
        KeySchema=[{"AttributeName": "N", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "N", "AttributeType": "N"}],
        ProvisionedThroughput={"ReadCapacityUnits": 1000, "WriteCapacityUnits": 1000},
    )
    for number, item in enumerate(items):
        client.put_item(TableName=name, Item={"N": {"N": str(number)}, **item})
    return f"'dynamodb://{name}' iam_role default"


def test_dynamodb_is_scanned_page_by_page(session, moto):
    ballast = {"unused": {"B": bytes(300_000)}}
    texts = ['a,"b"\n', "\\N", "é", " x ", "5", "6", "7"]
    table = dynamodb_table(moto, [*({"s": {"S": text}, **ballast} for text in texts), {}])
    assert load(session, f"{table} readratio 50") == list(enumerate([*texts, ""]))
    assert load(session, f"{table} readratio 200 emptyasnull")[-1] == (len(texts), None)
    assert "READRATIO" in refusal(session, table)
    assert "CSV cannot be used" in refusal(session, f"{table} readratio 1 csv")


def test_dynamodb_items_that_do_not_fit_are_named(session, moto):
    assert "type BOOL" in refusal(session, dynamodb_table(moto, [{"s": {"BOOL": True}}]) + " readratio 9")
    assert "both match" in refusal(session, dynamodb_table(moto, [{"s": {"S": ""}, "S": {"S": ""}}]) + " readratio 9")
    assert "ResourceNotFound" in refusal(session, "'dynamodb://missing' readratio 9")


def ssh_manifest(minio, *entries):
    key = uuid.uuid4().hex
    minio.client().put_object(Bucket=BUCKET, Key=key, Body=json.dumps({"entries": entries}))
    return f"'{minio.url(key)}' ssh"


def test_ssh_loads_the_output_of_each_command(session, minio, sshd):
    entries = [
        sshd.entry("echo '1|a' | gzip", publickey=sshd.host_key("ed25519")),
        sshd.entry("echo '2|b' | gzip", publickey=sshd.host_key("rsa").split()[1], mandatory=True),
    ]
    with socket.socket() as closed:
        closed.bind((HOST, 0))
        absent = sshd.entry("true", endpoint=f"{HOST}:{closed.getsockname()[1]}")
        assert load(session, ssh_manifest(minio, *entries, absent) + " gzip") == [(1, "a"), (2, "b")]
        assert "could not log in" in refusal(session, ssh_manifest(minio, absent))
        assert "could not log in" in refusal(session, ssh_manifest(minio, *entries, {**absent, "mandatory": True}))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo broken >&2; exit 3", "status 3: broken"),
        ("kill -9 $$", "signal"),
        ("kill -9 $PPID", "connection was lost"),
    ],
)
def test_a_command_that_fails_or_is_cut_off_fails_the_load(session, minio, sshd, command, cause):
    assert cause in refusal(
        session, ssh_manifest(minio, sshd.entry("echo '1|a'"), sshd.entry(f"echo '2|b'; {command}"))
    )


def test_ssh_checks_the_host_key(session, minio, sshd, nodes):
    another = session.execute("select public_key from sys_ssh_key").fetchone()[0]
    assert "host key" in refusal(session, ssh_manifest(minio, sshd.entry("echo '1|a'", publickey=another)))
    assert "could not log in" in refusal(
        session, ssh_manifest(minio, sshd.entry("true", publickey=sshd.host_key("ecdsa")))
    )


def test_hdfs_paths_are_files_folders_or_patterns(session, hdfs):
    hdfs.files = {
        "/o/p-1": b"1|a\n",
        "/o/p-22": b"2|b\n",
        "/o/x y/p-3": b"3|c\n",
        "/o/_SUCCESS": b"!",
        "/z": gzip.compress(b"4|d"),
    }
    hdfs.failures_left = 2
    for path, numbers in {"o": [1, 2, 3], "o/p-1": [1], "o/p-*": [1, 2], "o/p-?": [1], "*/*/p-3": [3]}.items():
        assert [n for n, _ in load(session, f"'emr://j-1/{path}' iam_role default")] == numbers
    assert load(session, f"'webhdfs://{hdfs.address}/z' gzip") == [(4, "d")]
    assert "no file matches" in refusal(session, "'emr://j-1/o/p'")


def test_hosts_take_a_superuser_or_the_allow_list(nodes, session, minio, sshd, hdfs):
    hdfs.files = {"/f": b"1|a"}
    sources = [ssh_manifest(minio, sshd.entry("echo '1|a'")), f"'webhdfs://{hdfs.address}/f'"]
    session.execute(f"create user loader password '{PASSWORD}'; grant assumerole on default to loader for copy")
    with psycopg.connect(nodes.uri(), user="loader", autocommit=True) as loader:
        loader.execute("create temp table t (n int, s varchar)")
        for source in sources:
            assert refusal(loader, source).startswith("42501")
        session.execute(f"alter cluster set allowed_hosts to 'example.test, {HOST}'")
        for source in sources:
            assert load(loader, source) == [(1, "a")]


def crypt(key, mode, data, *, decrypt=False):
    """AES with PKCS #7 padding."""
    cipher, pkcs7 = Cipher(algorithms.AES(key), mode), padding.PKCS7(128)
    for step in [cipher.decryptor(), pkcs7.unpadder()] if decrypt else [pkcs7.padder(), cipher.encryptor()]:
        data = step.update(data) + step.finalize()
    return data


def test_objects_are_encrypted_as_the_s3_encryption_client_does(session, minio):
    s3, rows = minio.client(), [(n, f"{n:01000}") for n in range(10_000)]
    text, key, vector = "".join(f"{n}|{s}\n" for n, s in rows).encode(), os.urandom(32), os.urandom(16)
    wrapped = {"x-amz-key": crypt(MASTER_KEY, modes.ECB(), key), "x-amz-iv": vector}
    metadata = {name: base64.b64encode(value).decode() for name, value in wrapped.items()}
    s3.put_object(Bucket=BUCKET, Key="sealed/in", Body=crypt(key, modes.CBC(vector), text), Metadata=metadata)
    source = f"'{minio.url('sealed/in')}'"
    assert "MASTER_SYMMETRIC_KEY" in refusal(session, source)
    assert "another MASTER_SYMMETRIC_KEY" in refusal(session, f"{source} {ENCRYPTED.replace('AAEC', 'BBEC')}")
    assert load(session, f"{source} {ENCRYPTED}") == rows

    session.execute(f"unload ('select * from t order by n') to '{minio.url('sealed/out/')}' manifest {ENCRYPTED}")
    written = s3.get_object(Bucket=BUCKET, Key="sealed/out/0000_part_00")
    metadata = {name.lower(): base64.b64decode(value) for name, value in written["Metadata"].items()}
    key = crypt(MASTER_KEY, modes.ECB(), metadata["x-amz-key"], decrypt=True)
    assert crypt(key, modes.CBC(metadata["x-amz-iv"]), written["Body"].read(), decrypt=True) == text
    assert load(session, f"'{minio.url('sealed/out/manifest')}' manifest {ENCRYPTED}") == rows
    assert session.execute(
        "select count(*) from sys_query_history where query_text like '%AAE' || 'C%'"
    ).fetchone() == (0,)


def test_a_mapped_role_reads_and_writes_objects_that_the_server_encrypts(session, moto):
    s3, role = moto.client("s3"), f"iam_role '{MOTO_ROLE}'"
    s3.create_bucket(Bucket="secret")
    s3.put_object(Bucket="secret", Key="in/1", Body=b"1|a", ServerSideEncryption="AES256")
    s3.put_object(Bucket="secret", Key="in/2", Body=b"2|b", ServerSideEncryption="aws:kms", SSEKMSKeyId="one")
    assert load(session, f"'s3://secret/in/' {role}") == [(1, "a"), (2, "b")]
    session.execute(f"unload ('select * from t') to 's3://secret/out/' {role} kms_key_id 'two' encrypted parallel off")
    assert s3.head_object(Bucket="secret", Key="out/000")["SSEKMSKeyId"] == "two"
    assert "NoSuchBucket" in refusal(session, "'s3://secret/in/' iam_role 'arn:aws:iam::1:role/unmapped'")


def test_a_listing_of_several_pages_is_loaded_whole(session, minio):
    keys = f"access_key_id '{S3_KEY}' secret_access_key '{S3_KEY}'"
    rows = "select n, n as folder, ''x'' as s from generate_series(1, 1010) as g (n)"
    session.execute(f"unload ('{rows}') to '{minio.url('pages')}' {keys} partition by (folder)")
    assert load(session, f"'{minio.url('pages/')}' {keys}") == [(n, "x") for n in range(1, 1011)]
