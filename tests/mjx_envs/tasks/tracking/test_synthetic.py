import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mjx_envs.core.errors import MotorloopError
from mjx_envs.tasks.tracking.synthetic import centre_out, cycling

PLANE = {"marker": "hand", "center": (0.1, 0.2, 0.3), "axes": ((1, 0, 0), (0, 0, 1))}
CYCLING = PLANE | {"radius": 0.04, "train_hz": [1, 1.25], "test_hz": [0.5]}
REACHING = PLANE | {
    "distance": 0.06,
    "duration": 0.4,
    "dwell": 0.2,
    "train_degrees": [0, 45, -90],
    "test_degrees": [22.5],
}


def labels(movements):
    return [(condition.name, condition.split) for condition in movements.conditions]


def test_conditions_are_named_by_their_value_with_training_first():
    assert labels(cycling(**CYCLING)) == [
        ("cycle_1hz", "train"),
        ("cycle_1.25hz", "train"),
        ("cycle_0.5hz", "test"),
    ]
    assert labels(centre_out(**REACHING)) == [
        ("reach_000", "train"),
        ("reach_045", "train"),
        ("reach_270", "train"),
        ("reach_022.5", "test"),
    ]


@given(st.floats(0.1, 20))
def test_a_cycle_is_the_circle_in_time_and_loops_without_a_seam(hz):
    signal = cycling(**CYCLING | {"train_hz": [hz], "test_hz": []}).conditions[0].markers
    assert signal.period == pytest.approx(1 / hz, rel=1e-12)
    assert signal.rate == pytest.approx(1000, rel=0.02)
    looped = np.tile(signal.values[:, 0], (3, 1))
    phase = 2 * np.pi * hz * np.arange(len(looped)) / signal.rate
    circle = [0.1 + 0.04 * np.cos(phase), np.full_like(phase, 0.2), 0.3 + 0.04 * np.sin(phase)]
    np.testing.assert_allclose(looped.T, circle, atol=1e-12)


@given(st.floats(-360, 360), st.floats(0.2, 2), st.just(0) | st.floats(0, 1))
def test_a_reach_has_minimum_jerk_and_then_dwells(degrees, duration, dwell):
    changes = {"train_degrees": [degrees], "test_degrees": [], "duration": duration, "dwell": dwell}
    signal = centre_out(**REACHING | changes).conditions[0].markers
    offset = signal.values[:, 0] - PLANE["center"]
    time = np.arange(len(offset)) / signal.rate
    goal = 0.06 * np.array([np.cos(np.radians(degrees)), 0, np.sin(np.radians(degrees))])

    assert time[-1] == pytest.approx(duration + dwell, abs=1e-3)
    assert not offset[0].any()
    np.testing.assert_allclose(offset[-1], goal, atol=1e-12)
    tau = np.minimum(time / duration, 1)
    bell = np.outer(30 * tau**2 * (1 - tau) ** 2 / duration, goal)
    np.testing.assert_allclose(np.gradient(offset, time, axis=0), bell, atol=2e-4)


@pytest.mark.parametrize(
    ("axes", "recorded"),
    [
        (((1, 0, 0), (0, 1, 0)), [True, True, False]),
        (((0, 0, -1), (0, 1, 0)), [False, True, True]),
        (((0.707, 0, 0.707), (-0.707, 0, 0.707)), [True, False, True]),
        (((1, 0, 0), (0, 0.6, 0.8)), [True, True, True]),
    ],
)
def test_recorded_axes_are_those_along_which_the_marker_moves(axes, recorded):
    movements = cycling(**CYCLING | {"axes": axes})
    assert movements.marker_names == ("hand",)
    assert movements.recorded_axes.tolist() == [recorded]
    assert (np.ptp(movements.conditions[0].markers.values, axis=0) > 0).tolist() == [recorded]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"axes": ((1, 0, 0), (0.6, 0.8, 0))}, "right angles"),
        ({"axes": ((2, 0, 0), (0, 1, 0))}, "unit length"),
        ({"axes": ((np.nan, 0, 0), (0, 1, 0))}, "unit length"),
        ({"axes": ((1, 0, 0), (0, 1))}, "two vectors"),
        ({"center": (0, 0)}, "center"),
        ({"center": (0, np.inf, 0)}, "center"),
        ({"radius": 0}, "radius"),
        ({"train_hz": []}, "at least one training"),
        ({"train_hz": [0]}, "frequency"),
        ({"test_hz": [np.nan]}, "frequency"),
        ({"test_hz": [1.0]}, "cycle_1hz is listed more than once"),
    ],
)
def test_bad_cycling_is_refused(change, words):
    with pytest.raises(MotorloopError, match=words):
        cycling(**CYCLING | change)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"distance": -0.06}, "distance"),
        ({"duration": 0}, "duration"),
        ({"dwell": -0.1}, "dwell"),
        ({"train_degrees": [np.inf]}, "direction"),
        ({"test_degrees": [360]}, "reach_000 is listed more than once"),
    ],
)
def test_bad_reaching_is_refused(change, words):
    with pytest.raises(MotorloopError, match=words):
        centre_out(**REACHING | change)
