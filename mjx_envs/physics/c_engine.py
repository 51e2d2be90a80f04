"""C MuJoCo on a pool of threads, called from jitted code with one callback for all environments."""

import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from mujoco.batch import Batch, SimulationError

from mjx_envs.bodies.model import disable_log_file
from mjx_envs.bodies.points import Point
from mjx_envs.bodies.prescribed_joints import with_heavy_joints
from mjx_envs.core.cores import usable_cores
from mjx_envs.physics.base import JOINTS, Loads, PhysicsState, Readout
from mjx_envs.physics.general import PointMotion, for_reading, refuse_hidden_state, without

_STATE_FIELDS = ("qpos", "qvel", "act", "qacc_warmstart")
_MUSCLE_FIELDS = ("actuator_length", "actuator_velocity", "actuator_force", "qfrc_actuator")
_POINT_FIELDS = ("xpos", "xquat", "cvel", "subtree_com")
_RECORDED = sum(
    int(getattr(mujoco.mjtState, f"mjSTATE_{part}"))
    for part in ("TIME", "QPOS", "QVEL", "ACT", "WARMSTART")
)
# MuJoCo answers divergence by resetting, clock included. Starting later than zero shows that.
_START_TIME = 1.0


class CEnginePhysics:
    """A simulation that diverges comes back as NaN. Sums are in double precision."""

    name = "mujoco"
    differentiable = False
    cpu_options: Mapping[str, str] = {}

    def __init__(
        self, model: mujoco.MjModel, points: Sequence[Point], *, threads: int | None = None
    ) -> None:
        refuse_hidden_state(model)
        disable_log_file()
        model = with_heavy_joints(model)
        threads = threads or usable_cores()
        self._timestep = model.opt.timestep
        self._nu = model.nu
        self._state_ends = np.cumsum([model.nq, model.nv, model.na, model.nv])
        self._points = PointMotion(model, points)
        self._readout_ends = np.cumsum([3 * len(points)] * 2 + [model.nu] * 3 + [model.nv])
        self._stepping = _Simulations(without(model, mujoco.mjtDisableBit.mjDSBL_SENSOR), threads)
        self._reading = _Simulations(for_reading(model), threads, _POINT_FIELDS + _MUSCLE_FIELDS)

    def step(
        self, state: PhysicsState, ctrl: jax.Array, substeps: int, loads: Loads | None = None
    ) -> PhysicsState:
        on_bodies = dict(loads or {})
        on_joints = [on_bodies.pop(JOINTS)] if JOINTS in on_bodies else []
        rows = jnp.concatenate([*state, ctrl, *on_bodies.values(), *on_joints], axis=-1)
        advance = partial(self._advance, substeps=substeps, loaded_bodies=list(on_bodies))
        states = _on_host(advance, rows, (substeps, self._state_ends[-1]))
        return PhysicsState(*jnp.split(states.swapaxes(0, 1), self._state_ends[:-1], axis=-1))

    def read(self, state: PhysicsState, ctrl: jax.Array) -> Readout:
        given = jnp.concatenate([*state, ctrl], axis=-1)
        return self._readout(_on_host(self._observe, given, (self._readout_ends[-1],)))

    def step_and_read(self, state: Any, ctrl: np.ndarray, substeps: int) -> tuple[Any, Readout]:
        """The last state and its read-outs, in NumPy alone: JAX need not have a CPU device."""
        after = self._advance(np.hstack([*state, ctrl]), substeps, [])[:, -1].astype(ctrl.dtype)
        readout = self._readout(self._observe(np.hstack([after, ctrl])).astype(ctrl.dtype))
        return PhysicsState._make(np.split(after, self._state_ends[:-1], axis=-1)), readout

    def _readout(self, rows: Any) -> Readout:
        spans = pairwise([0, *self._readout_ends])
        position, velocity, *muscles, moment = (rows[:, start:end] for start, end in spans)
        shape = (len(rows), len(self._points), 3)
        points = position.reshape(shape), velocity.reshape(shape)
        return Readout(*points, *muscles)._replace(joint_moment=moment)

    def _advance(self, rows: np.ndarray, substeps: int, loaded_bodies: list[int]) -> np.ndarray:
        width = self._state_ends[-1]
        states = np.full((len(rows), substeps, width), np.nan)
        with self._stepping.borrow(len(rows)) as batch:
            sound = self._load(batch, rows)
            loads, on_joints = np.hsplit(rows[:, width + self._nu :], [6 * len(loaded_bodies)])
            batch.xfrc_applied[:, loaded_bodies] = loads.reshape(len(rows), len(loaded_bodies), 6)
            batch.qfrc_applied[:] = on_joints if on_joints.size else 0
            record = np.zeros((len(sound), substeps, 1 + width))
            with _errors_as_warnings():
                batch.rollout(substeps, record=(_RECORDED,), ids=sound, out={_RECORDED: record})
        # Any trouble also stops a simulation, so its clock is wrong from that substep on.
        expected = _START_TIME + self._timestep * np.arange(1, substeps + 1)
        on_time = np.abs(record[..., :1] - expected[:, None]) < self._timestep / 2
        states[sound] = np.where(on_time, record[..., 1:], np.nan)
        return states

    def _observe(self, rows: np.ndarray) -> np.ndarray:
        with self._reading.borrow(len(rows)) as batch:
            sound = self._load(batch, rows)
            with _errors_as_warnings():
                batch.forward(sound)
            parts = [*self._points(batch), *(batch.bind(field) for field in _MUSCLE_FIELDS)]
            values = np.concatenate([part.reshape(len(rows), -1) for part in parts], axis=-1)
            computed = np.isin(np.arange(len(rows)), sound) & (batch.status == 0)
        return np.where(computed[:, None], values, np.nan)

    def _load(self, batch: Batch, rows: np.ndarray) -> np.ndarray:
        """Write states and commands; give the simulations whose numbers MuJoCo would accept."""
        *state, rest = np.split(rows, self._state_ends, axis=-1)
        for field, values in zip(_STATE_FIELDS, state, strict=True):
            batch.bind(field)[:] = values
        batch.ctrl[:] = rest[:, : self._nu]
        batch.time[:] = _START_TIME
        return np.flatnonzero((np.abs(rows) < mujoco.mjMAXVAL).all(axis=-1))


