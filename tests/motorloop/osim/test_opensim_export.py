"""OpenSim itself reads what is exported."""

import json
import shutil
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import motorloop
from mjx_envs.bodies.anatomy import anatomy_of
from mjx_envs.bodies.model import load_model
from mjx_envs.core.movements import Load, load_values
from motorloop.cli import main
from motorloop.data.reading import read_recording
from motorloop.osim.loads import Floor, force_point_torque
from motorloop.runs.opening import OpenedRun
from tests.motorloop.builders.test_subject import opensim, study  # noqa: F401
from tests.motorloop.data import writers

CONFIG = """
model: {path: leg.osim, scale: {static: static.trc, mass: 10}, prescribe: hip}
data:
  source: markers
  files: swing.trc
  loads: {files: push.mot, forces: [{body: shank, force: f_, point: p_, torque: t_}]}
controller: {units: 8}
learner: {name: bptt, window: 8}
train: {num_envs: 4, max_steps: 64}
"""


@given(st.integers(0, 1000), st.integers(1, 3))
def test_blended_forces_keep_their_moment(seed, count):
    force, point, torque = np.random.default_rng(seed).normal(size=(3, count, 4, 3))
    force[:, 0] = 0
    found = force_point_torque(Load("foot"), load_values(force, point, torque).sum(0))
    whole, place, free = np.split(found, 3, 1)
    np.testing.assert_allclose(whole, force.sum(0))
    moment = (np.cross(point, force) + torque).sum(0)
    np.testing.assert_allclose(np.cross(place, whole) + free, moment, atol=1e-9)
    if count == 1:
        np.testing.assert_allclose(place[1:], point[0, 1:])


def test_any_run_is_exported_without_opensim_and_nothing_is_lost(saved_run, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "opensim", None)
    command = ["export", str(saved_run), "--opensim", str(out := saved_run.parent / "out")]
    assert main(command[:2]) == 2 and "--opensim DIR or --musim DIR" in capsys.readouterr().err
    assert main(command) == 0
    for file in (saved_run / "eval").glob("*.npz"):
        rollout, forces = np.load(file), read_recording(out / f"{file.stem}_force.sto", "signals")
        assert forces.names == tuple(rollout["muscle_names"]) and forces.values.max() > 0
        np.testing.assert_allclose(forces.values, -rollout["muscle_force"], rtol=1e-6)
    assert len(list(out.glob("*_motion.mot"))) == 3 and not list(out.glob("*_loads.*"))
    assert main(command) == 2 and "add --overwrite" in capsys.readouterr().err
    assert main([*command, "--overwrite"]) == 0


def test_an_experiment_is_exported_by_name_on_the_recordings_clock(saved_run, capsys):
    command = ["export", str(saved_run), "--opensim", str(out := saved_run.parent / "out")]
    assert main([*command, "--experiment", "vision"]) == 2 and not out.exists()
    assert "`evaluate --experiment` saves them" in capsys.readouterr().err
    # What an experiment saves, but with a pose that shows where the recording starts.
    weak = shutil.copytree(saved_run / "eval", saved_run / "experiments" / "weak")
    for file in weak.glob("*.npz"):
        rollout = dict(np.load(file))
        np.savez(file, **rollout | {"qpos": rollout["target"][:, 0, :2]})
    assert main([*command, "--experiment", "Weak"]) == 0
    assert "up to date" not in "".join(capsys.readouterr())
    condition = OpenedRun(saved_run).setup.movements.conditions[0]
    motion = read_recording(out / f"{condition.name}_motion.mot", "signals")
    seconds = np.arange(len(condition.markers.values)) / condition.markers.rate
    rows = (motion.time >= 0) & (motion.time <= seconds[-1])
    recorded = np.interp(motion.time[rows], seconds, condition.markers.values[:, 0, 0])
    assert motion.time[0] < 0 and rows.sum() > 10
    np.testing.assert_allclose(motion.values[rows, 0], recorded, atol=1e-4)
    metrics = json.loads((weak / "metrics.json").read_text())
    (weak / "metrics.json").write_text(json.dumps(metrics | {"step": 7, "experiment": []}))
    assert main([*command, "--experiment", "weak", "--overwrite"]) == 0
    assert "from step 7," in (said := "".join(capsys.readouterr())) and "--experiment`" in said


