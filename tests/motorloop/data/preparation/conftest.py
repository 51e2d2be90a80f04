import pytest

from tests.motorloop.data.preparation.lab import Lab


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)
