"""The Dagster layer: assets, checks, a job, a schedule and a sensor."""

from label_pipeline.defs.project import build_definitions

__all__ = ["build_definitions"]
