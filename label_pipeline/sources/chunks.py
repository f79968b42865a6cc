"""The form in which every source hands prices to the pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class PriceChunk:
    """Some rows of one file, in any order. Keys may repeat, and prices may be bad.

    `times` are microseconds since 1970: UTC where `zone` is set, else the time as written,
    which for daily rows is midnight. `values` has `adj_close` and whichever other columns of
    `schemas.PRICE_VALUES` the file has, with NaN for a blank.
    """

    file: str
    times: NDArray[np.int64]
    symbol_codes: NDArray[np.int32]
    symbols: Sequence[str]
    values: dict[str, NDArray[np.float64]]
    price_column: str  # The heading that `adj_close` came from, to tell the user.
    as_traded: bool  # Whether `close` is known not to be adjusted for later splits.
    intraday: bool = False
    zone: str | None = None
