"""Turns the names in a model into indices."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.bodies.fibres import fibres_of
from mjx_envs.bodies.points import Point, find_point, names
from mjx_envs.bodies.shown import Shown
from mjx_envs.bodies.walker import Walker
from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.moment import Moment
from mjx_envs.core.movements import Movements
from mjx_envs.physics.forces import Handle
from mjx_envs.physics.measured import Wrenches
from mjx_envs.senses.points import TARGET_PREFIX, with_axes


class BodyIndex:
    """What a sense knows of the body.

    Attributes:
        muscles: Their names, in the order of `Moment.muscle_length`.
        joints: Their names, in the order of `Moment.qpos`.
        shown: Those that rollouts have. `shown.of(moment.qpos)` picks out an OpenSim model's own
            coordinates, which `shown.names` lists.
        markers: Their names, in the order of `Moment.marker`.
        period: Seconds from one command to the next.
        model: The `mujoco.MjModel`.
    """

    def __init__(self, model: mujoco.MjModel, movements: Movements, task: Any, example: Moment):
        self.model = model
        self.task = task
        self.example = example  # the shapes of a moment
        self.period: float = task.action_repeat * model.opt.timestep
        self.notices: list[str] = []
        self.markers = list(movements.marker_names)
        self.muscles = names(model, mujoco.mjtObj.mjOBJ_ACTUATOR)
        self.fibres = fibres_of(model)
        self.joints = names(model, mujoco.mjtObj.mjOBJ_JOINT)
        self.shown = Shown(model)
        self.marker_points = [find_point(model, name) for name in self.markers]
        self.points = list(self.marker_points)  # all that the physics must read
        self.wrenches = Wrenches(model, movements.loads, self._index)
        self.conditions = movements.conditions
        self.tracks_angles = movements.levers is not None
        # Of the values in `Moment.error`, flattened: their names, and which of them are tracked.
        self.error_names = with_axes(self.markers)
        self.tracked = np.arange(len(self.error_names))
        if movements.levers is not None:
            self.tracked = np.flatnonzero(movements.levers)
            self.error_names = self.shown.by_address
        self._walker = None
        if movements.feet and movements.levers is not None:
            self._walker = Walker(model, movements.feet, movements.levers > 0, self._index)
            if not all(self._walker.spheres):
                raise MotorloopError("a walker needs contact spheres under each of its feet")

    @property
    def walker(self) -> Walker:
        if self._walker is None:
            raise MotorloopError("the senses of a gait need task.name=walking")
        return self._walker

    def activations(self, moment: Moment) -> jax.Array:
        """One value for each actuator: its activation or, where it has none, its command."""
        model = self.model
        if model.na == 0:
            return moment.ctrl
        index = np.maximum(model.actuator_actadr + model.actuator_actnum - 1, 0)
        return jnp.where(model.actuator_actadr >= 0, moment.act[..., index], moment.ctrl)

    def point(self, name: str) -> int:
        """The row of a site or a body in `Moment.point` and `Moment.point_velocity`."""
        return self._index(find_point(self.model, name))

    def locate(self, names: Sequence[str], moment: Moment) -> tuple[jax.Array, jax.Array]:
        """Flat positions and velocities of sites, bodies and any `target:MARKER`, as seen."""
        targets = [TARGET_PREFIX + marker for marker in self.markers]
        pairs = []
        for name in names:
            if name in targets:
                row = targets.index(name)
                pairs.append((moment.target[row], moment.target_velocity[row]))
            elif name.startswith(TARGET_PREFIX):
                raise MotorloopError(unknown_name("target", name, targets))
            elif name in self.markers:
                row = self.markers.index(name)
                pairs.append((moment.cursor[row], moment.cursor_velocity[row]))
            else:
                row = self.point(name)
                pairs.append((moment.point[row], moment.point_velocity[row]))
        positions, velocities = zip(*pairs, strict=True)
        return jnp.concatenate(positions), jnp.concatenate(velocities)

    @property
    def moving_marker(self) -> str:
        """The first that is not fixed to the world, if there is one."""
        moves = [self.model.body_weldid[point.body] > 0 for point in self.marker_points]
        return self.markers[int(np.argmax(moves))]

    def handle(self, name: str) -> Handle:
        """A site, or else a body, which is pushed at its centre of mass."""
        point = find_point(self.model, name)
        if self.model.body_weldid[point.body] == 0:
            raise MotorloopError(f"'{name}' is fixed to the world, so a force on it does nothing")
        x, y, z = self.model.body_ipos[point.body].tolist()
        centre = Point(point.body, (x, y, z))
        is_site = name in names(self.model, mujoco.mjtObj.mjOBJ_SITE)
        return Handle(point.body, self._index(point if is_site else centre), self._index(centre))

    @cached_property
    def sight(self) -> Any:
        from mjx_envs.senses.vision.sight import Sight

        sight = Sight(self.model, self.task.camera, len(self.markers))
        self.notices += sight.camera.notices
        return sight

    def _index(self, point: Point) -> int:
        if point not in self.points:
            self.points.append(point)
        return self.points.index(point)
