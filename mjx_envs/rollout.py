"""Rolls a controller through every condition, with no noise and no early end."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from mjx_envs.scenario import activations, to_ctrl
from mjx_envs.tracking import Episodes, TrackingTask

# (obs, hidden) -> (action, hidden), over a batch.
Controller = Callable[[jax.Array, jax.Array], tuple[jax.Array, jax.Array]]


def roll_out(task: TrackingTask, controller: Controller, hidden: jax.Array) -> dict[str, jax.Array]:
    """Arrays [conditions, time, ...], from one initial `hidden` and padded to the longest.

    A row holds a state, the hidden state that has seen it, and the command applied from then on.
    """
    scenario = task.scenario
    count = len(scenario.movements.conditions)
    model = scenario.model

    def control_step(
        carry: tuple[Episodes, jax.Array], _: None
    ) -> tuple[tuple[Episodes, jax.Array], dict[str, jax.Array]]:
        episodes, hidden = carry
        scene = task.scene(episodes)
        obs = task.observe(episodes, scene)
        action, hidden = controller(obs, hidden)
        ctrl = to_ctrl(action, scenario.ctrl_range)
        force = scene.readout.muscle_force
        if (model.actuator_actadr < 0).any():
            # A motor's force follows the new command at once.
            force = task.physics.read(scene.body, ctrl).muscle_force
        row = {
            "qpos": scene.body.qpos,
            "qvel": scene.body.qvel,
            "ctrl": ctrl,
            "activation": activations(model, scene.body.act, ctrl),
            "muscle_length": scene.readout.muscle_length,
            "muscle_force": force,
            "marker": scene.marker,
            "target": jnp.where(scene.cue.recorded[..., None], scene.cue.target, jnp.nan),
            "obs": obs,
            "hidden": hidden,
            "neurons": jnp.where(scene.cue.has_neurons[:, None], scene.cue.neurons, jnp.nan),
        }
        return (task.advance(episodes, ctrl), hidden), row

    start = task.begin(jnp.arange(count), jnp.zeros(count, jnp.int32)), jnp.tile(hidden, (count, 1))
    _, rows = jax.lax.scan(control_step, start, length=scenario.evaluation_steps)
    return {name: values.swapaxes(0, 1) for name, values in rows.items()}
