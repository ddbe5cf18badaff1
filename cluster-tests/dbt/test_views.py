"""dbt-tests-adapter's suite for materialized views, which leaves it to each adapter to look at one."""

import pytest
from dbt.tests.adapter.materialized_view import changes
from dbt.tests.adapter.materialized_view.basic import MaterializedViewBasic
from dbt.tests.util import get_model_file, set_model_file


def one_row(project, sql):
    return tuple(project.run_sql(sql, fetch="one") or ())


class RelationTypes:
    @staticmethod
    def query_relation_type(project, relation):
        with project.adapter.connection_named("__test"):
            listed = project.adapter.list_relations_without_caching(relation.without_identifier())
        return next((str(found.type) for found in listed if found.identifier == relation.identifier), None)


class TestViews(RelationTypes, MaterializedViewBasic):
    @staticmethod
    def insert_record(project, table, record):
        project.run_sql(f"insert into {table} values {record}")

    @staticmethod
    def refresh_materialized_view(project, materialized_view):
        project.run_sql(f"refresh materialized view {materialized_view}")

    @staticmethod
    def query_row_count(project, relation):
        return one_row(project, f"select count(*) from {relation}")[0]


def design(project, view):
    """Its AUTO REFRESH, its distribution and its sort key."""
    return one_row(
        project,
        f"""select autorefresh, diststyle, sortkey1 from svv_mv_info join svv_table_info
            on schema_name = "schema" and name = "table" where "schema" = '{view.schema}' and name = '{view.name}'""",
    )


def edit(project, view, old, new):
    set_model_file(project, view, get_model_file(project, view).replace(old, new))


class ViewChanges(RelationTypes, changes.MaterializedViewChanges):
    @pytest.fixture(scope="class", autouse=True)
    def models(self):
        config = "materialized='materialized_view', auto_refresh=False, dist='id', sort=['id']"
        return {"my_materialized_view.sql": "{{ config(" + config + ") }} select * from {{ ref('my_seed') }}"}

    @staticmethod
    def check_start_state(project, materialized_view):
        assert design(project, materialized_view) == ("f", "KEY(id)", "id")

    @staticmethod
    def change_config_via_alter(project, materialized_view):
        edit(project, materialized_view, "auto_refresh=False", "auto_refresh=True")

    @staticmethod
    def check_state_alter_change_is_applied(project, materialized_view):
        assert design(project, materialized_view)[0] == "t"

    @staticmethod
    def change_config_via_replace(project, materialized_view):
        edit(project, materialized_view, "sort=['id']", "sort=['value']")

    @staticmethod
    def check_state_replace_change_is_applied(project, materialized_view):
        assert design(project, materialized_view)[2] == "value"


class TestViewChangesAreApplied(ViewChanges, changes.MaterializedViewChangesApplyMixin):
    pass


class TestViewChangesAreSkipped(ViewChanges, changes.MaterializedViewChangesContinueMixin):
    pass


class TestViewChangesFail(ViewChanges, changes.MaterializedViewChangesFailMixin):
    pass
