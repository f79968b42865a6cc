import os
from pathlib import Path

import pytest

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
for name in ("DAGSTER_HOME", "LABEL_PIPELINE_CONFIG"):
    os.environ.pop(name, None)


@pytest.fixture(scope="session")
def shared_data():
    """Real files that may not be redistributed, in a folder beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real files in ../shared/data")
    return folder
