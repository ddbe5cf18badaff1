"""The classes of dbt-tests-adapter whose expectations are PostgreSQL's, with Redshift's in their place."""

import pytest
import sqlparse
from dbt.tests.adapter.basic import expected_catalog, files, test_docs_generate
from dbt.tests.adapter.basic.test_snapshot_check_cols import BaseSnapshotCheckCols
from dbt.tests.adapter.basic.test_snapshot_timestamp import BaseSnapshotTimestamp
from dbt.tests.adapter.constraints import test_constraints as constraints
from dbt.tests.adapter.grants.test_invalid_grants import BaseInvalidGrants
from dbt.tests.adapter.persist_docs.test_persist_docs import BasePersistDocsQuotedDescriptionNotAppliedOnMismatch
from dbt.tests.adapter.simple_snapshot import test_various_configs as snapshots
from dbt.tests.adapter.utils.test_timestamps import BaseCurrentTimestamps
from dbt.tests.util import AnyStringWith


class RoomyNames:
    """dbt-redshift sizes a seed's VARCHAR to its longest value, and these tests lengthen the values."""

    @pytest.fixture(scope="class")
    def seeds(self):
        sizes = "seeds: [{name: added, config: {column_types: {name: varchar(100)}}}]"
        rows = {"base": files.seeds_base_csv, "added": files.seeds_added_csv, "newcolumns": files.seeds_newcolumns_csv}
        return {f"{name}.csv": rows[name] for name in self.seed_names} | {"sizes.yml": sizes}


class TestSnapshotByColumns(RoomyNames, BaseSnapshotCheckCols):
    seed_names = ("base", "added")


class TestSnapshotByTimestamp(RoomyNames, BaseSnapshotTimestamp):
    seed_names = ("base", "added", "newcolumns")


class OneStatementAtATime:
    """These tests send several statements at once, and redshift_connector prepares whatever it is given."""

    @pytest.fixture(autouse=True)
    def split_scripts(self, project, monkeypatch):
        run = project.run_sql
        monkeypatch.setattr(project, "run_sql", lambda script: [run(sql) for sql in sqlparse.split(script)])


class TestSnapshotColumnNames(OneStatementAtATime, snapshots.BaseSnapshotColumnNames):
    pass


class TestSnapshotColumnNamesFromDbtProject(OneStatementAtATime, snapshots.BaseSnapshotColumnNamesFromDbtProject):
    pass


class TestSnapshotInvalidColumnNames(OneStatementAtATime, snapshots.BaseSnapshotInvalidColumnNames):
    pass


class TestSnapshotDbtValidToCurrent(OneStatementAtATime, snapshots.BaseSnapshotDbtValidToCurrent):
    pass


class TestSnapshotMultiUniqueKey(OneStatementAtATime, snapshots.BaseSnapshotMultiUniqueKey):
    pass


class TableStatistics:
    """Equals the statistics that dbt-redshift takes from svv_table_info."""

    def __eq__(self, found):
        return {"diststyle", "encoded", "rows", "size"} <= found.keys() and found["rows"]["value"] > 0


TYPE_NAMES = {
    "id_type": "integer",
    "text_type": AnyStringWith("character varying"),
    "time_type": "timestamp without time zone",
    "view_type": "VIEW",
    "table_type": "BASE TABLE",
}


class TestDocsGenerate(test_docs_generate.BaseDocsGenerate):
    @pytest.fixture(scope="class")
    def expected_catalog(self, project, profile_user):
        statistics = {"model_stats": expected_catalog.no_stats(), "seed_stats": TableStatistics()}
        return expected_catalog.base_expected_catalog(project, profile_user, **TYPE_NAMES, **statistics)


class TestDocsReferences(test_docs_generate.BaseDocsGenReferences):
    @pytest.fixture(scope="class")
    def expected_catalog(self, project, profile_user):
        statistics = {"model_stats": TableStatistics(), "view_summary_stats": expected_catalog.no_stats()}
        types = TYPE_NAMES | {"bigint_type": "bigint"}
        return expected_catalog.expected_references_catalog(project, profile_user, **types, **statistics)


