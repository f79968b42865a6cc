from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from label_pipeline.report import summary as summaries
from label_pipeline.report.periods import MOST_PERIODS, add_up
from label_pipeline.report.summary import summarize
from label_pipeline.schemas import Status
from label_pipeline.store.partitions import Grain
from tests.projects import DAILY, TAILS, Project, ragged

DAYS = pd.bdate_range("2020-01-01", "2021-03-31")
HOURS = pd.date_range("2020-02-24", "2020-03-13", freq="h", tz="Asia/Tokyo")
HOURS = HOURS[HOURS.indexer_between_time("07:00", "15:00")]


@pytest.fixture(scope="module", params=["D", "h"])
def project(request, tmp_path_factory):
    bars = {"resample_by": request.param}
    labels = {"band": DAILY | bars, "tails": TAILS | bars}
    labels["balanced"] = DAILY | bars | {"threshold": "balanced"}
    prices = ragged(DAYS if request.param == "D" else HOURS)
    project = Project(
        tmp_path_factory.mktemp("report"), prices, labels=labels, end=date(2021, 3, 31)
    )
    project.run()
    return project


def summary_of(project, name):
    return summarize(project.survey().dataset(f"labels/{name}"))


def by_day(counts):
    return counts.groupby(counts.index.date).sum()


@pytest.mark.parametrize("name", ["band", "tails"])
def test_counts_and_scores_equal_pandas(project, name):
    found, rows = summary_of(project, name), project.read(f"labels/{name}")
    statuses = by_day(pd.get_dummies(rows.set_index("date")["status"]))
    classes = by_day(pd.get_dummies(rows.set_index("date")["label"]))
    assert found.days.astype("M8[D]").tolist() == statuses.index.tolist()
    assert (found.statuses == statuses.reindex(columns=Status.__members__, fill_value=0)).all(
        axis=None
    )
    assert (found.classes == classes).all(axis=None)
    assert (found.scores == rows[["score", "label"]].dropna().to_numpy(float)).all()


def test_cuts_are_the_threshold_or_the_innermost_tail_scores(project):
    assert (summary_of(project, "band").cuts == [-0.01, 0.01]).all()
    rows = project.read("labels/tails")
    low = rows[rows["label"] == -1].groupby("date")["score"].max()
    high = rows[rows["label"] == 1].groupby("date")["score"].min()
    for found, expected in zip(summary_of(project, "tails").cuts.T, (low, high), strict=True):
        assert sorted(found[~np.isnan(found)]) == sorted(expected)
    used = project.read("labels/balanced").dropna(subset="label")["threshold"]
    assert set(summary_of(project, "balanced").cuts[:, 1]) == set(used)


def test_turnover_equals_a_plain_count(project):
    rows = project.read("labels/tails").dropna(subset="label")
    members = {
        day: {(r.symbol, r.label) for r in group.itertuples() if r.label}
        for day, group in rows.groupby("date")
    }
    ends, chain = rows.groupby("date")["label_end"].first(), []
    for day in members:
        if not chain or day >= ends[chain[-1]]:
            chain.append(day)

    def new_and_kept(days):
        pairs = [(members[a], members[b]) for a, b in pairwise(days)]
        return [sum(len(b - a) for a, b in pairs), sum(len(b & a) for a, b in pairs)]

    found = summary_of(project, "tails")
    assert found.bar_turnover.sum(axis=0).tolist() == new_and_kept(list(members))
    assert found.horizon_turnover.sum(axis=0).tolist() == new_and_kept(chain)


def test_many_scores_are_sampled(project, monkeypatch):
    monkeypatch.setattr(summaries, "SAMPLE_SCORES", 200)
    found = summary_of(project, "band")
    assert 150 < len(found.scores) < 250 < found.classes.sum()
    assert np.isin(found.scores[:, 0], project.read("labels/band")["score"]).all()


@pytest.mark.parametrize(
    ("years", "name", "rule"),
    [
        (0.2, "day", "D"),
        (2, "week", "W"),
        (9, "month", "ME"),
        (30, "quarter", "QE"),
        (50, "year", "YE"),
    ],
)
def test_periods_equal_resampling(years, name, rule):
    dates = pd.date_range("1965-03-03", periods=int(365 * years))
    counts = np.random.default_rng(0).integers(9, size=(len(dates), 2))
    periods = add_up(dates.to_numpy("M8[D]").view(np.int64), counts)
    assert periods.name == name and len(periods.counts) <= MOST_PERIODS
    assert (periods.counts == pd.DataFrame(counts, dates).resample(rule).sum()).all(axis=None)


def test_a_weekend_is_bridged_and_a_long_gap_is_not():
    periods = add_up(np.array([0, 1, 4, 5, 6, 40]), np.ones((6, 1), np.int64))
    assert periods.edges.view(np.int64).tolist() == [0, 1, 4, 5, 6, 7, 40, 41]
    assert periods.shares.ravel().tolist() == [1, 1, 1, 1, 1, 0, 1]
    assert add_up(np.array([0, 31]), np.ones((2, 1), np.int64), Grain("month")).name == "month"
