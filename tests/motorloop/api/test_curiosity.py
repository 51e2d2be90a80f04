"""Whole runs of the curious learners: in the maze, searching on the arm, and tracking."""

import json

import numpy as np
import pytest

import motorloop
from motorloop import MotorloopError
from motorloop.config.loading import Request
from tests.motorloop.tiny import SMALL_MODEL, TINY, log_rows

BRIEF = [
    "train.num_envs=2",
    "train.max_steps=120",
    "train.log_every=40",
    "train.evaluate_every=120",
]


def test_a_maze_run_logs_its_terms_and_reports_predictions_and_visits(tmp_path):
    settings = ["learner.bonus_weight=0.03", "learner.bonus_decay=1", "task.episode_steps=5"]
    run = motorloop.train("tmaze_curiosity", [*settings, *SMALL_MODEL, *BRIEF], out=tmp_path)
    row = log_rows(run)[-1]
    assert row["term/curiosity"] == pytest.approx(0.03 * row["model/error"], rel=1e-4)
    assert row["model/weight_change"] > 0 and row["term/entropy"] and row["term/reward"] < 0
    # The step after an episode's last only starts the next.
    restarts = 120 - np.sum(json.loads((run / "visits.json").read_bytes()))
    assert 0 <= row["task/episode_count"] - restarts <= 2
    page = motorloop.report(run).read_text(encoding="utf-8")
    assert all(f'alt="{name}"' in page for name in ("frames", "bonuses", "visits"))
    assert "the forward model predicted" in page


def test_the_search_pays_only_at_the_target_and_senses_noise_only_in_its_region():
    places = ["task.noisy_center=[0, 0]", "task.noisy_radius=0.01", "task.goal=[0, 0.5]"]
    generous = [
        *places,
        "task.success_radius=0.485",
        "task.effort_cost=0",
        "physics.backend=mujoco",
    ]
    env, runs = motorloop.make_env("arm_curiosity", generous), []
    for seed in (0, 1):
        env.reset(seed=seed)
        runs.append([env.step(np.float32([-1, -1, -1, -0.8, -1, -1])) for _ in range(12)])
    obs = np.array([[step[0] for step in run] for run in runs])
    is_noisy = np.array([step[4]["task/noisy_count"] for step in runs[0]], bool)
    assert is_noisy[0] and not is_noisy[-1]
    np.testing.assert_array_equal((obs[0] != obs[1]).any(-1), is_noisy)
    assert [step[1] for step in runs[0]] == [step[4]["task/distance_mm"] <= 485 for step in runs[0]]
    assert {step[1] for step in runs[0]} == {0, 1}


@pytest.mark.long
def test_a_curious_learner_tracks_and_is_analysed_but_has_no_controller(tmp_path):
    words = ["learner.name=latent_curiosity", "learner.bonus=error", *SMALL_MODEL, *TINY[1:]]
    (tmp_path / "plain.yaml").write_text("seed: 0")
    run = motorloop.train(tmp_path / "plain.yaml", words, out=tmp_path / "run")
    analysis = motorloop.analyze(run)
    assert "pca" in analysis and "fixed_points" in analysis["skipped"]
    assert motorloop.evaluate(run, ablate="vision")["no_vision"]["conditions"]["cycle_2hz"][
        "shift_mm"
    ]
    with pytest.raises(MotorloopError, match="no recurrent controller"):
        motorloop.evaluate(run, ablate="recurrent")
    with pytest.raises(MotorloopError, match="no place for the encoder"):
        motorloop.export(run, musim=tmp_path / "musim")


@pytest.mark.parametrize(
    ("config", "overrides", "message"),
    [
        ("tmaze_curiosity", ["task.size=10"], "10×10; use a size of 8 or 12"),
        ("tmaze_latent", ["learner.scope=step"], "it is a key of bayesian_curiosity"),
        ("tmaze_curiosity", ["learner.look_ahead=31"], "30 steps"),
        ("tmaze_curiosity", ["controller.units=8"], "no recurrent controller"),
        ("arm_curiosity", ["task.reward=musim"], "pays only at task.goal"),
        ("reacher_pixels", ["learner.name=sac", "penalties.neural=1"], "tracks a movement"),
        ("arm_curiosity", ["learner.name=bptt"], "has none"),
        ("arm_curiosity", ["task.goal=[0, 0.001]"], "measured from data.center"),
        ("arm_curiosity", ["task.goal=[-195, -80]"], "No pose comes nearer than 21[01] m"),
    ],
)
def test_what_cannot_work_is_refused(config, overrides, message, tmp_path):
    with pytest.raises(MotorloopError, match=message):
        motorloop.train(config, overrides, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_keys_that_another_learner_leaves_out_are_named():
    request = Request.read("tmaze_curiosity", {"learner.name": "latent_curiosity"})
    assert "left out: learner.draws=1." in request.notices[0]
    assert not Request.read("tmaze_latent", {"learner.name": "latent_curiosity"}).notices
