"""All the definitions for one configuration."""

from collections.abc import Sequence
from pathlib import Path

import dagster as dg

from label_pipeline.config.pipeline import load_config
from label_pipeline.defs.assets import make_assets, update_job
from label_pipeline.defs.graph import Graph
from label_pipeline.defs.schedule import nightly_schedule
from label_pipeline.defs.sensor import repair_sensor


def build_definitions(
    config_path: str | Path = "labels.toml", key_prefix: str | Sequence[str] | None = None
) -> dg.Definitions:
    """The assets, job, schedule and sensor, for `Definitions.merge` into any project.

    `key_prefix` goes before every asset key and name, so several configurations can share one
    project. The project's own executor runs the steps. No price is read.
    """
    prefix = key_prefix.split("/") if isinstance(key_prefix, str) else key_prefix or ()
    graph = Graph(load_config(config_path), tuple(filter(None, prefix)))
    job = update_job(graph)
    return dg.Definitions(
        assets=make_assets(graph),
        jobs=[job],
        schedules=[nightly_schedule(graph, job)],
        sensors=[repair_sensor(graph, job)],
    )
