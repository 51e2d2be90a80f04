"""Turns a config into what a task is made of: a model, its movements and their calibration."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import mujoco

from mjx_envs.bodies.alteration import ELEMENTS, scaled
from mjx_envs.bodies.model import LoadedModel
from mjx_envs.bodies.points import find_point
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Movements
from mjx_envs.tasks.tracking import synthetic
from mjx_envs.tasks.tracking.calibration import (
    Calibration,
    calibrate,
    choose_dense_starts,
    choose_starts,
    has_long_trial,
)
from mjx_envs.tasks.tracking.driving_tables import with_driving
from mjx_envs.tasks.tracking.motion import Motion, fit_motions, is_driven
from mjx_envs.tasks.tracking.setup import TrackingSetup
from mjx_envs.tasks.tracking.usual import find_usual
from mjx_envs.tasks.walking.settings import WalkingSettings
from motorloop.builders.body import existing_file, load_body
from motorloop.builders.notices import without_repeats
from motorloop.config.data import (
    AngleData,
    ClipData,
    CyclingData,
    HatsopoulosData,
    MarkerData,
    MusimData,
    RecordedData,
    TrialData,
)
from motorloop.config.schema import Config
from motorloop.data.hatsopoulos import read_hatsopoulos
from motorloop.data.musim import read_musim
from motorloop.data.preparation.recorded import Prepared
from motorloop.data.preparation.selection import CATCH_TRIALS


class Draft(NamedTuple):
    """The user's files as they were read and posed, for the checks to judge."""

    prepared: Prepared
    setup: TrackingSetup
    motions: Sequence[Motion]


class PreparedTask(NamedTuple):
    model: LoadedModel
    setup: TrackingSetup
    calibration: Calibration
    start: dict[str, Any] = {}  # the first weights by name, if from another run  # noqa: RUF012
    start_saw: tuple[str, ...] = ()  # the conditions whose neurons those weights were fitted to
    audit: dict[str, Any] | None = None  # what the checks found; None for a run's stored inputs

    def seen_by_neural_penalty(self, config: Config) -> tuple[str, ...]:
        training = self.setup.movements.training if config.penalties.neural else ()
        own = (condition.name for condition in training if condition.neurons is not None)
        return tuple(dict.fromkeys((*self.start_saw, *own)))


def with_factors(config: Config, model: mujoco.MjModel) -> mujoco.MjModel:
    for quantity in ELEMENTS:
        model = scaled(model, quantity, getattr(config.model, quantity))
    return model


def make_setup(config: Config, model: LoadedModel, movements: Movements) -> TrackingSetup:
    body = with_factors(config, model.model)
    return TrackingSetup(body, movements, config.task, paradigm=config.paradigm)


def _prepared(config: Config, model: LoadedModel, say: Callable[[str], None]) -> Prepared:
    data, lead = config.data, config.task.hold * config.task.playback
    reserved = () if config.task.wait is None else CATCH_TRIALS
    # Imported late: the readers and their libraries would slow every other start.
    if isinstance(data, MarkerData):
        from motorloop.data.preparation.markers import prepare_markers

        return prepare_markers(data, model, lead, say, reserved)
    if isinstance(data, AngleData):
        from motorloop.data.preparation.angles import prepare_angles

        prepared = prepare_angles(data, model, lead, say, reserved)
        if not isinstance(config.task, WalkingSettings):
            return prepared
        from motorloop.data.preparation.walking import as_walking

        return as_walking(prepared, config.task, say)
    if isinstance(data, TrialData):
        from motorloop.data.sessions.preparing import prepare_trials

        return prepare_trials(data, model, say, reserved)
    arguments = data.model_dump(exclude={"source", "root"})
    if isinstance(data, HatsopoulosData):
        arguments["file"] = existing_file(config, "data.file", data.file)
        return Prepared(model, read_hatsopoulos(**arguments))
    if not isinstance(data, MusimData):
        generate = synthetic.cycling if isinstance(data, CyclingData) else synthetic.centre_out
        return Prepared(model, generate(**arguments))
    for key in ("kinematics", "neurons", "stimulus", "emg"):
        if arguments[key] is not None:
            arguments[key] = existing_file(config, f"data.{key}", arguments[key])
    return Prepared(model, read_musim(**arguments))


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


def _check_neurons(config: Config, setup: TrackingSetup) -> None:
    if not config.penalties.neural:
        return
    if all(condition.neurons is None for condition in setup.movements.training):
        raise MotorloopError("penalties.neural is on, but no training condition has data.neurons")


def read_files(
    config: Config, say: Callable[[str], None], model: LoadedModel | None = None
) -> Prepared:
    model = model or load_body(config)
    for notice in model.notices:
        say(notice)
    with without_repeats(say) as say_once:
        return _prepared(config, model, say_once)


def read_inputs(
    config: Config, say: Callable[[str], None], prepared: Prepared | None = None
) -> Draft:
    """`prepared` stands in for the user's files."""
    prepared = prepared or read_files(config, say)
    _check_names(config, prepared.model, prepared.movements)
    setup = make_setup(config, prepared.model, prepared.movements)
    _ = setup.senses
    for notice in setup.body_index.notices:
        say(notice)
    _check_neurons(config, setup)
    if (driven := is_driven(setup)) and not config.task.is_scored_in_mm:
        raise MotorloopError(
            "model.prescribe and data.loads follow a recording, and so need task.name=tracking, "
            f"not {config.task.name}."
        )
    dense = driven or isinstance(config.data, RecordedData) or has_long_trial(setup)
    motions = fit_motions(setup, dense, say)
    if driven:
        loads = config.data.loads if isinstance(config.data, ClipData) else None
        movements = with_driving(setup, motions, bool(loads and loads.pose == "recorded"), say)
        setup = make_setup(config, prepared.model, movements)
    return Draft(prepared, setup, motions)


def calibrated(config: Config, draft: Draft, audit: dict[str, Any] | None = None) -> PreparedTask:
    setup, motions = draft.setup, draft.motions
    starts = choose_starts(setup, motions), choose_dense_starts(setup, motions)
    calibration = calibrate(setup, *starts, find_usual(setup, motions))
    return PreparedTask(draft.prepared.model, draft.setup, calibration, audit=audit)
