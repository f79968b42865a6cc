"""Rolling mean and variance over each symbol's own last values.

A running sum keeps a residue of every value that has passed through it. Here a window is folded
instead: each value merges with the one half a window on, each pair with the pair a quarter on, and
so on, and neighbouring windows share those merges. So a result depends on the values in its window
and on nothing else, down to the last bit; no large terms cancel; and equal values have a variance
of exactly 0.
"""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from label_pipeline.core.batch import Floats, Ints, State
from label_pipeline.core.history import extend_history, recent_values
from label_pipeline.core.jit import bare_kernel, subroutine

# Row 0 holds the values. The others take turns to hold a fold, what odd lengths left, and a result.
_ROWS = 4


class Moments(NamedTuple):
    """Both are NaN until the symbol has `window` values."""

    excess: Floats  # The value less the mean of the window that it ends.
    variance: Floats  # The sample variance, which a bar without a value leaves as it was.


class _Part(NamedTuple):
    """`size` values of the kth window, whose moments are at `[row, offset + k]`."""

    row: int
    offset: int
    size: int


def rolling_moments(
    values: Floats, window: int, state: State, name: str, order: Literal["C", "F"] = "C"
) -> Moments:
    """Bar by symbol, skipping NaN, and continuing from what `state` holds under `name`."""
    recent = recent_values(state, name, values.shape[1], window)
    means, squares = np.empty((2, _ROWS, window + len(values)))
    squares[0] = 0
    moments = Moments(np.empty(values.shape, order=order), np.empty(values.shape, order=order))
    _roll(values, recent, _merges(window), means, squares, *moments)
    return moments


def z_scores_in_place(moments: Moments) -> Floats:
    """Overwrite the excesses with their z-scores; NaN where the variance is 0."""
    _standardize(moments.excess.ravel("K"), moments.variance.ravel("K"))
    return moments.excess


@lru_cache(maxsize=64)
def _merges(window: int) -> Ints:
    """Each has two parts, a row for the result, and how many to make beyond one a window."""
    merges: list[tuple[int, ...]] = []
    fold, left_over, length = _Part(0, 0, 1), None, window

    def merge(first: _Part, second: _Part, extra: int) -> _Part:
        row = min(set(range(1, _ROWS)) - {fold.row, left_over and left_over.row})
        merges.append((*first, *second, row, extra))
        return _Part(row, 0, first.size + second.size)

    while length:
        if length % 2:
            last = fold._replace(offset=length - 1)
            left_over = last if left_over is None else merge(last, left_over, 0)
        if length := length // 2:
            fold = merge(fold, fold._replace(offset=length), length - 1)
    return np.array(merges, np.int64)


@bare_kernel
def _roll(
    values: Floats,
    recent: Floats,
    merges: Ints,
    means: Floats,
    squares: Floats,
    excesses: Floats,
    variances: Floats,
) -> None:
    window, row = recent.shape[1] - 1, merges[-1, -2]
    per_freedom = 1 / (window - 1)
    for j in range(values.shape[1]):
        seen, total = extend_history(recent[j], values[:, j], means[0])
        if total >= window:
            for step in range(len(merges)):
                _merge(means, squares, merges[step], total - window + 1)
        for i in range(values.shape[0]):
            seen += not np.isnan(values[i, j])
            if seen >= window:
                start = np.uintp(seen - window)
                excesses[i, j] = values[i, j] - means[row, start]
                variances[i, j] = squares[row, start] * per_freedom
            else:
                excesses[i, j] = variances[i, j] = np.nan


@bare_kernel
def _standardize(excesses: Floats, variances: Floats) -> None:
    for i in range(len(excesses)):
        z_score = excesses[i] / math.sqrt(variances[i])
        excesses[i] = z_score if variances[i] > 0 else np.nan


@subroutine
def _merge(means: Floats, squares: Floats, merge: Ints, windows: int) -> None:
    """Chan's update of the mean and the sum of squared deviations."""
    first, first_offset, first_size, second, second_offset, second_size, row, extra = merge
    share = second_size / (first_size + second_size)
    weight = first_size * share
    for k in range(windows + extra):
        a, b = np.uintp(first_offset + k), np.uintp(second_offset + k)
        mean = means[first, a]
        gap = means[second, b] - mean
        square = squares[first, a] + squares[second, b] + gap * gap * weight
        means[row, k], squares[row, k] = mean + gap * share, square
