"""The output location: a local folder or an fsspec URL, where files appear whole or not at all."""

import os
import shutil
import tempfile
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from label_pipeline.errors import ConfigError, StoreError

META = "_meta"
Bytes = bytes | memoryview


def local_stamp(path: str | Path) -> str:
    """Changes whenever the file does: unlike its mtime, a copy cannot preserve its ctime."""
    status = os.stat(path)
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class Folder(ABC):
    """Names are relative, with forward slashes. A missing file raises FileNotFoundError."""

    root: str

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    @abstractmethod
    def write(self, name: str, content: Bytes, *, durable: bool = False) -> str:
        """Replace the file in one step, and give its stamp. `durable` also survives power loss."""

    @abstractmethod
    def publish(self, scratch_file: Path, name: str) -> str:
        """Like `write`, for a file made in a `scratch` folder."""

    @abstractmethod
    def remove(self, name: str) -> None:
        """Remove the file if it is there."""

    @abstractmethod
    def stamp(self, name: str) -> str: ...

    @abstractmethod
    def stamps(self, prefix: str) -> dict[str, str]:
        """The stamp of every file below the folder `prefix`, by name."""

    def stamps_named(self, prefix: str, file_name: str) -> dict[str, str]:
        """Those of `stamps` that have this name and lie in a folder directly below `prefix`."""
        found = self.stamps(prefix).items()
        return {n: s for n, s in found if n[len(prefix) + 1 :].partition("/")[2] == file_name}

    @abstractmethod
    def lock(self, name: str) -> AbstractContextManager[object]:
        """Wait until no other process holds the lock `name`."""

    def busy(self) -> bool:
        """Whether any process holds a lock."""
        return False

    @abstractmethod
    def scratch(self, owner: str) -> AbstractContextManager[Path]:
        """An empty local folder for the holder of the lock `owner`."""

    def locate(self, name: str) -> str:
        return f"{self.root}/{name}"


class LocalFolder(Folder):
    def __init__(self, root: str | Path) -> None:
        self.root = str(root)

    def read(self, name: str) -> bytes:
        with open(self.locate(name), "rb", buffering=0) as file:
            return file.read()

    def write(self, name: str, content: Bytes, *, durable: bool = False) -> str:
        # Named after its target, so that the next attempt replaces what a killed one left.
        temporary = self.locate(f"{META}/tmp/{uuid.uuid5(uuid.NAMESPACE_URL, name)}")
        os.makedirs(os.path.dirname(temporary), exist_ok=True)
        try:
            with open(temporary, "wb") as file:
                file.write(content)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            return self.publish(Path(temporary), name)
        except BaseException:
            Path(temporary).unlink(missing_ok=True)
            raise

    def publish(self, scratch_file: Path, name: str) -> str:
        target = self.locate(name)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.replace(scratch_file, target)
        return local_stamp(target)

    def remove(self, name: str) -> None:
        path = Path(self.locate(name))
        path.unlink(missing_ok=True)
        with suppress(OSError):  # The folder holds other files, or is gone already.
            path.parent.rmdir()

    def stamp(self, name: str) -> str:
        return local_stamp(self.locate(name))

    def stamps(self, prefix: str) -> dict[str, str]:
        found: dict[str, str] = {}
        with suppress(FileNotFoundError), os.scandir(self.locate(prefix)) as entries:
            for entry in entries:
                name = f"{prefix}/{entry.name}"
                if entry.is_dir():
                    found.update(self.stamps(name))
                else:
                    with suppress(FileNotFoundError):
                        found[name] = local_stamp(entry.path)
        return found

    def stamps_named(self, prefix: str, file_name: str) -> dict[str, str]:
        # Listing each of thousands of folders would be most of a nightly run's work.
        found: dict[str, str] = {}
        with suppress(FileNotFoundError):
            for child in os.listdir(self.locate(prefix)):
                name = f"{prefix}/{child}/{file_name}"
                try:
                    found[name] = local_stamp(f"{self.root}/{name}")
                except (FileNotFoundError, NotADirectoryError):
                    continue
        return found

    def lock(self, name: str) -> AbstractContextManager[object]:
        return FileLock(self.locate(f"{META}/locks/{name}.lock"))

    def busy(self) -> bool:
        try:
            for name in self.stamps(f"{META}/locks"):
                with FileLock(self.locate(name), blocking=False):
                    pass
        except Timeout:
            return True
        return False

    @contextmanager
    def scratch(self, owner: str) -> Iterator[Path]:
        path = Path(self.locate(f"{META}/tmp/{owner}"))
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(parents=True)
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)


class RemoteFolder(Folder):
    """An object store. It has no locks, so Dagster's run queue must admit one run at a time."""

    def __init__(self, url: str) -> None:
        from fsspec.core import url_to_fs

        self.root = url.rstrip("/")
        try:
            self._files, self._base = url_to_fs(self.root, use_listings_cache=False)
        except ImportError as error:
            advice = "for s3://, install the s3 extra"
            raise ConfigError(f"output = {url!r}: {error} ({advice})") from error
        except ValueError as error:
            raise ConfigError(f"output = {url!r}: {error}") from error

    def read(self, name: str) -> bytes:
        return bytes(self._call("cat_file", name))

    def write(self, name: str, content: Bytes, *, durable: bool = False) -> str:
        self._call("pipe_file", name, bytes(content))
        return self.stamp(name)

    def publish(self, scratch_file: Path, name: str) -> str:
        return self.write(name, scratch_file.read_bytes())

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._call("rm_file", name)

    def stamp(self, name: str) -> str:
        return self._stamp(self._call("info", name))

    def stamps(self, prefix: str) -> dict[str, str]:
        found = self._call("find", f"{prefix}/", detail=True)
        return {path[len(self._base) + 1 :]: self._stamp(info) for path, info in found.items()}

    def lock(self, name: str) -> AbstractContextManager[object]:
        return nullcontext()

    @contextmanager
    def scratch(self, owner: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="label-pipeline-") as path:
            yield Path(path)

    def _call(self, method: str, name: str, *arguments: Any, **options: Any) -> Any:
        try:
            return getattr(self._files, method)(f"{self._base}/{name}", *arguments, **options)
        except FileNotFoundError:
            raise
        except Exception as error:  # Each store's client has errors of its own.
            raise StoreError(
                f"{self.locate(name)}: {error}. Check the address, and the credentials in the "
                "environment."
            ) from None

    @staticmethod
    def _stamp(info: dict[str, object]) -> str:
        marks = (info.get(key) for key in ("ETag", "etag", "mtime", "created"))
        return f"{info['size']}:{next(filter(None, marks), '')}"


def open_folder(output: str) -> Folder:
    return RemoteFolder(output) if "://" in output else LocalFolder(output)
