"""A team's Dagster project, whose steps run on Celery workers."""

import os

import dagster as dg
from dagster_celery import celery_executor

from label_pipeline.defs import build_definitions

redis = {"env": "REDIS_URL"}
defs = dg.Definitions.merge(
    build_definitions(os.environ["LABEL_PIPELINE_CONFIG"]),
    dg.Definitions(executor=celery_executor.configured({"broker": redis, "backend": redis})),
)
