"""The Dagster instance that `run` and `ui` share."""

import json
import os
from pathlib import Path

import dagster as dg
from filelock import FileLock

from label_pipeline.config.pipeline import Config
from label_pipeline.errors import ConfigError

HOMES = ".label-pipeline"


def instance_home(config: Config) -> Path:
    """`DAGSTER_HOME` as it is, if set; else a folder of ours beside the configuration."""
    if chosen := os.environ.get("DAGSTER_HOME"):
        if not (home := Path(chosen).expanduser()).is_dir():
            raise ConfigError(f"DAGSTER_HOME is {chosen}, which is no folder. Make it or unset it.")
        return home.absolute()
    home = config.path.parent / HOMES / config.path.stem
    home.mkdir(parents=True, exist_ok=True)
    settings = {
        "telemetry": {"enabled": False},
        "nux": {"enabled": False},
        "event_log_storage": {
            "module": "label_pipeline.defs.event_log",
            "class": "PooledEventLog",
            "config": {"base_dir": str(home / "events")},
        },
        "compute_logs": {
            "module": "dagster._core.storage.noop_compute_log_manager",
            "class": "NoOpComputeLogManager",
        },
    }
    if "://" in config.output:  # An object store has no locks.
        settings["concurrency"] = {"runs": {"max_concurrent_runs": 1}}
    with FileLock(home / "settings.lock"):
        _keep(home.parent / ".gitignore", "*\n")
        heading = "# Written by label-pipeline. For settings of your own, set DAGSTER_HOME.\n"
        _keep(home / "dagster.yaml", heading + json.dumps(settings, indent=2) + "\n")
    return home


def open_instance(config: Config) -> dg.DagsterInstance:
    return dg.DagsterInstance.from_config(str(instance_home(config)))


def _keep(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
