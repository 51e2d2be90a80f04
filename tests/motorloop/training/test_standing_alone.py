"""A run needs none of its original files, and a sweep notices when they change."""

import json
import shutil

import numpy as np
import pytest

import motorloop
from motorloop.api.configs import prepare
from motorloop.builders.stored import load_inputs
from motorloop.runs.folder import RunFolder
from motorloop.runs.integrity import data_hash
from motorloop.training.plan import plan_run
from tests.mjx_envs.small_task import ARM as MODEL
from tests.motorloop.wanderer import ARM, contents, resume, train

SETTINGS = {key: value for key, value in ARM.items() if not key.startswith("data.")}


def record(folder, speed=20):
    time = np.arange(11) / 100
    rows, header = np.c_[time, speed * time, 250 + 0 * time, 0 * time], "time,hand_x,hand_y,hand_z"
    np.savetxt(folder / "trial.csv", rows, delimiter=",", header=header, comments="")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    lab = tmp_path_factory.mktemp("lab")
    shutil.copy(MODEL, lab / "arm.xml")
    record(lab)
    files = {"model.path": "arm.xml", "data.source": "markers", "data.files": "trial.csv"}
    config = SETTINGS | files | {"data.unit": "mm", "data.root": lab}
    return lab, config, train(config, out=tmp_path_factory.mktemp("trained") / "run")


@pytest.fixture
def gone(trained):
    """The run's folder, while the lab's is elsewhere."""
    lab, _, run = trained
    away = lab.rename(lab.with_name("away"))
    yield run
    away.rename(lab)


def inputs_for(config, tmp_path, **overrides):
    plan, said = plan_run(config, overrides, tmp_path / "new", resume=False), []
    return prepare(plan.config(False), said.append, plan.request.path), " ".join(said)


def stored_hash(run):
    return json.loads((run / "run.json").read_text())["data_hash"]


def test_a_run_is_adapted_without_the_original_files(gone, trained, tmp_path):
    changes = {"controller.start_from": str(gone), "model.strength": 0.5, "task.curl": [0, 0, 1]}
    for config, notice in ((gone / "config.yaml", "stored in"), (trained[1], "Warning: that is")):
        inputs, said = inputs_for(config, tmp_path, **changes)
        assert data_hash(inputs.model, inputs.setup.movements) == stored_hash(gone)
        assert inputs.start and notice in said


def test_a_run_goes_on_under_its_first_config_without_the_files(gone, trained):
    config = plan_run(trained[1], {}, gone, resume=True).config(accelerator=False)
    assert config == RunFolder(gone).read_config()


def test_other_data_are_never_replaced_by_the_runs_copy(gone, tmp_path):
    with pytest.raises(motorloop.MotorloopError, match="there is no file"):
        inputs_for(gone / "config.yaml", tmp_path, **{"data.low_pass": 10})


@pytest.mark.long
def test_an_adapted_run_repeats_and_goes_on_without_its_source(gone, tmp_path):
    source = shutil.copytree(gone, tmp_path / "source")
    heir = train(source / "config.yaml", f"controller.start_from={source}", out=tmp_path / "heir")
    shutil.rmtree(source)
    again = train(heir / "config.yaml", out=tmp_path / "again")
    assert motorloop.evaluate(again) == motorloop.evaluate(heir)
    assert (resume(heir, "train.extend_to=8") / "checkpoints" / "latest" / "8").is_dir()


@pytest.mark.parametrize("name", ["task.npz", "model/model.xml"])
def test_a_run_whose_copies_have_changed_is_not_resumed(trained, tmp_path, name):
    run = shutil.copytree(trained[2], tmp_path / "run")
    with (run / "inputs" / name).open("ab") as file:
        file.write(b" ")
    with pytest.raises(motorloop.MotorloopError, match="has changed since the run began"):
        resume(run)


def test_a_hash_is_the_same_from_the_files_and_from_a_runs_copy(trained):
    folder = RunFolder(trained[2])
    stored = load_inputs(folder.read_config(), folder.inputs)
    assert data_hash(stored.model, stored.setup.movements) == stored_hash(folder.path)


def test_a_sweep_is_not_continued_on_changed_data(trained, tmp_path):
    lab, config, run = trained
    shutil.copytree(run, tmp_path / "seed=0")
    before = contents(tmp_path)
    record(lab, speed=21)
    try:
        with pytest.raises(motorloop.MotorloopError, match=r"have changed since .*seed=0"):
            motorloop.sweep(config, ["seed=0,1"], out=tmp_path, resume=True)
    finally:
        record(lab)
    assert contents(tmp_path) == before


@pytest.mark.long
def test_a_sweep_gains_seeds_on_the_same_data_and_refuses_a_stranger(trained, tmp_path):
    _, config, run = trained
    shutil.copytree(run, tmp_path / "seed=0")
    runs = motorloop.sweep(config, ["seed=0,1"], out=tmp_path, resume=True)
    assert stored_hash(runs[1]) == stored_hash(run)
    RunFolder(runs[1]).amend_manifest(data_hash="another")
    with pytest.raises(motorloop.MotorloopError, match="different models or data"):
        motorloop.sweep(config, ["seed=0,1"], out=tmp_path, resume=True)
