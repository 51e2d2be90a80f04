"""Synthetic bodies that a recording drives, and their rollouts under fixed commands."""

import jax
import mujoco
import numpy as np

from mjx_envs.bodies.model import MODEL_FILE, LoadedModel
from mjx_envs.bodies.prescribing import with_prescribed
from mjx_envs.physics.select import make_physics
from mjx_envs.tasks.tracking.calibration import Calibration, Scaling, choose_starts
from mjx_envs.tasks.tracking.driving import begun
from mjx_envs.tasks.tracking.driving_tables import with_driving
from mjx_envs.tasks.tracking.env import TrackingTask
from mjx_envs.tasks.tracking.motion import fit_motions
from mjx_envs.tasks.tracking.rig import Rig, trials_of
from mjx_envs.tasks.tracking.settings import TrackingSettings
from mjx_envs.tasks.tracking.setup import TrackingSetup


def loaded(xml, prescribe=()):
    model = LoadedModel(mujoco.MjModel.from_xml_string(xml), (), {MODEL_FILE: xml.encode()})
    return with_prescribed(model, prescribe)


def driven_task(model, movements, backend="mujoco", in_recorded_pose=False, **settings):
    """Its senses are not scaled, which saves compiling them."""
    settings = TrackingSettings(**{"hold": 0, "loop": False} | settings)
    setup = TrackingSetup(model, movements, settings)
    motions = fit_motions(setup, dense=True)
    setup = TrackingSetup(model, with_driving(setup, motions, in_recorded_pose), settings)
    unscaled = Scaling(np.zeros(1), np.ones(1))
    starts = choose_starts(setup, motions)
    calibration = Calibration(starts, unscaled, unscaled, np.eye(model.nu))
    physics, _ = make_physics(model, setup.points, backend)
    return TrackingTask(Rig(setup, calibration, physics, trials_of(setup, calibration)), settings)


def states(task, ctrl, slowing=None):
    """After each of the commands [time, nu], from the start of the first trial."""

    def step(episodes, now):
        episodes = task.advance(episodes, now[None])
        return episodes, jax.tree.map(lambda values: values[0], episodes.body())

    start = task.begin_trials()
    if slowing:
        varied = task.setup.variation.unchanged(1)._replace(slowing=np.float32([slowing]))
        start = begun(task.rig, start._replace(varied=varied))
    return jax.lax.scan(step, start, ctrl)[1]


def rollout(task, ctrl, **options):
    return jax.device_get(jax.jit(lambda: states(task, np.float32(ctrl), **options))())
