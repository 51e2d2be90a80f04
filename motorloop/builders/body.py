"""Loads the model that a config names, and sizes the task to it."""

from functools import partial
from pathlib import Path

import mujoco

from mjx_envs.bodies.anatomy import upward
from mjx_envs.bodies.builtin import load_builtin
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.locks import with_locks
from mjx_envs.bodies.model import LoadedModel, is_opensim, load_model
from mjx_envs.bodies.osim.editing import with_muscles
from mjx_envs.bodies.points import Point
from mjx_envs.bodies.prescribing import with_prescribed
from mjx_envs.core.errors import MotorloopError
from motorloop.config.loading import Request
from motorloop.config.parsing import Flat
from motorloop.config.presets import PHYSIOLOGICAL
from motorloop.config.schema import Config
from motorloop.config.sources import RECORDED_SOURCES
from motorloop.config.validation import to_flat, validate

BUILTIN_PREFIX = "builtin:"
LARGEST_LIMB = 0.6  # m; a whole body is tracked as finely as its limbs
SMALL_LIMB = 0.05  # m; below this, a limb swings fast enough to need more commands
MACAQUE_LIMB, HEAVIEST_LIMB = 0.3, 5.0  # m, kg
LOAD_PER_KG = 2.5  # N; about a quarter of the limb's weight
PHYSIOLOGICAL_KEYS = (
    "proprioceptive_delay",
    "command_delay",
    "reflex_delay",
    "tolerance",
    "vary.shift",
    "vary.load",
)


def existing_file(config: Config, key: str, name: str) -> Path:
    path = Path(config.data.root) / Path(name).expanduser()
    if not path.is_file():
        raise MotorloopError(
            f"{key}: there is no file {path}. Relative paths start from data.root; "
            "set it with data.root=FOLDER."
        )
    return path


def load_body(config: Config) -> LoadedModel:
    settings, path, find = config.model, config.model.path, partial(existing_file, config)
    for key, is_given in (("scale", settings.scale), ("muscles", settings.muscles != "own")):
        if is_given and not is_opensim(Path(path)):
            raise MotorloopError(f"model.{key} needs an OpenSim model (.osim), and not {path}.")
    if settings.scale:
        # Imported late: the readers would slow every other start.
        from motorloop.builders.subject import load_subject

        generic = find("model.path", path)
        loaded = load_subject(generic, settings.scale, find, partial(read_model, config))
    elif path.startswith(BUILTIN_PREFIX):
        loaded = load_builtin(path.removeprefix(BUILTIN_PREFIX), contacts=settings.contacts)
    else:
        loaded = read_model(config, find("model.path", path))
    return as_configured(config, loaded)


def read_model(config: Config, path: Path) -> LoadedModel:
    settings = config.model
    return load_model(path, contacts=settings.contacts, degroote=settings.muscles == "degroote")


def as_configured(config: Config, loaded: LoadedModel) -> LoadedModel:
    """With the edits that a run stores in its copy of the model."""
    settings = config.model
    loaded = with_muscles(loaded, settings.tendons, settings.passive_forces, settings.active_width)
    loaded = loaded.with_timestep(settings.timestep)
    try:
        loaded = with_locks(loaded, config.model.lock, locked_pose(config))
    except MotorloopError as error:
        raise MotorloopError(f"model.lock: {error}") from error
    try:
        return with_prescribed(loaded, config.model.prescribe, config.model.lock)
    except MotorloopError as error:
        raise MotorloopError(f"model.prescribe: {error}") from error


def locked_pose(config: Config) -> tuple[float, ...] | None:
    """Where locked joints stay, if not in the model's own pose."""
    return config.task.initial_pose if config.model.lock else None


def limb_size(model: mujoco.MjModel) -> float:
    """The longest lever from a joint to a site, a geom or a centre of mass, in metres."""
    bodies = [*model.site_bodyid, *model.geom_bodyid, *range(model.nbody)]
    places = [*model.site_pos, *model.geom_pos, *model.body_ipos]
    points = [Point(body, tuple(place)) for body, place in zip(bodies, places, strict=True)]
    return min(Linkage(model, points).size, LARGEST_LIMB)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def _body_defaults(config: Config, keys: set[str], preset: str | None) -> Flat:
    """Values for `keys`. Nerves are longer in a longer limb, but also faster."""
    model = load_body(config).model
    size, timestep = limb_size(model), model.opt.timestep
    period = (0.005 if size < SMALL_LIMB else 0.01) * config.task.commands_per_action
    repeat = min(max(1, round(period / timestep)), 1000)
    period = timestep * (repeat if "task.action_repeat" in keys else config.task.action_repeat)
    mass = min(model.body_mass[model.body_weldid > 0].sum(), HEAVIEST_LIMB)

    def delay(in_a_macaque: float) -> float:
        commands = in_a_macaque * (size / MACAQUE_LIMB) ** 0.5 / period
        return round(period * max(1, round(commands)), 9)

    # A delayed controller strays further, and needs a reward that reaches it there.
    strays = preset == PHYSIOLOGICAL and not config.learner.needs_gradients
    sized = {
        "reward_widths": [_rounded(x * size) for x in [0.24] * strays + [0.06, 0.012]],
        "difference_width": _rounded(0.05 * size),
        "error_bound": _rounded(0.4 * size),
        "action_repeat": repeat,
        "success_radius": _rounded(0.03 * size),
        "proprioceptive_delay": delay(0.02),
        "command_delay": delay(0.01),
        "reflex_delay": delay(0.01),
        "tolerance": _rounded(0.004 * size),
        "vary.shift": _rounded(0.02 * size),
        "vary.load": _rounded(LOAD_PER_KG * mass),
        "camera.up": upward(model).tolist(),
    }
    return {key: sized[key.removeprefix("task.")] for key in keys}


def keys_to_size(request: Request, config: Config) -> set[str]:
    """Those that the body decides. A run's own config has them all, and needs no model for this."""
    if not config.task.needs_body:
        return set()
    keys = config.task.sized_keys * (config.data.source in RECORDED_SOURCES)
    if request.preset == PHYSIOLOGICAL:
        keys = (*config.task.sized_keys, *PHYSIOLOGICAL_KEYS)
    if is_opensim(Path(config.model.path)):
        keys = (*keys, "camera.up")
    return {f"task.{key}" for key in keys} - request.given_keys


def resolve(request: Request, accelerator: bool) -> Config:
    """The whole config, some of whose defaults may depend on the body."""
    config = request.resolve(accelerator)
    unset = keys_to_size(request, config)
    return (
        validate(to_flat(config) | _body_defaults(config, unset, request.preset))
        if unset
        else config
    )
