"""What is written in each format comes back, and a damaged copy is read or refused."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose, assert_array_equal

from mjx_envs.core.errors import MotorloopError
from motorloop.data.reading import read_recording
from tests.motorloop.data import writers
from tests.motorloop.data.writers import synthetic_markers, write

STATE_NOTHING = [writers.anipose, writers.deeplabcut_csv, writers.deeplabcut_hdf5, writers.stac]
STATE_NOTHING += [writers.sleap_csv]
IN_3D = [w for w in writers.SUFFIXES if w not in (*writers.CHANNELS, writers.sleap_hdf5)]


@st.composite
def markers(draw):
    word = st.sampled_from(["R.ASIS", "l-base", "left ear", "T10", "C7_x", "épaule", "box:top"])
    names = tuple(draw(st.lists(word, min_size=1, max_size=3, unique=True)))
    shape = draw(st.integers(1, 5)), len(names), 3
    values = draw(hnp.arrays(float, shape, elements=st.floats(-1e9, 1e9)))
    values[..., 0] += ~values.any(axis=2)  # 0, 0, 0 is a gap
    values[draw(hnp.arrays(bool, shape[:2]))] = np.nan
    return names, values


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("recordings")


@pytest.mark.parametrize("writer", IN_3D)
def test_markers_come_back_with_what_the_format_states(tmp_path, writer):
    names, values = synthetic_markers()
    values[2, 1] = np.nan
    recording = read_recording(write(writer, tmp_path, names, values), "markers")
    assert recording.names == names
    assert_allclose(recording.values, values, rtol=1e-7)  # C3D holds float32
    if writer in STATE_NOTHING:
        assert (recording.unit, recording.time) == (None, None)
    else:
        assert recording.unit == "mm"
        assert_allclose(recording.time, np.arange(6) / writers.RATE)


@pytest.mark.parametrize("writer", writers.TEXT)
@given(written=markers())
def test_text_keeps_every_number_and_gap_in_its_column(folder, writer, written):
    names, values = written
    if writer in (writers.discover, writers.sleap_csv):  # they cannot tell a row of gaps from none
        values[:, 0] = 1
    recording = read_recording(write(writer, folder, names, values))
    assert_array_equal(recording.values.reshape(values.shape), values)
    assert writer in writers.CHANNELS or recording.names == names


@pytest.mark.parametrize("writer", writers.TEXT)
def test_text_cut_anywhere_is_refused_or_gives_its_first_rows(tmp_path, writer):
    path = write(writer, tmp_path, *synthetic_markers(frames=3))
    whole, content = read_recording(path), path.read_bytes()
    # Vicon's title and rate alone are a table of one number.
    for length in range(content.index(b"point0") * (writer is writers.vicon) + 1, len(content)):
        path.write_bytes(content[:length])
        try:
            values = read_recording(path).values
        except MotorloopError as error:
            assert error.__cause__ is None, length  # or else a reader failed by accident
            continue
        # A cut within the last cell leaves a number, or a gap that takes its marker with it.
        assert_array_equal(values[:-1], whole.values[: len(values) - 1])
        assert_array_equal(values[-1, :-1], whole.values[len(values) - 1, :-1])


@pytest.mark.parametrize("writer", writers.TEXT)
@given(where=st.floats(0, 1), lost=st.integers(0, 30), added=st.text('\t\n ,;"x0.-é', max_size=4))
def test_edited_text_is_read_or_refused_on_purpose(folder, writer, where, lost, added):
    path = write(writer, folder, *synthetic_markers(frames=2))
    text = path.read_text(encoding="utf-8")
    start = int(where * len(text))
    path.write_text(text[:start] + added + text[start + lost :], encoding="utf-8")
    try:
        read_recording(path)
    except MotorloopError as error:
        assert error.__cause__ is None


@pytest.mark.parametrize("writer", writers.BINARY)
def test_a_truncated_binary_file_is_refused(tmp_path, writer):
    path = write(writer, tmp_path, *synthetic_markers(frames=200))
    content = path.read_bytes()
    path.write_bytes(content[: len(content) * 3 // 4])
    with pytest.raises(MotorloopError, match=f"{path.name}: .*cut short"):
        read_recording(path)