class TestDocsOfAnotherCase(BasePersistDocsQuotedDescriptionNotAppliedOnMismatch):
    @pytest.fixture(autouse=True)
    def case_sensitive(self, cluster):
        """Even a quoted name is folded to lower case otherwise."""
        with cluster.connect() as connection:
            connection.execute("alter user admin set enable_case_sensitive_identifier to on")
            yield
            connection.execute("alter user admin reset enable_case_sensitive_identifier")


class TestInvalidGrants(BaseInvalidGrants):
    def privilege_does_not_exist_error(self):
        return 'syntax error at or near "fake_privilege"'


class TestCurrentTimestamps(BaseCurrentTimestamps):
    names = ("current_timestamp", "current_timestamp_in_utc_backcompat", "current_timestamp_backcompat")

    @pytest.fixture(scope="class")
    def expected_schema(self):
        return dict.fromkeys(self.names, "timestamp without time zone")

    @pytest.fixture(scope="class")
    def expected_sql(self):
        return "select " + ", ".join(f"getdate() as {name}" for name in self.names)


class ContractTypes:
    @pytest.fixture
    def data_types(self, schema_int_type, int_type, string_type):
        """A value, its type in a contract, and that type in dbt's errors."""
        values = {"bool": "false", "date": "'2024-02-29'", "numeric": "7", "timestamp": "'2024-02-29 12:00'"}
        values["timestamptz"] = "'2024-02-29 12:00+02'"
        cast = [[f"{value}::{name}", name, name.upper()] for name, value in values.items()]
        return [["7", schema_int_type, int_type], ["'seven'", string_type, string_type], *cast]


class TestTableColumns(ContractTypes, constraints.BaseTableConstraintsColumnsEqual):
    pass


class TestViewColumns(ContractTypes, constraints.BaseViewConstraintsColumnsEqual):
    pass


class TestIncrementalColumns(ContractTypes, constraints.BaseIncrementalConstraintsColumnsEqual):
    pass


def model_sql(elements, color="color", comment="-- depends_on: <foreign_key_model_identifier>"):
    """What dbt-redshift runs for a model with a contract. It leaves out CHECK constraints."""
    values = f"select 'blue' as {color}, 1 as id, '2019-01-01' as date_day"
    rows = f"select id, {color}, date_day from ( {comment} {values} ) as model_subq"
    return f"create table <model_identifier> ( {elements} ) ; insert into <model_identifier> ( {rows} ) ;"


class ColumnConstraints:
    @pytest.fixture(scope="class")
    def expected_sql(self):
        key = "id integer not null primary key references <foreign_key_model_identifier> (id) unique"
        return model_sql(f"{key}, color text, date_day text")


class TestColumnConstraints(ColumnConstraints, constraints.BaseConstraintsRuntimeDdlEnforcement):
    pass


class TestIncrementalColumnConstraints(ColumnConstraints, constraints.BaseIncrementalConstraintsRuntimeDdlEnforcement):
    pass


class TestModelConstraints(constraints.BaseModelConstraintsRuntimeEnforcement):
    @pytest.fixture(scope="class")
    def expected_sql(self):
        unique = "constraint strange_uniqueness_requirement unique (color, date_day)"
        foreign = "foreign key (id) references <foreign_key_model_identifier> (id)"
        return model_sql(f"id integer not null, color text, date_day text, primary key (id), {unique}, {foreign}")


class TestQuotedColumn(constraints.BaseConstraintQuotedColumn):
    @pytest.fixture(scope="class")
    def expected_sql(self):
        return model_sql('id integer not null, "from" text not null, date_day text', color='"from"', comment="")


class NullError:
    @pytest.fixture(scope="class")
    def expected_error_messages(self):
        return ["Cannot insert a NULL value into column id"]


class TestRollback(NullError, constraints.BaseConstraintsRollback):
    pass


class TestIncrementalRollback(NullError, constraints.BaseIncrementalConstraintsRollback):
    pass
