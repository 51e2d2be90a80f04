"""A user's own loop over `make_body`."""

import runpy

import jax
import numpy as np
import pytest

import motorloop
from tests.motorloop.tiny import REPOSITORY


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(REPOSITORY / "examples" / "own_loop.py"))


def test_the_gradient_matches_finite_differences(example):
    body, random, key = example["body"], np.random.default_rng(0), jax.random.key(0)
    shapes = ((body.obs_size, 32), (32, body.action_size))
    weights = [np.float32(0.05 * random.normal(size=shape)) for shape in shapes]
    both = jax.jit(jax.value_and_grad(lambda w: example["loss"](w, key)[0]))
    slopes = both(weights)[1]
    for layer, slope in enumerate(slopes):
        # Along the gradient, where the difference stands furthest above float32's rounding.
        direction = 1e-3 * slope / np.linalg.norm(slope)
        moved = (
            [w + sign * direction if i == layer else w for i, w in enumerate(weights)]
            for sign in (1, -1)
        )
        ahead, behind = (both(one)[0] for one in moved)
        assert (ahead - behind) / 2 == pytest.approx(np.vdot(slope, direction), rel=0.01)


def test_first_episodes_are_whole_and_an_action_of_the_wrong_shape_is_refused(example):
    body = example["body"]
    state, seen = jax.jit(body.reset, static_argnums=1)(jax.random.key(0), 5)
    assert seen.obs.shape == (5, body.obs_size) and seen.moment.marker.shape == (5, 1, 3)
    assert (state.steps_left == body.episode_steps).all()
    with pytest.raises(motorloop.MotorloopError, match=r"shape \(5, 6\), not \(6,\)"):
        body.step(state, np.zeros(6))


@pytest.mark.long
def test_the_loop_learns_to_reach(example):
    assert example["train"](updates=1)[1] > 30 and example["train"]()[1] < 3
