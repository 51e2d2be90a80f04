"""When things happen in an episode: the wait for a go cue, catch trials and pushes.

The movement starts when the clock reaches the end of the hold. So a longer wait is an earlier
start on that clock, and a catch trial starts so early that it never gets there.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core.movements import Movements
from mjx_envs.tasks.tracking.events import FAR
from mjx_envs.tasks.tracking.playback import Playback
from mjx_envs.tasks.tracking.settings import TaskSettings

NEVER = 2**30
UNLISTED = ("bump", "arrive")  # among the events of a rollout, where a bump is a "push"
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

    @property
    def is_catch(self) -> bool:
        """Its go cue never comes, whether it was recorded so or added to the conditions."""
        return bool(np.isnan(dict(self.events).get("go", 0)))

    def lead_steps(self, playback: Playback) -> int:
        """Physics steps from the episode's start to the recording's first frame; 0 with none."""
        return 0 if self.clock == -NEVER else playback.hold_steps - self.clock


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
        if wait is None and {*self.movements.event_names} - {"arrive"}:
            clocks = enumerate(self.playback.openings.tolist())
            return [self._trial(index, clock) for index, clock in clocks]
        if wait is None:
            return [
                Trial(condition.name, condition.split, index, self.playback.scored_rows(index))
                for index, condition in enumerate(conditions)
            ]
        shortest, longest = np.array(wait) / self.playback.timestep
        trials = []
        for index in range(len(conditions)):
            # Evenly spread over the range, but not in step with the conditions' order.
            steps = round(shortest + (longest - shortest) * (index * GOLDEN_RATIO % 1))
            trials.append(self._trial(index, self.clock_for(index, steps)))
        catch = self._trial(0, self.clock_for(0, round(longest)))
        midway = self.playback.cue_steps + round(longest / 2)
        cue, never = self.playback.cue_steps * self.playback.timestep, float("nan")
        trained = "train" if self.settings.catch else "test"
        for name, split, onset in (("catch", trained, NEVER), ("catch_pushed", "test", midway)):
            pushed = never if onset == NEVER else onset * self.playback.timestep
            events = (("cue", cue), ("go", never), ("push", pushed))
            trials.append(Trial(name, split, 0, catch.scored, -NEVER, onset, events))
        return trials if self.settings.push_chance else trials[:-1]

    def clock_for(self, condition: Any, wait_steps: Any) -> Any:
        """Where trials begin on the clock, so as to wait that long from the cue to go."""
        return self.playback.trials.events["go"][condition] - wait_steps - self.playback.cue_steps

    def _trial(self, index: int, clock: int) -> Trial:
        playback, condition, clock = self.playback, self.movements.conditions[index], int(clock)
        table = {name: steps[index] for name, steps in playback.trials.events.items()}
        ages = {name: np.nan if steps == FAR else steps - clock for name, steps in table.items()}
        usual = {"cue": ages.get("cue", playback.cue_steps), "go": ages["go"]}
        usual["push"] = ages.get("bump", np.nan)
        others = (name for name in self.movements.event_names if name not in (*usual, *UNLISTED))
        moments = usual | {name: ages[name] for name in others}
        events = tuple((name, float(steps * playback.timestep)) for name, steps in moments.items())
        end = playback.hold_steps + playback.movement_steps[index] - clock
        scored = slice(0, int(np.ceil(end / playback.repeat)))
        return Trial(condition.name, condition.split, index, scored, clock, events=events)
