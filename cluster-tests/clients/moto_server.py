"""moto, which imitates many of AWS's services on one port."""

import contextlib
import socket
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3
from servers import HOST, S3_KEY, _ports, _server


@dataclass(frozen=True)
class Moto:
    endpoint: str

    def client(self, service: str) -> Any:
        session = boto3.Session(aws_access_key_id=S3_KEY, aws_secret_access_key=S3_KEY, region_name="us-east-1")
        return session.client(service, endpoint_url=self.endpoint)


@contextlib.contextmanager
def run_moto() -> Iterator[Moto]:
    with tempfile.TemporaryDirectory(prefix="moto-") as folder, _ports() as port:
        program, args = Path(sys.executable).with_name("moto_server"), ["-H", HOST, "-p", str(port)]
        env = {"MOTO_EC2_LOAD_DEFAULT_AMIS": "false"}
        with _server(program, args, env, Path(folder), lambda: socket.create_connection((HOST, port)).close()):
            yield Moto(f"http://{HOST}:{port}")
