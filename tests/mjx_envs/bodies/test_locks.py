"""Locked joints, against the same limb written without them."""

import mujoco
import numpy as np
import pytest

from mjx_envs.bodies.effort import Effort
from mjx_envs.bodies.ik import fit_poses
from mjx_envs.bodies.locks import idle_actuators, with_locks
from mjx_envs.bodies.model import load_model
from mjx_envs.bodies.points import find_point
from mjx_envs.bodies.prescribing import with_prescribed
from mjx_envs.core.errors import MotorloopError
from mjx_envs.physics.base import PhysicsState
from mjx_envs.physics.select import make_physics

STEPS = 60
FINGER = '<joint name="Finger[1]" range="-60 60"/>'
LIMB = f"""
<mujoco><option gravity="0 -3 0"><flag contact="disable"/></option>
<default><joint axis="0 0 1" damping=".02" armature="1e-3"/>
  <geom size=".02" pos=".1 0 0" mass=".3"/>
  <equality active="false" solref="1 1"/><muscle force="30"/></default>
<worldbody><site name="a" pos="-.05 .03 0"/>
  <body><joint name="elbow" range="-60 60"/><geom/><site name="b" pos=".1 .03 0"/>
    <body pos=".2 0 0"><joint name="wrist" range="-60 60"/><geom/><site name="c" pos=".1 .03 0"/>
      <body pos=".2 0 0">{FINGER}<geom/><site name="tip" pos=".1 .03 0"/></body></body></body>
</worldbody>
<tendon><spatial name="long"><site site="a"/><site site="b"/><site site="c"/><site site="tip"/>
  </spatial><spatial name="short"><site site="c"/><site site="tip"/></spatial></tendon>
<actuator><muscle name="long" tendon="long"/><muscle name="short" tendon="short"/></actuator>
</mujoco>"""
COUPLED = LIMB.replace(
    "</mujoco>",
    '<equality><joint joint1="Finger[1]" joint2="wrist" active="true" solref=".02 1"/></equality>'
    "</mujoco>",
)


@pytest.fixture
def load(tmp_path):
    def load(xml=LIMB):
        (tmp_path / "limb.xml").write_text(xml)
        return load_model(tmp_path / "limb.xml")

    return load


def held(loaded):
    model = loaded.model
    return [model.joint(j).name for j in model.eq_obj1id[model.eq_obj2id < 0]]


def swing(model):
    """It ends before a limit, whose softness depends on the joints beyond it."""
    data = mujoco.MjData(model)
    data.ctrl = 0.5
    mujoco.mj_step(model, data, STEPS)
    return data.qpos


def test_a_saved_locked_limb_moves_as_one_that_has_no_such_joint(load, tmp_path):
    free = load()
    with_locks(free, ["finger*"]).save(tmp_path / "saved")
    locked = mujoco.MjModel.from_xml_path(str(tmp_path / "saved" / "model.xml"))
    np.testing.assert_array_equal(locked.actuator_lengthrange, free.model.actuator_lengthrange)
    rigid = LIMB.replace(FINGER, "")
    for name, (low, high) in zip(("long", "short"), free.model.actuator_lengthrange, strict=True):
        rigid = rigid.replace(f'tendon="{name}"', f'tendon="{name}" lengthrange="{low} {high}"')
    np.testing.assert_allclose(swing(locked), [*swing(load(rigid).model), 0], atol=1e-3)
    assert abs(swing(free.model)[2]) > 0.1


@pytest.mark.parametrize(
    "backend", ["mujoco", *(pytest.param(b, marks=pytest.mark.long) for b in ("fused", "mjx"))]
)
def test_every_back_end_obeys_a_lock(load, backend):
    model = with_locks(load(), ["wrist"]).model
    physics, _ = make_physics(model, [find_point(model, "tip")], backend)
    rest = PhysicsState(*(np.zeros((1, size), np.float32) for size in (3, 3, 2, 3)))
    qpos = np.asarray(physics.step(rest, np.full((1, 2), 0.5, np.float32), STEPS).qpos[:, 0])
    np.testing.assert_allclose(qpos[-1], swing(model), atol=1e-3)
    assert np.abs(qpos[:, 1]).max() < 1e-3 < np.abs(qpos[-1, [0, 2]]).min()


def test_ik_leaves_a_joint_where_the_pose_locks_it_within_its_range(load):
    model = with_locks(load(), ["wrist", "Finger[1]"], pose=[0, 0.4, 3]).model
    data = mujoco.MjData(model)
    data.qpos = wanted = [0.3, 0.4, np.radians(60)]
    mujoco.mj_kinematics(model, data)
    qpos, _ = fit_poses(model, [find_point(model, "tip")], data.site("tip").xpos[None, None])
    np.testing.assert_allclose(qpos[0], wanted, atol=1e-4)


def test_a_muscle_that_moves_nothing_is_named_and_never_needed(load):
    locked = with_locks(load(), [" FINGER* "])
    assert not idle_actuators(load().model).any()
    assert locked.notices[-1].endswith("move nothing: short.")
    least = Effort(locked.model).least_like(np.zeros(3), np.zeros(3), np.array([0.3, 0.6]))
    np.testing.assert_allclose(least, [0.3, 0], atol=1e-4)


def test_so_is_one_that_crosses_only_a_prescribed_joint(load):
    assert with_prescribed(load(), ["finger*"]).notices[-1].endswith("is no result: short.")


def test_a_follower_is_held_through_its_leader_and_no_joint_twice(load):
    locked = with_locks(load(COUPLED), ["wrist", "f*", "w*"])
    assert held(locked) == held(with_locks(locked, ["wrist", "f*"])) == ["wrist"]


@pytest.mark.parametrize(
    ("xml", "patterns", "cause"),
    [
        (LIMB, ["wrsit"], "wrist"),
        (LIMB, ["elbow,wrist"], r"list as \[elbow,wrist\]"),
        (LIMB, ["*"], "no joint would be left"),
        (COUPLED, ["f*"], "is coupled to 'wrist'"),
        (LIMB.replace('contact="', 'equality="'), ["wrist"], "disables"),
        (LIMB.replace('name="wrist" ', ""), ["joint_1"], "needs a name"),
        (LIMB.replace('"wrist" range="-60', '"wrist" type="ball" range="0'), ["w*"], "ball"),
    ],
    ids=["unknown", "commas", "all", "follower", "disabled", "unnamed", "ball"],
)
def test_what_cannot_be_locked_is_refused_with_the_cause(load, xml, patterns, cause):
    loaded = load(xml.replace("<muscle name", '<muscle lengthrange=".1 .6" name'))
    with pytest.raises(MotorloopError, match=cause):
        with_locks(loaded, patterns)
