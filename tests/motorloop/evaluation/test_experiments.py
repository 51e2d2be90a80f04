"""Experiments on a saved run, held to NumPy and C MuJoCo."""

import json
import shutil

import mujoco
import numpy as np
import pytest

import motorloop
from motorloop.cli import main
from motorloop.evaluation.experiments.reading import read_experiments
from motorloop.evaluation.experiments.running import ExperimentRunner
from motorloop.evaluation.scores import mean_rmse_mm
from motorloop.runs.folder import RunFolder
from motorloop.runs.opening import OpenedRun
from tests.conftest import REPOSITORY
from tests.mjx_envs.small_task import ARM

FILE = """
nothing:
zero push: {push: hand, force: [0, 0, 0]}
blind: {eliminate: vision, onset: 0.1, duration: 0.2}
memoryless: {eliminate: [recurrent, Condition]}
vibration: {perturb: muscle_length, of: elbow_flexor, add: wave.npy, onset: 0.05}
read out: {perturb: units, add: 0.2, of: [1, 3]}
fed back: {perturb: units, add: 0.2, of: [1, 3], feedback: true}
silenced: [{silence: units, of: [0, 5]}, {silence: muscles, of: elbow_flexor}]
late: {delay: 0.05, of: proprioception, onset: 0.2}
pulse: {push: forearm, force: [2, -1, 0], onset: 0.104, duration: 0.05}
heavy: {model: heavy.xml, onset: 0.3}
"""
WAVE = np.array([[0.001], [0.0], [-0.002]])


def heavy_xml():
    return ARM.read_text(encoding="utf-8").replace('mass="0.0632"', 'mass="0.3"')


def in_water(xml):
    """Which the fused back end declines."""
    return xml.replace("</mujoco>", '<option density="1000"/></mujoco>')


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    run = shutil.copytree(REPOSITORY / "tests/formats/1/sac", folder / "run")
    (folder / "plan.yaml").write_text(FILE)
    (folder / "heavy.xml").write_text(heavy_xml(), encoding="utf-8")
    np.save(folder / "wave.npy", WAVE)
    assert main(["evaluate", str(run), "--experiment", str(folder / "plan.yaml")]) == 0
    return run


def rollout(run, name):
    return dict(np.load(run / "experiments" / name / "cycle_2hz.npz"))


def network(run, obs, recurrent=1, fed_back=0, read_out=0, gain=1):
    params = OpenedRun(run).params["params"]
    layers = params | params["network"]

    def dense(name, x):
        return x @ layers[name]["kernel"] + layers[name]["bias"]

    state, seen = np.zeros(8), []
    for drive in dense("drive", np.tanh(dense("sense", obs))):
        state = (np.tanh(drive + recurrent * state @ layers["recurrent"]) + fed_back) * gain
        seen.append(state + read_out)
    return np.array(seen), (np.tanh(dense("mean", np.array(seen))) + 1) / 2


def sensed_lengths(found):
    return (found["obs"] * found["obs_scale"] + found["obs_center"])[:, :6]


def test_a_null_experiment_is_the_baseline_to_the_bit_and_the_evaluation_is_untouched(run):
    baseline = rollout(run, "baseline")
    for name in ("nothing", "zero push"):
        np.testing.assert_equal(rollout(run, name), baseline)
    stored = REPOSITORY / "tests/formats/1/sac/eval/cycle_2hz.npz"
    assert (run / "eval/cycle_2hz.npz").read_bytes() == stored.read_bytes()
    np.testing.assert_allclose(baseline["marker"], np.load(stored)["marker"], atol=1e-5)


def test_a_sense_is_gone_for_just_its_window(run):
    blind, baseline = rollout(run, "blind"), rollout(run, "baseline")
    seen = blind["obs"][:, 12:14].any(1)
    assert not seen[10:30].any() and seen[9] and seen[30:].all() and blind["obs"][10:30, :12].all()
    np.testing.assert_array_equal(blind["ctrl"][:10], baseline["ctrl"][:10])
    scores = json.loads((run / "experiments/blind/metrics.json").read_text())["conditions"]
    shift = 1000 * np.linalg.norm(blind["marker"] - baseline["marker"], axis=-1).max()
    assert scores["cycle_2hz"]["shift_mm"] == pytest.approx(shift) and shift > 0.01


