"""Whether features and targets are still in the order of the labels that a splitter was given.

Splits are positions. Applied to rows in another order they purge nothing, and nothing else fails.
"""

from typing import Any

import numpy as np
import pandas as pd

from label_pipeline.training.panel import Flags, as_floats, find_column, row_count, take_rows

# A sort, shuffle or merge moves most rows, so a sample of values shows it.
SAMPLE_ROWS = 1000
KEYS = ("date", "symbol")
ADVICE = "Merge first, then take X, y and the splitter from that one frame."


class RowOrder:
    def __init__(self, labels: pd.DataFrame, trainable: Flags) -> None:
        self._index = labels.index
        rows = len(labels)
        self._sample = np.linspace(0, rows - 1, min(rows, SAMPLE_ROWS), dtype=np.int64)
        self._trainable = trainable[self._sample]
        self._values = {name: self._sampled(labels, name) for name in (*KEYS, "label")}

    def check(self, name: str, data: Any) -> None:
        if data is None:
            return
        if (rows := row_count(data)) != len(self._index):
            raise ValueError(
                f"{name} has {rows:,} rows, but the splitter's labels have {len(self._index):,}. "
                + ADVICE
            )
        if not isinstance(data, pd.DataFrame | pd.Series):
            return
        pairs = [(self._sampled(data, key), self._values[key]) for key in KEYS]
        agree = [own.equals(other) for own, other in pairs if own is not None and other is not None]
        if not all(agree) or (len(agree) < len(KEYS) and not data.index.equals(self._index)):
            raise ValueError(f"{name} is not in the order of the splitter's labels. {ADVICE}")

    def check_target(self, y: Any) -> None:
        """Also by value, since `reset_index` and arrays hide a new order. Recoding is allowed."""
        self.check("y", y)
        if y is None or self._values["label"] is None or np.ndim(y) != 1:
            return
        if (name := getattr(y, "name", None)) not in (None, "label"):
            return
        given = np.asarray(take_rows(y, self._sample))[self._trainable]
        codes, classes = pd.factorize(given)
        if name is None and not set(classes) <= {-1, 0, 1}:
            return
        label = as_floats(self._values["label"])[self._trainable]
        if any(np.ptp(codes[label == value]) for value in (-1, 0, 1) if value in label):
            raise ValueError(
                f"y is not in the order of the splitter's labels. {ADVICE} If y is a target of "
                "your own, pass it as a Series with another name than 'label'."
            )

    def _sampled(self, table: Any, name: str) -> "pd.Index[Any] | None":
        if name in table.index.names:  # Spares expanding a whole level.
            level: pd.Index[Any] = table.index[self._sample].get_level_values(name)
            return level
        values = find_column(table, name)
        return None if values is None else pd.Index(values.array[self._sample])
