"""Finds symbols that trade on plainly different weekdays, and so cannot share a grid."""

import calendar
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from label_pipeline.core.batch import Flags, Ints
from label_pipeline.core.blocks import positions
from label_pipeline.core.sessions import weekdays_of

WEEKS_OF_EVIDENCE = 4


@dataclass(frozen=True)
class WeekdayTally:
    """One partition's days with a price; and by symbol, its first, its last, and counts."""

    days: Ints
    symbols: pa.StringArray
    first: Ints
    last: Ints
    counts: Ints  # Weekday by symbol.

    @classmethod
    def of(cls, row_days: Ints, symbols: pa.StringArray, present: Flags) -> "WeekdayTally":
        days, starts = np.unique(row_days, return_index=True)
        if len(days) < len(row_days):
            present = np.logical_or.reduceat(present, starts)
        weekdays = weekdays_of(days)
        counts = [present[weekdays == day].sum(axis=0, dtype=np.int16) for day in range(7)]
        first, last = days[present.argmax(axis=0)], days[::-1][present[::-1].argmax(axis=0)]
        return cls(days, symbols, first, last, np.array(counts))


class WeekdayCensus:
    def __init__(self, symbols: Sequence[str]) -> None:
        self._symbols = pa.array(symbols, pa.string())
        self._days: set[int] = set()
        self._first = np.full(len(symbols), np.iinfo(np.int32).max)
        self._last = np.full(len(symbols), np.iinfo(np.int32).min)
        self._counts = np.zeros((7, len(symbols)), np.int64)

    def add(self, tally: WeekdayTally) -> None:
        codes = positions(tally.symbols, self._symbols)
        self._days.update(tally.days.tolist())
        self._first[codes] = np.minimum(self._first[codes], tally.first)
        self._last[codes] = np.maximum(self._last[codes], tally.last)
        self._counts[:, codes] += tally.counts

    def mismatch(self) -> str | None:
        """Such as `BTC-USD trades on Saturdays and AAPL does not`."""
        days = np.array(sorted(self._days), np.int64)
        # A stray row does not make its weekday a trading day; one in adjacent weeks does.
        days = days[np.isin(days + 7, days) | np.isin(days - 7, days)]
        offered = np.array([self._offered(days[weekdays_of(days) == day]) for day in range(7)])
        enough = offered >= WEEKS_OF_EVIDENCE
        regular = (enough & (self._counts >= 0.8 * offered)).sum(axis=0) >= 3
        absent = np.argwhere(regular & enough & (self._counts <= 0.05 * offered))
        if not len(absent):
            return None
        weekday, symbol = absent[0].tolist()
        trader = self._symbols[int(self._counts[weekday].argmax())]
        return (
            f"{trader} trades on {calendar.day_name[weekday]}s and {self._symbols[symbol]} does not"
        )

    def _offered(self, days: Ints) -> Ints:
        """How many of `days` lie within each symbol's life."""
        return np.searchsorted(days, self._last, "right") - np.searchsorted(days, self._first)
