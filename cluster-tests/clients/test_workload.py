"""Cluster parameters, queues, priorities and monitoring rules, in one process."""

import psycopg
import pytest
from psycopg import errors
from servers import PASSWORD, run_cluster
from waiting import eventually
from workloads import ENDLESS, ROWS, SHORT, Workload, pid, rule

ONE_SLOT = {"query_concurrency": 1}
AUTO = {"auto_wlm": True}
SPILLING = "select repeat(md5(a.n::text) || b.n::text, 100) as s from numbers a, numbers b order by s"


@pytest.fixture(scope="module")
def own_cluster():
    with run_cluster(args=["--memory=512MB"]) as cluster, cluster.connect() as admin:
        for user in ("ann", "bob", "cy"):
            admin.execute(f"create user {user} password '{PASSWORD}'")
        admin.execute("create group dba_east with user ann; create role loader; grant role loader to bob")
        yield cluster


@pytest.fixture
def wlm(own_cluster):
    with Workload(own_cluster) as workload:
        yield workload


def test_parameters_are_checked_shown_and_given_to_new_sessions(wlm):
    assert wlm.rows("show wlm_json_configuration") == [('[{"auto_wlm":true}]',)]
    wlm.run("alter cluster set max_concurrency_scaling_clusters to '3'; alter cluster set statement_timeout to 90000")
    wlm.run("alter cluster set search_path to sales, public")
    ann = wlm.connect(user="ann")
    shown = [ann.execute(f"show {name}", prepare=True).fetchone()[0] for name in ("statement_timeout", "search_path")]
    assert shown == ["90000", "sales, public"]
    assert ann.execute("show max_concurrency_scaling_clusters", prepare=True).fetchone() == ("3",)
    for session, sql, error in [
        (ann, "alter cluster set statement_timeout to 1", errors.InsufficientPrivilege),
        (ann, "set max_concurrency_scaling_clusters to 1", errors.CantChangeRuntimeParam),
        (wlm.admin, "alter cluster set max_concurrency_scaling_clusters to 11", errors.InvalidParameterValue),
        (wlm.admin, "alter cluster set statement_timeout to 'soon'", errors.InvalidParameterValue),
        (wlm.admin, "alter cluster set wlm_json_configuration to '[{'", errors.InvalidParameterValue),
        (wlm.admin, "alter cluster set nonsense to 1", errors.UndefinedObject),
        (wlm.admin, "alter cluster reset nonsense", errors.UndefinedObject),
    ]:
        with pytest.raises(error):
            session.execute(sql)
    wlm.run("alter cluster set statement_timeout to default; alter cluster reset search_path")
    changed = wlm.rows("select name, value from sys_cluster_parameters where not is_default")
    assert changed == [("max_concurrency_scaling_clusters", "3")]


def test_queries_are_routed_by_group_role_and_query_group(wlm):
    wlm.configure(
        {"name": "dba", "user_group": ["DBA_*"], "user_group_wild_card": 1, "query_concurrency": 2},
        {"user_role": ["loader"]},
        {"query_group": ["report"]},
        {},
    )
    senders = [("ann", "report"), ("bob", "x"), ("cy", "report"), ("cy", "superuser"), ("admin", "superuser")]
    queries = [wlm.send(SHORT, f"set query_group to '{group}'", user=user) for user, group in senders]
    assert [query.rows() for query in queries] == [[(ROWS,)]] * len(senders)
    assert [wlm.visits(query) for query in queries] == [[(number, "Completed")] for number in (6, 7, 8, 9, 5)]
    sql = (
        "select name, num_query_tasks, query_working_mem > 0 from stv_wlm_service_class_config where service_class = 6"
    )
    assert wlm.rows(sql) == [("dba", 2, True)]
    sql = "select condition from stv_wlm_classification_config where action_service_class in (7, 9) order by id"
    assert wlm.rows(sql) == [("(user role: loader)",), ("(querytype: any)",)]
    cy = wlm.connect(user="cy")
    for view, user in [("stl_wlm_query", "userid"), ("stl_query", "userid"), ("sys_session_history", "user_id")]:
        assert cy.execute(f"select distinct {user} = current_user_id from {view}").fetchall() == [(True,)]
    assert cy.execute("select * from stv_wlm_service_class_config").fetchall() == []


