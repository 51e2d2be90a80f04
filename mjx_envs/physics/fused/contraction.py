"""A two-operand einsum over short axes, as a JAX primitive whose derivatives are itself.

On a CPU, XLA hands `einsum` and `sum` to library kernels that are tens of times slower on these
shapes than its own loops, and the derivatives of written-out sums take long to compile. As a
primitive, the forward and the backward pass share a few small kernels, each compiled once.
"""

import functools
import string
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

Array = jax.Array | np.ndarray

# LLVM unrolls a reduction up to about this long, and can then vectorise across environments.
LONGEST_REDUCTION = 8

_contract = Primitive("contract")


def contract(spec: str, a: Array, b: Array) -> jax.Array:
    """As `einsum(spec, a, b)`. Each letter must be in at least two of the three terms."""
    operands, _, result = spec.partition("->")
    dtype = jnp.result_type(float)
    a, b = jnp.asarray(a, dtype), jnp.asarray(b, dtype)
    return _contract.bind(a, b, terms=(*operands.split(","), result))


def _evaluate(a: jax.Array, b: jax.Array, *, terms: tuple[str, str, str]) -> jax.Array:
    left, right, result = terms
    sizes = dict(zip(left + right, a.shape + b.shape, strict=True))
    summed = [letter for letter in left if letter not in result]
    written_out = summed[:-1] if summed and sizes[summed[-1]] <= LONGEST_REDUCTION else summed
    reduced = summed[len(written_out) :]
    order = [*reduced, *result]

    def spread(x: jax.Array, letters: str, position: tuple[int, ...]) -> jax.Array:
        for letter, index in zip(written_out, position, strict=True):
            x = jax.lax.index_in_dim(x, index, letters.index(letter), keepdims=False)
            letters = letters.replace(letter, "")
        axes = [order.index(letter) for letter in letters]
        shape = [sizes[letter] for letter in order]
        return jax.lax.broadcast_in_dim(jax.lax.transpose(x, np.argsort(axes)), shape, sorted(axes))

    positions = np.ndindex(*(sizes[letter] for letter in written_out))
    products = [spread(a, left, at) * spread(b, right, at) for at in positions]
    total = functools.reduce(jax.lax.add, products)
    if reduced:
        # Spelling addition this way keeps the sum from the library kernels.
        total = jax.lax.reduce(total, np.zeros((), total.dtype), lambda x, y: x - (-y), (0,))
    return jax.lax.optimization_barrier(total) if summed else total


def _abstract(a: Any, b: Any, *, terms: tuple[str, str, str]) -> Any:
    left, right, result = terms
    sizes = dict(zip(left + right, a.shape + b.shape, strict=True))
    return jax.core.ShapedArray(tuple(sizes[letter] for letter in result), a.dtype)


def _transpose_left(cotangent: jax.Array, _: Any, b: jax.Array, *, terms: Sequence[str]) -> Any:
    left, right, result = terms
    return _contract.bind(cotangent, b, terms=(result, right, left))


def _transpose_right(cotangent: jax.Array, a: jax.Array, _: Any, *, terms: Sequence[str]) -> Any:
    left, right, result = terms
    return _contract.bind(a, cotangent, terms=(left, result, right))


def _batch(
    operands: Sequence[jax.Array], axes: Sequence[int | None], *, terms: Sequence[str]
) -> tuple[jax.Array, int]:
    new = next(letter for letter in string.ascii_letters if letter not in "".join(terms))
    batched = [
        term if axis is None else term[:axis] + new + term[axis:]
        for term, axis in zip(terms, (*axes, 0), strict=True)
    ]
    return _contract.bind(*operands, terms=tuple(batched)), 0


_contract.def_impl(_evaluate)
_contract.def_abstract_eval(_abstract)
mlir.register_lowering(_contract, mlir.lower_fun(_evaluate, multiple_results=False))
ad.defbilinear(_contract, _transpose_left, _transpose_right)
batching.primitive_batchers[_contract] = _batch
