"""Named recipes, which lie between the defaults and a config's own keys."""

from collections.abc import Mapping
from typing import Any

from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.settings import spelled
from motorloop.config.keys import KINDS, kinds_of
from motorloop.config.parsing import Flat

PRESET = "preset"
PRESETS: dict[str, Flat] = {
    "fast": {
        "learner.name": "bptt",
        "task.episode_seconds": 6,
        "task.effort_cost": 1,
        "penalties.rates": 1e-3,
    },
}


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


def recipe(name: str | None, kinds: Flat) -> Flat:
    """Its keys, less those for a kind of part in whose place the user's `kinds` put another."""
    if name is None:
        return {}
    task = (KINDS | kinds)["task.name"]
    if not getattr(kinds_of("task").get(str(task)), "needs_body", True):
        raise MotorloopError(f"preset={name} is for tasks with a body, which {task} is not")
    keys = PRESETS[name]
    replaced = {key.partition(".")[0] for key in kinds if keys.get(key, kinds[key]) != kinds[key]}
    return {key: value for key, value in keys.items() if key.partition(".")[0] not in replaced}
