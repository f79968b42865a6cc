"""Drive an archive against the fake server, and look at what it holds."""

import numpy as np
import pandas as pd

from label_pipeline.config.sources import YahooSource
from label_pipeline.sources.yahoo.archive import archived_files, scan_archive
from label_pipeline.sources.yahoo.update import update_archive
from label_pipeline.store.folder import LocalFolder

TRADED = ["open", "high", "low", "close", "volume", "dividend", "split"]


class Archive:
    def __init__(self, yahoo, root):
        self.yahoo, self.root, self.folder = yahoo, root, LocalFolder(root)
        self.progress = []

    def update(
        self, day=None, *, symbols=None, start="2020-01-01", end=None, refetch=None, **overrides
    ):
        """As of the evening of `day`, the calendar's last session; without it, as the clock is."""
        if day:
            self.yahoo.set_time(day)
        source = YahooSource(symbols=symbols or tuple(self.yahoo.listings), base_url=self.yahoo.url)
        arguments = {
            "start": _date(start),
            "end": _date(end),
            "now": self.yahoo.now,
            "last_session": _date(day),
            "refetch": refetch and tuple(map(_date, refetch)),
            "stored": _not_needed,
            "stored_symbols": (),
            "progress": lambda *counts: self.progress.append(counts),
        }
        return update_archive(source, self.folder, **arguments | overrides)

    def fresh(self, day, **options):
        """Another archive, loaded in one go."""
        other = Archive(self.yahoo, self.root.with_name(f"fresh-{len(self.yahoo.requests)}"))
        other.update(day, **options)
        return other

    def stamps(self):
        return archived_files(self.folder)

    def frame(self):
        chunks = scan_archive(self.folder, list(self.stamps()))
        return pd.concat(
            [
                pd.DataFrame({"date": c.times.view("M8[us]"), "symbol": c.symbols[0], **c.values})
                for c in chunks
            ],
            ignore_index=True,
        )

    def rows(self, symbol="AAA"):
        frame = self.frame()
        return frame[frame["symbol"] == symbol].drop(columns="symbol").set_index("date")


def _date(day):
    return pd.Timestamp(day).date() if day else None


def _not_needed():
    raise AssertionError("the prices dataset was read though the archive is whole")


def assert_identical(actual, expected):
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def assert_true_to(rows, traded):
    """`rows` hold what was `traded`, and their returns are those of Yahoo's published method."""
    traded = traded.dropna(subset="close")
    assert list(rows.index) == list(traded.index)
    np.testing.assert_allclose(rows[TRADED[:4]], traded[TRADED[:4]], rtol=1e-6)
    np.testing.assert_allclose(rows["volume"], traded["volume"], atol=10)
    np.testing.assert_allclose(rows[TRADED[5:]], traded[TRADED[5:]], rtol=1e-4)
    growth = traded["close"] / (traded["close"].shift() / traded["split"] - traded["dividend"])
    np.testing.assert_allclose(rows["adj_close"] / rows["adj_close"].shift(), growth, rtol=1e-6)
