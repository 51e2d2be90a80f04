"""Advice on axes, units and origins must lower the residual that `check` reports."""

import re
import runpy
from functools import partial

import mujoco
import numpy as np
import pytest
import yaml

import motorloop
from mjx_envs.bodies.points import find_point
from mjx_envs.core.errors import MotorloopError
from motorloop.config.data import MarkerData
from motorloop.data.preparation.alignment import given_alignment
from motorloop.data.preparation.diagnosis import diagnose
from motorloop.data.reading import read_recording
from tests.conftest import REPOSITORY
from tests.motorloop.data.preparation.lab import LIMB, MARKERS, angles, positions

FORCED = {"train": {"force": True}}
WORLD = positions(angles(30))


def residual(message):
    return float(re.search(r"miss the markers by ([\d.]+) mm", message)[1])


@pytest.mark.parametrize(
    "values",
    [WORLD[..., [0, 2, 1]] * [1, 1, -1], WORLD * 1000 + [[0, 0, 0], [0, 0, 20]], WORLD - 0.3],
    ids=["axes", "unit", "origin"],
)
def test_the_advice_starts_from_the_reported_residual_and_gives_what_it_says(lab, values):
    lab.markers(values)
    message = lab.prepare(FORCED).audit.findings[0].message
    keys, before, after = re.search(r"With (.*), the mean .* from (\S+) to (\S+)", message).groups()
    fix = yaml.safe_load(keys.replace("data.", "").replace(" and ", "\n"))
    assert float(before) == pytest.approx(residual(message), abs=0.06)
    fixed = residual(lab.prepare(FORCED, **fix).audit.findings[0].message)
    assert fixed == pytest.approx(float(after), abs=0.1) and fixed < float(before) / 2


def test_no_advice_is_given_that_would_not_lower_the_reported_residual():
    model = mujoco.MjModel.from_xml_string(LIMB)
    points, data = [find_point(model, name) for name in MARKERS], MarkerData(files="*")
    # The wrist marker is 20 mm above its site, so about 10 mm remain on the right axes.
    frames = (WORLD + np.array([[0, 0, 0], [0, 0, 0.02]]))[..., [0, 2, 1]] * [1, 1, -1]
    advice = partial(diagnose, model, points, frames, data, given_alignment(data, 3), 1.0)
    assert "data.axes: [x, -z, y]" in advice(0.3) and advice(0.005) is None


def test_a_lone_markers_path_is_centred_on_the_resting_hand(tmp_path):
    time = np.linspace(0, 1, 121)
    along = 0.02 * (1 - np.cos(np.pi * time))
    header = "time (s),hand x (m),hand y (m)"
    for name, angle in enumerate(np.radians([0, 120, 240])):
        table = np.c_[time, np.outer(along, [np.cos(angle), np.sin(angle)])]
        np.savetxt(tmp_path / f"{name}.csv", table, delimiter=",", header=header, comments="")
    data = {"source": "markers", "files": str(tmp_path / "*.csv"), "axes": ["x", "y", "none"]}
    findings = motorloop.check({"data": data}, out=tmp_path / "check")["findings"]
    (message,) = (one["message"] for one in findings if one["topic"] == "ik")
    origin = yaml.safe_load(re.search(r"With data.origin: (\[.*?\])", message)[1])
    # The hand rests at (0, 0.25, 0), and these reaches span x from -0.02 to 0.04.
    assert origin == pytest.approx([-0.01, 0.25, 0], abs=0.003) and "many origins" in message


@pytest.mark.long
def test_of_axes_that_fit_alike_the_advice_keeps_the_joints_in_their_stated_ranges(
    tmp_path, monkeypatch
):
    """The built-in arm has no limits, so its shoulder could make up for a turn of the table."""
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(REPOSITORY / "examples/make_markers.py"))
    markers = [{"marker": "elbow", "at": "forearm"}, "hand"]
    data = {"source": "markers", "files": "reaches/*.csv", "unit": "mm", "markers": markers}
    with pytest.raises(MotorloopError, match=re.escape("data.axes: [x, -z, y]")):
        motorloop.train({"data": data | {"test": ["reach8"]}}, out=tmp_path / "run")


def walker(scale):
    """A pelvis on a free joint and two legs, with sites named as gait markers are."""

    def leg(side, y):
        return f"""
        <body pos="-0.06 {0.08 * y} -0.08"><joint type="ball"/><geom size="0.05"/>
          <site name="{side}.Thigh.Front" pos="0.08 0 {-0.25 * scale}"/>
          <body pos="0 0 {-0.4 * scale}"><joint name="{side}" axis="0 1 0" range="0 120"/>
            <geom size="0.05"/><site name="{side}.Shank.Front" pos="0.05 0 {-0.08 * scale}"/>
            <body pos="0 0 {-0.43 * scale}"><joint axis="0 1 0" range="-40 40"/><geom size="0.03"/>
              <site name="{side}.Heel" pos="-0.07 0 -0.02"/>
              <site name="{side}.Toe.Tip" pos="0.21 0 -0.04"/>
        </body></body></body><site name="{side}.ASIS" pos="0.02 {0.13 * y} 0.03"/>"""

    return f"""<mujoco><worldbody><body pos="0 0 1"><freejoint/><geom size="0.1"/>
      <site name="V.Sacral" pos="-0.16 0 0.04"/>{leg("R", -1)}{leg("L", 1)}
    </body></worldbody><actuator><motor joint="R"/></actuator></mujoco>"""


@pytest.mark.long
def test_gait_markers_with_the_right_axes_are_not_told_to_change_them(lab, data_root):
    walk = read_recording(data_root / "opensim/gait2354/subject01_walk1.trc")
    lab.markers(walk.values[:90:3], names=np.array(walk.names), rate=20, unit="mm")
    (lab.folder / "limb.xml").write_text(walker(scale=0.65))
    found = lab.prepare(FORCED, axes=["x", "-z", "y"]).audit.findings[0]
    assert found.level == "warning" and "likely wrong" not in found.message
    assert "the model's size against the subject's" in found.message
