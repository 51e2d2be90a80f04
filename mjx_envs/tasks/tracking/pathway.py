"""From the controller's command to the muscles: a conduction delay, and the stretch reflex."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.bodies.effort import is_muscle
from mjx_envs.core.moment import Moment
from mjx_envs.senses.body_index import BodyIndex
from mjx_envs.senses.receptors import IA_REST, ia_response

NOTICED_ROUNDING = 0.25  # of a delay


class InFlight(NamedTuple):
    """Signals that are on their way, [envs, commands, nu], oldest first."""

    commands: jax.Array
    stretch: jax.Array  # what stretch adds to each Ia rate, as a share of its rate at rest


class Pathway:
    """A muscle gets u (1 + gain × stretch), so the reflex grows with the command u that it has."""

    def __init__(self, body: BodyIndex, ctrl_range: np.ndarray):
        self.body, self.ctrl_range, task = body, ctrl_range, body.task
        self.has_reflex = task.reflex_gain > 0
        self.commands = self._in_commands("command_delay")
        # The newest stretch is that of the present moment.
        self.stretches = 1 + self._in_commands("reflex_delay") if self.has_reflex else 0

    def empty(self, envs: int) -> InFlight | None:
        """None where commands reach the muscles as they are."""
        lengths = (self.commands, self.stretches)
        lines = (jnp.zeros((envs, length, len(self.ctrl_range))) for length in lengths)
        return InFlight(*lines) if any(lengths) else None

    def feel(self, lines: Any, moments: Moment) -> Any:
        """Once for each command, and before it."""
        if not self.has_reflex:
            return lines
        stretch = ia_response(self.body, moments) / IA_REST * is_muscle(self.body.model)
        return lines._replace(stretch=jnp.hstack([lines.stretch[:, 1:], stretch[:, None]]))

    def send(
        self, lines: Any, command: jax.Array, reflex: Any = 1.0, feedforward: Any = None
    ) -> tuple[Any, jax.Array]:
        """The lines with `command` in them, and what reaches the muscles now.

        A `feedforward` is known ahead, and so arrives on time.
        """
        if lines is None and feedforward is None:
            return None, command
        if lines is None:
            return None, jnp.clip(command + feedforward, *self.ctrl_range.T)
        commands = jnp.hstack([lines.commands, command[:, None]])
        ctrl = commands[:, 0] if feedforward is None else commands[:, 0] + feedforward
        if self.has_reflex:
            ctrl *= 1 + reflex * self.body.task.reflex_gain * lines.stretch[:, 0]
        return lines._replace(commands=commands[:, 1:]), jnp.clip(ctrl, *self.ctrl_range.T)

    def _in_commands(self, key: str) -> int:
        seconds, period = getattr(self.body.task, key), self.body.period
        commands = round(seconds / period)
        if abs(commands * period - seconds) > NOTICED_ROUNDING * seconds:
            self.body.notices.append(
                f"task.{key}={seconds:g} is rounded to {commands * period:g} s, because a command "
                f"lasts {period:g} s. A lower task.action_repeat gives finer steps."
            )
        return commands
