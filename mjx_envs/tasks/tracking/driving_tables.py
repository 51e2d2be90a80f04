"""Works out, from the fitted poses, the tables by which a recording drives a body."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mjx_envs.bodies.effort import is_muscle, settled_forces
from mjx_envs.bodies.excitation import Excitation
from mjx_envs.bodies.prescribed_joints import carried_bodies, prescribed_joints
from mjx_envs.core.counting import counted
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Condition, Movements, Signal
from mjx_envs.physics.measured import loads_in_poses
from mjx_envs.tasks.tracking.demands import Demands
from mjx_envs.tasks.tracking.driving import Prescribed, quaternion_starts
from mjx_envs.tasks.tracking.motion import Motion
from mjx_envs.tasks.tracking.setup import TrackingSetup
from mjx_envs.tasks.tracking.tracks import bridge_gaps

WIDEST_SEAM = 0.1  # rad, or of the limb's size: how far a loop may end from where it began
# Activations are found this often, unless the training conditions would need more frames in all.
ACTIVATION_HERTZ, ACTIVATION_FRAMES = 40, 1000
FEEDFORWARD_HERTZ = 100
LEAST_LEVER = 1e-6  # m


def with_driving(
    setup: TrackingSetup,
    motions: Sequence[Motion],
    in_recorded_pose: bool = False,
    say: Callable[[str], None] = lambda line: None,
) -> Movements:
    """`motions` are dense. If `in_recorded_pose`, the loads become torques on the joints."""
    tables, movements = _Tables(setup), setup.movements
    carried = carried_bodies(setup.model)[[p.body for p in setup.body_index.marker_points]]
    if carried.all():
        raise MotorloopError(
            "model.prescribe: those joints alone move every marker, so nothing is left to track."
        )
    if movements.levers is None:
        tables.require_markers(motions[0].qpos[0])
    is_fed = setup.body_index.task.has_feedforward
    if is_fed and Demands.of(setup).leans:
        raise MotorloopError(
            "task.feedforward needs the torques of the movement, but this body is free to fall, so "
            "they depend on its contacts. Give data.loads, and put its root in model.prescribe."
        )

    def of_muscles(condition: Condition, motion: Motion) -> dict[str, Any]:
        return (
            tables.plan(motion)
            if is_fed
            else {"activations": tables.activations(condition, motion)}
        )

    pairs = list(zip(movements.conditions, motions, strict=True))
    conditions = tuple(
        replace(
            condition,
            prescribed=tables.prescribed(condition, motion),
            load_torques=tables.load_torques(condition, motion) if in_recorded_pose else None,
            **of_muscles(condition, motion),
        )
        for condition, motion in counted(pairs, "Finding what drives the body", say)
    )
    return replace(movements, conditions=conditions, carried=carried)


class _Tables:
    def __init__(self, setup: TrackingSetup):
        self._setup, self._model = setup, setup.model
        self._joints, self._demands = Prescribed(setup.model), Demands.of(setup)
        self._seconds_per_step = setup.model.opt.timestep * setup.body_index.task.playback
        self._quaternions = quaternion_starts(self._model, np.ones(self._model.njnt, bool))

    def require_markers(self, qpos: np.ndarray) -> None:
        linkage = self._demands.linkage
        moving = linkage.joints[np.abs(linkage.jacobians(qpos)[0]).max(0) > LEAST_LEVER]
        for joint in np.setdiff1d(np.flatnonzero(prescribed_joints(self._model)), moving):
            raise MotorloopError(
                f"model.prescribe: '{self._setup.body_index.joints[joint]}' moves no marker, so "
                "the recording does not say how it moves. To hold it still, put it in model.lock."
            )

    def prescribed(self, condition: Condition, motion: Motion) -> Signal | None:
        """A cubic spline through the poses, with a sample or more for each physics step."""
        from scipy.interpolate import CubicSpline

        joints, markers = self._joints, condition.markers
        if not len(joints.dofs):
            return None
        seconds, places = self._seconds(motion), self._poses(motion)[:, joints.coordinates]
        self._refuse_gaps(condition)
        path = CubicSpline(seconds, places)
        if self._setup.playback.loop:
            seam = path(markers.period) - places[0]
            self._refuse_open_loop(condition, places[0], seam)
            closed = places - np.outer(seconds / markers.period, seam)
            knots = np.append(seconds, markers.period)
            path = CubicSpline(knots, np.vstack([closed, closed[0]]), bc_type="periodic")
        finer = int(np.ceil(round(1 / (markers.rate * self._seconds_per_step), 6)))
        time = np.arange(finer * len(markers.values)) / (finer * markers.rate)
        places = _normalised(path(time), joints.quaternions)
        values = np.hstack([places, joints.along_dofs(places, path(time, 1))])
        return Signal(values.astype(np.float32), finer * markers.rate)

    def load_torques(self, condition: Condition, motion: Motion) -> Signal:
        from scipy.interpolate import CubicSpline

        assert condition.loads is not None
        values, rate = condition.loads.values, condition.loads.rate
        path = CubicSpline(self._seconds(motion), self._poses(motion))
        qpos = _normalised(path(np.arange(len(values)) / rate), self._quaternions.tolist())
        _, torques = loads_in_poses(self._model, self._setup.movements.loads, qpos, values)
        return Signal(torques.astype(np.float32), rate)

    def activations(self, condition: Condition, motion: Motion) -> Signal | None:
        """The least that make the movement. A limb that starts slack under a load is flung away."""
        model, last = self._model, self._seconds(motion)[-1]
        muscles = is_muscle(model) & (model.actuator_actadr >= 0)
        if not muscles.any():
            return None
        share = ACTIVATION_FRAMES // self._setup.playback.training_count
        count = max(2, min(round(last * ACTIVATION_HERTZ), share))
        frames = np.linspace(0, len(motion.steps) - 1, count).round().astype(int)
        # Only training starts part of the way through.
        frames = frames if condition.split == "train" else frames[:1]
        whole = motion._replace(qacc=bridge_gaps(motion.qacc))
        act, demands = np.empty((len(frames), model.na), np.float32), self._demands
        for row, frame in zip(act, frames, strict=True):
            settled_forces(model, demands.data, muscles * demands.least_effort(*whole.at(frame)))
            row[:] = demands.data.act
        return Signal(act, (count - 1) / last)

    def plan(self, motion: Motion) -> dict[str, Signal]:
        """The `feedforward` of least effort, and the `activations` that it leads to."""
        model, demands, seconds = self._model, self._demands, self._seconds(motion)
        wanted = np.linspace(0, seconds[-1], max(2, round(seconds[-1] * FEEDFORWARD_HERTZ) + 1))
        frames = np.interp(wanted, seconds, np.arange(len(seconds))).round().astype(int)
        rate, whole = 1 / wanted[1], motion._replace(qacc=bridge_gaps(motion.qacc))
        period = 1 / (rate * self._setup.body_index.task.playback)
        excitation = Excitation(model, demands.ctrl_range, period)
        levels = excitation.least_levels(demands.balance(*whole.at(frame)) for frame in frames)
        act, data = np.empty((len(frames), model.na), np.float32), demands.data
        for row, level, frame in zip(act, levels, frames, strict=True):
            data.qpos, data.qvel = motion.qpos[frame], motion.qvel[frame]
            settled_forces(model, data, level)
            row[:] = data.act
        commands = excitation.commands(levels).astype(np.float32)
        return {"feedforward": Signal(commands, rate), "activations": Signal(act, rate)}

    def _seconds(self, motion: Motion) -> np.ndarray:
        return motion.steps.astype(float) * self._seconds_per_step

    def _poses(self, motion: Motion) -> np.ndarray:
        """With no quaternion turning into its negative from one frame to the next."""
        qpos = motion.qpos.copy()
        for turns in (qpos[:, start : start + 4] for start in self._quaternions):
            flips = np.sum(turns[1:] * turns[:-1], 1) < 0
            turns[1:] *= np.cumprod(np.where(flips, -1, 1))[:, None]
        return qpos

    def _refuse_gaps(self, condition: Condition) -> None:
        if condition.angles is None:
            gaps = np.isnan(condition.markers.values).all((1, 2))
        else:
            gaps = np.isnan(condition.angles.values[:, self._joints.coordinates]).any(1)
        if gaps.any():
            raise MotorloopError(
                f"model.prescribe: '{condition.name}' has a gap "
                f"{gaps.argmax() / condition.markers.rate:.4g} s in, where those joints would have "
                "nothing to follow. Bridge it with data.max_gap, or leave it out with data.crop or "
                "data.exclude."
            )

    def _refuse_open_loop(self, condition: Condition, first: np.ndarray, seam: np.ndarray) -> None:
        model, joints, linkage = self._model, self._joints, self._demands.linkage
        owners = model.dof_jntid[joints.dofs]
        slides = linkage.slides[np.isin(linkage.joints, owners)]
        apart = np.abs(joints.along_dofs(first, seam))
        for start, dof in _quaternion_dofs(joints.quaternions):
            # After a whole turn a quaternion is its negative, which no table can wrap round to.
            apart[dof] = 2 * np.linalg.norm(seam[start : start + 4])
        worst = int(np.argmax(shares := apart / np.where(slides, linkage.size, 1)))
        if shares[worst] > WIDEST_SEAM:
            raise MotorloopError(
                f"model.prescribe: '{self._setup.body_index.joints[owners[worst]]}' ends "
                f"{apart[worst]:.3g} {'m' if slides[worst] else 'rad'} from where it began in "
                f"'{condition.name}', and would leap at every loop. Give task.loop=false, or crop "
                "the recording to whole cycles."
            )


def _quaternion_dofs(starts: Sequence[int]) -> list[tuple[int, int]]:
    """Each takes four coordinates and three dofs."""
    return [(start, start - earlier) for earlier, start in enumerate(starts)]


def _normalised(qpos: np.ndarray, quaternions: Sequence[int]) -> np.ndarray:
    for turns in (qpos[:, start : start + 4] for start in quaternions):
        turns /= np.linalg.norm(turns, axis=1, keepdims=True)
    return qpos
