"""The profile in docs/clients.md works with dbt's own command."""

import os
import re
import subprocess
import sys
from pathlib import Path

from recipes import PAGE, Recipe, variables


def test_the_documented_profile_builds_a_project(cluster, tmp_path):
    (profile,) = re.findall(r"^## dbt\n.*?^```yaml\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.MULTILINE)
    (tmp_path / "profiles.yml").write_text(Recipe("dbt", "yaml", profile).code_for(cluster))
    (tmp_path / "dbt_project.yml").write_text("{name: shop, profile: slipher}")
    (tmp_path / "models").mkdir()
    (tmp_path / "models/answer.sql").write_text("{{ config(materialized='table') }} select 6 * 7 as n")
    command = [Path(sys.executable).with_name("dbt"), "build", f"--profiles-dir={tmp_path}"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | variables(cluster), check=True)
    with cluster.connect() as connection:
        assert connection.execute("select n from analytics.answer").fetchall() == [(42,)]
