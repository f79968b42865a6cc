"""Installs into clean environments, used from an empty folder outside the checkout."""

import os
import subprocess
import sys

import pytest

from tests.projects import ROOT
from tests.servers import Webserver, free_port, running

pytestmark = pytest.mark.install
UV = [sys.executable, "-m", "uv", "--quiet"]


def call(*command, **options):
    result = subprocess.run(list(map(str, command)), text=True, capture_output=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def environment(folder, python, *requirements):
    call(*UV, "venv", "--python", python, folder)
    call(
        *UV,
        "pip",
        "install",
        "--compile-bytecode",
        "--python",
        folder / "bin/python",
        *requirements,
        cwd=ROOT,
    )
    return folder / "bin"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_init_run_and_ui(tmp_path, origin):
    requirement = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        call(*UV, "build", "--out-dir", tmp_path / "dist", ROOT)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    command = environment(tmp_path / "venv", sys.executable, requirement) / "label-pipeline"
    assert list(tmp_path.glob("venv/lib/*/site-packages/label_pipeline/py.typed"))
    folder, port = tmp_path / "empty", free_port()
    folder.mkdir()
    call(command, "init", cwd=folder)
    assert "quarter_tails" in call(command, "run", cwd=folder)
    with running([command, "ui", "--port", port], tmp_path / "log", port, cwd=folder):
        ui = Webserver(port)
        assert "labels/quarter_tails" in ui.assets()
        assert [run["status"] for run in ui.runs()] == ["SUCCESS"]


@pytest.mark.parametrize(
    ("python", "resolution"),
    [("3.11", "lowest-direct"), (os.environ.get("NEWEST_PYTHON", "3.13"), "highest")],
    ids=["oldest", "newest"],
)
def test_the_suite_passes_at_both_ends_of_the_supported_range(tmp_path, python, resolution):
    scripts = environment(tmp_path / "venv", python, "--resolution", resolution, "-e", ".[test]")
    quick = "not slow and not cluster and not install"
    call(scripts / "pytest", "-q", "-n", "2", "-m", quick, "--basetemp", tmp_path / "t", cwd=ROOT)
