"""Whole runs that see: the reacher, the arm, and a recurrent controller under analysis."""

import json

import mujoco
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import motorloop
from mjx_envs.tasks import reacher
from motorloop import MotorloopError
from motorloop.api.configs import audited
from motorloop.config.loading import Request
from motorloop.config.parsing import read_overrides
from tests.motorloop.tiny import SMALL_EYES, TINY, assert_same_state

REACHER = [
    *SMALL_EYES, "task.episode_steps=6", "learner.frames=2", "train.max_steps=160",
    "train.log_every=80", "train.evaluate_every=80",
]  # fmt: skip


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return motorloop.train("reacher_pixels", REACHER, out=tmp_path_factory.mktemp("reacher"))


@pytest.mark.long
def test_a_run_resumes_exactly(run, tmp_path):
    motorloop.train("reacher_pixels", [*REACHER, "train.max_steps=80"], out=tmp_path)
    motorloop.train(overrides=["train.max_steps=160"], out=tmp_path, resume=True)
    assert_same_state(tmp_path, run)


def test_the_reacher_moves_and_pays_as_in_c_mujoco(run):
    saved = dict(np.load(run / "eval" / "test.npz"))
    model = mujoco.MjModel.from_xml_path(str(reacher.MODEL))
    distances = np.linalg.norm(saved["goal"][:, 0], axis=-1)
    assert 0.05 <= distances.min() < 0.06 and 0.19 < distances.max() <= 0.2
    assert saved["reward"].any()
    for qpos, commands, goal, rewards in zip(*map(saved.get, ("qpos", "ctrl", "goal", "reward"))):  # noqa: B905
        data = mujoco.MjData(model)
        data.qpos, earned = qpos[0], 0
        for data.ctrl in commands[:-1].repeat(4, 0):
            mujoco.mj_step(model, data)
            mujoco.mj_kinematics(model, data)
            earned += np.linalg.norm(data.site("finger").xpos[:2] - goal[0]) <= 0.06
        np.testing.assert_allclose(data.qpos, qpos[-1], atol=1e-3)
        assert earned == rewards.sum()


def test_the_policy_stacks_its_own_frames_and_blanking_darkens_them(run):
    saved, policy = np.load(run / "eval" / "test.npz"), motorloop.load_run(run).policy
    state = policy.initial_state()
    for obs, expected in zip(saved["obs"][0], saved["ctrl"][0], strict=True):
        ctrl, state = policy(obs, state)
        np.testing.assert_allclose(ctrl, expected, atol=1e-5)
    blanked = np.load(run / "eval" / "blanked.npz")
    assert saved["obs"].any() and not blanked["obs"].any()
    np.testing.assert_array_equal(saved["goal"], blanked["goal"])


def test_reconstructions_and_weights_are_logged_and_reported(run):
    (path,) = (run / "tensorboard").iterdir()
    records, kinds = path.read_bytes(), {}
    while records:
        length = int.from_bytes(records[:8], "little")
        for value in Event.FromString(records[12 : 12 + length]).summary.value:
            kinds[value.tag] = value.WhichOneof("value")
        records = records[16 + length :]
    assert kinds["reconstructions"] == "image"
    for part in ("actor/trunk", "autoencoder/decoder"):
        assert kinds[f"{part}/params/Convolution_0/kernel"] == "histo"
    assert 'alt="frames"' in motorloop.report(run).read_text(encoding="utf-8")


@pytest.mark.long
def test_a_recurrent_controller_that_sees_is_analysed_and_blinded(tmp_path):
    seeing = [
        "learner.name=sac_ae", "learner.recurrent=true", "learner.window=2", "learner.frames=2",
        "task.senses=[camera, muscle_length]", "task.camera.target_radius=0.05",
    ]  # fmt: skip
    run = motorloop.train("arm_cycling", [*TINY, *SMALL_EYES, *seeing], out=tmp_path)
    assert np.load(run / "eval" / "cycle_2hz.npz")["hidden"].shape[1] == 8
    blinded = motorloop.evaluate(run, ablate="vision")
    (metrics,) = (found for name, found in blinded.items() if name != "baseline")
    assert metrics["conditions"]["cycle_2hz"]["shift_mm"] > 0
    page = motorloop.report(run).read_text(encoding="utf-8")
    assert 'alt="frames"' in page and 'alt="fixed points"' in page
    assert "untrained" in json.loads((run / "analysis.json").read_bytes())["tangling"]


@pytest.mark.parametrize(
    ("config", "overrides", "message"),
    [
        ("reacher_pixels", ["task.camera.name=side"], "unknown camera 'side'.*overhead"),
        ("reacher_pixels", ["task.camera.size=33"], "33×33 image as 34×34.*32 or 34"),
        ("reacher_pixels", ["learner.convolutions=4", "task.camera.size=12"], "12×12.*size=16"),
        ("reacher_pixels", ["learner.replay_size=2e9"], r"need 12,\d\d\d\.\d GB.*GB is free"),
        ("reacher_pixels", ["task.senses=[joints]"], "needs `camera`"),
        ("reacher_pixels", ["learner.encoder=vector"], "learner.decoder=none or state"),
        ("reacher_pixels", ["controller.units=8"], "learner.recurrent=true"),
        ("arm_pixels", ["task.senses=[camera, preview]"], "'preview' tells of a movement"),
        ("arm_pixels", ["task.nearest=0.1"], "beyond data.distance=0.08"),
    ],
)
def test_what_cannot_work_is_refused_with_the_numbers(config, overrides, message, tmp_path):
    with pytest.raises(MotorloopError, match=message):
        motorloop.train(config, overrides, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("camera", "level"),
    [("fovy=27", "ok"), ("fovy=24", "warning"), ("look_at=[0, 0.25, 1]", "warning")],
)
def test_targets_out_of_view_are_reported(camera, level):
    # Targets 0.08 m to each side, seen from 0.35 m, span 25.8°.
    request = Request.read("arm_pixels", read_overrides([f"task.camera.{camera}"]))
    _, audit = audited(request.resolve(accelerator=False), print)
    assert [found.level for found in audit.findings if found.topic == "camera"] == [level]
