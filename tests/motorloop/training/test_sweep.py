import json
import shutil

import jax
import numpy as np
import pytest

import motorloop
from motorloop.cli import main
from motorloop.training import devices, sizing, trainer
from motorloop.training.trainer import CompiledTrainer
from tests.motorloop.tiny import TINY_SAC, assert_same_state, log_rows
from tests.motorloop.wanderer import NUDGE, Wanderer, contents, train

# Short, because rounding differs under vmap and learning amplifies the difference.
SHORT = [setting for setting in TINY_SAC if "max_steps" not in setting] + ["train.max_steps=160"]


@pytest.mark.long
def test_seeds_and_numbers_share_a_program_and_each_member_is_an_ordinary_run(
    tmp_path, monkeypatch, capsys
):
    sizes, compile_init = [], CompiledTrainer.init
    monkeypatch.setattr(
        CompiledTrainer, "init", lambda self: sizes.append(self.members) or compile_init(self)
    )
    grid = ["seed=0,1", "penalties.rates=0,0.5", *SHORT]
    assert main(["sweep", "arm_cycling", *grid, "--out", str(tmp_path / "sweep")]) == 0
    assert sizes == [4]
    assert "penalties.rates=0.5" in capsys.readouterr().out.split("Over seeds")[1]

    assert main(["sweep", "arm_cycling", "seed=2,3", "--out", str(tmp_path / "sweep")]) == 2
    assert "leaves out" in capsys.readouterr().err
    assert "penalties.rates=0.5" in motorloop.report(tmp_path / "sweep").read_text(encoding="utf-8")

    member = tmp_path / "sweep" / "seed=1,penalties.rates=0.5"
    alone = motorloop.train(member / "config.yaml", out=tmp_path / "alone")
    assert_same_state(member, alone, tolerance=2e-3)
    motorloop.train(
        overrides=["train.max_steps=240"], out=member.rename(tmp_path / "taken"), resume=True
    )
    assert (tmp_path / "taken" / "checkpoints" / "latest" / "240").is_dir()

    row = json.loads((tmp_path / "sweep" / "sweep.json").read_text())[0]
    runs = [
        json.loads((tmp_path / "sweep" / name / "eval" / "metrics.json").read_text())
        for name in row["runs"]
    ]
    errors = [run["conditions"]["cycle_2.5hz"]["rmse_mm"] for run in runs]
    assert errors[0] != errors[1]
    assert row["test_rmse_mm"]["mean"] == pytest.approx(np.mean(errors))
    assert row["test_rmse_mm"]["sd"] == pytest.approx(np.std(errors, ddof=1))
    assert row["test_rmse_mm"]["n"] == len(errors)


@pytest.mark.long
def test_settings_that_change_shapes_are_trained_one_after_another(tmp_path):
    grid = [setting for setting in SHORT if "units" not in setting] + ["controller.units=8,5"]
    runs = motorloop.sweep("arm_cycling", grid, out=tmp_path)
    assert [len(motorloop.load_run(run).policy.initial_state()) for run in runs] == [8, 5]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (["seed=1,1"], "lists seed=1 twice"),
        (["seed=1,2", "seed=3"], "'seed' is given twice"),
        (["learner.discount=0.9,2"], "learner.discount=2"),
        (["data.marker=hand,paw"], "paw"),
        ([f"seed={','.join(map(str, range(2000)))}"], "the limit is 1,024"),
        (["seed=0..9999999999"], "the limit is 1,024"),
        (["seed=3..1"], "must rise"),
    ],
)
def test_one_bad_point_stops_the_sweep_before_any_is_trained(tmp_path, grid, message):
    with pytest.raises(motorloop.MotorloopError, match=message):
        motorloop.sweep("arm_cycling", grid, out=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.long
def test_a_sweep_that_does_not_fit_trains_in_groups_of_one_program(tmp_path, monkeypatch):
    """As on an accelerator, whose host evaluates beside it."""
    monkeypatch.setattr(Wanderer, "traced", ("stride",))
    monkeypatch.setattr(devices, "host", lambda: jax.devices()[0])
    monkeypatch.setattr(sizing, "_room", lambda *_: (4, 100))
    programs, make = [], trainer.Program
    monkeypatch.setattr(trainer, "Program", lambda *a, **k: programs.append(1) or make(*a, **k))
    config, folder = NUDGE | {"train.save_every": 12}, tmp_path / "sweep"
    grid, quiet = ["learner.stride=0.02,0.06,0.2,0.3,0.4", "seed=1..1"], lambda row: None
    runs = motorloop.sweep(config, grid, out=folder, progress=quiet)
    assert len(programs) == 2  # one to begin, and one to advance

    alone = train(config, "learner.stride=0.4", "seed=1", out=tmp_path / "alone")
    assert_same_state(runs[-1], alone, tolerance=1e-6)
    assert log_rows(runs[-1]) == [pytest.approx(row, rel=1e-4) for row in log_rows(alone)]
    assert motorloop.load_run(runs[-1]).step == motorloop.load_run(alone).step

    rows = json.loads((folder / "sweep.json").read_text())
    assert [row["values"]["learner.stride"] for row in rows] == [0.02, 0.06, 0.2, 0.3, 0.4]
    assert 'alt="test_return by setting"' in motorloop.report(folder).read_text(encoding="utf-8")

    # A resume leaves the finished runs alone.
    shutil.rmtree(runs[-1])
    before = contents(runs[0])
    motorloop.sweep(config, grid, out=folder, resume=True, progress=quiet)
    assert contents(runs[0]) == before
    assert_same_state(runs[-1], alone, tolerance=1e-6)


@pytest.mark.long
def test_each_member_is_scored_under_its_own_task(tmp_path):
    settings = ["task.name=reach", *(word for word in SHORT if "_hz" not in word)]
    runs = motorloop.sweep("arm_reach", [*settings, "task.effort_cost=0,5"], out=tmp_path / "sweep")
    stored = json.loads((runs[1] / "eval" / "metrics.json").read_text())["conditions"]["test"]
    again = motorloop.evaluate(runs[1], out=tmp_path / "again")["conditions"]["test"]
    assert stored["return"] == pytest.approx(again["return"], rel=1e-3)
