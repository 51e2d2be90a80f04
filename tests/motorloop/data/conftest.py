import pytest

from motorloop.data.reading import read_recording


@pytest.fixture
def read_text(tmp_path):
    def read(text, kind=None, suffix=".csv", **options):
        path = tmp_path / f"trial{suffix}"
        path.write_bytes(text.encode())
        return read_recording(path, kind, **options)

    return read
