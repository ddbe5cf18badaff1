"""SHOW statements, and what each user sees of the catalog."""

import psycopg
import pytest

EVERY_LIST_OF_RELATIONS = {
    "pg_class": "relname",
    "pg_tables": "tablename",
    "pg_indexes": "tablename",
    "information_schema.tables": "table_name",
    "information_schema.columns": "table_name",
    "information_schema.table_constraints": "table_name",
    "information_schema.table_privileges": "table_name",
    "svv_tables": "table_name",
    "svv_columns": "table_name",
    "svv_all_tables": "table_name",
    "svv_all_columns": "table_name",
    "svv_redshift_columns": "table_name",
}


@pytest.fixture
def show(cluster, shop):
    with cluster.connect(shop) as connection:

        def run(sql, *columns, values=None):
            cursor = connection.execute(sql, values)
            names = [column.name for column in cursor.description]
            return [tuple(row[names.index(column)] for column in columns) for row in cursor]

        yield run


def test_show_lists_in_order_with_like_and_limit(show, shop):
    assert show("show databases like 'shop_f%'", "database_name", "database_type") == [(shop, "local")]
    assert show(f"show schemas from database {shop} like 'p%'", "schema_name") == [("pg_catalog",), ("public",)]
    assert show(f"show tables from schema {shop}.shop like '%s' limit 3", "table_name", "table_subtype") == [
        ("customers", "REGULAR TABLE"),
        ("large_orders", "REGULAR VIEW"),
        ("names", "LATE BINDING VIEW"),
    ]
    assert show("show columns from table shop.customers", "column_name", "sort_key", "dist_key", "encoding") == [
        ("id", 2, 1, "none"),
        ("region", 1, None, "none"),
        ("name", 0, None, "zstd"),
    ]
    assert show("show parameters of function shop.f_gross(decimal(9, 2), int)", "parameter_type", "numeric_scale") == [
        ("RETURN", None),
        ("IN", 2),
        ("IN", 0),
    ]


def test_show_grants(show):
    granted = ("object_name", "privilege_type", "identity_name")
    assert show("show grants on shop.orders for shop_clerk", *granted) == [("orders", "SELECT", "shop_clerk")]
    assert show("show grants for shop_clerk", *granted) == [("orders", "SELECT", "shop_clerk")]
    assert show("show grants on schema public for public", "privilege_type") == [("USAGE",), ("CREATE",)]


def test_another_database_can_be_described(cluster, shop):
    with cluster.connect() as connection:
        assert len(connection.execute("show columns from table %s.shop.%s", [shop, "names"]).fetchall()) == 1
        sql = "select count(*) from svv_all_columns where database_name = %s and schema_name = 'shop'"
        assert connection.execute(sql, [shop]).fetchall() == [(12,)]


def test_a_parameter_is_only_ever_a_name(show):
    with pytest.raises(psycopg.errors.InvalidSchemaName):
        show("show tables from schema %s", values=["shop limit 1"])


def test_a_user_sees_only_what_it_has_a_privilege_on(cluster, database):
    user = f"u_{database}"
    with cluster.connect(database) as connection:

        def column(sql):
            return sorted({value for value, *_ in connection.execute(sql)}, key=str)

        connection.execute(f"""
            create user {user} password disable; create schema closed; create schema opened;
            create table closed.vis_secret (a int primary key); comment on table closed.vis_secret is 'Hush';
            create view closed.secret_view as select 1 as a;
            create procedure closed.hidden() as $$ begin null; end $$ language plpgsql;
            create procedure opened.callable() as $$ begin null; end $$ language plpgsql;
            create table opened.vis_shared (a int primary key); create table opened.vis_withheld (a int primary key);
            grant usage on schema opened to {user}; grant insert on opened.vis_shared to {user};
            grant execute on procedure opened.callable() to {user};
        """)
        table, view = connection.execute(
            "select 'closed.vis_secret'::regclass::oid, 'closed.secret_view'::regclass::oid"
        ).fetchone()
        connection.execute(f"set session authorization {user}")
        for name, relation in EVERY_LIST_OF_RELATIONS.items():
            listed = column(f"select {relation} from {name} where {relation} ~ '^vis_[a-z]+$'")
            assert listed == ["vis_shared"], name
        assert column("select nspname from pg_namespace") == ["information_schema", "opened", "pg_catalog", "public"]
        assert [row[2] for row in connection.execute("show tables from schema opened")] == ["vis_shared"]
        assert column("select description from pg_description") == []
        assert connection.execute("select proname, prosrc from pg_proc").fetchall() == [("callable", None)]
        functions = f"obj_description({table}), pg_table_size({table}), pg_get_viewdef({view}), {table}::regclass"
        assert connection.execute(f"select {functions}").fetchall() == [(None, None, None, str(table))]
        with pytest.raises(psycopg.errors.UndefinedTable):
            connection.execute("show columns from table opened.vis_withheld")


def test_a_transaction_sees_its_own_definitions_and_the_latest_of_others(cluster, database):
    sql = "select relname from pg_class join information_schema.tables on table_name = relname where relname ~ '^t.$'"
    with cluster.connect(database, autocommit=False) as first, cluster.connect(database) as second:
        first.execute("create table t1 (a int)")
        second.execute("create table t2 (a int); create temp table t3 (a int)")
        assert sorted(first.execute(sql)) == [("t1",), ("t2",)]
        assert sorted(second.execute(sql)) == [("t2",), ("t3",)]


def test_every_column_of_every_system_view_can_be_read(cluster, shop):
    with cluster.connect(shop) as connection:
        sql = """
            select table_schema, table_name, count(*) from information_schema.columns
            where table_schema in ('pg_catalog', 'information_schema') group by 1, 2
        """
        for schema, name, columns in connection.execute(sql).fetchall():
            assert len(connection.execute(f"select * from {schema}.{name}").description) == columns, name


def test_a_table_s_last_writes_can_be_found(cluster, database):
    with cluster.connect(database) as connection:
        connection.execute("create table t (a int); insert into t values (1), (2); update t set a = 3 where a = 1")
        sql = (
            "select step_name, output_rows from sys_query_detail where table_id = 't'::regclass order by start_time, 1"
        )
        assert connection.execute(sql).fetchall() == [("insert", 2), ("delete", 1), ("insert", 1)]
