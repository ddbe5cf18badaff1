"""The code blocks of docs/clients.md, made to reach a test's cluster."""

import re
from dataclasses import dataclass

from servers import PASSWORD, ROOT, Cluster

PAGE = ROOT / "docs/clients.md"


@dataclass(frozen=True)
class Recipe:
    section: str
    language: str
    code: str

    @property
    def needs_dataframes(self) -> bool:
        """Whether its client is in the environment of cluster-tests/dataframes."""
        return "awswrangler" in self.code or "pyspark" in self.code

    def code_for(self, cluster: Cluster) -> str:
        ports = {"5439": cluster.port, "5440": cluster.flight_port, "5480": cluster.http_port}
        return re.sub(rf"\b({'|'.join(ports)})\b", lambda port: str(ports[port[0]]), self.code)


def variables(cluster: Cluster) -> dict[str, str]:
    """What the page says that its blocks expect."""
    return {"PGPASSWORD": PASSWORD, "DATA_DIR": str(cluster.data_dir)}


def recipes() -> list[Recipe]:
    return [
        Recipe(section.partition("\n")[0], language, code)
        for section in PAGE.read_text().split("\n## ")
        for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", section, re.DOTALL | re.MULTILINE)
    ]