class _Simulations:
    """One `Batch` for each number of environments, lent to one caller at a time."""

    def __init__(self, model: mujoco.MjModel, threads: int, outputs: Sequence[str] = ()) -> None:
        self._model, self._threads, self._outputs = model, threads, outputs
        self._batches: dict[int, tuple[Batch, np.ndarray]] = {}
        self._lock = threading.Lock()  # each JAX device calls back from its own thread

    @contextmanager
    def borrow(self, count: int) -> Iterator[Batch]:
        with self._lock:
            if count not in self._batches:
                batch = Batch(self._model, count, min(self._threads, count))
                for field in self._outputs:
                    batch.bind(field)
                self._batches[count] = batch, batch.state[0].copy()
            batch, pristine = self._batches[count]
            batch.state[:] = pristine
            yield batch


def _on_host(
    function: Callable[[np.ndarray], np.ndarray], rows: jax.Array, row_shape: tuple[int, ...]
) -> jax.Array:
    """Map [envs, width] to [envs, *row_shape]. Axes added by `vmap` join the environments."""

    def callback(stacked: jax.Array) -> np.ndarray:
        given = np.asarray(stacked)
        result = function(given.reshape(-1, given.shape[-1]))
        with np.errstate(over="ignore"):
            return result.astype(given.dtype).reshape(*given.shape[:-1], *row_shape)

    def in_place(_: Any, out: Any, stacked: Any) -> None:
        np.asarray(out)[...] = callback(stacked)

    result = jax.ShapeDtypeStruct((len(rows), *row_shape), rows.dtype)
    # `pure_callback` leaves a large input for one of the CPU's threads to copy, and so waits
    # for ever when each of them is itself calling back.
    return jax.lax.platform_dependent(
        rows,
        cpu=buffer_callback(in_place, result, vmap_method="expand_dims"),
        default=partial(jax.pure_callback, callback, result, vmap_method="expand_dims"),
    )


@contextmanager
def _errors_as_warnings() -> Iterator[None]:
    """One failed simulation must not end the run; the others have finished by now."""
    try:
        yield
    except SimulationError as error:
        warnings.warn(str(error), RuntimeWarning, stacklevel=1)
