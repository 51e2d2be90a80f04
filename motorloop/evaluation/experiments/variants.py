"""The bodies, delays and places to push that a set of experiments needs, ready to compile once."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import mujoco
import numpy as np

from mjx_envs.bodies.alteration import chosen, scaled
from mjx_envs.bodies.mobility import is_futile
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.settings import spelled
from mjx_envs.physics.base import Physics
from mjx_envs.physics.select import falling_back, make_physics
from mjx_envs.tasks.tracking.rig import Rig, trials_of
from mjx_envs.tasks.tracking.setup import TrackingSetup
from motorloop.builders.body import as_configured, read_model
from motorloop.builders.prepared import with_factors
from motorloop.config.data import RecordedData
from motorloop.data.preparation.attachment import with_markers_of
from motorloop.evaluation.experiments.schema import Delayed, Intervention, Model, Push, Scale
from motorloop.runs.opening import OpenedRun

MAX_BODIES = 16


class Variants:
    def __init__(self, run: OpenedRun, experiments: Iterable[list[Intervention]]):
        config = self.config = run.config
        self.inputs, self.setup = run.prepared, run.setup
        self.controller = run.task.actor.controller
        self.regions: dict[str, slice] = self.controller.regions if self.controller else {}
        self.timestep, self.repeat = self.setup.playback.timestep, config.task.action_repeat
        pushes = (item.push for items in experiments for item in items if isinstance(item, Push))
        self.pushed = list(dict.fromkeys(pushes))
        self.sense_names = [sense.alias or sense.name for sense in config.task.senses]
        self.bodies: dict[tuple[Intervention, ...], TrackingSetup] = {}
        self.delays = [tuple(self.setup.delay_steps)]
        self.body_index([])

    @property
    def units(self) -> int:
        if self.controller is None:
            raise MotorloopError(
                f"learner.name={self.config.learner.name} has no recurrent controller to "
                "intervene in; its senses, muscles and body can be changed"
            )
        return self.controller.units

    def active(self, item: Intervention) -> np.ndarray:
        """[control steps, substeps]: whether it is in force at each physics step."""
        steps = np.arange(self.setup.evaluation_steps * self.repeat).reshape(-1, self.repeat)
        start = round(item.onset / self.timestep)
        length = np.inf if item.duration is None else round(item.duration / self.timestep)
        active = (start <= steps) & (steps < start + length)
        # Forces act at any physics step; all else, at the start of a command.
        if not (active if isinstance(item, Push) else active[:, 0]).any():
            period = self.timestep * (1 if isinstance(item, Push) else self.repeat)
            raise MotorloopError(
                f"from onset {item.onset:g} s it never takes effect: the rollout lasts "
                f"{steps.size * self.timestep:g} s, in steps of {period:g} s"
            )
        return active

    def senses(self, wanted: Sequence[str], others: Sequence[str] = ()) -> np.ndarray:
        """A mask over the run's senses, for names of senses or of groups; all if none is named."""
        groups: dict[str, list[str]] = {}
        for sense in self.config.task.senses:
            if sense.modality:
                groups.setdefault(sense.modality, []).append(sense.alias or sense.name)
        known = list(dict.fromkeys((*self.sense_names, *groups, *others)))
        wanted = [spelled(name, known) for name in wanted]
        chosen("sense", wanted, known)
        named = [member for name in wanted for member in groups.get(name, [name])]
        return np.isin(self.sense_names, named) | (not wanted)

    def columns(self, senses: np.ndarray) -> np.ndarray:
        return np.repeat(senses, [len(sense.names) for sense in self.setup.senses])

    def delay_index(self, items: Sequence[Intervention]) -> int:
        lags = np.array(self.setup.delay_steps)
        for item in items:
            if isinstance(item, Delayed):
                lags[self.senses(item.of)] = round(item.delay / self.timestep)
        if (found := tuple(lags.tolist())) not in self.delays:
            self.delays.append(found)
        return self.delays.index(found)

    def body_index(self, items: Sequence[Intervention]) -> int:
        # Another model comes first, so that it is the one that gets scaled.
        changes = [item for kind in (Model, Scale) for item in items if isinstance(item, kind)]
        key = tuple(item.model_copy(update={"onset": 0.0, "duration": None}) for item in changes)
        if key not in self.bodies:
            if len(self.bodies) > MAX_BODIES:
                raise MotorloopError(f"one call can compile at most {MAX_BODIES} changed bodies")
            self.bodies[key] = self._setup(key)
        return list(self.bodies).index(key)

    def is_futile(self, item: Push, bodies: Sequence[int]) -> bool:
        """Whether its force moves none of those bodies."""
        setups, place = list(self.bodies.values()), self.pushed.index(item.push) - len(self.pushed)
        return all(
            is_futile(setup.model, setup.body_index.points[setup.handles[place].point], item.force)
            for setup in (setups[body] for body in bodies)
        )

    def rigs(self) -> list[Rig]:
        calibration = self.inputs.calibration
        trials = trials_of(self.setup, calibration)
        return [
            Rig(body, calibration, self._physics(body), trials) for body in self.bodies.values()
        ]

    def _physics(self, body: TrackingSetup) -> Physics:
        """The run's own back end was chosen for its own model, and may refuse another."""
        return falling_back(
            self.config.physics.backend,
            lambda backend: make_physics(body.model, body.points, backend)[0],
            lambda physics: f"That body is stepped by {physics.name}.",
        )

    def _setup(self, changes: Sequence[Intervention]) -> TrackingSetup:
        model = self.setup.model
        for item in changes:
            if isinstance(item, Model):
                model = self._other_model(Path(item.model))
            elif isinstance(item, Scale):
                if item.scale == "mass" and not item.by:
                    raise MotorloopError("a mass cannot be scaled by 0")
                model = scaled(model, item.scale, item.by, item.of)
        setup = TrackingSetup(
            model, self.setup.movements, self.config.task, self.pushed, self.setup.playback
        )
        ours, theirs = self.setup.body_index, setup.body_index
        if (ours.joints, ours.muscles) != (theirs.joints, theirs.muscles):
            raise MotorloopError(
                "another model must keep the run's joints and muscles, in their order: "
                f"{', '.join(ours.shown.names + ours.muscles):.400}"
            )
        return setup

    def _other_model(self, path: Path) -> mujoco.MjModel:
        ours, loaded = self.setup.model, read_model(self.config, path)
        if isinstance(self.config.data, RecordedData):
            loaded = with_markers_of(self.setup.body_index, loaded)
        theirs = as_configured(self.config, loaded).model
        facts = [(model.opt.timestep, model.nq, model.nv, model.na) for model in (ours, theirs)]
        if facts[0] != facts[1]:
            raise MotorloopError(
                f"{path} has timestep, nq, nv and na {facts[1]}, but the run's model has {facts[0]}"
            )
        return with_factors(self.config, theirs)
