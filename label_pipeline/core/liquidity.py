"""The rolling median behind `min_dollar_volume`."""

import numpy as np

from label_pipeline.core.batch import Floats, State
from label_pipeline.core.history import extend_history, recent_values
from label_pipeline.core.jit import bare_kernel, subroutine


def rolling_median(values: Floats, window: int, state: State) -> Floats:
    """Bar by symbol: the median of the symbol's last `window` values, up to and including the bar.

    NaN until it has that many. A bar without a value keeps the last median.
    """
    recent = recent_values(state, "median", values.shape[1], window)
    medians = np.empty(values.shape)
    ranked, spare = np.empty((2, window + 1))
    _roll(values, recent, np.empty(window + len(values)), ranked, spare, medians)
    return medians


@bare_kernel
def _roll(
    values: Floats, recent: Floats, history: Floats, ranked: Floats, spare: Floats, medians: Floats
) -> None:
    window = len(ranked) - 1
    lower, upper = (window - 1) // 2, window // 2
    for j in range(values.shape[1]):
        seen, _ = extend_history(recent[j], values[:, j], history)
        for k in range(window + 1):
            ranked[k] = np.inf
        for k in range(seen):
            _replace(ranked, np.inf, history[k], spare)
        for i in range(values.shape[0]):
            if not np.isnan(values[i, j]):
                leaving = history[seen - window] if seen >= window else np.inf
                _replace(ranked, leaving, values[i, j], spare)
                seen += 1
            medians[i, j] = (ranked[lower] + ranked[upper]) / 2 if seen >= window else np.nan


@subroutine
def _replace(ranked: Floats, leaving: float, entering: float, spare: Floats) -> None:
    """Swap one value of a sorted array that ends in infinity, with no branch to mispredict."""
    spare[0] = -np.inf
    for k in range(len(ranked) - 1):
        here, above = ranked[k], ranked[k + 1]
        spare[k + 1] = here if here < leaving else above
    for k in range(len(ranked) - 1):
        below, here = spare[k], spare[k + 1]
        capped = here if here < entering else entering
        ranked[k] = below if below > capped else capped
