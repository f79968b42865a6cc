"""What has been asked for already, which rows cannot show: a stock may list late or delist early.

It only saves requests, so a lost or damaged record costs one full fetch and nothing else.
"""

from typing import NamedTuple

import orjson

from label_pipeline.sources.yahoo.archive import ARCHIVE
from label_pipeline.store.folder import Folder

COVERAGE_FILE = f"{ARCHIVE}/coverage.json"


class Coverage(NamedTuple):
    first_day: int
    settled_day: int  # Rows up to here were last fetched after Yahoo had time to fill them in.
    rows: int  # An archive file with fewer is not the one that this describes.


def load_coverage(folder: Folder) -> dict[str, Coverage]:
    try:
        record = orjson.loads(folder.read(COVERAGE_FILE))
        return {symbol: Coverage(*map(int, fields)) for symbol, fields in record.items()}
    except (FileNotFoundError, ValueError, TypeError, AttributeError):
        return {}


def save_coverage(folder: Folder, coverage: dict[str, Coverage]) -> None:
    if coverage != load_coverage(folder):
        folder.write(COVERAGE_FILE, orjson.dumps(coverage, default=list))
