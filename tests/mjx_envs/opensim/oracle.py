"""OpenSim itself, asked about a model file. The benchmark uses this too."""

import re
from functools import partial

import jax
import mujoco
import numpy as np
import opensim

from mjx_envs.bodies.effort import is_muscle, settled_forces
from mjx_envs.bodies.shown import Shown
from mjx_envs.physics.base import PhysicsState

opensim.Logger.removeFileSink()
opensim.Logger.setLevelString("Off")


def opened(path):
    """A file's <defaults> would otherwise change every model that this process opens later."""
    kinds = re.findall(r'<(\w+) name="default"', path.read_text(errors="replace"))
    before = [
        own.clone() for own in map(opensim.OpenSimObject.getDefaultInstanceOfType, kinds) if own
    ]
    model = opensim.Model(str(path))
    for default in before:
        opensim.OpenSimObject.registerType(default)
    return model


class Oracle:
    """Poses are in the order of OpenSim's coordinates, as rollouts have them."""

    def __init__(self, path):
        self.model = opened(path)
        self.controller = opensim.PrescribedController()
        self.actuators = [a for a in self.model.getActuators() if a.get_appliesForce()]
        for actuator in self.actuators:
            self.controller.addActuator(actuator)
            self.controller.prescribeControlForActuator(actuator.getName(), opensim.Constant(0.0))
        self.model.addController(self.controller)
        self._start()

    def _start(self):
        self.state = opensim.State(self.model.initSystem())
        self.coordinates = list(self.model.getCoordinateSet())
        self.muscles = [m for m in self.model.getMuscles() if m.get_appliesForce()]

    def command(self, ctrl):
        for actuator, level in zip(self.actuators, ctrl, strict=True):
            self.controller.prescribeControlForActuator(actuator.getName(), opensim.Constant(level))
        self._start()

    def pose(self, qpos, qvel=None):
        qvel = np.zeros(len(qpos)) if qvel is None else qvel
        for coordinate, value, speed in zip(self.coordinates, qpos, qvel, strict=True):
            coordinate.setValue(self.state, float(value), False)
            coordinate.setSpeedValue(self.state, float(speed))
        self.model.realizeVelocity(self.state)

    def place(self, body, offset=(0, 0, 0)):
        frame = self.model.getBodySet().get(body)
        return frame.findStationLocationInGround(self.state, opensim.Vec3(*offset)).to_numpy()

    def lengths(self):
        return np.array([muscle.getLength(self.state) for muscle in self.muscles])

    def arms(self, wanted):
        """OpenSim's moment arms, [muscles, coordinates], where `wanted`."""
        arms = np.zeros(wanted.shape)
        for row, column in np.argwhere(wanted):
            arms[row, column] = self.muscles[row].computeMomentArm(
                self.state, self.coordinates[column]
            )
        return arms

    def settled(self, activation):
        """The tendons' forces once the fibres are in equilibrium; NaN where OpenSim finds none."""
        failed = []
        for muscle, level in zip(self.muscles, activation, strict=True):
            muscle.setActivation(self.state, float(level))
            self.model.realizeVelocity(self.state)
            try:
                muscle.computeEquilibrium(self.state)
                failed.append(False)
            except RuntimeError:
                failed.append(True)
        self.model.realizeDynamics(self.state)
        return np.where(failed, np.nan, [m.getActuation(self.state) for m in self.muscles])

    def accelerations(self):
        self.model.realizeAcceleration(self.state)
        return np.array([c.getAccelerationValue(self.state) for c in self.coordinates])

    def simulate(self, times):
        """The poses at `times`, from the present state."""
        manager = opensim.Manager(self.model)
        manager.setIntegratorAccuracy(1e-6)
        manager.setWriteToStorage(False)
        self.state.setTime(0)
        manager.initialize(self.state)
        poses = []
        for time in times:
            state = manager.integrate(float(time))
            poses.append([coordinate.getValue(state) for coordinate in self.coordinates])
        self.state = opensim.State(state)
        return np.array(poses)


def state_of(model, qpos, qvel=None, act=None):
    """One environment, from OpenSim's coordinates."""
    qpos, qvel = Shown(model).whole(qpos, np.zeros(len(qpos)) if qvel is None else qvel)
    act = np.zeros(model.na) if act is None else act
    return PhysicsState(*(jax.numpy.asarray(x[None]) for x in (qpos, qvel, act, 0 * qvel)))


@partial(jax.jit, static_argnums=(0, 3))
def _advance(physics, state, ctrl, steps):
    return physics.step(state, ctrl, steps)


def side_by_side(oracle, model, physics, qpos, commands, seconds=1.0):
    """Our coordinates and OpenSim's, [time, coordinates].

    Both start at rest in equilibrium with the first of `commands`, and the rest follow in turn.
    """
    shown, data = Shown(model), mujoco.MjData(model)
    data.qpos = shown.whole_pose(qpos)
    mujoco.mj_fwdPosition(model, data)
    settled_forces(model, data, commands[0])
    oracle.pose(qpos)
    oracle.settled(commands[0][is_muscle(model)])
    state, ours, theirs = state_of(model, qpos, act=data.act), [], []
    steps, stride = round(seconds / (len(commands) - 1) / model.opt.timestep), 5
    for ctrl in commands[1:]:
        path = _advance(physics, state, ctrl[None], steps)
        state = jax.tree.map(lambda x: np.asarray(x)[-1], path)
        ours.append(shown.of(np.asarray(path.qpos))[stride - 1 :: stride, 0])
        values = opensim.Vector(oracle.state.getY())
        oracle.command(ctrl)
        oracle.state.setY(values)
        theirs.append(oracle.simulate(model.opt.timestep * np.arange(stride, steps + 1, stride)))
    return np.vstack(ours), np.vstack(theirs)
