"""Read by each Celery worker."""

import os

broker_url = result_backend = os.environ["REDIS_URL"]
# A step that a dead worker had reserved would otherwise come back during a later run.
worker_disable_prefetch = True
