"""Adjust as-traded prices for dividends and splits."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def adjustment_factors(close: Floats, dividend: Floats, split: Floats) -> Floats:
    """What to multiply one symbol's as-traded closes by, given its rows in date order.

    The factor is 1 on the first row and accumulates forward, so a later event never changes an
    earlier row. A split of 0, 1 or NaN is none. A dividend is per share after any split on the
    same date, and counts once there is an earlier price. One that takes that whole price or
    more leaves no meaningful factor, so the result is NaN from there on.
    """
    ratios = np.where(np.isfinite(split) & (split > 0), split, 1.0)
    ratios[:1] = 1.0
    steps = ratios.copy()
    priced = np.flatnonzero(np.isfinite(close) & (close > 0))
    for row in np.flatnonzero(np.isfinite(dividend) & (dividend > 0)):
        earlier_prices = np.searchsorted(priced, row)
        if earlier_prices:
            prior = priced[earlier_prices - 1]
            # Events since the last price have lowered what a share is worth.
            worth = close[prior] / steps[prior + 1 : row + 1].prod()
            kept = 1.0 - dividend[row] / worth
            steps[row] = ratios[row] / kept if kept > 0 else np.nan
    return np.cumprod(steps, dtype=np.float64)
