"""The files of one dataset, checked against its manifest."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from label_pipeline.core.blocks import Block
from label_pipeline.errors import StaleError
from label_pipeline.store.folder import Folder
from label_pipeline.store.manifest import Manifest, fingerprint, other_grain_error
from label_pipeline.store.parquet import decode
from label_pipeline.store.partitions import FILE_NAME, Grain

DELETED, ALTERED = "its file was deleted", "its file is corrupt or was changed"


class Dataset:
    def __init__(self, folder: Folder, name: str, grain: Grain) -> None:
        self.folder, self.name, self.grain = folder, name, grain
        self.manifest = Manifest.load(folder, name, grain)
        self.restamped = False

    def file(self, partition: int) -> str:
        return self.grain.file(self.name, partition)

    def read(self, partition: int) -> bytes:
        """The partition's file, only if it is the one that the manifest describes."""
        with suppress(FileNotFoundError):
            content = self.folder.read(self.file(partition))
            if fingerprint(content) == self.manifest.entries[partition].checksum:
                return content
        raise self.damage_error([partition])

    def block(self, partition: int, columns: Sequence[str]) -> Block:
        return decode(self.read(partition), columns)

    def damage_error(self, partitions: Iterable[int]) -> StaleError:
        return StaleError(
            f"{self.name} {self.grain.describe(partitions)}: the file is missing, corrupt or being "
            "rewritten. `label-pipeline run --verify` rebuilds it."
        )

    def inspect(self, *, verify: bool = False) -> tuple[dict[int, str], list[str]]:
        """The damaged partitions with the reason, and partition files that have no entry.

        Only a file whose stamp changed is read, unless `verify` asks for all.
        """
        stamps = self.folder.stamps_named(self.name, FILE_NAME)
        damaged = {}
        for partition, entry in self.manifest.entries.items():
            if not entry.checksum:
                continue
            stamp = stamps.pop(self.file(partition), None)
            if stamp is None:
                damaged[partition] = DELETED
            elif verify or stamp != entry.stamp:
                try:
                    self.read(partition)
                except StaleError:
                    damaged[partition] = ALTERED
                else:
                    self.restamped |= stamp != entry.stamp
                    entry.stamp = stamp
        return damaged, [name for name in stamps if self._is_partition_file(name)]

    def _is_partition_file(self, name: str) -> bool:
        match = re.fullmatch(rf"/(day|month|year)=[\d-]+/{FILE_NAME}", name[len(self.name) :])
        if match and match[1] != self.grain.name:
            raise other_grain_error(self.folder, match[1], self.grain)
        return match is not None
