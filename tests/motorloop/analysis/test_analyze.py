"""`analyze` on run folders whose rollouts are written by formula, so the answers are known."""

import io
import json
import pickle
from types import SimpleNamespace

import chex
import jax
import numpy as np
import pytest

from agents.learners.bptt.settings import BpttSettings
from agents.networks.controller import Controller
from mjx_envs.core.env import EnvSpec
from mjx_envs.core.movements import Condition, Signal
from motorloop import Job, MotorloopError, analyze
from motorloop.analysis.population import Population
from motorloop.builders.compilation import compile_program
from motorloop.config.loading import Request
from motorloop.reports import analysis_plots as plots
from motorloop.reports.analysis_plots import figures
from motorloop.reports.score_tables import score_tables
from motorloop.runs.checkpoints import Checkpoints
from motorloop.runs.migrations import first_weights
from tests.motorloop.analysis.runs import save_setup

UNITS, RATE = 4, 200
NULLS = {"kinematics", "clock", "untrained"}


def waves(phase):
    """The fifth harmonic is beyond the clock null."""
    angle = 2 * np.pi * phase
    return np.c_[np.cos(angle), np.sin(angle), np.cos(5 * angle), np.sin(5 * angle)]


def controller(config, inputs, actions):
    return Controller(config.controller, EnvSpec(inputs, inputs, actions, np.eye(actions), 1))


def make_run(path, samples, recorded=True, overrides=None):
    """The units follow `waves` in the compared stretch, and something else outside it."""
    settings = {"controller.units": UNITS, "task.hold": 0.1} | (overrides or {})
    config = Request.read("arm_cycling", settings).resolve(accelerator=False)
    loop = config.task.loop
    conditions = []
    for name, count in samples.items():
        values = waves(np.linspace(0, 1, count, endpoint=not loop))
        signal = Signal(values, RATE) if recorded else None
        markers = Signal(values[:, None, [0, 1, 1]], RATE)
        conditions.append(Condition(name, name.split("_")[0], markers, signal, emg=signal))
    folder, setup = save_setup(path, config, conditions)
    obs_size = len(setup.obs_names)
    shapes = controller(config, obs_size, setup.model.nu).param_shapes()
    params = jax.tree.map(lambda leaf: np.zeros(leaf.shape, np.float32), shapes)
    params["params"]["network"]["recurrent"] += np.diag([0.8, 0.4, 0.2, 0.1])
    Checkpoints(folder.checkpoints).save_best(1, params, 0)
    dt = config.task.action_repeat * setup.model.opt.timestep
    for (name, count), rows in zip(samples.items(), setup.scored_rows, strict=True):
        phase = (np.arange(rows.stop) * dt - 0.1) * RATE / (count if loop else count - 1)
        is_compared = abs(phase - (2.5 if loop else 0.5)) < 0.52
        hidden = np.where(is_compared[:, None], waves(phase), 1)
        obs = np.outer(np.sin(2 * np.pi * phase), np.ones(obs_size))
        np.savez(folder.evaluation / f"{name}.npz", hidden=hidden, activation=hidden, obs=obs)
    metrics = {"step": 1, "conditions": {c.name: {"split": c.split} for c in conditions}}
    (folder.evaluation / "metrics.json").write_text(json.dumps(metrics))
    return path


def change_rollout(run, name, **arrays):
    path = run / "eval" / f"{name}.npz"
    np.savez(path, **dict(np.load(path)) | arrays)


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(plots, "figures", lambda result: {})


@pytest.fixture
def no_fixed_points(monkeypatch):
    monkeypatch.setattr(Population, "fixed_points", lambda self, obs: {})


def test_a_run_is_scored_beside_its_nulls(tmp_path, monkeypatch):
    samples = {"train_0": 200, "train_1": 260, r"test_$\x$": 230}
    run = make_run(tmp_path / "run", samples, overrides={"penalties.neural": 1.0})
    trials = np.tile(waves(np.arange(200) / 200), (2, 1, 1))
    (tmp_path / "trials.pkl").write_bytes(pickle.dumps({"train": {0: trials}}))
    drawn = {}

    def only_scores(result):
        drawn.update(figures(result))
        return {"scores": drawn["scores"]}

    monkeypatch.setattr(plots, "figures", only_scores)
    result = analyze(run, trials=tmp_path / "trials.pkl")

    assert result == json.loads((run / "analysis.json").read_text())
    for score in ("ridge", "cca", "cca_cross_validated", "procrustes", "procrustes_3"):
        assert set(result[score]) == {"controller", "emg"} | NULLS
        assert set(result["emg"][score]) == {"muscles"} | NULLS
    for name in samples:
        assert result["ridge"]["controller"][name] > 0.999
        assert result["emg"]["ridge"]["muscles"][name] > 0.999
        assert result["ridge"]["clock"][name] == pytest.approx(0.5, abs=0.01)
        assert result["ridge"]["untrained"][name] < 0.9
    assert [c["seen_by_neural_penalty"] for c in result["conditions"].values()] == [1, 1, 0]
    assert result["noise_ceiling"] == {"train_0": pytest.approx(1)}
    (point,) = result["fixed_points"]["train_0"]
    np.testing.assert_allclose(np.array(point["eigenvalues"])[:, 0], [0.8, 0.4, 0.2, 0.1])
    assert (run / "analysis" / "scores.png").stat().st_size
    assert len(drawn) == 7

    seeds = result["untrained_spread"]["untrained"]["all"]
    assert (
        seeds["n"] == 20 and seeds["min"] < result["similarity"]["untrained"]["all"] < seeds["max"]
    )
    assert result["similarity"]["controller"]["all"] > 0.999
    assert result["similarity"]["trial_halves"]["all"] == pytest.approx(1)
    assert result["verdict"][0].startswith("The controller beats the untrained network, and every")
    assert "in 2 of the conditions, so a lead here is not a prediction" in result["verdict"][0]


