"""Small linear algebra with the environment axis last: vectors are [..., 3, envs]."""

import jax
import jax.numpy as jnp
import numpy as np

Array = jax.Array | np.ndarray


def keep(x: jax.Array) -> jax.Array:
    """Compute `x` once; XLA would otherwise recompute it inside each of its consumers."""
    return jax.lax.optimization_barrier(x)


def dot(a: Array, b: Array) -> jax.Array:
    return total(jnp.multiply(a, b), axis=-2)


def total(x: jax.Array, axis: int) -> jax.Array:
    """A sum over a short axis, written out so that it fuses with its neighbours."""
    first, *rest = jnp.unstack(x, axis=axis)
    return sum(rest, first)


def cross(a: jax.Array, b: jax.Array) -> jax.Array:
    (ax, ay, az), (bx, by, bz) = jnp.unstack(a, axis=-2), jnp.unstack(b, axis=-2)
    return jnp.stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], axis=-2)


def mix(weights: np.ndarray, x: jax.Array) -> jax.Array:
    """Constant combinations of the rows of `x`: a gather or a segment sum, as one matmul."""
    rows = x.reshape(len(x), int(np.prod(x.shape[1:])))
    mixed = jnp.dot(weights.astype(x.dtype), rows, precision=jax.lax.Precision.HIGHEST)
    return mixed.reshape(len(weights), *x.shape[1:])


def _inverse(matrix: jax.Array) -> jax.Array:
    """Gauss-Jordan elimination in place; a positive definite matrix needs no pivoting."""
    for pivot in range(len(matrix)):
        is_pivot = np.arange(len(matrix)) == pivot
        row = jnp.where(is_pivot[:, None], 1, matrix[pivot]) / matrix[pivot, pivot]
        rest = jnp.where(is_pivot[:, None], 0, matrix) - matrix[:, pivot, None] * row
        matrix = keep(jnp.where(is_pivot[:, None, None], row, rest))
    return matrix


@jax.custom_jvp
def solve(matrix: jax.Array, vector: jax.Array) -> jax.Array:
    """Solve positive definite [n, n, envs] systems for [n, envs] right-hand sides."""
    return keep(dot(_inverse(matrix), vector))


@solve.defjvp
def _solve_jvp(
    primals: tuple[jax.Array, jax.Array], tangents: tuple[jax.Array, jax.Array]
) -> tuple[jax.Array, jax.Array]:
    (matrix, vector), (matrix_dot, vector_dot) = primals, tangents
    inverse = _inverse(matrix)
    solution = keep(dot(inverse, vector))
    return solution, dot(inverse, keep(vector_dot - dot(matrix_dot, solution)))
