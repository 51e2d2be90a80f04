"""The observation channels. A sense is a function from its settings to a `Channel`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from mjx_envs.bodies.points import find_point, names
from mjx_envs.core.errors import MotorloopError, unknown_name
from mjx_envs.core.moment import ADDED_SENSES, Moment
from mjx_envs.core.movements import Movements
from mjx_envs.physics.base import PhysicsState, Point, Readout
from mjx_envs.physics.forces import Handle
from mjx_envs.tasks.tracking.playback import Reference
from mjx_envs.tasks.tracking.settings import SenseSettings, TaskSettings

TARGET_PREFIX = "target:"
# Dozens of muscles tell much the same story, and would drown the few numbers of an error.
MUSCLE_EMPHASIS, DIFFERENCE_EMPHASIS = 0.5, 2.0


class Scene(NamedTuple):
    """Everything that can be sensed at one moment. The markers are the first points read."""

    body: PhysicsState
    readout: Readout
    cue: Reference

    @property
    def marker(self) -> jax.Array:
        return self.readout.point_position[:, : self.cue.target.shape[1]]

    @property
    def error(self) -> jax.Array:
        """In metres: [envs, markers, 3] or, for angles, [envs, nq, 1]. Zero in a gap."""
        if self.cue.angles.size:
            return ((self.body.qpos - self.cue.angles) * self.cue.levers)[..., None]
        return jnp.where(self.cue.recorded[..., None], self.marker - self.cue.target, 0)

    @property
    def recorded(self) -> jax.Array:
        """Which rows of `error` count."""
        return self.cue.levers > 0 if self.cue.angles.size else self.cue.recorded

    @property
    def moments(self) -> Moment:
        """What users' own senses and rewards see, over the environments."""
        body, readout, cue = self
        return Moment(
            body.qpos, body.qvel, body.act,
            readout.muscle_length, readout.muscle_velocity, readout.muscle_force,
            self.marker, readout.point_velocity[:, : cue.target.shape[1]],
            cue.target, cue.target_velocity,
        )  # fmt: skip


class Channel(NamedTuple):
    names: list[str]
    read: Callable[[Scene], jax.Array]  # [envs, len(names)]
    standardise: bool = True  # false for values that are of order 1 already
    gain: float = 1.0  # applied after that


class BodyIndex:
    """Turns names into indices, and collects the points that the physics must read."""

    def __init__(self, model: mujoco.MjModel, movements: Movements, task: TaskSettings):
        self.model = model
        self.task = task
        self.notices: list[str] = []
        self.markers = list(movements.marker_names)
        self.muscles = names(model, mujoco.mjtObj.mjOBJ_ACTUATOR)
        self.joints = names(model, mujoco.mjtObj.mjOBJ_JOINT)
        self.marker_points = [find_point(model, name) for name in self.markers]
        self.points = list(self.marker_points)
        self.conditions = movements.conditions
        self.tracks_angles = movements.levers is not None
        # Of the values in `Scene.error`, flattened: their names, and which of them are tracked.
        self.error_names = _with_axes(self.markers)
        self.tracked = np.arange(len(self.error_names))
        if movements.levers is not None:
            self.tracked = np.flatnonzero(movements.levers)
            self.error_names = self.coordinates(model.jnt_qposadr, model.nq)

    def locate(self, name: str) -> Callable[[Scene], tuple[jax.Array, jax.Array]]:
        """Reads position and velocity of a site, a body or `target:MARKER`."""
        if name.startswith(TARGET_PREFIX):
            targets = [TARGET_PREFIX + marker for marker in self.markers]
            if name not in targets:
                raise MotorloopError(unknown_name("target", name, targets))
            index = targets.index(name)
            return lambda s: (s.cue.target[:, index], s.cue.target_velocity[:, index])
        index = self._index(find_point(self.model, name))
        return lambda s: (s.readout.point_position[:, index], s.readout.point_velocity[:, index])

    def handle(self, name: str) -> Handle:
        """A site, or else a body, which is pushed at its centre of mass."""
        point = find_point(self.model, name)
        if self.model.body_weldid[point.body] == 0:
            raise MotorloopError(f"'{name}' is fixed to the world, so a force on it does nothing")
        x, y, z = self.model.body_ipos[point.body].tolist()
        centre = Point(point.body, (x, y, z))
        is_site = name in names(self.model, mujoco.mjtObj.mjOBJ_SITE)
        return Handle(point.body, self._index(point if is_site else centre), self._index(centre))

    def _index(self, point: Point) -> int:
        if point not in self.points:
            self.points.append(point)
        return self.points.index(point)

    def coordinates(self, addresses: Sequence[int], total: int) -> list[str]:
        """One name per entry of `qpos` or `qvel`; ball and free joints have several."""
        ends = [*addresses[1:], total]
        return [
            joint if end - start == 1 else f"{joint}.{index}"
            for joint, start, end in zip(self.joints, addresses, ends, strict=True)
            for index in range(end - start)
        ]


