"""Counts by day or partition, added up into as many periods as a plot can show."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from label_pipeline.core.batch import Floats, Ints
from label_pipeline.store.partitions import Grain

MOST_PERIODS = 130
# A NumPy unit, and how many of that unit make one period.
_LENGTHS = {
    "day": ("D", 1),
    "week": ("D", 7),
    "month": ("M", 1),
    "quarter": ("M", 3),
    "year": ("Y", 1),
}
_MONDAY = 4  # 1970-01-05


@dataclass(frozen=True)
class Periods:
    name: str
    edges: NDArray[np.datetime64]  # One more than there are periods.
    counts: Ints  # A row for each period.

    @property
    def shares(self) -> Floats:
        """Each count's share of its period; 0 in a period without any."""
        shares: Floats = self.counts / self.counts.sum(axis=1, keepdims=True).clip(1)
        return shares


def add_up(days: Ints, counts: Ints, grain: Grain | None = None) -> Periods:
    """`counts` has a row for each of `days`. No period is shorter than `grain`."""
    names = list(_LENGTHS)
    for name in names[names.index(grain.name if grain else "day") :]:
        unit, size = _LENGTHS[name]
        origin = _MONDAY if name == "week" else 0
        numbers = (days.astype("M8[D]").astype(f"M8[{unit}]").view(np.int64) - origin) // size
        if np.ptp(numbers) < MOST_PERIODS:
            break
    starts = np.unique(numbers)
    steps = np.diff(starts)
    # A period stretches over a weekend or to the next slow bar; only a longer gap is left blank.
    usual = max(4 if name == "day" else 1, 1.5 * np.median(steps) if len(steps) else 1)
    edges = np.union1d(starts, np.append(starts[:-1][steps > usual], starts[-1]) + 1)
    totals = np.zeros((len(edges) - 1, counts.shape[1]), np.int64)
    np.add.at(totals, np.searchsorted(edges, numbers), counts)
    return Periods(name, (edges * size + origin).astype(f"M8[{unit}]").astype("M8[D]"), totals)
