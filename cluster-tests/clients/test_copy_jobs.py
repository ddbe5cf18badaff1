"""A copy job loads each new file exactly once."""

import os
import signal
from dataclasses import replace

import psycopg
import pytest
from servers import BUCKET, PASSWORD, run_cluster
from waiting import eventually


@pytest.fixture(scope="module")
def leaders(minio):
    with run_cluster(leaders=3, s3=minio, args=["--memory=2GB", "--job-interval-ms=100"]) as cluster:
        yield [replace(cluster, port=cluster.port + 100 * index) for index in range(3)]


def column(session, query):
    return [value for value, *_ in session.execute(query)]


def test_a_bad_file_holds_up_no_other_and_run_tries_it_again(leaders):
    folder = leaders[0].file_root
    (folder / "in-old").write_text("0\n")
    with leaders[0].connect() as session:
        session.execute("create table t (n int)")
        session.execute(f"copy t (n) from 'file://{folder}/in-' csv job create Mine auto off")
        for name, text in {"1": "1", "2": "two", "3": "3"}.items():
            (folder / f"in-{name}").write_text(text)
        session.execute("alter table t rename to u; copy job alter mine auto on")
        statuses = "select status from sys_copy_job_detail where job_name = 'mine' order by file_name"
        eventually("the files", lambda: column(session, statuses) == ["Ingested", "Error", "Ingested"])
        session.execute("copy job alter mine auto off")
        with pytest.raises(psycopg.Error, match='in-2", line 1'):
            session.execute("copy job run mine")
        (folder / "in-1").write_text("100")
        (folder / "in-2").write_text("2")
        session.execute("copy job run mine")
        assert column(session, "select n from u order by n") == [1, 2, 3]
        ((job, name, *_),) = session.execute("copy job show mine").fetchall()
        assert name == "mine" and job in column(session, "copy job list")
        assert len(column(session, f"select filename from stl_load_commits where copy_job_id = {job}")) > 0

        session.execute(f"create user other password '{PASSWORD}'")
        with psycopg.connect(leaders[0].uri(), user="other", autocommit=True) as other:
            assert column(other, "select job_id from sys_copy_job") == []
            for statement in ["copy job drop mine", f"copy u from 'file://{folder}/' job create theirs"]:
                with pytest.raises(psycopg.errors.InsufficientPrivilege):
                    other.execute(statement)
        with pytest.raises(psycopg.errors.FeatureNotSupported):
            session.execute("copy u from 's3://b/k' maxerror 1 job create lossy")
        session.execute("copy job drop mine")
        assert column(session, statuses) == []


def test_files_are_loaded_once_while_leaders_die(leaders, minio):
    s3, files = minio.client(), 0
    with leaders[0].connect() as session:
        session.execute("create table arrivals (n int)")
        session.execute(f"copy arrivals from '{minio.url('arrivals/')}' iam_role default job create arriving")

    def ask(query):
        """Of whichever leader answers."""
        leaders.append(leaders.pop(0))
        with leaders[0].connect() as session:
            return column(session, query)

    def await_rows(count):
        eventually("rows", lambda: ask("select count(*) from arrivals")[0] >= count, psycopg.Error)

    for _ in range(2):
        (pid,) = eventually("a leader", lambda: ask("select pid from sys_nodes where is_raft_leader"), psycopg.Error)
        for step in range(20):
            s3.put_object(Bucket=BUCKET, Key=f"arrivals/{files}", Body=f"{files}\n")
            files += 1
            if step == 5:
                await_rows(files)
        os.kill(pid, signal.SIGKILL)
        await_rows(files)
    s3.put_object(Bucket=BUCKET, Key="arrivals/last", Body=f"{files}\n")
    await_rows(files + 1)
    assert eventually("rows", lambda: ask("select n from arrivals order by n"), psycopg.Error) == list(range(files + 1))
