"""The classes of dbt-tests-adapter that need no override for Redshift. `BaseX` of a suite runs as `TestSuiteX`."""

import importlib

# By suite and module.
SUITES = {
    "basic": {
        "test_adapter_methods": "AdapterMethod",
        "test_base": "SimpleMaterializations",
        "test_empty": "Empty",
        "test_ephemeral": "Ephemeral",
        "test_generic_tests": "GenericTests",
        "test_incremental": "Incremental IncrementalNotSchemaChange IncrementalBadStrategy",
        "test_singular_tests": "SingularTests",
        "test_singular_tests_ephemeral": "SingularTestsEphemeral",
        "test_table_materialization": "TableMaterialization",
        "test_validate_connection": "ValidateConnection",
    },
    "incremental": {
        "test_incremental_merge_exclude_columns": "MergeExcludeColumns",
        "test_incremental_microbatch": "Microbatch",
        "test_incremental_on_schema_change": "IncrementalOnSchemaChange",
        "test_incremental_predicates": "IncrementalPredicates",
        "test_incremental_unique_id": "IncrementalUniqueKey",
    },
    "simple_snapshot": {
        "new_record_check_mode": "SnapshotNewRecordCheckMode",
        "new_record_dbt_valid_to_current": "SnapshotNewRecordDbtValidToCurrent",
        "new_record_timestamp_mode": "SnapshotNewRecordTimestampMode",
        "test_ephemeral_snapshot_hard_deletes": "SnapshotEphemeralHardDeletes SnapshotNewColumnTimestampStrategy "
        "SnapshotNewColumnSpecificCheckCols SnapshotNewColumnWithDeletes",
        "test_snapshot": "SimpleSnapshot SnapshotCheck",
    },
    "constraints": {
        "test_constraints": "TableContractSqlHeader IncrementalContractSqlHeader IncrementalForeignKeyConstraint",
    },
    "grants": {
        "test_incremental_grants": "IncrementalGrants",
        "test_model_grants": "ModelGrants",
        "test_seed_grants": "SeedGrants",
        "test_snapshot_grants": "SnapshotGrants",
    },
    "persist_docs": {
        "test_persist_docs": "PersistDocs PersistDocsColumnMissing PersistDocsAllColumnsMissing "
        "PersistDocsQuotedColumnCaseSensitive PersistDocsCommentOnQuotedColumn",
    },
    "utils": {
        "data_types.test_type_bigint": "TypeBigInt",
        "test_current_timestamp": "CurrentTimestampNaive",
        "test_dateadd": "DateAdd",
        "test_datediff": "DateDiff",
        "test_escape_single_quotes": "EscapeSingleQuotesQuote",
        "test_null_compare": "MixedNullCompare NullCompare",
        "test_source_freshness_custom_info": "CalculateFreshnessMethod",
        "test_validate_sql": "ValidateSqlMethod",
    },
}

# Each of these has one class, which is named after it.
TYPES = "boolean float int numeric string timestamp"
MACROS = """any_value array_append array_concat array_construct bool_or cast cast_bool_to_text concat date date_spine
    date_trunc equals except generate_series get_intervals_between get_powers_of_two hash intersect last_day length
    listagg position replace right safe_cast split_part string_literal"""


def camel(name):
    return name.title().replace("_", "")


SUITES["utils"] |= {f"data_types.test_type_{name}": f"Type{camel(name)}" for name in TYPES.split()}
SUITES["utils"] |= {f"test_{name}": camel(name) for name in MACROS.split()}

for suite, modules in SUITES.items():
    for module, names in modules.items():
        for name in names.split():
            base = getattr(importlib.import_module(f"dbt.tests.adapter.{suite}.{module}"), f"Base{name}")
            test = f"Test{camel(suite)}{name}"
            globals()[test] = type(test, (base,), {"__module__": __name__})
