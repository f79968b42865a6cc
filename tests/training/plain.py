"""The obvious pandas versions, for tests and benchmarks, and panels to try them on."""

import numpy as np
import pandas as pd


def random_walk(dates, symbols, seed=0):
    steps = np.random.default_rng(seed).normal(0, 0.02, (len(dates), symbols))
    names = pd.Index([f"S{number:04}" for number in range(symbols)], name="symbol")
    return pd.DataFrame(100 * np.exp(steps.cumsum(axis=0)), dates.rename("date"), names)


def tail_labels(prices, horizon):
    """Quartile tails, shaped like the frame from load_labels."""
    forward = prices.shift(-horizon) / prices - 1
    rank = forward.rank(axis=1, pct=True)
    label = ((rank > 0.75).astype(float) - (rank <= 0.25)).where(rank.notna())
    width = prices.shape[1]
    frame = pd.DataFrame(
        {
            "date": prices.index.repeat(width),
            "symbol": prices.columns[np.tile(np.arange(width), len(prices))],
            "label": pd.array(label.to_numpy().ravel(), "Int8"),
            "label_end": prices.index.to_series().shift(-horizon).array.repeat(width),
            "trainable": np.abs(label.to_numpy().ravel()) == 1,
        }
    )
    listed = prices.notna().to_numpy().ravel()
    return frame if listed.all() else frame[listed].reset_index(drop=True)


def blocks(labels, count):
    dates = labels["date"].drop_duplicates().sort_values()
    usable = labels["date"][labels["trainable"]]
    tested = dates[dates.between(usable.min(), usable.max())]
    for k in range(count):
        block = tested.iloc[k * len(tested) // count : (k + 1) * len(tested) // count]
        yield dates, block.iloc[0], block.iloc[-1]


def walk_forward(labels, n_splits, embargo=0):
    for dates, first, last in list(blocks(labels, n_splits + 1))[1:]:
        if isinstance(embargo, str):
            limit = first - pd.Timedelta(embargo)
        else:
            limit = dates[dates <= first].iloc[-1 - embargo]
        train = labels["trainable"] & (labels["label_end"] < limit)
        yield np.flatnonzero(train), np.flatnonzero(labels["date"].between(first, last))


def k_fold(labels, n_splits, embargo=0):
    for dates, first, last in blocks(labels, n_splits):
        test = labels["date"].between(first, last)
        reach = labels["label_end"][test].max()
        if isinstance(embargo, str):
            after = labels["date"] > reach + pd.Timedelta(embargo)
        else:
            after = labels["date"] >= dates[dates > reach].iloc[embargo:].min()
        train = labels["trainable"] & ((labels["label_end"] < first) | after)
        yield np.flatnonzero(train), np.flatnonzero(test)


def uniqueness(labels):
    known = labels.dropna(subset="label_end")
    grid = pd.DatetimeIndex([*labels["date"].unique(), *known["label_end"].unique()])
    grid = grid.unique().sort_values()
    spans = known[["symbol"]].assign(
        first=grid.get_indexer(known["date"]), stop=grid.get_indexer(known["label_end"])
    )
    weights = np.zeros(len(known))
    firsts, stops = spans["first"].to_numpy(), spans["stop"].to_numpy()
    for rows in spans.groupby("symbol").indices.values():
        first, stop = firsts[rows], stops[rows]
        change = np.bincount(first, minlength=len(grid)) - np.bincount(stop, minlength=len(grid))
        shares = np.append(0, (1 / change.cumsum().clip(1)).cumsum())
        weights[rows] = (shares[stop] - shares[first]) / (stop - first)
    return pd.Series(weights, known.index).reindex(labels.index, fill_value=0.0)


def long_short(scores, prices, n, every=1):
    """Returns by rebalance date, from wide frames without tied scores."""
    scores = scores.dropna(how="all").iloc[::every]
    entry = prices.loc[scores.index]
    scores = scores.where(entry.notna())
    forward = prices.ffill().loc[scores.index].shift(-1) / entry - 1
    long = forward.where(scores.rank(axis=1, ascending=False) <= n).mean(axis=1)
    short = forward.where(scores.rank(axis=1) <= n).mean(axis=1)
    return (long - short).iloc[:-1]


def ordered_auc(scores, label):
    """The ROC AUC of each pair of classes, weighted by its pairs of rows."""
    right = pairs = 0
    rows = pd.DataFrame({"score": scores, "label": label}).dropna()
    for low, high in ((-1, 0), (-1, 1), (0, 1)):
        both = rows[rows["label"].isin([low, high])]
        ranks = both["score"].rank()[both["label"] == high]
        right += ranks.sum() - len(ranks) * (len(ranks) + 1) / 2
        pairs += len(ranks) * (len(both) - len(ranks))
    return right / pairs