UNITS = 0.2 * np.isin(range(8), [1, 3])


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("memoryless", {"recurrent": 0}),
        ("read out", {"read_out": UNITS}),
        ("fed back", {"fed_back": UNITS}),
        ("silenced", {"gain": ~np.isin(range(8), [0, 5])}),
    ],
)
def test_changes_to_the_units_follow_their_equations(run, name, changes):
    found = rollout(run, name)
    hidden, ctrl = network(run, found["obs"], **changes)
    ctrl[:, 2] *= name != "silenced"
    np.testing.assert_allclose(found["hidden"], hidden, atol=1e-5)
    np.testing.assert_allclose(found["ctrl"], ctrl, atol=1e-5)
    assert found["obs"][:, -1].any() == (name != "memoryless")


def test_a_sense_is_perturbed_in_its_own_units_and_can_be_delayed(run):
    found = rollout(run, "vibration")
    added = np.zeros_like(found["muscle_length"])
    added[5:, 2] = np.resize(WAVE, len(added) - 5)
    np.testing.assert_allclose(sensed_lengths(found), found["muscle_length"] + added, atol=1e-6)
    found = rollout(run, "late")
    expected = np.vstack([found["muscle_length"][:20], found["muscle_length"][15:-5]])
    np.testing.assert_allclose(sensed_lengths(found), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["pulse", "heavy"])
