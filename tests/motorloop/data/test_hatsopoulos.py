"""The published reaches, and synthetic files in their layout."""

import numpy as np
import pytest

from mjx_envs.core.errors import MotorloopError
from motorloop.config.data import HatsopoulosData
from motorloop.data.hatsopoulos import read_hatsopoulos
from tests.mjx_envs.small_task import CENTER, PLANE


def read(path):
    return read_hatsopoulos(path, 0.05, 0.3, "hand", CENTER, PLANE)


def contents():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, 8, 121))
    return {"xhandposition": x, "yhandposition": y, "firing_rate": 40 * random.random((3, 121, 8))}


def test_a_dict_that_numpy_saved_is_cropped_scaled_and_placed(tmp_path):
    np.save(tmp_path / "a.npy", saved := contents())
    third = read(tmp_path / "a.npy").conditions[3]
    assert (third.name, third.onset, len(third.markers.values)) == ("deg135", 0.4, 121)
    y = saved["yhandposition"][3, 30:]
    np.testing.assert_allclose(third.markers.values[:91, 0, 1], 0.25 + 0.05 * (y - y[0]))
    assert np.abs(np.diff(third.markers.values[-2:], axis=0)).max() < 1e-3
    rates = saved["firing_rate"][2, 30:]
    np.testing.assert_allclose(third.neurons.values[:, 2], rates[:, 3] / (np.ptp(rates) + 5))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"firing_rate": np.ones((3, 8, 121))}, r"'firing_rate'.*'neurons', 121, 8"),
        ({"xhandposition": None}, "'xhandposition'"),
        ({"yhandposition": np.full((8, 121), np.nan)}, "finite"),
        ({"note": print}, "refused"),
        ({"note": np.array([{}, {}])}, "refused"),
    ],
)
def test_another_file_is_refused_with_the_cause(tmp_path, change, message):
    np.save(tmp_path / "a.npy", contents() | change)
    with pytest.raises(MotorloopError, match=message):
        read(tmp_path / "a.npy")


def test_a_plain_array_or_text_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.ones(3))
    (tmp_path / "b.npy").write_text("x,y")
    for name, message in (("a.npy", "a.npy: "), ("b.npy", "not a NumPy")):
        with pytest.raises(MotorloopError, match=message):
            read(tmp_path / name)


def test_the_published_reaches_go_where_their_names_say(data_root):
    movements = read(data_root / "reaching" / "hatsopoulos" / HatsopoulosData(scale=1).file)
    for condition in movements.conditions:
        path = condition.markers.values[:, 0] - CENTER
        turn = np.exp(1j * np.radians(int(condition.name.removeprefix("deg"))))
        assert abs(np.angle((path[-1, 0] + 1j * path[-1, 1]) / turn, deg=True)) < 6
        assert np.linalg.norm(path[40]) < 1e-3 < 5e-3 < np.linalg.norm(path[60])
        assert condition.neurons.values.shape == (91, 141)
