import shutil

import pytest

from tests.motorloop.wanderer import NUDGE, train


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """A run in a folder whose name Orbax would misread."""
    return train(NUDGE, out=tmp_path_factory.mktemp("awkward") / "[2024] a\\b*" / "run?")


@pytest.fixture(scope="session")
def whole(awkward, tmp_path_factory):
    """A run that nothing has happened to."""
    return shutil.copytree(awkward, tmp_path_factory.mktemp("whole") / "run")


@pytest.fixture
def run(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / "run")
