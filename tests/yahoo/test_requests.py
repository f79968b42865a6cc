"""What is asked for, and where."""

import subprocess
import sys

import pandas as pd
import pytest

from label_pipeline.errors import OutageError
from tests.fake_yahoo import DROPPED, RATE_LIMIT, Answer, random_walk
from tests.yahoo.archives import assert_true_to

DAY, NEXT = "2020-06-10", "2020-06-11"


@pytest.fixture
def listing(yahoo):
    return yahoo.add("AAA", random_walk("2019-01-01", "2020-12-31"))


def asked_from(yahoo):
    seconds = min(int(request.query["period1"]) for request in yahoo.requests if request.symbol)
    return pd.Timestamp(seconds, unit="s")


def test_a_first_load_and_a_night_cost_one_chart_request_a_symbol(yahoo, archive, listing):
    yahoo.add("LATE", random_walk("2020-03-02", "2020-12-31"))
    archive.update(DAY)
    assert yahoo.charts == ["AAA", "LATE"]
    assert archive.progress == [(0, 2), (1, 2), (2, 2)]
    yahoo.recover()
    archive.update(NEXT)
    assert yahoo.charts == ["AAA", "LATE"]
    assert asked_from(yahoo) > pd.Timestamp("2020-05-15")


def test_a_stored_range_that_ended_long_ago_needs_no_request(yahoo, archive, listing):
    yahoo.add("LATE", random_walk("2020-05-01", "2020-12-31"))
    assert list(archive.update(DAY, end="2020-03-31")) == ["LATE"]
    yahoo.recover()
    archive.update(NEXT, end="2020-03-31")
    assert yahoo.requests == []
    archive.update(NEXT, end="2020-04-30")
    assert_true_to(archive.rows(), listing.rows.loc["2020-01-01":"2020-04-30"])


def test_a_range_that_has_just_ended_still_takes_late_corrections(yahoo, archive, listing):
    archive.update(DAY, end=DAY)
    listing.rows.loc[DAY, "close"] += 0.25
    archive.update("2020-08-03", end=DAY)
    assert_true_to(archive.rows(), listing.rows.loc["2020-01-01":DAY])


def test_a_start_in_the_future_is_no_outage(yahoo, archive, listing):
    assert list(archive.update(DAY, start="2020-07-01")) == ["AAA"]
    archive.update("2020-07-02", start="2020-07-01")
    assert len(archive.rows()) == 2


def test_a_redirect_to_another_host_goes_to_base_url(yahoo, archive, listing):
    elsewhere = yahoo.url.replace("127.0.0.1", "localhost")
    yahoo.script(Answer(302, headers={"Location": f"{elsewhere}/moved?a=1"}), path="/", times=1)
    assert archive.update(DAY) == {}
    assert ("GET", "/moved", {"a": "1"}, None) in yahoo.requests


def test_endless_redirects_are_an_outage(yahoo, archive, listing):
    yahoo.script(Answer(302, headers={"Location": "/v8/finance/chart/AAA"}))
    with pytest.raises(OutageError, match="too many redirects"):
        archive.update(DAY)


def test_the_consent_steps_go_to_base_url(yahoo, archive, listing):
    form = '<input name="csrfToken" value="t"><input name="sessionId" value="s">'
    yahoo.script(Answer(200, form), path="/consent")
    yahoo.script(Answer(401, "Invalid Crumb"), times=1)
    assert archive.update(DAY) == {}
    steps = {(request.method, request.path) for request in yahoo.requests}
    assert {("POST", "/v2/collectConsent"), ("GET", "/copyConsent")} <= steps


@pytest.mark.parametrize("failure", [DROPPED, RATE_LIMIT])
def test_prices_need_no_crumb(yahoo, archive, listing, failure, caplog):
    yahoo.script(failure, path="/v1/test/getcrumb")
    assert archive.update(DAY) == {}
    assert yahoo.charts == ["AAA"]
    assert not caplog.text


def test_reading_the_archive_does_not_load_yfinance():
    code = "import sys, label_pipeline.sources.yahoo.archive; sys.exit('yfinance' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
