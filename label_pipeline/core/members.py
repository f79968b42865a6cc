"""Python lists of the columns in a tail.

There are millions of entries, and no other thread can help with them. NumPy's `take` and `tolist`
visit each three times and cost as much as all the arithmetic, so a kernel fills the lists through
CPython's stable interface instead.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types

from label_pipeline.core.batch import Floats, Ints
from label_pipeline.core.jit import bare_kernel, locked_kernel

_OBJECT, _SIZE = types.voidptr, types.intp
_new_list = types.ExternalFunction("PyList_New", types.uintp(_SIZE))
_add_reference = types.ExternalFunction("Py_IncRef", types.void(_OBJECT))
_give_item = types.ExternalFunction("PyList_SetItem", types.intc(_OBJECT, _SIZE, _OBJECT))


class Members:
    def __init__(self, names: Sequence[Any]) -> None:
        self._names = tuple(names)  # Keeps the addresses valid.
        self._addresses = np.fromiter(map(id, self._names), np.uintp)

    def by_row(self, labels: Floats, side: float) -> list[Any]:
        """For each row, the list of the names whose label is `side`."""
        if labels.shape[1] != len(self._names):
            raise ValueError("there must be one name for each column")
        found, ends = np.empty(labels.size + 1, np.uintp), np.empty(len(labels), np.int64)
        _find(labels, side, self._addresses, found, ends)
        lists = [None] * len(labels)
        if not _fill(np.uintp(id(lists)), found, ends):
            raise MemoryError
        return lists


@bare_kernel
def _find(labels: Floats, side: float, addresses: Any, found: Any, ends: Ints) -> None:
    count = 0
    for i in range(labels.shape[0]):
        for j in range(labels.shape[1]):
            found[np.uintp(count)] = addresses[j]
            count += labels[i, j] == side
        ends[i] = count


@locked_kernel
def _fill(lists: Any, found: Any, ends: Ints) -> bool:
    for i in range(len(ends)):
        row = found[ends[i - 1] if i else 0 : ends[i]]
        members = _new_list(len(row))
        if not members:
            return False
        for k in range(len(row)):
            _add_reference(row[k])
            _give_item(members, k, row[k])
        _give_item(lists, i, members)
    return True
