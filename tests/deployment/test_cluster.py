"""Postgres, Redis, an S3 server and two Celery workers, configured as examples/cluster is."""

import contextlib
import glob
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import fsspec
import pytest

from label_pipeline.errors import StaleError
from tests.projects import DAILY, ROOT, TAILS, Project, ragged, sessions
from tests.servers import Webserver, free_port, running, until

pytestmark = pytest.mark.cluster
EXAMPLE = ROOT / "examples/cluster"
SECRET = "a-secret-that-must-not-show"
PRICES = ragged(sessions("2020-01-01", "2022-12-31"), 30)
SETTINGS = {
    "end": date(2022, 12, 31),
    "calendar": "XNYS",
    "labels": {"daily": DAILY, "tails": TAILS, "weekly": DAILY | {"resample_by": "W"}},
}


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    with (
        running(command, tmp_path_factory.mktemp("s3") / "log", port),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        patch.setenv("AWS_ACCESS_KEY_ID", "tests")
        patch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        files = fsspec.filesystem("s3", use_listings_cache=False, skip_instance_cache=True)
        files.mkdir("labels")
        yield files


@contextlib.contextmanager
def postgres(logs):
    programs = Path(max(glob.glob("/usr/lib/postgresql/*/bin")))
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    port = free_port()
    with tempfile.TemporaryDirectory() as data:
        if user:
            shutil.chown(data, user)
        create = [programs / "initdb", "-D", data, "-U", "dagster", "-A", "trust", "-E", "UTF8"]
        subprocess.run(create, user=user, cwd=data, check=True, capture_output=True)
        serve = [programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", data]
        with running(serve, logs / "postgres", port, user=user, cwd=data):
            ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
            until(lambda: subprocess.run(ready).returncode == 0)
            yield f"postgresql+psycopg2://dagster@127.0.0.1:{port}/postgres"


@pytest.fixture
def cluster(s3, tmp_path, monkeypatch):
    project = Project(tmp_path / "project", PRICES, output="s3://labels/cluster", **SETTINGS)
    home, logs = tmp_path / "home", tmp_path / "logs"
    home.mkdir()
    logs.mkdir()
    shutil.copy(EXAMPLE / "dagster.yaml", home)
    redis_port, port = free_port(), free_port()
    with contextlib.ExitStack() as stack:
        monkeypatch.setenv("DAGSTER_POSTGRES_URL", stack.enter_context(postgres(logs)))
        monkeypatch.setenv("REDIS_URL", f"redis://127.0.0.1:{redis_port}")
        monkeypatch.setenv("DAGSTER_HOME", str(home))
        monkeypatch.setenv("LABEL_PIPELINE_CONFIG", str(project.path))
        monkeypatch.setenv("PYTHONPATH", str(EXAMPLE))
        instance = stack.enter_context(dg.DagsterInstance.get())

        def start(name, command, port=None):
            return stack.enter_context(running(command, logs / name, port, cwd=tmp_path))

        start("redis", ["redis-server", "--bind", "127.0.0.1", "--port", redis_port], redis_port)
        worker = [sys.executable, "-m", "celery", "-A", "dagster_celery.app", "worker", "-c", 1]
        workers = {
            n: start(n, [*worker, "-n", n, "-l", "info"]) for n in ("one@tests", "two@tests")
        }
        dev = [sys.executable, "-m", "dagster", "dev", "-f", EXAMPLE / "definitions.py", "-p", port]
        start("dagster", dev, port)
        until(lambda: all("ready." in (logs / name).read_text() for name in workers))
        yield SimpleNamespace(
            project=project, ui=Webserver(port), instance=instance, workers=workers, logs=logs
        )


def assert_equals_a_local_build(s3, prefix, folder, prices):
    local = Project(folder, prices, **SETTINGS)
    local.run()
    names = [name for name in s3.find(prefix) if "/_meta/" not in name]
    stored = {name.removeprefix(f"{prefix}/"): data for name, data in s3.cat(names).items()}
    assert stored.keys() == local.contents().keys()
    assert [name for name, data in local.contents().items() if stored[name] != data] == []
    return local


def workers_by_step(instance, run_id):
    events = (entry.dagster_event for entry in instance.all_logs(run_id) if entry.dagster_event)
    return {
        event.step_key: event.engine_event_data.metadata["Celery worker"].value
        for event in events
        if event.is_engine_event and "Celery worker" in event.engine_event_data.metadata
    }


def test_the_cluster_builds_what_one_machine_does(cluster, s3, tmp_path):
    ui, instance, whole = (
        cluster.ui,
        cluster.instance,
        ("update_labels", "2020-01-01", "2022-12-01"),
    )
    launched = [ui.launch(*whole), ui.launch("update_labels", "2022-12-01", "2022-12-01")]
    first, second = sorted(map(ui.finished, launched), key=lambda run: run["startTime"])
    assert first["status"] == second["status"] == "SUCCESS"
    assert first["endTime"] <= second["startTime"]
    assert set(workers_by_step(instance, first["runId"]).values()) == set(cluster.workers)
    assert_equals_a_local_build(s3, "labels/cluster", tmp_path / "local", PRICES)

    cluster.project.write(PRICES + 1)
    file = "labels/cluster/bars/D/month=2020-02/part.parquet"
    before, doomed = s3.cat_file(file), ui.launch(*whole)
    until(lambda: s3.cat_file(file) != before, pause=0.01)
    os.killpg(cluster.workers[workers_by_step(instance, doomed)["bars_D"]].pid, signal.SIGKILL)
    with pytest.raises(StaleError):
        cluster.project.load("daily")
    ui.ask(
        """mutation($id: String!) {
             terminateRun(runId: $id, terminatePolicy: MARK_AS_CANCELED_IMMEDIATELY) { __typename }
           }""",
        id=doomed,
    )
    assert ui.finished(ui.launch(*whole))["status"] == "SUCCESS"
    local = assert_equals_a_local_build(s3, "labels/cluster", tmp_path / "again", PRICES + 1)
    assert cluster.project.load("tails").equals(local.load("tails"))

    texts = [path.read_text() for path in cluster.logs.iterdir()]
    texts += [repr(instance.all_logs(run.run_id)) for run in instance.get_runs()]
    texts += map(repr, s3.cat(s3.find("labels/cluster/_meta/manifests")).values())
    assert not any(SECRET in text for text in texts)


def test_the_command_line_writes_to_s3_and_mends_it(s3, tmp_path):
    project = Project(tmp_path / "project", PRICES, output="s3://labels/a prefix", **SETTINGS)
    assert project.command("run").returncode == 0
    s3.rm_file("labels/a prefix/prices/month=2021-02/part.parquet")
    s3.pipe_file("labels/a prefix/labels/tails/month=2021-03/part.parquet", b"torn")
    assert set(project.due()) == {"prices", "labels/tails"}
    assert project.command("run", "--direct").returncode == 0
    assert project.command("report").returncode == 0
    assert_equals_a_local_build(s3, "labels/a prefix", tmp_path / "local", PRICES)


def test_an_unreachable_store_gets_a_message(s3, tmp_path, monkeypatch):
    port = free_port()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    result = Project(tmp_path, PRICES, output="s3://labels/x").command("status")
    assert result.returncode == 1
    assert "Check the address" in result.stderr and "Traceback" not in result.stderr
