"""The least activation with which a body's muscles give some torques."""

import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import Anatomy, anatomy_of, is_elastic, motor_arms, strengths
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.paths import all_at
from mjx_envs.bodies.prescribed_joints import prescribed_joints
from mjx_envs.bodies.shown import Shown

# Against an error of the torques, relative to the strongest combination of muscles.
EFFORT_WEIGHT = 1e-4


def is_muscle(model: mujoco.MjModel) -> np.ndarray:
    return model.actuator_gaintype == mujoco.mjtGain.mjGAIN_MUSCLE


def full_levels(model: mujoco.MjModel, ctrl_range: np.ndarray) -> np.ndarray:
    """[nu]: what counts as full activation. For a motor, that is its largest command."""
    return np.where(is_muscle(model), 1, np.abs(ctrl_range).max(1)).astype(np.float32)


def muscle_lengths(model: mujoco.MjModel, data: mujoco.MjData) -> np.ndarray:
    """[nu], at `data.qpos`."""
    if anatomy := anatomy_of(model):
        return _paths(model, anatomy, data.qpos)[0]
    for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_tendon, mujoco.mj_transmission):
        stage(model, data)
    return data.actuator_length.copy()


def passive_torques(model: mujoco.MjModel, data: mujoco.MjData) -> np.ndarray:
    """[nv]: of springs and dampers, at the state that `data` has been brought to."""
    anatomy = anatomy_of(model)
    return data.qfrc_passive + (anatomy.stops.at(data.qpos, data.qvel)[0] if anatomy else 0)


def moment_arms(model: mujoco.MjModel, data: mujoco.MjData) -> np.ndarray:
    """[nu, nv], at the pose that `data` has been brought to."""
    if anatomy := anatomy_of(model):
        return _paths(model, anatomy, data.qpos)[1]
    moments = np.zeros((model.nu, model.nv))
    sparse = (data.actuator_moment, data.moment_rownnz, data.moment_rowadr, data.moment_colind)
    mujoco.mju_sparse2dense(moments, *sparse)
    return moments


def settled_forces(model: mujoco.MjModel, data: mujoco.MjData, ctrl: np.ndarray) -> np.ndarray:
    """Once each activation has settled at its command. `data.act` is left in that state."""
    anatomy = anatomy_of(model)
    return _settled(model, data, ctrl, _paths(model, anatomy, data.qpos) if anatomy else ())


def arms_and_forces(
    model: mujoco.MjModel, data: mujoco.MjData, ctrl_range: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`moment_arms`, and `settled_forces` at the lowest and highest commands. Paths cost most."""
    anatomy = anatomy_of(model)
    paths = _paths(model, anatomy, data.qpos) if anatomy else ()
    least, most = (_settled(model, data, ctrl, paths) for ctrl in ctrl_range.T)
    return paths[1] if paths else moment_arms(model, data), least, most


def _settled(
    model: mujoco.MjModel, data: mujoco.MjData, ctrl: np.ndarray, paths: tuple[np.ndarray, ...]
) -> np.ndarray:
    data.ctrl, data.act = ctrl, np.repeat(ctrl, model.actuator_actnum)
    mujoco.mj_fwdActuation(model, data)
    forces = data.actuator_force.copy()
    if anatomy := anatomy_of(model):
        muscles, elastic = anatomy.muscles, is_elastic(model, anatomy)
        lengths, arms = (x[muscles] for x in paths)
        drive = data.ctrl[muscles], strengths(model, anatomy)
        pull = anatomy.hill.settled(lengths, arms @ data.qvel, *drive, elastic)
        forces[muscles] = -pull.force
        data.act[model.actuator_actadr[muscles[elastic]]] = pull.tension[elastic]
    return forces


def _paths(
    model: mujoco.MjModel, anatomy: Anatomy, qpos: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Lengths, and their derivatives."""
    arms = motor_arms(model, anatomy)
    lengths = arms @ qpos
    for paths, found in zip(anatomy.paths, all_at(anatomy.paths, qpos), strict=True):
        lengths[paths.actuators], arms[paths.actuators[:, None], paths.joints] = found
    return lengths, arms


def least_effort(
    gains: np.ndarray, wanted: np.ndarray, rest: np.ndarray | None = None
) -> np.ndarray:
    """Of the a in [0, 1] that bring `gains` @ a nearest to `wanted`, the nearest to `rest`."""
    from scipy.optimize import lsq_linear

    count, strongest = gains.shape[1], np.linalg.norm(gains, 2) if gains.size else 0
    rest = np.zeros(count) if rest is None else rest
    if not strongest:
        return rest
    rows = np.vstack([gains / strongest, EFFORT_WEIGHT * np.eye(count)])
    goal = np.append(wanted / strongest, EFFORT_WEIGHT * rest)
    # The solver's tolerance is absolute, and the effort's share of the cost is tiny.
    return lsq_linear(rows / EFFORT_WEIGHT, goal / EFFORT_WEIGHT, (0, 1), method="bvls").x


class Effort:
    def __init__(self, model: mujoco.MjModel):
        self.model, self.data = model, mujoco.MjData(model)
        self.muscles, self.linkage = is_muscle(model), Linkage(model, [])
        self.shown = Shown(model)

    def least_like(self, qpos: np.ndarray, qvel: np.ndarray, activation: np.ndarray) -> np.ndarray:
        """[nu]: the least-squares activations that give the same joint torques as `activation`.

        The state is as a rollout has it. An actuator that is not a muscle keeps its own.
        """
        model, data, muscles = self.model, self.data, self.muscles
        data.qpos, data.qvel = self.shown.whole(qpos, qvel)
        mujoco.mj_fwdPosition(model, data)
        mujoco.mj_fwdVelocity(model, data)
        passive, full = (settled_forces(model, data, np.full(model.nu, a)) for a in (0.0, 1.0))
        # A lock bears any torque, and a coupling passes it on to its leader.
        arms = self.linkage.independent(data.qpos, moment_arms(model, data))
        arms = arms[:, ~prescribed_joints(model)[self.linkage.joints]]  # these bear any too
        gains = ((full - passive)[:, None] * arms)[muscles].T
        # Each joint counts alike, whether it is a shoulder or a finger.
        gains /= np.linalg.norm(gains, axis=1, keepdims=True) + 1e-9 * np.abs(gains).max(
            initial=1e-9
        )
        least = np.array(activation, float)
        least[muscles] = least_effort(gains, gains @ least[muscles])
        return least
