"""A back end's control step on its own, and how far it strays from C MuJoCo."""

import hashlib
from functools import partial
from typing import Any, NamedTuple

import jax
import mujoco
import numpy as np

from mjx_envs.bodies.model import console_off
from mjx_envs.bodies.points import Point
from mjx_envs.physics.base import Physics, PhysicsState, Readout
from mjx_envs.physics.c_engine import CEnginePhysics
from motorloop.builders.compilation import compile_program
from motorloop.builders.prepared import PreparedTask

SAMPLES, HEAD_STARTS = 128, 4
# Short enough that rounding has no time to grow, even among contacts.
SECONDS, MOST_SUBSTEPS = 0.02, 50
# C MuJoCo's own tendons jump in a few poses, such as where one grazes a geom.
PERCENTILE = 98


class Gap(NamedTuple):
    """After `seconds` from the same states, in all but the worst 2% of them."""

    seconds: float
    joint_rad: float  # a slide counts by its share of the model's size
    marker_mm: float
    muscle_length_mm: float
    muscle_length_share: float
    moved_rad: float  # how far the forces typically turn a joint in that time
    worst_joint_rad: float  # over every state, as the next is
    worst_muscle_length_share: float


def compile_control_step(
    physics: Physics,
    model: mujoco.MjModel,
    envs: int,
    substeps: int,
    sharding: Any = None,
    optimisation: int | None = None,
) -> jax.stages.Compiled:
    """What a task asks of its physics for each command: some steps, and then the read-outs."""

    def control_step(state: PhysicsState, ctrl: jax.Array) -> tuple[PhysicsState, Readout]:
        after = jax.tree.map(lambda path: path[-1], physics.step(state, ctrl, substeps))
        return after, physics.read(after, ctrl)

    sizes = (model.nq, model.nv, model.na, model.nv, model.nu)
    *state, ctrl = (jax.ShapeDtypeStruct((envs, size), np.float32) for size in sizes)
    placed: dict[str, Any] = (
        {} if sharding is None else {"in_shardings": sharding, "out_shardings": sharding}
    )
    lowered = jax.jit(control_step, **placed).lower(PhysicsState._make(state), ctrl)
    return compile_program(lowered, physics.cpu_options, optimisation)


def sample_states(prepared: PreparedTask, count: int) -> tuple[Any, np.ndarray]:
    """Poses and speeds from all over the movements, with random activations and commands."""
    setup, starts, rng = prepared.setup, prepared.calibration.starts, np.random.default_rng(0)
    qpos, qvel = (x.reshape(-1, x.shape[-1]) for x in (starts.qpos, starts.qvel))
    chosen = np.resize(rng.permutation(len(qpos)), count)
    act = rng.uniform(0, 0.3, (count, setup.model.na))
    low, high = setup.ctrl_range.T
    ctrl = rng.uniform(low, high, (count, setup.model.nu))
    state = qpos[chosen], qvel[chosen], act, 0 * qvel[chosen]
    return PhysicsState._make(x.astype(np.float32) for x in state), ctrl.astype(np.float32)


# The last of each back end, since a sweep or a session checks one model many times.
_programs: dict[type, tuple[bytes, jax.stages.Compiled]] = {}


def _program(
    physics: Physics, model: mujoco.MjModel, points: list[Point], substeps: int
) -> jax.stages.Compiled:
    saved = np.empty(mujoco.mj_sizeModel(model), np.uint8)
    mujoco.mj_saveModel(model, None, saved)
    key = hashlib.sha256(saved.tobytes() + repr(points).encode()).digest()
    if _programs.get(type(physics), (None,))[0] != key:
        program = compile_control_step(physics, model, SAMPLES, substeps, optimisation=0)
        _programs[type(physics)] = key, program
    return _programs[type(physics)][1]


@console_off()  # states that diverge in C MuJoCo are left out, and need no warning
def gap_to_c(prepared: PreparedTask, physics: Physics) -> Gap | None:
    """None if C MuJoCo itself diverges. A step that is not a number gives an infinite gap."""
    model, points = prepared.setup.model, list(prepared.setup.points)
    substeps = int(np.clip(round(SECONDS / model.opt.timestep), 1, MOST_SUBSTEPS))
    seconds = substeps * model.opt.timestep
    reference = partial(CEnginePhysics(model, points).step_and_read, substeps=substeps)
    start, ctrl = sample_states(prepared, SAMPLES)
    # Most are first left to move for a while, and so to meet limits and contacts.
    for head_start in range(1, HEAD_STARTS):
        moves = (np.arange(SAMPLES) % HEAD_STARTS >= head_start)[:, None]
        later = reference(start, ctrl)[0]
        start = jax.tree.map(partial(np.where, moves), later, start)
    (theirs, wanted), (ours, found) = (
        jax.device_get(program(start, ctrl))
        for program in (reference, _program(physics, model, points, substeps))
    )
    coasting = np.abs(_turns(model, start.qpos, theirs.qpos) - seconds * _scaled(model, start.qvel))
    sound = coasting.max(1) < np.pi
    if not sound.any():
        return None

    def most(gaps: np.ndarray, percentile: float = PERCENTILE) -> float:
        worst = np.nan_to_num(np.abs(gaps[sound]), nan=np.inf, posinf=np.inf).max(1, initial=0)
        return (
            np.inf
            if np.isinf(worst).any()
            else float(np.percentile(worst, percentile, method="lower"))
        )

    is_tendon = model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_TENDON)
    lengths = (found.muscle_length - wanted.muscle_length)[:, is_tendon]
    longest = np.abs(wanted.muscle_length[sound][:, is_tendon]).max(0)
    turns, shares = (
        _turns(model, theirs.qpos, ours.qpos),
        lengths / np.maximum(longest, mujoco.mjMINVAL),
    )
    return Gap(
        seconds,
        most(turns),
        1000 * most(np.linalg.norm(found.point_position - wanted.point_position, axis=-1)),
        1000 * most(lengths),
        most(shares),
        float(np.median(coasting[sound].max(1))),
        most(turns, 100),
        most(shares, 100),
    )


def _turns(model: mujoco.MjModel, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    turns = np.empty((len(before), model.nv))
    for turn, first, second in zip(turns, before.astype(float), after.astype(float), strict=True):
        mujoco.mj_differentiatePos(model, turn, 1, first, second)
    return _scaled(model, turns)


def _scaled(model: mujoco.MjModel, by_dof: np.ndarray) -> np.ndarray:
    kinds, joints = mujoco.mjtJoint, model.dof_jntid
    is_free = model.jnt_type[joints] == int(kinds.mjJNT_FREE)
    slides = model.jnt_type[joints] == int(kinds.mjJNT_SLIDE)
    slides |= is_free & (np.arange(model.nv) < model.jnt_dofadr[joints] + 3)
    return by_dof / np.where(slides, model.stat.extent, 1)
