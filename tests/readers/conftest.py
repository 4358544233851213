import pytest

import scopescore
from scopescore.readers.text import bulk, table


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as a file's content."""

    def read(content, **settings):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return scopescore.read(path, **settings)

    return read


@pytest.fixture(params=["row by row", "in bulk"])
def either_way(request, monkeypatch):
    """Runs a test as small files are read, and as large ones are, in many blocks."""
    if request.param == "in bulk":
        monkeypatch.setattr(table, "SMALL_BYTES", 0)
        monkeypatch.setattr(bulk, "BLOCK_BYTES", 24)
