"""What is reported is what was trained, and says so where that failed."""

import json
import shutil
import signal
from types import SimpleNamespace

import numpy as np
import pytest

import motorloop
from mjx_envs.core import registry
from motorloop.cli import main
from motorloop.evaluation.caveats import tracking_warnings
from motorloop.evaluation.robust import robust_error
from motorloop.evaluation.scores import headline
from motorloop.evaluation.tracking import TrackingEvaluator
from motorloop.reports.terminal import Terminal
from motorloop.runs.opening import OpenedRun
from motorloop.training.divergence import Watch
from tests.motorloop.tiny import log_rows
from tests.motorloop.wanderer import NUDGE, resume, train

MOTOR = """<mujoco><worldbody><body><joint axis="0 0 1"/>
<geom type="capsule" fromto="0 0 0 0 .25 0" size=".02"/><site name="hand" pos="0 .25 0"/>
</body></worldbody><actuator><motor joint="j" gear="2e9"/></actuator></mujoco>""".replace(
    "<joint ", '<joint name="j" '
)


def read(path):
    return json.loads(path.read_text())


def stop_at(step):
    return lambda row: row["step"] == step and signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("bad", [290.0, np.nan])
def test_one_bad_trial_in_twelve_decides_neither_the_best_checkpoint_nor_the_line(bad):
    def assess(errors):
        arrays = dict.fromkeys(("hidden", "ctrl", "obs"))
        outcomes = [
            SimpleNamespace(split="train", scores={"rmse_mm": error}, arrays=arrays)
            for error in errors
        ]
        fake = type("Fake", (), {"__call__": lambda *_: outcomes, "pictures": lambda *_, **__: {}})
        return TrackingEvaluator.assess(fake(), None)

    early = assess([*np.linspace(3, 3.43, 11), bad - 5])
    late = assess([*np.linspace(0.2, 0.29, 11), bad])
    assert late.loss == late.metrics["robust_rmse_mm"] == 0.29 < early.loss
    assert late.metrics["rmse_mm"] >= 290
    assert headline(late.metrics).startswith("error 0.29 mm (worst condition")


def test_few_conditions_or_an_ordinary_worst_are_chosen_on_the_worst():
    assert robust_error([0.3] * 8 + [290]) == 0.3
    assert robust_error([0.3] * 3 + [5]) == 5 and robust_error([0.3, 290]) == 290
    assert robust_error([0.3] * 3 + [np.nan]) == np.inf
    assert robust_error([0.3] * 12 + [1.1]) == 1.1
    assert robust_error([0.3] * 10 + [290] * 2) == 290
    assert robust_error([np.nan] * 12) == np.inf


@pytest.fixture(scope="module")
def interrupted(tmp_path_factory):
    """It finished at step 1, and was stopped in a resume that had found a better controller."""
    run = train(NUDGE, "train.max_steps=1", out=tmp_path_factory.mktemp("stopped") / "run")
    with pytest.raises(KeyboardInterrupt):
        resume(run, "train.max_steps=12", progress=stop_at(10))
    assert read(run / "eval" / "metrics.json")["step"] < OpenedRun(run).step
    return run


def test_a_report_after_ctrl_c_evaluates_again(interrupted, tmp_path):
    run = shutil.copytree(interrupted, tmp_path / "run")
    page, step = motorloop.report(run).read_text(), OpenedRun(run).step
    assert read(run / "eval" / "metrics.json")["step"] == step
    assert f"the best checkpoint, at step {step}" in page and "Training was stopped" in page


def test_without_the_plugin_the_report_says_which_step_it_shows(interrupted, tmp_path, monkeypatch):
    run = shutil.copytree(interrupted, tmp_path / "run")
    monkeypatch.delitem(registry.registered("learner"), "wanderer")
    old, page = read(run / "eval" / "metrics.json")["step"], motorloop.report(run).read_text()
    now = OpenedRun(run).step
    assert f"from step {old}, but the best checkpoint is now from step {now}" in page


