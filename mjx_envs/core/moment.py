"""All that is true of one environment at one moment. Imports no JAX."""

from collections import namedtuple
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from jax import Array


class Reference(NamedTuple):
    """What the recordings say at one moment."""

    target: "Array"  # [markers, 3]; gaps are bridged
    target_velocity: "Array"  # [markers, 3]
    recorded: "Array"  # [markers]; false in a gap
    holding: "Array"  # whether the movement has yet to start
    stimulus: "Array"  # [features]
    neurons: "Array"  # [neurons]
    has_neurons: "Array"
    emg: "Array"  # [channels]
    loads: "Array"  # a sample of `Condition.loads`
    speeds: "Array"  # [nv], over the ground; empty unless it is a walk, as the next is
    ground_force: "Array"  # [feet, 3], as it was measured
    phase: "Array"  # the share of the movement that has been played; a loop counts on past 1
    scalar: "Array"  # names the condition
    goal: "Array"  # [markers, 3]; from the first sample to the goal, while it is shown
    goal_width: "Array"  # likewise; in lengths of the longest reach
    go: "Array"
    angles: "Array"  # [nq], or empty where markers are tracked
    levers: "Array"  # as `angles`; zero in a gap, and for a joint that is not tracked
    preview: "Array"  # [moments × what is tracked]; the change that is to come
    usual_length: "Array"  # [nu]; each muscle's mean over the training movements
    time: "Array"
    events: dict[str, "Array"]


_IN_THE_TUPLE = """qpos qvel act muscle_length muscle_velocity muscle_force marker marker_velocity
    target target_velocity"""
BY_NAME = (
    "time", "ctrl", "events", "neurons", "emg", "point", "point_velocity", "cursor",
    "cursor_velocity", "reference", "joint_moment", "fibre_length", "fibre_velocity",
    "active_force", "contact_force",
)  # fmt: skip


class Moment(namedtuple("Moment", _IN_THE_TUPLE)):  # type: ignore[misc]
    """One environment at one moment, in SI units and the world frame.

    It unpacks as a tuple of its first ten attributes. The others are read by name.

    Attributes:
        qpos: Joint positions, [nq].
        qvel: Joint velocities, [nv].
        act: Muscle activations, [na].
        muscle_length: [nu].
        muscle_velocity: [nu].
        muscle_force: [nu]; negative when the muscle pulls.
        marker: Where the body's markers are, [markers, 3].
        marker_velocity: [markers, 3].
        target: Where they should be, [markers, 3].
        target_velocity: [markers, 3].
        time: Seconds since the episode began.
        ctrl: The command that led here, [nu].
        events: The `time` of "cue", "go", "move", "arrive" and "end", and of any that were
            recorded. One that does not happen, as in a catch trial, lies days ahead.
        neurons: The recorded neurons at this point of the movement; empty without any.
        emg: The recorded EMG, likewise.
        point: The points that senses asked for with `body.point(name)`, [points, 3].
        point_velocity: [points, 3].
        cursor: Where the markers are seen, [markers, 3]. It is `marker`, unless a paradigm has
            moved the cursor.
        cursor_velocity: [markers, 3].
        reference: More of what the recordings say, such as `has_neurons` and `recorded`.
        joint_moment: The actuators' net moment on each joint, [nv].
        fibre_length: [nu] for an OpenSim model, and otherwise None, as the next two are.
        fibre_velocity: Positive when the fibres lengthen.
        active_force: Along the fibres; positive when they pull.
        contact_force: The net force of contacts on the body of each `point`, [points, 3]. It is
            None unless the task is walking.
    """

    qpos: "Array"
    qvel: "Array"
    act: "Array"
    muscle_length: "Array"
    muscle_velocity: "Array"
    muscle_force: "Array"
    marker: "Array"
    marker_velocity: "Array"
    target: "Array"
    target_velocity: "Array"
    time: Any = None
    ctrl: Any = None
    events: Any = None
    neurons: Any = None
    emg: Any = None
    point: Any = None
    point_velocity: Any = None
    cursor: Any = None
    cursor_velocity: Any = None
    reference: Any = None
    joint_moment: Any = None
    fibre_length: Any = None
    fibre_velocity: Any = None
    active_force: Any = None
    contact_force: Any = None

    def __new__(cls, *first: Any, **named: Any) -> "Moment":
        others = {name: named.pop(name) for name in BY_NAME if name in named}
        moment = super().__new__(cls, *first, **named)
        vars(moment).update(others)
        return moment

    def _replace(self, **changes: Any) -> "Moment":
        return Moment(**self._asdict() | vars(self) | changes)

    @property
    def error(self) -> "Array":
        """The miss in metres: [markers, 3] or, where angles are tracked, [nq, 1]. Zero in a gap."""
        import jax.numpy as jnp

        reference = self.reference
        if reference.angles.size:
            return ((self.qpos - reference.angles) * reference.levers)[..., None]
        return jnp.where(reference.recorded[..., None], self.cursor - self.target, 0)

    @property
    def recorded(self) -> "Array":
        """Which rows of `error` count."""
        reference = self.reference
        return reference.levers > 0 if reference.angles.size else reference.recorded
