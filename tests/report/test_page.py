import base64
import re
from datetime import date
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from label_pipeline.errors import ConfigError
from label_pipeline.report.page import write_report
from label_pipeline.report.plots import CLASS_COLOURS, balance_png
from label_pipeline.store.manifest import Entry, Manifest
from label_pipeline.store.partitions import Grain
from tests.projects import DAILY, TAILS, Project, walk

pytestmark = pytest.mark.filterwarnings("error")
PRICES = walk(pd.bdate_range("2020-01-01", "2020-04-30"))


def project_with(folder, prices=PRICES, **labels):
    project = Project(folder, prices, labels=labels or {"daily": DAILY}, end=date(2020, 4, 30))
    project.run()
    return project


def report(project):
    target = project.folder / "reports" / "report.html"
    write_report(project.config, target)
    return target.read_text("utf-8")


def images(page):
    found = re.findall(r'<img alt="(.*?)" src="data:image/svg\+xml;base64,(.*?)"', page)
    assert all(
        ElementTree.fromstring(base64.b64decode(svg)).tag.endswith("svg") for _, svg in found
    )
    return [title.partition(" by ")[0] for title, _ in found]


def test_the_dates_shown_are_those_of_the_rows(tmp_path):
    project = Project(tmp_path, PRICES.loc["2020-01-21":], calendar="XNYS", end=date(2020, 4, 30))
    project.run()
    assert report(project).count("<td>2020-01-21 to 2020-04-30</td>") == 2


def test_the_page_is_complete_and_self_contained(tmp_path):
    project = project_with(tmp_path, daily=DAILY, tails=TAILS)
    page = report(project)
    assert images(page) == ["Class balance", "Score distribution", "Statuses", "Tail turnover"] * 2
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="(.*?)"', page)
    )
    assert page.count("up to date") == 2 and 'class="notice"' not in page
    assert "Cut at -0.01 and 0.01." in page and "The cuts vary by date" in page
    shares = project.load("daily")["label"].value_counts(normalize=True).sort_index()
    assert "".join(f"<td>{share:.1%}</td>" for share in shares) in page


@pytest.mark.parametrize(
    ("settings", "meaning"),
    [
        (DAILY, "the forward return"),
        (DAILY | {"standardized": True, "window": 5}, "the forward return&#x27;s z-score"),
        (
            DAILY | {"vol_adj": "stdev", "window": 5},
            "the forward log return in units of volatility",
        ),
        (TAILS, "the forward log return in units of volatility"),
        (TAILS | {"vol_adj": None, "metric": "residual"}, "the residual forward log return"),
    ],
)
def test_the_score_is_named(tmp_path, settings, meaning):
    given = {key: value for key, value in settings.items() if value}
    assert f"The score is {meaning}." in report(project_with(tmp_path, one=given))


def test_warnings_are_shown_with_the_users_text_escaped(tmp_path):
    prices = PRICES.copy()
    prices[r"<b>$\nope$&é"] = np.where(np.arange(len(prices)) == 5, -1, prices["S00"])
    page = report(project_with(tmp_path, prices))
    assert r"&lt;b&gt;$\nope$&amp;é" in page and "<b>" not in page


def test_a_set_that_was_never_built(tmp_path):
    project = Project(tmp_path, PRICES)
    page = report(project)
    assert page.count("has not been built") == 2 and not images(page)
    assert not project.output.exists()


def test_a_stale_set_is_shown_as_it_was_built(tmp_path):
    project = project_with(tmp_path)
    project.configure(labels={"daily": TAILS})
    page = report(project)
    assert "its parameters changed" in page and "threshold = 0.01" in page
    project.write(PRICES * 2)
    assert "This set is stale (source files changed" in report(project)


def test_a_damaged_file_is_named_and_passed_over(tmp_path):
    project = project_with(tmp_path)
    project.files()["labels/daily/month=2020-02/part.parquet"].write_bytes(b"junk")
    page = report(project)
    assert "2020-02: its file is corrupt" in page
    assert f"<td>{PRICES.size - PRICES.loc['2020-02'].size}</td>" in page


def test_sets_without_labels_or_rows_say_so(tmp_path):
    slow = DAILY | {"resample_by": "YE"}
    page = report(project_with(tmp_path, warming=TAILS | {"window": 500}, slow=slow))
    assert "The statuses below say why" in page and "This set is empty" in page
    assert images(page) == ["Statuses"]


def test_two_days_of_flat_prices_can_be_drawn(tmp_path):
    flat = PRICES[:2] * 0 + 1
    page = report(project_with(tmp_path, flat, tails={"kind": "tail_sets", "n_bins": 2}))
    assert images(page) == ["Class balance", "Score distribution", "Statuses"]


def test_a_target_that_cannot_be_written(tmp_path):
    with pytest.raises(ConfigError, match="cannot be written"):
        write_report(Project(tmp_path, PRICES).config, tmp_path)


@pytest.mark.parametrize(("grain", "count"), [("year", 1), ("month", 24), ("day", 5000)])
def test_the_balance_plot_has_the_manifests_proportions(grain, count):
    entry = Entry(facts={"classes": {"-1": 10, "0": 30, "1": 60}})
    manifest = Manifest("labels/x", Grain(grain), {}, dict.fromkeys(range(count), entry))
    png = balance_png(manifest)
    pixels = imread(BytesIO(png))[..., :3]
    areas = [
        np.isclose(pixels, to_rgb(c), atol=1e-3).all(axis=2).sum() for c in CLASS_COLOURS.values()
    ]
    assert np.divide(areas, sum(areas)) == pytest.approx([0.1, 0.3, 0.6], abs=0.02)
    assert len(png) < 20_000


def test_an_empty_manifest_can_be_drawn():
    assert imread(BytesIO(balance_png(Manifest("labels/x", Grain("month"))))).std() > 0
