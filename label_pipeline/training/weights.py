"""Sample weights for labels whose horizons overlap."""

import numpy as np
import pandas as pd

from label_pipeline.training.panel import NO_TIME, Floats, Ints, column, label_spans, ticks

# A sparse panel is weighed some symbols at a time, so that memory follows its rows.
CELLS_PER_ROW = 2
SMALL_PANEL_CELLS = 1 << 22


def uniqueness_weights(labels: pd.DataFrame) -> "pd.Series[float]":
    """Each row's average uniqueness, from 0 to 1, on the index of `labels`.

    A row covers the bars after its `date`, up to its `label_end`. Its weight is the mean, over
    those bars, of one over the number of the symbol's rows that cover the bar. The bars are the
    frame's distinct dates and label ends. A row without a `label_end` gets 0.

    Every row given counts, trainable or not: whether a later row is in a tail depends on prices
    past this row's `label_end`, and a weight must not.
    """
    starts, ends = map(ticks, label_spans(labels))
    symbols, names = pd.factorize(column(labels, "symbol").array)
    weights = np.zeros(len(labels))
    if len(labels):
        if symbols.min() < 0:
            raise ValueError("labels has rows without a symbol; drop them.")
        first, stop, bars = _bar_numbers(starts, ends)
        width = max(CELLS_PER_ROW * len(labels), SMALL_PANEL_CELLS) // bars
        if width >= len(names):
            weights = _mean_shares(first, stop, symbols, (bars, len(names)))
        else:
            for low in range(0, len(names), width):
                rows = np.flatnonzero((symbols >= low) & (symbols < low + width))
                own = symbols[rows] - low
                weights[rows] = _mean_shares(first[rows], stop[rows], own, (bars, width))
    return pd.Series(weights, labels.index, name="weight", copy=False)


def _bar_numbers(starts: Ints, ends: Ints) -> tuple[Ints, Ints, int]:
    """Where each row starts and stops on the grid, and its size. A pending row covers nothing."""
    changes = (starts[1:] != starts[:-1]) | (ends[1:] != ends[:-1])
    repeats = None
    if 2 * np.count_nonzero(changes) < len(starts):  # In date order, one row speaks for its date.
        heads = np.append(0, np.flatnonzero(changes) + 1)
        repeats = np.diff(heads, append=len(starts))
        starts, ends = starts[heads], ends[heads]
    times = np.concatenate([starts, np.where(ends == NO_TIME, starts, ends)])
    numbers, grid = pd.factorize(times, sort=True)
    first, stop = (n if repeats is None else np.repeat(n, repeats) for n in numbers.reshape(2, -1))
    return first, stop, len(grid)


def _mean_shares(first: Ints, stop: Ints, symbols: Ints, shape: tuple[int, int]) -> Floats:
    """Overwrites `first` and `stop`: at this size, fresh memory costs more than the arithmetic."""
    bars, width = shape
    lengths = np.maximum(stop - first, 1, dtype=np.int32)
    for cells in (first, stop):
        cells *= width
        cells += symbols
    # One spare bar in front makes each running sum stop short of its own bar.
    table = np.zeros((bars + 1) * width)
    covering = table[width:]
    np.add.at(covering, first, 1.0)
    np.subtract.at(covering, stop, 1.0)
    _accumulate(covering.reshape(shape))
    np.reciprocal(np.maximum(covering, 1, out=covering), out=covering)
    _accumulate(covering.reshape(shape))
    shares: Floats = table[stop]
    shares -= table[first]
    shares /= lengths
    return np.minimum(shares, 1, out=shares)


def _accumulate(matrix: Floats) -> None:
    """Running sums down the columns. `cumsum` walks them one by one, which is slow when wide."""
    if matrix.shape[1] < 256:
        np.cumsum(matrix, axis=0, out=matrix)
    else:
        for row in range(1, len(matrix)):
            matrix[row] += matrix[row - 1]
