"""boto3 clients for Slipher's own AWS-style APIs."""

from typing import Any

import boto3
from botocore.config import Config
from servers import HOST, Cluster

AccessKey = tuple[str, str]


def access_key(cluster: Cluster, user: str = "admin") -> AccessKey:
    with cluster.connect() as connection:
        [(key_id, secret)] = connection.execute(f"create access key for user {user}".encode()).fetchall()
    return key_id, secret


def endpoint(cluster: Cluster, leader: int = 0) -> str:
    return f"http://{HOST}:{cluster.http_port + 100 * leader}"


def aws_client(service: str, url: str, key: AccessKey, **options: Any) -> Any:
    """It does not retry, so that tests see every error."""
    session = boto3.Session(aws_access_key_id=key[0], aws_secret_access_key=key[1], region_name="us-east-1")
    return session.client(service, endpoint_url=url, config=Config(retries={"total_max_attempts": 1}), **options)
