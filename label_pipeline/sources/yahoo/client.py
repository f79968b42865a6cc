"""Chart requests through yfinance's HTTP client, which sees to cookies, crumbs and consent.

`Ticker.history` is passed over: it asks for each symbol's zone first, reports an outage as a
delisting, and replays old replies and errors from a cache.
"""

import atexit
import logging
import shutil
import tempfile
import time
from datetime import datetime
from functools import cache
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

import yfinance
from curl_cffi import CurlError
from curl_cffi.requests import Response, Session
from yfinance.data import YfData
from yfinance.exceptions import YFException, YFRateLimitError

from label_pipeline.sources.yahoo.reply import ServiceError

CHART_HOST = "https://query2.finance.yahoo.com"
CHART_PATH = "/v8/finance/chart/"
CHART_TIMEOUT = 10.0
# Cookie, crumb and consent calls hold a lock that all threads share, and charts may not need them.
HANDSHAKE_TIMEOUT = 3.0
HANDSHAKE_PAUSE = 20.0
MAX_REDIRECTS = 10
DAY_SECONDS = 86_400


class ChartClient:
    """May be used from several threads."""

    def __init__(self, base_url: str | None) -> None:
        _use_private_cache()
        self._session = _YahooSession(base_url)
        # Calling the class would return the one instance of the process, and replace its session.
        self._yahoo = type.__call__(YfData, session=self._session)
        logging.getLogger("yfinance").addFilter(_is_worth_showing)

    def get(self, symbol: str, first_day: int, now: datetime) -> tuple[int, bytes]:
        """The status and body of the daily chart from `first_day` to the present."""
        parameters = {
            "period1": (first_day - 1) * DAY_SECONDS,  # East of Greenwich a day starts earlier.
            # Every split that has rescaled the reply must be in it, whatever `now` says.
            "period2": int(max(now.timestamp(), time.time())) + 2 * DAY_SECONDS,
            "interval": "1d",
            "includePrePost": "false",
            "events": "div,splits,capitalGains",
        }
        url = f"{CHART_HOST}{CHART_PATH}{quote(symbol, safe='=')}"
        try:
            response = self._yahoo.get(url, params=parameters, timeout=CHART_TIMEOUT)
        except _FinalAnswer as answer:
            response = answer.response
        except YFRateLimitError:
            return 429, b""
        except (CurlError, OSError) as error:
            raise ServiceError(f"no answer: {str(error).partition('. See http')[0]}") from error
        except (YFException, LookupError, TypeError) as error:
            raise ServiceError(f"a cookie or consent step failed: {error!r}") from error
        return response.status_code, response.content

    def close(self) -> None:
        logging.getLogger("yfinance").removeFilter(_is_worth_showing)
        self._session.close()


class _FinalAnswer(Exception):
    """Keeps yfinance from renewing its cookie and asking again, which would change nothing."""

    def __init__(self, response: Response) -> None:
        self.response = response


class _YahooSession(Session[Response]):
    def __init__(self, base_url: str | None) -> None:
        super().__init__(impersonate="chrome")
        self._stand_in = base_url.rstrip("/") if base_url else None
        self._paused_until: dict[str, float] = {}

    def request(self, method: Any, url: str, *_: Any, **options: Any) -> Response:
        if CHART_PATH not in url:
            return self._handshake(method, url, options)
        response = self._send(method, url, options)
        if response.status_code in (400, 404) or response.status_code >= 500:
            raise _FinalAnswer(response)
        return response

    def _handshake(self, method: Any, url: str, options: dict[str, Any]) -> Response:
        if time.monotonic() < self._paused_until.get(url, 0):
            raise ConnectionError(f"{url} failed a moment ago")
        try:
            return self._send(method, url, options | {"timeout": HANDSHAKE_TIMEOUT})
        except CurlError:
            self._paused_until[url] = time.monotonic() + HANDSHAKE_PAUSE
            raise

    def _send(self, method: Any, url: str, options: dict[str, Any]) -> Response:
        if self._stand_in is None:
            return super().request(method, url, **options)
        # Redirects are followed here, since curl would follow them to the host that they name.
        options = options | {"allow_redirects": False}
        for _ in range(MAX_REDIRECTS):
            response: Response = super().request(method, _moved(url, self._stand_in), **options)
            location = response.headers.get("location")
            if response.status_code not in (301, 302, 303, 307, 308) or not location:
                response.url = url  # yfinance knows the consent page by its host.
                return response
            url, options = urljoin(url, location), options | {"params": None}
            if response.status_code < 307:
                method, options = "GET", options | {"data": None}
        raise ServiceError("too many redirects")


def _is_worth_showing(record: logging.LogRecord) -> bool:
    """yfinance reports a missing cookie before each request, though charts may not need one."""
    return "continuing without" not in record.getMessage()


def _moved(url: str, base_url: str) -> str:
    if url.startswith(f"{base_url}/"):
        return url
    parts = urlsplit(url)
    return f"{base_url}/{parts.path.lstrip('/')}{'?' if parts.query else ''}{parts.query}"


@cache
def _use_private_cache() -> None:
    """yfinance keeps its cookie in SQLite, which fails when processes share it."""
    folder = tempfile.mkdtemp(prefix="label-pipeline-yfinance-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    yfinance.set_tz_cache_location(folder)
