"""Time the library calls beside other tools: `python -m benchmarks.library [PART ...]`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

from benchmarks import library_packages as packages
from benchmarks import library_peers as peers
from benchmarks.common import (
    Timing,
    best_of,
    duration,
    hardware,
    markdown_table,
    market,
    side_by_side,
)
from label_pipeline import TailSetLabels, fixed_time_horizon
from label_pipeline.config.label_sets import FixedHorizon, LabelSettings, TailSets
from label_pipeline.core.batch import Batch, State
from label_pipeline.core.kinds import label_batch
from label_pipeline.core.liquidity import rolling_median
from label_pipeline.core.returns import schedule
from label_pipeline.core.volatility import volatility

Row = list[str]
Labeller = Callable[[Any], Any]

OURS = "label-pipeline"
MONTH = 21


def tail_sets(prices: pd.DataFrame, **options: Any) -> peers.TailSets:
    return TailSetLabels(prices, **options).get_tail_sets()


FIXED = {"threshold": 0.01}
STANDARDIZED = {"threshold": 1, "standardized": True, "window": 20}
TAILS = {"n_bins": 4, "vol_adj": "mean_abs_dev", "window": 180}
HEADLINES: dict[str, dict[str, Labeller]] = {
    "Fixed horizon, threshold": {
        OURS: partial(fixed_time_horizon, **FIXED),
        "NumPy": partial(peers.numpy_fixed, threshold=0.01),
        "Polars": partial(peers.polars_fixed, threshold=0.01),
        "pandas": partial(peers.pandas_fixed, **FIXED),
    },
    "Standardized, window 20": {
        OURS: partial(fixed_time_horizon, **STANDARDIZED),
        "Bottleneck": partial(peers.bottleneck_standardized, threshold=1, window=20),
        "Polars": partial(peers.polars_fixed, threshold=1, window=20),
        "pandas": partial(peers.pandas_fixed, **STANDARDIZED),
    },
    "Tail sets, `mean_abs_dev` 180, with the lists": {
        OURS: partial(tail_sets, **TAILS),
        "Polars": partial(peers.polars_tails, n_bins=4, window=180),
        "pandas": partial(peers.pandas_tails, **TAILS),
    },
}
FIXED_OPTIONS: dict[str, dict[str, Any]] = {
    "sign": {},
    "`lag=False`": {**FIXED, "lag": False},
    "`horizon=21`": {**FIXED, "horizon": 21},
    "Series threshold": {"threshold": "by date"},
    "weekly": {**FIXED, "resample_by": "W"},
    "monthly, standardized": {**STANDARDIZED, "resample_by": "ME", "window": 4},
    "standardized, window 250": {**STANDARDIZED, "window": 250},
}
TAIL_OPTIONS: dict[str, dict[str, Any]] = {
    "tails, 10 bins": {"n_bins": 10},
    'tails, `ties="first"`': {"n_bins": 2, "ties": "first"},
    "tails, `stdev` 60": {"n_bins": 5, "vol_adj": "stdev", "window": 60},
}
PIPELINE_OPTIONS: dict[str, LabelSettings] = {
    "fixed horizon": FixedHorizon(threshold=0.01),
    "fixed horizon, `vol_adj`": FixedHorizon(threshold=0.5, vol_adj="stdev", window=20),
    "standardized, window 20": FixedHorizon(**STANDARDIZED),
    "balanced threshold": FixedHorizon(threshold="balanced"),
    "tails, 63 bars, `vol_adj`": TailSets(horizon=63, **TAILS),
    "tails by sector": TailSets(n_bins=4, horizon=63, group_by="sector"),
    "residual tails, window 180": TailSets(n_bins=4, horizon=63, metric="residual", window=180),
}
CALLS = (
    "fixed_time_horizon(prices, 0.01)",
    "fixed_time_horizon(prices, 1, standardized=True, window=20)",
    "TailSetLabels(prices, 4, 'mean_abs_dev', 180).get_tail_sets()",
)
FIRST_CALL = """
import time
import numpy, pandas
walks = numpy.exp(numpy.random.default_rng(0).normal(0, 0.01, (2500, 20)).cumsum(axis=0))
prices = pandas.DataFrame(walks, pandas.bdate_range("2010-01-01", periods=2500))
wall, cpu = time.perf_counter(), time.process_time()
import label_pipeline
label_pipeline.{call}
print([time.perf_counter() - wall, time.process_time() - cpu])
"""


def gapless() -> pd.DataFrame:
    """A market on which the peers' shortcuts are right."""
    return market(600, 1500, seed=1).dropna(axis=1).iloc[:, :200]