@pytest.mark.long
def test_opensim_finds_our_markers_and_loads_in_a_scaled_runs_files(
    study,  # noqa: F811
    opensim,  # noqa: F811
    monkeypatch,
):
    from tests.mjx_envs.opensim.oracle import Oracle

    time = np.arange(30) / writers.RATE
    turns = np.array([0.2 + 0.1 * np.sin(8 * time), -0.3 - 0.1 * np.sin(8 * time)])
    links = np.stack([np.sin(turns), -np.cos(turns), 0 * turns], -1) * [[[480]], [[360]]]
    places = links.cumsum(0).swapaxes(0, 1) + np.array([0, 800, 0])
    writers.trc(study / "swing.trc", ["knee", "ankle"], places)
    pushes = np.array([[10, 20, 3], [0.1, 0.05, 0], [0, 0.5, 1]]) * (1 + time[:, None, None])
    writers.storage(study / "push.mot", ["f", "p", "t"], pushes)
    (study / "leg.yaml").write_text(CONFIG)
    motorloop.train(study / "leg.yaml", out=study / "run")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "opensim", None)
        for name in ("leg.osim", "static.trc", "swing.trc", "push.mot"):
            (study / name).unlink()
        motorloop.evaluate(study / "run")
        motorloop.export(study / "run", opensim=(out := study / "out"))

    rollout, oracle = np.load(study / "run" / "eval" / "swing.npz"), Oracle(out / "scaled.osim")
    motion = opensim.TimeSeriesTable(str(out / "swing_motion.mot"))
    assert motion.getColumnLabels() == tuple(own.getName() for own in oracle.coordinates)
    assert not opensim.Storage(str(out / "swing_motion.mot")).isInDegrees()
    tables = [opensim.TimeSeriesTable(str(out / f"swing_{x}.sto")) for x in ("force", "moment")]
    tensions, moments = (table.getMatrix().to_numpy() for table in tables)
    for row, pose in enumerate(motion.getMatrix().to_numpy()):
        oracle.pose(pose)
        markers = map(oracle.model.getMarkerSet().get, map(str, rollout["marker_names"]))
        theirs = [marker.getLocationInGround(oracle.state).to_numpy() for marker in markers]
        np.testing.assert_allclose(theirs, rollout["marker"][row], atol=1e-5)
    arms = oracle.arms(np.ones((4, 2), bool))
    np.testing.assert_allclose(tensions[-1] @ arms, moments[-1], atol=0.2)
    levels = opensim.TimeSeriesTable(str(out / "swing_activation.sto"))
    assert levels.getColumnLabels() == tuple(muscle.getName() for muscle in oracle.muscles)
    np.testing.assert_allclose(levels.getMatrix().to_numpy(), rollout["activation"], atol=1e-7)

    loaded = opensim.Model(str(out / "scaled.osim"))
    loaded.addModelComponent(loads := opensim.ExternalLoads(str(out / "swing_loads.xml"), True))
    loads.thisown = False
    loaded.initSystem()
    force = loads.get(0)
    found = force.getForceAtTime(0.1), force.getPointAtTime(0.1), force.getTorqueAtTime(0.1)
    assert force.getAppliedToBodyName() == "shank"
    np.testing.assert_allclose([x.to_numpy() for x in found], 1.1 * pushes[0], atol=1e-3)


@pytest.mark.long
def test_the_floors_load_is_opensims_own(tmp_path, opensim):  # noqa: F811
    from tests.mjx_envs.opensim import synthetic
    from tests.mjx_envs.opensim.oracle import Oracle

    path = synthetic.ball(tmp_path / "ball.osim")
    model, oracle = load_model(path).model, Oracle(path)
    rollout = {"qpos": np.array([[0.3, 0.1, 0.06]]), "qvel": np.array([[1, 0.4, -0.1]])}
    ((load, values),) = Floor(model, anatomy_of(model).spheres).loads(rollout).items()
    force, point, torque = force_point_torque(load, values).reshape(3, 3)
    oracle.pose(rollout["qpos"][0], rollout["qvel"][0])
    oracle.model.realizeDynamics(oracle.state)
    record = oracle.model.getForceSet().get("touch").getRecordValues(oracle.state)
    theirs = [record.get(index) for index in range(6)]
    assert load == Load("foot") and force[1] > 10
    moment = torque + np.cross(point - oracle.place("foot"), force)
    np.testing.assert_allclose([*force, *moment], theirs, rtol=1e-3, atol=1e-3)
