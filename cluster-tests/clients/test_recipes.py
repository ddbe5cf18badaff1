"""Every `sh` and `python` block of docs/clients.md runs. Those of awswrangler and Spark do in cluster-tests/dataframes."""

import os
import subprocess
import sys

import pytest
from recipes import recipes, variables
from servers import CACHE, PATIENCE_SECONDS, slipher_binary


@pytest.mark.parametrize("recipe", [one for one in recipes() if not one.needs_dataframes], ids=lambda one: one.section)
def test_a_recipe_runs(cluster, recipe, tmp_path):
    (tmp_path / "slipher").symlink_to(slipher_binary())
    path = f"{tmp_path}:{os.environ['PATH']}:{CACHE}/dbt/bin"
    env = {name: value for name, value in os.environ.items() if name.startswith("AWS_")} | variables(cluster)
    file = tmp_path / "test_recipe.py"
    file.write_text(recipe.code_for(cluster))
    if recipe.language == "sh":
        command = ["bash", "-euo", "pipefail", file]
    else:
        command = [sys.executable, *(["-m", "pytest"] if "def test_" in recipe.code else []), file]
    env |= {"PATH": path, "HOME": str(tmp_path)}
    done = subprocess.run(
        command, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