def test_a_half_done_sweep_is_reported_and_its_lines_name_the_seed(tmp_path, capsys):
    grid = {"train.max_steps": [4, 6], "seed": [3]}
    with pytest.raises(KeyboardInterrupt):
        motorloop.sweep(NUDGE, grid, out=tmp_path, progress=stop_at(2))
    page = motorloop.report(tmp_path).read_text()
    assert "max_steps=4: Training was stopped" in page and "max_steps=6: It has no scores" in page
    assert [row["scored"] for row in read(tmp_path / "sweep.json")] == [1, 0]
    motorloop.sweep(NUDGE, grid, out=tmp_path, resume=True)
    assert "seed 3  train.max_steps=6" in capsys.readouterr().out
    assert [row["warnings"] for row in read(tmp_path / "sweep.json")] == [[], []]


def test_a_failure_to_track_is_said_wherever_scores_are(saved_run, capsys):
    failed = "failed to track 3 of 3 conditions"
    metrics = motorloop.evaluate(saved_run)
    assert failed in read(saved_run / "eval" / "metrics.json")["warnings"][0]
    Terminal().scores(metrics, saved_run)
    Terminal().experiments(
        {"a": metrics | {"conditions": {"a": {"rmse_mm": 1, "shift_mm": 0}}}}, ""
    )
    assert capsys.readouterr().out.count(failed) == 2


@pytest.mark.long
def test_a_failure_to_track_is_said_by_the_analysis_and_the_report(saved_run, capsys):
    failed = "failed to track 3 of 3 conditions"
    assert main(["analyze", str(saved_run)]) == 0
    assert failed in capsys.readouterr().out
    assert failed in read(saved_run / "analysis.json")["warnings"][0]
    assert failed in motorloop.report(saved_run).read_text()


def test_a_controller_that_tracks_gets_no_warning_even_when_lesioned(saved_run):
    run = OpenedRun(saved_run)

    def warnings(**errors):
        metrics = {key: {"a": {"rmse_mm": error}} for key, error in errors.items()}
        return tracking_warnings(run.config, run.prepared, metrics)

    # The circle's radius is 40 mm, so holding still at its centre errs by 28 mm on each axis.
    assert not warnings(conditions=14) and not warnings(conditions=50, baseline=1)
    assert warnings(conditions=15) and warnings(conditions=None)


def test_weights_that_diverge_stop_the_run_and_are_not_saved(tmp_path, capsys):
    run = train(NUDGE, "train.max_steps=4", out=tmp_path / "run")
    manifest = read(run / "run.json")
    manifest["config"]["learner"]["stride"] = 3e38
    (run / "run.json").write_text(json.dumps(manifest))
    more = ["learner.stride=3e38", "train.max_steps=1000", "train.save_every=1000"]
    assert main(["train", "--out", str(run), "--resume", *more]) == 2
    assert "weights diverged" in capsys.readouterr().err
    assert log_rows(run)[-1]["step"] < 100 and OpenedRun(run).checkpoints.latest.step == 4


@pytest.mark.parametrize(
    ("diverged", "skipped", "updates", "cause"),
    [(10, 0, 1, "simulation diverged"), (0, 10, 0, "gradient diverged"), (5, 10, 1, "")],
)
def test_only_lasting_divergence_stops_a_run(diverged, skipped, updates, cause):
    rates = {"task/episode_count": 10, "task/diverged_count": diverged}
    rates |= {"learner/skipped_count": skipped, "learner/update_count": updates}
    watch, causes = Watch(dict.fromkeys(rates, 500)), []
    for periods in (1, 2):
        watch.look({name: 500 + periods * rate for name, rate in rates.items()}, None)
        causes.append(watch.cause)
    assert not causes[0] and cause in causes[1] and bool(cause) == bool(causes[1])


@pytest.mark.long
@pytest.mark.parametrize("learner", ["sac", "bptt"])
def test_a_model_that_blows_up_stops_early(learner, tmp_path, capsys):
    (tmp_path / "motor.xml").write_text(MOTOR)
    words = [f"model.path={tmp_path / 'motor.xml'}", "train.force=true", "controller.units=4"]
    words += [f"learner.name={learner}", "train.num_envs=4", "train.log_every=256"]
    assert main(["train", *words, "--out", str(tmp_path / "run")]) == 2
    assert "the simulation diverged" in capsys.readouterr().err
    last = log_rows(tmp_path / "run")[-1]
    assert last["step"] <= 512 and last["task/distance_mm"] is None
