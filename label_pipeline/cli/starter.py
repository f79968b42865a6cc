"""The starter project that `init` writes."""

from pathlib import Path

from label_pipeline.errors import ConfigError

FILES = ("labels.toml", "data/sample_prices.csv", "data/sample_sectors.csv", "data/README.md")


def write_starter(folder: Path) -> list[Path]:
    """Write the files that are not there yet. No file is ever replaced."""
    package = Path(__file__).resolve().parents[1]
    # A wheel carries a copy of what a checkout has at its root.
    origin = package / "starter" if (package / "starter").is_dir() else package.parent
    contents = {folder / name: (origin / name).read_bytes() for name in FILES}
    different = [p for p, content in contents.items() if p.exists() and p.read_bytes() != content]
    if taken := [path for path in different if path.suffix != ".md"]:
        raise ConfigError(f"{taken[0]} already exists. Move it, or give `init` another folder.")
    new = [path for path in contents if not path.exists()]
    for path in new:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents[path])
    return new
