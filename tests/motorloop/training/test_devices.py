"""Sharded runs, on virtual CPU devices and on two processes that talk over loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest

import motorloop
from mjx_envs.core.cores import usable_cores
from tests.motorloop.tiny import (
    REPOSITORY,
    TINY,
    TINY_SAC,
    assert_same_state,
    finish,
    latest,
    start,
)

# Eight steps of warm-up end in the first update, after which Adam's first moment is a tenth of
# the gradient. SAC's critics start at zero, so its actor needs a few updates more.
LEARNERS = {
    "sac": [*TINY_SAC, "train.max_steps=96"],
    "bptt": [*TINY, "learner.name=bptt", "learner.window=6", "train.max_steps=48"],
}


def cpus(count):
    return {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(count)}


def assert_same_gradients(run, other):
    ours, theirs = latest(run), latest(other)
    moments = [name for name in ours if ".adam.mu" in name and ours[name].any()]
    assert moments
    for name in moments:
        np.testing.assert_allclose(
            ours[name], theirs[name], atol=2e-3 * np.abs(theirs[name]).max(), err_msg=name
        )


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    return {
        name: motorloop.train(
            overrides=[*settings, "train.devices=1"], out=tmp_path_factory.mktemp(name)
        )
        for name, settings in LEARNERS.items()
    }


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.long
def test_four_devices_give_the_gradients_of_one(learner, alone, tmp_path):
    finish(start(*LEARNERS[learner], "train.devices=4", "--out", tmp_path, env=cpus(4)))
    assert json.loads((tmp_path / "run.json").read_text())["device"] == "4 × cpu"
    assert_same_gradients(tmp_path, alone[learner])


@pytest.mark.long
def test_a_checkpoint_moves_to_two_processes_with_four_devices_and_back(alone, tmp_path):
    moved, stayed = (shutil.copytree(alone["sac"], tmp_path / name) for name in ("moved", "stayed"))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    job = [
        "--resume",
        "train.max_steps=128",
        "train.devices=null",
        "--coordinator",
        address,
        "--processes",
        2,
    ]
    processes = [
        start(*job, "--process-id", index, "--out", moved, env=cpus(2)) for index in range(2)
    ]
    try:
        leader, follower = map(finish, processes)
    finally:
        for process in processes:
            process.kill()
    assert "4 × cpu" in leader and "Training" not in follower
    for run in (moved, stayed):
        motorloop.train(overrides=["train.max_steps=160", "train.devices=1"], out=run, resume=True)
    assert_same_gradients(moved, stayed)
    assert_same_state(moved, stayed, tolerance=2e-3)


@pytest.mark.long
def test_cores_become_devices_and_a_run_takes_those_that_it_can_use():
    code = (
        "import jax; from motorloop.training import devices; devices.cores_as_devices(); "
        "print(len(jax.devices('cpu')), *(devices.make_mesh(None, 6, '', n).size for n in (0, 5)))"
    )

    def counts(**settings):
        env = {k: v for k, v in os.environ.items() if k != "JAX_NUM_CPU_DEVICES"} | settings
        env["JAX_PLATFORMS"] = "cpu"
        printed = subprocess.check_output([sys.executable, "-c", code], env=env, cwd=REPOSITORY)
        return list(map(int, printed.split()))

    assert counts()[0] == usable_cores()
    assert counts(JAX_NUM_CPU_DEVICES="7") == [7, 1, 3]
