"""What the programs of Vicon, OptiTrack, Qualisys, Delsys, Motion Analysis and SLEAP export."""

import json
import re

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mjx_envs.core.errors import MotorloopError
from motorloop.data.reading import read_lazily, read_recording

GAP = [np.nan] * 3
VICON = """Devices
200
,,Plate 1 - Force,Plate 2 - Force,EMG - Voltage,
Frame,Sub Frame,Fz,Fz,biceps
,,N,N,V
11,0,1,2,3
11,1,1,2,4
12,0,1,2,5
12,1,1,2,6

Model Outputs
100
,,A:ElbowAngles,,,
Frame,Sub Frame,X,Y,Z
,,deg,deg,deg
11,0,90,0,0
12,0,80,0,0

Trajectories
100
,,A:hand,,,,,,B:hand,,,
Frame,Sub Frame,X,Y,Z,X',Y',Z',X,Y,Z
,,mm,mm,mm,mm/s,mm/s,mm/s,mm,mm,mm
11,0,1,2,3,9,9,9,4,5,6
12,0,,,,,,,7,8,9
"""
MOTIVE = """Format Version,1.23,Take Name,t,Length Units,Centimeters,Coordinate Space,Global

,Type,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body,\
Rigid Body Marker,Rigid Body Marker,Rigid Body Marker,Marker,Marker,Marker
,Name,cup,cup,cup,cup,cup,cup,cup,cup:rim,cup:rim,cup:rim,cup:rim,cup:rim,cup:rim
,ID,1,1,1,1,1,1,1,2,2,2,3,3,3
,,Rotation,Rotation,Rotation,Position,Position,Position,Mean Marker Error,\
Position,Position,Position,Position,Position,Position
Frame,Time (Seconds),X,Y,Z,X,Y,Z,,X,Y,Z,X,Y,Z
5,0.05,9,9,9,1,2,3,0.1,8,8,8,4,5,6
6,0.06,9,9,9,1,2,3,0.1,8,8,8,,,
"""
QUALISYS = (
    "NO_OF_FRAMES,2\nFREQUENCY,50\nEVENT,go,2,0.02\n"
    "MARKER_NAMES,a,b\nTRAJECTORY_TYPES,Mixed,Mixed\n"
)
DISCOVER = "Application:, Trigno Discover\nCollection Length (seconds):, 0.004\n"
SLEAP = "track,frame_idx,instance.score,paw.x,paw.y,paw.score\n"
ANC = (
    "File_Type:,Analog R/C ASCII\nPolarity:,Bipolar\n{}\n\n"
    "Name,a,b,\nRate,500,500,\nRange,5000,1000,\n"
)


def test_vicon_sections_share_the_cameras_clock(read_text):
    markers, signals, angles = (read_text(VICON, kind) for kind in (None, "signals", "angles"))
    assert (markers.names, markers.unit) == (("A:hand", "B:hand"), "mm")
    assert_array_equal(markers.values, [[[1, 2, 3], [4, 5, 6]], [GAP, [7, 8, 9]]])
    assert_allclose(markers.time, [0.1, 0.11])
    assert signals.unit_by_name == {
        "Plate 1 - Force: Fz": "N",
        "Plate 2 - Force: Fz": "N",
        "biceps": "V",
    }
    assert_allclose(signals.time, [0.1, 0.105, 0.11, 0.115])
    assert_array_equal(signals.values[:, 2], [3, 4, 5, 6])
    assert (angles.names[0], angles.unit, angles.values[1, 0]) == ("A:ElbowAngles: X", "deg", 80)
    assert markers.also_holds == (("signals", "Devices"), ("angles", "Model Outputs"))


def test_vicon_selects_a_subject_or_a_section(read_text):
    assert read_text(VICON, select="B").names == ("B:hand",)
    assert read_text(VICON, select="Model Outputs").unit == "deg"


def test_a_note_in_a_vicon_header_is_no_name(read_text):
    assert read_text(VICON.replace("Frame,Sub", "Trial 3\nFrame,Sub")).names == ("A:hand", "B:hand")


