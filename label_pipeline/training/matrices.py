"""Scores and prices, long or wide, as date-by-symbol matrices."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from label_pipeline.training.panel import Floats, timestamps


@dataclass(frozen=True)
class Matrix:
    """Dates ascend. `values` may be a view of the caller's data."""

    dates: pd.DatetimeIndex
    symbols: "pd.Index[Any]"
    values: Floats


def as_matrix(name: str, table: object, value_column: str | None = None) -> Matrix:
    """From a wide frame, a Series by date and symbol, or a long frame with `value_column`."""
    if isinstance(table, pd.Series) and isinstance(index := table.index, pd.MultiIndex):
        if index.nlevels == 2:
            at = int(index.levels[1].dtype.kind == "M")
            dates, symbols = ((index.codes[level], index.levels[level]) for level in (at, 1 - at))
            return _from_long(name, dates, symbols, table)
    elif isinstance(table, pd.DataFrame):
        if isinstance(table.index, pd.DatetimeIndex) and "symbol" not in table.columns:
            return _from_wide(name, table)
        if {"date", "symbol", value_column} <= set(table.columns):
            days, names = (pd.factorize(table[key]) for key in ("date", "symbol"))
            return _from_long(name, days, names, table[value_column])
    long_frame = f", a frame with date, symbol and {value_column}," if value_column else ""
    raise ValueError(
        f"{name} must be a Series indexed by date and symbol{long_frame} or a frame with a "
        "DatetimeIndex and a column for each symbol."
    )


def _from_wide(name: str, table: pd.DataFrame) -> Matrix:
    if table.index.hasnans or not (table.index.is_unique and table.columns.is_unique):
        raise ValueError(f"{name} has a missing or repeated date, or a repeated symbol.")
    if not table.index.is_monotonic_increasing:
        table = table.sort_index()
    return Matrix(timestamps(name, table.index), table.columns, _numbers(name, table))


def _from_long(name: str, dates: tuple[Any, Any], symbols: tuple[Any, Any], values: Any) -> Matrix:
    (rows, times), (columns, names) = dates, symbols
    times = timestamps(f"The dates of {name}", times)
    if len(rows) and min(rows.min(), columns.min()) < 0:
        raise ValueError(f"{name} has rows without a date or a symbol.")
    (rows, times), (columns, names) = _in_use(rows, times), _in_use(columns, names)
    if not times.is_monotonic_increasing:
        rows, times = times.argsort().argsort()[rows], times.sort_values()
    cells = np.multiply(rows, len(names), dtype=np.int64)
    cells += columns
    filled = np.zeros(len(times) * len(names), bool)
    filled[cells] = True
    if np.count_nonzero(filled) < len(cells):
        row, column = divmod(int(cells[pd.Index(cells).duplicated().argmax()]), len(names))
        raise ValueError(f"{name} has more than one row for {names[column]} on {times[row]}.")
    matrix = np.full(len(filled), np.nan)
    matrix[cells] = _numbers(name, values)
    return Matrix(times, pd.Index(np.asarray(names)), matrix.reshape(len(times), len(names)))


def _in_use(codes: Any, values: Any) -> tuple[Any, Any]:
    """A MultiIndex keeps the dates and symbols of rows that were filtered out."""
    used = np.zeros(len(values), bool)
    used[codes] = True
    return (codes, values) if used.all() else ((used.cumsum() - 1)[codes], values[used])


def _numbers(name: str, table: Any) -> Floats:
    try:
        try:  # Asking for NaN in place of nulls makes pandas search and copy even plain floats.
            return np.asarray(table.to_numpy(np.float64))
        except (TypeError, ValueError):
            return np.asarray(table.to_numpy(np.float64, na_value=np.nan))
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold only numbers.") from None
