import mujoco
import numpy as np
import pytest

from mjx_envs.bodies.ik import fit_poses
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.model import load_model
from mjx_envs.bodies.points import find_point
from mjx_envs.core.errors import MotorloopError

HINGE = '<joint name="{}" axis="0 1 0" {}/>'


def chain(*joints, extra="", angle="radian"):
    """Links of 0.3 m along x, each ending in sites `end0`, `end1`... with `side0`... beside."""
    bodies = "".join(
        f'<body pos="{0.3 * bool(i)} 0 0">{joint}<geom size="0.02"/>'
        f'<site name="end{i}" pos="0.3 0 0"/><site name="side{i}" pos="0.1 0.1 0"/>'
        for i, joint in enumerate(joints)
    )
    world = f"<worldbody>{bodies}{'</body>' * len(joints)}</worldbody>"
    return mujoco.MjModel.from_xml_string(
        f'<mujoco><compiler angle="{angle}"/>{world}{extra}</mujoco>'
    )


def planar(*attributes, **options):
    return chain(*(HINGE.format(f"j{i}", words) for i, words in enumerate(attributes)), **options)


def sites_at(model, sites, poses):
    data, path = mujoco.MjData(model), []
    for pose in poses:
        data.qpos = pose
        mujoco.mj_kinematics(model, data)
        path.append([data.site(site).xpos.copy() for site in sites])
    return np.array(path)


def fit(model, sites, targets, **options):
    return fit_poses(model, [find_point(model, site) for site in sites], targets, **options)


def circle(centre, radius, frames, turns=1):
    angle = np.linspace(0, 2 * np.pi * turns, frames * turns + 1)
    return (centre + radius * np.c_[np.cos(angle), 0 * angle, np.sin(angle)])[:, None]


COUPLED = """<equality>
  <joint joint1="j3" joint2="j2" polycoef="0.1 -0.5 0 0.2 0"/>
  <joint joint1="j2" joint2="j1" polycoef="0 0.8 0.3 0 0.1"/>
</equality>"""


def test_jacobians_match_finite_differences():
    model = chain(
        "<freejoint/>",
        HINGE.format("j1", 'ref="0.2"'),
        '<joint name="j2" type="slide" axis="1 1 0"/>',
        HINGE.format("j3", 'range="2 3"'),
        '<joint type="ball" range="0 0.05"/>',
        extra=COUPLED,
    )
    linkage = Linkage(model, [find_point(model, site) for site in ("end4", "side2")])
    pose = linkage.random_pose(np.random.default_rng(0))
    assert linkage.dofs == 10
    assert linkage.limit_excess(pose).all()

    def values(step):
        moved = linkage.moved(pose, step, linkage.limits)
        return np.concatenate([linkage.positions(moved).ravel(), linkage.limit_excess(moved)])

    numeric = [(values(step) - values(-step)) / 2e-6 for step in 1e-6 * np.eye(linkage.dofs)]
    np.testing.assert_allclose(np.vstack(linkage.jacobians(pose)).T, numeric, atol=1e-6)


def test_monkey_arm_cycles_exactly_in_range_and_without_drift(data_root):
    model = load_model(data_root / "musim/musculoskeletal_model/musculoskeletal_model.xml").model
    qpos, residual = fit(model, ["hand"], circle([0.16, 0.1, 0.933], 0.038, 100, turns=3))
    assert residual.max() < 1e-6
    assert np.all((model.jnt_range[:, 0] <= qpos) & (qpos <= model.jnt_range[:, 1]))
    assert np.abs(np.diff(qpos, axis=0)).max() < 0.05
    np.testing.assert_allclose(qpos[:101], qpos[200:], atol=1e-3)


def test_a_redundant_arm_does_not_drift_round_a_loop():
    model = planar("", "", "", "")
    qpos, residual = fit(model, ["end3"], circle([0.6, 0, 0.1], 0.25, 60, turns=3))
    assert residual.max() < 1e-6
    np.testing.assert_allclose(qpos[:61], qpos[120:], atol=1e-3)


def test_redundancy_is_resolved_toward_the_start():
    model, start = planar("", "", ""), np.array([0.9, -1.2, 0.7])
    exact = sites_at(model, ["end2"], [start])
    there_and_back = exact + np.sin(np.linspace(0, np.pi, 30))[:, None, None] * [-0.2, 0, 0.1]
    qpos, _ = fit(model, ["end2"], there_and_back, start=start)
    np.testing.assert_allclose(qpos[[0, -1]], [start, start], atol=1e-3)
    assert np.abs(fit(model, ["end2"], exact)[0] - start).max() > 0.1


def test_a_joint_that_moves_no_point_rests_where_its_spring_is_slack():
    model = planar("", 'stiffness="1" springref="0.4"')
    qpos, _ = fit(model, ["end0"], sites_at(model, ["end0"], [[0.5, 0]]))
    np.testing.assert_allclose(qpos, [[0.5, 0.4]], atol=1e-5)


def test_a_limit_holds_and_the_residual_tells_the_cost():
    model = planar('range="-0.5 0.5"')
    qpos, residual = fit(model, ["end0"], sites_at(model, ["end0"], [[0.2], [0.9], [0.3]]))
    np.testing.assert_allclose(qpos[:, 0], [0.2, 0.5, 0.3], atol=1e-6)
    np.testing.assert_allclose(residual[:, 0], [0, 0.6 * np.sin(0.2), 0], atol=1e-6)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("angle", "unit"), [("radian", 1), ("degree", 180 / np.pi)])
