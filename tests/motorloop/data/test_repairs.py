"""What is mended in every format, with a notice."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mjx_envs.core.errors import MotorloopError
from motorloop.api.inspecting import inspect
from motorloop.data.reading import read_recording
from tests.motorloop.data import writers
from tests.motorloop.data.writers import synthetic_markers, write

IN_3D = [w for w in writers.SUFFIXES if w not in (*writers.CHANNELS, writers.sleap_hdf5)]
TRC = "DataRate\tCameraRate\tNumFrames\tUnits\tOrigDataRate\n{}\nFrame#\tTime\thand\n"


@pytest.mark.parametrize("writer", IN_3D)
def test_zeros_are_gaps(tmp_path, writer):
    names, values = synthetic_markers()
    values[2:4, 1] = values[0, 0, :2] = 0
    recording = read_recording(write(writer, tmp_path, names, values))
    assert np.argwhere(recording.missing).tolist() == [[2, 1], [3, 1]]
    assert "2 position(s) of exactly 0, 0, 0 are read as gaps, in: point1." in recording.notices


def test_the_origin_is_a_place_unless_motion_capture_wrote_it(tmp_path):
    reach = np.linspace(0, 1, 20).clip(0.2)[:, None] - [0.2] * 3
    values = np.stack([np.zeros((20, 3)), reach], axis=1)
    table = read_recording(write(writers.table, tmp_path, ("shoulder", "hand"), values))
    assert_array_equal(table.values, values)
    assert "never jump to it: shoulder, hand" in table.notices[0]
    trc = read_recording(write(writers.trc, tmp_path, ("shoulder", "hand"), values))
    assert trc.missing.sum(axis=0).tolist() == [20, 4]


@pytest.mark.parametrize(
    "writer", [writers.trc, writers.storage, writers.table, writers.vicon, writers.anc]
)
def test_a_repeated_last_time_is_dropped(tmp_path, writer):
    path = write(writer, tmp_path)
    whole, text = read_recording(path), path.read_text()
    path.write_text(text + text.splitlines()[-1])
    recording = read_recording(path)
    assert_array_equal(recording.values, whole.values)
    assert_allclose(recording.time, np.arange(6) / writers.RATE)
    assert recording.notices[-1] == "The last row repeats the time 0.05 s, and is left out."
    assert not any("stated rate" in notice for notice in recording.notices)


@pytest.mark.parametrize("writer", [w for w in IN_3D if w is not writers.nwb])
def test_a_duplicate_name_is_numbered(tmp_path, writer):
    values = synthetic_markers(markers=3)[1]
    recording = read_recording(write(writer, tmp_path, ("wrist", "elbow", "wrist"), values))
    assert (recording.names, recording.duplicates) == (("wrist", "elbow", "wrist#2"), ("wrist",))
    assert_allclose(recording.values, values, rtol=1e-7)


def test_a_number_that_is_taken_is_passed_over(read_text):
    assert read_text("a,a#2,a\n1,2,3\n").names == ("a", "a#2", "a#3")


@pytest.mark.parametrize(("above", "suffix"), [("", ".csv"), ("endheader\n", ".sto")])
def test_a_second_column_of_times_must_match(read_text, above, suffix):
    assert read_text(f"{above}time,a,time,b\n0,1,0,2\n1,1,1,2\n", suffix=suffix).names == ("a", "b")
    with pytest.raises(MotorloopError, match="column 3: a second column of times"):
        read_text(f"{above}time,a,time,b\n0,1,0,2\n1,1,2,2\n", suffix=suffix)


@pytest.mark.parametrize("writer", [writers.c3d, writers.trc, writers.motive, writers.qualisys])
def test_a_subject_is_selected(tmp_path, writer):
    values = synthetic_markers(markers=3)[1]
    path = write(writer, tmp_path, ("A:hand", "B:hand", "cup:rim"), values)
    assert read_recording(path).notices == (
        "These subjects have markers of the same names: A, B. Select one.",
    )
    chosen = read_recording(path, select="B")
    assert (chosen.names, chosen.notices) == (("B:hand",), ())
    assert_allclose(chosen.values, values[:, 1:2], rtol=1e-7)
    with pytest.raises(MotorloopError, match="Choose from: A, B, cup"):
        read_recording(path, select="C")


@pytest.mark.parametrize(
    ("stated", "unit"),
    [
        ("100\t\t100\t\t1\t\tmm\t100", "mm"),
        ("100   100   1   mm   100", "mm"),
        ("100\t\t1\tmm\t100", "mm"),
        ("100\t\t100\t\t1\t\tmm", "mm"),
        ("100\t100\t1\t\t100", None),
    ],
)
def test_the_unit_of_a_padded_trc_header(read_text, stated, unit):
    recording = read_text(TRC.format(stated) + "1\t0\t1\t2\t3\n", suffix=".trc")
    assert (recording.unit, recording.notices) == (unit, ())


def test_an_unknown_unit_is_pointed_out(read_text):
    path = read_text(TRC.format("100\t100\t1\tft\t100") + "1\t0\t1\t2\t3\n", suffix=".trc").path
    summary = inspect(path)
    assert summary["mean"]["hand"] == [1, 2, 3] and "'ft' is not known" in summary["notices"][0]
    np.savez(path.with_suffix(".npz"), angles=np.ones((3, 2)), unit="turns")
    assert "'turns' is not known" in inspect(path.with_suffix(".npz"), kind="angles")["notices"][0]
