"""OpenSim's bodies, joints, couplers and markers as MJCF.

Every axis of a joint becomes a hinge or a slide. One of them is each coordinate itself, and the
others follow a coordinate along a curve. The default pose is MJCF's `qpos0`.
"""

import xml.etree.ElementTree as ET
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np
import opensim
from scipy.spatial.transform import Rotation

from mjx_envs.bodies.curves import Curve
from mjx_envs.bodies.osim.document import add, quaternion
from mjx_envs.bodies.osim.functions import Function, number

X, Y, Z = np.eye(3)
_EULER = [(True, X, 0), (True, Y, 1), (True, Z, 2)]
# From the parent to the child: whether it turns, its direction, and which coordinate drives it.
PLAIN_JOINTS = {
    "WeldJoint": [],
    "PinJoint": [(True, Z, 0)],
    "SliderJoint": [(False, X, 0)],
    "UniversalJoint": _EULER[:2],
    "GimbalJoint": _EULER,
    "BallJoint": _EULER,
    "PlanarJoint": [(False, X, 1), (False, Y, 2), (True, Z, 0)],
    "FreeJoint": [(False, X, 3), (False, Y, 4), (False, Z, 5), *_EULER],
}
# MuJoCo needs every moving body to have a mass, and its own matrix of inertia to be invertible.
LEAST_MASS, LEAST_INERTIA, FOLLOWER_ARMATURE = 1e-12, 1e-14, 1e-10
MOST_JOINTS_IN_A_BODY = 6
HIDDEN = 5  # a group that is not drawn
BONE_WIDTH, BONE_COLOUR = 0.06, "0.85 0.82 0.75 1"


class Axis(NamedTuple):
    name: str
    turns: bool
    direction: np.ndarray
    coordinate: str | None
    function: Function


def each(model: Any, kind: Any) -> list[Any]:
    """The components of a kind, wherever they are in the model."""
    return [cast for part in model.getComponentsList() if (cast := kind.safeDownCast(part))]


def described(part: Any) -> str:
    return f"the {part.getConcreteClassName()} '{part.getName()}'"


def placed(frame: Any) -> tuple[str, np.ndarray]:
    """The path of the body that a frame is fixed to, and the frame's 4×4 pose in that body."""
    transform, pose = frame.findTransformInBaseFrame(), np.eye(4)
    pose[:3, :3] = [[transform.R().get(row, column) for column in range(3)] for row in range(3)]
    pose[:3, 3] = transform.p().to_numpy()
    return frame.findBaseFrame().getAbsolutePathString(), pose


