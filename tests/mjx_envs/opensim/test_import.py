"""What an .osim file becomes, held to OpenSim on the host."""

import sys
import xml.etree.ElementTree as ET

import mujoco
import numpy as np
import pytest
from scipy.optimize import approx_fprime

from mjx_envs.bodies.alteration import scaled
from mjx_envs.bodies.anatomy import Sphere, anatomy_of, is_elastic
from mjx_envs.bodies.builtin import load_builtin
from mjx_envs.bodies.effort import moment_arms, muscle_lengths, settled_forces
from mjx_envs.bodies.ik import fit_poses
from mjx_envs.bodies.locks import with_locks
from mjx_envs.bodies.model import load_model
from mjx_envs.bodies.osim.editing import with_muscles, with_spheres
from mjx_envs.bodies.points import find_point
from mjx_envs.bodies.shown import Shown
from mjx_envs.core.errors import MotorloopError
from mjx_envs.physics.select import make_physics

opensim = pytest.importorskip("opensim", reason="needs the opensim extra")

from mjx_envs.bodies.osim.sampling import Poser, Shell  # noqa: E402
from mjx_envs.bodies.osim.skeleton import Skeleton  # noqa: E402
from tests.mjx_envs.opensim import synthetic  # noqa: E402
from tests.mjx_envs.opensim.oracle import Oracle  # noqa: E402

POSES = np.random.default_rng(0).uniform((-0.6, -1.2), (1, 0.4), (8, 2))


def posed(model, qpos):
    data = mujoco.MjData(model)
    data.qpos = Shown(model).whole_pose(qpos)
    mujoco.mj_fwdPosition(model, data)
    return data


def test_paths_and_isometric_forces_are_opensims(leg):
    oracle, model, rng = Oracle(leg[0]), leg[1].model, np.random.default_rng(1)
    shown, anatomy = Shown(model), anatomy_of(model)
    assert shown.names == ["hip", "knee"] and model.nq == 4
    assert model.actuator_actnum.tolist() == [2, 2, 2, 2, 1]
    for qpos in POSES:
        data, activation = posed(model, qpos), rng.uniform(0.05, 1, model.nu)
        oracle.pose(qpos)
        arms = oracle.arms(np.ones((model.nu, 2), bool))
        np.testing.assert_allclose(-shown.of(moment_arms(model, data)), arms, atol=3e-4)
        np.testing.assert_allclose(muscle_lengths(model, data), oracle.lengths(), atol=5e-5)
        missed = settled_forces(model, data, activation) + oracle.settled(activation)
        assert np.abs(missed / anatomy.hill.peak).max() < 0.01
    assert 0 < anatomy.errors.max() < 3e-4


def test_sampled_moment_arms_are_slopes_across_every_kind_of_joint(tmp_path):
    model, muscles = opensim.Model(str(synthetic.tangle(tmp_path / "tangle.osim", 0))), []
    for body in model.getBodySet():
        muscles.append(muscle := opensim.Thelen2003Muscle(f"to_{body.getName()}", 1, 0.1, 0.1, 0))
        for name, frame in (("origin", model.getGround()), ("insertion", body)):
            muscle.addNewPathPoint(name, frame, opensim.Vec3(0.1, 0.2, -0.05))
        model.addForce(muscle)
    model.finalizeConnections()
    skeleton = Skeleton(model, ET.Element("mujoco"), [], [])
    poser = Poser(model, model.initSystem(), skeleton, muscles)

    def lengths(pose):
        poser.set(pose)
        return [muscle.getLength(poser.state) for muscle in muscles]

    spans = poser.spans(rng := np.random.default_rng(0))
    samples = poser.sampled(rng, [Shell(0.0, 3)], spans)
    for pose, found, slopes in zip(*samples[:3], strict=True):
        np.testing.assert_allclose(found, lengths(pose))
        wanted = approx_fprime(pose, lengths)
        np.testing.assert_allclose(slopes, wanted[spans], atol=2e-6)
        np.testing.assert_allclose(wanted[~spans], 0, atol=2e-6)


def test_past_the_fitted_range_a_path_keeps_its_moment_arms(leg):
    model = leg[1].model
    near, far = (posed(model, (hip, -0.4)) for hip in (1.3, 3.3))
    arms = moment_arms(model, near)
    np.testing.assert_allclose(moment_arms(model, far), arms)
    change = muscle_lengths(model, far) - muscle_lengths(model, near)
    np.testing.assert_allclose(change, 2 * arms[:, 0], atol=1e-12)


