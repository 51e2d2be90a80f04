"""Named recipes, which lie between the defaults and a config's own keys."""

from collections.abc import Mapping
from typing import Any

from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.settings import spelled
from motorloop.config.keys import Schema, dotted_keys
from motorloop.config.parsing import Flat

PRESET, PHYSIOLOGICAL, FEEDFORWARD = "preset", "physiological", "feedforward"
_RELAXED: Flat = {
    "task.effort_on": "activation",
    "task.effort_cost": 1,
    "controller.initial_command": 0.04,
    "learner.target_entropy": -3.5,
    "learner.exploration_noise": 0.04,
    "learner.target_noise_clip": 0.04,
}
# `builders/body.py` adds the keys of `physiological` that depend on the size of the body.
PRESETS: dict[str, Flat] = {
    "fast": {
        "learner.name": "bptt",
        "task.episode_seconds": 6,
        "task.effort_cost": 1,
        "penalties.rates": 1e-3,
    },
    FEEDFORWARD: {
        "task.feedforward": True,
        "task.velocity_weight": 0.02,
        "task.effort_cost": 12,
        # So that there are mistakes to practise on.
        "task.vary.chance": 0.3,
        "task.vary.strength": [0.8, 1.1],
        "controller.units": 64,
        "learner.name": "bptt",
        "learner.window": 16,
    },
    "relaxed": _RELAXED,
    PHYSIOLOGICAL: _RELAXED
    | {
        "controller.cell": "leaky",
        "controller.units": 128,
        "controller.time_constant": [0.015, 0.06],
        "controller.recurrent_gain": 1,
        "controller.input_gain": 2.5,
        "controller.noise": 0.03,
        "task.delay": 0.07,
        "task.preview": [0.1, 0.2, 0.35],
        "task.signal_noise": 0.1,
        "task.reflex_gain": 1,
        "task.vary.time": [0.8, 1.15],
        "penalties.rates": 5e-4,
        "penalties.command_change": 10,
        "penalties.unit_change": 0.2,
    },
}
# Rewards steer a network more weakly than gradients do, so the same costs would keep it still.
PHYSIOLOGICAL_FROM_REWARDS: Flat = {
    "task.effort_cost": 0.4,
    "controller.initial_command": 0.06,
    "penalties.rates": 1e-4,
    "penalties.command_change": 2,
    "penalties.unit_change": 0.02,
    "learner.target_entropy": -3,
    "learner.learning_rate": 3e-3,
    "learner.window": 12,
}
RECEPTORS = ("spindle_ia", "spindle_ii", "tendon_organ")


def _is_preset(key: Any) -> bool:
    return str(key).strip().lower() == PRESET


def without_preset(layer: Mapping[str, Any]) -> Flat:
    return {key: value for key, value in layer.items() if not _is_preset(key)}


def chosen_preset(*layers: Mapping[str, Any]) -> str | None:
    """The one that the last layer to mention any names; null there means none."""
    named = [value for layer in layers for key, value in layer.items() if _is_preset(key)]
    if not named or named[-1] is None:
        return None
    if (name := spelled(str(named[-1]), PRESETS)) not in PRESETS:
        raise MotorloopError(unknown_name(PRESET, name, PRESETS))
    return name


def unsuited(name: str, task: Any) -> str | None:
    """Why the preset is not for that class of task, if it is not."""
    if not task.needs_body:
        return f"preset={name} is for tasks with a body"
    if name == FEEDFORWARD and FEEDFORWARD not in task.model_fields:
        return f"preset={name} is for the task called tracking"
    is_about_tracking = "task.effort_on" in PRESETS[name]
    if is_about_tracking and not task.is_scored_in_mm:
        return f"preset={name} is for tasks that track a movement"
    return None


def recipe(name: str | None, schema: Schema, source: str, senses: list[str]) -> Flat:
    """Those of its keys that the config's own kinds of network and learner have.

    `senses` are those that tell of the target, to which receptors are added.
    """
    if name is None:
        return {}
    sections = set(schema)
    if not schema["learner"].has_controller:
        sections -= {"controller", "penalties"}
    known = {key for section in sections for key in dotted_keys(schema[section], section)}
    keys = dict(PRESETS[name])
    if name == FEEDFORWARD:
        keys["task.senses"] = [senses[0], "joint_velocity", *senses[1:]]
    if name == PHYSIOLOGICAL:
        keys["task.senses"] = [*RECEPTORS, *senses]
        # A lab's markers are often several, whose paths cannot be scaled without their bones.
        keys |= {} if source in ("markers", "trials") else {"task.vary.size": [0.9, 1.1]}
        keys |= {} if schema["learner"].needs_gradients else PHYSIOLOGICAL_FROM_REWARDS
    return {key: value for key, value in keys.items() if key in known}
