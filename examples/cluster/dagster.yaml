storage:
  postgres:
    postgres_url:
      env: DAGSTER_POSTGRES_URL # postgresql+psycopg2://...

# An object store has no locks, so the queue admits one run at a time.
concurrency:
  runs:
    max_concurrent_runs: 1

telemetry:
  enabled: false
