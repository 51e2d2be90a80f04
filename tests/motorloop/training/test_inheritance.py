import shutil

import numpy as np
import pytest

import motorloop
from tests.motorloop.tiny import TINY_SAC, log_rows


@pytest.mark.long
def test_a_run_starts_from_anothers_controller_on_a_changed_body_and_then_stands_alone(
    saved_run, tmp_path
):
    changes = ["task.curl=[0, 0, 5]", "model.strength=0.5", "data.radius=0.02"]
    settings = [*TINY_SAC, *changes, f"controller.start_from={saved_run}", "train.max_steps=320"]
    run = motorloop.train(overrides=settings, out=tmp_path / "adapted")
    theirs, source = dict(np.load(saved_run / "eval/cycle_2hz.npz")), motorloop.load_run(saved_run)
    shutil.rmtree(saved_run)
    motorloop.evaluate(run)
    ours = np.load(run / "eval/cycle_2hz.npz")
    np.testing.assert_array_equal(ours["obs_scale"], theirs["obs_scale"])
    # The critics' head start is longer than this run, so the controller is still the source's.
    ctrl, _ = source.policy(ours["obs"][1:], ours["hidden"][:-1])
    np.testing.assert_allclose(ours["ctrl"][1:], ctrl, atol=1e-5)
    assert log_rows(run)[-1]["learner/update_count"] > 0
    early = [found["muscle_force"][1] / found["activation"][1] for found in (ours, theirs)]
    np.testing.assert_allclose(early[0] / early[1], 0.5, atol=0.2)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("controller.units=9", "other controller.units: 8"),
        ("task.senses=[difference]", "other senses"),
    ],
)
def test_weights_that_do_not_fit_are_refused(saved_run, tmp_path, setting, message):
    with pytest.raises(motorloop.MotorloopError, match=message):
        settings = [*TINY_SAC, f"controller.start_from={saved_run}", setting]
        motorloop.train(overrides=settings, out=tmp_path / "new")
    assert not (tmp_path / "new").exists()
