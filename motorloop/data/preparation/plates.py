"""Finds the contacts with force plates, and the body that makes each."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from mjx_envs.bodies.continuity import runs
from mjx_envs.bodies.ik import fit_poses
from mjx_envs.bodies.kinematics import Linkage
from mjx_envs.bodies.points import Point, find_point, names
from mjx_envs.core.errors import MotorloopError
from mjx_envs.core.movements import Condition, Movements, Signal
from mjx_envs.tasks.tracking.motion import posed_at

BRIEFEST = 0.03  # s; a shorter contact, or a shorter break in one, is noise
LOOKS = 9  # at each contact
FIRM = 0.3  # of a contact's peak force; with less, the centre of pressure is unsure
CLEARLY_NEARER = 0.6


class Contact(NamedTuple):
    plate: int
    rows: slice
    rate: float
    of_plate: np.ndarray  # [samples, 5, 3]

    @property
    def values(self) -> np.ndarray:
        """The plate's, and zero before and after."""
        alone = np.zeros_like(self.of_plate)
        alone[self.rows] = self.of_plate[self.rows]
        return alone

    @property
    def words(self) -> str:
        start, end = self.rows.start / self.rate, self.rows.stop / self.rate
        return f"plate {self.plate} from {start:.3g} to {end:.3g} s"


def stretches(mask: np.ndarray) -> list[slice]:
    """Where it is true."""
    return [slice(*run) for run in runs(mask)]


def contacts_of(loads: Signal, plates: Sequence[int], threshold: float) -> list[Contact]:
    found, briefest, samples = [], BRIEFEST * loads.rate, len(loads.values)
    for plate, values in zip(plates, loads.values.swapaxes(0, 1), strict=True):
        loaded = np.linalg.norm(values[:, 0], axis=-1) > threshold
        for rows in stretches(~loaded):
            loaded[rows] = (
                rows.start > 0 and rows.stop < samples and rows.stop - rows.start < briefest
            )
        found += [
            Contact(plate, rows, loads.rate, values)
            for rows in stretches(loaded)
            if rows.stop - rows.start >= briefest or rows.start == 0 or rows.stop == samples
        ]
    return sorted(found, key=lambda contact: contact.rows.start)


def nearest_bodies(
    model: mujoco.MjModel,
    movements: Movements,
    condition: Condition,
    contacts: Sequence[Contact],
    bodies: Sequence[str],
) -> list[str]:
    """For each contact, the one whose centre of mass stays nearest to the centre of pressure."""
    if len(bodies) == 1:
        return [bodies[0]] * len(contacts)
    ids = map(names(model, mujoco.mjtObj.mjOBJ_BODY).index, bodies)
    centres = Linkage(model, [Point(body, tuple(model.body_ipos[body])) for body in ids])
    markers, found = [find_point(model, name) for name in movements.marker_names], []
    for contact in contacts:
        size = np.linalg.norm(contact.of_plate[contact.rows, 0], axis=-1)
        firm = contact.rows.start + np.flatnonzero(size >= FIRM * size.max())
        rows = firm[np.linspace(0, len(firm) - 1, LOOKS).astype(int)]
        force, spread = contact.of_plate[rows, 0], contact.of_plate[rows, 2:]
        pressed = np.sum(spread * force[:, None], -1) / np.sum(force**2, -1, keepdims=True)
        samples = (rows * condition.markers.rate / contact.rate).astype(int)
        if condition.angles is None:
            poses, _ = fit_poses(model, markers, condition.markers.values[samples])
        else:
            poses = posed_at(centres, condition.angles, samples)
        places = np.array([centres.positions(pose) for pose in poses])
        distances = np.linalg.norm(places - pressed[:, None], axis=-1)
        means = distances.mean(0)
        first, second = np.argsort(means)[:2]
        is_shared = (distances.min(1) < CLEARLY_NEARER * distances[:, first]).any()
        if is_shared or means[first] > CLEARLY_NEARER * means[second]:
            raise MotorloopError(
                f"data.loads: in '{condition.name}', it is unclear which body is on "
                f"{contact.words}: '{bodies[first]}' is {1000 * means[first]:.0f} mm from the "
                f"centre of pressure on average, and '{bodies[second]}' {1000 * means[second]:.0f} "
                "mm. If both stand on it, leave that step out with data.crop. Otherwise check "
                "data.loads.axes and data.loads.threshold, or name each plate's body in "
                "data.loads.plates."
            )
        found.append(bodies[first])
    return found
