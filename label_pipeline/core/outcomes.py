"""The steps that every kind of label shares: forward returns, volatility scaling and statuses."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from label_pipeline.core.batch import Batch, Flags, Floats, Ints, Labels
from label_pipeline.core.jit import bare_kernel
from label_pipeline.core.logarithm import log_in_place
from label_pipeline.core.returns import last_values
from label_pipeline.core.volatility import divide_in_place
from label_pipeline.schemas import Status

if TYPE_CHECKING:
    from label_pipeline.config.label_sets import LabelSettings

_PENDING, _MISSING, _EARLY, _OK = (
    int(status) for status in (Status.pending, Status.missing_price, Status.early_exit, Status.ok)
)


class Outcomes:
    """What became of a position taken at each bar to label, and each row's status so far."""

    def __init__(self, settings: "LabelSettings", batch: Batch) -> None:
        self._batch, self._vol_at = batch, settings.vol_at
        self._settled = int(np.searchsorted(batch.exits, len(batch.times)))
        self._growth = self._at_exit(batch.prices)
        self.status = np.empty(self._growth.shape, np.int8)
        _settle(batch.prices, batch.entries, batch.exits, self._growth, self.status)
        self.forward_return = self._growth - 1
        if batch.eligible is not None:
            self.mark(~batch.eligible, Status.ineligible)
        if not settings.overnight:
            self.mark(_spans_a_close(batch)[:, None], Status.ineligible)

    def mark(self, where: Flags, status: Status) -> None:
        """Give cells `status`, unless one that comes before it applies."""
        ceiling = np.int8(_OK) - where.view(np.int8) * np.int8(_OK - status)
        np.minimum(self.status, ceiling, out=self.status)

    def log_returns(self) -> Floats:
        return log_in_place(self._growth.copy())

    def mark_unusable(self, spreads: Floats) -> None:
        """Mark the cells whose deviation, or variance, cannot be divided by."""
        self.mark(np.isnan(spreads), Status.warmup)
        self.mark(spreads == 0, Status.zero_volatility)

    def per_volatility(self, log_returns: Floats) -> Floats:
        """Divide in place by the volatility over each row's own count of bars."""
        batch = self._batch
        assert batch.volatility is not None
        at_start = self._vol_at == "start"
        one_bar = batch.volatility[: batch.rows] if at_start else self._at_exit(batch.volatility)
        self.mark_unusable(one_bar)
        return divide_in_place(log_returns, one_bar * np.sqrt(batch.exits - batch.entries)[:, None])

    def eligible_only(self, scores: Floats) -> Floats:
        """A copy with NaN for the ineligible."""
        return np.where(self.status == np.int8(Status.ineligible), np.nan, scores)

    def labelled(self, labels: Floats, scores: Floats, thresholds: Floats | None = None) -> Labels:
        classes = (labels > 0).view(np.int8) - (labels < 0).view(np.int8)
        return Labels(classes, self.status, self.forward_return, scores, thresholds)

    def _at_exit(self, values: Floats) -> Floats:
        batch, settled = self._batch, self._settled
        found = last_values(values, batch.entries[:settled], batch.exits[:settled])
        if settled == batch.rows:
            return found
        return np.vstack([found, np.full((batch.rows - settled, values.shape[1]), np.nan)])


def _spans_a_close(batch: Batch) -> Flags:
    closes_before = np.concatenate([[0], np.cumsum(batch.closes)])
    known_until = np.minimum(batch.exits, len(batch.times))
    spans: Flags = closes_before[known_until] > closes_before[: batch.rows]
    return spans


@bare_kernel
def _settle(
    prices: Floats, entries: Ints, exits: Ints, growth: Floats, status: NDArray[np.int8]
) -> None:
    """`growth` comes in as the exit price, and leaves as its ratio to the entry price."""
    for i in range(growth.shape[0]):
        if exits[i] >= len(prices):
            for j in range(growth.shape[1]):
                status[i, j] = _PENDING
            continue
        at_entry, at_exit = prices[entries[i]], prices[exits[i]]
        for j in range(growth.shape[1]):
            ratio = growth[i, j] / at_entry[j]
            # Without a price of its own the cell is no row, and must not sway those that are.
            exists = (ratio >= 0) & (prices[i, j] > 0)
            reached = _OK if at_exit[j] > 0 else _EARLY
            growth[i, j] = ratio if exists else np.nan
            status[i, j] = reached if exists else _MISSING
