"""Evaluation in batches of trials and stretches of time."""

from functools import partial

import jax
import numpy as np
import pytest

from mjx_envs.tasks.tracking.env import TrackingTask
from motorloop.evaluation import batches, scores, tracking
from motorloop.evaluation.experiments.running import ExperimentRunner
from motorloop.evaluation.experiments.schema import Silence
from motorloop.evaluation.sampling import pick
from motorloop.runs.opening import OpenedRun
from tests.mjx_envs.rolling import roll_out


@pytest.mark.parametrize(
    "lengths",
    [
        [105] * 5000,
        [105] * 40 + [60_000] + [100] * 300,
        [60_000, 6000],
        np.geomspace(10, 100_000, 500).astype(int).tolist(),
    ],
)
def test_batches_hold_each_trial_once_with_little_padding(lengths):
    planned = batches.plan_batches(lengths)
    assert sorted(trial for batch in planned for trial in batch.trials) == [*range(len(lengths))]
    simulated = 0
    for trials, (width, steps) in planned:
        assert len(trials) <= width
        assert width * steps <= 8192
        simulated += width * steps * -(-max(lengths[trial] for trial in trials) // steps)
    assert simulated < 2 * sum(lengths)
    shapes = {batch.shape for batch in planned}
    assert len(shapes) <= 2
    assert {batch.shape for batch in batches.plan_batches(lengths, {0, 1})} <= shapes


def test_a_few_trials_take_one_batch_whose_shape_ignores_their_lengths():
    assert batches.plan_batches([567, 1060, 650]) == [([0, 1, 2], (4, 64))]
    assert batches.plan_batches([90, 9, 300, 70]) == [([0, 1, 2, 3], (4, 64))]


@pytest.fixture
def run(saved_run, monkeypatch):
    """Its three trials now take two batches, and each batch several calls."""
    monkeypatch.setattr(batches, "WIDEST", 2)
    monkeypatch.setattr(batches, "STEPS", 50)
    return OpenedRun(saved_run)


def test_pieces_join_into_the_whole_rollout(run, tmp_path, monkeypatch):
    actor, task = run.task.actor, TrackingTask(run.task.rig, run.config.task)
    whole = jax.jit(lambda p: roll_out([task], partial(actor.act, p), actor.initial_state()))
    expected = jax.device_get(whole(run.params))
    evaluator = tracking.TrackingEvaluator(run.task)
    found = evaluator.evaluate(run.params, 0, lambda: run.params, tmp_path / "eval")
    assert list(found.metrics["conditions"]) == [trial.name for trial in run.setup.trials]
    for index, trial in enumerate(run.setup.trials):
        saved = np.load(tmp_path / "eval" / f"{trial.name}.npz")
        for name, theirs in (("marker", "marker"), ("hidden", "hidden"), ("untrained", "hidden")):
            rows = expected[theirs][index, : trial.scored.stop]
            np.testing.assert_allclose(saved[name], rows, atol=1e-4)

    monkeypatch.setattr(tracking, "ASSESSED_TRIALS", {"train": 1, "test": 1})
    monkeypatch.setattr(tracking, "ASSESSED_STEPS", 30)
    outcomes = evaluator(run.params)
    assert [(one.split, len(one.arrays["obs"])) for one in outcomes] == [
        ("train", 30),
        ("test", 30),
    ]
    miss = (expected["marker"] - expected["target"])[0, 5:30]
    assert outcomes[0].scores["distance_mm"] == pytest.approx(
        1000 * np.linalg.norm(miss, axis=-1).mean(), 1e-3
    )


def test_an_intervention_keeps_its_time_from_one_call_to_the_next(run):
    silence = Silence(silence="muscles", of=run.setup.body_index.muscles, onset=0.7, duration=0.6)
    found = dict(ExperimentRunner(run, {"rest": [silence]}).run())
    for name, rollout in found["rest"].rollouts.items():
        assert np.flatnonzero(~rollout["ctrl"].any(1)).tolist() == [*range(70, 130)]
        usual = found["baseline"].rollouts[name]["marker"]
        np.testing.assert_array_equal(rollout["marker"][:71], usual[:71])
        shift = 1000 * np.linalg.norm(rollout["marker"] - usual, axis=-1).max()
        assert found["rest"].metrics["conditions"][name]["shift_mm"] == pytest.approx(shift, 1e-3)


def test_a_sample_of_trials_reaches_every_condition_of_a_cycle():
    chosen = pick(range(8 * 96), 96)
    assert len(set(chosen)) == 96
    assert {trial % 8 for trial in chosen} == set(range(8))


def test_many_conditions_are_listed_as_their_median_and_their_worst():
    conditions = {f"t{index}": {"split": "train", "rmse_mm": index} for index in range(301)}
    rows = scores.condensed_conditions(conditions | {"lost": {"split": "train", "rmse_mm": None}})
    assert [(name, row["rmse_mm"]) for name, row in rows[:3]] == [
        ("median of 302", 150), ("worst: lost", None), ("worst: t300", 300),
    ]  # fmt: skip
    assert len(rows) == 6
