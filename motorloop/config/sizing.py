"""Defaults that depend on the learner, the task, the device and the source of the data."""

from typing import Any

from agents.learners.discrete.settings import DISCRETE_LEARNERS

EVALUATIONS = 20
RECORDED_SOURCES = ("markers", "angles")


def _budget(num_envs: int, max_steps: int, updates: int | None) -> dict[str, Any]:
    """`updates` is about how many the learner makes in `max_steps`."""
    period = max_steps // EVALUATIONS
    return {
        "train.num_envs": num_envs,
        "train.max_steps": max_steps,
        "train.log_every": period // 2,
        "train.evaluate_every": period,
        "train.save_every": period * 5,
        "learner.decay_updates": updates,
    }


def device_defaults(learner: str, accelerator: bool) -> dict[str, Any]:
    if learner in DISCRETE_LEARNERS:
        # The same everywhere: action sets change by step count, and seeds can fill an accelerator.
        return _budget(16, 320_000, None)
    if learner.endswith("_curiosity"):
        return _budget(1, 30_000, None)
    if learner == "sac_ae":
        return _budget(8, 100_000, None)
    if learner == "bptt":
        return _budget(1024, 52_000_000, 780) if accelerator else _budget(8, 400_000, 780)
    if not accelerator:
        return _budget(32, 200_000, 6000)
    return {
        **_budget(4096, 10_240_000, 10_000),
        "learner.batch": 1024,
        "learner.updates": 4,
        "learner.replay_size": 2_048_000,
    }


def source_defaults(given: dict[str, Any]) -> dict[str, Any]:
    """A lab's recordings are one-off movements, which only the coming target tells apart."""
    if given["data.source"] not in RECORDED_SOURCES:
        return {}
    error = "angle_error" if given["data.source"] == "angles" else "difference"
    senses = ["muscle_length", "muscle_velocity", error, "preview"]
    if any(key.startswith("data.stimulus") and value for key, value in given.items()):
        senses.append("stimulus")
    return {"task.loop": False, "task.senses": senses}


def task_defaults(given: dict[str, Any]) -> dict[str, Any]:
    """A body has too many senses for Fourier features."""
    is_stimulated = given["task.name"] == "stimulation"
    chooses_patterns = given["learner.name"] in DISCRETE_LEARNERS
    return {"learner.features": "learned"} if is_stimulated and chooses_patterns else {}
