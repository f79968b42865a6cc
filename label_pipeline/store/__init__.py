"""Partitioned Parquet datasets, their manifests, and what in them is stale."""