def test_one_movement_played_once_says_what_was_skipped(tmp_path, no_fixed_points):
    run = make_run(tmp_path, {"train_0": 201}, False, {"task.loop": False})
    (tmp_path / "emg.pkl").write_bytes(pickle.dumps({"train": [waves(np.linspace(0, 1, 201))]}))
    result = analyze(run, emg=tmp_path / "emg.pkl")
    assert result["ridge"] == result["emg"]["ridge"] == {}
    assert result["emg"]["procrustes"]["muscles"]["train_0"] < 0.001
    assert result["jpca"]["frequencies_hz"] == pytest.approx([5, 1], rel=0.02)
    assert len(result["skipped"]) == 3 and "--pair" in result["skipped"]["emg_pairs"]
    with pytest.raises(MotorloopError, match="obs has shape"):
        analyze(run, obs=[1, 2])
    (run / "eval" / "train_0.npz").unlink()
    with pytest.raises(MotorloopError, match="motorloop evaluate"):
        analyze(run)


def test_trials_are_aligned_to_go_and_the_goal_is_decoded(tmp_path, no_fixed_points):
    names = [f"train_{index}" for index in range(12)]
    run = make_run(tmp_path, dict.fromkeys(names, 201), False, {"task.loop": False})
    random = np.random.default_rng(0)
    for index, name in enumerate(names):
        goal, go = random.normal(size=(1, 3)), 40 + index
        hidden = 10 * random.normal(size=(110, UNITS))
        hidden[20:go] = np.append(goal, 0)
        times = np.float32([0.2, go / 100 if index else np.nan, np.nan])
        events = {"event_names": ["cue", "go", "push"], "event_times": times}
        change_rollout(run, name, hidden=hidden, goal=goal, **events)
    change_rollout(run, "train_11", hidden=hidden * np.nan)
    result = analyze(run)
    assert result["window"]["seconds"] == {name: [-0.41, 0.59] for name in names[1:-1]}
    assert result["goal_decoding"]["controller"] > 0.99 > 0 > result["goal_decoding"]["untrained"]
    assert "condition train_11" in result["skipped"]


def test_a_sweep_gives_the_spread_over_seeds(tmp_path, no_fixed_points):
    samples = {"train_0": 200, "train_1": 260}
    runs = [make_run(tmp_path / f"seed={s}", samples, overrides={"seed": s}) for s in (0, 1)]
    rows = [{"setting": "", "runs": ["seed=0", "seed=1", "seed=2"]}]
    (tmp_path / "sweep.json").write_text(json.dumps(rows))
    result = analyze(tmp_path)
    each = [json.loads((run / "analysis.json").read_text())["cca"]["untrained"] for run in runs]
    low, high = sorted(scores["train_0"] for scores in each)
    assert low < high
    expected = {"mean": (low + high) / 2, "sd": (high - low) / 2**0.5, "min": low, "max": high}
    found = result["settings"][0]["cca"]["untrained"]["train_0"]
    assert found == pytest.approx(expected | {"n": 2}, rel=1e-5)
    assert list(result["skipped"]) == ["seed=2"]
    assert result["settings"][0]["similarity"]["controller"]["all"]["n"] == 2
    assert "beats the untrained network in 2," in result["verdict"][0]
    assert next(score_tables(result)).rows[0][:2] == ["controller", "1.000 ± 0.000"]
    figures(result)["seeds"].savefig(io.BytesIO(), dpi=20)


def test_the_untrained_null_has_the_weights_that_training_starts_from():
    config = Request.read("arm_cycling", {"controller.units": UNITS}).resolve(accelerator=False)
    actor, learner = controller(config, 3, 2), BpttSettings()
    carried = SimpleNamespace(_replace=lambda **_: None)
    timestep = SimpleNamespace(obs=np.zeros((1, 3)), carried=lambda: carried)
    env = SimpleNamespace(reset=lambda *_: (None, timestep))
    job = Job(env, num_envs=1, max_steps=1, controller=actor, loss=None)
    init = jax.jit(lambda: learner.policy(job, learner.init(job, jax.random.PRNGKey(7))))
    started = compile_program(init.lower(), optimisation=0)()
    chex.assert_trees_all_close(started, first_weights(actor)(7), atol=1e-6)
    # The off-policy learners split their key in five, which must give the same third key.
    of_three, of_five = (jax.random.split(jax.random.PRNGKey(7), count)[2] for count in (3, 5))
    np.testing.assert_array_equal(of_three, of_five)