def test_a_force_pulse_and_a_change_of_body_match_c_mujoco(run, name):
    found, model = rollout(run, name), mujoco.MjModel.from_xml_path(str(ARM))
    data, heavy = mujoco.MjData(model), mujoco.MjModel.from_xml_string(heavy_xml())
    data.qpos = found["qpos"][0]
    for step, data.ctrl in enumerate(np.repeat(found["ctrl"][:60], 5, 0)):
        if step % 5 == 0:
            np.testing.assert_allclose(found["qpos"][step // 5], data.qpos, atol=1e-4)
        pushing = name == "pulse" and 52 <= step < 77
        data.body("forearm").xfrc_applied[:3] = np.array([2, -1, 0]) * pushing
        mujoco.mj_step(heavy if name == "heavy" and step >= 150 else model, data)
    assert np.abs(found["qpos"] - rollout(run, "baseline")["qpos"])[:60].max() > 1e-3


@pytest.mark.long
def test_a_sweep_equals_its_lesions_one_at_a_time_and_all_reach_the_report(run, tmp_path):
    plan = tmp_path / "plan.yaml"
    plan.write_text(
        "units: {silence: units, of: each}\nmuscles: {silence: muscles, of: Each}\n"
        "unit 7: {silence: units, of: 7}\nflexor: {silence: muscles, of: elbow_flexor}\n"
    )
    results = motorloop.evaluate(run, experiment=plan)
    assert [len(results[name]["lesions"]) for name in ("units", "muscles")] == [8, 6]
    for sweep, member, alone in (("units", "7", "unit 7"), ("muscles", "elbow_flexor", "flexor")):
        swept, single = results[sweep]["lesions"][member], results[alone]["conditions"]
        assert mean_rmse_mm(swept) == pytest.approx(mean_rmse_mm(single), rel=1e-4)
        assert swept != results["baseline"]["conditions"]
    page = motorloop.report(run).read_text(encoding="utf-8")
    assert "<h3>units</h3>" in page and "<h3>fed back</h3>" in page and "earlier" not in page


def test_an_ablation_goes_where_it_is_told_but_never_over_the_evaluation(
    run, saved_run, tmp_path, capsys
):
    assert main(["evaluate", str(run), "--ablate", "Proprioception", "--out", str(tmp_path)]) == 0
    assert not np.load(tmp_path / "cycle_2hz.npz")["obs"][:, :12].any()
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["baseline"].keys() == metrics["conditions"].keys()
    for kept in (run / "eval", run / "experiments/baseline", saved_run / "eval"):
        assert main(["evaluate", str(run), "--ablate", "vision", "--out", str(kept)]) == 2
        assert "never goes into" in capsys.readouterr().err
    assert main(["evaluate", str(run), "--ablate", ""]) == 2


def test_it_warns_of_a_late_onset_and_gives_another_model_the_runs_factors(saved_run, tmp_path):
    config = saved_run / "config.yaml"
    config.write_text(config.read_text().replace("strength: 1.0", "strength: 0.5"))
    (tmp_path / "plan.yaml").write_text(f"model: {ARM}\nonset: 1.8")
    bench = ExperimentRunner(OpenedRun(saved_run), read_experiments(tmp_path / "plan.yaml", []))
    assert next(bench.notices()).endswith("onset: cycle_3hz, cycle_2.5hz.")
    own, other = (rig.setup.model.actuator_gainprm[0, 2] for rig in bench.rigs)
    assert own == other == 214 / 2


def test_it_warns_of_a_push_that_a_flat_model_cannot_feel(saved_run, tmp_path):
    (tmp_path / "plan.yaml").write_text(
        "across: {push: hand, force: [0, 0, 2]}\naslant: {push: forearm, force: [0.1, 0, 2]}\n"
        "none: {push: hand, force: [0, 0, 0]}\nfield: {push: hand, curl: [0, 0, 5]}"
    )
    bench = ExperimentRunner(OpenedRun(saved_run), read_experiments(tmp_path / "plan.yaml", []))
    (notice,) = bench.notices()
    assert notice.startswith("Warning: in 'across', [0, 0, 2] N on 'hand' moves nothing")


def test_each_experiment_records_the_back_ends_that_stepped_it(saved_run, tmp_path):
    RunFolder(saved_run).amend_manifest(backend="fused")
    (tmp_path / "wet.xml").write_text(in_water(ARM.read_text(encoding="utf-8")), encoding="utf-8")
    (tmp_path / "plan.yaml").write_text("wet: {model: wet.xml}\ndip: {model: wet.xml, onset: 0.3}")
    with pytest.warns(UserWarning, match="declines.* That body is stepped by mujoco"):
        results = motorloop.evaluate(saved_run, experiment=tmp_path / "plan.yaml")
    backends = {name: metrics["backend"] for name, metrics in results.items()}
    assert backends == {"baseline": "fused", "wet": "mujoco", "dip": "fused+mujoco"}


def test_a_run_whose_back_end_refuses_its_model_is_stepped_by_another(saved_run):
    RunFolder(saved_run).amend_manifest(backend="fused")
    model = saved_run / "inputs/model/model.xml"
    model.write_text(in_water(model.read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.warns(UserWarning, match="declines.* This run is stepped by mujoco"):
        assert OpenedRun(saved_run, stepping=True).task.engine.name == "mujoco"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: {eliminat: vision}", "Did you mean 'eliminate'"),
        ("a: {eliminate: smell}", "Choose from: muscle_length"),
        ("eliminate: muscle_force", "unknown sense 'muscle_force'"),
        ("a: {eliminate: vision, onset: 60}", "never takes effect"),
        ("a: {eliminate: vision, onset: -1}", "onset=-1"),
        ("a: {eliminate: vision, duraton: 1}", "Did you mean 'duration'"),
        ("a: {eliminate: vision, push: hand}", "an entry each"),
        ("a: {push: paw, force: [1, 0, 0]}", "unknown body or site 'paw'"),
        ("eliminate: [vision, smell]", "unknown sense 'smell'"),
        ("a: {perturb: proprioception, add: 1}", "unknown sense 'proprioception'"),
        ("a: {push: world, force: [1, 0, 0]}", "fixed to the world"),
        ("a: {push: hand, force: [1, 0]}", "3 numbers"),
        ("a: {push: hand}", "needs a `force`"),
        ("a: {silence: units, of: 8}", "from 0 to 7"),
        ("a: {silence: muscles, of: biceps}", "unknown muscle 'biceps'"),
        ("a: {perturb: units, add: [1, 2]}", "needs 1 or 8"),
        ("a: {perturb: units, add: absent.npy}", "absent.npy is not one"),
        ("a: {scale: mass, by: 2, of: leg}", "unknown body 'leg'"),
        ("a: {model: absent.xml}", "does not exist"),
        ("../a: {eliminate: vision}", "used for a folder"),
        ("baseline: {eliminate: vision}", "used for a folder"),
        ("", "must name 1 to 200"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(saved_run, tmp_path, text, message):
    (tmp_path / "plan.yaml").write_text(text)
    with pytest.raises(motorloop.MotorloopError, match=message):
        motorloop.evaluate(saved_run, experiment=tmp_path / "plan.yaml")
    assert not (saved_run / "experiments").exists()
