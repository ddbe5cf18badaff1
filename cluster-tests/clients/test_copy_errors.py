"""Bad rows, MAXERROR and NOLOAD, and the views of loads."""

import json
import uuid

import psycopg
import pytest
from loading import Loader
from servers import PASSWORD

COLUMNS = "n int not null, s varchar(3), d date"
ROWS = [
    (b"1|a|2024-01-01", None),
    (b"x|a|2024-01-01", (1207, "n", "x")),
    (b"3|abcd|nope", (1204, "s", "abcd")),
    (b"4|a|2024-13-01", (1205, "d", "2024-13-01")),
    (b"|a|", (1213, "n", "")),
    (b"6", (1214, "s", "")),
    (b"7|a||b", (1202, "", "")),
    (b"8|\xff|", (1220, "s", "\ufffd")),
    (b"9|b|", None),
]
CONTENT = b"\n".join(row for row, _ in ROWS)
FAULTS = [(line, *fault) for line, (_, fault) in enumerate(ROWS, 1) if fault]
ERRORS = """
    select line_number, err_code, colname, raw_field_value from stl_load_errors
    where query = pg_last_copy_id() order by line_number
"""


def test_maxerror_skips_fewer_rows_than_it_names(loader):
    assert "7 rows are bad" in loader.error(COLUMNS, CONTENT, "maxerror 7")
    assert loader.query(ERRORS) == FAULTS
    for options in ["maxerror as 8", "ignoreallerrors"]:
        assert [row[0] for row in loader.rows(COLUMNS, CONTENT, options)] == [1, 9]
        assert loader.said("7 record(s) could not be loaded")
        assert loader.query(ERRORS) == FAULTS
        assert loader.query("select pg_last_copy_count()") == [(2,)]


def test_the_message_itself_names_the_option(loader):
    with pytest.raises(psycopg.Error) as caught:
        loader.copy(COLUMNS, "1|abcd|")
    assert all(words in caught.value.diag.message_primary for words in ["line 1", '"s"', "abcd", "TRUNCATECOLUMNS"])


def test_noload_only_checks(loader):
    assert loader.rows(COLUMNS, CONTENT, "noload maxerror 100") == []
    assert loader.query(ERRORS) == FAULTS
    assert "line 2" in loader.error(COLUMNS, CONTENT, "noload")


def test_errors_outlive_the_rollback(loader):
    file, connection = loader.file(CONTENT), loader.connection
    with pytest.raises(psycopg.errors.InvalidTextRepresentation), connection.transaction():
        loader.copy(COLUMNS, file)
    found = loader.query("""
        select filename, line_number, colname, type, col_length, position, raw_line, err_reason, query, session
        from stl_load_errors where query = pg_last_query_id()
    """)
    query, session, count = loader.query("select pg_last_copy_id(), pg_backend_pid(), pg_last_copy_count()")[0]
    reason = 'invalid input syntax for type integer: "x"'
    assert found == [(f"file://{file}", 2, "n", "int4", "0", 0, "x|a|2024-01-01", reason, query, session)]
    assert count == 0
    detail = f"select line_number, column_name, error_code from sys_load_error_detail where query_id = {query}"
    assert loader.query(detail) == [(2, "n", 1207)]
    history = f"select status, loaded_rows, error_count from sys_load_history where query_id = {query}"
    assert loader.query(history) == [("aborted", 0, 1)]


def test_loads_are_logged_for_their_own_user(loader):
    prefix = loader.cluster.file_root / uuid.uuid4().hex
    for name, content in [("a", "1\n2\n"), ("b", "3\nx\n")]:
        prefix.with_suffix(f".{name}").write_text(content)
    loader.copy("n int", prefix, "csv maxerror 2")
    assert loader.query("""
        select right(filename, 1), lines_scanned, errors, copy_job_id from stl_load_commits
        where query = pg_last_copy_id() order by 1
    """) == [("a", 2, 0, 0), ("b", 2, 1, 0)]
    assert loader.query("""
        select status, table_name, data_source, loaded_rows, source_file_count, source_file_bytes, error_count
        from sys_load_history where query_id = pg_last_copy_id()
    """) == [("completed", loader.table, f"file://{prefix}", 3, 2, 8, 1)]

    user = f"u_{uuid.uuid4().hex}"
    loader.connection.execute(f"create user {user} password '{PASSWORD}'")
    loader.connection.execute(f"grant insert on {loader.table} to {user}")
    with psycopg.connect(loader.cluster.uri(), user=user, autocommit=True) as other:
        for view in ["stl_load_errors", "stl_load_commits", "sys_load_history", "sys_load_error_detail"]:
            assert other.execute(f"select count(*) from {view}").fetchall() == [(0,)]
        mapping = loader.file(json.dumps({"jsonpaths": ["$.n"]}))
        keys = "access_key_id 'a' secret_access_key 'b'"
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            other.execute(f"copy {loader.table} from 's3://test/none' {keys} json 'file://{mapping}'")


def test_three_nodes_count_bad_rows_together_and_report_the_first(three_nodes):
    prefix = three_nodes.file_root / uuid.uuid4().hex
    prefix.with_suffix(".0").write_text("1\n" * 300_000 + "first\n")
    for number in range(1, 9):
        prefix.with_suffix(f".{number}").write_text("later\n2\n")
    with three_nodes.connect() as connection:
        loader = Loader(three_nodes, connection)
        assert '.0", line 300001, column "n"' in loader.error("n int distkey", prefix)
        assert loader.query(ERRORS) == [(300_001, 1207, "n", "first")]
        assert "9 rows are bad" in loader.error("n int", prefix, "maxerror 9")
        loader.copy("n int", prefix, "maxerror 10")
        assert loader.query(f"select count(*) from {loader.table}") == [(300_008,)]
        assert len(loader.query(ERRORS)) == 9