def test_a_full_queue_makes_queries_wait_their_turn(wlm):
    wlm.configure({"query_concurrency": 2})
    first = wlm.await_state(wlm.send(ENDLESS, "set wlm_query_slot_count to 2"), 6, "Running")
    second, third = (wlm.await_state(wlm.send(SHORT), 6, "QueuedWaiting") for _ in range(2))
    waiting = wlm.rows("select query from stv_wlm_query_queue_state order by position")
    assert waiting == [(wlm.id_of(second),), (wlm.id_of(third),)]
    assert wlm.rows("select pid from stv_inflight") == [(first.pid,)]
    assert wlm.rows("select slot_count from stv_wlm_query_task_state") == [(2,)]
    assert wlm.rows("select count(*) from sys_query_history where status = 'queued'") == [(2,)]
    sql = "select num_queued_queries, num_executing_queries from stv_wlm_service_class_state where service_class = 6"
    assert wlm.rows(sql) == [(2, 1)]
    assert wlm.send(SHORT, "set query_group to superuser").rows() == [(ROWS,)]
    assert wlm.send(SHORT, "set statement_timeout to 200").error().endswith("statement timeout")
    assert wlm.send(SHORT, "set wlm_query_slot_count to 3").error().startswith("22023")
    wlm.cancel(third)
    wlm.configure({"query_concurrency": 3})
    assert second.rows() == [(ROWS,)]
    assert wlm.rows(f"select queue_time > 200000 from sys_query_history where query_id = {wlm.id_of(second)}")[0][0]


def test_automatic_queues_limit_long_queries_and_serve_by_priority(wlm):
    wlm.configure({"query_group": ["batch"], "priority": "lowest", **AUTO}, AUTO)
    running = [wlm.await_state(wlm.send(ENDLESS), 101, "Running") for _ in range(5)]
    batch = wlm.await_state(wlm.send(ENDLESS, "set query_group to batch"), 100, "QueuedWaiting")
    later = wlm.await_state(wlm.send(ENDLESS), 101, "QueuedWaiting")
    assert wlm.send(SHORT).rows() == [(ROWS,)]
    wlm.cancel(running.pop())
    wlm.await_state(later, 101, "Running")
    wlm.await_state(batch, 100, "QueuedWaiting")
    wlm.admin.execute("select change_query_priority(%s, %s)", [wlm.id_of(batch), "Critical"])
    wlm.await_state(batch, 100, "Running")
    with pytest.raises(errors.ObjectInUse):
        wlm.run(f"select change_session_priority({later.pid}, 'critical')")


def test_sessions_and_users_have_priorities(wlm):
    def priority(query):
        query.rows()
        return wlm.rows(f"select query_priority from stl_wlm_query where query = {wlm.id_of(query)}")[0][0]

    assert priority(wlm.send(SHORT, "select change_session_priority(-1, 'high')")) == "High"
    endless = wlm.await_state(wlm.send(ENDLESS, user="ann"), 100, "Running")
    assert wlm.rows("select change_user_priority('ann', 'low')")[0][0].startswith("Succeeded")
    eventually("the change", lambda: wlm.rows("select query_priority from stv_wlm_query_state") == [("Low",)])
    wlm.cancel(endless)
    assert priority(wlm.send(SHORT, user="ann")) == "Low"
    wlm.run("select change_user_priority('ann', 'reset')")
    assert priority(wlm.send(SHORT, user="ann")) == "Normal"
    assert wlm.send("select change_session_priority(-1, 'high')", user="ann").error().startswith("42501")
    assert wlm.send("select change_session_priority(-1, 'urgent')").error().startswith("22023")
    assert wlm.send("select change_query_priority(0, 'low')").error().startswith("42704")
    assert wlm.send("select 1 + pg_cancel_backend(0)").error().startswith("0A000")


