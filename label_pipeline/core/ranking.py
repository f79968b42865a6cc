"""From the scores of a date to its tails."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from label_pipeline.core.batch import Floats, Ints
from label_pipeline.core.jit import bare_kernel, subroutine

TIES = ("exclude", "first")

_SAMPLE, _WORTH_SAMPLING = 32, 400


def rank_in_place(
    scores: Floats, n_bins: int, ties: str, groups: NDArray[np.int32] | None = None
) -> Floats:
    """Overwrite each row of C-ordered `scores` with -1, 0 and 1.

    NaN takes no rank, and fills a row, or a group within it, with fewer than `n_bins` scores.
    Group codes start at 0, and may be anything where the score is NaN.
    """
    width = scores.shape[1]
    n_bins = min(n_bins, width + 1)
    if groups is None:
        _rank_rows(scores, n_bins, ties == "first", np.empty(width))
    else:
        ends = np.empty(groups.max(initial=0) + 2, np.int64)
        _rank_groups(scores, n_bins, ties == "first", groups, ends, *np.empty((2, width)))
    return scores


@bare_kernel
def _rank_rows(scores: Floats, n_bins: int, split_ties: bool, spare: Floats) -> None:
    for i in range(len(scores)):
        _rank(scores[i], n_bins, split_ties, spare)


@bare_kernel
def _rank_groups(
    scores: Floats,
    n_bins: int,
    split_ties: bool,
    groups: NDArray[np.int32],
    ends: Ints,
    grouped: Floats,
    spare: Floats,
) -> None:
    for i in range(len(scores)):
        # A counting sort lays the groups side by side, each still in column order.
        for group in range(len(ends)):
            ends[group] = 0
        for j in range(scores.shape[1]):
            if not np.isnan(scores[i, j]):
                ends[groups[i, j] + 1] += 1
        for group in range(1, len(ends)):
            ends[group] += ends[group - 1]
        for j in range(scores.shape[1]):
            if not np.isnan(scores[i, j]):
                grouped[ends[groups[i, j]]] = scores[i, j]
                ends[groups[i, j]] += 1
        for group in range(len(ends) - 1):
            start = ends[group - 1] if group else 0
            _rank(grouped[start : ends[group]], n_bins, split_ties, spare)
        for j in range(scores.shape[1] - 1, -1, -1):
            if not np.isnan(scores[i, j]):
                ends[groups[i, j]] -= 1
                scores[i, j] = grouped[ends[groups[i, j]]]


@subroutine
def _rank(scores: Floats, n_bins: int, split_ties: bool, spare: Floats) -> None:
    # A literal 0 would have Numba compile `_select` a second time.
    first: Any = np.int64(0)
    count = first
    for j in range(len(scores)):
        spare[np.uintp(count)] = scores[j]
        count += not np.isnan(scores[j])
    if count < n_bins:
        for j in range(len(scores)):
            scores[j] = np.nan
        return
    lows, highs = (count - 1) // n_bins + 1, (count + n_bins - 2) // n_bins

    # The cuts are the nearest scores outside each tail, so a tie across one stays outside too.
    last_below_highs = count - highs - 1
    low_cut = _select(spare, first, count, lows)
    if last_below_highs >= lows:
        high_cut = _select(spare, lows, count, last_below_highs)
    else:
        high_cut = _select(spare, first, lows, last_below_highs)

    if split_ties:
        _admit_ties(scores, low_cut, lows, high_cut, highs)
    for j in range(len(scores)):
        score = scores[j]
        label = (1.0 if score > high_cut else 0.0) - (1.0 if score < low_cut else 0.0)
        scores[j] = np.nan if np.isnan(score) else label


@subroutine
def _admit_ties(scores: Floats, low_cut: float, lows: int, high_cut: float, highs: int) -> None:
    """Fill each tail by moving tied scores past its cut: the first down, and the last up."""
    for j in range(len(scores)):
        lows -= scores[j] < low_cut
        highs -= scores[j] > high_cut
    first, last = 0, len(scores) - 1
    while lows > 0:
        if scores[first] == low_cut:
            scores[first] = -np.inf
            lows -= 1
        first += 1
    while highs > 0:
        if scores[last] == high_cut:
            scores[last] = np.inf
            highs -= 1
        last -= 1


@subroutine
def _select(values: Floats, start: int, stop: int, rank: int) -> float:
    """Reorder `values[start:stop]` around the one that sorting would put at `rank`."""
    while True:
        pivot = _pivot(values[start:stop], rank - start)
        split = start
        for k in range(start, stop):
            value = values[np.uintp(k)]
            values[np.uintp(k)] = values[np.uintp(split)]
            values[np.uintp(split)] = value
            split += value < pivot
        if rank < split:
            stop = split
        elif split > start:
            start = split
        else:
            # The pivot is the least value, so its ties must be set aside to make progress.
            for k in range(start, stop):
                if values[k] == pivot:
                    values[k], values[start] = values[start], pivot
                    start += 1
            if rank < start:
                return float(pivot)


@subroutine
def _pivot(values: Floats, rank: int) -> float:
    size = len(values)
    if size < _WORTH_SAMPLING:
        a, b, c = values[size // 4], values[size // 2], values[size - 1 - size // 4]
        a, b = (a, b) if a < b else (b, a)
        return float(a if c < a else (b if c > b else c))
    # Aim a little to the middle of the rank, so that it most likely lands in the smaller part.
    aim = _SAMPLE * (0.1 + 0.8 * rank / size)
    stride = size // _SAMPLE
    pivot, least_miss = 0.0, np.inf
    for tried in range(1, _SAMPLE, 4):
        candidate, below = values[np.uintp(tried * stride)], 0
        for k in range(_SAMPLE):
            below += values[np.uintp(k * stride)] < candidate
        if abs(below - aim) < least_miss:
            pivot, least_miss = candidate, abs(below - aim)
    return pivot
