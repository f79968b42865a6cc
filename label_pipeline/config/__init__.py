"""Validated settings, read from `labels.toml`."""
