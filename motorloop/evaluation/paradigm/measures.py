"""What the field measures in one reach, on plain arrays in SI units. None means it has none."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from motorloop.evaluation.sampling import resample

THRESHOLD = 0.1  # of a peak: where a movement or a response begins or ends, and a peak counts
LEAST_TRAVEL = 0.1  # of the distance to the goal; a hand that stays nearer has made no reach
OUTWARD = 0.8  # of that distance, over which lateral error is measured
STRETCH_SECONDS = 0.03  # after a push, before the controller can have changed much
RESPONSE_WINDOW = (-0.05, 0.3)  # s

Trial = Mapping[str, Any]
Measures = dict[str, Any]


def _crossing(values: np.ndarray, row: int, level: float) -> float:
    """The fractional row, between `row` and the next, at which `values` pass `level`."""
    return row + (level - values[row]) / (values[row + 1] - values[row])


def movement_rows(speed: np.ndarray, first: int) -> tuple[float, int, float]:
    """The start, the fastest row from `first` on, and the end of the movement around that."""
    peak = first + int(speed[first:].argmax())
    level = THRESHOLD * speed[peak]
    slow = np.flatnonzero(speed < level)
    before, after = slow[slow < peak], slow[slow > peak]
    start = _crossing(speed, before[-1], level) if before.size else 0.0
    return start, peak, _crossing(speed, after[0] - 1, level) if after.size else len(speed) - 1.0


def _at(values: np.ndarray, row: float) -> np.ndarray:
    return resample(values, np.array([row]))[0]


def kinematics(trial: Trial, period: float) -> Measures:
    """Speeds and angles are the hand's. Errors are the cursor's, and positive to the left."""
    from scipy.signal import find_peaks  # late, because the command line imports this module

    hand, cursor, left, forward = (trial[key] for key in ("hand", "cursor", "left", "forward"))
    go = int(np.clip(trial["go"] / period, 0, len(hand) - 1))
    found: Measures = {"final_error_mm": 1000 * np.linalg.norm(cursor[-1] - trial["target"][-1])}
    travel = np.linalg.norm(hand[go:] - hand[go], axis=-1).max()
    distance = np.linalg.norm(trial["goal"] - trial["start"])
    if travel < LEAST_TRAVEL * distance:
        return found
    speed = np.linalg.norm(trial["velocity"], axis=-1)
    start, peak, end = movement_rows(speed, go)
    ahead, lateral = ((cursor[go:] - trial["start"]) @ axis for axis in (forward, left))
    # A hook around the goal is a correction, and may bend further the other way.
    lateral = lateral[: 1 + np.argmax(ahead >= min(OUTWARD * distance, ahead.max()))]
    heading = hand[peak] - hand[go]
    miss = _at(cursor, end) - trial["goal"] - trial["goal_jump"]
    is_near = np.linalg.norm(cursor - trial["target"][-1], axis=-1) < THRESHOLD * distance
    reaching = speed[go : 1 + max(int(end), is_near.argmax() if is_near.any() else len(speed))]
    return found | {
        "reaction_time_ms": 1000 * (start * period - trial["go"]),
        "movement_time_ms": 1000 * (end - start) * period,
        "peak_speed_mm_s": 1000 * speed[peak],
        "speed_peaks": len(find_peaks(reaching, prominence=THRESHOLD * speed[peak])[0]),
        "lateral_error_mm": 1000 * lateral[np.abs(lateral).argmax()],
        "hand_angle_deg": np.degrees(np.arctan2(heading @ left, heading @ forward)),
        "endpoint_forward_mm": 1000 * miss @ forward,
        "endpoint_left_mm": 1000 * miss @ left,
    }


def channel_forces(trial: Trial, curl: float) -> tuple[np.ndarray, np.ndarray]:
    """Leftwards: the hand's force on the wall, and the force that would cancel the field."""
    return -trial["force"] @ trial["left"], -curl * trial["velocity"] @ trial["forward"]


def adaptation_index(trial: Trial, curl: float, period: float) -> float:
    """The slope of the one force on the other during the movement, through the origin."""
    speed = np.linalg.norm(trial["velocity"], axis=-1)
    start, _, end = movement_rows(speed, int(np.clip(trial["go"] / period, 0, len(speed) - 1)))
    pressed, ideal = (x[int(np.ceil(start)) : int(end) + 1] for x in channel_forces(trial, curl))
    return float(pressed @ ideal / (ideal @ ideal))


def response_times(timestep: float) -> np.ndarray:
    """The middles of the physics steps around a perturbation's onset."""
    first, last = np.round(np.divide(RESPONSE_WINDOW, timestep))
    return (np.arange(first, last) + 0.5) * timestep


def _held(commands: np.ndarray, seconds: np.ndarray, period: float) -> np.ndarray:
    """Commands as they act at those times, and NaN outside the trial."""
    rows = np.floor(seconds / period).astype(int)
    is_inside = (rows >= 0) & (rows < len(commands))
    return np.where(is_inside[:, None], commands[rows * is_inside], np.nan)


def responses(
    trial: Trial,
    epochs: Mapping[str, tuple[float, float]],
    lengths: np.ndarray | None,
    period: float,
    timestep: float,
) -> tuple[Measures, np.ndarray]:
    """Mean responses by epoch, and their course at `response_times`.

    After a push, give the muscles' optimal `lengths`: each muscle then counts by how much it was
    stretched. Otherwise the response is the root mean square over all muscles.
    """
    onset = trial["onset"]
    weights = None
    if lengths is not None:
        stretch = np.maximum(_at(trial["stretch"], (onset + STRETCH_SECONDS) / period) / lengths, 0)
        weights = stretch / stretch.sum() if stretch.any() else None

    def pooled(values: np.ndarray) -> np.ndarray:
        return np.sqrt(np.mean(values**2, -1)) if weights is None else values @ weights

    found: Measures = {"perturbation_ms": 1000 * (onset - trial["go"]), "muscles": {}}
    for name, (start, end) in epochs.items():
        steps = np.arange(
            round(start / timestep), max(round(end / timestep), round(start / timestep) + 1)
        )
        means = _held(trial["response"], onset + (steps + 0.5) * timestep, period).mean(0)
        found[name], found["muscles"][name] = pooled(means), means
    times = response_times(timestep)
    course = _held(trial["response"], onset + times, period)
    size = np.nan_to_num(np.linalg.norm(course, axis=-1))
    if size.any():
        found["response_onset_ms"] = 1000 * (
            times[(size > THRESHOLD * size.max()).argmax()] - timestep / 2
        )
    return found, pooled(course)


def scatter_mm(endpoints: Mapping[Any, list[tuple[float, float]]]) -> float | None:
    """The root mean square distance of endpoints from their own condition's mean, unbiased."""
    groups = [np.array(points) for points in endpoints.values()]
    freedom = sum(len(points) - 1 for points in groups)
    squares = sum(np.sum((points - points.mean(0)) ** 2) for points in groups)
    return float(np.sqrt(squares / freedom)) if freedom else None