def test_motive_gives_measured_positions(read_text):
    recording = read_text(MOTIVE)
    assert (recording.names, recording.unit) == (("cup", "cup:rim"), "cm")
    assert_array_equal(recording.values, [[[1, 2, 3], [4, 5, 6]], [[1, 2, 3], GAP]])
    assert_allclose(recording.time, [0.05, 0.06])
    assert "Rigid Body Rotation" in recording.notices[0]


@pytest.mark.parametrize(
    ("rows", "start"),
    [
        ("1,2,3,4,5,6\n7,8,9,0.000,0.000,0.000", 0),
        ("6,0.1,1,2,3,4,5,6\n7,0.12,7,8,9,NULL,NULL,NULL", 0.1),
        ("Frame,Time,a X,a Y,a Z,b X,b Y,b Z,\n6,0.1,1,2,3,4,5,6\n7,0.12,7,8,9,,,", 0.1),
        ("1,2,3,Measured,4,5,6,Measured\n7,8,9,Gap-filled,0,0,0,", 0),
    ],
)
def test_qualisys_with_each_option(read_text, rows, start):
    recording = read_text((QUALISYS + rows).replace(",", "\t"), suffix=".tsv")
    assert (recording.names, recording.unit) == (("a", "b"), "mm")
    assert_array_equal(recording.values, [[[1, 2, 3], [4, 5, 6]], [[7, 8, 9], GAP]])
    assert_allclose(recording.time, [start, start + 0.02])


@pytest.mark.parametrize("rows", ["1,2\n3,4\n", "1,0,1,2\n2,0.001,3,4\n"])
def test_qualisys_analog(read_text, rows):
    recording = read_text(
        f"TOT_NO_OF_CHAN,2\nCHANNEL_NAMES,a,b\nCHANNEL_FREQUENCIES,1000,1000\n{rows}"
    )
    assert_array_equal(recording.values, [[1, 2], [3, 4]])
    assert (recording.names, recording.rate) == (("a", "b"), pytest.approx(1000))


def test_one_delsys_channel_has_its_time(read_text):
    recording = read_text('Label: a Number of points: 2\nX[s],"a: EMG 1 [V]"\n0,5\n0.5,6\n')
    assert (recording.unit_by_name, recording.time.tolist()) == ({"a: EMG 1": "V"}, [0, 0.5])


@pytest.mark.parametrize(
    "text",
    [
        "X[s],s: ACC,X[s],s: EMG\n0,10,0,1\n0.002,30,0.001,2\n,,0.002,3\n,,0.003,4\n",
        "X[s],s: ACC,X[s],s: EMG\n0,10,0,1\n0.002,30,0.001,2\n0,0,0.002,3\n0,0,0.003,4\n",
        DISCOVER + "s\nsensor mode: 55\nEMG (mV), ACC (G)\n1000 Hz, 500 Hz\n1, 10\n2, 30\n3, \n4\n",
        DISCOVER
        + "s\nsensor mode: 55\nEMG (mV) - (1000Hz), ACC (G) - (500Hz)\n1, 10\n2, 30\n3\n4\n",
        DISCOVER
        + "s\nsensor mode: 55\nEMG Time Series (s), EMG (mV), ACC Time Series (s), ACC (G)\n"
        ", 1000 Hz, , 500 Hz\n, 0.001 s, , 0.002 s, , Type, Time (s)\n"
        "0, 1, 0, 10, , General, 0.001\n0.001, 2, 0.002, 30\n0.002, 3, , \n0.003, 4, , \n",
    ],
)
def test_delsys_channels_of_mixed_rates(read_text, text):
    recording = read_text(text)
    by_name = dict(zip(recording.names, recording.values.T.round(9).tolist(), strict=True))
    assert by_name == {"s: EMG": [1, 2, 3, 4], "s: ACC": [10, 20, 30, 30]}
    assert_allclose(recording.time, [0, 0.001, 0.002, 0.003])
    assert recording.notices == ("Interpolated to the times of the fastest channel: s: ACC.",)
    alone = read_lazily(recording.path, channels=["S: acc"])
    assert (alone.values.tolist(), alone.rate) == ([[10], [30]], pytest.approx(500))


