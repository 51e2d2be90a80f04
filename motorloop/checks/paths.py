"""How far the fitted paths of an OpenSim model's muscles can be trusted in these movements."""

import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import Anatomy, anatomy_of
from mjx_envs.core.errors import some
from mjx_envs.tasks.tracking.setup import TrackingSetup
from motorloop.checks.findings import Finding
from motorloop.checks.ik import Motions

FARTHEST_MM = 2.0
SLACK = 0.02  # rad or m; so small a step outside a range changes no moment arm much


def check_ranges(setup: TrackingSetup, anatomy: Anatomy, motions: Motions) -> Finding:
    reached, outside = _reached(motions), []
    ranges = {int(j): r for p in anatomy.paths for j, r in zip(p.joints, p.ranges, strict=True)}
    for joint, fitted in sorted(ranges.items()):
        if _leaves(reached[joint], fitted):
            turns = setup.model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_HINGE
            factor, unit = (180 / np.pi, "°") if turns else (1, " m")
            (low, high), (least, most) = factor * reached[joint], factor * fitted
            outside.append(
                f"'{setup.body_index.joints[joint]}' spans {low:.3g} to {high:.3g}{unit}, against "
                f"{least:.3g} to {most:.3g}{unit}"
            )
    if not outside:
        return Finding("lengths", "ok", "The movements stay in the range of the fitted paths.")
    message = (
        "The movements leave the range in which the muscles' paths were fitted, so moment arms are "
        f"held at their last values: {some(outside, 6, '; ')}. If the angles are right, widen the "
        "coordinate's <range> in the .osim file."
    )
    return Finding("lengths", "warning", message)


def check_paths(setup: TrackingSetup, motions: Motions) -> list[Finding]:
    """A muscle is judged over its whole fitted range if the movements leave its usual one."""
    anatomy = anatomy_of(setup.model)
    if anatomy is None or not len(anatomy.muscles):
        return []
    reached, is_far = _reached(motions), np.zeros(setup.model.nu, int)
    for paths in anatomy.paths:
        is_far[paths.actuators] = any(_leaves(reached[j], anatomy.usual[j]) for j in paths.joints)
    errors = 1000 * anatomy.errors[np.arange(len(anatomy.muscles)), is_far[anatomy.muscles], 0]
    listed = [
        f"{setup.body_index.muscles[anatomy.muscles[row]]} {errors[row]:.2f}"
        for row in np.argsort(-errors)
    ]
    message = (
        "On unseen poses, an upper bound on the RMS error of each muscle's worst moment arm has a "
        f"median of {np.median(errors):.2f} mm. By muscle: {', '.join(listed)}."
    )
    findings = [Finding("paths", "ok", message)]
    if count := int((errors > FARTHEST_MM).sum()):
        message = (
            f"These muscles' moment arms may be over {FARTHEST_MM:g} mm RMS from OpenSim's, which "
            f"mostly means that its own path jumps or kinks: {', '.join(listed[:count])}. A "
            "narrower <range> for their coordinates in the .osim file gives a closer fit."
        )
        findings.append(Finding("paths", "warning", message))
    return findings


def _reached(motions: Motions) -> np.ndarray:
    """[nq, 2]"""
    qpos = np.concatenate([motion.qpos for motion in motions.values()])
    return np.column_stack([qpos.min(axis=0), qpos.max(axis=0)])


def _leaves(span: np.ndarray, bounds: np.ndarray | list[float]) -> bool:
    return bool(span[0] < bounds[0] - SLACK or span[1] > bounds[1] + SLACK)
