"""Tables and other text, as people and programs save them."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mjx_envs.core.errors import MotorloopError
from motorloop.api.inspecting import inspect


@pytest.mark.parametrize(
    "text",
    [
        "time,a,b\n0,1.5,-2\n0.5,,4\n",
        "\ufefftime,a,b\r\n0,1.5,-2\r\n0.5,NaN,4",
        "time;a;b\n0;1,5;-2\n0,5;#N/A;4\n",
        "a\tTime (ms)\tb\n1.5\t0\t−2\nNA\t500\t4\n",
        "# time a b\n0.0   1.5e0  -2\n0.5   nan     4\n",
        '"time", "a", "b"\n"0", "1.5", "-2"\n"0.5", "", "4"\n',
        "Trial 3, left arm\n\ntime,a,b,,\n0,1.5,-2,,\n,,,,\n0.5,,4,,\n\n",
        "time,a,b\nms,mV,mV\n0,1.5,-2\n500,,4\n",
        "time\uff08s\uff09,a,b\n-,-,\u00b5V\n0,1.5,-2\n0.5,,4\n",
        ",time_s,a,b,phase\n0,0,1.5,-2,hold\n1,0.5,,4,reach\n",
    ],
)
def test_one_table_in_many_spellings(read_text, text):
    recording = read_text(text)
    assert recording.names == ("a", "b")
    assert_array_equal(recording.values, [[1.5, -2], [np.nan, 4]])
    assert_allclose(recording.time, [0, 0.5])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0,1\n1,2\n", "has no header"),
        ("time,a\n", "no rows of data"),
        ("time,a\n0,1\n1,2x\n", "line 3, column 2: '2x' is not"),
        ("time,a\n0,1\n1,inf\n", "line 3, column 2: 'inf' is not"),
        ("time,a\n0,1\n1,2,3\n", "line 3 has 3 cells"),
        ("time;a\n0;1,234\n1;2,500\n", "line 2, column 2: '1,234' may have"),
        ("time (min),a\n0,1\n1,2\n", "time is in 'min'"),
        ("time,,b\n0,1,2\n", "line 1, column 2: the column has no name"),
        ("a,b\n1,2\n,\n3,4\n", "line 3 is empty"),
        ("a\n1\n\n3\n", "line 3 is empty"),
        ("frame,a\n1,5\n3,6\n", "line 3: the frame number goes from 1 to 3"),
        ("frame,a\n1,5\n,6\n", "line 3: the frame number is missing"),
        ("a_x,a_y,a_z,b_x,b_y\n1,2,3,4,5\n", "'b' has no column for z"),
        (",a,,b,\ntime,x,y,x,y\n0,1,2,3,4\n", "line 2: several columns are called x"),
        ("a_x (mm),a_y (cm)\n1,2\n", "Markers need one unit"),
    ],
)
def test_doubtful_tables_are_refused(read_text, text, words):
    with pytest.raises(MotorloopError, match=re.escape(words)):
        read_text(text)


def test_columns_are_matched_by_name(read_text):
    text = "b.Z,a_y,a_score,b.X,emg,a_x,b.Y,a_z\n6,2,0.5,4,9,1,5,3\n"
    markers = read_text(text)
    assert markers.names == ("b", "a")
    assert_array_equal(markers.values, [[[4, 5, 6], [1, 2, 3]]])
    assert_array_equal(markers.confidence, [[1, 0.5]])
    assert "emg" in markers.notices[0]
    assert read_text(text, "signals").values.shape == (1, 8)


def test_units_and_clocks_are_not_guessed(read_text):
    recording = read_text(
        "timestamp,elbow (degrees),flexor_carpi_rad,biceps (left)\n0,1,2,3\n5,1,2,3\n"
    )
    expected = {"elbow": "deg", "flexor_carpi_rad": None, "biceps (left)": None}
    assert (recording.unit_by_name, recording.unit, recording.time) == (expected, None, None)
    assert "timestamp (s)" in recording.notices[0]


def test_a_dropped_frame_is_pointed_out(read_text):
    assert not inspect(read_text("time,a\n0,1\n0.008,1\n0.017,1\n").path)["notices"]
    assert (
        "0.1 to 0.2 s apart" in inspect(read_text("time,a\n0,1\n0.1,1\n0.3,1\n").path)["notices"][0]
    )


@pytest.mark.parametrize(
    ("flag", "kind", "unit"),
    [
        ("inDegrees=yes", None, "deg"),
        ("inDegrees=yes", "signals", None),
        ("inDegrees=no", "angles", "rad"),
        ("inDegrees=no", None, None),
        ("version=1", "angles", None),
    ],
)
def test_the_unit_of_a_storage_file(read_text, flag, kind, unit):
    assert read_text(f"trial\n{flag}\nendheader\ntime\telbow\n0\t1\n", kind, ".mot").unit == unit


@pytest.mark.parametrize(
    ("times", "rate", "notices"), [((0, 0.017, 0.033), 60, 0), ((0, 0.01, 0.02), 100, 1)]
)
def test_trc_times_win_over_the_rate_unless_merely_rounded(read_text, times, rate, notices):
    header = "PathFileType\t4\nDataRate\tUnits\n60\tm\nFrame#\tTime\thand\n"
    recording = read_text(
        header + "".join(f"1\t{time}\t1\t2\t3\n" for time in times), suffix=".trc"
    )
    assert (recording.rate, len(recording.notices)) == (pytest.approx(rate), notices)


def test_one_of_several_animals_is_selected(read_text):
    text = (
        "scorer,n,n,n,n\nindividuals,m1,m1,m2,m2\nbodyparts,paw,paw,paw,paw\ncoords,x,y,x,y\n"
        "0,1,2,3,4\n"
    )
    assert_array_equal(read_text(text, select="m2").values, [[[3, 4]]])
    with pytest.raises(MotorloopError, match="Select one of: m1, m2"):
        read_text(text)
