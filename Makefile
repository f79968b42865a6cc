PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -q -n 2

.PHONY: run ui test test-all test-cluster test-install lint bench

run: .venv/.product
	$(BIN)/label-pipeline run

ui: .venv/.product
	$(BIN)/label-pipeline ui

test: .venv/.test
	$(PYTEST) -m "not slow and not cluster and not install"

# Adds kills, the real webserver and daemon, and a browser if chromium is installed.
test-all: .venv/.dev
	$(PYTEST) -m "not cluster and not install"

# Needs Debian's postgresql and redis-server.
test-cluster: .venv/.test-cluster
	$(BIN)/pytest -q -m cluster

# Needs git, and Python 3.11 and 3.13 where uv can find or fetch them.
test-install: .venv/.dev
	$(BIN)/pytest -q -m install

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/.bench
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e .
	touch $@

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e ".[$*]"
	touch $@
