"""Whether something holds the body up, and whether what drives it from outside is sound."""

from collections.abc import Iterator

import mujoco
import numpy as np

from mjx_envs.bodies.floating import Root
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.points import Point
from mjx_envs.bodies.prescribed_joints import prescribed_dofs
from mjx_envs.core.errors import some
from mjx_envs.tasks.tracking.demands import Demands
from mjx_envs.tasks.tracking.motion import Motion
from mjx_envs.tasks.tracking.setup import TrackingSetup
from mjx_envs.tasks.tracking.tracks import bridge_gaps
from motorloop.checks.findings import Finding
from motorloop.checks.ik import Motions, seconds_of
from motorloop.data.preparation.plates import stretches

UNEXPLAINED = 0.4  # of the body's weight
BRIEFEST = 0.1  # s; the force is averaged over this long, since accelerations are noisy
MOST_FRAMES = 20_000  # of one condition
FAR_LEVER = 0.25  # of the length of the limbs that bear loads
LOADED = 0.3  # of a force's peak
NOISY = 1.0  # m/s², at the end of the limb
IN_MOTION = 0.1  # limb lengths a second


def check_support(setup: TrackingSetup, motions: Motions, demands: Demands) -> Iterator[Finding]:
    if demands.root is not None:
        yield from _check_ground(setup, motions, demands, demands.root)
    if setup.movements.loads:
        yield from _check_levers(setup, motions)
        if (playback := setup.body_index.task.playback) != 1:
            message = f"The loads were measured at full speed, and task.playback is {playback:g}."
            yield Finding("loads", "warning", f"{message} They are slowed or hurried, not scaled.")
    if prescribed_dofs(setup.model).any():
        yield from _check_prescribed(setup, motions, demands)


