"""Rolls a controller through every trial, with no noise and no early end."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from mjx_envs.physics.forces import Forces
from mjx_envs.senses.channels import Scene
from mjx_envs.tasks.tracking.env import Episodes, TrackingTask
from mjx_envs.tasks.tracking.setup import activations, to_ctrl

# (obs, hidden, this step's `Changes.units`) -> (action, activity, next hidden), over a batch.
AnyController = Callable[[jax.Array, jax.Array, Any], tuple[jax.Array, jax.Array, jax.Array]]
Row = dict[str, jax.Array]


class Changes(NamedTuple):
    """What an experiment does at each control step, [time, ...]. None leaves that part alone."""

    sense_gain: jax.Array | None = None  # [time, inputs]
    sense_offset: jax.Array | None = None  # [time, inputs], after the gain
    muscle_gain: jax.Array | None = None  # [time, nu], on the command
    units: Any = None  # for the controller
    forces: Forces | None = None  # [time, substeps, 1, handles, 3]
    body: jax.Array | None = None  # [time]; which of the tasks
    delays: jax.Array | None = None  # [time]; which of the sets of delays


UNCHANGED = Changes()


def _under(
    body: jax.Array | None, tasks: Sequence[TrackingTask], function: Any, *inputs: Any
) -> Any:
    if body is None:
        return function(tasks[0], *inputs)
    return jax.lax.switch(body, [partial(function, task) for task in tasks], *inputs)


def _forces_under(task: TrackingTask, scene: Scene, ctrl: jax.Array) -> jax.Array:
    """A muscle's force follows its activation, but a motor's follows the new command at once."""
    if (task.setup.model.actuator_actadr < 0).any():
        return task.physics.read(scene.body, ctrl).muscle_force
    return scene.readout.muscle_force


def roll_out(
    tasks: Sequence[TrackingTask],
    controller: AnyController,
    hidden: jax.Array,
    changes: Changes = UNCHANGED,
    delays: Sequence[Sequence[int]] = (),
) -> Row:
    """Arrays [trials, time, ...], from one initial `hidden` and padded to the longest.

    `tasks` differ only in their bodies; the first is the run's own. A row holds a state, the
    activity of the units that have seen it, and the command applied from then on.
    """
    setup = tasks[0].setup

    def sense(task: TrackingTask, episodes: Episodes) -> tuple[Scene, jax.Array]:
        scene = task.scene(episodes)
        options = delays or [setup.delay_steps]
        return scene, jnp.stack([task.observe(episodes, scene, lags) for lags in options])

    def control_step(carry: tuple[Episodes, jax.Array], now: Changes) -> tuple[Any, Row]:
        episodes, hidden = carry
        scene, options = _under(now.body, tasks, sense, episodes)
        obs = options[0 if now.delays is None else now.delays]
        obs = obs if now.sense_gain is None else obs * now.sense_gain
        obs = obs if now.sense_offset is None else obs + now.sense_offset
        action, activity, hidden = controller(obs, hidden, now.units)
        ctrl = to_ctrl(action, setup.ctrl_range)
        ctrl = ctrl if now.muscle_gain is None else ctrl * now.muscle_gain
        row = {
            "qpos": scene.body.qpos,
            "qvel": scene.body.qvel,
            "ctrl": ctrl,
            "activation": activations(setup.model, scene.body.act, ctrl),
            "muscle_length": scene.readout.muscle_length,
            "muscle_force": _under(now.body, tasks, _forces_under, scene, ctrl),
            "marker": scene.marker,
            "target": jnp.where(scene.cue.recorded[..., None], scene.cue.target, jnp.nan),
            "obs": obs,
            "hidden": activity,
            "neurons": jnp.where(scene.cue.has_neurons[:, None], scene.cue.neurons, jnp.nan),
        }
        if setup.body_index.tracks_angles:
            row["target_qpos"] = jnp.where(scene.recorded, scene.cue.angles, jnp.nan)
        episodes = _under(now.body, tasks, TrackingTask.advance, episodes, ctrl, now.forces)
        return (episodes, hidden), row

    start = tasks[0].begin_trials(), jnp.tile(hidden, (len(setup.trials), 1))
    _, rows = jax.lax.scan(control_step, start, changes, length=setup.evaluation_steps)
    return {name: values.swapaxes(0, 1) for name, values in rows.items()}
