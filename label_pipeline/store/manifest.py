"""The record of what each partition of a dataset holds and what it was made from."""

from dataclasses import dataclass, field
from typing import Any

import orjson
import xxhash

from label_pipeline.errors import ConfigError, StoreError
from label_pipeline.schemas import FORMAT_VERSION
from label_pipeline.store.folder import META, Folder
from label_pipeline.store.partitions import Grain

MANIFESTS = f"{META}/manifests"
Reach = tuple[int, int | None]  # First and last partition; None is "however many there are".


def fingerprint(*parts: Any) -> str:
    """Of text, or of anything contiguous in memory."""
    digest = xxhash.xxh3_64()
    for part in parts:
        digest.update(part.encode() if isinstance(part, str) else part)
        digest.update(b"\0")
    return digest.hexdigest()


@dataclass(slots=True)
class Entry:
    """One built partition. One without bars has no file, and an empty `content`."""

    rows: int = 0
    content: str = ""  # Fingerprint of the rows, whatever their encoding.
    checksum: str = ""  # Fingerprint of the file's bytes.
    stamp: str = ""  # While the file's stamp is this, its bytes need no checking.
    reach: Reach = (0, 0)  # The upstream partitions that it read.
    inputs: str = ""  # Fingerprint of their contents and of the state it started from.
    side: list[str | None] = field(default_factory=list)  # Those of `Recipe.side`.
    state: str = ""  # Fingerprint of the state that it left.
    checkpoint: bool = False  # Whether that state is saved.
    facts: dict[str, Any] = field(default_factory=dict)  # Counts, for summaries and checks.


@dataclass
class Manifest:
    dataset: str
    grain: Grain
    parameters: dict[str, Any] | None = None  # None until the first build.
    entries: dict[int, Entry] = field(default_factory=dict)
    source: dict[str, Any] = field(default_factory=dict)  # For prices: what was read.

    @classmethod
    def load(cls, folder: Folder, dataset: str, grain: Grain) -> "Manifest":
        """A missing or unreadable manifest vouches for nothing, so it loads as an empty one."""
        try:
            stored = orjson.loads(folder.read(f"{MANIFESTS}/{dataset}.json"))
            if stored["format"] > FORMAT_VERSION:
                raise StoreError(
                    f"{folder.root} was written in format {stored['format']} by a newer "
                    "label-pipeline. Upgrade to open it."
                )
            entries = {number: Entry(*fields) for number, *fields in stored["entries"]}
            manifest = cls(dataset, grain, stored["parameters"], entries, stored["source"])
            stored_grain = stored["partition"]
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return cls(dataset, grain)
        if stored_grain != grain.name:
            raise other_grain_error(folder, stored_grain, grain)
        return manifest

    def save(self, folder: Folder) -> None:
        stored = {
            "format": FORMAT_VERSION,
            "partition": self.grain.name,
            "parameters": self.parameters,
            "source": self.source,
            "entries": [
                (number, e.rows, e.content, e.checksum, e.stamp, e.reach, e.inputs, e.side,
                 e.state, e.checkpoint, e.facts)
                for number, e in sorted(self.entries.items())
            ],
        }  # fmt: skip
        folder.write(f"{MANIFESTS}/{self.dataset}.json", orjson.dumps(stored))

    @property
    def rows(self) -> int:
        return sum(entry.rows for entry in self.entries.values())

    def totals(self, fact: str) -> dict[str, int]:
        """A fact that holds counts by name, summed over the partitions."""
        totals: dict[str, int] = {}
        for entry in self.entries.values():
            for name, count in entry.facts.get(fact, {}).items():
                totals[name] = totals.get(name, 0) + count
        return totals


def recorded_datasets(folder: Folder) -> list[str]:
    names = folder.stamps(MANIFESTS)
    return sorted(name[len(MANIFESTS) + 1 :].removesuffix(".json") for name in names)


def other_grain_error(folder: Folder, stored: str, grain: Grain) -> ConfigError:
    return ConfigError(
        f'{folder.root} is partitioned by {stored}, not by {grain.name}. Set partition = "{stored}"'
        f" again, or choose a new output; copy {META}/yahoo into it first to keep Yahoo prices."
    )