def test_a_range_without_a_limit_is_preferred_but_not_at_a_cost(sign, angle, unit):
    low, high = sorted([-0.3 * sign * unit, 1.5 * sign * unit])
    model = planar("", f'limited="false" range="{low} {high}"', angle=angle)
    poses = sign * np.array([[0.2, -1.0], [0.2, 2.0]])
    targets = sites_at(model, ["end1"], poses)
    qpos, residual = fit(model, ["end1"], targets, start=poses[0])
    np.testing.assert_allclose(qpos[:, 1], [sign, 2 * sign], atol=1e-4)
    assert residual.max() < 1e-6


def test_equalities_are_met_in_a_chain_and_followers_keep_their_limits():
    model = planar("", "", 'range="-1 0.6"', "", extra=COUPLED)
    free = planar("", "", "", "", extra=COUPLED)
    leader = np.array([0.3, 0.5, 1.0])
    second = 0.8 * leader + 0.3 * leader**2 + 0.1 * leader**4
    poses = np.c_[[0.1] * 3, leader, second, 0.1 - 0.5 * second + 0.2 * second**3]
    targets = sites_at(model, ["end1", "end3"], poses)
    np.testing.assert_allclose(fit(free, ["end1", "end3"], targets)[0], poses, atol=1e-5)
    qpos, _ = fit(model, ["end1", "end3"], targets)
    assert qpos[2, 2] == pytest.approx(0.6, abs=1e-3)
    data = mujoco.MjData(model)
    data.qpos = qpos[2]
    mujoco.mj_forward(model, data)
    assert data.ne == 2
    np.testing.assert_allclose(data.efc_pos[:2], 0, atol=1e-12)


def test_free_and_ball_joints():
    model = chain("<freejoint/>", '<joint type="ball"/>', HINGE.format("elbow", 'range="0 2"'))
    velocity, poses = np.array([0.5, -1, 2, 1, 2, -2, 1, -1, 0.5, 1.5]), []
    for time in np.linspace(0.5, 1, 20):
        poses.append(model.qpos0.copy())
        mujoco.mj_integratePos(model, poses[-1], velocity, time)
    sites = ["end0", "side0", "side1", "end2"]
    targets = sites_at(model, sites, poses)
    qpos, residual = fit(model, sites, targets)
    assert residual.max() < 1e-6
    np.testing.assert_allclose(sites_at(model, sites, qpos), targets, atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(qpos[:, 3:11].reshape(-1, 4), axis=1), 1)


def test_a_ball_joint_keeps_its_limit():
    model = chain('<joint type="ball" range="0 0.5"/>')
    qpos, _ = fit(model, ["end0"], np.array([[[0, 0.3, 0]]]))
    assert 2 * np.arccos(qpos[0, 0]) == pytest.approx(0.5, abs=1e-3)


def test_restarts_are_seeded_and_escape_a_limit_on_any_frame():
    model = planar('range="-3 3"')
    targets = sites_at(model, ["end0"], [[2.8], [-2.8]])
    start = np.array([-2.5])
    assert fit(model, ["end0"], targets[:1], start=start, restarts=0)[1].min() > 0.1
    qpos, _ = fit(model, ["end0"], targets, start=start)
    np.testing.assert_allclose(qpos[:, 0], [2.8, -2.8], atol=1e-6)
    np.testing.assert_array_equal(fit(model, ["end0"], targets, start=start)[0], qpos)


def test_noisy_markers_give_a_smooth_least_squares_fit():
    model, sites = planar("", "", ""), ["end0", "end1", "end2"]
    poses = np.linspace([0.1, 0.5, -0.4], [0.9, 1.4, 0.6], 40)
    noise = np.random.default_rng(0).normal(0, 0.003, (40, 3, 3))
    qpos, residual = fit(model, sites, sites_at(model, sites, poses) + noise)
    assert np.all((residual**2).sum(axis=1) <= (noise**2).sum(axis=(1, 2)))
    np.testing.assert_allclose(qpos, poses, atol=0.1)


def test_gaps_are_skipped_and_reported_as_nan():
    model, sites = planar("", ""), ["end0", "end1"]
    poses = np.linspace([0.1, 0.5], [0.5, 0.9], 5)
    targets = sites_at(model, sites, poses)
    targets[[0, 3]] = targets[2, 0] = targets[4, 1, 0] = np.nan
    qpos, residual = fit(model, sites, targets)
    np.testing.assert_allclose(qpos, poses[[1, 1, 2, 2, 4]], atol=1e-5)
    np.testing.assert_array_equal(np.isnan(residual), np.isnan(targets).all(axis=-1))
    assert np.nanmax(residual) < 1e-6


def test_bad_input_is_refused():
    model = planar("", "")
    with pytest.raises(MotorloopError, match=r"shape \(4, 2, 3\); expected \(frames, 1, 3\)"):
        fit(model, ["end0"], np.zeros((4, 2, 3)))
    with pytest.raises(MotorloopError, match="2 finite numbers"):
        fit(model, ["end0"], np.zeros((4, 1, 3)), start=np.zeros(3))
    loop = '<equality><joint joint1="j0" joint2="j1"/><joint joint1="j1" joint2="j0"/></equality>'
    with pytest.raises(MotorloopError, match=r"joint 'j0'.*loop"):
        fit(planar("", "", extra=loop), ["end0"], np.zeros((1, 1, 3)))
