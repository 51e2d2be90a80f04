import pytest

from mjx_envs.bodies.model import load_model


@pytest.fixture(scope="session")
def leg(tmp_path_factory):
    """The synthetic leg's file, and the body that it becomes."""
    from tests.mjx_envs.opensim import synthetic

    path = synthetic.saved(synthetic.leg(), tmp_path_factory.mktemp("leg") / "leg.osim")
    return path, load_model(path)
