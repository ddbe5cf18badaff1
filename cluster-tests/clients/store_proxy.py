"""A way to an S3 server that can be made to fail."""

import contextlib
import enum
import select
import socket
import socketserver
import threading
from urllib.parse import urlsplit


class Failure(enum.Enum):
    HANG_UP = enum.auto()
    # The request takes effect, and its sender never learns so.
    LOSE_ANSWERS = enum.auto()
    SLOW_DOWN = "503 SlowDown"
    DENY = "403 AccessDenied"


class StoreProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, host: str, endpoint: str) -> None:
        super().__init__((host, 0), _Relay)
        self.target = urlsplit(endpoint)
        self.endpoint = f"http://{host}:{self.server_address[1]}"
        self.failure: Failure | None = None
        # The first line of each GET and HEAD.
        self.requests: list[str] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Relay(socketserver.BaseRequestHandler):
    server: StoreProxy

    def handle(self) -> None:
        target = self.server.target
        with contextlib.suppress(OSError), socket.create_connection((target.hostname, target.port or 80)) as store:
            for end in (store, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while self._relay(select.select([self.request, store], [], [])[0][0], store):
                pass

    def _relay(self, source: socket.socket, store: socket.socket) -> bool:
        data, failure = source.recv(1 << 16), self.server.failure
        if not data or failure is Failure.HANG_UP or (failure is Failure.LOSE_ANSWERS and source is store):
            return False
        if source is not store and data.startswith((b"GET /", b"HEAD /")):
            self.server.requests.append(data.split(b"\r\n")[0].decode())
        if failure and isinstance(failure.value, str) and source is not store:
            body = f"<Error><Code>{failure.value.split()[1]}</Code></Error>"
            head = f"HTTP/1.1 {failure.value}\r\nConnection: close\r\nContent-Length: {len(body)}"
            self.request.sendall(f"{head}\r\n\r\n{body}".encode())
            return False
        (self.request if source is store else store).sendall(data)
        return True
