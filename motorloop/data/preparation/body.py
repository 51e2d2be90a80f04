"""Loads the model that a config names, and sizes the task to it."""

from pathlib import Path
from typing import Any

import mujoco

from mjx_envs.bodies.builtin import load_builtin
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.model import LoadedModel, load_model
from mjx_envs.core.errors import MotorloopError
from mjx_envs.physics.base import Point
from motorloop.config.schema import Config

BUILTIN_PREFIX = "builtin:"
BODY_KEYS = (
    "task.reward_widths", "task.difference_width", "task.error_bound", "task.action_repeat",
)  # fmt: skip
SIZED_KEYS = {"tracking": BODY_KEYS, "stimulation": (*BODY_KEYS, "task.success_radius")}
COMMANDS_PER_PATTERN = 4  # muscles lag, so a pattern is held for longer than a command
LARGEST_LIMB = 0.6  # m; a whole body is tracked as finely as its limbs
SMALL_LIMB = 0.05  # m; below this, a limb swings fast enough to need more commands


def existing_file(config: Config, key: str, name: str) -> Path:
    path = Path(config.data.root) / Path(name).expanduser()
    if not path.is_file():
        raise MotorloopError(
            f"{key}: there is no file {path}. Relative paths start from data.root; "
            "set it with data.root=FOLDER."
        )
    return path


def load_body(config: Config) -> LoadedModel:
    path, contacts = config.model.path, config.model.contacts
    if path.startswith(BUILTIN_PREFIX):
        return load_builtin(path.removeprefix(BUILTIN_PREFIX), contacts=contacts)
    return load_model(existing_file(config, "model.path", path), contacts=contacts)


def limb_size(model: mujoco.MjModel) -> float:
    """The longest lever from a joint to a site, a geom or a centre of mass, in metres."""
    bodies = [*model.site_bodyid, *model.geom_bodyid, *range(model.nbody)]
    places = [*model.site_pos, *model.geom_pos, *model.body_ipos]
    points = [Point(body, tuple(place)) for body, place in zip(bodies, places, strict=True)]
    return min(Linkage(model, points).size, LARGEST_LIMB)


def body_defaults(config: Config) -> dict[str, Any]:
    model = load_body(config).model
    size = limb_size(model)
    shares = (0.06, 0.012, 0.05, 0.4, 0.03)
    wide, narrow, sensed, bound, radius = (float(f"{size * x:.2g}") for x in shares)
    period = 0.005 if size < SMALL_LIMB else 0.01
    period *= COMMANDS_PER_PATTERN if config.task.name == "stimulation" else 1
    repeat = min(max(1, round(period / model.opt.timestep)), 1000)
    values = [wide, narrow], sensed, bound, repeat, radius
    return dict(zip(SIZED_KEYS[config.task.name], values, strict=False))
