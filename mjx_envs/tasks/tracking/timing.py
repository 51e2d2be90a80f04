"""When things happen in an episode: the wait for a go cue, catch trials and pushes.

The movement starts when the clock reaches the end of the hold. So a longer wait is an earlier
start on that clock, and a catch trial starts so early that it never gets there.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core.movements import Movements
from mjx_envs.tasks.tracking.playback import Playback
from mjx_envs.tasks.tracking.settings import TaskSettings

NEVER = 2**30
GOLDEN_RATIO = (1 + 5**0.5) / 2


class Push(NamedTuple):
    onset: jax.Array  # [envs]; physics steps into the episode
    force: jax.Array  # [envs, 3]


class Trial(NamedTuple):
    """One episode of an evaluation."""

    name: str
    split: str
    condition: int
    scored: slice  # rows; the rollout ends with them
    clock: int = 0  # at its start
    push_onset: int = NEVER
    events: tuple[tuple[str, float], ...] = ()  # seconds; NaN where it does not occur


class Timing:
    def __init__(self, movements: Movements, playback: Playback, settings: TaskSettings):
        self.movements, self.playback, self.settings = movements, playback, settings
        self.push_steps = max(1, round(settings.push_seconds / playback.timestep))
        # Pushes stay within the axes in which the movement was recorded.
        self.push_axes = movements.recorded_axes.any(0)
        self.usual_push = settings.push_force * np.eye(3, dtype=np.float32)[self.push_axes.argmax()]

    def draw_clock(self, key: jax.Array, go: jax.Array, wait: tuple[float, float]) -> jax.Array:
        """For trials whose go cues come at `go` on the clock."""
        chance, share = jax.random.uniform(key, (2, len(go)))
        steps = jnp.round((wait[0] + share * (wait[1] - wait[0])) / self.playback.timestep)
        clock = go - steps.astype(int) - self.playback.cue_steps
        return jnp.where(chance < self.settings.catch, -NEVER, clock)

    def draw_push(self, key: jax.Array, steps: jax.Array) -> Push:
        """At any moment of episodes that last `steps` physics steps, in any direction."""
        uniform_key, direction_key = jax.random.split(key)
        chance, moment, strength = jax.random.uniform(uniform_key, (3, len(steps)))
        direction = jax.random.normal(direction_key, (len(steps), 3)) * self.push_axes
        direction /= jnp.linalg.norm(direction, axis=-1, keepdims=True) + 1e-9
        onset = jnp.where(chance < self.settings.push_chance, (moment * steps).astype(int), NEVER)
        return Push(onset, self.settings.push_force * strength[:, None] * direction)

    def trials(self) -> list[Trial]:
        """One for each condition, in their order; with a wait, catch trials follow."""
        conditions, wait = self.movements.conditions, self.settings.wait
        if wait is None:
            return [
                Trial(condition.name, condition.split, index, self.playback.scored_rows(index))
                for index, condition in enumerate(conditions)
            ]
        shortest, longest = np.array(wait) / self.playback.timestep
        trials = []
        for index, condition in enumerate(conditions):
            # Evenly spread over the range, but not in step with the conditions' order.
            steps = round(shortest + (longest - shortest) * (index * GOLDEN_RATIO % 1))
            trials.append(self._trial(condition.name, condition.split, index, steps))
        catch = self._trial("catch", "train", 0, round(longest))
        midway = self.playback.cue_steps + round(longest / 2)
        cue, never = self.playback.cue_steps * self.playback.timestep, float("nan")
        trained = "train" if self.settings.catch else "test"
        for name, split, onset in (("catch", trained, NEVER), ("catch_pushed", "test", midway)):
            pushed = never if onset == NEVER else onset * self.playback.timestep
            events = (("cue", cue), ("go", never), ("push", pushed))
            trials.append(Trial(name, split, 0, catch.scored, -NEVER, onset, events))
        return trials if self.settings.push_chance else trials[:-1]

    def _trial(self, name: str, split: str, condition: int, wait_steps: int) -> Trial:
        playback = self.playback
        clock = int(playback.trials.events["go"][condition]) - wait_steps - playback.cue_steps
        end = playback.hold_steps + playback.movement_steps[condition] - clock
        moments = {"cue": playback.cue_steps, "go": playback.cue_steps + wait_steps, "push": np.nan}
        events = tuple((event, steps * playback.timestep) for event, steps in moments.items())
        scored = slice(0, int(np.ceil(end / playback.repeat)))
        return Trial(name, split, condition, scored, clock, events=events)