def _with_axes(labels: Sequence[str]) -> list[str]:
    return [f"{label}.{axis}" for label in labels for axis in "xyz"]


def muscle_length(body_index: BodyIndex, _: SenseSettings) -> Channel:
    return Channel(
        body_index.muscles, lambda scene: scene.readout.muscle_length, gain=MUSCLE_EMPHASIS
    )


def muscle_velocity(body_index: BodyIndex, _: SenseSettings) -> Channel:
    return Channel(
        body_index.muscles, lambda scene: scene.readout.muscle_velocity, gain=MUSCLE_EMPHASIS
    )


def muscle_force(body_index: BodyIndex, _: SenseSettings) -> Channel:
    return Channel(
        body_index.muscles, lambda scene: scene.readout.muscle_force, gain=MUSCLE_EMPHASIS
    )


def joint_angle(body_index: BodyIndex, _: SenseSettings) -> Channel:
    labels = body_index.coordinates(body_index.model.jnt_qposadr, body_index.model.nq)
    return Channel(labels, lambda scene: scene.body.qpos)


def joint_velocity(body_index: BodyIndex, _: SenseSettings) -> Channel:
    labels = body_index.coordinates(body_index.model.jnt_dofadr, body_index.model.nv)
    return Channel(labels, lambda scene: scene.body.qvel)


def _motion(body_index: BodyIndex, labels: Sequence[str], derivative: int) -> Channel:
    readers = [body_index.locate(label) for label in labels]
    return Channel(
        _with_axes(labels),
        lambda scene: jnp.concatenate([read(scene)[derivative] for read in readers], -1),
    )


def position(body_index: BodyIndex, settings: SenseSettings) -> Channel:
    return _motion(body_index, settings.of or body_index.markers, 0)


def velocity(body_index: BodyIndex, settings: SenseSettings) -> Channel:
    return _motion(body_index, settings.of or body_index.markers, 1)


def difference(body_index: BodyIndex, settings: SenseSettings) -> Channel:
    """tanh((a − b) / width) for pairs of points; by default each marker and its target."""
    firsts = settings.of or body_index.markers
    seconds = settings.minus or [TARGET_PREFIX + name for name in firsts]
    if len(firsts) != len(seconds):
        raise MotorloopError(
            f"sense 'difference' pairs `of` with `minus`, but they list "
            f"{len(firsts)} and {len(seconds)} points"
        )
    first, second = _motion(body_index, firsts, 0), _motion(body_index, seconds, 0)
    sharpness = 1 / body_index.task.difference_width
    return Channel(
        _with_axes([f"{a}-{b}" for a, b in zip(firsts, seconds, strict=True)]),
        lambda scene: jnp.tanh(sharpness * (first.read(scene) - second.read(scene))),
        standardise=False,
        gain=DIFFERENCE_EMPHASIS,
    )


def _squashed_error(body_index: BodyIndex, width: float) -> Channel:
    def read(scene: Scene) -> jax.Array:
        return jnp.tanh(scene.error / width).reshape(len(scene.error), -1)[:, body_index.tracked]

    return Channel([body_index.error_names[index] for index in body_index.tracked], read, False)


def angle_error(body_index: BodyIndex, _: SenseSettings) -> Channel:
    if not body_index.tracks_angles:
        raise MotorloopError("sense 'angle_error' needs data.source=angles; use 'difference'")
    error = _squashed_error(body_index, body_index.task.difference_width)
    return error._replace(gain=DIFFERENCE_EMPHASIS)


def preview(body_index: BodyIndex, _: SenseSettings) -> Channel:
    moments, labels = body_index.task.preview, body_index.error_names
    columns = (len(labels) * np.arange(len(moments))[:, None] + body_index.tracked).ravel()
    return Channel(
        [f"{labels[index]}+{seconds:g}" for seconds in moments for index in body_index.tracked],
        lambda scene: scene.cue.preview[:, columns],
    )


