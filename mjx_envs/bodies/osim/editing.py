"""Changes to a body that came from OpenSim, which a saved copy keeps."""

from collections.abc import Mapping, Sequence
from typing import Any

import mujoco
import numpy as np

from mjx_envs.bodies.anatomy import Sphere, anatomy_of
from mjx_envs.bodies.curves import Curve
from mjx_envs.bodies.model import LoadedModel
from mjx_envs.bodies.osim.document import draw_spheres, read_anatomy, write_anatomy
from mjx_envs.bodies.points import names
from mjx_envs.core.errors import MotorloopError, unknown_name


def with_muscles(
    loaded: LoadedModel, tendons: str = "own", passive_forces: bool = True, active_width: float = 1
) -> LoadedModel:
    """As the config's keys of these names ask."""
    is_opensim = anatomy_of(loaded.model) is not None
    asked = {
        "tendons": tendons == "elastic" or (is_opensim and tendons == "rigid"),
        "passive_forces": not passive_forces,
        "active_width": active_width != 1,
    }
    if not (keys := [f"model.{key}" for key, is_asked in asked.items() if is_asked]):
        return loaded
    if not is_opensim:
        raise MotorloopError(
            f"{' and '.join(keys)} can change only the muscles of an OpenSim model (.osim). An "
            "MJCF model has rigid tendons, and states its muscles' curves in its own file."
        )
    root = loaded.document()
    anatomy, actuators = read_anatomy(root), root.findall("actuator/*")
    curves = anatomy["curves"]
    curves.append(Curve.polynomial([0.0]))
    for muscle in anatomy["muscles"]:
        if tendons != "own":
            actuators[muscle["actuator"]].set("actdim", "2" if tendons == "elastic" else "1")
        if not passive_forces:
            muscle["passive"] = len(curves) - 1
    if active_width != 1:
        _widen(anatomy, active_width)
    write_anatomy(root, anatomy)
    return loaded.recompiled(root)


def with_spheres(loaded: LoadedModel, spheres: Sequence[Sphere]) -> LoadedModel:
    """The same body, with these spheres beside any of its own."""
    if anatomy_of(loaded.model) is None:
        raise MotorloopError("contact spheres can be added only to an OpenSim model (.osim).")
    bodies = names(loaded.model, mujoco.mjtObj.mjOBJ_BODY)[1:]
    for sphere in spheres:
        if sphere.body not in bodies:
            raise MotorloopError(f"'{sphere.name}': {unknown_name('body', sphere.body, bodies)}")
        if not (sphere.radius > 0 and sphere.stiffness > 0 and sphere.transition_velocity > 0):
            raise MotorloopError(
                f"'{sphere.name}' needs a radius, a stiffness and a transition velocity above 0."
            )
    root = loaded.document()
    anatomy = read_anatomy(root)
    anatomy["spheres"] += [sphere._asdict() for sphere in spheres]
    write_anatomy(root, anatomy)
    draw_spheres(root, list(spheres))
    return loaded.recompiled(root)


def with_springs(
    loaded: LoadedModel, rests: Mapping[str, float], stiffness: float, damping: float
) -> LoadedModel:
    """The same body, with a damped spring that holds each of these joints at its angle."""
    root = loaded.document()
    for joint in root.iterfind("worldbody//joint"):
        if (name := joint.get("name", "")) in rests:
            total = damping + float(joint.get("damping", 0))
            values = {"stiffness": stiffness, "damping": total, "springref": rests[name]}
            joint.attrib.update({key: repr(float(value)) for key, value in values.items()})
    return loaded.recompiled(root)


def _widen(anatomy: dict[str, Any], width: float) -> None:
    """About the optimal length. Fibres that stop where their force ends may then go further."""

    def moved(length: Any) -> Any:
        return 1 + width * (length - 1)

    for index in {muscle["active"] for muscle in anatomy["muscles"]}:
        knots, pieces = map(np.array, anatomy["curves"][index])
        pieces[:, 0] = moved(pieces[:, 0])
        pieces[:, 1:] /= width ** np.arange(pieces.shape[1] - 1)
        anatomy["curves"][index] = Curve(moved(knots), pieces)
    for muscle in anatomy["muscles"]:
        fibre, height = moved(np.hypot(muscle["shortest"], muscle["height"])), muscle["height"]
        # OpenSim's usual bounds: a hundredth of the optimum, and a pennation whose cosine is 0.1.
        least = min(muscle["shortest"], max(0.01, 0.1 * height))
        muscle["shortest"] = max(least, np.sqrt(max(max(fibre, 0) ** 2 - height**2, 0)))
