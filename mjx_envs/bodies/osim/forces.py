"""OpenSim's actuators, springs, limit forces and contacts."""

import xml.etree.ElementTree as ET
from typing import Any

import numpy as np
import opensim
from scipy.spatial.transform import Rotation

from mjx_envs.bodies.anatomy import Sphere
from mjx_envs.bodies.osim.document import add
from mjx_envs.bodies.osim.functions import number
from mjx_envs.bodies.osim.muscles import KINDS, Law
from mjx_envs.bodies.osim.skeleton import HIDDEN, Skeleton, described, each, placed

MOTORS = ("CoordinateActuator", "ActivationCoordinateActuator")
# What Hunt and Crossley's contact is given, so that its smooth form stays near it.
SHARP = {"constant_contact_force": 1e-8, "hertz_smoothing": 3000.0}
MATERIAL = ("stiffness", "dissipation", "static_friction", "dynamic_friction", "viscous_friction")


class Forces:
    """Sorts the forces that act, and adds whatever it cannot convert to `refused`."""

    def __init__(self, model: Any, skeleton: Skeleton, refused: list[str], notices: list[str]):
        self._model, self._skeleton = model, skeleton
        self._refused, self._notices = refused, notices
        self.actuators: list[Any] = []
        self.stops: list[dict[str, Any]] = []
        self.spheres: list[Sphere] = []
        readers = {
            "CoordinateLimitForce": self._limit,
            "SpringGeneralizedForce": self._spring,
            "SmoothSphereHalfSpaceForce": self._smooth_contact,
            "HuntCrossleyForce": self._sudden_contact,
        }
        for force in each(model, opensim.Force):
            if not force.get_appliesForce():
                continue
            if (kind := force.getConcreteClassName()) in KINDS:
                self.actuators.append(opensim.Muscle.safeDownCast(force))
            elif kind in MOTORS:
                self.actuators.append(getattr(opensim, kind).safeDownCast(force))
            elif kind in readers:
                readers[kind](getattr(opensim, kind).safeDownCast(force))
            else:
                refused.append(f"{described(force)} is a force of a kind that is not converted")
        self.muscles = [own for own in self.actuators if own.getConcreteClassName() in KINDS]

    def add_actuators(
        self, root: ET.Element, state: Any, laws: list[Law], extremes: np.ndarray
    ) -> None:
        """With OpenSim in its default pose. Each law is told its actuator's place."""
        tendons, actuators = add(root, "tendon"), add(root, "actuator")
        of_muscles, unbounded = zip(laws, extremes, strict=True), []
        for index, own in enumerate(self.actuators):
            low, high = own.getMinControl(), own.getMaxControl()
            if own.getConcreteClassName() in MOTORS:
                unbounded += [own.getName()] * (not np.isfinite([low, high]).all())
                low, high = np.nan_to_num([low, high], neginf=-1, posinf=1)
                element = self._motor(actuators, own)
            else:
                low, high = max(low, 0.0), min(high, 1.0)
                law, lengths = next(of_muscles)
                law["actuator"] = index
                self._route(tendons, own, state)
                element = _muscle(actuators, own, law, lengths)
            element.set("ctrlrange", f"{float(low)!r} {float(high)!r}")
        if unbounded:
            self._notices.append(
                f"these have no bounds on their controls, and get −1 to 1: {', '.join(unbounded)}."
            )

    def _route(self, tendons: ET.Element, muscle: Any, state: Any) -> None:
        """For pictures: the points of the path, each fixed where it is in the default pose."""
        name, skeleton = muscle.getName(), self._skeleton
        if not (path := opensim.GeometryPath.safeDownCast(muscle.getPath())):
            any_joint = next(iter(skeleton.elements))
            add(add(tendons, "fixed", name=name), "joint", joint=any_joint, coef=0)
            return
        points, tendon = path.getCurrentPath(state), add(tendons, "spatial", name=name)
        for index in range(points.getSize()):
            point, site = points.get(index), f"{name}/{index}"
            skeleton.add_site(site, point.getParentFrame(), point.getLocation(state), HIDDEN)
            add(tendon, "site", site=site)

    def _motor(self, actuators: ET.Element, motor: Any) -> ET.Element:
        joint, gain = self._coordinate(motor), motor.getOptimalForce()
        element = add(actuators, "general", name=motor.getName(), joint=joint, gainprm=gain)
        if isinstance(motor, opensim.ActivationCoordinateActuator):
            seconds = repr(motor.get_activation_time_constant())
            element.attrib.update(dyntype="filter", dynprm=seconds)
        return element

    def _coordinate(self, force: Any) -> str:
        name = force.get_coordinate().rpartition("/")[2]
        if name in self._skeleton.of_balls:
            self._notices.append(
                f"{described(force)} acts on the Euler angle '{name}'. OpenSim applies it about an "
                "axis of the parent, which is the same only near the angles' zero."
            )
        return name

    def _limit(self, force: Any) -> None:
        name = self._coordinate(force)
        is_angle = self._skeleton.coordinates[name].getMotionType() == opensim.Coordinate.Rotational
        unit = np.pi / 180 if is_angle else 1.0
        shared = {"joint": name, "transition": max(force.getTransition() * unit, 1e-6)}
        shared["damping"] = force.getDamping() / unit
        for side, limit, stiffness in (
            (1, force.getUpperLimit(), force.getUpperStiffness()),
            (-1, force.getLowerLimit(), force.getLowerStiffness()),
        ):
            own = {"side": side, "limit": limit * unit, "stiffness": stiffness / unit}
            self.stops.append(shared | own)

    def _spring(self, force: Any) -> None:
        """Springs on one coordinate add up to one."""
        if (joint := self._skeleton.elements.get(self._coordinate(force))) is None:
            return  # its joint is refused
        keys = ("stiffness", "springref", "damping")
        stiffness, rest, damping = (float(joint.get(key, 0)) for key in keys)
        total = stiffness + force.getStiffness()
        rest = (stiffness * rest + force.getStiffness() * force.getRestLength()) / (total or 1)
        values = total, rest, damping + force.getViscosity()
        joint.attrib.update(zip(keys, map(repr, values), strict=True))

    def _smooth_contact(self, force: Any) -> None:
        keys = Sphere._fields[Sphere._fields.index("stiffness") : Sphere._fields.index("normal")]
        shapes = [force.getConnectee(socket) for socket in ("sphere", "half_space")]
        self._contacts(force, shapes, {key: getattr(force, f"get_{key}")() for key in keys})

    def _sudden_contact(self, force: Any) -> None:
        self._notices.append(f"{described(force)} is taken in its smooth form.")
        known = {shape.getName(): shape for shape in each(self._model, opensim.ContactGeometry)}
        listed, shapes, materials = force.getPropertyByName("contact_parameters"), [], []
        for own in _children(listed):
            for parameters in _children(own.getPropertyByName("objects")):
                geometry, helper = parameters.getPropertyByName("geometry"), opensim.PropertyHelper
                names = [helper.getValueString(geometry, i) for i in range(geometry.size())]
                shapes += [known[name.rpartition("/")[2]] for name in names]
                materials.append([number(parameters, key) for key in MATERIAL])
        if len(set(map(tuple, materials))) != 1:
            self._refused.append(f"{described(force)} does not have exactly one material")
            return
        slip = {"transition_velocity": force.getTransitionVelocity()}
        self._contacts(force, shapes, dict(zip(MATERIAL, materials[0], strict=True)) | slip | SHARP)

    def _contacts(self, force: Any, shapes: list[Any], material: dict[str, Any]) -> None:
        """Each sphere on each floor."""
        ground = self._model.getGround().getAbsolutePathString()
        spheres, floors = [], []
        for shape in map(opensim.ContactGeometry.safeDownCast, shapes):
            (body, pose), kind = placed(shape.getFrame()), shape.getConcreteClassName()
            place = pose[:3] @ [*shape.get_location().to_numpy(), 1]
            if kind == "ContactSphere" and body != ground:
                radius = opensim.ContactSphere.safeDownCast(shape).getRadius()
                spheres.append((shape.getName(), body.rpartition("/")[2], place, radius))
            elif kind == "ContactHalfSpace" and body == ground:
                turn = Rotation.from_euler("XYZ", shape.get_orientation().to_numpy())
                normal = (pose[:3, :3] @ turn.apply([-1, 0, 0])).round(12)
                floors.append({"normal": normal, "level": normal @ place})
            else:
                self._refused.append(
                    f"{described(force)} uses {described(shape)}, which is neither a sphere on a "
                    "body nor a half space on the ground"
                )
        self.spheres += [Sphere(*own, **material | floor) for own in spheres for floor in floors]


def _children(listed: Any) -> list[Any]:
    return [listed.getValueAsObject(index) for index in range(listed.size())]


def _muscle(actuators: ET.Element, muscle: Any, law: Law, lengths: np.ndarray) -> ET.Element:
    """MuJoCo's fields hold its sizes and its strength, but MuJoCo's law is never used."""
    lengths = lengths + np.array([-1e-6, 1e-6])
    sizes = [*(lengths - law["slack"]) / law["optimum"], law["peak"], 1, 0.5, 1.6, 10, 1.3, 1.4]
    return add(
        actuators,
        "general",
        name=muscle.getName(),
        tendon=muscle.getName(),
        lengthrange=lengths,
        dyntype="user",
        actdim=1 if muscle.get_ignore_tendon_compliance() else 2,
        gaintype="muscle",
        biastype="muscle",
        gainprm=sizes,
        biasprm=sizes,
    )
