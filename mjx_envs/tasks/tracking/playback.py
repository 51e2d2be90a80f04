"""Plays recorded signals against the simulation clock, which counts physics steps."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.moment import Reference
from mjx_envs.core.movements import Movements
from mjx_envs.core.trials import SIGNALS, Track, Trials
from mjx_envs.tasks.tracking.events import FAR, events_on_the_clock
from mjx_envs.tasks.tracking.sampler import dealing_order
from mjx_envs.tasks.tracking.settings import TaskSettings
from mjx_envs.tasks.tracking.tracks import make_track, read_track, sample_of
from mjx_envs.tasks.tracking.variation import Varied

EVALUATED_CYCLES = 4


class Playback:
    """Each condition is held at its first sample, then played once or in a loop."""

    def __init__(self, movements: Movements, settings: TaskSettings, timestep: float):
        conditions = movements.conditions
        recorded_seconds_per_step = timestep * settings.playback
        self.timestep = timestep
        self.loop = settings.loop
        self.evaluated_seconds = settings.evaluated_seconds
        self.repeat = settings.action_repeat
        self.hold_steps = round(settings.hold / timestep)
        self.cue_steps = round(settings.cue / timestep)
        self.training_count = len(movements.training)
        self.levers = np.zeros(0) if movements.levers is None else movements.levers
        self.preview_steps = [round(seconds / timestep) for seconds in settings.preview]

        # Played once, a movement stops at its last sample; a loop runs on to its first.
        seconds = np.array(
            [c.markers.period - (0 if self.loop else 1 / c.markers.rate) for c in conditions]
        )
        self.movement_steps = seconds / recorded_seconds_per_step
        self.is_told_duration = settings.condition_scalar == "duration"
        self.follows_goal = settings.follow == "goal"
        if self.follows_goal and self.levers.size:
            raise MotorloopError("task.follow=goal takes markers to a goal, and not joint angles")
        tracks = {
            kind: make_track([getattr(c, kind) for c in conditions], recorded_seconds_per_step)
            for kind in SIGNALS
        }
        self.markers = markers = tracks["markers"]
        if movements.carried is not None:
            markers.known[:, movements.carried] = False  # so that they count in no error
        lasts = markers.values[markers.first + markers.lengths - 1]
        goals = [x if c.goal is None else c.goal for c, x in zip(conditions, lasts, strict=True)]
        self.goals = np.array(goals, np.float32)
        events = events_on_the_clock(movements, seconds, settings, timestep)
        self.has_cues = settings.wait is not None or bool({"cue", "go"} & {*movements.event_names})
        # An episode must begin before its cues, even if the recording does not.
        cues = [events[name] - self.cue_steps for name in ("cue", "go") if name in events]
        self.openings = np.minimum(np.min(cues, 0), 0) * (self.has_cues and settings.wait is None)
        bumps = np.array([np.zeros(3) if c.bump is None else c.bump for c in conditions], "f4")
        self.trials = Trials(
            **tracks,
            condition=np.array(seconds if self.is_told_duration else range(len(conditions)), "f4"),
            events=events,
            goals=self.goals,
            order=dealing_order(self.training_count),
            bumps=bumps if bumps.any() and "bump" in events else None,
        )

    def events(
        self, trials: Trials, condition: jax.Array, varied: Varied | None = None
    ) -> dict[str, jax.Array]:
        """On the clock. Time is stretched from the moment at which the body starts to move."""
        events = {name: jnp.asarray(steps)[condition] for name, steps in trials.events.items()}
        if varied is None:
            return events
        move = events["move"]
        return {
            name: jnp.where(
                (steps > move) & (steps < FAR),
                move + jnp.round((steps - move) * varied.slowing).astype(jnp.int32),
                steps,
            )
            for name, steps in events.items()
        }

    def ages(self, events: dict[str, jax.Array], began: jax.Array) -> dict[str, jax.Array]:
        """`events` in physics steps from the start of episodes that `began` there on the clock."""
        generated = {"cue": jnp.full_like(began, self.cue_steps)}
        return generated | {name: steps - began for name, steps in events.items()}

    def ends(
        self, trials: Trials, condition: jax.Array, varied: Varied | None = None
    ) -> tuple[jax.Array, jax.Array]:
        """Where the markers start, and their goals."""
        start, goal = sample_of(trials.markers, condition, 0), jnp.asarray(trials.goals)[condition]
        if varied is None:
            return start, goal
        return varied.markers(start, start), varied.markers(start, goal)

    def at(
        self,
        trials: Trials,
        condition: jax.Array,
        clock: jax.Array,
        age: jax.Array | None = None,
        varied: Varied | None = None,
    ) -> Reference:
        """Over the environments. `trials` are `self.trials`, as a compiled program is given them.

        `clock` counts physics steps from the start of the hold, and `age` of the episode.
        """
        events = self.events(trials, condition, varied)

        def played(ahead: int = 0) -> jax.Array:
            moving = clock + ahead - events["move"]
            moving = moving if varied is None else moving / varied.slowing
            return moving + (events["move"] - self.hold_steps)

        def read(track: Track, ahead: int = 0, warp: Any = None) -> tuple[jax.Array, jax.Array]:
            values, known = read_track(track, condition, played(ahead), self.loop)
            if warp is None or varied is None or not values.size:
                return values, known
            return warp(varied, sample_of(track, condition, 0), values), known

        def if_any(track: Track) -> jax.Array:
            return read(track)[0] if track.values.size else jnp.zeros((len(clock), 0))

        def markers(ahead: int = 0) -> tuple[jax.Array, jax.Array]:
            if not self.follows_goal:
                values, known = read(trials.markers, ahead, Varied.markers)
                return values, known.all(-1)
            # No path is given: nothing counts between the go cue and the time to arrive.
            is_released = (clock + ahead > events["go"])[:, None]
            counts = ~is_released | (clock + ahead >= events["arrive"])[:, None]
            values = jnp.where(is_released[..., None], goal, start)
            return values, jnp.broadcast_to(counts, start.shape[:2])

        def pose(ahead: int = 0) -> tuple[jax.Array, jax.Array]:
            return read(trials.angles, ahead, Varied.pose)

        start, goal = self.ends(trials, condition, varied)
        target, recorded = markers()
        step = jnp.zeros_like(target) if self.follows_goal else markers(self.repeat)[0] - target
        neurons, neurons_known = read(trials.neurons)
        has_neurons = neurons_known.all(-1) & (played() >= 0)
        if not self.loop:
            has_neurons &= played(-self.repeat) < jnp.asarray(trials.neurons.steps)[condition]
        scalar = jnp.asarray(trials.condition)[condition]
        if varied is not None:
            has_neurons &= varied.is_recorded
            scalar *= varied.slowing if self.is_told_duration else 1
        angles, angles_known = pose()
        since_hold = played() + self.hold_steps
        stimulus, _ = read_track(trials.stimulus, condition, since_hold, loop=False)
        stimulus_is_over = since_hold >= jnp.asarray(trials.stimulus.steps)[condition]
        tracked, now = (pose, angles) if self.levers.size else (markers, target)
        coming = [tracked(steps)[0] - now for steps in self.preview_steps]
        lived = clock if age is None else age
        since_start = self.ages(events, clock - lived)
        is_cued = jnp.logical_or(age is None, lived >= since_start["cue"])
        usual = jnp.zeros(1) if trials.usual_length is None else trials.usual_length
        return Reference(
            target=target,
            target_velocity=step / (self.repeat * self.timestep),
            recorded=recorded,
            holding=played() < 0,
            stimulus=jnp.where(stimulus_is_over[:, None], 0, stimulus),
            neurons=neurons,
            has_neurons=has_neurons,
            emg=read(trials.emg)[0],
            loads=if_any(trials.loads),
            speeds=if_any(trials.speeds),
            ground_force=if_any(trials.ground_force),
            phase=jnp.maximum(played(), 0) / jnp.asarray(trials.markers.steps)[condition],
            scalar=scalar,
            goal=(goal - sample_of(trials.markers, condition, 0)) * is_cued[:, None, None],
            goal_width=jnp.zeros(len(clock)),
            go=clock >= events["go"],
            angles=angles,
            levers=angles_known * self.levers.astype(np.float32),
            preview=jnp.stack(coming, 1).reshape(len(clock), -1),
            usual_length=jnp.tile(usual, (len(clock), 1)),
            time=lived * self.timestep,
            events={name: steps * self.timestep for name, steps in since_start.items()},
        )

    def scored_rows(self, condition: int) -> slice:
        """The control steps of an evaluation that count: the last cycle, or all after the hold."""
        cycles = EVALUATED_CYCLES if self.loop else 1
        end = self.hold_steps + cycles * self.movement_steps[condition]
        end = max(end, self.evaluated_seconds / self.timestep)
        start = end - self.movement_steps[condition]
        # Rounding first keeps a boundary that falls on a row from slipping by float error.
        first_row, end_row = np.ceil(np.round(np.array([start, end]) / self.repeat, 6)).astype(int)
        return slice(int(first_row), int(max(end_row, first_row + 1)))
