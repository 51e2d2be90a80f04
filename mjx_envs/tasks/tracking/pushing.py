"""Steps the bodies under all that pushes them: the recording, task, paradigm and experiment."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mjx_envs.physics.base import PhysicsState
from mjx_envs.physics.forces import Forces, at_handles, step_with_forces
from mjx_envs.tasks.tracking.driving import Driving
from mjx_envs.tasks.tracking.episodes import Episodes
from mjx_envs.tasks.tracking.motion import is_driven
from mjx_envs.tasks.tracking.rig import Rig
from mjx_envs.tasks.tracking.varied_body import varied_physics


def _of_the_task(rig: Rig, settings: Any, episodes: Episodes, substeps: np.ndarray) -> Forces:
    def pulse(since: jax.Array, force: jax.Array) -> jax.Array:
        since += substeps
        return ((since >= 0) & (since < rig.setup.timing.push_steps))[..., None] * force

    constant, varied = jnp.array(settings.load)[None, None], episodes.varied
    if varied is not None:
        constant += varied.load
    if episodes.push is not None:
        constant += pulse(episodes.age - episodes.push.onset, episodes.push.force)
    if rig.trials.bumps is not None:
        onset = rig.setup.playback.events(rig.trials, episodes.condition, varied)["bump"]
        bump = jnp.asarray(rig.trials.bumps)[episodes.condition]
        bump = bump if varied is None else jnp.sum(varied.turn * bump[:, None], -1)
        constant += pulse(episodes.clock - onset, bump)
    curl = jnp.array([settings.curl])
    curl = curl if episodes.staged is None else episodes.staged.outside_channels(curl)
    return Forces(constant[:, :, None], curl[None, :, None])


def step_bodies(
    rig: Rig, settings: Any, episodes: Episodes, ctrl: jax.Array, added: Forces | None
) -> PhysicsState:
    """Over one command. `added` are an experiment's forces, on the handles that it asked for."""
    setup, repeat, staged = rig.setup, settings.action_repeat, episodes.staged
    substeps, handles, wall = np.arange(repeat)[:, None], list(setup.handles), None
    parts = [_of_the_task(rig, settings, episodes, substeps)] if setup.has_forces else []
    parts += [] if added is None else [added]
    if staged is not None and staged.has_forces:
        forces, wall = setup.apparatus.forces(staged, episodes.age + substeps)
        parts.append(forces)
        handles.append(setup.apparatus.handle)

    def joined(*arrays: jax.Array) -> jax.Array:
        leading = (repeat, len(episodes.age))
        return jnp.concatenate([jnp.broadcast_to(x, leading + x.shape[2:]) for x in arrays], 2)

    sources = [at_handles(handles, jax.tree.map(joined, *parts), wall)] if parts else []
    sources += Driving(rig, episodes).sources(repeat) if is_driven(setup) else ()
    physics = varied_physics(rig.physics, episodes.varied)
    if not sources:
        return physics.step(episodes.body(), ctrl, repeat)
    return step_with_forces(physics, episodes.body(), ctrl, sources)
