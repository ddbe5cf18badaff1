"""One cluster and one MinIO for all of these tests."""

import os

import pytest
from recipes import recipes, variables
from servers import run_cluster, run_minio

os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull)


@pytest.fixture(scope="session")
def minio():
    with run_minio() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.aws_variables().items():
            patch.setenv(name, value)
        yield server


@pytest.fixture(scope="session")
def cluster(minio):
    with run_cluster(s3=minio, args=["--memory=2GB"]) as server:
        yield server


@pytest.fixture(scope="session")
def run_recipe(cluster):
    """Runs the block of a section of docs/clients.md, and gives its variables."""

    def run(section):
        [recipe] = [one for one in recipes() if one.section == section]
        made = {}
        with pytest.MonkeyPatch.context() as patch:
            for name, value in variables(cluster).items():
                patch.setenv(name, value)
            exec(recipe.code_for(cluster), made)  # noqa: S102
        return made

    return run
