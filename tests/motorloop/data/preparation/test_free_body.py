"""A pelvis on a free joint is held to one on OpenSim's six joints, both posed by C MuJoCo."""

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motorloop import MotorloopError
from motorloop.config.data import FreeBody
from motorloop.data.preparation.free_body import FreeJoint
from tests.motorloop.data.preparation.lab import RATE

LEG = """
<geom size="0.1"/><site name="hip" pos="0 -0.1 0.1"/><site name="back" pos="-0.1 0 0"/>
<body name="thigh" pos="0 -0.1 0.1">
  <joint name="hip_flexion_r" axis="0 0 1"/><geom size="0.05"/><site name="knee" pos="0 -0.4 0"/>
</body>
"""
# As in MyoLeg, the pelvis has OpenSim's axes, and hangs from a root that has the world's.
FREE = f"""
<mujoco><worldbody><body name="root" pos="0 0 1"><freejoint name="root"/><geom size="0.1"/>
  <body name="pelvis" pos="0.02 0.05 -0.1" quat="0.5 0.5 -0.5 -0.5">{LEG}</body>
</body></worldbody><actuator><motor joint="hip_flexion_r"/></actuator></mujoco>
"""
OPENSIM = f"""
<mujoco><worldbody><body name="pelvis" euler="90 0 0">
  <joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 1 0"/>
  <joint type="slide" axis="0 0 1"/>
  <joint axis="0 0 1"/><joint axis="1 0 0"/><joint axis="0 1 0"/>{LEG}
</body></worldbody></mujoco>
"""
SITES = ["hip", "back", "knee"]
LENGTHS = ["pelvis_tx", "pelvis_ty", "pelvis_tz"]
COLUMNS = [*LENGTHS, "pelvis_tilt", "pelvis_list", "pelvis_rotation", "hip_flexion_r"]
TIME = np.arange(100) / RATE
# It walks 1.64 m, and turns right round.
WALK = np.linspace([0, 0.9, 0, 0.1, -0.1, 0, -0.3], [1.64, 1, 0.2, -0.2, 0.1, 6, 0.5], len(TIME))
DATA = {"source": "angles", "files": "*.mot", "markers": SITES}


def sites(xml, poses):
    model = mujoco.MjModel.from_xml_string(xml)
    data, found = mujoco.MjData(model), []
    for data.qpos in poses:
        mujoco.mj_kinematics(model, data)
        found.append([data.site(name).xpos.copy() for name in SITES])
    return np.array(found)


def write(lab, values=WALK, columns=COLUMNS):
    (lab.folder / "limb.xml").write_text(FREE)
    degrees = (np.degrees(values) + 180) % 360 - 180
    rows = np.c_[TIME, np.where(np.isin(COLUMNS, LENGTHS), values, degrees), TIME]
    header = "Coordinates\ninDegrees=yes\nendheader\n" + "\t".join(["time", *columns, "arm_flex_r"])
    np.savetxt(lab.folder / "walk.mot", rows, delimiter="\t", header=header, comments="")


@given(st.integers(0, 1000))
def test_any_six_values_put_the_body_where_opensims_joints_would(seed):
    values = np.random.default_rng(seed).uniform(-3, 3, (5, 7))
    joint = FreeJoint(mujoco.MjModel.from_xml_string(FREE), FreeBody(body="pelvis"))
    poses = np.c_[joint.poses(values[:, :6]), values[:, 6]]
    np.testing.assert_allclose(sites(FREE, poses), sites(OPENSIM, values), atol=1e-12)


def test_unused_columns_are_named_and_a_dropped_pelvis_is_a_warning(lab):
    write(lab)
    found = lab.prepare(**DATA).audit.findings[0]
    assert f"These columns are not used: {', '.join(COLUMNS[:6])}, arm_flex_r." in lab.said
    assert found.level == "warning" and "give data.free_body: pelvis." in found.message


@pytest.mark.parametrize("form", ["{}", "/jointset/ground/{}/value"])
def test_the_target_travels_and_turns_with_the_pelvis(lab, form):
    write(lab, columns=[form.format(name) for name in COLUMNS])
    inputs = lab.prepare(**DATA, free_body="pelvis")
    (found,), (motion,) = inputs.setup.movements.conditions, inputs.audit.motions
    np.testing.assert_allclose(found.markers.values, sites(OPENSIM, WALK), atol=1e-9)
    np.testing.assert_allclose(sites(FREE, motion.qpos), sites(OPENSIM, WALK), atol=1e-9)
    assert np.abs(np.diff(found.angles.values, axis=0)).max() < 0.05
    assert inputs.audit.findings[0].level == "ok" and inputs.setup.movements.levers.all()
    assert "These columns are not used: arm_flex_r." in lab.said


def test_a_planar_walk_needs_only_three_columns_and_keeps_its_gaps(lab):
    values = WALK.copy()
    values[40:60, 0] = np.nan
    write(lab, values)
    body = {"position": [*LENGTHS[:2], None], "rotation": ["pelvis_tilt", None, None]}
    (found,) = lab.conditions(**DATA, free_body={"body": "pelvis", "origin": [0, 1, 0], **body})
    expected = sites(OPENSIM, WALK * [1, 1, 0, 1, 0, 0, 1]) + np.array([0, 1, 0])
    expected[40:60] = np.nan
    np.testing.assert_allclose(found.markers.values, expected, atol=1e-9)


def test_a_body_with_other_axes_is_not_laid_on_its_side_in_silence(lab):
    write(lab)
    assert "'root' is tipped 90°" in lab.prepare(**DATA, free_body="root").audit.findings[0].message
    upright = {"body": "root", "body_axes": ["x", "-z", "y"]}
    assert lab.prepare(**DATA, free_body=upright).audit.findings[0].level == "ok"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"body": "pelvs"}, "pelvs.*'pelvis'"),
        ({"body": "thigh"}, "not fixed to a body with a free joint"),
        ({"axes": ["x", "z", "y"]}, "no mirroring"),
        ({"position": ["tx", None, None]}, "data.free_body: unknown name 'tx'"),
        ({"position": ["arm_flex_r", None, None]}, "no unit of length. Give data.free_body.unit"),
    ],
)
def test_a_mistake_is_named(lab, body, message):
    write(lab)
    with pytest.raises(MotorloopError, match=message):
        lab.prepare(**DATA, free_body={"body": "pelvis"} | body)
