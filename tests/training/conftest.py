import numpy as np
import pandas as pd
import pytest

from tests.training.plain import random_walk, tail_labels

DAYS = pd.bdate_range("2020-01-01", periods=150, unit="us")
# Half-hour bars across the spring clock change.
HALF_HOURS = pd.date_range("2021-03-09", "2021-03-19", freq="30min", tz="America/New_York")
HALF_HOURS = HALF_HOURS[HALF_HOURS.indexer_between_time("10:00", "16:00")]


@pytest.fixture(params=[DAYS, HALF_HOURS], ids=["daily", "intraday"])
def prices(request):
    """With gaps, a late listing and a delisting."""
    prices = random_walk(request.param, 16)
    prices = prices.mask(np.random.default_rng(1).random(prices.shape) < 0.05)
    prices.iloc[:40, 0] = prices.iloc[77:, 1] = np.nan
    return prices


@pytest.fixture(params=["as loaded", "filtered", "shuffled", "uneven horizons"])
def any_labels(request, prices):
    labels = tail_labels(prices, 7)
    if request.param == "filtered":
        return (
            labels[labels["date"].isin(prices.index[::3])]
            .sample(frac=0.8, random_state=0)
            .sort_index()
        )
    if request.param == "shuffled":
        return labels.sample(frac=1, random_state=0).astype({"symbol": "category"})
    if request.param == "uneven horizons":
        short = tail_labels(prices, 2)["label_end"]
        labels["label_end"] = labels["label_end"].mask(labels.index % 3 == 0, short)
    return labels


@pytest.fixture
def labels():
    return tail_labels(random_walk(DAYS, 12), 5)
