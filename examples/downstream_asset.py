"""An asset of your own that depends on a label set.

In a folder made by `label-pipeline init`: `dagster dev -f path/to/downstream_asset.py`.
"""

from pathlib import Path

import dagster as dg

from label_pipeline import load_labels
from label_pipeline.defs import build_definitions

CONFIG = Path("labels.toml").absolute()


@dg.asset(deps=[dg.AssetKey(["labels", "quarter_tails"])])
def tail_members() -> dg.MaterializeResult:
    """Every date and stock in a tail, as one CSV file."""
    # Raises if the labels are stale, so this asset is never built on old ones.
    labels = load_labels("quarter_tails", config=CONFIG)
    tails = labels.loc[labels["trainable"], ["date", "symbol", "label", "label_end"]]
    tails.to_csv(CONFIG.with_name("tail_members.csv"), index=False)
    return dg.MaterializeResult(metadata={"dagster/row_count": len(tails)})


defs = dg.Definitions.merge(build_definitions(CONFIG), dg.Definitions(assets=[tail_members]))
