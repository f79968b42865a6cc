"""The disk cache of compiled kernels, in place of Numba's own.

Numba's misses an edit to a callee in another file, fails at import where nothing is writable, can
mix up two signatures that two processes save at once, and loads the whole compiler before it reads.
Here each kernel and signature is one file, named by everything that went into it.
"""

import hashlib
import os
import pickle
import stat
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import EnumMeta
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache:
    """Has the methods that Numba's dispatcher calls. Trouble with a file only costs a compile."""

    cache_path = None

    def __init__(self, function: Any, options: Mapping[str, object]) -> None:
        self._function, self._options = function, options

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._file_name(signature, context.codegen())
        for folder in _folders():
            with suppress(OSError):
                content = (folder / name).read_bytes()
                checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if checksum == hashlib.sha256(payload).digest():
                    if self._options.get("_nrt", True):
                        rtsys.initialize(context)
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # Addresses that hold only in this process.
            return
        name, payload = self._file_name(signature, compiled.codegen), dumps(compiled._reduce())
        for folder in _folders():
            draft = folder / f"{name}.{os.urandom(8).hex()}"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                draft.replace(folder / name)
                return
            except OSError:
                with suppress(OSError):
                    draft.unlink()

    def _file_name(self, signature: Any, codegen: Any) -> str:
        versions = sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK
        target = self._options, signature, codegen.magic_tuple()
        recipe = repr((versions, target, list(_ingredients(self._function, set()))))
        digest = hashlib.sha256(recipe.encode()).hexdigest()[:32]
        return f"{self._function.__name__.lstrip('_')}-{digest}.kernel"


def _ingredients(value: Any, seen: set[FunctionType]) -> Iterator[object]:
    """The loaded code and constants that a function reaches, whatever is now on disk."""
    value = getattr(value, "py_func", value)
    if isinstance(value, FunctionType):
        yield value.__module__, value.__qualname__
        if value not in seen:
            seen.add(value)
            yield value.__defaults__
            for cell in value.__closure__ or ():
                yield from _ingredients(cell.cell_contents, seen)
            yield from _code_ingredients(value.__code__, value.__globals__, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif isinstance(value, EnumMeta):
        yield value.__members__
    else:
        yield (value.dtype, value.tolist()) if isinstance(value, np.ndarray) else value


def _code_ingredients(
    code: CodeType, names: Mapping[str, Any], seen: set[FunctionType]
) -> Iterator[object]:
    yield code.co_code, code.co_names
    for constant in code.co_consts:
        nested = isinstance(constant, CodeType)
        yield from _code_ingredients(constant, names, seen) if nested else [constant]
    for name in code.co_names:
        yield from _ingredients(names.get(name), seen)


def _folders() -> Iterator[Path]:
    """All are read, so an install can come compiled; the first that is writable is written."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, "label-pipeline")
    else:
        yield Path(__file__).parent / "__pycache__"
        user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
        if user_cache.is_absolute():
            yield user_cache / "label-pipeline"
    if private := _private_temporary_folder():
        yield private


def _private_temporary_folder() -> Path | None:
    """Kernels are code, so a folder that someone else could write to will not do."""
    try:
        folder = Path(tempfile.gettempdir(), f"label-pipeline-kernels-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
    except (AttributeError, OSError):  # Windows has no getuid.
        return None
    ours = stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid()
    return folder if ours and not found.st_mode & 0o077 else None
