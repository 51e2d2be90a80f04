"""Which point of the model each recorded marker follows."""

from collections.abc import Mapping, Sequence

import mujoco
import numpy as np

from mjx_envs.bodies.model import LoadedModel
from mjx_envs.bodies.points import Point, find_point, names
from mjx_envs.core.errors import MotorloopError, some, unknown_name
from mjx_envs.senses.body_index import BodyIndex
from motorloop.config.data import Attachment
from motorloop.data.preparation.clips import Say

SUFFIX = "_marker"  # as MyoConverter names its sites


def _places(model: mujoco.MjModel) -> list[str]:
    kinds = (mujoco.mjtObj.mjOBJ_SITE, mujoco.mjtObj.mjOBJ_BODY, mujoco.mjtObj.mjOBJ_GEOM)
    return [name for kind in kinds for name in names(model, kind)]


def namesake(model: mujoco.MjModel, marker: str) -> str | None:
    return namesake_among({place.lower(): place for place in reversed(_places(model))}, marker)


def namesake_among(places: Mapping[str, str], marker: str) -> str | None:
    """`places` are keyed by their names in lower case."""
    # C3D puts the subject before a colon.
    name = marker.lower().rpartition(":")[2]
    return places.get(name + SUFFIX) or places.get(name)


def attach(
    model: mujoco.MjModel, entries: Sequence[Attachment], recorded: Sequence[str], say: Say
) -> dict[str, Point]:
    """With no `entries`, every recorded marker that has a namesake in the model."""
    if not entries:
        entries = [Attachment(marker=name) for name in recorded if namesake(model, name)]
        if not entries:
            bodies = ", ".join(names(model, mujoco.mjtObj.mjOBJ_BODY))
            raise MotorloopError(
                f"none of the markers ({', '.join(recorded):.400}) has a site, body or geom of its "
                f"name in the model. Attach them in data.markers, as in "
                f"`- {{marker: {recorded[-1]}, at: BODY}}`. The bodies are: {bodies:.400}."
            )
        taken: dict[str | None, str] = {}
        for name in (entry.marker for entry in entries):
            if (other := taken.setdefault(namesake(model, name), name)) != name:
                raise MotorloopError(
                    f"'{other}' and '{name}' would both follow {namesake(model, name)}. Pick a "
                    "subject with data.select, or list the markers in data.markers."
                )
        say(f"Tracking {', '.join(f'{e.marker} at {namesake(model, e.marker)}' for e in entries)}.")
        if unused := [name for name in recorded if not namesake(model, name)]:
            say(f"The model has no place of their name for: {some(unused, 40)}.")
    points: dict[str, Point] = {}
    for entry in entries:
        if entry.marker.lower() in map(str.lower, points):
            raise MotorloopError(f"data.markers lists '{entry.marker}' twice.")
        try:
            place = find_point(model, entry.at or namesake(model, entry.marker) or entry.marker)
        except MotorloopError as error:
            raise MotorloopError(f"data.markers: `at` for '{entry.marker}': {error}") from None
        points[entry.marker] = Point(place.body, tuple(np.add(place.offset, entry.offset).tolist()))
    if not any(model.body_weldid[point.body] for point in points.values()):
        raise MotorloopError(f"data.markers: no joint moves any of {', '.join(points)}.")
    return points


def with_markers(
    loaded: LoadedModel, points: dict[str, Point]
) -> tuple[LoadedModel, tuple[str, ...]]:
    """A model with a place for each marker, and their names: the markers' own, unless taken."""
    model, taken = loaded.model, set(_places(loaded.model))
    chosen: dict[str, Point] = {}
    for name, point in points.items():
        while name in chosen or (name in taken and find_point(model, name) != point):
            name += SUFFIX
        chosen[name] = point
    sites = set(names(model, mujoco.mjtObj.mjOBJ_SITE))
    return loaded.with_sites({n: p for n, p in chosen.items() if n not in sites}), tuple(chosen)


def with_markers_of(body_index: BodyIndex, other: LoadedModel) -> LoadedModel:
    """Another model, given those of a run's markers that it lacks, on bodies of the same names."""
    ours, theirs = (names(m, mujoco.mjtObj.mjOBJ_BODY) for m in (body_index.model, other.model))
    sites, lacking = names(other.model, mujoco.mjtObj.mjOBJ_SITE), {}
    for name, (body, offset) in zip(body_index.markers, body_index.marker_points, strict=True):
        if name not in sites:
            if ours[body] not in theirs:
                raise MotorloopError(f"marker '{name}': {unknown_name('body', ours[body], theirs)}")
            lacking[name] = Point(theirs.index(ours[body]), offset)
    return other.with_sites(lacking)
