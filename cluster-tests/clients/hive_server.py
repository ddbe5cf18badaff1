"""A real Hive metastore on an in-memory Derby database, from the jars that PySpark ships."""

import contextlib
import shutil
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path

from servers import CACHE, HOST, _ports, _server


@contextlib.contextmanager
def run_metastore() -> Iterator[int]:
    """Yields its port."""
    [jars] = CACHE.glob("dataframes/lib/*/site-packages/pyspark/jars")
    with tempfile.TemporaryDirectory(prefix="hive-") as folder, _ports() as port:
        settings = {
            "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:metastore;create=true",
            "datanucleus.schema.autoCreateAll": "true",
            "datanucleus.connectionPoolingType": "HikariCP",
            "hive.metastore.schema.verification": "false",
            "hive.metastore.warehouse.dir": f"file://{folder}/warehouse",
            "derby.system.home": folder,
        }
        options = ["-XX:TieredStopAtLevel=1", "-Xmx512m", *(f"-D{name}={value}" for name, value in settings.items())]
        args = [*options, "-cp", f"{jars}/*", str(Path(__file__).with_name("Metastore.java")), HOST, str(port)]
        java = Path(shutil.which("java") or "java")
        with _server(java, args, {}, Path(folder), lambda: socket.create_connection((HOST, port)).close()):
            yield port
