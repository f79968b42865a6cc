"""The prices of a library call: checked, sorted by date, and read a tile at a time."""

import warnings
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types
from pandas.tseries.frequencies import to_offset

from label_pipeline.core.batch import Floats, Ints
from label_pipeline.core.jit import bare_kernel, subroutine
from label_pipeline.core.returns import last_values
from label_pipeline.core.tiles import in_parallel, spans, tile_shape
from label_pipeline.errors import InputError

_LARGEST = float(np.finfo(float).max)
_NUMERIC_OBJECTS = {"floating", "integer", "mixed-integer-float", "integer-na", "decimal", "empty"}


class Panel:
    """`values` is bar by symbol and still holds the bad prices. It may be the caller's memory."""

    def __init__(self, index: "pd.Index[Any]", values: NDArray[Any]) -> None:
        self.index, self.values = index, values
        self.tall = abs(values.strides[0]) < abs(values.strides[1]) or values.shape[1] == 1
        self.bad_counts: list[int] = []  # A list, because threads can append to it safely.

    @classmethod
    def of(cls, prices: "pd.DataFrame | pd.Series[Any]", name: str = "prices") -> Self:
        index, values = prices.index, _numbers(prices, name)
        keys = _sort_keys(index, name)
        if not keys.is_monotonic_increasing:
            order = keys.argsort()
            index, keys = index[order], keys[order]
            values = values.T.take(order, axis=1).T if values.flags.f_contiguous else values[order]
        if not keys.is_unique:
            repeated = index[keys.duplicated()]
            raise InputError(
                f"{name} has {len(repeated):,} repeated date(s), first {repeated[0]}; keep one "
                "row a date, and pivot a long table so that each symbol is a column"
            )
        return cls(index, values)

    def dates(self, user: str) -> pd.DatetimeIndex:
        keys = _sort_keys(self.index, "prices")
        if not isinstance(keys, pd.DatetimeIndex):
            raise InputError(f"{user} needs prices indexed by date, not by {self.index.dtype}")
        return keys

    def blank(self, bars: int) -> Floats:
        """An unfilled matrix in the memory order of the prices."""
        return np.empty((bars, self.values.shape[1]), order="F" if self.tall else "C")

    def read(
        self, rows: slice, columns: slice, ahead: int = 0, order: Literal["C", "K"] = "K"
    ) -> Floats:
        """A copy of `rows` and `ahead` more, with NaN for bad prices. Counts those in `rows`."""
        tile = np.array(self.values[rows.start : rows.stop + ahead, columns], float, order=order)
        if _count_bad(tile.ravel("K")):
            bad = is_bad(tile)
            self.bad_counts.append(int(np.count_nonzero(bad[: rows.stop - rows.start])))
            tile[bad] = np.nan
        return tile

    def resample(self, rule: str) -> tuple["Panel", "pd.Index[Any]", Ints]:
        """The last prices of the periods that have a row; all periods; and where those stand."""
        periods = isinstance(self.index, pd.PeriodIndex | pd.TimedeltaIndex)
        keys = self.index if periods else self.dates("resample_by")
        # As an offset, because a PeriodIndex refuses the spellings "ME", "QE" and "YE".
        sizes = pd.Series(np.empty(len(keys), bool), keys).resample(to_offset(rule)).size()
        filled = np.flatnonzero(sizes.to_numpy())
        edges = np.concatenate([[0], sizes.to_numpy()[filled].cumsum()]).astype(np.int64)
        if edges[-1] != len(keys):
            raise InputError(f"resample_by={rule!r} leaves some dates in no period")
        closes = self.blank(len(filled))
        height, width = tile_shape(len(keys), self.values.shape[1], self.tall)

        def fill(columns: slice) -> None:
            for band in spans(len(filled), max(1, height * len(filled) // max(len(keys), 1))):
                bounds = edges[band.start : band.stop + 1]
                tile = self.read(slice(bounds[0], bounds[-1]), columns)
                lasts = bounds - bounds[0] - 1
                closes[band, columns] = last_values(tile, lasts[:-1], lasts[1:])

        in_parallel(fill, spans(closes.shape[1], width), self.values.size)
        bars = Panel(sizes.index[filled], closes)
        bars.bad_counts = self.bad_counts
        return bars, sizes.index, filled

    def warn(self, unfilled_window: int | None) -> None:
        """Report, at the line that called the library, what reading the prices turned up."""
        if bad := sum(self.bad_counts):
            message = f"{bad} price(s) are zero, negative or infinite, and count as missing"
            warnings.warn(message, stacklevel=3)
        if unfilled_window:
            message = (
                f"window={unfilled_window} is too long for these {len(self.index)} bars: no symbol "
                "has that many returns, so there are no labels"
            )
            warnings.warn(message, stacklevel=3)


@subroutine
def is_bad(price: Any) -> Any:
    """Of a number or an array. NaN is not bad, only missing."""
    # LLVM turns a comparison with infinity into a much slower test of the bits.
    return (price <= 0) | (price > _LARGEST)


@bare_kernel
def _count_bad(prices: Floats) -> int:
    count = 0
    for i in range(len(prices)):
        count += is_bad(prices[i])
    return count


def _numbers(table: "pd.DataFrame | pd.Series[Any]", name: str) -> NDArray[Any]:
    dtypes = {table.dtype} if isinstance(table, pd.Series) else set(table.dtypes.to_numpy())
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes):
        values = table.to_numpy()
    else:
        columns = [(table.name, table)] if isinstance(table, pd.Series) else list(table.items())
        values = np.empty((len(table), len(columns)), order="F")
        for j, (label, column) in enumerate(columns):
            if not _holds_numbers(column):
                raise InputError(
                    f"{name} must hold only numbers, but column {label!r} is {column.dtype}; move "
                    "dates to the index, and convert text with pandas.to_numeric"
                )
            values[:, j] = column.to_numpy(float, na_value=np.nan)
    return values[:, None] if values.ndim == 1 else values


def _holds_numbers(column: "pd.Series[Any]") -> bool:
    if types.is_object_dtype(column.dtype):
        return types.infer_dtype(column.dropna()) in _NUMERIC_OBJECTS or not column.count()
    return types.is_any_real_numeric_dtype(column.dtype) or not column.count()


def _sort_keys(index: "pd.Index[Any]", name: str) -> "pd.Index[Any]":
    """What orders the rows in time. Text is parsed, as it might otherwise sort by day of month."""
    fix = "give it one row a date and one column a symbol, with pandas.to_datetime dates as index"
    if isinstance(index, pd.MultiIndex):
        raise InputError(f"{name} has a MultiIndex for rows; {fix}")
    ordered = isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex)
    if not ordered and not (len(index) and types.is_any_real_numeric_dtype(index.dtype)):
        try:
            index = pd.DatetimeIndex(pd.to_datetime(index.astype(object), format="ISO8601"))
        except (TypeError, ValueError):
            raise InputError(f"{name} is not indexed by date; {fix}") from None
    if index.hasnans:
        raise InputError(f"{name} has rows without a date; drop them")
    return index
