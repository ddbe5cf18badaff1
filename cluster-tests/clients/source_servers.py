"""What COPY's other sources are tested against: OpenSSH, and a stub of WebHDFS."""

import contextlib
import getpass
import json
import os
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from servers import HOST, _ports, _server


@dataclass(frozen=True)
class Sshd:
    port: int
    folder: Path

    def host_key(self, kind: str) -> str:
        return (self.folder / f"{kind}.pub").read_text()

    def entry(self, command: str, **more: Any) -> dict[str, Any]:
        """For a manifest."""
        return {"endpoint": f"{HOST}:{self.port}", "command": command, "username": getpass.getuser(), **more}


@contextlib.contextmanager
def run_sshd(authorized_key: str) -> Iterator[Sshd]:
    """It has the host keys `ed25519` and `rsa`. `ecdsa` is a key that it does not use."""
    with tempfile.TemporaryDirectory(prefix="sshd-") as name, _ports() as port:
        folder = Path(name)
        for kind in ("ed25519", "rsa", "ecdsa"):
            subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-f", folder / kind], check=True)
        (folder / "authorized").write_text(authorized_key + "\n")
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        settings = {
            "ListenAddress": f"{HOST}:{port}",
            "AuthorizedKeysFile": folder / "authorized",
            "PidFile": "none",
            "StrictModes": "no",
            "PasswordAuthentication": "no",
            "KbdInteractiveAuthentication": "no",
        }
        args = ["-D", "-e", "-f", os.devnull, "-h", f"{folder}/ed25519", "-h", f"{folder}/rsa"]
        args += [f"-o{key}={value}" for key, value in settings.items()]
        with _server(Path("/usr/sbin/sshd"), args, {}, folder, lambda: socket.create_connection((HOST, port)).close()):
            yield Sshd(port, folder)


class WebHdfs(ThreadingHTTPServer):
    """LISTSTATUS, GETFILESTATUS and OPEN as the specification has them, over a dictionary of paths.

    It also answers EMR's DescribeCluster, with its own address as the master's.
    """

    daemon_threads = True

    def __init__(self) -> None:
        super().__init__((HOST, 0), _WebHdfsHandler)
        self.address = f"{HOST}:{self.server_address[1]}"
        self.files: dict[str, bytes] = {}
        self.failures_left = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def status(self, path: str, suffix: str) -> dict[str, Any]:
        kind = "FILE" if path in self.files else "DIRECTORY"
        return {"pathSuffix": suffix, "type": kind, "length": len(self.files.get(path, b"")), "modificationTime": 1}


class _WebHdfsHandler(BaseHTTPRequestHandler):
    server: WebHdfs

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self._answer(200, {"Cluster": {"Status": {"State": "WAITING"}, "MasterPublicDnsName": self.server.address}})

    def do_GET(self) -> None:
        server, url = self.server, urlsplit(self.path)
        path, query = unquote(url.path).removeprefix("/webhdfs/v1").rstrip("/"), dict(parse_qsl(url.query))
        children = sorted({key[len(path) + 1 :].split("/")[0] for key in server.files if key.startswith(f"{path}/")})
        if server.failures_left:
            server.failures_left -= 1
            self._answer(503, b"")
        elif path not in server.files and not children:
            self._answer(404, {"RemoteException": {"message": f"File does not exist: {path}"}})
        elif query["op"] == "LISTSTATUS":
            listed = [server.status(f"{path}/{name}", name) for name in children] or [server.status(path, "")]
            self._answer(200, {"FileStatuses": {"FileStatus": listed}})
        elif query["op"] == "GETFILESTATUS":
            self._answer(200, {"FileStatus": server.status(path, "")})
        elif "datanode" not in query:
            self._answer(307, b"", Location=f"http://{server.address}{self.path}&datanode=true")
        else:
            self._answer(200, server.files[path][int(query["offset"]) :][: int(query["length"])])

    def _answer(self, status: int, body: bytes | dict[str, Any], **headers: str) -> None:
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(content))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        pass