def test_short_queries_bypass_a_full_queue_and_go_back_if_they_overrun(wlm):
    wlm.configure(ONE_SLOT, {"short_query_queue": True, "max_execution_time": 1000})
    long = wlm.await_state(wlm.send(ENDLESS), 6, "Running")
    short = wlm.send(SHORT)
    assert short.rows() == [(ROWS,)]
    assert wlm.visits(short)[0][0] == 14
    # The planner counts rows, and cannot see what each costs.
    costly = "select max(md5(repeat(a.n::text || b.n::text, 1000))) from numbers a, numbers b"
    overrun = wlm.await_state(wlm.send(costly), 6, "QueuedWaiting")
    wlm.cancel(long)
    wlm.cancel(wlm.await_state(overrun, 6, "Running"))
    assert wlm.visits(overrun) == [(14, "Evicted"), (6, "Completed")]


def test_a_timeout_hops_a_read_and_cancels_a_write(wlm):
    hasty = {"query_group": ["q"], "max_execution_time": 200}
    wlm.configure(hasty, hasty, {})
    read = wlm.send(ENDLESS, "set query_group to q")
    assert read.error() == f"57014 Query ({wlm.id_of(read)}) cancelled by WLM timeout of 200 ms"
    assert wlm.visits(read) == [(6, "Evicted"), (7, "Completed")]
    write = wlm.send(f"insert into numbers {ENDLESS}", "set query_group to q")
    assert write.error().startswith("57014")
    assert wlm.visits(write) == [(6, "Completed")]
    wlm.await_idle_nodes()


def test_a_rule_hops_a_query_at_once_or_to_start_again(wlm):
    hop = rule("slow", "query_execution_time", 0.1, "hop")
    wlm.configure({"query_group": ["q"], "rules": [hop]}, {"query_group": ["q"], **ONE_SLOT}, {})
    first = wlm.await_state(wlm.send(ENDLESS, "set query_group to q"), 7, "Running")
    second = wlm.await_state(wlm.send(ENDLESS, "set query_group to q"), 7, "QueuedWaiting")
    assert [wlm.actions(first), wlm.actions(second)] == [[("slow", "hop(reassign)")], [("slow", "hop(restart)")]]
    wlm.cancel(first)
    wlm.await_state(second, 7, "Running")


@pytest.mark.parametrize(
    ("metric", "value", "sql"),
    [
        ("query_execution_time", 0.5, ENDLESS),
        ("query_cpu_time", 0.2, ENDLESS),
        ("segment_execution_time", 0.5, ENDLESS),
        ("join_row_count", 100_000, ENDLESS),
        ("nested_loop_join_row_count", 100_000, ENDLESS),
        (
            "scan_row_count",
            ROWS,
            "select count(*) from wide where n % 100 = 1",
        ),
        ("query_temp_blocks_to_disk", 1, SPILLING),
        ("return_row_count", ROWS, "select * from wide"),
    ],
    ids=lambda value: str(value)[:26],
)
def test_a_rule_aborts_only_a_query_that_exceeds_its_metric(wlm, metric, value, sql):
    wide = f"create temp table wide as select n from generate_series(0, {ROWS}) as g (n)"
    wlm.configure({"query_group": ["q"], "rules": [rule("stop", metric, value, "abort")], **AUTO}, AUTO)
    query = wlm.send(sql, wide, "set query_group to q")
    assert query.error().endswith('abort action of query monitoring rule "stop"')
    assert wlm.actions(query) == [("stop", "abort")]
    if "time" not in metric:
        assert len(wlm.send("select * from numbers", "set query_group to q").rows()) == ROWS
    wlm.await_idle_nodes()