class Skeleton:
    """Adds itself to `root`, and whatever it cannot convert to `refused`."""

    def __init__(self, model: Any, root: ET.Element, refused: list[str], notices: list[str]):
        self._refused, self._notices, self._root = refused, notices, root
        self.coordinates = {own.getName(): own for own in each(model, opensim.Coordinate)}
        self.locked = [name for name, own in self.coordinates.items() if own.getDefaultLocked()]
        self.couplers = self._couplers(model)  # {follower: (leader, function)}, leaders first
        self.defaults = self.completed(
            {n: c.getDefaultValue() for n, c in self.coordinates.items()}
        )
        self.elements: dict[str, ET.Element] = {}  # of the coordinates
        self.of_balls: set[str] = set()  # whose speeds in OpenSim are not their rates of change
        self.followers: dict[str, Curve] = {}
        self._equalities = add(root, "equality")
        self.bodies = {model.getGround().getAbsolutePathString(): add(root, "worldbody")}
        self._grow(model)
        if refused:
            return
        for name, (leader, function) in self.couplers.items():
            self._follow(name, leader, self._travel(function, leader, f"the coupler of '{name}'"))
        for name in self.locked:
            add(self._equalities, "joint", joint1=name, polycoef=np.zeros(5))
        for marker in each(model, opensim.Marker):
            self.add_site(marker.getName(), marker.getParentFrame(), marker.get_location())

    def completed(self, values: dict[str, float]) -> dict[str, float]:
        """With the coordinates that couplers dictate."""
        for name, (leader, function) in self.couplers.items():
            values = values | {name: function.value(values[leader])}
        return values

    def span(self, name: str) -> tuple[float, float]:
        """A coordinate's stated range, up to half a turn from its default and including that."""
        own, rest = self.coordinates[name], self.defaults[name]
        low, high = own.getRangeMin(), own.getRangeMax()
        return np.clip(low, rest - np.pi, rest), np.clip(high, rest, rest + np.pi)

    def add_site(self, name: str, frame: Any, location: Any, group: int = 0) -> None:
        body, pose = placed(frame)
        position = pose[:3] @ [*location.to_numpy(), 1]
        add(self.bodies[body], "site", name=name, pos=position, group=group)

    def _couplers(self, model: Any) -> dict[str, tuple[str, Function]]:
        found: dict[str, tuple[str, Function]] = {}
        for own in self.coordinates.values():
            if own.get_prescribed():
                self._refused.append(f"{described(own)} is a prescribed function of time")
        for constraint in each(model, opensim.Constraint):
            if not constraint.get_isEnforced():
                continue
            if not (coupler := opensim.CoordinateCouplerConstraint.safeDownCast(constraint)):
                self._refused.append(f"{described(constraint)} closes a loop")
                continue
            name, leaders = (
                coupler.getDependentCoordinateName(),
                coupler.getIndependentCoordinateNames(),
            )
            if leaders.getSize() != 1 or name in found:
                self._refused.append(f"{described(coupler)} makes '{name}' follow several others")
            elif name not in self.locked:
                function = Function.of(coupler.getFunction(), number(coupler, "scale_factor"))
                found[name] = leaders.get(0), function
        try:
            order = TopologicalSorter({name: [lead] for name, (lead, _) in found.items()})
            return {name: found[name] for name in order.static_order() if name in found}
        except CycleError as error:
            self._refused.append(f"the couplers of {', '.join(error.args[1][1:])} close a loop")
            return {}

    def _grow(self, model: Any) -> None:
        """Outward from the ground, which may lead through a joint from its child to its parent."""
        bodies = {body.getAbsolutePathString(): body for body in each(model, opensim.Body)}
        waiting = [
            (joint, placed(joint.getParentFrame()), placed(joint.getChildFrame()))
            for joint in each(model, opensim.Joint)
        ]
        while reached := [w for w in waiting if w[1][0] in self.bodies] or [
            w for w in waiting if w[2][0] in self.bodies
        ]:
            joint, (parent, on_parent), (child, on_child) = reached[0]
            waiting, axes = [w for w in waiting if w is not reached[0]], self._axes(joint)
            if parent not in self.bodies:
                parent, on_parent, child, on_child = child, on_child, parent, on_parent
                axes = [axis._replace(direction=-axis.direction) for axis in reversed(axes)]
            if child in self.bodies:
                self._refused.append(f"{described(joint)} closes a loop")
            else:
                ends = self.bodies[parent], on_parent, on_child
                self.bodies[child] = self._body(bodies[child], joint, axes, *ends)
        for body in self._root.iter("body"):
            _draw_bones(body)

    def _axes(self, joint: Any) -> list[Axis]:
        kind = joint.getConcreteClassName()
        own = [joint.get_coordinates(i).getName() for i in range(joint.numCoordinates())]
        if kind in PLAIN_JOINTS:
            self.of_balls.update(own[:3] * (kind in ("BallJoint", "FreeJoint")))
            return [
                Axis(own[i], turns, way, own[i], Function(float))
                for turns, way, i in PLAIN_JOINTS[kind]
            ]
        if not (custom := opensim.CustomJoint.safeDownCast(joint)):
            self._refused.append(f"{described(joint)} is of a kind that is not converted")
            return []
        axes = []
        for index in (3, 4, 5, 0, 1, 2):  # it slides along the parent's axes, and then turns
            axis = custom.getSpatialTransform().getTransformAxis(index)
            drivers, direction = axis.getCoordinateNamesInArray(), axis.getAxis().to_numpy()
            if drivers.getSize() > 1:
                self._refused.append(f"{described(joint)} has an axis of several coordinates")
                return []
            name = f"{joint.getName()}/{('rotation', 'translation')[index // 3]}{index % 3 + 1}"
            driver = drivers.get(0) if drivers.getSize() else None
            function = Function.of(axis.getFunction()) if axis.hasFunction() else Function(float)
            axes.append(
                Axis(name, index < 3, direction / np.linalg.norm(direction), driver, function)
            )
        return axes

    def _body(
        self,
        body: Any,
        joint: Any,
        axes: list[Axis],
        parent: ET.Element,
        pose: np.ndarray,
        on_child: np.ndarray,
    ) -> ET.Element:
        moving = []
        for axis in axes:
            if axis.coordinate:
                curve = self._travel(axis.function, axis.coordinate, described(joint))
                moving += [(axis, curve, pose)] * bool(curve.pieces[:, 1:].any())
            value, motion = (
                axis.function.value(self.defaults.get(axis.coordinate or "", 0.0)),
                np.eye(4),
            )
            if axis.turns:
                motion[:3, :3] = Rotation.from_rotvec(value * axis.direction).as_matrix()
            else:
                motion[:3, 3] = value * axis.direction
            pose = pose @ motion
        pose = pose @ np.linalg.inv(on_child)

        # A coordinate is best the axis that moves just as it does, and else one that turns.
        hosts = {}
        for axis, _, _ in sorted(moving, key=lambda m: (abs(_gearing(m[1])), m[0].turns)):
            hosts[axis.coordinate] = axis.name
        joints = ET.Element("body")
        for axis, curve, frame in moving:
            seen = np.linalg.solve(pose, frame)
            anchor = (seen if axis.turns else on_child)[:3, 3]
            place = {"type": "hinge" if axis.turns else "slide", "pos": anchor}
            direction, name = seen[:3, :3] @ axis.direction, str(axis.coordinate)
            if hosts[name] == axis.name:
                sign = _gearing(curve) or 1
                self._coordinate(add(joints, "joint", name=name, axis=sign * direction, **place))
                if _gearing(curve):
                    continue
                # A second joint on the same axis makes up the difference.
                curve.pieces[:, 1:3] -= np.column_stack(np.broadcast_arrays(curve.pieces[:, 0], 1))
            add(
                joints, "joint", name=axis.name, axis=direction, armature=FOLLOWER_ARMATURE, **place
            )
            self._follow(axis.name, name, curve)

        place = {"pos": pose[:3, 3], "quat": quaternion(pose[:3, :3])}
        if (extra := len(joints) - MOST_JOINTS_IN_A_BODY) > 0:
            parent, place = add(parent, "body", name=f"{body.getName()}/carrier", **place), {}
            add(parent, "inertial", pos=(0, 0, 0), mass=LEAST_MASS, diaginertia=[LEAST_INERTIA] * 3)
            parent.extend(joints[:extra])
        element = add(parent, "body", name=body.getName(), **place)
        self._inertia(element, body)
        element.extend(joints[max(extra, 0) :])
        return element

    def _coordinate(self, element: ET.Element) -> None:
        name = element.attrib["name"]
        own, self.elements[name] = self.coordinates[name], element
        low, high = own.getRangeMin(), own.getRangeMax()
        element.set("ref", repr(self.defaults[name]))
        # A range is no force in OpenSim, but it guides inverse kinematics.
        if low < high and max(-low, high) <= 2 * np.pi:
            element.attrib.update(range=f"{low!r} {high!r}", limited="false")

    def _inertia(self, element: ET.Element, body: Any) -> None:
        inertia = body.getInertia()
        (xx, yy, zz), (xy, xz, yz) = (
            inertia.getMoments().to_numpy(),
            inertia.getProducts().to_numpy(),
        )
        moments, axes = np.linalg.eigh([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
        moments = np.maximum(moments, LEAST_INERTIA)
        # No real body has one moment above the sum of the others, and MuJoCo refuses that.
        if (lack := moments[2] * (1 + 1e-12) - moments[:2].sum()) > 0:
            moments[:2] += lack / 2
        if lack > 1e-3 * moments[2]:
            self._notices.append(
                f"no real body has the inertia of '{body.getName()}'; its two smaller moments were "
                f"each raised by {lack / 2:.2g} kg m²."
            )
        mass, centre = max(body.getMass(), LEAST_MASS), body.getMassCenter().to_numpy()
        turn = quaternion(axes * np.linalg.det(axes))
        add(element, "inertial", pos=centre, quat=turn, mass=mass, diaginertia=moments)

    def _travel(self, function: Function, leader: str, owner: str) -> Curve:
        if curve := function.travel(self.defaults[leader], self.span(leader)):
            return curve
        self._refused.append(f"{owner} has a function that is not smooth")
        return Curve.polynomial([0.0, 1.0])

    def _follow(self, name: str, leader: str, curve: Curve) -> None:
        """The equality's quartic is only near the curve, and serves plain MuJoCo."""
        self.followers[name] = curve
        x = np.linspace(*np.add(self.span(leader), (-0.01, 0.01))) - self.defaults[leader]
        quartic = np.polynomial.polynomial.polyfit(x, curve.at(x)[0], 4)
        add(self._equalities, "joint", joint1=name, joint2=leader, polycoef=quartic)


def _gearing(curve: Curve) -> int:
    """1 or −1 for a straight line of that slope, and otherwise 0."""
    slope = curve.pieces[0, 2]
    return round(slope) * (curve.pieces.shape == (1, 3) and bool(abs(abs(slope) - 1) < 1e-12))


def _draw_bones(body: ET.Element) -> None:
    """To each child's origin or, at the end of a limb, through the centre of mass."""
    children = [
        np.array(child.get("pos", "0 0 0").split(), float) for child in body.findall("body")
    ]
    centre = np.array(body.findall("inertial")[0].attrib["pos"].split(), float)
    for end in children or [2 * centre]:
        if (length := np.linalg.norm(end)) > 1e-4:
            shape = {"type": "capsule", "fromto": [0, 0, 0, *end], "size": BONE_WIDTH * length}
            add(body, "geom", rgba=BONE_COLOUR, **shape)
