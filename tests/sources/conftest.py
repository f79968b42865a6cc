import pytest


@pytest.fixture
def write(tmp_path):
    """Write a small file, in which `|` stands for a line end."""

    def write(text, name="ACME.csv", encoding="utf-8", newline="\n"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((text.replace("|", newline) + newline).encode(encoding))
        return path

    return write