def test_the_strongest_rule_wins_and_each_acts_once(wlm):
    rules = [
        rule("a_note", "query_priority", "normal", "log", "="),
        rule("b_demote", "query_priority", "low", "change_query_priority", ">"),
        rule("c_note", "query_priority", "low", "log", "<"),
    ]
    rules[1]["value"] = "lowest"
    wlm.configure({"rules": rules, **AUTO})
    query = wlm.send(ENDLESS)
    expected = [("a_note", "none"), ("b_demote", "change_query_priority"), ("c_note", "log")]
    eventually("all three rules", lambda: wlm.actions(query) == expected)
    assert wlm.rows("select query_priority from stv_wlm_query_state") == [("Lowest",)]
    assert wlm.rows("select action_value from stv_wlm_qmr_config where rule_name = 'b_demote'") == [("lowest",)]


def test_rules_watch_the_queue_undo_a_write_and_spare_a_load(wlm, own_cluster):
    wlm.configure({"rules": [rule("late", "query_queue_time", 0.2, "abort")], **ONE_SLOT})
    long = wlm.await_state(wlm.send(ENDLESS), 6, "Running")
    assert wlm.send(SHORT).error().endswith('"late"')
    wlm.cancel(long)
    session = wlm.connect("create temp table kept (n int)")
    (own_cluster.file_root / "kept.csv").write_text("1\n")
    wlm.configure({"rules": [rule("all", "query_execution_time", 0, "abort")]})
    with pytest.raises(errors.QueryCanceled):
        session.execute("insert into kept select * from numbers")
    session.execute(f"copy kept from 'file://{own_cluster.file_root}/kept.csv' csv")
    wlm.configure({})
    assert session.execute("select * from kept").fetchall() == [(1,)]


def test_cursors_and_procedures_do_not_wait_for_their_own_slot(wlm):
    wlm.configure(ONE_SLOT)
    large = "select a.n from numbers a, numbers b, numbers c"
    reader = wlm.connect("begin", f"declare c cursor for {large}")
    assert len(reader.execute("fetch 5 from c").fetchall()) == 5
    assert reader.execute(SHORT).fetchall() == [(ROWS,)]
    assert wlm.send(SHORT).rows() == [(ROWS,)]
    assert wlm.rows("select state from stv_wlm_query_state") == [("Returning",)]
    assert len(reader.execute("fetch 200000 from c").fetchall()) == 200_000
    reader.execute("commit")
    wlm.run(f"""create or replace procedure tally(inout total int) as $$ declare r record; more int; begin
        for r in {large} loop
            select count(*) into more from numbers where n > 0; total := total + more; exit when total > {3 * ROWS};
        end loop; end $$ language plpgsql""")
    assert wlm.rows("call tally(0)") == [(4 * ROWS,)]


def test_sessions_are_listed_and_stopped_by_a_query(wlm):
    query = wlm.await_state(wlm.send(ENDLESS, user="bob"), 100, "Running")
    assert wlm.rows("select pid from stv_recents where status = 'Running' and user_name = 'bob'") == [(query.pid,)]
    ann, idle = wlm.connect(user="ann"), wlm.connect(user="bob")
    assert ann.execute("select distinct user_name from stv_sessions").fetchall() == [("ann",)]
    with pytest.raises(errors.InsufficientPrivilege):
        ann.execute("select pg_cancel_backend(%s)", [query.pid])
    wlm.run(f"cancel {query.pid} 'Too slow'")
    assert query.error() == "57014 Too slow"
    assert wlm.rows(f"select aborted from stl_query where query = {wlm.id_of(query)}") == [(1,)]
    pids = [query.pid, pid(idle)]
    ended = wlm.rows(
        "select process, pg_terminate_backend(process) from stv_sessions where user_name = 'bob' order by 1"
    )
    assert ended[-2:] == [(number, 1) for number in pids]
    with pytest.raises(psycopg.OperationalError):
        idle.execute("select 1")
    closed = (
        f"select status from sys_session_history join stl_sessions on session_id = process where process = {pids[1]}"
    )
    eventually("the session's record", lambda: wlm.rows(closed) == [("closed",)])
