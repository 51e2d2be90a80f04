"""Joint angles are tracked directly, from the file to the report."""

import json
import re
import shutil

import numpy as np
import pytest
import yaml

import motorloop
from motorloop import MotorloopError
from tests.motorloop.data.preparation.lab import JOINTS, LIMB, RATE, angles, positions

ANGLES = {"source": "angles", "files": "*.csv"}


def write(lab, poses, name="trial.csv", labels=JOINTS):
    lab.table(name, np.arange(len(poses)) / RATE, dict(zip(labels, poses.T, strict=True)))


def test_columns_find_their_joints_by_name_and_degrees_become_radians(lab):
    write(lab, np.degrees(angles())[:, ::-1], labels=["Bend (deg)", "LIFT (deg)", "swing (deg)"])
    (found,) = lab.conditions(**ANGLES, markers=["elbow", "wrist"])
    np.testing.assert_allclose(found.angles.values, angles(), atol=1e-12)
    np.testing.assert_allclose(found.markers.values, positions(angles()), atol=1e-12)


def test_a_missing_unit_is_asked_for_and_a_wrong_one_is_named(lab):
    write(lab, np.degrees(angles()))
    with pytest.raises(MotorloopError, match="states no unit of angle"):
        lab.prepare(**ANGLES)
    with pytest.raises(MotorloopError, match=r"give data.unit: deg"):
        lab.prepare(**ANGLES, unit="rad")


def test_a_joint_of_opposite_sign_is_named_with_the_entry_that_mends_it(lab):
    write(lab, angles() * [1, 1, -1])
    found = lab.prepare({"train": {"force": True}}, **ANGLES, unit="rad").audit.findings[0]
    entry = yaml.safe_load(re.search("{.*}", found.message)[0])
    assert entry == {"column": "bend", "joint": "bend", "scale": -1}
    inputs = lab.prepare(**ANGLES, unit="rad", joints=[entry, "*"])
    np.testing.assert_allclose(inputs.setup.movements.conditions[0].angles.values, angles())
    assert inputs.audit.findings[0].level == "ok"


def test_an_offset_is_in_radians_and_follows_the_scale(lab):
    write(lab, 180 - np.degrees(angles()), labels=["a", "b", "inner"])
    entry = {"column": "inner", "joint": "bend", "scale": -1}
    (found,) = lab.conditions(**ANGLES, unit="deg", joints=[entry | {"offset": np.pi}])
    np.testing.assert_allclose(found.angles.values[:, 2], angles()[:, 2], atol=1e-12)
    assert "These columns are not used: a, b." in lab.said
    for wrong, message in (({"offset": 180}, "give 3.1416"), ({"scale": 0}, "cannot be 0")):
        with pytest.raises(MotorloopError, match=message):
            lab.prepare(**ANGLES, unit="deg", joints=[entry | wrong])


@pytest.mark.long
def test_a_run_on_angles_learns_and_needs_none_of_the_labs_files_afterwards(lab, tmp_path_factory):
    time = np.arange(60) / RATE
    (lab.folder / "signals").mkdir()
    for number in range(4):
        poses = angles(phase=number / 2)
        write(lab, poses, f"trial{number}.csv")
        signals = {f"cell{index}": 2 + np.sin(poses[:, index % 3] + index) for index in range(6)}
        lab.table(f"signals/trial{number}.csv", time, signals)
    rest = {"learner": {"name": "bptt"}, "controller": {"units": 32}}
    signals = {"neurons": "signals/*.csv", "emg": "signals/*.csv"}
    config = lab.config(rest, **ANGLES, unit="rad", test=1, **signals)
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    run = motorloop.train(config, ["train.max_steps=60000"], out=elsewhere / "run")
    shutil.rmtree(lab.folder)

    scores = json.loads((run / "eval" / "metrics.json").read_text())["conditions"]["trial1"]
    rollout = np.load(run / "eval" / "trial1.npz")
    scored = rollout["qpos"][rollout["scored"]]
    missed = np.degrees(np.sqrt(np.mean((scored[:59] - angles(phase=0.5)[:59]) ** 2)))
    assert scores["rmse_deg"] == pytest.approx(missed, rel=0.1) and missed < 3

    (elsewhere / "heavy.xml").write_text(LIMB.replace('size="0.015"', 'size="0.03"'))
    (elsewhere / "body.yaml").write_text("heavy:\n  - {model: heavy.xml}\n")
    heavy = motorloop.evaluate(run, experiment=elsewhere / "body.yaml")["heavy"]
    assert heavy["conditions"]["trial1"]["rmse_deg"] > 1.5 * missed
    analysis = motorloop.analyze(run)
    assert len(analysis["ridge"]["controller"]) == len(analysis["emg"]["ridge"]["clock"]) == 4
    assert "RMSE (°)" in motorloop.report(run).read_text(encoding="utf-8")
