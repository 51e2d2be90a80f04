"""Defaults that depend on the learner and the device."""

from typing import Any


def _train(num_envs: int, max_steps: int, evaluations: int) -> dict[str, Any]:
    period = max_steps // evaluations
    return {
        "train.num_envs": num_envs,
        "train.max_steps": max_steps,
        "train.log_every": period // 2,
        "train.evaluate_every": period,
        "train.save_every": period * 5,
    }


def device_defaults(learner: str, accelerator: bool) -> dict[str, Any]:
    if learner == "bptt":
        return _train(1024, 51_200_000, 20) if accelerator else _train(8, 400_000, 20)
    if not accelerator:
        return _train(32, 200_000, 20)
    return {
        **_train(4096, 10_240_000, 20),
        "learner.batch": 1024,
        "learner.updates": 4,
        "learner.replay_size": 2_048_000,
    }
