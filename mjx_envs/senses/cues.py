"""Senses that tell of the movement to be made."""

from typing import TYPE_CHECKING, Any

from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.moment import Moment
from mjx_envs.senses.points import with_axes
from mjx_envs.senses.sense import Reading

if TYPE_CHECKING:
    from mjx_envs.senses.body_index import BodyIndex


class Preview(Reading):
    """How the target will have moved after each of the times in `task.preview`."""

    def names(self, body: "BodyIndex") -> list[str]:
        labels = [body.error_names[index] for index in body.tracked]
        return [f"{label}+{seconds:g}" for seconds in body.task.preview for label in labels]

    def read(self, moment: Moment) -> Any:
        by_moment = moment.reference.preview.reshape(len(self.body.task.preview), -1)
        return by_moment[:, self.body.tracked]


class Stimulus(Reading):
    """The signal of `data.stimulus`, from the start of the hold, and zero after its end."""

    def names(self, body: "BodyIndex") -> list[str]:
        signals = [c.stimulus for c in body.conditions if c.stimulus is not None]
        if len(signals) < len(body.conditions):
            lacking = ", ".join(c.name for c in body.conditions if c.stimulus is None)
            raise MotorloopError(f"sense 'stimulus' is on, but the data has none for: {lacking}")
        return [str(index) for index in range(signals[0].values.shape[1])]

    def read(self, moment: Moment) -> Any:
        return moment.reference.stimulus


class Condition(Reading):
    """One number that tells the movements apart, as `task.condition_scalar` chooses."""

    def names(self, body: "BodyIndex") -> list[str]:
        return ["scalar"]

    def read(self, moment: Moment) -> Any:
        return moment.reference.scalar


class Goal(Reading):
    """Where the movement ends, measured from its start. In a trial it appears at the cue."""

    modality = "cues"

    def names(self, body: "BodyIndex") -> list[str]:
        return with_axes(body.markers)

    def read(self, moment: Moment) -> Any:
        return moment.reference.goal


class GoalWidth(Reading):
    """The width of a paradigm's wide target, in lengths of the longest reach."""

    modality = "cues"
    standardise = False

    def names(self, body: "BodyIndex") -> list[str]:
        return ["width"]

    def read(self, moment: Moment) -> Any:
        return moment.reference.goal_width


class Go(Reading):
    """A trial's go signal, which steps from 0 to 1 at the go cue."""

    modality = "cues"
    standardise = False

    def names(self, body: "BodyIndex") -> list[str]:
        return ["signal"]

    def read(self, moment: Moment) -> Any:
        return moment.reference.go
