"""Writes this version's stores, once for each format: `python -m tests.stores.write`."""

import shutil
from datetime import date
from pathlib import Path

from label_pipeline.schemas import FORMAT_VERSION
from tests.fake_yahoo import FakeYahoo, loopback_only, random_walk
from tests.projects import TAILS, Project, ragged, sessions

STORES = Path(__file__).parent


def write(folder):
    folder.mkdir()  # A released store is never written again.
    days = sessions("2020-01-01", "2020-02-28")
    settings = {"end": date(2020, 2, 29), "labels": {"tails": TAILS}}
    files = Project(folder / "files", **settings)
    files.write(ragged(days, 5), "all.csv")
    files.run()
    with FakeYahoo() as server, loopback_only():
        events = {"splits": {"2020-02-03": 2}, "dividends": {"2020-01-15": 0.5}}
        for seed, symbol in enumerate(["AAA", "BRK-B", "^IDX"]):
            server.add(symbol, random_walk(days[0], days[-1], seed, **events).loc[days])
        server.set_time("2020-02-28")
        source = {"kind": "yahoo", "symbols": list(server.listings), "base_url": server.url}
        yahoo = Project(folder / "yahoo", source=source, **settings)
        yahoo.run(now=server.now)
        yahoo.configure(source=source | {"base_url": "http://127.0.0.1:1"})
    for project in (files, yahoo):
        for transient in ("locks", "tmp"):
            shutil.rmtree(project.output / "_meta" / transient)


if __name__ == "__main__":
    write(STORES / f"format-{FORMAT_VERSION}")
