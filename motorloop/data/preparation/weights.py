"""How much each marker counts in inverse kinematics, as `data.weights` says."""

from collections.abc import Sequence
from pathlib import Path

import mujoco

from mjx_envs.bodies.couplings import ordered_couplings
from mjx_envs.core.errors import MotorloopError, some, unknown_name
from motorloop.config.data import MarkerData
from motorloop.data.formats.opensim_setup import read_tasks
from motorloop.data.preparation.clips import Say, about

KEY = "data.weights"


def marker_weights(
    data: MarkerData, model: mujoco.MjModel, markers: Sequence[str], say: Say
) -> dict[str, float]:
    """Of those `markers` that count at all."""
    if isinstance(data.weights, str):
        path = Path(data.root) / Path(data.weights).expanduser()
        given, otherwise = _from_file(path, model, say), 0.0
    else:
        given, otherwise = data.weights or {}, 1.0
    by_key = {_key(name): weight for name, weight in given.items()}
    strangers = [name for name in given if _key(name) not in map(_key, markers)]
    if strangers and otherwise:
        raise MotorloopError(f"{KEY}: {unknown_name('followed marker', strangers[0], markers)}")
    weights = {name: weight for name in markers if (weight := by_key.get(_key(name), otherwise))}
    if not weights:
        raise MotorloopError(f"{KEY} gives no weight to any of {some(markers, 12)}.")
    if strangers:
        say(f"{KEY} also has these, which the model or the recording lacks: {some(strangers, 12)}.")
    if dropped := [name for name in markers if name not in weights]:
        say(f"These have no weight in {KEY}, and so are not followed: {some(dropped, 40)}.")
    return weights


def _key(marker: str) -> str:
    return marker.lower().rpartition(":")[2]  # C3D puts the subject before a colon


def _from_file(path: Path, model: mujoco.MjModel, say: Say) -> dict[str, float]:
    if not path.is_file():
        raise MotorloopError(f"{KEY}: there is no file {path}.")
    with about(path):
        tasks = read_tasks(path)
    held = {model.joint(coupling.follower).name for coupling in ordered_couplings(model)}
    if loose := [name for name in tasks.coordinates if name not in held]:
        say(
            f"Warning: {path.name} also has tasks for {some(loose, 12)}, which are not used. To "
            "hold a coordinate still, put it in model.lock."
        )
    return tasks.weights
