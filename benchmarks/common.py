"""A synthetic market, timing, and Markdown tables."""

import gc
import os
import platform
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd


def market(
    days: int = 5000, symbols: int = 3000, seed: int = 0, order: Literal["C", "F"] = "F"
) -> pd.DataFrame:
    """Date by symbol: random walks, of which 30% list late and 10% delist; 0.2% of cells are gaps.

    In order "F" each symbol's prices are contiguous, as pandas usually holds them.
    """
    rng = np.random.default_rng(seed)
    prices = np.empty((days, symbols), order=order)
    for j in range(symbols):
        steps = rng.normal(0.0002, rng.uniform(0.008, 0.035), days)
        walk = rng.uniform(10, 200) * np.exp(steps.cumsum())
        walk[rng.random(days) < 0.002] = np.nan
        if rng.random() < 0.3:
            walk[: rng.integers(days // 2 + 1)] = np.nan
        if rng.random() < 0.1:
            walk[rng.integers(days // 2, days) + 1 :] = np.nan
        prices[:, j] = walk
    dates = pd.bdate_range(end="2024-12-31", periods=days, name="date", unit="us")
    return pd.DataFrame(prices, dates, [f"S{j:05}" for j in range(symbols)], copy=False)


def long_form(prices: pd.DataFrame) -> pd.DataFrame:
    """One row of date, symbol and adj_close for each price, sorted that way."""
    values = prices.to_numpy()
    rows, columns = np.nonzero(~np.isnan(values))
    return pd.DataFrame(
        {
            "date": prices.index[rows],
            "symbol": prices.columns[columns],
            "adj_close": values[rows, columns],
        }
    )


class Timing(NamedTuple):
    """In seconds. CPU time adds up this process's threads."""

    wall: float
    cpu: float


def time_once(work: Callable[[], object]) -> Timing:
    gc.collect()
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    timing = Timing(time.perf_counter() - wall, time.process_time() - cpu)
    del result  # Freeing it is no part of the work.
    return timing


def best_of(work: Callable[[], object], repeats: int = 5) -> Timing:
    return min(time_once(work) for _ in range(repeats))


def side_by_side(rivals: Mapping[str, Callable[[], object]], repeats: int = 5) -> dict[str, Timing]:
    """Each one's best time. They take turns, so that a busy spell hits all alike."""
    rounds = [{name: time_once(work) for name, work in rivals.items()} for _ in range(repeats)]
    return {name: min(timings[name] for timings in rounds) for name in rivals}


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def hardware() -> str:
    details = Path("/proc/cpuinfo")
    lines = details.read_text().splitlines() if details.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    model = next(models, platform.machine())
    return f"{model}, {os.cpu_count()} cores, Python {platform.python_version()}"