def test_inverse_kinematics_follows_the_splines(leg):
    oracle, model, targets = Oracle(leg[0]), leg[1].model, []
    for qpos in POSES[:3]:
        oracle.pose(qpos)
        targets.append([oracle.place("shank", (0, -0.4, 0)), oracle.place("shank")])
    points = [find_point(model, name) for name in ("ankle", "shank")]
    found, _ = fit_poses(model, points, np.array(targets))
    np.testing.assert_allclose(Shown(model).of(found), POSES[:3], atol=1e-4)


def test_the_keys_change_muscles_as_mocos_operators_do(leg, tmp_path):
    changed = synthetic.leg()
    muscle = opensim.DeGrooteFregly2016Muscle.safeDownCast(changed.updComponent("forceset/vastus"))
    muscle.set_ignore_tendon_compliance(True)
    muscle.set_ignore_passive_fiber_force(True)
    muscle.set_active_force_width_scale(1.5)
    oracle = Oracle(synthetic.saved(changed, tmp_path / "moco.osim"))
    model, gaps = with_muscles(leg[1], "rigid", False, 1.5).model, []
    assert model.na == model.nu and with_muscles(leg[1], "elastic").model.na == 2 * model.nu
    for qpos in POSES:
        oracle.pose(qpos)
        wanted, half = oracle.settled(np.full(model.nu, 0.5))[2], np.full(model.nu, 0.5)
        gaps.append(
            [settled_forces(m, posed(m, qpos), half)[2] + wanted for m in (model, leg[1].model)]
        )
    ours, unchanged = np.abs(gaps).max(axis=0)
    assert ours < 2 and unchanged > 20
    with pytest.raises(MotorloopError, match=r"model\.tendons can change only"):
        with_muscles(load_builtin("primate_arm", contacts=True), "elastic")


def test_schuttes_muscles_cannot_become_de_grootes(data_root):
    with pytest.raises(MotorloopError, match=r"Schutte.*model\.muscles=own"):
        load_model(data_root / "opensim/monkey/monkeyArm_current.osim", degroote=True)


def test_de_grootes_muscles_are_those_that_moco_puts_in(tmp_path):
    path = synthetic.saved(synthetic.leg(muscles=synthetic.MUSCLES[:2]), tmp_path / "own.osim")
    processor = opensim.ModelProcessor(str(path))
    processor.append(opensim.ModOpReplaceMusclesWithDeGrooteFregly2016())
    replaced = Oracle(synthetic.saved(processor.process(), tmp_path / "moco.osim"))
    model, gaps = load_model(path, degroote=True).model, []
    half = np.full(model.nu, 0.5)
    for qpos in POSES:
        ours = settled_forces(model, posed(model, qpos), half)
        for oracle in (replaced, Oracle(path)):
            oracle.pose(qpos)
            own = [model.actuator(muscle.getName()).id for muscle in oracle.muscles]
            gaps.append(np.abs(ours[own] + oracle.settled(half)).max())
    assert max(gaps[::2]) < 3 and max(gaps[1::2]) > 20


def test_a_saved_copy_and_a_second_load_need_no_opensim(leg, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "opensim", None)
    heel = Sphere("heel", "shank", (0, -0.4, 0), 0.03)
    with_spheres(load_model(leg[0]), [heel]).save(tmp_path)
    assert anatomy_of(load_model(tmp_path / "model.xml").model).spheres[0].radius == 0.03
    (tmp_path / "new.OSIM").write_bytes(leg[0].read_bytes() + b"\n")
    with pytest.raises(MotorloopError, match=r'pip install "\.\[opensim\]".*Python 3\.14'):
        load_model(tmp_path / "new.OSIM")


def test_messages_and_patterns_know_only_opensims_coordinates(leg):
    assert (
        with_locks(leg[1], ["kn*"], (0, -1))
        .notices[-1]
        .startswith("These joints are locked: knee.")
    )
    for mistake in (
        lambda: with_locks(leg[1], ["ankle"]),
        lambda: scaled(leg[1].model, "damping", 2, ["ankle"]),
    ):
        with pytest.raises(MotorloopError, match=r"Choose from: hip, knee\.$"):
            mistake()
    with pytest.raises(MotorloopError, match="mjx cannot run an OpenSim model"):
        make_physics(leg[1].model, [], "mjx")


