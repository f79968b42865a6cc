"""Partitions, numbered from 1970, and their names."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Literal

import numpy as np

from label_pipeline.core.batch import Ints
from label_pipeline.core.sessions import day_date, day_number

FILE_NAME = "part.parquet"


@dataclass(frozen=True)
class Grain:
    name: Literal["day", "month", "year"]

    @property
    def _unit(self) -> str:
        return f"M8[{self.name[0].upper()}]"

    def of_days(self, days: Ints) -> Ints:
        return days.view("M8[D]").astype(self._unit).view(np.int64)

    def of_day(self, day: int) -> int:
        return int(self.of_days(np.array([day], np.int64))[0])

    def of_date(self, day: date) -> int:
        return self.of_day(day_number(day))

    def covering(self, first: date, last: date) -> range:
        return range(self.of_date(first), self.of_date(last) + 1)

    def days(self, partition: int) -> tuple[int, int]:
        """The partition's first and last day."""
        edges = np.array([partition, partition + 1], np.int64).view(self._unit).astype("M8[D]")
        first, following = edges.view(np.int64).tolist()
        return first, following - 1

    def first_date(self, partition: int) -> date:
        return day_date(self.days(partition)[0])

    def label(self, partition: int) -> str:
        return _label(self.name, partition)

    def file(self, dataset: str, partition: int) -> str:
        return f"{dataset}/{self.name}={_label(self.name, partition)}/{FILE_NAME}"

    def describe(self, partitions: Iterable[int], most: int = 4) -> str:
        """Such as `2020-01 to 2020-03, 2021-07`."""
        spans = [
            self.label(first) + (f" to {self.label(stop - 1)}" if stop - first > 1 else "")
            for first, stop in runs(partitions)
        ]
        more = f" and {len(spans) - most} more ranges" if len(spans) > most else ""
        return ", ".join(spans[:most]) + more


@cache
def _label(grain: str, partition: int) -> str:
    if grain == "day":
        return day_date(partition).isoformat()
    if grain == "month":
        return f"{1970 + partition // 12}-{partition % 12 + 1:02}"
    return str(1970 + partition)


def runs(numbers: Iterable[int]) -> list[list[int]]:
    """The numbers as sorted half-open ranges."""
    found: list[list[int]] = []
    for number in sorted(numbers):
        if found and found[-1][1] == number:
            found[-1][1] += 1
        else:
            found.append([number, number + 1])
    return found
