"""Limits each environment's gradient as it passes back through a step."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from mjx_envs.core.env import select


def clip_each(state: Any, limit: ArrayLike, envs: int) -> Any:
    """`state` itself. Each environment's gradient is at most `limit`, or zero if not finite."""
    leaves, tree = jax.tree.flatten(state)
    own = {
        index: leaf
        for index, leaf in enumerate(leaves)
        if leaf.shape[:1] == (envs,) and leaf.size and jnp.issubdtype(leaf.dtype, jnp.floating)
    }
    own = _clipped(own, jnp.asarray(limit, float))
    return jax.tree.unflatten(tree, [own.get(index, leaf) for index, leaf in enumerate(leaves)])


@jax.custom_vjp
def _clipped(arrays: dict[int, jax.Array], limit: jax.Array) -> dict[int, jax.Array]:
    return arrays


def _backward(limit: jax.Array, gradients: dict[int, jax.Array]) -> tuple[Any, None]:
    squares = (jnp.sum(x.reshape(len(x), -1) ** 2, 1) for x in gradients.values())
    norm = jnp.sqrt(sum(squares))
    share = limit / jnp.maximum(norm, limit)
    scaled = {key: x * share.reshape(-1, *[1] * (x.ndim - 1)) for key, x in gradients.items()}
    return select(jnp.isfinite(norm), scaled, jax.tree.map(jnp.zeros_like, scaled)), None


_clipped.defvjp(lambda arrays, limit: (arrays, limit), _backward)
