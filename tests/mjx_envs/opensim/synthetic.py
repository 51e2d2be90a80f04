"""Small synthetic models, written through OpenSim's own interface."""

import numpy as np
import opensim
from opensim import Vec3

JOINTS = ("Free", "Ball", "Gimbal", "Universal", "Planar", "Slider", "Pin", "Weld", "Custom")
MUSCLES = ("Thelen2003Muscle", "Millard2012EquilibriumMuscle", "DeGrooteFregly2016Muscle")


def saved(model, path):
    model.finalizeConnections()
    model.printToXML(str(path))
    return path


def spline(rng, size, kind=opensim.SimmSpline):
    curve, knots = kind(), np.linspace(-2.2, 1.2, 7)
    for x, y in zip(knots, size * np.sin(knots + rng.uniform(0, 6)), strict=True):
        curve.addPoint(x, y + size * rng.normal(0, 0.05))
    curve.thisown = False  # OpenSim takes some functions over
    return curve


def drive(transform, index, coordinate, function, direction=None):
    axis, names = transform.updTransformAxis(index), opensim.ArrayStr()
    if coordinate:
        names.append(coordinate)
    axis.setCoordinateNames(names)
    axis.set_function(function)
    if direction is not None:
        axis.setAxis(Vec3(*direction))


def tangle(path, seed, kinds=JOINTS):
    """A random tree with each kind of joint, one that is reversed, couplers, a lock and springs."""
    rng, model = np.random.default_rng(seed), opensim.Model()

    def vector(size):
        return Vec3(*rng.normal(0, size, 3))

    frames = [model.getGround()]
    for kind in kinds:
        inertia = opensim.Inertia(*rng.uniform(0.02, 0.03, 3), *rng.uniform(-0.003, 0.003, 3))
        body = opensim.Body(f"on_{kind}", rng.uniform(0.5, 2), vector(0.05), inertia)
        if kind == "Slider":  # the pin comes next, and carries a mass
            body = opensim.Body("massless", 0, Vec3(0), opensim.Inertia(0))
        model.addBody(body)
        ends, more = [frames[-1 if kind == "Pin" else rng.integers(len(frames))], body], []
        if kind == "Universal":
            ends.reverse()
        if kind == "Custom":
            more = [transform := opensim.SpatialTransform()]
            polynomial = opensim.PolynomialFunction(opensim.Vector([0.1, -0.2, 0.7, 0.1]))
            drive(transform, 0, "bend", opensim.LinearFunction(-1, 0.2), (0.6, 0.8, 0))
            drive(transform, 1, "bend", spline(rng, 0.2))
            drive(transform, 2, "twist", polynomial)
            drive(transform, 3, "bend", opensim.MultiplierFunction(spline(rng, 0.03), 1.2))
            drive(transform, 4, "twist", spline(rng, 0.02, opensim.PiecewiseLinearFunction))
            drive(transform, 5, "bend", opensim.LinearFunction(0.02, 0.01))
        places = [x for end in ends for x in (end, vector(0.1), vector(1))]
        joint = getattr(opensim, f"{kind}Joint")(kind, *places, *more)
        for index in range(joint.numCoordinates()):
            joint.upd_coordinates(index).setDefaultValue(rng.uniform(-0.3, 0.3))
        model.addJoint(joint)
        frames.append(body)
    model.addMarker(opensim.Marker("tip", frames[-1], vector(0.1)))
    model.finalizeFromProperties()

    def coordinate(joint, index=0):
        return model.updJointSet().get(joint).upd_coordinates(index)

    coupler, leaders = opensim.CoordinateCouplerConstraint(), opensim.ArrayStr()
    leaders.append(coordinate("Pin").getName())
    coupler.setIndependentCoordinateNames(leaders)
    coupler.setDependentCoordinateName("twist")
    coupler.setFunction(spline(rng, 0.5))
    model.addConstraint(coupler)
    coordinate("Universal", 1).setDefaultLocked(True)
    model.addForce(opensim.CoordinateLimitForce("bend", 5, 0.2, -5, 0.3, 0.002, 10))
    spring = opensim.SpringGeneralizedForce(coordinate("Slider").getName())
    spring.setStiffness(30), spring.setRestLength(0.1), spring.setViscosity(2)
    model.addForce(spring)
    motor = opensim.CoordinateActuator(coordinate("Pin").getName())
    (
        motor.setName("motor"),
        motor.setOptimalForce(3),
        motor.setMinControl(-1),
        motor.setMaxControl(1),
    )
    model.addForce(motor)
    return saved(model, path)


