"""Loads the model that a config names, and sizes the task to it."""

from pathlib import Path
from typing import Any

import mujoco

from mjx_envs.bodies.builtin import load_builtin
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.model import LoadedModel, load_model
from mjx_envs.bodies.points import Point
from mjx_envs.core.errors import MotorloopError
from motorloop.config.loading import RECORDED_SOURCES, Request
from motorloop.config.schema import Config
from motorloop.config.validation import to_flat, validate

BUILTIN_PREFIX = "builtin:"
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
        loaded = load_builtin(path.removeprefix(BUILTIN_PREFIX), contacts=contacts)
    else:
        loaded = load_model(existing_file(config, "model.path", path), contacts=contacts)
    return loaded.with_timestep(config.model.timestep)


def limb_size(model: mujoco.MjModel) -> float:
    """The longest lever from a joint to a site, a geom or a centre of mass, in metres."""
    bodies = [*model.site_bodyid, *model.geom_bodyid, *range(model.nbody)]
    places = [*model.site_pos, *model.geom_pos, *model.body_ipos]
    points = [Point(body, tuple(place)) for body, place in zip(bodies, places, strict=True)]
    return min(Linkage(model, points).size, LARGEST_LIMB)


def _body_defaults(config: Config) -> dict[str, Any]:
    model = load_body(config).model
    size = limb_size(model)
    shares = (0.06, 0.012, 0.05, 0.4, 0.03)
    wide, narrow, sensed, bound, radius = (float(f"{size * x:.2g}") for x in shares)
    period = (0.005 if size < SMALL_LIMB else 0.01) * config.task.commands_per_action
    return {
        "reward_widths": [wide, narrow],
        "difference_width": sensed,
        "error_bound": bound,
        "action_repeat": min(max(1, round(period / model.opt.timestep)), 1000),
        "success_radius": radius,
    }


def resolve(request: Request, accelerator: bool) -> Config:
    """The whole config. For a lab's own recordings, some of its defaults depend on the body."""
    config = request.resolve(accelerator)
    if not config.task.needs_body or config.data.source not in RECORDED_SOURCES:
        return config
    # A run's own config has them all, and must not need the original model.
    unset = [key for key in config.task.sized_keys if f"task.{key}" not in request.given_keys]
    if not unset:
        return config
    defaults = _body_defaults(config)
    return validate(to_flat(config) | {f"task.{key}": defaults[key] for key in unset})
