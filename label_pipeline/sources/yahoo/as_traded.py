"""Undo Yahoo's restatement, and tell its rounding from a real difference."""

import numpy as np

from label_pipeline.core.batch import Flags, Floats, Ints
from label_pipeline.sources.yahoo.history import QUOTES, History
from label_pipeline.sources.yahoo.reply import Events, Reply

FLOAT32_ERROR = 2.0**-23  # Relative, with room for one more rounding.
SIXTH_DECIMAL_ERROR = 5e-7


def later_splits(days: Ints, splits: Events) -> Floats:
    """What each day's prices were divided by."""
    scale = np.ones(len(days))
    for day, ratio in sorted(splits.items()):
        scale[days < day] *= ratio
    return scale


def as_traded(reply: Reply, days: Ints, splits: Events, scale: Floats) -> History:
    """The reply on `days`. An event on any other day goes to the next of them."""
    rows = reply.quotes.on(days)
    for name in QUOTES[:-1]:
        rows[name][:] = _as_quoted(rows[name] * scale, scale)
    rows["volume"][:] = np.round(rows["volume"] / scale)
    for row, amount in _by_row(reply.dividends, days):
        rows["dividend"][row] += amount * scale[row]
    rows["dividend"][:] = _as_quoted(rows["dividend"], scale)
    for row, ratio in _by_row(splits, days):
        rows["split"][row] *= ratio
    return rows


def same_but_for_rounding(column: str, stored: Floats, fetched: Floats, scale: Floats) -> Flags:
    """Yahoo rounds after rescaling, so undoing a split magnifies its last digit."""
    if column == "volume":
        rescaling = 100 / scale + 1
    elif column == "dividend":
        rescaling = np.minimum(1e-4 * scale, 1e-2 * stored)
    else:
        rescaling = np.minimum(1e-4 * scale, 1e-4 * stored + 2 * SIXTH_DECIMAL_ERROR * scale)
    allowed = 4 * FLOAT32_ERROR * stored + np.where(scale == 1, 0, rescaling)
    return np.asarray(np.abs(fetched - stored) <= allowed)


def _by_row(events: Events, days: Ints) -> list[tuple[int, float]]:
    return [
        (int(np.searchsorted(days, day)), size)
        for day, size in sorted(events.items())
        if days[0] <= day <= days[-1]
    ]


def _as_quoted(prices: Floats, scale: Floats) -> Floats:
    """Give 5.00 for 4.9999999, which would otherwise fall below a $5 floor."""
    error = FLOAT32_ERROR * prices + np.where(scale == 1, 0, SIXTH_DECIMAL_ERROR * scale)
    quoted = prices
    for decimals in (4, 2):
        rounded = np.round(prices, decimals)
        quoted = np.where((np.abs(rounded - prices) <= error) & (rounded > 0), rounded, quoted)
    return quoted