def leg(muscles=MUSCLES):
    """It hangs from a hip, and its knee slides as it bends. Each kind of muscle takes its turn."""
    rng, model = np.random.default_rng(0), opensim.Model()
    ground, down = model.getGround(), Vec3(0, -0.4, 0)
    thigh, shank = (
        opensim.Body(
            name, mass, Vec3(0, -0.2, 0), opensim.Inertia(*mass * np.array([15, 3, 15]) / 1e3)
        )
        for name, mass in (("thigh", 5.0), ("shank", 3.0))
    )
    knee, zero = opensim.SpatialTransform(), Vec3(0)
    drive(knee, 0, "knee", opensim.LinearFunction(1, 0), (0, 0, 1))
    drive(knee, 1, None, opensim.Constant(0), (0, 1, 0))
    drive(knee, 2, None, opensim.Constant(0), (1, 0, 0))
    drive(knee, 3, "knee", spline(rng, 0.005))
    drive(knee, 4, "knee", spline(rng, 0.005))
    joints = (
        opensim.PinJoint("hip_joint", ground, Vec3(0, 0.8, 0), zero, thigh, zero, zero),
        opensim.CustomJoint("knee_joint", thigh, down, zero, shank, zero, zero, knee),
    )
    for body, joint, name, rest in zip(
        (thigh, shank), joints, ("hip", "knee"), (0.2, -0.4), strict=True
    ):
        joint.finalizeFromProperties()
        own = joint.upd_coordinates(0)
        own.setName(name), own.setDefaultValue(rest)
        own.setRangeMin(rest - 0.9), own.setRangeMax(rest + 0.9)
        model.addBody(body), model.addJoint(joint)
    routes = {
        "hip_flexor": (0.12, 0.14, (ground, 0.06, 0.85), (thigh, 0.03, -0.2)),
        "hamstring": (0.2, 0.32, (ground, -0.06, 0.82), (shank, -0.04, -0.08)),
        "vastus": (0.1, 0.22, (thigh, 0.04, -0.15), (thigh, 0.06, -0.39), (shank, 0.05, -0.05)),
        "gluteus": (0.12, 0.16, (ground, -0.07, 0.86), (thigh, -0.03, -0.2)),
    }
    for index, (name, (fibre, tendon, *points)) in enumerate(routes.items()):
        muscle = getattr(opensim, muscles[index % len(muscles)])()
        muscle.setName(name), muscle.setMaxIsometricForce(600)
        muscle.setOptimalFiberLength(fibre), muscle.setTendonSlackLength(tendon)
        muscle.setPennationAngleAtOptimalFiberLength(0.1 * index)
        for number, (body, x, y) in enumerate(points):
            muscle.addNewPathPoint(f"{name}{number}", body, Vec3(x, y, 0))
        model.addForce(muscle)
    if len(muscles) > 1:
        rigid = opensim.Millard2012EquilibriumMuscle("rigid", 300, 0.15, 0.17, 0.3)
        rigid.set_ignore_tendon_compliance(True)
        rigid.addNewPathPoint("from", thigh, Vec3(-0.03, -0.15, 0))
        rigid.addNewPathPoint("to", shank, Vec3(-0.04, -0.08, 0))
        model.addForce(rigid)
    model.addMarker(opensim.Marker("ankle", shank, down))
    return model


def ball(path, sudden=False):
    """A free body with a sphere off its centre, above a floor that slopes."""
    model, zero = opensim.Model(), Vec3(0)
    body = opensim.Body("foot", 1.5, zero, opensim.Inertia(0.004, 0.005, 0.006))
    joint = opensim.PlanarJoint("plane", model.getGround(), zero, zero, body, zero, zero)
    model.addBody(body), model.addJoint(joint)
    floor = opensim.ContactHalfSpace(Vec3(0, 0.01, 0), Vec3(0, 0, -1.5), model.getGround(), "floor")
    sphere = opensim.ContactSphere(0.04, Vec3(0.02, -0.03, 0), body, "heel")
    model.addContactGeometry(floor), model.addContactGeometry(sphere)
    if sudden:
        force = opensim.HuntCrossleyForce()
        force.addGeometry("floor"), force.addGeometry("heel")
        force.setStiffness(1e6), force.setDissipation(2), force.setStaticFriction(0.9)
        (
            force.setDynamicFriction(0.7),
            force.setViscousFriction(0.5),
            force.setTransitionVelocity(0.1),
        )
    else:
        force = opensim.SmoothSphereHalfSpaceForce("touch", sphere, floor)
        force.set_stiffness(1e6), force.set_dissipation(2), force.set_static_friction(0.9)
        force.set_dynamic_friction(0.7), force.set_viscous_friction(0.5)
        force.set_transition_velocity(0.1)
    model.addForce(force)
    model.finalizeFromProperties()
    motor = opensim.ActivationCoordinateActuator()
    motor.set_default_activation(0)
    motor.set_coordinate(joint.get_coordinates(0).getName()), motor.setName("roll")
    model.addForce(motor)
    return saved(model, path)
