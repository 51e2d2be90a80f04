"""Proprioception: the muscles and the joints."""

from abc import ABC
from typing import TYPE_CHECKING, Any

from mjx_envs.core.moment import Moment
from mjx_envs.senses.sense import Reading

if TYPE_CHECKING:
    from mjx_envs.senses.body_index import BodyIndex


class OfMuscles(Reading, ABC):
    modality = "proprioception"
    # Dozens of muscles tell much the same story, and would drown the few numbers of an error.
    emphasis = 0.5

    def names(self, body: "BodyIndex") -> list[str]:
        return body.muscles


class MuscleLength(OfMuscles):
    """The length of each muscle."""

    def read(self, moment: Moment) -> Any:
        return moment.muscle_length


class MuscleVelocity(OfMuscles):
    """The speed at which each muscle lengthens."""

    def read(self, moment: Moment) -> Any:
        return moment.muscle_velocity


class MuscleForce(OfMuscles):
    """The force of each muscle."""

    def read(self, moment: Moment) -> Any:
        return moment.muscle_force


class Activation(OfMuscles):
    """The activation of each muscle, which is what remains of its last few commands."""

    standardise = False
    emphasis = 2.0

    def read(self, moment: Moment) -> Any:
        return self.body.activations(moment)


class JointAngle(Reading):
    """The position of every joint, which is MuJoCo's `qpos`."""

    modality = "proprioception"

    def names(self, body: "BodyIndex") -> list[str]:
        return body.shown.qpos_names

    def read(self, moment: Moment) -> Any:
        return self.body.shown.of(moment.qpos)


class JointVelocity(Reading):
    """The velocity of every joint, which is MuJoCo's `qvel`."""

    modality = "proprioception"

    def names(self, body: "BodyIndex") -> list[str]:
        return body.shown.qvel_names

    def read(self, moment: Moment) -> Any:
        return self.body.shown.of(moment.qvel)
