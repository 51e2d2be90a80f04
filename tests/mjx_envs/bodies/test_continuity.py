"""A shoulder of plane and elevation angles is singular where the arm hangs down."""

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mjx_envs.bodies.builtin import load_builtin
from mjx_envs.bodies.continuity import find_jumps
from mjx_envs.bodies.ik import fit_poses
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.points import find_point

SHOULDER = mujoco.MjModel.from_xml_string("""
<mujoco><worldbody><body>
  <joint axis="0 0 1" range="-95 130"/><joint axis="1 0 0" range="0 180"/>
  <geom size="0.05"/><site name="hand" pos="0 0 -0.6"/>
</body></worldbody></mujoco>""")
HAND = [find_point(SHOULDER, "hand")]
TIME = np.arange(60) / 100
RISE = (1 - np.cos(np.pi * TIME / TIME[-1])) / 2
SEEN = np.ones((len(TIME), 1), bool)


def flexion(first, last):
    angle = np.radians(first + (last - first) * RISE)
    return 0.6 * np.c_[-np.sin(angle), 0 * angle, -np.cos(angle)][:, None]


def largest_turn(qpos):
    return np.degrees(np.abs(np.diff(qpos, axis=0)).max())


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_flexion_from_a_hanging_arm_keeps_its_plane(seed):
    targets = flexion(-1, 90) + np.random.default_rng(seed).normal(0, 0.001, (len(TIME), 1, 3))
    assert largest_turn(fit_poses(SHOULDER, HAND, targets)[0]) > 60
    qpos, residual = fit_poses(SHOULDER, HAND, targets, time=TIME)
    assert largest_turn(qpos) < 15 and residual.max() < 0.018 and residual.mean() < 0.003
    np.testing.assert_allclose(np.degrees(qpos[-1]), 90, atol=1)
    assert np.all((SHOULDER.jnt_range[:, 0] <= qpos) & (qpos <= SHOULDER.jnt_range[:, 1]))


def test_a_flip_that_the_markers_call_for_stays_and_is_found():
    qpos, residual = fit_poses(SHOULDER, HAND, flexion(-40, 40), time=TIME)
    (jump,) = find_jumps(Linkage(SHOULDER, HAND), TIME, qpos, SEEN)
    assert jump.before < 30 <= jump.after and jump.dof == 0 and residual.max() < 0.018
    assert np.degrees(jump.turn) == pytest.approx(180, abs=10)


def test_a_flip_that_is_needed_does_not_keep_a_needless_one():
    targets = np.concatenate([flexion(-1, 40)[::2], flexion(40, -60)[::2]])
    qpos, _ = fit_poses(SHOULDER, HAND, targets, time=TIME)
    (jump,) = find_jumps(Linkage(SHOULDER, HAND), TIME, qpos, SEEN)
    assert jump.before > 30


def test_a_fast_movement_is_no_jump_and_is_not_smoothed():
    targets = flexion(20, 170)
    qpos, _ = fit_poses(SHOULDER, HAND, targets, time=TIME / 20)
    np.testing.assert_array_equal(qpos, fit_poses(SHOULDER, HAND, targets)[0])
    assert not find_jumps(Linkage(SHOULDER, HAND), TIME / 20, qpos, SEEN)


def test_a_fit_starts_on_the_branch_that_lasts():
    model = mujoco.MjModel.from_xml_string("""
    <mujoco><worldbody><body><joint axis="0 0 1" range="-90 90"/><geom size="0.05"/>
      <body pos="0.3 0 0"><joint axis="0 0 1" range="-150 150"/><geom size="0.05"/>
        <site name="hand" pos="0.3 0 0"/></body>
    </body></worldbody></mujoco>""")
    poses = np.radians(np.c_[-45 + 100 * RISE, 90 + 0 * RISE])
    turns = poses.cumsum(1)
    targets = 0.3 * np.stack([np.cos(turns), np.sin(turns), 0 * turns], -1).sum(1, keepdims=True)
    fit = [model, [find_point(model, "hand")], targets]
    other_elbow = np.radians([45, -90])
    assert largest_turn(fit_poses(*fit, start=other_elbow)[0]) > 170
    np.testing.assert_allclose(fit_poses(*fit, start=other_elbow, time=TIME)[0], poses, atol=1e-4)


def test_shoulder_flexion_on_myo_arm():
    pytest.importorskip("myo_sim")
    model = load_builtin("myo_arm", contacts=False).model
    points = [find_point(model, name) for name in ("ulna_r", "lunate_r")]
    linkage, poses = Linkage(model, points), np.tile(model.qpos0, (len(TIME), 1))
    angles = {"elv_angle_r": 90, "shoulder_elv_r": 120 * RISE[:, None], "elbow_flexion_r": 20}
    for joint, degrees in angles.items():
        poses[:, model.joint(joint).qposadr] = np.radians(degrees)
    targets = np.array([linkage.positions(linkage.allowed(pose, linkage.limits)) for pose in poses])
    targets += np.random.default_rng(0).normal(0, 0.001, targets.shape)
    assert largest_turn(fit_poses(model, points, targets)[0]) > 60
    qpos, residual = fit_poses(model, points, targets, time=TIME)
    assert largest_turn(qpos) < 15 and residual.mean() < 0.002
