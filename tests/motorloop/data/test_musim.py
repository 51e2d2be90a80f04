import pickle
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from mjx_envs.core.errors import MotorloopError
from motorloop.data.musim import read_musim

PATH = np.arange(15.0).reshape(1, 3, 5)
KINEMATICS = {"marker_names": ["hand"], "train": {0: PATH, 1: PATH}, "test": {0: PATH}}
FIRING = np.arange(10.0).reshape(5, 2)
UNMOVED = {"rate": 100.0, "scale": [1], "center": [[0, 0, 0]], "origin": (0, 0, 0)}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("musim")

    def write(name, contents):
        if contents is None:
            return None
        path = folder / f"{name}.pkl"
        path.write_bytes(pickle.dumps(contents))
        return path

    def from_contents(kinematics=KINEMATICS, neurons=None, stimulus=None, **settings):
        return read_musim(
            write("kinematics", kinematics),
            neurons=write("neurons", neurons),
            stimulus=write("stimulus", stimulus),
            **UNMOVED | settings,
        )

    return from_contents


def only(recording, **others):
    return {"marker_names": ["hand"], "train": {0: recording}} | others


def replaced(array, index, value):
    changed = array.copy()
    changed[index] = value
    return changed


def names(movements):
    return [condition.name for condition in movements.conditions]


def test_the_monkey_cycles_on_its_published_circle(data_root):
    movements = read_musim(
        data_root / "musim/kinematics_data/kinematics.pkl",
        neurons=data_root / "musim/nusim_neural_data/neural_activity.pkl",
        stimulus=None,
        rate=1000,
        scale=[26.3157894737],
        center=[[0.06, 0.083, 0]],
        origin=(0.1, 0.1, 0.85),
    )
    assert movements.marker_names == ("hand",)
    assert movements.recorded_axes.tolist() == [[True, False, True]]
    assert names(movements) == ["train_0", "train_1", "train_2", "train_3", "test_0", "test_1"]
    lengths = [702, 803, 932, 1319, 619, 1106]
    for condition, samples in zip(movements.conditions, lengths, strict=True):
        offset = condition.markers.values[:, 0] - (0.16, 0.1, 0.933)
        np.testing.assert_allclose(np.hypot(offset[:, 0], offset[:, 2]), 0.038, atol=1e-5)
        assert not offset[:, 1].any()
        assert condition.markers.period == condition.neurons.period == samples / 1000
        assert condition.neurons.values.shape == (samples, 49)
    assert max(condition.neurons.values.max() for condition in movements.training) == 1


@given(st.integers(1, 4), st.integers(2, 6), st.booleans(), st.data())
def test_each_marker_is_placed_in_the_world(read, markers, samples, one_for_all, data):
    def draw(shape, low=-10):
        return data.draw(hnp.arrays(float, shape, elements=st.floats(low, 10), fill=st.nothing()))

    entries = 1 if one_for_all else markers
    recording, origin = draw((markers, 3, samples)), draw(3)
    scale, center = draw(entries, low=0.5), draw((entries, 3))
    kinematics = only(recording, marker_names=[f"m{index}" for index in range(markers)])
    world = read(kinematics, scale=scale, center=center, origin=origin).conditions[0].markers.values
    assert world.shape == (samples, markers, 3)
    for marker, sample in np.ndindex(markers, samples):
        x, y, z = recording[marker, :, sample] / scale[marker % entries] + center[marker % entries]
        np.testing.assert_allclose(world[sample, marker] - origin, (x, z, y), atol=1e-12)


def test_an_absent_coordinate_is_fixed_and_other_nans_are_gaps(read):
    planar = replaced(PATH, np.s_[0, 2], np.nan)
    conditions = {0: replaced(planar, np.s_[0, 1, 3], np.nan), 1: replaced(planar, (0, 0), np.nan)}
    movements = read(only(None, train=conditions), center=[[0, 0, 0.5]], origin=(0, 2, 0))
    assert movements.recorded_axes.tolist() == [[True, False, True]]
    first, second = (condition.markers.values[:, 0] for condition in movements.conditions)
    assert (first[:, 1] == 2.5).all() and (second[:, 1] == 2.5).all()
    assert np.argwhere(np.isnan(first)).tolist() == [[3, 2]]
    assert np.isnan(second[:, 0]).all()


@given(st.permutations([0, 1, 2, 10]), st.sampled_from([int, str, float, np.int64, np.uint8]))
def test_conditions_are_ordered_by_their_keys(read, order, key):
    conditions = {key(number): PATH + number for number in order}
    movements = read({"test": {key(0): PATH}, "train": conditions, "marker_names": ("hand",)})
    assert names(movements) == ["train_0", "train_1", "train_2", "train_10", "test_0"]
    assert [condition.markers.values[0, 0, 0] for condition in movements.training] == [0, 1, 2, 10]


def test_conditions_may_have_words_for_keys(read):
    movements = read(only(None, train={"slow": PATH, 3: PATH, "fast": PATH}))
    assert names(movements) == ["train_3", "train_fast", "train_slow"]


@pytest.mark.parametrize(
    "kinematics",
    [
        only(PATH.tolist()),
        only([list(PATH[0])]),
        only(PATH.astype(np.float32)),
        only(PATH.astype(np.int16)),
        only(np.asfortranarray(PATH)),
        only(PATH, test={}),
        only(PATH, test=None),
        only(PATH, marker_names="hand"),
        only(PATH, notes="synthetic"),
        only(None, train=[PATH]),
        only(None, train=PATH[None]),
    ],
)
def test_other_spellings_read_the_same(read, kinematics):
    movements = read(kinematics)
    assert (movements.marker_names, names(movements)) == (("hand",), ["train_0"])
    expected = read(only(PATH)).conditions[0].markers.values
    np.testing.assert_array_equal(movements.conditions[0].markers.values, expected, strict=True)


