"""Cross-validation for panels, in which no training label overlaps a test date."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import timedelta
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from label_pipeline.training.alignment import RowOrder
from label_pipeline.training.panel import (
    NO_TIME,
    Ints,
    TrainOn,
    find_column,
    label_spans,
    ticks,
    trainable_rows,
    whole_number,
)

Length = int | str | timedelta  # A count of the frame's dates, or a time such as "10D".


class PanelSplitter(ABC):
    """Cuts the dates from the first trainable row to the last into consecutive blocks."""

    def __init__(
        self, labels: pd.DataFrame, n_splits: int, embargo: Length, train_on: TrainOn | None
    ) -> None:
        self.n_splits, self.embargo = n_splits, _length("embargo", embargo, least=0)
        # Kept as pandas objects, which a later edit of the caller's frame cannot reach.
        self._dates, self._label_ends = label_spans(labels)
        self._symbols = find_column(labels, "symbol")
        self._trainable = trainable_rows(labels, train_on)
        starts = ticks(self._dates)
        if not self._trainable.any():
            raise ValueError("labels has no row to train on.")
        if (self._trainable & (ticks(self._label_ends) == NO_TIME)).any():
            raise ValueError("labels has trainable rows without a label_end, so cannot be purged.")
        self._order = RowOrder(labels, self._trainable)
        self._sorted = bool((starts[1:] >= starts[:-1]).all())
        if self._sorted:
            self._grid = starts[np.append(0, np.flatnonzero(starts[1:] != starts[:-1]) + 1)]
            edges = starts[[self._trainable.argmax(), -1 - self._trainable[::-1].argmax()]]
        else:
            self._grid = np.sort(pd.unique(starts))
            usable = starts[self._trainable]
            edges = np.array([usable.min(), usable.max()])
        self._first, self._last = np.searchsorted(self._grid, edges).tolist()
        self._blocks = self._test_blocks()

    def split(
        self, X: Any = None, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[Ints, Ints]]:
        """Positions of the training rows and of the test rows, for each fold in date order.

        `X` and `y` are only checked to be in the order of the labels; `groups` is ignored.
        """
        self._order.check("X", X)
        self._order.check_target(y)
        return (self._fold(first, last) for first, last in self._blocks)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self._blocks)

    def check_rows(self, name: str, data: Any) -> None:
        """Raise ValueError if `data` is plainly not in the order of the labels."""
        self._order.check(name, data)

    def keys(self, rows: Ints) -> pd.MultiIndex:
        """The date and symbol at each position."""
        if self._symbols is None:
            raise ValueError("labels has no column 'symbol'.")
        arrays = [self._dates[rows], pd.Index(self._symbols.array[rows])]
        return pd.MultiIndex.from_arrays(arrays, names=["date", "symbol"])

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n_splits={self.n_splits}, embargo={self.embargo!r})"

    @abstractmethod
    def _test_blocks(self) -> list[tuple[int, int]]:
        """The first and last date of each fold's test rows."""

    @abstractmethod
    def _training_rows(self, first: int, last: int, test: Ints) -> Ints: ...

    def _cut(self, count: int) -> list[tuple[int, int]]:
        dates = self._last - self._first + 1
        if dates < count:
            raise ValueError(
                f"n_splits={self.n_splits} needs {count} dates with labels; there are {dates}."
            )
        edges = self._first + np.arange(count + 1) * dates // count
        return [(int(self._grid[a]), int(self._grid[b - 1])) for a, b in pairwise(edges)]

    def _fold(self, first: int, last: int) -> tuple[Ints, Ints]:
        starts = ticks(self._dates)
        if self._sorted:
            test = np.arange(*np.searchsorted(starts, [first, last + 1]), dtype=np.int64)
        else:
            test = np.flatnonzero((starts >= first) & (starts <= last))
        train = self._training_rows(first, last, test)
        if not len(train):
            raise ValueError(
                f"Purging leaves nothing to train on for the fold from {self._dates[test].min()}. "
                "Use a longer history, a shorter horizon or embargo, or another n_splits."
            )
        return train, test

    def _shifted(self, moment: int, length: int | pd.Timedelta, direction: int) -> int:
        """`length` before or after a moment; past the frame's dates, the end of time."""
        if isinstance(length, pd.Timedelta):
            shifted = moment + direction * int(length // np.timedelta64(1, self._dates.unit))
            return min(max(shifted, NO_TIME), -NO_TIME - 1)
        if not length:
            return moment
        place = int(np.searchsorted(self._grid, moment, "right")) - 1 + direction * length
        return (
            int(self._grid[place]) if 0 <= place < len(self._grid) else direction * -(NO_TIME + 1)
        )


class WalkForward(PanelSplitter):
    """Test on each block of dates but the first; train on labels that ended before it began.

    `labels` is the frame from `load_labels`, in the row order of the features. A training row is
    `trainable`, and its `label_end` is more than `embargo` before the first test date.
    `train_window` keeps only the rows dated at most that long before the same limit. Every row of
    a test date is tested, whatever its label. `train_on` stands in for the `trainable` column.
    """

    def __init__(
        self,
        labels: pd.DataFrame,
        n_splits: int = 5,
        *,
        embargo: Length = 0,
        train_window: Length | None = None,
        train_on: TrainOn | None = None,
    ) -> None:
        self.train_window = (
            None if train_window is None else _length("train_window", train_window, least=1)
        )
        super().__init__(labels, whole_number("n_splits", n_splits, 1), embargo, train_on)

    def _test_blocks(self) -> list[tuple[int, int]]:
        return self._cut(self.n_splits + 1)[1:]

    def _training_rows(self, first: int, last: int, test: Ints) -> Ints:
        earlier = slice(test[0] if self._sorted else None)
        limit = self._shifted(first, self.embargo, -1)
        keep = self._trainable[earlier] & (ticks(self._label_ends)[earlier] < limit)
        if self.train_window is not None:
            keep &= ticks(self._dates)[earlier] >= self._shifted(limit, self.train_window, -1)
        return np.flatnonzero(keep)


class PurgedKFold(PanelSplitter):
    """Test on each block of dates; train on both sides of it.

    A training row is `trainable`, and either its `label_end` is before the first test date, or its
    `date` is more than `embargo` after the last `label_end` of the test rows. Features of later
    rows look back into the test period, so `embargo` has no default: give your longest look-back.
    The other arguments are those of `WalkForward`.
    """

    def __init__(
        self,
        labels: pd.DataFrame,
        n_splits: int = 5,
        *,
        embargo: Length,
        train_on: TrainOn | None = None,
    ) -> None:
        super().__init__(labels, whole_number("n_splits", n_splits, 2), embargo, train_on)

    def _test_blocks(self) -> list[tuple[int, int]]:
        return self._cut(self.n_splits)

    def _training_rows(self, first: int, last: int, test: Ints) -> Ints:
        starts, ends = ticks(self._dates), ticks(self._label_ends)
        reach = ends[test[0] : test[-1] + 1] if self._sorted else ends[test]
        resume = self._shifted(max(last, int(reach.max())), self.embargo, 1)
        if not self._sorted:
            return np.flatnonzero(self._trainable & ((ends < first) | (starts > resume)))
        keep = self._trainable.copy()
        keep[: test[0]] &= ends[: test[0]] < first
        keep[test[0] : np.searchsorted(starts, resume, "right")] = False
        return np.flatnonzero(keep)


def _length(name: str, value: Length, *, least: int) -> int | pd.Timedelta:
    if not isinstance(value, str | timedelta | np.timedelta64):
        return whole_number(name, value, least)
    try:
        length = pd.Timedelta(value)
        # pandas reads a bare "5" as nanoseconds, and "3m" as minutes where months may be meant.
        if not length >= pd.Timedelta(least) or re.fullmatch(r"[\d.]+\s*m?", str(value).strip()):
            raise ValueError
    except ValueError:
        raise ValueError(
            f"{name} must be a count of dates, or a time ahead such as '10D' or '30min'; "
            f"got {value!r}."
        ) from None
    return length
