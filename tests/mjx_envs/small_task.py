"""A tracking task on the built-in arm, run by C MuJoCo so that tests hardly compile."""

from importlib.resources import files
from pathlib import Path

import jax
import numpy as np

from mjx_envs.bodies.model import load_model
from mjx_envs.physics.select import make_physics
from mjx_envs.tasks.tracking import synthetic
from mjx_envs.tasks.tracking.calibration import calibrate, choose_starts
from mjx_envs.tasks.tracking.env import TrackingTask
from mjx_envs.tasks.tracking.motion import fit_motions
from mjx_envs.tasks.tracking.settings import TaskSettings
from mjx_envs.tasks.tracking.setup import TrackingSetup

ARM = Path(str(files("mjx_envs.bodies") / "models/primate_arm.xml"))
CENTER, PLANE = (0, 0.25, 0), ((1, 0, 0), (0, 1, 0))


def circles(train_hz=(1.0, 2.0), test_hz=(1.5,)):
    return synthetic.cycling("hand", CENTER, PLANE, 0.03, train_hz, test_hz)


def make_task(movements=None, backend="mujoco", model=None, **settings):
    model = model or load_model(ARM).model
    settings = TaskSettings(**settings)
    setup = TrackingSetup(model, movements or circles(), settings)
    starts = choose_starts(setup, settings, fit_motions(setup, settings))
    calibration = calibrate(setup, starts)
    physics, _ = make_physics(model, setup.body_index.points, backend)
    return TrackingTask(setup, calibration, physics, settings)


def random_actions(env, steps, envs, seed=0):
    return np.random.default_rng(seed).uniform(-1, -0.7, (steps, envs, env.spec.action_size))


def play(env, actions, seed=0):
    """States and timesteps over time; row 0 is the reset, and row t + 1 follows action t."""

    def run(key, actions):
        def step(state, inputs):
            state, timestep = env.step(state, *inputs)
            return state, (state, timestep)

        first = env.reset(key, actions.shape[1])
        return first, jax.lax.scan(step, first[0], (actions, jax.random.split(key, len(actions))))[
            1
        ]

    first, rest = jax.jit(run)(jax.random.key(seed), actions)
    return jax.tree.map(lambda a, b: np.concatenate([np.asarray(a)[None], b]), first, rest)


def evaluation_episode(task, actions, condition=0):
    """Observations in SI units and as scaled, from the start of the hold, [time, inputs]."""

    def step(episodes, ctrl):
        return task.advance(episodes, ctrl[None]), task.observe(episodes, task.scene(episodes))[0]

    start = task.begin(np.array([condition]), np.array([0]))
    obs = np.asarray(jax.jit(lambda: jax.lax.scan(step, start, actions)[1])())
    return obs * task.calibration.obs.scale + task.calibration.obs.center, obs
