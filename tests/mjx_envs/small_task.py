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
from mjx_envs.tasks.tracking.rig import Rig, trials_of
from mjx_envs.tasks.tracking.settings import TrackingSettings
from mjx_envs.tasks.tracking.setup import TrackingSetup
from mjx_envs.tasks.tracking.usual import find_usual

ARM = Path(str(files("mjx_envs.bodies") / "models/primate_arm.xml"))
CENTER, PLANE = (0, 0.25, 0), ((1, 0, 0), (0, 1, 0))
MOTORS = """
<mujoco><option gravity="0 0 0"/><worldbody><body name="hand" pos="0 .25 0">
  <joint name="x" type="slide" axis="1 0 0"/><joint name="y" type="slide" axis="0 1 0"/>
  <geom size=".01" mass="1"/></body></worldbody>
<actuator><motor joint="x" ctrlrange="-2 6"/><motor joint="y"/></actuator></mujoco>"""


def circles(train_hz=(1.0, 2.0), test_hz=(1.5,)):
    return synthetic.cycling("hand", CENTER, PLANE, 0.03, train_hz, test_hz)


def make_rig(settings, movements=None, backend="mujoco", model=None, paradigm=None):
    model = model or load_model(ARM).model
    setup = TrackingSetup(model, movements or circles(), settings, paradigm=paradigm)
    motions = fit_motions(setup)
    starts = choose_starts(setup, motions)
    calibration = calibrate(setup, starts, usual=find_usual(setup, motions))
    physics, _ = make_physics(model, setup.points, backend)
    return Rig(setup, calibration, physics, trials_of(setup, calibration))


def make_task(movements=None, backend="mujoco", model=None, paradigm=None, **settings):
    settings = TrackingSettings(**settings)
    return TrackingTask(make_rig(settings, movements, backend, model, paradigm), settings)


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

    def observe(senses, episodes):
        moments = task.moments(episodes)
        return task.observers[0].observe(senses, moments, episodes.age, jax.random.key(0))

    def step(carry, ctrl):
        senses, obs = observe(*carry)
        return (senses, task.advance(carry[1], ctrl[None])), obs[0]

    def run():
        start = task.begin(np.array([condition]), np.array([0]))
        return jax.lax.scan(step, (observe(None, start)[0], start), actions)[1]

    obs = np.asarray(jax.jit(run)())
    return obs * task.calibration.obs.scale + task.calibration.obs.center, obs
