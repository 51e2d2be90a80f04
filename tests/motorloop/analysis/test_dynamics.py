import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st

from motorloop import MotorloopError
from motorloop.analysis import _tangling as tangle
from motorloop.analysis import align, fixed_points, jpca, tangling

DT = 0.002
TIME = np.arange(500) * DT


def circle(hz):
    return np.c_[np.cos(2 * np.pi * hz * TIME), np.sin(2 * np.pi * hz * TIME)]


@given(st.integers(0, 2**32 - 1))
def test_jpca_finds_two_rotations_however_they_are_embedded(seed):
    embedding = np.linalg.qr(np.random.default_rng(seed).normal(size=(9, 4)))[0]
    found = jpca({0: np.c_[2 * circle(1), circle(3)] @ embedding.T}, DT)
    np.testing.assert_allclose(found.frequencies, [3, 1], rtol=1e-3)
    np.testing.assert_allclose(found.variance, [0.2, 0.8], rtol=1e-3)
    np.testing.assert_allclose(embedding[:, :2].T @ found.planes[0], 0, atol=1e-3)
    assert found.rotation_r2 == pytest.approx(1)
    assert (np.diff(np.unwrap(np.angle(found.projections[0] @ [1, 1j]))) > 0).all()


def test_decay_is_linear_but_not_a_rotation():
    decays = {i: np.exp(-5 * TIME)[:, None] * v for i, v in enumerate([*np.eye(2), *-np.eye(2)])}
    shared = {name: values + circle(2) for name, values in decays.items()}
    found = jpca(shared, DT, subtract_mean=True)
    assert (found.rotation_r2, found.linear_r2) == pytest.approx((0, 1), abs=1e-6)


def test_tangling_of_a_circle_has_a_closed_form(monkeypatch):
    monkeypatch.setattr(tangle, "PAIRS_AT_ONCE", 30_000)
    # The worst pair is across a diameter: (2ω)² / (2² + 0.1).
    np.testing.assert_allclose(tangling({0: circle(1)}, DT)[0], (4 * np.pi) ** 2 / 4.1, rtol=1e-3)
    # Two directions on one circle meet in the same state.
    opposed = tangling({0: circle(1), 1: circle(-1)}, DT)
    assert np.median(opposed[1]) == pytest.approx((4 * np.pi) ** 2 / 0.1, rel=1e-2)


def test_a_bistable_unit_has_two_attractors_and_a_saddle():
    gains = jnp.array([2.0, 0.5])
    starts = np.c_[np.linspace(-1, 1, 9), np.ones(9)]
    found = sorted(fixed_points(lambda h: jnp.tanh(gains * h), starts), key=lambda p: p.state[0])
    root = scipy.optimize.brentq(lambda h: np.tanh(2 * h) - h, 0.1, 2)
    states = [[-root, 0], [0, 0], [root, 0]]
    np.testing.assert_allclose([point.state for point in found], states, atol=1e-5)
    assert [point.stable for point in found] == [True, False, True]
    np.testing.assert_allclose(found[1].eigenvalues, [2, 0.5], atol=1e-5)
    np.testing.assert_allclose(found[2].eigenvalues, [0.5, 2 * (1 - root**2)], atol=1e-4)


def test_a_slow_point_is_not_a_fixed_point():
    assert fixed_points(lambda h: h + h**2 + 0.01, [[0.5]]) == []


def test_alignment_interpolates_and_drops_trials_without_the_event():
    ramp = np.arange(11.0)[:, None]
    events = {"early": 0.25, "late": 0.7, "catch": np.nan}
    time, traces = align(dict.fromkeys(events, ramp), events, 0.1)
    np.testing.assert_allclose(time, np.arange(-2, 4) / 10)
    assert list(traces) == ["early", "late"]
    np.testing.assert_allclose(traces["early"][:, 0], 2.5 + np.arange(-2, 4))
    assert len(align({0: ramp}, {0: 0.5}, 0.1, (-0.1, 0.2)).time) == 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jpca({0: circle(1)[:, :1]}, DT), "2 or more dimensions"),
        (lambda: jpca({0: circle(1)}, DT, subtract_mean=True), "2 or more conditions"),
        (lambda: tangling({0: circle(1)}, 0), "dt must be"),
        (lambda: align({0: circle(1)}, {0: np.nan}, DT), "no trial"),
        (lambda: align({0: circle(1)}, {0: 0.1}, DT, (-0.2, 0.2)), "cover only -0.1 to"),
        (lambda: fixed_points(jnp.tanh, [1.0]), r"needs \[points, units\]"),
        (lambda: fixed_points(jnp.sum, [[1.0]]), "into shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(MotorloopError, match=message):
        call()