def stimulus(body_index: BodyIndex, _: SenseSettings) -> Channel:
    signals = [c.stimulus for c in body_index.conditions if c.stimulus is not None]
    if len(signals) < len(body_index.conditions):
        lacking = ", ".join(c.name for c in body_index.conditions if c.stimulus is None)
        raise MotorloopError(f"sense 'stimulus' is on, but the data has none for: {lacking}")
    features = [str(index) for index in range(signals[0].values.shape[1])]
    return Channel(features, lambda scene: scene.cue.stimulus)


def condition(_: BodyIndex, __: SenseSettings) -> Channel:
    return Channel(["scalar"], lambda scene: scene.cue.scalar[:, None])


def goal(body_index: BodyIndex, _: SenseSettings) -> Channel:
    axes = _with_axes(body_index.markers)
    return Channel(axes, lambda scene: scene.cue.goal.reshape(-1, len(axes)))


def go(_: BodyIndex, __: SenseSettings) -> Channel:
    return Channel(["signal"], lambda scene: scene.cue.go[:, None].astype(float), standardise=False)


def camera(body_index: BodyIndex, _: SenseSettings) -> Channel:
    from mjx_envs.senses.vision.sight import Sight

    sight = Sight(body_index.model, body_index.task.camera, len(body_index.markers))
    body_index.notices += sight.camera.notices
    return Channel(sight.names, lambda s: sight(s.body.qpos, s.cue.target), standardise=False)


def added(body_index: BodyIndex, settings: SenseSettings) -> Channel:
    model, read = body_index.model, ADDED_SENSES[settings.name]
    shapes = [model.nq, model.nv, model.na, *[model.nu] * 3, *[(len(body_index.markers), 3)] * 4]
    size = jax.eval_shape(lambda: read(Moment(*map(jnp.zeros, shapes)))).size
    return Channel(
        list(map(str, range(size))),
        lambda scene: jax.vmap(read)(scene.moments).reshape(-1, size).astype(float),
    )


SENSES: dict[str, Callable[[BodyIndex, SenseSettings], Channel]] = {
    "stimulus": stimulus,
    "muscle_length": muscle_length,
    "muscle_velocity": muscle_velocity,
    "muscle_force": muscle_force,
    "joint_angle": joint_angle,
    "joint_velocity": joint_velocity,
    "position": position,
    "difference": difference,
    "angle_error": angle_error,
    "preview": preview,
    "velocity": velocity,
    "condition": condition,
    "goal": goal,
    "go": go,
    "camera": camera,
}
SENSES_OF_POINTS = ("position", "difference", "velocity")


def make_channel(body_index: BodyIndex, settings: SenseSettings) -> Channel:
    known = dict.fromkeys(ADDED_SENSES, added) | SENSES
    if settings.name not in known:
        raise MotorloopError(
            f"{unknown_name('sense', settings.name, known)} A sense of your own needs "
            "motorloop.add_sense in each program that uses it."
        )
    if settings.of and settings.name not in SENSES_OF_POINTS:
        raise MotorloopError(f"sense '{settings.name}' takes no `of`")
    if settings.minus and settings.name != "difference":
        raise MotorloopError(f"sense '{settings.name}' takes no `minus`")
    channel = known[settings.name](body_index, settings)
    return channel._replace(names=[f"{settings.name}/{name}" for name in channel.names])


def simulator_channels(body_index: BodyIndex) -> list[Channel]:
    """What critics may read besides activations: body, target, and the error at each width."""
    targets = tuple(TARGET_PREFIX + marker for marker in body_index.markers)
    plain = SenseSettings(name="")
    axes = _with_axes(body_index.markers)
    marker_velocity, target_velocity = (
        _motion(body_index, body_index.markers, 1),
        _motion(body_index, targets, 1),
    )
    sees_ahead = any(sense.name == "preview" for sense in body_index.task.senses)
    return [
        joint_angle(body_index, plain),
        joint_velocity(body_index, plain),
        _motion(body_index, targets, 0),
        target_velocity,
        Channel(axes, lambda scene: marker_velocity.read(scene) - target_velocity.read(scene)),
        *(_squashed_error(body_index, width) for width in body_index.task.reward_widths),
        condition(body_index, plain),
        *[preview(body_index, plain)] * sees_ahead,
    ]
