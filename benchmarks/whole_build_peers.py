"""Whole builds as in-memory scripts: `python -m benchmarks.whole_build_peers NAME IN OUT`."""

import sys
from pathlib import Path
from typing import Any

THRESHOLD, HORIZON, BINS, WINDOW = 0.01, 63, 4, 180


def polars_build(source: str, output: Path) -> None:
    """Prices, bars, volatility and two label sets. It skips early exits, ties and all checks."""
    import polars as pl

    prices = pl.read_parquet(source).with_columns(pl.col("symbol").cast(pl.Categorical))
    dates = prices.select(pl.col("date").unique().sort()).with_row_index("bar")
    dates = dates.with_columns(month=pl.col("date").dt.strftime("%Y-%m").cast(pl.Categorical))
    rows = prices.join(dates, on="date", maintain_order="left")
    if not rows["date"].is_sorted():
        rows = rows.sort("date", "symbol")
    price, bar = pl.col("adj_close"), pl.col("bar")

    def later(column: pl.Expr, bars: int) -> pl.Expr:
        return column.shift(-bars).over("symbol")

    step = pl.when(bar.diff() == 1).then((price / price.shift()).log().abs())
    weighted = step.ewm_mean(span=WINDOW, min_samples=WINDOW, ignore_nulls=True).forward_fill()
    rows = rows.with_columns(
        volatility=weighted.over("symbol"),
        next_return=pl.when(later(bar, 1) == bar + 1).then(later(price, 1) / price - 1),
        long_return=later(price, HORIZON) / price - 1,
    )
    scale = later(pl.col("volatility"), HORIZON) * HORIZON**0.5
    rows = rows.with_columns(score=pl.col("long_return").log1p() / scale)
    rank, count = pl.col("score").rank("ordinal").over("bar"), pl.col("score").count().over("bar")
    tail = (rank > count - (count + BINS - 2) // BINS).cast(pl.Int8)
    tail -= (rank <= (count - 1) // BINS + 1).cast(pl.Int8)
    move = pl.col("next_return")
    band = (move > THRESHOLD).cast(pl.Int8) - (move < -THRESHOLD).cast(pl.Int8)

    def labels(label: pl.Expr, returns: str, score: str, bars: int) -> dict[str, pl.Expr]:
        status = pl.when(pl.col(score).is_null()).then(pl.lit("warmup")).otherwise(pl.lit("ok"))
        return {
            "label": label,
            "status": status,
            "forward_return": pl.col(returns),
            "score": pl.col(score),
            "label_end": pl.lit(dates["date"].shift(-bars)).gather(bar),
        }

    for name, columns in {
        "prices": {"adj_close": price},
        "bars": {"adj_close": price},
        "volatility": {"volatility": pl.col("volatility")},
        "labels/next_day": labels(band, "next_return", "next_return", 1),
        "labels/tails": labels(tail, "long_return", "score", HORIZON),
    }.items():
        table = rows.select("month", "date", "symbol", **columns)
        table.write_parquet(output / name, partition_by="month", compression="lz4")


def pandas_build(feature: str, source: str, output: Path) -> None:
    """The obvious pandas code for one label set, which is all that it writes."""
    import numpy as np
    import pandas as pd

    prices = pd.read_parquet(source).pivot(index="date", columns="symbol", values="adj_close")
    if rule := {"weekly": "W", "intraday": "5min"}.get(feature):
        prices = prices.resample(rule).last().dropna(how="all")
    forward = prices.shift(-1) / prices - 1
    score: Any = np.log1p(forward)
    if feature in ("sectors", "residual"):
        sectors = pd.read_csv(Path(source).with_name("sectors.csv"), index_col=0)["sector"]

        def peers(returns: pd.DataFrame) -> pd.DataFrame:
            groups = returns.T.groupby(sectors)
            return (groups.transform("sum").T - returns) / (groups.transform("count").T - 1)

        if feature == "residual":
            index = peers(past := score.shift())
            score -= past.rolling(WINDOW).cov(index) / index.rolling(WINDOW).var() * peers(score)
        share = score.T.groupby(sectors).rank(pct=True).T
        label = (share > 1 - 1 / BINS).astype(int) - (share <= 1 / BINS)
    else:
        score, threshold = forward, pd.Series(THRESHOLD, prices.index)
        if feature == "balanced":
            months = pd.DatetimeIndex(prices.index).to_period("M")
            for month in months.unique()[1:]:
                pool = score[(months < month) & (months >= month - 12)].abs()
                threshold[months == month] = np.nanquantile(pool, 1 / 3)
        label = score.gt(threshold, axis=0).astype(int) - score.lt(-threshold, axis=0)
    columns = {"label": label.where(score.notna()), "forward_return": forward, "score": score}
    rows = pd.DataFrame({name: wide.stack() for name, wide in columns.items()})
    rows = rows[prices.stack().notna()].reset_index()
    for month, part in rows.groupby(rows["date"].dt.to_period("M")):
        (output / f"month={month}").mkdir(parents=True)
        part.to_parquet(output / f"month={month}/part.parquet", index=False)


if __name__ == "__main__":
    name, source, output = sys.argv[1:]
    if name == "polars":
        polars_build(source, Path(output))
    else:
        pandas_build(name, source, Path(output))
