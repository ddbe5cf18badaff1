"""Points dbt-tests-adapter's fixtures at one cluster, over TLS. `-m quick` picks a part that takes about a minute."""

import os

import pytest
from servers import ADMIN, HOST, PASSWORD, run_cluster

pytest_plugins = ["dbt.tests.fixtures.project"]

GRANTEES = {f"DBT_TEST_USER_{number}": f"dbt_user_{number}" for number in (1, 2, 3)}
os.environ.update(GRANTEES, DO_NOT_TRACK="1", DBT_SEND_ANONYMOUS_USAGE_STATS="false", AWS_EC2_METADATA_DISABLED="true")

QUICK = (
    "TestBasicSimpleMaterializations",
    "TestBasicIncremental::",
    "TestGrantsSeedGrants",
    "TestPersistDocsPersistDocs::",
    "TestRollback::",
    "TestViewChangesAreApplied::test_change_is_applied_via_alter",
    "TestSwap",
    "test_recipe",
)


def pytest_configure(config):
    config.addinivalue_line("markers", "quick: part of every run of the tests")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if any(name in item.nodeid for name in QUICK):
            item.add_marker("quick")


@pytest.fixture(scope="session")
def cluster():
    with run_cluster(args=["--memory=2GB"]) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(server.data_dir / "tls" / "server.crt"))
        with server.connect() as connection:
            for user in GRANTEES.values():
                connection.execute(f"create user {user} password disable")
        yield server


@pytest.fixture(scope="class")
def logs_dir(tmp_path_factory):
    """dbt's own fixture would write into the source tree."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DBT_LOG_PATH", folder := str(tmp_path_factory.mktemp("logs")))
        yield folder


@pytest.fixture(scope="class")
def dbt_profile_target(cluster):
    login = {"host": HOST, "port": cluster.port, "dbname": "dev", "user": ADMIN, "pass": PASSWORD}
    return {"type": "redshift", "threads": 4, **login}
