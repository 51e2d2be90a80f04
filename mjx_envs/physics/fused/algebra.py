"""Small linear algebra with the environment axis last.

Scalars are [n, envs], vectors [n, 3, envs] and matrices [n, rows, columns, envs].
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.ad_checkpoint import checkpoint_name

from mjx_envs.physics.fused.contraction import LONGEST_REDUCTION, Array, contract

# Names the values that reverse mode stores; it recomputes all others.
STORED = "fused_stored"

# Added under square roots, so that they and their derivatives are finite at zero.
TINY = 1e-20

LEVI_CIVITA = np.cross(np.eye(3)[:, None], np.eye(3)).astype(np.float32)


def keep(x: jax.Array) -> jax.Array:
    """Compute `x` once; XLA would otherwise recompute it inside each of its consumers."""
    return jax.lax.optimization_barrier(x)


def mix(weights: np.ndarray, x: jax.Array) -> jax.Array:
    """Constant combinations of the rows of `x`: a gather or a segment sum."""
    if x.ndim == 4 and max(weights.shape) <= LONGEST_REDUCTION:
        return contract("mn,nije->mije", weights, x)
    # The barriers keep neighbouring operations out of the matmul library, which is slow at them.
    precision = jax.lax.Precision.HIGHEST
    return keep(jnp.tensordot(weights.astype(x.dtype), keep(x), 1, precision=precision))


def scaled(x: Array, factor: Array) -> jax.Array:
    """Each vector or matrix of `x` times its own scalar."""
    return contract("nie,ne->nie" if x.ndim == 3 else "nije,ne->nije", x, factor)


def dot(a: jax.Array, b: jax.Array) -> jax.Array:
    return contract("nie,nie->ne", a, b)


def norm(a: jax.Array) -> jax.Array:
    return jnp.sqrt(dot(a, a) + TINY)


def cross(a: jax.Array, b: jax.Array) -> jax.Array:
    return contract("nije,nje->nie", contract("ijk,nke->nije", LEVI_CIVITA, b), a)


def product(a: Array, b: jax.Array) -> jax.Array:
    """The matrix products a b. A constant `a` has no environment axis."""
    return contract("nik,nkje->nije" if a.ndim == 3 else "nike,nkje->nije", a, b)


def transposed_product(a: jax.Array, b: jax.Array) -> jax.Array:
    """The matrix products aᵀ b."""
    return contract("nkie,nkje->nije", a, b)


def apply(matrix: jax.Array, vector: jax.Array) -> jax.Array:
    """An [n, n, envs] matrix times an [n, envs] vector."""
    return contract("mne,ne->me", matrix, vector)


def invert(matrix: jax.Array) -> jax.Array:
    """Inverses of positive definite [n, n, envs] matrices, without derivatives."""
    index = np.arange(len(matrix))[:, None]

    def eliminate(pivot: jax.Array, matrix: jax.Array) -> jax.Array:
        # Gauss-Jordan in place: the pivot's column makes way for a column of the inverse.
        is_pivot = index == pivot
        row = jax.lax.dynamic_index_in_dim(matrix, pivot, 0, False, allow_negative_indices=False)
        column = jax.lax.dynamic_index_in_dim(matrix, pivot, 1, allow_negative_indices=False)
        diagonal = jax.lax.dynamic_index_in_dim(row, pivot, 0, allow_negative_indices=False)
        row = jnp.where(is_pivot, 1, row) / diagonal
        return jnp.where(is_pivot[:, None], row, jnp.where(is_pivot, 0, matrix) - column * row)

    return jax.lax.fori_loop(0, len(matrix), eliminate, jax.lax.stop_gradient(matrix))


def solve(matrix: jax.Array, vector: jax.Array, inverse: jax.Array | None = None) -> jax.Array:
    """Solve positive definite [n, n, envs] systems. Give `inverse` if it is already known."""
    inverse = checkpoint_name(invert(matrix) if inverse is None else inverse, STORED)
    solution = checkpoint_name(apply(inverse, jax.lax.stop_gradient(vector)), STORED)
    return _with_derivative(solution, inverse, vector - apply(matrix, solution))


@jax.custom_jvp
def _with_derivative(solution: jax.Array, inverse: jax.Array, residual: jax.Array) -> jax.Array:
    """`solution`, differentiated as the root of `residual` and not through the elimination."""
    return solution


_with_derivative.defjvps(
    None, None, lambda change, _, solution, inverse, residual: apply(inverse, keep(change))
)