def assert_agree(ours: Any, theirs: Any) -> None:
    if isinstance(ours, tuple):
        assert [list(side) for side in ours[:2]] == [list(side) for side in theirs[:2]]
        ours, theirs = ours[2], theirs[2]
        theirs = theirs if isinstance(theirs, pd.DataFrame) else theirs.transpose()
    assert_array_equal(ours.to_numpy(), theirs.to_numpy())


def bind(rivals: dict[str, Labeller], prices: pd.DataFrame) -> dict[str, Callable[[], Any]]:
    wide = peers.to_polars(prices)
    return {name: partial(f, wide if name == "Polars" else prices) for name, f in rivals.items()}


def compared(ours: Timing, theirs: Timing) -> Row:
    times = (f"{duration(timing.wall)} ({duration(timing.cpu)})" for timing in (ours, theirs))
    return [*times, f"{theirs.wall / ours.wall:.1f}x"]


def headlines(options: argparse.Namespace) -> Iterator[Row]:
    yield ["Work", "Order", "Peer", f"{OURS} (CPU)", "Peer's time (CPU)", "Speed-up"]
    for rivals in HEADLINES.values():
        ours, *theirs = (work() for work in bind(rivals, gapless()).values())
        for result in theirs:
            assert_agree(ours, result)
    for order in ("F", "C"):
        prices = market(options.days, options.symbols, order=order)
        for position, (title, rivals) in enumerate(HEADLINES.items()):
            works = bind(rivals, prices)
            if position == 0:
                works["one copy of the prices"] = partial(prices.to_numpy().copy, "K")
            timings = side_by_side(works, options.repeats)
            for name in list(works)[1:]:
                yield [title, order, name, *compared(timings[OURS], timings[name])]


def other_packages(options: argparse.Namespace) -> Iterator[Row]:
    yield ["Fixed horizon, threshold", f"{OURS} (CPU)", "Its time (CPU)", "Speed-up"]
    prices = market(options.days, options.symbols)
    work = partial(fixed_time_horizon, prices, packages.THRESHOLD)
    ours = work().to_numpy()
    for name in packages.REQUIREMENTS:
        if measured := packages.measure(name, options.venvs, prices):
            timing, theirs = measured
            assert_array_equal(ours[ours == ours], theirs[ours == ours], err_msg=name)
            yield [name, *compared(best_of(work, options.repeats), timing)]
        else:
            yield [name, "", "does not install", ""]


def width(options: argparse.Namespace) -> Iterator[Row]:
    """How many times faster than the obvious pandas code, on other inputs than the headlines'."""
    minutes = pd.date_range("2020-01-01", periods=2_000_000, freq="min")
    inputs = {
        "2,500 x 20": market(2500, 20, seed=2),
        "3,700 x 900, F": market(3700, 900, seed=3),
        "3,700 x 900, C": market(3700, 900, seed=3, order="C"),
        "Series of 2,500": market(2500, 1, seed=4).iloc[:, 0],
        "Series of 2M minutes": pd.Series(
            np.exp(np.random.default_rng(5).normal(0, 5e-4, len(minutes)).cumsum()), minutes
        ),
    }
    yield ["Speed-up over pandas", *inputs]
    for title, arguments in (FIXED_OPTIONS | TAIL_OPTIONS).items():
        tails = title in TAIL_OPTIONS
        pair = (
            (tail_sets, peers.pandas_tails) if tails else (fixed_time_horizon, peers.pandas_fixed)
        )

        def rivals(prices: Any, pair: Any = pair, given: Any = arguments) -> dict[str, Any]:
            if given.get("threshold") == "by date":
                given = {"threshold": pd.Series(np.linspace(0, 0.02, len(prices)), prices.index)}
            return {OURS: partial(pair[0], prices, **given), "": partial(pair[1], prices, **given)}

        assert_agree(*(work() for work in rivals(gapless()).values()))
        row = [title]
        for prices in inputs.values():
            if tails and isinstance(prices, pd.Series):
                row.append("")
                continue
            ours, theirs = side_by_side(rivals(prices), options.repeats).values()
            row.append(f"{theirs.wall / ours.wall:.1f}x")
        yield row


