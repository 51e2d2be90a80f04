"""Rolls a controller through trials, with no noise and no early end."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp

from mjx_envs.core.env import select
from mjx_envs.core.moment import Moment
from mjx_envs.physics.forces import Forces
from mjx_envs.tasks.tracking.env import TrackingTask
from mjx_envs.tasks.tracking.episodes import Episodes

# (obs, hidden, this step's `Changes.units`) -> (action, activity, next hidden), over a batch.
Act = Callable[[jax.Array, jax.Array, Any], tuple[jax.Array, jax.Array, jax.Array]]
Row = dict[str, jax.Array]
Lanes = tuple[Episodes, Any, jax.Array]  # of some trials: their episodes, senses and hidden states


class Changes(NamedTuple):
    """What an experiment does at each control step, [time, ...]. None leaves that part alone."""

    sense_gain: jax.Array | None = None  # [time, inputs]
    sense_offset: jax.Array | None = None  # [time, inputs], after the gain
    muscle_gain: jax.Array | None = None  # [time, nu], on the command
    reflex_gain: jax.Array | None = None  # [time], on the stretch reflex
    units: Any = None  # for the controller
    forces: Forces | None = None  # [time, substeps, 1, handles, 3]
    body: jax.Array | None = None  # [time]; which of the tasks
    delays: jax.Array | None = None  # [time]; which of a task's observers


UNCHANGED = Changes()


def _under(
    body: jax.Array | None, tasks: Sequence[TrackingTask], function: Any, *inputs: Any
) -> Any:
    if body is None:
        return function(tasks[0], *inputs)
    return jax.lax.switch(body, [partial(function, task) for task in tasks], *inputs)


def _forces_under(task: TrackingTask, episodes: Episodes, moment: Moment, ctrl: Any) -> Row:
    """A muscle's force follows its activation, but a motor's follows the new command at once."""
    body, now = task.setup.body_index, cast(Any, moment)
    if (body.model.actuator_actadr < 0).any():
        now = task.physics.read(episodes.body(), ctrl)
    fibres = body.fibres.within(now.muscle_length) if now.fibre_length is None else now.fibre_length
    return {
        "muscle_force": now.muscle_force,
        "joint_moment": body.shown.of(now.joint_moment),
        "fibre_length": fibres,
    }


def _observe(task: TrackingTask, episodes: Episodes, senses: Any) -> tuple[Moment, Any, jax.Array]:
    """The present moment, and each observer's next state and observation."""
    moments: Any = task.moments(episodes)
    key = jax.random.fold_in(jax.random.PRNGKey(0), episodes.age[0])
    states, options = zip(
        *(
            observer.observe(state, moments, episodes.age, key)
            for observer, state in zip(task.observers, senses, strict=True)
        ),
        strict=True,
    )
    return moments[0], states, jnp.stack(options)


def begin(task: TrackingTask, hidden: jax.Array, openings: Any = None) -> Lanes:
    """Every trial, or those of some rows of `setup.openings`, from one initial `hidden`."""
    episodes = task.begin_trials(openings)
    # Only shapes matter here, since senses start afresh at an age of 0.
    shapes = jax.eval_shape(lambda e: _observe(task, e, [None] * len(task.observers))[1], episodes)
    return episodes, jax.tree.map(jnp.zeros_like, shapes), jnp.tile(hidden, (len(episodes.age), 1))


def roll_on(
    tasks: Sequence[TrackingTask], act: Act, lanes: Lanes, steps: int, changes: Changes = UNCHANGED
) -> tuple[Lanes, Row]:
    """The lanes `steps` control steps later, and arrays [time, trials, ...].

    `tasks` differ only in their bodies; the first is the run's own. A row holds a state, the
    activity of the units that have seen it, and the command applied from then on.
    """
    task, setup, shown = tasks[0], tasks[0].setup, tasks[0].setup.body_index.shown

    def control_step(carry: Lanes, now: Changes) -> tuple[Lanes, Row]:
        episodes, senses, hidden = carry
        moment, senses, options = _under(now.body, tasks, _observe, episodes, senses)
        obs = options[0 if now.delays is None else now.delays]
        obs = obs if now.sense_gain is None else obs * now.sense_gain
        obs = obs if now.sense_offset is None else obs + now.sense_offset
        action, activity, hidden = act(obs, hidden, now.units)
        command, reflex = task.to_ctrl(action), 1.0 if now.reflex_gain is None else now.reflex_gain
        fed = task.feedforward(episodes)
        lines, ctrl = setup.pathway.send(
            setup.pathway.feel(episodes.in_flight, moment), command, reflex, fed
        )
        episodes = episodes._replace(in_flight=lines)
        ctrl = ctrl if now.muscle_gain is None else ctrl * now.muscle_gain
        reference = moment.reference
        row = {
            "qpos": shown.of(moment.qpos),
            "qvel": shown.of(moment.qvel),
            "ctrl": ctrl,
            "activation": setup.body_index.activations(moment._replace(ctrl=ctrl)),
            "muscle_length": moment.muscle_length,
            **_under(now.body, tasks, _forces_under, episodes, moment, ctrl),
            "marker": moment.marker,
            "target": jnp.where(reference.recorded[..., None], moment.target, jnp.nan),
            "obs": obs,
            "hidden": activity,
            "neurons": jnp.where(reference.has_neurons[:, None], moment.neurons, jnp.nan),
        }
        if lines is not None or fed is not None:
            row["command"] = command
        if task.gait:
            row |= task.gait.rows(moment._replace(ctrl=ctrl))
        if setup.body_index.tracks_angles:
            row["target_qpos"] = shown.of(jnp.where(moment.recorded, reference.angles, jnp.nan))
        moved = _under(now.body, tasks, TrackingTask.advance, episodes, ctrl, now.forces)
        if task.gait:  # a fallen body would sink through the floor, and may diverge there
            moved = moved._replace(past=select(row["fallen"], episodes.past, moved.past))
        return (moved, senses, hidden), row

    return jax.lax.scan(control_step, lanes, changes, length=steps)
