"""Fixed-horizon labels by other packages, each in a virtual environment of its own.

`python -m benchmarks.library_packages NAME FOLDER` runs inside one: it labels FOLDER/prices.npy,
saves FOLDER/labels.npy and prints the best time.
"""

import json
import subprocess
import sys
import tempfile
import venv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import Timing, best_of

THRESHOLD = 0.01
REQUIREMENTS = {
    "vectorbt": ["vectorbt"],
    "ml4t-engineer": ["ml4t-engineer"],
    "mlfinpy": ["mlfinpy", "scikit-learn"],
}

# The work to time, and how to turn its result into a date-by-symbol matrix.
Job = tuple[Callable[[], Any], Callable[[Any], np.ndarray]]


def measure(name: str, venvs: Path, prices: pd.DataFrame) -> tuple[Timing, np.ndarray] | None:
    """The package's time and labels; None if it does not install."""
    python = venvs.resolve() / name / "bin" / "python"
    ready = python.parents[1] / "installed"
    if not ready.exists():
        venv.create(python.parents[1], with_pip=True, clear=True)
        if subprocess.run([python, "-m", "pip", "install", "-q", *REQUIREMENTS[name]]).returncode:
            return None
        ready.touch()
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "prices.npy"), prices.to_numpy())
        command = [python, "-W", "ignore", "-m", "benchmarks.library_packages", name, folder]
        printed = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
        return Timing(*json.loads(printed.splitlines()[-1])), np.load(Path(folder, "labels.npy"))


def _vectorbt(prices: pd.DataFrame) -> Job:
    import vectorbt

    from benchmarks.library_peers import numpy_classes

    def work() -> np.ndarray:
        returns = vectorbt.FIXLB.run(prices, 1).labels.to_numpy(copy=True)
        return numpy_classes(returns, THRESHOLD)

    return work, np.asarray


def _ml4t_engineer(prices: pd.DataFrame) -> Job:
    import polars as pl
    from ml4t.engineer.labeling import fixed_time_horizon_labels

    days, symbols = prices.shape
    table = pl.DataFrame(
        {
            "timestamp": np.tile(prices.index.to_numpy(), symbols),
            "symbol": np.repeat(np.arange(symbols, dtype=np.int32), days),
            "close": prices.to_numpy().ravel("F"),
        }
    ).drop_nans("close")  # It refuses missing prices.

    def work() -> Any:
        labelled = fixed_time_horizon_labels(table, 1, "returns", "close", "symbol", "timestamp")
        returns = pl.col(labelled.columns[-1])
        sides = (returns > THRESHOLD).cast(pl.Int8) - (returns < -THRESHOLD).cast(pl.Int8)
        return labelled.with_columns(label=sides)

    def matrix(labelled: Any) -> np.ndarray:
        labels = np.full(prices.shape, np.nan)
        rows = prices.index.get_indexer(labelled["timestamp"].to_numpy())
        labels[rows, labelled["symbol"].to_numpy()] = labelled["label"].to_numpy()
        return labels

    return work, matrix


def _mlfinpy(prices: pd.DataFrame) -> Job:
    from mlfinpy.labeling import fixed_time_horizon

    return lambda: fixed_time_horizon(prices, THRESHOLD), np.asarray


def main(name: str, folder: str) -> None:
    values = np.load(Path(folder, "prices.npy"))
    prices = pd.DataFrame(values, pd.date_range("1990-01-01", periods=len(values)), copy=False)
    jobs = {"vectorbt": _vectorbt, "ml4t-engineer": _ml4t_engineer, "mlfinpy": _mlfinpy}
    work, matrix = jobs[name](prices)
    np.save(Path(folder, "labels.npy"), matrix(work()))
    print(json.dumps(best_of(work, 3)))


if __name__ == "__main__":
    main(*sys.argv[1:])
