"""Whether the back end moves this model, in these poses, as C MuJoCo does."""

from collections.abc import Callable

import numpy as np

from mjx_envs.bodies.anatomy import anatomy_of
from mjx_envs.core.errors import MotorloopError
from motorloop.builders.stepping import Gap, gap_to_c
from motorloop.builders.task import BuiltTask
from motorloop.checks.findings import Finding

# A joint may be off by this share of what the forces do to it, within these bounds in radians.
JOINT_SHARE, JOINT_BOUNDS = 0.05, (2e-4, 1e-2)
LENGTH_SHARE = 0.01
WARNING = 0.2  # of those limits


def physics_gap(built: BuiltTask) -> Gap | None:
    """None where there is nothing to compare."""
    if built.prepared is None or built.engine.name == "mujoco":
        return None
    if anatomy_of(built.prepared.setup.model):  # C MuJoCo lacks its muscles
        return None
    return gap_to_c(built.prepared, built.rig.physics)


def judge_gap(gap: Gap, backend: str) -> Finding:
    limit = np.clip(JOINT_SHARE * gap.moved_rad, *JOINT_BOUNDS)
    share = max(gap.joint_rad / limit, gap.muscle_length_share / LENGTH_SHARE)
    message = (
        f"After {1000 * gap.seconds:.3g} ms from poses of these movements, the gap between "
        f"{backend} and C MuJoCo is {gap.joint_rad:.2g} rad at the joints, {gap.marker_mm:.2g} mm "
        f"at the markers and {gap.muscle_length_mm:.2g} mm in muscle length."
    )
    worst = max(gap.worst_joint_rad / limit, gap.worst_muscle_length_share / LENGTH_SHARE)
    if share < WARNING and worst >= 1:
        message += (
            f" But in a few poses it reaches {gap.worst_joint_rad:.2g} rad, and "
            f"{gap.worst_muscle_length_share:.1%} of a muscle's length."
        )
        return Finding("physics", "warning", message)
    if share < WARNING:
        return Finding("physics", "ok", message)
    verdict = "more than rounding explains" if share < 1 else "too large for results to be trusted"
    message += f" That is {verdict}; physics.backend=mujoco has no gap."
    return Finding("physics", "warning" if share < 1 else "error", message)


def vouch_for_physics(built: BuiltTask, say: Callable[[str], None]) -> None:
    """Before training: tells the gap, and stops at a large one unless forced."""
    if (gap := physics_gap(built)) is None:
        return
    finding = judge_gap(gap, built.engine.name)
    if finding.level == "error" and not built.config.train.force:
        raise MotorloopError(f"{finding.message} train.force=true trains anyway.")
    say(finding.message if finding.level == "ok" else f"Warning: {finding.message}")
