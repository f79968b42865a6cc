"""The real webserver and daemon, as `label-pipeline ui` starts them."""

import os
import shutil
import sys
import time
from datetime import date
from pathlib import Path

import pytest

from label_pipeline.defs.instance import open_instance
from tests.projects import COMMAND, ROOT, Project, sessions, walk
from tests.servers import FINISHED, Webserver, free_port, listening, running, until

pytestmark = pytest.mark.slow
PRICES = walk(sessions("2020-01-01", "2020-06-30"))
DATASETS = ["prices", "bars/D", "volatility/D_mean_abs_dev_10", "labels/daily", "labels/tails"]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, PRICES, end=date(2020, 6, 30))


@pytest.fixture
def ui(project):
    port = free_port()
    with running(
        [*COMMAND, "ui", "--port", port], project.folder / "log", port, cwd=project.folder
    ):
        yield Webserver(port)


def finished_runs(ui, tag):
    return [run for run in ui.runs() if tag in run["tags"] and run["status"] in FINISHED]


def test_a_backfill_then_one_month_healed_by_the_sensor(project, ui):
    months = [f"2020-{month:02}-01" for month in range(1, 7)]
    keys = [{"path": name.split("/")} for name in DATASETS]
    backfill = ui.ask(
        """mutation($it: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $it) {
             ... on LaunchBackfillSuccess { backfillId } } }""",
        it={"assetSelection": keys, "partitionNames": months},
    )["backfillId"]
    query = """query($id: String!) { partitionBackfillOrError(backfillId: $id) {
                 ... on PartitionBackfill { status } } }"""
    until(lambda: ui.ask(query, id=backfill)["status"] != "REQUESTED", 400)
    assert ui.ask(query, id=backfill)["status"] == "COMPLETED_SUCCESS"
    assert project.differences_from_clean_build() == []

    corrected = PRICES.copy()
    corrected.loc["2020-03-02", "S00"] += 3
    project.write(corrected)
    ui.finished(ui.launch("__ASSET_JOB", "2020-03-01", "2020-03-01"))
    assert set(project.due()) == set(DATASETS[2:])
    ui.switch_on("sensor", "repair_stale_labels")
    (repair,) = until(lambda: finished_runs(ui, "dagster/sensor_name"))
    assert repair["status"] == "SUCCESS"
    assert project.differences_from_clean_build() == []


def test_the_daemon_catches_up_a_missed_night(project, ui):
    project.write(PRICES.iloc[:-30])
    project.run()
    project.write(PRICES)
    ui.switch_on("schedule", "nightly_labels")
    with open_instance(project.config) as instance:
        # As if it had been switched on two days ago, and the daemon had been down since.
        (state,) = instance.all_instigator_state()
        earlier = state.instigator_data._replace(
            start_timestamp=time.time() - 2 * 86_400, last_iteration_timestamp=None
        )
        instance.update_instigator_state(state.with_data(earlier))
    (run,) = until(lambda: finished_runs(ui, "dagster/schedule_name"), 300)
    assert run["status"] == "SUCCESS"
    assert run["tags"]["dagster/asset_partition_range_start"] == "2020-05-01"
    assert project.differences_from_clean_build() == []


def test_the_ui_shows_what_the_command_line_built(project, ui):
    from playwright.sync_api import expect, sync_playwright

    if not (browser_path := shutil.which("chromium")):
        pytest.skip("needs chromium")
    assert project.command("run").returncode == 0
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=browser_path)
        page = browser.new_page(viewport={"width": 1500, "height": 1000})
        page.route(lambda url: not url.startswith(ui.url), lambda route: route.abort())
        page.goto(f"{ui.url}/assets/labels/tails")
        expect(page.get_by_text("label_end").first).to_be_visible()
        expect(page.get_by_text("classes, all partitions").first).to_be_visible()
        page.goto(f"{ui.url}/assets/labels/tails?view=partitions&partition=2020-06-01")
        expect(page.get_by_text("status pending").first).to_be_visible()
        page.goto(f"{ui.url}/assets/prices?view=checks")
        expect(page.get_by_text("missing_sessions").first).to_be_visible()
        browser.close()


def test_kill_stops_a_ui_that_a_script_started_in_the_background(project):
    port = free_port()
    command = ["sh", "-c", 'trap "" INT; exec "$@"', "sh", *COMMAND, "ui", "--port", port]
    with running(command, project.folder / "log", port, cwd=project.folder) as process:
        process.terminate()
        process.wait(120)
        assert not listening(port)


@pytest.mark.parametrize("tool", ["dagster", "dg"])
def test_dagsters_own_commands_load_the_checkout(project, tool):
    port, home = free_port(), project.folder / "home"
    home.mkdir()
    shutil.copy(ROOT / "dagster.yaml", home)
    scripts = Path(sys.executable).parent
    environment = os.environ | {
        "DAGSTER_HOME": str(home),
        "LABEL_PIPELINE_CONFIG": str(project.path),
        "PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}",
        "DAGSTER_DG_UPDATE_CHECK_ENABLED": "0",
    }
    command = [scripts / tool, "dev", "--port", port]
    with running(command, project.folder / "log", port, cwd=ROOT, env=environment):
        assert Webserver(port).assets() == set(DATASETS)
