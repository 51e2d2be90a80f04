"""Turns a config into what a task is made of: a model, its movements and their calibration."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np

from mjx_envs import synthetic
from mjx_envs.alteration import ELEMENTS, scaled
from mjx_envs.builtin import load_builtin
from mjx_envs.calibration import Calibration, Starts, calibrate, fit_starts
from mjx_envs.errors import MotorloopError
from mjx_envs.model import LoadedModel, load_model
from mjx_envs.movements import Movements
from mjx_envs.points import find_point
from mjx_envs.scenario import Scenario
from motorloop.config.data import CyclingData, MusimData
from motorloop.config.schema import Config
from motorloop.recordings.musim import read_musim

BUILTIN_PREFIX = "builtin:"


class Inputs(NamedTuple):
    model: LoadedModel
    scenario: Scenario
    calibration: Calibration
    start: Any = None  # the controller's first weights, where they come from another run
    start_saw: tuple[str, ...] = ()  # the conditions whose neurons those weights were fitted to

    def seen_by_neural_penalty(self, config: Config) -> tuple[str, ...]:
        training = self.scenario.movements.training if config.penalties.neural else ()
        own = (condition.name for condition in training if condition.neurons is not None)
        return tuple(dict.fromkeys((*self.start_saw, *own)))


def with_factors(config: Config, model: mujoco.MjModel) -> mujoco.MjModel:
    for quantity in ELEMENTS:
        model = scaled(model, quantity, getattr(config.model, quantity))
    return model


def make_scenario(config: Config, model: LoadedModel, movements: Movements) -> Scenario:
    return Scenario(with_factors(config, model.model), movements, config.task)


def _existing_file(config: Config, key: str, name: str) -> Path:
    path = Path(config.data.root) / Path(name).expanduser()
    if not path.is_file():
        raise MotorloopError(
            f"{key}: there is no file {path}. Relative paths start from data.root; "
            "set it with data.root=FOLDER."
        )
    return path


def _model(config: Config) -> LoadedModel:
    path, contacts = config.model.path, config.model.contacts
    if path.startswith(BUILTIN_PREFIX):
        return load_builtin(path.removeprefix(BUILTIN_PREFIX), contacts=contacts)
    return load_model(_existing_file(config, "model.path", path), contacts=contacts)


def _movements(config: Config) -> Movements:
    data = config.data
    arguments = data.model_dump(exclude={"source", "root"})
    if not isinstance(data, MusimData):
        generate = synthetic.cycling if isinstance(data, CyclingData) else synthetic.centre_out
        return generate(**arguments)
    for key in ("kinematics", "neurons", "stimulus", "emg"):
        if arguments[key] is not None:
            arguments[key] = _existing_file(config, f"data.{key}", arguments[key])
    return read_musim(**arguments)


def _check_names(config: Config, model: LoadedModel, movements: Movements) -> None:
    source = (
        "data.kinematics, marker_names" if isinstance(config.data, MusimData) else "data.marker"
    )
    wanted = [(source, name) for name in movements.marker_names]
    for key, name in [*wanted, ("task.push_at", config.task.push_at or wanted[0][1])]:
        try:
            find_point(model.model, name)
        except MotorloopError as error:
            raise MotorloopError(f"{key}: {error}") from error


def _check_neurons(config: Config, scenario: Scenario) -> None:
    if not config.penalties.neural:
        return
    if all(condition.neurons is None for condition in scenario.movements.training):
        raise MotorloopError("penalties.neural is on, but no training condition has data.neurons")
    (neurons,) = scenario.playback.neurons.shape
    if neurons > config.controller.units:
        raise MotorloopError(
            f"penalties.neural ties one unit to each of {neurons} neurons, "
            f"but controller.units is {config.controller.units}"
        )


def _check_reach(
    config: Config, scenario: Scenario, starts: Starts, say: Callable[[str], None]
) -> None:
    residual = starts.residual.max(1)
    condition, marker = np.unravel_index(residual.argmax(), residual.shape)
    data = mujoco.MjData(scenario.model)
    mujoco.mj_kinematics(scenario.model, data)
    body, offset = scenario.anatomy.marker_points[marker]
    resting = (data.xpos[body] + data.xmat[body].reshape(3, 3) @ offset).round(3).tolist()
    target = np.nanmean(scenario.movements.conditions[condition].markers.values[:, marker], 0)
    message = (
        f"no pose of the model brings '{scenario.anatomy.markers[marker]}' closer than "
        f"{1000 * residual.max():.1f} mm to part of "
        f"{scenario.movements.conditions[condition].name}, which is around "
        f"{target.round(3).tolist()}; in the model's own pose it is at {resting}. "
        "Check the data's scale, its axes and data.center"
    )
    bound, training = config.task.error_bound, residual[: scenario.playback.training_count]
    if isinstance(bound, float) and training.max() > bound:
        raise MotorloopError(f"{message}. Episodes would end at once, at task.error_bound={bound}.")
    if residual.max() > min(config.task.reward_widths) / 4:
        say(f"Warning: {message}.")


def prepare(config: Config, say: Callable[[str], None]) -> Inputs:
    """Read and check the user's files."""
    model = _model(config)
    for notice in model.notices:
        say(notice)
    movements = _movements(config)
    _check_names(config, model, movements)
    scenario = make_scenario(config, model, movements)
    _check_neurons(config, scenario)
    starts = fit_starts(scenario, config.task)
    _check_reach(config, scenario, starts, say)
    return Inputs(model, scenario, calibrate(scenario, starts))
