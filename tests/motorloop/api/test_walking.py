"""OpenSim's gait10dof, walking freely."""

import numpy as np
import pytest

import motorloop
from mjx_envs.bodies.anatomy import anatomy_of
from motorloop.builders.body import load_body
from motorloop.builders.prepared import read_files
from motorloop.config.loading import Request
from motorloop.reports.terminal import Terminal
from tests.motorloop.tiny import log_rows

pytest.importorskip("opensim", reason="needs the opensim extra")

WEIGHT = 72.6 * 9.80665
NO_PLATES = {"data.loads": None, "task.feet": ["calcn_r", "calcn_l"]}


@pytest.fixture(scope="module")
def root(data_root):
    return data_root / "opensim" / "gait10dof"


@pytest.fixture(scope="module")
def read(root):
    def config(keys):
        return Request.read("gait_walking", {"data.root": str(root)} | keys).resolve(False)

    model = load_body(config({}))

    def prepared(keys, body=model):
        said = []
        return read_files(config(keys), said.append, body), "\n".join(said)

    return prepared


def speed_of(prepared):
    return prepared.movements.conditions[0].speeds.values[:, 0].mean()


def test_a_treadmill_is_measured_and_the_forces_become_a_target(read):
    walk, said = read({})
    (cycle,) = walk.movements.conditions
    assert "a treadmill at 1.14 m/s" in said and speed_of(walk) == pytest.approx(1.14, abs=0.02)
    assert not walk.movements.loads and cycle.loads is None
    assert cycle.ground_force.values[..., 1].sum(1).mean() == pytest.approx(WEIGHT, rel=0.02)
    assert len(anatomy_of(walk.model.model).spheres) == 6
    assert walk.model.model.joint("lumbar_extension").stiffness == pytest.approx(8 * 72.6)
    again, said = read({"task.treadmill": 1.5}, walk.model)
    assert "own 3 spheres" in said and "will not fit its speed" in said
    assert speed_of(again) == pytest.approx(1.5, abs=0.02)
    assert again.model.files == walk.model.files


def test_the_same_walk_over_the_ground_gives_the_same_cycle(read, root, tmp_path):
    lines = (root / "subject01_walk_IK.mot").read_text().splitlines()
    rows = np.loadtxt(lines[11:])
    rows[:, 2] += 1.14 * rows[:, 0]
    np.savetxt(tmp_path / "w.mot", rows, delimiter="\t", header="\n".join(lines[:11]), comments="")
    (belt, _), (ground, said) = (
        read(NO_PLATES),
        read(NO_PLATES | {"data.files": f"{tmp_path}/w.mot"}),
    )
    assert "on ground at rest" in said
    for kind in ("speeds", "angles", "markers"):
        ours, theirs = (getattr(walk.movements.conditions[0], kind) for walk in (belt, ground))
        np.testing.assert_allclose(ours.values, theirs.values, atol=0.01)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"data.loads": None}, "needs data.loads, or else task.feet"),
        ({"task.hold": 0.1}, "task.hold=0"),
        ({"task.feet": ["calcn_r", "calcn_x"]}, "task.feet: .*calcn_x"),
        ({"task.feet": ["calcn_r", "toes_l"]}, "only one of them has calcn_l, toes_l"),
        ({"data.crop": [0.2, 1.1]}, "no whole cycle"),
        (NO_PLATES | {"task.feet": ["tibia_r", "tibia_l"]}, "not at a heel"),
    ],
)
def test_a_mistake_is_named(read, keys, cause):
    with pytest.raises(motorloop.MotorloopError, match=cause):
        read(keys)


@pytest.mark.long
def test_it_learns_to_walk_and_experiments_act_on_it(root, tmp_path, capsys):
    keys = {"data.root": str(root), "seed": 2, "train.devices": 1}
    run = motorloop.train("gait_walking", keys, out=tmp_path / "run")
    (tmp_path / "e.yaml").write_text(
        "nudged: {push: pelvis, force: [75, 0, 0], onset: 3, duration: 0.2}\n"
        "shoved: {push: torso, force: [1000, 0, 0], onset: 3, duration: 0.2}\n"
        "no_calves: {scale: strength, by: 0, of: [soleus_r, soleus_l, gastroc_r, gastroc_l]}\n"
    )
    found = motorloop.evaluate(run, experiment=tmp_path / "e.yaml")
    scores = {name: own["conditions"]["subject01_walk_IK"] for name, own in found.items()}
    walk = scores["baseline"]
    assert log_rows(run)[0]["rmse_mm"] > 100 > 30 > walk["rmse_mm"]
    assert walk["rmse_deg"] < 3 and walk["vertical_force_error"] < 0.15
    assert walk["upright_seconds"] == scores["nudged"]["upright_seconds"] == pytest.approx(10)
    assert 3 < scores["shoved"]["upright_seconds"] < 5 > scores["no_calves"]["upright_seconds"]
    Terminal().experiments(found, run)
    shoved = next(line for line in capsys.readouterr().out.splitlines() if "shoved" in line)
    assert shoved.split()[-1] == f"{scores['shoved']['upright_seconds']:.2f}"

    # Nothing but the ground holds it up or drives it.
    rollout = np.load(run / "eval" / "subject01_walk_IK.npz")
    assert rollout["ground_force"].shape == (1000, 2, 3)
    mean = rollout["ground_force"].sum(1).mean(0) / WEIGHT
    np.testing.assert_allclose(mean, [0, 1, 0], atol=0.02)
    assert np.ptp(rollout["qpos"][:, 1]) == pytest.approx(11.4, rel=0.05)