def test_delsys_times_that_are_rounded_to_a_standstill(read_text):
    times = 1000 + np.arange(50) / 2000
    recording = read_text("X[s],a\n" + "".join(f"{time:.7g},1\n" for time in times))
    assert_allclose(recording.time, times, atol=6e-4, rtol=0)


def test_anc_counts_become_volts_only_with_a_bit_depth(read_text):
    rows = "0,-2048,1024\n0.002,0,-512\n"
    volts = read_text(ANC.format("BitDepth:,12,PreciseRate:,500.0") + rows, suffix=".anc")
    assert (volts.values.tolist(), volts.unit) == ([[-5, 0.5], [0, -0.25]], "V")
    counts = read_text(ANC.format("") + rows, suffix=".anc")
    assert (counts.values[0, 0], counts.unit, counts.rate) == (-2048, None, pytest.approx(500))
    assert "counts" in counts.notices[0]
    text = ANC.format("BitDepth:,12").replace("5000", '"5,000"') + rows
    with pytest.raises(MotorloopError, match="the range '5,000' is not a plain"):
        read_text(text, suffix=".anc")


def test_a_sleap_track_is_placed_by_frame(read_text):
    text = SLEAP + "m1,3,1,5,6,0.5\nm2,1,1,9,9,1\nm1,1,1,1,2,0.25\nm2,4,1,9,9,1\n"
    recording, gap = read_text(text, select="m1"), GAP[:2]
    assert_array_equal(recording.values[:, 0], [gap, [1, 2], gap, [5, 6], gap])
    assert_array_equal(recording.confidence[[1, 3], 0], [0.25, 0.5])
    assert (recording.unit, recording.time) == ("pixels", None)


@pytest.mark.parametrize(("order", "is_stated"), [((1, 3, 2, 0), False), ((0, 1, 2, 3), True)])
def test_sleap_hdf5_in_either_order_of_axes(tmp_path, order, is_stated):
    points = np.arange(60.0).reshape(5, 2, 3, 2)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["node_names"], file["track_names"] = [b"a", b"b", b"c"], [b"m1", b"m2"]
        file["tracks"] = points.transpose(order)
        file["point_scores"] = points[..., 0].transpose([axis for axis in order if axis != 3])
        if is_stated:
            file["tracks"].attrs["dims"] = json.dumps(["frame", "track", "node", "xy"])
    recording = read_recording(tmp_path / "a.h5", select="m2")
    assert_array_equal(recording.values, points[:, 1])
    assert_array_equal(recording.confidence, points[:, 1, :, 0])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (VICON.replace("Trajectories\n100", "Trajectories\nfast"), "belong below a rate in Hz"),
        (VICON.replace("mm/s,mm,", "mm/s,m,"), "Markers need one unit"),
        (MOTIVE.replace("Position", "Rotation"), "holds no positions"),
        (QUALISYS + "#DIV/0!,2,3,4,5,6\n1,2,3,4,5,6\n", "line 6, column 1: '#DIV/0!' is not"),
        ("b,X[s],a\n1,0,1\n1,1,1\n", "'b' has neither a rate nor a column of times"),
        (QUALISYS + "1,2,3,4,5,6,7\n", "Export it with column headers"),
        ("TOT_NO_OF_CHAN,2\nCHANNEL_NAMES,a,b\nCHANNEL_FREQUENCIES,10,20\n1,2\n", "differ in rate"),
        (DISCOVER + "s\nsensor mode: 55\nEMG (mV)\n1\n2\n", "neither a rate nor a column of times"),
        ("X[s],a,X[s],b\n0,1,0,2\n1,1,2\n2,1,2,2\n", "line 4 has 4 cells, but the row above"),
        (SLEAP + "m1,0,1,1,2,1\nm2,0,1,1,2,1\n", "Select one of: m1, m2"),
        (SLEAP + ",0,1,1,2,1\n,0,1,3,4,1\n", "line 3: 'untracked' is in frame 0 twice"),
        (SLEAP + "m1,-1,1,1,2,1\n", "not a whole number from 0"),
        (SLEAP + "m1,1e12,1,1,2,1\n", "the limit is"),
    ],
)
def test_doubtful_exports_are_refused(read_text, text, words):
    with pytest.raises(MotorloopError, match=re.escape(words)):
        read_text(text)