def test_neurons_share_the_largest_training_magnitude_as_their_scale(read):
    movements = read(neurons={"train": {"0": FIRING, 1: -2 * FIRING}, "test": {0: 4 * FIRING}})
    for condition, gain in zip(movements.conditions, (1, -2, 4), strict=True):
        np.testing.assert_allclose(condition.neurons.values, gain * FIRING / 18)


def test_neurons_and_stimulus_may_cover_only_some_conditions(read):
    cue = np.arange(24.0).reshape(8, 3)  # longer than the movement, as it covers the hold too
    movements = read(neurons={"train": {1: FIRING}}, stimulus={"train": {}, "test": {0: cue}})
    assert [condition.neurons is None for condition in movements.conditions] == [True, False, True]
    assert [condition.stimulus is None for condition in movements.conditions] == [True, True, False]
    stimulus = movements.conditions[2].stimulus
    np.testing.assert_array_equal(stimulus.values, cue)
    assert stimulus.rate == 100


@pytest.mark.parametrize(
    ("kinematics", "words"),
    [
        (only(PATH.T), r"train_0 has shape \(5, 3, 1\).*\(1, 3, 2 or more\)"),
        (only(PATH[0]), r"train_0 has shape \(3, 5\)"),
        (only(PATH, test={4: PATH[..., :1]}), r"test_4 has shape \(1, 3, 1\)"),
        (only([]), r"train_0 has shape \(0,\)"),
        (only(1.0), r"train_0 has shape \(\)"),
        (only(PATH, marker_names=["hand", "elbow"]), r"\(1, 3, 5\).*elbow.*\(2, 3"),
        (only(replaced(PATH, (0, 1, 2), np.inf)), r"train_0.*infinite at \[0, 1, 2\]"),
        (only(PATH * np.nan), "train_0.*all NaN"),
        (only([[[1, 2], [1], [1, 2]]]), "train_0 has rows of different lengths"),
        (only(PATH * 1j), "train_0 must hold real numbers"),
        (only("hand"), "train_0 must hold real numbers"),
        (only(PATH, marker_names=["hand", "hand"]), "repeats 'hand'"),
        (only(PATH, marker_names=[("hand", "target0")]), "marker_names"),
        ({"train": {0: PATH}}, "marker_names"),
        (only(None, train={}, test={0: PATH}), "'train' holds no condition"),
        (only(None, train=3), "dict of conditions"),
        (only(None, train={0: PATH, "0": PATH}), "both name condition train_0"),
        (only(None, train={"a/b": PATH}), "the key 'a/b'"),
        (only(None, train={0.5: PATH}), "the key 0.5"),
        ({"Train": {0: PATH}}, "no 'train' key.*'Train'"),
        (PATH, "ndarray"),
    ],
)
def test_bad_kinematics_are_refused(read, kinematics, words):
    with pytest.raises(MotorloopError, match=rf"kinematics\.pkl: .*{words}"):
        read(kinematics)


@pytest.mark.parametrize("file", ["neurons", "stimulus"])
@pytest.mark.parametrize(
    ("train", "words"),
    [
        ({0: FIRING, 1: FIRING[:, :1]}, r"train_1 has shape \(5, 1\).*train_0 has \(5, 2\)"),
        ({0: FIRING, 2: FIRING}, "train_2.*no kinematics"),
        ({0: FIRING[:, 0]}, r"train_0 has shape \(5,\)"),
        ({0: FIRING[:1]}, r"train_0 has shape \(1, 2\)"),
        ({0: FIRING[:, :0]}, r"train_0 has shape \(5, 0\)"),
        ({0: replaced(FIRING, (3, 1), np.nan)}, r"train_0.*NaN at \[3, 1\]"),
        ({0: replaced(FIRING, (3, 1), -np.inf)}, r"train_0.*infinite at \[3, 1\]"),
        ({}, "no condition"),
    ],
)
def test_bad_neurons_and_stimuli_are_refused(read, file, train, words):
    with pytest.raises(MotorloopError, match=rf"{file}\.pkl: .*{words}"):
        read(**{file: {"train": train}})


@pytest.mark.parametrize(
    ("neurons", "words"),
    [
        ({"train": {0: FIRING.T}}, r"train_0 has shape \(2, 5\).*\(1, 3, 5\).*Transpose"),
        ({"train": {0: FIRING[:4]}}, r"train_0 has shape \(4, 2\).*5 rows.*Resample"),
        ({"train": {0: 0 * FIRING}}, "no scale"),
        ({"train": {}, "test": {0: FIRING}}, "no scale"),
    ],
)
def test_neurons_must_match_the_kinematics_and_have_a_scale(read, neurons, words):
    with pytest.raises(MotorloopError, match=rf"neurons\.pkl: .*{words}"):
        read(neurons=neurons)


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("rate", 0),
        ("scale", [0]),
        ("scale", [1, 2]),
        ("scale", [np.nan]),
        ("center", [0, 0, 0]),
        ("center", [[0, 0]]),
        ("origin", (0, 0)),
    ],
)
def test_bad_placement_is_refused(read, setting, value):
    with pytest.raises(MotorloopError, match=rf"\.pkl: (the )?{setting}"):
        read(**{setting: value})


def test_reading_does_not_wait_for_jax(request):
    code = "import sys, motorloop.data.musim; sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=request.config.rootpath, check=True)
