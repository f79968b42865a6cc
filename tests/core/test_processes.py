"""The kernel cache, imports, threads and forks."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

from label_pipeline import TailSetLabels, fixed_time_horizon
from label_pipeline.core import kernel_cache, tiles
from label_pipeline.core.jit import bare_kernel, subroutine
from label_pipeline.core.members import Members
from tests.core.markets import awkward_prices


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / "cache"


def call_fresh_kernel(body="x * STEP", step=2):
    """The result, and whether it came from the cache. The callee is in a module of its own."""
    callee = {"__name__": __name__, "STEP": step}
    exec(f"def inner(x): return {body}", callee)
    caller = {"__name__": __name__, "inner": subroutine(callee["inner"])}
    exec("def outer(x): return inner(x)", caller)
    outer = bare_kernel(caller["outer"])
    return outer(5), bool(outer.stats.cache_hits)


def test_the_cache_notices_a_changed_callee_or_constant(cache):
    assert call_fresh_kernel() == (10, False)
    assert call_fresh_kernel() == (10, True)
    assert call_fresh_kernel(body="x + STEP") == (7, False)
    assert call_fresh_kernel(step=3) == (15, False)
    assert call_fresh_kernel() == (10, True)


def test_a_damaged_file_is_compiled_again(cache):
    call_fresh_kernel()
    (saved,) = cache.rglob("*.kernel")
    saved.write_bytes(saved.read_bytes()[:-100])
    assert call_fresh_kernel() == (10, False)
    assert call_fresh_kernel() == (10, True)


def test_a_read_only_install_without_a_home_uses_a_private_folder(cache, tmp_path, monkeypatch):
    # Nothing can be made under a file, even by root.
    blocked = tmp_path / "file"
    blocked.touch()
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(kernel_cache, "__file__", str(blocked / "kernel_cache.py"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(blocked))
    assert [call_fresh_kernel(), call_fresh_kernel()] == [(10, False), (10, True)]

    (private,) = tmp_path.glob("label-pipeline-kernels-*")
    private.chmod(0o777)
    assert call_fresh_kernel() == (10, False)
    monkeypatch.setattr(tempfile, "tempdir", str(blocked))
    assert [call_fresh_kernel(), call_fresh_kernel()] == [(10, False), (10, False)]


@pytest.mark.slow
def test_processes_that_compile_at_once_leave_every_signature_usable(cache):
    script = (
        "import sys, numpy; from label_pipeline.core.jit import kernel\n"
        "def doubled(values): return values + values\n"
        "doubled = kernel(doubled)\n"
        "print(*(doubled(numpy.ones(1, dtype))[0] for dtype in sys.argv[1:]))\n"
        "print(len(doubled.stats.cache_hits))"
    )

    def run(*dtypes):
        settings = {**os.environ, "NUMBA_CACHE_DIR": str(cache)}
        return subprocess.check_output([sys.executable, "-c", script, *dtypes], env=settings)

    with ThreadPoolExecutor(2) as pool:
        assert [out.split() for out in pool.map(run, ["f8", "i8"])] == [
            [b"2.0", b"0"],
            [b"2", b"0"],
        ]
    assert run("f8", "i8").split() == [b"2.0", b"2", b"2"]


def test_the_library_loads_nothing_heavy_and_survives_a_fork():
    script = """
import os, sys, numpy, pandas
from label_pipeline import TailSetLabels, fixed_time_horizon
prices = pandas.DataFrame(numpy.random.default_rng(0).uniform(1, 2, (800, 800)))
def labels():
    fixed = fixed_time_horizon(prices, 1, standardized=True, window=5)
    return fixed, TailSetLabels(prices, 4).get_tail_sets()[2]
before = labels()
if os.fork() == 0:
    os._exit(0 if all(a.equals(b) for a, b in zip(before, labels())) else 1)
print(os.wait()[1], sorted({"dagster", "yfinance", "pydantic"} & set(sys.modules)))
"""
    settings = {**os.environ, "NUMBA_NUM_THREADS": "2"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=settings, timeout=120)
    assert printed.strip() == b"0 []"


def test_calls_from_several_threads_do_not_mix(monkeypatch):
    markets = [awkward_prices(seed, bars=300, symbols=30) for seed in range(6)]

    def labels(prices):
        fixed = fixed_time_horizon(prices, 1, standardized=True, window=5)
        return fixed, *TailSetLabels(prices, 4, "stdev", 9).get_tail_sets()

    alone = [labels(prices) for prices in markets]
    monkeypatch.setattr(tiles, "TILE_CELLS", 500)
    monkeypatch.setattr(tiles, "_CELLS_WORTH_A_THREAD", 1)
    with ThreadPoolExecutor(6) as pool:
        for expected, found in zip(alone, pool.map(labels, markets), strict=True):
            assert all(a.equals(b) for a, b in zip(expected, found, strict=True))


def test_lists_hold_one_reference_for_each_entry():
    names = [object(), object()]
    members = Members(names)
    before = sys.getrefcount(names[0])
    lists = members.by_row(np.array([[1.0, 1.0], [0, np.nan], [1, -1]]), 1.0)
    assert lists == [names, [], names[:1]]
    counts = sys.getrefcount(names[0]), sys.getrefcount(lists[0])
    assert counts == (before + 2, 2)
    del lists
    after = sys.getrefcount(names[0])
    assert after == before
