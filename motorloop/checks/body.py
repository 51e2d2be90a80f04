"""Whether the body can hold the fitted poses: its contacts, and its muscles' length and force."""

from collections.abc import Sequence

import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import anatomy_of
from mjx_envs.bodies.effort import is_muscle
from mjx_envs.bodies.points import names
from mjx_envs.core.errors import some
from mjx_envs.tasks.tracking.demands import Demands, Torques
from mjx_envs.tasks.tracking.setup import TrackingSetup
from motorloop.checks.findings import Finding
from motorloop.checks.ik import Motions, seconds_of
from motorloop.checks.paths import check_ranges

MAX_TORQUE_FRAMES = 400
LENGTH_SLACK = 0.02  # of a muscle's range
# A frame is short if it lacks this share of the torque that is usual in the movement.
SHORT = 0.2
SHORT_FRAMES_THAT_MATTER, SHORT_FRAMES_PAST_HOPE = 0.02, 0.9


def check_contacts(setup: TrackingSetup, motions: Motions, demands: Demands) -> Finding:
    depths: dict[tuple[int, int], float] = {}
    supplied = setup.initial_pose
    for qpos in [motion.qpos[0] for motion in motions.values()] if supplied is None else [supplied]:
        for pair, depth in demands.contacts(qpos).items():
            depths[pair] = max(depth, depths.get(pair, 0))
    if not depths:
        return Finding("contacts", "ok", "Nothing overlaps in the starting poses.")
    geoms = names(setup.model, mujoco.mjtObj.mjOBJ_GEOM)
    pairs = [
        f"{geoms[a]} and {geoms[b]} by {1000 * depths[a, b]:.2g} mm"
        for a, b in sorted(depths, key=lambda pair: -depths[pair])
    ]
    return Finding(
        "contacts",
        "warning",
        "These overlap in a starting pose, and will be pushed apart: "
        f"{some(pairs, between='; ')}. If they should not touch, give model.contacts=false.",
    )


def check_lengths(setup: TrackingSetup, motions: Motions, demands: Demands) -> Finding:
    model = setup.model
    if anatomy := anatomy_of(model):
        return check_ranges(setup, anatomy, motions)
    shortest, longest = np.full(model.nu, np.inf), np.full(model.nu, -np.inf)
    for motion in motions.values():
        for lengths in map(demands.muscle_lengths, motion.qpos):
            shortest, longest = np.minimum(shortest, lengths), np.maximum(longest, lengths)
    low, high = model.actuator_lengthrange.T
    ranged = is_muscle(model) & (low < high)
    beyond = np.stack([low - shortest, longest - high])
    shares = beyond.max(0) * ranged / np.where(ranged, high - low, 1)
    outside = [
        f"{setup.body_index.muscles[index]} is {_two_figures(1000 * beyond[:, index].max())} "
        "mm too "
        f"{('short', 'long')[beyond[:, index].argmax()]}"
        for index in np.argsort(-shares)
        if shares[index] > LENGTH_SLACK
    ]
    if not outside:
        return Finding("lengths", "ok", "Every muscle stays within its length range.")
    message = (
        "Muscles leave their lengthrange, so their force is extrapolated: "
        f"{some(outside, between='; ')}."
    )
    return Finding("lengths", "warning", message)


def _two_figures(value: float) -> str:
    return np.format_float_positional(value, 2, fractional=False, trim="-")


def _short(torques: Sequence[Torques]) -> np.ndarray:
    needed, lacking = np.array([(t.needed_size, t.lacking_size) for t in torques]).T
    return lacking > SHORT * np.maximum(needed, np.sqrt(np.mean(needed**2)))


def check_torques(setup: TrackingSetup, motions: Motions, demands: Demands) -> Finding:
    model = setup.model
    frames = [
        (condition, int(index))
        for condition, motion in motions.items()
        for index in np.flatnonzero(np.isfinite(motion.qacc).all(1))
    ]
    if not frames or demands.leans:
        why = "a free body leans on its contacts" if frames else "too few frames are whole"
        return Finding("torque", "warning", f"The muscles' strength is not checked, because {why}.")
    frames = frames[:: -(-len(frames) // MAX_TORQUE_FRAMES)]
    moving = [demands.torques(*motions[c].at(i)) for c, i in frames]
    short = _short(moving)
    if short.mean() <= SHORT_FRAMES_THAT_MATTER:
        return Finding(
            "torque",
            "ok",
            f"The muscles are strong enough in {1 - short.mean():.0%} of the frames.",
        )
    worst = int(np.argmax([torques.lacking_size for torques in moving]))
    (condition, index), (needed, lacking, *_) = frames[worst], moving[worst]
    dof = np.abs(lacking).argmax()
    joint = demands.linkage.joints[dof]
    unit = "N" if model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_SLIDE else "N·m"
    seconds = seconds_of(setup, motions[condition])[index]
    message = (
        f"The muscles lack torque in {short.mean():.0%} of the frames. It is worst {seconds:.3g} s "
        f"into {setup.movements.conditions[condition].name}, where "
        f"'{setup.body_index.joints[joint]}' needs {abs(needed[dof]):.3g} {unit} and is "
        f"{abs(lacking[dof]):.3g} short."
    )
    # Noise can make every frame short, yet a controller would pass through it. Weakness cannot.
    if short.mean() > SHORT_FRAMES_PAST_HOPE:
        rest = np.zeros(model.nv)
        still = [demands.torques(motions[c].qpos[i], rest, rest) for c, i in frames]
        if np.mean([t.lacking_size > t.needed_size / 2 for t in still]) > SHORT_FRAMES_PAST_HOPE:
            advice = "They cannot even hold the body still. Check the model's forces and masses."
            return Finding("torque", "error", f"{message} {advice}")
    advice = "Noise does this too: see data.low_pass, task.playback and model.strength."
    return Finding("torque", "warning", f"{message} {advice}")
