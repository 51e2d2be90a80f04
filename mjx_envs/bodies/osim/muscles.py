"""Each of OpenSim's kinds of muscle as the parameters and curves of `Hill`.

The formulas are Thelen's (2003) and Schutte's (1993), as OpenSim has them. The other kinds give
their curves themselves.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import opensim

from mjx_envs.bodies.curves import Curve
from mjx_envs.bodies.osim.functions import Function, approximated, number

LENGTHS, VELOCITIES = np.linspace(0.005, 2.5, 500), np.arange(-400, 401) / 400
STRAINS = np.append(0, np.geomspace(2e-4, 2, 600))
MOST_FORCE = 8  # a curve is followed up to this many times the isometric force, and then straight
LEAST_DAMPING = 1e-4  # so that fibres with no activation still have a speed
LEAST_TENDON = 1e-3  # of the fibres' length
LEAST_FIBRE = 1e-4  # likewise. Thelen's fibres pull until they have no length left.
AT_ONCE = 1e6  # a rate of activation, a second
SCHUTTE_TIMING = {"time_scale": 0.1, "activation1": 7.667, "activation2": 1.459854}

Law = dict[str, Any]


def _first_order(muscle: Any) -> Law:
    return {
        "rise": 1 / muscle.get_activation_time_constant(),
        "fall": 1 / muscle.get_deactivation_time_constant(),
    }


def _thelen(muscle: Any) -> Law:
    muscle = opensim.Thelen2003Muscle.safeDownCast(muscle)
    shape, most, width = muscle.get_Af(), muscle.get_Flen(), muscle.get_KshapeActive()
    steepness, stretch = muscle.get_KshapePassive(), muscle.get_FmaxMuscleStrain()
    strain, half = muscle.get_FmaxTendonStrain(), (most - 1) / (2 + 2 / shape)
    top = most * muscle.get_fv_linear_extrap_threshold()
    straight_from = half * (top - 1) / (most - top)
    toe = strain * 99 * np.e**3 / (166 * np.e**3 - 67)

    def velocity(v: float) -> float:
        if v <= 0:
            return (1 + v) / (1 - v / shape)
        if v < straight_from:
            return (most * v + half) / (v + half)
        return top + (v - straight_from) * half * (most - 1) / (straight_from + half) ** 2

    def tendon(e: float) -> float:
        if e < toe:
            return 0.33 * np.expm1(3 * e / toe) / np.expm1(3)
        return 0.33 + 0.67 * (e - toe) / (strain - toe)

    return _first_order(muscle) | {
        "sluggishness": 0.75,
        "least_activation": muscle.get_minimum_activation(),
        "shortest": muscle.getMinimumFiberLength() / muscle.getOptimalFiberLength(),
        "active": lambda x: np.exp(-((x - 1) ** 2) / width),
        "passive": lambda x: np.expm1(steepness * max(x - 1, 0) / stretch) / np.expm1(steepness),
        "velocity": velocity,
        "tendon": tendon,
    }


def _millard(muscle: Any) -> Law:
    muscle = opensim.Millard2012EquilibriumMuscle.safeDownCast(muscle)
    tendon = muscle.getTendonForceLengthCurve()
    return _first_order(muscle) | {
        "damping": muscle.getFiberDamping(),
        "least_activation": muscle.getMinimumActivation(),
        "shortest": muscle.getMinimumFiberLength() / muscle.getOptimalFiberLength(),
        "active": muscle.getActiveForceLengthCurve().calcValue,
        "passive": muscle.getFiberForceLengthCurve().calcValue,
        "velocity": muscle.getForceVelocityCurve().calcValue,
        "tendon": lambda e: tendon.calcValue(1 + e),
    }


def _de_groote(muscle: Any) -> Law:
    muscle = opensim.DeGrooteFregly2016Muscle.safeDownCast(muscle)
    return _first_order(muscle) | {
        "damping": muscle.get_fiber_damping(),
        "blend": muscle.get_activation_dynamics_smoothing(),
        "active": muscle.calcActiveForceLengthMultiplier,
        "passive": muscle.calcPassiveForceMultiplier,
        "velocity": muscle.calcForceVelocityMultiplier,
        "tendon": lambda e: muscle.calcTendonForceMultiplier(1 + e),
    }


def _schutte(muscle: Any) -> Law:
    """Python has no class for it, so it is read by the names of its properties."""

    def curve(name: str) -> Callable[[float], float]:
        given = muscle.getPropertyByName(f"{name}_force_length_curve").getValueAsObject()
        return Function.of(opensim.Function.safeDownCast(given)).value

    timing = {key: number(muscle, key) for key in SCHUTTE_TIMING}
    is_timed = timing["time_scale"] > 0 and timing["activation2"] > 0
    scale, first, second = (timing if is_timed else SCHUTTE_TIMING).values()
    is_usual = muscle.getPropertyByName("passive_force_length_curve").getValueIsDefault()
    half = 0.13 * 0.15 / 1.15
    return {
        "untimed": not is_timed,
        "speed": 1 / scale,
        "damping": number(muscle, "damping"),
        "rise": second / scale,
        "fall": second / scale,
        "boost": first / scale,
        "slowing": 0.0,
        "active": curve("active"),
        "passive": (lambda x: np.exp(8 * x - 12)) if is_usual else curve("passive"),
        "velocity": lambda v: (1 + v) / (1 - v / 0.15) if v < 0 else (1.4 * v + half) / (v + half),
        "tendon": curve("tendon"),
    }


KINDS = {
    "Thelen2003Muscle": _thelen,
    "Millard2012EquilibriumMuscle": _millard,
    "DeGrooteFregly2016Muscle": _de_groote,
    "Schutte1993Muscle_Deprecated": _schutte,
}


class Laws:
    """Muscles name their curves by their places in `curves`, since most have the same ones."""

    def __init__(self) -> None:
        self.curves: list[Curve] = []
        self.untimed: list[str] = []  # the muscles that OpenSim itself could not simulate
        self._known: dict[tuple[str, bytes], int] = {}

    def of(self, muscle: Any) -> Law:
        optimum = muscle.getOptimalFiberLength()
        height = np.sin(muscle.getPennationAngleAtOptimalFiberLength())
        law = dict.fromkeys(("sluggishness", "damping", "least_activation", "boost", "blend"), 0.0)
        law |= {"speed": muscle.getMaxContractionVelocity(), "slowing": 1.0}
        law |= {"shortest": max(0.01, height / np.sqrt(0.99))}
        own: Law = law | KINDS[muscle.getConcreteClassName()](muscle)
        self.untimed += [muscle.getName()] * own.pop("untimed", False)
        if muscle.get_ignore_activation_dynamics():
            own |= {"rise": AT_ONCE, "fall": AT_ONCE}
        tendon = own.pop("tendon")
        return own | {
            "peak": muscle.getMaxIsometricForce(),
            "optimum": optimum,
            "slack": max(muscle.getTendonSlackLength(), LEAST_TENDON * optimum),
            "height": height,
            "shortest": np.sqrt(max(own["shortest"] ** 2 - height**2, LEAST_FIBRE**2)),
            "damping": max(own["damping"], LEAST_DAMPING),
            "active": self._curve("active", LENGTHS, own["active"]),
            "passive": self._curve("passive", LENGTHS, own["passive"]),
            "velocity": self._curve("velocity", VELOCITIES, own["velocity"]),
            "strain": self._curve("strain", STRAINS, tendon),
        }

    def _curve(self, kind: str, x: np.ndarray, function: Callable[[float], float]) -> int:
        y = np.array([function(place) for place in x.tolist()])
        if (key := (kind, y.tobytes())) not in self._known:
            self._known[key] = len(self.curves)
            kept = np.maximum.accumulate(y) < MOST_FORCE
            self.curves.append(_fitted(kind, x[kept], y[kept]))
        return self._known[key]


def _fitted(kind: str, x: np.ndarray, y: np.ndarray) -> Curve:
    if kind == "active":
        return approximated(x, y, 0.0004)
    if kind == "passive":  # a faint force still steers a limp limb
        return approximated(x, y, 0.0001 + 0.001 * np.abs(y))
    if kind == "velocity":
        return approximated(x, np.maximum.accumulate(y), 0.0003 + 0.005 * np.abs(x), rising=True)
    forces, first = np.unique(np.maximum.accumulate(np.append(0, y[1:])), return_index=True)
    kept = (forces == 0) | (forces > 1e-4)
    forces, strains = forces[kept], x[first[kept]]
    return approximated(forces, strains, 0.002 * np.interp(1, forces, strains), rising=True)
