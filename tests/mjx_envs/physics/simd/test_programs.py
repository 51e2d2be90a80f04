"""Compiled functions and their gradients, against JAX's own and NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mjx_envs.physics.simd import Batched, differentiated_as, each, factorise, settle, substitute
from mjx_envs.physics.simd.constructs import trace
from mjx_envs.physics.simd.flatten import flatten, joined
from mjx_envs.physics.simd.graph import Graph
from mjx_envs.physics.simd.schedule import schedule

ENVS = 11
OPERATIONS = [
    lambda a, b, c: a + b,
    lambda a, b, c: a - b * c,
    lambda a, b, c: -a * b - c,
    lambda a, b, c: a / (1 + b**2),
    lambda a, b, c: jnp.sqrt(1 + a * a) ** 1.5 / (2 + jnp.abs(b)) ** 2,
    lambda a, b, c: jnp.sin(a) * jnp.cos(b),
    lambda a, b, c: jnp.arctan2(a + 0.321, b - 0.123),
    lambda a, b, c: jnp.where((a < b) & ~(c >= 0.3) | (a > 0.9), b, -c),
    lambda a, b, c: a * jnp.where(a > 0.1, b < c, (b > 0.2) != (c > 0.4)),
    lambda a, b, c: jax.lax.stop_gradient(a) * b + jnp.any(c > 0.5),
    lambda a, b, c: jnp.concatenate([a[1::2], b[::-1][:2]]),
    lambda a, b, c: a[np.array([3, 0, 0, 2])] + b.sum(),
    lambda a, b, c: (a.reshape(2, 2).T @ b.reshape(2, 2)).ravel(),
    lambda a, b, c: each(lambda a, b, c: jnp.sin(a) * b + c, a, b, c),
    lambda a, b, c: each(
        lambda a, b: a * b[::-1], jnp.stack([a[:2], a[:2]]), jnp.stack(jnp.split(b, 2))
    ).ravel(),
]


def random_function(seed, length):
    """It mixes its arguments with constants that hold the zeros and ones which are folded."""

    def function(x, y):
        rng = np.random.default_rng(seed)
        values = [x, y, jnp.array([0.0, 1, -1, 0.7]), jnp.hstack([x[:2], 0, -1])]
        for choice in rng.permutation(length) % len(OPERATIONS):
            result = OPERATIONS[choice](*(values[i] for i in rng.integers(len(values), size=3)))
            values.append(result / (1 + jnp.abs(result) / 4))
        return sum(values[4:]), values[-1], y, jnp.ones(2)

    return function


def value_and_gradient(function, *arguments):
    @jax.jit
    def both(*arguments):
        results, back = jax.vjp(function, *arguments)
        return results, back(jax.tree.map(jnp.cos, results))

    return jax.tree.leaves(both(*arguments))


def assert_agrees_with_jax(function, *shapes):
    rng = np.random.default_rng(0)
    with jax.enable_x64():
        arguments = [rng.normal(size=(ENVS, *shape)) for shape in shapes]
        compiled, plain = (
            value_and_gradient(batch(function), *arguments) for batch in (Batched, jax.vmap)
        )
    for actual, expected in zip(compiled, plain, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-10, atol=1e-10, equal_nan=False)


@pytest.mark.parametrize(
    ("seed", "length"),
    [(0, len(OPERATIONS)), *(pytest.param(seed, 40, marks=pytest.mark.long) for seed in (1, 2, 3))],
)
def test_random_programs_agree_with_jax(seed, length):
    assert_agrees_with_jax(random_function(seed, length), (4,), (4,))


@pytest.mark.parametrize(("double", "tolerance"), [(False, 5e-7), (True, 2e-15)])
def test_sines_and_arctangents_are_right_to_rounding(double, tolerance):
    dtype, rng = np.float64 if double else np.float32, np.random.default_rng(0)
    edges = [[0, 0], [0, 1], [0, -1], [1, 0], [-1, 0], [1, 1], [-1e-20, -1]]
    y, x = np.vstack([edges, rng.uniform(-100, 100, (5000, 2))]).astype(dtype).T
    with jax.enable_x64(double):
        actual = Batched(lambda y, x: (jnp.sin(x), jnp.cos(x), jnp.arctan2(y, x)))(y, x)
    y, x = y.astype(float), x.astype(float)
    np.testing.assert_allclose(actual, [np.sin(x), np.cos(x), np.arctan2(y, x)], 0, tolerance)


@pytest.mark.parametrize(("double", "tolerance"), [(False, 5e-7), (True, 2e-15)])
def test_tanh_is_right_to_rounding(double, tolerance):
    x = np.append(np.geomspace(1e-8, 1e8, 2000) * [[1], [-1]], [0, np.inf, np.nan])
    x = x.astype(np.float64 if double else np.float32)
    with jax.enable_x64(double):
        np.testing.assert_allclose(Batched(jnp.tanh)(x), np.tanh(x.astype(float)), tolerance)


def test_a_loop_may_pass_values_through_and_leave_results_unused():
    def function(x):
        same, constant, product, _ = each(lambda x, k: (x, 2.0, x * k, x - k), x, np.arange(5.0))
        return same[1:] * constant[1:], product[2], each(jnp.sin, x[:0])

    assert_agrees_with_jax(function, (5,))


def test_lanes_settle_after_different_numbers_of_rounds():
    def doublings(limit):
        def improve(state, limit):
            value, count = state
            again = value < jnp.sqrt(limit)
            following = jnp.where(again, 2 * value, value), count + again
            return following, again, jnp.stack([count, limit, 3.0])

        return settle(improve, (jnp.ones(()), 0.0), limit)

    limits = 4.0 ** np.arange(19)[::-1] * 0.9
    expected = np.stack([np.arange(19)[::-1], limits, np.full(19, 3)], axis=1)
    for batch in Batched, jax.vmap:
        np.testing.assert_allclose(jax.jit(batch(doublings))(limits), expected, rtol=1e-6)


def star(values):
    """The matrix of a tree in which every other row is a child of the first."""
    edges = np.eye(len(values))[:1].T * values
    return edges + edges.T + 3 * len(values) * np.eye(len(values))


def test_a_solve_and_its_implicit_derivative_agree_with_a_dense_one():
    def solve(values, vector):
        matrix = star(values) + jnp.outer(values, values) * (np.arange(6) > 2) * (np.c_[:6] > 2)
        factor = factorise(matrix)
        guess = jax.lax.stop_gradient(substitute(factor, vector))
        return differentiated_as(guess, substitute(factor, vector - matrix @ guess)), matrix

    def dense(values, vector):
        return jnp.linalg.solve(matrix := solve(values, vector)[1], vector), matrix

    arguments = np.random.default_rng(0).normal(size=(2, ENVS, 6)).astype(np.float32)
    expected = value_and_gradient(jax.vmap(dense), *arguments)
    for batch in Batched, jax.vmap:
        actual = value_and_gradient(batch(solve), *arguments)
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), actual, expected)


def test_the_work_of_a_solve_follows_the_tree():
    def steps(size):
        program, _ = trace(lambda x: substitute(factorise(star(x)), x), jnp.zeros(size))
        graph = Graph()
        results = flatten(graph, program, [graph.parameters((size,))])
        return len(schedule(graph, joined(results).tolist()))

    assert 1.9 < steps(100) / steps(50) < 2.1


@pytest.mark.parametrize(
    ("function", "words"),
    [(jnp.sort, "'sort'"), (lambda x: x[(x[:1] > 0).astype(int)], "constant places")],
)
def test_what_cannot_be_compiled_is_named(function, words):
    with pytest.raises(NotImplementedError, match=words):
        Batched(function)(np.zeros((2, 3)))
