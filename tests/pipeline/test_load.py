import shutil
from datetime import date

import numpy as np
import pandas as pd
import pytest

from label_pipeline.errors import StaleError
from tests.projects import DAILY, Project, ragged, sessions, walk

PRICES = ragged(sessions("2020-01-01", "2020-06-30"))


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, PRICES, universe={"membership": "members.csv"})
    members = "".join(f"{symbol},2019-01-01,\n" for symbol in PRICES.columns[1:])
    (tmp_path / "members.csv").write_text(f"symbol,start_date,end_date\n{members}")
    project.run()
    return project


def test_gives_every_eligible_row(project):
    rows = project.load("tails")
    assert len(rows) == PRICES.iloc[:, 1:].count().sum()
    assert rows["label"].dtype == "Int8" and rows["label"].isna().any()
    assert rows["trainable"].equals(rows["label"].isin([-1, 1]).astype(bool))
    daily = project.load("daily")
    assert daily["trainable"].equals(daily["label"].notna())


def test_filters(project):
    everything = project.load("tails")
    rows = project.load("tails", start="2020-02-14", end="2020-03", symbols=["S04", "S05"])
    expected = everything.query("'2020-02-14' <= date <= '2020-03-31' and symbol in ['S04', 'S05']")
    pd.testing.assert_frame_equal(rows, expected.reset_index(drop=True))
    known = project.load("tails", as_of=date(2020, 4, 3))
    assert known["label_end"].max() == pd.Timestamp("2020-04-03")
    assert len(known) == (everything["label_end"] <= "2020-04-03").sum()
    nothing = project.load("tails", start="2022-01-01")
    assert nothing.empty and nothing.dtypes.equals(everything.dtypes)


def test_a_misspelt_symbol_is_reported(project):
    with pytest.warns(UserWarning, match="no symbol s05"):
        rows = project.load("daily", symbols=["S04", "s05"])
    assert set(rows["symbol"]) == {"S04"}


def test_as_of_covers_a_whole_day_but_never_the_rest_of_an_hour(tmp_path):
    zone = "America/New_York"
    prices = walk(pd.date_range("2020-10-30", "2020-11-03", freq="20min", tz=zone), 2)
    project = Project(tmp_path, prices, labels={"set": DAILY | {"resample_by": "20min"}})
    project.run()
    for as_of, last_end in [
        ("2020-10-30T10", "2020-10-30 10:00-04:00"),
        ("2020-10-30 10am", "2020-10-30 10:00-04:00"),
        (np.datetime64("2020-10-30T10"), "2020-10-30 10:00-04:00"),
        ("2020-10-30", "2020-10-30 23:40-04:00"),
        (np.datetime64("2020-10-30"), "2020-10-30 23:40-04:00"),
        (np.datetime64("2020-10"), "2020-10-31 23:40-04:00"),
        ("2020-11-01 01:30", "2020-11-01 01:20-04:00"),  # The clock showed it twice.
    ]:
        assert project.load("set", as_of=as_of)["label_end"].max() == pd.Timestamp(last_end)


def test_reads_only_the_partitions_asked_for(project):
    (project.output / "labels/daily/month=2020-02/part.parquet").unlink()
    assert project.load("daily", start="2020-03-01")["date"].min() == pd.Timestamp("2020-03-02")
    with pytest.raises(StaleError, match="labels/daily 2020-02"):
        project.load("daily")


def test_refuses_stale_and_half_rebuilt_labels(project):
    project.write(PRICES + 1)
    with pytest.raises(StaleError, match="source files changed"):
        project.load("daily")
    project.run(end=date(2020, 2, 1))
    assert len(project.load("daily", end="2020-02"))
    with pytest.raises(StaleError, match="2020-03 to 2020-06 is stale"):
        project.load("daily")
    project.run()
    project.configure(labels={"daily": DAILY | {"threshold": 0.02}})
    with pytest.raises(StaleError, match="parameters changed"):
        project.load("daily")


def test_refuses_labels_made_with_another_membership(project):
    (project.folder / "members.csv").write_text("symbol,start_date,end_date\nS01,2019-01-01,\n")
    with pytest.raises(StaleError, match="universe"):
        project.load("daily")


def test_needs_no_source_on_the_machine(project):
    expected = project.load("daily")
    shutil.rmtree(project.folder / "prices")
    (project.folder / "members.csv").unlink()
    assert project.load("daily").equals(expected)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("dayly", {}, "did you mean daily"),
        ("daily", {"start": "soon"}, "start='soon' is not a date"),
        ("daily", {"as_of": 2020}, "as_of=2020 is not a date"),
        ("daily", {"start": "2020-03-01", "end": "2020-02-01"}, "before start"),
        ("daily", {"symbols": [700]}, "must be text"),
    ],
)
def test_bad_arguments(project, name, options, message):
    with pytest.raises(ValueError, match=message):
        project.load(name, **options)
