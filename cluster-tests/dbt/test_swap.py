"""dbt builds a model under another name, renames it into place and drops the old one. Readers never notice."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from dbt.tests.util import run_dbt

ROUNDS = 4
ROWS = "select n, {{ var('round') }} as built_in from generate_series(1, 100) as numbers (n)"
MODELS = {
    "a_table": "{{ config(materialized='table') }}" + ROWS,
    "a_view": "{{ config(materialized='view') }}" + ROWS,
    "an_increment": "{{ config(materialized='incremental') }}" + ROWS,
    "a_late_view": "{{ config(materialized='view', bind=False) }} select * from {{ ref('a_table') }}",
}


class TestSwap:
    @pytest.fixture(scope="class")
    def models(self):
        return {f"{name}.sql": sql for name, sql in MODELS.items()}

    def test_readers_see_each_model_whole(self, project, cluster):
        finished = Event()

        def build(number):
            run_dbt(["run", "--full-refresh", "--vars", f"round: {number}"])

        def read(model, autocommit):
            """Gives the rounds that it saw, in order. psycopg prepares a statement that it repeats."""
            query = f"select count(*), min(built_in), max(built_in) from {project.test_schema}.{model}"
            seen = []
            with cluster.connect(autocommit=autocommit) as connection:
                while True:
                    is_last = finished.wait(0.01)
                    count, least, greatest = connection.execute(query).fetchone()
                    connection.commit()
                    assert (count, least) == (100, greatest)
                    seen.append(least)
                    if is_last:
                        return seen

        build(0)
        with ThreadPoolExecutor(len(MODELS)) as pool:
            readers = [pool.submit(read, model, at % 2 == 0) for at, model in enumerate(MODELS)]
            try:
                for number in range(1, ROUNDS + 1):
                    build(number)
            finally:
                finished.set()
            for seen in (reader.result() for reader in readers):
                assert seen == sorted(seen)
                assert seen[-1] == ROUNDS
