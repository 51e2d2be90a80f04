"""Files are laid out byte by byte, and expected values follow the formulas of c3d.org."""

import json
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mjx_envs.core.errors import MotorloopError
from motorloop.api.inspecting import inspect
from motorloop.data.reading import read_recording
from tests.motorloop.data import writers

POINT = {"POINT:LABELS": [b"hand"]}
EMG = {"ANALOG:LABELS": [b"emg"], "ANALOG:SCALE": [0.002], "ANALOG:GEN_SCALE": [0.5]}


@pytest.fixture
def write(tmp_path):
    def write_c3d(frames, parameters, dtype="f4", **options):
        path = tmp_path / "trial.c3d"
        path.write_bytes(writers.c3d_bytes(np.array(frames).astype(dtype), parameters, **options))
        return path

    return write_c3d


@pytest.mark.parametrize("dtype", ["i2", "f4"])
@pytest.mark.parametrize(
    ("offset", "format"), [(32768, b"UNSIGNED"), (40000, b"UNSIGNED"), (-300, b"SIGNED")]
)
def test_analog_samples_lose_their_offset(write, dtype, offset, format):
    frames = [[2, 4, 6, 0, offset + count] for count in (-1000, 0, 1000)]
    parameters = POINT | EMG | {"ANALOG:OFFSET": [offset], "ANALOG:FORMAT": [format]}
    recording = read_recording(write(frames, parameters, dtype), "signals")
    assert_allclose(recording.values[:, 0], [-1, 0, 1], rtol=1e-6)


@pytest.mark.parametrize("processor", [84, 85])
@pytest.mark.parametrize(("dtype", "scale"), [("i2", 0.5), ("f4", 1)])
def test_points_as_intel_and_dec_store_them(write, processor, dtype, scale):
    frames = [[2, -4, 6, 0], [1, 1, 1, -1], [0, 0, 0, 0]]
    recording = read_recording(write(frames, POINT, dtype, processor=processor, span=(11, None)))
    assert_array_equal(recording.values[0, 0], np.multiply([2, -4, 6], scale))
    assert recording.missing[:, 0].tolist() == [False, True, True]
    assert_allclose(recording.time, [0.1, 0.11, 0.12])


def test_no_markers_and_no_rate_of_markers(write):
    path = write(np.arange(8).reshape(2, 4), EMG | {"POINT:RATE": [0.0]})
    recording = read_recording(path)
    assert_allclose(recording.values[:, 0], np.arange(8) / 1000, rtol=1e-6)
    assert recording.rate == pytest.approx(400)


@pytest.mark.parametrize(
    ("last", "stated"),
    [
        (65535, {}),
        (65535, {"POINT:LONG_FRAMES": [70_001.0]}),
        (65535, {"TRIAL:ACTUAL_START_FIELD": [1, 0], "TRIAL:ACTUAL_END_FIELD": [4465, 1]}),
        (4465, {"TRIAL:ACTUAL_START_FIELD": [1, 0], "TRIAL:ACTUAL_END_FIELD": [4465, 1]}),
    ],
)
def test_more_frames_than_the_header_can_count(write, last, stated):
    frames = np.arange(1, 70_002)[:, None] * [1, 2, 3, 0]
    recording = read_recording(write(frames, POINT | stated, span=(1, last)))
    assert_array_equal(recording.values[:, 0], frames[:, :3])


def test_a_long_file_from_ezc3d(tmp_path):
    names, values = writers.synthetic_markers(frames=66_000, markers=1)
    recording = read_recording(writers.write(writers.c3d, tmp_path, names, values))
    assert_allclose(recording.values, values, rtol=1e-7)


def test_a_long_file_that_is_cut_short(write):
    path = write(np.ones((66_000, 4)), POINT | {"POINT:LONG_FRAMES": [70_000.0]}, span=(1, 65535))
    with pytest.raises(MotorloopError, match=r"cut short .* its 70000 frames"):
        read_recording(path)


def test_a_cropped_trial_keeps_its_own_length(write):
    stale = {"TRIAL:ACTUAL_START_FIELD": [1, 0], "TRIAL:ACTUAL_END_FIELD": [4465, 1]}
    assert len(read_recording(write(np.ones((3, 4)), POINT | stale)).values) == 3


def test_labels_that_are_not_utf8_blank_or_repeated(write):
    labels = {"ANALOG:LABELS": [b"\xe9paule", "é".encode(), b" ", b"a", b"a"]}
    summary = inspect(write(np.ones((2, 5)), labels | {"ANALOG:UNITS": [b"\xb5V"] * 5}))
    assert summary["names"] == [r"\xe9paule", "é", "channel_2", "a", "a#2"]
    assert rb"\\xb5V" in json.dumps(summary, ensure_ascii=False).encode()


def test_big_endian_is_named(write):
    with pytest.raises(MotorloopError, match=r"big-endian .* Export it again"):
        read_recording(write(np.ones((2, 4)), POINT, processor=86))


def test_without_ezc3d_its_install_command_is_named(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "ezc3d", None)
    with pytest.raises(MotorloopError, match="pip install ezc3d"):
        read_recording(write(np.ones((2, 4)), POINT))
