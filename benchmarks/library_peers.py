"""The library's work, written for speed with other tools.

None checks its prices, leaves early, or keeps gaps out of its windows, so their labels are compared
with the library's only on prices without gaps.
"""

from typing import Any

import numpy as np
import pandas as pd

TailSets = tuple[pd.Series, pd.Series, pd.DataFrame]


def _like(prices: pd.DataFrame, values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values, prices.index, prices.columns, copy=False)


def _numpy_returns(prices: pd.DataFrame) -> np.ndarray:
    values = prices.to_numpy()
    returns = np.empty_like(values)
    np.divide(values[1:], values[:-1], out=returns[:-1])
    returns[-1] = np.nan
    returns -= 1
    return returns


def numpy_classes(scores: np.ndarray, threshold: float) -> np.ndarray:
    """Overwrites the scores."""
    classes = (scores > threshold).view(np.int8) - (scores < -threshold).view(np.int8)
    np.copyto(scores, classes, where=scores == scores)
    return scores


def numpy_fixed(prices: pd.DataFrame, threshold: float) -> pd.DataFrame:
    return _like(prices, numpy_classes(_numpy_returns(prices), threshold))


def bottleneck_standardized(prices: pd.DataFrame, threshold: float, window: int) -> pd.DataFrame:
    import bottleneck

    scores = _numpy_returns(prices)
    deviations = bottleneck.move_std(scores, window, axis=0, ddof=1)
    scores -= bottleneck.move_mean(scores, window, axis=0)
    scores /= deviations
    return _like(prices, numpy_classes(scores, threshold))


def to_polars(prices: pd.DataFrame) -> Any:
    """Done before the clock starts: a Polars user's prices are in Polars already."""
    import polars as pl

    return pl.from_pandas(prices)


def polars_fixed(wide: Any, threshold: float, window: int | None = None) -> Any:
    import polars as pl

    each = pl.all()
    scores = wide.lazy().select(each.shift(-1) / each - 1)
    if window:
        scores = scores.select((each - each.rolling_mean(window)) / each.rolling_std(window))
    sides = (each > threshold).cast(pl.Int8) - (each < -threshold).cast(pl.Int8)
    # The streaming engine is many times slower on thousands of columns.
    return scores.select(sides).collect(engine="in-memory")


def polars_tails(wide: Any, n_bins: int, window: int) -> tuple[list[Any], list[Any], Any]:
    """The lists, and the labels as symbol by date."""
    import polars as pl

    each = pl.all()
    typical = each.abs().ewm_mean(span=window, min_samples=window, ignore_nulls=True)
    scores = wide.select((each / each.shift()).log()).select(each / typical)
    # With dates as columns this takes half as long as grouping a long table.
    labels = (
        scores[window:]
        .transpose()
        .select(
            (each > each.quantile(1 - 1 / n_bins, "linear")).cast(pl.Int8)
            - (each <= each.quantile(1 / n_bins, "linear")).cast(pl.Int8)
        )
    )
    # Polars' own `to_list` would make a new string for every entry.
    names, dates = np.array(wide.columns, object), labels.fill_null(0).to_numpy().T
    positive, negative = ([names[row].tolist() for row in dates == side] for side in (1, -1))
    return positive, negative, labels


def pandas_fixed(
    prices: Any,
    threshold: Any = 0,
    resample_by: str | None = None,
    lag: bool = True,
    standardized: bool = False,
    window: int | None = None,
    horizon: int = 1,
) -> Any:
    if resample_by:
        prices = prices.resample(resample_by).last()
    scores = prices / prices.shift(horizon) - 1
    if lag:
        scores = scores.shift(-horizon)
    if standardized:
        scores = (scores - scores.rolling(window).mean()) / scores.rolling(window).std()
    labels = scores.gt(threshold, axis=0).astype(float) - scores.lt(-threshold, axis=0)
    return labels.where(scores.notna())


def pandas_tails(
    prices: pd.DataFrame,
    n_bins: int,
    vol_adj: str | None = None,
    window: int | None = None,
    ties: str = "exclude",
) -> TailSets:
    scores = np.log(prices / prices.shift())
    if vol_adj == "stdev":
        scores /= scores.rolling(window).std()
    elif vol_adj:
        scores /= scores.abs().ewm(span=window, min_periods=window, ignore_na=True).mean()
    scores = scores.dropna(how="all")
    if ties == "first":
        scores = scores.rank(axis=1, method="first")
    low, high = scores.quantile([1 / n_bins, 1 - 1 / n_bins], axis=1).to_numpy()
    sides = scores.gt(high, axis=0), scores.le(low, axis=0)
    names = prices.columns.to_numpy(object)
    positive, negative = (
        pd.Series([names[row].tolist() for row in side.to_numpy()], scores.index) for side in sides
    )
    return positive, negative, (sides[0].astype(float) - sides[1]).where(scores.notna())
