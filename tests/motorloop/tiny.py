"""A run that takes moments, and ways to start and read one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import orbax.checkpoint as ocp

REPOSITORY = Path(__file__).parents[2]
TINY = [
    "controller.units=8", "data.train_hz=[2, 3]", "data.test_hz=[2.5]", "task.episode_seconds=0.2",
    "train.num_envs=8", "train.max_steps=800", "train.log_every=160", "train.evaluate_every=320",
    "train.save_every=320",
]  # fmt: skip
TINY_SAC = [
    *TINY, "learner.critic_layers=[8]", "learner.batch=8", "learner.window=3",
    "learner.replay_size=256", "learner.warmup_steps=64",
]  # fmt: skip
SMALL_EYES = [
    "task.camera.size=8", "task.camera.samples=1", "learner.convolutions=1", "learner.channels=2",
    "learner.latent=4", "learner.layers=[8]", "learner.critic_layers=[8]", "learner.batch=8",
    "learner.replay_size=128", "learner.warmup_steps=32", "learner.warmup_updates=2",
]  # fmt: skip
SMALL_MODEL = [
    "learner.width=4", "learner.channels=1", "learner.layers=[4]", "learner.critic_layers=[4]",
    "learner.batch=2", "learner.collect=5", "learner.replay_size=64",
]  # fmt: skip


def start(*arguments, env=None, **options):
    """`python train.py ARGUMENTS`, as a user types it."""
    command = [sys.executable, str(REPOSITORY / "train.py"), *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, env=os.environ | (env or {}), **pipes, **options)


def finish(process, status=0):
    try:
        output, _ = process.communicate(timeout=600)
    finally:
        process.kill()
    assert process.returncode == status, output
    assert "Traceback" not in output, output
    return output


def log_rows(run):
    """Without the clock, which no two runs share."""
    rows = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [{name: value for name, value in row.items() if name != "seconds"} for row in rows]


def latest(run):
    """The whole checkpoint, read by Orbax alone."""
    (folder,) = (run / "checkpoints" / "latest").iterdir()
    return ocp.PyTreeCheckpointer().restore(folder.absolute())


def assert_same_state(run, other, tolerance=0.0):
    ours, theirs = latest(run), latest(other)
    assert ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_allclose(ours[name], theirs[name], tolerance, tolerance, err_msg=name)