def monthly_kernels(options: argparse.Namespace) -> Iterator[Row]:
    """The core's share of a build: one thread, a month a call."""
    yield ["Whole market, a month at a time", "CPU time"]
    frame = market(options.days, options.symbols, order="C")
    prices, times = frame.to_numpy(copy=True), frame.index.asi8
    months = times.astype("M8[us]").astype("M8[M]").astype(np.int64)
    deviations = np.where(prices > 0, volatility(prices, "stdev", 20, State()), np.nan)
    sectors = np.tile(np.arange(options.symbols, dtype=np.int32) % 11, (MONTH, 1))

    def label(settings: Any, start: int, state: State) -> None:
        rows = min(MONTH, len(times) - start)
        bars = slice(start, start + rows + settings.horizon)
        entries, exits = schedule(times[bars], rows, settings.horizon, 0)
        closes = np.ones(len(times[bars]), bool)
        known = (closes, times[bars], prices[bars], deviations[bars], entries, exits, months[bars])
        label_batch(settings, Batch(rows, *known, None, sectors[:rows], None), state)

    def roll(function: Any, arguments: tuple[Any, ...], start: int, state: State) -> None:
        function(prices[start : start + MONTH], *arguments, state)

    def build(step: Callable[[int, State], None]) -> None:
        state = State()
        for start in range(0, len(times), MONTH):
            step(start, state)

    steps = {
        "`mean_abs_dev` 180": partial(roll, volatility, ("mean_abs_dev", 180)),
        "`stdev` 20": partial(roll, volatility, ("stdev", 20)),
        "`stdev` 180": partial(roll, volatility, ("stdev", 180)),
        "median of 20": partial(roll, rolling_median, (20,)),
        **{title: partial(label, settings) for title, settings in PIPELINE_OPTIONS.items()},
    }
    for title, step in steps.items():
        yield [title, duration(best_of(partial(build, step), max(2, options.repeats // 2)).cpu)]


def first_calls(options: argparse.Namespace) -> Iterator[Row]:
    yield ["New process, 20 stocks, after importing pandas", "Compiling (CPU)", "Cached (CPU)"]
    with tempfile.TemporaryDirectory() as folder:
        # With bytecode, as after `pip install`; without it, importing Numba takes most of the time.
        settings = {**os.environ, "PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}

        def run(call: str, cache: str) -> Timing:
            command = [sys.executable, "-c", FIRST_CALL.format(call=call)]
            environment = {**settings, "NUMBA_CACHE_DIR": str(Path(folder, cache))}
            return Timing(*json.loads(subprocess.check_output(command, env=environment)))

        run(CALLS[0], "priming")
        for position, call in enumerate(CALLS):
            cold, *warm = (run(call, str(position)) for _ in range(1 + options.repeats))
            yield [f"`{call}`", *compared(cold, min(warm))[:2]]


PARTS = {
    "headlines": headlines,
    "width": width,
    "kernels": monthly_kernels,
    "first-call": first_calls,
    "packages": other_packages,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(PARTS)}")
    parser.add_argument("--days", type=int, default=5000)
    parser.add_argument("--symbols", type=int, default=3000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--venvs", type=Path, help="where to install the packages; else skip them")
    options = parser.parse_args()
    available = [part for part in PARTS if part != "packages" or options.venvs]
    if unknown := set(options.parts) - set(available):
        parser.error(f"cannot run {', '.join(sorted(unknown))}; 'packages' needs --venvs")
    print(f"{options.days:,} days by {options.symbols:,} symbols; best of {options.repeats}")
    print(hardware())
    for part in options.parts or available:
        header, *rows = PARTS[part](options)
        print(f"\n{markdown_table(header, rows)}", flush=True)


if __name__ == "__main__":
    main()