def _from_nowhere(
    setup: TrackingSetup, motion: Motion, demands: Demands, root: Root
) -> tuple[np.ndarray, np.ndarray]:
    """Seconds, and the upward force that the root needs then, in body weights."""
    from scipy.ndimage import uniform_filter1d

    frames = range(0, len(motion.steps), -(-len(motion.steps) // MOST_FRAMES))
    whole, seconds = motion._replace(qacc=bridge_gaps(motion.qacc)), seconds_of(setup, motion)
    lift = np.array([demands.force_on_root(*whole.at(frame)) for frame in frames]) @ root.up
    width = max(1, round(BRIEFEST * len(frames) / max(seconds[-1], BRIEFEST)))
    return seconds[frames], uniform_filter1d(lift / root.weight, width)


def _check_ground(
    setup: TrackingSetup, motions: Motions, demands: Demands, root: Root
) -> Iterator[Finding]:
    model, has_loads = setup.model, bool(setup.movements.loads)
    is_held = prescribed_dofs(model)[root.slides].all()
    if root.touches_world and not has_loads:
        return
    lifts = {i: _from_nowhere(setup, motion, demands, root) for i, motion in motions.items()}
    every = np.concatenate([lift for _, lift in lifts.values()])
    if not has_loads:
        if every.mean() > UNEXPLAINED:
            advice = (
                "The prescribed joints hold it up, which is right only if the subject sat or hung."
                if is_held
                else "It will fall, whatever the muscles do."
            )
            message = (
                f"A ground force is MISSING. The body needs {every.mean() * root.weight:.3g} N "
                f"from nowhere, which is {every.mean():.0%} of its weight, and has neither "
                f"contacts with the ground nor measured loads. {advice} Give those in data.loads."
            )
            # A config whose body has a free joint has never been stopped for this, and must run.
            is_free = model.jnt_type[model.dof_jntid[root.slides]] == mujoco.mjtJoint.mjJNT_FREE
            yield Finding("ground", "warning" if is_held or is_free.any() else "error", message)
        return
    if missing := _times(setup, lifts, 1):
        message = (
            f"A ground force is MISSING: the body needs up to {every.max():.0%} of its weight from "
            f"nowhere, {missing}. A step may have missed the plates, and the muscles' work is "
            "wrong there. Keep the rest with data.crop. If it is so throughout, check "
            "data.loads.axes and the model's mass."
        )
        yield Finding("ground", "warning", message)
    elif excess := _times(setup, lifts, -1):
        message = (
            f"The loads lift the body by up to {-every.min():.0%} of its weight more than its "
            f"movement explains, {excess}. Check the model's mass, and that no force counts twice."
        )
        yield Finding("ground", "warning", message)
    else:
        left = np.sqrt(np.mean(every**2))
        message = f"The loads bear the body, to within {left:.1%} of its weight (RMS, vertically)."
        yield Finding("ground", "ok", message)
    if root.touches_world:
        message = "The body can touch the ground too, so its forces may count twice."
        yield Finding("loads", "warning", f"{message} Give model.contacts=false.")
    elif not is_held:
        joints = dict.fromkeys(setup.body_index.joints[j] for j in model.dof_jntid[root.dofs])
        message = (
            "Measured loads do not answer the body's errors as the ground would, so it will drift "
            f"and topple. Give model.prescribe: [{', '.join(joints)}]."
        )
        yield Finding("loads", "warning", message)


def _times(setup: TrackingSetup, lifts: dict[int, tuple[np.ndarray, np.ndarray]], sign: int) -> str:
    return some(
        [
            f"{seconds[rows][0]:.3g} to {seconds[rows][-1]:.3g} s into "
            f"{setup.movements.conditions[index].name}"
            for index, (seconds, lift) in lifts.items()
            for rows in stretches(sign * lift > UNEXPLAINED)
            if np.ptp(seconds[rows]) >= BRIEFEST / 2
        ],
        between="; ",
    )


def _check_levers(setup: TrackingSetup, motions: Motions) -> Iterator[Finding]:
    wrenches = np.concatenate([m.wrenches for m in motions.values() if m.wrenches is not None])
    size = Linkage(setup.model, list(map(Point, setup.body_index.wrenches.bodies))).size
    far = []
    for load, own in zip(setup.movements.loads, wrenches.swapaxes(0, 1), strict=True):
        force, torque = np.linalg.norm(own.reshape(-1, 2, 3), axis=-1).T
        firm = force > LOADED * force.max()
        if firm.any() and (lever := np.median(torque[firm] / force[firm])) > FAR_LEVER * size:
            far.append(f"{lever:.3g} m from '{load.body}'")
    if far:
        message = (
            f"Loads usually act far from their bodies: {some(far)}. Check that left and right are "
            "not swapped, and data.loads.unit, data.loads.axes and data.loads.origin."
        )
        yield Finding("loads", "warning", message)


def _check_prescribed(
    setup: TrackingSetup, motions: Motions, demands: Demands
) -> Iterator[Finding]:
    model, linkage, playback = setup.model, demands.linkage, setup.playback
    dofs = np.flatnonzero(prescribed_dofs(model))
    levers = np.where(
        linkage.slides[np.isin(linkage.joints, model.dof_jntid[dofs])], 1, linkage.size
    )
    joints = [setup.body_index.joints[joint] for joint in model.dof_jntid[dofs]]
    shaking, starting = np.zeros(len(dofs)), np.zeros(len(dofs))
    for index, motion in motions.items():
        path = setup.movements.conditions[index].prescribed
        assert path is not None
        speeds = path.values[:, -len(dofs) :] * levers
        starting = np.maximum(starting, np.abs(speeds[0]))
        # Noise turns an acceleration round from each fitted frame to the next.
        seconds = seconds_of(setup, motion)
        rows = np.minimum(np.round(seconds * path.rate).astype(int), len(speeds) - 1)
        changes = np.diff(speeds[rows], axis=0) / np.diff(seconds)[:, None]
        if len(changes) > 2:
            rough = np.sqrt(np.mean(np.diff(changes, axis=0) ** 2, 0) / 2)
            is_noise = rough > np.sqrt(np.mean(changes**2, 0) / 2)
            shaking = np.maximum(shaking, rough * is_noise)
    if shaking.max() > NOISY:
        message = (
            f"The accelerations of '{joints[shaking.argmax()]}' are mostly noise, which shakes the "
            f"limb by about {shaking.max():.2g} m/s². Give data.low_pass, such as 6 for walking."
        )
        yield Finding("prescribed", "warning", message)
    is_held = playback.hold_steps or playback.has_cues
    if is_held and starting.max() > IN_MOTION * linkage.size:
        message = (
            f"'{joints[starting.argmax()]}' is already moving when the recording begins, so it "
            "jerks the body as the hold ends. Give task.hold=0, or crop to a start at rest."
        )
        yield Finding("prescribed", "warning", message)