def test_loops_and_unknown_forces_are_all_refused_by_name(tmp_path, monkeypatch, capfd):
    model, zero = synthetic.leg(), opensim.Vec3(0)
    ground, shank = model.getGround(), model.getBodySet().get("shank")
    for part, name, add in (
        (opensim.PointConstraint(ground, zero, shank, zero), "pedal", model.addConstraint),
        (opensim.PointToPointSpring(ground, zero, shank, zero, 1, 1), "band", model.addForce),
    ):
        part.setName(name)
        add(part)
    path = synthetic.saved(model, tmp_path / "bad.osim")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(MotorloopError, match=r"bad\.osim.*'pedal' closes a loop.*'band'"):
        load_model(path)
    assert [file.name for file in tmp_path.iterdir()] == ["bad.osim"]
    assert capfd.readouterr() == ("", "")


@pytest.mark.long
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[: len(text) // 2], "not well-formed"),
        (
            lambda text: text.replace("DeGrooteFregly2016Muscle", "PluginMuscle"),
            "PluginMuscle 'vastus' is of a kind that OpenSim does not know",
        ),
        (lambda text: "", "not well-formed"),
        (lambda text: "<mujoco/>", "not an OpenSim model"),
        (lambda text: text.replace("/bodyset/thigh", "/bodyset/lost"), "cannot be loaded.*lost"),
    ],
)
def test_a_broken_file_is_named_with_its_fault(leg, tmp_path, change, words):
    (tmp_path / "broken.osim").write_text(change(leg[0].read_text()))
    with pytest.raises(MotorloopError, match=rf"broken\.osim.*{words}"):
        load_model(tmp_path / "broken.osim")


@pytest.mark.long
@pytest.mark.parametrize(
    "file", ["rajagopal_generic/Rajagopal2016.osim", "monkey/monkeyArm_current.osim"]
)
def test_public_models_load_unedited(data_root, file):
    path = data_root / "opensim" / file
    oracle, model, rng = Oracle(path), load_model(path).model, np.random.default_rng(0)
    shown, anatomy = Shown(model), anatomy_of(model)
    assert shown.names == [coordinate.getName() for coordinate in oracle.coordinates]
    qpos = shown.of(shown.whole_pose(shown.of(model.qpos0) + rng.uniform(0, 0.4, len(shown.names))))
    data, activation = posed(model, qpos), np.full(model.nu, 0.5)
    oracle.pose(qpos)
    places = [oracle.place(model.body(body).name) for body in range(1, model.nbody)]
    np.testing.assert_allclose(data.xpos[1:], places, atol=1e-8)
    arms = -shown.of(moment_arms(model, data))[anatomy.muscles]
    assert np.median(np.abs(arms - oracle.arms(arms != 0))[arms != 0]) < 5e-4
    forces = settled_forces(model, data, activation)[anatomy.muscles]
    missed = (forces + oracle.settled(activation[anatomy.muscles])) / anatomy.hill.peak
    assert np.nanpercentile(np.abs(missed), 90) < 0.02


@pytest.mark.long
def test_gait2354_holds_at_the_knees_ends_and_where_fibres_collapse(data_root):
    path = data_root / "opensim" / "gait2354" / "gait2354_simbody.osim"
    oracle, model, rng = Oracle(path), load_model(path).model, np.random.default_rng(0)
    shown, anatomy, shortest = Shown(model), anatomy_of(model), 1
    hill, knee = anatomy.hill, shown.names.index("knee_angle_r")
    for angle in np.radians(np.linspace(-120, 10, 40)):
        qpos, activation = rng.uniform(-0.7, 0.7, len(shown.names)), rng.uniform(0.05, 1, model.nu)
        qpos[knee] = angle
        oracle.pose(qpos)
        arms = -shown.of(moment_arms(model, posed(model, qpos)))
        wanted = np.zeros(arms.shape, bool)
        wanted[[model.actuator(name).id for name in ("vas_int_r", "rect_fem_r")], knee] = True
        np.testing.assert_allclose(arms[wanted], oracle.arms(wanted)[wanted], atol=0.003)
        pull = hill.settled(oracle.lengths(), 0, activation, 1, is_elastic(model, anatomy))
        theirs = oracle.settled(activation) / hill.peak
        assert np.abs(pull.force / hill.peak - theirs)[theirs < 2].max() < 0.02
        shortest = min(shortest, (pull.fibre_length / hill.optimum).min())
    assert shortest < 0.01
