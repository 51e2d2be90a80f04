"""The defaults that are not a field's own: they follow from the learner, data, body or preset."""

from functools import cache
from typing import Any

from docgen.markdown import literal
from mjx_envs.core.registry import is_built_in, registered
from mjx_envs.core.settings import Settings
from mjx_envs.tasks.reach_settings import StillTarget
from mjx_envs.tasks.tracking.settings import TaskSettings
from motorloop.builders.body import PHYSIOLOGICAL_KEYS
from motorloop.config.budget import learner_defaults
from motorloop.config.keys import kinds_of
from motorloop.config.parsing import Flat
from motorloop.config.presets import PHYSIOLOGICAL_FROM_REWARDS, PRESETS
from motorloop.config.sources import source_defaults

SESSION = {"data.source": "trials", "data.window": [-0.5, 0.5]}
DATA_CASES: dict[str, Flat] = {
    "`hatsopoulos`": {"data.source": "hatsopoulos"},
    "`markers`, or `trials` without a cue or go event": {"data.source": "markers"},
    "`markers` with `data.stimulus`": {"data.source": "markers", "data.stimulus": "file"},
    "`angles`": {"data.source": "angles"},
    "`trials` with a `cue` event alone, and a window of 1 s": SESSION
    | {"data.events": {"cue": ""}},
    "`trials` with a `go` event, and a window of 1 s": SESSION | {"data.events": {"go": ""}},
}


def built_in(kind: str) -> dict[str, Any]:
    """A section's kinds, or the senses, without any that a plugin or a test has added."""
    found = registered(kind) if kind == "sense" else kinds_of(kind)
    return {name: code for name, code in found.items() if is_built_in(code)}


def sized_keys(task: Any) -> list[str]:
    return [f"task.{key}" for key in getattr(task, "sized_keys", ())]


def of_learner(learner: Any, accelerator: bool = False, task: str = "maze") -> Flat:
    return learner_defaults(learner, accelerator, built_in("task")[task])


@cache
def _of_data() -> set[str]:
    return {key for case in DATA_CASES.values() for key in source_defaults(case)}


@cache
def _of_presets() -> set[str]:
    keys = {key for recipe in (*PRESETS.values(), PHYSIOLOGICAL_FROM_REWARDS) for key in recipe}
    return keys | {"task.senses", "task.vary.size", *(f"task.{k}" for k in PHYSIOLOGICAL_KEYS)}


def _causes(key: str, owner: Any) -> list[str]:
    """What can change the key's default, for the kind of part whose key it is."""
    is_task = key.startswith("task.")
    if is_task and not issubclass(owner, TaskSettings):
        return []
    # Still targets take only synthetic reaches, and only `fast` suits what is not tracking.
    is_recorded = is_task and not issubclass(owner, StillTarget)
    is_tracking = owner.is_scored_in_mm if is_task else not getattr(owner, "takes_patterns", False)
    of_presets = _of_presets() if is_tracking else set(PRESETS["fast"])
    if getattr(owner, "needs_gradients", False):
        of_presets = {key for recipe in PRESETS.values() for key in recipe}
    causes = {
        "data": is_recorded and key in _of_data(),
        "body": is_recorded and key in sized_keys(owner),
        "preset": key in of_presets,
    }
    return [cause for cause, applies in causes.items() if applies]


def default_of(key: str, field: Any, owner: Any) -> str:
    """In Markdown. `owner` is the class of the key's whole section."""
    if key.startswith("train.") and field.is_required():
        return "set by the [learner](defaults.md#by-learner)"
    if isinstance(field.default, Settings):
        own = field.default.model_dump(exclude_defaults=True)
        return "as its keys say" + f", but for {literal(own)}" * bool(own)
    words = "required" if field.is_required() or field.default == "" else literal(field.default)
    if key.startswith("learner."):
        usual, wide, with_body = (
            literal(of_learner(owner, *case).get(key, field.default))
            for case in ((False, "maze"), (True, "maze"), (False, "stimulation"))
        )
        words = usual + f"; {wide} on an accelerator" * (wide != usual)
        words += f"; {with_body} on a body" * (with_body != usual)
    if links := [f"[{cause}](defaults.md#by-{cause})" for cause in _causes(key, owner)]:
        words += f"; can change with the {' or '.join(links)}"
    return words
