"""A natural logarithm that vectorises, and gives the same bits on every machine.

The system's does neither, and it would be the largest cost in volatility and tail sets.
"""

import math

import numpy as np

from label_pipeline.core.batch import Floats
from label_pipeline.core.jit import bare_kernel, subroutine

_LN_2 = math.log(2)
_ONE_BITS = int(np.float64(1).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_FRACTION_BITS = 52


def log_in_place(ratios: Floats) -> Floats:
    """Overwrite C-ordered price ratios with their logarithms, to two units in the last place.

    A ratio that overflowed or underflowed gives about 709 or -709, so it poisons no average.
    """
    _log_each(ratios.reshape(-1, copy=False))
    return ratios


@bare_kernel
def _log_each(values: Floats) -> None:
    for i in range(len(values)):
        logarithm = _log(values[i])
        values[i] = logarithm if values[i] >= 0 else np.nan


@subroutine
def _log(value: float) -> float:
    # value = 2**exponent * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
    bits = np.float64(value).view(np.int64) + (_ONE_BITS - _ROOT_HALF_BITS)
    exponent = np.int32(bits >> _FRACTION_BITS) - np.int32(1023)
    f = np.int64((bits & (2**_FRACTION_BITS - 1)) + _ROOT_HALF_BITS).view(np.float64) - 1.0
    # ln(1 + f) = 2 atanh(s) = 2s + s * (2s^2/3 + 2s^4/5 + ...), and 2s = f - s * f.
    s = f / (2.0 + f)
    s2 = s * s
    s4 = s2 * s2
    odd = 2 / 3 + s4 * (2 / 7 + s4 * (2 / 11 + s4 * (2 / 15 + s4 * (2 / 19))))
    even = 2 / 5 + s4 * (2 / 9 + s4 * (2 / 13 + s4 * (2 / 17 + s4 * (2 / 21))))
    return float(np.int32(exponent) * _LN_2 + (f - s * (f - (s2 * odd + s4 * even))))
